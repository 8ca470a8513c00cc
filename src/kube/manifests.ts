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
/** Each List adds `items` and an index to a path, so this allows five Lists inside one another. */
const LIST_PATH_LIMIT = 8;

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

export async function readManifestFile(path: string, { keepsCrds = false } = {}): Promise<ManifestFile> {
  const text = separateJsonStream(await readInput(path, MANIFEST_LIMIT));
  return parseManifestFile(inputName(path), text, keepsCrds);
}

export function parseManifestFile(name: string, saved: string, keepsCrds = false): ManifestFile {
  const text = withLineFeeds(saved);
  return { name, text, parts: withFileName(name, () => partsOf(text, keepsCrds)) };
}

/** Runs `parse`, and turns a `YamlError` from it into a `UsageError` that names the file. */
function withFileName<Result>(name: string, parse: () => Result): Result {
  try {
    return parse();
  } catch (error) {
    throw error instanceof YamlError ? new UsageError(`${name}, ${error.message}`) : error;
  }
}

/** A file's objects. Each is parsed as it is asked for, so a large file takes little memory. */
export function* eachManifest(file: ManifestFile): Generator<Manifest> {
  for (const { manifests } of eachDocument(file)) yield* manifests;
}

/** Parses a file's parts one at a time, and yields each with its objects. Throws `UsageError` for an invalid one. */
export function* eachDocument(file: ManifestFile): Generator<{ document: Document; manifests: Manifest[] }> {
  for (const part of file.parts) {
    const document = withFileName(file.name, () => readPart(file, part));
    if (!document || document.value === null) continue;
    // The text of a List's item in block style includes its dash, so it parses as a list of one.
    const isBlockItem = part.listKind !== undefined && Array.isArray(document.value);
    const path = isBlockItem ? [0] : [];
    yield { document, manifests: manifestsAt({ file, document, path }, part.listKind) };
  }
}

/** Returns the object at a place, or all of its items if it is a List. Throws `UsageError` for anything else. */
function manifestsAt(place: Place, listKind = ''): Manifest[] {
  const value = valueAt(place.document.value, place.path);
  if (!isRecord(value)) throw invalid(place, 'this is not a Kubernetes object');
  // The items of a PodList, as the API gives it, have no kind of their own.
  const kind = String(value.kind ?? listKind.replace(/List$/, ''));
  const items = listItems(value, kind);
  if (items) {
    if (place.path.length > LIST_PATH_LIMIT) throw invalid(place, 'its Lists are nested too deeply');
    const paths = items.map((_, index) => [...place.path, 'items', index]);
    return paths.flatMap((path) => manifestsAt({ ...place, path }, kind));
  }
  const apiVersion = String(value.apiVersion ?? '');
  const meant = misspeltKind(kind, apiVersion);
  if (meant) throw invalid(place, `the kind is "${kind}", which Kubernetes spells ${meant}`, ['kind']);
  return [{ kind, apiVersion, value, ...place }];
}

/** Returns an object's items if it is a List. To kubectl, so is any kind that holds Kubernetes objects under `items`. */
function listItems({ items }: Record<string, unknown>, kind: string): unknown[] | undefined {
  if (!Array.isArray(items)) return undefined;
  const holdsObjects = Boolean(valueAt(items, [0, 'apiVersion']));
  return kind.endsWith('List') || holdsObjects ? items : undefined;
}

/** Parses one part of a file. Returns undefined if it has only comments, and throws `YamlError` if it is invalid. */
function readPart(file: ManifestFile, { start, end, firstLine }: Part): Document | undefined {
  const text = file.text.slice(start, end);
  const tree = parseTree(text, firstLine);
  if (!tree) return undefined;
  // A line that is indented with non-breaking spaces parses, but as an unknown field of the wrong parent.
  const spaceError = nonBreakingSpace(text, firstLine);
  if (spaceError && hasIndentedKey(tree.value)) throw spaceError;
  return { text, start, firstLine, value: tree.value, line: tree.line };
}

/** Whether a key at any depth starts with a non-breaking space. */
function hasIndentedKey(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return Object.entries(value).some(
    ([key, inner]) => /^[\xa0\u2007\u202f]/.test(key) || hasIndentedKey(inner),
  );
}

/** Parses a document again, to find where its values are written. It parsed before, so it has a tree. */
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

/** Names the file and line of an object or of a field `below` it. For a missing field, it gives the nearest parent's line. */
export function locate({ file, document, path }: Place, below: PropertyKey[] = []): string {
  const isFromApi = file.text === '';
  if (isFromApi) return file.name;
  // An object that fills its document, as a List's item in block style also does, needs no second parse.
  const fillsDocument = path.length === 0 || Array.isArray(document.value);
  if (fillsDocument && below.length === 0) return `${file.name}, line ${document.line}`;
  const nearest = nodesAlong(treeOf(document), [...path, ...below]).at(-1);
  return `${file.name}, line ${nearest?.line}`;
}

/** Makes the error for a mistake in a manifest. It also points to any non-breaking space, which may be the real cause. */
export function invalid(place: Place, problem: string, below: PropertyKey[] = []): UsageError {
  const spaceError = nonBreakingSpace(place.document.text, place.document.firstLine);
  const hint = spaceError ? `; see ${spaceError.message}` : '';
  return new UsageError(`${locate(place, below)}: ${problem}${hint}`);
}

/** Follows a path such as `['spec', 'containers', 0]`. Returns undefined if any step of it is missing. */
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
