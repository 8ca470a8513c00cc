import { accessSync, constants } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { isatty } from 'node:tty';
import * as z from 'zod/mini';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import type { Attempt } from '../../kube/net/attempt.ts';
import type { View } from '../../kube/view/view.ts';
import { printable } from '../../lib/printable.ts';
import { REDACTED } from '../../lib/redact.ts';
import { shown, shownPath } from '../../lib/shown.ts';
import { parseYaml } from '../../lib/yaml/read.ts';
import { hasServiceVariables } from '../clients/service-account.ts';
import type { Plugin, Target } from '../clients/target.ts';
import type { RunSettings } from '../settings.ts';
import { startPlugin } from './exec.ts';
import { kubercRefusal } from './kuberc.ts';

const PROGRAM = /^[a-z][a-z\d._-]{0,39}$/;

const text = z.nullish(z.string());
const credentialSchema = z.object({
  apiVersion: text,
  status: z.object({
    token: text,
    clientCertificateData: text,
    clientKeyData: text,
    expirationTimestamp: text,
  }),
});

type Issued = Pick<Target, 'token' | 'certificate'> & { expiresAt: number };

/** One command may make several passes, but nobody should have to log in, or to decline, twice. */
let lastLogin: { plugin: string; outcome: Issued | Fault } | undefined;

/** What a credential plugin hands out. Another container's plugin is never run, and gives nothing. */
export async function pluginCredentials(
  plugin: Plugin,
  view: View,
  attempt: Attempt,
  role: RunSettings['role'],
): Promise<Issued | Fault | undefined> {
  const path = lookPath(plugin.command, view);
  if (!path) {
    // In a pod, the gate and the sidecar have an image of their own, which says nothing of the workload's programs.
    const apart = ['init', 'sidecar'].includes(role) && !view.process && hasServiceVariables(view.env);
    const missing = absent(plugin);
    return apart && missing.variant === 'absent' ? undefined : missing;
  }
  if (view.process) return undefined;
  const attended = role === 'operator' || (role === 'once' && (isatty(0) || isatty(2)));
  const key = JSON.stringify(plugin);
  if (
    lastLogin?.plugin === key &&
    (isFault(lastLogin.outcome) || !(lastLogin.outcome.expiresAt < Date.now()))
  )
    return lastLogin.outcome;

  const refusal =
    plugin.kuberc &&
    kubercRefusal(view, {
      ...plugin.kuberc,
      command: plugin.command,
      isSame: (entry) => lookPath(entry, view) === path,
      // The gate's and the sidecar's logs hold only JSON.
      warn: (warning) =>
        (attended || role === 'once') && process.stderr.write(`kubereach: ${printable(warning)}\n`),
    });
  const outcome = refusal ?? (await run(plugin, path, attended, view, attempt));
  if (attended) lastLogin = { plugin: key, outcome };
  return outcome;
}

/** As in Go, by our own PATH and not the plugin's, and never in the working directory. */
function lookPath(command: string, view: View): string | undefined {
  const folders = (view.env.PATH ?? '').split(':').filter((folder) => isAbsolute(folder));
  const places = command.includes('/') ? [command] : folders.map((folder) => join(folder, command));
  const files = places.filter((path) => view.kind(path) === 'file');
  return files.find(isExecutable) ?? files[0];
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

function absent({ command, installHint }: Plugin): Fault {
  // A whole command line may stand here, with a secret among its arguments.
  const [program = '', ...rest] = command.trim().split(/\s+/);
  const isPath = command.includes('/');
  const name = isPath ? shownPath(program) : PROGRAM.test(program) ? shown(program) : REDACTED;
  const evidence =
    rest.length > 0
      ? [`the plugin's command has spaces after ${name}, but arguments belong in args`]
      : [`${name} ${isPath ? 'does not exist' : 'is not on PATH'}`, installHint?.replace(/\s+/g, ' ').trim()];
  return fault('credential-plugin-failed', evidence, {
    variant: rest.length > 0 ? undefined : 'absent',
    facts: { name },
  });
}

async function run(
  { command, args, env: own, apiVersion, interactiveMode, cluster }: Plugin,
  path: string,
  attended: boolean,
  view: View,
  attempt: Attempt,
): Promise<Issued | Fault> {
  const failure = (problem: string, more?: string | false, variant?: 'api-version'): Fault =>
    fault('credential-plugin-failed', [`${command} ${problem}`, more], { variant, facts: { name: command } });
  const interactive = attended && interactiveMode !== 'Never' && isatty(0);
  if (interactiveMode === 'Always' && !interactive)
    return failure('needs a terminal (interactiveMode: Always)');
  const env = {
    ...view.env,
    ...Object.fromEntries(own.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({
      apiVersion,
      kind: 'ExecCredential',
      spec: { interactive, cluster },
    }),
  };

  const launch = { path, args, env, attended, interactive };
  const result = await attempt[attended ? 'unhurried' : 'step']<{ output: string }>((settle) =>
    startPlugin(launch, settle),
  );
  if ('error' in result) {
    const slow =
      'If it is only slow, raise --request-timeout. If it waits for a login, run check at a terminal.';
    return failure(`failed: ${result.error.message}`, result.error.code === 'TIMEOUT' && slow);
  }
  const credential = parseCredential(result.output);
  if (!credential) return failure('did not print an ExecCredential');
  if (credential.apiVersion !== apiVersion) {
    const answered = shown(credential.apiVersion ?? 'no version');
    return failure(
      `answered as ${answered}, but the kubeconfig asks for ${apiVersion}`,
      false,
      'api-version',
    );
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = credential.status;
  if (!token && !(cert && key)) return failure('gave neither a token nor a certificate with its key');
  const origin = `the output of ${command}`;
  return {
    token: token ? { data: token, origin } : undefined,
    certificate: cert && key ? { cert: { data: cert, origin }, key: { data: key, origin } } : undefined,
    expiresAt: Date.parse(expirationTimestamp ?? '') || Number.POSITIVE_INFINITY,
  };
}

/** client-go takes YAML as well as JSON. */
function parseCredential(output: string): z.infer<typeof credentialSchema> | undefined {
  try {
    return z.safeParse(credentialSchema, parseYaml(output)[0]?.value).data;
  } catch {
    return undefined;
  }
}
