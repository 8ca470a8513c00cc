import { chooseContainer, refuse } from '../manifests/choose.ts';
import { isMeshContainer, meshDeadlock } from '../manifests/mesh.ts';
import { isRecord } from '../manifests/read.ts';
import { allContainers, type Container, isWithin, type Workload } from '../manifests/workload.ts';
import { containersFor, isOurs, type Plan } from './containers.ts';
import { mirrorOf } from './mirror.ts';

export interface Request extends Plan {
  container: string | undefined;
  /** Files in the pod that the agent is told to read. */
  paths: string[];
  requireFiles: string[];
  readsProcess: boolean;
}

export interface Decision {
  containers: object[];
  /** Where they go, among the init containers that are not ours. */
  index: number;
  warnings: string[];
}

/** What to add to one workload, and where. Throws where the result could not run. */
export function decide(workload: Workload, request: Request): Decision {
  const { spec } = workload;
  if ((spec.os?.name ?? spec.nodeSelector?.['kubernetes.io/os']) === 'windows') {
    return { containers: [], index: 0, warnings: ['left as it is: kubereach does not run on Windows nodes'] };
  }
  if (workload.metadata.labels?.['kubereach/inject'] === 'false')
    return { containers: [], index: 0, warnings: [] };
  if (spec.containers.some(isOurs)) {
    return {
      containers: [],
      index: 0,
      warnings: ['left as it is: one of its own containers is named kubereach'],
    };
  }
  const chosen = chooseContainer(workload, request.container);
  const mirror = mirrorOf(chosen, spec, [...request.paths, ...request.requireFiles]);
  const unmounted = request.requireFiles.find(
    (file) => !mirror.volumeMounts?.some(({ mountPath }) => isWithin(file, mountPath)),
  );
  if (unmounted) {
    throw refuse(
      workload,
      `--require-file is read in the pod, but container ${chosen.name} mounts nothing at ${unmounted}; mount it, or use --require`,
    );
  }
  const serves = request.mode !== 'init';
  const clash =
    serves &&
    allContainers(spec).find((container) => !isOurs(container) && usesPort(container, request.port));
  if (clash) {
    throw refuse(
      workload,
      `container ${clash.name} already uses port ${request.port}; choose another with --listen :${request.port + 1}`,
    );
  }

  // The gate goes first, except after what gives it a network or writes the files that it reads.
  const writes = ({ volumeMounts }: Container): boolean =>
    volumeMounts?.some(
      ({ name, readOnly }) => !readOnly && mirror.volumeMounts?.some((mount) => mount.name === name),
    ) ?? false;
  const others = (spec.initContainers ?? []).filter((container) => !isOurs(container));
  const gates = request.mode !== 'sidecar' || request.gateStartup;
  const warnings = [
    gates && meshDeadlock(workload),
    gates &&
      spec.automountServiceAccountToken === false &&
      !mirror.volumeMounts &&
      'it turns its token off, so the gate will never open; if it has no use for the API, label its pods kubereach/inject: "false"',
    serves &&
      spec.hostNetwork &&
      `under hostNetwork, port ${request.port} is the node's, and clashes with any other pod there that uses it; give this workload its own with --listen`,
    request.readsProcess &&
      !spec.shareProcessNamespace &&
      '--process needs shareProcessNamespace: true on the pod',
    allContainers(spec).every((container) => isOurs(container) || isGuaranteed(container)) &&
      "its QoS class becomes Burstable, unless you set kubereach's requests equal to its limits",
  ];
  return {
    containers: containersFor(request, mirror),
    index: others.findLastIndex((container) => isMeshContainer(container) || writes(container)) + 1,
    warnings: warnings.filter((warning) => typeof warning === 'string'),
  };
}

function usesPort({ ports, livenessProbe, readinessProbe, startupProbe }: Container, port: number): boolean {
  const actions = [livenessProbe, readinessProbe, startupProbe].flatMap((probe) =>
    Object.values(probe ?? {}),
  );
  return (
    actions.some((action) => isRecord(action) && action.port === port) ||
    (ports ?? []).some(
      ({ containerPort, protocol }) => containerPort === port && (protocol ?? 'TCP') === 'TCP',
    )
  );
}

function isGuaranteed({ resources }: Container): boolean {
  const { requests, limits } = resources ?? {};
  return ['cpu', 'memory'].every(
    (kind) => limits?.[kind] && (requests?.[kind] ?? limits[kind]) === limits[kind],
  );
}
