import { runOptions, waitOptions } from '../../agent/settings.ts';
import { UsageError } from '../../lib/errors.ts';
import { flagName, variableName } from '../../lib/options/option.ts';
import { parseInvocation } from '../../lib/options/parse.ts';
import { refuse, type Variable, type Workload } from '../manifests/workload.ts';

/** The options that a pod can set for itself, each with an annotation such as kubereach/fail-open. */
export const POD_OPTIONS = ['require', 'try', 'client', 'failOpen'];

const annotationName = (option: string): string => `kubereach/${flagName(option)}`;

export function fromField(name: string, fieldPath: string): Variable {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

/**
 * The kubelet reads the annotation each time that it starts the container, so one that is added to a held pod counts
 * too. An absent one gives an empty variable, which is no setting.
 */
export function fromAnnotation(option: string): Variable {
  return fromField(String(variableName(option)), `metadata.annotations['${annotationName(option)}']`);
}

/** The pod's own settings, by flag. Throws for a value that would stop its containers with a usage error. */
export function annotatedFlags(workload: Workload): Map<string, string> {
  const flags = new Map<string, string>();
  for (const option of POD_OPTIONS) {
    const value = workload.metadata.annotations?.[annotationName(option)]?.trim();
    if (!value) continue;
    const variable = String(variableName(option));
    try {
      parseInvocation({ ...runOptions, ...waitOptions }, [], { [variable]: value });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      throw refuse(workload, error.message.replace(variable, `the annotation ${annotationName(option)}`));
    }
    flags.set(`--${flagName(option)}`, value);
  }
  return flags;
}
