import { valueAt } from '../../kube/manifests.ts';
import { hasNativeProxy, isMeshContainer } from '../manifests/mesh.ts';
import { type Container, literalEnv, type PodSpec, volumeOf } from '../manifests/workload.ts';
import { apiSource, type Mirror } from './mirror.ts';

/** Variables that choose the first hop to the apiserver, and the values that keep it within the pod. */
export const HOP_VARIABLES = ['HTTPS_PROXY', 'https_proxy', 'KUBERNETES_SERVICE_HOST'];
export const LOOPBACK_HOP = /^(\w+:\/\/)?(.*@)?(localhost|127\.[\d.]+|\[?::1\]?)(:\d+)?\/?$/;

/** Gives the variable, if any, that sends the container's API traffic to another container of its pod. */
function localProxyVariable(container: Container, pod: PodSpec): string | undefined {
  if (pod.hostNetwork) return undefined;
  return HOP_VARIABLES.find((name) => LOOPBACK_HOP.test(literalEnv(container, name) ?? ''));
}

const isSidecar = ({ restartPolicy }: Container): boolean => restartPolicy === 'Always';

/** Gives kubereach's index among the init containers: first, but after any that give it a network or write its files. */
export function placeAmongInits(container: Container, pod: PodSpec, mirror: Mirror): number {
  const volumes = volumesToWaitFor(mirror, pod);
  // Only a native proxy is worth following. Without one, the mesh's init container leaves all after it with no network.
  const followsMesh = hasNativeProxy(pod);
  // Any native sidecar may be the proxy that the workload's variable points to.
  const followsSidecars = localProxyVariable(container, pod) !== undefined;
  const mustComeFirst = (init: Container): boolean =>
    (followsMesh && isMeshContainer(init)) || (followsSidecars && isSidecar(init)) || writesTo(init, volumes);
  return (pod.initContainers ?? []).findLastIndex(mustComeFirst) + 1;
}

/** Names the volumes that kubereach reads and an init container may have to fill first. */
function volumesToWaitFor({ volumeMounts = [], env }: Mirror, pod: PodSpec): unknown[] {
  const writableMounts = volumeMounts.filter((mount) => !apiSource(volumeOf(mount, pod)));
  // The kubelet starts no container whose env file is missing, even where the reference is optional.
  const envFileVolumes = env.map((variable) => valueAt(variable, ['valueFrom', 'fileKeyRef', 'volumeName']));
  return [...writableMounts.map(({ name }) => name), ...envFileVolumes];
}

function writesTo({ volumeMounts }: Container, volumeNames: unknown[]): boolean {
  return (volumeMounts ?? []).some(({ name, readOnly }) => !readOnly && volumeNames.includes(name));
}

/** Describes the deadlock if the workload's proxy is an ordinary container, which starts only after the init containers. */
export function localProxyDeadlock(container: Container, pod: PodSpec): string | undefined {
  const proxyVariable = localProxyVariable(container, pod);
  if (!proxyVariable) return undefined;
  const hasOtherContainer = pod.containers.length > 1;
  const proxyMayBeNative = pod.initContainers?.some(isSidecar);
  if (!hasOtherContainer || proxyMayBeNative) return undefined;
  return `${proxyVariable} points to another container of the pod, which starts only after the init containers; make that one a native sidecar`;
}
