import { gatherRequirements } from '../agent/permissions/requirement.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';
import { flagName } from '../lib/options/option.ts';
import type { Invocation } from '../lib/options/parse.ts';
import { shown } from '../lib/shown.ts';
import { clearProgress } from '../tools/inspect/collect/progress.ts';
import { parseWorkloadName } from '../tools/inspect/collect/workloads.ts';
import { type InspectSettings, inspectOptions } from '../tools/inspect/options.ts';
import { type Answer, unansweredIn } from '../tools/inspect/report/answer.ts';
import { renderJsonInPieces } from '../tools/inspect/report/json.ts';
import { renderAnswer } from '../tools/inspect/report/text.ts';
import { exitCodeOf, failOn, output, wantsColour } from './print.ts';

const options = { output, failOn, ...inspectOptions };

const UNANSWERED = 3;
const CLUSTER_OPTIONS = ['context', 'kubeconfig', 'kuberc', 'requestTimeout'];

export const command: Command<typeof options> = {
  usage: '(KIND/NAME | -A | -n NAMESPACE | -l SELECTOR | -f FILE | --with FILE | --without FILE) [OPTIONS]',
  about:
    'Says which workloads cannot use the API, and why, from their manifests and their logs. It needs nothing installed in them, and changes nothing without --inside.',
  options,
  examples: [
    'kubereach inspect -A',
    'kubereach inspect pod/web-5d9c -n shop',
    'kubereach inspect deployment/web --inside --image "$IMAGE"',
    "kubereach inspect deployment/operator --require 'watch pods -A'",
    'kubereach inspect --with deny-egress.yaml',
    'kubereach inspect deployment/tiller-deploy -n kube-system --port 44134',
    'kubereach inspect -f /etc/kubernetes/manifests --host-root /',
  ],
  async run(invocation) {
    const { settings } = invocation;
    const problem = findProblem(invocation);
    if (problem) throw new UsageError(problem);
    const answer = await inspect(invocation).finally(clearProgress);
    const pieces =
      settings.output === 'json'
        ? renderJsonInPieces(answer.report)
        : [renderAnswer(answer, { colour: wantsColour(), verbose: settings.verbose })];
    for (const piece of pieces) await new Promise((written) => process.stdout.write(piece, written));
    return exitCodeFor(answer, settings.failOn);
  },
};

/** Inspects the files given with -f, or else the cluster. Each has its code loaded on demand, since client-node is slow to load. */
async function inspect({ settings, operands, given }: Invocation<typeof options>): Promise<Answer> {
  if (settings.filename.length > 0) {
    for (const name of CLUSTER_OPTIONS.filter((option) => given.has(option)))
      process.stderr.write(`kubereach: --${flagName(name)} is not used: -f asks no cluster\n`);
    const { inspectFiles } = await import('../tools/inspect/files.ts');
    return inspectFiles(settings, await gatherRequirements(settings), settings.output === 'json');
  }
  const isSweep = settings.allNamespaces || settings.namespace || settings.selector || isChange(settings);
  const name = isSweep && operands.length === 0 ? undefined : parseWorkloadName(operands);
  const { inspectCluster } = await import('../tools/inspect/cluster.ts');
  return inspectCluster(name, settings, await gatherRequirements(settings));
}

/** Chooses the exit code. An undetermined workload gives 3 if it was the only one asked about, and in a sweep is a warning. */
function exitCodeFor({ report }: Answer, failOn: string): number {
  if (!report.cause && unansweredIn(report)) return UNANSWERED;
  const code = exitCodeOf(report.status, failOn);
  const isUndetermined = 'verdict' in report && report.verdict === 'undetermined';
  return code === 0 && isUndetermined ? UNANSWERED : code;
}

/** Whether the question is what a change to the cluster would do, as --with and --without ask. */
function isChange(settings: InspectSettings): boolean {
  return settings.with.length + settings.without.length > 0;
}

/** Describes options that cannot go together, since one of them would otherwise be ignored. */
function findProblem({ settings, operands, passedThrough }: Invocation<typeof options>): string | undefined {
  const { filename, allNamespaces, selector, namespace, port, hostRoot } = settings;
  const [name] = operands;
  const offline = filename.length > 0;
  if (name && offline) return `inspect takes KIND/NAME or -f FILE, not both; repeat -f for "${shown(name)}"`;
  if (name && (allNamespaces || selector))
    return 'inspect takes KIND/NAME, or -A or -l for many workloads, but not both';
  // With manifests, -n is also the namespace of the objects that name none.
  const readsManifests = offline || isChange(settings);
  if (allNamespaces && namespace && !readsManifests) return 'inspect takes -A or -n, not both';
  if (settings.inside || port) {
    const flag = settings.inside ? '--inside' : '--port';
    if (offline) return `${flag} needs a running pod, not -f`;
    if (isChange(settings)) return `${flag} needs a running pod, not --with or --without`;
    if (!name) return `${flag} needs one workload, as KIND/NAME`;
  }
  if (hostRoot && !offline) return '--host-root goes with -f';
  const paths = [...filename, ...settings.with, ...settings.without];
  if (paths.filter((path) => path === '-').length > 1) return 'standard input can be read only once';
  if (passedThrough?.length) return 'inspect takes no arguments after --';
  return undefined;
}
