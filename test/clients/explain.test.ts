import assert from 'node:assert/strict';
import { createServer } from 'node:net';
import { after, test } from 'node:test';
import { readLogErrors } from '../../src/tools/log-errors/log.ts';
import { startApiserver } from '../support/apiserver.ts';
import { inspectable } from '../support/inspectable.ts';
import { CRASHING, READY, startKubelet, written } from '../support/kubelet.ts';
import { object, podSpec } from '../support/manifests.ts';
import { reservePort } from '../support/ports.ts';
import { eventually, kubereach, ROOT, run } from '../support/run.ts';
import { assertCause, scenario } from '../support/scenario.ts';
import { listen } from '../support/servers.ts';

const server = await startApiserver();
after(() => server.stop());
const { ADMIN, given } = await inspectable(server);
const kubelet = await startKubelet(server);

const PYTHON = `from kubernetes import client, config
config.load_incluster_config()
client.CoreV1Api().create_namespaced_config_map("default", {"metadata": {"name": "x"}}, dry_run="All")`;

const JAVASCRIPT = `import { CoreV1Api, KubeConfig } from '${ROOT}node_modules/@kubernetes/client-node/dist/index.js';
const config = new KubeConfig();
config.loadFromCluster();
const request = { namespace: 'default', dryRun: 'All', body: { metadata: { name: 'x' } } };
await config.makeApiClient(CoreV1Api).createNamespacedConfigMap(request);`;

const KUBECTL = ['kubectl', 'create', 'configmap', 'x', '--dry-run=server'];
const CLIENTS = [
  KUBECTL,
  [`${process.env.TEST_TOOLS}/clients/bin/python`, '-c', PYTHON],
  [process.execPath, '--input-type=module', '-e', JAVASCRIPT],
];

/** Each client's real error must give this cause, both in a log and pasted. Gives the last one's explanation. */
async function explained(pod, code) {
  let candidates = [];
  for (const [index, client] of CLIENTS.entries()) {
    const { stderr } = await pod.exec(client);
    const logged = readLogErrors(stderr, [`${server.host}:${server.port}`]);
    assert.equal(logged.at(-1)?.causes[0].code, code, stderr);
    // kubectl does not always give itself away.
    if (client !== KUBECTL) assert.equal(logged.at(-1).client, index === 1 ? 'python' : 'javascript', stderr);
    ({ candidates } = JSON.parse(
      (await kubereach(['explain', '--output', 'json'], { input: stderr })).stdout,
    ));
    assert.equal(candidates[0].code, code, stderr);
  }
  return candidates[0];
}

test("real clients' denials give a Role that fixes them, and then a dead webhook is named", async () => {
  const pod = await server.pod({ account: 'web', namespace: 'default' });
  const { fix } = await explained(pod, 'permission-denied');
  await server.paste(fix.find((step) => step.startsWith('kubectl auth reconcile')));
  await eventually(async () => (await pod.exec(KUBECTL)).code === 0);

  const webhook = {
    name: 'check.example.com',
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    clientConfig: { url: `https://127.0.0.1:${await reservePort()}` },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['configmaps'] }],
  };
  await server.api('POST', '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations', {
    metadata: { name: 'dead' },
    webhooks: [webhook],
  });
  await eventually(async () => (await pod.exec(KUBECTL)).code !== 0);
  assert.match((await explained(pod, 'webhook-failed')).fix.at(-1), / check\.example\.com$/);
  await server.kubectl(['delete', 'validatingwebhookconfiguration', 'dead']);
});

test("real clients' 401s are put down to a rejected token", async () => {
  await explained((await server.pod()).project({ token: 'revoked' }), 'token-rejected');
});

const webPod = object('v1', 'Pod', 'web', { spec: podSpec() });

/** Inspects a pod that has logged this error, once explain has been seen to give the same cause for it. */
async function inspected(error, { space = undefined, status = CRASHING } = {}) {
  const place = space ?? (await given());
  await kubelet.run(place.name, webPod, { app: { ...status, log: written(error) } });
  const report = await place.inspect();
  const { stdout } = await kubereach(['explain', '--output', 'json'], { input: error });
  const [first] = JSON.parse(stdout || assert.fail(error)).candidates;
  assert.deepEqual([first.code, first.variant], [report.cause?.code, report.cause?.variant], error);
  return report;
}

const complaint = async (...args) => (await run(['kubectl', ...args], ADMIN)).stderr;
const python = async (script) =>
  (await server.pod()).exec([CLIENTS[1][0], '-c', `from kubernetes import client, config, watch\n${script}`]);

scenario(
  'client-fault/kubeconfig-loader',
  'a real Python program calls the wrong loader, and works with the call that is printed',
  /Invalid kube-config file/,
  async () => inspected((await python('config.load_kube_config()')).stderr),
  async ({ fix }) => {
    const call = fix.find((step) => step.startsWith('config.'));
    assert.equal((await python(`${call}\napi.get_api_resources()`)).code, 0);
  },
);

scenario(
  'client-fault/not-loaded',
  'a real Python program makes its API object first',
  /localhost/,
  async () => {
    const script = 'api = client.CoreV1Api()\nconfig.load_incluster_config()\napi.list_namespace()';
    return inspected((await python(script)).stderr);
  },
);

scenario('watch-expired', 'a real Python watch resumes too late', /too old resource version/, async () => {
  // The changes to a new kind are kept only from when it was defined.
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object' } },
  };
  const spec = {
    group: 'example.net',
    scope: 'Cluster',
    names: { plural: 'toys', kind: 'Toy' },
    versions: [version],
  };
  await server.apply(
    object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'toys.example.net', { spec }),
    object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'toys', {
      rules: [{ apiGroups: ['example.net'], resources: ['toys'], verbs: ['watch'] }],
    }),
  );
  await server.kubectl([
    'create',
    'clusterrolebinding',
    'toys',
    '--clusterrole=toys',
    '--serviceaccount=default:default',
  ]);
  const script = `config.load_incluster_config()
toys = client.CustomObjectsApi().list_cluster_custom_object
list(watch.Watch().stream(toys, "example.net", "v1", "toys", resource_version="1", timeout_seconds=5))`;
  return inspected(await eventually(async () => /^.*\(410\).*/s.exec((await python(script)).stderr)?.[0]));
});

const refusal = (space, words) =>
  eventually(async () => {
    const error = await complaint('run', 'job', '-n', space.name, '--image=job', '--dry-run=server');
    return words.test(error) && error;
  });

scenario(
  'admission-refused/limit-range',
  'a LimitRange refuses a pod',
  /has the LimitRange sizes/,
  async () => {
    const limits = [{ type: 'Pod', max: { memory: '1Gi' } }];
    const sizes = object('v1', 'LimitRange', 'sizes', { spec: { limits } });
    const error = await refusal(await given(sizes), /maximum/);
    // The pod that logs it must get in itself.
    const space = await given({
      ...sizes,
      spec: { limits: [{ type: 'Container', max: { memory: '1Gi' } }] },
    });
    return inspected(error, { space, status: READY });
  },
);

scenario('admission-refused/pod-security', 'Pod Security refuses a pod', /"restricted:latest"/, async () => {
  const space = await given();
  await server.kubectl(['label', 'namespace', space.name, 'pod-security.kubernetes.io/enforce=restricted']);
  return inspected(await refusal(space, /violates/), { status: READY });
});

scenario('kubelet-failed/refused', 'a kubelet answers the apiserver with 401', /pods\/log web/, async () => {
  const space = await given();
  const answer = (response) => response.writeHead(401).end('Unauthorized');
  await kubelet.run(space.name, webPod, { app: { ...READY, answer } });
  return inspected(await complaint('logs', 'web', '-n', space.name));
});

scenario(
  'webhook-failed/slow',
  'a create hangs on a webhook that fails open',
  /goes through hangs.example.com \(fails open\)/,
  async () => {
    const { port } = await listen(createServer());
    const webhook = {
      name: 'hangs.example.com',
      failurePolicy: 'Ignore',
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { url: `https://127.0.0.1:${port}` },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
    };
    const kind = 'ValidatingWebhookConfiguration';
    await server.apply(object('admissionregistration.k8s.io/v1', kind, 'hangs', { webhooks: [webhook] }));
    const error = await eventually(() =>
      complaint('create', 'secret', 'generic', 'x', '--dry-run=server', '--request-timeout=1s'),
    );
    return inspected(error);
  },
);

test('a kind whose APIService is down is not an unknown kind', async () => {
  const spec = { group: 'example.com', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1 };
  const service = { name: 'gone', namespace: 'default' };
  await server.apply(
    object('apiregistration.k8s.io/v1', 'APIService', 'v1.example.com', { spec: { ...spec, service } }),
  );
  await eventually(async () =>
    /False/.test(
      JSON.stringify(await server.api('GET', '/apis/apiregistration.k8s.io/v1/apiservices/v1.example.com')),
    ),
  );
  for (const [version, code] of [
    ['example.com/v1', 'aggregated-api-unavailable'],
    ['example.org/v1', 'resource-unknown'],
  ]) {
    const space = await given();
    const log = written(`no matches for kind "Widget" in version "${version}"`);
    await kubelet.run(space.name, webPod, { app: { ...CRASHING, log } });
    assertCause(await space.inspect(), code, /no matches for kind "Widget"/);
  }
});

test("a denied blockOwnerDeletion gets a Role for the owner's finalizers", async () => {
  const space = await given();
  const error = `secrets "s" is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: , <nil>`;
  const owner = { controllerGroup: 'apps', controllerKind: 'Deployment', namespace: space.name };
  await kubelet.run(space.name, webPod, {
    app: { ...READY, log: written(JSON.stringify({ ...owner, error })) },
  });
  const { cause } = await space.inspect();
  assert.match(
    cause.fix.join('\n'),
    /\["apps"\], resources: \["deployments\/finalizers"\], verbs: \["update"\]/,
  );
});
