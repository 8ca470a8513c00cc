import { UsageError } from '../../../lib/errors.ts';
import { firstOfEach, grouped } from '../../../lib/maps.ts';
import { type Selector, selects } from '../../manifests/selector.ts';
import { allContainers, serviceAccountNameOf, type Workload } from '../../manifests/workload.ts';
import { itemsOf, type KubeObject, keyOf, type Unread } from '../objects.ts';
import type { Change, Pod, WorkloadObjects } from '../observation.ts';
import type { InspectSettings } from '../options.ts';
import { containerStatuses, hasStarted, isTroubled, problemOf } from '../pods.ts';
import type { Source } from './store.ts';
import { podIn, templateHolder, workloadsInFiles } from './workloads.ts';

/** A workload as it is and as it would be. With no change they are the same. One that a change adds has no `before`. */
export interface Pair {
  before?: WorkloadObjects;
  after: WorkloadObjects;
}

/** Returns a pod of the workload that has not succeeded, or else its template, or else any pod. */
export function samplePod(workload: WorkloadObjects): Workload {
  const unfinished = workload.pods.find(({ status }) => status?.phase !== 'Succeeded');
  return podIn((unfinished ?? templateHolder(workload) ?? workload.pods[0]) as KubeObject);
}

/**
 * Pairs each workload with what a change makes of it. One that the change deletes gets no pair of its own.
 * But if an added workload looks like a deleted one under a new name, the two are compared.
 */
export function pairWorkloads(workloads: WorkloadObjects[], change: Change | undefined): Pair[] {
  if (!change) return workloads.map((workload) => ({ before: workload, after: workload }));
  const applied = new Map(workloadsInFiles(change.applied).map((one) => [keyOf(one), one]));
  const existing = new Set(workloads.map(keyOf));
  const kept = workloads.filter((one) => !change.deletes(one));
  const added = [...applied.values()].filter((one) => !existing.has(keyOf(one)));
  return [
    ...kept.map((before) => ({ before, after: applied.get(keyOf(before)) ?? before })),
    ...pairWithDeleted(added, workloads.filter(change.deletes)),
  ];
}

/** Pairs each added workload with the deleted one that it replaces, if there is one. */
function pairWithDeleted(added: WorkloadObjects[], deleted: WorkloadObjects[]): Pair[] {
  const byIdentity = grouped(deleted, identitiesOf);
  return added.map((after) => {
    const [bestMatch] = identitiesOf(after).flatMap((identity) => byIdentity.get(identity)?.[0] ?? []);
    return { before: bestMatch, after };
  });
}

/**
 * Returns the keys by which a new workload is matched to the deleted one that it replaces, the best first:
 * its name, its ServiceAccount, and the program that it runs, in any version. One that moves to another
 * namespace must keep both its name and its program.
 */
function identitiesOf(workload: WorkloadObjects): string[] {
  const { namespace, name } = workload;
  const { spec } = samplePod(workload);
  const account = serviceAccountNameOf(spec);
  const withoutTagOrDigest = (image: unknown): string => String(image).replace(/[:@][^/]*$/, '');
  const programs = spec.containers.map((one) => [one.name, withoutTagOrDigest(one.image), one.command]);
  return [
    `${namespace}/${name}`,
    ...(account === 'default' ? [] : [`${namespace} as ${account}`]),
    `${namespace} runs ${JSON.stringify(programs)}`,
    `${name} moves with ${JSON.stringify(programs)}`,
  ];
}

/** Keeps the workloads that -l matches before or after the change, and that have the container of -c on both sides. */
export function selectPairs(pairs: Pair[], { selector, container }: InspectSettings): Pair[] {
  const sidesOf = ({ before, after }: Pair): WorkloadObjects[] => [before ?? after, after];
  const selected = selector
    ? pairs.filter((pair) => sidesOf(pair).some((one) => matchesAnyPod(selector, one)))
    : pairs;
  // A single workload is not filtered by -c. Inspecting it gives a better error, which lists the containers that it has.
  if (!container || selected.length <= 1) return selected;
  const hasContainer = (one: WorkloadObjects): boolean =>
    allContainers(samplePod(one).spec).some(({ name }) => name === container);
  const kept = selected.filter((pair) => sidesOf(pair).every(hasContainer));
  if (kept.length === 0)
    throw new UsageError(`--container: none of these workloads has a container "${container}"`);
  return kept;
}

/** Reports a selector that matches nothing. It is probably misspelt, and must not look like a healthy result. */
export function unreadIfNoneSelected(
  selected: Pair[],
  { selector }: InspectSettings,
  where: string,
): Unread[] {
  if (!selector || selected.length > 0) return [];
  return [{ unread: `--selector matches no workload in ${where}`, isEssential: true }];
}

function matchesAnyPod(selector: Selector, workload: WorkloadObjects): boolean {
  const pods = workload.pods.length > 0 ? workload.pods : [samplePod(workload)];
  return pods.some(({ metadata }) => matchesPod(selector, workload, metadata.labels ?? {}));
}

/**
 * Whether a selector matches the labels of a pod and its workload, merged. Where they differ, either value counts.
 * If they were matched apart, `app!=web` would match whichever of the two lacks `app`.
 */
function matchesPod(
  selector: Selector,
  { controller }: WorkloadObjects,
  labels: Record<string, string>,
): boolean {
  const ofWorkload = controller?.metadata.labels;
  return selects(selector, { ...ofWorkload, ...labels }) || selects(selector, { ...labels, ...ofWorkload });
}

/** Returns the pods that -l matches, or all of them if it matches none, since their workload is already selected. */
export function selectPods(workload: WorkloadObjects, selector: Selector | undefined): Pod[] {
  const { pods } = workload;
  if (!selector) return pods;
  const matching = pods.filter(({ metadata }) => matchesPod(selector, workload, metadata.labels ?? {}));
  return matching.length > 0 ? matching : pods;
}

/** Chooses up to `limit` pods to read, the most informative first: one in each state, and then one on each node. */
export function choosePods(pods: Pod[], limit: number, source: Source, namespace: string): Pod[] {
  if (pods.length <= 1) return pods;
  const now = Date.now();
  // The Leases are fetched only if some pods must be left out.
  const leaders = pods.length > limit ? leaseHolders(source, namespace) : new Set<string>();
  const ranked = mostInformativeFirst(pods, leaders, now);
  const oneInEachState = firstOfEach(ranked, (pod) => String(stateRank(pod, now)));
  const oneOnEachNode = firstOfEach(ranked, (pod) => pod.spec?.nodeName ?? '');
  return [...new Set([...oneInEachState, ...oneOnEachNode, ...ranked])].slice(0, limit);
}

/** Sorts pods by their state. Among those in one state, a leader or a pod with a troubled container comes first. */
function mostInformativeFirst(pods: Pod[], leaders: Set<string>, now: number): Pod[] {
  const isNotable = (pod: Pod): boolean =>
    leaders.has(pod.metadata.name) || containerStatuses(pod).some((one) => isTroubled(one, now));
  return pods
    .map((pod) => ({ pod, rank: stateRank(pod, now), notable: Number(isNotable(pod)) }))
    .sort((a, b) => a.rank - b.rank || b.notable - a.notable)
    .map(({ pod }) => pod);
}

/** Returns a pod's place in the reading order: 0 if it is failing, 1 if it is healthy, and 2 if it has no log yet. */
function stateRank(pod: Pod, now: number): number {
  if (!problemOf(pod, now)) return 1;
  return containerStatuses(pod).some(hasStarted) ? 0 : 2;
}

/** Returns the pods that hold a Lease. The other replicas of a controller only wait, so their logs say little. */
function leaseHolders(source: Source, namespace: string): Set<string> {
  const leases = itemsOf(source({ kind: 'Lease', namespace })) as { spec?: { holderIdentity?: string } }[];
  // A holder is written as POD_UUID.
  return new Set(leases.map(({ spec }) => spec?.holderIdentity?.replace(/_.*/, '') ?? ''));
}
