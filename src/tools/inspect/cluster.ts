import type { Requirement } from '../../agent/permissions/requirement.ts';
import type { Report } from '../../diagnosis/schema.ts';
import { usernameOf } from '../../kube/rbac.ts';
import { UsageError } from '../../lib/errors.ts';
import { grouped } from '../../lib/maps.ts';
import { shellWord } from '../../lib/printable.ts';
import { shown } from '../../lib/shown.ts';
import { plural } from '../../lib/words.ts';
import { collectEagerly } from '../heap.ts';
import type { Examination } from './checks/examine.ts';
import { judgeAll, judging } from './checks/judge.ts';
import { byNeighbours, isBlocked } from './checks/node.ts';
import type { InspectSettings } from './options.ts';
import { gapWarning } from './report/gaps.ts';
import {
  type Frame,
  reportOf,
  reportOnMany,
  reportOnOne,
  row,
  type Survey,
  skippedChecks,
} from './report/report.ts';
import { overlaid } from './sources/file-source.ts';
import { listing } from './sources/listing.ts';
import { connectAsOperator } from './sources/operator.ts';
import { newSession, pooledApi } from './sources/pool.ts';
import { namespacesOf, readProposal } from './sources/proposal.ts';
import { itemsOf, noting, type Source, type Unknown } from './sources/source.ts';
import { findWorkload, type Reference } from './workloads/find.ts';
import { type Entry, keyOf, listWorkloads, type Owner, titleOf } from './workloads/list.ts';
import { isTroubled, statusOf } from './workloads/pod-status.ts';
import type { Inspection } from './workloads/subject.ts';

/** A page of objects is megabytes where other replies are small, so it gets this many times as long. */
const PAGE_PATIENCE = 6;

const NEIGHBOURS = 10;

const LOGS_LEFT_OUT = {
  unready: 'The logs of ready pods were not read, so a fault that only they show was not seen.',
  none: 'No log was read, so a fault that only a log shows was not seen.',
};

/** Judges the workload that is named or, with no name, all that -A, -n, -l or --with take in. */
export async function inspectCluster(
  reference: Reference | undefined,
  settings: InspectSettings,
  requirements: Requirement[],
): Promise<Report | Survey> {
  const [operator, { clusterSource }] = await Promise.all([
    connectAsOperator(settings),
    import('./sources/cluster-source.ts'),
  ]);
  // If the operator cannot use the apiserver either, that is the finding.
  if ('failure' in operator) return operator.failure;

  const { connection, target, secrets } = operator;
  const { requestTimeout } = settings;
  const proposal = await readProposal(settings, operator.namespace);
  const direct = clusterSource(pooledApi(connection, PAGE_PATIENCE * requestTimeout));
  const affected =
    proposal && !reference && !settings.allNamespaces && (await namespacesOf(proposal, direct));
  const namespaces = reference ? [] : namespacesToJudge(settings, affected || [operator.namespace]);
  const source = listing(direct, namespaces);
  const inspection: Inspection = {
    settings,
    requirements,
    source,
    cluster: {
      api: pooledApi(connection, requestTimeout),
      newSession: () => newSession(connection, requestTimeout),
      server: target?.server,
      served: operator.served,
      timeouts: new Map(),
    },
    named: reference !== undefined,
    proposal,
    workloadsIn: async (namespace) => (await listWorkloads(source, namespace)).entries,
  };
  const flags = (['context', 'kubeconfig'] as const).flatMap((name) =>
    settings[name] ? `--${name} ${shellWord(settings[name])}` : [],
  );
  const frame = { target, secrets, flags: flags.join(' ') };
  return reference
    ? inspectOne(inspection, { ...reference, namespace: operator.namespace }, frame)
    : inspectMany(inspection, namespaces, frame);
}

/** `''` is every namespace. --with takes in whatever its manifests can affect, though -n narrows a cluster-wide one. */
function namespacesToJudge({ allNamespaces, namespace }: InspectSettings, affected: string[]): string[] {
  const all = [...affected.map((one) => one || (namespace ?? '')), ...(namespace ? [namespace] : [])];
  return allNamespaces || all.includes('') ? [''] : [...new Set(all)];
}

async function inspectOne(inspection: Inspection, query: Reference & Owner, frame: Frame): Promise<Report> {
  const { source, proposal } = inspection;
  const proposed = (owner: Owner): Entry | undefined =>
    proposal?.entries.findLast((entry) => keyOf(entry) === keyOf(owner));
  const named = proposed(query);
  const unread: Unknown[] = [];
  const isNew = named && itemsOf(await noting(source, unread).find(query)).length === 0;
  const found = isNew
    ? { entry: named, detail: `${titleOf(named)} in ${query.namespace}, which the change adds` }
    : await findWorkload(noting(source, unread), query);
  const gaps = unread.map((gap) => ({ ...gap, essential: true }));
  if ('unknown' in found) return reportOf(frame, [], gapWarning(gaps));
  const { entry, detail } = found;
  if (proposal?.deletes(entry))
    throw new UsageError(`the change deletes ${titleOf(entry)}, so there is nothing to judge`);
  const after = named ?? proposed(entry) ?? entry;
  const own = await judging(inspection)(isNew ? { after } : { before: entry, after });
  const [examined = own] = byNeighbours([own, ...(await neighboursOf(own, inspection))]);
  const checks = [row('workload', 'pass', [detail, ...(proposal?.notes ?? [])].join('. '))];
  return reportOnOne(
    { ...examined, gaps: [...gaps, ...examined.gaps] },
    { ...frame, username: usernameOf(examined), checks },
  );
}

/** For a pod whose connections do not get through: a few other workloads on its node, and a few elsewhere. */
async function neighboursOf(own: Examination, inspection: Inspection): Promise<Examination[]> {
  if (!own.node || !isBlocked(own.faults[0])) return [];
  const others = (await inspection.workloadsIn('')).filter((one) => one.live && keyOf(one) !== own.label);
  const isCalm = ({ workload }: Entry): number =>
    Number(!statusOf(workload.manifest).containers.some(isTroubled));
  const bySide = grouped(
    others.sort((a, b) => isCalm(a) - isCalm(b)),
    ({ workload }) => String(workload.spec.nodeName === own.node),
  );
  const settings = {
    ...inspection.settings,
    container: undefined,
    port: undefined,
    inside: false,
    require: [],
  };
  return judgeAll(
    [...bySide.values()].flatMap((side) => side.slice(0, NEIGHBOURS)),
    { ...inspection, settings, requirements: [], named: false },
  );
}

async function inspectMany(inspection: Inspection, namespaces: string[], frame: Frame): Promise<Survey> {
  const { source, settings, proposal } = inspection;
  collectEagerly();
  const lists = await Promise.all(
    namespaces.map((namespace) => listWorkloads(source, namespace, settings.selector)),
  );
  const entries = lists.flatMap((list) => list.entries).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  const unread = lists.flatMap((list) => list.unread);
  if (entries.length === 0 && !proposal?.entries.length)
    await requireNamespaces(
      overlaid(source, proposal?.applied ?? [], () => false),
      namespaces,
    );

  // Without its pods, only a workload's template was seen.
  const withoutPods = unread.filter(({ query }) => query?.kind === 'Pod');
  const examined = await judgeAll(entries, inspection, (one) => ({
    ...one,
    checks: skippedChecks(one),
    gaps: [...withoutPods, ...one.gaps],
  }));
  const scope = `${plural(examined.length, 'workload')} in ${namespaces.join(', ') || 'all namespaces'}`;
  const checks = [row('workloads', unread.length > 0 ? 'skip' : 'pass', scope)];
  const notes = [settings.logs !== 'all' && LOGS_LEFT_OUT[settings.logs], ...(proposal?.notes ?? [])];
  return reportOnMany(
    byNeighbours(examined),
    { ...frame, checks },
    notes.flatMap((note) => note || []),
    unread.map((gap) => ({ ...gap, essential: true })),
  );
}

/** The apiserver lists nothing in a misspelt namespace, and that must not pass for a healthy one. */
async function requireNamespaces(source: Source, namespaces: string[]): Promise<void> {
  for (const name of namespaces) {
    const found = name && (await source.find({ kind: 'Namespace', name }));
    if (found && 'items' in found && found.items.length === 0)
      throw new UsageError(`the namespace "${shown(name)}" does not exist`);
  }
}
