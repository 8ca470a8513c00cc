import * as z from 'zod/mini';
import { decodeJson } from '../../lib/decode.ts';

const text = z.catch(z.optional(z.string()), undefined);
const seconds = z.catch(z.optional(z.number()), undefined);
const reference = z.catch(z.optional(z.object({ name: text, uid: text })), undefined);

const headerSchema = z.object({ kid: text });
const payloadSchema = z.object({
  iss: text,
  sub: text,
  aud: z.catch(z.union([z.array(z.string()), z.string()]), []),
  iat: seconds,
  nbf: seconds,
  exp: seconds,
  'kubernetes.io': z.catch(
    z.optional(z.object({ serviceaccount: reference, pod: reference, node: reference, warnafter: seconds })),
    undefined,
  ),
});

/** What a token says of itself, unverified. Times are in milliseconds. */
export interface Claims {
  keyId?: string;
  issuer?: string;
  subject?: string;
  audiences: string[];
  issuedAt?: number;
  notBefore?: number;
  expiresAt?: number;
  warnAfter?: number;
  accountUid?: string;
  pod?: { name?: string; uid?: string };
  node?: string;
}

const JWT = /^([\w-]+)\.([\w-]+)\.[\w-]+$/; // header.payload.signature

/** Reads a token's claims without verifying them. Gives nothing for a token that is not a JWT. */
export function parseClaims(token: string): Claims | undefined {
  const [, header, payload] = JWT.exec(token) ?? [];
  if (!header || !payload) return undefined;
  const head = decodeJson(headerSchema, Buffer.from(header, 'base64url').toString());
  const claims = decodeJson(payloadSchema, Buffer.from(payload, 'base64url').toString());
  if (!head || !claims) return undefined;
  const kubernetes = claims['kubernetes.io'];
  const time = (seconds?: number) => (seconds === undefined ? undefined : seconds * 1000);
  return {
    keyId: head.kid,
    issuer: claims.iss,
    subject: claims.sub,
    audiences: [claims.aud].flat(),
    issuedAt: time(claims.iat),
    notBefore: time(claims.nbf),
    expiresAt: time(claims.exp),
    warnAfter: time(kubernetes?.warnafter),
    accountUid: kubernetes?.serviceaccount?.uid,
    pod: kubernetes?.pod,
    node: kubernetes?.node?.name,
  };
}

export function serviceAccountOf(
  username: string | undefined,
): { namespace: string; account: string } | undefined {
  const [, namespace, account] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(username ?? '') ?? [];
  return namespace && account ? { namespace, account } : undefined;
}
