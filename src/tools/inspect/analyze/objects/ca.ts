import { fault } from '../../../../diagnosis/fault.ts';
import { command, type FixStep } from '../../../../diagnosis/fix.ts';
import { timestamp } from '../../../../lib/time.ts';
import { listed } from '../../../../lib/words.ts';
import { ownToken } from '../../../manifests/api-use.ts';
import { itemsOf, type Objects, titleOf } from '../../objects.ts';
import type { Pod, Subject } from '../../observation.ts';
import { containerStatuses, startedAt } from '../../pods.ts';
import { type Analysis, checked, warning } from '../analyzer.ts';
import { sidecarReport } from '../pod-reports.ts';

const ROOT_CA = 'kube-root-ca.crt';

/** Returns the CAs that the cluster gives the pods of a namespace, and when they last changed. */
export function publishedCa(objects: Objects, namespace: string): { pem: string; changedAt: number } {
  const found = objects.find({ kind: 'ConfigMap', namespace, fieldSelector: `metadata.name=${ROOT_CA}` });
  const bundle = itemsOf(found).find(({ metadata }) => metadata.name === ROOT_CA);
  const writesToData =
    bundle?.metadata.managedFields?.filter(({ fieldsV1 }) => fieldsV1 && 'f:data' in fieldsV1) ?? [];
  return {
    pem: bundle?.data?.['ca.crt'] ?? '',
    changedAt: Math.max(0, ...writesToData.map(({ time }) => Date.parse(time ?? '') || 0)),
  };
}

/** Warns of pods that started before a CA was added to the bundle, because most clients read it only once. */
export function analyzeCa(subject: Subject): Analysis | undefined {
  const { owner, objects, namespace, pod, container, workload } = subject;
  const isRunning = containerStatuses(pod).some(({ state }) => state?.running);
  if (!isRunning || !ownToken(container, workload.spec)) return undefined;
  // The sidecar warns of this too, but only once the kubelet has updated the pod's files.
  const ofSidecar = sidecarReport(subject)?.warnings ?? [];
  if (ofSidecar.some(({ code }) => code === 'ca-added' || code === 'ca-replaced')) return undefined;
  const { pem, changedAt } = publishedCa(objects, namespace);
  const count = pem.split('BEGIN CERTIFICATE').length - 1;
  // During a rotation, the bundle holds both the old CA and the new one.
  if (count < 2) return undefined;
  const stale = owner.pods.filter((one) => hasOldBundle(one, container.name, changedAt));
  if (stale.length === 0) return undefined;

  const names = stale.map(({ metadata }) => metadata.name);
  const evidence = `${listed(names, 5)} started before ${timestamp(changedAt)}, when ${ROOT_CA} changed; it now holds ${count} CAs`;
  const found = fault('ca-added', [evidence], { likely: true, nextStep: restartSteps(names, subject) });
  return checked('the bundle has changed since it started', warning(found));
}

/** Says how to restart these pods: by a rollout if they are all that the workload has, or else by deleting them. */
function restartSteps(pods: string[], { owner, namespace }: Subject): FixStep[] {
  // Nothing would replace a bare pod, and a Job would count its deleted pod as a failure.
  if (/^(Pod|Job|CronJob)$/.test(owner.kind))
    return ['Replace these pods, or let them end, before the apiserver switches to the new CA.'];
  const canRollOut =
    pods.length === owner.pods.length && /^(Deployment|StatefulSet|DaemonSet)$/.test(owner.kind);
  return [
    'Restart these pods before the apiserver switches to the new CA:',
    canRollOut
      ? command`kubectl rollout restart ${titleOf(owner)} -n ${namespace}`
      : command`kubectl delete pod ${pods} -n ${namespace}`,
  ];
}

/** Whether a container started before the bundle changed. */
function hasOldBundle(pod: Pod, container: string, changedAt: number): boolean {
  return containerStatuses(pod).some(
    (one) => one.name === container && one.state?.running && startedAt(one) < changedAt,
  );
}
