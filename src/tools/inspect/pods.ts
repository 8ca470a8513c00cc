import { MINUTE } from '../../lib/time.ts';
import type { ContainerStatus, Pod } from './observation.ts';

/** A container that was restarted counts as restarting until it has run this long. */
const SETTLED_MS = 60 * MINUTE;

/** Returns the statuses of a pod's containers, the init containers first. */
export function containerStatuses(pod: Pod | undefined): ContainerStatus[] {
  return [...(pod?.status?.initContainerStatuses ?? []), ...(pod?.status?.containerStatuses ?? [])];
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function hasSucceeded({ state }: ContainerStatus): boolean {
  return state?.terminated?.exitCode === 0;
}

export function hasStarted({ state, lastState, restartCount }: ContainerStatus): boolean {
  return Boolean(!state?.waiting || lastState?.terminated || restartCount);
}

/** Returns when a container's present or only run began, or NaN if it has none. */
export function startedAt({ state }: ContainerStatus): number {
  return Date.parse((state?.running ?? state?.terminated)?.startedAt ?? '');
}

/** Returns how long a container has been running, or 0 if it is not running. */
export function uptimeMs({ state }: ContainerStatus, now: number): number {
  return now - Date.parse(state?.running?.startedAt ?? '') || 0;
}

/** Whether a container is unready or has restarted lately. With no probe, one in a crash loop is ready for moments. */
export function isTroubled(container: ContainerStatus, now: number): boolean {
  if (hasSucceeded(container)) return false;
  return !container.ready || (container.restartCount > 0 && uptimeMs(container, now) < SETTLED_MS);
}
