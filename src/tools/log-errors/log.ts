import { cached, smallCache } from '../../lib/maps.ts';
import { clueSearch } from './clues.ts';
import { GAP } from './quote.ts';
import { type LoggedError, readEntry, TROUBLE } from './read.ts';
import { entryAround, plainText } from './text.ts';

/** One error about the apiserver in a log, with all its repeats. */
export interface LogError extends LoggedError {
  /** When each repeat was written, by its node's clock, oldest first. NaN where the log does not say. */
  times: number[];
  /** Where in the log its last repeat ends. */
  endsAt: number;
}

/** What differs between the repeats of an error. None of it is part of a host. */
const VARYING = new RegExp(
  [
    // Times, ids, durations and the suffixes of pods.
    /(?<![\w.])(\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]{8,18}Z?|(?<!:)\d\d:\d\d:\d\d([.,]\d+)?|[\da-f]{8}[\da-f-]*|\d+\.\d+[a-zµ]{0,2}|(?<=-)[b-df-hj-np-tv-xz2-9]{5})(?![\w.]|-\w)/,
    // The client's own port, and the numbers in a watch's URL.
    /:\d+(?=->)|(ersion|econds|[iI][dD])\W{1,3}\d+(?![\w.-])|&timeout=\w+/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

/** The cache's keys hold no more characters than this. */
const CACHE_LIMIT = 2 << 20;

/** Once a log has shown this many errors, its further entries are first compared with the latest of them. */
const FLOOD = 20;

const searchFor = smallCache<ReturnType<typeof clueSearch>>(4);

/** `ids` are the varying parts that the error names. An entry with others in their place is another error. */
const cache = new Map<string, { error: LoggedError | undefined; ids: string[] }>();
let cachedLength = 0;

/**
 * Lists the errors about the apiserver in a workload's log, each once. Other services' errors are left out.
 * The log is as the kubelet sends it. `addresses` are the apiserver's, each as `host:port`, a host, or an ending such as `.1:443`.
 */
export function readLogErrors(log: string, addresses: readonly string[]): LogError[] {
  const errors = new Map<string, LogError>();
  const readInFull: LoggedError[] = [];
  const findClues = searchFor(addresses.join(), () => clueSearch(addresses));
  let readUpTo = 0;
  for (const cluePlace of findClues(log)) {
    // One entry may hold several clues.
    if (cluePlace < readUpTo) continue;
    const { text, stamp = '', to } = entryAround(log, cluePlace);
    readUpTo = to;
    if (!TROUBLE.test(text)) continue;
    const error = readCached(text, addresses, readInFull);
    if (!error) continue;
    const found = cached(errors, error.key, () => ({ ...error, times: [], endsAt: to }));
    found.times.push(Date.parse(stamp));
    found.endsAt = to;
  }
  return [...errors.values()];
}

/**
 * Gives an entry's error, reusing an earlier one that it repeats, since trying every pattern on every line of a flood
 * would be slow. `readInFull` collects the errors of this log that were no repeats.
 */
function readCached(
  text: string,
  addresses: readonly string[],
  readInFull: LoggedError[],
): LoggedError | undefined {
  const key = `${addresses} ${text.replace(VARYING, '#')}`;
  const earlier = cache.get(key);
  const hasSameIds = earlier?.ids.every((id) => text.includes(id));
  if (hasSameIds) return earlier?.error;

  if (readInFull.length >= FLOOD) {
    const repeated = findRepeated(plainText(text), readInFull.slice(-FLOOD));
    if (repeated) return repeated;
  }

  // This is a copy, because a slice of the log would keep the whole log in memory.
  const error = structuredClone(readEntry(text, addresses));
  if (error) readInFull.push(error);
  remember(key, error);
  return error;
}

/** Caches what an entry says, with the varying parts that its error names. A full cache is emptied, to bound its memory. */
function remember(key: string, error: LoggedError | undefined): void {
  cachedLength += key.length;
  if (cachedLength > CACHE_LIMIT) {
    cache.clear();
    cachedLength = key.length;
  }
  const reportedText = error ? `${error.quote} ${JSON.stringify(error.denials)}` : '';
  cache.set(key, { error, ids: reportedText.match(VARYING) ?? [] });
}

/**
 * Finds the error whose quoted words all stand in an entry, as when a controller logs it for each of its objects.
 * An entry with a denial can repeat only another denial, so that no missing permission is lost.
 */
function findRepeated(text: string, errors: LoggedError[]): LoggedError | undefined {
  const isDenial = text.includes(' cannot ');
  const candidates = isDenial
    ? errors.filter(({ denials }) => denials.length > 0)
    : errors.filter(({ causes }) => causes.length > 0);
  return candidates.findLast(({ quote }) => quote.split(GAP).every((part) => text.includes(part)));
}
