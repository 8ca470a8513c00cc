import { CODES, type Code } from '../../../diagnosis/catalogue/catalogue.ts';
import { MINUTE, SECOND } from '../../../lib/time.ts';
import type { LoggedError, Subject } from '../observation.ts';
import type { Candidate } from './analyzer.ts';
import { isFromLastCronRun, isTimeout, likeliestCode } from './pod-reports.ts';

/** How a workload that works can come to log an error. One that is not listed always means a failure. */
type Tolerance =
  /** Now and then, as when an apiserver restarts. It is a failure if it recurs. */
  | 'now-and-then'
  /** For a moment, as when a token is being replaced. It is a failure until it stops. */
  | 'briefly'
  /** In the course of its work, as a controller does of an optional CRD. It is a failure if the container crashes. */
  | 'routinely';

const TOLERANCES: Partial<Record<Code, Tolerance>> = {
  'dns-failed': 'now-and-then',
  'connection-refused': 'now-and-then',
  'connection-timeout': 'now-and-then',
  'network-unreachable': 'now-and-then',
  'idle-connection-dropped': 'now-and-then',
  'tls-timeout': 'now-and-then',
  'tls-reset': 'now-and-then',
  'response-timeout': 'now-and-then',
  throttled: 'now-and-then',
  'apiserver-error': 'now-and-then',
  'apiserver-not-ready': 'now-and-then',
  'connection-reset': 'now-and-then',
  'token-rejected': 'briefly',
  'webhook-failed': 'briefly',
  'kubelet-failed': 'briefly',
  'resource-unknown': 'routinely',
  'quota-exhausted': 'routinely',
  'watch-expired': 'routinely',
  'aggregated-api-unavailable': 'routinely',
};

/** The apiserver itself gives these reasons. So the workload has reached it, and a look from inside adds nothing. */
export const STATED_BY_APISERVER: Code[] = [
  'webhook-failed',
  'admission-refused',
  'kubelet-failed',
  'watch-expired',
  'quota-exhausted',
  'storage-full',
  'permission-denied',
  'resource-unknown',
  'aggregated-api-unavailable',
];

/** The errors that a workload can log because of whatever kubereach finds in its pod. */
export const SYMPTOMS: Code[] = CODES.filter((code) => !STATED_BY_APISERVER.includes(code));

/** Errors that are further apart than this belong to separate outages. */
const APART_MS = 3 * MINUTE;
const MIN_SILENCE_MS = 45 * SECOND;
const MAX_SILENCE_MS = 2 * MINUTE;
/** All informers log one short outage at the same moment, so errors must be spread over this time to count. */
const SPREAD_MS = 10 * SECOND;
const REPEATS = 3;
const COMEBACKS = 2;

/** Every occurrence of one kind of error in a pod's logs. */
export interface ErrorSeries {
  latest: LoggedError;
  /** Oldest first. */
  times: number[];
}

type Severity = Candidate['severity'];

/** Says how severe a logged error is, or nothing if it is old or came and went. That depends most on how its run went. */
export function severityOf(subject: Subject, series: ErrorSeries): Severity | undefined {
  const { latest } = series;
  if (!latest.isRecent) return undefined;
  if (latest.run === 'running') return severityWhileRunning(series);
  if (latest.run === 'crashed') return severityAfterCrash(series);
  // The run is over. Only a CronJob will have another, which is likely to meet the error too.
  if (isFromLastCronRun(subject, latest)) return 'doubt';
  return hasPassed(series) ? undefined : 'warning';
}

/** Rates an error of a running container. It is a failure unless it was transient, is routine, or has stopped. */
function severityWhileRunning(series: ErrorSeries): Severity | undefined {
  const { latest } = series;
  const { ready } = latest.container;
  if (ready && hasPassed(series)) return isPeriodic(series) ? 'doubt' : undefined;
  if (isRoutine(latest)) return keepsRecurring(series) && !isOnlyMentioned(latest) ? 'doubt' : 'warning';
  if (ready && hasFallenSilent(series)) return 'warning';
  // At the level debug, a program also writes about errors that it has not met.
  return latest.level === 'debug' && isOnlyMentioned(latest) ? 'doubt' : 'failure';
}

/** An error before a crash is taken for its cause, unless the program evidently got past it. */
function severityAfterCrash(series: ErrorSeries): Severity | undefined {
  const { latest } = series;
  const hadPassed = toleranceOf(latest) === 'now-and-then' && latest.ageMs >= MAX_SILENCE_MS;
  if (hadPassed) return isPeriodic(series) ? 'doubt' : undefined;
  return wentOnBeforeCrash(latest) ? 'doubt' : 'failure';
}

/** Whether a run logged an error once and then did other work before it crashed, so that the error may not be the cause. */
export function wentOnBeforeCrash({ times, fromInformer, ageMs, endsInOtherError }: LoggedError): boolean {
  // A stack trace or a usage text is many lines too, but it follows the error within a second.
  const didOtherWork = endsInOtherError && ageMs > SECOND;
  return times.length === 1 && !fromInformer && didOtherWork;
}

/** Whether an error has not recurred for two minutes, and is not that of a slow poller between two polls. */
export function hasFallenSilent(series: ErrorSeries): boolean {
  const { ageMs, isRecent } = series.latest;
  const isBetweenPolls = isRecent && isPeriodic(series);
  return ageMs > MAX_SILENCE_MS && !isBetweenPolls;
}

/** Whether a healthy container logged an error only at the level info or debug. An informer's errors matter at any level. */
export function isOnlyMentioned({ level, fromInformer, run, container }: LoggedError): boolean {
  const isHealthy = run === 'over' || (run === 'running' && container.ready);
  return isHealthy && (level === 'info' || level === 'debug') && !fromInformer;
}

/** Says how a healthy workload can come to log this error, if it can. */
function toleranceOf({ causes: [cause] }: LoggedError): Tolerance | undefined {
  if (!cause) return undefined;
  // A healthy controller may apply its tenants' objects, which a webhook or an admission policy can refuse.
  const mayBeForTenant = [undefined, 'webhook', 'policy'].includes(cause.variant);
  if (cause.code === 'admission-refused' && mayBeForTenant) return 'routinely';
  if (cause.code === 'webhook-failed' && cause.variant === 'slow') return 'now-and-then';
  return TOLERANCES[cause.code];
}

/** Whether healthy workloads meet this error as they work. That includes a reset, after which a client reopens its watch. */
function isRoutine(error: LoggedError): boolean {
  return toleranceOf(error) === 'routinely' || likeliestCode(error) === 'connection-reset';
}

/** Whether an error was only transient: healthy workloads log this kind too, and it has stopped or is rare. */
function hasPassed(series: ErrorSeries): boolean {
  const tolerance = toleranceOf(series.latest);
  if (tolerance === 'now-and-then') return !keepsRecurring(series);
  return tolerance === 'briefly' && hasStopped(series);
}

/** Whether an error is still being logged, and has either been repeated over some time or lasted two minutes. */
export function keepsRecurring(series: ErrorSeries): boolean {
  if (hasStopped(series)) return false;
  const { count, lastedMs } = latestOutage(series.times);
  if (lastedMs >= MAX_SILENCE_MS) return true;
  // A timeout has already lasted for a while when it is logged.
  return count >= REPEATS && (lastedMs >= SPREAD_MS || isTimeout(series.latest));
}

/** Whether an error has come back after a silence twice in an hour, as in a slow retry loop, and its run is not over. */
export function isPeriodic({ times, latest }: ErrorSeries): boolean {
  const lastHour = times.filter((time) => latest.at - time < 60 * MINUTE);
  const gapsMs = lastHour.map((time, index) => time - (lastHour[index - 1] ?? time));
  const comebacks = gapsMs.filter((gapMs) => gapMs > MAX_SILENCE_MS).length;
  return latest.run !== 'over' && comebacks >= COMEBACKS;
}

/** Whether an error has not recurred for as long as it had lasted. The wait is 45 seconds at least and two minutes at most. */
function hasStopped({ times, latest }: ErrorSeries): boolean {
  const { lastedMs } = latestOutage(times);
  return latest.ageMs > Math.min(Math.max(lastedMs, MIN_SILENCE_MS), MAX_SILENCE_MS);
}

/** Counts the errors since the last gap of over three minutes, and measures the time from their first to their last. */
function latestOutage(times: number[]): { count: number; lastedMs: number } {
  // The first error of all always starts an outage, since its gap is measured from the time 0.
  const start = times.findLastIndex((time, index) => time - (times[index - 1] ?? 0) > APART_MS);
  return { count: times.length - start, lastedMs: (times.at(-1) ?? 0) - (times[start] ?? 0) };
}
