// The rules of Go's crypto/x509, as of Go 1.25, for a path whose signatures are right. OpenSSL's differ both ways.
import type { X509Certificate } from 'node:crypto';
import { isIp } from './address.ts';
import {
  type Element,
  EXTENSIONS,
  type Fields,
  fieldsOf,
  IPV4_BYTES,
  NAME_TAGS,
} from './certificate-fields.ts';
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
  // Before version 3, a certificate could not say that it is a CA, so Go takes one in the bundle for a CA.
  const isOldRoot = isInBundle && version < 3;
  if (!isCa && !isOldRoot) return 'has no basic constraints that make it a CA';
  if (!maySign) return 'has a key usage that does not include keyCertSign';
  const intermediatesBelow = below.length - 1;
  if (intermediatesBelow > maxPathLength) return `allows only ${maxPathLength} intermediates below it`;
  if (signed.issuer !== subject)
    return 'encodes its name in another way than what it signed, and Go compares bytes';
  if (!signed.hasSoundSignature) return 'signed with an algorithm that Go refuses, such as SHA-1';
  return below.some((child) => isReissue(child, ca)) ? 'is another issue of what it signed' : undefined;
}

/** Says why a path breaks this certificate's `requireExplicitPolicy`, by which all but the trusted CA must share a policy. */
function brokenPolicyConstraint({ certificate, below, above }: PathPosition): string | undefined {
  const { requireExplicitPolicy = Number.POSITIVE_INFINITY } = fieldsOf(certificate);
  const isInBundle = above.length === 0;
  const isPathTooShortToApply = below.length < requireExplicitPolicy;
  if (isInBundle || isPathTooShortToApply) return undefined;
  const chain = [...below, certificate, ...above.slice(0, -1)].map(fieldsOf);
  if (anyHasExtension(chain, EXTENSIONS.policyMappings))
    return 'requires a certificate policy, and kubereach cannot check one that is mapped';
  return sharesPolicy(chain) ? undefined : 'requires a certificate policy, and the chain shares none';
}

/** Whether there is a policy that every certificate of a chain has. */
function sharesPolicy(chain: Fields[]): boolean {
  // anyPolicy stands for every policy, unless the chain inhibits it. It then stands for none, not even for itself.
  const anyPolicyCounts = !anyHasExtension(chain, EXTENSIONS.inhibitAnyPolicy);
  const hasPolicy = ({ policies }: Fields, wanted: string): boolean =>
    policies.some((id) => (id === ANY_POLICY ? anyPolicyCounts : id === wanted));
  const candidates = chain.flatMap(({ policies }) => policies);
  return candidates.some((policy) => chain.every((fields) => hasPolicy(fields, policy)));
}

function anyHasExtension(chain: Fields[], id: string): boolean {
  return chain.some(({ extensions }) => extensions.has(id));
}

/** Names the first alternative name below a CA that its name constraints rule out, if there is one. */
function brokenNameConstraint({ certificate, below }: PathPosition): string | undefined {
  const names = below.flatMap((child) => fieldsOf(child).names);
  const ruledOut = names.find((name) => !isAllowed(name, fieldsOf(certificate)));
  return ruledOut ? `has name constraints that rule out ${describeName(ruledOut)}` : undefined;
}

function describeName(name: Element): string {
  if (name.tag !== NAME_TAGS.ip) return textOf(name);
  return name.body.length === IPV4_BYTES ? name.body.join('.') : 'one of the IPv6 addresses';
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
  const forms = [name, host.toLowerCase(), wildcardOf(name)];
  return fieldsOf(leaf).names.some((given) => given.tag === NAME_TAGS.dns && forms.includes(textOf(given)));
}

/** Turns `api.example.com` into `*.example.com`. No wildcard covers a name without a dot. */
function wildcardOf(name: string): string | undefined {
  return name.includes('.') ? name.replace(/^[^.]+/, '*') : undefined;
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
  const isConstrained = permitted.length > 0 || excluded.length > 0;
  if (!isKnownKind(name) || !isConstrained) return true;
  const isMalformed = name.tag !== NAME_TAGS.ip && domainOf(name) === '';
  if (isMalformed) return false;
  if (excluded.some((constraint) => isUnder(name, constraint) || isWildcardFor(name, constraint)))
    return false;
  return permitted.length === 0 || permitted.some((constraint) => isUnder(name, constraint));
}

/** Whether a name falls under a constraint. `example.com` covers itself and its subdomains, and `.example.com` only those. */
function isUnder(name: Element, constraint: Element): boolean {
  if (name.tag === NAME_TAGS.ip) return isInBlock(name.body, constraint.body);
  const base = textOf(constraint);
  // An empty constraint covers every name, and a whole mail address covers only itself.
  if (base === '') return true;
  if (base.includes('@')) return base === textOf(name);
  const domain = domainOf(name);
  const subdomainSuffix = base.startsWith('.') ? base : `.${base}`;
  return domain === base || domain.endsWith(subdomainSuffix);
}

/** Whether a name is a wildcard that could stand for the constraint's name. */
function isWildcardFor(name: Element, constraint: Element): boolean {
  return name.tag === NAME_TAGS.dns && textOf(name) === wildcardOf(textOf(constraint));
}

/** Gives the domain in a DNS name, a mail address or a URI. It is empty if there is no valid one. */
function domainOf(name: Element): string {
  const text = textOf(name);
  const domain = name.tag === NAME_TAGS.uri ? domainOfUri(text) : text.replace(/.*@/, '');
  const hasEmptyLabel = /^\.|\.\.|\.$/.test(domain);
  const isVisibleAscii = /^[!-~]*$/.test(domain);
  return isVisibleAscii && !hasEmptyLabel ? domain : '';
}

/** Gives `example.com` for `spiffe://user@example.com:443/path`. It is empty if the host is missing or is an IP address. */
function domainOfUri(uri: string): string {
  const host = /^[^:]+:\/\/(?:[^/?#]*@)?([^/?#:[]*)/.exec(uri)?.[1] ?? '';
  return isIp(host) ? '' : host;
}

/** Whether an address is in a block, which is an address followed by its mask. */
function isInBlock(address: Buffer, block: Buffer): boolean {
  const isSameFamily = block.length === 2 * address.length;
  if (!isSameFamily) return false;
  return address.every((byte, at) => {
    const network = block.readUInt8(at);
    const mask = block.readUInt8(address.length + at);
    return (byte & mask) === (network & mask);
  });
}

function textOf({ body }: Element): string {
  return body.toString('latin1').toLowerCase();
}
