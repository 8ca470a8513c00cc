import { type Fault, fault } from '../../diagnosis/fault.ts';
import type { Session } from '../../kube/api/session.ts';
import { SLOW_MS } from '../../kube/net/http.ts';
import { grouped } from '../../lib/maps.ts';
import { monotonicMs, SECOND, span } from '../../lib/time.ts';
import { listed } from '../../lib/words.ts';
import { describePermissions } from '../permissions/grant.ts';
import { isConclusive, type Tried } from './interpret.ts';
import { isLease, type Planned } from './plan.ts';
import { tryOut } from './send.ts';

/** No request is begun after this long, so that slow webhooks cannot use up an init container's whole timeout. */
const ROUND_MS = 10 * SECOND;

/** One permission, and what is known of it so far. */
export interface Entry extends Planned, Tried {
  /** The number of the run that last tried it. */
  run?: number;
}

/** Chooses what one run of a sidecar tries: what is failing, slow or new, and the permission that has waited longest. */
export function dueEntries(entries: Entry[], runNumber: number): Entry[] {
  const triable = entries.filter(({ trial }) => trial);
  const urgent = triable.filter(
    ({ fault, tookMs = 0, run }) => fault || tookMs > SLOW_MS || run === undefined,
  );
  const urgentResources = new Set(urgent.map(({ trial }) => trial?.need.resource));
  const oldestFirst = triable
    .filter(({ trial }) => !urgentResources.has(trial?.need.resource))
    .sort((a, b) => Number(a.run) - Number(b.run));
  // A leader that cannot renew its lease soon exits, so leases get every other run.
  const isLeasesTurn = runNumber % 2 === 0;
  const lease = isLeasesTurn ? oldestFirst.find(({ need }) => isLease(need)) : undefined;
  const next = lease ?? oldestFirst[0];
  return next ? [...urgent, next] : urgent;
}

/** Tries those that are due. A resource that has failed is skipped for the rest of the round, since a failure can take long. */
export async function runRound(
  session: Session,
  entries: Entry[],
  due: Entry[],
  run: number,
): Promise<Entry[]> {
  const renewed = new Map<Entry, Entry>();
  const failing = new Set<string>();
  const endsAt = monotonicMs() + ROUND_MS;
  for (const entry of due) {
    const { need, trial } = entry;
    if (!trial || failing.has(trial.need.resource) || monotonicMs() > endsAt) continue;
    const tried = await tryOut(session, trial);
    renewed.set(entry, { need, trial, run, ...tried });
    if (tried.fault && isConclusive(tried.fault)) failing.add(trial.need.resource);
  }
  return entries.map((entry) => renewed.get(entry) ?? entry);
}

/** Lists what worked, and what could not be tried, by its reason. */
export function describeRound(entries: Entry[]): string[] {
  const withoutFault = entries.filter((entry) => !entry.fault);
  const worked = withoutFault.filter(({ tookMs }) => tookMs !== undefined);
  const untried = withoutFault.filter(({ tookMs }) => tookMs === undefined);
  const heading = ({ tookMs, reason = 'time ran out, or its resource has failed' }: Entry): string =>
    tookMs === undefined ? `not tried (${reason})` : 'worked';
  return [...grouped([...worked, ...untried], heading)].map(([title, group]) => {
    const needs = group.map(({ need }) => need);
    return `${title}: ${listed(describePermissions(needs), 4)}`;
  });
}

export function slowWarning(entries: Entry[]): Fault | undefined {
  const evidence = entries.flatMap(({ need, tookMs = 0 }) =>
    tookMs > SLOW_MS ? `To ${describePermissions([need])} took ${span(tookMs)}.` : [],
  );
  return evidence.length > 0 ? fault('apiserver-slow', evidence) : undefined;
}
