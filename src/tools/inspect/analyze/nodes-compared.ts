import { type Fault, firmEvidence, withEvidence } from '../../../diagnosis/fault.ts';
import { listed, plural } from '../../../lib/words.ts';
import { isBlocked } from './node.ts';

/** A running pod whose logs were read. */
export interface PodOnNode {
  name: string;
  node: string;
  /** Its connections do not get through, and nothing explains why. */
  isBlocked: boolean;
}

/** What was found for one workload. */
interface WorkloadResult {
  /** The first is the cause. */
  failures: Fault[];
  pods: PodOnNode[];
}

/**
 * Blames a node for a workload's failed connections, if only the pods on that node cannot connect. It compares the
 * workload's own pods first. Other workloads' pods count only if several workloads are affected.
 */
export function compareNodes<Workload extends WorkloadResult>(workloads: Workload[]): Workload[] {
  const areSeveralAffected = workloads.filter(hasBlockedPod).length > 1;
  const evidenceFromAllPods = areSeveralAffected
    ? evidenceAgainstNode(workloads.flatMap(({ pods }) => pods))
    : undefined;
  return workloads.map((workload) => {
    const [cause, ...others] = workload.failures;
    if (!cause || !mayBeFaultOfNode(workload)) return workload;
    const evidence = evidenceAgainstNode(workload.pods) ?? evidenceFromAllPods;
    return evidence ? { ...workload, failures: [blameNode(cause, evidence), ...others] } : workload;
  });
}

function hasBlockedPod({ pods }: WorkloadResult): boolean {
  return pods.some((pod) => pod.isBlocked);
}

/** Whether a workload cannot connect for no known reason, and none of its own pods rules the node out. */
function mayBeFaultOfNode(workload: WorkloadResult): boolean {
  const { failures, pods } = workload;
  if (!isBlocked(failures[0]) || !hasBlockedPod(workload)) return false;
  const suspectNodes = new Set(pods.filter((pod) => pod.isBlocked).map(({ node }) => node));
  // Replicas are alike, so one that connects from the same node shows that the node works.
  return !pods.some((pod) => !pod.isBlocked && suspectNodes.has(pod.node));
}

/** Returns evidence against a node if all the blocked pods are on it, and other pods run elsewhere. */
function evidenceAgainstNode(pods: PodOnNode[]): string | undefined {
  const blocked = pods.filter((pod) => pod.isBlocked);
  const nodes = new Set(blocked.map((pod) => pod.node));
  const elsewhere = pods.filter((pod) => !nodes.has(pod.node)).length;
  if (nodes.size !== 1 || elsewhere === 0) return undefined;
  const [node] = nodes;
  const names = blocked.map(({ name }) => name);
  return `On node ${node}, these pods have this error: ${listed(names, 4)}. No pod on another node has it, of ${plural(elsewhere, 'pod')} read there.`;
}

/** Turns a failed connection into a fault of the node's firewall. The original advice is printed after the firewall's fix. */
function blameNode(cause: Fault, evidence: string): Fault {
  const details = {
    variant: 'node-firewall',
    evidence: firmEvidence(cause),
    likely: true,
    nextStep: undefined,
    fix: cause.nextStep,
  };
  return withEvidence({ ...cause, ...details } as Fault, [evidence]);
}
