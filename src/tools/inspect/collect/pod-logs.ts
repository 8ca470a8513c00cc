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

/** Whether --logs asks for this pod's logs. `unready` and `all` both cover a pod that is in trouble or has the sidecar. */
function isWorthReading(observation: Observation): boolean {
  const { pod, settings, isNamed, now } = observation;
  const started = containerStatuses(pod).filter(hasStarted);
  if (settings.logs === 'none' || started.length === 0) return false;
  if (started.some((one) => isTroubled(one, now) || one.name === SIDECAR)) return true;
  return settings.logs === 'all' && (isNamed || mayUseApi(observation));
}

/** Lists every way in which a log may name the apiserver. An error about any other address is not this cluster's. */
function apiserverPatterns(observation: Observation): string[] {
  const { objects, workload, cluster } = observation;
  const dialled = allContainers(workload.spec).flatMap((one) => dialledAddress(one, observation) ?? []);
  const inCluster = [...itemsOf(apiserverAddresses(objects)), ...dialled].map(hostPort);
  const server = cluster?.server ? new URL(cluster.server) : undefined;
  const inKubeconfig = server ? [`${server.hostname}:${server.port || 443}`] : [];
  return [...new Set([...servicePatterns(serviceAddress(objects)), ...inCluster, ...inKubeconfig])];
}

/** Returns the `kubernetes` Service's address, or how such an address usually ends if the Service could not be read. */
function servicePatterns(service: Address | undefined): string[] {
  if (!service) return SERVICE_ENDINGS;
  // Only the apiserver is at this IP, so the IP counts with any port.
  return [hostPort(service), hostPort(service).replace(/:\d+$/, '')];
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

/** Reads the report of kubereach's init container, unless its checks have passed. */
async function readInitContainer(reading: Reading): Promise<AgentReport | Unread | undefined> {
  const status = startedContainer(reading.pod, initContainerOf(reading.workload.spec)?.name);
  if (!status) return undefined;
  if (!hasSucceeded(status)) return readAgent(reading, status);
  // With --fail-open, it exits 0 even if its checks fail. Only its termination message shows that.
  if (!status.state?.terminated?.message) return undefined;
  const report = await readAgent(reading, status);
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
