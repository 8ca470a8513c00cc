import type { X509Certificate } from 'node:crypto';
import { DEFAULT_MOUNT } from '../../../agent/clients/service-account.ts';
import { forgetLogin } from '../../../agent/credentials/plugin.ts';
import { secretsOf } from '../../../agent/credentials/secrets.ts';
import { podNamespace } from '../../../agent/facts.ts';
import { NO_HISTORY, newRun, remember, reportOf, runOnce } from '../../../agent/run.ts';
import type { RunSettings } from '../../../agent/settings.ts';
import type { Report } from '../../../diagnosis/schema.ts';
import type { SessionSettings } from '../../../kube/api/session.ts';
import { SECOND, sleep } from '../../../lib/time.ts';
import type { InspectSettings } from '../options.ts';

const MAX_TRIES = 4;
const KUBECTL_FLAGS = ['namespace', 'context', 'kubeconfig', 'kuberc'] as const;

/** How the user reaches the apiserver. */
export interface Login {
  session: SessionSettings;
  /** The namespace that kubectl would use. */
  namespace: string;
  target: Report['target'];
  secrets: string[];
  certificates: X509Certificate[];
}

/**
 * Connects as the user, by running kubereach's own checks with kubectl's rules for the kubeconfig.
 * It tries again while the apiserver is busy. If the checks fail, it returns their report.
 */
export async function logIn(flags: InspectSettings): Promise<Login | { failure: Report }> {
  const settings: RunSettings = {
    role: 'operator',
    client: 'kubectl',
    args: KUBECTL_FLAGS.filter((flag) => flags[flag]).map((flag) => `--${flag}=${flags[flag]}`),
    mount: DEFAULT_MOUNT,
    stepMs: flags.requestTimeout,
    requirements: [],
  };
  let result = await runOnce(newRun(settings));
  for (let tries = 1; tries < MAX_TRIES && isBusy(result.cause?.code); tries++) {
    await sleep(SECOND);
    result = await runOnce(newRun(settings, remember(NO_HISTORY, result)));
  }
  const report = reportOf(result, settings);
  const { seen } = result;
  if (report.cause || !seen.connection) return { failure: report };
  const runsInPod = seen.target?.source === 'in-cluster';
  const ownNamespace = runsInPod ? podNamespace(seen, DEFAULT_MOUNT) : undefined;
  return {
    session: seen.connection,
    namespace: seen.target?.namespace ?? ownNamespace ?? 'default',
    target: report.target,
    secrets: secretsOf(seen),
    certificates: seen.handshake?.chain ?? [],
  };
}

/** Logs in with new credentials from the kubeconfig or its plugin. Returns nothing if that fails. */
export async function logInAgain(flags: InspectSettings): Promise<Login | undefined> {
  forgetLogin();
  const login = await logIn(flags);
  return 'failure' in login ? undefined : login;
}

/** Whether a cause is one that a busy apiserver gives to some requests and not to the next. */
function isBusy(code: string | undefined): boolean {
  return code === 'throttled' || code === 'connection-reset';
}
