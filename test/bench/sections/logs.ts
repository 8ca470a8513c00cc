// A sweep of 1,000 and of 10,000 workloads that log 1,000 ordinary lines each, beside a client that only downloads those logs.
import { writeFileSync } from 'node:fs';
import { startApiserver } from '../../support/apiserver.ts';
import { scratch } from '../../support/cleanup.ts';
import { ENDPOINTS } from '../../support/inspectable.ts';
import { READY, startKubelet, written } from '../../support/kubelet.ts';
import { deployment, object, podSpec } from '../../support/manifests.ts';
import { BIN, run } from '../../support/run.ts';
import { budget, median, NODE, show } from '../measure.ts';

const WORKLOADS_EACH = 50;
const USAGE =
  'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';
const ORDINARY = [
  (id) =>
    `{"level":"info","ts":1767000000.${id},"msg":"request served","path":"/cart/${id}","status":200,"error":null}`,
  (id) =>
    `10.244.1.${id % 250} - - [29/Dec/2026:10:00:00 +0000] "GET /items/${id} HTTP/1.1" ${id % 9 ? 200 : 404} 512 "-" "curl/8.5"`,
  (id) =>
    `I1229 10:00:00.${id}       1 controller.go:214] "Reconciled" object="shop/order-${id}" duration="12ms"`,
  (id) => `level=warn msg="cache miss, not retrying" key=session:${id} timeout=5s`,
];
const DENIAL = (id) =>
  `E1229 10:00:00.${id} 1 reflector.go:205] Failed to watch *v1.Pod: Get "https://10.96.0.1:443/api/v1/pods?resourceVersion=${id}": dial tcp 10.96.0.1:443: i/o timeout`;
const linesOf = (line) => Array.from({ length: 1000 }, (_, index) => line(100_000 + index)).join('\n');
const texts = { ordinary: linesOf((id) => ORDINARY[id % ORDINARY.length](id)), errors: linesOf(DENIAL) };

const server = await startApiserver();
await server.apply(ENDPOINTS);
const kubelet = await startKubelet(server);
let log = Buffer.alloc(0);
const app = { ...READY, answer: (response) => response.end(log) };
const paths = [];

async function fill(namespace) {
  await server.api('POST', '/api/v1/namespaces', object('v1', 'Namespace', namespace));
  await server.api(
    'POST',
    `/api/v1/namespaces/${namespace}/serviceaccounts`,
    object('v1', 'ServiceAccount', 'default'),
  );
  const add = async (name) => {
    const ownerReferences = [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: `${name}-1`, uid: name, controller: true },
    ];
    const metadata = { labels: { app: name, 'pod-template-hash': '1' }, ownerReferences };
    await server.api('POST', `/apis/apps/v1/namespaces/${namespace}/deployments`, deployment(name));
    await kubelet.run(namespace, object('v1', 'Pod', `${name}-1-a`, { spec: podSpec() }, metadata), { app });
    paths.push(
      `/api/v1/namespaces/${namespace}/pods/${name}-1-a/log?container=app&tailLines=1000&timestamps=true`,
    );
  };
  for (let index = 0; index < WORKLOADS_EACH; index += 5)
    await Promise.all([0, 1, 2, 3, 4].map((more) => add(`app-${index + more}`)));
}

async function cost(text, ...args) {
  log = Buffer.from(written(text));
  const { stdout, stderr } = await run([NODE, '--import', USAGE, ...args], {
    env: { KUBECONFIG: server.kubeconfig },
  });
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr);
  return { stdout, seconds: (userCPUTime + systemCPUTime) / 1e6, mebibytes: maxRSS / 1024 };
}

async function measure(workloads, rounds) {
  while (paths.length < workloads) await fill(`team-${paths.length / WORKLOADS_EACH}`);
  const job = `${scratch()}/job.json`;
  writeFileSync(
    job,
    JSON.stringify({ url: server.url, ca: server.ca.cert, token: server.adminToken, paths }),
  );
  const [ours, bare] = [[], []];
  // In turns, so that a noisy moment costs each the same.
  for (let round = 0; round < rounds; round++) {
    ours.push(await cost(texts.ordinary, BIN, 'inspect', '-A'));
    bare.push(await cost(texts.ordinary, `${import.meta.dirname}/../download.cjs`, job));
  }
  if (ours.some(({ stdout }) => stdout !== `${workloads} workloads: ${workloads} no-fault-found.\n`))
    throw new Error(ours[0].stdout);
  const [seconds, floor] = [ours, bare].map((runs) => median(runs.map((one) => one.seconds)));
  show(
    `${workloads} workloads: CPU of inspect -A, and of the download`,
    `${seconds.toFixed(2)} s, ${floor.toFixed(2)} s`,
  );
  budget('inspect against the download', seconds / floor, 'times', 3, 1.5);
  budget("inspect's peak memory", Math.max(...ours.map(({ mebibytes }) => mebibytes)), 'MiB', 300);
  return seconds;
}

const few = await measure(1000, 5);
const failing = await cost(texts.errors, BIN, 'inspect', '-A');
if (!failing.stdout.includes('1000 workloads: 1000 failing')) throw new Error(failing.stdout);
show(
  '1000 workloads whose every line is an error',
  `${failing.seconds.toFixed(2)} s, ${failing.mebibytes.toFixed(0)} MiB`,
);

budget('10,000 workloads against 1,000', (await measure(10_000, 3)) / few, 'times', 10);
