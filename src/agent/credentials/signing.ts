import * as z from 'zod/mini';
import type { VariantOf } from '../../diagnosis/catalogue/catalogue.ts';
import { bodyOf } from '../../kube/api/reply.ts';
import type { Session } from '../../kube/api/session.ts';
import type { Check } from '../check.ts';
import type { Seen } from '../seen.ts';
import type { Credentials } from './credentials.ts';

const issuerSchema = z.object({ issuer: z.string() });
const keysSchema = z.object({ keys: z.array(z.object({ kid: z.string() })) });

export async function askIssuer(session: Session): Promise<string | undefined> {
  return bodyOf(issuerSchema, await session.get('/.well-known/openid-configuration'))?.issuer;
}

export async function askKeyIds(session: Session): Promise<string[] | undefined> {
  return bodyOf(keysSchema, await session.get('/openid/v1/jwks'))?.keys.map((key) => key.kid);
}

const CHANGES = [
  ['issuer-changed', 'issuer', 'issuer'],
  ['key-rotated', 'key id', 'keyId'],
  ['account-recreated', 'account UID', 'accountUid'],
] as const;

/** Finds the claim in which a token differs from an earlier one that worked, which may explain a new 401. */
export function tokenChange(
  earlier: Credentials | undefined,
  current: Credentials | undefined,
): { variant: VariantOf<'token-rejected'>; evidence: string } | undefined {
  const [before, now] = [earlier?.token?.claims, current?.token?.claims];
  if (!before || !now) return undefined;
  for (const [variant, what, field] of CHANGES) {
    if (before[field] === now[field]) continue;
    // Another ServiceAccount has another UID, without having been recreated.
    if (field === 'accountUid' && before.subject !== now.subject) continue;
    const evidence = `The token's ${what} is now ${now[field]}; the one that worked had ${before[field]}.`;
    return { variant, evidence };
  }
  return undefined;
}

/** Makes a check that records how the server signs tokens while it still answers, to explain a later 401. */
function noting<Gives extends 'issuer' | 'keyIds'>(
  gives: Gives,
  ask: (session: Session) => Promise<Seen[Gives] | undefined>,
): Check<Gives, 'identity', 'session' | 'identity' | 'credentials', Gives> {
  return {
    name: gives,
    under: 'identity',
    applies: ({ role }) => role === 'sidecar',
    needs: ['session', 'identity', 'credentials'],
    gives: [gives],
    every: 10,
    outdated: (seen, { history }) =>
      tokenChange(history.lastGood?.seen.credentials, seen.credentials) !== undefined,
    async run({ session, identity, credentials }) {
      if (identity.legacy || !credentials.token?.claims) return undefined;
      return { detail: '', value: { [gives]: await ask(session) } as Pick<Seen, Gives> };
    },
  };
}

export const issuer = noting('issuer', askIssuer);
export const signingKeys = noting('keyIds', askKeyIds);
