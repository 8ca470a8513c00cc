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
  const unreviewed = !legacy && mayBeAdmission(review) && replyFault(review, 'SelfSubjectReview');
  const reply = legacy || unreviewed ? await session.get('/api') : review;
  const failure = (): Fault => unreviewed || replyFault(reply, legacy ? '/api' : 'SelfSubjectReview');
  if ('error' in reply) return failure();

  const sent = Boolean(credentials.headers.authorization ?? credentials.certificate);
  if (reply.status === 401 && isFromApiserver(reply))
    return sent ? rejectionFault(reply, credentials) : anonymous(reply, target, sent);
  const refusal = reply.status === 403 ? statusMessage(reply) : undefined;
  const { path } = target.server;
  const elsewhere = refusal
    ? !/resource "selfsubjectreviews"|path "\/api"|cannot impersonate|"system:anonymous"/.test(refusal)
    : reply.status === 404;
  if (path && elsewhere && auditId(reply)) {
    const evidence = [`the apiserver has no API under ${path}`, statusMessage(reply), describeTrace(reply)];
    return fault('not-an-apiserver', evidence, {
      variant: 'path',
      facts: { value: path, name: target.origin },
    });
  }
  // A cluster may forbid the review itself; the refusal then names the user, which answers the question.
  const named = /User "([^"]+)" cannot (\w+)/.exec(refusal ?? '');
  const reviewed = bodyOf(reviewSchema, reply)?.status.userInfo.username;
  const username = reviewed ?? named?.[1];
  if (username === ANONYMOUS) return anonymous(reply, target, sent);
  if (named?.[2] === 'impersonate') {
    const [, refused = 'what the refusal names'] = /^(\S+ ".*") is forbidden/.exec(refusal ?? '') ?? [];
    const fix = [
      `Give ${username} the verb impersonate on ${refused}, or stop acting as ${target.impersonate?.user}.`,
    ];
    return fault('permission-denied', [refusal, describeTrace(reply)], { fix });
  }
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

function anonymous(reply: Reply, target: Target, sent: boolean): Fault {
  const problem =
    reply.status === 401
      ? '401 Unauthorized: the client has no credentials to send'
      : `the server takes the request for one from ${ANONYMOUS}`;
  return fault(
    'anonymous',
    [
      problem,
      target.basic && 'Only a username and password were sent, which apiservers ignore.',
      describeTrace(reply),
    ],
    sent && !target.basic ? { variant: 'stripped', likely: true } : { facts: { name: target.origin } },
  );
}

function rotationWarning({ claims, origin, copied }: Token, now: number): Fault | undefined {
  if (!claims) return undefined;
  if (copied) return fault('token-copied', [`${origin} holds the token of pod ${claims.pod?.name}.`]);
  const { issuedAt, expiresAt, warnAfter } = claims;
  const nineTenths = expiresAt && issuedAt && issuedAt + 0.9 * (expiresAt - issuedAt);
  // Only the kubelet's tokens are renewed; any other is overdue only once it has expired.
  const due = warnAfter ?? (claims.pod ? nineTenths : expiresAt);
  if (!due || now <= due) return undefined;
  const problem = `${origin} should have been replaced by ${timestamp(due)}, ${span(now - due)} ago by the server's clock.`;
  return fault('token-rotation-stalled', [
    problem,
    expiresAt !== undefined && `Its expiry is ${timestamp(expiresAt)}.`,
  ]);
}

function skewWarning(reply: Reply, skewMs: number): Fault {
  const times = `${timestamp(reply.receivedAt)} here, ${timestamp(serverTime(reply) ?? 0)} there`;
  return fault('clock-skew', [
    `This node is ${span(skewMs)} ${skewMs > 0 ? 'ahead of' : 'behind'} the server: ${times}.`,
  ]);
}
