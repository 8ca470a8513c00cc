import type { X509Certificate } from 'node:crypto';
import { type Fault, fault, type Lines } from '../../diagnosis/fault.ts';
import { isIp } from '../../kube/net/address.ts';
import { EXTENSIONS, fieldsOf } from '../../kube/net/certificate-fields.ts';
import {
  distinguishedName,
  isCurrent,
  nameCertificate,
  signedPaths,
  validity,
} from '../../kube/net/certificates.ts';
import type { Handshake } from '../../kube/net/tls.ts';
import { DAY, span, timestamp } from '../../lib/time.ts';
import { listed } from '../../lib/words.ts';
import type { Target } from '../clients/target.ts';
import type { Trust } from './trust.ts';

/** A certificate that the connection depends on. */
export interface CertificateInUse {
  role: 'server' | 'ca' | 'client';
  certificate: X509Certificate;
}

const ROLE_NAMES = { server: "the server's certificate", ca: 'the CA', client: 'the client certificate' };

function describe({ role, certificate }: CertificateInUse): string {
  return `${ROLE_NAMES[role]} (${distinguishedName(certificate.subject)})`;
}

export function certificatesInUse({ path }: Handshake): CertificateInUse[] {
  return path.map((certificate, index) => ({ role: index === 0 ? 'server' : 'ca', certificate }));
}

/** Says why the client refuses the server, if it does. An untrusted certificate's dates and names do not matter. */
export function certificateFault(handshake: Handshake, target: Target, trust: Trust): Fault | undefined {
  const { chain, path, chainError, nameMatches } = handshake;
  if (chainError && path.length === 0) return unknownAuthority(handshake, target, trust);
  const stale = chainError ? outOfDate(handshake) : undefined;
  if (stale) return dateFault(stale, undefined);
  const refusal = opensslFault(handshake, trust) ?? unfitChain(handshake, trust);
  if (refusal) return refusal;
  return nameMatches ? undefined : nameMismatch(chain[0], target.serverName ?? target.server.host);
}

/** Applies the rules that only Node and Python have: the bundle must hold the root, or the extensions must be strict. */
function opensslFault(handshake: Handshake, trust: Trust): Fault | undefined {
  const { rules } = trust;
  const mayBeStrict = rules === 'python' || rules === 'new-python';
  const lapses = mayBeStrict ? strictLapses(handshake) : [];
  // A Python of unknown version fails only if the old ones, which need the root, and the strict new ones both would.
  const needsRoot = rules === 'node' || rules === 'old-python' || (rules === 'python' && lapses.length > 0);
  const rootless = missingRoot(handshake, trust);
  if (rootless && needsRoot) return fault('ca-mismatch', [rootless, ...lapses], { variant: 'no-root' });
  const failsOnlyStrictMode = rules === 'new-python' && lapses.length > 0 && !handshake.chainError;
  return failsOnlyStrictMode ? fault('ca-not-strict', lapses) : undefined;
}

/** Makes the fault for a chain that the handshake refused although its signatures and dates are right. */
function unfitChain(handshake: Handshake, trust: Trust): Fault | undefined {
  const { chain, chainError } = handshake;
  if (!chainError) return undefined;
  const hasNameOfCa = chainError.includes('self-signed') && chain[0].subject === chain[0].issuer;
  const evidence = [
    `the signature is right, but the chain is not valid: ${chainError}`,
    hasNameOfCa && "The server's subject is the same as its CA's.",
    ...servedAndTrusted(handshake, trust),
  ];
  return fault('ca-mismatch', evidence, { variant: 'unfit' });
}

export function outOfDate(handshake: Handshake): CertificateInUse | undefined {
  return certificatesInUse(handshake).find(({ certificate }) => !isCurrent(certificate));
}

/** Makes the fault for a certificate that is not valid now. `serverNow` tells whether this node's clock is to blame. */
export function dateFault({ role, certificate }: CertificateInUse, serverNow: number | undefined): Fault {
  const { from, to } = validity(certificate);
  const now = Date.now();
  const expired = now > to;
  const subject = describe({ role, certificate });
  const serverClock =
    serverNow === undefined ? "the server's could not be read" : `the server's says ${timestamp(serverNow)}`;
  const evidence = [
    expired
      ? `${subject} expired at ${timestamp(to)}, ${span(now - to)} ago`
      : `${subject} is valid only from ${timestamp(from)}, in ${span(from - now)}`,
    `This node's clock says ${timestamp(now)}; ${serverClock}.`,
  ];
  const code = expired ? 'certificate-expired' : 'certificate-not-yet-valid';
  const isValidForServer = serverNow !== undefined && from <= serverNow && serverNow <= to;
  if (isValidForServer) return fault(code, evidence, { variant: 'wrong-clock' });
  if (!expired || role === 'server') return fault(code, evidence);
  return fault('certificate-expired', evidence, { variant: role === 'ca' ? 'authority' : 'client' });
}

/** Makes the fault for a trusted certificate that does not cover `name`, with the SANs that a new one needs. */
function nameMismatch(leaf: X509Certificate, name: string): Fault {
  const names = leaf.subjectAltName?.replace(/DNS:|IP Address:/g, '').split(', ') ?? [];
  const coverage = names.length > 0 ? `covers only ${listed(names, 20)}` : 'has no alternative names';
  const evidence = [
    `dialled ${name}, but the certificate ${coverage}`,
    isIp(name) && !leaf.subjectAltName?.includes('IP Address:') && 'It has no IP SANs at all.',
    isIp(name) && names.includes(name) && `It lists ${name} as a DNS name, which never covers an IP address.`,
    `It is ${nameCertificate(leaf)}, and a trusted CA signed it.`,
  ];
  // The other kinds of SAN, such as URIs, are left out of the fix.
  const hosts = names.filter((known) => /^[\w.:*-]+$/.test(known));
  const facts = { host: name, value: [...hosts, name].join(',') };
  return fault('certificate-name-mismatch', evidence, { facts });
}

/** Makes the fault for a server whose certificate no trusted CA has signed. */
function unknownAuthority(handshake: Handshake, target: Target, trust: Trust): Fault {
  const { issuer } = handshake.chain.at(-1) ?? handshake.chain[0];
  const evidence = [
    `the server's certificate is issued by ${distinguishedName(issuer)}, which is not in ${trust.origin}`,
    ...servedAndTrusted(handshake, trust),
    trust.bundle?.some(({ subject }) => subject === issuer) &&
      "The issuer has a trusted CA's name but another key: the CA was rotated, or this is another cluster.",
  ];
  if (target.ca) return fault('ca-mismatch', evidence);
  return fault('ca-mismatch', evidence, { variant: 'no-ca', facts: { name: target.origin } });
}

function servedAndTrusted({ chain }: Handshake, { bundle, skipped = [] }: Trust): Lines {
  return [
    `Served: ${listed(chain.map(nameCertificate))}.`,
    bundle && `Trusted: ${listed(bundle.map(nameCertificate), 5)}.`,
    skipped.length > 0 && `The client skips others in the bundle: ${listed(skipped, 3)}.`,
  ];
}

/** Says that the bundle lacks the root. Go trusts any certificate in it, but OpenSSL needs a self-signed one. */
function missingRoot({ chain, path }: Handshake, { bundle, origin }: Trust): string | undefined {
  const top = path.at(-1);
  if (!bundle || !top || top.subject === top.issuer) return undefined;
  const roots = bundle.filter(({ subject, issuer }) => subject === issuer);
  if (signedPaths([...chain, ...bundle], roots).length > 0) return undefined;
  return `${origin} holds ${nameCertificate(top)} but not the root above it, which Node (the javascript client) and Python before 3.13 require`;
}

/** Automatic renewal replaces a certificate before only this share of its life is left. */
const LAST_SHARE = 1 / 6;
const LONGEST_NOTICE_MS = 30 * DAY;

/** Warns of the certificates that are so near their end that automatic renewal should have replaced them. */
export function expiryWarning(inUse: CertificateInUse[]): Fault | undefined {
  const evidence = inUse.flatMap((used) => {
    const { from, to } = validity(used.certificate);
    const left = to - Date.now();
    const noticeMs = Math.min((to - from) * LAST_SHARE, LONGEST_NOTICE_MS);
    if (left < 0 || left > noticeMs) return [];
    return `${describe(used)} expires at ${timestamp(to)}, in ${span(left)}`;
  });
  return evidence.length > 0 ? fault('certificate-expiring', evidence) : undefined;
}

/** Warns of a chain that this client accepts, and that another client or another version of it would refuse. */
export function strictnessWarning(
  handshake: Handshake,
  trust: Trust,
  forAllClients: boolean,
): Fault | undefined {
  const mayNeedRoot = forAllClients || trust.rules === 'python';
  const rootless = mayNeedRoot ? missingRoot(handshake, trust) : undefined;
  if (rootless) return fault('ca-not-strict', [rootless], { variant: 'no-root' });
  const lapses = strictLapses(handshake);
  const refusals = forAllClients && trust.bundle ? opensslRefusals(handshake, trust) : [];
  if (refusals.length > 0) return fault('ca-not-strict', [...refusals, ...lapses], { variant: 'openssl' });
  return lapses.length > 0 ? fault('ca-not-strict', lapses) : undefined;
}

/** Says why Node and Python would refuse a chain that Go accepts. */
function opensslRefusals(handshake: Handshake, { origin, hasCutBlock }: Trust): string[] {
  const { opensslError } = handshake;
  const weak = certificatesInUse(handshake).find(({ certificate }) => {
    const { rsaBits } = fieldsOf(certificate);
    return rsaBits !== undefined && rsaBits < 2048;
  });
  return [
    opensslError && `Node (the javascript client) would fail, and so may Python: ${opensslError}`,
    hasCutBlock && `Python would fail, because ${origin} has a certificate that is cut short`,
    weak && `Python and Node 24 would fail, because ${describe(weak)} has an RSA key of under 2048 bits`,
  ].flatMap((line) => line || []);
}

/** Lists the extensions that a chain lacks and that OpenSSL's strict mode requires. */
function strictLapses(handshake: Handshake): string[] {
  // OpenSSL does not check a server's certificate that is itself in the bundle.
  if (handshake.path.length <= 1) return [];
  const inUse = certificatesInUse(handshake);
  return inUse.flatMap((used, index) => {
    const { extensions, isCa } = fieldsOf(used.certificate);
    const signs = isCa || used.role === 'ca';
    const isTop = index === inUse.length - 1;
    const hasCriticalConstraints = extensions.get(EXTENSIONS.basicConstraints);
    const missing = [
      !isTop && !extensions.has(EXTENSIONS.authorityKeyIdentifier) && 'authority key identifier',
      signs && !extensions.has(EXTENSIONS.subjectKeyIdentifier) && 'subject key identifier',
      signs && !extensions.has(EXTENSIONS.keyUsage) && 'keyUsage extension',
      signs && !hasCriticalConstraints && 'critical basic constraints',
    ].filter(Boolean);
    return missing.map((what) => `${describe(used)} has no ${what}, which Python 3.13 and later require`);
  });
}
