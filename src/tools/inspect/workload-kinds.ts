import type { V1PodTemplateSpec } from '@kubernetes/client-node';
import type { Json, ObjectOf } from './objects.ts';
import type { Controller, Pod } from './observation.ts';

/** The kinds of workload that Kubernetes itself has. */
export const WORKLOAD_KINDS = [
  'Pod',
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'ReplicaSet',
  'Job',
  'CronJob',
] as const;

/** Returns a controller's pod template. A pod is its own template. */
export function templateOf(object: Controller | Pod): Json<V1PodTemplateSpec> | undefined {
  if (object.kind === 'Pod') return object;
  return object.kind === 'CronJob' ? object.spec?.jobTemplate.spec?.template : object.spec?.template;
}

/** Whether a Job has succeeded or failed for good. */
export function hasFinished({ status }: Pick<ObjectOf<'Job'>, 'status'>): boolean {
  return Boolean(status?.completionTime ?? status?.conditions?.some(({ type }) => type === 'Failed'));
}
