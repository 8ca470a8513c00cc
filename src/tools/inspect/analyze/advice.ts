import { command, type FixStep, type Snippet } from '../../../diagnosis/fix.ts';
import type { Container } from '../../manifests/workload.ts';
import { titleOf } from '../objects.ts';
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
    command`kubereach inspect pod/${pod.metadata.name} --inside ${flags}`,
  ];
}

/** Returns the command that inspects this workload. If a custom resource owns it, the command names its pod instead. */
export function inspectCommand({ owner, workload, namespace }: Subject): Snippet {
  return command`kubereach inspect ${owner.controller ? titleOf(owner) : workload.title} -n ${namespace}`;
}
