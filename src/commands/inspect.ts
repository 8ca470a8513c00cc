import { gatherRequirements } from '../agent/permissions/requirement.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';
import { flagName } from '../lib/options/option.ts';
import type { Invocation } from '../lib/options/parse.ts';
import { shown } from '../lib/shown.ts';
import { inspectCluster } from '../tools/inspect/cluster.ts';
import { clearProgress } from '../tools/inspect/collect/progress.ts';
import { inspectFiles } from '../tools/inspect/files.ts';
import { type InspectSettings, inspectOptions } from '../tools/inspect/options.ts';
import { unansweredIn } from '../tools/inspect/report/gaps.ts';
import { renderInspection, renderJsonInPieces } from '../tools/inspect/report/render-survey.ts';
import { parseReference } from '../tools/inspect/workloads/find.ts';
import { exitCodeOf, failOn, output, wantsColour } from './print.ts';

const options = { output, failOn, ...inspectOptions };

const UNANSWERED = 3;

export const command: Command<typeof options> = {
  usage: '(KIND/NAME | -A | -n NAMESPACE | -l SELECTOR | -f FILE | --with FILE | --without FILE) [OPTIONS]',
  about:
    'Says which workloads cannot use the API, and why, from their manifests and their logs. It needs nothing installed in them, and changes nothing without --inside.',
  options,
  examples: [
    'kubectl reach -A',
    'kubereach inspect pod/web-5d9c -n shop',
    'kubectl reach deployment/web --inside --image registry.example/kubereach:1.0',
    "kubectl reach deployment/operator --require 'watch pods -A'",
    'kubereach inspect --with deny-egress.yaml',
    'kubereach inspect deployment/tiller-deploy -n kube-system --port 44134',
    'kubereach inspect -f /etc/kubernetes/manifests --host-root /',
  ],
  async run(invocation) {
    const { settings, operands, given } = invocation;
    const problem = findProblem(invocation);
    if (problem) throw new UsageError(problem);
    const offline = settings.filename.length > 0;
    // The first release took these with -f, so they are no error.
    for (const name of offline ? ['context', 'kubeconfig', 'kuberc', 'requestTimeout'] : []) {
      if (given.has(name))
        process.stderr.write(`kubereach: --${flagName(name)} is not used: -f asks no cluster\n`);
    }

    const isMany = settings.allNamespaces || settings.namespace || settings.selector || isChange(settings);
    const reference = offline || (isMany && operands.length === 0) ? undefined : parseReference(operands);
    const requirements = await gatherRequirements(settings);
    const report = await (offline
      ? inspectFiles(settings, requirements)
      : inspectCluster(reference, settings, requirements)
    ).finally(clearProgress);
    const pieces =
      settings.output === 'json'
        ? renderJsonInPieces(report)
        : [renderInspection(report, { colour: wantsColour(), verbose: settings.verbose })];
    for (const piece of pieces) await new Promise((written) => process.stdout.write(piece, written));
    return !report.cause && unansweredIn(report) ? UNANSWERED : exitCodeOf(report.status, settings.failOn);
  },
};

function isChange(settings: InspectSettings): boolean {
  return settings.with.length + settings.without.length > 0;
}

/** Options that cannot go together, one of which would otherwise be ignored. */
function findProblem({ settings, operands, passedThrough }: Invocation<typeof options>): string | undefined {
  const { filename, allNamespaces, selector, namespace, port, hostRoot } = settings;
  const [offline, [name]] = [filename.length > 0, operands];
  const inPod = settings.inside ? '--inside' : port && '--port';
  return [
    offline && name && `inspect takes KIND/NAME or -f FILE, not both; repeat -f for "${shown(name)}"`,
    name &&
      (allNamespaces || selector) &&
      'inspect takes KIND/NAME, or -A or -l for many workloads, but not both',
    allNamespaces && namespace && !offline && !isChange(settings) && 'inspect takes -A or -n, not both',
    inPod && offline && `${inPod} needs a running pod, not -f`,
    inPod && isChange(settings) && `${inPod} needs a running pod, not --with or --without`,
    inPod && !name && `${inPod} needs one workload, as KIND/NAME`,
    hostRoot && !offline && '--host-root goes with -f',
    [...filename, ...settings.with, ...settings.without].filter((path) => path === '-').length > 1 &&
      'standard input can be read only once',
    Boolean(passedThrough?.length) && 'inspect takes no arguments after --',
  ].find((problem) => typeof problem === 'string');
}
