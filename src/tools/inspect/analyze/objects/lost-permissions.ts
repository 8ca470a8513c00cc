import { describePermissions } from '../../../../agent/permissions/grant.ts';
import { requiredOf } from '../../../../agent/permissions/requirement.ts';
import { resolveRequirements } from '../../../../agent/permissions/resolve.ts';
import { fault, isFault } from '../../../../diagnosis/fault.ts';
import { usernameOf } from '../../../../kube/rbac.ts';
import { listed } from '../../../../lib/words.ts';
import type { Unread } from '../../objects.ts';
import type { Subject } from '../../observation.ts';
import { ownRequirements } from '../../own-requirements.ts';
import { type Difference, differenceOf } from '../../rbac/difference.ts';
import { type Grant, isAllowed, type Permissions, permissionsOf, SubjectGrants } from '../../rbac/grants.ts';
import { knownResources } from '../../rbac/served.ts';
import { type Candidate, failure, warning } from '../analyzer.ts';
import type { Side } from '../comparison.ts';

const MOST_LISTED = 30;

/** The finding of a loss, and what could not be read but would settle whether it is fatal. */
interface Loss {
  candidate?: Candidate;
  unread?: Unread;
}

/** Finds the permissions that a change takes away. */
export function lostPermissions(before: Side, after: Side): Loss {
  if (before.subject.excluded || after.subject.excluded) return {};
  const changesServiceAccount = usernameOf(before.subject) !== usernameOf(after.subject);
  if (!changesServiceAccount && !after.subject.change?.changesRbac) return {};
  const newPermissions = permissionsOf(after.subject.objects, after.subject);
  const oldPermissions = permissionsToKeep(before.subject, after.subject, newPermissions);
  const difference = differenceOf(oldPermissions, newPermissions, knownResources(after.subject));
  const { lost, narrowed, unseenRoles, keepsNothing } = difference;
  if (lost.length + narrowed.length + unseenRoles.length === 0) return {};

  // If the change fixes a denial, the old permissions were the wrong ones, so losing them all may be harmless.
  const fixesDenial = failsByDenial(before) && !failsByDenial(after);
  const whyFatal =
    keepsNothing && !fixesDenial
      ? 'its ServiceAccount would keep none of its permissions'
      : describeLostRequirements(after.subject, oldPermissions, newPermissions);
  return lossOf(difference, newPermissions, whyFatal);
}

/** Returns a workload's old permissions. If it moves, those in its own namespace are needed in the new one instead. */
function permissionsToKeep(before: Subject, after: Subject, has: Permissions): Permissions {
  const had = permissionsOf(before.objects, before);
  if (before.namespace === after.namespace) return had;
  const stillWorksInOldNamespace = has.own.grants.some(({ scope }) => scope === before.namespace);
  if (stillWorksInOldNamespace) return had;
  const move = (grant: Grant): Grant =>
    grant.scope === before.namespace ? { ...grant, scope: after.namespace } : grant;
  const bySubject = had.bySubject.map(({ grants }) => new SubjectGrants(grants.map(move)));
  return { ...had, bySubject, allows: (permission) => isAllowed(bySubject, permission) };
}

function failsByDenial({ candidates }: Side): boolean {
  return candidates.some((one) => one.severity === 'failure' && one.fault.code === 'permission-denied');
}

/** Reports lost permissions. They are a failure if `whyFatal` is given and no unread role or binding may make up for them. */
function lossOf(difference: Difference, remaining: Permissions, whyFatal: string | undefined): Loss {
  const losses = describeLosses(difference);
  const unreadRoles = describeUnreadRoles(remaining);
  const [unreadBindings] = remaining.unread;
  // Only those bindings could show whether the loss is really fatal, so the answer cannot do without them.
  const unread = whyFatal && unreadBindings ? { ...unreadBindings, isEssential: true } : undefined;
  const asWarning = (evidence: string[]): Loss => ({ candidate: lossWarning(difference, evidence), unread });

  if (unreadRoles)
    return asWarning([...losses, `Some may still come from ${unreadRoles}, whose rules were not seen.`]);
  if (!whyFatal) return asWarning(losses);
  if (unreadBindings) return asWarning([`by the bindings that you may see, ${whyFatal}`, ...losses]);
  const found = fault('rights-lost', [whyFatal, ...losses], { variant: 'would-break', likely: true });
  return { candidate: failure(found) };
}

function lossWarning({ lost, unseenRoles }: Difference, evidence: string[]): Candidate {
  const isOnlyNarrowed = lost.length + unseenRoles.length === 0;
  const variant = isOnlyNarrowed ? 'narrowed' : 'may-break';
  return warning(fault('rights-lost', evidence, { variant, likely: true }));
}

/** Names a few of the ServiceAccount's roles whose rules could not be read. The text is empty if there are none. */
function describeUnreadRoles({ bySubject }: Permissions): string {
  const grants = bySubject.flatMap(({ withUnreadRole }) => withUnreadRole.slice(0, 3));
  return listed([...new Set(grants.map(({ roleTitle }) => `the ${roleTitle}`))], 3);
}

/** Lists what is lost, what is narrowed and what remains of that. A long list is cut short. */
function describeLosses({ lost, narrowed, unseenRoles }: Difference): string[] {
  const wider = narrowed.map(({ removed }) => removed);
  const remaining = narrowed.flatMap(({ remaining }) => remaining);
  const lines = [
    ...describePermissions(lost).map((permission) => `it could no longer ${permission}`),
    ...unseenRoles.map((title) => `it could no longer do what the ${title} allows`),
    ...describePermissions(wider).map((permission) => `its permission to ${permission} would be narrowed`),
    ...describePermissions(remaining).map((permission) => `It could still ${permission}.`),
  ];
  if (lines.length <= MOST_LISTED) return lines;
  return [...lines.slice(0, MOST_LISTED), `And ${lines.length - MOST_LISTED} more.`];
}

/** Names the permissions that a workload is said to require and would lose, if there are any. */
function describeLostRequirements(after: Subject, had: Permissions, has: Permissions): string | undefined {
  const requirements = requiredOf(after, [...after.requirements, ...ownRequirements(after.workload)]);
  const resolution = resolveRequirements(requirements, after.namespace, knownResources(after));
  if (isFault(resolution)) return undefined;
  const lost = resolution.needs.filter((one) => had.allows(one) && !has.allows(one));
  if (lost.length === 0) return undefined;
  return `it requires permissions that it would lose: ${listed(describePermissions(lost))}`;
}
