import { CATALOGUE } from '../../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../../diagnosis/catalogue/cause.ts';
import type { Fault } from '../../../diagnosis/fault.ts';
import { stepFromData } from '../../../diagnosis/fix.ts';
import { adviceFor } from '../../../diagnosis/report.ts';
import { UsageError } from '../../../lib/errors.ts';
import { listed } from '../../../lib/words.ts';
import type { Connection } from '../collect/connection.ts';
import { faultFromFinding } from '../collect/findings.ts';
import { withFetching } from '../collect/store.ts';
import { itemsOf, type Unread } from '../objects.ts';
import type { AgentReport, Subject } from '../observation.ts';
import type { InsideDetails, PrintedReport, Run } from './details.ts';
import { runInEphemeralContainer } from './ephemeral.ts';
import { runInJob } from './job.ts';
import { NotRun } from './requests.ts';
import { type Target, targetOf } from './target.ts';

type Result = AgentReport & InsideDetails;

/** Runs the checks from inside the pod, in an ephemeral container where that is safe, or else in a pod of their own. */
export async function runInside(subject: Subject, { configuration }: Connection): Promise<Result | Unread> {
  const { pod, settings } = subject;
  if (!settings.image)
    throw new UsageError("--inside needs kubereach's image: give --image, or set KUBEREACH_IMAGE");
  if (!pod) return { unread: '--inside needs a pod, and the workload has none', isEssential: true };
  const target = await withFetching(() => targetOf(subject, pod, configuration));
  try {
    await withFetching(() => requireRunnable(target));
    return resultOf(target, await runInPodOrJob(target));
  } catch (error) {
    if (!(error instanceof NotRun)) throw error;
    return describeNotRun(error, target);
  }
}

async function runInPodOrJob(target: Target): Promise<Run> {
  try {
    return await runInEphemeralContainer(target);
  } catch (error) {
    // Once a container has been added to the pod, a Job is not tried as well.
    if (error instanceof NotRun && target.attached.length === 0) return runInJob(target, error);
    throw error;
  }
}

/** Says why the checks gave no result, and which containers they have left in the pod. */
function describeNotRun({ message, permission }: NotRun, { attached }: Target): Unread {
  const unread = attached.length > 0 ? `${message}; the pod will keep listing ${listed(attached)}` : message;
  return { unread, permission, isEssential: true };
}

/** Throws if the pod is on Windows, or if the user may not read its logs, since the report comes back as a log. */
function requireRunnable({ workload: { spec }, objects, logs }: Target): void {
  const nodes = itemsOf(objects.find({ kind: 'Node', fieldSelector: `metadata.name=${spec.nodeName}` }));
  const nodeLabels = nodes.find(({ metadata }) => metadata.name === spec.nodeName)?.metadata.labels;
  const knownLabels = nodeLabels ?? spec.nodeSelector;
  const system = spec.os?.name ?? knownLabels?.['kubernetes.io/os'];
  if (system === 'windows') throw new NotRun('the pod runs on Windows, and kubereach does not');
  const denied = logs?.unread.find(({ permission }) => permission);
  if (denied) throw new NotRun(`${denied.unread}, so nothing was run`, denied.permission);
}

/** Turns a run into findings. It throws if they cannot be relied on. */
function resultOf({ attached, container }: Target, run: Run): Result {
  const { report, jobPod } = run;
  const cause = report.cause ? faultOf(report.cause) : undefined;
  const doubt = whyInconclusive(run, cause);
  if (doubt) throw new NotRun(`the checks found ${report.cause?.code ?? 'no fault'}, ${doubt}`);
  return {
    ...run,
    attached,
    checkedContainer: container.name,
    container: jobPod?.job ?? attached.at(-1) ?? '',
    cause,
    warnings: report.warnings.flatMap((warning) => faultOf(warning) ?? []),
    since: Date.parse(report.checkedAt),
    identity: report.identity?.username,
  };
}

/** Says why a run's result may not hold for the workload, as a clause that follows "the checks found X,". */
function whyInconclusive(run: Run, knownCause: Fault | undefined): string | undefined {
  const { report, missingPaths, jobPod } = run;
  if (report.cause && !knownCause) return 'which only a later release of inspect knows';
  const blamesWorkload = knownCause && CATALOGUE[knownCause.code].liesIn === 'workload';
  // The fault may be nothing more than a file that the workload has, but that kubereach's container lacked.
  if (blamesWorkload && missingPaths.length > 0) return `but could not see ${listed(missingPaths)}`;
  // Any other result, even a success, may come from network policies that differ from the workload's.
  if (!blamesWorkload && jobPod?.hasOtherPolicies)
    return `but in a pod that lacked a label on which a network policy may depend (${listed(jobPod.missingLabels)})`;
  return undefined;
}

/** Converts a finding to a fault, unless its code is unknown. Commands are dropped, since the workload could forge them. */
function faultOf(finding: PrintedReport['warnings'][number]): Fault | undefined {
  const found = faultFromFinding(finding);
  if (!found) return undefined;
  // The printed fix starts with the catalogue's steps. They are skipped here, because inspect's report adds them again.
  const catalogueStepCount = adviceFor(found, PLACEHOLDERS).fix.length;
  const furtherSteps = finding.fixSteps?.slice(catalogueStepCount) ?? [];
  return { ...found, fix: furtherSteps.filter(({ kind }) => kind !== 'command').map(stepFromData) };
}
