import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { Transform } from 'node:stream';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { startApiserver } from '../support/apiserver.ts';
import { rbac, stream } from '../support/manifests.ts';
import { eventually } from '../support/run.ts';
import { assertCause, assertHealthy, scenario, warningScenario } from '../support/scenario.ts';
import { tcpServer } from '../support/servers.ts';

const server = await startApiserver();
const requiring = (...rules) => rules.flatMap((rule) => ['--require', rule]);
const manifestsOf = ({ fix }) =>
  parseAllDocuments(fix.at(-1).split('\n').slice(1, -1).join('\n')).map((document) => document.toJS());
const turnsGreen = (pod, args) =>
  eventually(async () => assertHealthy(await pod.check(args)) ?? true, { seconds: 10 });

const case3 = await server.pod({ namespace: 'case-3' });
const CONFIGMAPS = requiring('list,watch configmaps');

scenario(
  'permission-denied/default-account',
  'the default account may not list configmaps, cured by the printed RBAC',
  /case-3:default may not list,watch configmaps in case-3/,
  () => case3.check(CONFIGMAPS),
  async (cause) => {
    assert.deepEqual(manifestsOf(cause)[0].rules, [
      { apiGroups: [''], resources: ['configmaps'], verbs: ['list', 'watch'] },
    ]);
    // The command is taken from the text report, as a person would copy it.
    const { stdout } = await case3.run(['check', ...CONFIGMAPS]);
    await server.paste(/^kubectl auth reconcile.*^EOF$/ms.exec(stdout)[0]);
    await turnsGreen(case3, CONFIGMAPS);
    assert.equal((await case3.exec(['kubectl', 'get', 'configmaps'])).code, 0);
  },
);

test('a denial lists only what is missing, and a second grant keeps the first', async () => {
  const args = requiring('list,watch,delete configmaps');
  const report = await case3.check(args);
  assertCause(
    report,
    'permission-denied/default-account',
    /^\S+ may not delete configmaps in case-3\n.*`kubereach inspect`.*$/,
  );
  await server.paste(report.cause.fix.at(-1));
  await turnsGreen(case3, args);
});

test('names, scopes and subresources resolve as in kubectl', async () => {
  const pod = await server.pod({ namespace: 'shop', account: 'operator' });
  const cases = {
    'get cm': 'get configmaps in shop',
    'list Deployment': 'list deployments.apps in shop',
    'watch DEPLOY.apps -n case-3': 'watch deployments.apps in case-3',
    'get statefulsets.v1.apps': 'get statefulsets.apps in shop',
    'get ing.networking': 'get ingresses.networking.k8s.io in shop',
    'get no -n shop': 'get nodes cluster-wide',
    'list pods -A': 'list pods cluster-wide',
    'get po/log': 'get pods/log in shop',
    'get nodes/metrics': 'get nodes/metrics cluster-wide',
    'get secret db': 'get secrets db in shop',
    'update leases/leader': 'update leases.coordination.k8s.io leader in shop',
    'get ns shop': 'get namespaces shop in shop',
    'create services web': 'create services in shop',
    'create events': 'create events in shop',
    'impersonate users jo': 'impersonate users jo cluster-wide',
    'get /metrics': 'get /metrics',
  };
  const args = requiring(...Object.keys(cases));
  const report = await pod.check(args);
  assertCause(report, 'permission-denied', /shop:operator/);
  assert.deepEqual(
    report.cause.evidence.slice(0, -1).map((line) => line.replace(/^(\S+ may not|Nor may it) |\.$/g, '')),
    Object.values(cases),
  );
  assert.deepEqual(
    manifestsOf(report.cause).map(({ kind, metadata }) => `${kind} ${metadata.namespace}`),
    [
      'Role shop',
      'RoleBinding shop',
      'Role case-3',
      'RoleBinding case-3',
      'ClusterRole undefined',
      'ClusterRoleBinding undefined',
    ],
  );
  await server.paste(report.cause.fix.at(-1));
  await turnsGreen(pod, args);
});

scenario(
  'resource-unknown',
  'misspelt',
  /no resource "configmapz"; it does have configmaps\npods has no subresource "logs"/,
  () => case3.check(requiring('get configmapz', 'get pods/logs')),
);

const ROLE = `# What the operator needs
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: operator}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [one, two]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
`;

test('--require-file takes Roles and ClusterRoles, however the file was saved', async () => {
  const pod = await server.pod({ namespace: 'filed', account: 'operator' });
  const clean = await pod.check(['--require-file', pod.write('role.yaml', ROLE)]);
  assertCause(
    clean,
    'permission-denied',
    /get secrets one in filed\n.*get secrets two in filed.\n.*patch deployments.apps\/scale cluster-wide/,
  );
  const windows = [
    '--require-file',
    pod.write('windows.yaml', Buffer.from(`\ufeff${ROLE.replaceAll('\n', '\r\n')}`, 'utf16le')),
  ];
  assert.deepEqual((await pod.check(windows)).cause, clean.cause);
  await server.paste(clean.cause.fix.at(-1));
  await turnsGreen(pod, windows);
});

warningScenario(
  'resource-unknown',
  'a Role that also covers an older server',
  /no podsecuritypolicies/,
  async () => {
    const pod = await server.pod({ namespace: 'legacy' });
    const role = {
      kind: 'Role',
      rules: [{ apiGroups: ['policy'], resources: ['podsecuritypolicies'], verbs: ['use'] }],
    };
    const args = ['--require-file', pod.write('role.json', role)];
    await server.paste((await pod.check(args)).cause.fix.at(-1));
    return eventually(async () => {
      const report = await pod.check(args);
      return !report.cause && report;
    });
  },
);

test('a bad --require-file exits 2 with its file and line', async () => {
  const rules = [{ apiGroups: [''], resources: ['pods', 'secrets'], verbs: ['get', 'list'] }];
  const manyRoles = Array.from({ length: 251 }, (_, index) => rbac('Role', `role-${index}`, { rules }));
  for (const [content, complaint] of [
    [
      'kind: Role\nrules:\n  - verbs: get\n',
      /bad.yaml, line 3: .*rules\[0\].verbs is missing or has the wrong form/,
    ],
    ['kind: Role\nrules:\n  - verbs: [get]\n', /bad.yaml, line 3: a rule needs/],
    ['kind: Role\nrules: [\n', /bad.yaml, line \d/],
    ['kind: ConfigMap\n', /holds no Role or ClusterRole/],
    [stream(...manyRoles), /bad.yaml asks for more than the limit of 1000 permissions/],
  ]) {
    const { code, stderr } = await case3.run(['check', '--require-file', case3.write('bad.yaml', content)]);
    assert.equal(code, 2);
    assert.match(stderr, complaint);
  }
});

const bound = (role, account, kind = 'RoleBinding') =>
  rbac(kind, role.metadata.name, {
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: role.kind, name: role.metadata.name },
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: 'default' }],
  });

test("a file's roles for other accounts, and paths that its bindings cannot grant, are not required", async () => {
  const pod = await server.pod({ account: 'charted' });
  const own = rbac('ClusterRole', 'own', {
    rules: [
      { apiGroups: [''], resources: ['pods'], verbs: ['get'] },
      { nonResourceURLs: ['/metrics'], verbs: ['get'] },
    ],
  });
  const other = rbac('Role', 'certgen', {
    rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['create'] }],
  });
  const objects = [own, bound(own, 'charted'), other, bound(other, 'certgen')];
  objects[3].subjects.push({ kind: 'ServiceAccount', name: 'charted', namespace: 'elsewhere' });
  await server.apply(...objects);
  await turnsGreen(pod, ['--require-file', pod.write('chart.yaml', stream(...objects))]);
});

test('no fix grants every resource', async () => {
  const { cause } = await case3.check(requiring('* * -A', 'get nodes'));
  assert.deepEqual(manifestsOf(cause)[0].rules, [{ apiGroups: [''], resources: ['nodes'], verbs: ['get'] }]);
});

function delayed(socket, delayMs) {
  const upstream = connect(server.port, server.host).on('error', () => socket.destroy());
  const late = new Transform({ transform: (chunk, _, done) => setTimeout(done, delayMs, null, chunk) });
  socket.on('close', () => upstream.destroy());
  socket.pipe(late).pipe(upstream).pipe(socket);
}
const distant = await tcpServer((socket) => delayed(socket, 50));
const objectsNamed = (count) => ({
  apiGroups: [''],
  resources: ['configmaps'],
  verbs: ['get'],
  resourceNames: Array.from({ length: count }, (_, index) => `map-${index}`),
});

for (const [kind, binding] of [
  ['Role', 'RoleBinding'],
  ['ClusterRole', 'ClusterRoleBinding'],
]) {
  test(`a ${kind} of many rights is checked in time over a slow path, and one that is missing is found`, async () => {
    const account = `many-${kind.toLowerCase()}`;
    const pod = await server.pod({ account, server: distant });
    const role = (count) => rbac(kind, account, { rules: [objectsNamed(count)] });
    await server.apply(role(400), bound(role(400), account, binding));
    await turnsGreen(pod, ['--require-file', pod.write('held.json', role(400))]);
    assertCause(
      await pod.check(['--require-file', pod.write('more.json', role(401))]),
      'permission-denied',
      /may not get configmaps map-400 /,
    );
  });
}

warningScenario(
  'rights-unverified',
  'time runs out',
  /Time ran out with \d+ of 300 permissions left/,
  async () => {
    const pod = await server.pod({ server: distant });
    const paths = Array.from({ length: 300 }, (_, index) => `/apis/path-${index}`);
    return pod.check([...requiring(`get ${paths}`), '--request-timeout', '2s']);
  },
);

test('a denial is not forgotten when a later pass runs out of time', async () => {
  let slow = false;
  const front = await tcpServer((socket) => delayed(socket, slow ? 100 : 0));
  const pod = await server.pod({ server: front });
  const paths = Array.from({ length: 60 }, (_, index) => `/apis/path-${index}`);
  await using sidecar = await pod.serve([
    ...requiring(`get ${paths}`, 'get /metrics'),
    '--interval=1h',
    '--request-timeout=2s',
  ]);
  await sidecar.sees('permission-denied');
  slow = true;
  const { cause } = await eventually(async () => {
    const diagnosis = await sidecar.diagnose();
    return (
      !/may not get \/metrics\n[^\n]*why it does not.$/.test(diagnosis.cause?.evidence.join('\n')) &&
      diagnosis
    );
  });
  assert.match(cause.evidence.join('\n'), /may not get \/metrics\nTime ran out/);
});

// These come last: the default bindings stay deleted.

warningScenario(
  'rights-unverified',
  'discovery is closed',
  /widgets must be written as PLURAL.GROUP/,
  async () => {
    const pod = await server.pod({ account: 'blind' });
    const role = rbac('Role', 'blind', {
      rules: [{ apiGroups: ['apps'], resources: ['deployments'], verbs: ['list'] }],
    });
    await server.apply(role, bound(role, 'blind'));
    await server.kubectl(['delete', 'clusterrolebinding', 'system:discovery']);
    await eventually(async () => (await server.api('GET', '/api', undefined, pod.token)).status === 403);
    return pod.check(requiring('list deploy', 'list widgets'));
  },
);

warningScenario('rights-unverified', 'reviews are forbidden', /may not create access reviews/, async () => {
  await server.kubectl(['delete', 'clusterrolebinding', 'system:basic-user']);
  return eventually(async () => {
    const report = await case3.check(requiring('delete nodes'));
    return !report.cause && report;
  });
});
