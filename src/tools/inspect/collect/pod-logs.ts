import { type Address, hostPort } from '../../../kube/net/address.ts';
import { SERVICE_ENDINGS } from '../../log-errors/peer.ts';
import { isMeshContainer } from '../../manifests/mesh.ts';
import {
  allContainers,
  commandLine,
  isKubereachContainer,
  literalEnv,
  SIDECAR,
} from '../../manifests/workload.ts';
import { apiserverAddresses, dialledAddress, serviceAddress } from '../analyze/objects/service.ts';
import { mayUseApi } from '../analyze/objects/usage.ts';
import { initContainerOf } from '../analyze/pod-reports.ts';
import { describeSidecarDifference } from '../analyze/sidecar-setup.ts';
import { isUnread, itemsOf, type Unread } from '../objects.ts';
import type { AgentReport, ContainerStatus, Observation, Pod, PodLogs } from '../observation.ts';
import { containerStatuses, hasStarted, hasSucceeded, isTroubled } from '../pods.ts';
import type { Connection } from './connection.ts';
import { type ContainerLogs, type Reading, readContainer } from './container-logs.ts';
import { reportInLog } from './findings.ts';
import { fetchLog } from './logs.ts';
import { withFetching } from './store.ts';

const MAX_CONTAINERS = 12;

/** Reads the logs of a pod, one after another. It returns nothing if they are not worth reading. */
export async function readPodLogs(
  observation: Observation,
  connection: Connection,
): Promise<PodLogs | undefined> {
  const { pod, account } = observation;
  if (!pod || !(await withFetching(() => isWorthReading(observation)))) return undefined;
  const addresses = await withFetching(() => apiserverPatterns(observation));
  const reading = { ...observation, pod, connection, addresses };
  const containers = containersToRead(reading);
  const logs: ContainerLogs[] = [];
  for (const container of containers.slice(0, MAX_CONTAINERS))
    logs.push(await readContainer(reading, container));
  const leftOut = containers
    .slice(MAX_CONTAINERS)
    .map(({ name }) => ({ unread: `the log of ${name} is read only with --container`, isLog: true }));
  return {
    account,
    errors: logs.flatMap(({ errors }) => errors).sort((a, b) => a.at - b.at),
    extents: logs.flatMap(({ extents }) => extents),
    unread: [...logs.flatMap(({ unread }) => unread), ...leftOut],
    initContainer: await readInitContainer(reading),
    sidecar: await readSidecar(reading),
  };
}

/** Applies --logs: `unready` reads a pod that is in trouble or has the sidecar, and `all` adds any that may use the API. */
function isWorthReading(observation: Observation): boolean {
  const { pod, settings, isNamed, now } = observation;
  const started = containerStatuses(pod).filter(hasStarted);
  if (settings.logs === 'none' || started.length === 0) return false;
  const isTroubledOrHasSidecar = started.some((one) => isTroubled(one, now) || one.name === SIDECAR);
  return isTroubledOrHasSidecar || (settings.logs === 'all' && (isNamed || mayUseApi(observation)));
}

/** Lists every way in which a log may name the apiserver. An error about any other address is not this cluster's. */
function apiserverPatterns(observation: Observation): string[] {
  const { objects, workload, cluster } = observation;
  const dialled = allContainers(workload.spec).flatMap((one) => dialledAddress(one, observation) ?? []);
  const inCluster = [...itemsOf(apiserverAddresses(objects)), ...dialled].map(hostPort);
  const inKubeconfig = cluster?.server ? [addressIn(new URL(cluster.server))] : [];
  return [...new Set([...servicePatterns(serviceAddress(objects)), ...inCluster, ...inKubeconfig])];
}

function addressIn({ hostname, port }: URL): string {
  return `${hostname}:${port || 443}`;
}

/** Only the apiserver is at the Service's IP, so any port counts. If the Service is unreadable, its usual endings must do. */
function servicePatterns(service: Address | undefined): string[] {
  return service ? [hostPort(service), hostPort(service).replace(/:\d+$/, '')] : SERVICE_ENDINGS;
}

/** Returns the containers whose logs to read, those in trouble first: the one that -c names, or else the workload's own. */
function containersToRead({ pod, workload, settings, now }: Reading): ContainerStatus[] {
  return containerStatuses(pod)
    .filter(hasStarted)
    .filter((one) => (settings.container ? one.name === settings.container : isWorkloadsOwn(one, workload)))
    .sort((a, b) => Number(isTroubled(b, now)) - Number(isTroubled(a, now)));
}

/** Whether a container is neither kubereach's nor a mesh's. An init container counts only until it has succeeded. */
function isWorkloadsOwn(status: ContainerStatus, { spec }: Reading['workload']): boolean {
  const container = allContainers(spec).find(({ name }) => name === status.name);
  if (!container) return false;
  const isFinishedInitContainer = !spec.containers.includes(container) && hasSucceeded(status);
  const isKubereachs = container === initContainerOf(spec) || isKubereachContainer(container);
  return !isFinishedInitContainer && !isKubereachs && !isMeshContainer(container);
}

/** Reads the init container's report, unless it has simply succeeded. */
async function readInitContainer(reading: Reading): Promise<AgentReport | Unread | undefined> {
  const status = startedContainer(reading.pod, initContainerOf(reading.workload.spec)?.name);
  if (!status) return undefined;
  if (!hasSucceeded(status)) return readAgent(reading, status);
  // With --fail-open, it exits 0 even if its checks fail. Only its termination message shows that.
  const report = status.state?.terminated?.message ? await readAgent(reading, status) : undefined;
  return report && { ...report, hasFailedOpen: true };
}

async function readSidecar(reading: Reading): Promise<AgentReport | Unread | undefined> {
  const status = startedContainer(reading.pod, SIDECAR);
  if (!status || hasSucceeded(status)) return undefined;
  const report = await readAgent(reading, status);
  return report && { ...report, difference: await withFetching(() => describeSidecarDifference(reading)) };
}

function startedContainer(pod: Pod, name: string | undefined): ContainerStatus | undefined {
  return containerStatuses(pod).find((one) => one.name === name && hasStarted(one));
}

/** Reads the present state of one of kubereach's containers from its log. */
async function readAgent(
  { connection, pod, workload }: Reading,
  { name }: ContainerStatus,
): Promise<AgentReport | Unread | undefined> {
  const container = allContainers(workload.spec).find((one) => one.name === name);
  if (!container) return undefined;
  const levelInFlag = /--log-level[= ](\w+)/.exec(commandLine(container))?.[1];
  const level = levelInFlag ?? literalEnv(container, 'KUBEREACH_LOG_LEVEL');
  // The end of an outage is logged at the level info, so a quieter sidecar could seem to fail for ever.
  const logsInfo = !level || ['info', 'debug', 'trace'].includes(level);
  if (name === SIDECAR && !logsInfo)
    return { unread: `${SIDECAR} does not log its result at the level ${level}` };
  const log = await fetchLog(connection, pod, { container: name });
  return isUnread(log) ? log : reportInLog(log, name);
}
