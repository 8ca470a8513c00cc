import { lineCounter, YamlError } from '../lib/yaml/error.ts';
import { type Span, splitDocuments } from '../lib/yaml/read.ts';
import { findItems } from '../lib/yaml/skim.ts';
import { isTooLarge, parseSyntax } from '../lib/yaml/syntax.ts';
import { NO_ANCHOR, parseTree } from '../lib/yaml/tree.ts';

const PART_LIMIT = 200_000;

/** A document, or an item of a List. */
export interface Part extends Span {
  listKind?: string;
}

/** Cuts a file into documents and List items, so that only one at a time is held parsed. Throws `YamlError`. */
export function partsOf(file: string): Part[] {
  const parts: Part[] = [];
  for (const span of splitDocuments(file)) {
    const text = file.slice(span.start, span.end);
    if (isCrd(text)) parseSyntax(text, span.firstLine);
    else for (const part of itemsOf(text, span) ?? [span]) parts.push(part);
    if (parts.length > PART_LIMIT) throw tooMany(span);
  }
  return parts;
}

function tooMany({ firstLine }: Span): YamlError {
  return new YamlError(firstLine, `the file has more than the limit of ${PART_LIMIT} objects`);
}

/** CRDs are most of many installs, and have no bearing on API access. Only their syntax is checked. */
function isCrd(text: string): boolean {
  const kinds = text.match(/^kind:.*/gm);
  return kinds?.length === 1 && /^kind: +["']?CustomResourceDefinition\b/.test(kinds[0]);
}

/**
 * Cuts a List into its items, since it may hold a whole cluster. Returns undefined if the document must be read
 * whole: it is no List, or its items do not parse alone. Throws a `YamlError` if it is too large for that.
 */
function itemsOf(text: string, document: Span): Part[] | undefined {
  const found = findItems(text);
  if (!found) return undefined;
  const { spans, standIn } = found;
  if (spans.length > PART_LIMIT) throw tooMany(document);
  const lineAt = lineCounter(text, document.firstLine);
  try {
    // `findItems` only guesses. To confirm the guess, parse the document with `[0]` in place of its items.
    const around = text.slice(0, spans[0]?.[0]) + standIn + text.slice(spans.at(-1)?.[1]);
    const { kind, items } = Object(parseTree(around, document.firstLine)?.value);
    if (!String(kind).endsWith('List') || JSON.stringify(items) !== '[0]') return undefined;
    return spans.map(([start, end]) => {
      const firstLine = lineAt(start);
      parseTree(text.slice(start, end), firstLine);
      return { start: document.start + start, end: document.start + end, firstLine, listKind: kind };
    });
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    // An alias may refer to another item. Any other mistake would be hidden behind the error for the size limit.
    if (error.problem === NO_ANCHOR || !isTooLarge(text)) return undefined;
    throw error;
  }
}
