import { type Fault, fault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { timedOut } from '../../kube/api/reply.ts';
import { Session, type SessionSettings } from '../../kube/api/session.ts';
import type { Attempt, Probed } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { defineCheck } from '../check.ts';

/** Fetches a large reply. The other checks' replies fit in one packet, so they never show a path that loses full packets. */
export const largeReply = defineCheck({
  name: 'large-reply',
  under: 'tcp',
  applies: ({ role }) => role === 'once' || role === 'sidecar',
  needs: ['session', 'connection'],
  every: 10,
  async run({ session, connection }, { attempt }) {
    const reply = await askForLargeReply(session);
    const warning = timedOut(reply) ? await confirmStall(connection, attempt) : undefined;
    return passed('', warning);
  },
});

/** About 100 KB, which fills packets of any size. Every user may read it, and the server keeps it ready. */
const LARGE_PATH = '/openapi/v3/apis/coordination.k8s.io/v1';

function askForLargeReply(session: Session): Promise<Probed<Reply>> {
  return session.get(LARGE_PATH, { limit: 2 << 20, keep: 'nothing' });
}

/** Confirms that the path loses large replies: on one new connection, a small one must arrive and a large one must not. */
export async function confirmStall(
  connection: SessionSettings,
  attempt: Attempt,
): Promise<Fault | undefined> {
  const session = new Session(connection, attempt.limitedTo(attempt.stepMs / 2));
  const small = await session.get('/version');
  if ('error' in small) return undefined;
  // A slow server could time out on the large reply without any packet being lost.
  const isServerSlow = small.tookMs > attempt.stepMs / 10;
  if (isServerSlow) return undefined;
  const large = await askForLargeReply(session);
  if (!timedOut(large)) return undefined;
  return fault('large-reply-stalled', [
    `${LARGE_PATH}, of about 100 KB, did not arrive on a connection that had just brought /version`,
  ]);
}
