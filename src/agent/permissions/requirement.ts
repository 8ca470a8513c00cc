import {
  includes,
  type OnResource,
  type Requirement,
  type ResourceAttributes,
  type Rule,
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
/** As in `pods`, `deployments.apps/scale` or `*`. */
const RESOURCE = /^(\*|[a-z0-9][a-z0-9-]*)(\.[a-z0-9-]+)*(\/(\*|[\w.:-]+))?$/i;
export const NAMESPACE_NAME = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;

/** A Role may name any verb, since operators define their own. */
const ANY_VERB = /^(\*|[a-z][a-z\d:-]*)$/;
const PLAIN_NAME = /^\w[\w.:@/*-]*$/;
const PLAIN_PATH = /^\/[\w./*-]*$/;
/** Matches `-A`, `-n shop` (capturing the namespace) or `--api-group=apps` (capturing the group). */
const FLAG =
  /(?<=^| )(?:-A|--all-namespaces|(?:--namespace[= ]|-n[= ]?)(\S+)|--api-group=([\w.*-]*))(?= |$)/g;

/**
 * Reads `VERB[,VERB] RESOURCE[,RESOURCE] [NAME] [--api-group=GROUP] [-n NAMESPACE | -A]`. With --api-group, the
 * verbs and resources are taken exactly as a Role's rule has them.
 */
export function parseRequirement(written: string): Requirement[] | undefined {
  const line = written.replace(/\s+/g, ' ').replace(/ ?, ?/g, ',');
  const flags = [...line.matchAll(FLAG)];
  const groups = flags.flatMap(([, , group]) => group ?? []);
  // -A captures nothing, and gives the empty namespace that means the whole cluster.
  const namespaces = flags.filter(([, , group]) => group === undefined).map(([, name]) => name ?? '');
  const [verbList = '', resourceList, name, extra] = line.replace(FLAG, '').trim().split(/ +/);
  if (!resourceList || extra || namespaces.length > 1) return undefined;

  const verbs = verbList.toLowerCase().split(',');
  const rest = { name, namespace: namespaces[0], ...(groups.length > 0 && { groups }) };
  const requirements = resourceList.split(',').map((resource) => ({ verbs, resource, ...rest }));
  return requirements.every(isValid) ? requirements : undefined;
}

function isValid({ verbs, resource, groups, name, namespace }: Requirement): boolean {
  if (name?.startsWith('-') || (namespace && !NAMESPACE_NAME.test(namespace))) return false;
  if (resource.startsWith('/')) return name === undefined && verbs.every((verb) => PATH_VERBS.has(verb));
  return RESOURCE.test(resource) && verbs.every((verb) => (groups ? ANY_VERB.test(verb) : VERBS.has(verb)));
}

/**
 * Writes a Role's rule as values for --require, leaving out what that syntax cannot hold. The namespace is `''` for
 * the whole cluster, and absent for the pod's own.
 */
export function ruleAsRequirements(rule: Rule, namespace: string | undefined): string[] {
  const verbs = rule.verbs.filter((verb) => ANY_VERB.test(verb)).join(',');
  const resources = (rule.resources ?? []).filter((resource) => RESOURCE.test(resource)).join(',');
  const names = rule.resourceNames?.length
    ? rule.resourceNames.filter((name) => PLAIN_NAME.test(name))
    : [''];
  const groups = (rule.apiGroups ?? [])
    .map((group) => `--api-group=${group ?? ''}`)
    .filter((flag) => !/\s/.test(flag));
  if (!verbs) return [];
  const scope = namespace === '' ? '-A' : namespace && `-n ${namespace}`;
  const lines: string[] = [];
  if (resources && groups.length > 0)
    for (const name of names)
      lines.push([verbs, resources, name, ...groups, scope].filter(Boolean).join(' '));
  // Only a cluster-wide binding grants a path.
  const paths = namespace === '' ? (rule.nonResourceURLs ?? []) : [];
  for (const path of paths) if (PLAIN_PATH.test(path)) lines.push(`${verbs} ${path}`);
  return lines.filter((line) => parseRequirement(line));
}

const requirement: Option<Requirement[]> = {
  help: "a permission that the workload needs, as in 'list,watch configmaps'; repeatable",
  placeholder: 'RULE',
  accepts: `'VERB[,VERB] RESOURCE [NAME] [-n NAMESPACE | -A]', such as 'list,watch configmaps' or 'get pods/log -n prod'; the verbs are ${[...VERBS].join(' ')}`,
  schema: readWith(parseRequirement),
};

export const requireOptions = {
  require: repeatable(requirement),
  requireFile: repeatable(text('FILE', 'a Role or ClusterRole whose rules the workload needs; repeatable')),
};

/** Collects the requirements of --require and --require-file. */
export async function gatherRequirements(settings: {
  require: Requirement[][];
  requireFile: string[];
}): Promise<Requirement[]> {
  if (settings.requireFile.length === 0) return settings.require.flat();
  const { readRoleFile } = await import('./role-file.ts');
  return [...settings.require, ...(await Promise.all(settings.requireFile.map(readRoleFile)))].flat();
}

/** Keeps the requirements that apply to one user. An install's file also has roles for other ServiceAccounts. */
export function requiredOf(
  user: ServiceAccountRef | { username: string },
  requirements: Requirement[],
): Requirement[] {
  // A role's requirements share one list of subjects, which may be long, so each list is searched once.
  const lists = [...new Set(requirements.map(({ subjects }) => subjects))];
  const applying = new Set(lists.filter((subjects) => subjects?.some((one) => includes(one, user)) ?? true));
  return requirements.filter(({ subjects }) => applying.has(subjects));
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

/** Drops repeated permissions. */
export function distinct<One extends ResourceAttributes>(needs: One[]): One[] {
  return [...new Map(needs.map((need) => [describePermission(need), need])).values()];
}
