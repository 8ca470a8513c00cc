import * as z from 'zod/mini';
import { type Address, inRange } from '../../kube/net/address.ts';
import { type Selector, selectorSchema, selects } from './selector.ts';
import { listOf } from './workload.ts';

const peerSchema = z.object({
  ipBlock: z.nullish(z.object({ cidr: z.string(), except: listOf(z.string()) })),
  namespaceSelector: z.nullish(selectorSchema),
  podSelector: z.nullish(selectorSchema),
});
const portSchema = z.object({
  protocol: z.nullish(z.string()),
  port: z.nullish(z.union([z.number(), z.string()])),
  endPort: z.nullish(z.number()),
});
const ruleSchema = z.object({ to: listOf(peerSchema), ports: listOf(portSchema) });

export const policySchema = z.object({
  metadata: z.object({ name: z.string() }),
  spec: z.object({
    podSelector: z.nullish(selectorSchema),
    policyTypes: listOf(z.string()),
    egress: listOf(z.nullable(ruleSchema)),
  }),
});

export type Policy = z.infer<typeof policySchema>;
type Rule = z.infer<typeof ruleSchema>;
type Peer = z.infer<typeof peerSchema>;
type IpBlock = NonNullable<Peer['ipBlock']>;

/** The ports that apiservers listen on, for when the real one is unknown. */
export const USUAL_PORTS = [443, 6443, 8443];
const DNS_PORT = /^(53|5353|8053|dns.*)$/;

/** Whether an object is a NetworkPolicy of another API group, such as Calico's, which has other semantics. */
export function isForeignPolicy({ kind, apiVersion }: { kind: string; apiVersion: string }): boolean {
  return kind === 'NetworkPolicy' && !/^(networking\.k8s\.io|extensions)\//.test(apiVersion);
}

/** Lists the policies that isolate a pod's egress. A policy without policyTypes does so only if it has egress rules. */
export function isolating(policies: Policy[], labels: Record<string, string>): Policy[] {
  return policies.filter(({ spec: { podSelector, policyTypes, egress } }) => {
    const coversEgress = policyTypes?.length ? policyTypes.includes('Egress') : Boolean(egress?.length);
    return coversEgress && selects(podSelector, labels);
  });
}

/** Whether the policies allow an address. Only an ipBlock can hold it, since selectors choose pods, and the apiserver is none. */
export function allows(policies: Policy[], { host, port }: Address): boolean {
  const holdsHost = (range: string): boolean => inRange(host, range);
  return allowsPort(policies, port, ({ cidr, except }) => holdsHost(cidr) && !except?.some(holdsHost));
}

/** Whether the policies allow an apiserver at an unknown address. It is undefined if that depends on the address. */
export function allowsAnywhere(policies: Policy[]): boolean | undefined {
  const holdsEveryHost = ({ cidr, except }: IpBlock): boolean => cidr === '0.0.0.0/0' && !except?.length;
  if (USUAL_PORTS.every((port) => allowsPort(policies, port, holdsEveryHost))) return true;
  const isOpenToSomeHost = USUAL_PORTS.some((port) => allowsPort(policies, port, () => true));
  return isOpenToSomeHost ? undefined : false;
}

/** Whether a rule that names no peer allows the port. Every plugin reads such a rule alike, unlike one with an ipBlock. */
export function allowsEveryone(policies: Policy[], port: number | undefined): boolean {
  const possiblePorts = port ? [port] : USUAL_PORTS;
  return possiblePorts.every((wanted) => allowsPort(policies, wanted, () => false));
}

/** Whether a port is open to every peer, or to an ipBlock that `counts`. Policies add up, so one rule of any is enough. */
function allowsPort(policies: Policy[], port: number, counts: (block: IpBlock) => boolean): boolean {
  const rules = rulesOf(policies).filter((rule) => coversPort(rule, port));
  return rules.some(({ to }) => !to?.length || to.some(({ ipBlock }) => ipBlock && counts(ipBlock)));
}

/** Whether any rule could be meant for DNS. That is generous, because clusters differ in where it runs and on which port. */
export function allowsDns(policies: Policy[], podNamespace: string): boolean {
  return rulesOf(policies).some((rule) => couldBeForDns(rule, podNamespace));
}

function couldBeForDns(rule: Rule, podNamespace: string): boolean {
  const namesDnsPort = rule.ports?.some(
    ({ port, protocol }) => protocol === 'UDP' && DNS_PORT.test(`${port}`),
  );
  if (!namesDnsPort && !coversPort(rule, 53, 'UDP')) return false;
  if (!rule.to?.length) return true;
  return rule.to.some((peer) => {
    if (!peer.ipBlock) return couldSelectDnsPods(peer, podNamespace);
    // The address of DNS is unknown, so a range counts only if it holds every address, or if its rule names a DNS port.
    return peer.ipBlock.cidr.endsWith('/0') || namesDnsPort;
  });
}

/** Whether a peer could select the DNS pods. With no namespaceSelector, it selects only in the pod's own namespace. */
function couldSelectDnsPods({ podSelector, namespaceSelector }: Peer, podNamespace: string): boolean {
  if (!couldSelectDns(podSelector)) return false;
  return namespaceSelector ? couldSelectDns(namespaceSelector) : podNamespace === 'kube-system';
}

/** Whether a selector requires no label, or mentions DNS or kube-system. The real labels are unknown here. */
function couldSelectDns(selector: Selector | null | undefined): boolean {
  return selects(selector, {}) || /dns|kube-system/.test(JSON.stringify(selector));
}

export function rulesOf(policies: Policy[]): Rule[] {
  return policies.flatMap(({ spec }) => (spec.egress ?? []).map((rule) => rule ?? {}));
}

/** Whether a rule allows a port. A named port is looked up on a destination pod, so it never matches here. */
export function coversPort({ ports }: Rule, wanted: number, wantedProtocol = 'TCP'): boolean {
  if (!ports?.length) return true;
  return ports.some(({ protocol, port, endPort }) => {
    if ((protocol ?? 'TCP') !== wantedProtocol) return false;
    const isEveryPort = port === undefined || port === null;
    if (isEveryPort) return true;
    const isNamedPort = typeof port === 'string';
    if (isNamedPort) return false;
    return port <= wanted && wanted <= (endPort ?? port);
  });
}
