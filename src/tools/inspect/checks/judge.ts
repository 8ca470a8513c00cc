import { UsageError } from '../../../lib/errors.ts';
import { grouped } from '../../../lib/maps.ts';
import { allContainers, serviceAccountNameOf } from '../../manifests/workload.ts';
import { showProgress } from '../collect/progress.ts';
import { overlaid } from '../sources/file-source.ts';
import { namespaceOf, noting, type Query, type Unknown } from '../sources/source.ts';
import { gather } from '../workloads/gather.ts';
import { type Entry, isSelected, keyOf } from '../workloads/list.ts';
import type { Inspection } from '../workloads/subject.ts';
import { compare, type Pair } from './change.ts';
import { type Examination, examine } from './examine.ts';

/** Workloads are judged this many at a time, which bounds the connections to the apiserver. */
const AT_ONCE = 8;

/** Judges the workloads that the options speak of. `finish` may add to each result while its manifest is at hand. */
export async function judgeAll(
  entries: Entry[],
  inspection: Inspection,
  finish = (examined: Examination, _entry: Entry): Examination => examined,
): Promise<Examination[]> {
  const [pairs, judge] = [pairsToJudge(entries, inspection), judging(inspection)];
  const examined: Examination[] = [];
  const queue = pairs.entries();
  const work = async (): Promise<void> => {
    for (const [index, pair] of queue) {
      showProgress(`Judging workload ${index + 1} of ${pairs.length}`);
      examined[index] = finish(await judge(pair), pair.after);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return examined;
}

/** Examines a workload as it is or, given a proposal, as it would be. */
export function judging(now: Inspection): (pair: Pair) => Promise<Examination> {
  const { proposal, source, workloadsIn } = now;
  const then: Inspection | undefined = proposal && {
    ...now,
    source: overlaid(source, proposal.applied, proposal.deletes),
    workloadsIn: async (namespace) => [
      ...(await workloadsIn(namespace)).filter((entry) => !proposal.holds(entry) && !proposal.deletes(entry)),
      ...proposal.entries.filter((entry) => entry.namespace === namespace),
    ],
  };
  const touched = new Set(proposal?.touched.map((one) => bearing(one.kind, namespaceOf(one))));
  return async (pair) => {
    const unread: Unknown[] = [];
    const noted = (one: Inspection): Inspection => ({ ...one, source: noting(one.source, unread) });
    const examined = await (then
      ? compare(pair, noted(now), noted(then))
      : examine(await gather(pair.after, noted(now))));
    const isReplaced = then && pair.before !== pair.after;
    const movesAccount =
      isReplaced && pair.before && serviceAccountNameOf(pair.before.workload.spec) !== examined.account;
    const isBlind = ({ kind, namespace }: Query): boolean =>
      touched.has(bearing(kind, '')) ||
      touched.has(bearing(kind, namespace)) ||
      Boolean(/Role/.test(kind) ? movesAccount && namespace : isReplaced && /Policy|Account/.test(kind));
    const gaps = [...new Set(unread)].map((gap) => ({
      ...gap,
      essential: gap.essential ?? (gap.query && isBlind(gap.query)),
    }));
    return { ...examined, gaps: [...examined.gaps, ...gaps, ...(proposal?.gaps ?? [])] };
  };
}

/** Objects that bear on one another have the same text. A change within namespaces needs only what lies in them. */
function bearing(kind: string, namespace: string | undefined): string {
  const subject = /Role|Account/.test(kind) ? 'rights' : /Policy$/.test(kind) ? 'policies' : kind;
  return namespace ? `${subject} in a namespace` : subject;
}

/** The workloads that -l and --container speak of, each beside what a proposal makes of it. */
function pairsToJudge(entries: Entry[], { settings: { selector, container }, proposal }: Inspection): Pair[] {
  const proposed = new Map(proposal?.entries.map((entry) => [keyOf(entry), entry]));
  const existing = new Set(entries.map(keyOf).filter((key) => proposed.has(key)));
  const deleted = grouped(entries, (entry) => (proposal?.deletes(entry) ? entry.namespace : []));
  // A workload whose kind or name changes is still compared with what it was.
  const formerly = ({ namespace, name, workload }: Entry): Entry | undefined => {
    const account = serviceAccountNameOf(workload.spec);
    const isSame = (old: Entry): boolean =>
      old.name === name || (account !== 'default' && serviceAccountNameOf(old.workload.spec) === account);
    return deleted.get(namespace)?.find(isSame);
  };
  const pairs: Pair[] = [
    ...entries
      .filter((entry) => !proposal?.deletes(entry))
      .map((before) => ({ before, after: proposed.get(keyOf(before)) ?? before })),
    ...[...proposed].flatMap(([key, after]) => (existing.has(key) ? [] : { before: formerly(after), after })),
  ];
  const sidesOf = ({ before, after }: Pair): Entry[] => [before ?? after, after];
  const matches = ({ workload, controller }: Entry): boolean =>
    isSelected(selector ?? {}, workload.metadata.labels ?? {}, controller);
  const selected = selector ? pairs.filter((pair) => sidesOf(pair).some(matches)) : pairs;
  // For a single workload, the error that follows names its containers.
  if (!container || selected.length <= 1) return selected;
  const hasIt = ({ workload }: Entry): boolean =>
    allContainers(workload.spec).some(({ name }) => name === container);
  const kept = selected.filter((pair) => sidesOf(pair).every(hasIt));
  if (kept.length > 0) return kept;
  throw new UsageError(`--container: none of these workloads has a container "${container}"`);
}
