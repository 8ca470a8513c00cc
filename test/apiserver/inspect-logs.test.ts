import assert from 'node:assert/strict';
import { test } from 'node:test';
import released from '../fixtures/released-0.1.0.json' with { type: 'json' };
import { startApiserver, startEtcd } from '../support/apiserver.ts';
import { inspectable } from '../support/inspectable.ts';
import { CRASHING, READY, startKubelet, written } from '../support/kubelet.ts';
import { object, podSpec, policy, rbac, rowsOf } from '../support/manifests.ts';
import { BIN, eventually, run } from '../support/run.ts';
import { assertCause, assertHealthy, assertUndetermined, scenario } from '../support/scenario.ts';

// The errors in these logs are made by the real kubectl against this apiserver, wherever that can be done.

const etcd = await startEtcd(`--quota-backend-bytes=${8 << 20}`);
const server = await startApiserver({ sibling: { etcd }, flags: ['--enable-aggregator-routing'] });
const { ADMIN, given } = await inspectable(server);
const kubelet = await startKubelet(server);

const pod = (name, spec = podSpec()) => object('v1', 'Pod', name, { spec });
const withSidecar = (name) =>
  pod(
    name,
    podSpec({}, { initContainers: [{ name: 'kubereach', image: 'kubereach:1', restartPolicy: 'Always' }] }),
  );
const complaint = async (...args) => (await run(['kubectl', ...args], ADMIN)).stderr;
const denied = (space, ...args) =>
  complaint('-n', space.name, `--as=system:serviceaccount:${space.name}:default`, ...args);
const detailOf = (report, name) => report.checks.find((check) => check.name === name).detail;

/** Inspects a pod whose one container has this status and these logs. */
async function inspectApp(app, manifest = pod('web'), others = {}) {
  const space = await given();
  await kubelet.run(space.name, manifest, { app, ...others });
  return space.inspect();
}

const TIMEOUT =
  'E1225 reflector.go:150] Failed to watch *v1.Pod: Get "https://10.96.0.1:443/api/v1/pods": dial tcp 10.96.0.1:443: i/o timeout';
const UNAUTHORIZED = await complaint('get', 'pods', '--token=stale');
const healthySidecar = await (async () => {
  const sidecar = await (await server.pod()).serve();
  await eventually(() => sidecar.logs().some(({ identity }) => identity));
  sidecar.child.kill();
  return { kubereach: { ...READY, log: written(sidecar.result.stdout, 3600) } };
})();

test('the denials of both runs get one Role, which cures them; a cured denial counts for nothing', async () => {
  const space = await given();
  await kubelet.run(space.name, pod('web'), {
    app: {
      ...CRASHING,
      log: written(`${await denied(space, 'get', 'configmaps')}timed out waiting for caches to sync`),
      previous: written(await denied(space, 'get', 'lease', 'leader'), 60),
    },
  });
  const report = await space.inspect('pod/web', '--require', 'get services');
  assertCause(
    report,
    'permission-denied/default-account',
    /app logged .* ago: Error from server .* configmaps is forbidden/,
  );
  const fix = report.cause.fix.at(-1);
  assert.equal(fix.match(/^kind: Role$/gm).length, 1);
  assert.deepEqual(fix.match(/resources: .*/g), [
    'resources: ["services"], verbs: ["get"]}',
    'resources: ["configmaps"], verbs: ["list", "watch"]}',
    'resources: ["leases"], resourceNames: ["leader"], verbs: ["get"]}',
  ]);
  assert.match(detailOf(report, 'log'), /the last 2 lines of app, 1 line of app's previous run/);

  const manifests = fix.split('\n').slice(1, -1).join('\n');
  const file = (await server.pod()).write('role.yaml', manifests);
  assert.deepEqual(rowsOf(await space.survey('--with', file)), ['web ok cures']);
  await server.paste(fix);
  await eventually(async () => (await space.inspect()).cause === null);
  const { verdict, warnings } = await space.inspect();
  assert.deepEqual([verdict, warnings.map(({ variant }) => variant)], ['undetermined', ['granted-since']]);
});

test('a change that bypasses the proxy which a pod fails by would fix it', async () => {
  const variables = (data) =>
    object('v1', 'ConfigMap', 'proxy', { data: { HTTPS_PROXY: 'http://127.0.0.1:1', ...data } });
  const space = await given(variables({}));
  const log = written(TIMEOUT.replace('dial tcp 10.96.0.1:443', 'proxyconnect tcp: dial tcp 127.0.0.1:1'));
  const spec = podSpec({ envFrom: [{ configMapRef: { name: 'proxy' } }] });
  await kubelet.run(space.name, pod('web', spec), { app: { ...CRASHING, log } });
  const resultOf = async (NO_PROXY) => rowsOf(await space.with([variables({ NO_PROXY })]));
  assert.deepEqual(await resultOf('*'), ['web ok cures']);
  assert.deepEqual(await resultOf('.svc'), ['web fail none proxy-not-bypassed']);
  for (const source of [{ secretRef: { name: 'proxy' } }, { configMapRef: { name: 'misspelt' } }]) {
    const { workloads } = await space.with([pod('web', podSpec({ envFrom: [source] }))]);
    assert.equal(workloads[0].change, 'none');
  }
});

test('a change that swaps every permission for the one that was denied would fix the workload', async () => {
  const role = (resource) =>
    rbac('Role', 'web', { rules: [{ apiGroups: [''], resources: [resource], verbs: ['list'] }] });
  const subjects = [{ kind: 'ServiceAccount', name: 'default' }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'web' };
  const space = await given(role('pods'), rbac('RoleBinding', 'web', { roleRef, subjects }));
  const log = written(await denied(space, 'get', 'configmaps'));
  await kubelet.run(space.name, pod('web'), { app: { ...CRASHING, log } });
  const effectOf = async (resource) => (await space.with([role(resource)])).workloads[0].change;
  assert.deepEqual([await effectOf('configmaps'), await effectOf('services')], ['cures', 'breaks']);
});

test('a change that grants half of a leader election would not fix the workload', async () => {
  const role = (verbs) =>
    rbac('Role', 'web', { rules: [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs }] });
  const subjects = [{ kind: 'ServiceAccount', name: 'default' }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'web' };
  const space = await given();
  const log = written(`E0102 error retrieving resource lock: ${await denied(space, 'get', 'lease', 'lock')}`);
  await kubelet.run(space.name, pod('web'), { app: { ...READY, log } });
  const effectOf = async (...verbs) =>
    (await space.with([role(verbs), rbac('RoleBinding', 'web', { roleRef, subjects })])).workloads[0].change;
  assert.deepEqual([await effectOf('get'), await effectOf('get', 'create', 'update')], ['none', 'cures']);
});

test('a log cannot write its own grant, and the command that it is given prints the rest on purpose', async () => {
  const space = await given();
  const asked = [
    ['get', 'configmaps'],
    ['get', 'service', 'a'],
    ['get', 'secret', 'a'],
    ['get', 'secrets', '-A'],
  ];
  const lines = await Promise.all(asked.map((args) => denied(space, ...args)));
  const escalation = `User "system:serviceaccount:${space.name}:default" cannot escalate resource "clusterroles" in API group "rbac.authorization.k8s.io" at the cluster scope`;
  await kubelet.run(space.name, pod('web'), { app: { ...READY, log: written(lines.join('') + escalation) } });
  const { cause } = await space.inspect();
  assert.deepEqual([cause.confidence, cause.basis], ['likely', 'said']);
  assert.match(cause.evidence.join('\n'), /logged .*cannot escalate/);
  const block = cause.fix.find((step) => step.endsWith('EOF'));
  assert.deepEqual(block.match(/^kind: .*|(?<=resources: \[")\w+/gm), [
    'kind: Role',
    'secrets',
    'services',
    'configmaps',
    'kind: RoleBinding',
  ]);
  assert.match(cause.fix.join('\n'), /visitor's text.*\nCaution.*get secrets a in space-/);

  const command = cause.fix.at(-1).replace('kubereach', `${process.execPath} ${BIN}`);
  const { stdout } = await run(['sh', '-c', command], ADMIN);
  assert.match(stdout, /^kind: ClusterRole\n.*\nrules:\n.*"escalate".*\n.*"secrets".*\["list", "watch"\]/m);
});

test("another user's denial is not the workload's, and an old one of a running workload is a warning", async () => {
  const space = await given();
  const others = await complaint('get', 'secrets', '--as=alice');
  await kubelet.run(space.name, pod('web'), { app: { ...READY, log: written(others) } });
  await kubelet.run(space.name, pod('old'), {
    app: { ...READY, log: written(await denied(space, 'get', 'pods'), 3600) },
  });
  assertHealthy(await space.inspect());
  assertHealthy(await space.inspect('pod/old'), ['permission-denied']);
});

test("another account that is missing is not the workload's", async () => {
  const log = written(await complaint('get', 'serviceaccount', 'builder'));
  assertUndetermined(await inspectApp({ ...CRASHING, log }), ['pod-not-running']);
});

test("other services' errors are not reported, even of a pod that crashes", async () => {
  const log = written(`dial tcp 10.0.3.7:5432: connect: connection refused
GET https://payments.shop.svc/v1/charge: 401 Unauthorized
Get "https://s3.example.com/bucket": x509: certificate signed by unknown authority`);
  const report = await inspectApp({ ...CRASHING, log, previous: log });
  assertUndetermined(report, ['pod-not-running']);
  assert.equal(detailOf(report, 'log'), 'no API error in the last 3 lines of app');
});

test('a timeout counts if it lasts or ends the container, and then comes with the command that looks inside', async () => {
  assertHealthy(await inspectApp({ ...READY, log: written(TIMEOUT) }));
  assertHealthy(await inspectApp({ ...READY, log: written(`${TIMEOUT}\n`.repeat(5), 1800) }));
  const report = await inspectApp({ ...READY, log: written(`${TIMEOUT}\n`.repeat(5)) });
  assertCause(report, 'connection-timeout', /i\/o timeout\nThe log has 5 errors/);
  assert.equal(report.cause.confidence, 'likely');
  assert.match(
    report.cause.fix.slice(1).join(),
    /^kubereach inspect pod\/web --inside -n space-\d+ --image IMAGE$/,
  );
});

test('a policy that explains the logged timeout is one finding, with the line as evidence', async () => {
  const space = await given(policy('deny', { policyTypes: ['Egress'] }));
  await kubelet.run(space.name, pod('web'), { app: { ...CRASHING, log: written(TIMEOUT) } });
  const report = await space.inspect();
  assertCause(report, 'connection-timeout/network-policy', /limited by deny[\s\S]*app logged/);
  assert.deepEqual(report.warnings, []);
});

test('a denial shows that the way is open, so it comes before a policy that seems to close it', async () => {
  const space = await given(policy('deny', { policyTypes: ['Egress'] }));
  await kubelet.run(space.name, pod('web'), {
    app: { ...CRASHING, log: written(await denied(space, 'get', 'pods')) },
  });
  const report = await space.inspect();
  assertCause(report, 'permission-denied/default-account', /may not list pods/);
  assert.match(report.warnings[0].evidence.at(-1), /^app does reach the apiserver/);
});

test("an optional CRD or a tenant's quota fails only a container that crashed", async () => {
  const quota =
    'pods "job" is forbidden: exceeded quota: tenant, requested: pods=1, used: pods=9, limited: pods=9';
  for (const [code, line] of [
    ['resource-unknown', await complaint('get', 'servicemonitors')],
    ['quota-exhausted', quota],
  ]) {
    assertHealthy(await inspectApp({ ...READY, log: written(line) }), [code]);
    assertCause(await inspectApp({ ...CRASHING, log: written(line) }), code, /^app logged/);
  }
});

test('a pod that has finished its work is not blamed for a denial, nor for its deleted account', async () => {
  const space = await given();
  const log = written(await denied(space, 'get', 'pods'));
  await kubelet.run(space.name, pod('web', podSpec({}, { restartPolicy: 'Never' })), {
    app: { ready: false, restartCount: 0, state: { terminated: { exitCode: 0 } }, log },
  });
  const succeeded = '{"status":{"phase":"Succeeded"}}';
  await server.kubectl(['patch', 'pod/web', '-n', space.name, '--subresource=status', '-p', succeeded]);
  await server.kubectl(['delete', 'serviceaccount/default', '-n', space.name]);
  assertHealthy(await space.inspect(), ['permission-denied']);
});

test("a static pod's errors are not put down to a token, and one that is ready has its files", async () => {
  const mirror = (container) =>
    object(
      'v1',
      'Pod',
      'web',
      { spec: podSpec(container) },
      { annotations: { 'kubernetes.io/config.mirror': 'x' } },
    );
  assertCause(
    await inspectApp({ ...CRASHING, log: written(TIMEOUT) }, mirror()),
    'connection-timeout',
    /^app logged/,
  );
  const etcdPod = mirror({ command: ['etcd', '--config-file=/etc/etcd.yaml'] });
  assertHealthy(await inspectApp(READY, etcdPod));
  assertCause(await inspectApp(CRASHING, etcdPod), 'file-not-mounted', /outside every mount/);
});

test('only the line that matters is quoted, without its credentials, from the end of a huge log', async () => {
  const noise = written(`${'private '.repeat(500)}\n`.repeat(400));
  const line = `${TIMEOUT} password=hunter2hunter2 Authorization: Bearer abcdef0123456789abcdef \x1b[2J`;
  const report = await inspectApp({ ...CRASHING, log: noise + written(line) });
  assertCause(report, 'connection-timeout', /Read: the last 100 lines of app/);
  assert.doesNotMatch(JSON.stringify(report), /hunter2|abcdef0123|private|[^\\]\\u001b/);
});

test('a webhook is blamed while its Service has no endpoint, and not once it is gone', async () => {
  const space = await given();
  await server.apply(
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'guard', {
      webhooks: [
        {
          name: 'guard.example.com',
          // The apiserver looks the Service up before it dials, so nothing is sent anywhere.
          clientConfig: { service: { name: 'guard', namespace: space.name } },
          rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
        },
      ],
    }),
  );
  let tries = 0;
  const log = await eventually(() => complaint('create', 'secret', 'generic', `try-${tries++}`));
  await kubelet.run(space.name, pod('web'), { app: { ...CRASHING, log: written(log) } });
  const report = await space.inspect();
  assertCause(
    report,
    'webhook-failed',
    /Configuration guard sends guard.example.com to the Service guard .* no ready endpoint/,
  );
  assert.equal(report.cause.confidence, 'proven');
  assert.match(
    report.cause.fix.join('\n'),
    /endpointslices -n space-\d+ -l kubernetes.io\/service-name=guard/,
  );
  await server.kubectl(['delete', 'validatingwebhookconfiguration', 'guard']);
  assertUndetermined(await space.inspect(), ['pod-not-running']);
});

test('a quota is confirmed from its status', async () => {
  const hard = { 'count/configmaps': '0' };
  const space = await given(object('v1', 'ResourceQuota', 'few', { spec: { hard } }));
  const path = `/api/v1/namespaces/${space.name}/resourcequotas/few`;
  await server.api('PUT', `${path}/status`, {
    ...(await server.api('GET', path)).body,
    status: { hard, used: hard },
  });
  let tries = 0;
  const log = await eventually(() => complaint('create', 'configmap', `try-${tries++}`, '-n', space.name));
  await kubelet.run(space.name, pod('web'), { app: { ...CRASHING, log: written(log) } });
  assertCause(await space.inspect(), 'quota-exhausted', /few has used all of its count\/configmaps/);
});

test("a released sidecar's current verdict is shown, whatever it said before", async () => {
  const after = (lines) =>
    inspectApp(READY, withSidecar('web'), {
      kubereach: { ...READY, log: written(released.sidecarLog.slice(0, lines).join('\n')) },
    });
  assertCause(
    await after(3),
    'ca-mismatch/bundle-changed',
    /kubereach has reported ca-mismatch since .*does not vouch for/,
  );
  const recovered = await after(4);
  assertHealthy(recovered);
  assert.match(
    detailOf(recovered, 'sidecar'),
    /reached the apiserver as system:serviceaccount:default:default/,
  );
});

test("a sidecar's warning stands until it is cleared", async () => {
  const lines = [
    { level: 'warn', warning: 'clock-skew', evidence: ['ahead'] },
    { level: 'warn', warning: 'rights-lost', evidence: ['gone'] },
    { level: 'info', cleared: 'clock-skew' },
  ];
  const log = healthySidecar.kubereach.log + written(lines.map((line) => JSON.stringify(line)).join('\n'));
  assertHealthy(await inspectApp(READY, withSidecar('web'), { kubereach: { ...READY, log } }), [
    'rights-lost',
  ]);
});

test('a healthy sidecar does not vouch for a policy that is not applied yet', async () => {
  const space = await given();
  await kubelet.run(space.name, withSidecar('web'), { app: READY, ...healthySidecar });
  const report = await space.with([policy('deny', { policyTypes: ['Egress'] })], 'pod/web', '-n', space.name);
  assertCause(report, 'connection-timeout/network-policy', /no rule allows/);
});

test('a sidecar that cannot start is named', async () => {
  const waiting = (reason) => ({ ready: false, restartCount: 0, state: { waiting: { reason } } });
  const report = await inspectApp(waiting('PodInitializing'), withSidecar('web'), {
    kubereach: waiting('ImagePullBackOff'),
  });
  assertCause(report, 'gate-not-running/image', /^kubereach is in ImagePullBackOff/);
});

test('a sidecar that crashes beside a running workload does not make it failing', async () => {
  const report = await inspectApp(READY, withSidecar('web'), { kubereach: CRASHING });
  assert.deepEqual([report.exit, report.warnings[0].code], [3, 'gate-not-running']);
});

test('an older init container shows its code, and its own message as quoted text', async () => {
  const message = released.terminationMessages['ca-invalid/base64'];
  const gated = pod(
    'web',
    podSpec({}, { initContainers: [{ name: 'kubereach-wait', image: 'kubereach:0.1.0' }] }),
  );
  const report = await inspectApp(
    { ready: false, restartCount: 0, state: { waiting: { reason: 'PodInitializing' } } },
    gated,
    {
      'kubereach-wait': { ...CRASHING, lastState: { terminated: { exitCode: 1, message } } },
    },
  );
  assertCause(
    report,
    'ca-invalid',
    /kubereach-wait ended with ca-invalid[\s\S]*It wrote: ".*decodes to PEM"/,
  );
});

scenario(
  'token-cached',
  'fresh 401s beside a healthy sidecar',
  /kubereach reaches the apiserver and is accepted.\napp logged /,
  () => inspectApp({ ...READY, log: written(UNAUTHORIZED) }, withSidecar('web'), healthySidecar),
);

test('401s that are old, or have no sidecar beside them, are not token-cached', async () => {
  assertHealthy(
    await inspectApp({ ...READY, log: written(UNAUTHORIZED, 1800) }, withSidecar('web'), healthySidecar),
  );
  assertCause(
    await inspectApp({ ...READY, log: written(UNAUTHORIZED) }),
    'token-rejected',
    /can also mean token-cached/,
  );
});

test('among many, logs are read for one troubled pod of a workload, and show that a tokenless one wants the API', async () => {
  const space = await given();
  const owned = (name) => {
    const made = pod(name, podSpec({}, { automountServiceAccountToken: false }));
    made.metadata.ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'tool', uid: 'a', controller: true },
    ];
    return made;
  };
  const log = written(
    'The connection to the server localhost:8080 was refused - did you specify the right host or port?',
  );
  await kubelet.run(space.name, owned('tool-0'), { app: { ...CRASHING, log, previous: log } });
  await kubelet.run(space.name, owned('tool-1'), { app: READY });
  await kubelet.run(space.name, pod('fine', podSpec({}, { automountServiceAccountToken: false })), {
    app: { ...READY, log },
  });
  await kubelet.run(space.name, pod('database', podSpec({}, { automountServiceAccountToken: false })), {
    app: { ...CRASHING, log: written(await complaint('get', 'secrets', '--as=alice')) },
  });
  kubelet.asked.length = 0;
  const report = await space.survey();
  assert.deepEqual(rowsOf(report), ['tool fail token-not-mounted', 'database ok', 'fine ok']);
  assert.deepEqual([...new Set(kubelet.asked.map((name) => name.split('/')[1]))].sort(), [
    'database',
    'tool-0',
  ]);
});

/** The flags of an operator who may read only these resources, and only in one namespace. */
async function limitedTo(space, ...resources) {
  const rules = [{ apiGroups: ['', 'rbac.authorization.k8s.io'], resources, verbs: ['get', 'list'] }];
  await space.apply(rbac('Role', 'reader', { rules }));
  await server.kubectl([
    'create',
    'rolebinding',
    'reader',
    '--role=reader',
    '--user=robot',
    '-n',
    space.name,
  ]);
  const config = JSON.parse(await server.kubectl(['config', 'view', '--raw', '-o', 'json']));
  config.users[0].user.token = server.opaqueToken;
  return ['--kubeconfig', (await server.pod()).write('config', config)];
}

test('an operator of one namespace sees a denial cured, and is told of bindings that may be hidden', async () => {
  const space = await given(object('v1', 'ServiceAccount', 'quiet', { automountServiceAccountToken: false }));
  const limited = await limitedTo(space, 'pods', 'pods/log', 'serviceaccounts', 'roles', 'rolebindings');
  await kubelet.run(space.name, pod('web'), {
    app: { ...CRASHING, log: written(await denied(space, 'get', 'pods')) },
  });
  await kubelet.run(space.name, pod('quiet', podSpec({}, { serviceAccountName: 'quiet' })), { app: READY });
  const report = await space.survey(...limited);
  assert.deepEqual(rowsOf(report), ['web fail permission-denied', 'quiet warn']);
  assert.match(report.workloads[1].leftAlone, /may be hidden \(you may not read RoleBinding/);
  // An administrator pastes it, with a kubeconfig of their own.
  await server.paste(report.cause.fix.at(-1).replace(` ${limited.join(' ')}`, ''));
  assert.deepEqual(rowsOf(await space.survey(...limited)), ['web warn pod-not-running', 'quiet warn']);
});

test('without the right to read logs, the report says so', async () => {
  const space = await given();
  await kubelet.run(space.name, pod('web'), { app: CRASHING });
  const report = await space.survey(...(await limitedTo(space, 'pods')));
  assert.deepEqual([rowsOf(report), report.exit], [['web warn pod-not-running'], 3]);
  assert.match(report.notes.join('\n'), /log check was skipped for 1 workload, .*you may not read pods\/log/);
  assert.match(report.warnings.at(-1).evidence.join('\n'), /you may not read Deployment objects/);
});

// Last, since nothing can be written afterwards.
scenario('storage-full', 'etcd has reached its quota', /app logged .*database space exceeded/, async () => {
  const space = await given();
  const app = { ...READY };
  await kubelet.run(space.name, pod('web'), { app });
  const filler = { metadata: { generateName: 'filler-' }, data: { text: 'x'.repeat(900_000) } };
  await eventually(
    async () => (await server.api('POST', '/api/v1/namespaces/default/configmaps', filler)).status === 500,
  );
  app.log = written(await complaint('create', 'configmap', 'one-more'));
  return space.inspect();
});
