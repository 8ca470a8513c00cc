// Reads the fields of a certificate that Go's rules need and Node does not expose. An ASN.1 library would add a
// fifth to the time that `wait` takes, and would hide the bytes that Go compares.
import type { X509Certificate } from 'node:crypto';
import { cached } from '../../lib/maps.ts';

/** One value in DER. */
export interface Element {
  tag: number;
  body: Buffer;
}

/** The extensions that Go reads. Object identifiers are written as the hex of their encoding. */
export const EXTENSIONS = {
  subjectKeyIdentifier: '551d0e',
  keyUsage: '551d0f',
  subjectAltName: '551d11',
  basicConstraints: '551d13',
  nameConstraints: '551d1e',
  crlDistributionPoints: '551d1f',
  certificatePolicies: '551d20',
  policyMappings: '551d21',
  authorityKeyIdentifier: '551d23',
  policyConstraints: '551d24',
  extendedKeyUsage: '551d25',
  inhibitAnyPolicy: '551d36',
  authorityInfoAccess: '2b06010505070101',
};

export const NAME_TAGS = { email: 0x81, dns: 0x82, uri: 0x86, ip: 0x87 };

export interface Fields {
  /** Why Go's parser refuses the certificate, as words that follow its name. */
  flaw?: string;
  hasNegativeSerial: boolean;
  version: number;
  /** These three are kept encoded, since Go tells two encodings of one name apart. */
  issuer: string;
  subject: string;
  key: string;
  rsaBits?: number;
  /** Whether Go verifies with such a key, and accepts such a signature. */
  hasSoundKey: boolean;
  hasSoundSignature: boolean;
  /** The identifier of each extension, and whether it is critical. */
  extensions: Map<string, boolean>;
  isCa: boolean;
  maxPathLength?: number;
  /** What the key usage and the extended key usage allow. If they are absent, they allow everything. */
  maySign: boolean;
  mayServe: boolean;
  names: Element[];
  permitted: Element[];
  excluded: Element[];
  policies: string[];
  /** The policy constraint: how many certificates may follow before all must share a policy. */
  requireExplicitPolicy?: number;
}

const [BOOLEAN, INTEGER, BIT_STRING, OCTET_STRING, PRINTABLE_STRING, SEQUENCE] = [1, 2, 3, 4, 0x13, 0x30];
/** The tags of the optional fields that are read. */
const [VERSION, EXTENSION_LIST, PERMITTED, EXCLUDED, REQUIRE_EXPLICIT_POLICY] = [
  0xa0, 0xa3, 0xa0, 0xa1, 0x80,
];
const KEY_CERT_SIGN = 0x04;

const RSA = '2a864886f70d010101';
const RSA_PSS = '2a864886f70d01010a';
const ECDSA = '2a8648ce3d0201';
const ED25519 = '2b6570';
/** P-224, P-256, P-384 and P-521. */
const CURVE = /^(2b810400(21|22|23)|2a8648ce3d030107)$/;
/** RSA and ECDSA with SHA-256, SHA-384 or SHA-512, and Ed25519. */
const SOUND_SIGNATURE = /^(2a864886f70d01010[bcd]|2a8648ce3d04030[234]|2b6570)$/;
/** The same hashes, each with a salt of its own length. */
const SOUND_PSS = /^a0.{6}06096086480165030402(01.*a203020120|02.*a203020130|03.*a203020140)$/;
/** Server authentication, and any usage. */
const SERVER_USAGES = ['2b06010505070301', '551d2500'];
const NEVER_CRITICAL = ['subjectKeyIdentifier', 'authorityKeyIdentifier', 'authorityInfoAccess'];
const LISTS_OF_SEQUENCES = /^(crlDistributionPoints|certificatePolicies|policyMappings|authorityInfoAccess)$/;
/** The extensions that are not a sequence. */
const EXTENSION_TAGS: Record<string, number> = {
  subjectKeyIdentifier: OCTET_STRING,
  keyUsage: BIT_STRING,
  inhibitAnyPolicy: INTEGER,
};

const known = new WeakMap<X509Certificate, Fields>();

/** Reads a certificate's fields, once. If its DER is malformed, the fields are empty and `flaw` says so. */
export function fieldsOf(certificate: X509Certificate): Fields {
  return cached(known, certificate, () => {
    try {
      return readFields(inside(inside(firstElement(certificate.raw))[0]));
    } catch {
      return { ...readFields([]), flaw: 'is not encoded in strict DER' };
    }
  });
}

/** Reads the fields from the elements of a TBSCertificate (RFC 5280, section 4.1). Throws for malformed DER. */
function readFields(signed: Element[]): Fields {
  const version = signed[0]?.tag === VERSION ? integer(inside(signed.shift())[0]) + 1 : 1;
  const [serial, signature, issuer, , subject, publicKey, ...optional] = signed;
  const [algorithm = '', parameters = ''] = inside(signature).map(hex);
  const list = optional.find(({ tag }) => tag === EXTENSION_LIST && version === 3);
  const key = readKey(publicKey);
  const extensions = readExtensions(inside(inside(list)[0]).map(inside));
  // A name is a sequence of sets of (type, value) pairs.
  const attributes = [issuer, subject].flatMap(inside).flatMap(inside).flatMap(inside);
  const hasBadName = [...attributes, ...extensions.names].some(isMisencoded);
  return {
    ...key,
    ...extensions,
    flaw: hasBadName ? 'has a character that its encoding forbids in a name' : (key.flaw ?? extensions.flaw),
    hasNegativeSerial: /^[89a-f]/.test(hex(serial)),
    version,
    issuer: hex(issuer),
    subject: hex(subject),
    hasSoundSignature: algorithm === RSA_PSS ? SOUND_PSS.test(parameters) : SOUND_SIGNATURE.test(algorithm),
  };
}

/** Reads a SubjectPublicKeyInfo, to tell whether Go can parse the key and would verify a signature with it. */
function readKey(publicKey: Element | undefined): Pick<Fields, 'flaw' | 'key' | 'rsaBits' | 'hasSoundKey'> {
  const [algorithm, bits] = inside(publicKey);
  const [type, curve = ''] = inside(algorithm).map(hex);
  const modulus = type === RSA && bits && inside(firstElement(bits.body.subarray(1)))[0];
  const rsaBits = modulus ? BigInt(`0x${hex(modulus)}`).toString(2).length : undefined;
  return {
    flaw: type === ECDSA && !CURVE.test(curve) ? 'has a key on a curve that Go lacks' : undefined,
    key: hex(publicKey),
    rsaBits,
    hasSoundKey: rsaBits ? rsaBits >= 1024 : type === ECDSA || type === ED25519,
  };
}

type OutsideExtensions = 'hasNegativeSerial' | 'version' | 'issuer' | 'subject' | 'key' | `hasSound${string}`;

/** Reads the extensions that Go's rules depend on. Each entry is an identifier, an optional critical flag, and a value. */
function readExtensions(entries: Element[][]): Omit<Fields, OutsideExtensions> {
  const value = (name: keyof typeof EXTENSIONS): Element | undefined => {
    const wrapped = entries.find(([id]) => hex(id) === EXTENSIONS[name])?.at(-1);
    return wrapped && firstElement(wrapped.body);
  };
  const field = (name: keyof typeof EXTENSIONS, wanted: number): Element | undefined =>
    inside(value(name)).find(({ tag }) => tag === wanted);
  const firstOfEach = (list: Element | undefined): Element[] =>
    inside(list).flatMap((item) => inside(item)[0] ?? []);
  const pathLength = field('basicConstraints', INTEGER);
  const explicitPolicy = field('policyConstraints', REQUIRE_EXPLICIT_POLICY);
  const [, usage = 0, moreUsage = 0] = value('keyUsage')?.body ?? [];
  const usages = inside(value('extendedKeyUsage')).map(hex);
  return {
    flaw: extensionFlaw(entries),
    extensions: new Map(entries.map(([id, critical]) => [hex(id), isTrue(critical)])),
    isCa: isTrue(field('basicConstraints', BOOLEAN)),
    maxPathLength: pathLength && integer(pathLength),
    maySign: usage + moreUsage === 0 || (usage & KEY_CERT_SIGN) !== 0,
    mayServe: usages.length === 0 || usages.some((id) => SERVER_USAGES.includes(id)),
    names: inside(value('subjectAltName')),
    permitted: firstOfEach(field('nameConstraints', PERMITTED)),
    excluded: firstOfEach(field('nameConstraints', EXCLUDED)),
    policies: firstOfEach(value('certificatePolicies')).map(hex),
    requireExplicitPolicy: explicitPolicy && integer(explicitPolicy),
  };
}

/** Says why Go's parser refuses a list of extensions, if it does. */
function extensionFlaw(entries: Element[][]): string | undefined {
  if (new Set(entries.map(([id]) => hex(id))).size < entries.length) return 'has the same extension twice';
  for (const [name, id] of Object.entries(EXTENSIONS)) {
    const [, ...rest] = entries.find((entry) => hex(entry[0]) === id) ?? [];
    if (isTrue(rest[0]) && NEVER_CRITICAL.includes(name)) return `marks its ${name} as critical`;
    const wrapped = rest.at(-1);
    if (wrapped && !isWellFormed(name, firstElement(wrapped.body)))
      return `has a malformed ${name} extension`;
  }
  return undefined;
}

/** Whether an extension's value has the outer structure that Go's parser insists on. */
function isWellFormed(extension: string, value: Element): boolean {
  if (value.tag !== (EXTENSION_TAGS[extension] ?? SEQUENCE)) return false;
  if (extension === 'subjectAltName')
    return inside(value).every(({ tag, body }) => tag !== NAME_TAGS.ip || [4, 16].includes(body.length));
  return !LISTS_OF_SEQUENCES.test(extension) || inside(value).every(({ tag }) => tag === SEQUENCE);
}

function isMisencoded({ tag, body }: Element): boolean {
  if (tag === PRINTABLE_STRING) return /[^a-zA-Z\d &'()*+,./:=?-]/.test(body.toString('latin1'));
  return [NAME_TAGS.email, NAME_TAGS.dns, NAME_TAGS.uri].includes(tag) && body.some((byte) => byte > 0x7f);
}

/** Reads the element that the bytes begin with, and its size. */
function firstElement(bytes: Buffer): Element & { size: number } {
  const short = bytes.readUInt8(1);
  const start = short < 0x80 ? 2 : 2 + short - 0x80;
  const size = start + (short < 0x80 ? short : bytes.readUIntBE(2, start - 2));
  if (size > bytes.length) throw new RangeError('an element runs past its end');
  return { tag: bytes.readUInt8(0), body: bytes.subarray(start, size), size };
}

/** The elements of a sequence or a set. */
function inside(outer: Element | undefined): Element[] {
  const elements: Element[] = [];
  for (let rest = outer?.body; rest?.length; ) {
    const element = firstElement(rest);
    elements.push(element);
    rest = rest.subarray(element.size);
  }
  return elements;
}

function hex(element: Element | undefined): string {
  return element?.body.toString('hex') ?? '';
}

function integer(element: Element | undefined): number {
  return Number.parseInt(hex(element), 16);
}

function isTrue(element: Element | undefined): boolean {
  return element?.tag === BOOLEAN && integer(element) !== 0;
}
