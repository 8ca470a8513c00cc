import type { ClientName } from '../../agent/clients/options.ts';
import { NAME, refusalFault, type Webhook, webhookIn } from '../../diagnosis/admission.ts';
import type { Code, VariantOf } from '../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../diagnosis/catalogue/cause.ts';
import type { KnownFacts } from '../../diagnosis/fault.ts';
import { type Denial, denialsIn } from './denials.ts';
import { type Level, levelOf } from './level.ts';
import { clientFor, libraryOf } from './library.ts';
import { ERROR_PATTERNS } from './patterns/list.ts';
import type { CauseName, ErrorPattern } from './patterns/pattern.ts';
import { quoting } from './patterns/quoting.ts';
import { type Answerer, dialledIn, whoAnswered } from './peer.ts';
import { quoteOf } from './quote.ts';
import { entryAround, plainText } from './text.ts';

export type Candidate = { [C in Code]: { code: C; variant?: VariantOf<C> } }[Code];

/** What another program's error says. */
export interface RecognizedError {
  /** The likeliest first. `client-fault` is among them wherever a program can bring the error on itself. */
  causes: [Candidate, ...Candidate[]];
  /** It tells that something failed, but hardly what, as a lost leader election does. */
  vague: boolean;
  denials: Denial[];
  webhook?: Webhook;
  /** The names that it gives, and its library, for the fix. */
  facts: KnownFacts;
  /** Whose rules the library that printed it follows. */
  client?: ClientName;
  /** The level at which it was logged, if the line shows one. */
  level?: Level;
  /** An informer or another watch loop logged it. Those retry for ever, and the workload waits for them. */
  fromInformer?: boolean;
  /** The proxy that the client failed to reach, as `host:port`. */
  proxy?: string;
  /** The parts of it that were recognised. */
  quote: string;
}

/** An entry with none of these is no error, whatever else it says. */
export const TROUBLE =
  /err|fail|fatal|panic|exception|warn|\b[EFW]\d{4} |unable|not |n't|\bno |forbidden|unauthorized|denied|invalid|refused|reset|unreachable|unavailable|timeout|timed out|exceeded|expired|too many|lost|x509|EOF|credentials|etcdserver|\b[45]\d\d\b(?![\w.:])/i;

/** Events, audit records, shipped logs and an apiserver's own log tell what happened to others. A client that has another configuration to try has not failed. */
const NO_FAILURE =
  /"involvedObject"|"\/var\/log\/(pods|containers)\/|\bFailedCreate|to create pod sandbox|\bError creating: |webhook, failing (open|closed)|"audit\.k8s\.io\/v1"|(fall(ing)? ?back to|trying|switching to) (\w{1,12} )?(kube.?config|in.?cluster)|^ ?([IW]\d{4}|.{0,60}\b(warn(ing)?|info|debug))\b.{0,300}\.kube\/config/i;

const API_SERVICE = new RegExp(
  `(?:APIs: |list for |discovery: |matches for |in version ")(${NAME})/(v\\d\\w{0,9})`,
);

const INFORMER =
  /reflector|informer|[Ff]ailed to (list|watch) \*|Failed to watch|initial object list|(InitialList|WatchStart|Watch)Failed/i;
const PROXY = /proxyconnect tcp: dial tcp (\S{1,260}:\d{1,5}):/;
const KUBELET = /\/\/([a-z][a-z\d.-]{0,252}):10250\//;
const ACCOUNT = new RegExp(`looking up service account (${NAME})/(${NAME})`);

function matches(patterns: RegExp[] | undefined, text: string): boolean {
  return patterns?.some((pattern) => pattern.test(text)) ?? false;
}

function wordingOf(text: string, among = ERROR_PATTERNS): ErrorPattern | undefined {
  return among.find(({ own, common, pasted }) => [own, common, pasted].some((some) => matches(some, text)));
}

function candidate(name: CauseName): Candidate {
  const [code, variant] = name.split('/');
  return { code, ...(variant && { variant }) } as Candidate;
}

function reading(wording: ErrorPattern, text: string): RecognizedError | undefined {
  const [first, ...others] = wording.causes.map(candidate);
  if (!first) return undefined;
  const refusal = refusalFault(text);
  const { variant = first.variant, facts = {} } = refusal?.code === first.code ? refusal : {};
  const [, group, version] = API_SERVICE.exec(text) ?? [];
  const apiService = group && { name: `${version}.${group}` };
  const peer = dialledIn(text);
  const library = libraryOf(text);
  // The kubelet in question need not be that of the pod that logged it.
  const node = first.code === 'kubelet-failed' && { node: KUBELET.exec(text)?.[1] ?? PLACEHOLDERS.node };
  const [, namespace, account] = ACCOUNT.exec(text) ?? [];
  // The error that a webhook or a kubelet gave is worth quoting too.
  const inner = quoting.includes(wording) ? wordingOf(text, ERROR_PATTERNS.slice(quoting.length)) : undefined;
  const patterns = [wording, inner].flatMap((one) =>
    [one?.own, one?.common, one?.pasted].flatMap((some) => some ?? []),
  );
  return {
    causes: [{ code: first.code, ...(variant && { variant }) } as Candidate, ...others],
    vague: wording.vague ?? false,
    denials: denialsIn(text),
    webhook: webhookIn(text),
    facts: {
      ...(peer && { host: peer.host, port: peer.port ?? 443 }),
      library,
      ...apiService,
      ...node,
      ...(account && { namespace, account }),
      ...facts,
    },
    client: clientFor(library),
    level: levelOf(text),
    fromInformer: INFORMER.test(text),
    proxy: PROXY.exec(text)?.[1],
    quote: quoteOf(text, patterns),
  };
}

/** The wording of an entry that is surely an error of the workload's own with its apiserver. */
function apiWordingOf(text: string, addresses: readonly string[]): ErrorPattern | undefined {
  const wording = TROUBLE.test(text) ? wordingOf(text) : undefined;
  if (!wording?.causes.length || NO_FAILURE.test(text)) return undefined;
  const isOwn = matches(wording.own, text);
  const counts = isOwn || matches(wording.common, text);
  return counts && whoAnswered(text, isOwn, addresses) === 'apiserver' ? wording : undefined;
}

/** Reads one entry of a log. `addresses` are the apiserver's, each as `host:port`. */
export function readEntry(entry: string, addresses: readonly string[]): RecognizedError | undefined {
  const text = plainText(entry);
  const wording = apiWordingOf(text, addresses);
  return wording && reading(wording, text);
}

export interface Pasted {
  from: Answerer;
  /** Absent where the apiserver turned a request down for its object, as it does with a conflict. */
  reading: RecognizedError | undefined;
}

/** Reads a known error that a person pasted. It may be a whole log, so the entries that would count in one outweigh the rest. */
export function readPasted(pasted: string): Pasted | undefined {
  const entries: string[] = [];
  for (let at = 0; at < pasted.length; ) {
    const { text, to } = entryAround(pasted, at);
    entries.push(plainText(text));
    at = to;
  }
  const wordings = new Set([...new Set(entries)].map((entry) => apiWordingOf(entry, [])));
  const text = entries.join(' ');
  const likeliest = ERROR_PATTERNS.find((wording) => wordings.has(wording) && !wording.vague);
  const wording = likeliest ?? wordingOf(text);
  if (!wording) return undefined;
  const from = likeliest ? 'apiserver' : whoAnswered(text, matches(wording.own, text), []);
  return { from, reading: reading(wording, text) };
}
