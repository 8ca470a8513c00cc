import {
  includes,
  type OnResource,
  type Requirement,
  type ResourceAttributes,
  type ServiceAccountRef,
} from '../../kube/rbac.ts';
import { type Option, readWith, repeatable, text } from '../../lib/options/option.ts';

export type { Requirement, ResourceAttributes };

const VERBS = new Set(
  '* get list watch create update patch delete deletecollection use bind escalate impersonate approve sign attest proxy'.split(
    ' ',
  ),
);
const PATH_VERBS = new Set('* get post put patch delete head options'.split(' '));
const RESOURCE = /^(\*|[a-z0-9][a-z0-9-]*)(\.[a-z0-9-]+)*(\/(\*|[\w.:-]+))?$/i;
export const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** Reads `VERB[,VERB] RESOURCE[,RESOURCE] [NAME] [-n NAMESPACE | -A]`. */
export function parseRequirement(line: string): Requirement[] | undefined {
  const words = line
    .split(',')
    .map((part) => part.trim())
    .join(',')
    .split(/\s+/);
  const operands: string[] = [];
  const namespaces: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const option = /^(?:--namespace(?:=|$)|-n=?)(.*)$/.exec(word);
    if (word === '-A' || word === '--all-namespaces') namespaces.push('');
    else if (option) namespaces.push(option[1] || words.shift() || '?');
    else operands.push(word);
  }
  const [verbList = '', resourceList, name, ...extra] = operands;
  const [namespace, ...otherNamespaces] = namespaces;
  if (!resourceList || extra.length > 0 || otherNamespaces.length > 0 || name?.startsWith('-'))
    return undefined;
  if (namespace && !NAMESPACE_NAME.test(namespace)) return undefined;

  const verbs = verbList.toLowerCase().split(',');
  const requirements = resourceList.split(',').map((resource) => ({ verbs, resource, name, namespace }));
  const valid = ({ resource }: Requirement): boolean =>
    resource.startsWith('/')
      ? name === undefined && verbs.every((verb) => PATH_VERBS.has(verb))
      : RESOURCE.test(resource) && verbs.every((verb) => VERBS.has(verb));
  return requirements.every(valid) ? requirements : undefined;
}

const requirement: Option<Requirement[]> = {
  help: "a right that the workload needs, as in 'list,watch configmaps'; repeatable",
  placeholder: 'RULE',
  accepts: `'VERB[,VERB] RESOURCE [NAME] [-n NAMESPACE | -A]', such as 'list,watch configmaps' or 'get pods/log -n prod'; the verbs are ${[...VERBS].join(' ')}`,
  schema: readWith(parseRequirement),
};

export const requireOptions = {
  require: repeatable(requirement),
  requireFile: repeatable(text('FILE', 'a Role or ClusterRole whose rules the workload needs; repeatable')),
};

export async function gatherRequirements(settings: {
  require: Requirement[][];
  requireFile: string[];
}): Promise<Requirement[]> {
  if (settings.requireFile.length === 0) return settings.require.flat();
  const { readRoleFile } = await import('./role-file.ts');
  return [...settings.require, ...(await Promise.all(settings.requireFile.map(readRoleFile)))].flat();
}

/** An install's file holds roles for several accounts, and for people. Only those bound to us are required. */
export function requiredOf(
  ours: ServiceAccountRef | { username: string },
  requirements: Requirement[],
): Requirement[] {
  // A role's rights share one list, which may be long.
  const lists = [...new Set(requirements.map(({ subjects }) => subjects))];
  const naming = new Set(lists.filter((subjects) => subjects?.some((one) => includes(one, ours)) ?? true));
  return requirements.filter(({ subjects }) => naming.has(subjects));
}

/** Describes a permission for a reader, as in `list pods in shop`. */
export function describePermission(need: ResourceAttributes, verbs = need.verb): string {
  if ('path' in need) return `${verbs} ${need.path}`;
  return `${verbs} ${describeObject(need)} ${need.namespace ? `in ${need.namespace}` : 'cluster-wide'}`;
}

/** Writes a permission as --require takes it, as in `list pods -n shop`. */
export function asRequirement(need: ResourceAttributes, verbs = need.verb): string {
  if ('path' in need) return `${verbs} ${need.path}`;
  return `${verbs} ${describeObject(need)} ${need.namespace ? `-n ${need.namespace}` : '-A'}`;
}

function describeObject({ resource, group, subresource, name }: OnResource): string {
  return `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ''}${name ? ` ${name}` : ''}`;
}

export function distinct<One extends ResourceAttributes>(needs: One[]): One[] {
  return [...new Map(needs.map((need) => [describePermission(need), need])).values()];
}
