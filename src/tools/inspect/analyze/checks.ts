import type { Fault } from '../../../diagnosis/fault.ts';
import type { CheckResult } from '../../../diagnosis/schema.ts';
import type { Unread } from '../objects.ts';
import type { Subject } from '../observation.ts';
import { analyzeInitContainer, analyzeSidecar } from './agents.ts';
import type { Analysis, Candidate, Check } from './analyzer.ts';
import { analyzeInside } from './inside.ts';
import { analyzeLog } from './log.ts';
import { analyzeNode } from './node.ts';
import { OBJECT_CHECKS } from './objects/checks.ts';
import { withFixForOutdatedPod } from './outdated-pod.ts';
import { analyzePermissions } from './permissions.ts';
import { analyzePodState } from './pod-state.ts';
import { analyzePortForward } from './port-forward.ts';

/** Every check runs, since none needs another to have passed. Among findings of one basis, the earlier is the cause. */
const CHECKS: Check[] = [
  ...OBJECT_CHECKS,
  { name: 'rights', analyze: analyzePermissions, basis: 'tried' },
  { name: 'node', analyze: analyzeNode },
  { name: 'gate', analyze: analyzeInitContainer },
  { name: 'sidecar', analyze: analyzeSidecar },
  { name: 'inside', analyze: analyzeInside, basis: 'tried', includesExcluded: true },
  { name: 'state', analyze: analyzePodState, includesExcluded: true },
  { name: 'log', analyze: analyzeLog, basis: 'said' },
  { name: 'port-forward', analyze: analyzePortForward, basis: 'tried', includesExcluded: true },
];

/** What all the checks found for one subject. */
export interface CheckResults {
  rows: CheckResult[];
  candidates: Candidate[];
  unread: Unread[];
  caveats: string[];
}

/** Runs every check that applies to a pod or template, and gathers their results. */
export function runChecks(subject: Subject): CheckResults {
  const results: CheckResults = { rows: [], candidates: [], unread: [], caveats: [] };
  for (const check of CHECKS) {
    if (subject.excluded && !check.includesExcluded) continue;
    const analysis = check.analyze(subject);
    if (!analysis) continue;
    results.rows.push(rowOf(check.name, analysis));
    for (const candidate of analysis.candidates) {
      const fault = withFixForOutdatedPod(candidate.fault, subject);
      results.candidates.push(withDefaults({ ...candidate, fault }, subject, check.basis));
    }
    results.unread.push(...(analysis.unread ?? []));
    if (analysis.caveat) results.caveats.push(analysis.caveat);
  }
  // A log that was not read might have shown that an excluded workload uses the API after all.
  if (subject.excluded) results.unread.push(...(subject.logs?.unread ?? []));
  return results;
}

/** Makes a check's row in the report. A check that failed shows its first line of evidence. */
function rowOf(name: string, { detail, method, candidates, isSkipped }: Analysis): CheckResult {
  const failure = candidates.find(({ severity }) => severity === 'failure')?.fault;
  const found = failure ? (failure.evidence[0] ?? failure.code) : detail;
  const text = method ? `${found.replace(/\.$/, '')}. ${method}` : found;
  if (failure) return { name, status: 'fail', durationMs: 0, detail: text };
  const status = candidates.length > 0 ? 'warn' : 'pass';
  return { name, status: isSkipped ? 'skip' : status, durationMs: 0, detail: text };
}

/** Adds the check's basis, and the facts that the cluster gives, where a candidate does not have its own. */
export function withDefaults(
  candidate: Candidate,
  subject: Subject,
  basis: Fault['basis'] = 'held',
): Candidate {
  const { namespace, account, container, workload } = subject;
  const pod = workload.manifest.kind === 'Pod' ? (workload.metadata.name ?? undefined) : undefined;
  const node = workload.spec.nodeName ?? undefined;
  const defaults = { namespace, account, container: container.name, pod, node };
  const ownFacts = Object.entries(candidate.fault.facts ?? {}).filter(([, value]) => value !== undefined);
  const facts = { ...defaults, ...Object.fromEntries(ownFacts) };
  return { ...candidate, fault: { ...candidate.fault, basis: candidate.fault.basis ?? basis, facts } };
}
