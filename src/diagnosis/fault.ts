import * as z from 'zod/mini';
import type { Code, VariantOf } from './catalogue/catalogue.ts';
import type { Facts } from './catalogue/cause.ts';
import type { FixStep } from './fix.ts';

/** One verb on a resource or a path. An empty namespace is the whole cluster. */
export const permissionSchema = z.union([
  z.object({ verb: z.string(), path: z.string() }),
  z.object({
    verb: z.string(),
    group: z.string(),
    resource: z.string(),
    subresource: z.optional(z.string()),
    name: z.optional(z.string()),
    namespace: z.string(),
  }),
]);
export type Permission = z.infer<typeof permissionSchema>;

export type KnownFacts = Partial<Record<keyof Facts, string | number>>;

/**
 * What a finding rests on: what kubereach `tried`, what the cluster or a file `held`, what a workload `said`,
 * a `sample` request that kubereach made up, or `nothing`. `adviceFor` derives its confidence and its fix from this.
 */
export const BASES = ['tried', 'held', 'said', 'sample', 'nothing'] as const;
export type Basis = (typeof BASES)[number];

interface Details<C extends Code> {
  readonly variant?: VariantOf<C>;
  /** The default is `tried`. */
  readonly basis?: Basis;
  /** The evidence points here, but does not settle it. */
  readonly likely?: boolean;
  /** Overrides the catalogue's `retryable` for this one fault. */
  readonly retryable?: boolean;
  readonly facts?: KnownFacts;
  /** The permissions that are missing or lost, so that a reader of the finding can print their grant. */
  readonly permissions?: Permission[];
  /** Steps to follow the catalogue's fix, such as a manifest. */
  readonly fix?: FixStep[];
  /** Steps that replace the catalogue's fix, such as one command that would confirm a guess. */
  readonly nextStep?: FixStep[];
}

interface Evidence {
  /** The first line is also shown in the check's row. */
  readonly evidence: string[];
  /** The lines of the evidence that are guesses. They are dropped if a further check finds the exact cause. */
  readonly tentative?: string[];
}

/** What a check concluded. The catalogue's words are added when the report is made. */
export type Fault<C extends Code = Code> = C extends Code
  ? { readonly code: C } & Evidence & Details<C>
  : never;

/** Lines that do not apply may be left in as `false` or `undefined`. */
export type Lines = (string | { tentative: string } | false | undefined)[];

/** Makes a fault from its code in the catalogue and the lines of evidence for it. */
export function fault<C extends Code>(code: C, evidence: Lines, details: Details<C> = {}): Fault {
  return withEvidence({ code, evidence: [], ...details } as Fault, evidence);
}

/** Copies a fault with more lines of evidence. Guesses are also listed in `tentative`, so that they can be dropped later. */
export function withEvidence(found: Fault, more: Lines): Fault {
  const lines = more.flatMap((line) => line || []);
  const texts = lines.map((line) => (typeof line === 'string' ? line : line.tentative));
  const guesses = lines.flatMap((line) => (typeof line === 'string' ? [] : line.tentative));
  const evidence = [...found.evidence, ...texts];
  if (guesses.length === 0) return { ...found, evidence };
  return { ...found, evidence, tentative: [...(found.tentative ?? []), ...guesses] };
}

/** The evidence without its guesses. */
export function firmEvidence({ evidence, tentative }: Fault): string[] {
  return evidence.filter((line) => !tentative?.includes(line));
}

export function isFault(value: object): value is Fault {
  return 'code' in value && 'evidence' in value;
}

/** Starts the first line of evidence of a fault or a finding with whom it is about, or who reported it. */
export function withLead<Found extends { evidence: string[] }>(found: Found, lead: string): Found {
  const [first, ...rest] = found.evidence;
  return { ...found, evidence: [first ? `${lead}: ${first}` : lead, ...rest] };
}
