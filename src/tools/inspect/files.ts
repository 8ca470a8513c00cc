import { basename } from 'node:path';
import type { Requirement } from '../../agent/permissions/requirement.ts';
import { fault } from '../../diagnosis/fault.ts';
import type { Report } from '../../diagnosis/schema.ts';
import { ownView } from '../../kube/view/view.ts';
import { UsageError } from '../../lib/errors.ts';
import { grouped } from '../../lib/maps.ts';
import { inputName } from '../../lib/read-input.ts';
import { shownPath } from '../../lib/shown.ts';
import { listed } from '../../lib/words.ts';
import { collectEagerly } from '../heap.ts';
import { makesUnseenPods, titleOf } from '../manifests/workload.ts';
import type { Examination } from './checks/examine.ts';
import { judgeAll } from './checks/judge.ts';
import type { InspectSettings } from './options.ts';
import { reportOnMany, reportOnOne, row, type Survey, skippedChecks } from './report/report.ts';
import { fileSource, readManifests } from './sources/file-source.ts';
import { readProposal } from './sources/proposal.ts';
import { findComponent, MANIFEST_NAME } from './workloads/control-plane.ts';
import { type Entry, entriesIn, keyOf } from './workloads/list.ts';
import type { Inspection } from './workloads/subject.ts';

export async function inspectFiles(
  settings: InspectSettings & { output: string | undefined },
  requirements: Requirement[],
): Promise<Report | Survey> {
  const { examined, notes, total } = await judgeFiles(settings, requirements);
  const [only, second] = examined;
  if (only && !second && total === 1)
    return reportOnOne(only, { checks: notes.map((note) => row('input', 'skip', note)) });
  // Only JSON lists each workload's checks.
  const checks = (settings.output === 'json' ? examined : []).flatMap(({ label, checks }) =>
    checks.map((check) => ({ ...check, name: `${label} ${check.name}` })),
  );
  return reportOnMany(examined, { checks }, notes);
}

async function judgeFiles(
  settings: InspectSettings & { output: string | undefined },
  requirements: Requirement[],
): Promise<{ examined: Examination[]; notes: string[]; total: number }> {
  const { filename, hostRoot, namespace = 'default' } = settings;
  if (hostRoot && ownView().kind(hostRoot) !== 'directory')
    throw new UsageError(`--host-root is "${shownPath(hostRoot)}", but must be a directory`);
  collectEagerly();
  const manifests = await readManifests(filename, settings.namespace, hostRoot);
  const proposal = await readProposal(settings, settings.namespace);
  const entries = entriesIn(manifests);
  const unseen = manifests.filter(makesUnseenPods).map(titleOf);
  const notes = [
    unseen.length > 0 && `Not judged, since no pod template is known in that kind: ${listed(unseen)}.`,
    hostRoot &&
      !entries.some(({ workload }) => findComponent(workload.spec)) &&
      '--host-root was not used: it is only for control-plane pods.',
    ...(proposal?.notes ?? []),
  ].flatMap((note) => note || []);
  if (entries.length === 0)
    throw new UsageError(
      [`there is no Pod or workload in ${filename.map(inputName).join(', ')}`, ...notes].join('. '),
    );

  const byNamespace = grouped(entries, (entry) => entry.namespace);
  const inspection: Inspection = {
    settings,
    requirements,
    source: fileSource(manifests),
    named: false,
    proposal,
    workloadsIn: async (name) => byNamespace.get(name) ?? [],
  };
  const pods = grouped(entries, (entry) => (entry.kind === 'Pod' ? keyOf(entry) : []));
  const examined = await judgeAll(entries, inspection, (one, entry) => {
    const label = entry.namespace === namespace ? one.label.slice(`${namespace}/`.length) : one.label;
    const isListed = settings.output === 'json' || entries.length === 1;
    return inItsFile(
      { ...one, label, checks: isListed ? one.checks : skippedChecks(one) },
      entry,
      pods.get(keyOf(entry)) ?? [],
    );
  });
  return { examined, notes, total: entries.length };
}

/** Where another file defines the same pod, each is named by its file, and a backup among them draws a warning. */
function inItsFile(examined: Examination, entry: Entry, namesakes: Entry[]): Examination {
  const { file } = entry.workload.manifest;
  const rivals = namesakes.map(({ workload }) => workload.manifest.file).filter((other) => other !== file);
  if (rivals.length === 0) return examined;
  const evidence = `${file.name} defines ${entry.workload.title}, as does ${rivals.map(({ name }) => name).join(' and ')}`;
  const stray = MANIFEST_NAME.test(file.name)
    ? []
    : [fault('static-pod-duplicated', [evidence], { facts: { file: file.name } })];
  const label = `${examined.label} in ${basename(file.name)}`;
  return { ...examined, label, warnings: [...examined.warnings, ...stray] };
}
