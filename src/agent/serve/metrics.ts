import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Report } from '../../diagnosis/schema.ts';
import { validity } from '../../kube/net/certificates.ts';
import { VERSION } from '../../lib/version.ts';
import type { Observed } from '../check.ts';
import { CHECKS } from '../checks/list.ts';

const TIMED = CHECKS.filter(({ timed }) => timed).map(({ name }) => name);
const BUCKETS = [0.005, 0.025, 0.1, 0.5, 2, 5];

/** The sidecar's metrics. No label takes text from outside, so the number of series is bounded. */
export class Metrics {
  readonly registry = new Registry();
  readonly #up = this.#gauge(
    'up',
    '1 if the workload can use the apiserver, by the last run of the checks; otherwise 0.',
  );
  readonly #failure = this.#gauge(
    'failure_info',
    'The cause of the failure, while the checks fail.',
    'cause',
  );
  readonly #warning = this.#gauge('warning_info', 'The warnings of the last run of the checks.', 'warning');
  readonly #check = this.#gauge(
    'check_success',
    '1 if the check succeeded in the last run, 0 if it failed; absent if it was skipped.',
    'check',
  );
  readonly #lastSuccess = this.#gauge(
    'last_success_timestamp_seconds',
    'When the checks last succeeded; 0 if they never have.',
  );
  readonly #tokenExpiry = this.#gauge(
    'token_expiry_timestamp_seconds',
    'When the token expires; absent if it does not.',
  );
  readonly #certificateExpiry = this.#gauge(
    'certificate_expiry_timestamp_seconds',
    'When each certificate in use expires.',
    'certificate',
  );
  readonly #skew = this.#gauge(
    'clock_skew_seconds',
    "How far this node's clock is ahead of the apiserver's, to about a second.",
  );
  readonly #runs = new Counter({
    name: 'kubereach_passes_total',
    help: 'Runs of the checks, by result.',
    labelNames: ['result'],
    registers: [this.registry],
  });
  readonly #outages = new Counter({
    name: 'kubereach_outages_total',
    help: 'Outages that have begun. One lasts until the checks succeed again.',
    registers: [this.registry],
  });
  readonly #phases = new Histogram({
    name: 'kubereach_phase_duration_seconds',
    help: 'How long each phase took, including those that failed.',
    labelNames: ['phase'],
    buckets: BUCKETS,
    registers: [this.registry],
  });

  constructor() {
    this.#gauge('build_info', 'The version of kubereach.', 'version').set({ version: VERSION }, 1);
    for (const result of ['ok', 'warn', 'fail']) this.#runs.inc({ result }, 0);
    for (const phase of TIMED) this.#phases.zero({ phase });
    // Unknown is not zero: an expiry of 0 would page someone.
    this.#tokenExpiry.remove({});
    this.#skew.remove({});
  }

  /** Sets the expiry and clock gauges. A value that a failed run did not reach keeps its last reading. */
  recordExpiriesAndSkew({ credentials, certificates, identity }: Observed): void {
    const expiresAt = credentials?.token?.claims?.expiresAt;
    if (expiresAt !== undefined) this.#tokenExpiry.set(expiresAt / 1000);
    else if (credentials) this.#tokenExpiry.remove({});
    if (identity?.clockSkewMs !== undefined) this.#skew.set(identity.clockSkewMs / 1000);
    if (!certificates) return;
    this.#certificateExpiry.reset();
    // Several CAs share one series. The latest expiry is set first, so that the soonest is the one that stays.
    const expiries = certificates
      .map(({ role, certificate }) => ({ role, to: validity(certificate).to }))
      .sort((a, b) => b.to - a.to);
    for (const { role, to } of expiries) this.#certificateExpiry.set({ certificate: role }, to / 1000);
  }

  /** Sets the gauges, counters and histogram that describe the result of a run. */
  recordReport({ status, cause, warnings, checks, checkedAt }: Report, outageBegan: boolean): void {
    this.#up.set(cause ? 0 : 1);
    this.#runs.inc({ result: status });
    if (outageBegan) this.#outages.inc();
    for (const gauge of [this.#failure, this.#warning, this.#check]) gauge.reset();
    if (cause) this.#failure.set({ cause: cause.code }, 1);
    else this.#lastSuccess.set(Date.parse(checkedAt) / 1000);
    for (const { code } of warnings) this.#warning.set({ warning: code }, 1);
    for (const check of checks.filter((result) => result.status !== 'skip')) {
      this.#check.set({ check: check.name }, check.status === 'fail' ? 0 : 1);
      if (TIMED.includes(check.name)) this.#phases.observe({ phase: check.name }, check.durationMs / 1000);
    }
  }

  #gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: `kubereach_${name}`, help, labelNames, registers: [this.registry] });
  }
}
