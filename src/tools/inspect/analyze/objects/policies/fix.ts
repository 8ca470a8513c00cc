import { applyCommand, command, type FixStep, type Snippet } from '../../../../../diagnosis/fix.ts';
import type { Address } from '../../../../../kube/net/address.ts';
import { grouped } from '../../../../../lib/maps.ts';
import { asBlock } from '../../../../manifests/block.ts';
import type { Policy } from '../../../../manifests/egress.ts';
import { pairsOf, type Selector, selects } from '../../../../manifests/selector.ts';
import { isFromFile, keyOf, type Objects, titleOf } from '../../../objects.ts';
import type { Controller, Subject } from '../../../observation.ts';
import { type Neighbor, workloadsIn } from '../../../rbac/neighbors.ts';
import { templateOf } from '../../../workload-kinds.ts';
import { podLabelsOf } from '../advice.ts';

/** Labels that differ between a workload's pods or revisions. */
const CHANGING_LABEL =
  /(^|[/._-])(hash|generation|controller-uid|job-name|pod-name|index|version|chart|rev(ision)?|commit|sha|build)$/;
const OWN_LABEL = 'kubereach/workload';

const ADDRESSES_CHANGE =
  "It names the apiservers' present addresses. A managed cluster, such as EKS, replaces them without notice: there, put in the range of the control plane's subnets.";

const DNS_RULE = {
  to: [
    {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'kube-system' } },
      podSelector: { matchLabels: { 'k8s-app': 'kube-dns' } },
    },
  ],
  ports: ['UDP', 'TCP'].map((protocol) => ({ protocol, port: 53 })),
};

/** What a new policy must allow. */
export interface Allowed {
  /** Groups of addresses that share a port. A group is empty if the addresses are unknown. */
  addressGroups?: Address[][];
  /** The apiserver, as Cilium's entity. */
  ciliumEntity?: boolean;
  dns?: boolean;
}

/**
 * Returns the steps that add a policy for one workload, first labelling it if its labels would select others too.
 * The policy selects only pods that the first `existing` one selects, because it would cut off any other pod's egress.
 */
export function policyFix(subject: Subject, existing: Policy[], allowed: Allowed): FixStep[] {
  const name = asLabelValue(subject.owner.name);
  const byPresentLabels = lastingSelector(subject, existing[0]?.spec.podSelector ?? {});
  const whyLabelIsNeeded = whyShared(subject, byPresentLabels);
  const selector = whyLabelIsNeeded ? withOwnLabel(byPresentLabels, name) : byPresentLabels;
  const policies = newPolicies(name, subject.namespace, selector, allowed);
  return [
    ...(allowed.addressGroups ? [ADDRESSES_CHANGE] : []),
    ...(whyLabelIsNeeded ? labelSteps(subject, whyLabelIsNeeded, name) : []),
    applyCommand(policies.map((policy) => asBlock(policy, 0).trimEnd())),
  ];
}

function withOwnLabel(selector: Selector, value: string): Selector {
  return { ...selector, matchLabels: { ...selector.matchLabels, [OWN_LABEL]: value } };
}

/** Makes a name valid as a label's value: `web.v2` becomes `web-v2`. */
function asLabelValue(name: string): string {
  return name
    .replace(/[^a-z0-9-]+/g, '-')
    .slice(0, 63)
    .replace(/^-+|-+$/g, '');
}

/** Builds a NetworkPolicy for the addresses and DNS, and a CiliumNetworkPolicy for the entity, as each is needed. */
function newPolicies(name: string, namespace: string, selector: Selector, allowed: Allowed): object[] {
  const egress = [...(allowed.addressGroups ?? []).map(ruleFor), ...(allowed.dns ? [DNS_RULE] : [])];
  const networkPolicy = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: `${name}-to-${allowed.addressGroups ? 'apiserver' : 'dns'}`, namespace },
    spec: { podSelector: selector, policyTypes: ['Egress'], egress },
  };
  const ciliumPolicy = {
    apiVersion: 'cilium.io/v2',
    kind: 'CiliumNetworkPolicy',
    metadata: { name: `${name}-to-apiserver`, namespace },
    spec: { endpointSelector: selector, egress: [{ toEntities: ['kube-apiserver'] }] },
  };
  return [...(egress.length > 0 ? [networkPolicy] : []), ...(allowed.ciliumEntity ? [ciliumPolicy] : [])];
}

/** Returns a selector for all of a workload's pods that still holds after its next release, and is no wider than `within`. */
function lastingSelector({ workload, owner }: Subject, within: Selector): Selector {
  const labels = workload.metadata.labels ?? {};
  // The template's labels are preferred, because one pod may have more than the others, such as its zone.
  const template = owner.controller && templateOf(owner.controller as Controller);
  const lasting = Object.entries(template?.metadata?.labels ?? labels).filter(
    ([key, value]) => labels[key] === value && !CHANGING_LABEL.test(key),
  );
  const matchLabels = { ...Object.fromEntries(lasting), ...within.matchLabels };
  // An expression adds nothing if the selector already fixes the value of its key.
  const matchExpressions = within.matchExpressions?.filter(({ key }) => !Object.hasOwn(matchLabels, key));
  return { matchLabels, ...(matchExpressions?.length && { matchExpressions }) };
}

/** Builds an egress rule for these addresses. With none, it has placeholders to fill in. */
function ruleFor(addresses: Address[]): object {
  const cidrs = addresses.map(({ host }) => `${host}/${host.includes(':') ? 128 : 32}`);
  const ports = [...new Set(addresses.map(({ port }) => port))];
  return {
    to: (cidrs.length > 0 ? cidrs : ['APISERVER_ADDRESS/32']).map((cidr) => ({ ipBlock: { cidr } })),
    ports: (ports.length > 0 ? ports : [6443]).map((port) => ({ protocol: 'TCP', port })),
  };
}

/** Says why a selector would open the way for other workloads too, if it would. */
function whyShared({ objects, namespace, owner }: Subject, selector: Selector): string | undefined {
  const pairs = pairsOf(selector.matchLabels);
  if (pairs.length === 0) return 'It has no lasting label to select it by';
  const index = objects.shared(workloadsByLabel, namespace);
  // A match must have every label of the selector, so only the workloads with the rarest label are searched.
  const [withRarestLabel] = pairs.map((pair) => index.get(pair) ?? []).sort((a, b) => a.length - b.length);
  const other = withRarestLabel?.find((one) => keyOf(one) !== keyOf(owner) && selects(selector, one.labels));
  return other && `Its labels select ${titleOf(other)} too`;
}

function workloadsByLabel(objects: Objects, namespace: string): Map<string, Neighbor[]> {
  return grouped(workloadsIn(objects, namespace), ({ labels }) => pairsOf(labels));
}

/** Returns the steps that give a workload's pods a label of their own, for the new policy to select. */
function labelSteps(subject: Subject, why: string, value: string): FixStep[] {
  const advice = `${why}, so first add the label ${OWN_LABEL}: ${value} to ${podLabelsOf(subject)}`;
  const label = labelCommand(subject, value);
  return label ? [`${advice}:`, label, 'Then add the policy:'] : [`${advice}. Then add the policy:`];
}

/** Returns the command that labels a workload's pods, unless it comes from a file or its template cannot be patched. */
function labelCommand({ owner, namespace }: Subject, value: string): Snippet | undefined {
  if (isFromFile(owner.controller ?? owner.pods[0])) return undefined;
  if (owner.kind === 'Pod')
    return command`kubectl label ${titleOf(owner)} -n ${namespace} ${`${OWN_LABEL}=${value}`}`;
  if (!/^(Deployment|StatefulSet|DaemonSet)$/.test(owner.kind)) return undefined;
  const patch = JSON.stringify({ spec: { template: { metadata: { labels: { [OWN_LABEL]: value } } } } });
  return command`kubectl patch ${titleOf(owner)} -n ${namespace} -p ${patch}`;
}
