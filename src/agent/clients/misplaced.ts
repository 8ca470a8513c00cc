import { resolve } from 'node:path';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { snippet } from '../../diagnosis/fix.ts';
import type { View } from '../../kube/view/view.ts';
import { REDACTED } from '../../lib/redact.ts';
import { looksLikePath, shownPath } from '../../lib/shown.ts';
import {
  type Client,
  type ClientInput,
  invalidConfig,
  type Material,
  serverUrl,
  type Target,
} from './target.ts';

// Settings that take a file's path, and were given its content instead.

const KUBECONFIG_KEY = /\b(apiVersion|clusters|contexts|users|current-context)\\?"?\s*:[\s"[{\\]/;
const QUOTED_OR_BARE_BASE64 = /^[\w+/=\s"'-]+$/;

/**
 * Resolves a path that a setting gives. A value that neither exists nor looks like a path may be a pasted
 * secret, which would pass for a path once it is joined to a folder. It is replaced by a placeholder.
 */
export function locate(view: View, folder: string, path: string): string {
  const file = resolve(folder, path);
  return looksLikePath(path) || view.kind(file) ? file : REDACTED;
}

/** Gives a fault if a setting's file does not exist and its name looks like a pasted secret. */
export function notAPath(view: View, setting: string, file: string): Fault | undefined {
  const looksLikeSecret = shownPath(file) === REDACTED;
  if (!looksLikeSecret || view.kind(file)) return undefined;
  const problem = `${setting} names no file, and is not shown because it looks more like a secret than a path`;
  return invalidConfig(problem, { variant: 'content-as-path', likely: true });
}

/** Gives a fault if a token, certificate or key seems to have been pasted where its file's path belongs. */
export function pastedAsPath(view: View, setting: string, material: Material): Fault | undefined {
  return 'file' in material ? notAPath(view, setting, material.file) : undefined;
}

/** Gives a fault if a setting holds a kubeconfig's content in place of its path, as CI systems often arrange. */
export function pastedKubeconfig(setting: string, value: string): Fault | undefined {
  const isEncoded =
    QUOTED_OR_BARE_BASE64.test(value) && KUBECONFIG_KEY.test(Buffer.from(value, 'base64').toString());
  if (!isEncoded && !KUBECONFIG_KEY.test(value)) return undefined;
  const syntax = /^\W*\{/.test(value) ? 'JSON' : 'YAML';
  const problem = `${setting} holds a kubeconfig's content, as ${isEncoded ? 'base64' : syntax}, and not its path`;
  const decode = isEncoded ? ' | base64 -d' : '';
  const write = `(umask 077; printf %s "$${setting}"${decode} > /tmp/kubeconfig) && export ${setting}=/tmp/kubeconfig`;
  const isFlag = setting.startsWith('-');
  return invalidConfig(problem, { variant: 'content-as-path', fix: isFlag ? [] : [snippet(write)] });
}

/**
 * Runs a client's rules, and decides how to report a pasted kubeconfig, which many clients skip as a missing
 * file. It stays a warning if the client finds another configuration. Otherwise it is the cause of the failure.
 */
export function reportPastedKubeconfig(rules: Client, input: ClientInput): Target | Fault {
  let pasted: Fault | undefined;
  const warn = (warning: Fault): void => {
    if (warning.variant === 'content-as-path') pasted = warning;
    else input.warn(warning);
  };
  const target = rules({ ...input, warn });
  if (!pasted) return target;
  if (isFault(target)) return pasted;
  if (target.source !== 'default') {
    input.warn(pasted);
    return target;
  }
  // Only a fallback to localhost comes with a suspect. It may yet work, so the fault waits for the connection.
  if (!target.suspect) return pasted;
  const evidence = [...pasted.evidence, `So the client falls back to ${serverUrl(target.server)}.`];
  const cause = fault('client-localhost-fallback', evidence, { variant: 'content-as-path', fix: pasted.fix });
  return { ...target, suspect: { fault: cause, explains: 'connection' } };
}
