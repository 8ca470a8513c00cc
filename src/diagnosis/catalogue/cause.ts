import { command, type FixStep, type Snippet } from '../fix.ts';

/** The words that stand for a fact where it is unknown, and in the docs. */
export const PLACEHOLDERS = {
  namespace: 'NAMESPACE',
  account: 'SERVICE_ACCOUNT',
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
  /** Advice that never varies, or else the steps. `inspected` is true in inspect's own report, which must not say to run inspect. */
  fix: string | ((facts: Facts, inspected?: boolean) => FixStep[]);
  /** For a fix that is hard to undo: how to confirm the cause first, if only a log points to it. */
  confirm?(facts: Facts): FixStep[];
  /** It can clear while the container lives, so the init container waits, but only when somebody fixes it. */
  needsChange?: boolean;
}

export interface Cause extends Advice {
  /** What it means, and what tells it from its look-alikes. */
  about: string;
  /** False if it cannot change until the container is recreated, so that waiting is useless. The default is true. */
  retryable?: boolean;
  /** A fault in the workload's own configuration, ServiceAccount or requests says nothing of its node or the cluster. */
  liesIn: 'workload' | 'path';
  /** What it means as a warning: the workload may be failing now, or will later. Such warnings raise an alert. */
  harm?: 'now' | 'ahead' | 'none';
  /** More specific forms of the cause, under the same code. */
  variants?: Record<string, Advice>;
}

export type Causes = Record<string, Cause>;
export type Warnings = Record<string, Cause & Required<Pick<Cause, 'harm'>>>;

/** Suggests `kubereach inspect` on the pod, unless this is inspect's own report. */
export function inspectPod(why: string, { pod, namespace }: Facts, inspected?: boolean): FixStep[] {
  return inspected ? [] : [why, command`kubereach inspect pod/${pod} -n ${namespace}`];
}

export function recreatePod({ pod, namespace }: Facts): FixStep[] {
  return [
    command`kubectl delete pod ${pod} -n ${namespace}`,
    'A pod that has no controller does not come back by itself: apply its manifest again.',
  ];
}

export function debugCommand({ pod, namespace, container }: Facts): Snippet {
  return command`kubectl debug ${pod} -n ${namespace} -i --target ${container} --image IMAGE --profile restricted -- kubereach check --process 1 --client kubectl`;
}

/** Follows a sentence with the variable's new value, where that is known. */
export function setVariable(sentence: string, { variable, value }: Facts): FixStep[] {
  return value === PLACEHOLDERS.value ? [`${sentence}.`] : [`${sentence}:`, command`${variable}=${value}`];
}
