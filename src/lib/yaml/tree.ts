import {
  COLLECTION_STYLE,
  EVENT_ID,
  type Event,
  getScalarValue,
  type MappingEvent,
  SCALAR_STYLE,
  type ScalarEvent,
  type SequenceEvent,
} from 'js-yaml';
import { lineCounter, nonBreakingSpace, YamlError } from './error.ts';
import { originalOffsets } from './leniency.ts';
import { resolvePlain, resolveTagged } from './scalar.ts';
import { DEPTH_LIMIT, parseSyntax, TOO_DEEP } from './syntax.ts';

/** Real manifests stay far below this. */
const EXPANSION_LIMIT = 50;

const TOO_FAR = `its aliases expand too far: the limit is ${EXPANSION_LIMIT} times the document`;
export const NO_ANCHOR =
  'a value that starts with * is an alias, but this one has no anchor; put it in quotes';

/** A value, and how and where it is written. An empty value starts and ends where what came before it ends. */
export interface YamlNode {
  value: unknown;
  start: number;
  end: number;
  line: number;
  /** How many levels of lists and mappings the value has. */
  depth: number;
  /** About how long the value is with its aliases written out. */
  size: number;
  /** A collection in brackets or braces. */
  flow?: boolean;
  items?: YamlNode[];
  entries?: YamlEntry[];
  /** For an alias, the node that has its anchor. */
  target?: YamlNode;
}

export interface YamlEntry {
  key: YamlNode;
  node: YamlNode;
}

/** A tree is many times the size of its text, so callers keep the text and ask again. Only the latest is held. */
const latest: { text?: string; firstLine?: number; tree?: YamlNode } = {};

/** Parses one document as Kubernetes does. Returns undefined if it holds only comments, and throws `YamlError`. */
export function parseTree(text: string, firstLine = 1): YamlNode | undefined {
  if (latest.text === text && latest.firstLine === firstLine) return latest.tree;
  latest.text = latest.tree = undefined;
  try {
    return Object.assign(latest, { text, firstLine, tree: compose(text, firstLine) }).tree;
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw nonBreakingSpace(text, firstLine) ?? error;
  }
}

/** Finds the offset just past a flow collection's closing bracket, skipping any comments after its last value. */
function pastClosingBracket(source: string, from: number): number {
  const commentOrBracket = /#.*|[\]}]/g;
  commentOrBracket.lastIndex = from;
  while (commentOrBracket.exec(source)?.[0].startsWith('#'));
  return commentOrBracket.lastIndex;
}

/** Makes nodes of the parser's events. The library's own values follow the standard, where Kubernetes does not. */
function compose(text: string, firstLine: number): YamlNode | undefined {
  const { source, events } = parseSyntax(text, firstLine);
  const place = source === text ? (at: number) => at : originalOffsets(source, text);
  const lineAt = lineCounter(source, firstLine);
  // An anchor has no node until its collection closes.
  const anchors = new Map<string, YamlNode | undefined>();
  let offset = 0;
  let aliased = 0;
  // Last first, so that each is let go of as it is used. The first only opens the document.
  return events.reverse().pop() && next();

  /** Builds the node that the next event starts, and records its anchor for later aliases. */
  function next(): YamlNode {
    const event = events.pop() as Extract<Event, { anchorStart: number }>;
    const anchor = event.anchorStart < 0 ? '' : source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) return alias(anchor, event.anchorStart - 1, event.anchorEnd);
    if (anchor) anchors.set(anchor, undefined);
    const node = event.type === EVENT_ID.SCALAR ? scalar(event) : collection(event);
    if (anchor && !anchors.get(anchor)) anchors.set(anchor, node);
    return node;
  }

  function nodeAt(value: unknown, start: number, end: number): YamlNode {
    offset = end;
    const line = lineAt(start);
    return { value, start: place(start), end: place(end), line, depth: 0, size: end - start + 1 };
  }

  /** Builds a scalar's node. Its range includes its quotes, so that an edit can replace it whole. */
  function scalar(event: ScalarEvent): YamlNode {
    const { style, valueStart, valueEnd, tagStart, tagEnd, anchorEnd } = event;
    const text = getScalarValue(source, event);
    const untagged = style === SCALAR_STYLE.PLAIN ? resolvePlain(text) : text;
    const value = tagStart < 0 ? untagged : resolveTagged(source.slice(tagStart, tagEnd), text);
    if (valueStart < 0) {
      const at = Math.max(offset, tagEnd, anchorEnd);
      return nodeAt(value, at, at);
    }
    const quote = Number(style === SCALAR_STYLE.SINGLE_QUOTED || style === SCALAR_STYLE.DOUBLE_QUOTED);
    return nodeAt(value, valueStart - quote, valueEnd + quote);
  }

  /** Builds an alias's node. Throws if it has no anchor, or expands so far that walking the value would exhaust memory. */
  function alias(anchor: string, start: number, end: number): YamlNode {
    const target = anchors.get(anchor);
    const node = nodeAt(target?.value, start, end);
    if (!anchors.has(anchor)) throw new YamlError(node.line, NO_ANCHOR);
    aliased += target?.size ?? 0;
    if (!target || aliased > EXPANSION_LIMIT * (source.length + 1024))
      throw new YamlError(node.line, TOO_FAR);
    return { ...node, depth: target.depth, size: target.size, target };
  }

  /** Builds the node of a list or a mapping, from the events up to the one that closes it. */
  function collection({ type, start, style }: SequenceEvent | MappingEvent): YamlNode {
    // A lone pair in a flow list is a mapping with no braces.
    const closes = style === COLLECTION_STYLE.FLOW && '[{'.includes(source.charAt(start));
    const node = nodeAt(null, start, start + Number(closes));
    const children: YamlNode[] = [];
    while (events.at(-1)?.type !== EVENT_ID.POP) {
      const child = next();
      children.push(child);
      node.depth = Math.max(node.depth, child.depth);
      node.size += child.size;
    }
    events.pop();
    // To Kubernetes, `[host:]` holds a word that ends in a colon, and no pair.
    const bare = style === COLLECTION_STYLE.FLOW && !closes && source.slice(start, offset + 2);
    if (bare && /^[^\s"']+:[,\]]$/.test(bare)) return nodeAt(bare.slice(0, -1), start, offset + 1);
    if (++node.depth > DEPTH_LIMIT) throw new YamlError(node.line, TOO_DEEP);
    if (closes) offset = pastClosingBracket(source, offset);
    node.end = place(offset);
    node.flow = style === COLLECTION_STYLE.FLOW;
    if (type === EVENT_ID.SEQUENCE) node.items = children;
    else node.entries = paired(children);
    node.value = node.entries ? objectOf(node.entries) : children.map(({ value }) => value);
    return node;
  }
}

function paired(children: YamlNode[]): YamlEntry[] {
  const entries: YamlEntry[] = [];
  for (let index = 0; index < children.length; index += 2)
    entries.push({ key: children[index] as YamlNode, node: children[index + 1] as YamlNode });
  return entries;
}

/** Builds a mapping's value. As in Kubernetes, the last of two equal keys wins, even where a merge brought it in. */
function objectOf(entries: YamlEntry[]): object {
  const object: Record<string, unknown> = {};
  for (const { key, node } of entries) {
    if (key.depth > 0)
      throw new YamlError(key.line, 'a key is a list or a mapping; if this is a template, render it first');
    // In quotes, `<<` is a key like any other.
    if (key.value === '<<' && key.end - key.start === 2) merge(object, node);
    else put(object, String(key.value), node.value);
  }
  return object;
}

/** Copies the keys of a `<<` entry into an object. Of several merged mappings, the first wins. */
function merge(object: Record<string, unknown>, { value, line }: YamlNode): void {
  for (const merged of [value].flat().reverse()) {
    if (typeof merged !== 'object' || merged === null || Array.isArray(merged))
      throw new YamlError(line, 'only mappings can be merged with <<');
    for (const [key, inner] of Object.entries(merged)) put(object, key, inner);
  }
}

function put(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key === '__proto__') Object.defineProperty(object, key, { value, enumerable: true, writable: true });
  else object[key] = value;
}

/** The entry that gives a mapping's key its value, unless a merge does. */
export function entryOf(map: YamlNode, key: PropertyKey): YamlEntry | undefined {
  const entry = map.entries?.findLast((candidate) => String(candidate.key.value) === key);
  return entry && entry.node.value === (map.value as Record<PropertyKey, unknown>)[key] ? entry : undefined;
}

/** The nodes along a path, from the root to the last that is written there. Aliases and merges are not followed. */
export function nodesAlong(root: YamlNode, path: PropertyKey[]): YamlNode[] {
  const [key, ...rest] = path;
  const child = key === undefined ? undefined : (root.items?.[Number(key)] ?? entryOf(root, key)?.node);
  return child ? [root, ...nodesAlong(child, rest)] : [root];
}
