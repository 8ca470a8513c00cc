import { type Event, parseEvents, YAMLException } from 'js-yaml';
import { lineCounter, YamlError } from './error.ts';
import { toStandardYaml } from './leniency.ts';

/** Real manifests stay far below these. The apiserver takes no object of more than 3 MiB. */
export const DEPTH_LIMIT = 500;
const ENTRY_LIMIT = 500_000;

export const TOO_DEEP = `it is nested deeper than the limit of ${DEPTH_LIMIT} levels`;

/** What is wrong with a line, where the parser's own words would not lead anyone to it. */
const BY_LINE: [RegExp, string][] = [
  [/^ *\t/, 'Tabs are not allowed as indentation'],
  [/^```/, 'it is a Markdown code fence'],
  [/^\s*\/\//, 'a comment must start with #, not //'],
  [/^[^"'[{]*: [^"'[{]*:\s/, 'a value that holds a colon and a space must be in quotes'],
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

/** Whether a text has too many entries to parse in bounded memory. It counts brackets, colons, dashes and commas. */
export function isTooLarge(text: string): boolean {
  if (text.length <= ENTRY_LIMIT) return false;
  const mark = /[[{]|[:?-]\s|,(?!\s*"[^"\n]{0,200}":\s)/g;
  let count = 0;
  while (count <= ENTRY_LIMIT && mark.test(text)) count++;
  return count > ENTRY_LIMIT;
}

/** Runs js-yaml's parser, and turns its error into a `YamlError`, which never quotes the file. */
function eventsOf(text: string, firstLine: number): Event[] {
  try {
    // The library counts scalars and keys as levels too.
    return parseEvents(text, { maxDepth: DEPTH_LIMIT + 3 });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const { position = 0, column = 0 } = error.mark ?? {};
    // A comment above a JSON object reads as a plain value, which fails only further down.
    const start = /^\s*(?=\/\/)/.exec(text)?.[0].length ?? position - column;
    const problem = describe(error.reason, text.slice(start, position + 3));
    throw new YamlError(lineCounter(text, firstLine)(start), problem);
  }
}

function describe(reason: string, line: string): string {
  if (reason.includes('maxDepth')) return TOO_DEEP;
  // Where it does close, the standard form has fixed its indentation.
  if (reason === 'deficient indentation') return 'a quote or bracket above this line is never closed';
  // After a colon or in quotes, the library repeats a part of the source.
  return BY_LINE.find(([mark]) => mark.test(line))?.[1] ?? reason.replace(/(: | ").*/s, '');
}
