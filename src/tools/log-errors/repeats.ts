import { STAMP } from './text.ts';

/** What differs between the repeats of an error. None of it is part of a host. */
export const VARYING = new RegExp(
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

/** A word with a digit in it, or a hexadecimal one. */
const NUMBER = /\b(\w*\d\w*|[a-f]+)\b/g;
/** The lookahead leaves only one way to match, so that hostile text cannot stall a pattern. */
const ANY_WORD = '\\w+(?!\\w)';
/** A longer entry is not worth compiling. */
const LONGEST_REPEAT = 2000;

/**
 * Makes a sticky pattern for a whole line that repeats an entry of one line. It captures the kubelet's timestamp.
 * The line may differ in the entry's varying parts, except those that are among `ids`.
 */
export function repeatPattern(entry: string, ids: string[]): RegExp | undefined {
  if (entry.length > LONGEST_REPEAT || entry.includes('\n')) return undefined;
  let source = '';
  let copiedUpTo = 0;
  for (const { 0: part, index } of entry.matchAll(VARYING)) {
    if (ids.includes(part)) continue;
    source += escaped(entry.slice(copiedUpTo, index)) + escaped(part).replace(NUMBER, ANY_WORD);
    copiedUpTo = index + part.length;
  }
  source += escaped(entry.slice(copiedUpTo));
  return new RegExp(`${STAMP.source.slice(1)}${source}\\r?\\n`, 'y');
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
