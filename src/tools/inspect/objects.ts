import type * as k8s from '@kubernetes/client-node';
import type { Kind } from '../../kube/kinds.ts';
import type { Manifest } from '../../kube/manifests.ts';

/** One of client-node's models as the apiserver sends it, with its times still as text. */
export type Json<Model> = Model extends Date
  ? string
  : Model extends object
    ? { [Field in keyof Model]: Json<Model[Field]> }
    : Model;

interface Models {
  APIService: k8s.V1APIService;
  ClusterRole: k8s.V1ClusterRole;
  ClusterRoleBinding: k8s.V1ClusterRoleBinding;
  ConfigMap: k8s.V1ConfigMap;
  CronJob: k8s.V1CronJob;
  DaemonSet: k8s.V1DaemonSet;
  Deployment: k8s.V1Deployment;
  EndpointSlice: k8s.V1EndpointSlice;
  Event: k8s.CoreV1Event;
  Job: k8s.V1Job;
  Lease: k8s.V1Lease;
  MutatingWebhookConfiguration: k8s.V1MutatingWebhookConfiguration;
  NetworkPolicy: k8s.V1NetworkPolicy;
  Node: k8s.V1Node;
  Pod: k8s.V1Pod;
  ReplicaSet: k8s.V1ReplicaSet;
  ResourceQuota: k8s.V1ResourceQuota;
  Role: k8s.V1Role;
  RoleBinding: k8s.V1RoleBinding;
  Service: k8s.V1Service;
  ServiceAccount: k8s.V1ServiceAccount;
  StatefulSet: k8s.V1StatefulSet;
  ValidatingWebhookConfiguration: k8s.V1ValidatingWebhookConfiguration;
}

/** Where an object that is not in a cluster was read. */
export interface Origin {
  option: 'filename' | 'with' | 'without';
  /** Has the file and the line, for error messages. */
  manifest: Manifest;
  /** Neither the file nor -n names its namespace, so `default` was assumed. */
  isNamespaceAssumed: boolean;
}

/** What an object of any kind has. The namespace is absent only for a cluster-scoped kind. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Json<k8s.V1ObjectMeta> & { name: string };
  origin?: Origin;
}

/** An object of this kind. A kind that client-node has no model of, such as Cilium's, has unknown fields. */
export type ObjectOf<K extends Kind> = K extends keyof Models
  ? Json<Models[K]> & KubeObject & { kind: K }
  : KubeObject & Record<string, unknown>;

export const ALL_NAMESPACES = '';

export interface Query<K extends Kind = Kind> {
  kind: K;
  /** Absent or empty, it means every namespace. */
  namespace?: string;
  name?: string;
  /** The selectors only save the apiserver work. Files ignore them, so the caller must still filter. */
  labelSelector?: string;
  fieldSelector?: string;
}

/** Something that could not be read. */
export interface Unread {
  /** Why, as a clause: "you may not read pods/log". */
  unread: string;
  /** Nothing failed: the cluster serves no such kind, or the files do not hold the object. */
  isAbsent?: boolean;
  /** The lookup that failed, where it was one. */
  query?: Query;
  /** The permission that would let the user read it, such as "list pods in shop". */
  permission?: string;
  /** The question cannot be answered without it, so the workload is `undetermined`. */
  isEssential?: boolean;
  /** It is a log, which may hold errors. The workload is `undetermined`, but a sweep still has its answer. */
  isLog?: boolean;
}

/** The objects that were found, which may be none, or why they could not be read. */
export type Lookup<Item> = { items: Item[] } | Unread;

/** The objects around a workload: those of a cluster, of files, or of either after a change. */
export interface Objects {
  /**
   * Looks objects up. An analyzer needs no `await`: if they have not been fetched yet, collect/ interrupts it,
   * fetches them and runs it again. A failed lookup is added to the workload's `not-checked` warning.
   */
  find<K extends Kind>(query: Query<K>): Lookup<ObjectOf<K>>;
  /**
   * Computes a value once for all workloads, such as an index. The same function and arguments give the same value,
   * so `compute` must be declared at the top level of its module.
   */
  shared<Args extends unknown[], Value>(
    compute: (objects: Objects, ...args: Args) => Value,
    ...args: Args
  ): Value;
}

/** An object by its kind and name. The namespace is empty for a cluster-scoped kind. */
export interface ObjectRef {
  kind: string;
  namespace: string;
  name: string;
}

export function isUnread(value: object): value is Unread {
  return 'unread' in value && typeof value.unread === 'string';
}

/** The objects of a lookup, or none if it failed. */
export function itemsOf<Item>(found: Lookup<Item>): Item[] {
  return 'items' in found ? found.items : [];
}

/** Whether an object was read from a file, and not from a cluster. */
export function isFromFile(object: KubeObject | undefined): boolean {
  return object?.origin !== undefined;
}

/** Returns when an object was created, or NaN for one that is not in a cluster. */
export function createdAt(object: KubeObject | undefined): number {
  return Date.parse(object?.metadata.creationTimestamp ?? '');
}

export function refOf({ kind, metadata }: KubeObject): ObjectRef {
  return { kind, namespace: metadata.namespace ?? '', name: metadata.name };
}

/** Names an object as kubectl does: `deployment/web`. */
export function titleOf({ kind, name }: Pick<ObjectRef, 'kind' | 'name'>): string {
  return `${kind.toLowerCase()}/${name}`;
}

/** Names an object uniquely: `shop/deployment/web`. */
export function keyOf(ref: ObjectRef): string {
  return `${ref.namespace}/${titleOf(ref)}`;
}

export function describeQuery({ kind, namespace, name }: Query): string {
  const what = name ? `the ${kind} ${name}` : `${kind} objects`;
  return namespace ? `${what} in ${namespace}` : what;
}
