import type { Socket } from 'node:net';
import { isOutOfDescriptors } from '../../lib/errors.ts';
import { DAY, monotonicMs, SECOND, span } from '../../lib/time.ts';

export interface ProbeError {
  /** Node's code for the error, or one of kubereach's, such as `TIMEOUT`. */
  code: string;
  message: string;
}

/** What a probe saw. An expected failure is a value, not an exception. */
export type Probed<Value> = Value | { error: ProbeError };

/** Begins a step, and gives the way to abandon it. */
type Start<Value> = (settle: (result: Probed<Value>) => void) => () => void;

export function failed(code: string, message: string): { error: ProbeError } {
  return { error: { code, message } };
}

export function failedWith(error: NodeJS.ErrnoException & { reason?: string }): { error: ProbeError } {
  // OpenSSL's `message` is a line of internals; its `reason` is the readable part.
  return failed(error.code ?? 'UNKNOWN', error.reason ?? error.message);
}

/** A server's `Retry-After`, and when it came by the monotonic clock. */
export interface Pause {
  at: number;
  delayMs: number;
}

/** The time and the sockets of one run of the checks. Nothing outlives it. */
export class Attempt {
  readonly stepMs: number;
  readonly #totalMs: number;
  #endsAt: number;
  #limitAt: number;
  #whole: Attempt | undefined;
  /** Set once the server has asked for a pause. It should then be asked nothing that can wait. */
  pause: Pause | undefined;
  readonly #cleanups = new Set<() => void>();

  /** `limitMs` is a deadline that not even an extension may pass. */
  constructor(stepMs: number, totalMs: number, limitMs = Number.POSITIVE_INFINITY) {
    this.stepMs = stepMs;
    this.#totalMs = Math.min(totalMs, limitMs);
    this.#endsAt = monotonicMs() + this.#totalMs;
    this.#limitAt = monotonicMs() + limitMs;
  }

  get remainingMs(): number {
    return Math.max(0, this.#endsAt - monotonicMs());
  }

  /** Whether earlier steps have used up the time, so that a timeout now would say nothing about the server. */
  get isShortOfTime(): boolean {
    // An attempt that never had time for several steps was meant to be brief, so its timeouts do count.
    const hadTimeForSeveralSteps = this.#totalMs > 2 * this.stepMs;
    return hadTimeForSeveralSteps && this.remainingMs < this.stepMs / 2;
  }

  /** Makes a part of this attempt that lasts for one step at most. It is closed with the whole. */
  limitedTo(totalMs: number): Attempt {
    return this.extended(this.stepMs, Math.min(totalMs, this.stepMs, this.remainingMs));
  }

  /** Makes a part that may run past this attempt's time, though not past its `limitMs`. It is closed with the whole. */
  extended(stepMs: number, totalMs: number): Attempt {
    const part = new Attempt(stepMs, totalMs, Math.max(0, this.#limitAt - monotonicMs()));
    part.#whole = this;
    this.#cleanups.add(() => part.close());
    return part;
  }

  /** Makes a part that lasts a second at most, so that a probe which only adds evidence cannot hold up the verdict. */
  briefly(): Attempt {
    return this.limitedTo(SECOND);
  }

  notePause(delayMs: number): void {
    this.pause = { at: monotonicMs(), delayMs };
    this.#whole?.notePause(delayMs);
  }

  /**
   * Runs one network operation, and resolves to its result, or to `TIMEOUT` if time runs out or the attempt is closed.
   * An error that `start` throws becomes a result too. It rejects only if kubereach is out of file descriptors.
   */
  step<Value>(start: Start<Value>): Promise<Probed<Value>> {
    const allowedMs = Math.min(this.stepMs, this.remainingMs);
    if (allowedMs === 0) return Promise.resolve(failed('TIMEOUT', 'no time was left in this run'));
    return new Promise((resolve, reject) => {
      let abandon: (() => void) | undefined;
      const settle = (result: Probed<Value>): void => {
        clearTimeout(timer);
        this.#cleanups.delete(expire);
        const { error } = result as { error?: ProbeError };
        if (isOutOfDescriptors(error)) {
          reject(error);
          return;
        }
        // The next step must wait until Node has left its own callback: closing a TLS socket from
        // within its handshake crashes the process, and an HTTP socket is handed back only afterwards.
        setImmediate(resolve, result);
      };
      const expire = (): void => {
        settle(failed('TIMEOUT', `no answer within ${span(allowedMs)}`));
        abandon?.();
      };
      const timer = setTimeout(expire, allowedMs);
      this.#cleanups.add(expire);
      try {
        abandon = start(settle);
      } catch (error) {
        settle(failedWith(error as Error));
      }
    });
  }

  /** Runs a step that may wait for a person, and then moves the deadline back by as long as it took. */
  async unhurried<Value>(start: Start<Value>): Promise<Probed<Value>> {
    const { remainingMs } = this;
    const result = await new Attempt(DAY, DAY).step(start);
    this.#endsAt = monotonicMs() + remainingMs;
    return result;
  }

  /** Ties a socket's life to the attempt's. Errors between steps show in the next step. */
  own<Owned extends Socket>(socket: Owned): Owned {
    socket.on('error', () => {});
    this.#cleanups.add(() => socket.destroy());
    return socket;
  }

  close(): void {
    this.#endsAt = 0;
    this.#limitAt = 0;
    for (const cleanup of this.#cleanups) cleanup();
    this.#cleanups.clear();
  }
}
