import type { Diagnosis, Report } from '../../diagnosis/schema.ts';
import { messageOf, printable } from '../../lib/printable.ts';
import { monotonicMs, SECOND } from '../../lib/time.ts';
import { tokenChange } from '../credentials/signing.ts';
import { podFacts } from '../facts.ts';
import { type Logger, logChanges } from '../log.ts';
import { NO_HISTORY, newRun, remember, reportOf, runOnce } from '../run.ts';
import type { RunSettings } from '../settings.ts';
import type { PodEvents } from './events.ts';
import { Metrics } from './metrics.ts';
import { NO_OUTAGES, recordRun } from './outages.ts';
import { Schedule } from './schedule.ts';

export interface MonitorSettings {
  pass: RunSettings;
  intervalMs: number;
  failureThreshold: number;
  failOpen: boolean;
  events: PodEvents | undefined;
}

/** Runs the passes, one at a time, and holds the state that probes and scrapes answer from. */
export class Monitor {
  readonly metrics = new Metrics();
  readonly #settings: MonitorSettings;
  readonly #log: Logger;
  readonly #watchingSince = new Date().toISOString();
  #history = NO_HISTORY;
  #outages = NO_OUTAGES;
  #latest: Report | undefined;
  #running: Promise<Report> | undefined;
  #startedAt = Number.NEGATIVE_INFINITY;
  #quietUntil = 0;
  #everSucceeded = false;
  #failuresInARow = 0;

  constructor(settings: MonitorSettings, log: Logger) {
    this.#settings = settings;
    this.#log = log;
  }

  get latest(): Report | undefined {
    return this.#latest;
  }

  get started(): boolean {
    return this.#everSucceeded || this.#settings.failOpen;
  }

  get ready(): boolean {
    // What is found on other settings than were meant must not take the pod out of service.
    if (this.#settings.pass.mistakes?.length) return true;
    return this.#everSucceeded && this.#failuresInARow < this.#settings.failureThreshold;
  }

  start(): void {
    const schedule = new Schedule(this.#settings.intervalMs);
    const tick = async (): Promise<void> => {
      try {
        // Only scheduled passes count, so that looking cannot make the pod unready.
        if (this.#quietForMs === 0 && (await this.#pass(false)).cause) this.#failuresInARow++;
      } catch (error) {
        this.#log.error(`A pass ended in an internal error: ${printable(messageOf(error))}`);
      }
      setTimeout(tick, schedule.next({ ok: this.#latest?.cause === null, retryAfterMs: this.#quietForMs }));
    };
    tick();
  }

  /** Callers share a pass, and cause at most one a second; none while the server has asked for quiet. */
  async diagnose(): Promise<Diagnosis> {
    const reuse = monotonicMs() - this.#startedAt < SECOND || this.#quietForMs > 0;
    const report = await (this.#running ?? (reuse ? this.#latest : undefined) ?? this.#pass(true));
    const { lastGood, seen } = this.#history;
    const facts = podFacts(lastGood?.seen ?? seen, this.#settings.pass.mount);
    const pod = { name: facts.pod, namespace: facts.namespace, node: facts.node };
    return { ...report, pod, watchingSince: this.#watchingSince, ...this.#outages };
  }

  get #quietForMs(): number {
    return Math.max(0, this.#quietUntil - monotonicMs());
  }

  #pass(watched: boolean): Promise<Report> {
    this.#running ??= this.#runOnce(watched).finally(() => {
      this.#running = undefined;
    });
    return this.#running;
  }

  async #runOnce(watched: boolean): Promise<Report> {
    this.#startedAt = monotonicMs();
    const pass = { ...newRun(this.#settings.pass, this.#history), watched };
    const result = await runOnce(pass);
    const { pause } = pass.attempt;
    if (pause) this.#quietUntil = pause.at + pause.delayMs;
    await this.#settings.events?.consider(result, pass);

    const report = reportOf(result, pass.settings);
    const change = tokenChange(this.#history.lastGood?.seen.credentials, result.seen.credentials);
    this.#history = remember(this.#history, result);
    this.#outages = recordRun(this.#outages, report, change?.variant);
    this.metrics.observe(result.seen);
    this.metrics.record(report, report.cause !== null && report.cause.code !== this.#latest?.cause?.code);
    logChanges(this.#log, this.#latest, report);
    this.#latest = report;
    this.#everSucceeded ||= !report.cause;
    if (!report.cause) this.#failuresInARow = 0;
    return report;
  }
}
