import { basename } from 'node:path';
import type { Requirement } from '../../agent/permissions/requirement.ts';
import { resolveInRoot } from '../../kube/view/process.ts';
import { ownView } from '../../kube/view/view.ts';
import { UsageError } from '../../lib/errors.ts';
import { grouped } from '../../lib/maps.ts';
import { inputName } from '../../lib/read-input.ts';
import { shownPath } from '../../lib/shown.ts';
import { listed } from '../../lib/words.ts';
import { collectEagerly } from '../heap.ts';
import { makesUnseenPods } from '../manifests/workload.ts';
import { findComponent } from './analyze/objects/components.ts';
import { changedSource, notesOnChange, readChange, unreadIfNothingDeleted } from './collect/change.ts';
import { fileSource, readObjects } from './collect/file-objects.ts';
import type { Inspection } from './collect/observe.ts';
import {
  type Pair,
  pairWorkloads,
  samplePod,
  selectPairs,
  unreadIfNoneSelected,
} from './collect/selection.ts';
import { workloadsInFiles } from './collect/workloads.ts';
import { inspectAll, inspectPair, type Result } from './inspection.ts';
import { type KubeObject, keyOf, refOf, titleOf, type Unread } from './objects.ts';
import type { Observation, WorkloadObjects } from './observation.ts';
import type { InspectSettings } from './options.ts';
import { type Answer, answerForOne, row } from './report/answer.ts';
import { answerForMany, withSkippedRowsOnly } from './report/sweep.ts';

const KUSTOMIZATION = /(^|\/)kustomization\.ya?ml$/;

/** What was read from the files. */
interface Input {
  workloads: WorkloadObjects[];
  /** Those that are selected, each with what a change makes of it. */
  pairs: Pair[];
  notes: string[];
  unread: Unread[];
}

/** Inspects the workloads in the files of -f, with no cluster. `withRows` keeps every check of a sweep, for the JSON. */
export async function inspectFiles(
  settings: InspectSettings,
  requirements: Requirement[],
  withRows: boolean,
): Promise<Answer> {
  const hostFile = settings.hostRoot === undefined ? undefined : hostFilesUnder(settings.hostRoot);
  collectEagerly();
  const objects = await readObjects('filename', settings, settings.namespace);
  const change = await readChange(settings, settings.namespace);
  const workloads = workloadsInFiles(objects);
  const source = fileSource(objects);
  const notes = [...notesOnInput(objects, workloads, settings), ...notesOnChange(change, source)];
  if (workloads.length === 0)
    throw new UsageError([`there is no Pod or workload in ${fileNames(settings)}`, ...notes].join('. '));

  const inspection = {
    settings,
    requirements,
    isNamed: false,
    source,
    inputs: [...objects, ...(change?.inputs ?? [])],
    hostFile,
    change,
    changedSource: change && changedSource(source, change),
  };
  const pairs = selectPairs(pairWorkloads(workloads, change), settings);
  const input = { workloads, pairs, notes, unread: unreadIfNothingDeleted(change, source) };
  // Files with several workloads get a sweep's report, even if only one of them is selected.
  const onlyPair = workloads.length === 1 && pairs.length === 1 ? pairs[0] : undefined;
  if (!onlyPair) return sweepFiles(input, inspection, withRows);
  const checks = notes.map((note) => row('input', 'skip', note));
  return answerForOne(await inspectPair(onlyPair, inspection, input.unread), { checks });
}

/** Inspects the selected workloads of the files. `withRows` keeps every check of each, under the workload's label. */
async function sweepFiles(input: Input, inspection: Inspection, withRows: boolean): Promise<Answer> {
  const { workloads, pairs, notes } = input;
  const { settings } = inspection;
  const labelOf = labeller(workloads, settings.namespace ?? 'default');
  const results = await inspectAll(pairs, inspection, (result, { after }) => ({
    ...(withRows ? result : withSkippedRowsOnly(result)),
    label: labelOf(after),
  }));
  const checks = withRows ? results.flatMap(labelledRows) : [];
  const where = fileNames(settings);
  const unread = [...input.unread, ...unreadIfNoneSelected(pairs, settings, where)];
  return answerForMany(results, { checks }, { where, notes, unread });
}

function labelledRows({ label, rows }: Result): Result['rows'] {
  return rows.map((one) => ({ ...one, name: `${label} ${one.name}` }));
}

function fileNames({ filename }: InspectSettings): string {
  return filename.map(inputName).join(', ');
}

/** Returns a function that says what lies at a path of the node whose root is mounted at `root`. */
function hostFilesUnder(root: string): Observation['hostFile'] {
  if (ownView().kind(root) !== 'directory')
    throw new UsageError(`--host-root is "${shownPath(root)}", but must be a directory`);
  return (path) => {
    const found = resolveInRoot(root, path);
    if ('stopped' in found) return found.stopped;
    return found.stats.isDirectory() ? 'directory' : 'file';
  };
}

/** Says what in the files, or on the command line, could not be used. */
function notesOnInput(
  objects: KubeObject[],
  workloads: WorkloadObjects[],
  { hostRoot }: InspectSettings,
): string[] {
  const unchecked = objects
    .filter(({ origin }) => origin && makesUnseenPods(origin.manifest))
    .map(refOf)
    .map(titleOf);
  const isHostRootUnused = hostRoot && !workloads.some((workload) => findComponent(samplePod(workload).spec));
  const hasKustomization = objects.some(({ origin }) => KUSTOMIZATION.test(origin?.manifest.file.name ?? ''));
  return [
    hasKustomization && 'The kustomization was not applied: pipe the output of kubectl kustomize to -f -.',
    unchecked.length > 0 && `Not checked, since no pod template is known in that kind: ${listed(unchecked)}.`,
    isHostRootUnused && '--host-root was not used: it is only for control-plane pods.',
  ].flatMap((note) => note || []);
}

/**
 * Returns a function that names a workload in the report. It adds the namespace if that is not the given one,
 * and the file if several files define the same pod: `kube-system/pod/etcd in etcd.yaml.bak`.
 */
function labeller(workloads: WorkloadObjects[], namespace: string): (workload: WorkloadObjects) => string {
  const fileOf = ({ controller }: WorkloadObjects): string => controller?.origin?.manifest.file.name ?? '';
  const namesakes = grouped(workloads, (workload) => (workload.kind === 'Pod' ? keyOf(workload) : []));
  return (workload) => {
    const label = workload.namespace === namespace ? titleOf(workload) : keyOf(workload);
    const isInSeveral = namesakes.get(keyOf(workload))?.some((other) => fileOf(other) !== fileOf(workload));
    return isInSeveral ? `${label} in ${basename(fileOf(workload))}` : label;
  };
}
