import * as z from 'zod/mini';
import { type Address, inRange } from '../../kube/net/address.ts';
import type { ServiceAccountRef } from '../../kube/rbac.ts';
import { coversPort, USUAL_PORTS } from './egress.ts';
import { selectorSchema, selects } from './selector.ts';
import { listOf } from './workload.ts';

// Cilium's own policies, as far as they bear on the way to the apiserver.

/** Yes, no, or unknown. */
export type Verdict = boolean | undefined;

const any = (verdicts: Verdict[]): Verdict =>
  verdicts.includes(true) || (verdicts.includes(undefined) ? undefined : false);
const not = (verdict: Verdict): Verdict => (verdict === undefined ? undefined : !verdict);
const unknownUnless = (isCertain: boolean): Verdict => (isCertain ? true : undefined);
const all = (verdicts: Verdict[]): Verdict => not(any(verdicts.map(not)));

const portSchema = z.object({
  port: z.nullish(z.coerce.string()),
  endPort: z.nullish(z.number()),
  protocol: z.nullish(z.string()),
});
const egressSchema = z.looseObject({
  toEntities: listOf(z.string()),
  toCIDR: listOf(z.string()),
  toCIDRSet: listOf(z.object({ cidr: z.nullish(z.string()), except: listOf(z.string()) })),
  toPorts: listOf(z.object({ ports: listOf(portSchema) })),
});
const specSchema = z.object({
  endpointSelector: z.nullish(selectorSchema),
  egress: listOf(z.nullable(egressSchema)),
  egressDeny: listOf(z.nullable(egressSchema)),
  enableDefaultDeny: z.nullish(z.object({ egress: z.nullish(z.boolean()) })),
});
export const ciliumPolicySchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.nullish(specSchema),
  specs: listOf(specSchema),
});

export type CiliumPolicy = z.infer<typeof ciliumPolicySchema>;
type Egress = z.infer<typeof egressSchema>;

/** A part of a policy that has a say in a pod's egress, or may have. */
export type CiliumRule = z.infer<typeof specSchema> & { name: string; applies: Verdict };

/** Lists the egress rules that select a pod, or may select it, by its labels and those that Cilium adds to it. */
export function ciliumRulesFor(
  policies: CiliumPolicy[],
  { namespace, account }: ServiceAccountRef,
  podLabels: Record<string, string>,
): CiliumRule[] {
  if (policies.length === 0) return [];
  const pairs = Object.entries({
    ...podLabels,
    'io.kubernetes.pod.namespace': namespace,
    'io.cilium.k8s.namespace.labels.kubernetes.io/metadata.name': namespace,
    'io.cilium.k8s.policy.serviceaccount': account,
  });
  // Cilium's selectors may say where a label comes from.
  const labels = Object.fromEntries(
    ['', 'k8s:', 'any:'].flatMap((prefix) => pairs.map(([key, value]) => [prefix + key, value])),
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

/**
 * Decides whether a pod gets through: nothing denies it, and it is either allowed or isolated by no policy.
 * `native` holds the answer of the NetworkPolicies that isolate the pod, and is empty if none do.
 */
export function passage(rules: CiliumRule[], to: Destination, native: Verdict[]): Passage {
  const addresses = to.addresses.length > 0 ? to.addresses : [undefined];
  const covers = (rule: CiliumRule, part: 'egress' | 'egressDeny', address: Address | undefined): Verdict =>
    all([
      rule.applies,
      any((rule[part] ?? []).map((egress) => egress !== null && matches(egress, to, address))),
    ]);
  const denies = (rule: CiliumRule): Verdict =>
    any(addresses.map((address) => covers(rule, 'egressDeny', address)));
  const allow = (some: CiliumRule[]): Verdict =>
    all(addresses.map((address) => any(some.map((rule) => covers(rule, 'egress', address)))));
  const isolates = rules.map(
    ({ applies, enableDefaultDeny }) => enableDefaultDeny?.egress !== false && applies,
  );
  const isUnisolated = native.length === 0 && not(any(isolates));
  return {
    isOpen: all([not(any(rules.map(denies))), any([isUnisolated, ...native, allow(rules)])]),
    allowedBy: rules.find((rule) => allow([rule]))?.name,
    deniedBy: rules.find(denies)?.name,
  };
}

/** Whether a rule covers the apiserver's port and address. To Cilium, port 0 is every port, and ANY includes TCP. */
function matches(egress: Egress, to: Destination, address: Address | undefined): Verdict {
  if (egress.icmps) return false;
  const ports = (egress.toPorts ?? [])
    .flatMap((entry) => entry.ports ?? [])
    .map(({ port, endPort, protocol }) => ({
      port: !port || port === '0' ? undefined : Number(port),
      endPort: endPort || undefined,
      protocol: /^(any|tcp)?$/i.test(protocol ?? '') ? 'TCP' : protocol,
    }));
  const covered = (address ? [address.port] : USUAL_PORTS).map((port) => coversPort({ ports }, port));
  if (!covered.includes(true)) return false;
  return all([unknownUnless(covered.every(Boolean)), reaches(egress, to, address)]);
}

/** Peers, as JSON, that may stand for the apiserver, although the policy alone does not show it. */
const OPAQUE_PEER = /"toNodes"|"toGroups"|reserved:|"serviceName":"kubernetes"|k8sServiceSelector/;

/** Whether a rule's peers include the apiserver, whatever its ports are. */
function reaches(egress: Egress, { onNodes, byName }: Destination, address: Address | undefined): Verdict {
  const { toEntities, toCIDR, toCIDRSet, toPorts, ...others } = egress;
  // A rule of ports alone is for every peer, and an empty one for none.
  if (toPorts?.length && !Object.keys(egress).some((key) => /^to(?!Ports)/.test(key))) return true;
  const hasEntity = (name: RegExp): boolean => toEntities?.some((entity) => name.test(entity)) ?? false;
  const holds = (range: string | null | undefined): Verdict =>
    address && range ? inRange(address.host, range) : undefined;
  const blocks = [...(toCIDR ?? []).map((cidr) => ({ cidr, except: [] })), ...(toCIDRSet ?? [])];
  const inBlocks = blocks.map(({ cidr, except }) => all([holds(cidr), not(any((except ?? []).map(holds)))]));
  const [toHost, toRemoteNode] = [hasEntity(/^host$/), hasEntity(/^remote-node$/)];
  const isOpaque = OPAQUE_PEER.test(JSON.stringify(others)) || (byName && 'toFQDNs' in others);
  return any([
    hasEntity(/^(kube-apiserver|cluster(-mesh)?|all)$/),
    all([hasEntity(/^world/), not(onNodes)]),
    // With only one of the two, it depends on whether the pod shares a node with the apiserver.
    all([toHost || toRemoteNode, onNodes, unknownUnless(toHost && toRemoteNode)]),
    // Whether a range matches a node depends on how Cilium is set up.
    all([any(inBlocks), unknownUnless(onNodes === false)]),
    isOpaque ? undefined : false,
  ]);
}
