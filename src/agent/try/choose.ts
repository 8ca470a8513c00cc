import { grants, type Rule } from '../../kube/rbac.ts';
import { permissionsIn } from '../permissions/listed.ts';
import { describePermission, distinct } from '../permissions/requirement.ts';
import { isLease, type ResourcePermission, whyNever } from './plan.ts';
import { hasSample } from './sample-objects.ts';

/** What a wildcard is taken to mean. */
const USUAL = [
  { group: 'coordination.k8s.io', resource: 'leases' },
  { group: '', resource: 'configmaps' },
  { group: '', resource: 'pods' },
];
const LIMIT = 8;

/** Chooses a few of a ServiceAccount's permissions to try. Leases get two, and every other resource one before any gets a second. */
export function choosePermissions(
  rules: Rule[],
  namespace: string,
  verbs = ['create', 'update', 'patch', 'list'],
): ResourcePermission[] {
  const usual = USUAL.flatMap((resource) => verbs.map((verb) => ({ ...resource, verb, namespace })));
  const written = permissionsIn(rules, namespace)
    .filter((need) => 'resource' in need)
    .filter(({ resource }) => resource !== 'secrets' && !resource.endsWith('reviews'))
    .flatMap((need) =>
      verbs.filter((verb) => need.verb === verb || need.verb === '*').map((verb) => ({ ...need, verb })),
    );
  const granted = [...usual.filter((need) => rules.some((rule) => grants(rule, need))), ...written];
  // A create meets both webhooks and quotas, but only with a valid object.
  const worth = (need: ResourcePermission): number =>
    need.verb === 'create' && !hasSample(need) ? verbs.length : verbs.indexOf(need.verb);
  // Custom resources come next to the usual ones, since they are the most likely to have webhooks.
  const interest = (need: ResourcePermission): number =>
    USUAL.some(({ resource }) => resource === need.resource) ? 0 : 1 + Number(hasSample(need));
  const taken = new Map<string, number>();
  return distinct(granted.filter((need) => !whyNever(need)))
    .sort((a, b) => worth(a) - worth(b) || (describePermission(a) < describePermission(b) ? -1 : 1))
    .map((need) => {
      const turn = taken.get(need.resource) ?? (isLease(need) ? -1 : 0);
      taken.set(need.resource, turn + 1);
      return { need, turn };
    })
    .sort((a, b) => a.turn - b.turn || interest(a.need) - interest(b.need))
    .map(({ need }) => need)
    .slice(0, LIMIT);
}
