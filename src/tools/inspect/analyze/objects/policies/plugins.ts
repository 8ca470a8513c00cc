import type { Address } from '../../../../../kube/net/address.ts';
import type { CiliumPolicy, YesNoUnknown } from '../../../../manifests/cilium.ts';
import { isUnread, itemsOf, type Objects } from '../../../objects.ts';
import type { Observation } from '../../../observation.ts';

// Network plugins that read a NetworkPolicy's ipBlock in their own way.

const SYSTEM = 'kube-system';

/** Whether Amazon's VPC CNI enforces the policies. It checks packets as they leave the pod, so it sees the Service's address. */
export function checksServiceAddress(objects: Objects): boolean {
  const [agent] = itemsOf(objects.find({ kind: 'DaemonSet', namespace: SYSTEM, name: 'aws-node' }));
  const containers = agent?.spec?.template.spec?.containers ?? [];
  return containers.some(({ args }) => args?.includes('--enable-network-policy=true'));
}

export function ciliumPoliciesIn(objects: Objects, namespace: string): CiliumPolicy[] {
  return [
    ...itemsOf(objects.find({ kind: 'CiliumNetworkPolicy', namespace })),
    ...itemsOf(objects.find({ kind: 'CiliumClusterwideNetworkPolicy' })),
  ] as unknown as CiliumPolicy[];
}

/** Whether the apiserver serves Cilium's kinds, or Cilium's agent is among the workloads. */
export function runsCilium({ objects, cluster, namespace }: Observation): boolean {
  const servesCiliumKinds = cluster && !isUnread(objects.find({ kind: 'CiliumNetworkPolicy', namespace }));
  if (servesCiliumKinds) return true;
  return itemsOf(objects.find({ kind: 'DaemonSet', namespace: SYSTEM, name: 'cilium' })).length > 0;
}

/** Whether the apiservers run on the cluster's own nodes, as with kubeadm. That is unknown without the addresses of both. */
export function areOnNodes(objects: Objects, apiservers: Address[]): YesNoUnknown {
  const nodes = objects.shared(nodeAddresses);
  if (nodes.size === 0 || apiservers.length === 0) return undefined;
  return apiservers.some(({ host }) => nodes.has(host));
}

function nodeAddresses(objects: Objects): Set<string> {
  const addresses = itemsOf(objects.find({ kind: 'Node' })).flatMap(({ status }) => status?.addresses ?? []);
  return new Set(addresses.map(({ address }) => address));
}

/** Whether Cilium ignores an ipBlock that names the apiservers. By default, an ipBlock never matches a node's address. */
export function ciliumIgnoresIpBlock(objects: Objects, apiservers: Address[]): boolean {
  const [config] = itemsOf(objects.find({ kind: 'ConfigMap', namespace: SYSTEM, name: 'cilium-config' }));
  const isSetToMatchNodes = config?.data?.['policy-cidr-match-mode']?.includes('nodes');
  if (isSetToMatchNodes) return false;
  // If it is unknown where the apiservers run, they are taken to be on nodes.
  return areOnNodes(objects, apiservers) ?? true;
}
