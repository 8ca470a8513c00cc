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

/**
 * Rewrites the User `system:serviceaccount:prod:web` as the ServiceAccount that it stands for. Any other subject
 * without a namespace gets the binding's.
 */
function normalized({ kind, name, namespace }: BoundSubject, scope: string | undefined): BoundSubject {
  const [, accountNamespace, account] = /^system:serviceaccount:([^:]+):(.+)$/.exec(name) ?? [];
  if (kind === 'User' && account)
    return { kind: 'ServiceAccount', name: account, namespace: accountNamespace };
  return { kind, name, namespace: namespace || scope };
}

export function usernameOf({ namespace, account }: ServiceAccountRef): string {
  return `system:serviceaccount:${namespace}:${account}`;
}

/** Lists the groups that every ServiceAccount of a namespace is in. */
export function groupsOf(namespace: string): string[] {
  return ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'];
}

/** Whether a binding's subject is this ServiceAccount or user, or a group that it is in. */
export function includes(subject: BoundSubject, who: ServiceAccountRef | { username: string }): boolean {
  return 'account' in who ? includesServiceAccount(subject, who) : includesUser(subject, who.username);
}

function includesServiceAccount(subject: BoundSubject, { namespace, account }: ServiceAccountRef): boolean {
  if (subject.kind === 'Group') return groupsOf(namespace).includes(subject.name);
  // A subject with no namespace is in whichever one the file is applied to, so it is taken to match.
  const subjectNamespace = subject.namespace ?? namespace;
  return subject.kind === 'ServiceAccount' && subject.name === account && subjectNamespace === namespace;
}

/** Whether a subject is this user or the group that the apiserver adds by itself. The user's other groups are unknown. */
function includesUser({ kind, name }: BoundSubject, username: string): boolean {
  if (kind === 'ServiceAccount') return false;
  const builtInGroup = username === 'system:anonymous' ? 'system:unauthenticated' : 'system:authenticated';
  return kind === 'Group' ? name === builtInGroup : name === username;
}

/** Gives the namespace in which a permission must be bound, or `''` for the whole cluster. */
export function scopeOf(permission: ResourceAttributes): string {
  return 'path' in permission ? '' : permission.namespace;
}

/** Writes a resource as a rule names it, such as `pods/log`. */
export function resourceInRule({
  resource,
  subresource,
}: Pick<OnResource, 'resource' | 'subresource'>): string {
  return subresource ? `${resource}/${subresource}` : resource;
}

/** Whether a request carries no object's name, so that a permission which is limited to one never applies to it. */
export function isNameless({ verb, subresource }: OnResource): boolean {
  return !subresource && ['create', 'deletecollection'].includes(verb);
}

/** Whether an RBAC rule covers a permission, as the apiserver decides it. Where the rule is bound is not considered. */
export function grants(rule: Rule, permission: ResourceAttributes): boolean {
  if (!allowsAny(rule.verbs, [permission.verb])) return false;
  return 'path' in permission ? coversPath(rule, permission.path) : coversResource(rule, permission);
}

/** Whether a rule lists a path, either exactly or by a prefix such as `/healthz/*`. */
function coversPath(rule: Rule, path: string): boolean {
  const urls = rule.nonResourceURLs ?? [];
  return urls.some((url) => (url.endsWith('*') ? path.startsWith(url.slice(0, -1)) : url === path));
}

function coversResource(rule: Rule, { group, resource, subresource, name = '' }: OnResource): boolean {
  const spellings = subresource ? [`${resource}/${subresource}`, `*/${subresource}`] : [resource];
  const resourceNames = rule.resourceNames ?? [];
  const coversName = resourceNames.length === 0 || resourceNames.includes(name);
  return allowsAny(rule.apiGroups, [group]) && allowsAny(rule.resources, spellings) && coversName;
}

/** Whether one of a rule's lists holds `*` or any of the wanted values. A null item stands for the empty string. */
function allowsAny(listed: (string | null)[] | null | undefined, wanted: string[]): boolean {
  return (listed ?? []).some((value) => value === '*' || wanted.includes(value ?? ''));
}
