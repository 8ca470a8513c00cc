import * as z from 'zod/mini';

/** A permission as the user wrote it, before discovery has said what its resource is. */
export interface Requirement {
  verbs: string[];
  /** As kubectl takes it (`deploy`, `deployments.apps`, `pods/log`), or a path such as `/metrics`. */
  resource: string;
  /** From a Role: the resource is already exact, and in one of these groups. */
  groups?: string[];
  name?: string;
  /** `''` is every namespace. Absent, it is the workload's own. */
  namespace?: string;
  /** From a file with bindings: whom it binds the role to. Absent, it is required of anyone. */
  subjects?: BoundSubject[];
}

export interface ServiceAccountRef {
  namespace: string;
  account: string;
}

/** One question to the authorizer. */
export type ResourceAttributes = OnResource | { verb: string; path: string };

export type OnResource = {
  verb: string;
  group: string;
  version?: string;
  resource: string;
  subresource?: string;
  name?: string;
  namespace: string;
};

const names = z.nullish(z.array(z.string()));

export const ruleSchema = z.object({
  verbs: z.array(z.string()),
  // An unquoted empty item, `- `, is the core group to Kubernetes too.
  apiGroups: z.nullish(z.array(z.nullable(z.string()))),
  resources: names,
  resourceNames: names,
  nonResourceURLs: names,
});

const text = z.nullish(z.string());
export const namedSchema = z.object({ metadata: z.nullish(z.object({ name: text, namespace: text })) });
const subjectSchema = z.object({ kind: z.string(), name: z.string(), namespace: text });

export type Rule = z.infer<typeof ruleSchema>;
/** A ServiceAccount with no namespace is in whichever one the file is applied to. */
export type BoundSubject = z.infer<typeof subjectSchema>;
export type Binding = z.infer<typeof bindingSchema>;

/** Other groups have kinds of the same names, such as a cloud's IAM Role. */
const RBAC_VERSION = /^(rbac\.authorization\.k8s\.io|authorization\.openshift\.io)\/|^[^/]*$/;

export function isRbac({ kind, apiVersion }: { kind: string; apiVersion: string }): boolean {
  return /^(Cluster)?Role(Binding)?$/.test(kind) && RBAC_VERSION.test(apiVersion);
}

/** A RoleBinding or a ClusterRoleBinding. Its `scope` is `''` for everywhere, and absent where left to kubectl. */
export const bindingSchema = z.pipe(
  z.extend(namedSchema, {
    kind: text,
    // OpenShift's own bindings leave the kind out.
    roleRef: z.object({ kind: z._default(z.enum(['Role', 'ClusterRole']), 'ClusterRole'), name: z.string() }),
    subjects: z.nullish(z.array(subjectSchema)),
  }),
  z.transform(({ kind, metadata, roleRef, subjects }) => {
    const scope = kind === 'ClusterRoleBinding' ? '' : metadata?.namespace || undefined;
    const named = (subjects ?? []).map((subject) => normalized(subject, scope));
    return { name: metadata?.name, scope, roleRef, subjects: named };
  }),
);

/** Normalizes a subject. A ServiceAccount may be written as a user, or leave its namespace to the binding. */
function normalized({ kind, name, namespace }: BoundSubject, scope: string | undefined): BoundSubject {
  const [, home, account] = /^system:serviceaccount:([^:]+):(.+)$/.exec(name) ?? [];
  if (kind === 'User' && account) return { kind: 'ServiceAccount', name: account, namespace: home };
  return { kind, name, namespace: namespace || scope };
}

export function usernameOf({ namespace, account }: ServiceAccountRef): string {
  return `system:serviceaccount:${namespace}:${account}`;
}

export function groupsOf(namespace: string): string[] {
  return ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'];
}

/** Whether a binding's subject is this ServiceAccount or user, or a group that it is in. */
export function includes(subject: BoundSubject, who: ServiceAccountRef | { username: string }): boolean {
  const { kind, name, namespace } = subject;
  if ('account' in who) {
    if (kind === 'Group') return groupsOf(who.namespace).includes(name);
    return (
      kind === 'ServiceAccount' && name === who.account && (namespace ?? who.namespace) === who.namespace
    );
  }
  const group = who.username === 'system:anonymous' ? 'system:unauthenticated' : 'system:authenticated';
  if (kind === 'Group') return name === group;
  return kind !== 'ServiceAccount' && name === who.username;
}

/** Gives the namespace in which a permission must be bound, or `''` for the whole cluster. */
export function scopeOf(permission: ResourceAttributes): string {
  return 'path' in permission ? '' : permission.namespace;
}

/** Whether an RBAC rule covers a permission, as the apiserver decides it. Where the rule is bound is not considered. */
export function grants(rule: Rule, permission: ResourceAttributes): boolean {
  const has = (values: (string | null)[] | null | undefined, ...wanted: string[]): boolean =>
    values?.some((value) => value === '*' || wanted.includes(value ?? '')) ?? false;
  if (!has(rule.verbs, permission.verb)) return false;
  if ('path' in permission) {
    const { path } = permission;
    const urls = rule.nonResourceURLs ?? [];
    return urls.some((url) => url === path || (url.endsWith('*') && path.startsWith(url.slice(0, -1))));
  }
  const { group, resource, subresource, name = '' } = permission;
  const resources = subresource ? [`${resource}/${subresource}`, `*/${subresource}`] : [resource];
  return (
    has(rule.apiGroups, group) &&
    has(rule.resources, ...resources) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(name))
  );
}
