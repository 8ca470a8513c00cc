import type { VariantOf } from '../../diagnosis/catalogue/catalogue.ts';
import { type Fault, fault, firmEvidence } from '../../diagnosis/fault.ts';
import { Session, type SessionSettings } from '../../kube/api/session.ts';
import { hostPort } from '../../kube/net/address.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { dial } from '../../kube/net/dial.ts';
import { exchange } from '../../kube/net/http.ts';
import { type Handshake, resume } from '../../kube/net/tls.ts';
import { timestamp } from '../../lib/time.ts';
import { listed } from '../../lib/words.ts';
import type { Observed, Refiner } from '../check.ts';
import type { Claims } from '../credentials/claims.ts';
import { askIssuer, askKeyIds, tokenChange } from '../credentials/signing.ts';

/** While an outage lasts, the server is asked about it once in this many runs. */
const RUNS_PER_QUESTION = 10;

/** Why a token that used to work gets a 401. */
interface Rejection {
  variant?: VariantOf<'token-rejected'>;
  evidence: string;
}

/** Says why a 401 has begun, from the last token that worked and from how the server signed then. */
export const byTokenHistory: Refiner<Rejection & { run: number }> = async (
  cause,
  { seen: { credentials, connection } },
  { history, attempt },
  last,
) => {
  const { lastGood, runs } = history;
  const claims = credentials?.token?.claims;
  const goodClaims = lastGood?.seen.credentials?.token?.claims;
  if (!claims || !goodClaims || !lastGood || !connection) return undefined;
  if (!needsExplaining(cause, claims, goodClaims)) return undefined;

  // A change in the token explains the 401. Otherwise the server is asked, unless it was lately in this same outage.
  const change = tokenChange(lastGood.seen.credentials, credentials);
  const askedLately = last && last.run > lastGood.run && runs - last.run < RUNS_PER_QUESTION;
  let rejection: Rejection & { run: number };
  if (change) rejection = { ...change, run: runs };
  else if (askedLately) rejection = last;
  else rejection = { ...(await askServer(claims, connection, lastGood.seen, attempt)), run: runs };

  const { variant } = rejection;
  const [first, ...rest] = variant ? firmEvidence(cause) : cause.evidence;
  const evidence = [first, rejection.evidence, `A token last worked at ${timestamp(lastGood.at)}.`, ...rest];
  return {
    fault: fault('token-rejected', evidence, { variant, likely: cause.likely, facts: cause.facts }),
    memory: change ? undefined : rejection,
  };
};

/** Whether the cause is a 401 that has no reason yet, or one that is blamed on audiences which worked before. */
function needsExplaining({ code, variant }: Fault, claims: Claims, goodClaims: Claims): boolean {
  if (code === 'token-wrong-audience') return claims.audiences.join() === goodClaims.audiences.join();
  return code === 'token-rejected' && !variant;
}

/** Finds out what has changed on the server, for a token that is like the one that worked. */
async function askServer(
  claims: Claims,
  connection: SessionSettings,
  good: Observed,
  attempt: Attempt,
): Promise<Rejection> {
  const status = await askSameProcess(connection, good.handshake, attempt.briefly());
  if (status === 200) {
    const evidence = 'The apiserver that accepted this token before still does, so another one gave the 401.';
    return { variant: 'some-apiservers', evidence };
  }
  if (status === 401) {
    const evidence = `The apiserver that accepted this token has not restarted, so its keys and issuer are the same: account UID ${claims.accountUid} is gone, unless this pod is being deleted.`;
    return { variant: 'account-recreated', evidence };
  }
  return compareSigning(claims, new Session({ ...connection, credentials: {} }, attempt.briefly()), good);
}

/** Compares the token's issuer and key with the server's: as published to anyone, or else as the last good run saw them. */
async function compareSigning(claims: Claims, anonymous: Session, good: Observed): Promise<Rejection> {
  const publishedKeys = await askKeyIds(anonymous);
  const issuer = publishedKeys ? await askIssuer(anonymous) : good.issuer;
  const keyIds = publishedKeys ?? good.keyIds ?? [];
  if (issuer && issuer !== claims.issuer) {
    const evidence = `The server's issuer is ${issuer}; the token's is ${claims.issuer}.`;
    return { variant: 'issuer-changed', evidence };
  }
  const otherKeys = keyIds.filter((id) => id !== claims.keyId);
  const isTokensKeyPublished = publishedKeys?.includes(claims.keyId ?? '') ?? false;
  if (otherKeys.length > 0 && !isTokensKeyPublished) {
    const evidence = `The server has the key ${listed(otherKeys)}; the token is signed with ${claims.keyId}.`;
    return { variant: 'key-rotated', evidence };
  }
  if (publishedKeys)
    return { variant: 'account-recreated', evidence: "The server still has the token's key and issuer." };
  return {
    evidence:
      'The apiserver has restarted since, or this is another one: suspect a changed signing key or issuer first.',
  };
}

/** Sends the token to the apiserver that last accepted it, and returns the status. Only that process can resume its TLS session. */
async function askSameProcess(
  { route, pathPrefix, credentials }: SessionSettings,
  earlier: Handshake | undefined,
  attempt: Attempt,
): Promise<number | undefined> {
  if (!route.tls || route.proxy) return undefined;
  const ticket = earlier?.ticket(route.tls);
  if (!ticket) return undefined;
  // This opens only the TCP connection, since `resume` does the handshake.
  const dialled = await dial({ ...route, tls: undefined }, attempt);
  if ('error' in dialled) return undefined;
  const socket = await resume(dialled.socket, route.tls, ticket, attempt);
  if (!socket) return undefined;
  const headers = { host: hostPort(route.server), ...credentials };
  const reply = await exchange(socket, { method: 'GET', path: `${pathPrefix}/version`, headers }, attempt);
  return 'status' in reply ? reply.status : undefined;
}
