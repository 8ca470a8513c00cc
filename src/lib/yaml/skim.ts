// Finds the objects in a large text by its look, without parsing it.
import { lineEnd } from './leniency.ts';

export interface ItemSpans {
  /** Where each item starts and ends. In block style that takes in its dash, so it reads as a list of one. */
  spans: [number, number][];
  /** A list of one `0`, written so that it can stand in the items' place. */
  standIn: string;
}

/** Where the `items` of a List seem to be, as kubectl prints one. The caller must see that the parts parse. */
export function findItems(text: string): ItemSpans | undefined {
  const found = /^\s*\{/.test(text) ? inJson(text) : inBlock(text);
  return found?.spans.length ? found : undefined;
}

function inJson(text: string): ItemSpans | undefined {
  const key = /"items":\s*\[/.exec(text);
  return key ? { spans: objectsFrom(text, key.index + key[0].length, ','), standIn: '0' } : undefined;
}

/** Finds the items under a top-level `items:` key in block style. Each runs from its dash to the next line as shallow. */
function inBlock(text: string): ItemSpans | undefined {
  const key = /^items:\s*\n( *)-\s/m.exec(text);
  if (!key) return undefined;
  const indent = key[1] ?? '';
  // A line that is no deeper than the dashes, and is neither blank nor a comment.
  const outer = new RegExp(`^ {0,${indent.length}}[^\\s#]`, 'gm');
  const isItem = (at: number): boolean => text.slice(at, at + indent.length + 2).trimEnd() === `${indent}-`;
  const spans: ItemSpans['spans'] = [];
  for (let at = key.index + key[0].length - indent.length - 2; isItem(at); ) {
    outer.lastIndex = lineEnd(text, at);
    const end = outer.exec(text)?.index ?? text.length;
    spans.push([at, end]);
    at = end;
  }
  return { spans, standIn: `${indent}- 0\n` };
}

/**
 * kubectl also takes JSON objects one after another, as jq prints them. YAML needs a marker before each.
 * Anything else is left as it is, and objects that began on a line of their own keep their line numbers.
 */
export function separateJsonStream(text: string): string {
  const spans = objectsFrom(text, 0, '');
  const last = spans.at(-1)?.[1] ?? 0;
  if (spans.length < 2 || nextWord(text, last) < text.length) return text;
  const objects = spans.map(([start, end], index) => {
    const breaks = text.slice(spans[index - 1]?.[1], start).replace(/[^\r\n]/g, '');
    return `${breaks || (index > 0 ? '\n' : '')}--- ${text.slice(start, end)}`;
  });
  return objects.join('') + text.slice(last);
}

/** The JSON objects that follow one another from a place on, with `separator` between them. */
function objectsFrom(text: string, from: number, separator: string): ItemSpans['spans'] {
  const spans: ItemSpans['spans'] = [];
  for (let at = nextWord(text, from); text[at] === '{'; at = nextWord(text, at + separator.length)) {
    const end = endOfObject(text, at);
    if (end === undefined) return [];
    spans.push([at, end]);
    at = nextWord(text, end);
    if (!text.startsWith(separator, at)) break;
  }
  return spans;
}

function nextWord(text: string, from: number): number {
  const word = /\S/g;
  word.lastIndex = from;
  return word.exec(text)?.index ?? text.length;
}

/** Finds the offset just past the JSON object that opens at `start`, or undefined if it never closes. */
function endOfObject(text: string, start: number): number | undefined {
  let depth = 0;
  let inString = false;
  for (let at = start; at < text.length; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === '\\' ? 1 : 0;
    else if (character === '{') depth++;
    else if (character === '}' && --depth === 0) return at + 1;
  }
  return undefined;
}
