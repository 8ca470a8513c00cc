import { printable } from '../lib/printable.ts';
import { redact, removerOf } from '../lib/redact.ts';
import { CATALOGUE } from './catalogue/catalogue.ts';
import { type Facts, PLACEHOLDERS } from './catalogue/cause.ts';
import type { Fault, KnownFacts } from './fault.ts';
import { command, type FixStep, Snippet, stepAsData } from './fix.ts';
import type { CheckResult, Finding, Report } from './schema.ts';

/** The longest fact, or line of a fix, that a report keeps whole. */
const LONGEST_VALUE = 4096;

/** A command that asks the cluster, up to its first flag. More flags go here, since kubectl finds no plugin behind one. */
const CLUSTER_COMMAND = /^(kubectl|kubereach inspect)( \w[\w./,=:-]*)*/;

/** What the checks found, before it is made into a report. Its text may come from anywhere. */
export interface Draft extends Pick<Report, 'target' | 'client' | 'steps' | 'experiments'> {
  username: string | undefined;
  cause: Fault | undefined;
  warnings: Fault[];
  checks: CheckResult[];
  /** Facts that hold for every fault, such as the pod's name. */
  facts: KnownFacts;
  /** Credentials that a server or a plugin might have echoed. */
  secrets: string[];
  /** True in inspect's own report, whose fixes must not say to run inspect. */
  inspected?: boolean;
  /** The flags that chose the cluster, such as `--context`, which a printed command needs too. */
  flags?: string;
}

type RemoveSecrets = (text: string) => string;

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

/** Makes the report. All output comes through here, so that its text is printable, bounded and free of credentials. */
export function buildReport(draft: Draft): Report {
  const { target, username, cause, warnings, checks, experiments } = draft;
  const removeSecrets = removerOf(draft.secrets);
  const clean = (text: string): string => printable(removeSecrets(text));
  return {
    schemaVersion: 1,
    status: statusOf(draft),
    checkedAt: new Date().toISOString(),
    target: target && {
      ...target,
      server: clean(target.server),
      ...(target.proxy && { proxy: clean(target.proxy) }),
    },
    ...(draft.client && { client: draft.client }),
    steps: draft.steps.map(clean),
    identity: username === undefined ? null : { username: clean(username) },
    cause: cause ? toFinding(cause, draft, removeSecrets) : null,
    warnings: warnings.map((warning) => toFinding(warning, draft, removeSecrets)),
    checks: checks.map((check) => ({ ...check, name: clean(check.name), detail: clean(check.detail) })),
    ...(experiments && { experiments }),
  };
}

export function statusOf({
  cause,
  warnings,
}: {
  cause?: object | null;
  warnings: object[];
}): Report['status'] {
  if (cause) return 'fail';
  return warnings.length > 0 ? 'warn' : 'ok';
}

/** Adds the catalogue's summary and fix to a fault, and cleans its text. */
function toFinding(fault: Fault, draft: Draft, removeSecrets: RemoveSecrets): Finding {
  const facts = cleanFacts([draft.facts, fault.facts ?? {}], removeSecrets);
  const nextStep = fault.nextStep?.map((step) => cleanStep(step, removeSecrets));
  const extraSteps = (fault.fix ?? []).map((step) => cleanStep(step, removeSecrets));
  const advice = adviceFor({ ...fault, nextStep }, { ...PLACEHOLDERS, ...facts }, draft.inspected);
  const fix = [...advice.fix, ...extraSteps].map((step) => withFlags(step, draft.flags));
  return {
    code: fault.code,
    ...(fault.variant && { variant: fault.variant }),
    summary: advice.summary,
    evidence: fault.evidence.map((line) => printable(removeSecrets(line))),
    fix,
    fixSteps: fix.map(stepAsData),
    facts,
    ...(fault.permissions && { permissions: fault.permissions }),
    confidence: advice.confidence,
    basis: advice.basis,
    retryable: fault.retryable ?? CATALOGUE[fault.code].retryable,
  };
}

/** Looks up a fault's summary and fix in the catalogue, and says how sure it is. */
export function adviceFor(
  { code, variant, basis = 'tried', likely, nextStep }: Omit<Fault, 'evidence'>,
  facts: Facts,
  inspected = false,
): Pick<Finding, 'summary' | 'fix' | 'confidence' | 'basis'> {
  const cause = CATALOGUE[code];
  const variantAdvice = variant ? cause.variants?.[variant] : undefined;
  const { summary, fix, confirm = cause.confirm } = variantAdvice ?? cause;
  // A fault is unconfirmed if it rests only on what a workload's log said, or on nothing.
  const isUnconfirmed = basis === 'said' || basis === 'nothing';
  const confidence = likely || isUnconfirmed ? 'likely' : 'proven';
  if (nextStep) return { summary, fix: nextStep, confidence, basis };
  // An entry has `confirm` steps if its fix is hard to undo. They replace the fix until the fault is confirmed.
  if (isUnconfirmed && confirm) {
    const thenFix = ['If that confirms it, this prints the fix:', command`kubereach explain ${code}`];
    return { summary, fix: [...confirm(facts), ...thenFix], confidence, basis };
  }
  return { summary, fix: typeof fix === 'string' ? [fix] : fix(facts, inspected), confidence, basis };
}

/** Merges the known facts into printable strings. A later source wins. */
function cleanFacts(sources: KnownFacts[], removeSecrets: RemoveSecrets): Partial<Facts> {
  const known = sources.flatMap(Object.entries).filter(([, value]) => value !== undefined);
  const clean = (value: unknown): string => printable(removeSecrets(String(value)), LONGEST_VALUE);
  return Object.fromEntries(known.map(([name, value]) => [name, clean(value)]));
}

/** Makes a step of a fix printable, and keeps its line breaks. */
function cleanStep(step: FixStep, removeSecrets: RemoveSecrets): FixStep {
  const lines = redact(removeSecrets(stepAsData(step).text)).split('\n');
  const text = lines.map((line) => printable(line, LONGEST_VALUE)).join('\n');
  return typeof step === 'string' ? text : new Snippet(step.kind, text);
}

/** Adds flags such as `--context` to a step, if it is a command that asks the cluster. */
function withFlags(step: FixStep, flags: string | undefined): FixStep {
  if (typeof step === 'string' || !flags) return step;
  const text = step.text.replace(CLUSTER_COMMAND, (words) => `${words} ${flags}`);
  return new Snippet(step.kind, text);
}
