import { type Fault, fault, isFault } from '../../../diagnosis/fault.ts';
import { shown } from '../../../lib/shown.ts';
import { type ClientInput, type Server, serverUrl, type Target } from '../target.ts';
import { findEntry, type Kubeconfig, missingEntry } from './load.ts';
import type { User } from './schema.ts';
import { type Selection, selectUser, toTarget } from './to-target.ts';

export interface RecognizedError {
  /** How this library's reading of the chosen cluster and user departs from the format's. */
  adjust?(selection: Selection): Selection;
  defaultScheme?(server: string): Server['scheme'];
}

/** The target of a kubeconfig's current context, for the libraries outside Go. */
export function currentTarget(
  input: ClientInput,
  config: Kubeconfig | Fault,
  reading: RecognizedError = {},
): Target | Fault {
  const selection = isFault(config) ? config : selectCurrent(config, input);
  if (isFault(selection)) return selection;
  const scheme = reading.defaultScheme?.(selection.cluster.server ?? '') ?? 'http';
  const target = toTarget(reading.adjust?.(selection) ?? selection, scheme);
  if (!isFault(target)) input.step(`server ${serverUrl(target.server)}, from ${target.origin}`);
  return target;
}

export function withoutProxyUrl(selection: Selection): Selection {
  return { ...selection, cluster: { ...selection.cluster, 'proxy-url': undefined } };
}

/** The token that an auth-provider has left in the kubeconfig. The libraries outside Go still take it. */
export function storedToken(user: User): string | undefined {
  const { 'id-token': id, 'access-token': access } = user['auth-provider']?.config ?? {};
  return [id, access].find((token) => typeof token === 'string');
}

/** Python and JavaScript take any provider's stored token, and prefer a plugin to a password. */
export function lenientUser(user: User): User {
  const basic = user.exec ? { username: undefined, password: undefined } : {};
  return { ...user, ...basic, ...(storedToken(user) && { 'auth-provider': undefined }) };
}

/** The current context, for the clients that insist on one. */
export function selectCurrent(config: Kubeconfig, { step }: ClientInput): Selection | Fault {
  if (!config.currentContext) {
    return fault('client-config-invalid', [`${config.files.join(', ')} sets no current-context`], {
      variant: 'missing-entry',
    });
  }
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
