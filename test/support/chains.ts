// Certificate chains with the oddities that clients disagree on. They are written byte by byte, since no library would make most of them.
import { constants, createHash, generateKeyPairSync, sign } from 'node:crypto';
import fc from 'fast-check';
import { inDays } from './pki.ts';

const hex = (text) => Buffer.from(text, 'hex');

function der(tag, ...parts) {
  const body = Buffer.concat(parts.filter(Boolean).map((part) => Buffer.from(part)));
  const size = body.length;
  const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 255];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}
const sequence = (...parts) => der(0x30, ...parts);
const oid = (encoded) => der(6, hex(encoded));
const [TRUE, NULL] = [der(1, [255]), der(5)];
const time = (days) =>
  der(
    0x17,
    inDays(days)
      .toISOString()
      .replace(/^\d\d|[-:T]|\.\d+/g, ''),
  );

const PRINTABLE = 0x13;
const name = (common, tag = 0x0c) => sequence(der(0x31, sequence(oid('550403'), der(tag, common))));
const [email, dns, uri] = [0x81, 0x82, 0x86].map((tag) => (text) => der(tag, text));
const ip = (...bytes) => der(0x87, bytes);
const constraints = (permitted, excluded = []) =>
  sequence(
    ...[permitted, excluded].map(
      (bases, index) => bases.length > 0 && der(0xa0 + index, ...bases.map((base) => sequence(base))),
    ),
  );
const extension = (id, value, critical = false) => sequence(oid(id), critical && TRUE, der(4, value));

const KEY_TYPES = {
  p256: ['ec', { namedCurve: 'P-256' }],
  p384: ['ec', { namedCurve: 'P-384' }],
  k256: ['ec', { namedCurve: 'secp256k1' }],
  rsa768: ['rsa', { modulusLength: 768 }],
  rsa1024: ['rsa', { modulusLength: 1024 }],
  rsa2048: ['rsa', { modulusLength: 2048 }],
  ed25519: ['ed25519'],
  ed448: ['ed448'],
};
const keys = new Map();

function keysOf({ owner, keyType }) {
  const id = `${owner} ${keyType}`;
  if (!keys.has(id)) keys.set(id, generateKeyPairSync(...KEY_TYPES[keyType]));
  return keys.get(id);
}
const publicKeyOf = (plan) => keysOf(plan).publicKey.export({ type: 'spki', format: 'der' });
const keyIdOf = (plan) => plan.keyId ?? createHash('sha1').update(publicKeyOf(plan)).digest();

const SHA256 = sequence(oid('608648016503040201'), NULL);
const ALGORITHMS = {
  'ec sha1': [oid('2a8648ce3d0401')],
  'ec sha256': [oid('2a8648ce3d040302')],
  'ec sha512': [oid('2a8648ce3d040304')],
  'rsa sha1': [oid('2a864886f70d010105'), NULL],
  'rsa sha256': [oid('2a864886f70d01010b'), NULL],
  'rsa sha512': [oid('2a864886f70d01010d'), NULL],
  ed25519: [oid('2b6570')],
  ed448: [oid('2b6571')],
};
const pss = (salt) => [
  oid('2a864886f70d01010a'),
  sequence(
    der(0xa0, SHA256),
    der(0xa1, sequence(oid('2a864886f70d010108'), SHA256)),
    der(0xa2, der(2, [salt])),
  ),
];

const [SERVER_AUTH, CLIENT_AUTH, ANY_USAGE] = ['2b06010505070301', '2b06010505070302', '551d2500'];
const [SIGNATURES, AGREEMENT, CERTIFICATES] = [hex('0780'), hex('0308'), hex('0204')];

/** A certificate in DER. It names `issuer`, and is signed with the key of `plan.signer` if that is another. */
function issue(plan, issuer) {
  const { privateKey } = keysOf(plan.signer ?? issuer);
  const type = privateKey.asymmetricKeyType;
  const hash = type.startsWith('ed') ? null : plan.hash;
  const salted = type === 'rsa' && plan.salt;
  const algorithm = sequence(...(salted ? pss(plan.salt) : ALGORITHMS[hash ? `${type} ${hash}` : type]));
  const pinned = plan.pinsIssuer
    ? [der(0xa1, der(0xa4, plan.pinsIssuer.name)), der(0x82, issuer.serial)]
    : [];
  const basic = sequence(plan.ca && TRUE, plan.pathLength !== undefined && der(2, [plan.pathLength]));
  const extensions = [
    plan.basic && extension('551d13', basic, plan.basic === 'critical'),
    plan.usage && extension('551d0f', der(3, plan.usage), true),
    plan.usages && extension('551d25', sequence(...plan.usages.map(oid))),
    plan.names && extension('551d11', sequence(...plan.names)),
    plan.keyIds && extension('551d0e', der(4, keyIdOf(plan)), plan.keyIds === 'critical'),
    plan.keyIds && extension('551d23', sequence(der(0x80, keyIdOf(issuer)), ...pinned)),
    plan.constraints && extension('551d1e', plan.constraints, !plan.mildConstraints),
    ...(plan.more ?? []),
  ];
  const signed = sequence(
    !plan.v1 && der(0xa0, der(2, [2])),
    der(2, plan.serial),
    algorithm,
    issuer.name,
    sequence(time(plan.from), time(plan.to)),
    plan.name,
    plan.publicKey ?? publicKeyOf(plan),
    !plan.v1 && der(0xa3, sequence(...extensions)),
  );
  const padding = salted && { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: plan.salt };
  const signature = sign(salted ? 'sha256' : hash, signed, { key: privateKey, ...padding });
  return sequence(signed, algorithm, der(3, [0], signature));
}

const pem = (bytes) =>
  `-----BEGIN CERTIFICATE-----\n${bytes.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`;

const COMMON = { keyType: 'p256', hash: 'sha256', from: -1, to: 365, keyIds: true, basic: 'critical' };
const authority = (owner, serial) => ({
  ...COMMON,
  owner,
  name: name(owner),
  serial: [serial],
  ca: true,
  usage: CERTIFICATES,
});
const selfSigned = (plan) => pem(issue(plan, plan));
const STRANGER = authority('stranger', 9);
const LOOPBACK = ip(127, 0, 0, 1);
const [NEGATIVE, UNKNOWN] = [[0x80, 1], extension('2a0304', NULL, true)];

const policies = (...ids) => extension('551d20', sequence(...ids.map((id) => sequence(oid(id)))));
const requiresPolicy = (skipped) => extension('551d24', sequence(der(0x80, [skipped])), true);
const [POLICY, OTHER_POLICY, ANY_POLICY] = ['2a0306', '2a0307', '551d2000'];
/** An RSA key of 8,200 bits. Nobody needs its private half, which would take a minute to make. */
const HUGE_KEY = sequence(
  sequence(oid('2a864886f70d010101'), NULL),
  der(3, [0], sequence(der(2, [0], Buffer.alloc(1025, 255)), der(2, [1, 0, 1]))),
);

const set = (part, changes) => (plan) => {
  if (part === 'middle') plan.deep = true;
  Object.assign(plan[part], changes);
};
const both =
  (...changes) =>
  (plan) => {
    for (const change of changes) change(plan);
  };
const deep = set('middle', {});
const named = (serverName, ...names) =>
  both(set('leaf', { names }), (plan) => Object.assign(plan, { serverName }));
const forged = (change) => both(change, (plan) => Object.assign(plan, { forged: true }));
/** Puts one more block into the bundle, ahead of the CA. */
const spare = (make) => (plan) => plan.spares.push(() => make(plan.root));
const alsoServed = (make) => (plan) => plan.extras.push(() => make(plan.root));

/** Changes that any certificate of the chain can have. */
const ANYWHERE = {
  'a negative serial': { serial: NEGATIVE },
  'a serial of zero': { serial: [0] },
  expired: { from: -9, to: -1 },
  'not yet valid': { from: 1 },
  'version 1': { v1: true },
  'no key identifiers': { keyIds: false },
  'a critical key identifier': { keyIds: 'critical' },
  'no basic constraints': { basic: false },
  'basic constraints that are not critical': { basic: true },
  'no key usage': { usage: undefined },
  'a key usage for key agreement': { usage: AGREEMENT },
  'usage for clients': { usages: [CLIENT_AUTH] },
  'any usage': { usages: [ANY_USAGE] },
  "Netscape's type for clients": { more: [extension('6086480186f8420101', der(3, SIGNATURES))] },
  'an unknown critical extension': { more: [UNKNOWN] },
  'an extension twice': { more: [extension('2a0305', NULL), extension('2a0305', NULL)] },
  'a critical policy': { more: [extension('551d20', sequence(sequence(oid('2a0306'))), true)] },
  'an underscore in a printable name': { name: name('a_b', PRINTABLE) },
  'a SHA-1 signature': { hash: 'sha1' },
  'a SHA-512 signature': { hash: 'sha512' },
  'an RSA key of 1024 bits': { keyType: 'rsa1024' },
  'a P-384 key': { keyType: 'p384' },
  'an Ed25519 key': { keyType: 'ed25519' },
  'an Ed448 key': { keyType: 'ed448' },
};

/** Changes that only a CA can have. */
const IN_A_CA = {
  'not a CA': { ca: false },
  'an RSA key of 768 bits': { keyType: 'rsa768' },
  'a secp256k1 key': { keyType: 'k256' },
  'a path length of zero': { pathLength: 0 },
  'constraints that fit': {
    constraints: constraints([dns('localhost'), dns('test'), ip(127, 0, 0, 0, 255, 0, 0, 0)]),
  },
  'constraints to another domain': { constraints: constraints([dns('.example')]) },
  'constraints to another network': { constraints: constraints([ip(192, 0, 2, 0, 255, 255, 255, 0)]) },
  'constraints that exclude a name': { constraints: constraints([], [dns('api.cluster.test')]) },
  'constraints on mail and URIs': { constraints: constraints([email('mail.test'), uri('.spiffe.test')]) },
  'constraints on the subject': { constraints: constraints([der(0xa4, name('other'))]) },
  'constraints on the subject, not critical': {
    constraints: constraints([der(0xa4, name('other'))]),
    mildConstraints: true,
  },
};

const inEach = (changes, parts) =>
  Object.fromEntries(
    parts.flatMap((part) =>
      Object.entries(changes).map(([title, change]) => [`${part}: ${title}`, set(part, change)]),
    ),
  );

/** `leaf` is the server's certificate, `middle` an intermediate, and `copy` the root as the bundle has it. */
export const ODDITIES = {
  none: () => {},
  'an intermediate': deep,
  ...inEach(ANYWHERE, ['leaf', 'middle', 'root']),
  ...inEach(IN_A_CA, ['middle', 'root']),
  "the server's subject is its CA's": set('leaf', { name: name('root'), keyIds: false }),
  'a CA renewed with its old key, which the leaf pins by serial': (plan) => {
    Object.assign(plan.leaf, { pinsIssuer: plan.root });
    Object.assign(plan.copy, { serial: [77] });
  },
  'a CA renewed with another key identifier': set('copy', { keyId: hex('0102') }),
  'a CA reissued with another encoding of its name': set('copy', { name: name('root', PRINTABLE) }),
  'a CA reissued with its name in capitals': set('copy', { name: name('ROOT') }),
  'odd key usages behind an intermediate': both(
    deep,
    set('leaf', { usage: CERTIFICATES, usages: [ANY_USAGE] }),
  ),
  'a dotted common name under name constraints': both(
    set('leaf', { name: name('api.example'), names: [LOOPBACK] }),
    set('root', { constraints: constraints([dns('test')]) }),
  ),
  'RSA-PSS': both(
    set('root', { keyType: 'rsa2048' }),
    set('leaf', { salt: 32 }),
    set('middle', { salt: 32 }),
  ),
  'RSA-PSS with a short salt': both(set('root', { keyType: 'rsa2048' }), set('middle', { salt: 20 })),
  'a policy that is required and absent': set('middle', { more: [requiresPolicy(0)] }),
  'a policy that is required only further down': set('middle', { more: [requiresPolicy(2)] }),
  'a policy that only the root requires': set('root', { more: [requiresPolicy(0)] }),
  'a policy that is required and shared': both(
    set('middle', { more: [requiresPolicy(0), policies(POLICY)] }),
    set('leaf', { more: [policies(OTHER_POLICY, POLICY)] }),
  ),
  'a policy that is required and not shared': both(
    set('middle', { more: [requiresPolicy(1), policies(POLICY)] }),
    set('leaf', { more: [policies(OTHER_POLICY)] }),
  ),
  'a policy that is required, under a CA for any policy': both(
    set('middle', { more: [requiresPolicy(0), policies(ANY_POLICY)] }),
    set('leaf', { more: [policies(POLICY)] }),
  ),
  'malformed CRL distribution points': set('leaf', { more: [extension('551d1f', NULL)] }),
  'malformed authority information': set('root', { more: [extension('2b06010505070101', sequence(NULL))] }),
  'an IP address of five bytes': named(undefined, LOOPBACK, ip(1, 2, 3, 4, 5)),
  'a stranger with a huge key served too': alsoServed(() => selfSigned({ ...STRANGER, publicKey: HUGE_KEY })),
  'a byte-order mark': (plan) => plan.spares.unshift(() => '\ufeff'),
  'a last block that is cut short': (plan) =>
    Object.assign(plan, { tail: '-----BEGIN CERTIFICATE-----\nMIIB\n' }),
  'a path length of zero above an intermediate': both(deep, set('root', { pathLength: 0 })),

  'a name': named('api.cluster.test', dns('API.cluster.test')),
  'another name': named('api.cluster.test', dns('www.cluster.test')),
  'a wildcard': named('api.cluster.test', dns('*.cluster.test')),
  'a wildcard over an underscore': named('a_b.cluster.test', dns('*.cluster.test')),
  'a wildcard over two labels': named('a.b.cluster.test', dns('*.cluster.test')),
  'a wildcard below the top level': named('api.test', dns('*.test')),
  'a partial wildcard': named('api.cluster.test', dns('a*.cluster.test')),
  'the name only as the common name': both(
    named('api.test', LOOPBACK),
    set('leaf', { name: name('api.test') }),
  ),
  'the address as a DNS name': named(undefined, dns('127.0.0.1')),
  'mail and a URI that fit': named(
    undefined,
    LOOPBACK,
    email('a@mail.test'),
    uri('spiffe://a.spiffe.test/api'),
  ),
  'a URI with no host': named(undefined, LOOPBACK, uri('urn:api')),
  'a name that is not ASCII': named(undefined, LOOPBACK, dns('ä.test')),

  'only the intermediate in the bundle': both(deep, (plan) => Object.assign(plan, { trusted: ['middle'] })),
  'the intermediate in the bundle, and not served': both(deep, (plan) =>
    Object.assign(plan, { trusted: ['middle', 'root'], served: [] }),
  ),
  'the intermediate nowhere': both(deep, (plan) => Object.assign(plan, { served: [] })),
  "only the server's own certificate in the bundle": (plan) => Object.assign(plan, { trusted: ['leaf'] }),
  'the root served too, out of order': (plan) => Object.assign(plan, { served: ['root', 'middle', 'root'] }),
  'a stranger served too': alsoServed(() => selfSigned(STRANGER)),
  'a stranger with a negative serial served too': alsoServed(() =>
    selfSigned({ ...STRANGER, serial: NEGATIVE }),
  ),
  'trailing data in the block of the CA': (plan) => Object.assign(plan, { trailing: hex('0000') }),
  'a spare CA of the same name': spare((root) => selfSigned({ ...root, owner: 'namesake' })),
  'an expired issue of the CA': spare((root) => selfSigned({ ...root, from: -9, to: -1 })),
  'a spare CA with a negative serial': spare(() => selfSigned({ ...STRANGER, serial: NEGATIVE })),
  'a spare block that is no certificate': spare(() => pem(hex('000000'))),
  'a spare block that is cut short': spare(() => selfSigned(STRANGER).replace(/\n.(?=.{63}\n)/, '\n')),

  'forged: signed by another key': forged(set('leaf', { signer: STRANGER })),
  'forged: the intermediate signed by another key': forged(set('middle', { signer: STRANGER })),
  'forged: a namesake of the CA, served with it': forged(
    both(
      set('leaf', { signer: STRANGER }),
      alsoServed((root) => selfSigned({ ...root, owner: 'stranger', keyType: 'p256' })),
    ),
  ),
  'forged: the real root served behind a stranger': forged(
    both(set('leaf', { signer: STRANGER }), alsoServed(selfSigned)),
  ),
  'forged: a real certificate served behind a self-signed one': forged(
    both(
      set('leaf', { signer: { owner: 'leaf', keyType: 'p256' } }),
      alsoServed((root) => pem(issue({ ...serving(), owner: 'real' }, root))),
    ),
  ),
  "forged: signed by another server's certificate": forged(
    set('middle', { ca: false, usage: undefined, usages: [SERVER_AUTH] }),
  ),
};

function serving() {
  const names = [LOOPBACK, dns('localhost')];
  return { ...authority('leaf', 3), ca: false, usage: SIGNATURES, usages: [SERVER_AUTH], names };
}

/** What a server presents and what its client trusts, with these oddities, or functions like them. */
export function chainWith(...oddities) {
  const plan = {
    root: authority('root', 1),
    middle: authority('middle', 2),
    leaf: serving(),
    copy: {},
    served: ['middle'],
    trusted: ['root'],
    spares: [],
    extras: [],
  };
  for (const oddity of oddities) (ODDITIES[oddity] ?? oddity)(plan);
  const { root, middle, leaf, serverName } = plan;
  const copy = { ...root, ...plan.copy };
  const made = {
    root: issue(copy, copy),
    middle: plan.deep && issue(middle, root),
    leaf: issue(leaf, plan.deep ? middle : root),
  };
  const blocks = (parts, trailing = []) =>
    parts.flatMap((part) => (made[part] ? pem(Buffer.from([...made[part], ...trailing])) : []));
  return {
    cert: [...blocks(['leaf', ...plan.served]), ...plan.extras.map((make) => make())].join(''),
    key: keysOf(leaf).privateKey.export({ type: 'pkcs8', format: 'pem' }),
    ca: [...plan.spares.map((make) => make()), ...blocks(plan.trusted, plan.trailing), plan.tail].join(''),
    serverName,
    // A bundle that holds the forgery itself does vouch for it.
    forged: Boolean(plan.forged) && plan.trusted.join() === 'root',
  };
}

/** Each oddity alone, and then some together. */
export function mixtures(count, seed) {
  const titles = Object.keys(ODDITIES);
  const some = fc.uniqueArray(fc.constantFrom(...titles), { minLength: 2, maxLength: 4 });
  return [...titles.map((title) => [title]), ...fc.sample(some, { numRuns: count, seed, unbiased: true })];
}
