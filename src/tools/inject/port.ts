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
    // The port of an earlier sidecar stays with its workload, so only a workload that asks for it can have it.
    const isUsed = (port: number): boolean => this.#taken.has(port) || (!asked && this.#earlier.has(port));
    let port = asked ?? defaultNodePort(workload);
    while (isUsed(port)) port++;
    if (port > 65_535) throw refuse(workload, 'no port is left for it; give --listen a lower one');
    this.#taken.add(port);
    return port;
  }
}

/** Derives a port from the workload's name, so that separate runs, which know nothing of each other, seldom choose the same. */
function defaultNodePort({ namespace, title }: Workload): number {
  return HOST_PORTS.first + (crc32(`${namespace}/${title}`) % HOST_PORTS.count);
}

/** Gives the port of the workload's present sidecar, unless that is only the default one. */
function earlierChoice({ spec }: Workload): number | undefined {
  const sidecar = spec.initContainers?.find(({ name }) => name === SIDECAR);
  if (!sidecar?.args?.some((arg) => arg.startsWith('--listen'))) return undefined;
  return sidecar.ports?.[0]?.containerPort;
}

/** Lists the ports that a container takes on its node: all of them with hostNetwork, and otherwise each hostPort. */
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

/** Describes the deadlock if the sidecar's port on the node would stall the updates of a workload that has no such port yet. */
export function updateDeadlock(workload: Workload): string | undefined {
  const { spec } = workload;
  const hasNodePort = spec.containers.some((container) => nodePorts(container, spec).length > 0);
  if (!spec.hostNetwork || hasNodePort || !startsNewPodFirst(workload)) return undefined;
  return "with hostNetwork, an update would wait for ever for the old pod's port; set maxSurge: 0 and maxUnavailable: 1";
}

/** Whether a rolling update keeps every old pod until a new one is ready: it may surge, and no whole pod may be unavailable. */
function startsNewPodFirst({ manifest: { kind, value } }: Workload): boolean {
  const specField = (...path: string[]): unknown => valueAt(value, ['spec', ...path]);
  // A DaemonSet that surges must have a maxUnavailable of 0.
  if (kind === 'DaemonSet') return numberIn(specField('updateStrategy', 'rollingUpdate', 'maxSurge')) > 0;

  const canSurge = ['Deployment', 'DeploymentConfig', 'Rollout'].includes(kind);
  if (!canSurge || specField('strategy', 'type') === 'Recreate') return false;
  // Each of the three kinds has its own name for these settings.
  const settings =
    specField('strategy', 'rollingUpdate') ??
    specField('strategy', 'rollingParams') ??
    specField('strategy', 'canary');
  const { maxSurge = '25%', maxUnavailable = '25%' } = Object(settings);
  const replicas = Number(specField('replicas') ?? 1);
  return numberIn(maxSurge) > 0 && podCount(maxUnavailable, replicas) < 1;
}

/** Reads the number in a count or a percentage: 25 of both `25` and `"25%"`. Gives NaN if there is none. */
function numberIn(countOrPercentage: unknown): number {
  return Number.parseInt(String(countOrPercentage), 10);
}

/** Turns a count or a percentage into pods, without rounding: `"25%"` of 2 replicas is 0.5. */
function podCount(countOrPercentage: unknown, replicas: number): number {
  const number = numberIn(countOrPercentage);
  return String(countOrPercentage).endsWith('%') ? number * (replicas / 100) : number;
}
