import type { Code } from '../../../diagnosis/catalogue/catalogue.ts';
import type { Fault, KnownFacts } from '../../../diagnosis/fault.ts';
import { hostPort, inRange } from '../../../kube/net/address.ts';
import { MINUTE, SECOND, timestamp } from '../../../lib/time.ts';
import { listed, plural } from '../../../lib/words.ts';
import { MESH_PROXY } from '../../manifests/mesh.ts';
import { itemsOf, type Objects } from '../objects.ts';
import type { ContainerStatus, LoggedError, Pod, Subject } from '../observation.ts';
import { containerStatuses, hasEnded, isTroubled, ownerOf, startedAt, uptimeMs } from '../pods.ts';
import { type Analysis, checked } from './analyzer.ts';
import { apiserverAddresses } from './objects/service.ts';
import {
  causeOf,
  likeliestCode,
  reportFromInside,
  reportThatHoldsPod,
  successFromInside,
} from './pod-reports.ts';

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
  const { pod } = subject;
  const code = blockedCode(subject);
  if (!code || !pod) return undefined;
  const found =
    byMeshProxy(subject, pod, code) ?? byApiserverAddress(subject, code) ?? byNodeNetwork(subject, pod);
  if (!found) return undefined;
  const { variant, evidence, facts } = found;
  const fault = { code, variant, evidence: [evidence], facts, likely: true } as Fault;
  return checked(evidence, { fault, severity: 'explanation' });
}

/** Returns the code of the error that shows the pod to be blocked. A cause that kubereach found outranks the log. */
function blockedCode(subject: Subject): Code | undefined {
  const { logs } = subject;
  const reported = causeOf(reportFromInside(subject) ?? reportThatHoldsPod(subject));
  if (reported) return isBlocked(reported) ? reported.code : undefined;
  const logged = logs?.errors.findLast(({ causes, isRecent }) => isRecent && isBlocked(causes[0]));
  return logged && likeliestCode(logged);
}

/** Finds a service mesh's proxy that is not ready, or was still starting when the error was logged. */
function byMeshProxy({ logs }: Subject, pod: Pod, code: Code): Explanation | undefined {
  const proxy = containerStatuses(pod).find(({ name }) => MESH_PROXY.test(name));
  if (!proxy) return undefined;
  const blameProxy = (why: string): Explanation => ({
    variant: 'mesh-proxy',
    evidence: `the pod's traffic goes through ${proxy.name}, which ${why}`,
    facts: { name: proxy.name },
  });
  const error = logs?.errors.findLast((one) => likeliestCode(one) === code);
  if (error && wasDuringWarmUp(error, proxy))
    return blameProxy(
      `started only at ${timestamp(startedAt(proxy))}; the last such error is from ${timestamp(error.at)}`,
    );
  return proxy.ready || hasEnded(pod) ? undefined : blameProxy('is not ready');
}

/** Whether an error was logged so soon after a mesh's proxy started that the proxy may not have had its configuration yet. */
function wasDuringWarmUp({ at, container }: LoggedError, proxy: ContainerStatus): boolean {
  const hasRecoveredByRestart = container.ready && at < startedAt(container);
  const warmUpMs = hasRecoveredByRestart ? SLOW_WARM_UP_MS : PROXY_WARM_UP_MS;
  return at < startedAt(proxy) + warmUpMs;
}

/** Blames one of several apiservers if the pod connects at times. If it never does, looks for an apiserver inside a podCIDR. */
function byApiserverAddress(subject: Subject, code: Code): Explanation | undefined {
  const worksAtTimes = successFromInside(subject) !== undefined;
  return worksAtTimes ? byOneApiserver(subject.objects, code) : subject.objects.shared(byPodRange);
}

/** Blames one of several apiservers for a refusal that comes and goes, since each connection goes to one by chance. */
function byOneApiserver(objects: Objects, code: Code): Explanation | undefined {
  const apiservers = itemsOf(apiserverAddresses(objects));
  if (code !== 'connection-refused' || apiservers.length < 2) return undefined;
  const evidence = `the Service shares connections among ${listed(apiservers.map(hostPort))}; try each from a node, to find the one that refuses`;
  return { variant: 'some-apiservers', evidence, facts: { name: 'THAT_ADDRESS' } };
}

/** Finds an apiserver's address that lies in the range of the pods' addresses. */
function byPodRange(objects: Objects): Explanation | undefined {
  const ranges = itemsOf(objects.find({ kind: 'Node' })).flatMap(({ spec }) => spec?.podCIDRs ?? []);
  for (const { host } of itemsOf(apiserverAddresses(objects))) {
    const range = ranges.find((one) => inRange(host, one));
    if (range) return { variant: 'pod-range', evidence: `${host} lies in a node's podCIDR, ${range}` };
  }
  return undefined;
}

/** Finds kube-proxy or a network plugin that is down on the pod's node. */
function byNodeNetwork({ objects, now }: Subject, pod: Pod): Explanation | undefined {
  const node = pod.spec?.nodeName;
  if (!node) return undefined;
  const others = objects
    .shared(networkPodsOn, node)
    .filter(({ metadata }) => metadata.uid !== pod.metadata.uid);
  // One that has restarted lately counts as troubled, but is not blamed once it has been up and ready for a minute.
  const isSteady = (container: ContainerStatus): boolean =>
    container.ready && uptimeMs(container, now) >= MINUTE;
  for (const other of others) {
    const down = containerStatuses(other).find((one) => isTroubled(one, now) && !isSteady(one));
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
