import { CODES, type Code, SECTIONS } from '../../../diagnosis/catalogue/catalogue.ts';
import { MINUTE, SECOND } from '../../../lib/time.ts';
import type { LoggedError } from '../observation.ts';
import type { Candidate } from './analyzer.ts';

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
export const MAX_SILENCE_MS = 2 * MINUTE;
/** All informers log one short outage at the same moment, so errors must be spread over this time to count. */
const SPREAD_MS = 10 * SECOND;
const REPEATS = 3;

/** Every occurrence of one kind of error in a pod's logs. */
export interface ErrorSeries {
  latest: LoggedError;
  /** Oldest first. */
  times: number[];
}

/** Says how much a logged error weighs. It returns nothing for one that has passed. */
export function severityOf(series: ErrorSeries, isCronJob: boolean): Candidate['severity'] | undefined {
  const { latest } = series;
  if (!latest.isRecent) return undefined;
  const tolerance = toleranceOf(latest);
  const isTransient = tolerance === 'now-and-then' || tolerance === 'briefly';
  if (isTransient && !goesOn(series, tolerance)) return isPeriodic(series) ? 'doubt' : undefined;

  if (latest.run === 'over') {
    // A CronJob's next run is likely to meet what its last one did, although that succeeded.
    const isLastRunOfCronJob = isCronJob && latest.container.state?.terminated;
    return isLastRunOfCronJob ? 'doubt' : 'warning';
  }
  const isSurvivable = tolerance === 'routinely' ? latest.run !== 'crashed' : isOnlyAWarning(latest);
  if (!isSurvivable) return 'failure';
  return keepsRecurring(series) ? 'doubt' : 'warning';
}

/** Says how a healthy workload can come to log this error, if it can. */
function toleranceOf({ causes: [cause] }: LoggedError): Tolerance | undefined {
  // A webhook or a policy refuses what a controller applies for its tenants. The others refuse its own pods.
  if (cause?.code === 'admission-refused' && [undefined, 'webhook', 'policy'].includes(cause.variant))
    return 'routinely';
  if (cause?.code === 'webhook-failed' && cause.variant === 'slow') return 'now-and-then';
  return cause && TOLERANCES[cause.code];
}

/** Whether the error is one that kubereach's own checks only warn of, or a cut watch, which clients open again. */
function isOnlyAWarning({ causes: [cause], run }: LoggedError): boolean {
  if (cause?.code === 'connection-reset') return run !== 'crashed';
  return cause !== undefined && Object.hasOwn(SECTIONS.Warnings, cause.code);
}

/** Whether an error that healthy workloads log too shows that this one is not healthy. */
function goesOn(series: ErrorSeries, tolerance: Tolerance): boolean {
  const { run, ageMs, container } = series.latest;
  if (run === 'crashed') return tolerance === 'briefly' || ageMs < MAX_SILENCE_MS;
  if (run === 'running' && !container.ready) return true;
  return tolerance === 'briefly' ? !hasStopped(series) : keepsRecurring(series);
}

/** Whether an error has been logged several times over some time, and has not stopped. */
export function keepsRecurring(series: ErrorSeries): boolean {
  const { count, lastedMs } = latestOutage(series.times);
  // A timeout has already lasted for a while when it is logged.
  const isSpread = lastedMs >= SPREAD_MS || Boolean(series.latest.causes[0]?.code.endsWith('-timeout'));
  return !hasStopped(series) && ((count >= REPEATS && isSpread) || lastedMs >= MAX_SILENCE_MS);
}

/** Whether an error has come back several times in the last hour, as that of a slow retry loop does. */
export function isPeriodic({ times, latest }: ErrorSeries): boolean {
  const lastHour = times.filter((time) => latest.at - time < 60 * MINUTE);
  const returns = lastHour.filter((time, index) => time - (lastHour[index - 1] ?? time) > MAX_SILENCE_MS);
  return latest.run !== 'over' && returns.length >= REPEATS;
}

/** Whether the log has been silent for as long as the error lasted, but 45 seconds at least and two minutes at most. */
function hasStopped({ times, latest }: ErrorSeries): boolean {
  const { lastedMs } = latestOutage(times);
  return latest.ageMs > Math.min(Math.max(lastedMs, MIN_SILENCE_MS), MAX_SILENCE_MS);
}

/** Measures the errors since the last long gap. */
function latestOutage(times: number[]): { count: number; lastedMs: number } {
  const start = times.findLastIndex((time, index) => time - (times[index - 1] ?? 0) > APART_MS);
  return { count: times.length - start, lastedMs: (times.at(-1) ?? 0) - (times[start] ?? 0) };
}
