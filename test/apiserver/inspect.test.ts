import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { startApiserver } from '../support/apiserver.ts';
import { ENDPOINTS, inspectable, slice } from '../support/inspectable.ts';
import { deployment, inspect, object, podSpec, policy, rbac } from '../support/manifests.ts';
import { base64 } from '../support/pki.ts';
import { MOUNT } from '../support/pod.ts';
import { eventually, kubereach } from '../support/run.ts';
import { assertCause, assertHealthy, kubeconfig, scenario, warningScenario } from '../support/scenario.ts';
import { connectProxy } from '../support/servers.ts';

const server = await startApiserver();
const { ADMIN, given } = await inspectable(server);

const web = (container, spec) =>
  object(
    'v1',
    'Pod',
    'web',
    { spec: podSpec(container, spec) },
    { labels: { app: 'web', 'pod-template-hash': 'x' } },
  );
const inspecting =
  (...objects) =>
  async () =>
    (await given(...objects)).inspect();
const account = (rest) => object('v1', 'ServiceAccount', 'robot', rest);
const AS_ROBOT = { serviceAccountName: 'robot' };

test('a healthy pod passes, and the report names its account', async () => {
  const report = await inspecting(web())();
  assertHealthy(report);
  assert.equal(report.identity.username, 'system:serviceaccount:space-1:default');
  assert.match(
    report.checks.find(({ name }) => name === 'network-policy').detail,
    /^no NetworkPolicy limits its egress$/,
  );
});

scenario(
  'token-not-mounted/by-pod',
  'the pod turns it off',
  /pod\/web sets/,
  inspecting(web({}, { automountServiceAccountToken: false })),
);
scenario(
  'token-not-mounted/by-account',
  'its account does',
  /ServiceAccount robot sets[\s\S]*written by kubectl/,
  inspecting(account({ automountServiceAccountToken: false }), web({}, AS_ROBOT)),
);
scenario('token-not-mounted/created-without', 'its account did', /Neither/, async () => {
  const space = await given(account({ automountServiceAccountToken: false }), web({}, AS_ROBOT));
  await space.apply(account({ automountServiceAccountToken: true }));
  return space.inspect();
});
scenario(
  'token-not-mounted/hidden',
  'a volume covers it',
  /emptyDir volume cover/,
  inspecting(
    web(
      { volumeMounts: [{ name: 'cover', mountPath: MOUNT }] },
      { volumes: [{ name: 'cover', emptyDir: {} }] },
    ),
  ),
);
scenario('account-missing', 'a Deployment with no pods', /robot does not exist/, async () =>
  (await given(deployment('web', podSpec({}, AS_ROBOT)))).inspect('deploy/web'),
);
scenario(
  'token-rejected/account-recreated',
  'an account newer than the pod',
  /newer than the pod/,
  async () => {
    const space = await given(account(), web({}, AS_ROBOT));
    await server.kubectl(['delete', 'serviceaccount', 'robot', '-n', space.name]);
    assertCause(await space.inspect(), 'token-rejected/account-recreated', /does not exist/);
    await sleep(1100);
    await space.apply(account());
    return space.inspect();
  },
);

scenario(
  'service-env-invalid',
  "in the container's env",
  /in container app, .* has a scheme/,
  inspecting(web({ env: [{ name: 'KUBERNETES_SERVICE_HOST', value: 'https://api' }] })),
);
scenario(
  'service-env-missing/declared',
  'emptied in the manifest',
  /PORT is empty/,
  inspecting(web({ env: [{ name: 'KUBERNETES_SERVICE_PORT', value: '' }] })),
);
scenario(
  'service-env-missing/unfilled',
  'emptied through envFrom',
  /PORT is empty/,
  inspecting(
    object('v1', 'ConfigMap', 'env', { data: { PORT: '' } }),
    web({ envFrom: [{ prefix: 'KUBERNETES_SERVICE_', configMapRef: { name: 'env' } }] }),
  ),
);
warningScenario(
  'client-diverges',
  'KUBECONFIG in the manifest',
  /sets KUBECONFIG to "\/etc\/config"\nNo volume/,
  inspecting(web({ env: [{ name: 'KUBECONFIG', value: '/etc/config' }] })),
);

scenario('connection-refused/no-endpoints', 'the Service is empty', /has no endpoints/, async (context) => {
  await server.apply(slice([]));
  context.after(() => server.apply(ENDPOINTS));
  return inspecting(web())();
});

test("the Service's endpoints are found under a generated name too", async (context) => {
  const metadata = { name: 'kubernetes-x7k2p', labels: { 'kubernetes.io/service-name': 'kubernetes' } };
  await server.apply({ ...ENDPOINTS, metadata });
  await server.kubectl(['delete', 'endpointslice', 'kubernetes']);
  context.after(() => server.apply(ENDPOINTS));
  assertHealthy(await inspecting(web())());
});

test("policies that allow only the Service's port are named, and the printed policy cures it", async () => {
  const https = policy('https', {
    egress: [{ to: [{ ipBlock: { cidr: '0.0.0.0/0' } }], ports: [{ port: 443 }] }],
  });
  const space = await given(
    web(),
    policy('deny', { policyTypes: ['Egress'] }),
    https,
    policy('ingress-only', {}),
  );
  const report = await space.inspect();
  assertCause(
    report,
    'connection-timeout/network-policy',
    /limited by deny, https, and no rule allows 192.0.2.10:6443, 192.0.2.11:6443/,
  );
  assert.doesNotMatch(report.cause.fix.at(-1), /pod-template-hash/);
  await server.paste(report.cause.fix.at(-1));
  assertHealthy(await space.inspect());
});

test('a denial points out the near misses, and its fix cures it', async () => {
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }];
  const bind = (name, role, namespace, where) =>
    rbac(
      'RoleBinding',
      name,
      {
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', ...role },
        subjects: [{ kind: 'ServiceAccount', name: 'robot', namespace }],
      },
      where,
    );
  const space = await given(account(), web({}, AS_ROBOT), rbac('ClusterRole', 'reader', { rules }));
  const reader = { kind: 'ClusterRole', name: 'reader' };
  await space.apply(
    bind('elsewhere', reader, space.name, { namespace: 'default' }),
    bind('dangling', { kind: 'Role', name: 'gone' }, space.name),
    bind('namesake', reader, 'default'),
  );
  const args = ['pod/web', '--require', 'list cm'];
  const report = await space.inspect(...args);
  assertCause(
    report,
    'permission-denied',
    /elsewhere in default grants it only in that namespace; it is needed in space-/,
  );
  assertCause(report, 'permission-denied', /dangling in space-\d+ names the Role gone, which does not exist/);
  assertCause(
    report,
    'permission-denied',
    /would grant it, but the RoleBinding namesake in space-\d+ names the ServiceAccount default\/robot/,
  );
  await server.paste(report.cause.fix.at(-1));
  await eventually(async () => !(await space.inspect(...args)).cause);
  assertHealthy(await space.inspect(...args), ['binding-broken']);
});

test('every kind of controller is judged, by its pod or else its template', async () => {
  const { spec } = deployment('web', podSpec({}, { automountServiceAccountToken: false }));
  const job = { template: { spec: { ...spec.template.spec, restartPolicy: 'Never' } } };
  const space = await given(
    ...['StatefulSet', 'DaemonSet', 'Deployment'].map((kind) => object('apps/v1', kind, 'web', { spec })),
    object('batch/v1', 'Job', 'web', { spec: job }),
  );
  for (const kind of ['sts', 'daemonset', 'Deployments', 'job'])
    assertCause(await space.inspect(`${kind}/web`), 'token-not-mounted/by-pod', /\/web sets/);
  await space.apply(web());
  assert.match((await space.inspect('deployment/web')).checks[0].detail, /^pod\/web, of deployment\/web/);
});

test('what the operator may not read is skipped and said, and nothing changes', async () => {
  const space = await given(
    web(),
    rbac('Role', 'pods', { rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }] }),
  );
  await server.kubectl(['create', 'rolebinding', 'pods', '--role=pods', '--user=robot', '-n', space.name]);
  const config = kubeconfig(
    { server: server.url, 'certificate-authority-data': base64(server.ca.cert) },
    { token: server.opaqueToken },
    { namespace: space.name },
    'limited',
  );
  const path = (await server.pod()).write('config', { ...config, 'current-context': '' });
  const contents = () =>
    server.kubectl(['get', 'pods,serviceaccounts,events,roles', '-n', space.name, '-o', 'json']);
  const before = await contents();
  const report = await inspect([
    'web',
    '--kubeconfig',
    path,
    '--context',
    'limited',
    '--require',
    'get pods',
  ]);
  assert.deepEqual([report.exit, report.cause, report.warnings[0].variant], [3, null, 'unanswered']);
  assert.match(
    report.warnings[0].fix[0],
    /^Ask for permission to create subjectaccessreviews, .*list networkpolicies in space-/,
  );
  const skipped = report.checks.filter(({ detail }) => /^skipped: you may not/.test(detail));
  assert.deepEqual(
    skipped.map(({ name }) => name),
    ['account', 'service', 'network-policy', 'bindings', 'rights'],
  );
  assert.equal(await contents(), before);
});

test("lookups go the way of the operator's own connection: its groups, its proxy, and a CA that Node alone would refuse", async () => {
  const space = await given(web());
  await server.kubectl(['create', 'role', 'pods', '--verb=get', '--resource=pods', '-n', space.name]);
  await server.kubectl(['create', 'rolebinding', 'pods', '--role=pods', '--group=sre', '-n', space.name]);
  const proxy = await connectProxy();
  const config = kubeconfig(
    {
      server: server.url,
      'certificate-authority-data': base64(server.ownCertificate.cert),
      'proxy-url': `http://127.0.0.1:${proxy.port}`,
    },
    { token: server.adminToken, as: 'someone', 'as-groups': ['other', 'sre'] },
  );
  const path = (await server.pod()).write('config', config);
  assertHealthy(await inspect(['web', '-n', space.name, '--kubeconfig', path]), ['not-checked']);
  assert.ok(proxy.seen.length > 1);
});

test("a missing pod exits 2, and the operator's own broken kubeconfig is named", async () => {
  const missing = await kubereach(['inspect', 'pod/nobody'], ADMIN);
  assert.deepEqual(
    [missing.code, missing.stderr],
    [2, 'kubereach: the Pod nobody in default does not exist\n'],
  );
  assertCause(
    await inspect(['pod/web', '--context', 'gone'], ADMIN),
    'client-config-invalid/missing-entry',
    /context "gone"/,
  );
});
