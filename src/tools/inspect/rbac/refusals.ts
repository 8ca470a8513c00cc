import type { Rule } from '../../../kube/rbac.ts';
import type { KubeObject, ObjectOf } from '../objects.ts';

// Why the apiserver would refuse a binding or a role from a file. OpenShift's own kinds have other rules.

const RBAC_GROUP = 'rbac.authorization.k8s.io';
/** The kinds of subject, each with its API group. */
const SUBJECT_GROUPS = new Map([
  ['ServiceAccount', ''],
  ['User', RBAC_GROUP],
  ['Group', RBAC_GROUP],
]);

/** Says why the apiserver would refuse a binding, if it would. */
export function whyBindingIsRefused(
  binding: ObjectOf<'RoleBinding' | 'ClusterRoleBinding'>,
): string | undefined {
  const { apiVersion, kind, roleRef, subjects = [] } = binding;
  if (apiVersion !== `${RBAC_GROUP}/v1`) return whyVersionIsRefused(binding);
  const isClusterWide = kind === 'ClusterRoleBinding';
  if (isClusterWide && roleRef.kind === 'Role') return 'its roleRef must be a ClusterRole, not a Role';
  if (roleRef.apiGroup && roleRef.apiGroup !== RBAC_GROUP)
    return `the apiGroup of its roleRef must be ${RBAC_GROUP}`;
  for (const { kind, name, namespace, apiGroup } of subjects) {
    const group = SUBJECT_GROUPS.get(kind);
    if (group === undefined)
      return `its subject ${name} must be a ServiceAccount, User or Group, not "${kind}"`;
    if (apiGroup && apiGroup !== group) return `the apiGroup of its subject ${name} must be "${group}"`;
    if (kind !== 'ServiceAccount') continue;
    if (!/^[a-z\d]([a-z\d.-]*[a-z\d])?$/.test(name)) return `"${name}" cannot be a ServiceAccount's name`;
    if (isClusterWide && !namespace) return `its subject ${name} needs a namespace`;
  }
  return undefined;
}

/** Says why the apiserver would refuse a role, if it would. One invalid rule is enough. */
export function whyRoleIsRefused(role: KubeObject & { rules?: Rule[] | null }): string | undefined {
  if (role.apiVersion !== `${RBAC_GROUP}/v1`) return whyVersionIsRefused(role);
  return role.rules?.map((rule) => whyRuleIsRefused(rule, role.kind)).find(Boolean);
}

function whyRuleIsRefused(rule: Rule, kind: string): string | undefined {
  const has = (field: keyof Rule): boolean => Boolean(rule[field]?.length);
  if (!has('verbs')) return 'a rule has no verbs';
  if (has('nonResourceURLs')) {
    if (kind === 'Role') return 'only a ClusterRole can have nonResourceURLs';
    const hasResources = has('apiGroups') || has('resources') || has('resourceNames');
    return hasResources ? 'a rule with nonResourceURLs cannot also name API groups or resources' : undefined;
  }
  return has('apiGroups') && has('resources') ? undefined : 'a rule needs both apiGroups and resources';
}

/** Given an apiVersion that is not RBAC's v1, says why it is refused. Another API group, such as OpenShift's, is accepted. */
function whyVersionIsRefused({ apiVersion }: KubeObject): string | undefined {
  return apiVersion.startsWith(RBAC_GROUP) ? `its apiVersion must be ${RBAC_GROUP}/v1` : undefined;
}
