import { SECOND } from '../../lib/time.ts';

/**
 * Decides when the sidecar's next run is due. After start-up, a failure changes nothing: each sidecar keeps its own random
 * phase, so a fleet neither adds load to a failing apiserver nor comes back all at once.
 */
export class Schedule {
  readonly #intervalMs: number;
  readonly #random: () => number;
  #startupRetryMs = SECOND;
  #isSteady = false;

  constructor(intervalMs: number, random: () => number = Math.random) {
    this.#intervalMs = intervalMs;
    this.#random = random;
  }

  /** Returns the delay before the next run. */
  next(succeeded: boolean): number {
    if (this.#isSteady) return this.#intervalMs * (0.9 + 0.2 * this.#random());
    // The wide jitter spreads out pods that started together.
    const jitter = 0.5 + this.#random();
    if (succeeded || this.#startupRetryMs >= this.#intervalMs) {
      this.#isSteady = true;
      return this.#intervalMs * jitter;
    }
    // A startup probe may be holding the pod, so the first failures are retried sooner: after 1 s, 2 s, 4 s and so on.
    const retryMs = this.#startupRetryMs;
    this.#startupRetryMs *= 2;
    return retryMs * jitter;
  }
}
