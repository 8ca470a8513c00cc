import {
  ApiException,
  KubernetesObjectApi,
  ResponseContext,
  ServerConfiguration,
  wrapHttpLibrary,
} from '@kubernetes/client-node';
import type { Api } from '../../../kube/api/discovery.ts';
import { API_VERSIONS, type Kind } from '../../../kube/kinds.ts';
import { isRecord, type Manifest, manifestOf, valueAt } from '../../../kube/manifests.ts';
import { messageOf } from '../../../lib/printable.ts';
import { showProgress } from '../collect/progress.ts';
import { describeQuery, type Lookup, type Query, type Source } from './source.ts';

const PAGE_LIMIT = 256 << 20;
const PAGE_SIZE = 500;
const RESTARTS = 3;
/** One ConfigMap can hold a megabyte. */
const CONFIG_MAPS_PAGE_SIZE = 100;

/** Our schemas read objects as the API spells them. client-node's models rename fields, and drop those that are new. */
class PlainObjectApi extends KubernetesObjectApi {
  protected override async processResponse<Shape>(response: ResponseContext): Promise<Shape> {
    const { httpStatusCode: status, headers, body } = response;
    if (status >= 300) throw new ApiException(status, 'refused', undefined, headers);
    return JSON.parse(await body.text());
  }
}

/**
 * client-node speaks the API, but over our connections. Its own would read the kubeconfig, verify and
 * impersonate differently from kubectl, and so from the pass that came before.
 */
function objectApi(api: Api): KubernetesObjectApi {
  const httpApi = wrapHttpLibrary({
    async send(request) {
      const { pathname, search } = new URL(request.getUrl());
      const reply = await api.get(pathname + search, { limit: PAGE_LIMIT });
      if ('error' in reply) throw new Error(reply.error.message);
      const body = {
        text: async () => reply.body,
        binary: async () => Buffer.from(reply.body),
        stream: () => null,
      };
      return new ResponseContext(reply.status, {}, body);
    },
  });
  // createConfiguration() would load a whole HTTP library that is not used, and that takes longer than the lists.
  return new PlainObjectApi({
    baseServer: new ServerConfiguration('http://unused', {}),
    httpApi,
    middleware: [],
    authMethods: {},
  });
}

/** Asks the apiserver for every query, a list in pages. */
export function clusterSource(api: Api): Source {
  const objects = objectApi(api);
  const fetch = async (query: Query): Promise<Manifest[]> => {
    const { kind, name, namespace, labelSelector, fieldSelector } = query;
    const apiVersion = API_VERSIONS[kind];
    const adopt = (object: object): Manifest =>
      manifestOf(describeQuery(query), { ...object, apiVersion, kind });
    if (name) return [adopt(await objects.read({ apiVersion, kind, metadata: { name, namespace } }))];

    const unset = [undefined, undefined, undefined] as const;
    const size = kind === 'ConfigMap' ? CONFIG_MAPS_PAGE_SIZE : PAGE_SIZE;
    const found: Manifest[] = [];
    let next: string | undefined;
    do {
      const page = await objects.list(
        apiVersion,
        kind,
        namespace,
        ...unset,
        fieldSelector,
        labelSelector,
        size,
        next,
      );
      for (const object of page.items ?? [])
        found.push(adopt(kind === 'ConfigMap' && fieldSelector ? object : slimmed(kind, object)));
      showProgress(`RecognizedError ${kind} objects: ${found.length}`);
      next = (page.metadata as { continue?: string } | undefined)?.continue;
    } while (next);
    return found;
  };
  const find = async (query: Query, restarts = 0): Promise<Lookup<Manifest>> => {
    try {
      return { items: await fetch(query) };
    } catch (error) {
      const { kind, name, namespace } = query;
      const what = describeQuery(query);
      const status = error instanceof ApiException ? error.code : undefined;
      // The pages of a list expire when etcd compacts, and then it must begin again.
      if (status === 410 && restarts < RESTARTS) return find(query, restarts + 1);
      // client-node has only these words for a kind that its group lacks.
      if (status === 404 || messageOf(error).startsWith('Unrecognized API version and kind'))
        return name ? { items: [] } : { unknown: `the cluster has no ${kind} objects` };
      const resource = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
      const access = `${name ? 'get' : 'list'} ${resource}${namespace ? ` in ${namespace}` : ''}`;
      if (status === 403) return { unknown: `you may not read ${what}`, query, access };
      return {
        unknown: `${what} could not be read (${status ? `HTTP ${status}` : messageOf(error)})`,
        query,
      };
    }
  };
  return { find };
}

/** What we read in a ConfigMap, variables and small configuration files, is shorter than this. */
const LONGEST_VALUE = 8 << 10;

/** Empties the parts of a listed object that no check reads, since a whole cluster's objects stay in memory. */
export function slimmed(kind: Kind, object: object): object {
  drop(kind, object);
  // A Deployment keeps ten old ReplicaSets, and all that is asked of them is who owns them.
  const isOwned = kind === 'ReplicaSet' && valueAt(object, ['metadata', 'ownerReferences', 0, 'controller']);
  return isOwned ? { metadata: valueAt(object, ['metadata']) } : object;
}

function drop(kind: Kind, value: unknown): void {
  if (Array.isArray(value)) for (const item of value) drop(kind, item);
  if (!isRecord(value)) return;
  for (const field in value) {
    if (isUnread(kind, field, value[field])) value[field] = undefined;
    else drop(kind, value[field]);
  }
}

function isUnread(kind: Kind, field: string, value: unknown): boolean {
  if (typeof value === 'string')
    return (
      field.endsWith('/last-applied-configuration') || (kind === 'ConfigMap' && value.length > LONGEST_VALUE)
    );
  // Who wrote an account's fields is evidence.
  if (field === 'managedFields') return kind !== 'ServiceAccount';
  // Roles, policies and Jobs have fields of these names too, and there they matter.
  if (field === 'conditions') return kind === 'Pod' || kind === 'Node';
  if (/^(resources|ports)$/.test(field)) return /^(Pod|Node|Deployment|.*Set)$/.test(kind);
  return /^(binaryData|images|affinity|tolerations|.*Probe)$/.test(field);
}
