import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod/mini';
import { permissionsIn } from '../../../agent/permissions/listed.ts';
import { type Manifest, shaped } from '../../../kube/manifests.ts';
import {
  grants as allows,
  type Binding,
  bindingSchema,
  groupsOf,
  type ResourceAttributes,
  type Rule,
  ruleSchema,
  type ServiceAccountRef,
} from '../../../kube/rbac.ts';
import { grouped } from '../../../lib/maps.ts';
import { selectorSchema, selects } from '../../manifests/selector.ts';
import { labelsSchema } from '../../manifests/workload.ts';
import { itemsOf, type Lookup, lookUp, once, type Source, unknownOf } from './source.ts';

const roleSchema = z.object({
  metadata: z.object({ labels: labelsSchema }),
  rules: z.nullish(z.array(ruleSchema)),
  aggregationRule: z.nullish(z.object({ clusterRoleSelectors: z.nullish(z.array(selectorSchema)) })),
});

type Role = z.infer<typeof roleSchema>;

/** An account, and where to look for its bindings. */
export interface Holder extends ServiceAccountRef {
  source: Source;
}

export interface Bound extends Binding {
  manifest: Manifest;
  /** Such as `RoleBinding web in shop`. */
  title: string;
  roleTitle: string;
  scope: string;
}

/** A binding, with what its role allows. */
export interface Grant extends Bound {
  rules: Rule[];
  /** Its role as it was looked up, which shows why it may have no rules. */
  role: Lookup<Role>;
}

/** What a cluster's own bindings give every account. */
const EVERYONE: Rule[] = [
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

/** The roles that Kubernetes and OpenShift bring, which no install's files hold. */
const BUILT_IN =
  /^(view|edit|admin|cluster-(admin|reader)|extension-apiserver-authentication-reader)$|^system:(:|aggregate-to-|auth-|basic-user|certificates|controller:|discovery|heapster|image-|kube-(agg|con|dns|sch)|kubelet-|monitoring|node($|-proxier|-boot|-problem)|openshift:|persistent-|public-|service-account-|volume-)/;

export function hasBuiltInRole({ roleRef }: Binding): boolean {
  return BUILT_IN.test(roleRef.name);
}

export function readBound(manifest: Manifest): Bound {
  const binding = shaped(manifest, bindingSchema);
  const { name, scope = '', roleRef } = binding;
  const title = `${manifest.kind} ${name}${scope && ` in ${scope}`}`;
  return { ...binding, manifest, scope, title, roleTitle: `${roleRef.kind} ${roleRef.name}` };
}

/** A sweep must not search, so a binding is filed under each of its subjects: as `NAMESPACE/ACCOUNT`, or by either half. */
function keysOf({ subjects }: Binding): string[] {
  return subjects.flatMap(({ kind, name, namespace }) => [
    `/${name}`,
    ...(kind === 'ServiceAccount' ? [`${namespace}/${name}`, `${namespace}/`] : [`${kind} ${name}`]),
  ]);
}

/** The bindings by their keys, and what could not be listed. */
export const bindingsIn = once(async (source, namespace) => {
  const lookups = await Promise.all([
    source.find({ kind: 'RoleBinding', namespace: namespace || undefined }),
    source.find({ kind: 'ClusterRoleBinding' }),
  ]);
  return {
    byKey: grouped(lookups.flatMap(itemsOf).map(readBound), keysOf),
    unread: lookups.flatMap(unknownOf),
  };
});

/** The bindings under these keys: those of every namespace, or else of the account's. */
export async function bindingsUnder({ source, namespace }: Holder, ...keys: string[]): Promise<Bound[]> {
  const everywhere = await bindingsIn(source);
  const { byKey } = everywhere.unread.length > 0 ? await bindingsIn(source, namespace) : everywhere;
  return [...new Set(keys.flatMap((key) => byKey.get(key) ?? []))];
}

/** The title of a binding that names the account itself. One for a group says nothing of what this workload needs. */
export async function findOwnBinding(holder: Holder): Promise<string | undefined> {
  const [own] = await bindingsUnder(holder, `${holder.namespace}/${holder.account}`);
  return own && `The ${own.title}`;
}

const clusterRoles = once((source) => lookUp(source, { kind: 'ClusterRole' }, roleSchema));

/** The cluster replaces an aggregated role's rules with those of the roles that it selects, so a manifest shows none. */
async function rulesOf(source: Source, role: Role | undefined): Promise<Rule[]> {
  const all = role?.aggregationRule && (await clusterRoles(source));
  if (!all || 'unknown' in all) return role?.rules ?? [];
  const reached = new Set([role]);
  for (const { aggregationRule } of reached) {
    for (const selector of aggregationRule?.clusterRoleSelectors ?? [])
      for (const other of all.items) if (selects(selector, other.metadata.labels ?? {})) reached.add(other);
  }
  return [...reached].flatMap(({ aggregationRule, rules }) => (aggregationRule ? [] : (rules ?? [])));
}

const roleOf = once(async (source, _key, { roleRef, scope }: Bound) => {
  const role = await lookUp(
    source,
    { ...roleRef, namespace: roleRef.kind === 'Role' ? scope : undefined },
    roleSchema,
  );
  return { role, rules: await rulesOf(source, itemsOf(role)[0]) };
});

export async function withRole(source: Source, binding: Bound): Promise<Grant> {
  const key = binding.roleRef.kind === 'Role' ? `${binding.scope}/${binding.roleTitle}` : binding.roleTitle;
  return { ...binding, ...(await roleOf(source, key, binding)) };
}

export interface Grants {
  /** Those that name the account or one of its groups. */
  grants: Grant[];
  /** Those that name the account itself. */
  own: Grant[];
  /** It has, or may have, rights beyond those that every account gets. */
  hasRights: boolean;
  /** The bindings that could not be listed. */
  unread: string[];
}

export async function findGrants(holder: Holder): Promise<Grants> {
  const { source, namespace, account } = holder;
  const find = async (...keys: string[]): Promise<Grant[]> =>
    Promise.all((await bindingsUnder(holder, ...keys)).map((binding) => withRole(source, binding)));
  const own = await find(`${namespace}/${account}`);
  const shared = await find(...groupsOf(namespace).map((group) => `Group ${group}`));
  const isMeant = (grant: Grant): boolean =>
    !grant.name?.startsWith('system:') &&
    grant.subjects.some(({ name }) => name.startsWith('system:serviceaccounts'));
  const hasRights = [...own, ...shared.filter(isMeant)].some(
    ({ role }) => 'unknown' in role || role.items.some((one) => one.rules?.length || one.aggregationRule),
  );
  return { grants: [...own, ...shared], own, hasRights, unread: (await bindingsIn(source)).unread };
}

/** Whether one of the grants gives the account this right. */
export function isGranted(grants: Grant[], need: ResourceAttributes): boolean {
  return (
    covers(EVERYONE, need) || grants.some((grant) => appliesTo(grant, need) && covers(grant.rules, need))
  );
}

export function appliesTo({ scope }: Grant, need: ResourceAttributes): boolean {
  return scope === '' || ('namespace' in need && need.namespace === scope);
}

export function covers(rules: Rule[], need: ResourceAttributes): boolean {
  return rules.some((rule) => allows(rule, need));
}

/** What a grant gives that these others do not. */
export function givenBeyond({ rules, scope }: Grant, others: Grant[]): ResourceAttributes[] {
  if (others.some((other) => other.scope === scope && isDeepStrictEqual(other.rules, rules))) return [];
  // Only a cluster-wide binding grants a path.
  return permissionsIn(rules, scope).filter((need) => !(scope && 'path' in need) && !isGranted(others, need));
}
