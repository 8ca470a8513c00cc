// kubectl's file of preferences. From 1.35 on, it says which credential plugins may run.

import { join, normalize, resolve } from 'node:path';
import * as z from 'zod/mini';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import type { View } from '../../kube/view/view.ts';
import { decodeText, describeMismatch } from '../../lib/decode.ts';
import { messageOf } from '../../lib/printable.ts';
import { shown, shownPath } from '../../lib/shown.ts';
import { splitDocuments, withLineFeeds } from '../../lib/yaml/read.ts';
import { parseTree } from '../../lib/yaml/tree.ts';
import { invalidConfig } from '../clients/target.ts';

const KUBERC_LIMIT = 1 << 20;

const text = z.nullish(z.string());
const preferenceSchema = z.looseObject({
  apiVersion: z.enum(['kubectl.config.k8s.io/v1beta1', 'kubectl.config.k8s.io/v1alpha1']),
  kind: z.literal('Preference'),
  credentialPluginPolicy: text,
  // 1.36 renamed `name` to `command`.
  credentialPluginAllowlist: z.nullish(z.array(z.nullable(z.object({ name: text, command: text })))),
});

type Preference = z.infer<typeof preferenceSchema>;
type AllowlistEntry = NonNullable<Preference['credentialPluginAllowlist']>[number];

interface Question {
  /** The value of --kuberc. */
  flag: string | undefined;
  command: string;
  /** Whether an entry of the allowlist names the same program. */
  isSame(entry: string): boolean;
  warn(text: string): void;
}

/** Reads the kuberc as kubectl does, and says why kubectl would not run a plugin, if it would not. */
export function kubercRefusal(view: View, question: Question): Fault | undefined {
  const { flag, warn } = question;
  const { KUBERC, KUBECTL_KUBERC, HOME = '' } = view.env;
  const named = flag || KUBERC;
  const path = resolve(view.cwd, named || join(HOME, '.kube/kuberc'));
  const file = shownPath(named || path);
  const invalid = (problem: string): Fault => invalidConfig(problem, { variant: 'kuberc', facts: { file } });
  const isTurnedOff = KUBERC === 'off' || KUBECTL_KUBERC?.toLowerCase() === 'false';
  if (isTurnedOff && flag)
    return invalid('--kuberc is given, but KUBERC or KUBECTL_KUBERC turns the file off');
  if (isTurnedOff) return undefined;
  if (!named && !view.kind(path)) return undefined;

  const read = view.read(path, KUBERC_LIMIT);
  const { preference, problem } =
    'bytes' in read
      ? firstPreference(decodeText(read.bytes))
      : { preference: undefined, problem: read.reason };
  if (preference) return policyRefusal(preference, file, question);
  if (!problem) return undefined;
  // kubectl goes on without a broken default file. But a file that only kubereach cannot read may hold a policy.
  const mayHoldPolicy = 'problem' in read && read.problem === 'other';
  if (named || mayHoldPolicy) return invalid(`the kuberc ${file} ${problem}`);
  warn(`the kuberc ${file} ${problem}; like kubectl, kubereach goes on without it`);
  return undefined;
}

/** Whether a kuberc's version has a plugin policy. v1alpha1 has none. */
function supportsPolicy({ apiVersion }: Preference): boolean {
  return apiVersion.endsWith('/v1beta1');
}

/** Finds a key that is about plugins but that kubectl ignores, because it is misspelt or the version is too old. */
function ignoredPluginKey(preference: Preference): string | undefined {
  const isRead = (key: string): boolean => supportsPolicy(preference) && key in preferenceSchema.shape;
  return Object.keys(preference).find((key) => /plugin/i.test(key) && !isRead(key));
}

/** Applies a kuberc's plugin policy, and warns of a key that kubectl ignores. */
function policyRefusal(preference: Preference, file: string, question: Question): Fault | undefined {
  const { command, isSame, warn } = question;
  const { apiVersion, credentialPluginPolicy: policy, credentialPluginAllowlist: entries } = preference;
  const ignored = ignoredPluginKey(preference);
  if (ignored) warn(`the kuberc ${file} has ${shown(ignored)}, which kubectl ignores in ${apiVersion}`);
  if (!supportsPolicy(preference)) return undefined;
  const problem = misconfiguration(preference);
  if (problem) return invalidConfig(`in ${file}, ${problem}`, { variant: 'kuberc', facts: { file } });
  if (!policy || policy === 'AllowAll') return undefined;
  if (entries?.some((entry) => isSame(programOf(entry)))) return undefined;
  const why = entries
    ? 'is not in the credentialPluginAllowlist of'
    : 'is denied by the credentialPluginPolicy DenyAll in';
  return fault('credential-plugin-failed', [`${command} ${why} ${file}, so it was not run`], {
    variant: 'not-allowed',
    facts: { name: command, file },
  });
}

/** Gives the first document that is a valid Preference, as kubectl does. If all are invalid, gives the reason. */
function firstPreference(saved: string): { preference?: Preference; problem?: string } {
  const content = withLineFeeds(saved);
  let problem: string | undefined;
  for (const { start, end, firstLine } of splitDocuments(content)) {
    try {
      const document = parseTree(content.slice(start, end), firstLine);
      const { data, error } = z.safeParse(preferenceSchema, document?.value);
      if (data) return { preference: data };
      if (document) problem ??= describeMismatch(error);
    } catch (error) {
      problem ??= messageOf(error);
    }
  }
  return problem ? { problem: `holds no valid Preference: ${problem}` } : {};
}

/** Says why kubectl would reject a plugin policy as invalid, if it would. */
function misconfiguration(preference: Preference): string | undefined {
  const { credentialPluginPolicy: policy, credentialPluginAllowlist: entries } = preference;
  if (policy && !['AllowAll', 'DenyAll', 'Allowlist'].includes(policy))
    return `credentialPluginPolicy is "${shown(policy)}", not AllowAll, DenyAll or Allowlist`;
  if (policy !== 'Allowlist')
    return entries ? 'there is a credentialPluginAllowlist, but the policy is not Allowlist' : undefined;
  if (!entries?.length) return 'the policy is Allowlist, but credentialPluginAllowlist is missing or empty';
  const index = entries.findIndex((entry) => !isValidEntry(entry));
  return index < 0 ? undefined : `entry ${index + 1} of the allowlist does not give one name or clean path`;
}

function isValidEntry(entry: AllowlistEntry): boolean {
  const program = programOf(entry);
  const isCleanPath = normalize(program).replace(/(?<=.)\/$/, '') === program; // No `..`, `//` or final slash.
  const hasTwoNames = entry?.name && entry.name !== program;
  return isCleanPath && !hasTwoNames;
}

function programOf(entry: AllowlistEntry): string {
  return entry?.command || entry?.name || '';
}
