import { firstOfEach, grouped } from '../../../lib/maps.ts';
import { MINUTE } from '../../../lib/time.ts';
import { ALL_NAMESPACES, createdAt, isFromFile, itemsOf, type KubeObject, type Objects } from '../objects.ts';
import type { Observation } from '../observation.ts';
import {
  EVERY_WORKLOAD,
  isForOtherApp,
  keysOfDangling,
  keysOfWorkload,
  keysToLookUp,
} from './binding-keys.ts';
import { bindingsAround, listedScope, type RoleBinding } from './bindings.ts';
import { type Companions, type DanglingSubject, danglingSubjects } from './dangling.ts';
import { accountsOfCustomResources, type Neighbor, workloadsIn, workloadsOfInput } from './neighbors.ts';

// A binding that grants nothing concerns only the workloads that came with it: in the same input, Helm release or
// namespace. Of several such workloads, it belongs to those that share its name or its labels.

/** A binding that grants nothing, and how closely it matches a workload that it came with. */
export interface BrokenBinding extends DanglingSubject {
  /**
   * Its `subject` has the name of the workload or of its ServiceAccount. Or the `binding` has that name or its labels.
   * Or it came with this workload `alone`. With `none` of these, it could be meant for any of the workloads.
   */
  match: 'subject' | 'binding' | 'alone' | 'none';
  /** They came in one input or Helm release, and do not merely share a namespace. */
  isSameInstall: boolean;
}

/** The bindings and workloads that came together. */
interface Batch {
  bindings: RoleBinding[];
  workloads: Neighbor[];
  /** Every object of the input, if the batch is that. */
  inputs?: KubeObject[];
  /** Present if they merely share this namespace. */
  namespace?: string;
}

/** Broken bindings by the key of the workloads that they belong to. */
type BindingsByKey = Map<string, BrokenBinding[]>;

/** A report names only a few, and the limit keeps the work for each workload constant. */
const MOST_PER_KEY = 10;

/** Returns the bindings that came with a workload and grant nothing, unless they belong to another workload. */
export function brokenBindingsOf(observation: Observation): BrokenBinding[] {
  const labels = observation.workload.metadata.labels ?? {};
  const keys = keysToLookUp(observation);
  const found = indexesAround(observation).flatMap((index) =>
    keys.flatMap((key) => index.get(key)?.slice(0, MOST_PER_KEY) ?? []),
  );
  // A binding may be found under several keys. The keys are ordered, so the first match is the closest.
  const closest = firstOfEach(
    [...found, ...boundInWrongNamespace(observation)],
    ({ binding }) => binding.title,
  );
  return closest.map((one) => (isForOtherApp(one.binding, labels) ? { ...one, mayServeOthers: true } : one));
}

/** Returns the broken bindings of each batch that a workload is in: its input, its Helm release and its namespace. */
function indexesAround({ objects, owner, namespace, inputs }: Observation): BindingsByKey[] {
  const object = owner.controller ?? owner.pods[0];
  const release = releaseOf(object);
  return [
    ...(isFromFile(object) ? [objects.shared(brokenInInput, inputs, listedScope(objects, namespace))] : []),
    ...(release ? [objects.shared(brokenInRelease, release, namespace)] : []),
    objects.shared(brokenInNamespace, namespace),
  ];
}

function brokenInInput(objects: Objects, inputs: KubeObject[], scope: string): BindingsByKey {
  const bindings = bindingsAround(objects, scope).all.filter(({ object }) => isFromFile(object));
  if (bindings.length === 0) return new Map();
  return indexBroken(objects, { bindings, workloads: workloadsOfInput(objects, inputs), inputs });
}

function brokenInRelease(objects: Objects, release: string, namespace: string): BindingsByKey {
  const bindings = objects.shared(groupBindings, listedScope(objects, namespace)).byRelease.get(release);
  if (!bindings) return new Map();
  const workloads = workloadsIn(objects, namespace).filter(({ object }) => releaseOf(object) === release);
  return indexBroken(objects, { bindings, workloads });
}

function brokenInNamespace(objects: Objects, namespace: string): BindingsByKey {
  const all = objects.shared(groupBindings, listedScope(objects, namespace)).byNamespace.get(namespace);
  if (!all) return new Map();
  const workloads = workloadsIn(objects, namespace);
  // If every workload here is from a file, `brokenInInput` already checks the bindings that are from files.
  const isAllFromFiles = workloads.every(({ object }) => isFromFile(object));
  const bindings = isAllFromFiles ? all.filter(({ object }) => !isFromFile(object)) : all;
  return indexBroken(objects, { bindings, workloads, namespace });
}

/** Finds the bindings that grant nothing, and indexes each by the name or label that ties it to a workload, if any does. */
function indexBroken(objects: Objects, batch: Batch): BindingsByKey {
  const { bindings, workloads, inputs = [] } = batch;
  const companions = companionsOf(workloads, inputs);
  const workloadKeys = new Set(workloads.flatMap(keysOfWorkload));
  const isSameInstall = batch.namespace === undefined;
  const broken = bindings
    .flatMap((binding) => danglingSubjects(objects, binding, companions))
    .map((dangling): BrokenBinding & { key: string } => {
      const closest = keysOfDangling(dangling).find((one) => workloadKeys.has(one.key));
      if (closest) return { ...dangling, ...closest, isSameInstall };
      const match = isForOnlyWorkload(dangling, batch) ? 'alone' : 'none';
      return { ...dangling, key: EVERY_WORKLOAD, match, isSameInstall };
    });
  return grouped(broken, ({ key }) => key);
}

/** Whether a broken binding that matches no name or label can be attributed to the only workload that it came with. */
function isForOnlyWorkload({ subject, problem }: DanglingSubject, { workloads, namespace }: Batch): boolean {
  const [workload] = workloads;
  if (!workload || workloads.length > 1) return false;
  const isSameInstall = namespace === undefined;
  if (isSameInstall) return true;
  // They merely share a namespace. A workload that runs as `default` probably never used the missing ServiceAccount.
  const isLeftover = problem === 'missing' && workload.account === 'default';
  return subject.namespace === workload.namespace && !isLeftover;
}

/** Groups the bindings by their Helm release, and by their own namespace and those of their subjects. */
function groupBindings(
  objects: Objects,
  scope: string,
): Record<'byRelease' | 'byNamespace', Map<string, RoleBinding[]>> {
  const { all } = bindingsAround(objects, scope);
  return {
    byRelease: grouped(all, ({ object }) => releaseOf(object) ?? []),
    byNamespace: grouped(all, (binding) => [
      binding.scope,
      ...binding.subjects.flatMap(({ namespace }) => namespace ?? []),
    ]),
  };
}

/** Returns the Helm release that installed an object, as NAMESPACE/NAME, if one did. */
function releaseOf(object: KubeObject | undefined): string | undefined {
  const annotations = object?.metadata.annotations ?? {};
  const name = annotations['meta.helm.sh/release-name'];
  return name ? `${annotations['meta.helm.sh/release-namespace']}/${name}` : undefined;
}

/** Indexes the workloads that came with some bindings, by their ServiceAccount with and without its namespace. */
function companionsOf(workloads: Neighbor[], inputs: KubeObject[]): Companions {
  return {
    byAccount: grouped(workloads, ({ namespace, account }) => [account, `${namespace}/${account}`]),
    namespaces: new Set(workloads.map(({ namespace }) => namespace)),
    otherAccounts: new Set(accountsOfCustomResources(inputs)),
  };
}

/**
 * Finds ClusterRoleBindings that name an otherwise unbound ServiceAccount in the wrong namespace. Without Helm, a
 * cluster does not record what was applied together, so this takes those created within a minute of the ServiceAccount.
 * It skips a binding whose subject's namespace is gone, since that is left over from another install.
 */
function boundInWrongNamespace({ objects, namespace, account }: Observation): BrokenBinding[] {
  const { index } = bindingsAround(objects, namespace);
  const isBound = index.of({ kind: 'ServiceAccount', name: account, namespace }).length > 0;
  if (account === 'default' || isBound) return [];
  const [serviceAccount] = itemsOf(objects.find({ kind: 'ServiceAccount', namespace, name: account }));
  return objects
    .shared(danglingClusterWide, account)
    .filter(({ binding }) => !releaseOf(binding.object))
    .filter(({ binding }) => Math.abs(createdAt(binding.object) - createdAt(serviceAccount)) < MINUTE)
    .filter(({ subject }) => isActiveNamespace(objects, subject.namespace ?? ''))
    .map((dangling) => ({ ...dangling, match: 'subject', isSameInstall: true }));
}

/** Whether a namespace exists, and is not being deleted. */
function isActiveNamespace(objects: Objects, name: string): boolean {
  const [found] = itemsOf(objects.find({ kind: 'Namespace', name }));
  return found !== undefined && !found.metadata.deletionTimestamp;
}

/** Returns a few subjects of ClusterRoleBindings that name a missing ServiceAccount of this name, in any namespace. */
export function danglingClusterWide(objects: Objects, name: string): DanglingSubject[] {
  const noCompanions = companionsOf([], []);
  return bindingsAround(objects, ALL_NAMESPACES)
    .index.naming(name)
    .filter(({ scope }) => !scope)
    .flatMap((binding) => danglingSubjects(objects, binding, noCompanions))
    .filter(({ subject, problem }) => subject.name === name && problem === 'missing')
    .slice(-MOST_PER_KEY);
}
