import { isRecord } from '../../../kube/manifests.ts';
import type { ServiceAccountRef } from '../../../kube/rbac.ts';
import { asWorkload, serviceAccountNameOf } from '../../manifests/workload.ts';
import { isFromFile, itemsOf, type KubeObject, type ObjectRef, type Objects, refOf } from '../objects.ts';
import type { Controller, Pod } from '../observation.ts';
import { ownerOf } from '../pods.ts';
import { templateOf, WORKLOAD_KINDS } from '../workload-kinds.ts';

/** What the analyzers of one workload need to know of another. */
export interface Neighbor extends ObjectRef, ServiceAccountRef {
  object: KubeObject;
  /** The labels of its pods. */
  labels: Record<string, string>;
}

export function workloadsIn(objects: Objects, namespace: string): Neighbor[] {
  return objects.shared(listWorkloads, namespace);
}

/** Whether a workload runs as this ServiceAccount. */
export function isServiceAccountUsed(objects: Objects, namespace: string, name: string): boolean {
  return objects.shared(accountsInUse, namespace).has(name);
}

function accountsInUse(objects: Objects, namespace: string): Set<string> {
  return new Set(workloadsIn(objects, namespace).map(({ account }) => account));
}

function listWorkloads(objects: Objects, namespace: string): Neighbor[] {
  const found = WORKLOAD_KINDS.flatMap((kind) => itemsOf(objects.find({ kind, namespace })));
  return found.filter((object) => !isPartOfWorkload(object)).map(asNeighbor);
}

/** Whether another workload controls an object, as a Deployment does its ReplicaSets. */
function isPartOfWorkload({ metadata }: KubeObject): boolean {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  return WORKLOAD_KINDS.some((kind) => kind === owner?.kind);
}

/** Summarizes a workload. If a custom resource owns it, as a Rollout does its ReplicaSet, it takes that owner's kind and name. */
function asNeighbor(object: Controller | Pod): Neighbor {
  const { metadata, spec } = templateOf(object) ?? {};
  const account = serviceAccountNameOf(spec ?? {});
  return { ...ownerOf(object), object, account, labels: metadata?.labels ?? {} };
}

/** Returns the workloads that were read from files, those of custom kinds included. */
export function workloadsOfInput(objects: Objects, inputs: KubeObject[]): Neighbor[] {
  const namespaces = new Set(inputs.flatMap(({ metadata }) => metadata.namespace ?? []));
  const builtIn = [...namespaces].flatMap((namespace) => workloadsIn(objects, namespace));
  const custom = inputs.filter(isNotBuiltInWorkload).flatMap((object) => {
    const workload = object.origin && asWorkload(object.origin.manifest);
    if (!workload) return [];
    const account = serviceAccountNameOf(workload.spec);
    return { ...refOf(object), object, account, labels: workload.metadata.labels ?? {} };
  });
  return [...builtIn.filter(({ object }) => isFromFile(object)), ...custom];
}

/** Returns the ServiceAccounts that custom resources name in their spec, such as a Prometheus's serviceAccountName. */
export function accountsOfCustomResources(inputs: KubeObject[]): string[] {
  return inputs.filter(isNotBuiltInWorkload).flatMap(({ origin }) => accountsIn(origin?.manifest.value.spec));
}

function isNotBuiltInWorkload({ kind }: KubeObject): boolean {
  return !WORKLOAD_KINDS.some((builtIn) => builtIn === kind);
}

/** Returns the value of every field named serviceAccount or serviceAccountName, at any depth. */
function accountsIn(value: unknown): string[] {
  if (!isRecord(value) && !Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([field, inner]) =>
    /^serviceAccount(Name)?$/.test(field) && typeof inner === 'string' ? inner : accountsIn(inner),
  );
}
