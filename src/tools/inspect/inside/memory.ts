import { CustomObjectsApi, type V1Container } from '@kubernetes/client-node';
import * as z from 'zod/mini';
import { MINUTE } from '../../../lib/time.ts';
import { numberOf } from '../../manifests/quantity.ts';
import type { ContainerStatus, Pod } from '../observation.ts';
import { containerStatuses, hasSucceeded, startedAt } from '../pods.ts';
import type { Target } from './target.ts';

const MIB = 2 ** 20;
/** The memory that one run of the checks may use, with a wide margin. */
export const CHECK_MIB = 96;
const OLDEST_METRICS_MS = 2 * MINUTE;
const POD_METRICS = { group: 'metrics.k8s.io', version: 'v1beta1', plural: 'pods' };

const metricsSchema = z.object({
  timestamp: z.string(),
  containers: z.array(z.object({ name: z.string(), usage: z.object({ memory: z.string() }) })),
});

const sum = (numbers: number[]): number => numbers.reduce((total, one) => total + one, 0);

/**
 * Says why another process might not fit in the pod, or returns nothing if it is known to fit. An ephemeral container
 * has no limit of its own. It shares the pod's, and when that is reached the kernel kills the largest process.
 */
export async function whyNoRoom(target: Target): Promise<string | undefined> {
  const limit = memoryLimitOf(target.pod);
  if (limit === undefined) return undefined;
  const used = await memoryInUse(target);
  const named = `the pod's memory limit of ${Math.round(limit / MIB)} MiB`;
  if (used === undefined) return `no metrics show that there is room in ${named}`;
  const spareMib = Math.max(0, Math.floor((limit - used) / MIB));
  return spareMib < CHECK_MIB ? `only ${spareMib} MiB of ${named} are free` : undefined;
}

/** Returns the pod's memory limit in bytes: its own, or the sum of its containers'. It has none if a container has none. */
function memoryLimitOf(pod: Pod): number | undefined {
  const { containers = [], initContainers = [], resources } = pod.spec ?? {};
  if (resources?.limits?.memory) return numberOf(resources.limits.memory);
  const limitOf = (container: V1Container): number => {
    // During a resize, the status has the limit that is in force.
    const status = containerStatuses(pod).find(({ name }) => name === container.name);
    return numberOf(status?.resources?.limits?.memory ?? container.resources?.limits?.memory);
  };
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always');
  const areAllLimited = containers.every((container) => limitOf(container) > 0);
  return areAllLimited ? sum([...containers, ...sidecars].map(limitOf)) : undefined;
}

/** Asks the metrics API what the pod uses. Returns nothing without a recent sample of every container's present run. */
async function memoryInUse({ configuration, namespace, pod, now }: Target): Promise<number | undefined> {
  // Files in such a volume count against the pod's limit, but may be in no container's metrics.
  if (pod.spec?.volumes?.some(({ emptyDir }) => emptyDir?.medium === 'Memory')) return undefined;
  const query = { ...POD_METRICS, namespace, name: pod.metadata.name };
  const reply = new CustomObjectsApi(configuration).getNamespacedCustomObject(query);
  const metrics = z.safeParse(metricsSchema, await reply.catch(() => undefined)).data;
  if (!metrics) return undefined;
  const sampledAt = Date.parse(metrics.timestamp);
  const isSampled = (status: ContainerStatus): boolean =>
    startedAt(status) <= sampledAt && metrics.containers.some(({ name }) => name === status.name);
  const isComplete = containerStatuses(pod).every((status) => hasSucceeded(status) || isSampled(status));
  const isRecent = now - sampledAt < OLDEST_METRICS_MS;
  const used = sum(metrics.containers.map(({ usage }) => numberOf(usage.memory)));
  return isComplete && isRecent ? used : undefined;
}
