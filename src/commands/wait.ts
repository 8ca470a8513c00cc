import { closeSync, constants, openSync, writeSync } from 'node:fs';
import { causeFields, createLogger, type Logger, logChanges } from '../agent/log.ts';
import {
  DEFAULT_TERMINATION_LOG,
  logLevel,
  RUN_USAGE,
  runOptions,
  runSettings,
  waitOptions,
} from '../agent/settings.ts';
import { waitForApi } from '../agent/wait/wait.ts';
import { fault } from '../diagnosis/fault.ts';
import { renderTermination } from '../diagnosis/render/termination.ts';
import { buildReport, emptyDraft } from '../diagnosis/report.ts';
import type { Finding, Report } from '../diagnosis/schema.ts';
import type { Command } from '../lib/options/command.ts';
import { optional } from '../lib/options/option.ts';
import { printable } from '../lib/printable.ts';
import { shownPath } from '../lib/shown.ts';
import { span } from '../lib/time.ts';
import { outputOption, printReport } from './print.ts';

const options = {
  ...waitOptions,
  failOpen: { ...waitOptions.failOpen, forgives: true },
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
  about:
    'Repeats the check until it passes: the init container. It gives up at once where waiting cannot help.',
  options,
  examples: [
    'kubereach wait',
    "kubereach wait --timeout 5m --require 'get,update leases'",
    'kubereach wait --timeout 20s --fail-open',
  ],
  async run(invocation) {
    const { timeout, failOpen, terminationLog, output } = invocation.settings;
    const log = createLogger(invocation.settings.logLevel, output ? process.stderr : process.stdout);
    let last: Report | undefined;
    // On exit, so that a gate that is stopped tells its last cause too.
    process.once('exit', (code) => {
      if (last?.cause) writeTermination(terminationLog, last.cause, log);
      // Not even an error of our own may hold the pod.
      if (failOpen && code === 1) process.exitCode = 0;
    });

    const onReport = (latest: Report): Report => {
      logChanges(log, last, latest);
      last = latest;
      return latest;
    };
    const settings = await runSettings('init', invocation);
    // To wait on other settings than were meant could hold the pod for nothing.
    const report = settings.mistakes?.length
      ? onReport(buildReport({ ...emptyDraft(), cause: fault('settings-invalid', settings.mistakes) }))
      : await waitForApi(settings, timeout, onReport);
    const { cause } = report;
    if (cause) {
      const why = cause.retryable
        ? `Gave up after ${span(timeout)}`
        : 'Gave up at once, since waiting will not help';
      log[failOpen ? 'warn' : 'error'](
        causeFields(report),
        `${why}${failOpen ? '; the workload starts anyway' : ''}. ${cause.summary}`,
      );
    }
    if (output) printReport(report, output);
    return cause && !failOpen ? 1 : 0;
  },
};

function writeTermination(path: string, cause: Finding, log: Logger): void {
  // The kubelet makes the default file. Outside a pod, nothing should be created in /dev.
  const inDev = path === DEFAULT_TERMINATION_LOG;
  try {
    const file = openSync(
      path,
      constants.O_WRONLY | constants.O_TRUNC | constants.O_NONBLOCK | (inDev ? 0 : constants.O_CREAT),
    );
    writeSync(file, renderTermination(cause));
    closeSync(file);
  } catch (error) {
    if (!inDev)
      log.warn(
        `The termination message could not be written to ${printable(shownPath(path))} (${(error as NodeJS.ErrnoException).code}).`,
      );
  }
}
