import { type Fault, fault } from '../../diagnosis/fault.ts';
import { type Api, discover, type Resource } from '../../kube/api/discovery.ts';
import { listed } from '../../lib/words.ts';
import { replyFault } from '../replies.ts';
import { COMMON_RESOURCES } from './common-resources.ts';
import { distinct, type Requirement, type ResourceAttributes } from './requirement.ts';

/** What RBAC knows but discovery does not list. */
const UNLISTED: Resource[] = [
  ['', 'users'],
  ['', 'groups'],
  ['authentication.k8s.io', 'uids'],
  ['authentication.k8s.io', 'userextras'],
  ['certificates.k8s.io', 'signers'],
].map(([group = '', name = '']) => ({
  group,
  name,
  version: '',
  aliases: [],
  namespaced: false,
  subresources: [],
}));
const UNLISTED_SUBRESOURCES = ['*', 'finalizers'];
const KUBELET_SUBRESOURCES = ['metrics', 'stats', 'log', 'spec', 'pods', 'healthz', 'configz', 'checkpoint'];

export interface Resolution {
  needs: ResourceAttributes[];
  /** Resources in a Role file that this server lacks. Such files often cover several versions. */
  absent: string[];
  /** Names that only discovery, which is closed to us, could place in a group. */
  unresolved: string[];
}

/** Turns requirements into exact questions, resolving names and scope as kubectl does. */
export function resolveRequirements(
  requirements: Requirement[],
  ownNamespace: string,
  known: Known,
): Resolution | Fault {
  const resolution: Resolution = { needs: [], absent: [], unresolved: [] };
  const unknown: string[] = [];
  for (const requirement of requirements) {
    const { verbs, resource: written, groups, name, namespace = ownNamespace } = requirement;
    const [type = '', part] = written.split(/\/(.*)/);
    const add = (
      need: Omit<Extract<ResourceAttributes, { group: string }>, 'verb'> | { path: string },
    ): void => {
      for (const verb of verbs)
        resolution.needs.push(groups ? { ...need, verb } : asRequested({ ...need, verb }));
    };
    if (written.startsWith('/')) {
      add({ path: written });
    } else if (groups) {
      const served = known.resources.some(
        (entry) => entry.name === type && (groups.includes(entry.group) || groups.includes('*')),
      );
      if (!served && type !== '*' && known.complete)
        resolution.absent.push(`${type} (in ${listed(groups.map((group) => `"${group}"`))})`);
      for (const group of groups) add({ group, resource: type, subresource: part, name, namespace });
    } else if (!known.complete && !/^\*$|\./.test(type) && !findResource(type, known.resources)) {
      resolution.unresolved.push(type);
    } else {
      const resource = findResource(type, known.resources) ?? asWritten(type, known);
      const problem = resource ? subresourceProblem(resource, part) : describeUnknown(type, known.resources);
      if (problem) unknown.push(problem);
      if (problem || !resource) continue;
      // As in kubectl, what follows the slash is an object's name where the resource has no subresources.
      const named =
        part !== undefined &&
        resource.version !== '' &&
        resource.subresources.length === 0 &&
        !UNLISTED_SUBRESOURCES.includes(part);
      add({
        group: resource.group,
        ...(type.includes(`.${resource.version}.`) && { version: resource.version }),
        resource: resource.name,
        subresource: named ? undefined : part,
        name: named ? part : name,
        namespace: resource.namespaced ? namespace : '',
      });
    }
  }
  return unknown.length > 0
    ? fault('resource-unknown', unknown)
    : { ...resolution, needs: distinct(resolution.needs) };
}

/** Asks as the apiserver would for the real request, or the answer and the printed Role would mislead. */
function asRequested(need: ResourceAttributes): ResourceAttributes {
  if ('path' in need || !need.name) return need;
  // These requests carry no name, so a right limited to one would never apply.
  if (!need.subresource && ['create', 'deletecollection'].includes(need.verb))
    return { ...need, name: undefined };
  return need.group === '' && need.resource === 'namespaces' ? { ...need, namespace: need.name } : need;
}

export interface Known {
  resources: Resource[];
  unavailable: string[];
  /** False where discovery is closed to us. */
  complete: boolean;
}

export const WITHOUT_DISCOVERY: Known = {
  resources: [...COMMON_RESOURCES, ...UNLISTED],
  unavailable: [],
  complete: false,
};

/** Whether discovery shows that the server lacks a resource. A group whose backend is down may still have it. */
export function isUnserved({ group, resource }: { group: string; resource: string }, known: Known): boolean {
  if (!known.complete || resource === '*' || isUnavailable(group, known)) return false;
  return !known.resources.some((one) => one.name === resource && (group === '*' || one.group === group));
}

function isUnavailable(group: string, { unavailable }: Known): boolean {
  return unavailable.some((groupVersion) => groupVersion.startsWith(`${group}/`));
}

/** Reads the groups only when the core group does not settle everything. */
export async function discoverFor(requirements: Requirement[], api: Api): Promise<Known | Fault> {
  const known: Known = { resources: [], unavailable: [], complete: true };
  const settled = ({ resource, groups }: Requirement): boolean =>
    resource.startsWith('/') ||
    (!groups?.some(Boolean) && findResource(resource.replace(/\/.*/, ''), known.resources) !== undefined);
  for (const root of ['/api', '/apis'] as const) {
    if (requirements.every(settled)) break;
    const found = await discover(api, root);
    if ('reply' in found) {
      const failure = replyFault(found.reply, found.path);
      return failure.code === 'not-an-apiserver' ? WITHOUT_DISCOVERY : failure;
    }
    known.resources = known.resources.concat(found.resources);
    known.unavailable = found.unavailable;
  }
  return { ...known, resources: known.resources.concat(UNLISTED) };
}

export function findResource(written: string, resources: Resource[]): Resource | undefined {
  const [name = '', qualifier] = written.toLowerCase().split(/\.(.*)/);
  const matches = resources.filter((entry) => entry.name === name || entry.aliases.includes(name));
  if (qualifier === undefined) return matches[0];
  return (
    matches.find(
      ({ group, version }) => qualifier === group || qualifier === (group ? `${version}.${group}` : version),
    ) ?? matches.find(({ group }) => group.startsWith(`${qualifier}.`))
  );
}

/** A wildcard, or a resource that discovery cannot speak for, is asked about as it was written. */
function asWritten(written: string, { complete, unavailable }: Known): Resource | undefined {
  const [name = '', group = name === '*' ? '*' : ''] = written.toLowerCase().split(/\.(.*)/);
  const unreachable = unavailable.some((groupVersion) => groupVersion.startsWith(`${group}/`));
  if (name !== '*' && complete && !unreachable) return undefined;
  return { group, name, version: '', aliases: [], namespaced: true, subresources: [] };
}

function subresourceProblem({ name, subresources }: Resource, part: string | undefined): string | undefined {
  const accepted = [
    ...subresources,
    ...UNLISTED_SUBRESOURCES,
    ...(name === 'nodes' ? KUBELET_SUBRESOURCES : []),
  ];
  if (part === undefined || subresources.length === 0 || accepted.includes(part)) return undefined;
  return `${name} has no subresource "${part}", only ${listed(subresources)}; an object's name goes after a space`;
}

function describeUnknown(written: string, resources: Resource[]): string {
  const [name = '', version = '', ...domain] = written.toLowerCase().split('.');
  const group = domain.join('.');
  // A resource may have left its group along with its version, as Ingress left extensions.
  const current =
    (/^v\d/.test(version) && findResource(`${name}.${group}`, resources)) || findResource(name, resources);
  if (current && version) {
    const served = resources.filter((entry) => entry.name === current.name && entry.group === current.group);
    const versions = served.map((entry) =>
      [entry.name, entry.version, entry.group].filter(Boolean).join('.'),
    );
    return `the server has no resource "${written}"; it serves ${listed(versions)}`;
  }
  const similar = resources.filter((entry) => entry.name.slice(0, 5) === name.slice(0, 5));
  const names = [...new Set(similar.map(({ name: other, group }) => (group ? `${other}.${group}` : other)))];
  return `the server has no resource "${written}"${names.length > 0 ? `; it does have ${listed(names, 3)}` : ''}`;
}
