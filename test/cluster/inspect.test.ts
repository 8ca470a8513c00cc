import assert from 'node:assert/strict';
import { realpathSync, symlinkSync } from 'node:fs';
import { test } from 'node:test';
import { scratch } from '../support/cleanup.ts';
import { BUSYBOX, inject, inspect, kubectl, namespace, PRIVILEGED, pod, shell } from '../support/cluster.ts';
import { TEST_IMAGE } from '../support/inject.ts';
import { deployment, object, rbac, rowsOf } from '../support/manifests.ts';
import { BIN, eventually, output } from '../support/run.ts';
import { assertCause } from '../support/scenario.ts';

// Real kubectl and Python workloads, with nothing of kubereach's in them. The lab has no registry, so they run from the host's files.

const space = await namespace('strangers', PRIVILEGED);

const programAt = async (name) => realpathSync((await output(['sh', '-c', `command -v ${name}`])).trim());
const [KUBECTL, PYTHON] = [await programAt('kubectl'), await programAt('python3')];
const FOLDERS = [KUBECTL, PYTHON].map((path) => path.replace(/\/bin\/[^/]+$/, '')).concat('/lib', '/lib64');

const CLIENTS = {
  kubectl: {
    read: [KUBECTL, 'get', 'configmaps'],
    write: [KUBECTL, 'create', 'secret', 'generic', 'made'],
  },
  python: Object.fromEntries(
    Object.entries({
      read: `list_namespaced_config_map("${space.name}")`,
      write: `create_namespaced_secret("${space.name}", {"metadata": {"name": "made"}})`,
    }).map(([what, call]) => [
      what,
      [
        PYTHON,
        '-c',
        `from kubernetes import client, config\nconfig.load_incluster_config()\nclient.CoreV1Api().${call}`,
      ],
    ]),
  ),
};

/** It stays up once its command has worked. */
function workload(name, command, spec = {}) {
  const container = {
    name: 'app',
    image: BUSYBOX,
    command: ['sh', '-c', '"$@" && echo it worked && exec sleep inf', 'sh', ...command],
    volumeMounts: FOLDERS.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true })),
  };
  const volumes = FOLDERS.map((path, index) => ({ name: `host-${index}`, hostPath: { path } }));
  return [
    object('v1', 'ServiceAccount', name),
    deployment(name, {
      serviceAccountName: name,
      terminationGracePeriodSeconds: 0,
      containers: [container],
      volumes,
      ...spec,
    }),
  ];
}

const plugins = scratch();
for (const name of ['kubectl-reach', 'kubereach']) symlinkSync(BIN, `${plugins}/${name}`);

const NOISE = `echo 'dial tcp 10.244.0.99:5432: connect: connection refused'
echo 'GET https://payments.shop.svc/charge: 401 Unauthorized'`;

const WEBHOOK = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'guard', {
  webhooks: [
    {
      name: 'guard.example.com',
      clientConfig: { service: { name: 'guard', namespace: space.name } },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': space.name } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      timeoutSeconds: 2,
    },
  ],
});

test('kubectl reach -A names each failing workload, passes a noisy one, and its Role fixes the denial', async (context) => {
  context.after(() => kubectl(['delete', 'validatingwebhookconfiguration', 'guard']));
  await space.apply({
    apiVersion: 'v1',
    kind: 'List',
    items: [
      object('v1', 'Service', 'guard', { spec: { selector: { app: 'gone' }, ports: [{ port: 443 }] } }),
      WEBHOOK,
      rbac('Role', 'writer', { rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['create'] }] }),
      rbac('RoleBinding', 'writer', {
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'writer' },
        subjects: Object.keys(CLIENTS).map((client) => ({
          kind: 'ServiceAccount',
          name: `${client}-webhook`,
        })),
      }),
      ...Object.entries(CLIENTS).flatMap(([client, { read, write }]) => [
        ...workload(`${client}-denied`, read),
        ...workload(`${client}-token`, read, { automountServiceAccountToken: false }),
        ...workload(`${client}-webhook`, write),
      ]),
      ...workload('noisy', ['sh', '-c', NOISE]),
    ],
  });

  const reach = async (args) => (await shell(`PATH=${plugins}:$PATH kubectl reach ${args}`)).stdout;
  const rows = async () => {
    const { workloads } = JSON.parse(await reach('-A -o json'));
    return rowsOf({ workloads: workloads.filter((row) => row.namespace === space.name) });
  };
  const expected = Object.keys(CLIENTS).flatMap((client) => [
    `${client}-denied fail permission-denied`,
    `${client}-token fail token-not-mounted`,
    `${client}-webhook fail webhook-failed`,
  ]);
  await eventually(async () => assert.deepEqual(await rows(), [...expected, 'noisy ok']) ?? true, {
    seconds: 180,
    everyMs: 3000,
  });
  const noisy = await inspect('deploy/noisy', '-n', space.name);
  assert.equal(noisy.checks.at(-1).detail, 'no API error in the last 3 lines of app');

  // A sweep prints one fix for each cause, so each round fixes one of the two workloads.
  for (const _ of Object.keys(CLIENTS)) {
    const roles = (await reach(`-n ${space.name}`)).match(/^kubectl auth reconcile[\s\S]*?^EOF$/gm);
    assert.equal(roles.length, 1);
    assert.equal((await shell(roles[0])).code, 0);
  }
  assert.doesNotMatch((await rows()).join('\n'), /permission-denied/);
  await space.kubectl(['delete', 'pods', '-l', 'app in (kubectl-denied,python-denied)']);
  for (const client of Object.keys(CLIENTS))
    await eventually(
      async () => (await space.kubectl(['logs', `deploy/${client}-denied`])).includes('it worked'),
      { seconds: 90, everyMs: 1000 },
    );
  await space.kubectl(['delete', 'deployments', '--all']);
});

test('what a real sidecar reports is evidence for the variable that explains it', async () => {
  const misled = pod('watched', { env: [{ name: 'KUBERNETES_SERVICE_HOST', value: '127.0.0.1' }] });
  await space.apply(await inject(misled, '--mode', 'sidecar'));
  const report = await eventually(
    async () => {
      const found = await inspect('watched', '-n', space.name);
      return found.cause && found;
    },
    { seconds: 90, everyMs: 2000 },
  );
  assertCause(report, 'client-diverges/declared', /^kubereach has reported connection-refused since/m);
});

test('the one next step that is printed runs as it is, and settles the matter', async () => {
  const line = 'error: You must be logged in to the server (Unauthorized)';
  const command = ['sh', '-c', `trap exit TERM; while :; do echo '${line}'; sleep 5; done`];
  await space.apply(pod('puzzled', { command }, { terminationGracePeriodSeconds: 0 }));
  await space.running('puzzled');
  const report = await inspect('puzzled', '-n', space.name);
  assertCause(report, 'token-rejected', /app logged/);
  assert.equal(report.cause.fix.length, 2);
  const { stdout } = await shell(`PATH=${plugins}:$PATH ${report.cause.fix[1].replace('IMAGE', TEST_IMAGE)}`);
  assert.match(stdout, /^Cause: client-fault [\s\S]*reaches the apiserver and is accepted/m);
});
