// Finds the objects in a large text by its look, without parsing it.
import { lineEnd } from './leniency.ts';

export interface ItemSpans {
  /** Where each item starts and ends. In block style that takes in its dash, so it reads as a list of one. */
  spans: [number, number][];
  /** A list of one `0`, written so that it can stand in the items' place. */
  standIn: string;
}

/** Guesses where the `items` of a List are, as kubectl prints one. The caller must check that the parts parse. */
export function findItems(text: string): ItemSpans | undefined {
  const isJson = /^\s*\{/.test(text);
  const found = isJson ? findJsonItems(text) : findBlockItems(text);
  return found && found.spans.length > 0 ? found : undefined;
}

function findJsonItems(text: string): ItemSpans | undefined {
  const opening = /"items":\s*\[/.exec(text);
  if (!opening) return undefined;
  const afterBracket = opening.index + opening[0].length;
  return { spans: objectsFrom(text, afterBracket, ','), standIn: '0' };
}

/** Finds the items under a top-level `items:` key in block style. Each runs from its dash to the next line as shallow. */
function findBlockItems(text: string): ItemSpans | undefined {
  const key = /^items:\s*\n(?=( *)-\s)/m.exec(text);
  if (!key) return undefined;
  const indent = key[1] ?? '';
  const dash = `${indent}-`;
  const startsItem = (at: number): boolean => text.slice(at, at + dash.length + 1).trimEnd() === dash;
  // This matches a line that is no deeper than the dashes, and is neither blank nor a comment.
  const shallowLine = new RegExp(`^ {0,${indent.length}}[^\\s#]`, 'gm');
  const spans: ItemSpans['spans'] = [];
  let start = key.index + key[0].length;
  while (startsItem(start)) {
    shallowLine.lastIndex = lineEnd(text, start);
    const end = shallowLine.exec(text)?.index ?? text.length;
    spans.push([start, end]);
    start = end;
  }
  return { spans, standIn: `${dash} 0\n` };
}

/**
 * Puts `---` before each of several JSON objects in a row, as jq prints them, since kubectl accepts those and YAML
 * does not. Objects that began on a line of their own keep their line numbers. Any other text is returned unchanged.
 */
export function separateJsonStream(text: string): string {
  const spans = objectsFrom(text, 0, '');
  const endOfLast = spans.at(-1)?.[1] ?? 0;
  const hasOnlyObjects = skipSpace(text, endOfLast) === text.length;
  if (spans.length < 2 || !hasOnlyObjects) return text;
  const documents = spans.map(([start, end], index) => {
    const endOfPrevious = spans[index - 1]?.[1] ?? 0;
    const lineBreaks = text.slice(endOfPrevious, start).replace(/[^\r\n]/g, '');
    const sharesLineWithPrevious = index > 0 && lineBreaks === '';
    return `${sharesLineWithPrevious ? '\n' : lineBreaks}--- ${text.slice(start, end)}`;
  });
  return documents.join('') + text.slice(endOfLast);
}

/** Finds the JSON objects that follow one another with `separator` between them. Returns none if one never closes. */
function objectsFrom(text: string, from: number, separator: string): ItemSpans['spans'] {
  const spans: ItemSpans['spans'] = [];
  let start = skipSpace(text, from);
  while (text[start] === '{') {
    const end = endOfObject(text, start);
    if (end === undefined) return [];
    spans.push([start, end]);
    const separatorAt = skipSpace(text, end);
    if (!text.startsWith(separator, separatorAt)) break;
    start = skipSpace(text, separatorAt + separator.length);
  }
  return spans;
}

function skipSpace(text: string, from: number): number {
  const nonSpace = /\S/g;
  nonSpace.lastIndex = from;
  return nonSpace.exec(text)?.index ?? text.length;
}

/** Finds the offset just past the JSON object that opens at `start`, or undefined if it never closes. */
function endOfObject(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) {
      // Skip the character after a backslash, since it may be a quote.
      if (character === '\\') at++;
    } else if (character === '{') depth++;
    else if (character === '}') {
      depth--;
      if (depth === 0) return at + 1;
    }
  }
  return undefined;
}
