import { API_VERSIONS, KIND_NAMES, type Kind } from '../../../kube/kinds.ts';
import { cached, grouped } from '../../../lib/maps.ts';
import { isForeignPolicy } from '../../manifests/egress.ts';
import { type KubeObject, keyOf, type Query, refOf } from '../objects.ts';

export type ObjectIndex = (query: Query) => KubeObject[];

/** Indexes objects by kind, namespace and name, to answer queries. If two have the same name, the later one wins. */
export function indexObjects(objects: KubeObject[]): ObjectIndex {
  const byKind = grouped(objects, queryKindOf);
  const indexes = new Map<Kind, Map<string, KubeObject[]>>();
  return ({ kind, namespace = '', name = '' }) => {
    if (!namespace && !name) return byKind.get(kind) ?? [];
    const index = cached(indexes, kind, () => grouped(byKind.get(kind) ?? [], keysOf));
    const found = index.get(`${namespace}/${name}`) ?? [];
    return name ? found.slice(-1) : found;
  };
}

/** Returns the keys under which an object is found: `shop/` for its namespace's list, and `shop/web` for itself. */
function keysOf({ metadata: { namespace = '', name } }: KubeObject): string[] {
  return [`${namespace}/`, `${namespace}/${name}`];
}

/**
 * Returns the kind under which an object is looked up. Several API groups have a kind named NetworkPolicy,
 * so Calico's, for example, is looked up as CalicoNetworkPolicy.
 */
export function queryKindOf(object: Pick<KubeObject, 'kind' | 'apiVersion'>): string {
  const { kind, apiVersion } = object;
  if (!kind.endsWith('NetworkPolicy')) return kind;
  const groupOf = (version: string): string | undefined => version.split('/')[0];
  const namesakes = (Object.keys(KIND_NAMES) as Kind[]).filter((alias) => KIND_NAMES[alias] === kind);
  const inSameGroup = namesakes.find((alias) => groupOf(API_VERSIONS[alias]) === groupOf(apiVersion));
  if (inSameGroup) return inSameGroup;
  // A NetworkPolicy of an unknown group gets a kind that no query names, so that it is not taken for Kubernetes' own.
  return isForeignPolicy(object) ? `${apiVersion} ${kind}` : kind;
}

/** Returns a key that two objects share only if applying one would replace the other. */
export function identityOf(object: KubeObject): string {
  return keyOf({ ...refOf(object), kind: queryKindOf(object) });
}
