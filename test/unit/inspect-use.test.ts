import assert from 'node:assert/strict';
import { test } from 'node:test';
import { allowsDns, policySchema } from '../../src/tools/manifests/egress.ts';
import { parseSelector, selects } from '../../src/tools/manifests/selector.ts';
import {
  binding,
  deployment,
  inspectObjects,
  object,
  podSpec,
  policy,
  rbac,
  rowsOf,
  stream,
} from '../support/manifests.ts';
import { kubereach } from '../support/run.ts';
import { assertCause, assertHealthy } from '../support/scenario.ts';

const OFF = { automountServiceAccountToken: false };
const as = (name, rest) => podSpec({}, { serviceAccountName: name, ...rest });

test('a workload without a token fails only if it wants the API', async () => {
  const files = [
    object('v1', 'ServiceAccount', 'tiller', OFF),
    binding('tiller'),
    object('v1', 'ServiceAccount', 'quiet', OFF),
    binding('bound'),
    rbac('ClusterRoleBinding', 'everyone', {
      roleRef: { kind: 'ClusterRole', name: 'view' },
      subjects: [{ kind: 'Group', name: 'system:serviceaccounts' }],
    }),
    deployment('tiller', as('tiller')),
    deployment('by-account', as('quiet')),
    deployment('by-pod', podSpec({}, OFF)),
    deployment('bound', as('bound', OFF)),
  ];
  assert.deepEqual(rowsOf(await inspectObjects(files)), [
    'tiller fail token-not-mounted',
    'bound warn token-not-mounted',
    'by-account ok',
    'by-pod ok',
  ]);
  assertCause(
    await inspectObjects(files, '-l', 'app=by-pod', '--require', 'get pods'),
    'token-not-mounted/by-pod',
    /by-pod/,
  );
});

test('a second scheduler with --config is a workload, unless that names a kubeconfig', async () => {
  const scheduler = (config, spec) => [
    object('v1', 'ConfigMap', 'config', { data: { 'config.yaml': config } }),
    deployment(
      'second',
      podSpec(
        {
          command: ['kube-scheduler', '--config=/etc/second/config.yaml'],
          volumeMounts: [{ name: 'config', mountPath: '/etc/second' }],
        },
        { volumes: [{ name: 'config', configMap: { name: 'config' } }], ...spec },
      ),
    ),
  ];
  const inCluster = 'clientConnection:\n  kubeconfig: ""\n';
  assertCause(
    await inspectObjects(scheduler(inCluster, OFF)),
    'token-not-mounted/by-pod',
    /deployment\/second/,
  );
  assertCause(
    await inspectObjects(scheduler(inCluster), '--require', 'list nodes'),
    'permission-denied/default-account',
    /list nodes/,
  );
  const report = await inspectObjects(
    scheduler('clientConnection:\n  kubeconfig: /etc/own\n', OFF),
    '--require',
    'list nodes',
  );
  assertHealthy(report);
  assert.match(
    report.checks.at(-1).detail,
    /does not use a ServiceAccount, so the required permissions were not checked/,
  );
});

test('an option that files have no use for is pointed out', async () => {
  const { code, stdout, stderr } = await kubereach(
    ['inspect', '-f', '-', '--context', 'prod', '--host-root', '/'],
    {
      input: stream(deployment('web')),
    },
  );
  assert.equal(code, 0);
  assert.match(stderr, /--context is not used/);
  assert.match(stdout, /--host-root was not used/);
});

test("selectors are read as kubectl's are", () => {
  const labels = { app: 'web', 'example.com/tier': 'front', empty: '' };
  const matching = [
    'app=web',
    'app == web',
    'app!=db',
    'app',
    '!gone',
    'empty=',
    'app in (db, web),example.com/tier notin (back)',
  ];
  for (const text of matching)
    assert.equal(selects(parseSelector(text) ?? assert.fail(text), labels), true, text);
  for (const text of ['app=db', '!app', 'app,gone', 'app notin (web)'])
    assert.equal(selects(parseSelector(text) ?? assert.fail(text), labels), false, text);
  for (const text of ['', 'app,', '=web', 'app in web', 'app=web web'])
    assert.equal(parseSelector(text), undefined, text);
});

test('a rule counts for DNS only if it could reach the cluster DNS over UDP', () => {
  const allowed = (rule) => allowsDns([policySchema.parse(policy('p', { egress: [rule] }))], 'shop');
  const ports = [{ port: 53, protocol: 'UDP' }];
  const inNamespace = (name) => [
    { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } },
  ];
  const fitting = [
    {},
    { ports },
    { ports, to: inNamespace('kube-system') },
    { ports, to: [{ ipBlock: { cidr: '192.0.2.53/32' } }] },
  ];
  const unfit = [
    { ports: [{ port: 53 }] },
    { ports, to: inNamespace('shop') },
    { ports, to: [{ podSelector: {} }] },
    { to: [{ ipBlock: { cidr: '192.0.2.10/32' } }] },
  ];
  assert.deepEqual([fitting.map(allowed), unfit.map(allowed)], [Array(4).fill(true), Array(4).fill(false)]);
});
