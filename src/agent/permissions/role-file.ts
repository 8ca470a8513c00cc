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
  // A file that cannot have a binding is not read any further than its limit.
  const rbac = file.text.includes('RoleBinding') ? [...rbacIn(file)] : undefined;
  const isBound = rbac?.some(isBinding) ?? false;
  const limit = isBound ? BOUND_PERMISSION_LIMIT : PERMISSION_LIMIT;
  const requirements: Requirement[] = [];
  let count = 0;
  // Counted as they come, so that a file past the limit is refused before it is all expanded.
  for (const bound of rbac && isBound ? asBound(rbac) : asUnbound(rbac ?? rbacIn(file))) {
    for (const requirement of requirementsOf(bound)) {
      count += requirement.verbs.length * (requirement.groups?.length ?? 1);
      if (count > limit)
        throw new UsageError(`--require-file: ${path} asks for more than the limit of ${limit} permissions`);
      requirements.push(requirement);
    }
  }
  if (requirements.length > 0) return requirements;
  if (isBound) return [NOTHING];
  throw new UsageError(`--require-file: ${path} holds no Role or ClusterRole with rules`);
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

/** Lists each role once for each scope that it is bound in. A role that the file lacks is left out. */
function asBound(rbac: Manifest[]): BoundRole[] {
  const byName = new Map<string, Map<Scope, Manifest>>();
  for (const role of rbac.filter((manifest) => !isBinding(manifest))) {
    const name = `${role.kind}/${shaped(role, namedSchema).metadata?.name}`;
    // Of two objects of one name, the one applied last is what remains.
    byName.set(name, (byName.get(name) ?? new Map()).set(scopeOf(role), role));
  }
  const boundRoles = new Map<string, BoundRole>();
  for (const binding of rbac.filter(isBinding)) {
    const { roleRef, subjects } = shaped(binding, bindingSchema);
    const name = `${roleRef.kind}/${roleRef.name}`;
    const scope = scopeOf(binding);
    const role = roleFor(byName.get(name) ?? new Map(), scope);
    // The cluster replaces an aggregated role's rules with those of the roles that it selects.
    if (!role || role.value.aggregationRule) continue;
    const namespace = scope ?? (scopeOf(role) || undefined);
    const key = `${name}/${namespace ?? '?'}`;
    const bound = boundRoles.get(key) ?? { role, namespace, subjects: [] };
    for (const subject of subjects)
      bound.subjects?.push({ ...subject, namespace: subject.namespace || namespace || undefined });
    boundRoles.set(key, bound);
  }
  return [...boundRoles.values()];
}

/** Finds the role that a binding means. A Role and its binding share a namespace, though a file may leave it to `kubectl -n` for either. */
function roleFor(byScope: Map<Scope, Manifest>, scope: Scope): Manifest | undefined {
  const only = scope === undefined && byScope.size === 1 ? [...byScope.values()][0] : undefined;
  return byScope.get(CLUSTER_WIDE) ?? byScope.get(scope) ?? byScope.get(undefined) ?? only;
}

/** Turns a role's rules into requirements, and refuses a rule that the apiserver would refuse. */
function* requirementsOf({ role, namespace, subjects }: BoundRole): Generator<Requirement> {
  for (const [index, rule] of (shaped(role, rulesSchema).rules ?? []).entries()) {
    const { verbs, apiGroups, resources, resourceNames, nonResourceURLs } = rule;
    if (verbs.length === 0 || !(nonResourceURLs?.length || (apiGroups?.length && resources?.length))) {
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
