// What `inject --require-roles` requires of each workload.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { injectInto } from '../support/inject.ts';
import { binding, deployment, object, podSpec, rbac } from '../support/manifests.ts';

const rule = (verbs, resources, apiGroups = ['']) => ({ verbs, resources, apiGroups });
const PODS = [rule(['get', 'list'], ['pods'])];
const SHOP = { namespace: 'shop' };
const WEB = { kind: 'ServiceAccount', name: 'web' };
const web = (metadata) => deployment('web', podSpec({}, { serviceAccountName: 'web' }), metadata);
const bound = (kind, roleKind, subjects, metadata) =>
  rbac(kind, 'own', { roleRef: { kind: roleKind, name: 'own' }, subjects }, metadata);
const role = (kind, rules, metadata) => rbac(kind, 'own', { rules }, metadata);
const HOOK = { annotations: { 'helm.sh/hook': 'pre-install' } };

/** Each: the input, whose last object is the workload, and what that must require. */
const CASES = {
  'a Role, with no namespaces': [
    [role('Role', PODS), bound('RoleBinding', 'Role', [WEB]), web()],
    ['get,list pods --api-group='],
  ],
  'a ClusterRoleBinding, as Helm renders it': [
    [
      role('ClusterRole', [...PODS, { verbs: ['get'], nonResourceURLs: ['/metrics'] }]),
      bound('ClusterRoleBinding', 'ClusterRole', [{ ...WEB, ...SHOP }]),
      web(),
    ],
    ['get,list pods --api-group= -A', 'get /metrics'],
  ],
  'a Role in another namespace, beside a namesake': [
    [
      role('Role', [rule(['get'], ['secrets'])], SHOP),
      role('Role', PODS, { namespace: 'bank' }),
      bound('RoleBinding', 'Role', [{ ...WEB, ...SHOP }], { namespace: 'bank' }),
      web(SHOP),
    ],
    ['get,list pods --api-group= -n bank'],
  ],
  "its namespace's group": [
    [
      role('ClusterRole', PODS),
      bound('RoleBinding', 'ClusterRole', [{ kind: 'Group', name: 'system:serviceaccounts:shop' }], SHOP),
      web(SHOP),
    ],
    ['get,list pods --api-group= -n shop'],
  ],
  'an aggregated role': [
    [
      rbac('ClusterRole', 'own', {
        aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: 'yes' } }] },
        rules: [rule(['get'], ['secrets'])],
      }),
      rbac('ClusterRole', 'part', { rules: PODS }, { labels: { part: 'yes' } }),
      bound('RoleBinding', 'ClusterRole', [WEB]),
      web(),
    ],
    ['get,list pods --api-group='],
  ],
  'a rule to use a PodSecurityPolicy': [
    [
      role('Role', [...PODS, rule(['use'], ['podsecuritypolicies'], ['policy'])]),
      bound('RoleBinding', 'Role', [WEB]),
      web(),
    ],
    ['get,list pods --api-group='],
  ],
  "another ServiceAccount's binding": [
    [role('Role', PODS), bound('RoleBinding', 'Role', [{ ...WEB, name: 'other' }]), web()],
    [],
  ],
  'namesakes in two namespaces, either of which it could be applied to': [
    [
      role('ClusterRole', PODS),
      ...['dev', 'prod'].map((namespace) => bound('RoleBinding', 'ClusterRole', [WEB], { namespace })),
      web(),
    ],
    [],
  ],
  "a Helm hook's binding, which is deleted after the hook": [
    [role('Role', PODS), bound('RoleBinding', 'Role', [WEB], HOOK), web()],
    [],
  ],
  'the same, for the hook itself': [
    [role('Role', PODS), bound('RoleBinding', 'Role', [WEB], HOOK), web(HOOK)],
    ['get,list pods --api-group='],
  ],
};

for (const [title, [objects, required]] of Object.entries(CASES)) {
  test(`--require-roles, given ${title}`, () => {
    const { manifest, said } = injectInto(objects, '--require-roles', '--mode=both');
    const flags = required.map((requirement) => `--require=${requirement}`);
    assert.deepEqual(
      [manifest.spec.template.spec.initContainers.map(({ args }) => args), said],
      [
        [
          ['wait', ...flags],
          ['serve', ...flags],
        ],
        '',
      ],
    );
  });
}

test('--require-roles names a role that the input lacks, and opts no workload in', () => {
  assert.match(injectInto([binding('web'), web()], '--require-roles').said, /--require-roles skips view/);
  const plain = object('v1', 'Pod', 'plain', { spec: podSpec() });
  assert.deepEqual(injectInto([web(), plain], '--require-roles').manifest, plain);
});
