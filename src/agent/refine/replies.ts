import { withEvidence } from '../../diagnosis/fault.ts';
import { isFromApiserver } from '../../kube/api/reply.ts';
import { askAnonymously } from '../../kube/api/session.ts';
import { hostPort } from '../../kube/net/address.ts';
import { SECOND } from '../../lib/time.ts';
import type { Refiner } from '../check.ts';
import { confirmStall } from '../checks/large-reply.ts';
import { notReady } from '../checks/readiness.ts';
import { routeTo } from '../facts.ts';

/** If a run failed before it connected, adds a line that says whether the network would have worked. */
export const withReachability: Refiner = async (cause, { seen: { view, target, route } }, { attempt }) => {
  // The dns check gives the route, so a run that has one did get as far as the network.
  if (!view || !target || route) return undefined;
  const address = hostPort(target.server);
  const reply = await askAnonymously(routeTo({ view, target }), '/version', attempt.limitedTo(2 * SECOND));
  if ('error' in reply)
    return withEvidence(cause, [
      `The apiserver does not answer on ${address} either: ${reply.error.message}.`,
    ]);
  return withEvidence(cause, [
    isFromApiserver(reply) || reply.body.includes('"gitVersion"')
      ? `The apiserver answers on ${address}.`
      : `Something answers on ${address} with HTTP ${reply.status}, but not as an apiserver would.`,
  ]);
};

/** If authentication hangs or fails, asks /readyz without a token. Checking a token can need etcd, and that request does not. */
export const byEtcd: Refiner = async ({ code, evidence }, { seen: { connection }, failed }, { attempt }) => {
  const mayBeEtcd = failed === 'identity' && (code === 'response-timeout' || code === 'apiserver-error');
  if (!mayBeEtcd || !connection || attempt.pause) return undefined;
  const reply = await askAnonymously(connection.route, `${connection.pathPrefix}/readyz`, attempt);
  const unready = notReady(reply);
  return unready && withEvidence(unready, [evidence[0]]);
};

/** If a request times out after small replies have arrived, tests whether the path loses large ones. */
export const byReplySize: Refiner = async (cause, { seen, failed }, { attempt }) => {
  // The identity check's reply has arrived, and /readyz is too small to be lost in this way.
  const mayBeLargeReply = cause.code === 'response-timeout' && seen.identity && failed !== 'readiness';
  if (!mayBeLargeReply || !seen.connection) return undefined;
  const stall = await confirmStall(seen.connection, attempt);
  return stall && withEvidence(stall, cause.evidence);
};
