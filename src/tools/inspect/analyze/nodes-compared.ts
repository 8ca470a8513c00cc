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

interface Compared {
  failures: Fault[];
  pods: PodOnNode[];
}

/** Puts a cause down to a node if the pods that cannot connect are all on it, while pods on other nodes can. */
export function compareNodes<Result extends Compared>(results: Result[]): Result[] {
  const blocked = results.filter(({ pods }) => pods.some((pod) => pod.isBlocked));
  const acrossWorkloads =
    blocked.length > 1 ? evidenceAgainstNode(results.flatMap(({ pods }) => pods)) : undefined;
  return results.map((result) => {
    const [cause, ...others] = result.failures;
    if (!cause || !isBlocked(cause) || !result.pods.some((pod) => pod.isBlocked)) return result;
    // Replicas are alike, so one that works on the same node clears the node.
    const evidence = isWholeNodeBlocked(result.pods) && (evidenceAgainstNode(result.pods) ?? acrossWorkloads);
    return evidence ? { ...result, failures: [blameNode(cause, evidence), ...others] } : result;
  });
}

/** Whether no pod gets through on a node where another is blocked. */
function isWholeNodeBlocked(pods: PodOnNode[]): boolean {
  const nodes = new Set(pods.filter((pod) => pod.isBlocked).map(({ node }) => node));
  return pods.every((pod) => pod.isBlocked || !nodes.has(pod.node));
}

/** Describes pods of which all the blocked ones are on one node, while others run elsewhere. */
function evidenceAgainstNode(pods: PodOnNode[]): string | undefined {
  const blocked = pods.filter((pod) => pod.isBlocked);
  const nodes = new Set(blocked.map((pod) => pod.node));
  const elsewhere = pods.filter((pod) => !nodes.has(pod.node)).length;
  if (nodes.size !== 1 || elsewhere === 0) return undefined;
  const [node] = nodes;
  const names = blocked.map(({ name }) => name);
  return `On node ${node}, these pods have this error: ${listed(names, 4)}. No pod on another node has it, of ${plural(elsewhere, 'pod')} read there.`;
}

/** Turns a blocked connection into the variant that names the node. The closer look that was its next step follows the fix. */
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
