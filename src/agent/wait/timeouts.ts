import { MINUTE, SECOND } from '../../lib/time.ts';

/** A first start exits this soon, because `kubectl describe pod` shows only the message of a container that has exited. */
const FIRST_START_MS = MINUTE;
/** The kubelet restarts a container without any back-off if it ran for more than 10 minutes. */
const RESTARTED_MS = 10 * MINUTE + 10 * SECOND;
/** A pod that cannot restart is lost when its init container exits 1. */
const NO_RESTART_MS = 20 * MINUTE;

export interface Timeouts {
  /** When to give up. 0 allows one run of the checks. */
  totalMs: number;
  /** When to give up sooner, on a cause in the workload's own configuration, such as a missing permission. */
  workloadCauseMs?: number;
}

interface TimeoutSettings {
  timeout: number | undefined;
  failOpen: boolean;
  restartPolicy: string;
}

/** Chooses how long `wait` keeps trying. */
export function chooseTimeouts(settings: TimeoutSettings, restarted: boolean): Timeouts {
  const { timeout, failOpen, restartPolicy } = settings;
  if (timeout) return { totalMs: timeout };
  // --fail-open never exits 1, so a restart means that it was turned on to free a pod that was already held.
  if (failOpen) return { totalMs: restarted ? 0 : FIRST_START_MS };
  // `--timeout 0` means no limit.
  if (timeout === 0) return { totalMs: Number.POSITIVE_INFINITY };
  if (restartPolicy === 'Never') return { totalMs: NO_RESTART_MS, workloadCauseMs: FIRST_START_MS };
  return { totalMs: restarted ? RESTARTED_MS : FIRST_START_MS };
}
