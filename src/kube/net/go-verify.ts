// The rules of Go's crypto/x509, as of Go 1.25, for a path whose signatures are right. OpenSSL's differ both ways.
import type { X509Certificate } from 'node:crypto';
import { isIp } from './address.ts';
import { type Element, EXTENSIONS, type Fields, fieldsOf, NAME_TAGS } from './certificate-fields.ts';
import { goParseFlaw, isCurrent, isReissue, nameCertificate } from './certificates.ts';

const ANY_POLICY = '551d2000';
const LARGEST_RSA_KEY = 8192;

/** A certificate, and the rest of its path. `below` starts with the server's certificate, and `above` ends in the bundle. */
type PathPosition = { certificate: X509Certificate; below: X509Certificate[]; above: X509Certificate[] };

/** Says why Go would not trust a path from the server's certificate to one in the bundle, if it would not. */
export function goObjection(path: X509Certificate[]): string | undefined {
  // Name constraints come later, so that only a real CA can cause every name to be compared with every constraint.
  for (const rule of [certificateProblem, brokenNameConstraint, brokenPolicyConstraint]) {
    for (const [index, certificate] of path.entries()) {
      const problem = rule({ certificate, below: path.slice(0, index), above: path.slice(index + 1) });
      if (problem) return `${nameCertificate(certificate)} ${problem}`;
    }
  }
  return undefined;
}

/** Says why Go refuses a certificate at its position in a path, if it does. */
function certificateProblem({ certificate, below, above }: PathPosition): string | undefined {
  const fields = fieldsOf(certificate);
  if (!isCurrent(certificate)) return 'is out of date';
  if (!fields.hasSoundKey) return 'has a key that is too short, or of a type that Go lacks';
  if (hasUnknownRule(fields)) return 'has a critical extension that Go does not understand';
  if (!fields.mayServe) return 'has an extended key usage that does not include server authentication';
  return below.length > 0 ? caProblem({ certificate, below, above }) : undefined;
}

/** Says why Go does not let a certificate sign for those below it, if it does not. */
function caProblem({ certificate: ca, below, above }: PathPosition): string | undefined {
  const isInBundle = above.length === 0;
  const { isCa, version, maySign, maxPathLength = Number.POSITIVE_INFINITY, subject } = fieldsOf(ca);
  const signed = fieldsOf(below.at(-1) ?? ca);
  // Before version 3, a certificate could not say that it is a CA.
  if (!isCa && !(isInBundle && version < 3)) return 'has no basic constraints that make it a CA';
  if (!maySign) return 'has a key usage that does not include keyCertSign';
  if (below.length - 1 > maxPathLength) return `allows only ${maxPathLength} intermediates below it`;
  if (signed.issuer !== subject)
    return 'encodes its name in another way than what it signed, and Go compares bytes';
  if (!signed.hasSoundSignature) return 'signed with an algorithm that Go refuses, such as SHA-1';
  return below.some((child) => isReissue(child, ca)) ? 'is another issue of what it signed' : undefined;
}

/** Says why a path breaks this certificate's `requireExplicitPolicy`, by which all but the trusted CA must share a policy. */
function brokenPolicyConstraint({ certificate, below, above }: PathPosition): string | undefined {
  const { requireExplicitPolicy = Number.POSITIVE_INFINITY } = fieldsOf(certificate);
  if (above.length === 0 || requireExplicitPolicy > below.length) return undefined;
  const chain = [...below, certificate, ...above.slice(0, -1)].map(fieldsOf);
  const anyHas = (id: string): boolean => chain.some(({ extensions }) => extensions.has(id));
  if (anyHas(EXTENSIONS.policyMappings))
    return 'requires a certificate policy, and kubereach cannot check one that is mapped';
  // anyPolicy stands for every policy, unless the chain inhibits it. It then stands for none, not even for itself.
  const allowsAny = !anyHas(EXTENSIONS.inhibitAnyPolicy);
  const isShared = (policy: string): boolean =>
    chain.every(({ policies }) => policies.some((id) => (id === ANY_POLICY ? allowsAny : id === policy)));
  const hasOne = chain.flatMap(({ policies }) => policies).some(isShared);
  return hasOne ? undefined : 'requires a certificate policy, and the chain shares none';
}

/** Names the first alternative name below a CA that its name constraints rule out, if there is one. */
function brokenNameConstraint({ certificate, below }: PathPosition): string | undefined {
  const names = below.flatMap((child) => fieldsOf(child).names);
  const name = names.find((name) => !isAllowed(name, fieldsOf(certificate)));
  if (!name) return undefined;
  const address = name.body.length === 4 ? name.body.join('.') : 'one of the IPv6 addresses';
  return `has name constraints that rule out ${name.tag === NAME_TAGS.ip ? address : textOf(name)}`;
}

/** Says why Go cannot read the served certificates. It reads all of them, even those that it does not need. */
export function goParseError(served: X509Certificate[], allowNegativeSerial = false): string | undefined {
  const oversized = served.find((certificate) => (fieldsOf(certificate).rsaBits ?? 0) > LARGEST_RSA_KEY);
  if (oversized) return `${nameCertificate(oversized)} has an RSA key of over ${LARGEST_RSA_KEY} bits`;
  return served.map((certificate) => goParseFlaw(certificate, allowNegativeSerial)).find(Boolean);
}

/** Whether a certificate covers a host name. Only the alternative names count, and a wildcard is one whole label. */
export function goCoversName(leaf: X509Certificate, host: string): boolean {
  const name = host.toLowerCase().replace(/\.$/, '');
  const forms = [name, host.toLowerCase(), name.includes('.') && name.replace(/^[^.]+/, '*')];
  return fieldsOf(leaf).names.some((given) => given.tag === NAME_TAGS.dns && forms.includes(textOf(given)));
}

function isKnownKind({ tag }: Element): boolean {
  return Object.values(NAME_TAGS).includes(tag);
}

/** Whether a certificate has a critical extension that Go cannot interpret, and must therefore refuse. */
function hasUnknownRule({ extensions, names, permitted, excluded }: Fields): boolean {
  const isUnderstood = (id: string): boolean => {
    if (id === EXTENSIONS.subjectAltName) return names.some(isKnownKind);
    if (id === EXTENSIONS.nameConstraints) return [...permitted, ...excluded].every(isKnownKind);
    return Object.values(EXTENSIONS).includes(id);
  };
  return [...extensions].some(([id, critical]) => critical && !isUnderstood(id));
}

/** Whether a CA's name constraints allow an alternative name. Each constraint applies to names of its own kind. */
function isAllowed(name: Element, ca: Fields): boolean {
  const permitted = ca.permitted.filter(({ tag }) => tag === name.tag);
  const excluded = ca.excluded.filter(({ tag }) => tag === name.tag);
  if (!isKnownKind(name) || permitted.length + excluded.length === 0) return true;
  if (name.tag !== NAME_TAGS.ip && domainOf(name) === '') return false;
  if (excluded.some((constraint) => isUnder(name, constraint) || isWildcardFor(name, constraint)))
    return false;
  return permitted.length === 0 || permitted.some((constraint) => isUnder(name, constraint));
}

function isUnder(name: Element, constraint: Element): boolean {
  if (name.tag === NAME_TAGS.ip) return isInBlock(name.body, constraint.body);
  const [domain, base] = [domainOf(name), textOf(constraint)];
  if (base.includes('@')) return base === textOf(name);
  return base === '' || domain === base || domain.endsWith(base.startsWith('.') ? base : `.${base}`);
}

/** Whether a name is a wildcard that could stand for the constraint's name. */
function isWildcardFor(name: Element, constraint: Element): boolean {
  const base = textOf(constraint);
  return name.tag === NAME_TAGS.dns && base.includes('.') && textOf(name) === base.replace(/^[^.]+/, '*');
}

/** The domain in a DNS name, a mail address or a URI. It is empty if there is no valid one. */
function domainOf(name: Element): string {
  const host = /^[^:]+:\/\/(?:[^/?#]*@)?([^/?#:[]*)/.exec(textOf(name))?.[1] ?? '';
  const domain = name.tag === NAME_TAGS.uri ? (isIp(host) ? '' : host) : textOf(name).replace(/.*@/, '');
  return /^\.|\.\.|\.$|[^!-~]/.test(domain) ? '' : domain;
}

/** Whether an address is in a block, which is an address followed by its mask. */
function isInBlock(address: Buffer, block: Buffer): boolean {
  const differs = (byte: number, at: number): number =>
    (byte ^ block.readUInt8(at)) & block.readUInt8(address.length + at);
  return block.length === 2 * address.length && !address.some(differs);
}

function textOf({ body }: Element): string {
  return body.toString('latin1').toLowerCase();
}
