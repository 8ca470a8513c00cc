import { permissionsIn } from '../../../agent/permissions/listed.ts';
import {
  type BoundSubject,
  groupsOf,
  type ResourceAttributes,
  type Rule,
  grants as ruleGrants,
  type ServiceAccountRef,
  scopeOf,
} from '../../../kube/rbac.ts';
import { grouped } from '../../../lib/maps.ts';
import { showsApiUse } from '../../manifests/api-use.ts';
import { isUnread, itemsOf, type KubeObject, type Objects, type Unread } from '../objects.ts';
import { aggregatedRules, type Role } from './binding-index.ts';
import { bindingsAround, listedScope, type RoleBinding } from './bindings.ts';
import { whyRoleIsRefused } from './refusals.ts';

/** A binding, with what its role allows. */
export interface Grant extends RoleBinding {
  /** Empty if the role is missing or could not be read. */
  rules: Rule[];
  /** Set if the role is known not to exist, as a clause: "which does not exist". */
  missingRole?: string;
  /** Why the role could not be read. It may allow anything. */
  unreadRole?: Unread;
  /** It is evidence that its subject calls the API. */
  isForApi?: boolean;
}

/** What a cluster's default bindings give every ServiceAccount. */
const DEFAULT_RULES: Rule[] = [
  {
    verbs: ['get'],
    nonResourceURLs: [
      ...'/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz'.split(' '),
      ...['/version', '/openid/v1/jwks', '/.well-known/openid-configuration'].flatMap((path) => [
        path,
        `${path}/`,
      ]),
    ],
  },
  {
    verbs: ['create'],
    apiGroups: ['authentication.k8s.io', 'authorization.k8s.io'],
    resources: ['selfsubjectreviews', 'selfsubjectaccessreviews', 'selfsubjectrulesreviews'],
  },
];

/** Of Kubernetes' own roles, only this one is the same in every cluster. */
const CLUSTER_ADMIN_RULES: Rule[] = [
  { verbs: ['*'], apiGroups: ['*'], resources: ['*'] },
  { verbs: ['*'], nonResourceURLs: ['*'] },
];

/** The roles that come with Kubernetes and OpenShift, which no application's files hold. */
const BUILT_IN_ROLE =
  /^(view|edit|admin|cluster-(admin|reader)|extension-apiserver-authentication-reader)$|^system:(:|aggregate-to-|auth-|basic-user|certificates|controller:|discovery|heapster|image-|kube-(agg|con|dns|sch)|kubelet-|monitoring|node($|-proxier|-boot|-problem)|openshift:|persistent-|public-|service-account-|volume-)/;

export function hasBuiltInRole({ roleRef }: RoleBinding): boolean {
  return BUILT_IN_ROLE.test(roleRef.name);
}

/** The role `edit` has the first of these, and a wildcard the second. */
const ADMIN_PERMISSIONS = [
  { verb: 'impersonate', group: '', resource: 'serviceaccounts' },
  { verb: 'get', group: '', resource: '*' },
];

/** Whether a binding's role has too much power to be a fix. Files do not hold Kubernetes' own roles, so their names count too. */
export function isAdminGrant({ roleTitle, rules, scope }: Grant): boolean {
  if (/^ClusterRole (admin|edit)$/.test(roleTitle)) return true;
  return ADMIN_PERMISSIONS.some((permission) => rulesAllow(rules, { ...permission, namespace: scope }));
}

/** The grants of one subject. A group's are shared by all its members, so they are never copied. */
export class SubjectGrants {
  readonly grants: Grant[];
  readonly forApi: Grant[];
  readonly withUnreadRole: Grant[];
  readonly #byScope: Map<string, Grant[]>;

  constructor(grants: Grant[]) {
    this.grants = grants;
    this.forApi = grants.filter(({ isForApi }) => isForApi);
    this.withUnreadRole = grants.filter(({ unreadRole }) => unreadRole);
    this.#byScope = grouped(grants, ({ scope }) => scope);
  }

  /** Returns the grants that hold in a namespace, or in the whole cluster for `''`. */
  inScope(scope: string): Grant[] {
    const clusterWide = this.#byScope.get('') ?? [];
    return scope ? [...(this.#byScope.get(scope) ?? []), ...clusterWide] : clusterWide;
  }

  allows(permission: ResourceAttributes): boolean {
    return this.inScope(scopeOf(permission)).some(({ rules }) => rulesAllow(rules, permission));
  }
}

/** What RBAC gives one ServiceAccount. */
export interface Permissions {
  /** The bindings that name the ServiceAccount itself. */
  own: SubjectGrants;
  /** Those, and then the bindings of each group that it is in. */
  bySubject: SubjectGrants[];
  /** A binding that shows the ServiceAccount to be meant to call the API. */
  apiGrant: Grant | undefined;
  /** The apiserver would refuse one of its bindings, which shows the same intent but grants nothing. */
  hasRefusedBinding: boolean;
  /** The lists of bindings that failed. */
  unread: Unread[];
  allows(permission: ResourceAttributes): boolean;
}

/** Returns what RBAC gives a ServiceAccount. All its workloads get the same value. */
export function permissionsOf(objects: Objects, { namespace, account }: ServiceAccountRef): Permissions {
  return objects.shared(findPermissions, namespace, account);
}

/** Gathers the grants of a ServiceAccount, and of the groups that it is in. */
function findPermissions(objects: Objects, namespace: string, account: string): Permissions {
  const { index, unread } = bindingsAround(objects, namespace);
  const subject = { kind: 'ServiceAccount', name: account, namespace };
  const own = grantsOf(objects, subject, namespace);
  const scope = listedScope(objects, namespace);
  const ofGroups = groupsOf(namespace).map((group) => objects.shared(grantsOfGroup, group, scope));
  const bySubject = [own, ...ofGroups];
  return {
    own,
    bySubject,
    apiGrant: bySubject.find(({ forApi }) => forApi.length > 0)?.forApi[0],
    hasRefusedBinding: index.of(subject).some(({ refusal }) => refusal),
    unread,
    allows: (permission) => isAllowed(bySubject, permission),
  };
}

/** Whether any of these subjects has a permission, or every ServiceAccount does. */
export function isAllowed(bySubject: SubjectGrants[], permission: ResourceAttributes): boolean {
  return bySubject.some((grants) => grants.allows(permission)) || isDefault(permission);
}

function grantsOfGroup(objects: Objects, name: string, scope: string): SubjectGrants {
  return grantsOf(objects, { kind: 'Group', name }, scope);
}

/** Returns the bindings that name a subject, each with its role's rules. It omits those that the apiserver would refuse. */
function grantsOf(objects: Objects, subject: BoundSubject, namespace: string): SubjectGrants {
  const bindings = bindingsAround(objects, namespace).index.of(subject);
  const grants = bindings.filter(({ refusal }) => !refusal).map((binding) => withRole(objects, binding));
  for (const grant of grants) {
    const rules = grant.missingRole || grant.unreadRole ? undefined : grant.rules;
    grant.isForApi = showsApiUse({ subject, roleName: grant.roleRef.name, rules });
  }
  return new SubjectGrants(grants);
}

/** Adds its role's rules to a binding. */
export function withRole(objects: Objects, binding: RoleBinding): Grant {
  const { kind, name } = binding.roleRef;
  const namespace = kind === 'Role' ? binding.scope : '';
  return { ...binding, ...objects.shared(findRole, namespace, name) };
}

/** Looks up a role's rules. A ClusterRole has an empty namespace. */
function findRole(
  objects: Objects,
  namespace: string,
  name: string,
): Pick<Grant, 'rules' | 'missingRole' | 'unreadRole'> {
  const found = objects.find(namespace ? { kind: 'Role', namespace, name } : { kind: 'ClusterRole', name });
  const isClusterAdmin = !namespace && name === 'cluster-admin';
  if (isUnread(found))
    return isClusterAdmin ? { rules: CLUSTER_ADMIN_RULES } : { rules: [], unreadRole: found };
  const [role] = found.items as (Role & KubeObject)[];
  if (!role) return { rules: [], missingRole: 'which does not exist' };
  const refusal = whyRoleIsRefused(role);
  if (refusal) return { rules: [], missingRole: `which the apiserver would refuse: ${refusal}` };
  if (!role.aggregationRule) return { rules: role.rules ?? [] };
  // A cluster has already filled in the rules of its own aggregated roles, but a change may add to them.
  const clusterRoles = objects.find({ kind: 'ClusterRole' });
  const rules = isUnread(clusterRoles) ? role.rules : aggregatedRules(role, itemsOf(clusterRoles) as Role[]);
  return { rules: rules ?? [] };
}

export function rulesAllow(rules: Rule[], permission: ResourceAttributes): boolean {
  return rules.some((rule) => ruleGrants(rule, permission));
}

/** Whether every ServiceAccount has this permission without a binding of its own. */
export function isDefault(permission: ResourceAttributes): boolean {
  return rulesAllow(DEFAULT_RULES, permission);
}

/** Lists each single permission of a grant. Only a ClusterRoleBinding can grant a non-resource URL. */
export function permissionsInGrant({ rules, scope }: Pick<Grant, 'rules' | 'scope'>): ResourceAttributes[] {
  const permissions = permissionsIn(rules, scope);
  return scope ? permissions.filter((permission) => !('path' in permission)) : permissions;
}
