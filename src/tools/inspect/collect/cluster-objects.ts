import { ApiException, KubernetesObjectApi, type ResponseContext } from '@kubernetes/client-node';
import { API_VERSIONS, KIND_NAMES } from '../../../kube/kinds.ts';
import { memoized } from '../../../lib/maps.ts';
import { messageOf } from '../../../lib/printable.ts';
import {
  ALL_NAMESPACES,
  describeQuery,
  isUnread,
  type KubeObject,
  type Lookup,
  type ObjectOf,
  type Query,
  type Unread,
} from '../objects.ts';
import type { Connection } from './connection.ts';
import { indexObjects } from './object-index.ts';
import { showProgress } from './progress.ts';
import { fetchOnDemand, type Source } from './store.ts';

const PAGE_SIZE = 500;
/** One ConfigMap can hold a megabyte. */
const CONFIG_MAP_PAGE_SIZE = 100;
/** The variables and configuration files that analyzers read in a ConfigMap are shorter than this. */
const MAX_VALUE_LENGTH = 8 << 10;
const MAX_RESTARTS = 3;
/** Every cluster serves these, so a 404 for one comes from something in between. */
const BUILT_IN = /^(v1|(apps|batch|\w+(\.authorization)?\.k8s\.io)\/v1)$/;

/** A whole run needs only a few objects of these kinds. */
const NEVER_LISTED = ['Service', 'EndpointSlice'];
/** One ServiceAccount can have any number of these. */
const ALWAYS_LISTED = ['Role', 'ClusterRole', 'RoleBinding', 'ClusterRoleBinding'];

type ObjectPath = Parameters<KubernetesObjectApi['read']>[0];

class ObjectApi extends KubernetesObjectApi {
  /** Keeps the case of a name, which client-node lowers. A role can be named `PodReader`. */
  protected override async specUriPath(object: ObjectPath, action: string): Promise<string> {
    const collection = await super.specUriPath(object, 'list');
    return action === 'list' ? collection : `${collection}/${encodeURIComponent(object.metadata.name)}`;
  }

  /** Returns the JSON as it is. client-node's deserializer is slow, and drops the fields that it does not know. */
  protected override async processResponse<Shape>({
    httpStatusCode,
    headers,
    body,
  }: ResponseContext): Promise<Shape> {
    if (httpStatusCode >= 300) throw new ApiException(httpStatusCode, 'refused', await body.text(), headers);
    return JSON.parse(await body.text());
  }
}

export type ClusterSource = Source & {
  /** From now on, a query in these namespaces is answered from a list of its whole kind. */
  listWholeKindsIn(namespaces: string[]): void;
};

const indexOf = memoized(indexObjects);

/**
 * Reads objects from a cluster. To save requests, a query is answered from a list of its whole kind where that is worth
 * fetching. Otherwise, or if the list cannot be read, the query itself is sent. Every result is cached.
 */
export function clusterSource(connection: Connection): ClusterSource {
  const fetchOnce = cachedLookUp(new ObjectApi(connection.configuration));
  let swept = new Set<string>();
  const source: Source = (query) => {
    for (const namespace of namespacesWorthListing(query, swept)) {
      const list = fetchOnce({ kind: query.kind, namespace, fieldSelector: query.fieldSelector });
      if (!isUnread(list)) return { items: indexOf(list.items)(query) };
      // If the cluster does not serve the kind, a narrower query would fail too.
      if (list.isAbsent) return list;
    }
    return fetchOnce(query);
  };
  const listWholeKindsIn = (namespaces: string[]): void => {
    swept = new Set(namespaces);
  };
  return Object.assign(source, { listWholeKindsIn });
}

/** Makes a source that sends each query as it is, and only once. */
function cachedLookUp(api: ObjectApi): Source {
  const lookups = fetchOnDemand<Lookup<KubeObject>>();
  return (query) => {
    const { kind, namespace, name, labelSelector, fieldSelector } = query;
    return lookups([kind, namespace, name, labelSelector, fieldSelector].join('/'), () => lookUp(api, query));
  };
}

/** Returns the namespaces, widest first, whose whole list of a kind could answer this query and a sweep's later ones. */
function namespacesWorthListing(query: Query, swept: ReadonlySet<string>): string[] {
  const { kind, namespace = ALL_NAMESPACES, labelSelector } = query;
  // A list is indexed only by name, so a query by label is left to the apiserver.
  if (labelSelector || NEVER_LISTED.includes(kind)) return [];
  const scopes = [ALL_NAMESPACES, namespace];
  return ALWAYS_LISTED.includes(kind) ? scopes : scopes.filter((scope) => swept.has(scope));
}

/** Fetches the one object or the list that a query names. */
async function lookUp(api: ObjectApi, query: Query, restarts = 0): Promise<Lookup<KubeObject>> {
  const type = { apiVersion: API_VERSIONS[query.kind], kind: KIND_NAMES[query.kind] ?? query.kind };
  const { name, namespace } = query;
  try {
    if (!name) return { items: await listPages(api, type, query) };
    return { items: [(await api.read({ ...type, metadata: { name, namespace } })) as KubeObject] };
  } catch (error) {
    // A list's pages expire when etcd compacts, and then it must begin again.
    const hasExpired = error instanceof ApiException && error.code === 410;
    if (hasExpired && restarts < MAX_RESTARTS) return lookUp(api, query, restarts + 1);
    return isMissingObject(error, query) ? { items: [] } : describeFailure(error, query);
  }
}

/** Fetches every page of a list. The apiserver leaves the kind out of each item, so this adds it. */
async function listPages(
  api: ObjectApi,
  type: Pick<KubeObject, 'apiVersion' | 'kind'>,
  query: Query,
): Promise<KubeObject[]> {
  const { namespace, fieldSelector, labelSelector } = query;
  // client-node's positional parameters pretty, exact and export.
  const unset = [undefined, undefined, undefined] as const;
  const size = type.kind === 'ConfigMap' ? CONFIG_MAP_PAGE_SIZE : PAGE_SIZE;
  const objects: KubeObject[] = [];
  let next: string | undefined;
  do {
    const page = await api.list(
      type.apiVersion,
      type.kind,
      namespace,
      ...unset,
      fieldSelector,
      labelSelector,
      size,
      next,
    );
    for (const item of page.items ?? []) objects.push(slimmed(Object.assign(item, type) as KubeObject));
    showProgress(`Reading ${type.kind} objects: ${objects.length}`);
    next = (page.metadata as { continue?: string } | undefined)?.continue;
  } while (next);
  return objects;
}

/** Whether the apiserver itself has said that the named object does not exist. A gateway's 404 does not name it. */
function isMissingObject(error: unknown, { name }: Query): boolean {
  return (
    Boolean(name) && error instanceof ApiException && error.code === 404 && error.body.includes(`"${name}"`)
  );
}

/** Says why a query failed and, if it was forbidden, which permission it needs. */
function describeFailure(error: unknown, query: Query): Unread {
  const status = error instanceof ApiException ? error.code : undefined;
  // client-node has only these words for a kind that its group lacks.
  const isNotFound = status === 404 || messageOf(error).startsWith('Unrecognized API version and kind');
  const isOptionalKind = !BUILT_IN.test(API_VERSIONS[query.kind]);
  if (isNotFound && isOptionalKind)
    return { unread: `the cluster has no ${query.kind} objects`, isAbsent: true };

  const what = describeQuery(query);
  if (status === 403) return { unread: `you may not read ${what}`, query, permission: permissionFor(query) };
  const unread = `${what} could not be read (${status ? `HTTP ${status}` : messageOf(error)})`;
  // A built-in kind is always served, so a 404 is a gateway's, and the other replies cannot be trusted either.
  return status === 404 ? { unread, query, isEssential: true } : { unread, query };
}

/** Names the permission that a query needs, such as "list networkpolicies in shop". */
function permissionFor({ kind, name, namespace }: Query): string {
  const resource = `${(KIND_NAMES[kind] ?? kind).toLowerCase().replace(/y$/, 'ie')}s`;
  return `${name ? 'get' : 'list'} ${resource}${namespace ? ` in ${namespace}` : ''}`;
}

/** Removes the large parts of a listed object that no analyzer reads, since a whole cluster's objects stay in memory. */
function slimmed(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = object;
  // Who wrote a ServiceAccount's fields is evidence, and so is when the CA bundle was written.
  if (kind === 'ServiceAccount' || metadata.name === 'kube-root-ca.crt') return object;
  metadata.managedFields = undefined;
  delete metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];

  // A Deployment keeps ten old ReplicaSets, and only their owner matters.
  const isOfDeployment = metadata.ownerReferences?.some(
    (owner) => owner.controller && owner.kind === 'Deployment',
  );
  if (kind === 'ReplicaSet' && isOfDeployment) return { apiVersion, kind, metadata };
  if (kind === 'ConfigMap') return withShortValuesOnly(object as ObjectOf<'ConfigMap'>);
  if (kind === 'Node') delete (object as ObjectOf<'Node'>).status?.images;
  return object;
}

function withShortValuesOnly(configMap: ObjectOf<'ConfigMap'>): ObjectOf<'ConfigMap'> {
  const { apiVersion, kind, metadata, data = {} } = configMap;
  const short = Object.entries(data).filter(([, value]) => value.length <= MAX_VALUE_LENGTH);
  return { apiVersion, kind, metadata, data: Object.fromEntries(short) };
}
