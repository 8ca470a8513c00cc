import { type Fault, fault } from '../../diagnosis/fault.ts';
import { type Api, type Discovery, discover, type Resource } from '../../kube/api/discovery.ts';
import { isNameless, type OnResource } from '../../kube/rbac.ts';
import { listed } from '../../lib/words.ts';
import { replyFault } from '../replies.ts';
import { bareResource, COMMON_RESOURCES, isFromDiscovery } from './common-resources.ts';
import { distinct, type Requirement, type ResourceAttributes } from './requirement.ts';
import { splitAtFirst } from './split.ts';

/** The resources that RBAC knows but discovery does not list. */
const UNLISTED = [
  bareResource('', 'users'),
  bareResource('', 'groups'),
  bareResource('authentication.k8s.io', 'uids'),
  bareResource('authentication.k8s.io', 'userextras'),
  bareResource('certificates.k8s.io', 'signers'),
];
const UNLISTED_SUBRESOURCES = ['*', 'finalizers'];
const KUBELET_SUBRESOURCES = ['metrics', 'stats', 'log', 'spec', 'pods', 'healthz', 'configz', 'checkpoint'];

/** The resources that a server is known to have. */
export interface Known extends Discovery {
  /** False where discovery could not be read, so that only the common resources are listed. */
  complete: boolean;
}

export const WITHOUT_DISCOVERY: Known = {
  resources: [...COMMON_RESOURCES, ...UNLISTED],
  unavailable: [],
  complete: false,
};

export interface Resolution {
  needs: ResourceAttributes[];
  /** Resources in a Role's rules that this server lacks. A Role often covers several versions. */
  absent: string[];
  /** Names whose group only discovery could tell, when it could not be read. */
  unresolved: string[];
}

/** What one requirement gives. `unknown` says why a name that the user typed matches nothing. */
type Resolved = Partial<Resolution> & { unknown?: string };

/** Turns requirements into exact permissions, resolving names and scope as kubectl does. */
export function resolveRequirements(
  requirements: Requirement[],
  podNamespace: string,
  known: Known,
): Resolution | Fault {
  const all = requirements.map((requirement): Resolved => {
    const { verbs, resource, groups, namespace = podNamespace } = requirement;
    if (resource.startsWith('/')) return { needs: verbs.map((verb) => ({ path: resource, verb })) };
    if (groups) return resolveRule(requirement, namespace, known);
    return resolveTyped(requirement, namespace, known);
  });
  const unknown = all.flatMap((one) => one.unknown ?? []);
  if (unknown.length > 0) return fault('resource-unknown', unknown);
  return {
    needs: distinct(all.flatMap((one) => one.needs ?? [])),
    absent: all.flatMap((one) => one.absent ?? []),
    unresolved: all.flatMap((one) => one.unresolved ?? []),
  };
}

/** Expands a requirement that comes from a Role's rule, whose names are already exact. */
function resolveRule(requirement: Requirement, namespace: string, known: Known): Resolved {
  const { verbs, groups = [], name } = requirement;
  const [resource, subresource] = splitAtFirst('/', requirement.resource);
  const needs = groups.flatMap((group) =>
    verbs.map((verb) => ({ group, resource, subresource, name, namespace, verb })),
  );
  const isAbsent = groups.every((group) => isUnserved({ group, resource }, known));
  if (!isAbsent) return { needs };
  return { needs, absent: [`${resource} (in ${listed(groups.map((group) => `"${group}"`))})`] };
}

/** Expands a requirement whose resource is written as for kubectl, such as `deploy` or `pods/log`. */
function resolveTyped(
  { verbs, resource: written, name }: Requirement,
  namespace: string,
  known: Known,
): Resolved {
  const [type, afterSlash] = splitAtFirst('/', written);
  const resource = findResource(type, known.resources) ?? asWritten(type, known);
  if (!resource)
    return known.complete ? { unknown: describeUnknown(type, known.resources) } : { unresolved: [type] };
  const unknown = subresourceProblem(resource, afterSlash);
  if (unknown) return { unknown };

  const namesVersion = type.includes(`.${resource.version}.`); // As in `deployments.v1.apps`.
  const target = {
    group: resource.group,
    ...(namesVersion && { version: resource.version }),
    resource: resource.name,
    ...(isObjectName(resource, afterSlash) ? { name: afterSlash } : { subresource: afterSlash, name }),
    namespace: resource.namespaced ? namespace : '',
  };
  return { needs: verbs.map((verb) => asRequested({ ...target, verb })) };
}

/**
 * Whether what follows the slash is an object's name, as in `secrets/db`, and not a subresource, as in `pods/log`.
 * Like kubectl, kubereach takes it for a name when discovery says that the resource has no subresources.
 */
function isObjectName(resource: Resource, afterSlash: string | undefined): boolean {
  if (afterSlash === undefined || UNLISTED_SUBRESOURCES.includes(afterSlash)) return false;
  return isFromDiscovery(resource) && resource.subresources.length === 0;
}

/** Gives a permission the attributes that the real request has. Otherwise the review and the printed Role would mislead. */
function asRequested(need: OnResource): OnResource {
  if (!need.name) return need;
  if (isNameless(need)) return { ...need, name: undefined };
  // A request for a Namespace counts as made inside that namespace.
  const isNamespace = need.group === '' && need.resource === 'namespaces';
  return isNamespace ? { ...need, namespace: need.name } : need;
}

/** Whether discovery shows that the server lacks a resource. */
export function isUnserved(resource: { group: string; resource: string }, known: Known): boolean {
  return known.complete && isUnlisted(resource, known);
}

/** Whether a resource is not among those that are known. A group whose backend is down may still have it. */
export function isUnlisted({ group, resource }: { group: string; resource: string }, known: Known): boolean {
  if (resource === '*' || isUnavailable(group, known)) return false;
  return !known.resources.some((one) => one.name === resource && (group === '*' || one.group === group));
}

function isUnavailable(group: string, { unavailable }: Known): boolean {
  return unavailable.some((groupVersion) => groupVersion.startsWith(`${group}/`));
}

/** Reads as much of discovery as these requirements need. The core group often settles them all. */
export function discoverFor(requirements: Requirement[], api: Api): Promise<Known | Fault> {
  const isSettled = ({ resource, groups = [] }: Requirement, found: Resource[]): boolean => {
    const isPath = resource.startsWith('/');
    if (isPath) return true;
    const goesBeyondCore = groups.some((group) => group !== '');
    const [type] = splitAtFirst('/', resource);
    return !goesBeyondCore && findResource(type, found) !== undefined;
  };
  return discoverAll(api, (found) => requirements.every((requirement) => isSettled(requirement, found)));
}

/** Reads the core group and then the others, unless what was found is enough. */
export async function discoverAll(
  api: Api,
  isEnough?: (found: Resource[]) => boolean,
): Promise<Known | Fault> {
  let resources: Resource[] = [];
  let unavailable: string[] = [];
  for (const root of ['/api', '/apis'] as const) {
    if (isEnough?.(resources)) break;
    const found = await discover(api, root);
    if ('reply' in found) {
      const failure = replyFault(found.reply, found.path);
      // A reply that is no discovery document leaves the common resources to go by.
      return failure.code === 'not-an-apiserver' ? WITHOUT_DISCOVERY : failure;
    }
    resources = resources.concat(found.resources);
    unavailable = found.unavailable;
  }
  return { resources: resources.concat(UNLISTED), unavailable, complete: true };
}

/** Finds a resource by a name that kubectl accepts: `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP`. */
export function findResource(written: string, resources: Resource[]): Resource | undefined {
  const [name, qualifier] = splitAtFirst('.', written.toLowerCase());
  const matches = resources.filter((entry) => entry.name === name || entry.aliases.includes(name));
  if (qualifier === undefined) return matches[0];
  const exact = matches.find(({ group, version }) => {
    const withVersion = group ? `${version}.${group}` : version;
    return qualifier === group || qualifier === withVersion;
  });
  // kubectl also takes the start of a group, as in `ingresses.networking`.
  return exact ?? matches.find(({ group }) => group.startsWith(`${qualifier}.`));
}

/** Takes a name as it was written, if it is a wildcard or names a group that discovery says nothing about. */
function asWritten(written: string, known: Known): Resource | undefined {
  const [name, group] = splitAtFirst('.', written.toLowerCase());
  const isUndiscovered = group !== undefined && (!known.complete || isUnavailable(group, known));
  if (name !== '*' && !isUndiscovered) return undefined;
  return { ...bareResource(group ?? '*', name), namespaced: true };
}

/** Says why a resource cannot have this subresource, if it cannot. */
function subresourceProblem({ name, subresources }: Resource, part: string | undefined): string | undefined {
  const accepted = [...subresources, ...UNLISTED_SUBRESOURCES];
  if (name === 'nodes') accepted.push(...KUBELET_SUBRESOURCES);
  // If no subresources are known, the part is an object's name or cannot be checked.
  if (part === undefined || subresources.length === 0) return undefined;
  if (accepted.includes(part)) return undefined;
  return `${name} has no subresource "${part}", only ${listed(subresources)}; an object's name goes after a space`;
}

/** Says that the server lacks a resource, and names the versions or the similar resources that it has. */
export function describeUnknown(written: string, resources: Resource[]): string {
  const problem = `the server has no resource "${written}"`;
  const versions = servedVersions(written, resources);
  if (versions.length > 0) return `${problem}; it serves ${listed(versions)}`;
  const similar = similarNames(written, resources);
  return similar.length > 0 ? `${problem}; it does have ${listed(similar, 3)}` : problem;
}

/** Lists what the server has in place of a wrong version or group: `jobs.v1beta1.batch` gives `jobs.v1.batch`. */
function servedVersions(written: string, resources: Resource[]): string[] {
  const [name = '', qualifier, ...domain] = written.toLowerCase().split('.');
  if (!qualifier) return [];
  const isVersion = /^v\d/.test(qualifier);
  const inSameGroup = isVersion ? findResource(`${name}.${domain.join('.')}`, resources) : undefined;
  // A resource may have left its group along with its version, as Ingress left extensions.
  const current = inSameGroup ?? findResource(name, resources);
  if (!current) return [];
  return resources
    .filter((entry) => entry.name === current.name && entry.group === current.group)
    .map((entry) => [entry.name, entry.version, entry.group].filter(Boolean).join('.'));
}

/** Lists the resources whose names begin with the same five letters, in case of a typo. */
function similarNames(written: string, resources: Resource[]): string[] {
  const [typed] = splitAtFirst('.', written.toLowerCase());
  const similar = resources.filter(({ name }) => name.slice(0, 5) === typed.slice(0, 5));
  return [...new Set(similar.map(({ name, group }) => (group ? `${name}.${group}` : name)))];
}
