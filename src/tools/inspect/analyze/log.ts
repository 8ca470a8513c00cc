import type { Code } from '../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, fault, withEvidence } from '../../../diagnosis/fault.ts';
import { command, type FixStep } from '../../../diagnosis/fix.ts';
import { grouped } from '../../../lib/maps.ts';
import { listed } from '../../../lib/words.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import type { LoggedError, PodLogs, Subject } from '../observation.ts';
import { inspectCommand, lookInside } from './advice.ts';
import { type Analysis, type Candidate, checked, doubt, notChecked, skipped } from './analyzer.ts';
import { whyNotThePod } from './client-fault.ts';
import { askCluster } from './confirm.ts';
import {
  type ErrorSeries,
  isPeriodic,
  keepsRecurring,
  STATED_BY_APISERVER,
  severityOf,
} from './error-kinds.ts';
import { serviceAddress } from './objects/service.ts';
import { containerOf, ownDenials, successFromInside } from './pod-reports.ts';

const MAX_FINDINGS = 3;

type Cause = LoggedError['causes'][number];

/** Finds the causes of the API errors in a pod's logs. Denials that name a permission are left to that analyzer. */
export function analyzeLog(subject: Subject): Analysis | undefined {
  const { pod, logs, isNamed, settings } = subject;
  if (!pod) return undefined;
  if (!logs) return isNamed && settings.logs !== 'all' ? skipped('left out by --logs') : undefined;
  const { extents, unread, errors } = logs;
  if (extents.length === 0) return unread.length > 0 ? notChecked(...unread) : undefined;

  const read = `the last ${listed(extents)}`;
  const found = seriesIn(subject, logs).flatMap((series) => candidateFor(subject, series) ?? []);
  const candidates = [
    ...found.filter(({ severity }) => severity === 'failure'),
    ...found.filter(({ severity }) => severity !== 'failure'),
  ]
    .slice(0, MAX_FINDINGS)
    .map((candidate) => ({ ...candidate, fault: withEvidence(candidate.fault, [`Read: ${read}.`]) }));
  const standing = candidates.length > 0 ? 'an API error' : 'no other API error that still stands';
  const analysis = checked(`${errors.length > 0 ? standing : 'no API error'} in ${read}`, ...candidates);
  return { ...analysis, unread, isSkipped: unread.length > 0 && candidates.length === 0 };
}

/** Groups the workload's own errors by their likeliest cause. The series that was logged last comes first. */
function seriesIn(subject: Subject, { errors }: PodLogs): ErrorSeries[] {
  const own = errors.filter((error) => isOwnError(subject, error)).map((error) => tracedBack(subject, error));
  const groups = grouped(own.toReversed(), ({ causes, facts, vague, key }) =>
    vague ? key : `${causes[0]?.code} ${facts.name}`,
  );
  return [...groups.values()].map((group) => ({
    latest: group[0],
    times: group.flatMap(({ times }) => times).sort((a, b) => a - b),
  }));
}

/** Whether an error is this analyzer's to explain. That leaves out most denials. */
function isOwnError(subject: Subject, error: LoggedError): boolean {
  const [cause] = error.causes;
  if (cause?.code !== 'permission-denied' || (cause.variant && error.denials.length === 0)) return true;
  if (subject.logs?.errors.some((other) => ownDenials(subject, other).length > 0)) return false;
  if (error.denials.length === 0) return true;
  // Gateways log the denials of other users. With a kubeconfig, though, that user may be the workload itself.
  return error.run === 'crashed' && kubeconfigOf(containerOf(subject, error)) !== undefined;
}

/** Gives an error the causes of the error that led to it, where the log has one. */
function tracedBack(subject: Subject, error: LoggedError): LoggedError {
  const code = error.causes[0]?.code;
  // Dropped packets end an old connection too. Only a new one that works shows that idleness did it.
  if (code === 'idle-connection-dropped' && !successFromInside(subject))
    return { ...error, causes: [{ code: 'connection-timeout' }, ...error.causes] };
  const origin = subject.logs?.errors.find(
    (other) => other.container === error.container && leadsTo(other, code),
  );
  if (!origin) return error;
  const { causes, evidence, facts, proxy } = origin;
  return { ...error, causes, evidence, facts, proxy };
}

/** Go clients complain once of a bad CA file, and then of an unknown authority. kubectl blames the server for a dead proxy. */
function leadsTo({ causes: [cause], proxy, isRecent }: LoggedError, code: Code | undefined): boolean {
  if (code === 'ca-mismatch') return cause?.code === 'ca-missing' || cause?.code === 'ca-invalid';
  return Boolean(proxy) && isRecent && (code === 'connection-refused' || code === 'connection-timeout');
}

function candidateFor(subject: Subject, series: ErrorSeries): Candidate | undefined {
  const { latest } = series;
  if (latest.vague) return unexplained(subject, series);
  const severity = severityOf(series, subject.owner.kind === 'CronJob');
  if (!severity || hasSidecarSeenItPass(subject, latest)) return undefined;

  const answers = latest.causes.map((cause) => ({ cause, answer: askCluster(cause.code, subject, latest) }));
  const confirmed = answers.map(({ answer }) => answer).find((answer) => typeof answer === 'object');
  const possible = answers.filter(({ answer }) => answer !== 'ruled-out').map(({ cause }) => cause);
  const found = confirmed
    ? { basis: 'held' as const, ...confirmed, evidence: [latest.evidence, ...confirmed.evidence] }
    : likeliestFault(subject, series, possible);
  if (!found) return undefined;
  // A full quota or a missing kind stops a workload that goes on asking for it.
  const isProven = confirmed && !confirmed.likely && confirmed.basis !== 'said' && latest.run !== 'over';
  const isFailure = isProven && (confirmed.code !== 'resource-unknown' || latest.fromInformer);
  const codes = confirmed ? [confirmed.code] : possible.map(({ code }) => code);
  const facts = { container: latest.container.name, ...found.facts };
  return { fault: { ...found, facts }, severity: isFailure ? 'failure' : severity, symptomOf: codes };
}

/** Whether the sidecar has reached the apiserver since a connection error was logged. */
function hasSidecarSeenItPass(subject: Subject, { causes, at }: LoggedError): boolean {
  const success = successFromInside(subject);
  const isStated = causes.some(({ code }) => STATED_BY_APISERVER.includes(code));
  return success !== undefined && success === subject.logs?.sidecar && at < success.since && !isStated;
}

/** Reports an error that names Kubernetes but no cause, if it crashed the container or keeps recurring. */
function unexplained(subject: Subject, series: ErrorSeries): Candidate | undefined {
  const { latest, times } = series;
  const { run, container, level, causes } = latest;
  const isLastRun =
    run === 'crashed' || (subject.owner.kind === 'CronJob' && Boolean(container.state?.terminated));
  const isRoutine = container.ready && (level === 'info' || level === 'debug');
  const counts =
    isLastRun || (run === 'running' && !isRoutine && (keepsRecurring(series) || isPeriodic(series)));
  if (!latest.isRecent || !counts) return undefined;
  const evidence = [
    latest.evidence,
    times.length > 1 && `The log has ${times.length} errors of this kind.`,
    causes.length > 0 && `It can mean ${listed([...new Set(causes.map(({ code }) => code))])}.`,
  ];
  const fix = lookInside(subject, container);
  return doubt(fault('api-errors-logged', evidence, { facts: { container: container.name }, fix }));
}

/** Makes a fault of the likeliest cause that the cluster has not ruled out. */
function likeliestFault(
  subject: Subject,
  { latest, times }: ErrorSeries,
  possible: Cause[],
): Fault | undefined {
  const inProgram = possible.find(({ code }) => code === 'client-fault');
  const podIsRight = inProgram && whyNotThePod(subject, latest);
  const cause = podIsRight ? inProgram : possible.find((one) => one !== inProgram);
  if (!cause) return undefined;

  const others = [...new Set(possible.map(({ code }) => code))].filter((code) => code !== cause.code);
  const success = !STATED_BY_APISERVER.includes(cause.code) && successFromInside(subject);
  const evidence = [
    latest.evidence,
    podIsRight,
    success && `Yet ${success.container} gets through on a new connection.`,
    times.length > 1 && `The log has ${times.length} errors of this kind.`,
    !podIsRight && others.length > 0 && { tentative: `The same error can also mean ${listed(others)}.` },
  ];
  const facts = { ...serviceAddress(subject.objects), ...latest.facts };
  return withEvidence(
    { ...cause, evidence: [], facts, ...stepsFor(subject, latest, cause) } as Fault,
    evidence,
  );
}

/** Returns the steps for a cause that only the log points to. Unless its fix is easy to undo, a closer look comes first. */
function stepsFor(subject: Subject, error: LoggedError, cause: Cause): Pick<Fault, 'fix' | 'nextStep'> {
  if (cause.code === 'permission-denied' && !cause.variant && error.denials.length === 0)
    return { nextStep: askForPermission(subject) };
  if (STATED_BY_APISERVER.includes(cause.code)) return {};
  if (cause.code === 'client-fault')
    return { fix: lookInside(subject, error.container, 'To confirm it from inside the pod') };
  const look = lookInside(subject, error.container);
  if (error.proxy) return { nextStep: [bypassProxy(error), ...look] };
  return look.length > 0 ? { nextStep: look } : {};
}

function askForPermission(subject: Subject): FixStep[] {
  return [
    `The error names no permission. Name the call that failed, such as "list pods", to get the Role that ${subject.account} needs:`,
    command`${inspectCommand(subject)} --require 'VERB RESOURCE'`,
  ];
}

function bypassProxy({ proxy, facts }: LoggedError): string {
  return `Add ${facts.host ?? "the kubernetes Service's address"} to NO_PROXY in the container's env, or else repair the proxy at ${proxy}.`;
}
