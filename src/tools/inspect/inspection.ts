import type { Fault } from '../../diagnosis/fault.ts';
import type { CheckResult } from '../../diagnosis/schema.ts';
import type { Container, Workload } from '../manifests/workload.ts';
import type { Candidate } from './analyze/analyzer.ts';
import { type CheckResults, runChecks, withDefaults } from './analyze/checks.ts';
import type { Comparison, Side } from './analyze/comparison.ts';
import { isBlocked } from './analyze/node.ts';
import type { PodOnNode } from './analyze/nodes-compared.ts';
import { compareSides } from './analyze/objects/change.ts';
import { hidesVariables } from './analyze/objects/environment.ts';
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

/** A sweep reads the logs of this many workloads, and then analyzes them. Doing both in turns spoils the CPU's caches. */
const BATCH = 100;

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

/** A workload, with what was observed of its present pods. One that a change adds has none. */
interface Observed extends Pair {
  present: Observation[];
}

/** Inspects many workloads, and passes each result through `finish`. */
export async function inspectAll(
  pairs: Pair[],
  inspection: Inspection,
  finish: (result: Result, pair: Pair) => Result,
  failedLists: Unread[] = [],
): Promise<Result[]> {
  const analyzeOne = async (observed: Observed): Promise<Result> => {
    const failedInItsNamespace = failedLists.filter(
      ({ query }) => !query?.namespace || query.namespace === observed.after.namespace,
    );
    return finish(await withFetching(() => resultFor(observed, inspection, failedInItsNamespace)), observed);
  };
  // Files have no logs to read, and a batch would only keep more garbage alive.
  const batchSize = inspection.connection ? BATCH : 1;
  const results: Result[] = [];
  while (results.length < pairs.length) {
    showProgress(`Checking workload ${results.length + 1} of ${pairs.length}`);
    const batch = pairs.slice(results.length, results.length + batchSize);
    const observed = await mapConcurrently(batch, (pair) => observePair(pair, inspection));
    results.push(...(await mapConcurrently(observed, analyzeOne)));
  }
  return results;
}

/** Inspects a workload as it is or, given a change, as it would be. `unread` is what was missed in finding it. */
export async function inspectPair(pair: Pair, inspection: Inspection, unread: Unread[]): Promise<Result> {
  const observed = await observePair(pair, inspection);
  return withFetching(() => resultFor(observed, inspection, unread));
}

async function observePair(pair: Pair, inspection: Inspection): Promise<Observed> {
  return { ...pair, present: pair.before ? await observePods(pair.before, inspection) : [] };
}

/** Analyzes a workload's pods as they are now or, given a change, as they would be. */
function resultFor(observed: Observed, inspection: Inspection, unread: Unread[]): Result {
  if (inspection.change) return resultAfterChange(observed, inspection, unread);
  const { after: owner, present } = observed;
  const analyzed = present.map((one) => analyze(one, inspection.source));
  const podsRead = present.filter(({ pod }) => pod).length;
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

/** Reduces a pod's analysis to what the verdict depends on. */
function findingsOf({ subject, candidates, unread }: Side): PodFindings {
  const { pod, excluded } = subject;
  // A result of --inside is always fresh, but the sidecar of a pod that has ended says nothing of the present.
  const podHasEnded = pod !== undefined && hasEnded(pod);
  const isUpToDate = subject.inside !== undefined || !podHasEnded;
  const success = isUpToDate ? successFromInside(subject) : undefined;
  // The checks pass if any known client would work, and the workload's may be one of the others.
  const worksInside = success?.warnings.every(({ code }) => code !== 'some-clients-fail');
  return { name: pod?.metadata.name, candidates, unread, excluded, worksInside };
}

/** Says on which node a pod is, and whether its connections are blocked. An excluded or unread pod cannot show that. */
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

/** Makes a workload's result. The verdict comes from `findings`, and the rows from one of the `analyzed` pods. */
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
    // `resultFor` fills these in, since only it reads real pods.
    pods: [],
    podsRead: 0,
    podsNotRead: 0,
  };
}

/** Compares a workload before and after the change. Each side is a new pod, since a running pod keeps its old settings. */
function resultAfterChange(observed: Observed, inspection: Inspection, unread: Unread[]): Result {
  const { before, after } = observed;
  const { source, changedSource = source } = inspection;
  if (!before) {
    const added = withNewRequirements(observeNewPod(after, inspection), undefined);
    return resultOfChange(undefined, analyze(added, changedSource), unread);
  }
  // Both sides get the logs of the present pod, which show what the workload does with the API.
  const [present] = observed.present;
  const observedBefore = observeNewPod(before, inspection, present?.logs);
  const isReplaced = after !== before;
  const observedAfter = isReplaced
    ? withNewRequirements(observeNewPod(after, inspection, present?.logs), observedBefore)
    : observedBefore;
  const sideBefore = analyze(observedBefore, source);
  const sideAfter = analyze(observedAfter, changedSource, sideBefore.subject.needsApi);
  const shown = present && causeShownByLog(present, source);
  // A finding is not fixed by moving its variable out of sight.
  const cause = shown && !hidesVariables(sideBefore.subject, sideAfter.subject) ? shown : undefined;
  return resultOfChange(withFailure(sideBefore, cause), withFailure(sideAfter, cause), unread);
}

/** Returns why the present pod fails, if it logs errors and the cause lies in the cluster's objects. */
function causeShownByLog(present: Observation, source: Source): Fault | undefined {
  if (!present.logs?.errors.length) return undefined;
  const [cause] = decide([findingsOf(analyze(present, source))]).failures;
  const liesInObjects = cause?.basis === 'held';
  return liesInObjects ? cause : undefined;
}

/** Raises to a failure each finding that matches `cause`, since the present pod's log has shown that it does harm. */
function withFailure(side: Analyzed, cause: Fault | undefined): Analyzed {
  if (!cause) return side;
  const matches = ({ fault }: Candidate): boolean =>
    fault.code === cause.code && fault.variant === cause.variant;
  const raise = (one: Candidate): Candidate => (matches(one) ? { ...one, severity: 'failure' } : one);
  return { ...side, candidates: side.candidates.map(raise) };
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

/** Moves the failures that a change adds to the front, since the first failure is reported as the cause. */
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
