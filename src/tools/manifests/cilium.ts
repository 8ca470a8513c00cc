import * as z from 'zod/mini';
import { type Address, inRange } from '../../kube/net/address.ts';
import type { ServiceAccountRef } from '../../kube/rbac.ts';
import { coversPort, USUAL_PORTS } from './egress.ts';
import { selectorSchema, selects } from './selector.ts';

// Cilium's own policies, as far as they bear on the way to the apiserver.

/** Yes, no, or unknown. */
export type Verdict = boolean | undefined;

const any = (verdicts: Verdict[]): Verdict =>
  verdicts.includes(true) || (verdicts.includes(undefined) ? undefined : false);
const not = (verdict: Verdict): Verdict => (verdict === undefined ? undefined : !verdict);
const all = (verdicts: Verdict[]): Verdict => not(any(verdicts.map(not)));

const list = <Item>(item: z.ZodMiniType<Item>): z.ZodMiniType<Item[] | null | undefined> =>
  z.nullish(z.array(item));

const portSchema = z.object({
  port: z.nullish(z.coerce.string()),
  endPort: z.nullish(z.number()),
  protocol: z.nullish(z.string()),
});
const egressSchema = z.looseObject({
  toEntities: list(z.string()),
  toCIDR: list(z.string()),
  toCIDRSet: list(z.object({ cidr: z.nullish(z.string()), except: list(z.string()) })),
  toPorts: list(z.object({ ports: list(portSchema) })),
});
const specSchema = z.object({
  endpointSelector: z.nullish(selectorSchema),
  egress: list(z.nullable(egressSchema)),
  egressDeny: list(z.nullable(egressSchema)),
  enableDefaultDeny: z.nullish(z.object({ egress: z.nullish(z.boolean()) })),
});
export const ciliumPolicySchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.nullish(specSchema),
  specs: list(specSchema),
});

export type CiliumPolicy = z.infer<typeof ciliumPolicySchema>;
type Egress = z.infer<typeof egressSchema>;

/** A part of a policy that has a say in a pod's egress, or may have. */
export type CiliumRule = z.infer<typeof specSchema> & { name: string; applies: Verdict };

export function ciliumRulesFor(
  policies: CiliumPolicy[],
  { namespace, account }: ServiceAccountRef,
  ownLabels: Record<string, string>,
): CiliumRule[] {
  if (policies.length === 0) return [];
  const pairs = Object.entries({
    ...ownLabels,
    'io.kubernetes.pod.namespace': namespace,
    'io.cilium.k8s.namespace.labels.kubernetes.io/metadata.name': namespace,
    'io.cilium.k8s.policy.serviceaccount': account,
  });
  // Cilium's selectors may say where a label comes from.
  const labels = Object.fromEntries(
    ['', 'k8s:', 'any:'].flatMap((origin) => pairs.map(([key, value]) => [origin + key, value])),
  );
  return policies.flatMap(({ metadata: { name }, spec, specs }) =>
    [spec, ...(specs ?? [])].flatMap((rule) => {
      if (!rule?.endpointSelector || !(rule.egress?.length || rule.egressDeny?.length)) return [];
      // Cilium adds more labels, such as the namespace's, which are unknown here.
      const keys = JSON.stringify(rule.endpointSelector).match(/io\.cilium\.[^"]*/g) ?? [];
      const applies = keys.every((key) => key in labels) ? selects(rule.endpointSelector, labels) : undefined;
      return applies === false ? [] : { ...rule, name, applies };
    }),
  );
}

/** What is known of the apiserver. */
export interface Destination {
  /** Empty where they are unknown. */
  addresses: Address[];
  onNodes: Verdict;
  /** The pod dials it by name. */
  byName: boolean;
}

export interface Passage {
  /** Whether the pod gets through, by both kinds of policy. */
  isOpen: Verdict;
  /** The policies of Cilium's that are sure to allow it, and to deny it. */
  allowedBy?: string;
  deniedBy?: string;
}

/** Joins Cilium's rules with the verdict of the NetworkPolicies that isolate the pod, if any do. A denial beats all. */
export function passage(rules: CiliumRule[], to: Destination, native: Verdict[]): Passage {
  const addresses = to.addresses.length > 0 ? to.addresses : [undefined];
  const says = (rule: CiliumRule, part: 'egress' | 'egressDeny', address: Address | undefined): Verdict =>
    all([
      rule.applies,
      any((rule[part] ?? []).map((egress) => egress !== null && matches(egress, to, address))),
    ]);
  const denies = (rule: CiliumRule): Verdict =>
    any(addresses.map((address) => says(rule, 'egressDeny', address)));
  const allow = (some: CiliumRule[]): Verdict =>
    all(addresses.map((address) => any(some.map((rule) => says(rule, 'egress', address)))));
  const isolates = rules.map(
    ({ applies, enableDefaultDeny }) => enableDefaultDeny?.egress !== false && applies,
  );
  const isFree = native.length === 0 && not(any(isolates));
  return {
    isOpen: all([not(any(rules.map(denies))), any([isFree, ...native, allow(rules)])]),
    allowedBy: rules.find((rule) => allow([rule]))?.name,
    deniedBy: rules.find(denies)?.name,
  };
}

function matches(egress: Egress, to: Destination, address: Address | undefined): Verdict {
  const ports = (egress.toPorts ?? [])
    .flatMap((entry) => entry.ports ?? [])
    .map(({ port, endPort, protocol }) => ({
      port: /^0?$/.test(port ?? '') ? undefined : Number(port),
      endPort: endPort || undefined,
      protocol: /^(any|tcp)?$/i.test(protocol ?? '') ? 'TCP' : protocol,
    }));
  const open = (address ? [address.port] : USUAL_PORTS).map((port) => coversPort({ ports }, port));
  const onPort = open.includes(true) && (open.includes(false) ? undefined : true);
  return !egress.icmps && all([onPort, reaches(egress, to, address)]);
}

function reaches(egress: Egress, { onNodes, byName }: Destination, address: Address | undefined): Verdict {
  const { toEntities, toCIDR, toCIDRSet, toPorts, ...others } = egress;
  const names = (pattern: RegExp): boolean => toEntities?.some((entity) => pattern.test(entity)) ?? false;
  const holds = (range: string | null | undefined): Verdict =>
    address && range ? inRange(address.host, range) : undefined;
  const blocks = [...(toCIDR ?? []).map((cidr) => ({ cidr, except: [] })), ...(toCIDRSet ?? [])];
  const inBlock = any(
    blocks.map(({ cidr, except }) => all([holds(cidr), not(any((except ?? []).map(holds)))])),
  );
  const peers = Object.keys(egress).filter((key) => /^to(?!Ports)/.test(key));
  const mayLead = /"toNodes"|"toGroups"|reserved:|"serviceName":"kubernetes"|k8sServiceSelector/.test(
    JSON.stringify(others),
  );
  return any([
    // A rule of ports alone is for every peer, and an empty one for none.
    peers.length === 0 && Boolean(toPorts?.length),
    names(/^(kube-apiserver|cluster(-mesh)?|all)$/),
    names(/^world/) && not(onNodes),
    // With only one of the two, it depends on whether the pod shares a node with the apiserver.
    names(/^(host|remote-node)$/) && all([onNodes, (names(/^host$/) && names(/^remote-node$/)) || undefined]),
    // Whether a range matches a node depends on how Cilium is set up.
    all([inBlock, onNodes === false || undefined]),
    (mayLead || (byName && 'toFQDNs' in others)) && undefined,
  ]);
}
