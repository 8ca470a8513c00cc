import { randomBytes } from 'node:crypto';
import { basename } from 'node:path';
import type * as z from 'zod/mini';
import { CATALOGUE } from '../../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../../diagnosis/catalogue/cause.ts';
import { type Fault, fault } from '../../../diagnosis/fault.ts';
import { type FixStep, snippet } from '../../../diagnosis/fix.ts';
import { adviceFor } from '../../../diagnosis/report.ts';
import { reportSchema } from '../../../diagnosis/schema.ts';
import { isSuccess, statusMessage } from '../../../kube/api/reply.ts';
import { manifestOf, valueAt } from '../../../kube/manifests.ts';
import { decodeJson } from '../../../lib/decode.ts';
import { UsageError } from '../../../lib/errors.ts';
import { MINUTE, monotonicMs, SECOND, sleep, span } from '../../../lib/time.ts';
import { mirrorMounts } from '../../inject/mirror.ts';
import { mirrorVariables } from '../../inject/variables.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import { allContainers, type Container } from '../../manifests/workload.ts';
import { showProgress } from '../collect/progress.ts';
import type { Unknown } from '../sources/source.ts';
import { fetchLog, stampedLines } from './logs/fetch.ts';
import { knownFault } from './logs/told.ts';
import type { Verdict } from './logs/verdict.ts';
import { hasEnded, statusOf, uptimeMs } from './pod-status.ts';
import type { Cluster, Subject } from './subject.ts';

/** For an ephemeral container to be pulled and started. Its run has three request timeouts more. */
const START_LIMIT_MS = MINUTE;
/** A container that has been restarted, and has run for less than this, may be gone before it is read. */
const STEADY_MS = 30 * SECOND;

const POD_LIMIT = 8 << 20;

type Printed = z.infer<typeof reportSchema>;

/** Where an ephemeral container stands: in the workload's process, or else with a copy of its variables and mounts. */
interface Stance {
  process: string | undefined;
  runAsUser?: number;
  runAsGroup?: number;
}

/** Runs the checks in the pod, as the container that logged the latest error. */
export async function runInside(subject: Subject): Promise<Verdict | Unknown> {
  const { cluster, status, workload, settings, logged, sidecar } = subject;
  if (
    sidecar &&
    'since' in sidecar &&
    status?.containers.some(({ name, state }) => name === sidecar.container && state?.running)
  )
    return sidecar;
  if (!settings.image)
    throw new UsageError("--inside needs kubereach's image: give --image, or set KUBEREACH_IMAGE");
  if (!cluster || !status || hasEnded(status) || !workload.spec.nodeName)
    return { unknown: '--inside needs a pod that is on a node and has not ended' };
  const refused = logged?.unread.find(({ access }) => access);
  if (refused) return { ...refused, unknown: `${refused.unknown}, so nothing was attached` };

  const latest = logged?.errors.at(-1);
  const container =
    allContainers(workload.spec).find(({ name }) => name === latest?.container.name) ?? subject.container;
  const client =
    logged?.errors.findLast((error) => error.client)?.client ??
    kubeconfigOf(container)?.client ??
    'in-cluster';
  const own = status.containers.find(({ name }) => name === container.name);
  const isSteady = own?.state?.running && (!own.restartCount || uptimeMs(own) > STEADY_MS);
  // Where processes are shared, the first is not the container's.
  const shares = workload.spec.shareProcessNamespace || valueAt(workload.manifest.value, ['spec', 'hostPID']);
  const process = shares ? container.command?.[0] && basename(container.command[0]) : '1';
  // The kubelet's word holds the image's ids too, which the manifest does not.
  let stance: Stance = {
    process: isSteady ? process : undefined,
    runAsUser: own?.user?.linux?.uid,
    runAsGroup: own?.user?.linux?.gid,
  };

  for (const attached: string[] = []; ; ) {
    const name = `kubereach-${randomBytes(3).toString('hex')}`;
    const report = await run(cluster, subject, { name, ...ephemeral(subject, container, client, stance) });
    if ('unknown' in report) return report;
    attached.push(name);
    if (!stance.process || !report.cause?.code.startsWith('process-'))
      return verdictOf(report, attached, stance.process ? undefined : container);
    // Only the image may have named the user. The kernel shows it to anyone, and the report has it.
    const { uid, gid } = knownFault(report.cause)?.facts ?? {};
    stance =
      uid &&
      gid &&
      attached.length === 1 &&
      (Number(uid) !== stance.runAsUser || Number(gid) !== stance.runAsGroup)
        ? { process, runAsUser: Number(uid), runAsGroup: Number(gid) }
        : { ...stance, process: undefined };
  }
}

function ephemeral(
  { workload, settings }: Subject,
  container: Container,
  client: string,
  { process, ...ids }: Stance,
): object {
  const { manifest, spec } = workload;
  const declared = [
    valueAt(manifest.value, ['spec', 'containers']),
    valueAt(manifest.value, ['spec', 'initContainers']),
  ].flat();
  const security = valueAt(
    declared.find((one) => valueAt(one, ['name']) === container.name),
    ['securityContext'],
  );
  const anyClient = client !== 'in-cluster';
  return {
    image: settings.image,
    args: [
      'check',
      '--output=json',
      `--client=${client}`,
      `--request-timeout=${settings.requestTimeout}ms`,
      ...(process ? [`--process=${process}`] : []),
    ],
    // Admission has accepted the workload's own settings, and its process is open only to one with the same ids and capabilities.
    securityContext: { ...(security as object), privileged: undefined, ...JSON.parse(JSON.stringify(ids)) },
    ...(process
      ? { targetContainerName: container.name }
      : {
          ...mirrorVariables(container, [], anyClient),
          // An ephemeral container may not have a subPath.
          volumeMounts: mirrorMounts(container, spec, [], anyClient).filter(
            (mount) => !mount.subPath && !mount.subPathExpr,
          ),
        }),
  };
}

/** Attaches a container, waits for it to end, and reads its report. */
async function run(
  cluster: Cluster,
  { entry, namespace, workload, settings }: Subject,
  container: { name: string },
): Promise<Printed | Unknown> {
  const { name } = container;
  const path = `/api/v1/namespaces/${namespace}/pods/${workload.metadata.name}`;
  const reply = await cluster.api.send({
    method: 'PATCH',
    path: `${path}/ephemeralcontainers`,
    headers: { 'content-type': 'application/strategic-merge-patch+json' },
    body: JSON.stringify({ spec: { ephemeralContainers: [container] } }),
    limit: POD_LIMIT,
  });
  if (!isSuccess(reply)) {
    const why = 'error' in reply ? reply.error.message : (statusMessage(reply) ?? `HTTP ${reply.status}`);
    const access = /cannot patch/.test(why) ? `patch pods/ephemeralcontainers in ${namespace}` : undefined;
    return {
      unknown: access ? `you may not ${access}` : `the ephemeral container was not attached (${why})`,
      access,
    };
  }
  const failed = (why: string): Unknown => ({
    unknown: `the ephemeral container ${name}, which stays listed in the pod, ${why}`,
  });
  const limitMs = START_LIMIT_MS + 3 * settings.requestTimeout;
  for (const start = monotonicMs(); ; await sleep(SECOND / 2)) {
    showProgress(`Waiting up to ${span(limitMs)} for ${name}`);
    const pod = await cluster.api.get(path, { limit: POD_LIMIT });
    const { state } =
      (isSuccess(pod) &&
        statusOf(manifestOf(path, JSON.parse(pod.body))).ephemeral.find((one) => one.name === name)) ||
      {};
    const { reason, message } = state?.waiting ?? {};
    if (state?.terminated) break;
    if (reason && /Err|Invalid|BackOff/.test(reason))
      return failed(
        `${/Image/.test(reason) ? `cannot get its image ${settings.image}` : 'cannot start'} (${reason}: ${message})`,
      );
    if (monotonicMs() - start > limitMs) return failed(`did not end within ${span(limitMs)}`);
  }
  const log = await fetchLog(cluster, entry, { container: name });
  if ('unknown' in log) return log;
  const printed = stampedLines(log)
    .map(({ text }) => text)
    .join('\n');
  return (
    decodeJson(reportSchema, printed.slice(printed.search(/^\{$/m))) ??
    failed(`gave no report (${printed.slice(0, 200) || 'it printed nothing'})`)
  );
}

/** `unseen` is a container whose process could not be read. */
function verdictOf(report: Printed, attached: string[], unseen: Container | undefined): Verdict | Unknown {
  // The image is the operator's own choice, so what it adds to the catalogue's fix is taken over.
  const steps = (fix: string[]): FixStep[] => fix.map((step) => (/[.:]$/.test(step) ? step : snippet(step)));
  const known = (finding: Printed['warnings'][number]): Fault[] => {
    const found = knownFault(finding);
    if (!found) return [];
    const isOwn = CATALOGUE[found.code].liesIn === 'workload' || found.variant === 'no-ca';
    if (
      finding === report.cause &&
      isOwn &&
      (report.target?.source === 'flag' || found.variant === 'override')
    )
      return [
        fault('client-fault', [finding.summary, ...found.evidence], {
          basis: 'tried',
          nextStep: steps(finding.fix),
        }),
      ];
    return [
      { ...found, basis: 'tried', fix: steps(finding.fix.slice(adviceFor(found, PLACEHOLDERS).fix.length)) },
    ];
  };
  const cause = report.cause ? known(report.cause)[0] : undefined;
  if (report.cause && !cause)
    return { unknown: `the image reports ${report.cause.code}, which only a later release of inspect knows` };
  const remark = [
    unseen &&
      `The process of ${unseen.name} could not be read, so what its image sets, its arguments and its subPath mounts were not judged.`,
    `The ended ${attached.length > 1 ? 'containers' : 'container'} ${attached.join(', ')} will stay listed in the pod.`,
  ];
  return {
    container: attached.at(-1) ?? '',
    cause,
    since: Date.parse(report.checkedAt),
    identity: report.identity?.username,
    warnings: report.warnings.flatMap(known),
    remark: remark.filter(Boolean).join(' '),
  };
}
