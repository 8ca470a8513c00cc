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
  if (!list?.items) return map.flow ? [createFlowList(place, items)] : createBlockList(place, items);
  if (!list.flow) return [insertInBlock(text, list, index, items)];
  const emptyListMark = map.flow ? MARKS.list : '';
  return [insertInFlow(text, list, index, items, emptyListMark)];
}

/** Inserts items in a list of dashes, so that each comment stays with the item that it is about. */
function insertInBlock(text: string, list: YamlNode, index: number, items: object[]): Edit {
  const column = columnOf(text, list.start);
  const following = list.items?.[index];
  const at = following
    ? aboveComments(text, dashLine(text, following, column), column)
    : belowComments(text, lineEnd(text, list.end - 1), column);
  return insertLines(text, at, asBlock(items, column));
}

/** Whether a key has nothing after it, not even `null`. */
const isBlank = (value: YamlNode): boolean => value.start >= value.end;

/** Finds the entry that a new list goes before: the sibling, or else the mapping's first. */
const siblingOf = ({ map, sibling }: ListPlace) => entryOf(map, sibling) ?? (map.entries?.[0] as YamlEntry);

/** Creates the list in a `{…}` mapping, where its key is absent, or holds `null` or nothing. */
function createFlowList(place: ListPlace, items: object[]): Edit {
  const { text, map, key } = place;
  const value = entryOf(map, key)?.node;
  if (!value) {
    const at = siblingOf(place).key.start;
    return insertAt(at, `"${key}": ${asJson(text, at, items)},${gapBefore(text, at)}`);
  }
  const markedList = asFlow(items).replace('[', `[${MARKS.null}`);
  if (!isBlank(value)) return { from: value.start, to: value.end, text: markedList };
  const afterColon = text.indexOf(':', value.start) + 1;
  return insertAt(afterColon, ` ${markedList}`);
}

/** Creates the list in a block mapping, indented as its sibling is. A key that held no list gets a note that says so. */
function createBlockList(place: ListPlace, items: object[]): Edit[] {
  const { text, map, key } = place;
  const { key: siblingKey, node: sibling } = siblingOf(place);
  const keyColumn = columnOf(text, siblingKey.start);
  const siblingHasDashes = sibling.items && !sibling.flow;
  const dashColumn = siblingHasDashes ? columnOf(text, sibling.start) : keyColumn + 2;
  const block = asBlock(items, dashColumn);
  const value = entryOf(map, key)?.node;
  if (!value) {
    const at = aboveComments(text, lineStart(text, siblingKey.start), keyColumn);
    return [insertLines(text, at, `${' '.repeat(keyColumn)}${key}:\n${block}`)];
  }
  const note = wasEmpty(text.slice(value.start, value.end));
  const nextLine = lineEnd(text, value.end);
  if (isBlank(value)) return [insertLines(text, nextLine, `${' '.repeat(dashColumn)}${note}\n${block}`)];
  // The note takes the place of a written value, such as `null` or `~`.
  return [{ from: value.start, to: value.end, text: note }, insertLines(text, nextLine, block)];
}

/** Returns the edits that remove one item. The only item takes its key with it, unless the author wrote that key. */
export function removeItem({ text, map, key }: ListPlace, index: number): Edit[] {
  const entry = entryOf(map, key) as YamlEntry;
  const { items = [], flow, start } = entry.node;
  const isOnlyItem = items.length <= 1;
  if (flow) return [isOnlyItem ? clearFlowList(text, map, entry) : removeFromFlow(items, index)];
  const item = items[index] as YamlNode;
  const from = dashLine(text, item, columnOf(text, start));
  const to = lineEnd(text, item.end - 1);
  return isOnlyItem ? clearBlockList(text, entry.key, from, to) : [removeLines(text, from, to)];
}

/** Removes the lines of a list's only item. Its key goes too, unless a `wasEmpty` note says that the author wrote it. */
function clearBlockList(text: string, key: YamlNode, from: number, to: number): Edit[] {
  const removeItemLines = removeLines(text, from, to);
  const note = WAS_EMPTY.exec(text.slice(key.end, from));
  if (note) {
    const [noteText, originalValue = ''] = note;
    const noteStart = key.end + note.index;
    return [{ from: noteStart, to: noteStart + noteText.length, text: originalValue }, removeItemLines];
  }
  const removeKeyLine = removeLines(text, lineStart(text, key.start), lineEnd(text, key.start));
  // Adjacent lines go in one edit, since at the end of a file two edits would both take the line break between them.
  if (removeKeyLine.to === from) return [removeLines(text, removeKeyLine.from, to)];
  return [removeKeyLine, removeItemLines];
}

/** Removes the only item of a `[…]` list, and restores what MARKS says the author wrote: `null`, `[]` or no key. */
function clearFlowList(text: string, map: YamlNode, entry: YamlEntry): Edit {
  const { start, end, items } = entry.node;
  const afterBracket = start + 1;
  const wasNull = map.flow && text.startsWith(MARKS.null, afterBracket);
  if (wasNull) return { from: start, to: end, text: 'null' };
  // In a block mapping kubereach never creates a `[…]` list, so there the author wrote it.
  const wasEmptyList = !map.flow || text.startsWith(MARKS.list, afterBracket);
  if (wasEmptyList) {
    const afterItem = text.slice(items?.[0]?.end, end);
    return { from: afterBracket, to: end, text: afterItem.replace(/^\s*,/, '') };
  }
  const entries = map.entries ?? [];
  const spans = entries.map(({ key, node }) => ({ start: key.start, end: node.end }));
  return removeFromFlow(spans, entries.indexOf(entry));
}

/** Puts whole lines at the start of a line, with the file's own line breaks. The file ends as it did. */
export function insertLines(text: string, at: number, lines: string): Edit {
  const isLineStart = at === 0 || text[at - 1] === '\n';
  // After a last line that has no line break, the break moves from the end of the new lines to their start.
  const added = isLineStart ? lines : `\n${lines.slice(0, -1)}`;
  return insertAt(at, usesCrLf(text, at) ? added.replaceAll('\n', '\r\n') : added);
}

/** Whether the last line break up to a place is CRLF. On the first line, the break that ends it decides. */
function usesCrLf(text: string, at: number): boolean {
  const firstBreak = text.indexOf('\n');
  const nearestBreak = text.lastIndexOf('\n', Math.max(at, firstBreak));
  return text[nearestBreak - 1] === '\r';
}

/** Removes whole lines. If they end the file with no line break, the break before them goes, so the file ends as it did. */
function removeLines(text: string, from: number, to: number): Edit {
  if (text[to - 1] === '\n') return { from, to, text: '' };
  const breakLength = text[from - 2] === '\r' ? 2 : 1;
  return { from: from - breakLength, to, text: '' };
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

/** Removes one of several items in `[…]` or `{…}`, with the comma after it. The last item takes the comma before it. */
function removeFromFlow(spans: { start: number; end: number }[], index: number): Edit {
  const { start = 0, end = 0 } = spans[index] ?? {};
  const following = spans[index + 1];
  if (following) return { from: start, to: following.start, text: '' };
  return { from: spans[index - 1]?.end ?? start, to: end, text: '' };
}

/** Gives the white space that sets a flow item apart: a line break and its indent if it starts a line, or else one space. */
function gapBefore(text: string, at: number): string {
  let indentStart = at;
  while (text[indentStart - 1] === ' ' || text[indentStart - 1] === '\t') indentStart--;
  const startsLine = text[indentStart - 1] === '\n';
  if (!startsLine) return ' ';
  const lineBreak = text[indentStart - 2] === '\r' ? '\r\n' : '\n';
  return lineBreak + text.slice(indentStart, at);
}

/** Writes a value as JSON that is laid out like the item at `beside`: indented if that starts a line, or else on one line. */
function asJson(text: string, beside: number, value: object): string {
  const gap = gapBefore(text, beside);
  return gap === ' ' ? asFlow(value) : asFlow(value, 2).replaceAll('\n', gap);
}

/** Finds the start of the line that has an item's dash. The item itself may begin further down. */
function dashLine(text: string, item: YamlNode, column: number): number {
  const dash = `${' '.repeat(column)}-`;
  let start = lineStart(text, item.start);
  while (start > 0 && !text.startsWith(dash, start)) start = lineStart(text, start - 1);
  return start;
}

/**
 * Moves an insertion point above the comments before it, which belong to what follows.
 * It stops at a `#` that is deeper than `column`, since that line may be part of a multi-line string.
 */
function aboveComments(text: string, at: number, column: number): number {
  let start = at;
  while (start > 0) {
    const previous = lineStart(text, start - 1);
    const indent = commentIndent(text.slice(previous, start));
    const isComment = indent >= 0;
    if (!isComment || indent > column) break;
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

/** Counts the spaces before a comment line's `#`. Gives -1 for any other line. */
function commentIndent(line: string): number {
  return /^ *(?=#)/.exec(line)?.[0].length ?? -1;
}

function lineStart(text: string, at: number): number {
  return at <= 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1;
}

export function columnOf(text: string, at: number): number {
  return at - lineStart(text, at);
}
