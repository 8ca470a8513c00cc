import type * as z from 'zod/mini';
import { type Manifest, shaped } from '../manifests/read.ts';

export const API_VERSIONS = {
  Pod: 'v1',
  ServiceAccount: 'v1',
  ConfigMap: 'v1',
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  ReplicaSet: 'apps/v1',
  Job: 'batch/v1',
  CronJob: 'batch/v1',
  EndpointSlice: 'discovery.k8s.io/v1',
  NetworkPolicy: 'networking.k8s.io/v1',
  Role: 'rbac.authorization.k8s.io/v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  ClusterRoleBinding: 'rbac.authorization.k8s.io/v1',
};

export type Kind = keyof typeof API_VERSIONS;

export interface Query {
  kind: Kind;
  /** Absent, it is every namespace. */
  namespace?: string;
  name?: string;
  labelSelector?: string;
}

/** What was found, which may be nothing, or why there is no telling. */
export type Lookup<Item> = { items: Item[] } | { unknown: string };

/** Where the objects around a workload come from: a cluster, or files. */
export interface Source {
  find(query: Query): Promise<Lookup<Manifest>>;
}

export async function lookUp<Shape>(
  source: Source,
  query: Query,
  schema: z.ZodMiniType<Shape>,
): Promise<Lookup<Shape>> {
  const found = await source.find(query);
  return 'unknown' in found ? found : { items: found.items.map((manifest) => shaped(manifest, schema)) };
}

export function describeQuery({ kind, namespace, name }: Query): string {
  return `${name ? `the ${kind} ${name}` : `${kind} objects`}${namespace ? ` in ${namespace}` : ''}`;
}
