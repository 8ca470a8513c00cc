import { isDeepStrictEqual } from 'node:util';
import type { Known } from '../../../agent/permissions/resolve.ts';
import { type ResourceAttributes, type Rule, resourceInRule, scopeOf } from '../../../kube/rbac.ts';
import { grouped, memoized } from '../../../lib/maps.ts';
import {
  type Grant,
  hasBuiltInRole,
  isDefault,
  type Permissions,
  permissionsInGrant,
  rulesAllow,
  type SubjectGrants,
} from './grants.ts';
import { isUseless } from './served.ts';

/** What a ServiceAccount could do before a change, and cannot after it. */
export interface Difference {
  lost: ResourceAttributes[];
  /** Permissions of which a part is left: some names, namespaces, verbs or resources. */
  narrowed: { removed: ResourceAttributes; remaining: ResourceAttributes[] }[];
  /** The roles that it is no longer bound to, and whose rules could not be read. */
  unseenRoles: string[];
  /** It was meant to call the API, and no part of those permissions is left. */
  keepsNothing: boolean;
}

/** A report lists only a few, and the limit keeps the work for each member of a large group constant. */
const MOST_COMPARED = 200;

/** Many workloads share a ServiceAccount or a group, so each of those is compared only once. */
export const differenceOf = memoized(computeDifference);
const removedOrEditedGrants = memoized(findRemovedOrEditedGrants);

/** Compares a ServiceAccount's permissions. Those for resources that the apiserver lacks do not count. */
function computeDifference(had: Permissions, has: Permissions, known: Known): Difference {
  const oldGrants = grantsThatNoLongerHold(had, has);
  const removed = oldGrants
    .flatMap(permissionsInGrant)
    .filter((permission) => !isUseless(permission, known) && !has.allows(permission));
  const losses = removed.length > 0 ? withRemainingParts(removed, nonDefaultPermissions(has, known)) : [];
  const withUnseenRole = oldGrants.filter(
    (grant) => grant.unreadRole && (grant.isForApi || hasBuiltInRole(grant)),
  );
  const hasLostAny = removed.length > 0 || withUnseenRole.length > 0;
  return {
    lost: losses.filter(({ remaining }) => remaining.length === 0).map((loss) => loss.removed),
    narrowed: losses.filter(({ remaining }) => remaining.length > 0),
    unseenRoles: [...new Set(withUnseenRole.map(({ roleTitle }) => roleTitle))],
    keepsNothing: hasLostAny && keepsNothing(had, has, known),
  };
}

/** Only these grants can have lost a permission. Both sides list the ServiceAccount and its groups in the same order. */
function grantsThatNoLongerHold(had: Permissions, has: Permissions): Grant[] {
  return had.bySubject.flatMap((before, index) =>
    removedOrEditedGrants(before, has.bySubject[index] as SubjectGrants),
  );
}

/** Pairs each removed permission with those of `kept` that are a part of it. */
function withRemainingParts(
  removed: ResourceAttributes[],
  kept: ResourceAttributes[],
): Difference['narrowed'] {
  const byAction = grouped(kept, actionOf);
  return removed.map((whole) => {
    const candidates = actionOf(whole).includes('*') ? kept : (byAction.get(actionOf(whole)) ?? []);
    return { removed: whole, remaining: candidates.filter((one) => isPartOf(one, whole)) };
  });
}

/** Returns a permission's verb with its resource or path. A part of it has the same, unless these hold a wildcard. */
function actionOf(permission: ResourceAttributes): string {
  return `${permission.verb} ${'path' in permission ? permission.path : permission.resource}`;
}

/** Returns the grants that a subject had before a change and does not have after it, up to a limit. */
function findRemovedOrEditedGrants(before: SubjectGrants, after: SubjectGrants): Grant[] {
  return before.grants.filter((grant) => !hasSameGrant(after, grant)).slice(0, MOST_COMPARED);
}

/** Whether a subject is bound to the same role, with the same rules, in a grant's scope. */
function hasSameGrant(grants: SubjectGrants, { scope, roleTitle, rules }: Grant): boolean {
  return grants
    .inScope(scope)
    .some((one) => one.roleTitle === roleTitle && isDeepStrictEqual(one.rules, rules));
}

/** Lists the API calls that a ServiceAccount's bindings add to the defaults. The verb `use` is only for admission. */
function nonDefaultPermissions({ bySubject }: Permissions, known: Known): ResourceAttributes[] {
  return bySubject
    .flatMap(({ forApi }) => forApi.flatMap(permissionsInGrant))
    .filter((one) => one.verb !== 'use' && !isUseless(one, known) && !isDefault(one));
}

/** Whether a ServiceAccount had permissions of its own, and is left with no usable part of any. */
function keepsNothing(had: Permissions, has: Permissions, known: Known): boolean {
  const before = nonDefaultPermissions(had, known);
  const hadUnseen = had.bySubject.some(({ forApi }) => forApi.some(({ unreadRole }) => unreadRole));
  // If one of its old roles could not be read, the loss is certain only if no role at all is left.
  if (hadUnseen) return !has.apiGrant;
  const after = nonDefaultPermissions(has, known);
  // An old permission may still be allowed whole, or a new one may be a part of an old one.
  const keepsAny = before.some(has.allows) || after.some(had.allows);
  return before.length > 0 && !keepsAny;
}

/** Whether one permission is a part of a wider one. */
function isPartOf(part: ResourceAttributes, whole: ResourceAttributes): boolean {
  const isInScope = !scopeOf(whole) || scopeOf(whole) === scopeOf(part);
  return isInScope && rulesAllow([asRule(whole)], part);
}

function asRule(permission: ResourceAttributes): Rule {
  if ('path' in permission) return { verbs: [permission.verb], nonResourceURLs: [permission.path] };
  const { verb, group, name } = permission;
  return {
    verbs: [verb],
    apiGroups: [group],
    resources: [resourceInRule(permission)],
    resourceNames: name ? [name] : [],
  };
}
