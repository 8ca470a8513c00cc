import { MINUTE, SECOND, span } from '../../../lib/time.ts';
import { plural } from '../../../lib/words.ts';
import { levelOf } from '../../log-errors/level.ts';
import { readLogErrors } from '../../log-errors/log.ts';
import { isUnread, type Unread } from '../objects.ts';
import type { ContainerStatus, LoggedError, Observation, Pod, PodLogs } from '../observation.ts';
import { hasOutlastedCrash, hasSucceeded, isTroubled } from '../pods.ts';
import type { Connection } from './connection.ts';
import { fetchLiveLog, fetchLog, type Log, stampedLines, timeOfLastLine } from './logs.ts';

/** An error that was last logged longer ago than this has stopped. */
const RECENT_MS = 5 * MINUTE;
/** A sweep reads this much of a healthy container's log, so that it sees a slow retry loop fail three times. */
const SWEPT_MS = 3 * RECENT_MS;
const LINES_OF_OTHER_WORK = 20;

/** A pod whose logs are being read. */
export interface Reading extends Observation {
  pod: Pod;
  connection: Connection;
  /** Every address by which the log may name the apiserver. */
  addresses: string[];
}

export type ContainerLogs = Pick<PodLogs, 'errors' | 'extents' | 'unread'>;
type LogText = Pick<Log, 'text' | 'readAt'>;

/** One run of a container. */
interface Run {
  container: ContainerStatus;
  isPrevious: boolean;
  outcome: LoggedError['run'];
  /** Present if the run has ended, and the container has not recovered in a later run. */
  end?: { finishedAt?: string };
  /** If its log cannot be read, the workload is undetermined. */
  mustBeRead: boolean;
}

/**
 * Finds the errors in the logs of a container's present and previous run, or else in its termination message.
 * A sweep reads many logs, so of a healthy container it reads only the last minutes of the present run.
 */
export async function readContainer(reading: Reading, container: ContainerStatus): Promise<ContainerLogs> {
  const { connection, pod, addresses, isNamed, now } = reading;
  const { name, state, lastState, restartCount } = container;
  const isHealthyInSweep = Boolean(state?.running) && !isNamed && !isTroubled(container, now);
  const query = { container: name, sinceSeconds: isHealthyInSweep ? SWEPT_MS / SECOND : undefined };
  const fetchCurrent = state?.running ? fetchLiveLog : fetchLog;
  const current = await fetchCurrent(connection, pod, query);
  const runs = [readRun(presentRun(container), current, addresses)];

  const hasPreviousRun = restartCount > 0 || lastState?.terminated;
  if (hasPreviousRun && !isHealthyInSweep) {
    const previous = await fetchLog(connection, pod, { container: name, previous: true });
    // While a container waits to be restarted, both its logs are those of the run that ended.
    const isSameRun = !isUnread(previous) && !isUnread(current) && previous.text === current.text;
    if (!isSameRun) runs.push(readRun(previousRun(container, now), previous, addresses));
  }
  const errors = runs.flatMap((run) => run.errors);
  return {
    errors: errors.length > 0 ? errors : errorsInTerminationMessage(reading, container),
    extents: runs.flatMap(({ extents }) => extents),
    unread: runs.flatMap(({ unread }) => unread),
  };
}

/** Describes the run that a container is in or, if it is not running, the one that ended last. */
function presentRun(container: ContainerStatus): Run {
  const { state, lastState } = container;
  const run = { container, isPrevious: false, mustBeRead: true };
  if (state?.running) return { ...run, outcome: 'running' };
  const end = state?.terminated ?? lastState?.terminated ?? {};
  return { ...run, outcome: hasSucceeded(container) ? 'over' : 'crashed', end };
}

/** Describes a container's previous run. It is `over`, and no longer matters, if the container has since recovered. */
function previousRun(container: ContainerStatus, now: number): Run {
  const run = { container, isPrevious: true };
  if (hasOutlastedCrash(container, now) || hasSucceeded(container))
    return { ...run, outcome: 'over', mustBeRead: false };
  // The node may have deleted this log. That matters only if the container runs again, as its new log lacks the crash.
  const mustBeRead = Boolean(container.state?.running);
  return { ...run, outcome: 'crashed', end: container.lastState?.terminated ?? {}, mustBeRead };
}

/** Finds the errors in the log of one run, and says how much of it was read. */
function readRun(run: Run, log: Log | Unread, addresses: string[]): ContainerLogs {
  if (isUnread(log)) return { errors: [], extents: [], unread: run.mustBeRead ? [log] : [] };
  const { name } = run.container;
  const lines = plural(log.lines, log.isCut ? 'older line' : 'line');
  const gap = run.mustBeRead && describeGap(run, log);
  return {
    errors: errorsIn(run, log, addresses),
    extents: [run.isPrevious ? `${lines} of ${name}'s previous run` : `${lines} of ${name}`],
    unread: gap ? [{ unread: gap, isLog: true }] : [],
  };
}

/** Says why a log that was fetched may still lack recent errors. */
function describeGap({ container: { name }, outcome }: Run, log: Log): string | undefined {
  if (log.isCut) return `the newest lines of ${name} were not read, since they are too long`;
  if (outcome === 'running' && log.isBrief)
    return `${name} logs so much that less than a minute of it was read`;
  return undefined;
}

/** Finds errors in a container's termination message. Some programs write their last error only there. */
function errorsInTerminationMessage({ addresses, now }: Reading, container: ContainerStatus): LoggedError[] {
  const { name, state, lastState } = container;
  const { message, finishedAt = '' } = state?.terminated ?? lastState?.terminated ?? {};
  if (!message || !isTroubled(container, now)) return [];
  const run = state?.running ? previousRun(container, now) : presentRun(container);
  // The message has no timestamps, so it is dated at the container's end, or now if that is unknown.
  const log = { text: message, readAt: Date.parse(finishedAt) || now };
  const errors = errorsIn(run, log, addresses);
  return errors.map((error) => ({ ...error, evidence: `${name} ended with: ${error.quote}` }));
}

/** Finds the errors in a run's log, and says when each was last logged and whether that is recent. */
function errorsIn(run: Run, log: LogText, addresses: string[]): LoggedError[] {
  const { container, outcome } = run;
  const where = run.isPrevious ? ', in its previous run' : '';
  // Ages count back from the end of the run, so that the error behind a crash stays recent however long ago it was.
  const runEnd = endOfRun(run, log);
  return readLogErrors(log.text, addresses).map((error) => {
    // A line with no timestamp counts as written when the log was read.
    const times = error.times.map((time) => (Number.isNaN(time) ? log.readAt : time));
    const at = times.at(-1) ?? log.readAt;
    const ageMs = runEnd - at;
    const isRecent = ageMs < RECENT_MS;
    // The user is told how long ago it really was.
    const ago = span(Math.max(SECOND, log.readAt - at));
    const evidence = `${container.name} logged ${ago} ago${where}: ${error.quote}`;
    const endsInOtherError = outcome === 'crashed' && isWorkThatEndsInError(log.text.slice(error.endsAt));
    return { ...error, times, at, container, evidence, run: outcome, endsInOtherError, ageMs, isRecent };
  });
}

/** Whether the rest of a log is many lines, of which the last is an error. An orderly shutdown does not end in one. */
function isWorkThatEndsInError(rest: string): boolean {
  const lines = stampedLines({ text: rest, readAt: 0 });
  return lines.length >= LINES_OF_OTHER_WORK && levelOf(lines.at(-1)?.text ?? '') === 'error';
}

/** Returns when a run ended, by its status or else by its last line. With no known end, returns when the log was read. */
function endOfRun({ end }: Run, { text, readAt }: LogText): number {
  if (!end) return readAt;
  const knownTimes = [Date.parse(end.finishedAt ?? ''), timeOfLastLine(text)].filter(Boolean);
  return knownTimes[0] ?? readAt;
}
