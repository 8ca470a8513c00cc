import { describePermission } from '../../../agent/permissions/requirement.ts';
import { resolveRequirements } from '../../../agent/permissions/resolve.ts';
import { isFault } from '../../../diagnosis/fault.ts';
import { firstOfEach } from '../../../lib/maps.ts';
import type { Denial } from '../../log-errors/denials.ts';
import { permissionsFor } from '../../log-errors/verb-sets.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import { isUnread } from '../objects.ts';
import type { LoggedError, Subject } from '../observation.ts';
import { ownRequirements } from '../own-requirements.ts';
import { permissionsOf } from '../rbac/grants.ts';
import { knownResources } from '../rbac/served.ts';
import { bySeverity, type Candidate } from './analyzer.ts';
import { hasFallenSilent, isOnlyMentioned, wentOnBeforeCrash } from './error-kinds.ts';
import { isServiceAccountSeen } from './objects/service-account.ts';
import { containerOf, isFromLastCronRun, likeliestCode, ownDenials } from './pod-reports.ts';

const MAX_DENIALS = 100;

/** A permission that the pod says it was denied, and how much that weighs if it is still missing. */
export interface ReportedDenial extends Denial {
  evidence: string;
  /** It was denied just now, so it counts even if no review can confirm it. */
  isRecent: boolean;
  severity: Candidate['severity'];
  /** It ended a run, so granting it does not by itself put the workload right. */
  needsAnotherRun?: boolean;
}

/** Returns the permissions that the pod was denied, or that it requires and seems to lack. The most severe come first. */
export function reportedDenials(subject: Subject): ReportedDenial[] {
  const logged = (subject.logs?.errors ?? []).toReversed().flatMap((error) => deniedInLog(subject, error));
  const all = [...deniedToKubereach(subject), ...logged, ...requiredButUnbound(subject)].sort(bySeverity);
  return firstOfEach(all, ({ need }) => describePermission(need)).slice(0, MAX_DENIALS);
}

/** Returns the denials in a logged error that are about the pod's own ServiceAccount. */
function deniedInLog(subject: Subject, error: LoggedError): ReportedDenial[] {
  const own = ownDenials(subject, error);
  const { evidence, isRecent } = error;
  const severity = severityOfDenial(subject, error);
  const needsAnotherRun = error.run === 'crashed' && severity === 'failure';
  return error.denials
    .filter(({ need }) => own.includes(need))
    .flatMap((denial) => (subject.change ? withNextDenials(denial, error) : denial))
    .map((denial) => ({ ...denial, evidence, isRecent, severity, needsAnotherRun }));
}

/**
 * Adds the denials that an informer or a leader election would meet next. A change that grants only the first does
 * not fix the workload. Without a change, the log itself shows the next one within seconds.
 */
function withNextDenials(denial: Denial, { fromInformer }: LoggedError): Denial[] {
  const needsAll = fromInformer || denial.during === 'leader-election';
  return needsAll ? permissionsFor(denial).map((need) => ({ ...denial, need })) : [denial];
}

/** Says how severe a denial is. It is a failure unless the workload shows that it can do without the permission. */
function severityOfDenial(subject: Subject, error: LoggedError): Candidate['severity'] {
  if (isOnlyMentioned(error)) return 'warning';
  // A CronJob's next run will be denied again, but its last run has not shown that this does harm.
  if (error.run === 'over') return isFromLastCronRun(subject, error) ? 'doubt' : 'warning';
  // If one run of a crash loop has got past this denial, the next will too.
  const isSurvived = subject.logs?.errors.some((one) => one.key === error.key && wentOnBeforeCrash(one));
  if (isSurvived && error.times.length === 1) return 'doubt';
  if (error.run === 'crashed' || !error.container.ready) return 'failure';
  // Programs try for an optional feature as they start, and warn once if they may not have it.
  const hasWarnedOnce = error.level === 'warning' && !error.fromInformer && error.times.length === 1;
  return hasWarnedOnce || hasFallenSilent({ latest: error, times: error.times }) ? 'warning' : 'failure';
}

/** Returns the permissions that kubereach's init container or sidecar requires and reports as denied. */
function deniedToKubereach({ logs }: Subject): ReportedDenial[] {
  return [logs?.initContainer, logs?.sidecar].flatMap((report) => {
    if (!report || isUnread(report) || report.cause?.code !== 'permission-denied') return [];
    const evidence = `${report.container} requires that.`;
    const severity = report.hasFailedOpen ? 'warning' : 'failure';
    const needs = report.cause.permissions ?? [];
    return needs.map(
      (need): ReportedDenial => ({ need, evidence, severity, isRequired: true, isRecent: true }),
    );
  });
}

/**
 * Returns the permissions that kubereach's containers in this pod require and no binding grants. They would block the
 * next pod, but are only a warning: the present pod has started, or other files may grant them.
 */
function requiredButUnbound(subject: Subject): ReportedDenial[] {
  // With --with or --without, `lostPermissions` reports these instead.
  if (subject.change) return [];
  const requirements = ownRequirements(subject.workload);
  if (requirements.length === 0) return [];
  // Files show which bindings apply only if they hold the ServiceAccount, and its namespace is known.
  if (!isServiceAccountSeen(subject) || subject.owner.controller?.origin?.isNamespaceAssumed) return [];
  const resolution = resolveRequirements(requirements, subject.namespace, knownResources(subject));
  if (isFault(resolution)) return [];
  const { allows } = permissionsOf(subject.objects, subject);
  const evidence = "kubereach's options in this pod require that.";
  return resolution.needs
    .filter((need) => !allows(need))
    .map((need) => ({ need, evidence, severity: 'warning', isRequired: true, isRecent: false }));
}

/** Whether an error is a denial that `analyzePermissions` reports, or a bare 403 beside a recent one of those. */
export function isCoveredByPermissions(subject: Subject, error: LoggedError): boolean {
  const [cause] = error.causes;
  if (cause?.code !== 'permission-denied') return false;
  if (error.denials.length > 0) return ownDenials(subject, error).length > 0;
  // A variant that names no permission, such as an authorizer's veto, has a fix of its own.
  if (cause.variant) return false;
  return (subject.logs?.errors ?? []).some((one) => one.isRecent && ownDenials(subject, one).length > 0);
}

/** Whether a denial names only other users, as in a gateway's log. */
export function isAboutAnotherUser(subject: Subject, error: LoggedError): boolean {
  if (likeliestCode(error) !== 'permission-denied') return false;
  const namesOnlyOthers = error.denials.length > 0 && ownDenials(subject, error).length === 0;
  // With a kubeconfig the workload has another user name, so a denial that it crashed on is taken to be its own.
  const mayBeOwnUser = error.run === 'crashed' && kubeconfigOf(containerOf(subject, error)) !== undefined;
  return namesOnlyOthers && !mayBeOwnUser;
}
