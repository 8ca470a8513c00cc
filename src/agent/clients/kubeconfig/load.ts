import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { type Fault, isFault, withEvidence } from '../../../diagnosis/fault.ts';
import type { View } from '../../../kube/view/view.ts';
import { decodeText, describeMismatch } from '../../../lib/decode.ts';
import { messageOf } from '../../../lib/printable.ts';
import { shown, shownPath } from '../../../lib/shown.ts';
import { listed } from '../../../lib/words.ts';
import { nonBreakingSpace } from '../../../lib/yaml/error.ts';
import { parseYaml } from '../../../lib/yaml/read.ts';
import { locate, notAPath, pastedKubeconfig } from '../misplaced.ts';
import { type ClientInput, invalidConfig } from '../target.ts';
import { type Cluster, type Context, type KubeconfigFile, kubeconfigSchema, type User } from './schema.ts';

const KUBECONFIG_LIMIT = 4 << 20;

/** A name of over 255 characters, or a path of over 4,095. Opening it is an error other than "not found". */
const TOO_LONG_PATH = /[^/]{256}|^.{4096}/s;

export interface Named<Value> {
  name: string;
  file: string;
  value: Value;
}

/** One file's entries or several's, in order. The first of a name is the one that counts. */
export interface Kubeconfig {
  files: string[];
  currentContext: string | undefined;
  clusters: Named<Cluster>[];
  users: Named<User>[];
  contexts: Named<Context>[];
}

export interface MergeRules {
  missing: 'skip' | 'fail';
  currentContext: 'first' | 'last';
  /** A relative tokenFile is looked for in the working directory, not beside the kubeconfig. */
  tokenFileInCwd?: boolean;
}

export function homeConfig(view: View): string {
  return join(view.env.HOME ?? '', '.kube', 'config');
}

export function expandHome(path: string, view: View): string {
  return path.replace(/^~(?=\/|$)/, () => view.env.HOME ?? '~');
}

export function splitPaths(list: string | undefined): string[] {
  return list?.split(':').filter(Boolean) ?? [];
}

/** Notes what a client does about a kubeconfig that is not there. */
export function noteMissing(
  { view, step, warn }: ClientInput,
  origin: string,
  path: string,
  outcome: string,
): void {
  const pasted = pastedKubeconfig(origin, view.env[origin] ?? path);
  if (pasted) warn(pasted);
  const problem = pasted?.evidence[0] ?? `${origin} names a missing file, ${shownPath(path)}`;
  step(`${problem}: ${outcome}`);
}

/** Reads and merges kubeconfigs. `origin` is the flag or variable that named them. */
export function loadKubeconfigs(
  input: ClientInput,
  paths: string[],
  origin: string,
  rules: MergeRules,
): Kubeconfig | Fault {
  const { view, step } = input;
  const mustExist = rules.missing === 'fail';
  const wholeSetting = view.env[origin] ?? paths.join(':');
  const pasted = paths.length > 0 ? pastedKubeconfig(origin, wholeSetting) : undefined;
  if (pasted) {
    // Clients split the pasted text at its colons. A piece too long for a file's name stops even those that skip.
    const stops = mustExist || paths.some((path) => TOO_LONG_PATH.test(path));
    noteMissing(input, origin, wholeSetting, stops ? 'an error' : 'skipped');
    return stops ? pasted : merge([], rules);
  }
  const loaded: Kubeconfig[] = [];
  for (const listedPath of paths) {
    const path = locate(view, view.cwd, listedPath);
    const config = readKubeconfig(input, path, rules);
    if (isFault(config)) {
      if (config.variant !== 'missing-file') return config;
      noteMissing(input, origin, path, mustExist ? 'an error' : 'skipped');
      if (mustExist) return notAPath(view, origin, path) ?? config;
      continue;
    }
    step(`${origin} names ${path}: loaded`);
    loaded.push(config);
  }
  return merge(loaded, rules);
}

function merge(configs: Kubeconfig[], rules: MergeRules): Kubeconfig {
  const currentContexts = configs.flatMap(({ currentContext }) => currentContext ?? []);
  return {
    files: configs.flatMap(({ files }) => files),
    currentContext: rules.currentContext === 'first' ? currentContexts[0] : currentContexts.at(-1),
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
  };
}

/** Reads and parses one kubeconfig, or says why that fails. */
function readKubeconfig({ view, step }: ClientInput, file: string, rules: MergeRules): Kubeconfig | Fault {
  const read = view.read(file, KUBECONFIG_LIMIT);
  if (!('bytes' in read)) {
    const variant = read.problem === 'missing' ? 'missing-file' : undefined;
    return invalidConfig(`the kubeconfig ${file} ${read.reason}`, { variant, facts: { file } });
  }
  const text = decodeText(read.bytes);
  // A file with a non-breaking space may well parse, and only lose the fields that the space has spoilt.
  const badSpace = nonBreakingSpace(text, 1)?.message;
  if (badSpace) step(`${file}, ${badSpace}`);
  const parsed = parseKubeconfig(text);
  if ('problem' in parsed) return invalidConfig(`${file} is not a kubeconfig: ${badSpace ?? parsed.problem}`);
  return entriesOf(parsed, file, view, rules);
}

function parseKubeconfig(text: string): KubeconfigFile | { problem: string } {
  let document: unknown;
  try {
    document = parseYaml(text)[0]?.value ?? {};
  } catch (error) {
    return { problem: messageOf(error) };
  }
  if (typeof document === 'string') return { problem: 'it is plain text; if that is base64, decode it' };
  const { data, error } = z.safeParse(kubeconfigSchema, document);
  if (!data) return { problem: describeMismatch(error) };
  if (data.kind && data.kind !== 'Config') return { problem: `its kind is ${shown(data.kind)}` };
  return data;
}

/** Lists a kubeconfig's entries. Their paths are made absolute, because they are relative to the file. */
function entriesOf(data: KubeconfigFile, file: string, view: View, rules: MergeRules): Kubeconfig {
  const named = <Value>(name: string | null | undefined, value: Value) => ({ name: name ?? '', file, value });
  const absolute = (path: string | null | undefined, folder = dirname(file)): string | undefined =>
    path ? locate(view, folder, path) : undefined;
  const resolveCluster = (cluster: Cluster): Cluster => ({
    ...cluster,
    'certificate-authority': absolute(cluster['certificate-authority']),
  });
  const resolveUser = (user: User): User => ({
    ...user,
    tokenFile: absolute(user.tokenFile, rules.tokenFileInCwd ? view.cwd : dirname(file)),
    'client-certificate': absolute(user['client-certificate']),
    'client-key': absolute(user['client-key']),
    // A command with no slash is looked up on PATH.
    exec: user.exec?.command?.includes('/')
      ? { ...user.exec, command: absolute(user.exec.command) }
      : user.exec,
  });
  return {
    files: [file],
    currentContext: data['current-context'] || undefined,
    contexts: (data.contexts ?? []).map(({ name, context }) => named(name, context ?? {})),
    clusters: (data.clusters ?? []).map(({ name, cluster }) => named(name, resolveCluster(cluster ?? {}))),
    users: (data.users ?? []).map(({ name, user }) => named(name, resolveUser(user ?? {}))),
  };
}

export function findEntry<Value>(
  entries: Named<Value>[],
  name: string | null | undefined,
): Named<Value> | undefined {
  return entries.find((entry) => entry.name === (name ?? ''));
}

export function missingEntry(config: Kubeconfig, kind: 'context' | 'cluster' | 'user', name: string): Fault {
  const names = config[`${kind}s`].map((entry) => entry.name);
  const where = config.files.length > 0 ? listed(config.files) : 'any kubeconfig: none was loaded';
  const missing = invalidConfig(`the ${kind} "${shown(name)}" is not in ${where}`, {
    variant: 'missing-entry',
  });
  return withEvidence(missing, [names.length > 0 && `The ${kind}s there are: ${listed(names)}.`]);
}

/** Finds a name that stands twice in one file, or anywhere in the merge. */
export function repeatedEntry(config: Kubeconfig, within: 'file' | 'merge'): Fault | undefined {
  for (const kind of ['cluster', 'user', 'context'] as const) {
    const seen = new Set<string>();
    for (const { name, file } of config[`${kind}s`]) {
      const key = within === 'file' ? `${file}\0${name}` : name;
      if (seen.has(key)) return invalidConfig(`${file} repeats the ${kind} name "${name}"`);
      seen.add(key);
    }
  }
  return undefined;
}
