// The reasons why a workload gets none of kubereach's containers, or only some.
import { type ApiNeed, INJECT_VALUES, NOT_NEEDED, optsIn } from '../manifests/api-use.ts';
import { meshDeadlock, probeDeadlock } from '../manifests/mesh.ts';
import {
  injectLabels,
  isKubereachContainer,
  isOptedOut,
  type PodSpec,
  type Workload,
} from '../manifests/workload.ts';
import type { AnnotatedOptions } from './annotations.ts';
import type { ClientChoice } from './client.ts';
import type { Request } from './options.ts';
import { localProxyDeadlock } from './placement.ts';
import { updateDeadlock } from './port.ts';

/** A workload without kubereach's containers, and what is known about it. */
export interface Candidate {
  workload: Workload;
  request: Request;
  need: ApiNeed;
  client: ClientChoice;
  annotated: AnnotatedOptions;
  /** By the pod's annotation, or else by the option. */
  failOpen: boolean;
  /** What --require-roles adds. */
  roles: { flags: string[]; unseenRoles: string[] };
}

export type Part = 'init container' | 'sidecar' | 'startup probe' | 'readiness probe';

/** Says why a workload gets nothing. Without credentials that it can use, even a sidecar would only raise false alarms. */
export function whyExcluded({ workload, need, client }: Candidate): string | undefined {
  if (isOptedOut(workload)) return 'it has the label kubereach/inject: "false"';
  // A value such as "no" is most likely meant to opt out, and the chart's policy takes it so too.
  if (injectLabels(workload).some((value) => !INJECT_VALUES.includes(value)))
    return `its label kubereach/inject is none of ${[...INJECT_VALUES, 'false'].join(', ')}`;
  if (asksForWindows(workload.spec)) return 'kubereach does not run on Windows nodes';
  if (workload.spec.containers.some(isKubereachContainer))
    return 'one of its own containers is named kubereach';
  // A workload that only lacks a binding may still call the API, so it can have a sidecar.
  const cannotCallApi = !need.needed && need.reason !== 'unbound';
  if (cannotCallApi) return NOT_NEEDED[need.reason];
  // If the user opted it in, or its permissions show that it lacks a token by mistake, the failing checks are of use.
  if (need.reason === 'opted-in' || !need.hasCredentials) return undefined;
  return client.problem;
}

/** Gives the requested parts that the workload can have, and a sentence for each that it cannot. */
export function chooseParts(candidate: Candidate, index: number): { parts: Set<Part>; omissions: string[] } {
  const { workload, request, failOpen } = candidate;
  const whyNotHold = whyNeverHeld(candidate);
  const whyNotWait = whyNotHold ?? networkDeadlock(candidate, index);
  const whyNoStartupProbe = failOpen
    ? 'with fail-open, it would hold nothing'
    : (whyNotWait ?? probeDeadlock(workload));
  const table: [part: Part, requested: boolean, obstacle: string | undefined][] = [
    ['init container', request.mode !== 'sidecar', whyNotWait],
    ['sidecar', request.mode !== 'init', updateDeadlock(workload)],
    ['startup probe', request.gateStartup, whyNoStartupProbe],
    ['readiness probe', request.gateReadiness, whyNotHold],
  ];
  const parts = new Set<Part>();
  const omissions = [];
  for (const [part, requested, obstacle] of table) {
    if (!requested) continue;
    if (obstacle) omissions.push(`no ${part}: ${obstacle}`);
    else parts.add(part);
  }
  return { parts, omissions };
}

/** Says why kubereach must not delay this workload or make it unready. A warning would not do, since Helm hides it. */
function whyNeverHeld({ workload, need, client, failOpen }: Candidate): string | undefined {
  if (!need.needed) return NOT_NEEDED[need.reason];
  if (!client.problem || failOpen || optsIn(workload)) return undefined;
  return `it would hold the pod for ever, because ${client.problem}`;
}

/** Says how waiting for the apiserver would block the very thing that leads to it. */
function networkDeadlock({ workload, need }: Candidate, index: number): string | undefined {
  if (buildsNetwork(workload.spec) && need.reason !== 'opted-in')
    return "it may set up the cluster's network, which kubereach would wait for";
  return localProxyDeadlock(need.container, workload.spec) ?? meshDeadlock(workload, index);
}

/** Whether a pod looks like a network plugin or its installer: on the host's network, and meant to run before the node works. */
function buildsNetwork({ hostNetwork, priorityClassName, tolerations, volumes }: PodSpec): boolean {
  if (!hostNetwork) return false;
  // Every pod is given the NoExecute form of this toleration.
  const runsOnUnreadyNodes = tolerations?.some(
    (toleration) => toleration?.key === 'node.kubernetes.io/not-ready' && toleration.effect !== 'NoExecute',
  );
  const readsNodeConfig = volumes?.some(({ hostPath }) => hostPath?.path.startsWith('/etc/kubernetes'));
  return Boolean(priorityClassName === 'system-node-critical' || runsOnUnreadyNodes || readsNodeConfig);
}

/** Whether a pod names Windows among the nodes that it may run on. The key may have the old prefix `beta.`. */
function asksForWindows({ os, nodeSelector, affinity }: PodSpec): boolean {
  if (os?.name === 'windows') return true;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const wanted = [
    ...Object.entries(nodeSelector ?? {}).map(([key, value]) => ({ key, values: [value] })),
    ...(terms ?? [])
      .flatMap((term) => term?.matchExpressions ?? [])
      .filter(({ operator }) => operator === 'In'),
  ];
  return wanted.some(({ key, values }) => key?.endsWith('kubernetes.io/os') && values?.includes('windows'));
}
