import { fault } from '../../../diagnosis/fault.ts';
import { createdAt, type ObjectOf } from '../objects.ts';
import type { Subject, WorkloadObjects } from '../observation.ts';
import { hasFinished } from '../workload-kinds.ts';
import { type Analysis, checked, doubt } from './analyzer.ts';

/** Reports a Job or a CronJob whose last run failed and left no pod, as it does under restartPolicy OnFailure. */
export function analyzeLastRun({ owner, change }: Subject): Analysis | undefined {
  const hasFailedPod = owner.pods.some(({ status }) => status?.phase === 'Failed');
  // A past run says nothing of a change from --with or --without, and a pod that is left is inspected itself.
  if (change || hasFailedPod) return undefined;
  const failure = describeFailedJob(owner) ?? describeUnsuccessfulRun(owner);
  if (!failure) return undefined;
  const summary = `${failure}, and left no pod to read`;
  return checked(summary, doubt(fault('pod-not-running', [summary], { variant: 'run-failed' })));
}

/** Says why a workload's last finished Job failed, if it did. */
function describeFailedJob(owner: WorkloadObjects): string | undefined {
  const jobs = owner.controller?.kind === 'Job' ? [owner.controller as ObjectOf<'Job'>] : owner.jobs;
  const last = jobs.findLast(hasFinished);
  const failed = last?.status?.conditions?.find(({ type }) => type === 'Failed');
  if (!last || !failed) return undefined;
  // A CronJob may keep an old Job that failed, and none that succeeded.
  const { lastSuccessfulTime } = cronStatusOf(owner);
  if (lastSuccessfulTime && Date.parse(lastSuccessfulTime) > createdAt(last)) return undefined;
  return `the Job ${last.metadata.name} has failed (${failed.reason}: ${failed.message})`;
}

/** Says that a CronJob's last run did not succeed, going by its timestamps. They show it even if the failed Job was deleted. */
function describeUnsuccessfulRun(owner: WorkloadObjects): string | undefined {
  const { active = [], lastScheduleTime = '', lastSuccessfulTime = '' } = cronStatusOf(owner);
  const isUnsuccessful = active.length === 0 && lastScheduleTime > lastSuccessfulTime;
  return isUnsuccessful ? `the run of ${lastScheduleTime} did not succeed` : undefined;
}

function cronStatusOf({ controller }: WorkloadObjects): NonNullable<ObjectOf<'CronJob'>['status']> {
  if (controller?.kind !== 'CronJob') return {};
  return (controller as ObjectOf<'CronJob'>).status ?? {};
}
