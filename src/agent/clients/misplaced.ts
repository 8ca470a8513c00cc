import { resolve } from 'node:path';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { snippet } from '../../diagnosis/fix.ts';
import type { View } from '../../kube/view/view.ts';
import { REDACTED } from '../../lib/redact.ts';
import { looksLikePath, shownPath } from '../../lib/shown.ts';
import { type Client, type ClientInput, serverUrl, type Target } from './target.ts';

// Settings that take a file's path, and were given its content instead.

const KUBECONFIG_KEY = /\b(apiVersion|clusters|contexts|users|current-context)\\?"?\s*:[\s"[{\\]/;

/**
 * The file that a setting names. Joined to a folder, a pasted secret would pass for a path, so a value that
 * names no file and does not look like a path gives way to a name that cannot be opened either.
 */
export function locate(view: View, folder: string, path: string): string {
  const file = resolve(folder, path);
  return looksLikePath(path) || view.kind(file) ? file : REDACTED;
}

/** The fault for a file that did not open, where its name cannot be shown. */
export function notAPath(view: View, setting: string, file: string): Fault | undefined {
  if (shownPath(file) !== REDACTED || view.kind(file)) return undefined;
  const evidence = [
    `${setting} names no file, and is not shown because it looks more like a secret than a path`,
  ];
  return fault('client-config-invalid', evidence, { variant: 'content-as-path', likely: true });
}

/** CI systems often put a kubeconfig itself in the variable that should name one. */
export function pastedKubeconfig(setting: string, value: string): Fault | undefined {
  const written = /^\W*\{/.test(value) ? 'JSON' : 'YAML';
  const encoded =
    /^[\w+/=\s"'-]+$/.test(value) && KUBECONFIG_KEY.test(Buffer.from(value, 'base64').toString());
  if (!encoded && !KUBECONFIG_KEY.test(value)) return undefined;
  const evidence = [
    `${setting} holds a kubeconfig's content, as ${encoded ? 'base64' : written}, and not its path`,
  ];
  const decode = encoded ? ' | base64 -d' : '';
  const write = `(umask 077; printf %s "$${setting}"${decode} > /tmp/kubeconfig) && export ${setting}=/tmp/kubeconfig`;
  return fault('client-config-invalid', evidence, {
    variant: 'content-as-path',
    fix: setting.startsWith('-') ? [] : [snippet(write)],
  });
}

/**
 * Many clients skip such a kubeconfig as a missing file, which their rules note in a warning. That is
 * all it is where they go on to another configuration. Where they find none, it is the cause.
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
  if (!target.suspect) return pasted;
  const evidence = [...pasted.evidence, `So the client falls back to ${serverUrl(target.server)}.`];
  const cause = fault('client-localhost-fallback', evidence, {
    variant: 'content-as-path',
    fix: pasted.fix,
  });
  return { ...target, suspect: { fault: cause, explains: 'connection' } };
}
