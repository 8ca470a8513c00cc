import { type Event, parseEvents, type ScalarEvent, YAMLException } from 'js-yaml';
import { lineCounter, YamlError } from './error.ts';
import { toStandardYaml } from './leniency.ts';

/** Real manifests stay far below these. The apiserver takes no object of more than 3 MiB. */
export const DEPTH_LIMIT = 500;
const ENTRY_LIMIT = 500_000;

export const TOO_DEEP = `it is nested deeper than the limit of ${DEPTH_LIMIT} levels`;
export const TOO_MANY_PIECES = `this value has more than the limit of ${ENTRY_LIMIT} lines and escapes`;

/** What is wrong with a line, where the parser's own words would not lead anyone to it. */
const BY_LINE: [RegExp, string][] = [
  [/^ *\t/, 'Tabs are not allowed as indentation'],
  [/^```/, 'it is a Markdown code fence'],
  [/^\s*\/\//, 'a comment must start with #, not //'],
  [/^[^"'[{]*: [^"'[{]*:\s/, 'a value that holds a colon and a space must be in quotes'],
  [/\{\{/, 'it has {{; if this is a template, render it first'],
];

/**
 * Parses one document into events, without the cost of making its value. Text that only Kubernetes would accept is
 * first rewritten as standard YAML; `source` is the text that the events refer to. Throws `YamlError`.
 */
export function parseSyntax(text: string, firstLine: number): { source: string; events: Event[] } {
  if (isTooLarge(text))
    throw new YamlError(firstLine, `this document has more than the limit of ${ENTRY_LIMIT} keys and items`);
  try {
    return { source: text, events: eventsOf(text, firstLine) };
  } catch (error) {
    const source = toStandardYaml(text);
    if (source === text) throw error;
    return { source, events: eventsOf(source, firstLine) };
  }
}

/** Whether a text has too many keys and items to parse in bounded memory. They are estimated from its punctuation. */
export function isTooLarge(text: string): boolean {
  // A comma before a JSON key, as in `, "name": `, is left out, because the key's colon is counted.
  return hasMoreThan(ENTRY_LIMIT, /[[{]|[:?-]\s|,(?!\s*"[^"\n]{0,200}":\s)/g, text);
}

/** Whether a value is too costly to decode, since js-yaml builds it from a piece for each line and each escape. */
export function hasTooManyPieces(source: string, { valueStart, valueEnd }: ScalarEvent): boolean {
  const isLong = valueEnd - valueStart > ENTRY_LIMIT;
  return isLong && hasMoreThan(ENTRY_LIMIT, /\n|\\.|''/g, source.slice(valueStart, valueEnd));
}

/** Whether a global pattern matches more often than the limit. It stops counting there. */
function hasMoreThan(limit: number, pattern: RegExp, text: string): boolean {
  if (text.length <= limit) return false;
  let count = 0;
  while (count <= limit && pattern.test(text)) count++;
  return count > limit;
}

/** Runs js-yaml's parser, and turns its error into a `YamlError`, which never quotes the file. */
function eventsOf(text: string, firstLine: number): Event[] {
  try {
    // The library counts scalars and keys as levels too.
    return parseEvents(text, { maxDepth: DEPTH_LIMIT + 3 });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw toYamlError(error, text, firstLine);
  }
}

function toYamlError({ mark, reason }: YAMLException, text: string, firstLine: number): YamlError {
  const { position = 0, column = 0 } = mark ?? {};
  // A `//` comment at the top is blamed first, because the parser reads it as a value and fails only further down.
  const startsWithSlashes = /^\s*\/\//.test(text);
  const blamedStart = startsWithSlashes ? text.indexOf('//') : position - column;
  // The patterns in `BY_LINE` look up to three characters past the error.
  const blamedText = text.slice(blamedStart, position + 3);
  const lineAt = lineCounter(text, firstLine);
  return new YamlError(lineAt(blamedStart), describeProblem(reason, blamedText));
}

/** Turns js-yaml's reason for refusing a line into words that say what to correct. */
function describeProblem(reason: string, line: string): string {
  if (reason.includes('maxDepth')) return TOO_DEEP;
  // `toStandardYaml` indents every quote or bracket that closes, so only an unclosed one still causes this.
  if (reason === 'deficient indentation') return 'a quote or bracket above this line is never closed';
  const hint = BY_LINE.find(([pattern]) => pattern.test(line));
  if (hint) return hint[1];
  // The reason is cut at its first colon or quote, because what follows repeats the file, which may hold secrets.
  return reason.replace(/(: | ").*/s, '');
}
