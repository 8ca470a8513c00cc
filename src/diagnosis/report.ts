import { printable } from '../lib/printable.ts';
import { redact, removerOf } from '../lib/redact.ts';
import { CATALOGUE } from './catalogue/catalogue.ts';
import { type Facts, PLACEHOLDERS } from './catalogue/cause.ts';
import type { Fault, KnownFacts } from './fault.ts';
import { command, type FixStep, Snippet, stepAsData } from './fix.ts';
import type { CheckResult, Finding, Report } from './schema.ts';

/** The words of a command before its first flag. kubectl finds no plugin behind one. */
const ASKS_CLUSTER = /^(kubectl|kubereach inspect)( \w[\w./,=:-]*)*/;

/** A report's raw material. Its text may come from anywhere. */
export interface Draft {
  target: Report['target'];
  steps: string[];
  username: string | undefined;
  cause: Fault | undefined;
  warnings: Fault[];
  checks: CheckResult[];
  facts: KnownFacts;
  /** Credentials that a server or a plugin might have echoed. */
  secrets: string[];
  /** It is inspect's own report. */
  inspected?: boolean;
  /** The flags that chose the cluster, which a printed command needs too. */
  flags?: string;
}

export function emptyDraft(): Draft {
  return {
    target: null,
    steps: [],
    username: undefined,
    cause: undefined,
    warnings: [],
    checks: [],
    facts: {},
    secrets: [],
  };
}

/** What a fault may claim, and how far its fix may go, by what it rests on. */
export function adviceFor(
  { code, variant, basis = 'tried', likely, nextStep }: Omit<Fault, 'evidence'>,
  facts: Facts,
  inspected = false,
): Pick<Finding, 'summary' | 'fix' | 'confidence' | 'basis'> {
  const cause = CATALOGUE[code];
  const { summary, fix, confirm = cause.confirm } = cause.variants?.[variant ?? ''] ?? cause;
  const isUnseen = basis === 'said' || basis === 'nothing';
  const confirmation = isUnseen &&
    confirm && [
      ...confirm(facts),
      'If that confirms it, this prints the fix:',
      command`kubereach explain ${code}`,
    ];
  return {
    summary,
    fix: nextStep ?? (confirmation || fix(facts, inspected)),
    confidence: likely || isUnseen ? 'likely' : 'proven',
    basis,
  };
}

/** Every output is made here, so that its text is printable, bounded and free of credentials. */
export function buildReport(draft: Draft): Report {
  const withoutSecrets = removerOf(draft.secrets);
  const scrub = (text: string): string => redact(withoutSecrets(text));
  const clean = (text: string): string => printable(withoutSecrets(text));

  const present = (found: Fault): Finding => {
    const facts: Partial<Facts> = {};
    for (const [name, value] of [...Object.entries(draft.facts), ...Object.entries(found.facts ?? {})]) {
      if (value !== undefined) facts[name as keyof Facts] = printable(withoutSecrets(String(value)), 4096);
    }
    const { summary, fix, ...certainty } = adviceFor(
      { ...found, nextStep: found.nextStep?.map(cleanStep) },
      { ...PLACEHOLDERS, ...facts },
      draft.inspected,
    );
    const steps = [...fix, ...(found.fix ?? []).map(cleanStep)].map(withFlags);
    return {
      code: found.code,
      ...(found.variant && { variant: found.variant }),
      summary,
      evidence: found.evidence.map(clean),
      fix: steps,
      fixSteps: steps.map(stepAsData),
      facts,
      ...(found.permissions && { permissions: found.permissions }),
      ...certainty,
      retryable: found.retryable ?? CATALOGUE[found.code].retryable,
    };
  };
  const withFlags = (step: FixStep): FixStep =>
    typeof step === 'string' || !draft.flags
      ? step
      : new Snippet(
          step.kind,
          step.text.replace(ASKS_CLUSTER, (words) => `${words} ${draft.flags}`),
        );
  const cleanStep = (step: FixStep): FixStep =>
    typeof step === 'string' ? cleanBlock(step) : new Snippet(step.kind, cleanBlock(step.text));
  const cleanBlock = (block: string): string =>
    scrub(block)
      .split('\n')
      .map((line) => printable(line, 4096))
      .join('\n');

  const { target } = draft;
  return {
    schemaVersion: 1,
    status: draft.cause ? 'fail' : draft.warnings.length > 0 ? 'warn' : 'ok',
    checkedAt: new Date().toISOString(),
    target: target && {
      ...target,
      server: clean(target.server),
      ...(target.proxy && { proxy: clean(target.proxy) }),
    },
    steps: draft.steps.map(clean),
    identity: draft.username === undefined ? null : { username: clean(draft.username) },
    cause: draft.cause ? present(draft.cause) : null,
    warnings: draft.warnings.map(present),
    checks: draft.checks.map((check) => ({ ...check, name: clean(check.name), detail: clean(check.detail) })),
  };
}
