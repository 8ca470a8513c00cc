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
export function placeAmongInits(container: Container, pod: PodSpec, { volumeMounts, env }: Mirror): number {
  const volumesRead = [
    ...(volumeMounts ?? []).filter((mount) => !apiSource(volumeOf(mount, pod))).map(({ name }) => name),
    // The kubelet starts no container whose env file is missing, even where the reference is optional.
    ...env.map((variable) => valueAt(variable, ['valueFrom', 'fileKeyRef', 'volumeName'])),
  ];
  const writes = (init: Container): boolean =>
    init.volumeMounts?.some(({ name, readOnly }) => !readOnly && volumesRead.includes(name)) ?? false;
  const proxyVariable = localProxyVariable(container, pod);
  // Without a native proxy, the mesh's init container leaves all that follow it with no network.
  const meshed = hasNativeProxy(pod);
  const isNeeded = (init: Container): boolean =>
    (meshed && isMeshContainer(init)) || writes(init) || (proxyVariable !== undefined && isSidecar(init));
  return (pod.initContainers ?? []).findLastIndex(isNeeded) + 1;
}

/** Says so if the workload's proxy is an ordinary container, which starts only after the init containers. */
export function localProxyDeadlock(container: Container, pod: PodSpec): string | undefined {
  const proxyVariable = localProxyVariable(container, pod);
  if (!proxyVariable || pod.containers.length === 1 || pod.initContainers?.some(isSidecar)) return undefined;
  return `${proxyVariable} points to another container of the pod, which starts only after the init containers; make that one a native sidecar`;
}
