import { locate, type Manifest, type ManifestFile } from '../../kube/manifests.ts';
import { makesUnseenPods, titleOf, type Workload } from '../manifests/workload.ts';
import { oldImageWarning } from './containers.ts';
import { decide } from './decide.ts';
import { type Change, editFile } from './edit.ts';
import { Input } from './input.ts';
import type { Request } from './options.ts';

interface Rewritten {
  /** The new text of each file, in pieces. */
  outputs: Iterable<Buffer>[];
  notes: string[];
}

const HOW_TO_OPT_IN =
  'if a workload that got no init container does need the API, add kubereach/inject: "true" to the labels of its pod template';

/** Gives each workload the containers that were requested, in place of any that it has. With no request, removes them. */
export function rewrite(files: ManifestFile[], request: Request | undefined): Rewritten {
  return request ? injectInto(files, request) : removeFrom(files);
}

function removeFrom(files: ManifestFile[]): Rewritten {
  const noContainers = (): Change => ({ containers: [], index: 0 });
  return { outputs: files.map((file) => editFile(file, noContainers)), notes: [] };
}

/** Edits each file, and collects the notes for the user in the order of the input. */
function injectInto(files: ManifestFile[], request: Request): Rewritten {
  const input = new Input(files);
  const notes: string[] = [];
  const imageWarning = oldImageWarning(request.image);
  if (imageWarning) notes.push(imageWarning);
  if (input.workloadCount === 0) notes.push('the input holds no workload');

  let anyLacksEvidence = false;
  const changeFor = (workload: Workload): Change => {
    const decision = decide(workload, request, input);
    for (const text of decision.notes) notes.push(noteAbout(workload.manifest, text));
    if (decision.lacksEvidence) anyLacksEvidence = true;
    return decision;
  };
  const passOver = (other: Manifest): void => {
    if (makesUnseenPods(other)) notes.push(unknownKindNote(other));
  };
  const outputs = files.map((file) => editFile(file, changeFor, passOver));
  if (anyLacksEvidence && request.mode !== 'sidecar') notes.push(HOW_TO_OPT_IN);
  return { outputs, notes };
}

function unknownKindNote(manifest: Manifest): string {
  const kind = `${manifest.kind} of ${manifest.apiVersion}`;
  return noteAbout(
    manifest,
    `excluded: inject does not know the kind ${kind}; the chart's label can reach its pods`,
  );
}

function noteAbout(manifest: Manifest, text: string): string {
  return `${locate(manifest)}: ${titleOf(manifest)}: ${text}`;
}
