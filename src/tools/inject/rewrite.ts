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
  if (!request)
    return { outputs: files.map((file) => editFile(file, () => ({ containers: [], index: 0 }))), notes: [] };

  const input = new Input(files);
  const notes = [oldImageWarning(request.image), input.workloadCount === 0 && 'the input holds no workload'];
  const note = (manifest: Manifest, text: string): void => {
    notes.push(`${locate(manifest)}: ${titleOf(manifest)}: ${text}`);
  };
  let lacksEvidence = false;
  const changeFor = (workload: Workload): Change => {
    const decision = decide(workload, request, input);
    for (const text of decision.notes) if (text) note(workload.manifest, text);
    lacksEvidence ||= decision.lacksEvidence ?? false;
    return decision;
  };
  const noteUnknownKind = (other: Manifest): void => {
    if (!makesUnseenPods(other)) return;
    const kind = `${other.kind} of ${other.apiVersion}`;
    note(other, `excluded: inject does not know the kind ${kind}; the chart's label can reach its pods`);
  };
  const outputs = files.map((file) => editFile(file, changeFor, noteUnknownKind));
  if (lacksEvidence && request.mode !== 'sidecar') notes.push(HOW_TO_OPT_IN);
  return { outputs, notes: notes.filter((text) => typeof text === 'string') };
}
