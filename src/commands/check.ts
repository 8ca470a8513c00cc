import { reportOf } from '../agent/run.ts';
import { runSamples } from '../agent/samples.ts';
import { RUN_USAGE, runOptions, runSettings } from '../agent/settings.ts';
import type { Command } from '../lib/options/command.ts';
import { count, duration, optional, withDefault } from '../lib/options/option.ts';
import { exitCodeOf, failOn, output, printReport } from './print.ts';

const options = {
  output,
  failOn,
  ...runOptions,
  samples: withDefault(
    '1',
    count('make this many passes and group their outcomes, for a fault that comes and goes', 100),
  ),
  hold: optional(duration('also leave a connection idle this long, for watches that go quiet')),
};

export const command: Command<typeof options> = {
  usage: RUN_USAGE,
  about: 'Checks once whether this container can use the apiserver, and prints the report.',
  options,
  examples: [
    'kubereach check',
    "kubereach check --require 'list,watch configmaps' --output json",
    'kubereach check --client kubectl -- --request-timeout=5s',
    'kubereach check --process my-operator --client controller-runtime',
  ],
  async run(invocation) {
    const { samples, hold } = invocation.settings;
    const settings = { ...(await runSettings('once', invocation)), holdMs: hold };
    const report = reportOf(await runSamples(settings, samples), settings);
    printReport(report, invocation.settings.output);
    return exitCodeOf(report.status, invocation.settings.failOn);
  },
};
