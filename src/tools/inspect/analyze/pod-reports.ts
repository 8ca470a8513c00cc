import type { Code } from '../../../diagnosis/catalogue/catalogue.ts';
import type { Fault } from '../../../diagnosis/fault.ts';
import { type ResourceAttributes, usernameOf } from '../../../kube/rbac.ts';
import {
  allContainers,
  type Container,
  commandLine,
  INIT_CONTAINER,
  type PodSpec,
} from '../../manifests/workload.ts';
import { isUnread, type Unread } from '../objects.ts';
import type { AgentReport, LoggedError, Observation, Subject } from '../observation.ts';

/** Returns kubereach's init container. One that was written by hand may have any name. */
export function initContainerOf({ initContainers }: PodSpec): Container | undefined {
  return (
    initContainers?.find((one) => one.name === INIT_CONTAINER) ?? initContainers?.find(runsKubereachWait)
  );
}

/** Whether a container runs `kubereach wait`. Unlike other programs' `wait`, that takes only flags, and never kubectl's --for. */
function runsKubereachWait(container: Container): boolean {
  const words = commandLine(container);
  return /^(\S*kubereach\S* )?wait( -|$)/.test(words) && !/ --for[ =]/.test(words);
}

/** Returns the cause in a report of kubereach's, if there is such a report and it could be read. */
export function causeOf(report: AgentReport | Unread | undefined): Fault | undefined {
  return report && !isUnread(report) ? report.cause : undefined;
}

export function likeliestCode({ causes }: LoggedError): Code | undefined {
  return causes[0]?.code;
}

export function codesOf({ causes }: LoggedError): Code[] {
  return causes.map(({ code }) => code);
}

export function isTimeout(error: LoggedError): boolean {
  return likeliestCode(error)?.endsWith('-timeout') ?? false;
}

/** Returns the host that an error names, with an IPv6 address out of its brackets. It is empty if there is none. */
export function hostIn({ facts }: LoggedError): string {
  return String(facts.host ?? '').replace(/^\[|\]$/g, '');
}

/** Returns the container that logged an error. */
export function containerOf({ workload, container }: Subject, error: LoggedError): Container {
  return allContainers(workload.spec).find(({ name }) => name === error.container.name) ?? container;
}

/** Whether an error is from a CronJob's last run. The next run is likely to meet it too, even if that one succeeded. */
export function isFromLastCronRun({ owner }: Observation, { container }: LoggedError): boolean {
  return owner.kind === 'CronJob' && Boolean(container.state?.terminated);
}

/** Returns what kubereach found from inside the pod: by the run of --inside, or else by the sidecar. */
export function reportFromInside(observation: Observation): AgentReport | undefined {
  const { inside } = observation;
  return inside && !isUnread(inside) ? inside : sidecarReport(observation);
}

/** Returns the init container's report while it keeps the workload from starting. */
export function reportThatHoldsPod({ logs }: Observation): AgentReport | undefined {
  const report = logs?.initContainer;
  return report && !isUnread(report) && !report.hasFailedOpen ? report : undefined;
}

/** Returns the sidecar's report, if it could be read and the sidecar is set up as the workload is. */
export function sidecarReport({ logs }: Observation): AgentReport | undefined {
  const report = logs?.sidecar;
  return report && !isUnread(report) && !report.difference ? report : undefined;
}

/** Returns the report from inside the pod, if it shows that the pod can use the apiserver. */
export function successFromInside(observation: Observation): AgentReport | undefined {
  const report = reportFromInside(observation);
  return report?.cause ? undefined : report;
}

/** Returns the permissions that an error denies to the pod's own ServiceAccount. A denial that names no user counts too. */
export function ownDenials(
  { namespace, account, logs }: Observation,
  error: LoggedError,
): ResourceAttributes[] {
  const username = usernameOf({ namespace, account: logs?.account ?? account });
  return error.denials.filter(({ user = username }) => user === username).map(({ need }) => need);
}

/**
 * Whether the pod has just logged an API error of its own. Gateways repeat the denials of other users, so a denial
 * counts only if it names the pod's ServiceAccount, or system:anonymous, as when the pod sends no token.
 */
export function logsApiErrors(observation: Observation): boolean {
  const isOwn = (error: LoggedError): boolean =>
    error.denials.length === 0 ||
    error.denials.some(({ user }) => user === 'system:anonymous') ||
    ownDenials(observation, error).length > 0;
  return observation.logs?.errors.some((error) => error.isRecent && isOwn(error)) ?? false;
}

/** Names a container of a live pod that reaches the apiserver: kubereach's, or one that has just got a 403 from it. */
export function containerThatConnects(observation: Observation): string | undefined {
  if (!observation.pod) return undefined;
  const success = successFromInside(observation);
  if (success) return success.container;
  const latest = observation.logs?.errors.findLast((error) => !error.vague);
  if (!latest?.isRecent) return undefined;
  return ownDenials(observation, latest).length > 0 ? latest.container.name : undefined;
}
