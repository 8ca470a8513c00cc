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
  const line = written.replace(/\s+/g, ' ').replace(/ ?, ?/g, ','); // `get ,  list` becomes `get,list`.
  const groups: string[] = [];
  const namespaces: string[] = [];
  // -A captures nothing, and gives the empty namespace that means the whole cluster.
  for (const [, namespace = '', group] of line.matchAll(FLAG)) {
    if (group === undefined) namespaces.push(namespace);
    else groups.push(group);
  }
  const [verbList = '', resourceList, name, extra] = line.replace(FLAG, '').trim().split(/ +/);
  if (!resourceList || extra || namespaces.length > 1) return undefined;

  const verbs = verbList.toLowerCase().split(',');
  const rest = { name, namespace: namespaces[0], ...(groups.length > 0 && { groups }) };
  const requirements = resourceList.split(',').map((resource) => ({ verbs, resource, ...rest }));
  return requirements.every(isValid) ? requirements : undefined;
}

function isValid({ verbs, resource, groups, name, namespace }: Requirement): boolean {
  const hasUnknownFlag = name?.startsWith('-');
  if (hasUnknownFlag) return false;
  if (namespace && !NAMESPACE_NAME.test(namespace)) return false;
  const isPath = resource.startsWith('/');
  if (isPath) return name === undefined && verbs.every((verb) => PATH_VERBS.has(verb));
  if (!RESOURCE.test(resource)) return false;
  // With --api-group, the requirement is a Role's rule, which may name any verb.
  return verbs.every((verb) => (groups ? ANY_VERB.test(verb) : VERBS.has(verb)));
}

/**
 * Writes a Role's rule as values for --require, leaving out what that syntax cannot hold. The namespace is `''` for
 * the whole cluster, and absent for the pod's own.
 */
export function ruleAsRequirements(rule: Rule, namespace: string | undefined): string[] {
  const verbs = rule.verbs.filter((verb) => ANY_VERB.test(verb)).join(',');
  if (!verbs) return [];
  // Only a cluster-wide binding grants a path.
  const paths = namespace === '' ? (rule.nonResourceURLs ?? []) : [];
  const objects = [...resourceArguments(rule, namespace), ...paths.filter((path) => PLAIN_PATH.test(path))];
  return objects.map((object) => `${verbs} ${object}`).filter((line) => parseRequirement(line));
}

/** Writes what follows the verbs, as in `secrets db --api-group= -n shop`, once for each name in the rule. */
function resourceArguments(rule: Rule, namespace: string | undefined): string[] {
  const resources = (rule.resources ?? []).filter((resource) => RESOURCE.test(resource)).join(',');
  const groupFlags = (rule.apiGroups ?? [])
    .map((group) => `--api-group=${group ?? ''}`)
    .filter((flag) => !/\s/.test(flag));
  if (!resources || groupFlags.length === 0) return [];
  const flags = [...groupFlags, ...scopeFlags(namespace)].join(' ');
  if (!rule.resourceNames?.length) return [`${resources} ${flags}`];
  const names = rule.resourceNames.filter((name) => PLAIN_NAME.test(name));
  return names.map((name) => `${resources} ${name} ${flags}`);
}

function scopeFlags(namespace: string | undefined): string[] {
  if (namespace === undefined) return [];
  return namespace === '' ? ['-A'] : ['-n', namespace];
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
  const appliesToUser = (subjects: Requirement['subjects']): boolean => {
    const isForEveryone = subjects === undefined;
    return isForEveryone || subjects.some((subject) => includes(subject, user));
  };
  // A role's requirements share one list of subjects, which may be long, so each list is searched once.
  const lists = [...new Set(requirements.map(({ subjects }) => subjects))];
  const applying = new Set(lists.filter(appliesToUser));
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

/** Writes what a permission is about, as in `deployments.apps/scale web`. */
function describeObject({ resource, group, subresource, name }: OnResource): string {
  let text = resource;
  if (group) text += `.${group}`;
  if (subresource) text += `/${subresource}`;
  if (name) text += ` ${name}`;
  return text;
}

/** Drops repeated permissions. */
export function distinct<One extends ResourceAttributes>(needs: One[]): One[] {
  return [...new Map(needs.map((need) => [describePermission(need), need])).values()];
}
