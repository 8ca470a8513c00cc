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

/** Returns --client where kubereach cannot detect the client library itself: for fabric8, or if a kubeconfig is used. */
function clientArgs({ client, container }: Target): string[] {
  return client === 'fabric8' || kubeconfigOf(container) ? [`--client=${client}`] : [];
}

/** Returns the security context for a second try, if the first could not read the process because it is another user's. */
function contextToRetryWith(
  { cause }: PrintedReport,
  tried: V1SecurityContext,
): V1SecurityContext | undefined {
  // The failed report has the ids of the process, which the pod spec lacks if only the image sets them.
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
  const sharesProcesses = pod.spec?.shareProcessNamespace || pod.spec?.hostPID;
  if (!sharesProcesses) return '1';
  // Where processes are shared, PID 1 is not the container's, so its program is named instead.
  const program = container.command?.[0];
  return program && basename(program);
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
