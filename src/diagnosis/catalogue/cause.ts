import { command, type FixStep, type Snippet } from '../fix.ts';

/** The words that stand for a fact where it is unknown, and in the docs. */
export const PLACEHOLDERS = {
  namespace: 'NAMESPACE',
  account: 'ACCOUNT',
  pod: 'POD',
  container: 'CONTAINER',
  node: 'NODE',
  host: 'APISERVER_HOST',
  port: 'PORT',
  file: 'FILE',
  variable: 'VARIABLE',
  value: 'VALUE',
  name: 'NAME',
  auditId: 'AUDIT_ID',
  priorityLevel: 'PRIORITY_LEVEL_UID',
  service: 'SERVICE',
  serviceNamespace: 'SERVICE_NAMESPACE',
  uid: 'UID',
  gid: 'GID',
  library: 'LIBRARY',
};

/** Values for a fix's text. `command` quotes those that go into a command. */
export type Facts = Record<keyof typeof PLACEHOLDERS, string>;

export interface Advice {
  /** One sentence. */
  summary: string;
  /** `inspected` is true in inspect's own report, which must not tell people to run inspect. */
  fix(facts: Facts, inspected?: boolean): FixStep[];
  /** Where the fix is hard to undo: the look that must come first if only a workload's words point here. */
  confirm?(facts: Facts): FixStep[];
}

export interface Cause extends Advice {
  /** What it means, and what tells it from its look-alikes. */
  about: string;
  /** False where it is fixed for the container's life. */
  retryable: boolean;
  /** It can clear while the container lives, so a gate waits, but only when somebody changes the cluster. */
  needsChange?: boolean;
  /** A fault in the workload's own configuration, account or requests says nothing of its node or the cluster. */
  liesIn: 'workload' | 'path';
  /** What it means as a warning: the workload may be failing now, or will later. Such warnings raise an alert. */
  harm?: 'now' | 'ahead' | 'none';
  /** Narrower readings under the same code, for when the evidence allows one. */
  variants?: Record<string, Advice>;
}

export type Causes = Record<string, Cause>;
export type Warnings = Record<string, Cause & Required<Pick<Cause, 'harm'>>>;

/** A sentence and the command that looks at the pod from outside, unless that has been done. */
export function inspectPod(why: string, { pod, namespace }: Facts, inspected?: boolean): FixStep[] {
  return inspected ? [] : [why, command`kubereach inspect pod/${pod} -n ${namespace}`];
}

export function recreatePod({ pod, namespace }: Facts): Snippet {
  return command`kubectl delete pod ${pod} -n ${namespace}`;
}

export function debugCommand({ pod, namespace, container }: Facts): Snippet {
  return command`kubectl debug ${pod} -n ${namespace} -i --target ${container} --image IMAGE --profile restricted -- kubereach check --process 1 --client kubectl`;
}
