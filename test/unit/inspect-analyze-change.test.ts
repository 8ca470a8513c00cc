import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compareSides } from '../../src/tools/inspect/analyze/objects/change.ts';
import { account, cluster, files, grant, rule, sideOf, summary } from '../support/analyzed.ts';
import { deployment, object, podSpec, policy } from '../support/manifests.ts';

const WEB = [account('web'), deployment('web', podSpec({}, { serviceAccountName: 'web' }))];
const DENY = policy('deny', { policyTypes: ['Egress'] });
const PODS = rule('get,list', 'pods');
const leases = (verbs, rest) => rule(verbs, 'leases', 'coordination.k8s.io', rest);
const PSP = rule('use', 'podsecuritypolicies', 'policy', { resourceNames: ['web'] });
const role = (...rules) => grant('web', 'web', rules);
const group = (name) => grant('all', { kind: 'Group', name });
const resources = ['pods', 'secrets'].map((name) => ({ group: '', name, aliases: [], namespaced: true }));
const live = (objects) => cluster(objects, { resources });

/** Compares `web` among the objects before and after. All those after count as touched. */
function compare(before, after, world = files) {
  const [then, now] = [world([...WEB, ...before]), world([...WEB, ...after])];
  const change = { touched: now.all.slice(WEB.length), changesRbac: true, applies: () => false };
  const old = sideOf(then, 'web', { change });
  return compareSides(old, sideOf(now, 'web', { change }, old.subject.needsApi));
}

const MANY = rule(
  'get,list,watch',
  Array.from({ length: 100 }, (_, index) => `things${index}`).join(),
  'example.com',
);

const CASES = {
  "deny-all, for a workload that is bound through its namespace's group": [
    [group('system:serviceaccounts:shop'), [...group('system:serviceaccounts:shop'), DENY]],
    'breaks: failure connection-timeout/network-policy',
  ],
  'deny-all, where only every ServiceAccount is bound': [
    [group('system:authenticated'), [...group('system:authenticated'), DENY]],
    'none: ',
  ],
  'deny-all, where the only permission is for a PodSecurityPolicy': [
    [role(PSP), [...role(PSP), DENY]],
    'none: ',
  ],
  'a role is replaced by cluster-admin, which files do not hold': [
    [role(PODS), grant('cluster-admin', 'web', [], { kind: 'ClusterRole' }).slice(1)],
    'none: ',
  ],
  'deny-all is lifted': [[[...role(PODS), DENY], role(PODS)], 'cures: '],
  'a PodSecurityPolicy role is dropped': [[role(PSP), []], 'none: '],
  'the same in a cluster': [[role(PSP), [], live], 'none: '],
  'the same, with a ClusterRole that is not in the files': [
    [grant('psp:restricted', 'web', [], { kind: 'ClusterRole' }).slice(1), []],
    'none: ',
  ],
  'an SCC role is dropped': [
    [role(rule('use', 'securitycontextconstraints', 'security.openshift.io')), []],
    'none: warning rights-lost/may-break',
  ],
  'a rule for a resource that is not served is dropped': [
    [role(PODS, rule('get', 'widgets', 'example.com')), role(PODS), live],
    'none: ',
  ],
  'the same where that cannot be known': [
    [role(PODS, rule('get', 'widgets', 'example.com')), role(PODS)],
    'none: warning rights-lost/may-break',
  ],
  'only a rule for a resource that is not served is kept': [
    [role(PODS, PSP), role(PSP), live],
    'breaks: failure rights-lost/would-break',
  ],
  'the only binding is dropped': [[role(PODS), []], 'breaks: failure rights-lost/would-break'],
  "the binding of the namespace's group is dropped": [
    [group('system:serviceaccounts:shop'), []],
    'breaks: failure rights-lost/would-break',
  ],
  'a rule for nodes, which a Role never granted, is dropped': [
    [role(PODS, rule('list', 'nodes')), role(PODS)],
    'none: ',
  ],
  'a ClusterRole for nodes becomes a Role': [
    [grant('web', 'web', [rule('list', 'nodes')], { kind: 'ClusterRole' }), role(rule('list', 'nodes'))],
    'breaks: failure binding-broken/rule-ineffective, failure rights-lost/would-break',
  ],
  'a ClusterRole of 300 permissions becomes a Role': [
    [grant('web', 'web', [MANY], { kind: 'ClusterRole' }), role(MANY)],
    'none: warning rights-lost/narrowed',
  ],
  'a watch is limited to one name': [
    [role(leases('list,watch')), role(leases('list,watch', { resourceNames: ['lock'] }))],
    'none: warning rights-lost/narrowed',
  ],
  'a duplicate Role is deleted, and its binding is left': [
    [[...role(PODS), ...grant('copy', 'web', [PODS])], [...role(PODS), grant('copy', 'web')[1]], live],
    'none: warning binding-broken/role-missing',
  ],
  'a role is renamed': [[role(PODS), grant('renamed', 'web', [PODS])], 'none: '],
  'a role becomes a ClusterRole': [
    [role(PODS), grant('web', 'web', [PODS], { kind: 'ClusterRole' })],
    'none: ',
  ],
  'a ClusterRole becomes a role': [
    [grant('web', 'web', [PODS], { kind: 'ClusterRole' }), role(PODS)],
    'none: warning rights-lost/narrowed',
  ],
  'a wildcard is spelt out': [[role(rule('*', 'pods')), role(PODS)], 'none: warning rights-lost/narrowed'],
  'a spare watch on leases is added': [
    [role(leases('get,update')), role(leases('get,update,watch'))],
    'none: ',
  ],
  'create is limited by name': [
    [role(leases('get,create')), role(leases('get'), leases('create', { resourceNames: ['lock'] }))],
    'none: warning binding-broken/rule-ineffective, warning rights-lost/may-break',
  ],
};

for (const [title, [sides, expected]] of Object.entries(CASES))
  test(`--with: ${title}`, () => {
    const { effect, added } = compare(...sides);
    assert.equal(`${effect}: ${summary(added)}`, expected);
  });

test('a permission that is narrowed to one name is said to be kept for that name', () => {
  const { effect, added } = compare(
    role(leases('get,create,update')),
    role(leases('create'), leases('get,update', { resourceNames: ['web-leader'] })),
  );
  assert.equal(`${effect}: ${summary(added)}`, 'none: warning rights-lost/narrowed');
  assert.match(added[0].fault.evidence.join('\n'), /get,update leases.coordination.k8s.io web-leader/);
});

test('a policy that kubereach cannot evaluate leaves the question open only for the pods that it may select', () => {
  const isOpen = (selector) => {
    const calico = object('projectcalico.org/v3', 'GlobalNetworkPolicy', 'deny', { spec: { selector } });
    return compare(role(PODS), [...role(PODS), calico]).unread.some(({ isEssential }) => isEssential);
  };
  assert.deepEqual(['all()', "app == 'web'", "app == 'db'"].map(isOpen), [true, true, false]);
});

test("with the apiserver's address unknown, a change that may block it is neither safe nor a fix", () => {
  const allowing = (name, cidr) =>
    policy(name, { policyTypes: ['Egress'], egress: [{ to: [{ ipBlock: { cidr } }] }] });
  const [first, second] = [allowing('first', '192.0.2.0/24'), allowing('second', '203.0.113.7/32')];
  const outcome = (before, after) => {
    const { effect, unread } = compare([...role(PODS), ...before], [...role(PODS), ...after]);
    return unread.some(({ isEssential }) => isEssential) ? `unanswered ${effect}` : effect;
  };
  assert.equal(outcome([], [first]), 'unanswered none');
  assert.equal(outcome([DENY], [DENY, second]), 'unanswered none');
  assert.equal(outcome([first, second], [first]), 'unanswered none');
  assert.equal(outcome([first], [first]), 'none');
  assert.equal(outcome([first], [first, second]), 'none');
});
