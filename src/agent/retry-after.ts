import type { Pause } from '../kube/net/attempt.ts';
import { monotonicMs, SECOND } from '../lib/time.ts';

const FIRST_PAUSE_LIMIT_MS = 4 * SECOND;

/** The longest pause while a pod is held. It leaves the kubelet time to start the pod within 15 s of recovery. */
export const HELD_POD_PAUSE_LIMIT_MS = 8 * SECOND;

/**
 * Tracks how long to leave the apiserver in peace after a `Retry-After`. A single long one may come from a server that is
 * healthy a second later, so it is followed for 4 s at first, and for twice as long each time that it is repeated.
 */
export class RetryAfter {
  #endsAt = 0;
  #pausesInARow = 0;

  get isPaused(): boolean {
    return this.remainingMs > 0;
  }

  get remainingMs(): number {
    return Math.max(0, this.#endsAt - monotonicMs());
  }

  /** Records the pause that the server asked for during a run, or that it asked for none. */
  record(pause: Pause | undefined, limitMs: number): void {
    if (!pause) {
      this.#pausesInARow = 0;
      return;
    }
    const delayMs = Math.min(pause.delayMs, limitMs, FIRST_PAUSE_LIMIT_MS * 2 ** this.#pausesInARow);
    this.#pausesInARow++;
    // The jitter keeps pods that were all given the same time from coming back together.
    this.#endsAt = pause.at + delayMs * (1 + 0.2 * Math.random());
  }
}
