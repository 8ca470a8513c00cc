import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseRequirement, ruleAsRequirements } from '../../src/agent/permissions/requirement.ts';
import { resolveRequirements, WITHOUT_DISCOVERY } from '../../src/agent/permissions/resolve.ts';
import { grants } from '../../src/kube/rbac.ts';

const resolve = (lines, known = WITHOUT_DISCOVERY) =>
  resolveRequirements(lines.flatMap(parseRequirement), 'shop', known);

test('a rule is written with its groups, its names and its scope', () => {
  const rule = { apiGroups: ['', 'apps'], resources: ['pods', '*/scale'], verbs: ['get', 'sync'] };
  assert.deepEqual(ruleAsRequirements(rule, ''), ['get,sync pods,*/scale --api-group= --api-group=apps -A']);
  const lease = { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get'] };
  assert.deepEqual(ruleAsRequirements({ ...lease, resourceNames: ['lock', 'a b'] }, undefined), [
    'get leases lock --api-group=coordination.k8s.io',
  ]);
  const metrics = { nonResourceURLs: ['/metrics'], verbs: ['get'] };
  assert.deepEqual(ruleAsRequirements(metrics, ''), ['get /metrics']);
  assert.deepEqual(ruleAsRequirements(metrics, 'shop'), []);
});

test('with --api-group, a resource that the server lacks is noted and is no cause', () => {
  const known = { ...WITHOUT_DISCOVERY, complete: true };
  assert.equal(resolve(['list widgets --api-group=example.com'], known).absent.length, 1);
  assert.equal(resolve(['list widgets.example.com'], known).code, 'resource-unknown');
});

test('a flag with no value, or a second scope, is refused', () => {
  for (const line of ['get pods -n', 'get pods --api-group', 'get pods -A -n shop', 'sync pods', 'get -A'])
    assert.equal(parseRequirement(line), undefined, line);
});

test('what is written for a rule never requires more than the rule grants', () => {
  const words = (...usual) => fc.array(fc.oneof(fc.constantFrom(...usual), fc.string()), { maxLength: 3 });
  const rules = fc.record({
    verbs: words('get', 'create', '*', 'GET'),
    apiGroups: words('', 'apps', '*', 'a b', 'a -A'),
    resources: words('pods', 'pods/log', '*', 'Pods'),
    resourceNames: words('web', '-A', ''),
  });
  fc.assert(
    fc.property(rules, (rule) =>
      resolve(ruleAsRequirements(rule, 'shop')).needs.every(
        (need) => grants(rule, need) && need.namespace === 'shop',
      ),
    ),
    { seed: 1, numRuns: 2000 },
  );
});
