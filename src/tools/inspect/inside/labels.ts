import { AutoscalingV2Api, CoreV1Api, PolicyV1Api } from '@kubernetes/client-node';
import { valueAt } from '../../../kube/manifests.ts';
import { ciliumRulesFor } from '../../manifests/cilium.ts';
import { isolating, type Policy } from '../../manifests/egress.ts';
import { type Selector, selects } from '../../manifests/selector.ts';
import { foreignPoliciesOf } from '../analyze/objects/policies/foreign.ts';
import { ciliumPoliciesIn } from '../analyze/objects/policies/plugins.ts';
import { isUnread } from '../objects.ts';
import { itemsIfReadable, request } from './requests.ts';
import type { Target } from './target.ts';

type Labels = Record<string, string>;

/** The labels by which a controller knows its own pods. */
const CONTROLLER_LABEL =
  /(^|\/)(pod-template-hash|controller-revision-hash|pod-name|pod-index|controller-uid|job-name|job-completion-index)$/;

/** Something that would list or count a pod with the workload's labels. */
interface PodSelector {
  selector: Selector;
  /** It is a Service with publishNotReadyAddresses, which sends traffic even to a pod that is never ready. */
  usesUnreadyPods?: boolean;
}

/** Lists the Services, PodDisruptionBudgets and autoscalers that could take kubereach's pod for one of the workload's. */
export async function findPodSelectors({ configuration, namespace, owner }: Target): Promise<PodSelector[]> {
  const [services, budgets, autoscalers] = await Promise.all([
    request(
      `list services in ${namespace}`,
      new CoreV1Api(configuration).listNamespacedService({ namespace }),
    ),
    itemsIfReadable(new PolicyV1Api(configuration).listNamespacedPodDisruptionBudget({ namespace })),
    itemsIfReadable(new AutoscalingV2Api(configuration).listNamespacedHorizontalPodAutoscaler({ namespace })),
  ]);
  const isAutoscaled = autoscalers.some(({ spec }) => spec?.scaleTargetRef.name === owner.name);
  const selectors = [
    ...budgets.map(({ spec }) => spec?.selector),
    isAutoscaled && valueAt(owner.controller, ['spec', 'selector']),
  ];
  return [
    ...services.items.map(({ spec }) => ({
      selector: { matchLabels: spec?.selector },
      usesUnreadyPods: spec?.publishNotReadyAddresses,
    })),
    ...selectors.flatMap((selector) => (selector ? { selector: selector as Selector } : [])),
  ];
}

/** Returns the label keys whose removal would change which egress policies apply. If those cannot be read, any key may. */
export function policyKeysOf(target: Target): string[] {
  const { objects, namespace, workload } = target;
  const labels = workload.metadata.labels ?? {};
  const found = objects.find({ kind: 'NetworkPolicy', namespace });
  if (isUnread(found)) return Object.keys(labels).filter((key) => !CONTROLLER_LABEL.test(key));
  // Kubernetes', Cilium's and other plugins' policies for such a pod, as text that can be compared.
  const policiesFor = (podLabels: Labels): string =>
    JSON.stringify([
      isolating(found.items as Policy[], podLabels),
      ciliumRulesFor(objects.shared(ciliumPoliciesIn, namespace), target, podLabels),
      foreignPoliciesOf({ ...target, workload: { ...workload, metadata: { labels: podLabels } } }),
    ]);
  return Object.keys(labels).filter((key) => policiesFor(without(labels, key)) !== policiesFor(labels));
}

/**
 * Returns the labels for kubereach's own pod: the workload's, less one for each Service, budget or autoscaler that would
 * select it. `policyKeys` are the labels that decide which network policies apply.
 */
export function labelsForCopy(labels: Labels, selectors: PodSelector[], policyKeys: string[]): Labels {
  let kept = Object.fromEntries(Object.entries(labels).filter(([key]) => !CONTROLLER_LABEL.test(key)));
  for (const podSelector of selectors) {
    const key = labelToDrop(kept, podSelector, policyKeys);
    if (key) kept = without(kept, key);
  }
  return kept;
}

/** Chooses a label without which a selector would no longer match. */
function labelToDrop(
  labels: Labels,
  { selector, usesUnreadyPods }: PodSelector,
  policyKeys: string[],
): string | undefined {
  if (!selects(selector, labels)) return undefined;
  const keysItNeeds = Object.keys(labels).filter((key) => !selects(selector, without(labels, key)));
  const unusedByPolicies = keysItNeeds.find((key) => !policyKeys.includes(key));
  if (unusedByPolicies) return unusedByPolicies;
  // Dropping any other would change the pod's policies. That is worth it only to keep real traffic away from the pod.
  return usesUnreadyPods ? keysItNeeds[0] : undefined;
}

function without(labels: Labels, dropped: string): Labels {
  return Object.fromEntries(Object.entries(labels).filter(([key]) => key !== dropped));
}
