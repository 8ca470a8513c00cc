import { type Fault, fault } from '../../diagnosis/fault.ts';
import type { Session } from '../../kube/api/session.ts';
import { SLOW_MS } from '../../kube/net/http.ts';
import { monotonicMs, SECOND, span } from '../../lib/time.ts';
import { listed } from '../../lib/words.ts';
import { describePermissions } from '../permissions/grant.ts';
import { isLease, type Planned } from './plan.ts';
import { tryOut } from './send.ts';
import type { Tried } from './verdict.ts';

/** No right is begun after this long, so that slow webhooks cannot add up to a gate's whole wait. */
const ROUND_MS = 10 * SECOND;

/** One right, and what is known of it so far. */
export interface Entry extends Planned, Tried {
  /** The number of the pass that last tried it. */
  pass?: number;
}

/** What one of a sidecar's passes tries: what is failing, slow or new, and the right that has waited longest. */
export function dueEntries(entries: Entry[], pass: number): Entry[] {
  const triable = entries.filter(({ trial }) => trial);
  const urgent = triable.filter(
    (entry) => entry.fault || Number(entry.tookMs) > SLOW_MS || entry.pass === undefined,
  );
  const rest = triable
    .filter((entry) => !urgent.some(({ trial }) => trial?.need.resource === entry.trial?.need.resource))
    .sort((a, b) => Number(a.pass) - Number(b.pass));
  // A leader has seconds to spare, so leases get every other pass, however many other rights there are.
  const next = (pass % 2 === 0 && rest.find(({ need }) => isLease(need))) || rest[0];
  return next ? [...urgent, next] : urgent;
}

/** Tries those that are due. A resource that has failed is left alone for the rest of the round, since a failure can take long. */
export async function runRound(
  session: Session,
  entries: Entry[],
  due: Entry[],
  pass: number,
): Promise<Entry[]> {
  const renewed = new Map<Entry, Entry>();
  const failing = new Set<string>();
  const endsAt = monotonicMs() + ROUND_MS;
  for (const entry of due) {
    const { need, trial } = entry;
    if (!trial || failing.has(trial.need.resource) || monotonicMs() > endsAt) continue;
    const tried = await tryOut(session, trial);
    renewed.set(entry, { need, trial, pass, ...tried });
    if (tried.fault && tried.fault.basis !== 'sample') failing.add(trial.need.resource);
  }
  return entries.map((entry) => renewed.get(entry) ?? entry);
}

/** What worked, and what could not be tried, by its reason. */
export function describeRound(entries: Entry[]): string[] {
  const heading = ({ tookMs, reason = 'time ran out, or its resource has failed' }: Entry): string =>
    tookMs === undefined ? `not tried (${reason})` : 'worked';
  const told = entries
    .filter((entry) => !entry.fault)
    .sort((a, b) => Number(a.tookMs === undefined) - Number(b.tookMs === undefined));
  return [...new Set(told.map(heading))].map((title) => {
    const needs = told.filter((entry) => heading(entry) === title).map(({ need }) => need);
    return `${title}: ${listed(describePermissions(needs), 4)}`;
  });
}

export function slowWarning(entries: Entry[]): Fault | undefined {
  const evidence = entries.flatMap(({ need, tookMs = 0 }) =>
    tookMs > SLOW_MS ? `To ${describePermissions([need])} took ${span(tookMs)}.` : [],
  );
  return evidence.length > 0 ? fault('apiserver-slow', evidence) : undefined;
}
