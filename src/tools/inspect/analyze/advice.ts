import { command, type FixStep } from '../../../diagnosis/fix.ts';
import type { Container } from '../../manifests/workload.ts';
import type { Subject } from '../observation.ts';
import { reportFromInside } from './pod-reports.ts';

/** Returns the steps that run the checks from inside the pod, unless that has been done or there is no pod. */
export function lookInside(
  subject: Subject,
  container: Pick<Container, 'name'> = subject.container,
  lead = 'To find out, run the checks from inside the pod',
): FixStep[] {
  const { pod, namespace, settings } = subject;
  if (!pod || settings.inside || reportFromInside(subject)) return [];
  const choice = container.name === subject.container.name ? [] : ['-c', container.name];
  const flags = ['-n', namespace, ...choice, '--image', settings.image ?? 'IMAGE'];
  return [
    settings.image ? `${lead}:` : `${lead} (IMAGE is kubereach's image):`,
    command`kubectl reach pod/${pod.metadata.name} --inside ${flags}`,
  ];
}
