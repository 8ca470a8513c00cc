import { join } from 'node:path';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import type { Outcome } from '../../diagnosis/outcome.ts';
import { distinguishedName, parseBundle } from '../../kube/net/certificates.ts';
import type { Roots } from '../../kube/net/tls.ts';
import type { FileFailure } from '../../kube/view/read-file.ts';
import { readText, type View } from '../../kube/view/view.ts';
import { decodeBase64 } from '../../lib/decode.ts';
import { smallCache } from '../../lib/maps.ts';
import { listed, plural } from '../../lib/words.ts';
import { notAPath } from '../clients/misplaced.ts';
import { describeMaterial, type Material, readMaterial, type Target } from '../clients/target.ts';

export const PEM_LIMIT = 1 << 20;

const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/cert.pem',
];
const SYSTEM_FOLDERS = '/etc/ssl/certs:/etc/pki/tls/certs';

export interface Trust extends Roots {
  readonly origin: string;
  /** Why the client skips some of the bundle's certificates. */
  readonly skipped?: string[];
  /** A block of the bundle is cut short. Go takes it for a comment, and Python refuses the whole file. */
  readonly hasCutBlock?: boolean;
}

type Rules = Pick<Roots, 'rules' | 'allowNegativeSerial'>;

const NO_TRUST: Trust = { origin: 'no CA', rules: 'go' };

/** The CA is read on every run, but parsed only when its bytes change. */
const parsed = smallCache<Outcome<Trust>>(1);

/** Loads the CA as the client would. */
export function checkCa(target: Target, view: View): Outcome<Trust> {
  const { ca } = target;
  if (target.server.scheme === 'http')
    return { detail: 'plain HTTP uses none', value: NO_TRUST, skipped: true };
  if (target.insecure) {
    const warning = fault('verification-off', [
      `The configuration from ${target.origin} accepts any certificate.`,
    ]);
    return { detail: 'verification is off', value: NO_TRUST, skipped: true, warnings: [warning] };
  }
  if (!ca) return { detail: "none is given: the system's roots apply", value: systemTrust(target, view) };
  const read = readMaterial(ca, view, PEM_LIMIT);
  if (!('bytes' in read)) return unreadable(ca, read, view);
  const rules = rulesOf(target, view);
  return parsed(JSON.stringify([rules, ca]) + read.bytes.toString('latin1'), () =>
    parse(read.bytes, ca, rules),
  );
}

/**
 * Makes the fault for a CA file that cannot be read. If it is missing, the code says who named it: the pod or a
 * setting.
 */
function unreadable(ca: Material, { problem, reason }: FileFailure, view: View): Fault {
  const pasted = 'file' in ca && notAPath(view, "the CA's path", ca.file);
  if (pasted) return pasted;
  const evidence = [
    `${describeMaterial(ca)} ${reason}`,
    problem === 'denied' && `This container runs as uid ${view.uid}, gid ${view.gid}.`,
  ];
  if (problem !== 'missing') return fault('ca-invalid', evidence);
  return fault('mounted' in ca ? 'ca-missing' : 'client-config-invalid', evidence);
}

/** Reads the system's roots as Go does: one bundle, and every file in the certificate folders. */
export function systemTrust(target: Target, view: View): Trust {
  const { SSL_CERT_FILE, SSL_CERT_DIR } = view.env;
  const file = [SSL_CERT_FILE, ...SYSTEM_BUNDLES].find((path) => path && view.kind(path) === 'file');
  const bundle = (file && readText(view, file, PEM_LIMIT)) ?? '';
  const others = (SSL_CERT_DIR || SYSTEM_FOLDERS)
    .split(':')
    .flatMap((folder) => view.list(folder).map((name) => readText(view, join(folder, name), PEM_LIMIT) ?? ''))
    .filter((text) => !bundle.includes(text));
  const pem = [bundle, ...others].join('\n') || undefined;
  return { origin: "the system's roots", ...rulesOf(target, view), pem };
}

function rulesOf({ tlsRules = 'go' }: Target, { env }: View): Rules {
  return { rules: tlsRules, allowNegativeSerial: /\bx509negativeserial=1/.test(env.GODEBUG ?? '') };
}

/** Parses a CA bundle as the client's TLS library would, since they differ on a damaged one. */
function parse(bytes: Buffer, ca: Material, { rules, allowNegativeSerial }: Rules): Outcome<Trust> {
  const origin = describeMaterial(ca);
  const pem = bytes.toString();
  // OpenSSL skips a byte-order mark. For Go, it hides the first certificate.
  const text = rules === 'go' ? pem : pem.replace(/^\ufeff/, '');
  const { certificates, flaws } = parseBundle(text, rules === 'go', allowNegativeSerial);
  const blocks = text.match(/^-----BEGIN CERTIFICATE-----/gm)?.length ?? 0;
  const hasCutBlock = blocks > certificates.length + flaws.length;
  const isPython = rules.endsWith('python');
  if (certificates.length === 0) return flaws.length > 0 ? corrupt(origin, flaws) : notPem(bytes, origin);
  if (isPython && hasCutBlock) flaws.push('one is cut short');
  // For one bad block, Python and client-go's in-cluster loader drop the whole file. Others go on without it.
  const dropsAll = isPython || (rules !== 'node' && 'mounted' in ca);
  if (flaws.length > 0 && dropsAll) return corrupt(origin, flaws, ', for which the client drops all of it');

  const names = listed([...new Set(certificates.map(({ subject }) => distinguishedName(subject)))], 3);
  const markFound = `${origin} starts with a byte-order mark.`;
  const mark = fault('ca-not-strict', [markFound], { variant: 'byte-order-mark' });
  return {
    detail: certificates.length === 1 ? names : `${certificates.length} certificates: ${names}`,
    value: {
      origin,
      rules,
      allowNegativeSerial,
      // Node stops at the first block that it cannot read, so what it would do shows only with the file as it is.
      pem: rules === 'node' || rules === 'go' ? pem : certificates.join(''),
      bundle: certificates,
      skipped: flaws,
      hasCutBlock,
    },
    warnings: [text.startsWith('\ufeff-----') && mark],
  };
}

function corrupt(origin: string, flaws: string[], effect = ''): Fault {
  const problem = `${origin} has ${plural(flaws.length, 'corrupt certificate')}${effect}: ${listed(flaws, 3)}`;
  return fault('ca-invalid', [problem], { variant: 'corrupt' });
}

/** Matched against the file's bytes. */
const NOT_PEM: [RegExp, string][] = [
  [/^\s*$/, 'is empty'],
  [/^0\x82/, 'is in binary DER form, not PEM'],
  [/^(\xff\xfe|\xfe\xff)/, 'is in UTF-16, which no client reads'],
  [/----------BEGIN/, 'has two certificates with no line break between them'],
  [/-----BEGIN CERTIFICATE-----(\\n| \S)/, 'has lost its line breaks'],
  [/^[ \t]+-----BEGIN CERTIFICATE/m, 'is indented, which PEM does not allow'],
  [/^\xef\xbb\xbf-----BEGIN CERT/, 'starts with a byte-order mark, which hides its certificate from Go'],
  [/-----BEGIN CERTIFICATE-----/, 'holds a certificate that is cut short or damaged'],
  [/PRIVATE KEY-----/, 'holds a private key, not a certificate'],
];

/** Says what a file holds in place of a certificate. */
function notPem(bytes: Buffer, origin: string): Fault {
  const text = bytes.toString('latin1');
  if (decodeBase64(text.trim())?.includes('-----BEGIN'))
    return fault('ca-invalid', [`${origin} holds base64 that decodes to PEM`], { variant: 'base64' });
  const problem = NOT_PEM.find(([pattern]) => pattern.test(text))?.[1] ?? 'holds no PEM certificate';
  return fault('ca-invalid', [`${origin} ${problem}`]);
}
