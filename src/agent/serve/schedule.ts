import { SECOND } from '../../lib/time.ts';

const FIRST_RETRY_MS = SECOND;

export interface RunResult {
  ok: boolean;
  retryAfterMs?: number;
}

/**
 * When the next pass is due. After start-up, failure changes nothing: an agent keeps its own random
 * phase through an outage, so a fleet neither piles on to a sick apiserver nor returns as a herd.
 */
export class Schedule {
  readonly #intervalMs: number;
  readonly #random: () => number;
  #startupRetryMs = FIRST_RETRY_MS;
  #spread = false;

  constructor(intervalMs: number, random: () => number = Math.random) {
    this.#intervalMs = intervalMs;
    this.#random = random;
  }

  next({ ok, retryAfterMs }: RunResult): number {
    const delayMs = this.#delay(ok);
    const waitMs = retryAfterMs ?? 0;
    if (waitMs <= delayMs) return delayMs;
    // Many agents may have been told the same moment to come back.
    return waitMs + this.#intervalMs * this.#random();
  }

  #delay(ok: boolean): number {
    const wideJitter = 0.5 + this.#random();
    // A startup probe may be holding the pod, so the first failures are retried sooner.
    if (!ok && !this.#spread && this.#startupRetryMs < this.#intervalMs) {
      const retryMs = this.#startupRetryMs;
      this.#startupRetryMs *= 2;
      return retryMs * wideJitter;
    }
    if (this.#spread) return this.#intervalMs * (0.9 + 0.2 * this.#random());
    // Once, the delay ranges over a whole interval, which spreads pods that started together.
    this.#spread = true;
    return this.#intervalMs * wideJitter;
  }
}
