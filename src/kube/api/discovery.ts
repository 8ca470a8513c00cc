import * as z from 'zod/mini';
import { decodeJson } from '../../lib/decode.ts';
import type { Address } from '../net/address.ts';
import type { Probed } from '../net/attempt.ts';
import type { Reply } from '../net/http.ts';
import { bodyOf, isSuccess, timedOut } from './reply.ts';
import type { Session } from './session.ts';

export interface Resource {
  group: string;
  version: string;
  name: string;
  /** The singular, the kind and the short names, in lower case. */
  aliases: string[];
  namespaced: boolean;
  subresources: string[];
}

export interface Discovery {
  resources: Resource[];
  /** Group versions whose backend does not answer. */
  unavailable: string[];
}

/** A request for discovery that failed. */
export interface Unanswered {
  path: string;
  reply: Probed<Reply>;
}

export type Api = Pick<Session, 'get' | 'post' | 'isShortOfTime'>;

const DISCOVERY_LIMIT = 8 << 20;
const SIDECAR_LIMIT = 2 << 20;
const GROUP_LIMIT = 200;
const AGGREGATED = ['v2', 'v2beta1'].map(
  (version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`,
);
const ACCEPT = [...AGGREGATED, 'application/json'].join(',');

const text = z.optional(z.string());
const list = <Item extends z.ZodMiniType>(
  item: Item,
): z.ZodMiniOptional<z.ZodMiniNullable<z.ZodMiniArray<Item>>> => z.nullish(z.array(item));

const aggregatedResource = z.object({
  resource: z.string(),
  singularResource: text,
  responseKind: z.nullish(z.object({ kind: text })),
  scope: text,
  shortNames: list(z.string()),
  subresources: list(z.object({ subresource: z.string() })),
});
const aggregatedSchema = z.object({
  items: z.array(
    z.object({
      metadata: z.optional(z.object({ name: text })),
      versions: list(z.object({ version: z.string(), freshness: text, resources: list(aggregatedResource) })),
    }),
  ),
});
const groupsSchema = z.object({
  groups: z.array(z.object({ preferredVersion: z.object({ groupVersion: z.string() }) })),
});
export const resourcesSchema = z.object({
  resources: z.array(
    z.object({
      name: z.string(),
      singularName: text,
      kind: text,
      namespaced: z.boolean(),
      shortNames: list(z.string()),
      verbs: list(z.string()),
      storageVersionHash: text,
    }),
  ),
});

/** Lists the resources under /api or /apis. That takes one request from Kubernetes 1.27, and one for each group before. */
export async function discover(api: Api, root: '/api' | '/apis'): Promise<Discovery | Unanswered> {
  const reply = await api.get(root, { headers: { accept: ACCEPT }, limit: DISCOVERY_LIMIT });
  if (!isSuccess(reply)) return { path: root, reply };
  const aggregated = decodeJson(aggregatedSchema, reply.body);
  if (aggregated) return fromAggregated(aggregated);

  const groups =
    decodeJson(groupsSchema, reply.body)?.groups.map((group) => group.preferredVersion.groupVersion) ?? [];
  const found: Discovery = { resources: [], unavailable: [] };
  for (const groupVersion of root === '/api' ? ['v1'] : groups.slice(0, GROUP_LIMIT)) {
    const resources = await discoverGroup(api, root, groupVersion);
    if (Array.isArray(resources)) found.resources.push(...resources);
    else if (timedOut(resources.reply)) return resources;
    else found.unavailable.push(groupVersion);
  }
  return found;
}

/** Lists the group versions whose backend is down. A sidecar asks often, so the reply is parsed only if one is. */
export async function unavailableGroups(api: Api): Promise<string[]> {
  const reply = await api.get('/apis', { headers: { accept: ACCEPT }, limit: SIDECAR_LIMIT });
  const aggregated =
    isSuccess(reply) && reply.body.includes('"Stale"') && decodeJson(aggregatedSchema, reply.body);
  return aggregated ? fromAggregated(aggregated).unavailable : [];
}

function fromAggregated({ items }: z.infer<typeof aggregatedSchema>): Discovery {
  const versions = items.flatMap((item) =>
    (item.versions ?? []).map((entry) => ({ ...entry, group: item.metadata?.name ?? '' })),
  );
  return {
    unavailable: versions
      .filter((entry) => entry.freshness === 'Stale')
      .map(({ group, version }) => `${group}/${version}`),
    resources: versions.flatMap(({ group, version, resources }) =>
      (resources ?? []).map((entry) => ({
        group,
        version,
        name: entry.resource,
        aliases: aliases(entry.singularResource, entry.responseKind?.kind, ...(entry.shortNames ?? [])),
        namespaced: entry.scope === 'Namespaced',
        subresources: (entry.subresources ?? []).map(({ subresource }) => subresource),
      })),
    ),
  };
}

/** Lists one group version's resources, on a server without aggregated discovery. */
async function discoverGroup(api: Api, root: string, groupVersion: string): Promise<Resource[] | Unanswered> {
  const path = `${root}/${encodeURI(groupVersion)}`;
  const reply = await api.get(path, { limit: DISCOVERY_LIMIT });
  const entries = bodyOf(resourcesSchema, reply)?.resources;
  if (!entries) return { path, reply };
  const [version = '', group = ''] = groupVersion.split('/').reverse();
  return entries
    .filter(({ name }) => !name.includes('/'))
    .map(({ name, singularName, kind, shortNames, namespaced }) => ({
      group,
      version,
      name,
      aliases: aliases(singularName, kind, ...(shortNames ?? [])),
      namespaced,
      subresources: entries.flatMap((entry) =>
        entry.name.startsWith(`${name}/`) ? [entry.name.slice(name.length + 1)] : [],
      ),
    }));
}

function aliases(...names: (string | undefined)[]): string[] {
  return names.flatMap((name) => (name ? [name.toLowerCase()] : []));
}

export const ENDPOINT_SLICE_PATH = '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes';

/** The `kubernetes` EndpointSlice, as the apiservers' own addresses. */
export const apiserverAddresses = z.pipe(
  z.object({
    endpoints: z.nullish(z.array(z.object({ addresses: z.array(z.string()) }))),
    ports: z.nullish(z.array(z.object({ port: z.number() }))),
  }),
  z.transform(({ endpoints, ports }): Address[] =>
    (endpoints ?? []).flatMap(({ addresses: [host] }) =>
      host && ports?.[0] ? [{ host, port: ports[0].port }] : [],
    ),
  ),
);
