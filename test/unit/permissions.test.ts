import assert from 'node:assert/strict';
import { test } from 'node:test';
import { refreshGrantedRules } from '../../src/agent/permissions/granted-rules.ts';
import { describePermission, parseRequirement } from '../../src/agent/permissions/requirement.ts';
import { checkPermissions } from '../../src/agent/permissions/review.ts';

const subject = { username: 'system:serviceaccount:shop:app', namespace: 'shop' };
const ok = (body) => ({ status: 200, headers: {}, body: JSON.stringify(body) });
const timeout = async () => ({ error: { code: 'TIMEOUT', message: 'no answer within 1s' } });

test('a request that the end of the run cuts off leaves permissions unverified, unless one was denied before', async () => {
  const check = async (rule, isShortOfTime, denied = []) => {
    const api = { get: timeout, post: timeout, isShortOfTime };
    const { outcome } = await checkPermissions(api, parseRequirement(rule), subject, denied);
    return outcome.code ?? outcome.warnings[0].evidence[0];
  };
  assert.equal(await check('get pods', true), 'Time ran out before discovery was answered.');
  assert.equal(await check('get /metrics', true), 'Time ran out before an access review was answered.');
  assert.equal(await check('get pods', false), 'response-timeout');
  assert.equal(await check('get pods', true, [{ verb: 'get', path: '/metrics' }]), 'response-timeout');
});

const rule = (group, resource, ...verbs) => ({ apiGroups: [group], resources: [resource], verbs });
const [PODS, JOBS] = [rule('', 'pods', 'get', 'list'), rule('batch', 'jobs', 'get')];

// Each state is the rules in the namespace, and those that hold everywhere.
for (const [title, states, lost] of [
  ['a verb goes', [[[PODS, JOBS]], [[rule('', 'pods', 'get'), JOBS]]], ['list pods in shop']],
  ['a wildcard takes over', [[[PODS, JOBS]], [[rule('*', '*', '*')]]], []],
  ['a permission widens to the cluster', [[[JOBS]], [[], [JOBS, PODS]]], []],
  ['a cluster-wide permission goes', [[[PODS], [JOBS]], [[PODS]]], ['get jobs.batch cluster-wide']],
  ['a lent permission goes', [[[PODS]], [[PODS], [JOBS]], [[PODS]]], []],
  [
    'a permission goes after a wider one was lent',
    [[[JOBS]], [[], [rule('*', '*', '*')]], [[]]],
    ['get jobs.batch in shop'],
  ],
  ['one of two returns', [[[PODS, JOBS]], [[]], [[PODS]]], ['get jobs.batch in shop']],
]) {
  test(`lost permissions: ${title}`, async () => {
    let held = null;
    for (const [own, everywhere = []] of states) {
      const post = async (_, { spec }) =>
        ok({ status: { resourceRules: spec.namespace === 'shop' ? [...own, ...everywhere] : everywhere } });
      held = await refreshGrantedRules({ post }, subject, ['shop'], held);
    }
    assert.deepEqual(
      held.lost.map((need) => describePermission(need)),
      lost,
    );
  });
}
