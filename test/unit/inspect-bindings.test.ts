import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { scratch } from '../support/cleanup.ts';
import { install, reading } from '../support/install.ts';
import {
  binding,
  deployment,
  inspectObjects,
  object,
  podSpec,
  rbac,
  rowsOf,
  stream,
} from '../support/manifests.ts';
import { kubereach } from '../support/run.ts';
import { assertCause, assertHealthy, scenario } from '../support/scenario.ts';

const folder = scratch();
let files = 0;
function saved(objects) {
  const path = `${folder}/${++files}.yaml`;
  writeFileSync(path, stream(...objects));
  return path;
}
const within = (namespace, ...objects) =>
  objects.map((one) => ({ ...one, metadata: { ...one.metadata, namespace } }));
const findings = ({ workloads }) =>
  Object.fromEntries(
    workloads.map(({ namespace, name, status, cause, warnings }) => [
      `${namespace}/${name}`,
      [status, ...[cause ?? [], warnings].flat().map(({ variant }) => variant)].join(' '),
    ]),
  );

scenario(
  'binding-broken/other-namespace',
  'the install moved to another namespace, and its binding did not',
  /ClusterRoleBinding op-tools names the ServiceAccount ops\/op, .* runs as tools\/op\n.*no permissions/,
  () => inspectObjects(install('tools', { subject: { namespace: 'ops' } })),
);

test('a broken binding fails a workload that it leaves with no rights, and otherwise warns', async () => {
  const report = await inspectObjects([
    ...install('renamed', { account: 'operator' }),
    ...install('forgotten', { runsAs: '' }),
    ...install('typo', { roleRef: { name: 'op-role' } }),
    ...install('informer', { rules: [reading('pods', 'get', 'watch')] }),
    ...within('informer', binding('op', { kind: 'ClusterRole', name: 'system:auth-delegator' })),
    ...install('partly', { name: 'agent', subject: { namespace: 'old' } }),
    ...within('partly', binding('agent')),
    ...install('elsewhere', { runsAs: 'made-by-terraform' }),
  ]);
  assert.deepEqual(findings(report), {
    'renamed/op': 'fail other-account',
    'forgotten/op': 'fail other-account',
    'typo/op': 'warn role-missing',
    'informer/op': 'warn watch-without-list',
    'partly/agent': 'warn other-namespace',
    'elsewhere/op': 'warn other-account',
  });
});

test('bindings that are odd but healthy draw no finding', async () => {
  const [account, role, bound] = install('monitoring', { name: 'prometheus' });
  const report = await inspectObjects([
    // Two installs of one chart, of which one needs no rights.
    ...install('prod'),
    ...within(
      'staging',
      object('v1', 'ServiceAccount', 'op'),
      deployment('op', podSpec({}, { serviceAccountName: 'op' })),
    ),
    // An account for the pods that an operator makes, and one for people.
    ...[account, role, bound],
    ...within(
      'monitoring',
      object('monitoring.coreos.com/v1', 'Prometheus', 'main', {
        spec: { serviceAccountName: 'prometheus' },
      }),
      deployment('prometheus-ui'),
      deployment('grafana'),
      object('v1', 'ServiceAccount', 'pipeline'),
      binding('pipeline'),
    ),
    ...install('writer', {
      rules: [{ ...reading('routes', 'watch', 'update'), apiGroups: ['example.com'] }],
    }),
    ...install('built-in', { roleRef: { name: 'system:auth-delegator' } }),
    ...install('split', { rules: [reading('pods', 'watch'), reading('*', 'list')] }),
  ]);
  assert.deepEqual(
    Object.entries(findings(report)).filter(([, found]) => found !== 'ok'),
    [],
  );
});

test('a chart that leaves the namespace to Helm is judged only once it is given', async () => {
  const chart = within(undefined, ...install('shop'));
  assertHealthy(await inspectObjects(chart));
  assertHealthy(await inspectObjects(chart, '-n', 'shop'));
  assertCause(await inspectObjects(chart, '-n', 'lab'), 'binding-broken/other-namespace', /shop\/op/);
});

test("every account may read the issuer's keys", async () => {
  const paths = 'get /openid/v1/jwks,/.well-known/openid-configuration';
  assertHealthy(await inspectObjects([deployment('web')], '--require', paths));
});

test('a change breaks a workload by a broken binding, or by taking every right or a required one', async () => {
  const narrowed = (namespace) => install(namespace, { rules: [reading('pods', 'list')] });
  const annotated = narrowed('annotated');
  annotated[3].spec.template.metadata.annotations = { 'kubereach/require': 'get nodes; watch pods' };
  const namespaces = ['typo', 'emptied', 'narrowed', 'unbound', 'deleted', 'same'];
  const report = await inspectObjects(
    [
      ...namespaces.flatMap((namespace) => install(namespace)),
      ...install('annotated').slice(0, 3),
      annotated[3],
    ],
    '--with',
    saved([
      ...install('typo', { roleRef: { name: 'op-role' } }),
      ...install('emptied', { rules: [] }),
      ...annotated,
      ...narrowed('narrowed'),
      ...install('same'),
    ]),
    '--without',
    saved([install('unbound')[2], ...install('deleted'), ...install('same')]),
  );
  assert.equal(report.exit, 1);
  assert.deepEqual(findings(report), {
    'typo/op': 'fail role-missing may-break',
    'emptied/op': 'fail would-break',
    'annotated/op': 'fail would-break',
    'unbound/op': 'fail would-break',
    'narrowed/op': 'warn may-break',
    'same/op': 'ok',
  });
});

test('a change is held to what it alters, and one that takes some rights may break', async () => {
  const { code, stdout } = await kubereach([
    'inspect',
    '-f',
    saved([...install('shop'), ...install('broken', { runsAs: '' })]),
    '--with',
    saved([rbac('ClusterRole', 'op-shop', { rules: [reading('pods', 'list')] })]),
  ]);
  assert.equal(code, 0);
  assert.match(
    stdout,
    /^! shop +deployment\/op +may break +rights-lost\n\nThe change may break 1 of 2 workloads. 1 would fail/m,
  );
  assert.match(stdout, /it could no longer watch pods cluster-wide/);
  assert.doesNotMatch(stdout, /binding-broken|while this pod ran/);
});

test('a workload that is renamed with its ServiceAccount is known by the program that it runs', async () => {
  const old = install('shop');
  const effectOf = async (image) => {
    const renamed = within(
      'shop',
      object('v1', 'ServiceAccount', 'new'),
      deployment('new', podSpec({ image }, { serviceAccountName: 'new' })),
    );
    const { exit, cause } = await inspectObjects(old, '--without', saved(old), '--with', saved(renamed));
    return [exit, cause?.code];
  };
  assert.deepEqual(await effectOf('app:2'), [1, 'rights-lost']);
  assert.deepEqual(await effectOf('another:2'), [0, undefined]);
});

test('a lost serviceAccountName is found in files that name no namespace', async () => {
  const objects = [object('v1', 'ServiceAccount', 'web'), binding('web')];
  assertCause(
    await inspectObjects([...objects, deployment('web')]),
    'binding-broken/other-account',
    /no workload in the files/,
  );
  assertHealthy(
    await inspectObjects([...objects, deployment('web', podSpec({}, { serviceAccountName: 'web' }))]),
  );
});

test('a file of values is refused as a change', async () => {
  const { code, stderr } = await kubereach([
    'inspect',
    '-f',
    saved(install('shop')),
    '--with',
    saved([{ replicas: 1 }]),
  ]);
  assert.equal(code, 2);
  assert.match(stderr, /holds no Kubernetes object/);
});

test('a namespace that is deleted takes its bindings along, and empty input is refused', async () => {
  const [lease] = within('locks', rbac('Role', 'lease', { rules: [reading('configmaps', 'update')] }));
  const [bound] = within('locks', {
    ...binding('op', { kind: 'Role', name: 'lease' }),
    subjects: install('shop')[2].subjects,
  });
  const objects = [...install('shop'), lease, bound, ...within('locks', deployment('gone'))];
  const report = await inspectObjects(objects, '--without', saved([object('v1', 'Namespace', 'locks')]));
  assert.deepEqual(rowsOf(report), ['op warn none rights-lost']);
  const { code, stderr } = await kubereach([
    'inspect',
    '-f',
    saved(objects),
    '--without',
    saved(objects),
    '--with',
    saved([]),
  ]);
  assert.equal(code, 2);
  assert.match(stderr, /--with: .* holds no object/);
});

test("what a pod's own init container requires is held against the bindings in the files", async () => {
  const requiring = (rule) => {
    const objects = install('shop');
    const wait = { name: 'kubereach-wait', image: 'kubereach:1', args: ['wait', '--require', rule] };
    objects[3].spec.template.spec.initContainers = [wait];
    return objects;
  };
  assertHealthy(await inspectObjects(requiring('list pods')));
  assertHealthy(await inspectObjects(requiring('watch configmaps')), ['permission-denied']);
  assertHealthy(await inspectObjects(requiring('watch configmaps').slice(3)));
  assertHealthy(await inspectObjects(within(undefined, ...requiring('list pods'))));
});

test('a CRD in a YAML file shows that a rule names its kind in place of its plural', async () => {
  const spec = { group: 'example.com', scope: 'Namespaced', names: { plural: 'widgets', kind: 'Widget' } };
  const definition = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec: ${JSON.stringify(spec)}
`;
  const path = `${folder}/crd.yaml`;
  writeFileSync(path, definition);
  const naming = (resource) =>
    inspectObjects(
      install('shop', { rules: [{ ...reading(resource, 'list'), apiGroups: ['example.com'] }] }),
      '-f',
      path,
    );
  assertHealthy(await naming('widgets'));
  assertCause(await naming('Widget'), 'binding-broken/rule-ineffective', /widgets/);
});

test('of two bindings with one name, only the later one grants', async () => {
  const objects = install('shop');
  const later = { ...objects[2], subjects: [{ kind: 'Group', name: 'people' }] };
  const requiring = (...all) => inspectObjects(all, '--require', 'list pods');
  assertHealthy(await requiring(later, ...objects));
  assert.equal((await requiring(...objects, later)).cause?.code, 'permission-denied');
});

test('a kustomization among the files is said not to have been applied', async () => {
  const path = `${folder}/kustomization.yaml`;
  writeFileSync(path, 'namespace: lab\nresources: [../base]\n');
  const { checks } = await inspectObjects(install('shop'), '-f', path);
  assert.match(checks.find(({ name }) => name === 'input').detail, /kubectl kustomize/);
});

test('a workload that moves to another namespace must take its permissions along', async () => {
  const placedIn = (namespace, ...rules) =>
    within(
      namespace,
      object('v1', 'ServiceAccount', 'op'),
      deployment('op', podSpec({}, { serviceAccountName: 'op' })),
      ...(rules.length > 0
        ? [rbac('Role', 'op', { rules }), binding('op', { kind: 'Role', name: 'op' })]
        : []),
    );
  const [pods, secrets] = [reading('pods', 'list'), reading('secrets', 'get')];
  const old = placedIn('shop', pods, secrets);
  const effectOf = async (moved) => {
    const { exit, cause, warnings } = await inspectObjects(
      old,
      '--without',
      saved(old),
      '--with',
      saved(moved),
    );
    return [exit, ...[cause ?? [], warnings].flat().map(({ variant }) => variant)];
  };
  assert.deepEqual(await effectOf(placedIn('lab', pods, secrets)), [0]);
  assert.deepEqual(await effectOf(placedIn('lab', pods)), [0, 'may-break']);
  assert.deepEqual(await effectOf(placedIn('lab')), [1, 'would-break']);
});
