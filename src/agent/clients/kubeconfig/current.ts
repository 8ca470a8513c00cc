import { type Fault, isFault } from '../../../diagnosis/fault.ts';
import { shown } from '../../../lib/shown.ts';
import { type ClientInput, invalidConfig, type Server, serverUrl, type Target } from '../target.ts';
import { findEntry, type Kubeconfig, missingEntry } from './load.ts';
import type { User } from './schema.ts';
import { type Selection, selectUser, toTarget } from './to-target.ts';

/** How a library reads a kubeconfig. */
interface Dialect {
  /** Keeps the fields of a user that the library acts on. */
  readUser?(user: User, input: ClientInput): User;
  readsProxyUrl?: boolean;
  defaultScheme?(server: string): Server['scheme'];
}

/** Gives the target of a kubeconfig's current context, as a library outside Go reads it. */
export function currentTarget(
  input: ClientInput,
  config: Kubeconfig | Fault,
  dialect: Dialect,
): Target | Fault {
  if (isFault(config)) return config;
  const selection = selectCurrent(config, input);
  if (isFault(selection)) return selection;
  const user = dialect.readUser?.(selection.user, input) ?? selection.user;
  const cluster = dialect.readsProxyUrl
    ? selection.cluster
    : { ...selection.cluster, 'proxy-url': undefined };
  const scheme = dialect.defaultScheme?.(cluster.server ?? '') ?? 'http';
  const target = toTarget({ ...selection, cluster, user }, scheme);
  if (!isFault(target)) input.step(`server ${serverUrl(target.server)}, from ${target.origin}`);
  return target;
}

/** The token that an auth-provider has left in the kubeconfig. The libraries outside Go still take it. */
export function storedToken(user: User): string | undefined {
  const { 'id-token': id, 'access-token': access } = user['auth-provider']?.config ?? {};
  return [id, access].find((token) => typeof token === 'string');
}

/** Reads a user as Python and JavaScript do: a plugin beats a password, and any provider will do if it left a token. */
export function lenientUser(written: User): User {
  const user = { ...written };
  if (user.exec) Object.assign(user, { username: undefined, password: undefined });
  // The caller takes the stored token. Left in, a provider other than oidc would be refused.
  if (storedToken(user)) user['auth-provider'] = undefined;
  return user;
}

/** Looks up the current context's cluster and user. Unlike in Go, a missing context or cluster is an error. */
export function selectCurrent(config: Kubeconfig, { step }: ClientInput): Selection | Fault {
  if (!config.currentContext)
    return invalidConfig(`${config.files.join(', ')} sets no current-context`, { variant: 'missing-entry' });
  const context = findEntry(config.contexts, config.currentContext);
  if (!context) return missingEntry(config, 'context', config.currentContext);
  const cluster = findEntry(config.clusters, context.value.cluster);
  if (!cluster) return missingEntry(config, 'cluster', context.value.cluster ?? '');
  step(`context "${context.name}": cluster "${cluster.name}", user "${shown(context.value.user ?? '')}"`);
  return {
    cluster: cluster.value,
    ...selectUser(config, context.value.user),
    source: 'kubeconfig',
    origin: cluster.file,
    namespace: context.value.namespace ?? undefined,
  };
}
