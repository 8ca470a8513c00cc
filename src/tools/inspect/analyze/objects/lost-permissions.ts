import { isDeepStrictEqual } from 'node:util';
import { describePermissions } from '../../../../agent/permissions/grant.ts';
import { parseRequirement, type Requirement, requiredOf } from '../../../../agent/permissions/requirement.ts';
import { type Known, resolveRequirements } from '../../../../agent/permissions/resolve.ts';
import { fault, isFault } from '../../../../diagnosis/fault.ts';
import { listed } from '../../../../lib/words.ts';
import { allContainers, isKubereachContainer, type Workload } from '../../../manifests/workload.ts';
import type { Unread } from '../../objects.ts';
import type { Subject } from '../../observation.ts';
import { type Difference, differenceOf } from '../../rbac/difference.ts';
import { type Permissions, permissionsOf } from '../../rbac/grants.ts';
import { knownResources } from '../../rbac/served.ts';
import { type Candidate, failure, warning } from '../analyzer.ts';

const MOST_LISTED = 30;

/** Finds the permissions that a change takes away. If it may take all, hidden bindings leave the question open. */
export function lostPermissions(before: Subject, after: Subject): { candidate?: Candidate; unread?: Unread } {
  const canDiffer = before.account !== after.account || after.change?.changesRbac;
  if (before.excluded || after.excluded || !canDiffer) return {};
  const [had, has] = [permissionsOf(before.objects, before), permissionsOf(after.objects, after)];
  const known = knownResources(after.cluster);
  const difference = differenceOf(had, has, known);
  const lines = describeDifference(difference);
  if (lines.length === 0) return {};

  const vital = difference.keepsNothing
    ? 'its ServiceAccount would keep none of its permissions'
    : describeRequired(after, had, has, known);
  const unseen = has.bySubject.flatMap(({ withUnreadRole }) => withUnreadRole.slice(0, 3));
  const roles = listed(
    unseen.map(({ roleTitle }) => `the ${roleTitle}`),
    3,
  );
  const [hidden] = has.unread;
  const isSure = Boolean(vital) && !roles && !hidden;
  const evidence = [
    vital && !roles && (hidden ? `by the bindings that you may see, ${vital}` : vital),
    ...lines.slice(0, MOST_LISTED),
    lines.length > MOST_LISTED && `And ${lines.length - MOST_LISTED} more.`,
    roles && `Some may still come from ${roles}, whose rules were not seen.`,
  ];
  const isOnlyNarrowed = difference.lost.length + difference.unseenRoles.length === 0;
  const variant = isSure ? 'would-break' : isOnlyNarrowed ? 'narrowed' : 'may-break';
  const found = fault('rights-lost', evidence, { variant, likely: true });
  return {
    candidate: isSure ? failure(found) : warning(found),
    unread: vital && hidden ? { ...hidden, isEssential: true } : undefined,
  };
}

function describeDifference({ lost, narrowed, unseenRoles }: Difference): string[] {
  const [from, to] = [narrowed.map(({ from }) => from), narrowed.flatMap(({ to }) => to)];
  return [
    ...describePermissions(lost).map((permission) => `it could no longer ${permission}`),
    ...unseenRoles.map((title) => `it could no longer do what the ${title} allows`),
    ...describePermissions(from).map((permission) => `its permission to ${permission} would be narrowed`),
    ...describePermissions(to).map((permission) => `It could still ${permission}.`),
  ];
}

/** Describes the permissions that the workload is said to require, and would lose. */
function describeRequired(
  after: Subject,
  had: Permissions,
  has: Permissions,
  known: Known,
): string | undefined {
  const requirements = requiredOf(after, [...after.requirements, ...ownRequirements(after.workload)]);
  const resolution = resolveRequirements(requirements, after.namespace, known);
  const lost = isFault(resolution)
    ? []
    : resolution.needs.filter((one) => had.allows(one) && !has.allows(one));
  return lost.length > 0
    ? `it requires permissions that it would lose: ${listed(describePermissions(lost))}`
    : undefined;
}

/** Returns what a workload's own kubereach containers newly require after a change. */
export function requirementsAfter(before: Workload | undefined, after: Workload): Requirement[] {
  const required = before ? ownRequirements(before) : [];
  return ownRequirements(after).filter((one) => !required.some((other) => isDeepStrictEqual(one, other)));
}

/** Returns what the annotation kubereach/require and the arguments of kubereach's containers require. */
function ownRequirements({ metadata, spec }: Workload): Requirement[] {
  const args = allContainers(spec)
    .filter(isKubereachContainer)
    .flatMap((container) => container.args ?? []);
  const fromArgs = args.flatMap((arg, index) =>
    args[index - 1] === '--require' ? arg : (/^--require=(.*)/.exec(arg)?.[1] ?? []),
  );
  const annotated = metadata.annotations?.['kubereach/require']?.split(/[;\n]/) ?? [];
  return [...annotated, ...fromArgs].flatMap((rule) => parseRequirement(rule.trim()) ?? []);
}
