import * as z from 'zod/mini';
import type { Fault } from '../../diagnosis/fault.ts';
import { type Api, resourcesSchema } from '../../kube/api/discovery.ts';
import { bodyOf } from '../../kube/api/reply.ts';
import type { Probed } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { distinct, type ResourceAttributes } from '../permissions/requirement.ts';
import { replyFault } from '../replies.ts';

export type ResourcePermission = Exclude<ResourceAttributes, { path: string }>;

/** One permission, and where on the server it can be tried. */
export interface Trial {
  need: ResourcePermission;
  apiVersion: string;
  kind: string;
  /** Where to make up an object: in the permission's namespace, or in the pod's if it holds in all. Absent at cluster scope. */
  namespace: string | undefined;
  /** The permissions to update or patch objects of the same resource. */
  changes: ResourcePermission[];
}

export interface Planned {
  need: ResourceAttributes;
  trial?: Trial;
  /** Why there is no trial. */
  reason?: string;
  /** Or what kept kubereach from finding out, which the workload would meet too. */
  fault?: Fault;
}

const READS = ['get', 'list', 'watch'];
export const WRITES = ['create', 'update', 'patch'];

/** Any other subresource acts: it runs a command, proxies, evicts a pod or issues a token. */
const SAFE_SUBRESOURCES = [undefined, 'status', 'scale'];

const groupSchema = z.object({ versions: z.array(z.object({ groupVersion: z.string() })) });

/** The groups that kube-apiserver serves itself. */
const BUILT_IN =
  /^(|apps|autoscaling|batch|policy|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/;

/** Only a custom resource's verbs are listed in this order. Reading its definition or the APIService would need a permission. */
const CUSTOM_VERBS = 'delete,deletecollection,get,list,patch,create,update,watch';

/** The path of a collection, or of an object or subresource in it. */
export function pathOf(
  { need, apiVersion }: Trial,
  namespace: string | undefined,
  ...rest: (string | undefined)[]
): string {
  const parts = [namespace && 'namespaces', namespace, need.resource, ...rest].flatMap((part) => part || []);
  return `${rootOf(apiVersion)}/${parts.map(encodeURIComponent).join('/')}`;
}

function rootOf(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${encodeURI(apiVersion)}`;
}

export function isLease(need: ResourceAttributes): boolean {
  return 'resource' in need && need.resource === 'leases';
}

/** Says why a permission is never tried, whatever the server. */
export function whyNever(need: ResourceAttributes): string | undefined {
  if (
    'path' in need ||
    ![...READS, ...WRITES].includes(need.verb) ||
    !SAFE_SUBRESOURCES.includes(need.subresource)
  )
    return 'never sent';
  // A create carries no name that RBAC could see, so a rule that names an object never grants one.
  if (need.verb === 'create' && (need.name || need.subresource)) return 'never sent';
  if (need.subresource && ['list', 'watch'].includes(need.verb)) return 'never sent';
  if (need.resource === '*' || need.group === '*') return 'a wildcard names no request';
  // Even its metadata can hold a Secret's data, in kubectl's annotation.
  return need.resource === 'secrets' && need.name ? 'a Secret is never read' : undefined;
}

/** Finds where each permission can be tried, leases first, or why it cannot. */
export async function planTrials(
  api: Api,
  needs: ResourceAttributes[],
  ownNamespace: string,
): Promise<Planned[]> {
  const replies = new Map<string, Probed<Reply>>();
  const read = async (path: string): Promise<Probed<Reply>> => {
    const reply = replies.get(path) ?? (await api.get(path, { limit: 2 << 20 }));
    replies.set(path, reply);
    return reply;
  };
  const single = needs.flatMap((need) =>
    (need.verb === '*' ? [...READS, ...WRITES, 'delete'] : [need.verb]).map((verb) => ({ ...need, verb })),
  );
  const plan: Planned[] = [];
  for (const need of distinct(single).sort((a, b) => Number(isLease(b)) - Number(isLease(a)))) {
    const reason = whyNever(need);
    plan.push(reason || 'path' in need ? { need, reason } : await locate(need, single, ownNamespace, read));
  }
  return plan;
}

async function locate(
  need: ResourcePermission,
  all: ResourceAttributes[],
  ownNamespace: string,
  read: (path: string) => Promise<Probed<Reply>>,
): Promise<Planned> {
  const { group, resource, namespace } = need;
  let failure: Fault | undefined;
  const discover = async <Shape>(schema: z.ZodMiniType<Shape>, path: string): Promise<Shape | undefined> => {
    const reply = await read(path);
    if ('error' in reply || reply.status >= 500 || reply.status === 429) failure = replyFault(reply, path);
    return bodyOf(schema, reply);
  };
  const versions = group
    ? (await discover(groupSchema, `/apis/${encodeURIComponent(group)}`))?.versions
    : [{ groupVersion: 'v1' }];
  for (const { groupVersion: apiVersion } of versions ?? []) {
    if (need.version && !`/${apiVersion}`.endsWith(`/${need.version}`)) continue;
    const served = (await discover(resourcesSchema, rootOf(apiVersion)))?.resources.find(
      ({ name }) => name === resource,
    );
    if (!served) continue;
    // Only kube-apiserver's own storage is known to honour a dry run. An aggregated API's code may ignore it.
    const isLocal = BUILT_IN.test(group) || served.verbs?.join() === CUSTOM_VERBS;
    if (WRITES.includes(need.verb) && !(isLocal && served.storageVersionHash))
      return { need, reason: 'a dry run might not be honoured' };
    const changes = all
      .filter((other) => 'resource' in other)
      .filter((other) => other.group === group && other.resource === resource && !other.subresource)
      .filter(
        (other) => ['update', 'patch'].includes(other.verb) && ['', namespace].includes(other.namespace),
      );
    const where = served.namespaced ? namespace || ownNamespace : undefined;
    return { need, trial: { need, apiVersion, kind: served.kind ?? '', namespace: where, changes } };
  }
  return failure ? { need, fault: failure } : { need, reason: 'discovery does not list it' };
}
