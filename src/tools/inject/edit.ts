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
const BATCH = 4 << 20;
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
 * A file with each workload changed as `changeFor` says, which is called once for each, in order. The other
 * objects go to `passOver`.
 *
 * Nothing may be written until all the input has proved good. The output can be ten times the input, but
 * repeats itself, so what is more than an ordinary file is held compressed.
 */
export function editFile(
  file: ManifestFile,
  changeFor: (workload: Workload) => Change,
  passOver?: (manifest: Manifest) => void,
): Iterable<Buffer> {
  const packed: Buffer[] = [];
  let latest = '';
  let copied = 0;
  const copyUpTo = (end: number, edited = ''): void => {
    // kubectl wants a document marker on a line of its own.
    latest += (file.text.slice(copied, end) + edited).replace(/^--- \{/gm, '---\n{');
    if (latest.length < BATCH) return;
    packed.push(deflateRawSync(latest, { level: 1 }));
    latest = '';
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
  return unpacked(packed, latest);
}

function* unpacked(packed: Buffer[], rest: string): Generator<Buffer> {
  // Small chunks would be joined in a second copy.
  for (const batch of packed) yield inflateRawSync(batch, { chunkSize: 2 * BATCH });
  yield Buffer.from(rest);
}

/** Whether the document `after` has the list that the task makes of the one in `before`. */
function isDone({ path, index, containers }: Task, before: unknown, after: unknown): boolean {
  const others: object[] = initContainers(before, path).filter(
    (container) => !isKubereachContainer(container),
  );
  return isDeepStrictEqual(initContainers(after, path), others.toSpliced(index, 0, ...containers));
}

function editDocument(file: ManifestFile, document: Document, tasks: Task[]): string {
  let { text } = document;
  // No tree is held while the next is parsed, since one may take hundreds of megabytes.
  const tree = (): YamlNode => treeOf({ ...document, text });
  const refusal = (problem: string): Error => invalid({ file, document, path: [] }, problem);
  // Each step edits the text and reads it again, since an edit moves everything after it.
  const step = (edits: Edit[]): boolean => {
    if (edits.length === 0) return false;
    text = applyEdits(text, edits);
    try {
      tree();
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      throw refusal(error.problem.includes('limit') ? `once edited, ${error.problem}` : UNSAFE);
    }
    return true;
  };
  const placeOf = ({ path }: Task): ListPlace => {
    const map = nodesAlong(tree(), path).at(-1) as YamlNode;
    return { text, map, key: KEY, sibling: 'containers' };
  };
  const removeOne = (task: Task): Edit[] => {
    const index = initContainers(tree().value, task.path).findIndex(isKubereachContainer);
    return index < 0 ? [] : removeItem(placeOf(task), index);
  };
  const insert = (task: Task): Edit[] =>
    task.containers.length > 0 ? insertItems(placeOf(task), task.index, task.containers) : [];

  const paths = tasks.map(({ path }) => [...path, KEY]);
  const writeOutShared = (): Edit[] => untangle(text, tree(), paths);
  step(writeOutShared());
  while (step(tasks.flatMap(removeOne)));
  const edited = applyEdits(text, tasks.flatMap(insert));

  // Nothing is written unless the same edits read back as meant. What can go wrong is where they land,
  // so they are tried with short containers, which cost little to parse.
  const trials = tasks.map((task) => ({ ...task, containers: task.containers.map((_, name) => ({ name })) }));
  step(trials.flatMap(insert));
  const [before, after] = [document.value, tree().value];
  if (withoutLists(after) !== withoutLists(before) || !trials.every((trial) => isDone(trial, before, after)))
    throw refusal(UNSAFE);
  return edited;
}

/** As written, with every field: the parsed spec keeps only those that kubereach reads. */
function initContainers(value: unknown, specPath: Manifest['path']): { name: string }[] {
  return (valueAt(value, [...specPath, KEY]) ?? []) as { name: string }[];
}

function withoutLists(value: unknown): string {
  return JSON.stringify(value, (key, inner) => (key === KEY ? undefined : inner));
}
