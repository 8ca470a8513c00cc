import { type Fault, fault, isFault } from '../../../diagnosis/fault.ts';
import { decodeBase64 } from '../../../lib/decode.ts';
import { shown } from '../../../lib/shown.ts';
import { plainHttp } from '../fallback.ts';
import { parseProxy } from '../proxy.ts';
import {
  hasCredentials,
  invalidConfig,
  type Material,
  type Plugin,
  parseServer,
  type Server,
  shownServer,
  type Target,
} from '../target.ts';
import { findEntry, type Kubeconfig, missingEntry } from './load.ts';
import type { Cluster, User } from './schema.ts';

/** A cluster and a user, after a client has laid its own settings over them. */
export interface Selection extends Pick<Target, 'source' | 'origin' | 'namespace' | 'suspect'> {
  cluster: Cluster;
  user: User;
  /** Where a field came from, if not from the kubeconfig. */
  origins?: Partial<Record<keyof Cluster | keyof User, string>>;
}

type PemField = 'certificate-authority' | 'client-certificate' | 'client-key';

/** A control character, or half of a surrogate pair. */
const UNFIT_FOR_HEADER = /[\p{Cc}\p{Cs}]/u;

export const DATA_FIELDS = [
  'certificate-authority-data',
  'client-certificate-data',
  'client-key-data',
] as const;

/** Looks up a user. Clients go on without credentials if it is missing, so that is only noted as a suspect. */
export function selectUser(
  config: Kubeconfig,
  name: string | null | undefined,
): Pick<Selection, 'user' | 'suspect'> {
  const user = findEntry(config.users, name);
  if (user) return { user: user.value };
  if (!name) return { user: {} };
  return { user: {}, suspect: { fault: missingEntry(config, 'user', name), explains: 'reply' } };
}

/** Gives the fault for the first `-data` field of an entry that is not base64. */
export function undecodable(entry: Cluster & User, where: string): Fault | undefined {
  const field = DATA_FIELDS.find((key) => entry[key] && !decodeBase64(entry[key]));
  if (!field) return undefined;
  const what = entry[field]?.includes('-----BEGIN') ? 'PEM that was never encoded' : 'not valid base64';
  return invalidConfig(`${field} in ${where} is ${what}`, { variant: 'not-base64' });
}

/** Turns a cluster and a user into a target. Over plain HTTP, it has no credentials and no TLS settings. */
export function toTarget(selection: Selection, defaultScheme: Server['scheme']): Target | Fault {
  const { cluster, user, origin } = selection;
  const target = withoutCredentials(selection, defaultScheme);
  if (isFault(target)) return target;
  const secured = undecodable({ ...cluster, ...user }, origin) ?? tlsAndCredentials(selection);
  if (isFault(secured)) return secured;
  if (target.server.scheme === 'https') return { ...target, ...secured };
  if (!hasCredentials(secured)) return target;
  return { ...target, suspect: { fault: plainHttp(target), explains: 'reply' } };
}

/** Builds the part of a target that also holds over plain HTTP: the server, the proxy and the user to act as. */
function withoutCredentials(selection: Selection, defaultScheme: Server['scheme']): Target | Fault {
  const { cluster, user, source, origin, namespace, suspect, origins } = selection;
  if (!cluster.server) return invalidConfig(`the server in ${origin} is not set`);
  const server = parseServer(cluster.server, defaultScheme);
  if (!server)
    return invalidConfig(
      `the server in ${origin} "${shownServer(cluster.server)}" is not a URL or a host and port`,
    );
  const target: Target = { server, source, origin, namespace, suspect };
  if (cluster['proxy-url']) {
    const proxy = parseProxy(cluster['proxy-url']);
    if (!proxy) return invalidConfig(`proxy-url in ${origin} is not a URL`);
    target.proxy = { ...proxy, origin: origins?.['proxy-url'] ?? 'proxy-url' };
  }
  const { as, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra } = user;
  const headerText = [as, uid, groups, Object.entries(extra ?? {})].join();
  if (UNFIT_FOR_HEADER.test(headerText))
    return invalidConfig(`the user to act as in ${origin} has a character that no header can carry`);
  if (as) target.impersonate = { user: as, uid, groups, extra };
  return target;
}

/** Reads the TLS settings and the credentials. A token beats a password, and a plugin is the last resort. */
function tlsAndCredentials(selection: Selection): Partial<Target> | Fault {
  const { cluster, user } = selection;
  const provider = user['auth-provider'];
  if (provider && provider.name !== 'oidc') {
    const problem = `the user has auth-provider "${shown(provider.name ?? '')}", which Kubernetes 1.26 removed in favour of plugins`;
    return fault('credential-plugin-failed', [problem], { variant: 'api-version' });
  }
  const token = tokenOf(selection);
  const login = { username: user.username ?? '', password: user.password ?? '' };
  const basic = !token && (login.username || login.password) ? login : undefined;
  const cert = pemOf(selection, 'client-certificate');
  const key = pemOf(selection, 'client-key');
  const certificate = cert && key && { cert, key };
  return {
    ca: pemOf(selection, 'certificate-authority'),
    insecure: cluster['insecure-skip-tls-verify'] ?? false,
    serverName: cluster['tls-server-name'] || undefined,
    token,
    basic,
    certificate,
    plugin: token || basic || certificate ? undefined : plugin(cluster, user),
  };
}

/** Gives a user's token from its file, else from the `token` field, else from the oidc provider. */
function tokenOf({ user, origins }: Selection): Material | undefined {
  if (user.tokenFile) return { file: user.tokenFile };
  const data = user.token || user['auth-provider']?.config?.['id-token'];
  return typeof data === 'string' ? { data, origin: origins?.token ?? "the kubeconfig's token" } : undefined;
}

/** Gives a certificate or a key from its `-data` field, or else from the field that names its file. */
function pemOf({ cluster, user, origins }: Selection, field: PemField): Material | undefined {
  const entry = { ...cluster, ...user };
  const [file, data] = [entry[field], entry[`${field}-data`]];
  const origin = origins?.[`${field}-data`] ?? `the kubeconfig's ${field}-data`;
  if (data) return { data: Buffer.from(data, 'base64').toString(), origin };
  return file ? { file } : undefined;
}

/** Describes a user's exec plugin, with the cluster's details if it asks for them. */
function plugin({ extensions, ...cluster }: Cluster, { exec }: User): Plugin | undefined {
  if (!exec) return undefined;
  const config = extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension;
  return {
    command: exec.command ?? '',
    args: exec.args ?? [],
    env: (exec.env ?? []).map(({ name, value }) => ({ name, value: value ?? '' })),
    apiVersion: exec.apiVersion ?? '',
    installHint: exec.installHint ?? undefined,
    interactiveMode: exec.interactiveMode ?? undefined,
    cluster: exec.provideClusterInfo ? { ...cluster, config } : undefined,
  };
}
