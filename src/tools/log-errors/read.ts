import type { ClientName } from '../../agent/clients/options.ts';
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
import { type Answerer, KUBERNETES, proxyIn, serverIn, whoAnswered } from './peer.ts';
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
  client?: ClientName;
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
  /** An informer logged it. Informers retry for ever, and the workload waits for them. */
  fromInformer?: boolean;
}

/** An entry with none of these is no error, whatever else it says. */
export const TROUBLE =
  /err|fail|fatal|panic|exception|warn|\b[EFW]\d{4} |unable|not |n't|\bno |forbidden|unauthorized|denied|invalid|refused|reset|unreachable|unavailable|timeout|timed out|exceeded|expired|too many|lost|waiting|\b(FTL|WRN|SEVERE|CRIT)|x509|EOF|credentials|etcdserver|\b[45]\d\d\b(?![\w.:])/i;

/** The words that make an entry an error when its level does not. */
const FAILURE =
  /\b(fail(ed|ure|ing)|unable to|can ?not|could not|(can|could)n?'t|(?<!\bno |without )error(?=:? \w)|exception|forbidden|unauthorized|unreachable|unavailable|refused|lost|waiting (for|on:) \W?(the )?(kubernetes|k8s|apiserver))\b(?!\W{1,3}(0|false|null)\b)/i;

/**
 * Events, audit records, shipped logs and an apiserver's own log tell what happened to others. A client that has
 * another configuration to try has not failed.
 */
const NO_FAILURE =
  /"involvedObject"|"\/var\/log\/(pods|containers)\/|\bFailedCreate|to create pod sandbox|\bError creating: |webhook, failing (open|closed)|"audit\.k8s\.io\/v1"|(fall(ing)? ?back to|trying|switching to) (\w{1,12} )?(kube.?config|in.?cluster)|^ ?([IW]\d{4}|.{0,60}\b(warn(ing)?|info|debug))\b.{0,300}\.kube\/config/i;

const INFORMER =
  /reflector|informer|failed to (list|watch) \*|"Failed to watch"|initial object list|(List|Start|Watch)Failed\(/i;
const API_SERVICE = new RegExp(
  `(?:APIs: |list for |discovery: |matches for |in version ")(${NAME})/(v\\d\\w{0,9})`,
);
const KUBELET = /\/\/([a-z][a-z\d.-]{0,252}):10250\//;
const SERVICE_ACCOUNT = new RegExp(`looking up service account (${NAME})/(${NAME})`);

/** Unknown errors count as repeats of each other if this many of their first words are the same. */
const WORDS_IN_KEY = 6;

/** Reads one entry of a log. Gives nothing unless it is an error about the apiserver, whose `addresses` are `host:port`. */
export function readEntry(entry: string, addresses: readonly string[]): LoggedError | undefined {
  const text = plainText(entry);
  if (!mayBeError(text)) return undefined;
  const pattern = findPattern(text);
  const from = whoAnswered(text, matches(pattern?.own, text), addresses);
  if (from !== 'apiserver' && from !== 'unknown') return undefined;
  const context = { level: levelOf(text), fromInformer: INFORMER.test(text) };
  if (pattern && !countsInLog(pattern, text)) {
    // Words that count only when pasted are still reported, as an unknown error, if they were logged as an error.
    if (pattern.causes.length === 0 || context.level !== 'error') return undefined;
  } else if (pattern && from === 'apiserver') {
    const known = recognize(pattern, text) as RecognizedError;
    const { causes, denials, facts, proxy, missing } = known;
    return { ...known, ...context, key: JSON.stringify([causes, denials, facts, proxy, missing, context]) };
  }
  const quote = quoteUnknown(plainText(withoutFrames(entry)), from, context.level);
  if (!quote) return undefined;
  const firstWords = quote.match(/[a-z]{2,}/gi)?.slice(0, WORDS_IN_KEY);
  const key = JSON.stringify([firstWords, context]);
  return { causes: [], vague: true, denials: [], facts: {}, quote, ...context, key };
}

const mayBeError = (text: string): boolean => TROUBLE.test(text) && !NO_FAILURE.test(text);

/** Quotes an entry that no pattern explains, if it reads as an error and has to do with Kubernetes. */
function quoteUnknown(text: string, from: Answerer, level: Level | undefined): string | undefined {
  const isError = level === 'error' || (level !== 'debug' && FAILURE.test(text));
  const isAboutKubernetes = from === 'apiserver' || KUBERNETES.test(text);
  return isError && isAboutKubernetes ? quoteOf(redact(text), [SENTENCE, KUBERNETES]) : undefined;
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
  const logged = new Set([...new Set(entries)].map(patternOfApiError));
  const likeliest = ERROR_PATTERNS.find((pattern) => logged.has(pattern) && !pattern.vague);
  const pattern = likeliest ?? findPattern(text);
  if (!pattern) return undefined;
  const from = likeliest ? 'apiserver' : whoAnswered(text, matches(pattern.own, text), []);
  const reading = recognize(pattern, text);
  // Each entry shows what its own client was doing. A denial that a terminal wrapped is found only in the whole text.
  const byEntry = distinctDenials(entries.flatMap(denialsIn));
  if (reading && byEntry.length >= reading.denials.length) reading.denials = byEntry;
  return { from, reading };
}

/** Finds the pattern of an entry that is surely the workload's own error with its apiserver. */
function patternOfApiError(text: string): ErrorPattern | undefined {
  const pattern = mayBeError(text) && findPattern(text);
  if (!pattern || !countsInLog(pattern, text)) return undefined;
  return whoAnswered(text, matches(pattern.own, text), []) === 'apiserver' ? pattern : undefined;
}

function findPattern(text: string, among = ERROR_PATTERNS): ErrorPattern | undefined {
  return among.find(({ own, common, pasted }) => [own, common, pasted].some((some) => matches(some, text)));
}

function matches(expressions: RegExp[] | undefined, text: string): boolean {
  return expressions?.some((expression) => expression.test(text)) ?? false;
}

/** Whether an error shows a fault. Healthy workloads log some too, such as a conflict or a missing object. */
function countsInLog({ causes, own, common }: ErrorPattern, text: string): boolean {
  return causes.length > 0 && (matches(own, text) || matches(common, text));
}

/** Collects what an error says, given the pattern that it matches. Gives nothing if the pattern has no cause. */
function recognize(pattern: ErrorPattern, text: string): RecognizedError | undefined {
  const [first, ...others] = pattern.causes.map(toCandidate);
  if (!first) return undefined;
  // An admission error names its refuser, which gives a more exact variant than the pattern has.
  const refusal = refusalFault(text);
  const { variant = first.variant, facts } = refusal?.code === first.code ? refusal : {};
  const denials = denialsIn(text);
  return {
    causes: [{ code: first.code, ...(variant && { variant }) } as Candidate, ...others],
    vague: pattern.vague ?? false,
    denials,
    webhook: webhookIn(text),
    proxy: proxyIn(text),
    ...(first.code === 'resource-unknown' && { missing: missingKindIn(text) }),
    facts: { ...factsIn(text, first.code), ...facts },
    client: clientFor(libraryOf(text)),
    quote: quoteKnown(pattern, text, denials),
  };
}

function toCandidate(name: CauseName): Candidate {
  const [code, variant] = name.split('/');
  return { code, ...(variant && { variant }) } as Candidate;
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

/** Quotes the words that a pattern matched, and those of the error that it passes on from a webhook or a kubelet. */
function quoteKnown(pattern: ErrorPattern, text: string, denials: Denial[]): string {
  const inner = quoting.includes(pattern) && findPattern(text, ERROR_PATTERNS.slice(quoting.length));
  const patterns = inner ? [pattern, inner] : [pattern];
  const expressions = patterns.flatMap(({ own = [], common = [], pasted = [] }) =>
    own.concat(common, pasted),
  );
  if (denials.length > 0) return quoteOfDenial(text, expressions);
  // With neither Kubernetes' own words nor an address, only the sentence around the error shows what failed.
  const isBare = !matches(pattern.own, text) && !serverIn(text);
  return isBare ? quoteOf(redact(text), [...expressions, SENTENCE]) : quoteOf(text, expressions);
}
