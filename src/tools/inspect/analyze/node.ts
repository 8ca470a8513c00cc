import type { Code } from '../../../diagnosis/catalogue/catalogue.ts';
import type { Fault, KnownFacts } from '../../../diagnosis/fault.ts';
import { hostPort, inRange } from '../../../kube/net/address.ts';
import { MINUTE, SECOND, timestamp } from '../../../lib/time.ts';
import { listed, plural } from '../../../lib/words.ts';
import { MESH_PROXY } from '../../manifests/mesh.ts';
import { itemsOf, type Objects } from '../objects.ts';
import type { Pod, Subject } from '../observation.ts';
import { containerStatuses, hasEnded, isTroubled, ownerOf, startedAt, uptimeMs } from '../pods.ts';
import { type Analysis, checked } from './analyzer.ts';
import { apiserverAddresses } from './objects/service.ts';
import { reportFromInside, successFromInside } from './pod-reports.ts';

/** kube-proxy and the network plugins' agents, by the name of their DaemonSet, container or k8s-app label. */
const NODE_NETWORK =
  /^(kube-proxy|calico-node|canal|cilium(-agent)?|anetd|kube-flannel(-ds)?|aws-node|antrea-agent|kube-router|weave-net|kindnet|ovnkube-node|kube-ovn-cni|sdn)$/;
/** A mesh's proxy that has started needs this long to get its configuration. */
const PROXY_WARM_UP_MS = 15 * SECOND;
/** A slow one may need this long. It is blamed only if the workload came up after a restart. */
const SLOW_WARM_UP_MS = 2 * MINUTE;

const BLOCKED_CODES = ['connection-refused', 'connection-timeout', 'network-unreachable'];
const UNEXPLAINED_VARIANTS = [undefined, 'service-routing', 'all-apiservers'];

interface Explanation {
  variant: 'mesh-proxy' | 'pod-range' | 'some-apiservers' | 'node-network';
  evidence: string;
  facts?: KnownFacts;
}

/** Whether a finding says that connections do not get through, but not why. */
export function isBlocked(found: { code: Code; variant?: string } | undefined): boolean {
  return (
    found !== undefined && BLOCKED_CODES.includes(found.code) && UNEXPLAINED_VARIANTS.includes(found.variant)
  );
}

/** Looks around a pod whose connections do not get through: at its mesh proxy, the apiservers and its node's network. */
export function analyzeNode(subject: Subject): Analysis | undefined {
  const code = blockedCode(subject);
  if (!code || !subject.pod) return undefined;
  const found =
    byMeshProxy(subject, subject.pod, code) ??
    byApiservers(subject, code) ??
    byNodeNetwork(subject, subject.pod);
  if (!found) return undefined;
  const { variant, evidence, facts } = found;
  const fault = { code, variant, evidence: [evidence], facts, likely: true } as Fault;
  return checked(evidence, { fault, severity: 'explanation' });
}

/** Returns the way in which the pod says that it is blocked. kubereach's own word comes before the log's. */
function blockedCode(subject: Subject): Code | undefined {
  const { logs } = subject;
  const report = reportFromInside(subject) ?? logs?.initContainer;
  const cause = report && 'cause' in report ? report.cause : undefined;
  const found =
    cause ?? logs?.errors.findLast(({ causes, isRecent }) => isRecent && isBlocked(causes[0]))?.causes[0];
  return isBlocked(found) ? found?.code : undefined;
}

/** Finds a service mesh's proxy that is not ready, or was still starting when the error was logged. */
function byMeshProxy({ logs }: Subject, pod: Pod, code: Code): Explanation | undefined {
  const proxy = containerStatuses(pod).find(({ name }) => MESH_PROXY.test(name));
  if (!proxy) return undefined;
  const error = logs?.errors.findLast(({ causes }) => causes[0]?.code === code);
  const hasRecovered = error?.container.ready && error.at < startedAt(error.container);
  const warmUpMs = hasRecovered ? SLOW_WARM_UP_MS : PROXY_WARM_UP_MS;
  const wasEarly = error && error.at < startedAt(proxy) + warmUpMs;
  if (!wasEarly && (proxy.ready || hasEnded(pod))) return undefined;
  const why = wasEarly
    ? `started only at ${timestamp(startedAt(proxy))}; the last such error is from ${timestamp(error.at)}`
    : 'is not ready';
  const evidence = `the pod's traffic goes through ${proxy.name}, which ${why}`;
  return { variant: 'mesh-proxy', evidence, facts: { name: proxy.name } };
}

/** Finds a cause in the apiservers' addresses: one of several that refuses, or one inside the pods' range. */
function byApiservers(subject: Subject, code: Code): Explanation | undefined {
  const apiservers = itemsOf(apiserverAddresses(subject.objects));
  if (successFromInside(subject)) {
    // Each new connection goes to one of them by chance, so a refusal that comes and goes is that of one.
    if (code !== 'connection-refused' || apiservers.length < 2) return undefined;
    const evidence = `the Service shares connections among ${listed(apiservers.map(hostPort))}; try each from a node, to find the one that refuses`;
    return { variant: 'some-apiservers', evidence, facts: { name: 'THAT_ADDRESS' } };
  }
  const overlap = subject.objects.shared(findOverlap);
  return overlap ? { variant: 'pod-range', evidence: overlap } : undefined;
}

/** Describes an apiserver's address that lies in the range of the pods' addresses. */
function findOverlap(objects: Objects): string | undefined {
  const ranges = itemsOf(objects.find({ kind: 'Node' })).flatMap(({ spec }) => spec?.podCIDRs ?? []);
  for (const { host } of itemsOf(apiserverAddresses(objects))) {
    const range = ranges.find((one) => inRange(host, one));
    if (range) return `${host} lies in a node's podCIDR, ${range}`;
  }
  return undefined;
}

/** Finds kube-proxy or a network plugin that is down on the pod's node. */
function byNodeNetwork({ objects, now }: Subject, pod: Pod): Explanation | undefined {
  const node = pod.spec?.nodeName;
  const others = node
    ? objects.shared(networkPodsOn, node).filter(({ metadata }) => metadata.uid !== pod.metadata.uid)
    : [];
  for (const other of others) {
    const down = containerStatuses(other).find(
      (one) => isTroubled(one, now) && (!one.ready || uptimeMs(one, now) < MINUTE),
    );
    if (!down) continue;
    const { name, namespace } = other.metadata;
    const state = `${down.state?.waiting?.reason ?? 'not steadily ready'}, after ${plural(down.restartCount, 'restart')}`;
    const evidence = `on the same node, ${node}, the container ${down.name} of ${namespace}/${name} is ${state}`;
    return { variant: 'node-network', evidence, facts: { pod: name, namespace, container: down.name } };
  }
  return undefined;
}

/** Returns the pods of kube-proxy and the network plugins on a node. */
function networkPodsOn(objects: Objects, node: string): Pod[] {
  const pods = itemsOf(objects.find({ kind: 'Pod', fieldSelector: `spec.nodeName=${node}` }));
  return pods.filter((pod) => {
    const names = [
      ownerOf(pod).name,
      pod.metadata.labels?.['k8s-app'] ?? '',
      ...containerStatuses(pod).map(({ name }) => name),
    ];
    return pod.spec?.nodeName === node && names.some((name) => NODE_NETWORK.test(name));
  });
}
