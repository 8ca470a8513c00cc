import * as z from 'zod/mini';
import { bareResource } from '../../../agent/permissions/common-resources.ts';
import { isUnlisted, type Known, WITHOUT_DISCOVERY } from '../../../agent/permissions/resolve.ts';
import type { Discovery, Resource } from '../../../kube/api/discovery.ts';
import { isNameless, type OnResource, type ResourceAttributes, type Rule } from '../../../kube/rbac.ts';
import { memoized } from '../../../lib/maps.ts';
import { isUnread, type KubeObject } from '../objects.ts';
import type { Observation } from '../observation.ts';

/** The groups of which every resource is known without discovery. Other groups grow, or are served in part. */
const STABLE_GROUPS = ['', 'apps', 'batch'];
/** Verbs that admission or the authorizer checks on resources which discovery does not list. */
const VIRTUAL_VERBS = ['use', 'impersonate', 'approve', 'sign', 'attest'];
/** A CRD's group must have a dot, so these are the only API groups without one. */
const DOTLESS_GROUPS = [...STABLE_GROUPS, '*', 'autoscaling', 'extensions', 'policy'];
/** Discovery does not list `finalizers`. Other resources' subresources are left unchecked, since generators add spare ones. */
const POD_SUBRESOURCES =
  '* attach binding ephemeralcontainers eviction exec finalizers log portforward proxy resize status'.split(
    ' ',
  );

const definitionSchema = z.object({
  kind: z.literal('CustomResourceDefinition'),
  spec: z.object({
    group: z.string(),
    scope: z.string(),
    names: z.object({ plural: z.string(), kind: z.string(), shortNames: z.optional(z.array(z.string())) }),
  }),
});

/** Returns the resources that are known to exist: those that the apiserver serves, plus the CRDs in the input files. */
export function knownResources({ cluster, inputs }: Observation): Known {
  const discovery = cluster?.discovery();
  // If discovery cannot be read, a fixed list of the resources that every cluster has stands in for it.
  const served = discovery && !isUnread(discovery) ? discovery : WITHOUT_DISCOVERY;
  return withDefinedResources(served, inputs);
}

const withDefinedResources = memoized((served: Discovery, inputs: KubeObject[]): Known => {
  const resources = [...served.resources, ...inputs.flatMap(definedResource)];
  return { ...served, resources, complete: served !== WITHOUT_DISCOVERY };
});

/** Returns the resource that a CustomResourceDefinition adds, and none for any other object. */
function definedResource(object: KubeObject): Resource[] {
  const { spec } = z.safeParse(definitionSchema, object).data ?? {};
  if (!spec) return [];
  const { plural, kind, shortNames = [] } = spec.names;
  const aliases = [kind.toLowerCase(), ...shortNames];
  return [{ ...bareResource(spec.group, plural), aliases, namespaced: spec.scope === 'Namespaced' }];
}

/** Whether a permission allows nothing: no request can match it, or the apiserver lacks its resource. */
export function isUseless(permission: ResourceAttributes, known: Known): boolean {
  if (whyUnmatchable(permission, known)) return true;
  return !('path' in permission) && isSurelyUnserved(permission, known);
}

/** Whether the apiserver certainly does not serve a permission's resource. Verbs such as `use` need no served resource. */
function isSurelyUnserved(permission: OnResource, known: Known): boolean {
  const { group, verb } = permission;
  if (VIRTUAL_VERBS.includes(verb) || isCommon(permission)) return false;
  // Without discovery, a resource is surely unserved only in a stable group, or if it is a real one's kind or short name.
  const canTell = known.complete || STABLE_GROUPS.includes(group) || isAlias(permission, known);
  return canTell && isUnlisted(permission, known);
}

/** Whether a permission names a known resource by its singular, kind or short name. */
function isAlias({ group, resource }: OnResource, known: Known): boolean {
  return known.resources.some((one) => one.group === group && one.aliases.includes(resource.toLowerCase()));
}

/** Says why no request can match a permission, whatever else the apiserver serves. */
export function whyUnmatchable(permission: ResourceAttributes, known: Known): string | undefined {
  if (/^[A-Z]|[, ]/.test(permission.verb)) return 'each verb must be one word in lower case';
  if ('path' in permission) return undefined;
  const { verb, group, resource, subresource, name, namespace } = permission;
  // What Kubernetes has removed counts as unserved even without discovery, unless this cluster still lists it.
  const wasRemoved = resource === 'podsecuritypolicies' || group === 'extensions';
  if (wasRemoved && isUnlisted(permission, known))
    return `Kubernetes has removed ${resource} from the API group "${group}"`;
  if (VIRTUAL_VERBS.includes(verb)) return undefined;
  if (isImpossibleGroup(group, known)) return `there is no API group "${group}"`;
  if (group === '' && resource === 'pods' && subresource && !POD_SUBRESOURCES.includes(subresource))
    return `pods have no subresource "${subresource}"`;
  if (name?.includes('*')) return 'resourceNames takes no wildcard';
  if (name && isNameless(permission)) return `a request to ${verb} carries no name`;
  if (namespace && needsClusterRoleBinding(permission, known))
    return `only a ClusterRoleBinding can grant ${resource}, which have no namespace`;
  return undefined;
}

/** Whether no API group can have this name, as with `core`, `app` or `apps/v1`. */
function isImpossibleGroup(group: string, known: Known): boolean {
  if (group.includes('/')) return true;
  if (group.includes('.') || DOTLESS_GROUPS.includes(group)) return false;
  return !known.resources.some((one) => one.group === group);
}

/** Whether a resource is cluster-scoped, so that a RoleBinding cannot grant it. */
function needsClusterRoleBinding({ group, resource }: OnResource, known: Known): boolean {
  // A request for a Namespace counts as made inside it, and `bind` on a ClusterRole is checked in the binding's namespace.
  if (resource === 'namespaces' || resource === 'clusterroles') return false;
  const served = known.resources.find((one) => one.name === resource && one.group === group);
  return served !== undefined && !served.namespaced;
}

/** Whether every cluster has a resource. The list that stands in for discovery leaves out controllerrevisions. */
function isCommon({ group, resource }: Pick<OnResource, 'group' | 'resource'>): boolean {
  return (
    resource === 'controllerrevisions' ||
    WITHOUT_DISCOVERY.resources.some((one) => one.name === resource && one.group === group)
  );
}

/** A resource in a rule that none of the rule's groups has. */
export interface UnknownResource {
  written: string;
  /** The resource of which it is the singular, kind or short name, or which has that name in another group. */
  meant?: { group: string; resource: string; subresource?: string };
}

/**
 * Finds the resources of a rule that do not exist, although its groups do. An operator's group may be served only
 * in part, so there it reports only a wrong name for a real resource, such as `Certificate` for `certificates`.
 */
export function unknownResources(rule: Rule, known: Known): UnknownResource[] {
  const groups = (rule.apiGroups ?? [])
    .map((group) => group ?? '')
    .filter((group) => !isImpossibleGroup(group, known));
  const areGroupsServed = groups.every((group) => known.resources.some((one) => one.group === group));
  if (!areGroupsServed || rule.verbs.every((verb) => VIRTUAL_VERBS.includes(verb))) return [];
  return (rule.resources ?? []).flatMap((written) => unknownResource(written, groups, known) ?? []);
}

/** Reports one entry of a rule's `resources`, such as `pod/log`, if none of the rule's groups has it. */
function unknownResource(written: string, groups: string[], known: Known): UnknownResource | undefined {
  const [resource = '', subresource] = written.split('/');
  const inGroups = known.resources.filter(({ group }) => groups.includes(group));
  const exists =
    inGroups.some(({ name }) => name === resource) || groups.some((group) => isCommon({ group, resource }));
  if (resource === '*' || exists) return undefined;

  // All resources of the core, apps and batch groups are known, so the name is surely wrong or in the wrong group.
  const areGroupsStable = groups.every((group) => STABLE_GROUPS.includes(group));
  const real =
    findByAnyName(resource, inGroups) ??
    (areGroupsStable ? findByAnyName(resource, known.resources) : undefined);
  if (real) return { written, meant: { group: real.group, resource: real.name, subresource } };
  return areGroupsStable ? { written } : undefined;
}

function findByAnyName(written: string, resources: Resource[]): Resource | undefined {
  const word = written.toLowerCase();
  return resources.find(({ name, aliases }) => name === word || aliases.includes(word));
}
