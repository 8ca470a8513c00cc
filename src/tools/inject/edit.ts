import { isDeepStrictEqual } from 'node:util';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import {
  type Document,
  eachDocument,
  invalid,
  type Manifest,
  type ManifestFile,
  treeOf,
  valueAt,
} from '../../kube/manifests.ts';
import { YamlError } from '../../lib/yaml/error.ts';
import { nodesAlong, type YamlNode } from '../../lib/yaml/tree.ts';
import { applyEdits, type Edit, insertItems, type ListPlace, removeItem } from '../manifests/splice.ts';
import { untangle } from '../manifests/untangle.ts';
import { asWorkload, isKubereachContainer, type Workload } from '../manifests/workload.ts';

const KEY = 'initContainers';
const BATCH = 4 * 1024 * 1024;
const UNSAFE =
  'this document is laid out in a way that cannot be edited safely; pass it through `kubectl apply --dry-run=client -o yaml` first';

export interface Change {
  /** The kubereach containers that it is to have, with no undefined field. Any other kubereach containers are removed. */
  containers: object[];
  /** Where they go, among the workload's own init containers. */
  index: number;
}

/** A change that a pod spec still needs. */
interface Task extends Change {
  /** The way to the spec from the top of its document. */
  path: Manifest['path'];
}

/**
 * Returns the file's new text, in pieces. `changeFor` is asked about each workload, and `passOver` gets the other objects.
 * Nothing may be written until all the input has proved good, and the output can be ten times the input, so each full
 * batch of it is kept compressed.
 */
export function editFile(
  file: ManifestFile,
  changeFor: (workload: Workload) => Change,
  passOver?: (manifest: Manifest) => void,
): Iterable<Buffer> {
  const packed: Buffer[] = [];
  let batchText = '';
  let copied = 0;
  const copyUpTo = (end: number, edited = ''): void => {
    // kubectl wants a document marker on a line of its own.
    batchText += (file.text.slice(copied, end) + edited).replace(/^--- \{/gm, '---\n{');
    if (batchText.length < BATCH) return;
    packed.push(deflateRawSync(batchText, { level: 1 }));
    batchText = '';
  };
  for (const { document, manifests } of eachDocument(file)) {
    const tasks: Task[] = [];
    for (const manifest of manifests) {
      const workload = asWorkload(manifest);
      const task = workload && { ...changeFor(workload), path: [...manifest.path, ...workload.specPath] };
      if (!task) passOver?.(manifest);
      else if (!isDone(task, document.value, document.value)) tasks.push(task);
    }
    if (tasks.length === 0) continue;
    copyUpTo(document.start, editDocument(file, document, tasks));
    copied = document.start + document.text.length;
  }
  copyUpTo(file.text.length);
  return unpacked(packed, batchText);
}

function* unpacked(packed: Buffer[], rest: string): Generator<Buffer> {
  // Small chunks would be joined in a second copy.
  for (const batch of packed) yield inflateRawSync(batch, { chunkSize: 2 * BATCH });
  yield Buffer.from(rest);
}

/** Whether the document `after` has the init containers that the task should make of those in `before`. */
function isDone({ path, index, containers }: Task, before: unknown, after: unknown): boolean {
  const others: object[] = initContainers(before, path).filter((init) => !isKubereachContainer(init));
  return isDeepStrictEqual(initContainers(after, path), others.toSpliced(index, 0, ...containers));
}

/** Returns a document's text with kubereach's containers replaced. Throws unless the edits read back as meant. */
function editDocument(file: ManifestFile, document: Document, tasks: Task[]): string {
  const refusal = (problem: string): Error => invalid({ file, document, path: [] }, problem);
  // The text is parsed again after each step, since an edit moves everything after it.
  // No tree is held while the next is parsed, since one may take hundreds of megabytes.
  const parse = (text: string): YamlNode => treeOf({ ...document, text });
  try {
    const cleared = withoutKubereach(document.text, tasks, parse);
    // What can go wrong is where the edits land, so they are checked with stubs, which cost little to parse.
    const stubs = tasks.map((task) => ({
      ...task,
      containers: task.containers.map((_, name) => ({ name })),
    }));
    const edited = withContainers(cleared, tasks, parse);
    const [before, after] = [document.value, parse(withContainers(cleared, stubs, parse)).value];
    const isRestUnchanged = withoutInitContainers(after) === withoutInitContainers(before);
    if (isRestUnchanged && stubs.every((stub) => isDone(stub, before, after))) return edited;
  } catch (error) {
    if (!(error instanceof YamlError)) throw error;
    if (error.problem.includes('limit')) throw refusal(`once edited, ${error.problem}`);
  }
  throw refusal(UNSAFE);
}

/** Removes kubereach's containers, one from each pod at a time. YAML aliases that share a list are written out first. */
function withoutKubereach(original: string, tasks: Task[], parse: (text: string) => YamlNode): string {
  const listPaths = tasks.map(({ path }) => [...path, KEY]);
  let text = applyEdits(original, untangle(original, parse(original), listPaths));
  for (;;) {
    const edits = tasks.flatMap(({ path }) => {
      const index = initContainers(parse(text).value, path).findIndex(isKubereachContainer);
      return index < 0 ? [] : removeItem(placeOf(text, parse(text), path), index);
    });
    if (edits.length === 0) return text;
    text = applyEdits(text, edits);
  }
}

function withContainers(text: string, tasks: Task[], parse: (text: string) => YamlNode): string {
  const insert = ({ path, index, containers }: Task): Edit[] =>
    containers.length > 0 ? insertItems(placeOf(text, parse(text), path), index, containers) : [];
  return applyEdits(text, tasks.flatMap(insert));
}

function placeOf(text: string, root: YamlNode, specPath: Manifest['path']): ListPlace {
  return { text, map: nodesAlong(root, specPath).at(-1) as YamlNode, key: KEY, sibling: 'containers' };
}

/** As written, with every field: the parsed spec keeps only those that kubereach reads. */
function initContainers(value: unknown, specPath: Manifest['path']): { name: string }[] {
  return (valueAt(value, [...specPath, KEY]) ?? []) as { name: string }[];
}

function withoutInitContainers(value: unknown): string {
  return JSON.stringify(value, (key, inner) => (key === KEY ? undefined : inner));
}
