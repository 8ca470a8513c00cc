import type { V1JobStatus } from '@kubernetes/client-node';
import * as z from 'zod/mini';
import type { Kind } from '../../../kube/kinds.ts';
import { type Manifest, shaped, valueAt } from '../../../kube/manifests.ts';
import { grouped } from '../../../lib/maps.ts';
import { type Selector, selects } from '../../manifests/selector.ts';
import {
  asWorkload,
  isKubereachContainer,
  labelsSchema,
  podPathOf,
  type Workload,
} from '../../manifests/workload.ts';
import { itemsOf, nameOf, namespaceOf, type Source, type Unknown } from '../sources/source.ts';
import { hasStarted, isTroubled, statusOf } from './pod-status.ts';

export const KINDS: Kind[] = [
  'Pod',
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'ReplicaSet',
  'Job',
  'CronJob',
];

type Labels = Record<string, string>;

/** A workload, by the name that its owner knows. */
export interface Owner {
  kind: string;
  namespace: string;
  name: string;
}

/** A workload, and what is judged in its place. */
export interface Entry extends Owner {
  /** One of its pods, or else its pod template. */
  workload: Workload;
  /** That is a pod that exists, so its mounts are what admission gave it. */
  live: boolean;
  /** The object that holds its template, where that is of a kind that we read. */
  controller?: Manifest;
  /** Its pods, and the Jobs that it has made, where those were listed. */
  family?: Manifest[];
}

export function titleOf({ kind, name }: Pick<Owner, 'kind' | 'name'>): string {
  return `${kind.toLowerCase()}/${name}`;
}

export function keyOf(owner: Owner): string {
  return `${owner.namespace}/${titleOf(owner)}`;
}

export function identify(manifest: Manifest): Owner {
  return { kind: manifest.kind, namespace: namespaceOf(manifest), name: nameOf(manifest) || '(unnamed)' };
}

export function byKey(manifests: Manifest[]): Map<string, Manifest> {
  return new Map(manifests.map((manifest) => [keyOf(identify(manifest)), manifest]));
}

/** A workload that is not in a cluster. A file may hold 100,000, so its template is read on demand and not kept. */
class Unapplied implements Entry {
  readonly live = false;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly controller: Manifest;

  constructor(manifest: Manifest) {
    const { kind, namespace, name } = identify(manifest);
    [this.kind, this.namespace, this.name, this.controller] = [kind, namespace, name, manifest];
  }

  get workload(): Workload {
    return asWorkload(this.controller) as Workload;
  }
}

export function entriesIn(manifests: Manifest[]): Entry[] {
  return manifests.filter(podPathOf).map((manifest) => new Unapplied(manifest));
}

export function labelsOf(manifest: Manifest | undefined): Labels {
  return (manifest && shaped(manifest, labelsSchema, ['metadata', 'labels'])) ?? {};
}

/** A workload has its pods' labels and its own. They count together, or `app!=web` would match wherever one lacks the label. */
export function isSelected(selector: Selector, ofPod: Labels, controller: Manifest | undefined): boolean {
  const own = labelsOf(controller);
  return selects(selector, { ...own, ...ofPod }) || selects(selector, { ...ofPod, ...own });
}

/**
 * Every workload of a namespace, or of all for `''`, once: with a pod of it if it has one, and one that the selector
 * matches if it can. A Job that has finished is left out, unless a pod shows why it failed. `unread` says what could not be listed.
 */
export async function listWorkloads(
  source: Source,
  namespace: string,
  selector?: Selector,
): Promise<{ entries: Entry[]; unread: Unknown[] }> {
  const lists = await Promise.all(
    KINDS.map((kind) => source.find({ kind, namespace: namespace || undefined })),
  );
  const objects = lists.flatMap(itemsOf);
  const controllers = byKey(objects.filter(({ kind }) => kind !== 'Pod'));
  const families = grouped(objects, (one) => keyOf(ownerOf(one, controllers)));

  const hasReplicas = [...families.values()].some(
    (family) => family.filter(({ kind }) => kind === 'Pod').length > 1,
  );
  const leaders = hasReplicas ? await leadersIn(source, namespace) : undefined;

  const entries = [...families].flatMap(([key, family]): Entry | [] => {
    const controller = controllers.get(key);
    const pods = family.filter(({ kind }) => kind === 'Pod');
    const matching = pods.filter((one) => selector && isSelected(selector, labelsOf(one), controller));
    const pod = choosePod(matching, leaders) ?? choosePod(pods, leaders);
    const live = pod !== undefined && statusOf(pod).phase !== 'Succeeded';
    // We do not read custom resources, but a Job that one has made holds its template.
    const manifest = live ? pod : (controller ?? family.findLast(({ kind }) => kind === 'Job'));
    const workload = manifest && !hasFinished(manifest) && asWorkload(manifest);
    return workload ? { ...ownerOf(family[0], controllers), workload, live, controller, family } : [];
  });
  return { entries, unread: lists.flatMap((list) => ('query' in list ? list : [])) };
}

export function hasFinished({ kind, value }: Manifest): boolean {
  const { completionTime, conditions } = (value.status ?? {}) as V1JobStatus;
  return kind === 'Job' && Boolean(completionTime ?? conditions?.some(({ type }) => type === 'Failed'));
}

const ownersSchema = z.nullish(
  z.array(z.object({ kind: z.string(), name: z.string(), controller: z.nullish(z.boolean()) })),
);

/** Climbs from a pod through a ReplicaSet or a Job. A static pod's owner is its node, which is no workload. */
export function ownerOf(manifest: Manifest, controllers: Map<string, Manifest> = new Map()): Owner {
  const own = identify(manifest);
  if (!['Pod', 'ReplicaSet', 'Job'].includes(own.kind)) return own;
  const references = shaped(manifest, ownersSchema, ['metadata', 'ownerReferences']);
  const reference = references?.find(({ controller }) => controller);
  if (!reference || reference.kind === 'Node') return own;
  const owner = { kind: reference.kind, namespace: own.namespace, name: reference.name };
  const above = own.kind === 'Pod' && controllers.get(keyOf(owner));
  if (above) return ownerOf(above);
  // Without the ReplicaSet at hand, its name tells: a Deployment adds the hash of the template to its own.
  const suffix = `-${labelsOf(manifest)['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? { ...owner, kind: 'Deployment', name: owner.name.slice(0, -suffix.length) }
    : owner;
}

/** The pods that hold a lease. This only helps to choose a pod, so it is no gap where leases cannot be read. */
export async function leadersIn(source: Source, namespace: string): Promise<Set<string>> {
  const leases = await (source.noted?.source ?? source).find({
    kind: 'Lease',
    namespace: namespace || undefined,
  });
  return new Set(
    itemsOf(leases).map(({ value }) => String(valueAt(value, ['spec', 'holderIdentity'])).replace(/_.*/, '')),
  );
}

/** The pod that has most to tell: one in trouble, or else the leader, since the others only wait. Among equals, the newest. */
export function choosePod(pods: Manifest[], leaders = new Set<string>()): Manifest | undefined {
  const createdAt = ({ value }: Manifest): number =>
    Date.parse(String(valueAt(value, ['metadata', 'creationTimestamp'])));
  const ranked = pods
    .filter(({ value }) => !valueAt(value, ['metadata', 'deletionTimestamp']))
    .sort((a, b) => createdAt(b) - createdAt(a))
    .map((pod, newer) => {
      const { phase, containers } = statusOf(pod);
      const troubled = containers.filter(isTroubled);
      // A pod that ended before another was made is history.
      if (phase === 'Succeeded' || (phase === 'Failed' && newer > 0)) return { pod, rank: 0 };
      if (troubled.some(hasStarted)) return { pod, rank: 5 };
      if (troubled.some(isKubereachContainer)) return { pod, rank: 4 };
      // One that has not started has no log.
      if (!containers.some(hasStarted)) return { pod, rank: 1 };
      return { pod, rank: leaders.has(nameOf(pod)) ? 3 : 2 };
    });
  return ranked.sort((a, b) => b.rank - a.rank)[0]?.pod;
}
