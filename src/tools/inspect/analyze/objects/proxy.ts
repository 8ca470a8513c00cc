import { isExempt } from '../../../../agent/clients/go/proxy.ts';
import { HOST_VARIABLE } from '../../../../agent/clients/service-account.ts';
import type { Code } from '../../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, fault } from '../../../../diagnosis/fault.ts';
import { isIp, isLoopback } from '../../../../kube/net/address.ts';
import type { Subject } from '../../observation.ts';
import { type Candidate, warning } from '../analyzer.ts';
import { OWN_HOST, type Variables, valueIn } from './environment.ts';
import { dialledAddress, needsDns } from './service.ts';

export const PROXY = ['HTTPS_PROXY', 'https_proxy'];
export const NO_PROXY = ['NO_PROXY', 'no_proxy'];

/** What a client reports when it cannot reach the address that it dials. */
export const UNREACHABLE: Code[] = [
  'connection-refused',
  'connection-timeout',
  'network-unreachable',
  'dns-failed',
];

interface ProxySettings {
  proxyVariable: string;
  noProxyVariable: string;
  /** The value of `noProxyVariable`. */
  exemptions: string;
}

/** Warns if a workload's API requests would go to its HTTPS_PROXY. That is no failure, as the proxy may pass them on. */
export function checkProxy(subject: Subject, variables: Variables): Candidate | undefined {
  // Go takes the first spelling that is not empty.
  const isSet = (name: string): boolean => valueIn(variables, name, '') !== '';
  const proxyVariable = PROXY.find(isSet);
  if (!subject.needsApi || !proxyVariable) return undefined;
  const noProxyVariable = NO_PROXY.find(isSet) ?? 'NO_PROXY';
  const exemptions = valueIn(variables, noProxyVariable, '');
  // With an unknown NO_PROXY or host, the proxy may well be bypassed.
  if (exemptions === undefined || !isHostKnown(subject, variables)) return undefined;
  if (mayBypassProxy(subject, exemptions)) return undefined;
  const found = proxyFault(subject, { proxyVariable, noProxyVariable, exemptions }, variables);
  return warning(found, ['proxy-failed', ...UNREACHABLE]);
}

function mayBypassProxy(subject: Subject, exemptions: string): boolean {
  const dialled = dialledAddress(subject.container, subject);
  return dialled ? isLoopback(dialled.host) || isExempt(dialled, exemptions) : mayCoverService(exemptions);
}

/** Makes the fault for a proxy that is not bypassed. Its fix adds the host to NO_PROXY. */
function proxyFault(subject: Subject, settings: ProxySettings, variables: Variables): Fault {
  const { proxyVariable, noProxyVariable, exemptions } = settings;
  const host = dialledAddress(subject.container, subject)?.host;
  const mayRelyOnNames = !variables.has(HOST_VARIABLE) && /[a-z]/i.test(exemptions);
  const evidence = [
    `container ${subject.container.name} sets ${proxyVariable}, and ${noProxyVariable} does not cover ${host ?? "the kubernetes Service's address"}`,
    mayRelyOnNames && 'Clients dial that address, which names such as .svc do not cover.',
  ];
  // An unknown host is written as $(KUBERNETES_SERVICE_HOST), which the kubelet fills in.
  const fixedNoProxy = [exemptions.replace(/,$/, ''), host ?? OWN_HOST].filter(Boolean).join(',');
  const facts = { host: host ?? OWN_HOST, variable: noProxyVariable, value: fixedNoProxy };
  return fault('proxy-not-bypassed', evidence, { variant: 'declared', likely: true, facts });
}

/** Whether the manifest shows which host the container dials. A kubeconfig, or a name that AKS sets, hides it. */
function isHostKnown(subject: Subject, variables: Variables): boolean {
  if (variables.has('KUBECONFIG')) return false;
  if (variables.has(HOST_VARIABLE)) return Boolean(variables.get(HOST_VARIABLE)?.value);
  return !needsDns(subject.container, subject);
}

/** Whether NO_PROXY may cover a Service whose address is unknown. Any address or range may, unless it is a local one. */
function mayCoverService(exemptions: string): boolean {
  const entries = exemptions.split(',').map((entry) => entry.trim());
  return entries.some((entry) => {
    // Both 10.96.0.0/12 and 10.96.0.0:443 give 10.96.0.0.
    const address = entry.replace(/\/\d+$|(?<=\.\d+):\d+$/, '');
    const isLocal = /^(127\.|169\.254\.|::1$|0\.0\.0\.0$)/.test(entry);
    return entry === '*' || (isIp(address) && !isLocal);
  });
}
