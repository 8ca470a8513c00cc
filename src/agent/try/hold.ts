import { type Fault, fault } from '../../diagnosis/fault.ts';
import { type Outcome, passed, skipped } from '../../diagnosis/outcome.ts';
import { isSuccess, timedOut } from '../../kube/api/reply.ts';
import { Session, type SessionSettings } from '../../kube/api/session.ts';
import { Attempt } from '../../kube/net/attempt.ts';
import { dial } from '../../kube/net/dial.ts';
import { monotonicMs, SECOND, sleep, span } from '../../lib/time.ts';
import { replyFault } from '../replies.ts';
import type { Trial } from './plan.ts';
import { quietWatch } from './send.ts';

/** An idle timeout as long as the hold gets this much more to close the connection, so that it cannot race the next request. */
const MARGIN_MS = 250;

/** Keeps one connection silent for a while, with the first of these watches that opens. If it is lost, a new one is the control. */
export async function holdConnection(
  connection: SessionSettings,
  watches: Trial[],
  holdMs: number,
  stepMs: number,
): Promise<Outcome<true>> {
  const attempt = new Attempt(stepMs, holdMs + 12 * stepMs);
  try {
    return (
      (await holdWatch(connection, watches, holdMs, attempt)) ?? (await holdIdle(connection, holdMs, attempt))
    );
  } finally {
    attempt.close();
  }
}

/** A watch that matches nothing is silent until the server ends it, on time. Returns nothing if no watch opens. */
async function holdWatch(
  connection: SessionSettings,
  watches: Trial[],
  holdMs: number,
  attempt: Attempt,
): Promise<Outcome<true> | undefined> {
  const seconds = Math.ceil(holdMs / SECOND);
  const allowedMs = seconds * SECOND + attempt.stepMs;
  for (const trial of watches) {
    // On a connection that had been used, the session would take a close for a race, and watch again.
    const held = await dial(connection.route, attempt);
    if ('error' in held) return replyFault(held, 'the connection to hold');
    const session = new Session(connection, attempt.extended(allowedMs, allowedMs), held);
    const start = monotonicMs();
    const reply = await quietWatch(session, trial, seconds);
    const lastedMs = monotonicMs() - start;
    const what = `a quiet watch on ${trial.need.resource}`;
    if ('status' in reply && !isSuccess(reply)) continue;
    if (timedOut(reply))
      return dropped(`${what} should have ended after ${seconds}s idle, but never did`, connection, attempt);
    return isSuccess(reply) && lastedMs >= seconds * SECOND
      ? passed(`${what} ended on time, after ${span(holdMs)} idle`)
      : skipped(`${what} was closed openly after ${span(lastedMs)}, which clients notice`);
  }
  return undefined;
}

async function holdIdle(
  connection: SessionSettings,
  holdMs: number,
  attempt: Attempt,
): Promise<Outcome<true>> {
  const held = await dial(connection.route, attempt);
  if ('error' in held) return replyFault(held, 'the connection to hold');
  const before = await new Session(connection, attempt, held).get('/version');
  if ('error' in before) return replyFault(before, '/version');

  const start = monotonicMs();
  // A socket that nobody reads would not notice being closed.
  const closing = new Promise((resolve) => held.socket.resume().once('close', resolve));
  await Promise.race([sleep(holdMs + MARGIN_MS), closing]);
  if (!held.socket.writable) {
    const closed = `closed openly after ${span(monotonicMs() - start)}`;
    const warning = fault('idle-unverified', [
      `The idle connection was ${closed}, so ${span(holdMs)} could not be tested.`,
    ]);
    return skipped(`${closed}, which clients notice`, warning);
  }
  // Some load balancers answer a flow that they have forgotten with a reset, which a used session would hide by reconnecting.
  const after = await new Session(connection, attempt, held).get('/version');
  return 'error' in after
    ? dropped(
        `after ${span(holdMs)} idle, the held connection got ${after.error.message}`,
        connection,
        attempt,
      )
    : passed(`a connection still answers after ${span(holdMs)} idle`);
}

async function dropped(symptom: string, connection: SessionSettings, attempt: Attempt): Promise<Fault> {
  const control = await new Session(connection, attempt).get('/version');
  return 'error' in control
    ? replyFault(control, '/version')
    : fault('idle-connection-dropped', [symptom, 'A new connection answered at once.']);
}
