import { causeFields, createLogger, type Logger, logChanges } from '../agent/log.ts';
import { hasRestarted, type OwnContainer, ownContainer, removeMarker } from '../agent/restart-marker.ts';
import {
  logLevel,
  RELEASE_SIGNAL,
  RUN_USAGE,
  runOptions,
  runSettings,
  tolerantFailOpen,
  waitOptions,
} from '../agent/settings.ts';
import { writeTerminationLog } from '../agent/wait/termination-log.ts';
import { chooseTimeouts } from '../agent/wait/timeouts.ts';
import { Waiter } from '../agent/wait/wait.ts';
import { PLACEHOLDERS } from '../diagnosis/catalogue/cause.ts';
import { fault } from '../diagnosis/fault.ts';
import { command as shellCommand, stepAsData } from '../diagnosis/fix.ts';
import { buildReport, emptyDraft } from '../diagnosis/report.ts';
import type { Report } from '../diagnosis/schema.ts';
import type { Command } from '../lib/options/command.ts';
import { choice, optional, withDefault } from '../lib/options/option.ts';
import { monotonicMs, span } from '../lib/time.ts';
import { outputOption, printReport } from './print.ts';

const options = {
  ...waitOptions,
  failOpen: tolerantFailOpen,
  restartPolicy: withDefault(
    'Always',
    choice(['Always', 'OnFailure', 'Never'], "the pod's; with Never, an outage is waited out for 20m"),
  ),
  output: {
    ...optional(outputOption),
    short: 'o',
    help: 'also print the last report; the log then goes to standard error',
  },
  logLevel,
  ...runOptions,
};

export const command: Command<typeof options> = {
  usage: RUN_USAGE,
  about: `Run this as an init container. It holds the pod until the workload can use the apiserver.
If it gives up, \`kubectl describe pod\` shows the cause and the fix, and the kubelet starts it again.
It gives up at once on a cause that waiting cannot fix. \`kubereach release\` lets a held pod start.`,
  options,
  examples: [
    'kubereach wait',
    "kubereach wait --require 'get,update leases'",
    'kubereach wait --restart-policy Never',
    'kubereach wait --timeout 20s --fail-open',
  ],
  async run(invocation) {
    const { settings } = invocation;
    const log = createLogger(settings.logLevel, settings.output ? process.stderr : process.stdout);
    const container = ownContainer('kubereach-wait');
    const restarted = container !== undefined && hasRestarted(container);
    const timeouts = chooseTimeouts(settings, restarted);
    if (restarted) log.info({ timeoutMs: timeouts.totalMs }, 'This init container has been restarted.');
    let latest: Report | undefined;
    // This runs on exit, so that an init container that is stopped by a signal reports its last cause too.
    process.once('exit', (code) => {
      if (latest?.cause) writeTerminationLog(settings.terminationLog, latest.cause, log);
      // Exit code 1 makes the kubelet restart the container, and that start needs the marker.
      if (container && code !== 1) removeMarker(container);
      // Not even an internal error may hold the pod.
      if (settings.failOpen && code === 1) process.exitCode = 0;
    });

    const onReport = (found: Report): void => {
      const report = container && !settings.failOpen ? withReleaseStep(found, container) : found;
      logChanges(log, latest, report);
      latest = report;
    };
    const released = new Promise<'released'>((resolve) =>
      process.on(RELEASE_SIGNAL, () => resolve('released')),
    );
    const run = await runSettings('init', invocation);
    // If --fail-open ignored a wrong setting, the checks might never pass, so the pod is not held at all.
    const report = run.mistakes?.length
      ? buildReport({ ...emptyDraft(), cause: fault('settings-invalid', run.mistakes) })
      : await Promise.race([new Waiter({ ...timeouts, run, restarted, onReport }).wait(), released]);
    if (report === 'released') {
      log.warn('Released by `kubereach release`; the workload starts anyway.');
      return 0;
    }

    latest ??= report;
    logGivingUp(log, report, settings.failOpen);
    if (settings.output) printReport(report, settings.output);
    return report.cause && !settings.failOpen ? 1 : 0;
  },
};

/** If the report's cause holds the pod, ends its fix with the command that lets the pod start anyway. */
function withReleaseStep(report: Report, { name }: OwnContainer): Report {
  const { cause } = report;
  if (!cause?.retryable) return report;
  const { pod, namespace } = { ...PLACEHOLDERS, ...cause.facts };
  const release = shellCommand`kubectl exec ${pod} -n ${namespace} -c ${name} -- kubereach release`;
  const fix = [...cause.fix, 'To start the workload anyway, while this init container is running:', release];
  return { ...report, cause: { ...cause, fix, fixSteps: fix.map(stepAsData) } };
}

/** Logs why the wait ended, if it ended in failure. That is only a warning under --fail-open, since the pod starts. */
function logGivingUp(log: Logger, report: Report, failOpen: boolean): void {
  if (!report.cause) return;
  const { retryable, summary } = report.cause;
  const when = retryable ? `after ${span(monotonicMs())}` : 'at once, since waiting will not help';
  const message = `Gave up ${when}${failOpen ? '; the workload starts anyway' : ''}. ${summary}`;
  log[failOpen ? 'warn' : 'error'](causeFields(report), message);
}
