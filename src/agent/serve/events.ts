import { CATALOGUE, type Code } from '../../diagnosis/catalogue/catalogue.ts';
import { isSuccess } from '../../kube/api/reply.ts';
import { Session } from '../../kube/api/session.ts';
import { Attempt } from '../../kube/net/attempt.ts';
import { printable } from '../../lib/printable.ts';
import { MINUTE, monotonicMs, span, timestamp } from '../../lib/time.ts';
import type { Result, Run } from '../check.ts';
import { podFacts } from '../facts.ts';
import type { Logger } from '../log.ts';
import { replyFault } from '../replies.ts';

const BURST = 3;
const REFILL_MS = 10 * MINUTE;

interface Outage {
  code: Code;
  since: number;
  endedAt?: number;
  announced: boolean;
}

/**
 * Posts an Event on the pod when its state changes. An outage usually cannot be posted while it lasts,
 * so it is posted when it ends; changes that the rate limit holds back are merged into the next.
 */
export class PodEvents {
  readonly #log: Logger;
  #outage: Outage | undefined;
  #tokens = BURST;
  #refilledAt = monotonicMs();
  #complained = false;

  constructor(log: Logger) {
    this.#log = log;
  }

  async consider(result: Result, pass: Run): Promise<void> {
    const code = result.cause?.code;
    if (code && (this.#outage?.code !== code || this.#outage.endedAt)) {
      this.#outage = { code, since: this.#outage?.since ?? Date.now(), announced: false };
    }
    const outage = this.#outage;
    if (outage && !code) outage.endedAt ??= Date.now();
    // A sick apiserver is not given more to do.
    const serverIsWell = result.seen.identity && result.failed !== 'readiness' && !pass.attempt.pause;
    if (!outage || (outage.announced && code) || !serverIsWell) return;

    // With room for only one Event, the end is told: it names the cause too, and leaves the pod's true state last.
    if (!outage.announced && this.#take(outage.endedAt ? 2 : 1)) {
      const message = `${outage.code}, from ${timestamp(outage.since)}: ${CATALOGUE[outage.code].summary}`;
      await this.#post(result, pass, { type: 'Warning', reason: 'ApiserverUnusable', message }, outage.since);
      outage.announced = true;
    }
    if (outage.endedAt && this.#take(1)) {
      const message = `The apiserver can be used again, after ${span(outage.endedAt - outage.since)} (${outage.code}).`;
      await this.#post(result, pass, { type: 'Normal', reason: 'ApiserverUsable', message }, outage.endedAt);
      this.#outage = undefined;
    }
  }

  /** Spends one Event of the allowance, if at least this many are left. */
  #take(atLeast: number): boolean {
    const now = monotonicMs();
    this.#tokens = Math.min(BURST, this.#tokens + (now - this.#refilledAt) / REFILL_MS);
    this.#refilledAt = now;
    if (this.#tokens < atLeast) return false;
    this.#tokens--;
    return true;
  }

  async #post({ seen }: Result, { settings }: Run, event: object, at: number): Promise<void> {
    const claims = seen.credentials?.token?.claims;
    const { namespace, pod } = podFacts(seen, settings.mount);
    if (!seen.connection || !namespace || !pod) {
      this.#complain("the pod's name is unknown; set POD_NAME");
      return;
    }
    const attempt = new Attempt(settings.stepMs, settings.stepMs);
    const reply = await new Session(seen.connection, attempt).post(
      `/api/v1/namespaces/${encodeURIComponent(namespace)}/events`,
      {
        apiVersion: 'v1',
        kind: 'Event',
        metadata: { generateName: `${pod}.` },
        involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name: pod, uid: claims?.pod?.uid },
        source: { component: 'kubereach' },
        firstTimestamp: timestamp(at),
        lastTimestamp: timestamp(at),
        count: 1,
        ...event,
      },
    );
    attempt.close();
    if (isSuccess(reply)) return;
    const denied = 'status' in reply && reply.status === 403;
    this.#complain(
      denied
        ? `HTTP 403; --events needs the right to create events in ${namespace}`
        : (replyFault(reply, 'the request').evidence[0] ?? ''),
    );
  }

  #complain(why: string): void {
    if (!this.#complained) this.#log.warn(`An Event could not be posted: ${printable(why)}.`);
    this.#complained = true;
  }
}
