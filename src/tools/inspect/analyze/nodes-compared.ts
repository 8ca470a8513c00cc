import { type Fault, firmEvidence, withEvidence } from '../../../diagnosis/fault.ts';
import { grouped } from '../../../lib/maps.ts';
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
    return evidence ? { ...result, failures: [onItsNode(cause, evidence), ...others] } : result;
  });
}

function isWholeNodeBlocked(pods: PodOnNode[]): boolean {
  const nodes = new Set(pods.filter((pod) => pod.isBlocked).map(({ node }) => node));
  return pods.every((pod) => pod.isBlocked || !nodes.has(pod.node));
}

function evidenceAgainstNode(pods: PodOnNode[]): string | undefined {
  const [first, second] = grouped(
    pods.filter((pod) => pod.isBlocked),
    ({ node }) => node,
  );
  if (!first || second) return undefined;
  const [node, blocked] = first;
  const elsewhere = pods.filter((pod) => pod.node !== node).length;
  if (elsewhere === 0) return undefined;
  const names = listed(
    blocked.map(({ name }) => name),
    4,
  );
  return `On node ${node}, these pods have this error: ${names}. No pod on another node has it, of ${plural(elsewhere, 'pod')} read there.`;
}

function onItsNode(cause: Fault, evidence: string): Fault {
  const details = {
    variant: 'node-firewall',
    evidence: firmEvidence(cause),
    likely: true,
    nextStep: undefined,
    fix: cause.nextStep,
  };
  return withEvidence({ ...cause, ...details } as Fault, [evidence]);
}
