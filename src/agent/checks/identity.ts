import * as z from 'zod/mini';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { skipped } from '../../diagnosis/outcome.ts';
import { auditId, bodyOf, describeTrace, isFromApiserver, statusMessage } from '../../kube/api/reply.ts';
import type { Session } from '../../kube/api/session.ts';
import { clockSkewMs, type Reply, serverTime } from '../../kube/net/http.ts';
import { monotonicMs, SECOND, span, timestamp } from '../../lib/time.ts';
import { type Answer, defineCheck } from '../check.ts';
import type { Target } from '../clients/target.ts';
import type { Credentials } from '../credentials/credentials.ts';
import { rejectionFault } from '../credentials/rejection.ts';
import type { Token } from '../credentials/token.ts';
import { mayBeAdmission, replyFault } from '../replies.ts';

const REVIEW_PATH = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
const ANONYMOUS = 'system:anonymous';
const SKEW_LIMIT_MS = 30 * SECOND;

const USER_CANNOT = /User "([^"]+)" cannot (\w+)/;
/** The refusals that do not point to a wrong path in the server's URL. */
const REFUSAL_FROM_THE_API =
  /resource "selfsubjectreviews"|path "\/api"|cannot impersonate|"system:anonymous"/;

const reviewSchema = z.object({ status: z.object({ userInfo: z.object({ username: z.string() }) }) });
const versionsSchema = z.object({ kind: z.literal('APIVersions') });

export const identity = defineCheck({
  name: 'identity',
  timed: true,
  needs: ['session', 'target', 'credentials'],
  gives: ['identity'],
  run: ({ session, target, credentials }) =>
    credentials.withheld
      ? skipped('unknown without running the plugin')
      : askIdentity(session, target, credentials),
});

/** Asks the apiserver whose credentials these are. A 200 from /version or /readyz would prove nothing: anyone gets it. */
async function askIdentity(
  session: Session,
  target: Target,
  credentials: Credentials,
): Promise<Answer<'identity'>> {
  const askedAt = monotonicMs();
  const review = await session.post(REVIEW_PATH, {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'SelfSubjectReview',
  });
  const legacy = 'status' in review && review.status === 404;
  // If the server has no such review, or admission blocks it, /api still shows whether the credentials work.
  const unreviewed = !legacy && mayBeAdmission(review) && replyFault(review, 'SelfSubjectReview');
  const reply = legacy || unreviewed ? await session.get('/api') : review;
  const failure = (): Fault => unreviewed || replyFault(reply, legacy ? '/api' : 'SelfSubjectReview');
  if ('error' in reply) return failure();

  const rejection = rejectionIn(reply, target, credentials);
  if (rejection) return rejection;
  const refusal = refusalIn(reply);
  const username = usernameIn(reply);
  const accepted = refusal !== undefined || bodyOf(versionsSchema, reply);
  if (username === undefined && !accepted) return failure();

  const skew = clockSkewMs(reply);
  const value = {
    username: username ?? credentials.token?.claims?.subject,
    legacy,
    unreviewed: Boolean(unreviewed),
    // A webhook that holds the review is likely to hold the renewal of a lease for as long.
    tookMs: unreviewed ? monotonicMs() - askedAt : reply.tookMs,
    clockSkewMs: skew,
  };
  const { token } = credentials;
  return {
    detail: value.username ?? 'accepted, by a server that does not say as whom',
    value: { identity: value },
    warnings: [
      unreviewed && fault('identity-review-failed', unreviewed.evidence, { likely: true }),
      unreviewed && unreviewed.code === 'webhook-failed' && unreviewed,
      token && rotationWarning(token, serverTime(reply) ?? reply.receivedAt),
      skew !== undefined && Math.abs(skew) > SKEW_LIMIT_MS && skewWarning(reply, skew),
    ],
  };
}

function refusalIn(reply: Reply): string | undefined {
  return reply.status === 403 ? statusMessage(reply) : undefined;
}

/** Reads the user's name from a review. A cluster may forbid the review itself, but its refusal then names the user. */
function usernameIn(reply: Reply): string | undefined {
  return (
    bodyOf(reviewSchema, reply)?.status.userInfo.username ?? USER_CANNOT.exec(refusalIn(reply) ?? '')?.[1]
  );
}

/** Finds what a reply shows to be wrong with the credentials, the server's URL or the impersonation. */
function rejectionIn(reply: Reply, target: Target, credentials: Credentials): Fault | undefined {
  const sent = Boolean(credentials.headers.authorization ?? credentials.certificate);
  if (reply.status === 401 && isFromApiserver(reply))
    return sent ? rejectionFault(reply, credentials) : anonymous(reply, target, sent);
  const refusal = refusalIn(reply) ?? '';
  const { path } = target.server;
  const missedApi = refusal ? !REFUSAL_FROM_THE_API.test(refusal) : reply.status === 404;
  if (path && missedApi && auditId(reply)) {
    const evidence = [`the apiserver has no API under ${path}`, statusMessage(reply), describeTrace(reply)];
    const facts = { value: path, name: target.origin };
    return fault('not-an-apiserver', evidence, { variant: 'path', facts });
  }
  if (usernameIn(reply) === ANONYMOUS) return anonymous(reply, target, sent);
  const [, username, verb] = USER_CANNOT.exec(refusal) ?? [];
  if (verb !== 'impersonate') return undefined;
  // As in `users "jane" is forbidden`.
  const [, refused = 'what the refusal names'] = /^(\S+ ".*") is forbidden/.exec(refusal) ?? [];
  const step = `Give ${username} the verb impersonate on ${refused}, or stop acting as ${target.impersonate?.user}.`;
  return fault('permission-denied', [refusal, describeTrace(reply)], { fix: [step] });
}

/** Builds the fault for a request that arrived without credentials. If some were sent, something stripped them. */
function anonymous(reply: Reply, target: Target, sent: boolean): Fault {
  const problem =
    reply.status === 401
      ? '401 Unauthorized: the client has no credentials to send'
      : `the server takes the request for one from ${ANONYMOUS}`;
  const basicHint = target.basic && 'Only a username and password were sent, which apiservers ignore.';
  const evidence = [problem, basicHint, describeTrace(reply)];
  if (sent && !target.basic) return fault('anonymous', evidence, { variant: 'stripped', likely: true });
  return fault('anonymous', evidence, { facts: { name: target.origin } });
}

/** Warns of a token that is not being renewed, before it stops working. */
function rotationWarning({ claims, origin, copied }: Token, now: number): Fault | undefined {
  if (!claims) return undefined;
  if (copied) return fault('token-copied', [`${origin} holds the token of pod ${claims.pod?.name}.`]);
  const { issuedAt, expiresAt, warnAfter } = claims;
  const nineTenths = expiresAt && issuedAt && issuedAt + 0.9 * (expiresAt - issuedAt);
  // Only the kubelet's tokens are renewed; any other is overdue only once it has expired.
  const due = warnAfter ?? (claims.pod ? nineTenths : expiresAt);
  if (!due || now <= due) return undefined;
  const problem = `${origin} should have been replaced by ${timestamp(due)}, ${span(now - due)} ago by the server's clock.`;
  const expiry = expiresAt !== undefined && `Its expiry is ${timestamp(expiresAt)}.`;
  return fault('token-rotation-stalled', [problem, expiry]);
}

function skewWarning(reply: Reply, skewMs: number): Fault {
  const times = `${timestamp(reply.receivedAt)} here, ${timestamp(serverTime(reply) ?? 0)} there`;
  return fault('clock-skew', [
    `This node is ${span(skewMs)} ${skewMs > 0 ? 'ahead of' : 'behind'} the server: ${times}.`,
  ]);
}
