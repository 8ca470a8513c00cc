import { type Fault, fault } from '../causes/fault.ts';
import type { Probed } from '../probe/attempt.ts';
import type { Reply } from '../probe/http.ts';
import type { Session } from '../probe/session.ts';
import { listed } from '../text/words.ts';
import { type Outcome, passed, skipped } from './outcome.ts';
import { describeTrace, isSuccess, replyFault } from './reply.ts';

export async function checkReadiness(session: Session): Promise<Outcome<true>> {
  const reply = await session.get('/readyz');
  if ('error' in reply) return replyFault(reply, '/readyz');
  if (reply.status >= 500 || reply.status === 429) return notReady(reply) ?? replyFault(reply, '/readyz');
  const { status } = reply;
  return isSuccess(reply) ? passed('/readyz is ok') : skipped(`/readyz is not open to us (HTTP ${status})`);
}

/** The parts that a /readyz reply names as failing. */
export function notReady(reply: Probed<Reply>): Fault | undefined {
  if ('error' in reply || reply.status < 500) return undefined;
  const failing = [...reply.body.matchAll(/^\[-\](\S+) failed/gm)].map(([, name = '']) => name);
  if (failing.length === 0) return undefined;
  return fault('apiserver-not-ready', [`/readyz fails for: ${listed(failing)}`, describeTrace(reply)], {
    facts: { name: failing[0] },
  });
}
