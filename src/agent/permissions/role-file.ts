import * as z from 'zod/mini';
import {
  eachManifest,
  invalid,
  type Manifest,
  type ManifestFile,
  readManifestFile,
  shaped,
} from '../../kube/manifests.ts';
import { bindingSchema, isRbac, namedSchema, type Requirement, ruleSchema } from '../../kube/rbac.ts';
import { UsageError } from '../../lib/errors.ts';
import { cached } from '../../lib/maps.ts';
import { CLUSTER_WIDE } from './listed.ts';

/** Each permission may cost a request, and a run has a deadline. */
const PERMISSION_LIMIT = 1000;
/** A file with bindings serves many ServiceAccounts, and is read before the pod's own is known. */
const BOUND_PERMISSION_LIMIT = 20_000;

/** Required of nobody. It keeps the check in the report, which then says that nothing was required. */
const NOTHING: Requirement = { verbs: [], resource: '', subjects: [] };

const rulesSchema = z.object({ rules: z.nullish(z.array(ruleSchema)) });

/** A role, where it is required and of whom. */
interface BoundRole extends Pick<Requirement, 'namespace' | 'subjects'> {
  role: Manifest;
}

/** Reads the rules of the roles that a file binds. If it has no binding, all its roles are required. */
export async function readRoleFile(path: string): Promise<Requirement[]> {
  const file = await readManifestFile(path);
  // A file that cannot have a binding is parsed lazily, so that it is not read far past its limit.
  const mayHaveBindings = file.text.includes('RoleBinding');
  if (!mayHaveBindings) return requireAllRoles(rbacIn(file), path);
  const rbac = [...rbacIn(file)];
  if (!rbac.some(isBinding)) return requireAllRoles(rbac, path);
  const requirements = expand(asBound(rbac), BOUND_PERMISSION_LIMIT, path);
  return requirements.length > 0 ? requirements : [NOTHING];
}

function requireAllRoles(roles: Iterable<Manifest>, path: string): Requirement[] {
  const requirements = expand(asUnbound(roles), PERMISSION_LIMIT, path);
  if (requirements.length > 0) return requirements;
  throw new UsageError(`--require-file: ${path} holds no Role or ClusterRole with rules`);
}

/** Turns roles into requirements, and throws as soon as they hold more than `limit` permissions. */
function expand(roles: Iterable<BoundRole>, limit: number, path: string): Requirement[] {
  const requirements: Requirement[] = [];
  let count = 0;
  for (const role of roles) {
    for (const requirement of requirementsOf(role)) {
      count += requirement.verbs.length * (requirement.groups?.length ?? 1);
      if (count > limit)
        throw new UsageError(`--require-file: ${path} asks for more than the limit of ${limit} permissions`);
      requirements.push(requirement);
    }
  }
  return requirements;
}

function* rbacIn(file: ManifestFile): Generator<Manifest> {
  for (const manifest of eachManifest(file)) if (isRbac(manifest)) yield manifest;
}

function isBinding({ kind }: Manifest): boolean {
  return kind.endsWith('Binding');
}

function* asUnbound(roles: Iterable<Manifest>): Generator<BoundRole> {
  for (const role of roles) yield { role, namespace: scopeOf(role) };
}

/** A namespace, `CLUSTER_WIDE`, or `undefined` for wherever the file is applied. */
type Scope = string | undefined;

function scopeOf(manifest: Manifest): Scope {
  if (manifest.kind.startsWith('Cluster')) return CLUSTER_WIDE;
  return shaped(manifest, namedSchema).metadata?.namespace || undefined;
}

/** Indexes roles by kind and name, as in `Role/reader`, and then by scope. */
function indexRoles(roles: Manifest[]): Map<string, Map<Scope, Manifest>> {
  const byName = new Map<string, Map<Scope, Manifest>>();
  for (const role of roles) {
    const name = `${role.kind}/${shaped(role, namedSchema).metadata?.name}`;
    // Of two objects of one name, the one applied last is what remains.
    cached(byName, name, () => new Map()).set(scopeOf(role), role);
  }
  return byName;
}

/** Lists each role once for each scope that it is bound in. A role that the file lacks is left out. */
function asBound(rbac: Manifest[]): BoundRole[] {
  const byName = indexRoles(rbac.filter((manifest) => !isBinding(manifest)));
  const boundRoles = new Map<string, BoundRole>();
  for (const binding of rbac.filter(isBinding)) {
    const { roleRef, subjects } = shaped(binding, bindingSchema);
    const name = `${roleRef.kind}/${roleRef.name}`;
    const scope = scopeOf(binding);
    const role = roleFor(byName.get(name) ?? new Map(), scope);
    // The cluster replaces an aggregated role's rules with those of the roles that it selects.
    if (!role || role.value.aggregationRule) continue;
    // A RoleBinding with no namespace is in its Role's, if that has one.
    const namespace = scope ?? (scopeOf(role) || undefined);
    const bound = cached(boundRoles, `${name}/${namespace ?? '?'}`, () => ({
      role,
      namespace,
      subjects: [],
    }));
    for (const subject of subjects)
      bound.subjects?.push({ ...subject, namespace: subject.namespace || namespace || undefined });
  }
  return [...boundRoles.values()];
}

/** Finds the role that a binding in `scope` means, among the roles of one kind and name. */
function roleFor(byScope: Map<Scope, Manifest>, scope: Scope): Manifest | undefined {
  const exact = byScope.get(CLUSTER_WIDE) ?? byScope.get(scope);
  if (exact) return exact;
  // A Role and its binding share a namespace, but the file may leave it to `kubectl -n` for either of them.
  if (scope !== undefined) return byScope.get(undefined);
  return byScope.size === 1 ? [...byScope.values()][0] : undefined;
}

/** Turns a role's rules into requirements, and refuses a rule that the apiserver would refuse. */
function* requirementsOf({ role, namespace, subjects }: BoundRole): Generator<Requirement> {
  for (const [index, rule] of (shaped(role, rulesSchema).rules ?? []).entries()) {
    const { verbs, apiGroups, resources, resourceNames, nonResourceURLs } = rule;
    const hasObjects = nonResourceURLs?.length || (apiGroups?.length && resources?.length);
    if (verbs.length === 0 || !hasObjects) {
      const problem = 'a rule needs verbs, and either apiGroups with resources or nonResourceURLs';
      throw invalid(role, problem, ['rules', index]);
    }
    // Only a cluster-wide binding grants a path.
    if (namespace === CLUSTER_WIDE)
      for (const resource of nonResourceURLs ?? []) yield { verbs, resource, subjects };
    const objects = resourceNames?.length ? resourceNames : [undefined];
    const groups = apiGroups?.map((group) => group ?? '');
    // Without a group, a rule's resources are granted nowhere.
    if (!groups?.length) continue;
    for (const resource of resources ?? []) {
      for (const name of objects) yield { verbs, resource, groups, name, namespace, subjects };
    }
  }
}
