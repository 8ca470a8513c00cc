import { passed } from '../checks/outcome.ts';
import { DEFAULT_MOUNT } from '../clients/service-account.ts';
import { Chain } from '../pass/chain.ts';
import { podNamespace } from '../pass/facts.ts';
import type { Pass } from '../pass/pass.ts';
import { runPass } from '../pass/run.ts';
import { Attempt } from '../probe/attempt.ts';
import { Session } from '../probe/session.ts';
import { buildReport } from '../report/build.ts';
import type { Report } from '../report/schema.ts';
import type { Requirement } from '../rights/requirement.ts';
import { UsageError } from '../settings/usage-error.ts';
import { MINUTE } from '../text/time.ts';
import { usernameOf } from './bindings.ts';
import { examine } from './examine.ts';
import { findWorkload, type Reference } from './find-workload.ts';
import { checkGate } from './gate-message.ts';
import type { InspectSettings } from './options.ts';
import { checkRightsInCluster } from './rights.ts';

const LOOKUPS_LIMIT_MS = 2 * MINUTE;

export async function inspectCluster(
  reference: Reference,
  settings: InspectSettings,
  requirements: Requirement[],
): Promise<Report> {
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
  if (major < 22 || (major === 22 && minor < 19)) {
    throw new UsageError(
      `inspect KIND/NAME needs Node 22.19 or later, for @kubernetes/client-node; this is ${process.version}`,
    );
  }
  const { requestTimeout, port, container } = settings;
  const { report, pass } = await connectAsOperator(settings);
  // If the operator cannot use the apiserver either, that is the finding.
  if (report.cause || !pass?.connection || !pass.view) return report;

  const { connection } = pass;
  const attempt = new Attempt(requestTimeout, LOOKUPS_LIMIT_MS);
  const newSession = (): Session => new Session(connection, attempt);
  const source = (await import('./cluster-source.ts')).clusterSource(newSession);
  const inPod =
    pass.target?.source === 'in-cluster' ? podNamespace(pass.view, DEFAULT_MOUNT, undefined) : undefined;
  const namespace = pass.target?.namespace ?? inPod ?? 'default';
  const { workload, detail } = await findWorkload(source, reference, namespace);
  const live = workload.manifest.kind === 'Pod';

  const chain = new Chain<string>([]);
  chain.record('workload', passed(detail), 0);
  const subject = await examine(chain, workload, {
    source,
    namespace,
    container,
    live,
    more: {
      rights: requirements.length > 0 && ((about) => checkRightsInCluster(about, requirements, newSession())),
      gate: live && checkGate,
      'port-forward':
        port !== undefined &&
        (async (about) =>
          (await import('./port-forward.ts')).checkPortForward(about, port, newSession(), requestTimeout)),
    },
  });
  return buildReport({
    ...chain.draft,
    target: report.target,
    username: usernameOf(subject),
    secrets: pass.chain.draft.secrets,
  });
}

/** A pass by kubectl's rules, so that the kubeconfig means here what it means there. */
async function connectAsOperator(
  settings: InspectSettings,
): Promise<{ report: Report; pass: Pass | undefined }> {
  const args = (['namespace', 'context', 'kubeconfig'] as const).flatMap((flag) =>
    settings[flag] ? [`--${flag}=${settings[flag]}`] : [],
  );
  let pass: Pass | undefined;
  const report = await runPass(
    {
      client: 'kubectl',
      args,
      mount: DEFAULT_MOUNT,
      phaseMs: settings.requestTimeout,
      requirements: [],
      process: undefined,
    },
    {
      conclude: async (concluded) => {
        pass = concluded;
      },
    },
  );
  const steps = ['This is your own connection, not the pod: the pod was not reached', ...report.steps];
  return { report: { ...report, steps }, pass };
}
