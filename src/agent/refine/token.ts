import type { VariantOf } from '../../diagnosis/catalogue/catalogue.ts';
import { fault, firmEvidence } from '../../diagnosis/fault.ts';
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
  const [claims, good] = [credentials?.token?.claims, lastGood?.seen.credentials?.token?.claims];
  if (!claims || !good || !lastGood || !connection) return undefined;
  // An audience that was accepted before is not the fault now.
  const audienceWorked =
    cause.code === 'token-wrong-audience' && claims.audiences.join() === good.audiences.join();
  const isUnexplained = cause.code === 'token-rejected' && !cause.variant;
  if (!audienceWorked && !isUnexplained) return undefined;

  const change = tokenChange(lastGood.seen.credentials, credentials);
  const askedLately = last && last.run > lastGood.run && runs - last.run < RUNS_PER_QUESTION;
  let rejection = askedLately ? last : undefined;
  if (change) rejection = { ...change, run: runs };
  rejection ??= { ...(await askServer(claims, connection, lastGood.seen, attempt)), run: runs };
  const { variant } = rejection;
  const [first, ...rest] = variant ? firmEvidence(cause) : cause.evidence;
  const evidence = [first, rejection.evidence, `A token last worked at ${timestamp(lastGood.at)}.`, ...rest];
  return {
    fault: fault('token-rejected', evidence, { variant, likely: cause.likely, facts: cause.facts }),
    memory: change ? undefined : rejection,
  };
};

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
  const published = await askKeyIds(anonymous);
  const { issuer, keyIds = [] } = published
    ? { keyIds: published, issuer: await askIssuer(anonymous) }
    : good;
  if (issuer && issuer !== claims.issuer) {
    const evidence = `The server's issuer is ${issuer}; the token's is ${claims.issuer}.`;
    return { variant: 'issuer-changed', evidence };
  }
  const others = keyIds.filter((id) => id !== claims.keyId);
  if (others.length > 0 && !published?.includes(claims.keyId ?? '')) {
    const evidence = `The server has the key ${listed(others)}; the token is signed with ${claims.keyId}.`;
    return { variant: 'key-rotated', evidence };
  }
  if (published)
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
  const ticket = route.tls && earlier?.ticket(route.tls);
  if (!route.tls || route.proxy || !ticket) return undefined;
  const dialled = await dial({ ...route, tls: undefined }, attempt);
  const socket = 'socket' in dialled && (await resume(dialled.socket, route.tls, ticket, attempt));
  if (!socket) return undefined;
  const headers = { host: hostPort(route.server), ...credentials };
  const reply = await exchange(socket, { method: 'GET', path: `${pathPrefix}/version`, headers }, attempt);
  return 'status' in reply ? reply.status : undefined;
}
