import { crc32 } from 'node:zlib';
import { eachManifest, type ManifestFile, valueAt } from '../../kube/manifests.ts';
import {
  allContainers,
  asWorkload,
  type Container,
  isKubereachContainer,
  refuse,
  SIDECAR,
  type Workload,
} from '../manifests/workload.ts';
import type { Request } from './options.ts';

/** Above the ports that node agents favour, and below NodePorts and the kernel's ephemeral range. */
const HOST_PORTS = { first: 20_000, count: 10_000 };

/** Gives each sidecar of one run its port. Pods on the host's network share the node's, so each needs its own. */
export class Ports {
  readonly #files: ManifestFile[];
  readonly #chosen = new Set<number>();
  #inInput: Set<number> | undefined;

  constructor(files: ManifestFile[]) {
    this.#files = files;
  }

  choose(workload: Workload, { listen, choosesPort }: Request): number {
    const { spec, namespace, title } = workload;
    const sidecar = spec.initContainers?.find(({ name }) => name === SIDECAR);
    const present = choosesPort ? undefined : sidecar?.ports?.[0]?.containerPort;
    let port = present ?? listen.port;
    if (spec.hostNetwork && !present) {
      // Few inputs need this, and it reads them all again.
      this.#inInput ??= new Set(this.#files.flatMap((file) => hostPortsIn(file, !choosesPort)));
      // Separate runs know nothing of each other, so the port follows from the workload's name.
      if (!choosesPort) port = HOST_PORTS.first + (crc32(`${namespace}/${title}`) % HOST_PORTS.count);
      while (this.#inInput.has(port) || this.#chosen.has(port)) port++;
      if (port > 65_535) throw refuse(workload, 'no port is left for it; give --listen a lower one');
    }
    if (spec.hostNetwork) this.#chosen.add(port);
    const clash = allContainers(spec).find(
      (container) => !isKubereachContainer(container) && usesPort(container, port),
    );
    if (!clash) return port;
    const problem = `container ${clash.name} already uses port ${port}`;
    throw refuse(workload, `${problem}; choose another with --listen :${port + 1}`);
  }
}

function hostPortsIn(file: ManifestFile, oursToo: boolean): number[] {
  return Array.from(eachManifest(file), (manifest) => {
    const spec = asWorkload(manifest)?.spec;
    return (spec ? allContainers(spec) : [])
      .flatMap((container) => (oursToo || !isKubereachContainer(container) ? (container.ports ?? []) : []))
      .flatMap(({ containerPort, hostPort }) => (spec?.hostNetwork ? containerPort : (hostPort ?? [])));
  }).flat();
}

function usesPort({ ports, livenessProbe, readinessProbe, startupProbe }: Container, port: number): boolean {
  const actions = [livenessProbe, readinessProbe, startupProbe].flatMap((probe) =>
    Object.values(probe ?? {}),
  );
  return (
    actions.some((action) => valueAt(action, ['port']) === port) ||
    (ports ?? []).some((own) => own.containerPort === port && (own.protocol ?? 'TCP') === 'TCP')
  );
}

export function listeningOn(port: number, { listen, serveArgs }: Request): string[] {
  if (port === listen.port) return serveArgs;
  return [...serveArgs.filter((flag) => !flag.startsWith('--listen=')), `--listen=:${port}`];
}

/** A DaemonSet with `maxSurge` starts the new pod beside the old one, which would still hold the port. */
export function surgeDeadlock({ manifest, spec }: Workload): string | undefined {
  const surge = valueAt(manifest.value, ['spec', 'updateStrategy', 'rollingUpdate', 'maxSurge']);
  if (!spec.hostNetwork || !Number.parseInt(String(surge), 10)) return undefined;
  return "it gets no sidecar: under hostNetwork and maxSurge, each update would wait for ever for the old pod's port";
}
