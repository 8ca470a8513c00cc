import { type Fault, fault, withEvidence } from '../../../diagnosis/fault.ts';
import { command, type FixStep } from '../../../diagnosis/fix.ts';
import { grouped } from '../../../lib/maps.ts';
import { listed } from '../../../lib/words.ts';
import type { LoggedError, Subject } from '../observation.ts';
import { inspectCommand, lookInside } from './advice.ts';
import {
  type Analysis,
  bySeverity,
  type Candidate,
  checked,
  doubt,
  notChecked,
  skipped,
} from './analyzer.ts';
import { evidenceOfCorrectSetup, findWrongPort } from './client-fault.ts';
import { askCluster } from './confirm.ts';
import { isAboutAnotherUser, isCoveredByPermissions } from './denials.ts';
import {
  type ErrorSeries,
  isOnlyMentioned,
  isPeriodic,
  keepsRecurring,
  STATED_BY_APISERVER,
  severityOf,
} from './error-kinds.ts';
import { isBlocked } from './node.ts';
import { serviceAddress } from './objects/service.ts';
import { isFromLastCronRun, likeliestCode, sidecarReport, successFromInside } from './pod-reports.ts';

const MAX_FINDINGS = 3;

type Cause = LoggedError['causes'][number];

/** Finds the causes of the API errors in a pod's logs. Denials that name a permission are left to `analyzePermissions`. */
export function analyzeLog(subject: Subject): Analysis | undefined {
  const { pod, logs, isNamed, settings } = subject;
  if (!pod) return undefined;
  // Only a user who named this workload is told that --logs left its log out.
  if (!logs) return isNamed && settings.logs !== 'all' ? skipped('left out by --logs') : undefined;
  const { extents, unread, errors } = logs;
  if (extents.length === 0) return unread.length > 0 ? notChecked(...unread) : undefined;

  const read = `the last ${listed(extents)}`;
  const candidates = worstCandidates(subject, errors).map((candidate) => ({
    ...candidate,
    fault: withEvidence(candidate.fault, [`Read: ${read}.`]),
  }));
  const analysis = checked(`${describeOutcome(errors, candidates)} in ${read}`, ...candidates);
  return { ...analysis, unread, isSkipped: unread.length > 0 && candidates.length === 0 };
}

/** Sums up the logs for the check's row. Errors without a candidate have passed, or belong to another check. */
function describeOutcome(errors: LoggedError[], candidates: Candidate[]): string {
  if (errors.length === 0) return 'no API error';
  return candidates.length > 0 ? 'an API error' : 'no other API error that still stands';
}

/** Returns a candidate for each of the few worst kinds of error: the most severe first, and then the latest. */
function worstCandidates(subject: Subject, errors: LoggedError[]): Candidate[] {
  const relevant = errors.filter(
    (error) => !isCoveredByPermissions(subject, error) && !isAboutAnotherUser(subject, error),
  );
  const all = groupIntoSeries(relevant.map((error) => withCorrectedCauses(subject, error)));
  const specific = all.filter(({ latest }) => !latest.vague).map((series) => candidateFor(subject, series));
  const vague = all.filter((series) => series.latest.vague && isWorrying(subject, series));
  return [...specific, doubtWithoutCause(subject, vague)]
    .filter((candidate) => candidate !== undefined)
    .sort(bySeverity)
    .slice(0, MAX_FINDINGS);
}

/** Groups errors, given oldest first, by their likeliest cause. The series that was logged last comes first. */
function groupIntoSeries(errors: LoggedError[]): ErrorSeries[] {
  return [...grouped(errors.toReversed(), kindOfError).values()].map((newestFirst) => ({
    latest: newestFirst[0],
    times: newestFirst.flatMap(({ times }) => times).sort((a, b) => a - b),
  }));
}

/** Returns a key that is the same for errors with one cause. An error with no known cause is keyed by its words. */
function kindOfError(error: LoggedError): string {
  return error.vague ? error.key : `${likeliestCode(error)} ${error.facts.name}`;
}

/** Corrects an error whose words mislead. */
function withCorrectedCauses(subject: Subject, error: LoggedError): LoggedError {
  return asTimeoutIfNotIdle(subject, error) ?? withCausesOfOrigin(subject, error) ?? error;
}

/** Treats a dropped idle connection as a timeout, unless new connections are known to work. A firewall gives the same error. */
function asTimeoutIfNotIdle(subject: Subject, error: LoggedError): LoggedError | undefined {
  if (likeliestCode(error) !== 'idle-connection-dropped' || successFromInside(subject)) return undefined;
  return { ...error, causes: [{ code: 'connection-timeout' }, ...error.causes] };
}

/** Gives an error the causes of another in the same container's log, if that one brought it about. */
function withCausesOfOrigin({ logs }: Subject, error: LoggedError): LoggedError | undefined {
  const origin = logs?.errors.find((other) => other.container === error.container && leadsTo(other, error));
  if (!origin) return undefined;
  const { causes, evidence, facts, proxy } = origin;
  return { ...error, causes, evidence, facts, proxy };
}

/** Whether one error is known to bring about another. */
function leadsTo(origin: LoggedError, consequence: LoggedError): boolean {
  const [from, to] = [likeliestCode(origin), likeliestCode(consequence)];
  // Go clients complain once of a bad CA file, and from then on of an unknown authority.
  if (to === 'ca-mismatch') return from === 'ca-missing' || from === 'ca-invalid';
  // kubectl names a dead proxy once, and then blames the server.
  const namesDeadProxy = Boolean(origin.proxy) && origin.isRecent;
  return namesDeadProxy && (to === 'connection-refused' || to === 'connection-timeout');
}

/** Finds the cause of a series of errors: one that the cluster confirms, or else the likeliest that it does not rule out. */
function candidateFor(subject: Subject, series: ErrorSeries): Candidate | undefined {
  const { latest } = series;
  const severity = severityOf(subject, series);
  if (!severity || hasSidecarSeenItPass(subject, latest)) return undefined;

  const { confirmed, possible } = askCluster(subject, latest);
  if (confirmed) return confirmedCandidate(confirmed, latest, severity);

  // A connection that fails for no known reason may simply go to the wrong port.
  const wrongPort = isBlocked(possible[0]) ? findWrongPort(subject, latest) : undefined;
  const found = wrongPort ?? likeliestFault(subject, series, possible);
  if (!found) return doubtIfStillRecurring(subject, series);
  return { fault: inContainer(found, latest), severity, symptomOf: possible.map(({ code }) => code) };
}

/** Reports an error that keeps recurring although all its causes were ruled out. The report then suggests none of them. */
function doubtIfStillRecurring(subject: Subject, series: ErrorSeries): Candidate | undefined {
  if (!keepsRecurring(series) || isOnlyMentioned(series.latest)) return undefined;
  return doubtWithoutCause(subject, [{ ...series, latest: { ...series.latest, causes: [] } }]);
}

/** Reports a logged error whose cause the cluster confirms. It is raised to a failure if that cause is certain and does harm. */
function confirmedCandidate(
  confirmed: Fault,
  error: LoggedError,
  severity: Candidate['severity'],
): Candidate {
  const { basis = 'held', likely, code, evidence } = confirmed;
  const isShownByCluster = basis !== 'said' && !likely;
  // Controllers probe for optional CRDs, so a missing kind does harm only if an informer watches it.
  const isOptionalKind = code === 'resource-unknown' && !error.fromInformer;
  const doesHarm = error.run !== 'over' && !isOptionalKind;
  return {
    fault: inContainer({ ...confirmed, basis, evidence: [error.evidence, ...evidence] }, error),
    severity: isShownByCluster && doesHarm ? 'failure' : severity,
    symptomOf: [code],
  };
}

/** Adds the container that logged an error to a fault's facts. */
function inContainer(found: Fault, { container }: LoggedError): Fault {
  return { ...found, facts: { container: container.name, ...found.facts } };
}

/** Whether the sidecar has reached the apiserver since a connection error was logged, which shows that the error is over. */
function hasSidecarSeenItPass(subject: Subject, { causes, at }: LoggedError): boolean {
  const isConnectionError = !causes.some(({ code }) => STATED_BY_APISERVER.includes(code));
  const report = sidecarReport(subject);
  if (!report || report.cause) return false;
  return isConnectionError && at < report.since;
}

/** Makes one finding of the errors that name Kubernetes but no cause. It quotes the latest few. */
function doubtWithoutCause(subject: Subject, [series, ...others]: ErrorSeries[]): Candidate | undefined {
  if (!series) return undefined;
  const { latest, times } = series;
  const { container, causes } = latest;
  const evidence = [
    latest.evidence,
    times.length > 1 && `The log has ${times.length} errors of this kind.`,
    causes.length > 0 && `It can mean ${listed([...new Set(causes.map(({ code }) => code))])}.`,
    ...others.slice(0, MAX_FINDINGS - 1).map((other) => other.latest.evidence),
  ];
  const fix = lookInside(subject, container);
  return doubt(fault('api-errors-logged', evidence, { facts: { container: container.name }, fix }));
}

/** Whether an error with no known cause is worth reporting: it ended a run, or a running container keeps logging it. */
function isWorrying(subject: Subject, series: ErrorSeries): boolean {
  const { isRecent, run } = series.latest;
  if (!isRecent) return false;
  if (run === 'crashed' || isFromLastCronRun(subject, series.latest)) return true;
  return run === 'running' && (keepsRecurring(series) || isPeriodic(series));
}

/**
 * Makes a fault of the likeliest cause that the cluster has not ruled out. The program itself is blamed, before
 * any other cause, only if its pod is shown to be set up correctly.
 */
function likeliestFault(subject: Subject, series: ErrorSeries, possible: Cause[]): Fault | undefined {
  const clientFault = possible.find(({ code }) => code === 'client-fault');
  const correctSetup = clientFault && evidenceOfCorrectSetup(subject, series.latest);
  if (clientFault && correctSetup) return faultFromLog(subject, series, clientFault, correctSetup);

  const cause = possible.find((one) => one !== clientFault);
  if (!cause) return undefined;
  const otherCodes = [...new Set(possible.map(({ code }) => code))].filter((code) => code !== cause.code);
  const alternatives = otherCodes.length > 0 && {
    tentative: `The same error can also mean ${listed(otherCodes)}.`,
  };
  return withEvidence(faultFromLog(subject, series, cause), [alternatives]);
}

/** Makes the fault for a cause that only the log points to. `support` is any further evidence for it. */
function faultFromLog(
  subject: Subject,
  { latest, times }: ErrorSeries,
  cause: Cause,
  support?: string,
): Fault {
  const evidence = [
    latest.evidence,
    support,
    describeContradiction(subject, cause),
    times.length > 1 && `The log has ${times.length} errors of this kind.`,
  ];
  const facts = { ...serviceAddress(subject.objects), ...latest.facts };
  const { fix, nextStep } = stepsFor(subject, latest, cause);
  const found = fault(cause.code, evidence, { facts, fix, nextStep });
  return { ...found, variant: cause.variant } as Fault;
}

/** Notes that kubereach connects from the same pod, if that casts doubt on the cause. It does not for DNS or an apiserver's refusal. */
function describeContradiction(subject: Subject, { code }: Cause): string | undefined {
  if (STATED_BY_APISERVER.includes(code) || code === 'dns-failed') return undefined;
  const success = successFromInside(subject);
  return success && `Yet ${success.container} gets through on a new connection.`;
}

/**
 * Returns the steps for a cause that only the log points to. A `fix` follows the catalogue's fix.
 * A `nextStep` replaces it, where the cause should be confirmed before anything is changed.
 */
function stepsFor(subject: Subject, error: LoggedError, cause: Cause): Pick<Fault, 'fix' | 'nextStep'> {
  const isUnnamedDenial = cause.code === 'permission-denied' && !cause.variant && error.denials.length === 0;
  if (isUnnamedDenial) return { nextStep: askForPermission(subject) };
  // What the apiserver itself has stated needs no confirming.
  if (STATED_BY_APISERVER.includes(cause.code)) return {};
  if (cause.code === 'client-fault')
    return { fix: lookInside(subject, error.container, 'To confirm it from inside the pod') };
  const look = lookInside(subject, error.container);
  if (error.proxy) {
    const host = error.facts.host ?? "the kubernetes Service's address";
    const bypass = `Add ${host} to NO_PROXY in the container's env, or else repair the proxy at ${error.proxy}.`;
    const restart =
      'If you change a ConfigMap or Secret, restart the pod, since it reads its variables only once.';
    return { nextStep: [bypass, restart, ...look] };
  }
  return look.length > 0 ? { nextStep: look } : {};
}

function askForPermission(subject: Subject): FixStep[] {
  return [
    `The error names no permission. Name the call that failed, such as "list pods", to get the Role that ${subject.account} needs:`,
    command`${inspectCommand(subject)} --require 'VERB RESOURCE'`,
  ];
}
