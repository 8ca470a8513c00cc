import { lineCounter, YamlError } from '../lib/yaml/error.ts';
import { type Span, splitDocuments } from '../lib/yaml/read.ts';
import { findItems, type ItemSpans } from '../lib/yaml/skim.ts';
import { isTooLarge, parseSyntax } from '../lib/yaml/syntax.ts';
import { NO_ANCHOR, parseTree } from '../lib/yaml/tree.ts';

const PART_LIMIT = 200_000;

/** A document, or an item of a List. */
export interface Part extends Span {
  listKind?: string;
}

/** Cuts a file into documents and List items, so that only one at a time is held parsed. Throws `YamlError`. */
export function partsOf(file: string, keepsCrds: boolean): Part[] {
  const parts: Part[] = [];
  for (const span of splitDocuments(file)) {
    const text = file.slice(span.start, span.end);
    if (!keepsCrds && isCrd(text)) {
      // CRDs are most of many installs, so for a command that has no use for them, only their syntax is checked.
      parseSyntax(text, span.firstLine);
      continue;
    }
    for (const part of itemsOf(text, span) ?? [span]) parts.push(part);
    if (parts.length > PART_LIMIT) throw tooMany(span);
  }
  return parts;
}

function tooMany({ firstLine }: Span): YamlError {
  return new YamlError(firstLine, `the file has more than the limit of ${PART_LIMIT} objects`);
}

/** Whether a document's only top-level `kind:` line names a CustomResourceDefinition. */
function isCrd(text: string): boolean {
  const kindLines = text.match(/^kind:.*/gm);
  return kindLines?.length === 1 && /^kind: +["']?CustomResourceDefinition\b/.test(kindLines[0]);
}

/**
 * Cuts a List into its items, since it may hold a whole cluster. Returns undefined if the document must be read
 * whole: it is no List, or its items do not parse alone. Throws a `YamlError` if it is too large for that.
 */
function itemsOf(text: string, document: Span): Part[] | undefined {
  const found = findItems(text);
  if (!found) return undefined;
  if (found.spans.length > PART_LIMIT) throw tooMany(document);
  const lineAt = lineCounter(text, document.firstLine);
  try {
    const listKind = confirmedListKind(text, found, document.firstLine);
    if (!listKind) return undefined;
    return found.spans.map(([start, end]) => {
      const firstLine = lineAt(start);
      // This throws if the item does not parse alone.
      parseTree(text.slice(start, end), firstLine);
      return { start: document.start + start, end: document.start + end, firstLine, listKind };
    });
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    // An alias may refer to an anchor in another item, so the List may still parse as a whole.
    if (error.problem === NO_ANCHOR) return undefined;
    // Reading it whole would report only its size, and hide this mistake.
    if (isTooLarge(text)) throw error;
    return undefined;
  }
}

/**
 * Checks what `findItems` guessed, by parsing the document with `[0]` in place of the items. Returns the List's kind,
 * such as `PodList`, or undefined if the guess was wrong.
 */
function confirmedListKind(
  text: string,
  { spans, standIn }: ItemSpans,
  firstLine: number,
): string | undefined {
  const beforeItems = text.slice(0, spans[0]?.[0]);
  const afterItems = text.slice(spans.at(-1)?.[1]);
  const tree = parseTree(beforeItems + standIn + afterItems, firstLine);
  const { kind, items } = Object(tree?.value);
  return String(kind).endsWith('List') && JSON.stringify(items) === '[0]' ? kind : undefined;
}
