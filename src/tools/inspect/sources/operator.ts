import type { X509Certificate } from 'node:crypto';
import { DEFAULT_MOUNT } from '../../../agent/clients/service-account.ts';
import { secretsOf } from '../../../agent/credentials/secrets.ts';
import { podNamespace } from '../../../agent/facts.ts';
import { NO_HISTORY, newRun, remember, reportOf, runOnce } from '../../../agent/run.ts';
import type { RunSettings } from '../../../agent/settings.ts';
import type { Report } from '../../../diagnosis/schema.ts';
import type { SessionSettings } from '../../../kube/api/session.ts';
import { SECOND, sleep } from '../../../lib/time.ts';

const TRIES = 4;

interface Flags {
  namespace?: string;
  context?: string;
  kubeconfig?: string;
  kuberc?: string;
  requestTimeout: number;
}

/** The way to the apiserver of whoever runs inspect. */
export interface Operator {
  connection: SessionSettings;
  /** The namespace that kubectl would use. */
  namespace: string;
  target: Report['target'];
  secrets: string[];
  served: X509Certificate[];
}

/** A pass by kubectl's rules, so that the kubeconfig means here what it means there. */
export async function connectAsOperator(flags: Flags): Promise<Operator | { failure: Report }> {
  const args = (['namespace', 'context', 'kubeconfig', 'kuberc'] as const).flatMap((flag) =>
    flags[flag] ? [`--${flag}=${flags[flag]}`] : [],
  );
  const settings: RunSettings = {
    role: 'operator',
    client: 'kubectl',
    args,
    mount: DEFAULT_MOUNT,
    stepMs: flags.requestTimeout,
    requirements: [],
  };
  let result = await runOnce(newRun(settings));
  // A busy apiserver turns some requests away, and those that follow are tried again too.
  for (
    let tries = 1;
    tries < TRIES && /^(throttled|connection-reset)$/.test(result.cause?.code ?? '');
    tries++
  ) {
    await sleep(SECOND);
    result = await runOnce(newRun(settings, remember(NO_HISTORY, result)));
  }
  const report = reportOf(result, settings);
  const { seen } = result;
  if (report.cause || !seen.connection) {
    const steps = ['This is your own connection, not the pod: the pod was not reached', ...report.steps];
    return { failure: { ...report, steps } };
  }
  const inPod = seen.target?.source === 'in-cluster' ? podNamespace(seen, DEFAULT_MOUNT) : undefined;
  const namespace = seen.target?.namespace ?? inPod ?? 'default';
  return {
    connection: seen.connection,
    namespace,
    target: report.target,
    secrets: secretsOf(seen),
    served: seen.handshake?.chain ?? [],
  };
}
