import type { Container, PodSpec, Workload } from './workload.ts';

export const MESH_PROXY = /^(istio-proxy|linkerd-proxy|kuma-sidecar|consul-dataplane|envoy-sidecar)$/;
/** Init containers that send the pod's traffic to the proxy from then on. */
const REDIRECTS = /^((istio|linkerd|kuma|consul-connect-inject)-init)$/;
/** Init containers that only confirm it, because the mesh's CNI plugin did so before any container ran. */
const VALIDATES = /^((istio|kuma)-validation|linkerd-network-validator)$/;

/** The labels and annotations that make a mesh add its proxy at admission, and those that make the proxy native. */
const INJECTED_BY =
  /^(sidecar\.istio\.io\/inject|istio\.io\/rev|linkerd\.io\/inject|kuma\.io\/sidecar-injection|consul\.hashicorp\.com\/connect-inject)$/;
const NATIVE = /nativeSidecar$|proxy-enable-native-sidecar$/;
const EXEMPT_ADDRESSES = /\/((ex|in)cludeOutboundIPRanges|skip-subnets|.*exclude-outbound-(cidrs|ips))$/;
const EXEMPT_PORTS =
  /\/(excludeOutboundPorts|skip-outbound-ports|(transparent-proxy-)?exclude-outbound-ports)$/;

export const MESH_CONTAINER = new RegExp(
  [MESH_PROXY, REDIRECTS, VALIDATES].map(({ source }) => source).join('|'),
);

export function isMeshContainer({ name }: Container): boolean {
  return MESH_CONTAINER.test(name);
}

export function hasNativeProxy({ initContainers }: PodSpec): boolean {
  return initContainers?.some(({ name }) => MESH_PROXY.test(name)) ?? false;
}

type Pod = Pick<Workload, 'spec' | 'metadata'>;

const markersOf = ({ metadata }: Pod): [string, string][] =>
  Object.entries({ ...metadata.annotations, ...metadata.labels });

/** Names the mesh proxy that will start only after the init containers, if there is one. */
function lateProxy(pod: Pod): string | undefined {
  const { spec } = pod;
  // Meshes skip pods on the host's network, and a gateway's proxy is the workload and captures no traffic.
  if (spec.hostNetwork || isGateway(pod) || hasNativeProxy(spec)) return undefined;
  return spec.containers.find(({ name }) => MESH_PROXY.test(name))?.name ?? proxyAddedAtAdmission(pod);
}

function isGateway({ spec, metadata }: Pod): boolean {
  return (
    spec.containers.every(isMeshContainer) ||
    spec.containers.some((container) => isMeshContainer(container) && container.args?.includes('router')) ||
    /\bgateway\b/.test(metadata.annotations?.['inject.istio.io/templates'] ?? '')
  );
}

/** Describes the proxy that a mesh's webhook will add as an ordinary container, going by labels and annotations. */
function proxyAddedAtAdmission(pod: Pod): string | undefined {
  const markers = markersOf(pod);
  if (markers.some(([key, value]) => NATIVE.test(key) && value === 'true')) return undefined;
  const switches = markers.filter(([key]) => INJECTED_BY.test(key));
  const meshOf = (key: string): string | undefined => /istio|linkerd|kuma|consul/.exec(key)?.[0];
  const isTurnedOff = (mesh: string | undefined): boolean =>
    switches.some(([key, value]) => meshOf(key) === mesh && /^(false|disabled)$/.test(value));
  const turnedOn = switches.find(([key]) => !isTurnedOff(meshOf(key)));
  return turnedOn ? `the proxy that ${turnedOn[0]} adds` : undefined;
}

/** Whether the pod's annotations may let its traffic to the apiserver bypass the mesh. */
function bypassesMesh(pod: Pod): boolean {
  return markersOf(pod).some(
    ([key, value]) =>
      (EXEMPT_PORTS.test(key) && /\b443\b/.test(value)) ||
      (EXEMPT_ADDRESSES.test(key) && /\d/.test(value)) ||
      (key === 'sidecar.istio.io/interceptionMode' && value === 'NONE'),
  );
}

const MESH_FIX = "make the proxy a native sidecar, or exempt the apiserver's address from the mesh";

/** Says so if, at `index` among the init containers, traffic already goes to a proxy that has not started. */
export function meshDeadlock(pod: Pod, index: number): string | undefined {
  const proxy = lateProxy(pod);
  const isRedirected = pod.spec.initContainers?.some(
    ({ name }, at) => VALIDATES.test(name) || (REDIRECTS.test(name) && at < index),
  );
  if (!proxy || !isRedirected || bypassesMesh(pod)) return undefined;
  return `its traffic goes to ${proxy}, which starts only after the init containers; ${MESH_FIX}`;
}

/** Whether Istio makes the kubelet send HTTP probes to this proxy. */
function receivesProbes(proxy: string, { metadata }: Pod): boolean {
  const rewritesProbes = metadata.annotations?.['sidecar.istio.io/rewriteAppHTTPProbers'] !== 'false';
  return proxy.includes('istio') && rewritesProbes;
}

/** Says so if a startup probe would go to a proxy that starts only after the probe has succeeded. */
export function probeDeadlock(pod: Pod): string | undefined {
  const proxy = lateProxy(pod);
  if (!proxy || !MESH_PROXY.test(proxy) || !receivesProbes(proxy, pod)) return undefined;
  return `Istio sends probes to ${proxy}, which starts only after the sidecar; use --mode both instead`;
}

/** Warns of a deadlock that depends on how the mesh is installed, which the manifest does not show. */
export function meshWarning(pod: Pod, hasStartupProbe: boolean): string | undefined {
  const proxy = lateProxy(pod);
  if (!proxy) return undefined;
  if (hasStartupProbe && receivesProbes(proxy, pod))
    return `--gate-startup will deadlock the pod unless ${proxy} is a native sidecar; use --mode both instead`;
  if (bypassesMesh(pod) || pod.spec.initContainers?.some(({ name }) => REDIRECTS.test(name)))
    return undefined;
  return `${proxy} starts after kubereach, which can deadlock the pod if the mesh's CNI plugin is in use; ${MESH_FIX}`;
}
