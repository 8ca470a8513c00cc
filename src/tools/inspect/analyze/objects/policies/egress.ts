import { type Address, isIp, isLoopback } from '../../../../../kube/net/address.ts';
import { listed } from '../../../../../lib/words.ts';
import { MEANT_FOR_SERVICE } from '../../../../log-errors/peer.ts';
import {
  type CiliumRule,
  ciliumRulesFor,
  type Passage,
  passage,
  type YesNoUnknown,
} from '../../../../manifests/cilium.ts';
import { allows, allowsAnywhere, allowsDns, isolating, type Policy } from '../../../../manifests/egress.ts';
import { isUnread, itemsOf } from '../../../objects.ts';
import type { Observation, Usage } from '../../../observation.ts';
import { type Analysis, checked, notChecked, skipped } from '../../analyzer.ts';
import { apiserverAddresses, needsDns, overriddenAddress, serviceAddress } from '../service.ts';
import { type ForeignPolicy, foreignPoliciesOf } from './foreign.ts';
import { areOnNodes, checksServiceAddress, ciliumPoliciesIn } from './plugins.ts';

type Caller = Observation & Pick<Usage, 'container' | 'needsApi'>;

/** What the policies that limit a pod's egress say of its way to the apiserver. */
export interface Egress extends Passage {
  /** Empty if they are unknown. */
  apiservers: Address[];
  /** Absent if it is unknown, or the pod does not dial it. */
  service: Address | undefined;
  /** The addresses that this cluster's plugin checks against the policies. */
  destinations: Address[];
  /** Those are the apiservers' own, and not the Service's. */
  seesRealAddress: boolean;
  /** The NetworkPolicies that isolate the pod. */
  policies: Policy[];
  /** The names of those, and of Cilium's. */
  names: string;
  hasCiliumRules: boolean;
  lacksDns: boolean;
}

/** Either the policies were evaluated, or there was nothing to evaluate, and the check's `result` is known already. */
type Evaluation = { egress: Egress; result?: undefined } | { egress?: undefined; result: Analysis };

/** Evaluates the policies that limit a pod's egress. */
export function findEgress(caller: Caller): Evaluation {
  const { workload, namespace, objects, container } = caller;
  if (workload.spec.hostNetwork)
    return { result: checked('NetworkPolicies do not isolate a hostNetwork pod') };
  if (isLoopback(overriddenAddress(container, caller)?.host ?? ''))
    return { result: checked('it dials its own pod') };
  const found = objects.find({ kind: 'NetworkPolicy', namespace });
  if (isUnread(found)) return { result: skipped(`skipped: ${found.unread}`) };

  const labels = workload.metadata.labels ?? {};
  const policies = isolating(found.items as Policy[], labels);
  // A baseline policy counts only for a pod that no NetworkPolicy isolates.
  const foreign = foreignPoliciesOf(caller).filter(({ isBaseline }) => !isBaseline || policies.length === 0);
  if (foreign.length > 0) return { result: cannotEvaluate(foreign, caller) };
  const rules = ciliumRulesFor(objects.shared(ciliumPoliciesIn, namespace), caller, labels);
  if (policies.length + rules.length === 0) return { result: checked('no NetworkPolicy limits its egress') };
  return { egress: evaluatePolicies(caller, policies, rules) };
}

/** Makes the result for policies that cannot be evaluated: a warning if the workload needs the API, or else just a skipped check. */
function cannotEvaluate(policies: ForeignPolicy[], { needsApi }: Caller): Analysis {
  const titles = listed([...new Set(policies.map(({ title }) => title))], 3);
  const unread = `its egress may be decided by ${titles}, which kubereach cannot evaluate`;
  return needsApi ? notChecked({ unread }) : skipped(`skipped: ${unread}`);
}

/** Works out whether these NetworkPolicies and Cilium's rules together let the pod reach the apiserver. */
function evaluatePolicies(caller: Caller, policies: Policy[], rules: CiliumRule[]): Egress {
  const { namespace, objects, container } = caller;
  const { apiservers, service } = routeOf(caller);
  // Most plugins check a packet after the Service's address has been translated to an apiserver's.
  const pluginSeesService = service !== undefined && checksServiceAddress(objects);
  const destinations = pluginSeesService ? [service] : apiservers;
  const dialsByName = needsDns(container, caller);
  const onNodes = rules.length > 0 ? areOnNodes(objects, apiservers) : undefined;
  const ciliumTarget = { addresses: apiservers, onNodes, byName: dialsByName };
  const names = [...policies.map(({ metadata }) => metadata.name), ...rules.map(({ name }) => name)];
  return {
    ...passage(rules, ciliumTarget, answerOfNetworkPolicies(policies, destinations)),
    apiservers,
    service,
    destinations,
    seesRealAddress: !pluginSeesService,
    policies,
    names: listed([...new Set(names)]),
    hasCiliumRules: rules.length > 0,
    lacksDns: dialsByName && blocksDns(policies, rules, namespace),
  };
}

/** Says whether the NetworkPolicies allow every destination, as a list of one answer. With no policies, the list is empty. */
function answerOfNetworkPolicies(policies: Policy[], destinations: Address[]): YesNoUnknown[] {
  if (policies.length === 0) return [];
  if (destinations.length === 0) return [allowsAnywhere(policies)];
  return [destinations.every((address) => allows(policies, address))];
}

/** Whether NetworkPolicies block DNS, and no rule of Cilium's seems to allow it. Cilium's are only searched for likely words. */
function blocksDns(policies: Policy[], rules: CiliumRule[], namespace: string): boolean {
  if (policies.length === 0 || allowsDns(policies, namespace)) return false;
  const ciliumEgress = JSON.stringify(rules.map(({ egress }) => egress));
  const ciliumMayAllowDns = /"(53|all|cluster)"|dns|kube-system/.test(ciliumEgress);
  return !ciliumMayAllowDns;
}

/** Returns the addresses that the pod's requests go to. A pod that overrides the host does not use the Service. */
function routeOf(caller: Caller): Pick<Egress, 'apiservers' | 'service'> {
  const apiservers = itemsOf(apiserverAddresses(caller.objects));
  const service = serviceAddress(caller.objects);
  const dialled = overriddenAddress(caller.container, caller);
  const usesService = !dialled || MEANT_FOR_SERVICE.test(dialled.host);
  if (usesService) return { apiservers, service };
  // A host name, such as AKS sets, is taken to lead to the same apiservers as the Service.
  return { apiservers: isIp(dialled.host) ? [dialled] : apiservers, service: undefined };
}
