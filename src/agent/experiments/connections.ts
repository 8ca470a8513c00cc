import type { Connections, ConnectionTry, Series } from '../../diagnosis/experiments.ts';
import { Session, type SessionSettings } from '../../kube/api/session.ts';
import { type Address, hostPort } from '../../kube/net/address.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { type Connected, dial, type Interrupted, isAcceptable } from '../../kube/net/dial.ts';
import { printable } from '../../lib/printable.ts';
import { elapsedSince, monotonicMs, timestamp } from '../../lib/time.ts';
import type { With } from '../check.ts';
import { degraded } from '../checks/readiness.ts';

const DOZEN = 12;
const FEWEST_PER_APISERVER = 4;

/** Node's own messages for these hold times and addresses, so connections that fail alike would not read alike. */
const PLAIN_WORDS: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ENETUNREACH: 'no route',
  TIMEOUT: 'no answer',
};

/** How to make each connection of an experiment. */
export interface Probe {
  connection: SessionSettings;
  attempt: Attempt;
  /** Uses a connection that has opened, and says what went wrong, if anything. */
  request(session: Session): Promise<string | undefined>;
}

/** A probe on the route of a failed run. It gets half a request timeout, to keep the run within its time. */
export function probeOf(
  { route, credentials }: With<'route'>,
  attempt: Attempt,
  request: Probe['request'],
): Probe {
  const connection = { route, pathPrefix: '', credentials: credentials?.headers ?? {}, retries: 0 };
  return { connection, request, attempt: attempt.limitedTo(attempt.stepMs / 2) };
}

/** Opens a dozen connections to the Service, and at the same time another dozen to the apiservers behind it. */
export async function tryConnections(probe: Probe, addresses: Address[]): Promise<Connections> {
  const madeAt = timestamp(Date.now());
  const [service, apiservers] = await Promise.all([
    trySeries(probe, probe.connection.route.server, DOZEN),
    tryApiservers(probe, addresses),
  ]);
  return { madeAt, service, apiservers };
}

/** Connects to each apiserver by its own address. By default they share a dozen connections. */
export function tryApiservers(probe: Probe, addresses: Address[], each?: number): Promise<Series[]> {
  const count = each ?? Math.max(FEWEST_PER_APISERVER, Math.ceil(DOZEN / addresses.length));
  return Promise.all(addresses.map((address) => trySeries(probe, address, count)));
}

async function trySeries(probe: Probe, server: Address, count: number): Promise<Series> {
  // Only the address changes: the certificate must still be valid for the Service.
  const route = { ...probe.connection.route, server };
  const connection = { ...probe.connection, route, retries: 0 };
  const tries = await Promise.all(Array.from({ length: count }, () => tryOnce({ ...probe, connection })));
  return { address: printable(hostPort(server)), tries };
}

async function tryOnce(probe: Probe): Promise<ConnectionTry> {
  const start = monotonicMs();
  const dialled = await dial(probe.connection.route, probe.attempt);
  const failure = await failureOf(dialled, probe);
  return { durationMs: elapsedSince(start), connectMs: dialled.connectMs, failure };
}

/** Sends the request on a connection that opened, and says which step failed, if any. */
async function failureOf(dialled: Connected | Interrupted, probe: Probe): Promise<ConnectionTry['failure']> {
  if ('error' in dialled) {
    const { code, message } = dialled.error;
    return { step: dialled.step, message: PLAIN_WORDS[code] ?? printable(message) };
  }
  const { connection, attempt, request } = probe;
  if (!isAcceptable(dialled, connection.route))
    return { step: 'tls', message: 'its certificate does not verify' };
  const problem = await request(new Session(connection, attempt, dialled));
  return problem ? { step: 'request', message: printable(problem) } : undefined;
}

/** A probe's request for `path`. It fails if the server rejects the credentials or cannot serve requests. */
export function requestFor(path: string): Probe['request'] {
  return async (session) => {
    const reply = await session.get(path);
    if ('error' in reply) return reply.error.message;
    const cannotServe = reply.status === 429 || (reply.status >= 500 && !degraded(reply));
    const isFailure = reply.status === 401 || cannotServe;
    return isFailure ? `${path} answered HTTP ${reply.status}` : undefined;
  };
}
