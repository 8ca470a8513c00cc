import type { AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { createLogger } from '../agent/log.ts';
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
  output: { ...output, help: 'the form of /diagnose for a caller that asks for none' },
  logLevel,
  ...runOptions,
};

export const command: Command<typeof options> = {
  usage: RUN_USAGE,
  about:
    'Checks at start and then periodically, and serves /livez, /startupz, /readyz, /metrics and /diagnose: the sidecar.',
  options,
  examples: [
    'kubereach serve',
    "kubereach serve --interval 1m --events --require 'watch pods'",
    'curl localhost:9740/diagnose',
  ],
  async run(invocation) {
    const { interval, failureThreshold, failOpen, listen, diagnoseFrom, events } = invocation.settings;
    const log = createLogger(invocation.settings.logLevel);
    const pass = await runSettings('sidecar', invocation);
    const monitor = new Monitor(
      {
        pass,
        intervalMs: interval,
        failureThreshold,
        failOpen,
        events: events ? new PodEvents(log) : undefined,
      },
      log,
    );
    const server = createServer(monitor, { diagnoseFrom, defaultForm: invocation.settings.output });
    const address = await listenOn(server, listen).catch((error) => tolerateMistake(invocation, error));
    if (address) log.info({ listen: address, version: VERSION }, 'Serving.');
    monitor.start();
    // Only a signal ends it, and there is nothing to drain or save.
    return new Promise(() => {});
  },
};

async function listenOn(app: FastifyInstance, { host, port }: Address): Promise<string> {
  await app.ready();
  // Given no host, Node takes both IP families, or IPv4 alone where the pod has no IPv6.
  await new Promise<void>((resolve, reject) => {
    app.server.once('error', ({ code }: NodeJS.ErrnoException) => {
      const why = code === 'EADDRINUSE' ? 'it is in use; choose another port' : code;
      reject(new UsageError(`--listen: cannot serve on ${hostPort({ host, port })}: ${why}`));
    });
    app.server.listen({ host: host || undefined, port }, resolve);
  });
  const bound = app.server.address() as AddressInfo;
  return hostPort({ host: bound.address, port: bound.port });
}
