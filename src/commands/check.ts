import { MOST_APISERVERS } from '../agent/checks/apiservers.ts';
import { reportOf } from '../agent/run.ts';
import { runSamples } from '../agent/samples.ts';
import { RUN_USAGE, runOptions, runSettings } from '../agent/settings.ts';
import { type Address, parseIpPort } from '../kube/net/address.ts';
import type { Command } from '../lib/options/command.ts';
import { count, duration, optional, readWith, toggle, withDefault } from '../lib/options/option.ts';
import { exitCodeOf, failOn, output, printReport } from './print.ts';

/** Parses a list such as `192.0.2.11:6443,192.0.2.12:6443`. Returns nothing if it is too long or an entry is invalid. */
function parseApiservers(list: string): Address[] | undefined {
  const written = [...new Set(list.split(',').map((entry) => entry.trim()))];
  const addresses = written.flatMap((entry) => parseIpPort(entry) ?? []);
  const areAllValid = addresses.length === written.length;
  return areAllValid && written.length <= MOST_APISERVERS ? addresses : undefined;
}

const options = {
  output,
  failOn,
  ...runOptions,
  samples: withDefault(
    '1',
    count('run the checks this many times and group the results, for an intermittent fault', 100),
  ),
  hold: optional(duration('also leave a connection idle this long, for watches that go quiet')),
  experiments: toggle(
    'also time a dozen connections, and send a request with no token and with an invalid one',
  ),
  apiservers: optional({
    help: "the apiservers' own addresses, to try each of them if connections fail",
    placeholder: 'IP:PORT,...',
    accepts: `up to ${MOST_APISERVERS} addresses, such as 192.0.2.11:6443,[2001:db8::12]:6443`,
    schema: readWith(parseApiservers),
  }),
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
    const { samples, hold, experiments, apiservers } = invocation.settings;
    const settings = { ...(await runSettings('once', invocation)), holdMs: hold, experiments, apiservers };
    const report = reportOf(await runSamples(settings, samples), settings);
    printReport(report, invocation.settings.output);
    return exitCodeOf(report.status, invocation.settings.failOn);
  },
};
