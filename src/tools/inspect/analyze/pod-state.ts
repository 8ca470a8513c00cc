import { fault } from '../../../diagnosis/fault.ts';
import { grouped } from '../../../lib/maps.ts';
import { span } from '../../../lib/time.ts';
import { plural } from '../../../lib/words.ts';
import type { Objects } from '../objects.ts';
import type { ContainerStatus, Pod, Subject } from '../observation.ts';
import { type PodProblem, problemOf, uptimeMs } from '../pods.ts';
import { type Analysis, checked, doubt } from './analyzer.ts';
import { warningEventsOf } from './events.ts';
import { analyzeLastRun } from './last-run.ts';

const MAX_EVENTS = 3;

/** Reports a pod that crashes, has not started or is unready, in the kubelet's words. Its log may show nothing. */
export function analyzePodState(subject: Subject): Analysis | undefined {
  const { pod, objects, excluded, now } = subject;
  if (!pod) return analyzeLastRun(subject);
  if (pod.status?.phase === 'Succeeded') return checked('the pod has succeeded');
  const problem = problemOf(pod, now);
  if (!problem) return checked('the pod is running and ready');
  // An excluded workload's doubts do not affect its verdict, so its Events are not fetched.
  const [latestEvent, ...earlierEvents] = excluded ? [] : describeWarningEvents(objects, pod);
  const state = `pod ${pod.metadata.name} ${describeProblem(pod, problem, now)}`;
  const summary = latestEvent ? `${state}; ${latestEvent}` : state;
  const details = { variant: problem.state, facts: { container: problem.container?.name } };
  // It is a symptom, because another check may know why the pod has not recovered yet.
  const found = doubt(fault('pod-not-running', [summary, ...earlierEvents], details));
  return checked(summary, { ...found, symptomOf: ['pod-not-running'] });
}

/** Says what is wrong with a pod, such as "is crashing: web exited with 1 (Error)". */
function describeProblem({ status = {} }: Pod, { state, container }: PodProblem, now: number): string {
  const verb = {
    crashing: status.phase === 'Failed' ? 'has failed' : 'is crashing',
    'not-started': 'has not started',
    unready: 'is not ready',
  }[state];
  // A reason of the pod's own, such as Evicted, says more than any container's status.
  if (container && !status.reason) return `${verb}: ${describeContainer(container, now)}`;
  const unmetCondition = status.conditions?.find((one) => one.status !== 'True' && one.reason);
  const { reason, message } = status.reason ? status : (unmetCondition ?? {});
  const why = [reason, message].filter(Boolean).join(': ') || `it is ${status.phase ?? 'Pending'}`;
  return `${verb}: ${why}`;
}

function describeContainer(container: ContainerStatus, now: number): string {
  const { name, state, lastState, restartCount, ready } = container;
  const ended = state?.terminated ?? lastState?.terminated;
  const waiting = state?.waiting;
  const clauses = [
    waiting && `is in ${waiting.reason ?? 'a waiting state'}`,
    // A crash loop's message only gives the length of the wait.
    waiting?.message && !ended && `the kubelet says: ${waiting.message}`,
    state?.running && `has run for ${span(uptimeMs(container, now))}${ready ? '' : ' and is not ready'}`,
    ended &&
      `${state?.running ? 'last ' : ''}exited with ${ended.exitCode} (${ended.reason ?? 'no reason given'})`,
    ended?.reason === 'StartError' && `the kubelet says: ${ended.message}`,
    restartCount > 0 && `has had ${plural(restartCount, 'restart')}`,
  ];
  return `${name} ${clauses.filter(Boolean).join(', ')}`;
}

/** Quotes the latest warning Event of each reason, such as FailedMount. BackOff only repeats the pod's status. */
function describeWarningEvents(objects: Objects, pod: Pod): string[] {
  const events = warningEventsOf(objects, pod).filter(({ reason }) => reason !== 'BackOff');
  const byReason = grouped(events, ({ reason }) => reason ?? '');
  return [...byReason].slice(0, MAX_EVENTS).map(([reason, [latest]]) => `${reason}: ${latest.message}`);
}
