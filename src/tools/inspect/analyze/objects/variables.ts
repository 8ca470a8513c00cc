import {
  HOST_VARIABLE,
  PORT_VARIABLE,
  serverFromVariables,
} from '../../../../agent/clients/service-account.ts';
import type { Code } from '../../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, fault, isFault } from '../../../../diagnosis/fault.ts';
import { hostPort, isIp, isLoopback } from '../../../../kube/net/address.ts';
import { shown, shownPath } from '../../../../lib/shown.ts';
import { listed } from '../../../../lib/words.ts';
import { type Container, innermostMount } from '../../../manifests/workload.ts';
import { itemsOf } from '../../objects.ts';
import type { Subject } from '../../observation.ts';
import { lookInside } from '../advice.ts';
import { type Analysis, type Candidate, checked, failure, warning } from '../analyzer.ts';
import { isBlocked } from '../node.ts';
import { hostIn } from '../pod-reports.ts';
import { environmentOf, type Variables, valueIn } from './environment.ts';
import { checkProxy, NO_PROXY, PROXY, UNREACHABLE } from './proxy.ts';
import { apiserverAddresses, serviceAddress } from './service.ts';

const ADDRESS = [HOST_VARIABLE, PORT_VARIABLE];
const SERVICE_NAME = /^kubernetes(\.default(\.svc(\..*)?)?)?$/i;
const AKS_NAME = /\.azmk8s\.io\.?$/i;
/** What a client reports when it dials the wrong address. */
const WRONG_ADDRESS: Code[] = [...UNREACHABLE, 'not-tls', 'certificate-name-mismatch'];

/** Checks the variables that send a client somewhere other than the kubernetes Service, in each of the pod's containers. */
export function analyzeVariables(subject: Subject): Analysis {
  const candidates: (Candidate | undefined)[] = [];
  const names = new Set<string>();
  const unread = new Set<string>();
  const mainFirst = new Set([subject.container, ...subject.workload.spec.containers]);
  for (const container of mainFirst) {
    const environment = environmentOf(container, [...ADDRESS, 'KUBECONFIG', ...PROXY, ...NO_PROXY], subject);
    const { variables } = environment;
    // Clients treat an empty KUBECONFIG as unset.
    if (variables.get('KUBECONFIG')?.value === '') variables.delete('KUBECONFIG');
    candidates.push(...checkContainer(subject, container, variables));
    // NO_PROXY sends no client elsewhere, so the row does not name it.
    for (const name of variables.keys()) if (!NO_PROXY.includes(name)) names.add(name);
    for (const reason of environment.unread) unread.add(reason);
  }
  const isUnconfirmed = candidates.some((one) => one?.severity === 'explanation');
  const caveat = isUnconfirmed ? ", which may be right on the host's network, and was not tried" : '';
  const detail =
    names.size > 0
      ? `sets ${listed([...names])}${caveat}`
      : 'nothing sends its clients elsewhere or sets KUBECONFIG';
  return checked(unread.size > 0 ? `${detail} (skipped: ${[...unread].join('; ')})` : detail, ...candidates);
}

/** Checks one container's variables. Only the main container can fail, because the others may never call the API. */
function checkContainer(
  subject: Subject,
  container: Container,
  variables: Variables,
): (Candidate | undefined)[] {
  const route = checkRoute(subject, container, variables);
  if (container === subject.container) return [route, checkProxy(subject, variables)];
  // An `explanation` is too weak to be a warning: it is shown only beside an error that it accounts for.
  if (!route || route.severity === 'explanation') return [];
  return [warning(route.fault)];
}

/** Finds a variable that sends a container's clients somewhere other than this cluster's apiserver. */
function checkRoute(subject: Subject, container: Container, variables: Variables): Candidate | undefined {
  if (variables.has('KUBECONFIG')) return checkKubeconfig(subject, container, variables);
  if (!ADDRESS.some((name) => variables.has(name))) return undefined;
  const invalid = invalidAddress(container, variables);
  if (invalid) return failure(invalid);
  if (leadsToApiserver(subject, variables)) return undefined;

  // A hostNetwork pod may be the network plugin, which cannot use the Service, so this only explains errors that it logs.
  const severity = subject.workload.spec.hostNetwork ? 'explanation' : 'warning';
  return { fault: otherAddressFault(subject, container, variables), severity, explains: WRONG_ADDRESS };
}

/** Makes the fault for variables that name an address which is not known to be this cluster's apiserver. */
function otherAddressFault(subject: Subject, container: Container, variables: Variables): Fault {
  const overridden = ADDRESS.filter((name) => variables.has(name));
  const [variable = ''] = overridden;
  const service = serviceAddress(subject.objects);
  const evidence = [
    ...describeVariables(container, variables),
    service && `Without that, it would dial the kubernetes Service at ${hostPort(service)}.`,
  ];
  const facts = { container: container.name, variable, value: variables.get(variable)?.value };
  const nextStep = [
    `Unless that address is meant, remove ${overridden.join(' and ')} from container ${container.name}. The kubelet sets both.`,
    ...lookInside(subject, container),
  ];
  return fault('client-diverges', evidence, { variant: 'declared', facts, nextStep });
}

/** Finds a host or port that no client can use. If only one of the two is set, the other gets a valid default. */
function invalidAddress({ name: container }: Container, variables: Variables): Fault | undefined {
  const host = variables.get(HOST_VARIABLE)?.value ?? 'kubernetes.default.svc';
  const port = variables.get(PORT_VARIABLE)?.value ?? '443';
  const server = serverFromVariables({ [HOST_VARIABLE]: host, [PORT_VARIABLE]: port }, true);
  return isFault(server) ? withOrigin(server, container, variables) : undefined;
}

/** Adds to the fault of an invalid address which container sets it, and from which ConfigMaps. */
function withOrigin(invalid: Fault, container: string, variables: Variables): Fault {
  const [problem, ...rest] = invalid.evidence;
  const fromConfigMaps = ADDRESS.map((name) => ({ name, ...variables.get(name) })).filter(({ from }) => from);
  const origins = fromConfigMaps.map(({ name, from }) => `${name} comes from ${from}.`);
  const evidence = [`in container ${container}, ${problem}`, ...origins, ...rest];
  const found = { ...invalid, evidence, facts: { ...invalid.facts, container } };
  if (found.code !== 'service-env-missing') return found;
  // The variant picks the fix. An empty value in a ConfigMap is one that the installer should have filled in.
  const isEmptyInConfigMap = fromConfigMaps.some(({ value }) => value === '');
  return { ...found, variant: isEmptyInConfigMap ? 'unfilled' : 'declared' };
}

/** Whether the variables name this cluster's apiserver by an address that is known to be right. */
function leadsToApiserver({ objects, cluster }: Subject, variables: Variables): boolean {
  const service = serviceAddress(objects);
  const servicePort = String(service?.port ?? 443);
  const host = valueIn(variables, HOST_VARIABLE, 'kubernetes');
  const port = valueIn(variables, PORT_VARIABLE, servicePort);
  if (host === undefined) return false;
  if (SERVICE_NAME.test(host) || host === service?.host) return port === servicePort;
  if (isIp(host))
    return itemsOf(apiserverAddresses(objects)).some((one) => one.host === host && `${one.port}` === port);
  // Any other name is right if it is AKS's name for a cluster, or the one by which the user reaches this one.
  const hostInKubeconfig = cluster?.server && new URL(cluster.server).hostname;
  return AKS_NAME.test(host) || (host === hostInKubeconfig && !isLoopback(host));
}

/** Warns of KUBECONFIG, which some clients prefer to the pod's token. If the container fails to reach loopback, it is the likely cause. */
function checkKubeconfig(subject: Subject, container: Container, variables: Variables): Candidate {
  const paths = variables.get('KUBECONFIG')?.value?.split(':');
  const isUnmounted = paths?.every((path) => !innermostMount(container.volumeMounts ?? [], path));
  const evidence = [
    ...describeVariables(container, variables),
    isUnmounted && 'No volume is mounted there, so the kubeconfig exists only if the image holds it.',
  ];
  const details = { variant: 'declared', facts: { container: container.name } } as const;
  const stepsToLookInside = lookInside(subject, container);
  if (!dialsLoopback(subject, container))
    return warning(fault('client-diverges', evidence, { ...details, fix: stepsToLookInside }));
  const nextStep = [
    "In a pod, a loopback address is the pod itself. Set that kubeconfig's server to https://kubernetes.default.svc, or remove KUBECONFIG.",
    ...stepsToLookInside,
  ];
  return warning(
    fault('client-diverges', evidence, { ...details, likely: true, retryable: false, nextStep }),
    UNREACHABLE,
  );
}

/** Whether a container that is not on the host's network has just failed to connect to a loopback address. */
function dialsLoopback({ logs, workload }: Subject, { name }: Container): boolean {
  if (workload.spec.hostNetwork) return false;
  return (logs?.errors ?? [])
    .filter(({ container, isRecent }) => container.name === name && isRecent)
    .some((error) => isBlocked(error.causes[0]) && isLoopback(hostIn(error)));
}

function describeVariables(container: Container, variables: Variables): string[] {
  return [...ADDRESS, 'KUBECONFIG']
    .filter((name) => variables.has(name))
    .map((name) => {
      const value = variables.get(name)?.value;
      const show = name === 'KUBECONFIG' ? shownPath : shown;
      return `container ${container.name} sets ${name} ${value === undefined ? 'from a reference' : `to "${show(value)}"`}`;
    });
}
