import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LEAST_LIMITS } from '../../src/tools/inject/resources.ts';
import { helm, inject, kubectl, namespace as newNamespace, pod as podAsDefault } from '../support/cluster.ts';
import { mounted, TEST_IMAGE, TOKEN_PLACE } from '../support/inject.ts';
import { eventually } from '../support/run.ts';
import { throughKustomize, throughTemplate } from '../support/ways-in.ts';

/** Under a namespace's label, a pod gets an init container only if it names a ServiceAccount. */
const pod = (name, container, spec, metadata) =>
  podAsDefault(name, container, { serviceAccountName: 'app', ...spec }, metadata);

async function namespace(...args) {
  const made = await newNamespace(...args);
  await made.kubectl(['create', 'serviceaccount', 'app']);
  return made;
}

const system = await namespace('kubereach');
const release = (command, ...args) => helm(command, 'kubereach', ...args, '-n', system.name);
const space = await namespace('ways');
const injected = async (within, manifest) =>
  JSON.parse(
    await within.kubectl(['create', '--dry-run=server', '-o', 'json', '-f', '-'], JSON.stringify(manifest)),
  ).spec.initContainers?.map(({ name }) => name);
const labelled = (manifest, mode = 'init') => ({
  ...manifest,
  metadata: { ...manifest.metadata, labels: { 'kubereach/inject': mode } },
});

test('the chart installs, passes its test, and upgrades', async () => {
  await release('install', 'charts/kubereach', '--wait', `--set=image=${TEST_IMAGE}`);
  await release('test');
  assert.match(
    await system.kubectl(['exec', 'daemonset/kubereach', '--', 'kubereach', 'check']),
    /system:serviceaccount:kubereach:kubereach/,
  );

  const switches =
    'rbac.endpoints=true,rbac.events=true,dashboard.enabled=true,injection.enabled=true,injection.waitArgs={--timeout=3s}';
  await release('upgrade', 'charts/kubereach', '--wait', `--set=image=${TEST_IMAGE},${switches}`);
  await release('test');
  await eventually(() => injected(space, labelled(pod('probe'))));
});

const WAYS = {
  inject: (manifest) => inject(manifest, '--timeout', '3s'),
  template: (manifest) => throughTemplate(manifest, { image: TEST_IMAGE }),
  label: (manifest) => labelled(manifest),
  kustomize: (manifest) => throughKustomize([manifest], ['init']),
};

for (const [way, add] of Object.entries(WAYS)) {
  test(`${way}: a healthy workload starts, and a broken one is blocked`, async () => {
    await space.apply(await add(pod(`${way}-healthy`)));
    await space.apply(await add(pod(`${way}-broken`, {}, { serviceAccountName: 'tokenless' })));
    assert.equal(
      (await space.running(`${way}-healthy`)).status.initContainerStatuses[0].state.terminated.exitCode,
      0,
    );
    assert.match(await space.blocked(`${way}-broken`), /^token-not-mounted/);
  });
}

await space.apply({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'node' },
  data: {
    NODE_OPTIONS: '--require /app/tracing.js',
    OPENSSL_CONF: '/',
    NODE_USE_ENV_PROXY: '1',
    HTTP_PROXY: 'no url',
  },
});

// Some clients ignore the proxy, so it holds a pod only where the client is named.
const GO = { annotations: { 'kubereach/client': 'client-go' } };
const BAD_PROXY = { env: [{ name: 'HTTPS_PROXY', value: 'http://127.0.0.1:3128' }] };

for (const way of ['inject', 'label']) {
  test(`${way}: the workload's own HTTPS_PROXY blocks it, and its own Node settings do not`, async () => {
    await space.apply(await WAYS[way](pod(`${way}-proxied`, BAD_PROXY, {}, GO)));
    const env = [
      { name: 'PATH', value: '/bin' },
      { name: 'NODE_DEBUG', value: 'http' },
      { name: 'KUBEREACH_TIMEOUT', value: 'junk' },
    ];
    await space.apply(
      await WAYS[way](pod(`${way}-node`, { env, envFrom: [{ configMapRef: { name: 'node' } }] })),
    );
    assert.match(await space.blocked(`${way}-proxied`), /^proxy-not-bypassed[\s\S]*NO_PROXY=10.96.0.1/);
    await space.running(`${way}-node`);
  });
}

test("a namespace's label reaches its pods, and a pod's own label wins", async () => {
  const opted = await namespace('opted-in', 'kubereach/inject=both');
  assert.deepEqual(await injected(opted, pod('any')), ['kubereach-wait', 'kubereach']);
  assert.deepEqual(await injected(opted, podAsDefault('any')), ['kubereach']);
  assert.deepEqual(await injected(opted, labelled(pod('any'), 'sidecar')), ['kubereach']);
  assert.equal(await injected(opted, labelled(pod('any'), 'false')), undefined);
  assert.equal(await injected(space, pod('any')), undefined);
  await opted.apply(pod('both'));
  assert.equal((await opted.running('both')).status.initContainerStatuses[1].started, true);
});

const gated = await namespace('gated', 'kubereach/inject=init');

test('a labelled namespace starts a tokenless web server, and says why it has no init container', async () => {
  await gated.apply(
    pod(
      'web',
      { command: ['sh', '-c', 'trap exit TERM; httpd -f -p 8080 & wait'] },
      { automountServiceAccountToken: false },
    ),
  );
  const { metadata, spec } = await gated.running('web');
  assert.equal(spec.initContainers, undefined);
  assert.match(metadata.annotations['kubereach/injection'], /^excluded/);
});

test('the init container runs within the lowest limits that it takes from a workload', async () => {
  const annotations = {
    'kubereach/client': 'kubectl',
    'kubereach/require': 'get /api',
    'kubereach/try': 'true',
  };
  const limits = LEAST_LIMITS;
  await gated.apply(pod('small', { resources: { limits } }, {}, { annotations }));
  const { spec, status } = await gated.running('small');
  assert.deepEqual(
    [spec.initContainers[0].resources.limits, status.initContainerStatuses[0].restartCount],
    [limits, 0],
  );
});

test('it starts a pod whose token is under /run, and one that has a mount within an empty volume', async () => {
  const sources = [{ serviceAccountToken: { path: 'token' } }, { configMap: { name: 'kube-root-ca.crt' } }];
  const volumes = [{ name: 'api', projected: { sources } }];
  await gated.apply(
    pod('linked', mounted('api', TOKEN_PLACE.slice(4)), { automountServiceAccountToken: false, volumes }),
  );
  await gated.apply(
    pod(
      'nested',
      {
        env: [{ name: 'SSL_CERT_FILE', value: '/tmp/ca/ca.crt' }],
        volumeMounts: [
          { name: 'scratch', mountPath: '/tmp' },
          { name: 'api', mountPath: '/tmp/ca' },
        ],
      },
      { volumes: [...volumes, { name: 'scratch', emptyDir: {} }] },
    ),
  );
  for (const name of ['linked', 'nested'])
    assert.equal((await gated.running(name)).spec.initContainers[0].name, 'kubereach-wait');
});

test('it starts a pod whose Secret comes to exist only during a later init container', async () => {
  const fromSecret = (name) => ({ name, valueFrom: { secretKeyRef: { name: 'made', key: name } } });
  // The lab's image has no TLS client, so the test makes the Secret on the init container's behalf.
  const command = ['sh', '-c', 'until nc -l -p 7000; do :; done'];
  const [maker] = pod('', { name: 'make-secret', command }).spec.containers;
  const workload = {
    env: ['PASSWORD', 'NO_PROXY'].map(fromSecret),
    envFrom: [{ secretRef: { name: 'made' } }],
  };
  await gated.apply(pod('cache', workload, { initContainers: [maker] }));
  await gated.until('cache', ({ status }) => status.initContainerStatuses?.[1].state.running);
  await gated.kubectl([
    'create',
    'secret',
    'generic',
    'made',
    '--from-literal=PASSWORD=x',
    '--from-literal=NO_PROXY=y',
  ]);
  // The container may end before exec has returned.
  await gated
    .kubectl(['exec', 'cache', '-c', 'make-secret', '--', 'nc', '127.0.0.1', '7000'])
    .catch(() => {});
  const { spec } = await gated.running('cache');
  assert.equal(spec.initContainers[0].name, 'kubereach-wait');
  assert.doesNotMatch(JSON.stringify(spec.initContainers[0]), /PASSWORD/);
});

test('it still blocks a bad proxy, even from a Secret, and annotating a held pod lets it go', async () => {
  await gated.kubectl([
    'create',
    'secret',
    'generic',
    'proxy',
    `--from-literal=HTTPS_PROXY=${BAD_PROXY.env[0].value}`,
  ]);
  await gated.apply(pod('proxied', { envFrom: [{ secretRef: { name: 'proxy' } }] }, {}, GO));
  assert.match(await gated.blocked('proxied'), /^proxy-not-bypassed/);
  await gated.apply(pod('annotated', BAD_PROXY, {}, GO));
  await gated.blocked('annotated');
  await gated.kubectl(['annotate', 'pod', 'annotated', 'kubereach/fail-open=true']);
  await gated.running('annotated');
});

test("a pod's own kubereach/require blocks it, and a namespace's fail-open only reports", async () => {
  await gated.apply(pod('needy', {}, {}, { annotations: { 'kubereach/require': 'list secrets' } }));
  assert.match(await gated.blocked('needy'), /^permission-denied/);
  await kubectl(['annotate', 'namespace', gated.name, 'kubereach/fail-open=true']);
  await gated.apply(pod('reported', BAD_PROXY, {}, GO));
  const { terminated } = (await gated.running('reported')).status.initContainerStatuses[0].state;
  assert.match(terminated.message, /proxy-not-bypassed/);
});

test("under a namespace's fail-open, a misspelt annotation stops neither the init container nor the sidecar", async () => {
  for (const mode of ['sidecar', 'both']) {
    const typo = pod(`typo-${mode}`, {}, {}, { annotations: { 'kubereach/client': 'client-og' } });
    await gated.apply(labelled(typo, mode));
    const { status } = await gated.running(`typo-${mode}`);
    const diagnose = ['exec', `typo-${mode}`, '-c', 'kubereach', '--', 'kubereach', 'diagnose'];
    assert.match(await eventually(() => gated.kubectl(diagnose)), /settings-invalid[\s\S]*"client-og"/);
    if (mode === 'both')
      assert.match(status.initContainerStatuses[0].state.terminated.message, /^settings-invalid/);
    assert.ok(status.initContainerStatuses.every(({ restartCount }) => restartCount === 0));
  }
});

test('the chart uninstalls, and leaves nothing that acts', async () => {
  await release('uninstall', '--wait');
  assert.equal(
    await kubectl([
      'get',
      'mutatingadmissionpolicies,daemonsets,roles',
      '-A',
      '-o',
      'name',
      '-l',
      'app.kubernetes.io/name=kubereach',
    ]),
    '',
  );
  await eventually(async () => (await injected(space, labelled(pod('probe')))) === undefined);
});
