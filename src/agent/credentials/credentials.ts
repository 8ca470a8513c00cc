import type { X509Certificate } from 'node:crypto';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import type { Outcome, Passed } from '../../diagnosis/outcome.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import { distinguishedName, parseBundle } from '../../kube/net/certificates.ts';
import { basicAuthorization, type HttpRequest } from '../../kube/net/http.ts';
import { contextFor } from '../../kube/net/tls.ts';
import type { View } from '../../kube/view/view.ts';
import { messageOf } from '../../lib/printable.ts';
import { shown, shownPath } from '../../lib/shown.ts';
import { span } from '../../lib/time.ts';
import { notAPath } from '../clients/misplaced.ts';
import { describeMaterial, type Impersonation, type Material, type Target } from '../clients/target.ts';
import type { RunSettings } from '../settings.ts';
import { readToken, type Token } from './token.ts';
import { PEM_LIMIT } from './trust.ts';

export interface ClientCertificate {
  cert: string;
  key: string;
  parsed: X509Certificate;
}

export interface Credentials {
  headers: HttpRequest['headers'];
  token?: Token;
  certificate?: ClientCertificate;
  /** They come from another container's plugin, so they are unknown to us. */
  withheld?: boolean;
}

export async function checkCredentials(
  target: Target,
  view: View,
  attempt: Attempt,
  role: RunSettings['role'],
): Promise<Outcome<Credentials>> {
  if (target.refusal) return target.refusal;
  const sources = target.plugin
    ? await (await import('./plugin.ts')).pluginCredentials(target.plugin, view, attempt, role)
    : target;
  if (sources && isFault(sources)) return sources;
  if (!sources) return withheld(target);

  const token = sources.token && readToken(sources.token, view, { trim: !target.rawToken });
  if (token && isFault(token)) return token;
  const certificate = sources.certificate && readCertificate(sources.certificate, view);
  if (certificate && isFault(certificate)) return certificate;

  const { basic, impersonate } = target;
  const headers = impersonate ? impersonationHeaders(impersonate) : {};
  if (token) headers.authorization = `Bearer ${token.value}`;
  else if (basic) headers.authorization = basicAuthorization(basic.username, basic.password);

  const kinds = [
    token && describeToken(token),
    certificate && `a client certificate for ${distinguishedName(certificate.parsed.subject)}`,
    basic && `a password for ${shown(basic.username)}`,
  ].filter(Boolean);
  const value = { headers, token, certificate };
  return {
    detail: kinds.join(', and ') || 'the client has no credentials',
    value,
    skipped: kinds.length === 0,
  };
}

/** The credentials come from a plugin in the workload's container, so the checks go on without them. */
function withheld({ plugin }: Target): Passed<Credentials> {
  const warning = fault('credential-plugin-not-run', [
    `The kubeconfig runs ${shownPath(plugin?.command ?? '')}.`,
  ]);
  const value = { headers: {}, withheld: true };
  return {
    detail: "from the workload's plugin, which is not run",
    value,
    warnings: [warning],
    skipped: true,
  };
}

function impersonationHeaders({ user, uid, groups, extra }: Impersonation): Credentials['headers'] {
  const values = Object.entries({ user: [user], uid: uid ? [uid] : [], group: groups });
  for (const [key, value] of Object.entries(extra ?? {}))
    values.push([`extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`, value]);
  return Object.fromEntries(
    values.flatMap(([name, value]) => (value?.length ? [[`impersonate-${name}`, value.map(asHeader)]] : [])),
  );
}

/** Node writes a header's characters as single bytes, where the server expects UTF-8. */
function asHeader(name: string): string {
  return Buffer.from(name).toString('latin1');
}

function describeToken({ claims, origin }: Token): string {
  if (!claims) return `an opaque token, from ${origin}`;
  const left = claims.expiresAt === undefined ? undefined : claims.expiresAt - Date.now();
  const life =
    left === undefined ? 'no expiry' : left > 0 ? `expires in ${span(left)}` : `expired ${span(left)} ago`;
  return `${claims.subject ?? 'no subject'}, ${life}`;
}

function readCertificate(sources: NonNullable<Target['certificate']>, view: View): ClientCertificate | Fault {
  const read = (material: Material, part: string): string | Fault => {
    if ('data' in material) return material.data;
    const file = view.read(material.file, PEM_LIMIT);
    return 'bytes' in file
      ? file.bytes.toString()
      : (notAPath(view, `the client ${part}'s path`, material.file) ??
          fault('client-config-invalid', [`${material.file} ${file.reason}`]));
  };
  const cert = read(sources.cert, 'certificate');
  if (typeof cert !== 'string') return cert;
  const key = read(sources.key, 'key');
  if (typeof key !== 'string') return key;
  const [parsed] = parseBundle(cert).certificates;
  if (!parsed)
    return fault('client-config-invalid', [`${describeMaterial(sources.cert)} holds no PEM certificate`]);
  try {
    contextFor({ cert, key });
  } catch (error) {
    return fault('client-config-invalid', [
      `${describeMaterial(sources.key)} is not the certificate's key`,
      messageOf(error),
    ]);
  }
  return { cert, key, parsed };
}
