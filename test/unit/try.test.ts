import assert from 'node:assert/strict';
import { test } from 'node:test';
import { choosePermissions } from '../../src/agent/try/choose.ts';

const rule = (group, resources, verbs = ['*']) => ({ apiGroups: [group], resources, verbs });
const chosen = (rules) => choosePermissions(rules, 'shop').map(({ verb, resource }) => `${verb} ${resource}`);

test("an operator's rights are spread over its resources, in whatever order they are listed", () => {
  const rules = [
    rule('', ['configmaps', 'events', 'pods', 'pods/exec', 'secrets', 'services']),
    rule('apps', ['deployments', 'statefulsets']),
    rule('example.com', ['widgets']),
    rule('example.com', ['gadgets'], ['list', 'watch']),
    rule('coordination.k8s.io', ['leases']),
  ];
  assert.deepEqual(chosen(rules), [
    'create leases',
    'create configmaps',
    'create pods',
    'update leases',
    'update widgets',
    'list gadgets',
    'create deployments',
    'create events',
  ]);
  assert.deepEqual(chosen(rules.toReversed()), chosen(rules));
});
