import type { Code } from '../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, withEvidence } from '../../../diagnosis/fault.ts';
import { IN_CLUSTER_VARIABLES } from '../../inject/variables.ts';
import { type Container, literalEnv } from '../../manifests/workload.ts';
import type { ObjectOf } from '../objects.ts';
import type { Controller, Pod, Subject, WorkloadObjects } from '../observation.ts';
import { templateOf } from '../workload-kinds.ts';

type Template = NonNullable<Pod['spec']>;

/** The causes that a change to one of these fields of the pod's spec may have fixed. */
const FIELDS: Partial<Record<Code, ('serviceAccountName' | 'automountServiceAccountToken')[]>> = {
  'permission-denied': ['serviceAccountName'],
  'binding-broken': ['serviceAccountName'],
  'token-not-mounted': ['serviceAccountName', 'automountServiceAccountToken'],
};

/** The causes that a change to the container's variables may have fixed. */
const BY_VARIABLES: Code[] = [
  'proxy-not-bypassed',
  'client-diverges',
  'service-env-missing',
  'service-env-invalid',
];

const REPLACE_POD = 'Finish the rollout, delete this pod, or wait for the next run. Then ask again.';

/**
 * Adapts a fault's fix if the workload's template has changed since the pod was made. The fix would otherwise
 * repeat that change, or grant permissions to a ServiceAccount that is no longer used.
 */
export function withFixForOutdatedPod(found: Fault, subject: Subject): Fault {
  const { pod, owner } = subject;
  const template = owner.controller && templateOf(owner.controller as Controller)?.spec;
  if (!pod || !template) return found;
  const describe = (change: string): string[] => [
    `The pod ${pod.metadata.name} differs from its template, which now has ${change}.`,
  ];
  const field = changedField(template, pod, found.code);
  if (field) return withEvidence({ ...found, nextStep: [REPLACE_POD], fix: [] }, describe(field));
  const variable = BY_VARIABLES.includes(found.code) && changedVariable(template, pod, subject);
  if (!variable) return found;
  // The template's new value may be wrong too, so the fix stays.
  const fix = [
    ...(found.fix ?? []),
    'If the template is right by now, finish the rollout or delete this pod.',
  ];
  return withEvidence({ ...found, fix }, describe(variable));
}

/** Describes a field that the template sets to another value than the pod has. An unset one is skipped, as admission fills it in. */
function changedField(template: Template, pod: Pod, code: Code): string | undefined {
  const field = FIELDS[code]?.find((one) => template[one] !== undefined && template[one] !== pod.spec?.[one]);
  return field && `${field}: ${template[field]}`;
}

/** Describes a variable that differs between the template and the pod, such as "no HTTPS_PROXY". */
function changedVariable(template: Template, pod: Pod, { container, owner }: Subject): string | undefined {
  const inTemplate = template.containers.find(({ name }) => name === container.name) as Container | undefined;
  // A webhook may add variables to every pod, so a difference counts only for a pod of an earlier revision.
  if (!inTemplate || revisionOf(pod) === latestRevision(owner)) return undefined;
  const name = IN_CLUSTER_VARIABLES.find((one) => literalEnv(inTemplate, one) !== literalEnv(container, one));
  return name && `${literalEnv(inTemplate, name) === undefined ? 'no' : 'another'} ${name}`;
}

function revisionOf(pod: Pod | undefined): string | undefined {
  const labels = pod?.metadata.labels;
  return labels?.['controller-revision-hash'] ?? labels?.['pod-template-hash'];
}

/** Returns the revision of a workload's newest pod. A StatefulSet names its own, and may have no pod of it yet. */
function latestRevision({ controller, pods }: WorkloadObjects): string | undefined {
  const statefulSet =
    controller?.kind === 'StatefulSet' ? (controller as ObjectOf<'StatefulSet'>) : undefined;
  return statefulSet?.status?.updateRevision ?? revisionOf(pods[0]);
}
