import type { V1ConfigMapEnvSource, V1EnvFromSource, V1EnvVar } from '@kubernetes/client-node';
import { HOST_VARIABLE } from '../../../../agent/clients/service-account.ts';
import { expand, IN_CLUSTER_VARIABLES } from '../../../inject/variables.ts';
import type { Container } from '../../../manifests/workload.ts';
import { isUnread, type Unread } from '../../objects.ts';
import type { Observation, Subject } from '../../observation.ts';

/** The kubelet expands this in a variable's value. */
export const OWN_HOST = `$(${HOST_VARIABLE})`;

/** A variable that a container sets. */
export interface Variable {
  /** Absent if it comes from something that is not read, or refers to a variable that does. */
  value?: string;
  /** The ConfigMap that it comes from, if any. */
  from?: string;
}

export type Variables = Map<string, Variable>;

export interface Environment {
  variables: Variables;
  /** Why some of its sources were not read. */
  unread: string[];
}

/** Returns those of the named variables that a container sets. As in the kubelet, env overrides envFrom. */
export function environmentOf(container: Container, names: string[], observation: Observation): Environment {
  const envFrom = (container.envFrom ?? []) as V1EnvFromSource[];
  const env = (container.env ?? []) as V1EnvVar[];
  return merged([
    ...envFrom.map((source) => readEnvFrom(source, names, observation)),
    ...env.filter(({ name }) => names.includes(name)).map((one) => readEnv(one, container, observation)),
  ]);
}

/** Whether a change gives the container a source of variables that cannot be read, such as a Secret. */
export function hidesVariables(before: Subject, after: Subject): boolean {
  const unreadOf = (subject: Subject): string[] =>
    environmentOf(subject.container, IN_CLUSTER_VARIABLES, subject).unread;
  const unreadBefore = unreadOf(before);
  return unreadOf(after).some((reason) => !unreadBefore.includes(reason));
}

/** Joins the parts of an environment. Of two variables with one name, the later counts. */
function merged(parts: Environment[]): Environment {
  return {
    variables: new Map(parts.flatMap(({ variables }) => [...variables])),
    unread: parts.flatMap(({ unread }) => unread),
  };
}

/** Reads those of the named variables that one entry of envFrom sets. */
function readEnvFrom(
  { prefix, configMapRef }: V1EnvFromSource,
  names: string[],
  observation: Observation,
): Environment {
  if (!configMapRef?.name) return { variables: new Map(), unread: ['Secrets are never read'] };
  const found = readConfigMap(configMapRef, observation);
  if (isUnread(found)) return { variables: new Map(), unread: [found.unread] };
  const from = `the ConfigMap ${configMapRef.name}`;
  const all = Object.entries(found.data).map(([key, value]) => ({ name: (prefix ?? '') + key, value }));
  const wanted = all.filter(({ name }) => names.includes(name));
  return merged(wanted.map(({ name, value }) => oneVariable(name, value, from)));
}

/** Reads one entry of env. Of the values that come from elsewhere, only a ConfigMap's can be known. */
function readEnv(variable: V1EnvVar, container: Container, observation: Observation): Environment {
  const { name, valueFrom } = variable;
  if (!valueFrom) return oneVariable(name, expandedValue(variable, container));
  const ref = valueFrom.configMapKeyRef;
  if (!ref?.name) return oneVariable(name, undefined);
  const from = `the key ${ref.key} of the ConfigMap ${ref.name}`;
  const found = readConfigMap(ref, observation);
  if (isUnread(found)) return { ...oneVariable(name, undefined, from), unread: [found.unread] };
  const value = found.data[ref.key];
  if (ref.optional && value === undefined) return { variables: new Map(), unread: [] };
  return oneVariable(name, value, from);
}

/** Returns the data of the ConfigMap that a variable refers to. An optional one that does not exist is empty. */
function readConfigMap(
  { name, optional }: V1ConfigMapEnvSource,
  { objects, namespace }: Observation,
): { data: Record<string, string> } | Unread {
  const found = objects.find({ kind: 'ConfigMap', namespace, name });
  if (isUnread(found)) return found;
  const [configMap] = found.items;
  if (!configMap && !optional) return { unread: `the ConfigMap ${name} does not exist` };
  return { data: configMap?.data ?? {} };
}

/** Makes an environment of one variable. A value with an unresolved `$(NAME)` is unknown. One `from` a ConfigMap is literal. */
function oneVariable(name: string, value: string | undefined, from?: string): Environment {
  if (from || !value?.includes('$(')) return { variables: new Map([[name, { value, from }]]), unread: [] };
  // $(KUBERNETES_SERVICE_HOST) is not reported, because the kubelet fills in the right address.
  const unread = value.includes(OWN_HOST) ? [] : [`${name} refers to an unknown value`];
  return { variables: new Map([[name, {}]]), unread };
}

/** Returns a variable's value, or `ifUnset` if the container does not set it. An unknown value gives nothing. */
export function valueIn(variables: Variables, name: string, ifUnset: string | undefined): string | undefined {
  return variables.has(name) ? variables.get(name)?.value : ifUnset;
}

/** Fills in the references in a variable's value. The kubelet uses only the variables that come before it. */
function expandedValue(variable: V1EnvVar, container: Container): string {
  const value = String(variable.value ?? '');
  if (!value.includes('$(')) return value;
  const index = (container.env as V1EnvVar[]).indexOf(variable);
  return expand(value, { ...container, env: container.env?.slice(0, index) });
}
