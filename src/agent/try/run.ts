import { type Fault, isFault, withEvidence } from '../../diagnosis/fault.ts';
import { SECOND } from '../../lib/time.ts';
import type { Answer, Run, With } from '../check.ts';
import { serviceAccountOf } from '../credentials/claims.ts';
import { subjectOf } from '../facts.ts';
import { listRules } from '../permissions/listed.ts';
import { describePermission, type ResourceAttributes } from '../permissions/requirement.ts';
import { denial } from '../permissions/review.ts';
import { choosePermissions } from './choose.ts';
import { holdConnection } from './hold.ts';
import { planTrials } from './plan.ts';
import { describeRound, dueEntries, type Entry, runRound, slowWarning } from './round.ts';

/** A webhook may hang for up to 30 seconds, and only then does the apiserver name it. */
const REQUEST_LIMIT_MS = 35 * SECOND;

/** A slow server may have used up the run, so finding out what to send gets this many request timeouts of its own. */
const PLANNING_STEPS = 6;

/** Discovery is read again after this many runs, in case a resource has come or gone. */
const RUNS_PER_PLAN = 20;

const EVERYTHING = { verbs: ['*'], apiGroups: ['*'], resources: ['*'] };

type Given = With<'session'>;

/** What `--try` has found. `key` stands for the permissions that were planned for, and `run` says when. */
export interface Tries {
  key: string;
  run: number;
  entries: Entry[];
}

/** Sends the workload's kinds of request. A failure is the cause only if the permission is required and the sample is not to blame. */
export async function tryRequests(seen: Given, run: Run, last?: Tries): Promise<Answer<never, Tries>> {
  const { settings, attempt, history, watched } = run;
  const planning = seen.session.within(attempt.extended(settings.stepMs, PLANNING_STEPS * settings.stepMs));
  const plan = await currentPlan({ ...seen, session: planning }, run, last);
  // The init container does not wait long for what could only be a warning.
  const limitMs = Math.max(settings.role === 'init' && !seen.rights ? 0 : REQUEST_LIMIT_MS, settings.stepMs);
  const session = planning.within(attempt.extended(limitMs, 2 * limitMs));
  const due = settings.role === 'sidecar' && !watched ? dueEntries(plan.entries, history.runs) : plan.entries;
  const entries = await runRound(session, plan.entries, due, history.runs);

  const memory = { ...plan, entries };
  const lines = describeRound(entries);
  const faults = entries
    .toSorted((a, b) => (b.run ?? 0) - (a.run ?? 0))
    .flatMap(({ fault }) => (fault ? unlessOwnWebhook(fault, seen, run) : []));
  const certain = seen.rights && faults.find(({ basis }) => basis !== 'sample');
  if (certain) return { fault: withEvidence(certain, lines), memory };
  // Where the reviews could not say, the request itself has. A Role may list a cluster's resources, but never grants them.
  const forbidden = entries
    .filter(({ forbidden, trial }) => forbidden && (trial?.namespace || !trial?.need.namespace))
    .map(({ need }) => need);
  if (seen.rights?.unreviewed && forbidden.length > 0)
    return denial(forbidden, [], subjectOf(seen, settings.mount));
  return {
    detail:
      lines.join('; ') ||
      (faults.length > 0 ? 'nothing that was tried worked' : 'there is no permission to try'),
    memory,
    skipped: entries.every(({ fault, tookMs }) => !fault && tookMs === undefined),
    warnings: [
      ...faults.filter(({ code }, index) => faults.findIndex((other) => other.code === code) === index),
      slowWarning(entries),
    ],
  };
}

/** Makes a webhook's failure a warning if the workload seems to serve that webhook, which could never come up while its pod is held. */
function unlessOwnWebhook(found: Fault, seen: Given, { settings }: Run): Fault {
  const { namespace, account } = serviceAccountOf(seen.identity?.username) ?? {};
  const { service, serviceNamespace } = found.facts ?? {};
  const isAlike =
    namespace && serviceNamespace === namespace && `${service}`.split('-')[0] === account?.split('-')[0];
  const doubt = `The Service ${service} is named like this workload, which may have to start before it can answer.`;
  return isAlike && settings.role !== 'once' ? withEvidence({ ...found, basis: 'sample' }, [doubt]) : found;
}

async function currentPlan(seen: Given, { settings, history }: Run, last?: Tries): Promise<Tries> {
  const needs = seen.rights?.needs ?? (await grantedPermissions(seen, settings.mount));
  const key = needs
    .map((need) => describePermission(need))
    .sort()
    .join();
  const unplanned = last?.entries.some(({ trial, fault }) => fault && !trial);
  if (last?.key === key && !unplanned && history.runs - last.run < RUNS_PER_PLAN) return last;
  const planned = await planTrials(seen.session, needs, subjectOf(seen, settings.mount).namespace);
  const known = new Map(last?.entries.map((entry) => [describePermission(entry.need), entry]));
  const entries = planned.map((entry): Entry => {
    const before = known.get(describePermission(entry.need));
    return entry.trial && before?.trial ? { ...before, ...entry } : entry;
  });
  return { key, run: history.runs, entries };
}

/** Holds a watch that is required, or else one that the ServiceAccount is granted. */
export async function holdQuiet(
  seen: With<'session' | 'connection'>,
  { settings, attempt }: Run,
): Promise<Answer> {
  const { holdMs = 0, stepMs, mount } = settings;
  const session = seen.session.within(attempt.extended(stepMs, PLANNING_STEPS * stepMs));
  const required = seen.rights?.needs.filter(({ verb }) => verb === 'watch') ?? [];
  const needs = [...required, ...(await grantedPermissions({ ...seen, session }, mount, ['watch']))];
  const planned = await planTrials(session, needs, subjectOf(seen, mount).namespace);
  return holdConnection(
    seen.connection,
    planned.flatMap(({ trial }) => trial ?? []),
    holdMs,
    stepMs,
  );
}

async function grantedPermissions(
  seen: Given,
  mount: string,
  verbs?: string[],
): Promise<ResourceAttributes[]> {
  const { namespace } = subjectOf(seen, mount);
  const known = seen.held?.listings[namespace];
  const listing = known ?? (seen.identity?.unreviewed ? undefined : await listRules(seen.session, namespace));
  // Where a dead webhook hides the rules, the usual permissions are assumed. Those that are denied are skipped.
  return choosePermissions(listing && !isFault(listing) ? listing.rules : [EVERYTHING], namespace, verbs);
}
