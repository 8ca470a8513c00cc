import { grouped } from '../../lib/maps.ts';
import { clueSearch } from './clues.ts';
import { GAP } from './quote.ts';
import { type Candidate, type RecognizedError, readEntry, TROUBLE } from './read.ts';
import { entryAround, plainText } from './text.ts';

/** One error about the apiserver in a log, with all its repeats. */
export interface LogError extends Omit<RecognizedError, 'causes'> {
  /** The likeliest first. It is empty for an error that names Kubernetes in words that no pattern knows. */
  causes: Candidate[];
  /** The same for the same error in any log. */
  key: string;
  /** When each repeat was written, by its node's clock, oldest first. NaN where the log does not say. */
  times: number[];
}

/** Lists the errors about the apiserver in a log, each once. `addresses` are the apiserver's, as `host:port`. */
export function readLogErrors(log: string, addresses: readonly string[]): LogError[] {
  const groups = grouped(errorsInLog(log, addresses), ({ causes, denials, facts, level }) =>
    JSON.stringify([causes, denials, facts, level]),
  );
  return [...groups].map(([key, all]) => ({ ...all[0], key, times: all.map(({ at }) => at) }));
}

interface Occurrence extends RecognizedError {
  /** When it was written, by its node's clock. NaN where the log does not say. */
  at: number;
}

/** What differs between repeats. None of it is part of a host. */
const VARYING = new RegExp(
  [
    // Times, ids, durations and the suffixes of pods.
    /(?<![\w.])(\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]{8,18}Z?|(?<!:)\d\d:\d\d:\d\d([.,]\d+)?|[\da-f]{8}[\da-f-]*|\d+\.\d+[a-zµ]{0,2}|(?<=-)[b-df-hj-np-tv-xz2-9]{5})(?![\w.]|-\w)/,
    // Our end's port, and the numbers in a watch's URL.
    /:\d+(?=->)|(ersion|econds|[iI][dD])\W{1,3}\d+(?![\w.-])|&timeout=\w+/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

/** The verdicts that are kept hold no more characters than this. */
const MOST_KEPT = 2 << 20;

/** After this many different entries, a log's further ones are first held against the errors that it has shown. */
const MOST_IN_FULL = 20;

let search: { addresses: string; next: ReturnType<typeof clueSearch> } | undefined;
/** `ids` are those that the reading names. An entry with others in their place is another error. */
const verdicts = new Map<string, { reading: RecognizedError | undefined; ids: string[] }>();
let kept = 0;

/**
 * The errors in a workload's log that are about its apiserver, oldest first. Other services' errors are left out.
 * The log is as the kubelet sends it. `addresses` are the apiserver's, each as `host:port`.
 */
export function errorsInLog(log: string, addresses: readonly string[]): Occurrence[] {
  const known = addresses.join();
  if (search?.addresses !== known) search = { addresses: known, next: clueSearch(addresses) };
  const errors: Occurrence[] = [];
  const judged: (RecognizedError | undefined)[] = [];
  for (let at = search.next(log, 0); at >= 0; ) {
    const { text, stamp, to } = entryAround(log, at);
    const reading = TROUBLE.test(text) && verdictOn(text, addresses, judged);
    if (reading) errors.push({ ...reading, at: Date.parse(stamp ?? '') });
    at = search.next(log, to);
  }
  return errors;
}

function verdictOn(
  text: string,
  addresses: readonly string[],
  judged: (RecognizedError | undefined)[],
): RecognizedError | undefined {
  const key = `${addresses} ${text.replace(VARYING, '#')}`;
  const known = verdicts.get(key);
  if (known?.ids.every((id) => text.includes(id))) return known.reading;
  const alike = judged.length >= MOST_IN_FULL && sameError(plainText(text), judged.slice(-MOST_IN_FULL));
  if (alike) return alike;

  // A copy, because a piece of the log would keep all of it in memory.
  const reading = structuredClone(readEntry(text, addresses));
  judged.push(reading);
  const named = [reading?.quote, reading?.denials.map(({ user, need }) => [user, Object.values(need)])];
  kept += key.length;
  if (kept > MOST_KEPT) {
    verdicts.clear();
    kept = key.length;
  }
  verdicts.set(key, { reading, ids: named.join().match(VARYING) ?? [] });
  return reading;
}

/** A controller logs one error for each of its objects. Such entries have all the recognised words in common. */
function sameError(text: string, readings: (RecognizedError | undefined)[]): RecognizedError | undefined {
  const isDenial = text.includes(' cannot ');
  return readings.findLast(
    (one) =>
      one &&
      (!isDenial || one.denials.length > 0) &&
      one.quote.split(GAP).every((part) => text.includes(part)),
  );
}
