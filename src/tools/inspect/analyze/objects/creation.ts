import { refusalFault } from '../../../../diagnosis/admission.ts';
import { fault } from '../../../../diagnosis/fault.ts';
import { isFromFile, type Objects } from '../../objects.ts';
import type { Controller, Subject } from '../../observation.ts';
import { hasFinished } from '../../workload-kinds.ts';
import { type Analysis, checked, failed, warning } from '../analyzer.ts';
import { warningEventsOf } from '../events.ts';

const FAILED_CREATE = 'FailedCreate';

/** Finds out why the apiserver refuses a controller's pods. If it has a pod all the same, that is a warning. */
export function analyzeCreation({ owner, objects, pod, change }: Subject): Analysis | undefined {
  // The statuses of the present controllers say nothing of the pods that they would have after a change.
  if (change) return undefined;
  const controllers = owner.controller ? [owner.controller, ...owner.jobs] : owner.jobs;
  const inCluster = controllers.filter((one) => !isFromFile(one)) as Controller[];
  const message = inCluster.map((one) => refusalInStatus(one) ?? refusalInEvents(one, objects)).find(Boolean);
  // A missing ServiceAccount is left to its own check, which sees whether it has been created since.
  if (!message || message.includes('error looking up service account')) return undefined;
  const refused = {
    ...(refusalFault(message) ?? fault('admission-refused', [], { likely: true })),
    evidence: [`its pods cannot be created: ${message}`],
  };
  return pod ? checked('it has a pod, but can create no more', warning(refused)) : failed(refused);
}

/** Returns why pods are refused, from the status of a Deployment or ReplicaSet. */
function refusalInStatus(controller: Controller): string | undefined {
  if (controller.kind !== 'Deployment' && controller.kind !== 'ReplicaSet') return undefined;
  const conditions = controller.status?.conditions;
  return conditions?.find(({ reason, status }) => reason === FAILED_CREATE && status === 'True')?.message;
}

/** Returns why pods are refused, from the latest event of a controller that lacks some. */
function refusalInEvents(controller: Controller, objects: Objects): string | undefined {
  if (!lacksPods(controller)) return undefined;
  return warningEventsOf(objects, controller).find(({ reason }) => reason === FAILED_CREATE)?.message;
}

/** Whether a StatefulSet, DaemonSet or Job has fewer pods than it wants. These kinds report refused pods only in events. */
function lacksPods({ kind, spec, status }: Controller): boolean {
  if (kind === 'StatefulSet') return (status?.replicas ?? 0) < (spec?.replicas ?? 0);
  if (kind === 'DaemonSet')
    return (status?.currentNumberScheduled ?? 0) < (status?.desiredNumberScheduled ?? 0);
  if (kind !== 'Job') return false;
  return !status?.active && !spec?.suspend && !hasFinished({ status });
}
