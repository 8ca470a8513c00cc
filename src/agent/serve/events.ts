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
 * Posts an Event on the pod when an outage begins and when it ends. Usually neither can be posted until it has ended.
 * An outage that the rate limit holds back is merged into the next.
 */
export class PodEvents {
  readonly #log: Logger;
  #outage: Outage | undefined;
  #tokens = BURST;
  #refilledAt = monotonicMs();
  #hasWarned = false;

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Takes note of a run's result, and posts the Events that are due. */
  async record(result: Result, run: Run): Promise<void> {
    const code = result.cause?.code;
    if (!code) {
      if (this.#outage) this.#outage.endedAt ??= Date.now();
    } else if (!this.#outage) {
      this.#outage = { code, since: Date.now(), announced: false };
    } else if (this.#outage.endedAt) {
      // The end of the last outage has not been posted yet, so the two are merged.
      this.#outage = { code, since: this.#outage.since, announced: false };
    }
    // A failing apiserver is not given more to do.
    const serverIsHealthy = result.seen.identity && result.failed !== 'readiness' && !run.attempt.pause;
    if (this.#outage && serverIsHealthy) await this.#announce(this.#outage, result, run);
  }

  /** Posts the start of an outage, and its end if it has one, as far as the rate limit allows. */
  async #announce(outage: Outage, result: Result, run: Run): Promise<void> {
    // If only one Event may be posted, it is the end: that names the cause too, and shows the pod's true state.
    const eventsDue = outage.endedAt ? 2 : 1;
    if (!outage.announced && this.#takeToken(eventsDue)) {
      const message = `${outage.code}, from ${timestamp(outage.since)}: ${CATALOGUE[outage.code].summary}`;
      await this.#post(result, run, { type: 'Warning', reason: 'ApiserverUnusable', message }, outage.since);
      outage.announced = true;
    }
    if (outage.endedAt && this.#takeToken(1)) {
      const message = `The apiserver can be used again, after ${span(outage.endedAt - outage.since)} (${outage.code}).`;
      await this.#post(result, run, { type: 'Normal', reason: 'ApiserverUsable', message }, outage.endedAt);
      this.#outage = undefined;
    }
  }

  /** Takes one token from the rate limit's bucket, if it holds at least this many. */
  #takeToken(atLeast: number): boolean {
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
      this.#warnOnce("the pod's name is unknown; set POD_NAME");
      return;
    }
    const attempt = new Attempt(settings.stepMs, settings.stepMs);
    const path = `/api/v1/namespaces/${encodeURIComponent(namespace)}/events`;
    const reply = await new Session(seen.connection, attempt).post(path, {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { generateName: `${pod}.` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name: pod, uid: claims?.pod?.uid },
      source: { component: 'kubereach' },
      firstTimestamp: timestamp(at),
      lastTimestamp: timestamp(at),
      count: 1,
      ...event,
    });
    attempt.close();
    if ('status' in reply && reply.status === 403)
      this.#warnOnce(`HTTP 403; --events needs permission to create events in ${namespace}`);
    else if (!isSuccess(reply)) this.#warnOnce(replyFault(reply, 'the request').evidence[0] ?? '');
  }

  #warnOnce(why: string): void {
    if (!this.#hasWarned) this.#log.warn(`An Event could not be posted: ${printable(why)}.`);
    this.#hasWarned = true;
  }
}
