import * as z from 'zod/mini';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { skipped } from '../../diagnosis/outcome.ts';
import { auditId, bodyOf, describeTrace, isFromApiserver, statusMessage } from '../../kube/api/reply.ts';
import type { Session } from '../../kube/api/session.ts';
import { clockSkewMs, type Reply, serverTime } from '../../kube/net/http.ts';
import { monotonicMs, SECOND, span, timestamp } from '../../lib/time.ts';
import { type Answer, defineCheck } from '../check.ts';
import type { Target } from '../clients/target.ts';
import type { Claims } from '../credentials/claims.ts';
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
  // A server before 1.28 has no SelfSubjectReview.
  const legacy = 'status' in review && review.status === 404;
  const admissionFault = mayBeAdmission(review) ? replyFault(review, 'SelfSubjectReview') : undefined;
  // Without a review, /api still shows whether the credentials work.
  const reply = legacy || admissionFault ? await session.get('/api') : review;
  const failure = (): Fault => admissionFault ?? replyFault(reply, legacy ? '/api' : 'SelfSubjectReview');
  if ('error' in reply) return failure();

  const rejection = rejectionIn(reply, target, credentials);
  if (rejection) return rejection;
  if (!showsAuthentication(reply)) return failure();

  const { token } = credentials;
  const value = {
    username: usernameIn(reply) ?? token?.claims?.subject,
    legacy,
    unreviewed: admissionFault !== undefined,
    // A webhook that holds the review is likely to hold the renewal of a lease for as long.
    tookMs: admissionFault ? monotonicMs() - askedAt : reply.tookMs,
    clockSkewMs: clockSkewMs(reply),
  };
  return {
    detail: value.username ?? 'accepted, by a server that does not say as whom',
    value: { identity: value },
    warnings: [
      admissionFault && fault('identity-review-failed', admissionFault.evidence, { likely: true }),
      admissionFault?.code === 'webhook-failed' ? admissionFault : undefined,
      token && rotationWarning(token, serverTime(reply) ?? reply.receivedAt),
      skewWarning(reply),
    ],
  };
}

/** Whether a reply shows that the credentials were accepted. The apiserver's 403 does, since RBAC comes after authentication. */
function showsAuthentication(reply: Reply): boolean {
  if (usernameIn(reply) !== undefined || refusalIn(reply) !== undefined) return true;
  return bodyOf(versionsSchema, reply) !== undefined;
}

/** Returns the message of the apiserver's 403, and nothing for any other reply. */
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
  const wrongPath = wrongPathFault(reply, target);
  if (wrongPath) return wrongPath;
  if (usernameIn(reply) === ANONYMOUS) return anonymous(reply, target, sent);
  return impersonationFault(reply, target);
}

/** Finds a path in the server's URL, as in `https://host/k8s`, under which the apiserver has no API. */
function wrongPathFault(reply: Reply, target: Target): Fault | undefined {
  const { path } = target.server;
  // Without an Audit-Id, the reply may be from a proxy that needs the path.
  if (!path || !auditId(reply)) return undefined;
  const refusal = refusalIn(reply);
  const missedApi = refusal ? !REFUSAL_FROM_THE_API.test(refusal) : reply.status === 404;
  if (!missedApi) return undefined;
  const evidence = [`the apiserver has no API under ${path}`, statusMessage(reply), describeTrace(reply)];
  const facts = { value: path, name: target.origin };
  return fault('not-an-apiserver', evidence, { variant: 'path', facts });
}

/** Finds a refusal to let the user act as another, as with `kubectl --as`. */
function impersonationFault(reply: Reply, target: Target): Fault | undefined {
  const refusal = refusalIn(reply) ?? '';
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
  const { expiresAt } = claims;
  const due = renewalDeadline(claims);
  if (!due || now <= due) return undefined;
  const problem = `${origin} should have been replaced by ${timestamp(due)}, ${span(now - due)} ago by the server's clock.`;
  const expiry = expiresAt !== undefined && `Its expiry is ${timestamp(expiresAt)}.`;
  return fault('token-rotation-stalled', [problem, expiry]);
}

/** Returns the time after which a token is overdue for replacement, if it has one. */
function renewalDeadline({ issuedAt, expiresAt, warnAfter, pod }: Claims): number | undefined {
  // The apiserver may extend a token to a year, and then puts the expiry that was asked for in `warnAfter`.
  if (warnAfter !== undefined) return warnAfter;
  // Only a pod's token is renewed, so any other is overdue only once it has expired.
  if (!pod) return expiresAt;
  if (!issuedAt || !expiresAt) return undefined;
  // The kubelet renews a token after 80% of its life, so by 90% it is late.
  return issuedAt + 0.9 * (expiresAt - issuedAt);
}

function skewWarning(reply: Reply): Fault | undefined {
  const skewMs = clockSkewMs(reply);
  if (skewMs === undefined || Math.abs(skewMs) <= SKEW_LIMIT_MS) return undefined;
  const times = `${timestamp(reply.receivedAt)} here, ${timestamp(serverTime(reply) ?? 0)} there`;
  return fault('clock-skew', [
    `This node is ${span(skewMs)} ${skewMs > 0 ? 'ahead of' : 'behind'} the server: ${times}.`,
  ]);
}
