import { crc32 } from 'node:zlib';
import { valueAt } from '../../kube/manifests.ts';
import {
  allContainers,
  type Container,
  isKubereachContainer,
  type PodSpec,
  refuse,
  SIDECAR,
  type Workload,
} from '../manifests/workload.ts';
import type { Request } from './options.ts';

/** Above the ports that node agents favour, and below NodePorts and the kernel's ephemeral range. */
const HOST_PORTS = { first: 20_000, count: 10_000 };

/** Gives each sidecar of one run its port. Pods on the host's network share the node's, so each needs its own. */
export class Ports {
  /** The node ports of the input's own containers, and those that this run has given out. */
  readonly #taken = new Set<number>();
  /** The node ports of the sidecars that an earlier run added. */
  readonly #earlier = new Set<number>();

  /** Notes which of the node's ports a workload uses. */
  reserve({ spec }: Workload): void {
    for (const container of allContainers(spec)) {
      const ports = isKubereachContainer(container) ? this.#earlier : this.#taken;
      for (const port of nodePorts(container, spec)) ports.add(port);
    }
  }

  /** Chooses the sidecar's port: that of --listen, else the one it has, else a default. Throws if the pod already uses it. */
  choose(workload: Workload, { listen, choosesPort }: Request): number {
    const asked = choosesPort ? listen.port : earlierChoice(workload);
    const port = workload.spec.hostNetwork ? this.#freeNodePort(workload, asked) : (asked ?? listen.port);
    const others = allContainers(workload.spec).filter((container) => !isKubereachContainer(container));
    const clash = others.find((container) => usesPort(container, port));
    if (!clash) return port;
    const problem = `container ${clash.name} already uses port ${port}`;
    throw refuse(workload, `${problem}; choose another with --listen :${port + 1}`);
  }

  /** Reserves the first free port of the node, counting up from the one that was asked for. Throws if none is left. */
  #freeNodePort(workload: Workload, asked: number | undefined): number {
    // Separate runs know nothing of each other, so the port is derived from the workload's name.
    let port =
      asked ?? HOST_PORTS.first + (crc32(`${workload.namespace}/${workload.title}`) % HOST_PORTS.count);
    while (this.#taken.has(port) || (!asked && this.#earlier.has(port))) port++;
    if (port > 65_535) throw refuse(workload, 'no port is left for it; give --listen a lower one');
    this.#taken.add(port);
    return port;
  }
}

/** Gives the port of the workload's present sidecar, unless that is only the default one. */
function earlierChoice({ spec }: Workload): number | undefined {
  const sidecar = spec.initContainers?.find(({ name }) => name === SIDECAR);
  if (!sidecar?.args?.some((arg) => arg.startsWith('--listen'))) return undefined;
  return sidecar.ports?.[0]?.containerPort;
}

function nodePorts({ ports }: Container, { hostNetwork }: PodSpec): number[] {
  return (ports ?? []).flatMap((port) => (hostNetwork ? port.containerPort : (port.hostPort ?? [])));
}

/** Whether a container declares a TCP port, or has a probe on it: a port need not be declared to be in use. */
function usesPort({ ports, livenessProbe, readinessProbe, startupProbe }: Container, port: number): boolean {
  if (ports?.some((one) => one.containerPort === port && (one.protocol ?? 'TCP') === 'TCP')) return true;
  return [livenessProbe, readinessProbe, startupProbe]
    .flatMap((probe) => Object.values(probe ?? {}))
    .some((action) => valueAt(action, ['port']) === port);
}

/** Gives the sidecar's flags, with --listen set to this port. */
export function listeningOn(port: number, { listen, serveArgs }: Request): string[] {
  if (port === listen.port) return serveArgs;
  return [...serveArgs.filter((flag) => !flag.startsWith('--listen=')), `--listen=:${port}`];
}

/** Says so if a port on the node would stall the updates of a workload that has no such port yet. */
export function updateDeadlock(workload: Workload): string | undefined {
  const { spec } = workload;
  const hasNodePort = spec.containers.some((container) => nodePorts(container, spec).length > 0);
  if (!spec.hostNetwork || hasNodePort || !startsNewPodFirst(workload)) return undefined;
  return "with hostNetwork, an update would wait for ever for the old pod's port; set maxSurge: 0 and maxUnavailable: 1";
}

/** Whether a rolling update keeps every old pod until a new one is ready: it may surge, and no whole pod may be unavailable. */
function startsNewPodFirst({ manifest: { kind, value } }: Workload): boolean {
  const at = (...path: string[]): unknown => valueAt(value, ['spec', ...path]);
  if (kind === 'DaemonSet')
    return Number.parseInt(String(at('updateStrategy', 'rollingUpdate', 'maxSurge')), 10) > 0;
  if (!/^(Deployment(Config)?|Rollout)$/.test(kind) || at('strategy', 'type') === 'Recreate') return false;
  const rolling =
    at('strategy', 'rollingUpdate') ?? at('strategy', 'rollingParams') ?? at('strategy', 'canary');
  const { maxSurge = '25%', maxUnavailable = '25%' } = Object(rolling);
  const podsPerUnit = String(maxUnavailable).endsWith('%') ? Number(at('replicas') ?? 1) / 100 : 1;
  return Number.parseInt(maxSurge, 10) > 0 && Number.parseInt(maxUnavailable, 10) * podsPerUnit < 1;
}
