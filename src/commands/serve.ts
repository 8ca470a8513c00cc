import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createLogger } from '../agent/log.ts';
import { hasRestarted, ownContainer } from '../agent/restart-marker.ts';
import { PodEvents } from '../agent/serve/events.ts';
import { Monitor } from '../agent/serve/monitor.ts';
import { createServer } from '../agent/serve/routes.ts';
import {
  logLevel,
  RUN_USAGE,
  runOptions,
  runSettings,
  serveOptions,
  tolerantFailOpen,
} from '../agent/settings.ts';
import { type Address, hostPort } from '../kube/net/address.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';
import { tolerateMistake } from '../lib/options/parse.ts';
import { VERSION } from '../lib/version.ts';
import { output } from './print.ts';

const options = {
  ...serveOptions,
  failOpen: tolerantFailOpen,
  output: { ...output, help: 'the format of /diagnose, unless the caller asks for another' },
  logLevel,
  ...runOptions,
};

export const command: Command<typeof options> = {
  usage: RUN_USAGE,
  about: `Run this as a sidecar. It checks at start and at every interval, and serves on port 9740:
  /metrics                     for Prometheus
  /diagnose                    a fresh report and the past outages, for curl or a browser
  /livez, /startupz, /readyz   for probes`,
  options,
  examples: [
    'kubereach serve',
    'curl localhost:9740/metrics',
    'curl localhost:9740/diagnose',
    "kubereach serve --interval 1m --events --require 'watch pods'",
  ],
  async run(invocation) {
    const { interval, failureThreshold, failOpen, listen, diagnoseFrom, events } = invocation.settings;
    const log = createLogger(invocation.settings.logLevel);
    const container = ownContainer('kubereach');
    const monitor = new Monitor(
      {
        run: await runSettings('sidecar', invocation),
        intervalMs: interval,
        failureThreshold,
        failOpen,
        restarted: container !== undefined && hasRestarted(container),
        events: events ? new PodEvents(log) : undefined,
      },
      log,
    );
    const app = createServer(monitor, { diagnoseFrom, defaultForm: invocation.settings.output });
    await app.ready();
    const startServing = async (): Promise<void> => {
      const address = await listenOn(app.server, listen);
      log.info({ listen: address, version: VERSION }, 'Serving.');
    };
    try {
      await startServing();
    } catch (error) {
      // Under --fail-open, a port that is in use is only a warning, since the pod that has it may be on its way out.
      tolerateMistake(invocation, error);
      // Once the port is free, that warning is removed. It is the last of the mistakes.
      keepTrying(startServing, interval, () => invocation.mistakes?.pop());
    }
    monitor.runPeriodically();
    // Only a signal ends the sidecar, and there is nothing to drain or save.
    return new Promise(() => {});
  },
};

/** Tries an action after every interval, in the background, until it succeeds. */
function keepTrying(action: () => Promise<void>, intervalMs: number, onSuccess: () => void): void {
  const tryAgain = (): void => keepTrying(action, intervalMs, onSuccess);
  setTimeout(() => action().then(onSuccess, tryAgain), intervalMs);
}

/** Starts listening, and returns the address. Throws `UsageError` if the port cannot be used. */
async function listenOn(server: Server, { host, port }: Address): Promise<string> {
  // Given no host, Node takes both IP families, or IPv4 alone where the pod has no IPv6.
  await once(server.listen({ host: host || undefined, port }), 'listening').catch(({ code }) => {
    const why = code === 'EADDRINUSE' ? 'it is in use; choose another port' : code;
    throw new UsageError(`--listen: cannot serve on ${hostPort({ host, port })}: ${why}`);
  });
  const bound = server.address() as AddressInfo;
  return hostPort({ host: bound.address, port: bound.port });
}
