import { optsIn } from '../../../manifests/api-use.ts';
import type { Subject } from '../../observation.ts';
import { isPointedAt } from './usage.ts';

/** Says where a label must go for every pod of the workload to have it. */
export function podLabelsOf({ owner, workload }: Subject): string {
  if (owner.kind === 'Pod') return "the pod's labels";
  // In a Deployment, the spec's path spec.template.spec gives spec.template.metadata.labels.
  const path = [...workload.specPath.slice(0, -1), 'metadata.labels'];
  return path.length > 1 ? `the pod template's labels (${path.join('.')})` : "the pod template's labels";
}

/** Says how to exclude a workload, unless somebody has said that it uses the API. */
export function optOutAdvice(subject: Subject): string | undefined {
  const { workload, settings } = subject;
  const isSaidToUseApi =
    isPointedAt(subject) || optsIn(workload) || settings.container || settings.require.length > 0;
  if (isSaidToUseApi) return undefined;
  return `If it has no use for the API, add kubereach/inject: "false" to ${podLabelsOf(subject)}.`;
}
