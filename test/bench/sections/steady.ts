// The sidecar's memory and CPU, beside bare Node and the blackbox exporter.
import { setTimeout as sleep } from 'node:timers/promises';
import { daemon } from '../../support/cleanup.ts';
import { reservePort } from '../../support/ports.ts';
import { eventually } from '../../support/run.ts';
import { budget, cpuMs, NODE, privateMiB, show } from '../measure.ts';
import { BARE, env, pod, server } from '../setup.ts';

async function blackbox() {
  const http = { bearer_token_file: `${pod.mount}/token`, tls_config: { ca_file: `${pod.mount}/ca.crt` } };
  const port = await reservePort();
  const flags = [
    `--config.file=${pod.write('blackbox.yaml', { modules: { api: { prober: 'http', http } } })}`,
    `--web.listen-address=127.0.0.1:${port}`,
  ];
  const exporter = daemon('prometheus-blackbox-exporter', flags);
  const probe = async () =>
    (
      await (await fetch(`http://127.0.0.1:${port}/probe?module=api&target=${server.url}/api`)).text()
    ).includes('probe_success 1');
  await eventually(probe);
  return Object.assign(exporter, { probe });
}

const [WARM_UP, SECONDS] = [60, 240];
await using busy = await pod.serve(['--interval', '1s']);
await using calm = await pod.serve();
const [busyExporter, calmExporter] = [await blackbox(), await blackbox()];
const bare = daemon(NODE, [BARE, 'repeat'], { env });
const watched = { serve: busy.child.pid, 'bare Node': bare.pid, 'blackbox exporter': busyExporter.pid };
const peaks = {};
let cpuBefore = [];
for (let second = 0; second < SECONDS; second++) {
  if (second === WARM_UP) cpuBefore = [cpuMs(calm.child.pid), cpuMs(calmExporter.pid), performance.now()];
  const everyHalfMinute =
    second % 30 === 15 ? [calm.get('/metrics'), calm.get('/livez'), calmExporter.probe()] : [];
  await Promise.all([sleep(1000), busy.get('/metrics'), busyExporter.probe(), ...everyHalfMinute]);
  for (const [name, pid] of Object.entries(watched))
    peaks[name] = Math.max(peaks[name] ?? 0, privateMiB(pid));
}
const millicores = (pid, before) => (1000 * (cpuMs(pid) - before)) / (performance.now() - cpuBefore[2]);
budget('serve: peak private memory, a run and a scrape a second', peaks.serve, 'MiB', 26, 24);
for (const name of ['bare Node', 'blackbox exporter'])
  show(`${name}: the same, a request a second`, `${peaks[name].toFixed(1)} MiB`);
show('serve: private memory at the default interval', `${privateMiB(calm.child.pid).toFixed(1)} MiB`);
budget(
  'serve: CPU at the default interval, scraped and probed',
  millicores(calm.child.pid, cpuBefore[0]),
  'millicores',
  1,
);
show(
  'blackbox exporter: CPU at a probe every 30 s',
  `${millicores(calmExporter.pid, cpuBefore[1]).toFixed(2)} millicores`,
);
await Promise.all([bare, busyExporter, calmExporter].map((other) => other.stop()));
