import { type Fault, fault, type Lines, withEvidence } from '../../../../diagnosis/fault.ts';
import { hostPort } from '../../../../kube/net/address.ts';
import { listed } from '../../../../lib/words.ts';
import { allows, allowsEveryone } from '../../../manifests/egress.ts';
import type { Subject } from '../../observation.ts';
import { permissionsOf } from '../../rbac/grants.ts';
import { type Analysis, checked, failed, notChecked, skipped, warning } from '../analyzer.ts';
import { containerThatConnects } from '../pod-reports.ts';
import { optOutAdvice } from './advice.ts';
import { type Egress, findEgress } from './policies/egress.ts';
import { type Allowed, policyFix } from './policies/fix.ts';
import { ciliumIgnoresIpBlock, runsCilium } from './policies/plugins.ts';
import { overriddenAddress } from './service.ts';

const ON_CILIUM = 'By default, Cilium does not match an apiserver on a node by ipBlock';
const CILIUM_RULE = 'a CiliumNetworkPolicy with egress: [{toEntities: [kube-apiserver]}]';
const EARLY_PLUGINS =
  "plugins that check the Service's address before it is translated, such as Amazon's VPC CNI";
const BY_POLICY = { variant: 'network-policy', likely: true } as const;

/** Checks that network policies let the pod reach the apiserver. If it is seen to get through, they cannot fail it. */
export function analyzeNetworkPolicies(subject: Subject): Analysis {
  const { egress, result } = findEgress(subject);
  const connectedContainer = containerThatConnects(subject);
  // With no policies to evaluate, `result` says why. Failed reads do not matter if the pod is seen to connect.
  if (!egress) return connectedContainer ? { ...result, unread: [] } : result;
  const blocked = whyBlocked(subject, egress);
  if (blocked && connectedContainer) return unenforcedResult(blocked, connectedContainer);
  if (blocked) return failed(blocked, ['connection-refused', 'network-unreachable']);
  return egress.isOpen === true ? allowedResult(subject, egress) : undecidedResult(egress);
}

/** Warns of policies that should block the apiserver, although a container is seen to reach it. */
function unenforcedResult(blocked: Fault, container: string): Analysis {
  const evidence = `${container} does reach the apiserver, so these policies are not enforced, or another kind allows it.`;
  return checked(
    `the policies forbid it, yet ${container} gets through`,
    warning(withEvidence(blocked, [evidence])),
  );
}

/** Returns the fault for policies that keep the pod from the apiserver, or from resolving its name. */
function whyBlocked(subject: Subject, egress: Egress): Fault | undefined {
  if (egress.deniedBy) return ciliumDenialFault(subject, egress.deniedBy);
  if (egress.isOpen === false) return noRuleFault(subject, egress);
  return egress.lacksDns ? blockedDnsFault(subject, egress) : undefined;
}

function undecidedResult({ names, apiservers }: Egress): Analysis {
  const unchecked = `its egress is limited by ${names}, which may or may not allow the apiserver`;
  return apiservers.length > 0
    ? notChecked({ unread: `${unchecked}: kubereach cannot tell how Cilium reads them` })
    : skipped(`skipped: ${unchecked}: that depends on the apiserver's address, which is unknown`);
}

/** Makes the result for policies that allow the apiserver, with a caveat for plugins that would read them otherwise. */
function allowedResult(subject: Subject, egress: Egress): Analysis {
  const { names, allowedBy } = egress;
  if (allowedBy) return checked(`allowed by Cilium's policy ${allowedBy}`);
  if (isOnlyByIpBlock(egress) && needsCiliumEntity(subject, egress))
    return ignoredIpBlockResult(subject, egress);
  const caveat = caveatForUnknownPlugin(egress);
  if (!caveat || isOnCilium(subject, egress)) return checked(`allowed by ${names}`);
  return {
    ...checked(`allowed by ${names}. ${caveat}`),
    caveat: `the policies pass with most plugins. ${caveat}`,
  };
}

/** Given that the policies allow the apiserver, whether that rests on an ipBlock: no rule opens its port to every address. */
function isOnlyByIpBlock({ policies, destinations }: Egress): boolean {
  return policies.length > 0 && !allowsEveryone(policies, destinations[0]?.port);
}

/** Says what more the policies would need under some plugins. The text is empty if they pass under all. */
function caveatForUnknownPlugin(egress: Egress): string {
  const { policies, service } = egress;
  const sentences = [
    isOnlyByIpBlock(egress) && `${ON_CILIUM}: there, add ${CILIUM_RULE}.`,
    service && !allows(policies, service) && `With ${EARLY_PLUGINS}, allow ${hostPort(service)} too.`,
  ];
  return sentences.filter(Boolean).join(' ');
}

/** Warns of policies that allow the apiserver only by an ipBlock, which Cilium ignores. */
function ignoredIpBlockResult(subject: Subject, { policies, names }: Egress): Analysis {
  const evidence = [
    `${names} allow the apiserver only by ipBlock, and this cluster runs Cilium`,
    `${ON_CILIUM}.`,
  ];
  const fix = policyFix(subject, policies, { ciliumEntity: true });
  const found = fault('connection-timeout', evidence, { ...BY_POLICY, fix });
  return checked(`allowed by ${names}, but not as Cilium reads them`, warning(found));
}

function isOnCilium(subject: Subject, { hasCiliumRules }: Egress): boolean {
  return hasCiliumRules || runsCilium(subject);
}

/** Whether only a policy of Cilium's own, for the entity kube-apiserver, can allow the apiserver. */
function needsCiliumEntity(subject: Subject, egress: Egress): boolean {
  return isOnCilium(subject, egress) && ciliumIgnoresIpBlock(subject.objects, egress.apiservers);
}

/** Makes the fault for policies that have no rule for the apiserver. Its fix is a new policy that has one. */
function noRuleFault(subject: Subject, egress: Egress): Fault {
  const allowed = whatToAllow(subject, egress);
  const evidence = [
    ...describeNotAllowed(egress, Boolean(allowed.ciliumEntity)),
    ...adviseOptingOut(subject),
  ];
  return fault('connection-timeout', evidence, {
    ...BY_POLICY,
    fix: policyFix(subject, egress.policies, allowed),
  });
}

/** Says what a new policy must allow. A pod that only Cilium's policies isolate needs only a policy of Cilium's. */
function whatToAllow(subject: Subject, egress: Egress): Allowed {
  const { policies, apiservers, service, lacksDns } = egress;
  if (policies.length === 0) return { ciliumEntity: true };
  // With the Service's address too, the fix works whichever of the two the plugin checks.
  const serviceGroup = service && !allows(policies, service) ? [[service]] : [];
  return {
    addressGroups: [apiservers, ...serviceGroup],
    ciliumEntity: needsCiliumEntity(subject, egress),
    dns: lacksDns,
  };
}

/** Says which addresses no rule allows, and what the reader must know about plugins to understand the fix. */
function describeNotAllowed(egress: Egress, fixNamesEntity: boolean): Lines {
  const { policies, names, destinations, apiservers, service, lacksDns, seesRealAddress } = egress;
  const refused = listed(destinations.filter((address) => !allows(policies, address)).map(hostPort));
  const hasNetworkPolicies = policies.length > 0;
  const isServiceAllowed = service && allows(policies, service);
  const fixHasPlaceholders = hasNetworkPolicies && apiservers.length === 0;
  return [
    `its egress is limited by ${names}, and no rule allows ${refused || 'any address that an apiserver could have'}`,
    seesRealAddress
      ? "Most plugins see the apiserver's real address and port, not the Service's; pod and namespace selectors do not match it."
      : "This cluster's plugin, Amazon's VPC CNI, checks the Service's address before it is translated.",
    isServiceAllowed && `They do allow ${hostPort(service)}, which is enough only with ${EARLY_PLUGINS}.`,
    lacksDns && 'It dials the apiserver by name, and no rule allows DNS either.',
    hasNetworkPolicies && fixNamesEntity && `${ON_CILIUM}, so the fix names it as an entity too.`,
    fixHasPlaceholders &&
      'For the address and port to fill in below: kubectl get endpointslice kubernetes -n default',
    'This holds where the network plugin enforces NetworkPolicy.',
  ];
}

/** Says how to exclude a workload that may be cut off on purpose. */
function adviseOptingOut(subject: Subject): string[] {
  const advice = optOutAdvice(subject);
  if (!advice) return [];
  if (permissionsOf(subject.objects, subject).apiGrant) return [advice];
  return [
    'No binding is known to give its ServiceAccount permissions, so it may never call the API.',
    advice,
  ];
}

function ciliumDenialFault(subject: Subject, policy: string): Fault {
  const evidence = [
    `an egressDeny rule of Cilium's policy ${policy} covers the apiserver`,
    optOutAdvice(subject),
  ];
  const nextStep = [
    'No other policy can override a denial. Take the apiserver out of that rule, or this workload out of its endpointSelector.',
  ];
  return fault('connection-timeout', evidence, { ...BY_POLICY, nextStep });
}

/** Makes the fault for policies that allow the apiserver, but not the DNS lookup of its name. */
function blockedDnsFault(subject: Subject, { policies, names }: Egress): Fault {
  const host = overriddenAddress(subject.container, subject)?.host ?? "the apiserver's name";
  const evidence = `it dials ${host}, but its egress is limited by ${names}, and no rule allows DNS`;
  const fix = ['A policy of its own can allow that.', ...policyFix(subject, policies, { dns: true })];
  return fault('dns-failed', [evidence, optOutAdvice(subject)], { variant: 'no-answer', likely: true, fix });
}
