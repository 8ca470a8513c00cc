import { CATALOGUE, type Code } from '../../diagnosis/catalogue/catalogue.ts';
import {
  alwaysFails,
  type Connections,
  describeConnections,
  faultDetails,
  patternOf,
} from '../../diagnosis/experiments.ts';
import { type Fault, firmEvidence, withEvidence } from '../../diagnosis/fault.ts';
import type { Address } from '../../kube/net/address.ts';
import type { History, Refiner, Run, With } from '../check.ts';
import { knownApiservers, readApiservers } from '../checks/apiservers.ts';
import {
  type Probe,
  probeOf,
  requestFor,
  tryApiservers,
  tryConnections,
} from '../experiments/connections.ts';
import { MAY_BE_CHANCE } from './control.ts';

/** The experiment is made at most twice in this many runs, so that a fleet adds little load to a failing apiserver. */
const RUNS_PER_PERIOD = 20;

/** After this many failed runs in a row, a result in which some connections worked is out of date. */
const FAILURES_IN_A_ROW = 4;

const SERVER_CHECKS = ['tls', 'identity', 'readiness'];

interface LastExperiment {
  /** The cause that led to it. */
  code: Code;
  connections: Connections | undefined;
  /** The numbers of the runs that made this experiment and the one before it. */
  run: number;
  previousRun: number | undefined;
}

/** Opens more connections after a failure, to tell occasional loss, one broken apiserver and a total outage apart. */
export const byConnections: Refiner<LastExperiment> = async (cause, { seen, failed = '' }, run, last) => {
  const { route } = seen;
  if (!route || run.settings.role === 'operator') return undefined;
  const apiservers = knownApiservers(seen, run);
  const failedToConnect = MAY_BE_CHANCE.includes(cause.code) && !cause.variant;
  const mayBeOneApiserver = SERVER_CHECKS.includes(failed) && apiservers.length > 1;
  if (!failedToConnect && !mayBeOneApiserver) return undefined;

  let current = last && isCurrent(last, cause, run.history) ? last : undefined;
  const wantsNewExperiment = !current || run.onDemand;
  if (wantsNewExperiment && mayExperiment(last, run)) {
    const experiment = failedToConnect ? connectAgain : compareApiservers;
    const connections = await experiment({ ...seen, route }, apiservers, run);
    current = { code: cause.code, connections, run: run.history.runs, previousRun: last?.run };
  }
  const connections = current?.connections;
  if (!connections) {
    // One failed connection, with no failed run before it and no experiment, proves little.
    const mayBeBadLuck = failedToConnect && !run.history.cause;
    return { fault: mayBeBadLuck ? { ...cause, likely: true } : cause, memory: current };
  }
  const broken =
    patternOf(connections) === 'some-apiservers' ? connections.apiservers.filter(alwaysFails) : [];
  const value = { experiments: { connections }, brokenApiservers: broken.map(({ address }) => address) };
  return { fault: narrowed(cause, connections), value, memory: current };
};

/** Whether an earlier experiment still describes the failure, going by the runs since then. */
function isCurrent({ code, connections, run }: LastExperiment, cause: Fault, history: History): boolean {
  const age = history.runs - run;
  if (code !== cause.code || age >= RUNS_PER_PERIOD) return false;
  const failedSince = history.recent.slice(-age).map((code) => code !== undefined);
  // A total outage is the same one until a run succeeds.
  if (!connections || alwaysFails(connections.service)) return failedSince.every(Boolean);
  // An experiment in which every connection worked says nothing about a new failure.
  if (patternOf(connections) === 'all-work') return false;
  const keepsFailing = age >= FAILURES_IN_A_ROW && failedSince.slice(-FAILURES_IN_A_ROW).every(Boolean);
  return !keepsFailing;
}

/** Whether there is time for an experiment, and it would be at most the second in `RUNS_PER_PERIOD` runs. */
function mayExperiment(last: LastExperiment | undefined, { attempt, history }: Run): boolean {
  // With too little time, every connection would seem to fail.
  if (attempt.pause || attempt.remainingMs < attempt.stepMs / 2) return false;
  return last?.previousRun === undefined || history.runs - last.previousRun >= RUNS_PER_PERIOD;
}

/** Makes the dozen connections. If the apiservers' addresses are unknown, the first connection that opens asks for them. */
async function connectAgain(seen: With<'route'>, known: Address[], run: Run): Promise<Connections> {
  let lookup: Promise<Address[] | undefined> | undefined;
  const request: Probe['request'] = async (session) => {
    if (known.length === 0) lookup ??= readApiservers(session, seen);
    return undefined;
  };
  const connections = await tryConnections(probeOf(seen, run.attempt, request), known);
  const found = await lookup;
  // If only some connections failed, the reason may be one broken apiserver, so each is tried.
  if (!found || patternOf(connections) !== 'intermittent' || run.attempt.isShortOfTime) return connections;
  return { ...connections, apiservers: await tryApiservers(probeOf(seen, run.attempt, request), found) };
}

/** Asks each apiserver once whether it is ready. Only if they differ does it make the dozen connections, to be sure. */
async function compareApiservers(
  seen: With<'route'>,
  apiservers: Address[],
  run: Run,
): Promise<Connections | undefined> {
  const request = requestFor('/readyz');
  const first = await tryApiservers(probeOf(seen, run.attempt, request), apiservers, 1);
  const apiserversDiffer = first.some(alwaysFails) && !first.every(alwaysFails);
  if (!apiserversDiffer) return undefined;
  const connections = await tryConnections(probeOf(seen, run.attempt, request), apiservers);
  return patternOf(connections) === 'some-apiservers' ? connections : undefined;
}

/** Adds the connections to the cause as evidence, and as a variant if the cause's code has one for their pattern. */
function narrowed(cause: Fault, connections: Connections): Fault {
  const { variant, likely, facts } = faultDetails(connections);
  const evidence = describeConnections(connections);
  if (!variant || !CATALOGUE[cause.code].variants?.[variant]) return withEvidence(cause, evidence);
  const specific = { ...cause, variant, likely, evidence: firmEvidence(cause) };
  return withEvidence({ ...specific, facts: { ...cause.facts, ...facts } } as Fault, evidence);
}
