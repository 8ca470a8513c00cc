import type { Fault } from '../../../diagnosis/fault.ts';
import { shown } from '../../../lib/shown.ts';
import { findEntry, type Kubeconfig, missingEntry, repeatedEntry } from '../kubeconfig/load.ts';
import type { Cluster, User } from '../kubeconfig/schema.ts';
import { type Selection, selectUser, undecodable } from '../kubeconfig/to-target.ts';
import type { ClientInput } from '../target.ts';

/** What flags or variables lay over the kubeconfig. */
export interface Overrides {
  context?: string;
  clusterName?: string;
  userName?: string;
  namespace?: string;
  cluster?: Cluster;
  /** What the kubeconfig's cluster is laid over. */
  clusterDefaults?: Cluster;
  user?: User;
  origins?: Selection['origins'];
  /** Settings that change the configuration without bearing on the connection, such as a timeout. */
  others?: string[];
}

/** Chooses a context as client-go does, and lays the overrides over its cluster and user. */
export function select(config: Kubeconfig, overrides: Overrides, { step }: ClientInput): Selection | Fault {
  const error = loadError(config);
  if (error) return error;

  const contextName = overrides.context ?? config.currentContext;
  const context = findEntry(config.contexts, contextName);
  if (contextName && !context) return missingEntry(config, 'context', contextName);
  const clusterName = overrides.clusterName ?? context?.value.cluster;
  const userName = overrides.userName ?? context?.value.user;
  const cluster = findEntry(config.clusters, clusterName);
  if (overrides.clusterName && !cluster) return missingEntry(config, 'cluster', overrides.clusterName);
  const { user, suspect: missingUser } = selectUser(config, userName);
  if (overrides.userName && missingUser) return missingUser.fault;

  if (cluster)
    step(`context "${contextName ?? ''}": cluster "${cluster.name}", user "${shown(userName ?? '')}"`);
  else if (context)
    step(
      `context "${contextName}" names the missing cluster "${shown(clusterName ?? '')}": taken as no configuration`,
    );
  else if (config.files.length > 0) step('no current-context: taken as no configuration');

  const fileCluster = { ...overrides.clusterDefaults, ...filled(cluster?.value ?? {}) };
  const origins = originsInUse(overrides);
  return {
    cluster: overlay(fileCluster, overrides.cluster ?? {}, CLUSTER_GROUPS),
    user: overlay(user, overrides.user ?? {}, USER_GROUPS),
    source: sourceOf(origins.server),
    origin: origins.server ?? cluster?.file ?? 'the settings',
    namespace: overrides.namespace ?? context?.value.namespace ?? undefined,
    origins,
    suspect: missingUser,
  };
}

/** Tells what kind of setting names the server, from the name of its override, such as `--server` or `KUBE_HOST`. */
function sourceOf(override: string | undefined): Selection['source'] {
  if (!override) return 'kubeconfig';
  return override.startsWith('-') ? 'flag' : 'environment';
}

/** Finds what makes client-go refuse a kubeconfig, even in an entry that is not used. */
function loadError(config: Kubeconfig): Fault | undefined {
  const repeated = repeatedEntry(config, 'file');
  if (repeated) return repeated;
  const entries = [...config.clusters, ...config.users];
  return entries.map(({ value, file }) => undecodable(value, file)).find(Boolean);
}

/** Gives the flag or variable behind each field that is in fact overridden. */
function originsInUse({ cluster, user, origins = {} }: Overrides): Record<string, string> {
  const given = filled({ ...cluster, ...user });
  return Object.fromEntries(Object.entries(origins).filter(([field]) => field in given));
}

/** Setting one field of a group clears the file's others. */
const CLUSTER_GROUPS: (keyof Cluster)[][] = [
  ['certificate-authority', 'certificate-authority-data', 'insecure-skip-tls-verify'],
];
const USER_GROUPS: (keyof User)[][] = [
  ['token', 'tokenFile'],
  ['client-certificate', 'client-certificate-data'],
  ['client-key', 'client-key-data'],
];

/** Lays overrides over a kubeconfig's entry, and clears the fields of the entry that they would conflict with. */
function overlay<Entry extends object>(file: Entry, overrides: Entry, groups: (keyof Entry)[][]): Entry {
  const given = filled(overrides);
  const cleared: PropertyKey[] = groups.filter((group) => group.some((field) => field in given)).flat();
  // The file's tls-server-name is meant for the file's server, not for another one.
  if ('server' in given) cleared.push('tls-server-name');
  const kept = Object.entries(filled(file)).filter(([field]) => !cleared.includes(field));
  return { ...Object.fromEntries(kept), ...given };
}

/** Drops an entry's empty fields, because Go takes an empty value for no value. */
export function filled<Entry extends object>(entry: Entry): Entry {
  const isFilled = (value: unknown): boolean => (Array.isArray(value) ? value.length > 0 : Boolean(value));
  return Object.fromEntries(Object.entries(entry).filter(([, value]) => isFilled(value))) as Entry;
}
