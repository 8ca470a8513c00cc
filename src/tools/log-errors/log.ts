import { cached, smallCache } from '../../lib/maps.ts';
import { clueSearch } from './clues.ts';
import { GAP } from './quote.ts';
import { type LoggedError, readEntry, TROUBLE } from './read.ts';
import { repeatPattern, VARYING } from './repeats.ts';
import { entryAround, plainText, standsAlone, startOfLine } from './text.ts';

/** One error about the apiserver in a log, with all its repeats. */
export interface LogError extends LoggedError {
  /** When each repeat was written, by its node's clock, oldest first. NaN where the log does not say. */
  times: number[];
  /** Where in the log its last repeat ends. */
  endsAt: number;
}

/** The cache's keys hold no more characters than this. */
const CACHE_LIMIT = 2 << 20;

/** Once a log has shown this many errors, its further entries are first compared with the latest of them. */
const FLOOD = 20;

const searchFor = smallCache<ReturnType<typeof clueSearch>>(4);

/** What an entry says, and how to know it again. */
interface Reading {
  error: LoggedError | undefined;
  /** The varying parts that the error names. An entry with others in their place is another error. */
  ids: string[];
  /** Matches a line that repeats the entry. It is made once there has been a repeat. */
  repeat?: RegExp;
}

/** What one log has shown so far. */
interface Seen {
  /** The errors that were no repeats. */
  readInFull: LoggedError[];
  /** The entries that have been repeated, the latest first. */
  repeated: Reading[];
}

/** One entry of a log, which ends at the place `to`. */
interface Entry {
  error: LoggedError | undefined;
  stamp: string | undefined;
  to: number;
}

const cache = new Map<string, Reading>();
let cachedLength = 0;

/**
 * Lists the errors about the apiserver in a workload's log, each once. Other services' errors are left out.
 * The log is as the kubelet sends it. `addresses` are the apiserver's, each as `host:port`, a host, or an ending such as `.1:443`.
 */
export function readLogErrors(log: string, addresses: readonly string[]): LogError[] {
  const errors = new Map<string, LogError>();
  const seen: Seen = { readInFull: [], repeated: [] };
  const findClues = searchFor(addresses.join(), () => clueSearch(addresses));
  let readUpTo = 0;
  for (const cluePlace of findClues(log)) {
    // One entry may hold several clues.
    if (cluePlace < readUpTo) continue;
    const {
      error,
      stamp = '',
      to,
    } = asRepeat(log, cluePlace, seen) ?? readAround(log, cluePlace, addresses, seen);
    readUpTo = to;
    if (!error) continue;
    const found = cached(errors, error.key, () => ({ ...error, times: [], endsAt: to }));
    found.times.push(Date.parse(stamp));
    found.endsAt = to;
  }
  return [...errors.values()];
}

/** Recognises the line at a place as a repeat of one of the last few. In an outage, nearly every line is one. */
function asRepeat(log: string, at: number, { repeated }: Seen): Entry | undefined {
  const from = startOfLine(log, at);
  for (const { error, repeat } of repeated) {
    if (!repeat) continue;
    repeat.lastIndex = from;
    const match = repeat.exec(log);
    if (match && standsAlone(log, from, repeat.lastIndex))
      return { error, stamp: match[1], to: repeat.lastIndex };
  }
  return undefined;
}

/** Reads the entry that holds a place in a log. */
function readAround(log: string, at: number, addresses: readonly string[], seen: Seen): Entry {
  const { text, stamp, to } = entryAround(log, at);
  return { error: TROUBLE.test(text) ? readCached(text, addresses, seen) : undefined, stamp, to };
}

/** Gives an entry's error, reusing an earlier one that it repeats, since trying every pattern on every line would be slow. */
function readCached(text: string, addresses: readonly string[], seen: Seen): LoggedError | undefined {
  const key = `${addresses} ${text.replace(VARYING, '#')}`;
  const earlier = cache.get(key);
  if (earlier?.ids.every((id) => text.includes(id))) {
    earlier.repeat ??= repeatPattern(text, earlier.ids);
    if (earlier.repeat && !seen.repeated.includes(earlier))
      seen.repeated = [earlier, ...seen.repeated].slice(0, FLOOD);
    return earlier.error;
  }

  if (seen.readInFull.length >= FLOOD) {
    const repeated = findRepeated(plainText(text), seen.readInFull.slice(-FLOOD));
    if (repeated) return repeated;
  }

  // This is a copy, because a slice of the log would keep the whole log in memory.
  const error = structuredClone(readEntry(text, addresses));
  if (error) seen.readInFull.push(error);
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
