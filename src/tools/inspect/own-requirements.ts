import { isDeepStrictEqual } from 'node:util';
import { parseRequirement, type Requirement } from '../../agent/permissions/requirement.ts';
import { allContainers, isKubereachContainer, type Workload } from '../manifests/workload.ts';
import { causeOf } from './analyze/pod-reports.ts';
import type { Unread } from './objects.ts';
import type { AgentReport, Observation, PodLogs } from './observation.ts';

/** Returns what a pod's manifest requires: by the annotation kubereach/require, or else by kubereach's arguments. */
export function ownRequirements({ metadata, spec }: Workload): Requirement[] {
  const args = allContainers(spec)
    .filter(isKubereachContainer)
    .flatMap((container) => container.args ?? []);
  // The flag is written as `--require RULE` or as `--require=RULE`.
  const fromArgs = args.flatMap((arg, index) =>
    args[index - 1] === '--require' ? arg : (/^--require=(.*)/.exec(arg)?.[1] ?? []),
  );
  const annotation = metadata.annotations?.['kubereach/require'];
  const rules = annotation ? annotation.split(/[;\n]/) : fromArgs;
  return rules.flatMap((rule) => parseRequirement(rule.trim()) ?? []);
}

/** If a change alters a pod's own requirements, this adds the new ones, and drops the reports about the old ones. */
export function withNewRequirements(after: Observation, before: Observation | undefined): Observation {
  const required = ownRequirements(after.workload);
  const requiredBefore = before ? ownRequirements(before.workload) : [];
  if (isDeepStrictEqual(required, requiredBefore)) return after;
  const logs = after.logs && withoutReportsOnRequirements(after.logs);
  return { ...after, logs, requirements: [...required, ...after.requirements] };
}

function withoutReportsOnRequirements(logs: PodLogs): PodLogs {
  return {
    ...logs,
    initContainer: unlessAboutRequirements(logs.initContainer),
    sidecar: unlessAboutRequirements(logs.sidecar),
  };
}

/** Drops a report whose cause is that something required is missing. */
function unlessAboutRequirements(report: AgentReport | Unread | undefined): AgentReport | Unread | undefined {
  const code = causeOf(report)?.code;
  return code === 'permission-denied' || code === 'resource-unknown' ? undefined : report;
}
