import type { Address } from '../../../../../kube/net/address.ts';
import type { CiliumPolicy, Verdict } from '../../../../manifests/cilium.ts';
import { itemsOf, type Objects } from '../../../objects.ts';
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
  if (cluster && 'items' in objects.find({ kind: 'CiliumNetworkPolicy', namespace })) return true;
  return itemsOf(objects.find({ kind: 'DaemonSet', namespace: SYSTEM, name: 'cilium' })).length > 0;
}

/** Whether the apiservers run on the cluster's own nodes, as with kubeadm, and not outside it, as in a managed cluster. */
export function areOnNodes(objects: Objects, apiservers: Address[]): Verdict {
  const nodes = objects.shared(nodeAddresses);
  return nodes.size > 0 && apiservers.length > 0 ? apiservers.some(({ host }) => nodes.has(host)) : undefined;
}

function nodeAddresses(objects: Objects): Set<string> {
  const addresses = itemsOf(objects.find({ kind: 'Node' })).flatMap(({ status }) => status?.addresses ?? []);
  return new Set(addresses.map(({ address }) => address));
}

/** Whether Cilium would not match the apiservers by ipBlock. It does if they are outside the cluster, or it was told to. */
export function ciliumIgnoresIpBlock(objects: Objects, apiservers: Address[]): boolean {
  const [config] = itemsOf(objects.find({ kind: 'ConfigMap', namespace: SYSTEM, name: 'cilium-config' }));
  const matchesNodes = config?.data?.['policy-cidr-match-mode']?.includes('nodes');
  return !matchesNodes && areOnNodes(objects, apiservers) !== false;
}
