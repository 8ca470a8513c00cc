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
import { DEPTH_LIMIT, hasTooManyPieces, parseSyntax, TOO_DEEP, TOO_MANY_PIECES } from './syntax.ts';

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
let latest: { text?: string; firstLine?: number; tree?: YamlNode } = {};

/** Parses one document as Kubernetes does. Returns undefined if it holds only comments, and throws `YamlError`. */
export function parseTree(text: string, firstLine = 1): YamlNode | undefined {
  if (latest.text === text && latest.firstLine === firstLine) return latest.tree;
  // Drop the previous tree first, so that two are never in memory at once.
  latest = {};
  try {
    const tree = new TreeBuilder(text, firstLine).build();
    latest = { text, firstLine, tree };
    return tree;
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    throw nonBreakingSpace(text, firstLine) ?? error;
  }
}

/** Finds the offset just past a flow collection's closing bracket, skipping any comments after its last value. */
function pastClosingBracket(source: string, from: number): number {
  const commentOrBracket = /#.*|[\]}]/g;
  commentOrBracket.lastIndex = from;
  let found = commentOrBracket.exec(source);
  while (found?.[0].startsWith('#')) found = commentOrBracket.exec(source);
  return commentOrBracket.lastIndex;
}

/**
 * Builds one document's nodes from js-yaml's events, in which -1 is the offset of anything absent. The library's own
 * values are not used, because they follow the standard where Kubernetes does not.
 */
class TreeBuilder {
  /** The text that the events refer to. It may be a rewritten form of the original. */
  readonly #source: string;
  /** The unread events in reverse, so that each is freed as it is popped. */
  readonly #events: Event[];
  readonly #toOriginalOffset: (offset: number) => number;
  readonly #lineAt: (offset: number) => number;
  /** An anchor's node is undefined while that node is still being built. */
  readonly #anchors = new Map<string, YamlNode | undefined>();
  /** How far into the source the nodes built so far reach. */
  #offset = 0;
  #sizeOfAliases = 0;

  constructor(text: string, firstLine: number) {
    const { source, events } = parseSyntax(text, firstLine);
    this.#source = source;
    this.#events = events.reverse();
    this.#toOriginalOffset = source === text ? (offset) => offset : originalOffsets(source, text);
    this.#lineAt = lineCounter(source, firstLine);
  }

  /** Returns the root node, or undefined if the text holds only comments. */
  build(): YamlNode | undefined {
    const documentStart = this.#events.pop();
    return documentStart ? this.#nextNode() : undefined;
  }

  /** Builds the node that the next event starts, and records its anchor for later aliases. */
  #nextNode(): YamlNode {
    const event = this.#events.pop() as Extract<Event, { anchorStart: number }>;
    const anchor = event.anchorStart < 0 ? '' : this.#source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS)
      return this.#alias(anchor, event.anchorStart - '*'.length, event.anchorEnd);
    if (anchor) this.#anchors.set(anchor, undefined);
    const node = event.type === EVENT_ID.SCALAR ? this.#scalar(event) : this.#collection(event);
    // If a node inside this one has taken the same anchor, that later one keeps it.
    if (anchor && !this.#anchors.get(anchor)) this.#anchors.set(anchor, node);
    return node;
  }

  /** Makes a node for a range of the source, and moves `#offset` to the end of that range. */
  #nodeAt(value: unknown, start: number, end: number): YamlNode {
    this.#offset = end;
    return {
      value,
      start: this.#toOriginalOffset(start),
      end: this.#toOriginalOffset(end),
      line: this.#lineAt(start),
      depth: 0,
      size: end - start + 1,
    };
  }

  /** Builds a scalar's node. Its range includes its quotes, so that an edit can replace it whole. */
  #scalar(event: ScalarEvent): YamlNode {
    const { style, valueStart, valueEnd, tagEnd, anchorEnd } = event;
    if (hasTooManyPieces(this.#source, event)) throw new YamlError(this.#lineAt(valueStart), TOO_MANY_PIECES);
    const value = scalarValue(this.#source, event);
    const isEmpty = valueStart < 0;
    if (isEmpty) {
      const endOfPrevious = Math.max(this.#offset, tagEnd, anchorEnd);
      return this.#nodeAt(value, endOfPrevious, endOfPrevious);
    }
    const isQuoted = style === SCALAR_STYLE.SINGLE_QUOTED || style === SCALAR_STYLE.DOUBLE_QUOTED;
    if (isQuoted) return this.#nodeAt(value, valueStart - 1, valueEnd + 1);
    return this.#nodeAt(value, valueStart, valueEnd);
  }

  /** Builds an alias's node. Throws if it has no anchor, or expands so far that walking the value would exhaust memory. */
  #alias(anchor: string, start: number, end: number): YamlNode {
    const target = this.#anchors.get(anchor);
    const node = this.#nodeAt(target?.value, start, end);
    if (!this.#anchors.has(anchor)) throw new YamlError(node.line, NO_ANCHOR);
    // An alias inside its own anchor's node, as in `&a [*a]`, would expand for ever.
    if (!target) throw new YamlError(node.line, TOO_FAR);
    this.#sizeOfAliases += target.size;
    const sizeLimit = EXPANSION_LIMIT * (this.#source.length + 1024);
    if (this.#sizeOfAliases > sizeLimit) throw new YamlError(node.line, TOO_FAR);
    return { ...node, depth: target.depth, size: target.size, target };
  }

  /** Builds the node of a list or a mapping, from the events up to the one that closes it. */
  #collection({ type, start, style }: SequenceEvent | MappingEvent): YamlNode {
    const isFlow = style === COLLECTION_STYLE.FLOW;
    const hasBrackets = isFlow && '[{'.includes(this.#source.charAt(start));
    const node = this.#nodeAt(null, start, hasBrackets ? start + 1 : start);
    const children = this.#childrenOf(node);

    // A flow mapping has no braces if it is a lone pair in a list, as in `[host: a]`.
    const isLonePair = isFlow && !hasBrackets;
    const word = isLonePair ? this.#wordEndingInColon(start) : undefined;
    if (word) return word;

    if (node.depth > DEPTH_LIMIT) throw new YamlError(node.line, TOO_DEEP);
    if (hasBrackets) this.#offset = pastClosingBracket(this.#source, this.#offset);
    node.end = this.#toOriginalOffset(this.#offset);
    node.flow = isFlow;
    if (type === EVENT_ID.SEQUENCE) {
      node.items = children;
      node.value = children.map(({ value }) => value);
    } else {
      node.entries = paired(children);
      node.value = objectOf(node.entries);
    }
    return node;
  }

  /** Builds the nodes up to the event that closes a collection, and sets that collection's depth and size. */
  #childrenOf(parent: YamlNode): YamlNode[] {
    const children: YamlNode[] = [];
    let deepest = 0;
    while (this.#events.at(-1)?.type !== EVENT_ID.POP) {
      const child = this.#nextNode();
      children.push(child);
      deepest = Math.max(deepest, child.depth);
      parent.size += child.size;
    }
    this.#events.pop();
    parent.depth = deepest + 1;
    return children;
  }

  /** Rebuilds the pair just read as a string if it is like the one in `[host:]`, which Kubernetes reads as `["host:"]`. */
  #wordEndingInColon(start: number): YamlNode | undefined {
    const afterColon = this.#offset + 1;
    const withNextCharacter = this.#source.slice(start, afterColon + 1);
    const word = /^([^\s"']+:)[,\]]$/.exec(withNextCharacter)?.[1];
    return word ? this.#nodeAt(word, start, afterColon) : undefined;
  }
}

function scalarValue(source: string, event: ScalarEvent): unknown {
  const text = getScalarValue(source, event);
  const hasTag = event.tagStart >= 0;
  if (hasTag) return resolveTagged(source.slice(event.tagStart, event.tagEnd), text);
  return event.style === SCALAR_STYLE.PLAIN ? resolvePlain(text) : text;
}

/** Pairs up a mapping's children, which alternate between keys and values. */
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
    // In quotes, which make it longer, `<<` is a key like any other.
    const isMergeKey = key.value === '<<' && key.end - key.start === '<<'.length;
    if (isMergeKey) merge(object, node);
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

/** Sets a key of an object. Assigning to `__proto__` would change the prototype, so that key is defined instead. */
function put(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key === '__proto__') Object.defineProperty(object, key, { value, enumerable: true, writable: true });
  else object[key] = value;
}

/** Finds the entry that gives a mapping's key its value. Returns undefined if there is none, or a `<<` merge overrides it. */
export function entryOf(map: YamlNode, key: PropertyKey): YamlEntry | undefined {
  const entry = map.entries?.findLast((candidate) => String(candidate.key.value) === key);
  if (!entry) return undefined;
  const finalValue = (map.value as Record<PropertyKey, unknown>)[key];
  return entry.node.value === finalValue ? entry : undefined;
}

/** The nodes along a path, from the root to the last that is written there. Aliases and merges are not followed. */
export function nodesAlong(root: YamlNode, path: PropertyKey[]): YamlNode[] {
  const [key, ...rest] = path;
  if (key === undefined) return [root];
  const child = root.items ? root.items[Number(key)] : entryOf(root, key)?.node;
  return child ? [root, ...nodesAlong(child, rest)] : [root];
}
