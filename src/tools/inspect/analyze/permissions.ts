import { describePermissions, mayNot } from '../../../agent/permissions/grant.ts';
import {
  describePermission,
  distinct,
  type Requirement,
  requiredOf,
} from '../../../agent/permissions/requirement.ts';
import { resolveRequirements } from '../../../agent/permissions/resolve.ts';
import { describeGranted, type PermissionReview } from '../../../agent/permissions/review.ts';
import { type Basis, type Fault, fault, isFault, withEvidence } from '../../../diagnosis/fault.ts';
import type { FixStep } from '../../../diagnosis/fix.ts';
import { passed, warningsOf } from '../../../diagnosis/outcome.ts';
import { type ResourceAttributes, resourceInRule, scopeOf, usernameOf } from '../../../kube/rbac.ts';
import { UsageError } from '../../../lib/errors.ts';
import { listed } from '../../../lib/words.ts';
import { grantForDenials } from '../../log-errors/grant.ts';
import { isUnread, type Unread } from '../objects.ts';
import type { Subject } from '../observation.ts';
import { type Grant, permissionsOf } from '../rbac/grants.ts';
import { nearMisses, unusedServiceAccount } from '../rbac/near-misses.ts';
import { knownResources } from '../rbac/served.ts';
import { inspectCommand } from './advice.ts';
import { type Analysis, type Candidate, checked, doubt, failed, skipped, warning } from './analyzer.ts';
import { type ReportedDenial, reportedDenials } from './denials.ts';

const MAX_QUOTES = 3;

/** What a review of some permissions has shown. */
interface Review {
  missing: ResourceAttributes[];
  /** The review's own finding. Unless something is `missing`, it says that a requirement is invalid. */
  finding?: Fault;
  /** Says what is granted, if all of it is. */
  granted?: string;
  warnings: Fault[];
  /** Why the review gave no answer. */
  unread?: Unread;
}

/** Checks the permissions that are required, and those that the pod says it was denied, so that one Role fixes all. */
export function analyzePermissions(subject: Subject): Analysis | undefined {
  const denials = reportedDenials(subject);
  if (subject.requirements.length === 0 && denials.length === 0) return undefined;
  const required = review(subject, subject.requirements);
  // A requirement is invalid if it names an unknown resource, for example.
  if (required.finding && required.missing.length === 0) return failed(required.finding);

  const ofDenials = review(subject, denials.map(asRequirement));
  const unfixed = stillDenied(subject, denials, ofDenials);
  // Only the review of what the user requires is essential to the answer.
  const unread: Unread[] = [];
  if (required.unread) unread.push({ ...required.unread, isEssential: true });
  if (ofDenials.unread) unread.push(ofDenials.unread);
  // A missing requirement is always a failure. Denials come with the most severe first.
  const severity = required.missing.length > 0 ? 'failure' : unfixed[0]?.severity;
  if (severity === undefined) return nothingMissing(required, unread, grantedSince(subject, denials));

  const found = vetoFault(required, ofDenials, unfixed) ?? denialFault(subject, required, ofDenials, unfixed);
  const analysis = checked('a permission that it asked for is still missing', { fault: found, severity });
  return { ...analysis, unread };
}

/** Makes the result for a check that found no permission missing. It gets a tick only if every review was answered. */
function nothingMissing(required: Review, unread: Unread[], stale: Candidate | undefined): Analysis {
  const warnings = required.warnings.map((one) => warning(one));
  if (unread[0]) return { ...skipped(`skipped: ${unread[0].unread}`, ...warnings), unread };
  return checked(required.granted || 'what it was denied earlier has been granted', stale, ...warnings);
}

/** Reports a pod that crashed on a denial and has not recovered yet. It is called only once every denied permission is granted. */
function grantedSince({ pod }: Subject, denials: ReportedDenial[]): Candidate | undefined {
  const needs = denials.filter(({ needsAnotherRun }) => needsAnotherRun).map(({ need }) => need);
  if (!pod || needs.length === 0) return undefined;
  const evidence = `its last run was not allowed to ${listed(describePermissions(needs), 3)}, which has been granted since`;
  return doubt(fault('pod-not-running', [evidence], { variant: 'granted-since' }));
}

/**
 * Finds out which of these permissions the ServiceAccount lacks. It asks the apiserver where it can.
 * For files, or a change to RBAC, it reads the bindings instead, because the apiserver knows nothing of those.
 */
function review(subject: Subject, requirements: Requirement[]): Review {
  if (requirements.length === 0) return { missing: [], warnings: [] };
  const { cluster, change } = subject;
  const result =
    cluster && !change?.changesRbac
      ? cluster.review(subject, requirements)
      : reviewFromBindings(subject, requirements);
  if (isUnread(result)) return { missing: [], warnings: [], unread: result };
  const { outcome, missing } = result;
  const warnings = warningsOf(outcome);
  return isFault(outcome)
    ? { missing, warnings, finding: outcome }
    : { missing, warnings, granted: outcome.detail };
}

function asRequirement({ need }: ReportedDenial): Requirement {
  if ('path' in need) return { verbs: [need.verb], resource: need.path };
  const { verb, group, name, namespace } = need;
  return { verbs: [verb], resource: resourceInRule(need), groups: [group], name, namespace };
}

/** Keeps the denials that have not been fixed since. Without a review, it keeps the recent ones that no binding grants. */
function stillDenied(subject: Subject, denials: ReportedDenial[], ofDenials: Review): ReportedDenial[] {
  if (ofDenials.unread) {
    const permissions = permissionsOf(subject.objects, subject);
    return denials.filter(({ need, isRecent }) => isRecent && !permissions.allows(need));
  }
  const missing = new Set(ofDenials.missing.map((need) => describePermission(need)));
  return denials.filter(({ need }) => missing.has(describePermission(need)));
}

/** Works out what is missing from roles and bindings alone. It gives no answer if one that was not read may grant it. */
function reviewFromBindings(subject: Subject, requirements: Requirement[]): PermissionReview | Unread {
  const { objects, cluster, namespace } = subject;
  const required = requiredOf(subject, requirements);
  const resolution = resolveRequirements(required, namespace, knownResources(subject));
  if (isFault(resolution)) return { outcome: resolution, missing: [] };
  const [ambiguous] = resolution.unresolved;
  if (ambiguous)
    throw new UsageError(
      `--require: there is no cluster to resolve "${ambiguous}"; write it as PLURAL.GROUP`,
    );

  const permissions = permissionsOf(objects, subject);
  const missing = resolution.needs.filter((need) => !permissions.allows(need));
  if (missing.length === 0) return { outcome: passed(describeGranted(resolution.needs)), missing };
  const unread = permissions.unread[0] ?? unseenRole(subject, missing);
  if (unread) return unread;
  const evidence = `Only ${cluster ? 'roles and bindings' : 'the bindings in these files'} were read.`;
  return { outcome: fault('permission-denied', [evidence], { basis: 'held', likely: true }), missing };
}

/** Finds a bound role that was not read, and so may grant what seems missing. */
function unseenRole(subject: Subject, missing: ResourceAttributes[]): Unread | undefined {
  // A ClusterRole that is not in the files is usually built in, such as view.
  const mayExist = ({ roleRef, unreadRole }: Grant): boolean =>
    roleRef.kind === 'ClusterRole' || !unreadRole?.isAbsent;
  const isInScope = ({ scope }: Grant): boolean => missing.every((need) => !scope || scopeOf(need) === scope);
  const { bySubject } = permissionsOf(subject.objects, subject);
  const grants = bySubject.flatMap(({ withUnreadRole }) => withUnreadRole);
  const grant = grants.find((one) => mayExist(one) && isInScope(one));
  const why = subject.cluster ? 'could not be read' : 'is not in the files';
  return grant && { unread: `it depends on the ${grant.roleTitle}, which ${why}` };
}

/** Returns a review's finding if an authorizer vetoes a permission. No Role helps against that. */
function vetoFault(required: Review, ofDenials: Review, denials: ReportedDenial[]): Fault | undefined {
  const veto = [required.finding, ofDenials.finding].find((finding) => finding?.variant === 'by-authorizer');
  if (!veto) return undefined;
  // The veto's fix grants the other missing permissions. It is kept only if the user requires some of them.
  const fix = required.missing.length > 0 ? veto.fix : [];
  return withEvidence({ ...veto, basis: basisOf(required), fix }, quotesOf(denials));
}

/** Makes one fault, with one Role to paste, of the required permissions that are missing and the denials that still hold. */
function denialFault(
  subject: Subject,
  required: Review,
  ofDenials: Review,
  denials: ReportedDenial[],
): Fault {
  const missing = distinct([...required.missing, ...denials.map(({ need }) => need)]);
  // `reviewFromBindings` marks its finding as `likely`, and says why. The apiserver's answer is certain.
  const uncertain = [required.finding, ofDenials.finding].find((finding) => finding?.likely);
  const unread = required.unread ?? ofDenials.unread;
  const evidence = [
    ...mayNot(missing, usernameOf(subject)),
    ...(uncertain?.evidence ?? []),
    ...nearMisses(subject, missing),
    ...quotesOf(denials),
    unread && `Whether that still holds is unknown: ${unread.unread}.`,
  ];
  const found = fault('permission-denied', evidence, {
    variant: subject.account === 'default' ? 'default-account' : undefined,
    basis: basisOf(required),
    likely: uncertain !== undefined,
    permissions: missing,
    fix: grantSteps(subject, required.missing, denials),
  });
  return withUnusedAccount(subject, found);
}

/** Says what a denial rests on. If no permission that the user requires is missing, only a log has `said` that one is needed. */
function basisOf(required: Review): Basis {
  return required.finding ? (required.finding.basis ?? 'tried') : 'said';
}

function quotesOf(denials: ReportedDenial[]): string[] {
  return [...new Set(denials.map(({ evidence }) => evidence))].slice(0, MAX_QUOTES);
}

/** Returns the steps that give the ServiceAccount what is required and what it was denied. */
function grantSteps(subject: Subject, required: ResourceAttributes[], denials: ReportedDenial[]): FixStep[] {
  const { namespace, cluster } = subject;
  const discovery = cluster && denials.length > 0 ? knownResources(subject) : undefined;
  const username = usernameOf(subject);
  const command = inspectCommand(subject);
  return grantForDenials(denials, { username, namespace, required, discovery, command }).steps;
}

/** Names an unused ServiceAccount that has the missing permissions, before the grant to `default` is offered. */
function withUnusedAccount(subject: Subject, denied: Fault): Fault {
  const name = unusedServiceAccount(subject, denied.permissions ?? []);
  if (!name) return denied;
  const nextStep = [
    `Set serviceAccountName: ${name} in the pod's spec.`,
    `Only if that ServiceAccount is not meant for this workload, grant what is missing to default. Every pod in ${subject.namespace} that runs as default then has it.`,
  ];
  const evidence = `The ServiceAccount ${name} has these permissions, and no workload uses it.`;
  return withEvidence({ ...denied, nextStep }, [evidence]);
}
