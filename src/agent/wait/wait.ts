import { CATALOGUE } from '../../diagnosis/catalogue/catalogue.ts';
import type { Report } from '../../diagnosis/schema.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { monotonicMs, SECOND } from '../../lib/time.ts';
import type { Result } from '../check.ts';
import { READYZ_CACHE_MS, readiness } from '../checks/readiness.ts';
import { HELD_POD_PAUSE_LIMIT_MS, RetryAfter } from '../retry-after.ts';
import { NO_HISTORY, newRun, remember, reportOf, runOnce } from '../run.ts';
import type { RunSettings } from '../settings.ts';
import type { Timeouts } from './timeouts.ts';

/** For this long, runs are so close together that the pod starts within 2 s of a fault clearing. */
const FAST_PERIOD_MS = 30 * SECOND;
const FAST_DELAY_MS = 1300;

/** However short the timeout is, the first run gets this long, so that the exit code rests on a real check. */
const SHORTEST_RUN_MS = 2 * SECOND;

/** The delay before the next run. It doubles from 250 ms to 1.3 s, stays there for 30 s, and then grows to 8 s. */
export function retryDelayMs(tries: number, heldForMs: number, random: () => number = Math.random): number {
  const growthMs = Math.max(0, heldForMs - FAST_PERIOD_MS) / 3;
  const delayMs = Math.min(250 * 2 ** tries, FAST_DELAY_MS + growthMs, HELD_POD_PAUSE_LIMIT_MS);
  return delayMs * (0.6 + 0.4 * random());
}

interface WaitSettings extends Timeouts {
  run: RunSettings;
  /** A restarted container starts at the slowest pace, so that restarts send a failing apiserver no bursts. */
  restarted: boolean;
  onReport(report: Report): void;
}

/**
 * Repeats the checks until they succeed, they find a cause that waiting cannot fix, or time is up.
 *
 * A run that hangs is left to finish, or its cause would never be known. So that it cannot hold the pod after the fault
 * has cleared, one newer run at a time goes on beside it.
 */
export class Waiter {
  readonly #settings: WaitSettings;
  readonly #startedAt = monotonicMs();
  readonly #retryAfter = new RetryAfter();
  /** The runs in progress, oldest first. There are at most two. */
  #running: Attempt[] = [];
  /** The last run that asked /readyz. */
  #readyzRun: { attempt: Attempt; askedAt: number } | undefined;
  #history = NO_HISTORY;
  #latest: Report | undefined;
  /** When a run last failed for a cause outside the workload. `workloadCauseMs` counts from then. */
  #outageSeenAt = this.#startedAt;
  #tries = 0;
  #timer: NodeJS.Timeout | undefined;
  #resolve: (report: Report) => void = () => {};

  constructor(settings: WaitSettings) {
    this.#settings = settings;
  }

  /** Resolves to the report of the last run that finished. */
  wait(): Promise<Report> {
    return new Promise((resolve) => {
      this.#resolve = resolve;
      this.#startRun();
      this.#scheduleTick();
    });
  }

  get #remainingMs(): number {
    return this.#startedAt + this.#settings.totalMs - monotonicMs();
  }

  /** Schedules the next tick for the end of the Retry-After, or else of the back-off, but never past the timeout. */
  #scheduleTick(): void {
    const backOffMs = this.#settings.restarted
      ? retryDelayMs(Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY)
      : retryDelayMs(this.#tries++, monotonicMs() - this.#startedAt);
    const wantedMs = this.#retryAfter.isPaused ? this.#retryAfter.remainingMs : backOffMs;
    const delayMs = Math.min(wantedMs, this.#remainingMs);
    this.#timer = setTimeout(() => this.#tick(), Math.max(1, Math.ceil(delayMs)));
  }

  /** Starts another run, or ends the wait if time is up. If there is no report yet, the first one ends it instead. */
  #tick(): void {
    if (this.#remainingMs > 0) {
      if (this.#mayStartRun()) this.#startRun();
      this.#scheduleTick();
    } else if (this.#latest) {
      this.#finish(this.#latest);
    }
  }

  /** Whether a new run may start: not during a Retry-After, nor while /readyz would only repeat its cached result. */
  #mayStartRun(): boolean {
    if (this.#retryAfter.isPaused || this.#running.some(({ pause }) => pause)) return false;
    if (!this.#readyzRun) return true;
    const { attempt, askedAt } = this.#readyzRun;
    return !this.#running.includes(attempt) && monotonicMs() - askedAt >= READYZ_CACHE_MS;
  }

  /** Runs the checks beside the oldest run in progress, and records the result unless a newer run has overtaken it. */
  async #startRun(): Promise<void> {
    this.#keepOnly(this.#running.slice(0, 1));
    const run = newRun(this.#settings.run, this.#history, this.#nextRunLimitMs());
    const { attempt } = run;
    this.#running.push(attempt);
    const result = await runOnce({ ...run, onCheck: (name) => this.#onCheck(name, attempt) });
    const wasStopped = !this.#running.includes(attempt);
    if (wasStopped) return;
    // Only newer runs go on, since one that began earlier has nothing newer to report.
    this.#keepOnly(this.#running.slice(this.#running.indexOf(attempt) + 1));
    this.#retryAfter.record(attempt.pause, HELD_POD_PAUSE_LIMIT_MS);
    this.#record(result);
  }

  /** Cuts a run to fit the timeout while there is no report yet, so that the wait can end on time with a cause. */
  #nextRunLimitMs(): number | undefined {
    if (this.#latest) return undefined;
    // A second run gets a little longer, so that the older one, which knows more, ends first.
    const graceMs = this.#running.length > 0 ? 250 : 0;
    const endsAt = this.#startedAt + Math.max(this.#settings.totalMs, SHORTEST_RUN_MS) + graceMs;
    return endsAt - monotonicMs();
  }

  /** Stops the other run once one reaches /readyz, which would only give the second caller a cached result. */
  #onCheck(name: string, attempt: Attempt): void {
    if (name !== readiness.name || !this.#running.includes(attempt)) return;
    this.#keepOnly([attempt]);
    this.#readyzRun = { attempt, askedAt: monotonicMs() };
  }

  /** Reports a run's result, and ends the wait if it succeeded, waiting cannot help, or time is up. */
  #record(result: Result): void {
    const { run, onReport, totalMs, workloadCauseMs = totalMs } = this.#settings;
    const report = reportOf(result, run);
    this.#history = remember(this.#history, result);
    this.#latest = report;
    onReport(report);
    const isOutage = result.cause && CATALOGUE[result.cause.code].liesIn === 'path';
    if (isOutage) this.#outageSeenAt = monotonicMs();
    const timeIsUp = this.#remainingMs <= 0 || monotonicMs() - this.#outageSeenAt > workloadCauseMs;
    const waitingMayHelp = report.cause?.retryable ?? false;
    if (!waitingMayHelp || timeIsUp) this.#finish(report);
  }

  #finish(report: Report): void {
    clearTimeout(this.#timer);
    this.#keepOnly([]);
    this.#resolve(report);
  }

  /** Stops every run in progress but these. */
  #keepOnly(kept: Attempt[]): void {
    for (const attempt of this.#running) if (!kept.includes(attempt)) attempt.close();
    this.#running = kept;
  }
}
