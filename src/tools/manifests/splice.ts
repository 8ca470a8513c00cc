import { lineEnd } from '../../lib/yaml/leniency.ts';
import { entryOf, type YamlEntry, type YamlNode } from '../../lib/yaml/tree.ts';
import { asBlock, asFlow } from './block.ts';

/**
 * Changes to a list in YAML or JSON, as edits of the text itself. Printing a parsed file again would
 * change its layout, and risk its meaning; this way every other byte stays.
 */
export interface Edit {
  from: number;
  to: number;
  text: string;
}

/** A list under `key` of a mapping. Where it is absent, it is created before `sibling`. */
export interface ListPlace {
  text: string;
  map: YamlNode;
  key: string;
  sibling: string;
}

/** Left where a key held no list, so that removing kubereach's items can put back what its author wrote. */
const wasEmpty = (written: string): string => `# Without kubereach, this key is ${written || 'empty'}.`;
const WAS_EMPTY = /\r?\n *# Without kubereach, this key is empty\.|# Without kubereach, this key is (\S+)\./;
/** JSON has no comments, so there the spaces after the bracket say that the author wrote `[]`, or null. */
const MARKS = { list: ' ', null: '  ' };

export const insertAt = (at: number, text: string): Edit => ({ from: at, to: at, text });

export function applyEdits(text: string, edits: Edit[]): string {
  const parts: string[] = [];
  let position = 0;
  for (const edit of edits.toSorted((a, b) => a.from - b.from)) {
    parts.push(text.slice(position, edit.from), edit.text);
    position = edit.to;
  }
  return parts.join('') + text.slice(position);
}

/** Returns the edits that insert items at `index`, in the style of the surrounding text. An absent list is created. */
export function insertItems(place: ListPlace, index: number, items: object[]): Edit[] {
  const { text, map, key } = place;
  const list = entryOf(map, key)?.node;
  if (list?.items && list.flow) return [insertInFlow(text, list, index, items, map.flow ? MARKS.list : '')];
  if (!list?.items) return map.flow ? [createFlowList(place, items)] : createBlockList(place, items);
  const column = columnOf(text, list.start);
  const following = list.items[index];
  const at = following
    ? aboveComments(text, dashLine(text, following, column), column)
    : belowComments(text, lineEnd(text, list.end - 1), column);
  return [insertLines(text, at, asBlock(items, column))];
}

const siblingOf = ({ map, sibling }: ListPlace) => entryOf(map, sibling) ?? (map.entries?.[0] as YamlEntry);

/** Creates the list in a `{…}` mapping, where its key is absent, or holds `null` or nothing. */
function createFlowList(place: ListPlace, items: object[]): Edit {
  const { text, map, key } = place;
  const value = entryOf(map, key)?.node;
  const keyAt = siblingOf(place).key.start;
  if (!value) return insertAt(keyAt, `"${key}": ${asJson(text, keyAt, items)},${gapBefore(text, keyAt)}`);
  const json = `[${MARKS.null}${asFlow(items).slice(1)}`;
  if (value.start < value.end) return { from: value.start, to: value.end, text: json };
  return insertAt(text.indexOf(':', value.start) + 1, ` ${json}`);
}

/** Creates the list in a block mapping, indented as its sibling is. A key that held no list gets a note that says so. */
function createBlockList(place: ListPlace, items: object[]): Edit[] {
  const { text, map, key } = place;
  const { key: siblingKey, node: sibling } = siblingOf(place);
  const keyColumn = columnOf(text, siblingKey.start);
  const dashColumn = sibling.items && !sibling.flow ? columnOf(text, sibling.start) : keyColumn + 2;
  const block = asBlock(items, dashColumn);
  const value = entryOf(map, key)?.node;
  if (!value) {
    const at = aboveComments(text, lineStart(text, siblingKey.start), keyColumn);
    return [insertLines(text, at, `${' '.repeat(keyColumn)}${key}:\n${block}`)];
  }
  const { start: from, end: to } = value;
  const note = wasEmpty(text.slice(from, to));
  if (from < to) return [{ from, to, text: note }, insertLines(text, lineEnd(text, to), block)];
  return [insertLines(text, lineEnd(text, to), `${' '.repeat(dashColumn)}${note}\n${block}`)];
}

/** Returns the edits that remove one item. The only item takes its key with it, unless the author wrote that key. */
export function removeItem({ text, map, key }: ListPlace, index: number): Edit[] {
  const entry = entryOf(map, key) as YamlEntry;
  const { items = [], flow, start } = entry.node;
  if (flow) return [items.length > 1 ? removeFromFlow(items, index) : clearFlowList(text, map, entry)];
  const item = items[index] as YamlNode;
  const from = dashLine(text, item, columnOf(text, start));
  const to = lineEnd(text, item.end - 1);
  if (items.length > 1) return [removeLines(text, from, to)];
  const note = WAS_EMPTY.exec(text.slice(entry.key.end, from));
  if (note) {
    const at = entry.key.end + note.index;
    return [{ from: at, to: at + note[0].length, text: note[1] ?? '' }, removeLines(text, from, to)];
  }
  const keyLine = removeLines(text, lineStart(text, entry.key.start), lineEnd(text, entry.key.start));
  return keyLine.to === from ? [removeLines(text, keyLine.from, to)] : [keyLine, removeLines(text, from, to)];
}

/** Removes the only item of a `[…]` list, and restores what MARKS says the author wrote: `null`, `[]` or no key. */
function clearFlowList(text: string, map: YamlNode, entry: YamlEntry): Edit {
  const { start, end, items } = entry.node;
  if (map.flow && text.startsWith(MARKS.null, start + 1)) return { from: start, to: end, text: 'null' };
  if (!map.flow || text.startsWith(MARKS.list, start + 1))
    return { from: start + 1, to: end, text: text.slice(items?.[0]?.end, end).replace(/^\s*,/, '') };
  const entries = map.entries ?? [];
  const spans = entries.map(({ key, node }) => ({ start: key.start, end: node.end }));
  return removeFromFlow(spans, entries.indexOf(entry));
}

/** Puts whole lines at the start of a line, with the file's own line breaks. The file ends as it did. */
export function insertLines(text: string, at: number, lines: string): Edit {
  const added = at === 0 || text[at - 1] === '\n' ? lines : `\n${lines.slice(0, -1)}`;
  const isCrLf = text[text.lastIndexOf('\n', Math.max(at, text.indexOf('\n'))) - 1] === '\r';
  return insertAt(at, isCrLf ? added.replaceAll('\n', '\r\n') : added);
}

function removeLines(text: string, from: number, to: number): Edit {
  const lineBreak = text[to - 1] === '\n' ? 0 : text[from - 2] === '\r' ? 2 : 1;
  return { from: from - lineBreak, to, text: '' };
}

/** Inserts items in a `[…]` list, laid out as their neighbour is. `mark` goes after the bracket of a list that was empty. */
function insertInFlow(text: string, list: YamlNode, index: number, items: object[], mark: string): Edit {
  const following = list.items?.[index];
  const neighbour = following ?? list.items?.at(-1);
  if (!neighbour) return insertAt(list.start + 1, mark + items.map((item) => asFlow(item)).join(', '));
  const separator = `,${gapBefore(text, neighbour.start)}`;
  const joined = items.map((item) => asJson(text, neighbour.start, item)).join(separator);
  return following
    ? insertAt(neighbour.start, joined + separator)
    : insertAt(neighbour.end, separator + joined);
}

/** Removes one of several, and a comma. */
function removeFromFlow(spans: { start: number; end: number }[], index: number): Edit {
  const { start = 0, end = 0 } = spans[index] ?? {};
  const following = spans[index + 1];
  if (following) return { from: start, to: following.start, text: '' };
  return { from: spans[index - 1]?.end ?? start, to: end, text: '' };
}

/** The white space that sets a flow item apart: its own line, or one space. */
function gapBefore(text: string, at: number): string {
  let start = at;
  while (text[start - 1] === ' ' || text[start - 1] === '\t') start--;
  if (text[start - 1] !== '\n') return ' ';
  return text.slice(text[start - 2] === '\r' ? start - 2 : start - 1, at);
}

function asJson(text: string, beside: number, value: object): string {
  const gap = gapBefore(text, beside);
  return gap === ' ' ? asFlow(value) : asFlow(value, 2).replaceAll('\n', gap);
}

/** The start of the line that has an item's dash. The item itself may begin further down. */
function dashLine(text: string, item: YamlNode, column: number): number {
  const dash = `${' '.repeat(column)}-`;
  let start = lineStart(text, item.start);
  while (start > 0 && !text.startsWith(dash, start)) start = lineStart(text, start - 1);
  return start;
}

/** Moves an insertion point above the comments before it, which belong to what follows. Deeper lines may be a string's. */
function aboveComments(text: string, at: number, column: number): number {
  let start = at;
  while (start > 0) {
    const previous = lineStart(text, start - 1);
    const indent = commentIndent(text.slice(previous, start));
    if (indent < 0 || indent > column) break;
    start = previous;
  }
  return start;
}

/** Moves an insertion point below the comments that are deeper than a list's dashes, which belong to the item above. */
function belowComments(text: string, at: number, column: number): number {
  let end = at;
  while (commentIndent(text.slice(end, lineEnd(text, end))) > column) end = lineEnd(text, end);
  return end;
}

function commentIndent(line: string): number {
  return /^ *(?=#)/.exec(line)?.[0].length ?? -1;
}

function lineStart(text: string, at: number): number {
  return at <= 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1;
}

export function columnOf(text: string, at: number): number {
  return at - lineStart(text, at);
}
