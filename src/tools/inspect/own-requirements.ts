import { isDeepStrictEqual } from 'node:util';
import { parseRequirement, type Requirement } from '../../agent/permissions/requirement.ts';
import { allContainers, isKubereachContainer, type Workload } from '../manifests/workload.ts';
import { causeOf } from './analyze/pod-reports.ts';
import type { Unread } from './objects.ts';
import type { AgentReport, Observation } from './observation.ts';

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

/** If a change alters the permissions that a manifest requires, this adds the new ones and drops outdated reports. */
export function withNewRequirements(after: Observation, before: Observation | undefined): Observation {
  const required = ownRequirements(after.workload);
  const requiredBefore = before ? ownRequirements(before.workload) : [];
  if (isDeepStrictEqual(required, requiredBefore)) return after;
  const logs = after.logs && {
    ...after.logs,
    initContainer: unlessAboutRequirements(after.logs.initContainer),
    sidecar: unlessAboutRequirements(after.logs.sidecar),
  };
  return { ...after, logs, requirements: [...required, ...after.requirements] };
}

/** Drops a report whose cause is that something required is missing. */
function unlessAboutRequirements(report: AgentReport | Unread | undefined): AgentReport | Unread | undefined {
  const code = causeOf(report)?.code;
  return code === 'permission-denied' || code === 'resource-unknown' ? undefined : report;
}
