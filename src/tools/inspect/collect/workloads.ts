import { COMMON_RESOURCES } from '../../../agent/permissions/common-resources.ts';
import { findResource } from '../../../agent/permissions/resolve.ts';
import { manifestOf } from '../../../kube/manifests.ts';
import { UsageError } from '../../../lib/errors.ts';
import { grouped } from '../../../lib/maps.ts';
import { pairsOf, type Selector, selects } from '../../manifests/selector.ts';
import { asWorkload, podPathOf, type Workload } from '../../manifests/workload.ts';
import {
  createdAt,
  describeQuery,
  isUnread,
  itemsOf,
  type KubeObject,
  keyOf,
  type ObjectOf,
  type ObjectRef,
  refOf,
  titleOf,
  type Unread,
} from '../objects.ts';
import type { Controller, Pod, WorkloadObjects } from '../observation.ts';
import { hasEnded, ownerOf } from '../pods.ts';
import { templateOf, WORKLOAD_KINDS } from '../workload-kinds.ts';
import type { Source } from './store.ts';

export interface WorkloadName {
  kind: (typeof WORKLOAD_KINDS)[number];
  name: string;
}

export type WorkloadRef = WorkloadName & { namespace: string };

type Found = { workload?: WorkloadObjects; unread: Unread[] };

/** Reads `KIND/NAME`, `KIND NAME`, or a pod's name alone. */
export function parseWorkloadName(operands: string[]): WorkloadName {
  const words = operands.join('/').split('/');
  // The name comes last, and the kind before it may be left out.
  const [name = '', type = 'pod', ...extra] = words.toReversed();
  const plural = findResource(type, COMMON_RESOURCES)?.name;
  const kind = WORKLOAD_KINDS.find((candidate) => `${candidate.toLowerCase()}s` === plural);
  if (kind && extra.length === 0 && /^[a-z0-9][a-z0-9.-]*$/.test(name)) return { kind, name };
  throw new UsageError(
    `inspect takes KIND/NAME or -f FILE, where KIND is one of ${WORKLOAD_KINDS.join(', ').toLowerCase()}; for many workloads, give -A, -n NAMESPACE or -l SELECTOR`,
  );
}

/** Whether an object from a file has a pod template. */
export function isWorkload({ origin }: KubeObject): boolean {
  return origin !== undefined && podPathOf(origin.manifest) !== undefined;
}

/** Returns the workloads among objects from files. They have no pods. */
export function workloadsInFiles(objects: KubeObject[]): WorkloadObjects[] {
  return objects
    .filter(isWorkload)
    .map((controller) => ({ ...refOf(controller), controller, pods: [], jobs: [] }));
}

/** Returns the pod or pod template in an object. One from a file is validated, since no apiserver has done that. */
export function podIn(object: KubeObject): Workload {
  if (object.origin) return asWorkload(object.origin.manifest) as Workload;
  const title = titleOf(refOf(object));
  const manifest = manifestOf(title, object);
  const { metadata = {}, spec } = templateOf(object as Pod | Controller) ?? {};
  const specPath = [...(podPathOf(manifest) ?? []), 'spec'];
  return { manifest, title, namespace: object.metadata.namespace, metadata, spec, specPath } as Workload;
}

/** Returns the object that has a workload's pod template: its controller or, for a custom resource, its newest Job. */
export function templateHolder({ controller, jobs }: WorkloadObjects): KubeObject | undefined {
  return controller ?? jobs.at(-1);
}

/** Lists the workloads of a namespace, or of `ALL_NAMESPACES`. One that has succeeded for good is left out. */
export function listWorkloads(
  source: Source,
  namespace: string,
): { workloads: WorkloadObjects[]; unread: Unread[] } {
  const lists = WORKLOAD_KINDS.map((kind) => source({ kind, namespace }));
  const objects = lists.flatMap(itemsOf);
  const controllers = byKey(objects.filter(({ kind }) => kind !== 'Pod'));
  const families = grouped(objects, (object) => keyOf(ownerOf(object, controllers)));
  const workloads = [...families].map(([key, family]) =>
    workloadOf(ownerOf(family[0], controllers), controllers.get(key), family),
  );
  return { workloads: workloads.filter(isActive), unread: lists.filter(isUnread) };
}

function byKey(objects: KubeObject[]): Map<string, KubeObject> {
  return new Map(objects.map((object) => [keyOf(refOf(object)), object]));
}

/** Builds a workload from its `family`, the objects that trace back to it. It keeps the Jobs and the current pods. */
function workloadOf(
  ref: ObjectRef,
  controller: KubeObject | undefined,
  family: KubeObject[],
): WorkloadObjects {
  const pods = family.filter((one): one is Pod => one.kind === 'Pod');
  const jobs = family.filter((one): one is ObjectOf<'Job'> => one.kind === 'Job' && one !== controller);
  jobs.sort((a, b) => createdAt(a) - createdAt(b));
  return { ...ref, controller, pods: currentPods(pods, ref.kind === 'CronJob'), jobs };
}

/** Returns the live pods, newest first, and the latest run even if it has ended, since that may show a failure. */
function currentPods(pods: Pod[], isCronJob: boolean): Pod[] {
  const newestFirst = pods
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .sort((a, b) => createdAt(b) - createdAt(a));
  // A CronJob's newest pod may have only just begun, so its latest run is the last one that ended.
  const latestRun = isCronJob ? newestFirst.find(hasEnded) : newestFirst[0];
  return newestFirst.filter((pod) => pod === latestRun || !hasEnded(pod));
}

/** Whether a workload may still run: it has a pod that has not succeeded, or a controller that can make more pods. */
function isActive(workload: WorkloadObjects): boolean {
  if (workload.pods.some(({ status }) => status?.phase !== 'Succeeded')) return true;
  const holder = templateHolder(workload);
  if (holder?.kind === 'Job') return !(holder as ObjectOf<'Job'>).status?.completionTime;
  return holder !== undefined;
}

/** Finds a workload by its name, with its pods. If it does not exist, this throws, unless it `mayBeMissing`. */
export function findWorkload(source: Source, query: WorkloadRef, mayBeMissing: boolean): Found {
  const found = source(query);
  if (isUnread(found)) return { unread: [found] };
  const [object] = found.items;
  if (!object && mayBeMissing) return { unread: [] };
  if (!object) throw new UsageError(`${describeQuery(query)} does not exist`);
  // A pod that is named stands for the workload that owns it, without that workload's other pods.
  if (object.kind === 'Pod')
    return { workload: { ...ownerOf(object), pods: [object as Pod], jobs: [] }, unread: [] };
  return withPodsAndJobs(source, query, object);
}

/** Builds a controller's workload by listing its pods and, for a CronJob, its Jobs. `unread` has the lists that failed. */
function withPodsAndJobs(source: Source, ref: ObjectRef, controller: KubeObject): Found {
  const { namespace } = ref;
  const selector = (controller as ObjectOf<'Deployment'>).spec?.selector as Selector | undefined;
  const pods = source({ kind: 'Pod', namespace, labelSelector: pairsOf(selector?.matchLabels).join(',') });
  const jobs = controller.kind === 'CronJob' ? source({ kind: 'Job', namespace }) : { items: [] };
  const selected = [...itemsOf(pods), ...itemsOf(jobs)].filter((one) =>
    selects(selector, one.metadata.labels ?? {}),
  );
  const family = withoutOthers(selected, controller, selector !== undefined);
  return { workload: workloadOf(ref, controller, family), unread: [pods, jobs].filter(isUnread) };
}

/**
 * Drops the pods and Jobs that belong to another workload, which a selector often matches too.
 * A controller that `adoptsOrphans` also keeps a pod with no owner, or whose ReplicaSet names no Deployment.
 */
function withoutOthers(
  podsAndJobs: KubeObject[],
  controller: KubeObject,
  adoptsOrphans: boolean,
): KubeObject[] {
  const controllers = byKey([controller, ...podsAndJobs.filter(({ kind }) => kind === 'Job')]);
  // A ReplicaSet or Job that was named may itself be part of a larger workload, to which its pods trace back.
  const workloadKey = keyOf(ownerOf(controller));
  return podsAndJobs.filter((one) => {
    const owner = ownerOf(one, controllers);
    const isOrphan = owner.kind === 'Pod' || owner.kind === 'ReplicaSet';
    return keyOf(owner) === workloadKey || (isOrphan && adoptsOrphans);
  });
}
