import { shellWord } from '../lib/printable.ts';

export const STEP_KINDS = ['sentence', 'command', 'snippet'] as const;

/** Text that is meant to be pasted: a command for a shell, or a snippet of configuration or code. */
export class Snippet {
  readonly kind: 'command' | 'snippet';
  readonly text: string;

  constructor(kind: Snippet['kind'], text: string) {
    this.kind = kind;
    this.text = text;
  }

  /** Version 1 of the JSON report lists a fix as plain strings. */
  toJSON(): string {
    return this.text;
  }
}

/** One step of a fix: a sentence, or something to paste. */
export type FixStep = string | Snippet;

/** A step as it stands in a finding's `fixSteps`. */
export interface StepData {
  kind: (typeof STEP_KINDS)[number];
  text: string;
}

export function stepAsData(step: FixStep): StepData {
  return typeof step === 'string' ? { kind: 'sentence', text: step } : { kind: step.kind, text: step.text };
}

export function stepFromData({ kind, text }: StepData): FixStep {
  return kind === 'sentence' ? text : new Snippet(kind, text);
}

/** Configuration or code to paste into a file. For a shell, use `command`. */
export function snippet(text: string): Snippet {
  return new Snippet('snippet', text);
}

/** A value is one word of a command, a list is several, and a command that was built before stays as it is. */
type Words = string | number | Snippet | Words[];

/**
 * Builds a shell command from a template, as in command`kubectl logs ${pod} -n ${namespace}`.
 * Every value is quoted, so that no name from a cluster or a log can run anything when it is pasted.
 */
export function command(literals: TemplateStringsArray, ...values: Words[]): Snippet {
  const parts = literals.map((literal, index) => literal + quoted(values[index] ?? []));
  return new Snippet('command', parts.join('').trimEnd());
}

function quoted(words: Words): string {
  if (words instanceof Snippet) return words.text;
  return Array.isArray(words) ? words.map(quoted).join(' ') : shellWord(String(words));
}

/** A command that applies manifests when pasted. The quoted marker keeps the shell out of them. */
export function applyCommand(documents: string[], verb = 'apply'): Snippet {
  return new Snippet('command', `kubectl ${verb} -f - <<'EOF'\n${documents.join('\n---\n')}\nEOF`);
}
