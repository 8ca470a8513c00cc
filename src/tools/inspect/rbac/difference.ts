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

/** Many workloads share a ServiceAccount, so each is compared only once. */
export const differenceOf = memoized(computeDifference);

/** Works out what a ServiceAccount loses, from the permissions that it `had` before a change and `has` after it. */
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

/** Returns the grants that a change removes or edits. `had` and `has` list the ServiceAccount and its groups in the same order. */
function grantsThatNoLongerHold(had: Permissions, has: Permissions): Grant[] {
  return had.bySubject.flatMap((before, index) =>
    removedOrEditedGrants(before, has.bySubject[index] as SubjectGrants),
  );
}

/** Pairs each removed permission with the narrower ones that are left of it, such as `get pods` of `* pods`. */
function withRemainingParts(
  removed: ResourceAttributes[],
  kept: ResourceAttributes[],
): Difference['narrowed'] {
  const actionOf = (one: ResourceAttributes): string =>
    `${one.verb} ${'path' in one ? one.path : one.resource}`;
  const byAction = grouped(kept, actionOf);
  return removed.map((whole) => {
    // Without a wildcard, only a permission with the same verb and resource can be a part of it.
    const candidates = actionOf(whole).includes('*') ? kept : (byAction.get(actionOf(whole)) ?? []);
    return { removed: whole, remaining: candidates.filter((one) => isPartOf(one, whole)) };
  });
}

/** Returns the grants that a change removes from a subject or edits. It is memoized because many workloads share a group. */
const removedOrEditedGrants = memoized((before: SubjectGrants, after: SubjectGrants): Grant[] =>
  before.grants.filter((grant) => !hasSameGrant(after, grant)).slice(0, MOST_COMPARED),
);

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
  const hadUnreadRole = had.bySubject.some(({ forApi }) => forApi.some(({ unreadRole }) => unreadRole));
  // If one of its old roles could not be read, the loss is certain only if no role at all is left.
  if (hadUnreadRole) return !has.apiGrant;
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
