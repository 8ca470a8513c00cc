import { basename } from 'node:path';
import { CoreV1Api, PatchStrategy, setHeaderOptions, type V1SecurityContext } from '@kubernetes/client-node';
import { SECOND } from '../../../lib/time.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import { containerStatuses, hasEnded, hasStarted, uptimeMs } from '../pods.ts';
import type { PrintedReport, Run } from './details.ts';
import { whyNoRoom } from './memory.ts';
import { awaitReport, NotRun, newName, request } from './requests.ts';
import { copyContainer, type Target } from './target.ts';

/** A container that has been restarted, and has run for less than this, may be gone before it is read. */
const STEADY_MS = 30 * SECOND;

/**
 * Runs the checks in an ephemeral container: as the workload's process if that can be read, or else as a copy of its
 * container. Throws `NotRun` if that is not possible.
 */
export async function runInEphemeralContainer(target: Target): Promise<Run> {
  const obstacle = whyNotRunning(target) ?? (await whyNoRoom(target));
  if (obstacle) throw new NotRun(obstacle);
  const report = await runAsProcess(target);
  if (report) return { report, missingPaths: [], hasReadProcess: true };
  const { copy, missingPaths } = copyContainer(target, () => true);
  if (copy.volumeMounts?.some(({ subPath, subPathExpr }) => subPath || subPathExpr))
    throw new NotRun('an ephemeral container cannot have subPath mounts');
  return { report: await attach(target, copy), missingPaths };
}

function whyNotRunning({ pod }: Target): string | undefined {
  if (hasEnded(pod) || pod.metadata.deletionTimestamp) return 'the pod has ended';
  return containerStatuses(pod).some(hasStarted) ? undefined : 'the pod has not started';
}

/** Runs the checks with the environment and files of the workload's process. Returns nothing if that cannot be read. */
async function runAsProcess(target: Target): Promise<PrintedReport | undefined> {
  const { baseContainer, container } = target;
  const pidOrName = steadyProcessOf(target);
  if (!pidOrName) return undefined;
  const args = [...baseContainer.args, `--process=${pidOrName}`, ...clientArgs(target)];
  const attachAs = (securityContext: V1SecurityContext): Promise<PrintedReport> =>
    attach(target, { ...baseContainer, args, targetContainerName: container.name, securityContext });
  const first = await attachAs(baseContainer.securityContext);
  const asOtherUser = contextToRetryWith(first, baseContainer.securityContext);
  const report = asOtherUser ? await attachAs(asOtherUser) : first;
  const couldNotReadProcess = report.cause?.code.startsWith('process-');
  return couldNotReadProcess ? undefined : report;
}

/** kubereach tells the client from the process's runtime, but that does not show fabric8 or the use of a kubeconfig. */
function clientArgs({ client, container }: Target): string[] {
  return client === 'fabric8' || kubeconfigOf(container) ? [`--client=${client}`] : [];
}

/** Only its own user can read a process. If just the image names that user, the failed report tells which one it is. */
function contextToRetryWith(
  { cause }: PrintedReport,
  tried: V1SecurityContext,
): V1SecurityContext | undefined {
  const { uid, gid } = cause?.facts ?? {};
  if (cause?.code !== 'process-unreadable' || !uid || !gid) return undefined;
  const [runAsUser, runAsGroup] = [Number(uid), Number(gid)];
  const isSameUser = runAsUser === tried.runAsUser && runAsGroup === tried.runAsGroup;
  return isSameUser ? undefined : { ...tried, runAsUser, runAsGroup };
}

/** Returns the value of --process for the workload, a PID or a program's name, if it is likely to stay running. */
function steadyProcessOf({ pod, container, status, now }: Target): string | undefined {
  if (!status?.state?.running) return undefined;
  const hasJustRestarted = status.restartCount > 0 && uptimeMs(status, now) < STEADY_MS;
  if (hasJustRestarted) return undefined;
  // Where processes are shared, PID 1 is not the container's, so its program is named instead.
  const sharesProcesses = pod.spec?.shareProcessNamespace || pod.spec?.hostPID;
  return sharesProcesses ? container.command?.[0] && basename(container.command[0]) : '1';
}

/** Adds an ephemeral container to the pod, and waits for its report. */
async function attach(target: Target, container: object): Promise<PrintedReport> {
  const api = new CoreV1Api(target.configuration);
  const pod = { namespace: target.namespace, name: target.pod.metadata.name };
  const name = newName();
  const body = { spec: { ephemeralContainers: [{ ...container, name }] } };
  const options = setHeaderOptions('Content-Type', PatchStrategy.StrategicMergePatch);
  const patch = api.patchNamespacedPodEphemeralcontainers({ ...pod, body }, options);
  await request(`patch pods/ephemeralcontainers in ${pod.namespace}`, patch);
  target.attached.push(name);
  return awaitReport(target, name, () => request(`get pods in ${pod.namespace}`, api.readNamespacedPod(pod)));
}
