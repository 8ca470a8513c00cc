import type { Requirement } from '../../agent/permissions/requirement.ts';
import { UsageError } from '../../lib/errors.ts';
import { firstOfEach, grouped } from '../../lib/maps.ts';
import { shellWord } from '../../lib/printable.ts';
import { shown } from '../../lib/shown.ts';
import { plural } from '../../lib/words.ts';
import { collectEagerly } from '../heap.ts';
import { isBlocked } from './analyze/node.ts';
import { compareNodes } from './analyze/nodes-compared.ts';
import { namespacesAffected } from './analyze/objects/affected.ts';
import {
  type ChangeFiles,
  changedSource,
  notesOnChange,
  readChange,
  unreadIfNothingDeleted,
} from './collect/change.ts';
import { liveCluster } from './collect/cluster.ts';
import { type ClusterSource, clusterSource } from './collect/cluster-objects.ts';
import { Connection, LOGIN_EXPIRED } from './collect/connection.ts';
import { logIn, logInAgain } from './collect/login.ts';
import type { Inspection } from './collect/observe.ts';
import { type Pair, pairWorkloads, selectPairs, unreadIfNoneSelected } from './collect/selection.ts';
import { objectsOf, type Source, withFetching } from './collect/store.ts';
import {
  findWorkload,
  listWorkloads,
  type WorkloadName,
  type WorkloadRef,
  workloadsInFiles,
} from './collect/workloads.ts';
import { inspectAll, inspectPair, type Result } from './inspection.ts';
import { ALL_NAMESPACES, isUnread, itemsOf, keyOf, titleOf, type Unread } from './objects.ts';
import type { Pod, WorkloadObjects } from './observation.ts';
import type { InspectSettings } from './options.ts';
import { ownerOf } from './pods.ts';
import {
  type Answer,
  answerForFailedLogin,
  answerForNone,
  answerForOne,
  type Frame,
  row,
} from './report/answer.ts';
import { answerForMany, withSkippedRowsOnly } from './report/sweep.ts';
import { WORKLOAD_KINDS } from './workload-kinds.ts';

/** How many other workloads are read on a blocked pod's node, and how many on other nodes. */
const NEIGHBOURS = 10;

const LOGS_LEFT_OUT = {
  all: [],
  unready: ['The logs of ready pods were not read, so a fault that only they show was not seen.'],
  none: ['No log was read, so a fault that only a log shows was not seen.'],
};

interface ClusterInspection extends Inspection {
  connection: Connection;
  source: ClusterSource;
  change?: ChangeFiles;
}

/** Logs in to the cluster, and inspects the workload that is named. With no name, it sweeps many workloads. */
export async function inspectCluster(
  name: WorkloadName | undefined,
  settings: InspectSettings,
  requirements: Requirement[],
): Promise<Answer> {
  const login = await logIn(settings);
  if ('failure' in login) return answerForFailedLogin(login.failure);
  const connection = new Connection(login, settings.requestTimeout, () => logInAgain(settings));
  const frame = { target: login.target, secrets: connection.secrets, flags: clusterFlags(settings) };
  const change = await readChange(settings, login.namespace);
  const source = clusterSource(connection);
  const inspection = {
    settings,
    requirements,
    isNamed: name !== undefined,
    connection,
    cluster: liveCluster(connection.api, login),
    source,
    change,
    changedSource: change && changedSource(source, change),
    inputs: change?.inputs ?? [],
  };
  const answer = name
    ? inspectOne(inspection, { ...name, namespace: login.namespace }, frame)
    : sweep(inspection, login.namespace, frame);
  return answer.finally(() => connection.close());
}

/** Returns the flags that chose the cluster, which each printed command needs too. */
function clusterFlags({ context, kubeconfig }: InspectSettings): string {
  const flags = [
    context && `--context ${shellWord(context)}`,
    kubeconfig && `--kubeconfig ${shellWord(kubeconfig)}`,
  ];
  return flags.filter(Boolean).join(' ');
}

/** Inspects the workload that the user named, and compares it with its neighbours if its node may be to blame. */
async function inspectOne(inspection: ClusterInspection, query: WorkloadRef, frame: Frame): Promise<Answer> {
  const { source, change } = inspection;
  const { pair, unread } = await findPair(inspection, query);
  if (!pair) return answerForNone(frame, unread.map(asEssential));
  const nothingDeleted = await withFetching(() => unreadIfNothingDeleted(change, source));
  const own = await inspectPair(pair, inspection, [...unread.map(asEssential), ...nothingDeleted]);
  const neighbours = await inspectNeighbours(own, inspection);
  // The neighbours serve only to show whether the node is to blame, so their own results are dropped.
  const [result = own] = compareNodes([own, ...neighbours]);
  const notes = await withFetching(() => notesOnChange(change, source));
  const detail = [describeSubject(result, titleOf(query)), ...notes].join('. ');
  return answerForOne(result, { ...frame, checks: [row('workload', 'pass', detail)] });
}

/** Finds the named workload as it is, and as --with would leave it. If neither is known, there is no pair. */
async function findPair(
  { source, change }: ClusterInspection,
  query: WorkloadRef,
): Promise<{ pair?: Pair; unread: Unread[] }> {
  const applied = new Map(workloadsInFiles(change?.applied ?? []).map((one) => [keyOf(one), one]));
  const namedInFiles = applied.get(keyOf(query));
  const mayBeMissing = namedInFiles !== undefined;
  const { workload: before, unread } = await withFetching(() => findWorkload(source, query, mayBeMissing));
  if (before && change?.deletes(before))
    throw new UsageError(`the change deletes ${titleOf(before)}, so there is nothing to check`);
  // If the user named a pod, the change may replace the workload that owns it.
  const ownerInFiles = before && applied.get(keyOf(before));
  const after = namedInFiles ?? ownerInFiles ?? before;
  return after ? { pair: { before, after }, unread } : { unread };
}

/** Says which pod or template was checked for the `title` that the user named, and how many pods were read. */
function describeSubject(result: Result, title: string): string {
  const { subject, namespace, podsRead, podsNotRead, change } = result;
  const workload = `${title} in ${namespace}`;
  if (!subject.isPod) return change ? `a new pod of ${workload}` : `the template of ${workload}`;
  if (subject.title === title) return workload;
  if (podsRead <= 1) return `${subject.title}, of ${workload}`;
  const count =
    podsNotRead > 0 ? `${podsRead} of its ${podsRead + podsNotRead} pods` : `all ${podsRead} of its pods`;
  return `${subject.title}, of ${workload}; ${count} were read`;
}

/** If a pod's connections do not get through, inspects a few workloads on its node and elsewhere, to compare the nodes. */
async function inspectNeighbours(own: Result, inspection: ClusterInspection): Promise<Result[]> {
  const node = own.pods.find((pod) => pod.isBlocked)?.node;
  if (!node || !isBlocked(own.failures[0])) return [];
  // Replicas on other nodes are comparison enough.
  if (own.pods.some((pod) => pod.node !== node)) return [];
  const pods = itemsOf(await withFetching(() => objectsOf(inspection.source).find({ kind: 'Pod' })));
  const neighbours = pairWorkloads(chooseNeighbours(pods, own, node), undefined);
  // The flags that are about the named workload do not apply to its neighbours.
  const unsetFlags = { container: undefined, port: undefined, inside: false, require: [] };
  const settings = { ...inspection.settings, ...unsetFlags };
  const asInSweep = { ...inspection, settings, requirements: [], isNamed: false };
  return inspectAll(neighbours, asInSweep, withSkippedRowsOnly);
}

/** Chooses one running pod each from a few other workloads on this node, and from as many on other nodes. */
function chooseNeighbours(pods: Pod[], own: Result, node: string): WorkloadObjects[] {
  const others = pods
    .filter((pod) => pod.status?.phase === 'Running' && keyOf(ownerOf(pod)) !== keyOf(own))
    .map((pod) => ({ ...ownerOf(pod), pods: [pod], jobs: [] }));
  const onePodEach = firstOfEach(others, keyOf);
  const byPlace = grouped(onePodEach, ({ pods: [pod] }) =>
    pod?.spec?.nodeName === node ? 'here' : 'elsewhere',
  );
  return [...byPlace.values()].flatMap((group) => group.slice(0, NEIGHBOURS));
}

/** Inspects every workload of the namespaces that were asked for. */
async function sweep(inspection: ClusterInspection, contextNamespace: string, frame: Frame): Promise<Answer> {
  const { source, settings, change } = inspection;
  // The buffers of downloads count as growth too, so a tighter bound would cause a full collection every few logs.
  collectEagerly(100);
  const namespaces = await withFetching(() => namespacesToSweep(inspection, contextNamespace));
  source.listWholeKindsIn(namespaces);
  const { workloads, unread: failedLists } = await fetchWorkloads(source, namespaces);
  const pairs = pairWorkloads(workloads, change);
  if (pairs.length === 0) await withFetching(() => requireNamespaces(inspection, namespaces));

  // Without the list of pods, only templates are seen, so each workload's result must say so.
  const failedPodLists = failedLists.filter(({ query }) => query?.kind === 'Pod');
  const selected = selectPairs(pairs, settings);
  const results = await inspectAll(selected, inspection, withSkippedRowsOnly, failedPodLists);

  const where = describeNamespaces(namespaces);
  const expiry = inspection.connection.hasExpired ? [asEssential({ unread: LOGIN_EXPIRED })] : [];
  const nothingDeleted = await withFetching(() => unreadIfNothingDeleted(change, source));
  const unread = [
    ...expiry,
    ...failedLists,
    ...nothingDeleted,
    ...unreadIfNoneSelected(selected, settings, where),
  ];
  const status = failedLists.length > 0 ? 'skip' : 'pass';
  const checks = [row('workloads', status, `${plural(results.length, 'workload')} in ${where}`)];
  const notes = [
    ...LOGS_LEFT_OUT[settings.logs],
    ...(await withFetching(() => notesOnChange(change, source))),
  ];
  return answerForMany(compareNodes(results), { ...frame, checks }, { where, notes, unread });
}

/** Returns the namespaces to sweep: all for -A, those that a change can affect, or else the one that kubectl would use. */
function namespacesToSweep(inspection: ClusterInspection, contextNamespace: string): string[] {
  const { settings, change, source } = inspection;
  if (settings.allNamespaces) return [ALL_NAMESPACES];
  if (!change) return [contextNamespace];
  const affected = namespacesAffected(change, objectsOf(source));
  if (!settings.namespace) return affected.includes(ALL_NAMESPACES) ? [ALL_NAMESPACES] : affected;
  // The namespace of -n is always swept, and it stands in for all namespaces if the change is cluster-wide.
  const named = affected.filter((one) => one !== ALL_NAMESPACES);
  return [...new Set([...named, settings.namespace])];
}

function describeNamespaces(namespaces: string[]): string {
  if (namespaces.includes(ALL_NAMESPACES)) return 'all namespaces';
  return namespaces.join(', ') || 'what the change affects';
}

/** Lists the workloads of these namespaces, sorted. A list that fails may hide workloads, so it is marked as essential. */
async function fetchWorkloads(
  source: Source,
  namespaces: string[],
): Promise<ReturnType<typeof listWorkloads>> {
  const queries = namespaces.flatMap((namespace) => WORKLOAD_KINDS.map((kind) => ({ kind, namespace })));
  // This fills the source's cache in parallel. listWorkloads alone would ask for one list at a time.
  await Promise.all(queries.map((query) => withFetching(() => source(query))));
  const lists = namespaces.map((namespace) => listWorkloads(source, namespace));
  return {
    workloads: lists.flatMap((list) => list.workloads).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)),
    unread: lists.flatMap((list) => list.unread).map(asEssential),
  };
}

/** Throws for a namespace that does not exist. The apiserver lists nothing in a misspelt one, as in an empty one. */
function requireNamespaces({ source, change }: ClusterInspection, namespaces: string[]): void {
  for (const name of namespaces.filter((one) => one !== ALL_NAMESPACES)) {
    const found = source({ kind: 'Namespace', name });
    const isMissing = !isUnread(found) && found.items.length === 0;
    const willBeCreated = change?.applies({ kind: 'Namespace', namespace: '', name });
    if (isMissing && !willBeCreated) throw new UsageError(`the namespace "${shown(name)}" does not exist`);
  }
}

function asEssential(unread: Unread): Unread {
  return { ...unread, isEssential: true };
}
