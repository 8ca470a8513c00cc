import { fault } from '../causes/fault.ts';
import { Attempt } from '../probe/attempt.ts';
import { dial } from '../probe/dial.ts';
import { Session, type SessionSettings } from '../probe/session.ts';
import { monotonicMs, sleep, span } from '../text/time.ts';
import { type Outcome, passed, skipped } from './outcome.ts';
import { replyFault } from './reply.ts';

/** Leaves one connection idle, then uses it beside a new one. It keeps its own time, outside the pass's. */
export async function checkIdle(
  settings: SessionSettings,
  holdMs: number,
  phaseMs: number,
): Promise<Outcome<true>> {
  const attempt = new Attempt(phaseMs, holdMs + 6 * phaseMs);
  try {
    const held = await dial(settings.route, attempt);
    if ('error' in held) return replyFault(held, 'the connection to hold');
    const session = new Session(settings, attempt, held);
    const before = await session.get('/version');
    if ('error' in before) return replyFault(before, '/version');

    const start = monotonicMs();
    // A socket that nobody reads would not notice being closed.
    await Promise.race([
      sleep(holdMs),
      new Promise((resolve) => held.socket.resume().once('close', resolve)),
    ]);
    if (!held.socket.writable)
      return skipped(`closed openly after ${span(monotonicMs() - start)}, which clients notice`);
    const after = await session.get('/version');
    if (!('error' in after)) return passed(`a connection still answers after ${span(holdMs)} idle`);
    const fresh = await session.get('/version');
    if ('error' in fresh) return replyFault(fresh, '/version');
    return fault('idle-connection-dropped', [
      `after ${span(holdMs)} idle, the held connection got ${after.error.message}`,
      'A new connection answered at once.',
    ]);
  } finally {
    attempt.close();
  }
}
