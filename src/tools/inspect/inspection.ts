import type { Fault } from '../../diagnosis/fault.ts';
import type { CheckResult } from '../../diagnosis/schema.ts';
import type { Container, Workload } from '../manifests/workload.ts';
import type { Candidate } from './analyze/analyzer.ts';
import { type CheckResults, runChecks, withDefaults } from './analyze/checks.ts';
import type { Comparison, Side } from './analyze/comparison.ts';
import { isBlocked } from './analyze/node.ts';
import type { PodOnNode } from './analyze/nodes-compared.ts';
import { compareSides } from './analyze/objects/change.ts';
import { usageOf } from './analyze/objects/usage.ts';
import { successFromInside } from './analyze/pod-reports.ts';
import { type Inspection, mapConcurrently, observe, observePods } from './collect/observe.ts';
import { showProgress } from './collect/progress.ts';
import { type Pair, samplePod } from './collect/selection.ts';
import { objectsOf, type Source, withFetching } from './collect/store.ts';
import { type Decision, decide, foldSymptoms, type PodFindings } from './decide.ts';
import { keyOf, type ObjectRef, type Unread } from './objects.ts';
import type { Observation, PodLogs, Subject, WorkloadObjects } from './observation.ts';
import { withNewRequirements } from './own-requirements.ts';
import { hasEnded } from './pods.ts';

/** The volume in which admission gives a pod its token. */
const ADMITTED_VOLUME = /^kube-api-access-\w{5}$/;

/** The result for one workload. It holds no manifest, so that those can be freed before the report is made. */
export interface Result extends ObjectRef, Decision {
  /** Names the workload where its findings stand among those of others. */
  label: string;
  account: string;
  /** The pod or template that `rows` are about. */
  subject: { title: string; isPod: boolean };
  excluded: string | undefined;
  rows: CheckResult[];
  caveats: string[];
  unread: Unread[];
  pods: PodOnNode[];
  podsRead: number;
  podsNotRead: number;
  change?: { effect: Comparison['effect']; added: Fault[]; causeBefore: Fault | undefined };
}

type Analyzed = Side & CheckResults;

/** Inspects many workloads, a few at a time. `finish` may change each result while its workload is at hand. */
export function inspectAll(
  pairs: Pair[],
  inspection: Inspection,
  finish: (result: Result, pair: Pair) => Result,
  failedLists: Unread[] = [],
): Promise<Result[]> {
  return mapConcurrently(pairs, async (pair, index) => {
    showProgress(`Checking workload ${index + 1} of ${pairs.length}`);
    const inNamespace = failedLists.filter(
      ({ query }) => !query?.namespace || query.namespace === pair.after.namespace,
    );
    return finish(await inspectPair(pair, inspection, inNamespace), pair);
  });
}

/** Inspects a workload as it is or, given a change, as it would be. `unread` is what was missed in finding it. */
export function inspectPair(pair: Pair, inspection: Inspection, unread: Unread[]): Promise<Result> {
  return inspection.change
    ? inspectChange(pair, inspection, unread)
    : inspectWorkload(pair.after, inspection, unread);
}

/** Inspects the pods of a workload as they are now. */
async function inspectWorkload(
  owner: WorkloadObjects,
  inspection: Inspection,
  unread: Unread[],
): Promise<Result> {
  const observations = await observePods(owner, inspection);
  const analyzed = await withFetching(() => observations.map((one) => analyze(one, inspection.source)));
  const podsRead = observations.filter(({ pod }) => pod).length;
  return {
    ...resultOf(owner, analyzed, analyzed.map(findingsOf), unread),
    pods: analyzed.flatMap(podOnNode),
    podsRead,
    podsNotRead: owner.pods.length - podsRead,
  };
}

/**
 * Runs the analyzers on one pod or template, with the objects of `source`. Any lookup that fails is added to `unread`.
 * `neededApiBefore` says that the workload needed the API before the change, so it is taken to need it afterwards too.
 */
function analyze(observation: Observation, source: Source, neededApiBefore = false): Analyzed {
  const failedLookups = new Set<Unread>();
  const observed = { ...observation, objects: objectsOf(source, failedLookups) };
  const subject: Subject = Object.assign(observed, usageOf(observed, neededApiBefore));
  const results = runChecks(subject);
  return { ...results, subject, unread: [...results.unread, ...failedLookups] };
}

/** Picks out of an analysis what decide.ts needs. */
function findingsOf({ subject, candidates, unread }: Side): PodFindings {
  const { pod, excluded } = subject;
  // The sidecar of a pod that has ended says nothing of the present.
  const isOutdated = subject.inside === undefined && pod !== undefined && hasEnded(pod);
  const worksInside = !isOutdated && successFromInside(subject) !== undefined;
  return { name: pod?.metadata.name, candidates, unread, excluded, worksInside };
}

/** Says whether a pod's connections are blocked, to compare nodes. An excluded pod or an unread log cannot show that. */
function podOnNode({ subject: { pod, logs, excluded }, candidates }: Analyzed): PodOnNode[] {
  const node = pod?.spec?.nodeName;
  if (!node || !logs || logs.unread.length > 0 || excluded) return [];
  const failures = foldSymptoms(candidates).filter(({ severity }) => severity === 'failure');
  return [{ name: pod.metadata.name, node, isBlocked: failures.some(({ fault }) => isBlocked(fault)) }];
}

/** Chooses the one pod whose rows the report shows: one that fails, or was tried by --inside or --port, or warns. */
function podToShow(analyzed: Analyzed[]): Analyzed {
  const firstWith = (status: CheckResult['status']): Analyzed | undefined =>
    analyzed.find(({ rows }) => rows.some((row) => row.status === status));
  const tried = analyzed.find(({ subject }) => subject.inside ?? subject.portForward);
  return firstWith('fail') ?? tried ?? firstWith('warn') ?? (analyzed[0] as Analyzed);
}

/** Makes a workload's result, with the verdict on `findings`. A caller that read real pods adds their list and counts. */
function resultOf(
  owner: WorkloadObjects,
  analyzed: Analyzed[],
  findings: PodFindings[],
  unreadEarlier: Unread[],
): Result {
  const { subject, rows } = podToShow(analyzed);
  const { kind, namespace, name } = owner;
  return {
    kind,
    namespace,
    name,
    label: keyOf(owner),
    account: subject.account,
    subject: { title: subject.workload.title, isPod: subject.pod !== undefined },
    ...decide(findings, unreadEarlier),
    excluded: subject.excluded,
    rows,
    caveats: [...new Set(analyzed.flatMap(({ caveats }) => caveats))],
    unread: [...unreadEarlier, ...findings.flatMap(({ unread }) => unread)],
    pods: [],
    podsRead: 0,
    podsNotRead: 0,
  };
}

/** Compares a workload before and after the change. Both sides are new pods, as only those get a ServiceAccount's settings. */
async function inspectChange(
  { before, after }: Pair,
  inspection: Inspection,
  unread: Unread[],
): Promise<Result> {
  const { source, changedSource = source } = inspection;
  if (!before) {
    const added = withNewRequirements(observeNewPod(after, inspection), undefined);
    return withFetching(() => resultOfChange(undefined, analyze(added, changedSource), unread));
  }
  // Both sides get the logs of the present pod, which show what the workload does with the API.
  const [present] = await observePods(before, inspection);
  const observedBefore = observeNewPod(before, inspection, present?.logs);
  const isReplaced = after !== before;
  const observedAfter = isReplaced
    ? withNewRequirements(observeNewPod(after, inspection, present?.logs), observedBefore)
    : observedBefore;
  return withFetching(() => {
    const cause = present && causeShownByLog(present, source);
    const sideBefore = analyze(observedBefore, source);
    const sideAfter = analyze(observedAfter, changedSource, sideBefore.subject.needsApi);
    return resultOfChange(withFailure(sideBefore, cause), withFailure(sideAfter, cause), unread);
  });
}

/** Returns the cause of a running pod's failure, if its log shows that a finding in its manifests does harm. */
function causeShownByLog(present: Observation, source: Source): Fault | undefined {
  if (!present.logs?.errors.length) return undefined;
  const [cause] = decide([findingsOf(analyze(present, source))]).failures;
  return cause?.basis === 'held' ? cause : undefined;
}

/** Makes a new pod's finding a failure, if the present pod fails by the same. By itself it may be only a warning. */
function withFailure(side: Analyzed, cause: Fault | undefined): Analyzed {
  const isSame = ({ fault }: Candidate): boolean =>
    fault.code === cause?.code && fault.variant === cause.variant;
  return {
    ...side,
    candidates: side.candidates.map((one) => (isSame(one) ? { ...one, severity: 'failure' } : one)),
  };
}

function observeNewPod(owner: WorkloadObjects, inspection: Inspection, logs?: PodLogs): Observation {
  return { ...observe(owner, asNewPod(samplePod(owner)), inspection), logs };
}

/** Makes the result for a workload after a change, with what the change does to it. */
function resultOfChange(before: Analyzed | undefined, after: Analyzed, unreadEarlier: Unread[]): Result {
  const { subject } = after;
  const comparison = compareSides(before, after);
  const added = comparison.added.map((candidate) => withDefaults(candidate, subject));
  const findings = {
    candidates: [...added, ...comparison.kept],
    unread: comparison.unread,
    excluded: subject.excluded,
  };
  const result = resultOf(subject.owner, [after], [findings], unreadEarlier);
  const causeBefore = before && decide([findingsOf(before)]).failures[0];
  const change = { effect: comparison.effect, added: added.map(({ fault }) => fault), causeBefore };
  return { ...result, failures: withAddedFirst(result.failures, change.added), change };
}

/** The first failure is the cause, so those that a change brings go before those that were there already. */
function withAddedFirst(failures: Fault[], added: Fault[]): Fault[] {
  return failures.toSorted((a, b) => Number(added.includes(b)) - Number(added.includes(a)));
}

/** Removes the token mount that admission added to a pod, since a new pod may not get one after the change. */
function asNewPod(workload: Workload): Workload {
  const withoutToken = (container: Container): Container => ({
    ...container,
    volumeMounts: container.volumeMounts?.filter(({ name }) => !ADMITTED_VOLUME.test(name)),
  });
  const { containers, initContainers } = workload.spec;
  const spec = {
    ...workload.spec,
    containers: containers.map(withoutToken),
    initContainers: initContainers?.map(withoutToken),
  };
  return { ...workload, spec };
}
