// npm run bench [-- SECTION...]. docs/performance.md has the method and the current figures.
import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { startApiserver } from '../support/apiserver.ts';
import { daemon } from '../support/cleanup.ts';
import { deployment } from '../support/manifests.ts';
import { authority, serving } from '../support/pki.ts';
import { reservePort } from '../support/ports.ts';
import { BIN, eventually, output, ROOT } from '../support/run.ts';
import { kubeconfig } from '../support/scenario.ts';
import { splice, tcpServer } from '../support/servers.ts';
import { budget, cpuMs, median, openSockets, privateMiB, show, timed } from './measure.ts';

const NODE = process.execPath;
// conda-forge builds Node without its start-up snapshot, which flatters the ratio.
const SYSTEM_NODE = process.env.TEST_SYSTEM_NODE;
const BARE = `${ROOT}test/bench/bare.cjs`;

const server = await startApiserver();
// RSA, as kubeadm issues it: the handshake is most of what a pass costs the server.
const rsa = {
  name: 'RSASSA-PKCS1-v1_5',
  modulusLength: 2048,
  publicExponent: new Uint8Array([1, 0, 1]),
  hash: 'SHA-256',
};
await server.present(
  await serving(server.ca, { keys: await crypto.subtle.generateKey(rsa, true, ['sign', 'verify']) }),
);
const pod = await server.pod();
const env = { ...pod.env, KUBEREACH_SERVICE_ACCOUNT_DIR: pod.mount, PATH: process.env.PATH };

async function start() {
  const config = pod.write(
    'config',
    kubeconfig(
      { server: server.url, 'certificate-authority': `${pod.mount}/ca.crt` },
      { tokenFile: `${pod.mount}/token` },
    ),
  );
  const kubectl = (...args) => output(['kubectl', '--kubeconfig', config, ...args], { env });
  const contenders = {
    'bare Node, one request': () => output([NODE, BARE], { env }),
    'kubereach wait': () => output([NODE, BIN, 'wait'], { env }),
    'kubectl auth whoami, then get --raw /readyz': () =>
      kubectl('auth', 'whoami').then(() => kubectl('get', '--raw', '/readyz')),
    'kubectl get --raw /readyz alone': () => kubectl('get', '--raw', '/readyz'),
    "bare, on the system's Node": () => output([SYSTEM_NODE, BARE], { env }),
    "wait, on the system's Node": () => output([SYSTEM_NODE, BIN, 'wait'], { env }),
  };
  await output([SYSTEM_NODE, '-e', `require('${BIN}').precompile()`]);
  const times = Object.values(contenders).map(() => []);
  // In turns, so that a noisy moment costs each the same.
  for (let round = 0; round < 61; round++) {
    for (const [index, contender] of Object.values(contenders).entries())
      times[index].push(await timed(contender));
  }
  const medians = times.map(median);
  for (const [index, name] of Object.keys(contenders).entries())
    show(name, `${medians[index].toFixed(0)} ms`);
  budget('wait, against bare Node', medians[1] / medians[0], 'times', 1.5, 1.15);
  budget("the same, on the system's Node", medians[5] / medians[4], 'times', 1.5, 1.15);
}

async function opening() {
  const delays = [];
  for (const [index, fault] of ['refused', 'unanswered'].flatMap((kind) => Array(4).fill(kind)).entries()) {
    let broken = true;
    const path = await tcpServer((socket) =>
      broken ? fault === 'refused' && socket.resetAndDestroy() : splice(socket, server),
    );
    const gate = (await server.pod({ server: path })).start(['wait']);
    await sleep(3000 + 700 * index);
    broken = false;
    delays.push(await timed(() => gate.done));
  }
  budget('wait opens after a fault clears, worst of 8', Math.max(...delays) / 1000, 's', 2);
}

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

async function steady() {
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
  budget('serve: peak private memory, a pass and a scrape a second', peaks.serve, 'MiB', 32, 24);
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
}

async function soak() {
  const stranger = (await authority()).cert;
  let mode = 0;
  const path = await tcpServer((socket) =>
    mode === 3 ? socket.resetAndDestroy() : mode === 4 || splice(socket, server),
  );
  const soaked = await server.pod({ server: path });
  const { token } = soaked;
  await using sidecar = await soaked.serve(['--interval', '1ms', '--request-timeout', '200ms']);
  const samples = [];
  // Half of the time is healthy; the rest has a bad token, a wrong CA, resets and silence in turn.
  for (let round = 0, done = 0; done < 10_000 && round < 5000; round++, done = await sidecar.passes()) {
    mode = round % 2 ? 0 : 1 + ((round / 2) % 4);
    soaked.project({ token: mode === 1 ? 'junk' : token, 'ca.crt': mode === 2 ? stranger : server.ca.cert });
    await sleep(250);
    samples.push({ done, memory: privateMiB(sidecar.child.pid), sockets: openSockets(sidecar.child.pid) });
  }
  const during = (from, to) => samples.filter(({ done }) => done >= from && done < to);
  const [early, late] = [during(2000, 4000), during(8000, 10_000)];
  const memory = (some) => median(some.map((sample) => sample.memory));
  const sockets = (some) => Math.max(...some.map((sample) => sample.sockets));
  show(
    'passes 2,000 to 4,000: median memory, most sockets',
    `${memory(early).toFixed(1)} MiB, ${sockets(early)}`,
  );
  show('passes 8,000 to 10,000', `${memory(late).toFixed(1)} MiB, ${sockets(late)}`);
  show('failed passes among them', await sidecar.passes('fail'));
  budget('growth in memory', memory(late) - memory(early), 'MiB', 1);
  budget('growth in open sockets', sockets(late) - sockets(early), 'sockets', 1);
}

async function apiserver() {
  const spent = async (work) => {
    const before = cpuMs(server.process.pid);
    const elapsed = await timed(work);
    return { cpu: cpuMs(server.process.pid) - before, elapsed };
  };
  const idle = await spent(() => sleep(10_000));
  await using sidecar = await pod.serve(['--interval', '5ms']);
  const before = await sidecar.passes();
  const loaded = await spent(() => sleep(20_000));
  const perPass =
    (loaded.cpu - (idle.cpu * loaded.elapsed) / idle.elapsed) / ((await sidecar.passes()) - before);
  show("the apiserver's CPU for a pass", `${perPass.toFixed(2)} ms`);
  show('projected to 5,000 pods at the default interval', `${((perPass * 5000) / 30_000).toFixed(2)} cores`);
}

async function inject() {
  const timeFor = async (count) => {
    const input = Array.from({ length: count }, (_, index) =>
      stringify(deployment(`app-${index}`), { aliasDuplicateObjects: false }),
    ).join('---\n');
    const times = [];
    for (let round = 0; round < 3; round++)
      times.push(await timed(() => output([NODE, BIN, 'inject'], { input })));
    return median(times);
  };
  const [few, many] = [await timeFor(200), await timeFor(2000)];
  show('inject: 200 documents, 2,000 documents', `${few.toFixed(0)} ms, ${many.toFixed(0)} ms`);
  budget('2,000 against 200', many / few, 'times', 12);
}

const SECTIONS = { start, opening, steady, soak, apiserver, inject };
console.log(`Node ${process.version}, ${cpus().length} cores of ${cpus()[0].model}`);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS)) {
  console.log(name);
  await SECTIONS[name]();
}
process.exit();
