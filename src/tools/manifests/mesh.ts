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

/** Lists a pod's annotations and labels together, since meshes read their settings from both. */
const markersOf = ({ metadata }: Pod): [string, string][] =>
  Object.entries({ ...metadata.annotations, ...metadata.labels });

/** Names the mesh proxy that will start only after the init containers, if there is one. */
function lateProxy(pod: Pod): string | undefined {
  const { spec } = pod;
  // Meshes skip pods on the host's network, and a gateway's proxy is the workload and captures no traffic.
  if (spec.hostNetwork || isGateway(pod) || hasNativeProxy(spec)) return undefined;
  return spec.containers.find(({ name }) => MESH_PROXY.test(name))?.name ?? proxyAddedAtAdmission(pod);
}

/** Whether the mesh's proxy is itself the workload, as in an ingress gateway. Istio runs such a proxy as `router`. */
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
  // One switch that is off outweighs the others of its mesh, as sidecar.istio.io/inject: "false" does istio.io/rev.
  const turnedOff = switches.filter(([, value]) => /^(false|disabled)$/.test(value));
  const meshesOff = new Set(turnedOff.map(([key]) => meshOf(key)));
  const activeKey = switches.map(([key]) => key).find((key) => !meshesOff.has(meshOf(key)));
  return activeKey ? `the proxy that ${activeKey} adds` : undefined;
}

const meshOf = (key: string): string | undefined => /istio|linkerd|kuma|consul/.exec(key)?.[0];

/** Whether the pod's annotations may let its traffic to the apiserver bypass the mesh. */
function bypassesMesh(pod: Pod): boolean {
  return markersOf(pod).some(([key, value]) => {
    if (EXEMPT_PORTS.test(key)) return /\b443\b/.test(value);
    // The apiserver's address is unknown here. Any list of excluded addresses may hold it, and any list of
    // included ones may lack it. Including `*` exempts nothing.
    if (EXEMPT_ADDRESSES.test(key)) return /\d/.test(value);
    return key === 'sidecar.istio.io/interceptionMode' && value === 'NONE';
  });
}

const MESH_FIX = "make the proxy a native sidecar, or exempt the apiserver's address from the mesh";

/** Describes the deadlock of an init container at `index` whose traffic already goes to a proxy that has not started. */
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
  const optsOut = metadata.annotations?.['sidecar.istio.io/rewriteAppHTTPProbers'] === 'false';
  return proxy.includes('istio') && !optsOut;
}

/** Describes the deadlock of a startup probe that would go to a proxy which starts only after the probe has succeeded. */
export function probeDeadlock(pod: Pod): string | undefined {
  const proxy = lateProxy(pod);
  if (!proxy || !receivesProbes(proxy, pod)) return undefined;
  // A proxy that a webhook has yet to add may turn out to be a native sidecar, so it gets only `meshWarning`.
  const isInManifest = MESH_PROXY.test(proxy);
  if (!isInManifest) return undefined;
  return `Istio sends probes to ${proxy}, which starts only after the sidecar; use --mode both instead`;
}

/** Warns of a deadlock that depends on how the mesh is installed, which the manifest does not show. */
export function meshWarning(pod: Pod, hasStartupProbe: boolean): string | undefined {
  const proxy = lateProxy(pod);
  if (!proxy) return undefined;
  if (hasStartupProbe && receivesProbes(proxy, pod))
    return `--gate-startup will deadlock the pod unless ${proxy} is a native sidecar; use --mode both instead`;
  // A mesh that redirects traffic with an init container does not use its CNI plugin.
  const redirectsByInitContainer = pod.spec.initContainers?.some(({ name }) => REDIRECTS.test(name));
  if (redirectsByInitContainer || bypassesMesh(pod)) return undefined;
  return `${proxy} starts after kubereach, which can deadlock the pod if the mesh's CNI plugin is in use; ${MESH_FIX}`;
}
