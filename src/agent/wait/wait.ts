import type { Report } from '../../diagnosis/schema.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { monotonicMs, SECOND } from '../../lib/time.ts';
import { READYZ_CACHE_MS, readiness } from '../checks/readiness.ts';
import { NO_HISTORY, newRun, remember, reportOf, runOnce } from '../run.ts';
import type { RunSettings } from '../settings.ts';

/** For this long, tries are close enough together that the gate opens within 2 s of a fault clearing. */
const EAGER_MS = 30 * SECOND;
const EAGER_DELAY_LIMIT_MS = 1300;
const DELAY_LIMIT_MS = 10 * SECOND;
const FIRST_PAUSE_LIMIT_MS = 4 * SECOND;

/** A scout outlasts the deadline by this much, so that the older pass is the one to report. */
const SCOUT_GRACE_MS = 250;

/** Doubles from a quarter of a second, holds while the gate is eager, then grows again. */
export function retryDelayMs(tries: number, elapsedMs: number, random: () => number = Math.random): number {
  const limit = Math.min(DELAY_LIMIT_MS, EAGER_DELAY_LIMIT_MS + Math.max(0, elapsedMs - EAGER_MS) / 3);
  return Math.min(limit, 250 * 2 ** tries) * (0.6 + 0.4 * random());
}

/** One long `Retry-After` must not use up the whole wait, so it is followed further each time that it is repeated. */
function pauseMs(delayMs: number, pausesBefore: number): number {
  return Math.min(delayMs, FIRST_PAUSE_LIMIT_MS * 2 ** pausesBefore);
}

/**
 * Repeats passes until one succeeds, one fails for good, or time is up; then gives the last real report.
 *
 * A pass that hangs must run its course, or its cause would never be known. So that it cannot keep the
 * gate shut after the fault has cleared, one scout at a time runs beside it, and is dropped for the next.
 * The first to reach /readyz goes on alone: while it hangs on etcd, the server tells others that all is well.
 */
export function waitForApi(
  settings: RunSettings,
  timeoutMs: number,
  onReport: (report: Report) => void,
): Promise<Report> {
  const start = monotonicMs();
  const deadline = timeoutMs > 0 ? start + timeoutMs : Number.POSITIVE_INFINITY;
  let history = NO_HISTORY;
  const running: { main?: Attempt; scout?: Attempt } = {};
  let last: Report | undefined;
  let tries = 0;
  let notBefore = 0;
  let pauses = 0;
  let alone = false;
  let timer: NodeJS.Timeout | undefined;

  return new Promise((resolve, reject) => {
    const drop = (role: 'main' | 'scout'): void => {
      const attempt = running[role];
      running[role] = undefined;
      attempt?.close();
    };
    const finish = (report: Report): void => {
      clearTimeout(timer);
      drop('main');
      drop('scout');
      resolve(report);
    };
    const launch = async (role: 'main' | 'scout'): Promise<void> => {
      drop(role);
      // Until there is something to report, a pass is cut to fit the deadline.
      const limitMs = last ? undefined : deadline - monotonicMs() + (role === 'scout' ? SCOUT_GRACE_MS : 0);
      const pass = newRun(settings, history, limitMs);
      const { attempt } = pass;
      const isRunning = (): boolean => Object.values(running).includes(attempt);
      const onCheck = (name: string): void => {
        if (name !== readiness.name || !isRunning()) return;
        drop(role === 'main' ? 'scout' : 'main');
        alone = true;
        notBefore = monotonicMs() + READYZ_CACHE_MS;
      };
      running[role] = attempt;
      const result = await runOnce({ ...pass, onCheck });
      if (!isRunning()) return;
      // Whatever began before this answer has nothing newer to tell.
      drop(role);
      drop('main');
      alone = false;
      const { pause } = attempt;
      if (pause) notBefore = pause.at + pauseMs(pause.delayMs, pauses++) * (1 + 0.2 * Math.random());
      history = remember(history, result);
      last = reportOf(result, settings);
      onReport(last);
      if (!last.cause?.retryable || monotonicMs() >= deadline) finish(last);
    };
    const tick = (): void => {
      const now = monotonicMs();
      if (now >= deadline) {
        if (last) finish(last);
        return;
      }
      const due = now >= notBefore;
      const mayScout = now - start < EAGER_MS && !running.main?.pause;
      if (due && !alone && (!running.main || mayScout)) launch(running.main ? 'scout' : 'main').catch(reject);
      const delayMs = due ? retryDelayMs(tries++, now - start) : notBefore - now;
      timer = setTimeout(tick, Math.ceil(Math.min(delayMs, deadline - now)));
    };
    tick();
  });
}
