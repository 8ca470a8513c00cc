import { runOptions, waitOptions } from '../../agent/settings.ts';
import { UsageError } from '../../lib/errors.ts';
import { flagName, variableName } from '../../lib/options/option.ts';
import { parseInvocation } from '../../lib/options/parse.ts';
import { isOptedOut, refuse, type Variable, type Workload } from '../manifests/workload.ts';

/** The options that a pod can set for itself, each with an annotation such as kubereach/fail-open. */
export const POD_OPTIONS = ['require', 'try', 'client', 'failOpen'] as const;

const annotationName = (option: string): string => `kubereach/${flagName(option)}`;

export function fromField(name: string, fieldPath: string): Variable {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

/**
 * Makes the variable that carries an option's annotation. The kubelet reads it each time that it starts the container,
 * so an annotation that is added to a held pod counts too. An absent one gives an empty variable, which is no setting.
 */
export function fromAnnotation(option: string): Variable {
  return fromField(String(variableName(option)), `metadata.annotations['${annotationName(option)}']`);
}

/** The values of the options that a pod's annotations set, by flag. */
export type AnnotatedOptions = Map<string, unknown>;

/** Reads the options that a pod's annotations set. Throws now for a value that would crash kubereach's containers later. */
export function annotatedOptions(workload: Workload): AnnotatedOptions {
  const values: AnnotatedOptions = new Map();
  // The annotations of a workload that has opted out reach no container.
  if (isOptedOut(workload)) return values;
  for (const option of POD_OPTIONS) {
    const text = workload.metadata.annotations?.[annotationName(option)]?.trim();
    if (text) values.set(`--${flagName(option)}`, parseAnnotation(workload, option, text));
  }
  return values;
}

/** Parses an annotation as the container will, which gets it as a variable. An error names the annotation instead. */
function parseAnnotation(workload: Workload, option: (typeof POD_OPTIONS)[number], text: string): unknown {
  const variable = String(variableName(option));
  try {
    const { settings } = parseInvocation({ ...runOptions, ...waitOptions }, [], { [variable]: text });
    return settings[option];
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    throw refuse(workload, error.message.replace(variable, `the annotation ${annotationName(option)}`));
  }
}
