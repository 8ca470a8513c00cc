import { type Fault, fault, withEvidence } from '../../diagnosis/fault.ts';
import { auditId, describeTrace } from '../../kube/api/reply.ts';
import { isCurrent, nameCertificate } from '../../kube/net/certificates.ts';
import { type Reply, serverTime } from '../../kube/net/http.ts';
import { MINUTE, span, timestamp } from '../../lib/time.ts';
import { listed } from '../../lib/words.ts';
import { dateFault } from './certificate-faults.ts';
import { type Claims, serviceAccountOf } from './claims.ts';
import type { Credentials } from './credentials.ts';
import { looksEncoded, type Token } from './token.ts';

/** The apiserver forgives this much on either side of a token's life. */
const LEEWAY_MS = MINUTE;

/** The audiences that distributions give the apiserver, besides its issuer. */
const APISERVER_AUDIENCE = /kubernetes\.(default|svc)|^(api|k3s|rke2|unknown|kubernetes)$/;
const PLAUSIBLE_AUDIENCE = /kube|k8s|k3s|rke|api|cluster|unknown/;

/** Explains a 401. Every 401 looks the same, so the reason has to be read from the credentials. */
export function rejectionFault(reply: Reply, credentials: Credentials): Fault {
  const cause = fromCredentials(credentials, serverTime(reply) ?? reply.receivedAt);
  const traced = withEvidence(cause, [describeTrace(reply)]);
  return { ...traced, facts: { ...traced.facts, auditId: auditId(reply) } };
}

function fromCredentials({ token, certificate }: Credentials, now: number): Fault {
  if (token) return token.claims ? fromClaims(token, token.claims, now) : fromShape(token);
  const parsed = certificate?.parsed;
  if (parsed && !isCurrent(parsed)) return dateFault({ role: 'client', certificate: parsed }, now);
  const sent = parsed ? `the client certificate ${nameCertificate(parsed)}` : 'the username and password';
  return fault('token-rejected', [`401 Unauthorized for ${sent}`], { variant: 'user' });
}

/** Explains a 401 for a token that is not a JWT, by looking for the usual mistakes in copying one. */
function fromShape({ value, origin }: Token): Fault {
  const problem = (what: string): string[] => [`401 Unauthorized: the token in ${origin} ${what}`];
  if (looksEncoded(value))
    return fault('token-malformed', problem('is a JWT encoded in base64'), { variant: 'base64' });
  if (/^bearer /i.test(value))
    return fault('token-malformed', problem('starts with the word Bearer, which clients add themselves'));
  if (/^["'].*["']$/.test(value)) return fault('token-malformed', problem('is wrapped in quotes'));
  if (value.startsWith('eyJ'))
    return fault('token-malformed', problem('starts like a JWT, but is cut short or damaged'));
  const opaque = 'If the cluster does use opaque tokens, this one is unknown or revoked.';
  const evidence = [...problem(`is not a JWT (${value.length} characters)`), opaque];
  return fault('token-malformed', evidence, { likely: true });
}

/** Explains a 401 for a JWT: by its dates, else by its audience, else by listing the causes that remain. */
function fromClaims(token: Token, claims: Claims, now: number): Fault {
  return fromDates(token, claims, now) ?? fromAudience(claims) ?? unexplained(token, claims, now);
}

function fromDates(
  token: Token,
  { expiresAt, notBefore = 0, issuedAt = 0 }: Claims,
  now: number,
): Fault | undefined {
  if (expiresAt !== undefined && now > expiresAt + LEEWAY_MS) {
    const problem = `401 Unauthorized: the token expired at ${timestamp(expiresAt)}, ${span(now - expiresAt)} ago ${byServerClock(now)}`;
    const variant = token.copied ? 'stale-copy' : undefined;
    return fault('token-expired', [problem, describeCopy(token)], { variant });
  }
  const startsAt = Math.max(notBefore, issuedAt);
  if (now >= startsAt - LEEWAY_MS) return undefined;
  return fault('token-not-yet-valid', [
    `401 Unauthorized: the token is valid only from ${timestamp(startsAt)}, in ${span(startsAt - now)} ${byServerClock(now)}`,
  ]);
}

/** Gives a fault if a ServiceAccount's token seems meant for another audience than the apiserver, such as Vault. */
function fromAudience({ subject, audiences, issuer, warnAfter }: Claims): Fault | undefined {
  if (!serviceAccountOf(subject) || audiences.length === 0) return undefined;
  // Only a token for the apiserver itself is given `warnafter`, so with that claim a looser match is enough.
  const usual = warnAfter === undefined ? APISERVER_AUDIENCE : PLAUSIBLE_AUDIENCE;
  const isForApiserver = audiences.some((name) => name === issuer || usual.test(name));
  if (isForApiserver) return undefined;
  const evidence = [
    `401 Unauthorized: the token's audience is ${listed(audiences)}`,
    `The apiserver's is by default its issuer, ${issuer}.`,
  ];
  return fault('token-wrong-audience', evidence, { likely: true });
}

/** Makes the fault for a JWT whose claims look right. For a ServiceAccount, it lists the causes that remain. */
function unexplained(token: Token, claims: Claims, now: number): Fault {
  const evidence = [
    `401 Unauthorized for ${claims.subject ?? 'the token'}, whose dates are right ${byServerClock(now)}`,
    describeCopy(token),
    `Issuer ${claims.issuer ?? 'none'}; key id ${claims.keyId ?? 'none'}; audience ${listed(claims.audiences) || 'none'}.`,
  ];
  const variant = token.copied ? 'stale-copy' : undefined;
  if (!serviceAccountOf(claims.subject))
    return fault('token-rejected', evidence, { likely: true, variant: variant ?? 'user' });
  const causes = [
    `the ServiceAccount (UID ${claims.accountUid ?? 'unknown'}) was deleted or recreated`,
    claims.pod && `its pod ${claims.pod.name} is gone`,
    'the signing key or the issuer changed',
    "it is another cluster's token",
  ];
  const guess = `One of these: ${causes.filter(Boolean).join('; ')}.`;
  return fault('token-rejected', [...evidence, { tentative: guess }], { likely: true, variant });
}

function byServerClock(now: number): string {
  return `by the server's clock (${timestamp(now)})`;
}

function describeCopy({ copied, origin, claims }: Token): string | undefined {
  return copied ? `It is a copy, in ${origin}, of the token of pod ${claims?.pod?.name}.` : undefined;
}
