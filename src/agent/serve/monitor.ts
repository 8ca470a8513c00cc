import type { Diagnosis, Report } from '../../diagnosis/schema.ts';
import { messageOf, printable } from '../../lib/printable.ts';
import { MINUTE, monotonicMs, SECOND } from '../../lib/time.ts';
import { tokenChange } from '../credentials/signing.ts';
import { podFacts } from '../facts.ts';
import { type Logger, logChanges } from '../log.ts';
import { HELD_POD_PAUSE_LIMIT_MS, RetryAfter } from '../retry-after.ts';
import { NO_HISTORY, newRun, remember, reportOf, runOnce } from '../run.ts';
import type { RunSettings } from '../settings.ts';
import type { PodEvents } from './events.ts';
import { Metrics } from './metrics.ts';
import { OutageHistory } from './outages.ts';
import { Schedule } from './schedule.ts';

export interface MonitorSettings {
  run: RunSettings;
  intervalMs: number;
  failureThreshold: number;
  failOpen: boolean;
  restarted: boolean;
  events: PodEvents | undefined;
}

/** Runs the checks, one run at a time, and holds the state that probes and scrapes are answered from. */
export class Monitor {
  readonly metrics = new Metrics();
  readonly #settings: MonitorSettings;
  readonly #log: Logger;
  readonly #watchingSince = new Date().toISOString();
  readonly #outages = new OutageHistory();
  readonly #retryAfter = new RetryAfter();
  #history = NO_HISTORY;
  #latest: Report | undefined;
  #running: Promise<Report> | undefined;
  #startedAt = Number.NEGATIVE_INFINITY;
  #failuresInARow = 0;

  constructor(settings: MonitorSettings, log: Logger) {
    this.#settings = settings;
    this.#log = log;
  }

  get latest(): Report | undefined {
    return this.#latest;
  }

  get started(): boolean {
    return this.#history.lastGood !== undefined || this.#settings.failOpen;
  }

  get ready(): boolean {
    // If --fail-open ignored a wrong setting, the checks may fail only because of that, so the pod stays ready.
    if (this.#settings.run.mistakes?.length) return true;
    return this.#history.lastGood !== undefined && this.#failuresInARow < this.#settings.failureThreshold;
  }

  /** Runs the checks now, and then at every interval. While a `Retry-After` lasts, the last result counts again. */
  async runPeriodically(schedule = new Schedule(this.#settings.intervalMs)): Promise<void> {
    try {
      const report = this.#retryAfter.isPaused
        ? this.#latest
        : await this.#startOrJoinRun({ onDemand: false });
      // Only scheduled runs count, so that calling /diagnose cannot make the pod unready.
      if (report?.cause) this.#failuresInARow++;
    } catch (error) {
      this.#log.error(`A run of the checks ended in an internal error: ${printable(messageOf(error))}`);
    }
    const succeeded = this.#latest !== undefined && !this.#latest.cause;
    setTimeout(() => this.runPeriodically(schedule), schedule.next(succeeded));
  }

  /** Returns a fresh report. Callers cause at most one run a second, and none while a `Retry-After` lasts. */
  async diagnose(): Promise<Diagnosis> {
    const isTooSoon = monotonicMs() - this.#startedAt < SECOND || this.#retryAfter.isPaused;
    const reusable = isTooSoon && !this.#running ? this.#latest : undefined;
    const report = reusable ?? (await this.#startOrJoinRun({ onDemand: true }));
    const { lastGood, seen } = this.#history;
    const { run, restarted } = this.#settings;
    const facts = podFacts(lastGood?.seen ?? seen, run.mount);
    const pod = { name: facts.pod, namespace: facts.namespace, node: facts.node };
    return { ...report, pod, watchingSince: this.#watchingSince, restarted, ...this.#outages };
  }

  #startOrJoinRun({ onDemand }: { onDemand: boolean }): Promise<Report> {
    this.#running ??= this.#runAndRecord(onDemand).finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  /** Runs the checks once, and records the result in the Events, the outages, the metrics and the log. */
  async #runAndRecord(onDemand: boolean): Promise<Report> {
    this.#startedAt = monotonicMs();
    const run = { ...newRun(this.#settings.run, this.#history), onDemand };
    const result = await runOnce(run);
    this.#retryAfter.record(run.attempt.pause, this.started ? MINUTE : HELD_POD_PAUSE_LIMIT_MS);
    await this.#settings.events?.record(result, run);

    const report = reportOf(result, run.settings);
    const change = tokenChange(this.#history.lastGood?.seen.credentials, result.seen.credentials);
    this.#history = remember(this.#history, result);
    this.#outages.record(report, change?.variant);
    this.metrics.recordExpiriesAndSkew(result.seen);
    const outageBegan = report.cause !== null && !this.#latest?.cause;
    this.metrics.recordReport(report, outageBegan);
    logChanges(this.#log, this.#latest, report);
    this.#latest = report;
    if (!report.cause) this.#failuresInARow = 0;
    return report;
  }
}
