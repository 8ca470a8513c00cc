import type { KnownClient } from '../../agent/clients/options.ts';
import { NAME, refusalFault, type Webhook, webhookIn } from '../../diagnosis/admission.ts';
import type { Code, VariantOf } from '../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../diagnosis/catalogue/cause.ts';
import type { KnownFacts } from '../../diagnosis/fault.ts';
import { redact } from '../../lib/redact.ts';
import { type Denial, denialsIn, distinctDenials } from './denials.ts';
import { type Level, levelOf } from './level.ts';
import { clientFor, libraryOf } from './library.ts';
import { type MissingKind, missingKindIn } from './missing-kind.ts';
import { ERROR_PATTERNS } from './patterns/list.ts';
import type { CauseName, ErrorPattern } from './patterns/pattern.ts';
import { quoting } from './patterns/quoting.ts';
import { type Answerer, KUBERNETES, namesKubernetes, proxyIn, serverIn, whoAnswered } from './peer.ts';
import { quoteOf, quoteOfDenial, SENTENCE } from './quote.ts';
import { entriesOf, plainText, withoutFrames } from './text.ts';

export type Candidate = { [C in Code]: { code: C; variant?: VariantOf<C> } }[Code];

/** What another program's error says. */
export interface RecognizedError {
  /** The likeliest first. `client-fault` is among them wherever a program can bring the error on itself. */
  causes: [Candidate, ...Candidate[]];
  /** It says that something failed, but hardly what, as a lost leader election does. */
  vague: boolean;
  denials: Denial[];
  webhook?: Webhook;
  /** The proxy that the client failed to reach, as `host:port` or a host alone. */
  proxy?: string;
  /** The kind or resource that the server did not have. */
  missing?: MissingKind;
  /** The names that it gives, and its library, for the fix. */
  facts: KnownFacts;
  /** The value of --client that models the library which printed it. */
  client?: KnownClient;
  /** The parts of it that are safe to print. */
  quote: string;
}

/** An error about the apiserver in one entry of a log. */
export interface LoggedError extends Omit<RecognizedError, 'causes'> {
  /** The likeliest first. It is empty for an error in words that no pattern knows. */
  causes: Candidate[];
  /** The same for the same error in any log. */
  key: string;
  /** The level at which it was logged, if the entry shows one. */
  level?: Level;
  /** An informer or a leader election logged it. They retry for ever, and the workload waits for them. */
  fromInformer?: boolean;
}

/** An entry with none of these is no error, whatever else it says. */
export const TROUBLE =
  /err|fail|fatal|panic|exception|warn|\b[EFW]\d{4} |unable|not |n't|\bno |forbidden|unauthorized|denied|invalid|refused|reset|unreachable|unavailable|timeout|timed out|exceeded|expired|too many|lost|waiting|\b(FTL|WRN|SEVERE|CRIT)|x509|EOF|credentials|etcdserver|\b[45]\d\d\b(?![\w.:])/i;

/** The words that make an entry an error when its level does not. A counter, such as `forbidden=2`, is none. */
const FAILURE =
  /\b(fail(ed|ure|ing)|unable to|can ?not|could not|(can|could)n?'t|(?<!\bno |without )error(?=:? \w|=\w)|exception|forbidden|unauthorized|unreachable|unavailable|refused|lost|waiting (for|on:) \W?(the )?(kubernetes|k8s|apiserver))\b(?!\W{1,3}(0|false|null|nil|none)\b|(?<!error)(=|": ?)\d)/i;

/**
 * Events, audit records, shipped logs and an apiserver's own log tell what happened to others. A client that has
 * another configuration to try has not failed.
 */
const NO_FAILURE =
  /"involvedObject"|"stream": ?"std(out|err)"|"\/var\/log\/(pods|containers)\/|\bFailedCreate|to create pod sandbox|\bError creating: |webhook, failing (open|closed)|"audit\.k8s\.io\/v1"|(fall(ing)? ?back to|trying|switching to) (\w{1,12} )?(kube.?config|in.?cluster)|^ ?([IW]\d{4}|.{0,60}\b(warn(ing)?|info|debug))\b.{0,300}\.kube\/config/i;

const INFORMER =
  /reflector|informer|failed to (list|watch) \*|"Failed to watch"|initial object list|start watching object|WatchManager|leaderelection\.go|(List|Start|Watch)Failed(\(| \{)/i;
const API_SERVICE = new RegExp(
  `(?:APIs: |list for |discovery: |matches for |in version ")(${NAME})/(v\\d\\w{0,9})`,
);
const KUBELET = /\/\/([a-z][a-z\d.-]{0,252}):10250\//;
const SERVICE_ACCOUNT = new RegExp(`looking up service account (${NAME})/(${NAME})`);

/** Unknown errors count as repeats of each other if this many of their first words are the same. */
const WORDS_IN_KEY = 6;

/** Reads one entry of a log. Gives nothing unless it is an error about the apiserver, which has these `addresses`. */
export function readEntry(entry: string, addresses: readonly string[]): LoggedError | undefined {
  const text = plainText(entry);
  if (!mayBeError(text)) return undefined;
  const pattern = findPattern(text);
  const from = whoAnswered(text, matches(pattern?.own, text), addresses);
  const isFromOtherService = from !== 'apiserver' && from !== 'unknown';
  if (isFromOtherService) return undefined;

  const context = { level: levelOf(text), fromInformer: INFORMER.test(text) };
  if (pattern && isHarmless(pattern)) return undefined;
  // A pattern's causes hold only for an error that surely came from the apiserver.
  if (pattern && countsInLog(pattern, text) && from === 'apiserver')
    return knownError(pattern, text, context);

  const message = plainText(withoutFrames(entry));
  const isAboutKubernetes = from === 'apiserver' || namesKubernetes(message, addresses);
  const isError = isAboutKubernetes && reportsFailure(message, context.level, pattern);
  return isError ? unknownError(message, context) : undefined;
}

/** How an entry was logged. */
type LogContext = Pick<LoggedError, 'level' | 'fromInformer'>;

/** Builds the error of an entry that a pattern explains. Its key leaves out the quote, so that repeats in other words match. */
function knownError(pattern: ErrorPattern, text: string, context: LogContext): LoggedError {
  const error = recognize(pattern, text);
  const { causes, denials, facts, proxy, missing } = error;
  const key = JSON.stringify([causes, denials, facts, proxy, missing, context]);
  return { ...error, ...context, key };
}

/** Builds the error of an entry that no pattern explains. Gives nothing if it has no words that are safe to quote. */
function unknownError(text: string, context: LogContext): LoggedError | undefined {
  const quote = quoteOf(redact(text), [SENTENCE, KUBERNETES]);
  if (!quote) return undefined;
  const firstWords = quote.match(/[a-z]{2,}/gi)?.slice(0, WORDS_IN_KEY);
  const key = JSON.stringify([firstWords, context]);
  return { causes: [], vague: true, denials: [], facts: {}, quote, ...context, key };
}

const mayBeError = (text: string): boolean => TROUBLE.test(text) && !NO_FAILURE.test(text);

/** Whether an entry says that something failed. Where its level does not settle that, its words do. */
function reportsFailure(text: string, level: Level | undefined, pattern: ErrorPattern | undefined): boolean {
  if (level === 'error') return true;
  if (level === 'debug') return false;
  return pattern ? countsInLog(pattern, text) : FAILURE.test(text);
}

export interface Pasted {
  from: Answerer;
  /** Absent where the apiserver rejected a request for its object, as it does with a conflict. */
  reading: RecognizedError | undefined;
}

/** Reads a known error that a person pasted. It may be a whole log, so the entries that would count in one come first. */
export function readPasted(pasted: string): Pasted | undefined {
  const entries = entriesOf(pasted).map(plainText);
  const text = entries.join(' ');
  const apiPattern = bestApiPattern(entries);
  const pattern = apiPattern ?? findPattern(text);
  if (!pattern) return undefined;
  const from = apiPattern ? 'apiserver' : whoAnswered(text, matches(pattern.own, text), []);
  if (isHarmless(pattern)) return { from, reading: undefined };

  const reading = recognize(pattern, text);
  // Denials are best read entry by entry, since each entry shows what its own client was doing.
  // The whole text is the fallback, because only it holds a denial that a terminal wrapped over several lines.
  const denialsByEntry = distinctDenials(entries.flatMap(denialsIn));
  if (denialsByEntry.length >= reading.denials.length) reading.denials = denialsByEntry;
  return { from, reading };
}

/** Finds the first of ERROR_PATTERNS that is not vague and explains an entry's error with the apiserver. */
function bestApiPattern(entries: string[]): ErrorPattern | undefined {
  const distinctEntries = [...new Set(entries)];
  const found = new Set(distinctEntries.map(patternOfApiError));
  return ERROR_PATTERNS.find((pattern) => found.has(pattern) && !pattern.vague);
}

/** Finds the pattern of an entry that is surely the workload's own error with its apiserver. */
function patternOfApiError(text: string): ErrorPattern | undefined {
  if (!mayBeError(text)) return undefined;
  const pattern = findPattern(text);
  if (!pattern || isHarmless(pattern) || !countsInLog(pattern, text)) return undefined;
  const from = whoAnswered(text, matches(pattern.own, text), []);
  return from === 'apiserver' ? pattern : undefined;
}

function findPattern(text: string, among = ERROR_PATTERNS): ErrorPattern | undefined {
  return among.find(
    ({ own, common, pasted }) => matches(own, text) || matches(common, text) || matches(pasted, text),
  );
}

function matches(expressions: RegExp[] | undefined, text: string): boolean {
  return expressions?.some((expression) => expression.test(text)) ?? false;
}

/** Whether a pattern is for an error that is no fault in reaching the API, such as a conflict. */
function isHarmless({ causes }: ErrorPattern): boolean {
  return causes.length === 0;
}

/** Whether a text has the words of a pattern that count in a log. Its `pasted` words do not, as healthy workloads log them. */
function countsInLog({ own, common }: ErrorPattern, text: string): boolean {
  return matches(own, text) || matches(common, text);
}

/** Collects what an error says, given the pattern that it matches. The pattern must have a cause. */
function recognize(pattern: ErrorPattern, text: string): RecognizedError {
  const [likeliest, ...lessLikely] = pattern.causes.map(toCandidate) as RecognizedError['causes'];
  const { cause, refuserFacts } = withRefuser(likeliest, text);
  const denials = denialsIn(text);
  return {
    causes: [cause, ...lessLikely],
    vague: pattern.vague ?? false,
    denials,
    webhook: webhookIn(text),
    proxy: proxyIn(text),
    ...(cause.code === 'resource-unknown' && { missing: missingKindIn(text) }),
    facts: { ...factsIn(text, cause.code), ...refuserFacts },
    client: clientFor(libraryOf(text)),
    quote: quoteKnown(pattern, text, denials),
  };
}

/** Makes a cause more exact if the error names what refused admission, such as a webhook or a quota. */
function withRefuser(cause: Candidate, text: string): { cause: Candidate; refuserFacts?: KnownFacts } {
  const refusal = refusalFault(text);
  if (!refusal || refusal.code !== cause.code) return { cause };
  const variant = refusal.variant ?? cause.variant;
  return { cause: candidateOf(cause.code, variant), refuserFacts: refusal.facts };
}

/** Reads a cause that is written as `code` or `code/variant`. */
function toCandidate(name: CauseName): Candidate {
  const [code, variant] = name.split('/');
  return candidateOf(code as Code, variant);
}

function candidateOf(code: Code, variant: string | undefined): Candidate {
  return (variant ? { code, variant } : { code }) as Candidate;
}

/** Collects the names that an error gives, to fill in the placeholders of its fix. */
function factsIn(text: string, code: Code): KnownFacts {
  const server = serverIn(text);
  const [, group, version] = API_SERVICE.exec(text) ?? [];
  const [, namespace, account] = SERVICE_ACCOUNT.exec(text) ?? [];
  return {
    library: libraryOf(text),
    ...(server && { host: server.host, port: server.port ?? 443 }),
    ...(group && { name: `${version}.${group}` }),
    // The kubelet in question need not be that of the pod that logged the error.
    ...(code === 'kubelet-failed' && { node: KUBELET.exec(text)?.[1] ?? PLACEHOLDERS.node }),
    ...(account && { namespace, account }),
  };
}

/** Quotes the words of an error that its pattern matched. */
function quoteKnown(pattern: ErrorPattern, text: string, denials: Denial[]): string {
  const inner = innerPattern(pattern, text);
  const expressions = (inner ? [pattern, inner] : [pattern]).flatMap(expressionsOf);
  if (denials.length > 0) return quoteOfDenial(text, expressions);
  if (matches(pattern.own, text) || serverIn(text)) return quoteOf(text, expressions);
  // With neither Kubernetes' own words nor an address, only the sentence around the error shows what failed.
  return quoteOf(redact(text), [...expressions, SENTENCE]);
}

/** Finds the pattern of the error that another passes on, such as the timeout inside a webhook's failure. */
function innerPattern(outer: ErrorPattern, text: string): ErrorPattern | undefined {
  if (!quoting.includes(outer)) return undefined;
  // The patterns that quote another error come first in ERROR_PATTERNS.
  return findPattern(text, ERROR_PATTERNS.slice(quoting.length));
}

function expressionsOf({ own = [], common = [], pasted = [] }: ErrorPattern): RegExp[] {
  return [...own, ...common, ...pasted];
}
