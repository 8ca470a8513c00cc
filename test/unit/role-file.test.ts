import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { requiredOf } from '../../src/agent/permissions/requirement.ts';
import { readRoleFile } from '../../src/agent/permissions/role-file.ts';
import { scratch } from '../support/cleanup.ts';
import { object, rbac, stream } from '../support/manifests.ts';

const APP = { account: 'app', namespace: 'prod' };
const file = `${scratch()}/roles.yaml`;

/** What the objects require of someone, each as `RESOURCE SCOPE`. */
async function required(objects, who = APP) {
  writeFileSync(file, stream(...objects));
  return requiredOf(who, await readRoleFile(file)).map(
    ({ resource, namespace = 'own' }) => `${resource} ${namespace || 'everywhere'}`,
  );
}

const reading = (resource, more) => ({
  rules: [{ apiGroups: [''], resources: [resource], verbs: ['get'], ...more }],
});
const role = (name, namespace, resource = name) => rbac('Role', name, reading(resource), { namespace });
const clusterRole = (name, more) => rbac('ClusterRole', name, reading(name, more));
const account = (name, namespace) => ({ kind: 'ServiceAccount', name, namespace });
const us = account('app', 'prod');
const binding = ({ kind, metadata: { name } }, namespace, ...subjects) =>
  rbac(
    namespace === '' ? 'ClusterRoleBinding' : 'RoleBinding',
    name,
    { roleRef: { kind, name }, subjects },
    { namespace },
  );
const pods = clusterRole('pods');

test('a file with no binding requires every role of anyone', async () => {
  for (const who of [APP, { username: 'robot' }])
    assert.deepEqual(await required([pods, role('secrets'), role('events', 'logs')], who), [
      'pods everywhere',
      'secrets own',
      'events logs',
    ]);
});

for (const [subject, isKubereachContainer] of [
  [us, true],
  [account('app'), true],
  [account('app', 'staging'), false],
  [account('injector', 'prod'), false],
  [{ kind: 'User', name: 'system:serviceaccount:prod:app' }, true],
  [{ kind: 'User', name: 'app' }, false],
  [{ kind: 'User', name: 'system:authenticated' }, false],
  [{ kind: 'Group', name: 'system:authenticated' }, true],
  [{ kind: 'Group', name: 'system:serviceaccounts' }, true],
  [{ kind: 'Group', name: 'system:serviceaccounts:prod' }, true],
  [{ kind: 'Group', name: 'system:serviceaccounts:staging' }, false],
  [{ kind: 'Group', name: 'system:nodes' }, false],
]) {
  test(`a role bound to ${Object.values(subject).join(' ')} is ${isKubereachContainer ? '' : 'not '}required of prod/app`, async () =>
    assert.deepEqual(
      await required([pods, binding(pods, '', subject)]),
      isKubereachContainer ? ['pods everywhere'] : [],
    ));
}

test('a user is asked for its own roles, and not for those of accounts', async () => {
  const nodes = clusterRole('nodes');
  const accounts = { kind: 'Group', name: 'system:serviceaccounts' };
  const objects = [
    pods,
    nodes,
    binding(pods, '', { kind: 'User', name: 'app' }),
    binding(nodes, '', us, accounts),
  ];
  assert.deepEqual(await required(objects, { username: 'app' }), ['pods everywhere']);
});

test('a role is required only where it is bound to us', async () => {
  const others = [binding(pods, '', account('admin', 'prod')), binding(pods, 'staging', account('app'))];
  assert.deepEqual(
    await required([pods, ...others, binding(pods, 'logs', us), binding(pods, undefined, account('app'))]),
    ['pods logs', 'pods own'],
  );
});

test('a binding means the Role of its own namespace, whichever of the two leaves that out', async () => {
  const [here, there, unplaced] = [
    role('r', 'prod', 'pods'),
    role('r', 'logs', 'secrets'),
    role('r', undefined, 'events'),
  ];
  assert.deepEqual(await required([here, there, binding(here, 'prod', us)]), ['pods prod']);
  assert.deepEqual(await required([there, unplaced, binding(here, undefined, us)]), ['events own']);
  assert.deepEqual(await required([unplaced, binding(here, 'prod', us)]), ['events prod']);
  assert.deepEqual(await required([here, binding(here, undefined, us)]), ['pods prod']);
  assert.deepEqual(await required([there, binding(here, 'prod', us)]), []);
});

test('unbound, replaced, aggregated and foreign roles are not required', async () => {
  const aggregated = { ...clusterRole('nodes'), aggregationRule: { clusterRoleSelectors: [] } };
  const replaced = rbac('ClusterRole', 'pods', reading('secrets'));
  const foreign = object('platform.example/v1', 'RoleBinding', 'pods', { spec: {} });
  const bindings = [binding(pods, '', us), binding(aggregated, '', us)];
  assert.deepEqual(
    await required([replaced, pods, clusterRole('events'), aggregated, foreign, ...bindings]),
    ['pods everywhere'],
  );
  assert.deepEqual(await required([binding(clusterRole('view'), '', us)]), []);
});

test("other accounts' rights do not use up the limit of a file with no binding", async () => {
  const withNames = (length) => {
    const large = clusterRole('secrets', {
      resourceNames: Array.from({ length }, (_, index) => `s${index}`),
    });
    return [pods, large, binding(pods, '', us), binding(large, '', account('other', 'prod'))];
  };
  assert.deepEqual(await required(withNames(19_999)), ['pods everywhere']);
  await assert.rejects(required(withNames(20_000)), /more than the limit of 20000 permissions/);
});
