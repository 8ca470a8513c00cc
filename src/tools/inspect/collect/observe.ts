import { serviceAccountNameOf, type Workload } from '../../manifests/workload.ts';
import { usageOf } from '../analyze/objects/usage.ts';
import { logsApiErrors, sidecarReport } from '../analyze/pod-reports.ts';
import type { Observation, Pod, WorkloadObjects } from '../observation.ts';
import { containerStatuses, hasEnded } from '../pods.ts';
import type { Connection } from './connection.ts';
import { readPodLogs } from './pod-logs.ts';
import { choosePods, selectPods } from './selection.ts';
import { objectsOf, type Source, withFetching } from './store.ts';
import { podIn, templateHolder } from './workloads.ts';

/** How many pods of a workload are read. */
const MAX_PODS = { named: 50, inSweep: 3, beforeChange: 1 };
/** This bounds the connections to the apiserver. */
const AT_ONCE = 8;

/** What all the workloads of one run share. */
export interface Inspection
  extends Pick<
    Observation,
    'settings' | 'requirements' | 'inputs' | 'isNamed' | 'cluster' | 'change' | 'hostFile'
  > {
  source: Source;
  /** The objects as they would be after the change. */
  changedSource?: Source;
  /** Absent with -f. */
  connection?: Connection;
}

/** Starts the observation of one pod or template. */
export function observe(
  owner: WorkloadObjects,
  workload: Workload,
  inspection: Inspection,
  pod?: Pod,
): Observation {
  const { source, settings, requirements, inputs, isNamed, cluster, change, hostFile } = inspection;
  const shared = { settings, requirements, inputs, isNamed, cluster, change, hostFile };
  const { namespace } = owner;
  const account = serviceAccountNameOf(workload.spec);
  return { owner, namespace, account, workload, pod, objects: objectsOf(source), now: Date.now(), ...shared };
}

/** Observes a workload's pods, with their logs and what --inside and --port find. Without a pod, it observes the template. */
export async function observePods(owner: WorkloadObjects, inspection: Inspection): Promise<Observation[]> {
  const { source, settings, connection, isNamed } = inspection;
  const selected = selectPods(owner, settings.selector);
  const pods = await withFetching(() => choosePods(selected, podLimit(inspection), source, owner.namespace));
  const observations = pods.map((pod) => observe(owner, podIn(pod), inspection, pod));
  const template = templateToObserve(owner, pods);
  if (template) observations.push(observe(owner, template, inspection));
  if (!connection) return observations;

  const addLogs = async (one: Observation): Promise<void> => {
    one.logs = await readPodLogs(one, connection);
  };
  // A sweep already inspects several workloads at once, so it reads the pods of each one by one.
  await mapConcurrently(observations, addLogs, isNamed ? AT_ONCE : 1);
  await addInsideAndPortResults(observations, connection);
  return observations;
}

function podLimit({ change, isNamed }: Inspection): number {
  if (change) return MAX_PODS.beforeChange;
  return isNamed ? MAX_PODS.named : MAX_PODS.inSweep;
}

/** Returns a workload's pod template, if that needs checking because no pod shows what the next one would be like. */
function templateToObserve(owner: WorkloadObjects, pods: Pod[]): Workload | undefined {
  // A CronJob's template may have changed since its last run.
  const isBetweenRuns = owner.kind === 'CronJob' && pods.every(hasEnded);
  if (pods.length > 0 && !isBetweenRuns) return undefined;
  const holder = templateHolder(owner);
  return holder && podIn(holder);
}

/** Runs --inside and --port, if given, in one pod: the first that logs errors of the API, or else the first of all. */
async function addInsideAndPortResults(observations: Observation[], connection: Connection): Promise<void> {
  const observation = observations.find(logsApiErrors) ?? observations[0];
  if (!observation) return;
  const { port, inside } = observation.settings;
  if (port !== undefined) {
    const { tryPortForward } = await import('./port-forward.ts');
    observation.portForward = await tryPortForward(observation, connection, port);
  }
  if (inside && !hasLiveSidecar(observation)) {
    const { runInside } = await import('../inside/run.ts');
    const usage = await withFetching(() => usageOf(observation));
    observation.inside = await runInside({ ...observation, ...usage }, connection);
  }
}

/** Whether kubereach's sidecar is running the workload's checks in the pod already. */
function hasLiveSidecar(observation: Observation): boolean {
  const sidecar = sidecarReport(observation)?.container;
  return containerStatuses(observation.pod).some(({ name, state }) => name === sidecar && state?.running);
}

/** Like `map`, but for asynchronous work, of which only `limit` calls run at a time. */
export async function mapConcurrently<Item, Value>(
  items: Item[],
  work: (item: Item, index: number) => Promise<Value>,
  limit = AT_ONCE,
): Promise<Value[]> {
  const values: Value[] = [];
  // The workers share this one iterator, so each item is taken only once.
  const queue = items.entries();
  const worker = async (): Promise<void> => {
    for (const [index, item] of queue) values[index] = await work(item, index);
  };
  await Promise.all(Array.from({ length: limit }, worker));
  return values;
}
