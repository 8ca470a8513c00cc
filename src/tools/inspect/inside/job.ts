import { BatchV1Api, CoreV1Api, type V1Pod } from '@kubernetes/client-node';
import { withFetching } from '../collect/store.ts';
import type { Run } from './details.ts';
import { isShareable, jobManifest } from './job-manifest.ts';
import { findPodSelectors, labelsForCopy, policyKeysOf } from './labels.ts';
import { awaitReport, itemsIfReadable, NotRun, newName, request } from './requests.ts';
import { copyContainer, type Target } from './target.ts';

/** Runs the checks in a Job, after an ephemeral container was ruled out. If this fails too, the error gives both reasons. */
export async function runInJob(target: Target, notAttached: NotRun): Promise<Run> {
  try {
    return await runJob(target, notAttached.message);
  } catch (error) {
    if (!(error instanceof NotRun)) throw error;
    const permissions = [notAttached.permission, error.permission].filter(Boolean).join(', or ');
    const why = `${notAttached.message}, so the checks need a pod of their own, but ${error.message}`;
    throw new NotRun(why, permissions || undefined);
  }
}

/** Creates a Job whose pod is like the workload's, awaits its report, and deletes it. `because` says why a Job was needed. */
async function runJob(target: Target, because: string): Promise<Run> {
  const { configuration, namespace, pod } = target;
  const [selectors, policyKeys, limitRanges] = await Promise.all([
    findPodSelectors(target),
    withFetching(() => policyKeysOf(target)),
    itemsIfReadable(new CoreV1Api(configuration).listNamespacedLimitRange({ namespace })),
  ]);
  const workloadLabels = pod.metadata.labels ?? {};
  const labels = labelsForCopy(workloadLabels, selectors, policyKeys);
  const shareable = pod.spec?.volumes?.filter(isShareable).map((volume) => volume.name) ?? [];
  const { copy, missingPaths } = copyContainer(target, (mount) => shareable.includes(mount.name));
  const name = newName();
  const body = jobManifest(target, {
    name,
    labels,
    container: copy,
    limitRanges: limitRanges.flatMap(({ spec }) => spec?.limits ?? []),
  });

  const jobs = new BatchV1Api(configuration);
  await request(`create jobs in ${namespace}`, jobs.createNamespacedJob({ namespace, body }));
  try {
    const report = await awaitReport(target, target.container.name, () => podOfJob(target, name));
    const missingLabels = Object.keys(workloadLabels).filter((key) => !(key in labels));
    const hasOtherPolicies = missingLabels.some((key) => policyKeys.includes(key));
    return { report, missingPaths, jobPod: { job: name, because, missingLabels, hasOtherPolicies } };
  } finally {
    // If this fails, the cluster deletes the Job a little later.
    await jobs
      .deleteNamespacedJob({ namespace, name, propagationPolicy: 'Background' })
      .catch(() => undefined);
  }
}

/** Returns the Job's pod, if it has one yet. Throws if admission has refused it, as Pod Security or a quota may. */
async function podOfJob({ configuration, namespace }: Target, job: string): Promise<V1Pod | undefined> {
  const api = new CoreV1Api(configuration);
  const pods = await request(
    `list pods in ${namespace}`,
    api.listNamespacedPod({ namespace, labelSelector: `job-name=${job}` }),
  );
  if (pods.items.length > 0) return pods.items[0];
  const fieldSelector = `involvedObject.name=${job},reason=FailedCreate`;
  const [refusal] = await itemsIfReadable(api.listNamespacedEvent({ namespace, fieldSelector }));
  if (refusal) throw new NotRun(`that pod was refused (${refusal.message})`);
  return undefined;
}
