import { MINUTE } from '../../lib/time.ts';
import { type KubeObject, keyOf, type ObjectRef, refOf } from './objects.ts';
import type { ContainerStatus, Pod } from './observation.ts';

/** A container that was restarted counts as restarting until it has run this long. */
const SETTLED_MS = 60 * MINUTE;
/** The least and the most that a container must run after a crash, to count as recovered. */
const RECOVERY = { minMs: MINUTE, maxMs: 10 * MINUTE };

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
  const hasRunBefore = Boolean(lastState?.terminated) || restartCount > 0;
  return !state?.waiting || hasRunBefore;
}

/** Whether a container's program has run. The runtime gives the exit code 128 to one that it could not start. */
export function hasEverRun({ state, lastState }: ContainerStatus): boolean {
  const ended = state?.terminated ?? lastState?.terminated;
  return Boolean(state?.running) || (ended !== undefined && ended.exitCode !== 128);
}

/** Returns when a container's present or only run began, or NaN if it has none. */
export function startedAt({ state }: ContainerStatus): number {
  return Date.parse((state?.running ?? state?.terminated)?.startedAt ?? '');
}

/** Returns how long a container has been running, or 0 if it is not running. */
export function uptimeMs({ state }: ContainerStatus, now: number): number {
  const runningSince = Date.parse(state?.running?.startedAt ?? '');
  return Number.isNaN(runningSince) ? 0 : now - runningSince;
}

/** Whether a container is unready or has restarted lately. Restarts count because a crash loop can be ready for moments. */
export function isTroubled(container: ContainerStatus, now: number): boolean {
  if (hasSucceeded(container)) return false;
  return !container.ready || (container.restartCount > 0 && uptimeMs(container, now) < SETTLED_MS);
}

/** Why a pod is not running as it should, and the container that shows it. */
export interface PodProblem {
  state: 'crashing' | 'not-started' | 'unready';
  container?: ContainerStatus;
}

/** Says whether a pod is crashing, or else not started, or else unready. Returns nothing if it is ready or has succeeded. */
export function problemOf(pod: Pod, now: number): PodProblem | undefined {
  const phase = pod.status?.phase ?? 'Pending';
  if (phase === 'Succeeded') return undefined;
  const containers = containersThatShouldRun(pod);
  const crashing = containers.find((one) => isCrashing(one, now));
  if (crashing || phase === 'Failed') return { state: 'crashing', container: crashing };

  const unready = containers.find(({ ready }) => !ready);
  const isWaitingToStart = unready !== undefined && !hasStarted(unready);
  if (phase === 'Pending' || isWaitingToStart) return { state: 'not-started', container: unready };
  const isReady = phase === 'Running' && !unready && !isMarkedUnready(pod);
  return isReady ? undefined : { state: 'unready', container: unready };
}

/** Returns a pod's containers, except those that have succeeded and will not be restarted. */
function containersThatShouldRun(pod: Pod): ContainerStatus[] {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const isUnfinished = (one: ContainerStatus): boolean => !hasSucceeded(one);
  const restartsAfterSuccess = pod.spec?.restartPolicy === 'Always';
  const main = restartsAfterSuccess ? containerStatuses : containerStatuses.filter(isUnfinished);
  return [...initContainerStatuses.filter(isUnfinished), ...main];
}

function isMarkedUnready({ status }: Pod): boolean {
  const conditions = status?.conditions ?? [];
  return conditions.some((condition) => condition.type === 'Ready' && condition.status !== 'True');
}

/** Whether a container is down after a run that ended, or runs again after a crash and has not yet recovered. */
function isCrashing(container: ContainerStatus, now: number): boolean {
  const { state, lastState } = container;
  if (!state?.running) return Boolean(state?.terminated ?? lastState?.terminated);
  return Boolean(lastState?.terminated?.exitCode) && !hasOutlastedCrash(container, now);
}

/**
 * Whether a container has run for long enough to show that it will not crash again. In a crash loop, each run lasts
 * about as long as the one before, so it must have run for twice that time. After a first crash, a minute is enough.
 */
export function hasOutlastedCrash(container: ContainerStatus, now: number): boolean {
  const { startedAt = '', finishedAt = '' } = container.lastState?.terminated ?? {};
  const lastRunMs = Date.parse(finishedAt) - Date.parse(startedAt);
  const isKnownLoop = container.restartCount > 1 && !Number.isNaN(lastRunMs);
  const neededMs = isKnownLoop ? Math.min(2 * lastRunMs, RECOVERY.maxMs) : 0;
  return uptimeMs(container, now) >= Math.max(RECOVERY.minMs, neededMs);
}

/**
 * Returns the workload that owns an object, such as a pod's Deployment. An object with no owner is its own workload.
 * A pod's parent is often a ReplicaSet or Job with an owner of its own, so the parent is looked up in `controllers`.
 */
export function ownerOf(object: KubeObject, controllers?: Map<string, KubeObject>): ObjectRef {
  const parent = parentOf(object);
  if (!parent) return refOf(object);
  if (object.kind !== 'Pod') return parent;
  const parentObject = controllers?.get(keyOf(parent));
  if (parentObject) return parentOf(parentObject) ?? parent;
  return deploymentByName(parent, object) ?? parent;
}

/** Returns the controller of a pod, a ReplicaSet or a Job. A static pod is owned by its node, which does not count. */
function parentOf({ kind, metadata }: KubeObject): ObjectRef | undefined {
  if (!['Pod', 'ReplicaSet', 'Job'].includes(kind)) return undefined;
  const reference = metadata.ownerReferences?.find(({ controller }) => controller);
  if (!reference || reference.kind === 'Node') return undefined;
  return { kind: reference.kind, namespace: metadata.namespace ?? '', name: reference.name };
}

/** Infers a ReplicaSet's Deployment from its name: web-5d8f7 belongs to web if its pod's template hash is 5d8f7. */
function deploymentByName({ kind, namespace, name }: ObjectRef, pod: KubeObject): ObjectRef | undefined {
  const suffix = `-${pod.metadata.labels?.['pod-template-hash']}`;
  if (kind !== 'ReplicaSet' || !name.endsWith(suffix)) return undefined;
  return { kind: 'Deployment', namespace, name: name.slice(0, -suffix.length) };
}
