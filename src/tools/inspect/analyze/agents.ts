import { type Fault, fault, withEvidence, withLead } from '../../../diagnosis/fault.ts';
import { timestamp } from '../../../lib/time.ts';
import { SIDECAR } from '../../manifests/workload.ts';
import { faultFromTermination } from '../collect/findings.ts';
import { isUnread, type Unread } from '../objects.ts';
import type { AgentReport, ContainerStatus, Subject } from '../observation.ts';
import { containerStatuses, hasEnded, hasStarted, hasSucceeded } from '../pods.ts';
import { type Analysis, type Candidate, checked, doubt, failed, notChecked, skipped } from './analyzer.ts';
import { SYMPTOMS } from './error-kinds.ts';
import { causeOf, initContainerOf } from './pod-reports.ts';

/** The kubelet gives these reasons for a container that is only waiting for its turn. */
const ORDINARY_WAITS = ['PodInitializing', 'ContainerCreating', 'CrashLoopBackOff'];

const GRANTED_SINCE =
  'The ServiceAccount has these permissions now. Wait for the next run of the checks or, if the pod has failed, run it again.';

/** Reports whether kubereach's init container let the pod start. If not, reports the cause that it found, or why it cannot run. */
export function analyzeInitContainer({ pod, workload, logs }: Subject): Analysis | undefined {
  const status = containerStatuses(pod).find(({ name }) => name === initContainerOf(workload.spec)?.name);
  if (!status) return undefined;
  if (!hasSucceeded(status)) return analyzeHeldPod(status, logs?.initContainer);
  const exitFault = terminationFault(status);
  return exitFault
    ? analyzeFailedOpen(status.name, exitFault, logs?.initContainer)
    : checked(`${status.name} let the pod start`);
}

/** Says why the init container has not let the pod start: by its log, or else its termination message, or else its status. */
function analyzeHeldPod(status: ContainerStatus, report: AgentReport | Unread | undefined): Analysis {
  const { name } = status;
  if (report && causeOf(report)) return analyzeReport(report);
  const exitFault = terminationFault(status);
  if (exitFault) return checked(`${name} holds the pod`, asSymptom(exitFault, 'failure'));
  const stuck = whyNotRunning(status);
  if (stuck) return failed(stuck);
  if (!hasStarted(status)) return skipped(`${name} has not started yet`);
  return report
    ? analyzeReport(report)
    : notChecked({ unread: `${name} holds the pod, and its log was not read` });
}

/**
 * Warns of the fault that the init container had when it failed open or was released.
 * Missing permissions are left to `analyzePermissions`, which asks about them again and prints their grant.
 */
function analyzeFailedOpen(
  name: string,
  exitFault: Fault,
  report: AgentReport | Unread | undefined,
): Analysis {
  const detail = `${name} let the pod start despite ${exitFault.code}`;
  const cause = causeOf(report);
  if (cause && namesMissingPermissions(cause)) return checked(detail);
  return checked(detail, asSymptom(cause ? withLead(cause, detail) : exitFault, 'warning'));
}

function namesMissingPermissions({ code, permissions = [] }: Fault): boolean {
  return code === 'permission-denied' && permissions.length > 0;
}

/** Reports what kubereach's sidecar finds now, or why it cannot run. */
export function analyzeSidecar({ pod, logs }: Subject): Analysis | undefined {
  const status = containerStatuses(pod).find(({ name }) => name === SIDECAR);
  if (!pod || !status) return undefined;
  const shouldBeRunning = !hasEnded(pod);
  const stuck = shouldBeRunning && !status.state?.running ? whyNotRunning(status) : undefined;
  if (!stuck)
    return logs?.sidecar ? analyzeReport(logs.sidecar) : skipped(`the log of ${SIDECAR} was not read`);
  // Once the workload has started, a broken sidecar only keeps the pod unready.
  const hasWorkloadStarted = pod.status?.containerStatuses?.some((one) => one !== status && hasStarted(one));
  return hasWorkloadStarted ? checked(`${SIDECAR} is not running`, doubt(stuck)) : failed(stuck);
}

/** Turns what one of kubereach's containers reports into a row and its candidates. */
function analyzeReport(report: AgentReport | Unread): Analysis {
  if (isUnread(report)) return notChecked(report);
  const { container, cause, identity, difference } = report;
  const warnings = report.warnings.map((one) =>
    asSymptom(withLead(one, `${container} has reported ${one.code}`), 'warning'),
  );
  if (cause)
    return checked(`${container} cannot use the apiserver`, candidateForCause(cause, report), ...warnings);
  const success = `${container} has reached the apiserver${identity ? ` as ${identity}` : ''} since ${timestamp(report.since)}`;
  return difference ? skipped(`${success}, but ${difference}`, ...warnings) : checked(success, ...warnings);
}

/** Rates a cause that kubereach's container reports. It is a failure, unless it may be fixed by now or affect only the sidecar. */
function candidateForCause(cause: Fault, { container, since, difference }: AgentReport): Candidate {
  const found = withLead(cause, `${container} has reported ${cause.code} since ${timestamp(since)}`);
  // `analyzePermissions` checks these permissions again. If one is still missing, its finding replaces this one.
  if (namesMissingPermissions(cause))
    return { ...asSymptom({ ...found, nextStep: [GRANTED_SINCE] }, 'doubt'), explains: SYMPTOMS };
  if (difference)
    return asSymptom(withEvidence(found, [`That may be the sidecar's fault alone: ${difference}.`]), 'doubt');
  return { ...asSymptom(found, 'failure'), explains: SYMPTOMS };
}

/**
 * Makes a candidate of a fault that a kubereach container reports. It counts only as a symptom, because any
 * container could forge it, and the cluster may show the same fault more exactly.
 */
function asSymptom(found: Fault, severity: Candidate['severity']): Candidate {
  return { fault: { ...found, basis: 'said' }, severity, symptomOf: [found.code] };
}

/** Returns the fault that a container's termination message names. */
function terminationFault({ name, state, lastState }: ContainerStatus): Fault | undefined {
  const found = faultFromTermination((state?.terminated ?? lastState?.terminated)?.message ?? '');
  return found && { ...found, evidence: [`${name} ended with ${found.code}`, ...found.evidence] };
}

/** Returns the fault of a kubereach container that cannot start, or that failed without naming a cause. */
function whyNotRunning({ name, state, lastState }: ContainerStatus): Fault | undefined {
  const { reason, message } = state?.waiting ?? {};
  if (reason && !ORDINARY_WAITS.includes(reason)) {
    const variant = reason.includes('Image') ? 'image' : undefined;
    return fault('gate-not-running', [`${name} is in ${reason}`, message], { variant, facts: { name } });
  }
  const ended = state?.terminated ?? lastState?.terminated;
  if (!ended || ended.exitCode === 0) return undefined;
  const evidence = [
    `${name} exited ${ended.exitCode} (${ended.reason}) without naming a cause`,
    ended.message?.trim(),
  ];
  return fault('gate-not-running', evidence, { facts: { name } });
}
