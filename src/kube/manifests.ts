import * as z from 'zod/mini';
import { describeMismatch } from '../lib/decode.ts';
import { UsageError } from '../lib/errors.ts';
import { inputName, readInput } from '../lib/read-input.ts';
import { nonBreakingSpace, YamlError } from '../lib/yaml/error.ts';
import { withLineFeeds } from '../lib/yaml/read.ts';
import { separateJsonStream } from '../lib/yaml/skim.ts';
import { nodesAlong, parseTree, type YamlNode } from '../lib/yaml/tree.ts';
import { misspeltKind } from './kinds.ts';
import { type Part, partsOf } from './manifest-parts.ts';

const MANIFEST_LIMIT = 32 << 20;

export interface ManifestFile {
  name: string;
  text: string;
  parts: Part[];
}

/** A part of a file, parsed. Its tree is not kept, since that is many times its size. */
export interface Document {
  text: string;
  /** Where the text starts in the file, and on which line. */
  start: number;
  firstLine: number;
  value: unknown;
  /** The line on which the value starts. */
  line: number;
}

/** One Kubernetes object of a file: a document, or an item of a List. */
export interface Manifest {
  kind: string;
  apiVersion: string;
  value: Record<string, unknown>;
  file: ManifestFile;
  document: Document;
  /** The way to it from the top of its document. */
  path: (string | number)[];
}

export async function readManifestFile(path: string): Promise<ManifestFile> {
  return parseManifestFile(inputName(path), separateJsonStream(await readInput(path, MANIFEST_LIMIT)));
}

export function parseManifestFile(name: string, saved: string): ManifestFile {
  const text = withLineFeeds(saved);
  return { name, text, parts: withFileName(name, () => partsOf(text)) };
}

function withFileName<Result>(name: string, parse: () => Result): Result {
  try {
    return parse();
  } catch (error) {
    throw error instanceof YamlError ? new UsageError(`${name}, ${error.message}`) : error;
  }
}

export function manifestsIn(file: ManifestFile): Manifest[] {
  return [...eachManifest(file)];
}

/** A file's objects, but for its CRDs. Each is parsed as it is asked for, so a large file takes little memory. */
export function* eachManifest(file: ManifestFile): Generator<Manifest> {
  for (const { manifests } of eachDocument(file)) yield* manifests;
}

/** Parses a file's parts one at a time, and yields each with its objects. Throws `UsageError` for an invalid one. */
export function* eachDocument(file: ManifestFile): Generator<{ document: Document; manifests: Manifest[] }> {
  for (const part of file.parts) {
    const document = withFileName(file.name, () => readPart(file, part));
    if (!document || document.value === null) continue;
    // An item in block style takes in its dash, so it reads as a list of one.
    const path = part.listKind && Array.isArray(document.value) ? [0] : [];
    yield { document, manifests: manifestsAt({ file, document, path }, part.listKind) };
  }
}

/** Returns the object at a place, or all of its items if it is a List. Throws `UsageError` for anything else. */
function manifestsAt(place: Place, listKind = ''): Manifest[] {
  const value = valueAt(place.document.value, place.path);
  if (!isRecord(value)) throw invalid(place, 'this is not a Kubernetes object');
  // The items of a PodList, as the API gives it, have no kind of their own.
  const kind = String(value.kind ?? listKind.replace(/List$/, ''));
  // To kubectl, whatever holds objects under `items` is a List.
  if (Array.isArray(value.items) && (kind.endsWith('List') || valueAt(value.items, [0, 'apiVersion']))) {
    if (place.path.length > 8) throw invalid(place, 'its Lists are nested too deeply');
    const paths = value.items.map((_, index) => [...place.path, 'items', index]);
    return paths.flatMap((path) => manifestsAt({ ...place, path }, kind));
  }
  const apiVersion = String(value.apiVersion ?? '');
  const meant = misspeltKind(kind, apiVersion);
  if (meant) throw invalid(place, `the kind is "${kind}", which Kubernetes spells ${meant}`, ['kind']);
  return [{ kind, apiVersion, value, ...place }];
}

/** Parses one part of a file. Returns undefined if it has only comments, and throws `YamlError` if it is invalid. */
function readPart(file: ManifestFile, { start, end, firstLine }: Part): Document | undefined {
  const text = file.text.slice(start, end);
  const tree = parseTree(text, firstLine);
  if (!tree) return undefined;
  // A line that is indented with non-breaking spaces parses, but as an unknown field of the wrong parent.
  const pasted = nonBreakingSpace(text, firstLine);
  if (pasted && hasIndentedKey(tree.value)) throw pasted;
  return { text, start, firstLine, value: tree.value, line: tree.line };
}

function hasIndentedKey(value: unknown): boolean {
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return entries.some(([key, inner]) => /^[\xa0\u2007\u202f]/.test(key) || hasIndentedKey(inner));
}

/** How a document is laid out. */
export function treeOf({ text, firstLine }: Pick<Document, 'text' | 'firstLine'>): YamlNode {
  return parseTree(text, firstLine) as YamlNode;
}

/** Wraps an object from the API as though it had been read from a file. It has no text, which would be slow to parse. */
export function manifestOf(name: string, object: { apiVersion: string; kind: string }): Manifest {
  const value = object as Record<string, unknown>;
  const document = { text: '', start: 0, firstLine: 1, value, line: 1 };
  const file = { name, text: '', parts: [] };
  return { kind: object.kind, apiVersion: object.apiVersion, value, file, document, path: [] };
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

type Place = Pick<Manifest, 'file' | 'document' | 'path'>;

/** The file and line of a field, or of the nearest thing above it that exists. */
export function locate({ file, document, path }: Place, below: PropertyKey[] = []): string {
  if (!file.text) return file.name;
  const keys = [...path, ...below];
  // An object's own line is known without parsing it again.
  const isTop = below.length === 0 && (path.length === 0 || Array.isArray(document.value));
  return `${file.name}, line ${isTop ? document.line : nodesAlong(treeOf(document), keys).at(-1)?.line}`;
}

export function invalid(place: Place, problem: string, below: PropertyKey[] = []): UsageError {
  const pasted = nonBreakingSpace(place.document.text, place.document.firstLine);
  return new UsageError(`${locate(place, below)}: ${problem}${pasted ? `; see ${pasted.message}` : ''}`);
}

export function valueAt(value: unknown, path: (string | number)[]): unknown {
  return path.reduce((inner, key) => (inner as Record<string, unknown> | null | undefined)?.[key], value);
}

/** Reads a part of an object as the given shape, or throws with the line of the field that does not fit. */
export function shaped<Shape>(manifest: Manifest, schema: z.ZodMiniType<Shape>, part: string[] = []): Shape {
  const result = z.safeParse(schema, valueAt(manifest.value, part));
  if (result.success) return result.data;
  const field = [...part, ...(result.error.issues[0]?.path ?? [])];
  throw invalid(manifest, `in this ${manifest.kind}, ${describeMismatch(result.error, part)}`, field);
}
