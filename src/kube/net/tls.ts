import type { X509Certificate } from 'node:crypto';
import type { Socket } from 'node:net';
import {
  checkServerIdentity,
  connect,
  createSecureContext,
  DEFAULT_CIPHERS,
  type PeerCertificate,
  rootCertificates,
  type SecureContext,
  type SecureContextOptions,
  type TLSSocket,
} from 'node:tls';
import { smallCache } from '../../lib/maps.ts';
import { isIp } from './address.ts';
import { type Attempt, failed, failedWith, type Probed } from './attempt.ts';
import { parseBundle, signedPaths } from './certificates.ts';
import { goCoversName, goObjection, goParseError } from './go-verify.ts';

const security = (level: number): string => `${DEFAULT_CIPHERS}:@SECLEVEL=${level}`;

/** How each client sets OpenSSL up. */
const OPENSSL = {
  // Go's rules are applied afterwards. They allow RSA keys of 1024 bits.
  go: { ciphers: security(1) },
  // For clients whose rules are not modelled: a chain passes if either Go or OpenSSL accepts it.
  lenient: { allowPartialTrustChain: true, ciphers: security(1) },
  node: {},
  // Since 3.13, Python trusts any certificate in the bundle, but requires more extensions.
  'new-python': { allowPartialTrustChain: true, ciphers: security(2) },
  'old-python': { ciphers: security(2) },
  // For an unknown version: a chain passes if either of the two accepts it.
  python: { allowPartialTrustChain: true, ciphers: security(2) },
} satisfies Record<string, SecureContextOptions>;

export type TlsRules = keyof typeof OPENSSL;

/** The CAs that a client trusts, and its rules for verifying a server. */
export interface Roots {
  readonly rules: TlsRules;
  /** GODEBUG has x509negativeserial=1. */
  readonly allowNegativeSerial?: boolean;
  /** Without it, Node's own roots apply. */
  readonly pem?: string;
  /** Absent for the system's roots, which are parsed only once they are needed. */
  readonly bundle?: X509Certificate[];
}

export interface TlsSettings {
  /** The name or address that the certificate must cover. */
  name: string;
  roots?: Roots;
  cert?: string;
  key?: string;
  /** The user's kubeconfig turned verification off. */
  insecure?: boolean;
  /** For telling faults apart: another server name in the hello (`''` for none), or a small hello. */
  sni?: string;
  smallHello?: boolean;
}

export interface Handshake {
  socket: TLSSocket;
  /** What the server presented. It has proved that it holds the key of the first. */
  chain: [X509Certificate, ...X509Certificate[]];
  /** From the server's certificate to the trusted one that signed for it. Empty if none did. */
  path: X509Certificate[];
  /** The client's reason for not trusting the chain. */
  chainError: string | undefined;
  /** OpenSSL's reason, whatever the client's rules are. It tells what Node would do, with no second handshake. */
  opensslError: string | undefined;
  nameMatches: boolean;
  /** The server's session ticket, which arrives after the handshake. It is given only for settings that trust the server. */
  ticket(now: TlsSettings): Buffer | undefined;
}

export function isVerified(handshake: Handshake): boolean {
  return handshake.chainError === undefined && handshake.nameMatches;
}

/** Completes a handshake even with an untrusted server, so that the caller can say what is wrong with it. */
export function handshake(
  plain: Socket,
  settings: TlsSettings,
  attempt: Attempt,
): Promise<Probed<Handshake>> {
  return attempt.step<Handshake>((settle) => {
    const socket = secure(plain, settings, attempt);
    let ticket: Buffer | undefined;
    socket.on('session', (issued) => {
      ticket = issued;
    });
    socket.once('error', (error) => settle(failedWith(error)));
    socket.once('close', () => settle(failed('ECONNRESET', 'the connection was closed')));
    socket.once('secureConnect', () => {
      const leaf = socket.getPeerX509Certificate();
      if (!leaf) return settle(failed('ERR_SSL_NO_CERTIFICATE', 'the server presented no certificate'));
      const chain: Handshake['chain'] = [leaf];
      for (let next = leaf.issuerCertificate; next; next = next.issuerCertificate) chain.push(next);
      const secured: Handshake = {
        socket,
        chain,
        ...verify(chain, socket, settings),
        nameMatches: coversHost(leaf, settings),
        ticket: ({ name, roots }) =>
          isVerified(secured) && name === settings.name && roots?.pem === settings.roots?.pem
            ? ticket
            : undefined,
      };
      settle(secured);
    });
    return () => socket.destroy();
  });
}

/** Verifies the served chain by Go's rules and by OpenSSL's, and gives the answer that the client would get as `chainError`. */
function verify(
  chain: Handshake['chain'],
  socket: TLSSocket & { ssl?: { verifyError(): Error | null } },
  { roots = { rules: 'go', bundle: [] }, insecure }: TlsSettings,
): Pick<Handshake, 'path' | 'chainError' | 'opensslError'> {
  const paths = signedPaths(chain, roots.bundle ?? (insecure ? [] : systemRoots(roots)));
  const path = paths.find((candidate) => !goObjection(candidate)) ?? paths[0] ?? [];
  const goError = path.length > 0 ? goObjection(path) : 'no trusted CA signed it';
  // Node's code for many reasons is only UNSPECIFIED, and it adds advice of its own to OpenSSL's message.
  const reason = socket.ssl?.verifyError()?.message.split(';')[0] ?? String(socket.authorizationError);
  const opensslError = socket.authorized ? undefined : `OpenSSL says "${reason}"`;
  if (roots.rules === 'go')
    return { path, opensslError, chainError: goParseError(chain, roots.allowNegativeSerial) ?? goError };
  // Without a DNS name, OpenSSL applies name constraints to the common name. Python turns that off, as Go does.
  const isAboutCommonName =
    reason.endsWith('subtree violation') && !chain[0].subjectAltName?.includes('DNS:');
  const goDecides = roots.rules === 'lenient' || (roots.rules !== 'node' && isAboutCommonName);
  return { path, opensslError, chainError: opensslError && goDecides ? goError : opensslError };
}

/** Whether a certificate covers the server's name or address. Node, Python and Go each match names by their own rules. */
function coversHost(leaf: X509Certificate, { name, roots }: TlsSettings): boolean {
  if (isIp(name)) {
    // A zone such as %eth0 is ignored, and 192.0.2.1 is the same address as ::ffff:192.0.2.1.
    const address = name.replace(/%.*|^::ffff:(?=\d+\.)/gi, '');
    const forms = address.includes(':') ? [address] : [address, `::ffff:${address}`];
    return forms.some((form) => leaf.checkIP(form));
  }
  if (roots?.rules === 'node') {
    const subject = { CN: leaf.subject?.match(/(?<=^CN=).*/gm) ?? undefined };
    return !checkServerIdentity(name, { subject, subjectaltname: leaf.subjectAltName } as PeerCertificate);
  }
  if (!roots?.rules.endsWith('python')) return goCoversName(leaf, name);
  return Boolean(leaf.checkHost(name.replace(/\.$/, ''), { subject: 'never', partialWildcards: false }));
}

const parsedRoots = smallCache<X509Certificate[]>(1);

function systemRoots(roots: Roots): X509Certificate[] {
  const { pem = rootCertificates.join('\n'), rules, allowNegativeSerial } = roots;
  return parsedRoots(rules + pem, () => parseBundle(pem, rules === 'go', allowNegativeSerial).certificates);
}

/** Resumes a TLS session, or returns undefined. Only the server process that issued the ticket can resume it. */
export async function resume(
  plain: Socket,
  settings: TlsSettings,
  ticket: Buffer,
  attempt: Attempt,
): Promise<TLSSocket | undefined> {
  const result = await attempt.step<{ resumed?: TLSSocket }>((settle) => {
    const socket = secure(plain, settings, attempt, ticket);
    socket.once('close', () => settle({}));
    socket.once('secureConnect', () => settle(socket.isSessionReused() ? { resumed: socket } : {}));
    return () => socket.destroy();
  });
  return 'error' in result ? undefined : result.resumed;
}

/** Starts TLS with Node's own verification off. The caller must verify the server before it sends anything. */
function secure(socket: Socket, settings: TlsSettings, attempt: Attempt, session?: Buffer): TLSSocket {
  const { sni, name } = settings;
  const secured = connect({
    socket,
    session,
    secureContext: contextFor(settings),
    servername: sni ?? (isIp(name) ? '' : name.replace(/\.$/, '')),
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  // Node calls getPeerCertificate for checkServerIdentity, and in 24.16 that crashes on a curve with no NIST name.
  return attempt.own(Object.assign(secured, { getPeerCertificate: () => ({}) }));
}

/** Contexts hold native memory that the collector does not count, so the few in use are kept by content. */
const contexts = smallCache<SecureContext>(4);

/** Returns the OpenSSL context for a client's CAs and certificate. Throws if OpenSSL cannot load them. */
export function contextFor({ roots, cert, key, smallHello }: Omit<TlsSettings, 'name'>): SecureContext {
  const options: SecureContextOptions = {
    // Go's rules do not need OpenSSL to load the system's roots, which is slow.
    ca: !roots || (roots.rules === 'go' && !roots.bundle) ? [] : roots.pem,
    cert,
    key,
    ...OPENSSL[roots?.rules ?? 'go'],
  };
  // Without the large post-quantum key share, the hello fits in one packet.
  if (smallHello) options.ecdhCurve = 'X25519:P-256:P-384';
  return contexts(JSON.stringify(options), () => createSecureContext(options));
}
