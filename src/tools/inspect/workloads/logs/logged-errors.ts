import { MINUTE, SECOND, span } from '../../../../lib/time.ts';
import { plural } from '../../../../lib/words.ts';
import { errorsInLog } from '../../../log-errors/log.ts';
import type { RecognizedError } from '../../../log-errors/read.ts';
import { entryAround } from '../../../log-errors/text.ts';
import { serviceAccountNameOf } from '../../../manifests/workload.ts';
import type { Unknown } from '../../sources/source.ts';
import type { Entry } from '../list.ts';
import { type ContainerStatus, hasSucceeded, isTroubled, uptimeMs } from '../pod-status.ts';
import { fetchLog, fetchRecent, isBrief, type Kubelets, type Log } from './fetch.ts';

/** An error that was last logged longer ago than this has stopped. */
const FRESH_MS = 5 * MINUTE;
/** A container that has been ready this long has got over what ended its previous run. */
const RECOVERED_MS = MINUTE;

/** An error about the apiserver, and where and when the workload logged it. */
export interface Mention extends RecognizedError {
  container: ContainerStatus;
  /** What was recognised of it, with its origin, ready to be evidence. */
  quote: string;
  at: number;
  /** How long before now it was logged or, in a run that crashed, before the crash. */
  ageMs: number;
  fresh: boolean;
  /** How the run that logged it stands: it goes on, it ended badly and no later one does better, or it is over. */
  run: 'running' | 'crashed' | 'over';
}

export interface Logged {
  /** The account of the pod that wrote the logs. */
  account: string;
  /** Oldest first. */
  errors: Mention[];
  /** How much was read, of each log. */
  read: string[];
  unread: Unknown[];
}

/** Of a pod that is well and was not named, only the last minutes are read. */
export async function readErrors(
  cluster: Kubelets,
  entry: Entry,
  containers: ContainerStatus[],
  addresses: string[],
  named: boolean,
): Promise<Logged> {
  const logged: Logged = {
    account: serviceAccountNameOf(entry.workload.spec),
    errors: [],
    read: [],
    unread: [],
  };
  for (const container of containers) {
    const isWell = !isTroubled(container);
    const isGlance = isWell && !named;
    const { name, state, lastState } = container;
    const errors: Mention[] = [];
    let current: string | undefined;
    const hasPrevious = !isGlance && (container.restartCount || lastState?.terminated);
    for (const previous of hasPrevious ? [false, true] : [false]) {
      const isRunning = !previous && Boolean(state?.running);
      const query = { container: name, previous, sinceSeconds: isGlance ? FRESH_MS / SECOND : undefined };
      const log = await (isRunning ? fetchRecent : fetchLog)(cluster, entry, query);
      const gap = 'unknown' in log ? log : gapIn(log, name, isRunning);
      // The node may have deleted the log of an earlier run. That is missed only if the run was the latest to end badly.
      if (gap && !(previous && (isWell || !state?.running))) logged.unread.push(gap);
      // While a container waits to be restarted, both its logs are those of the run that ended.
      if ('unknown' in log || log.text === current) continue;
      current = log.text;
      logged.read.push(
        `${plural(log.lines, log.isCut ? 'older line' : 'line')} of ${name}${previous ? "'s previous run" : ''}`,
      );
      errors.push(...mentionsIn(log, container, previous, addresses));
    }
    // Some programs write their last words only to the termination message.
    const text = !isWell && errors.length === 0 && (state?.terminated ?? lastState?.terminated)?.message;
    const readAt = endOf(container, false) || Date.now();
    const last = text ? mentionsIn({ text, readAt }, container, Boolean(state?.running), addresses) : [];
    logged.errors = logged.errors.concat(
      errors,
      last.map((one) => ({ ...one, quote: one.quote.replace(/ logged .*?: /, ' ended with: ') })),
    );
  }
  return { ...logged, errors: logged.errors.sort((a, b) => a.at - b.at) };
}

function gapIn(log: Log, container: string, isRunning: boolean): Unknown | undefined {
  if (log.isCut)
    return { unknown: `the newest lines of ${container} were not read, since they are too long` };
  return isRunning && isBrief(log)
    ? { unknown: `${container} logs so much that less than a minute of it was read` }
    : undefined;
}

function mentionsIn(
  log: Pick<Log, 'text' | 'readAt'>,
  container: ContainerStatus,
  previous: boolean,
  addresses: string[],
): Mention[] {
  const { text, readAt } = log;
  const run = standing(container, previous);
  const lastWritten = (): number => Date.parse(entryAround(text, text.length - 1).stamp ?? '') || readAt;
  const until = run === 'crashed' ? endOf(container, previous) || lastWritten() : readAt;
  return errorsInLog(text, addresses).map((error) => {
    const at = error.at || readAt;
    const when = `${span(Math.max(1000, readAt - at))} ago${previous ? ', in its previous run' : ''}`;
    const quote = `${container.name} logged ${when}: ${error.quote}`;
    return { ...error, container, quote, at, ageMs: until - at, fresh: until - at < FRESH_MS, run };
  });
}

function endOf({ state, lastState }: ContainerStatus, previous: boolean): number {
  const ended = (previous ? undefined : state?.terminated) ?? lastState?.terminated;
  return Date.parse(ended?.finishedAt ?? '');
}

function standing(container: ContainerStatus, previous: boolean): Mention['run'] {
  const { state, ready } = container;
  if (hasSucceeded(container)) return 'over';
  if (previous) return ready && uptimeMs(container) > RECOVERED_MS ? 'over' : 'crashed';
  return state?.terminated || state?.waiting ? 'crashed' : 'running';
}

/** Whether the workload gives every sign of still suffering from an error. */
export function isCurrent({ fresh, run }: Mention): boolean {
  return fresh && run !== 'over';
}
