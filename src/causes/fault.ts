import type { Code, VariantOf } from './catalogue.ts';
import type { Facts } from './cause.ts';

export type KnownFacts = Partial<Record<keyof Facts, string | number>>;

/** What a check concluded. The catalogue's words are added when the report is made. */
export interface Fault {
  code: Code;
  /** The first line also stands beside the check's name. */
  evidence: string[];
  variant?: string;
  /** The evidence points here, but does not settle it. */
  likely?: boolean;
  /** Where this instance differs from its code's rule. */
  retryable?: boolean;
  facts?: KnownFacts;
  /** Entries to follow the catalogue's fix, such as a manifest. Their values must be quoted already. */
  fix?: string[];
}

type Details<C extends Code> = Omit<Fault, 'code' | 'evidence' | 'variant'> & { variant?: VariantOf<C> };

/** Lines that do not apply may be left in as `false` or `undefined`. */
export type Lines = (string | false | undefined)[];

export function fault<C extends Code>(code: C, evidence: Lines, details: Details<C> = {}): Fault {
  return withEvidence({ code, evidence: [], ...details }, evidence);
}

export function withEvidence(found: Fault, more: Lines): Fault {
  return { ...found, evidence: [...found.evidence, ...more.filter((line): line is string => Boolean(line))] };
}

export function isFault(value: object): value is Fault {
  return 'code' in value && 'evidence' in value;
}

/** A command that applies manifests when pasted. The quoted marker keeps the shell out of them. */
export function applyCommand(documents: string[]): string {
  return `kubectl apply -f - <<'EOF'\n${documents.join('\n---\n')}\nEOF`;
}
