import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { ADMIN, helm, inject, namespace, pod, shell, whileServiceBlocked } from '../support/cluster.ts';
import { TEST_IMAGE } from '../support/inject.ts';
import { startMonitoring } from '../support/prometheus.ts';
import { BIN, eventually, output, ROOT, run } from '../support/run.ts';

const [system, shop] = [await namespace('monitoring'), await namespace('monitored')];
const OFTEN = ['--interval=1s', '--request-timeout=2s'];
const release = ['watch', '-n', system.name];
const values = [`--set=image=${TEST_IMAGE}`, `--set=daemonSet.args={${OFTEN}}`];
await helm('install', ...release, 'charts/kubereach', '--wait', ...values);
after(() => helm('uninstall', ...release));

/** Pods whose ServiceAccounts may list ConfigMaps, each through a binding of its own name. */
const WORKLOADS = { plain: [], requiring: ['--require', 'list configmaps'] };
await shop.kubectl(['create', 'role', 'reader', '--verb=list', '--resource=configmaps']);
for (const [name, args] of Object.entries(WORKLOADS)) {
  await shop.kubectl(['create', 'serviceaccount', name]);
  await shop.kubectl([
    'create',
    'rolebinding',
    name,
    '--role=reader',
    `--serviceaccount=${shop.name}:${name}`,
  ]);
  // A stray variable gives these a harmless warning.
  const manifest = pod(name, { env: [{ name: 'KUBECONFIG', value: '/none' }] }, { serviceAccountName: name });
  await shop.apply(await inject(manifest, '--mode', 'sidecar', ...OFTEN, ...args));
}
for (const name of Object.keys(WORKLOADS)) await shop.running(name);
const { query, notifications, agents } = await startMonitoring();

const notified = (count) =>
  eventually(async () => notifications[count - 1] ?? assert.fail(JSON.stringify(await query('ALERTS'))), {
    seconds: 60,
    everyMs: 500,
  });

/** Waits for the next notification, which must be about this one alert. Gives the first command in it. */
async function paged(labels) {
  const [alert, ...others] = (await notified(1)).alerts;
  assert.deepEqual([alert.status, alert.labels, others], ['firing', labels, []]);
  return { ...alert.annotations, command: /`(.*?)`/.exec(alert.annotations.description)[1] };
}

/** The only other notification must be that it is over. */
async function resolved() {
  await notified(2);
  await eventually(async () => (await query('ALERTS')).length === 0);
  assert.deepEqual(
    notifications.splice(0).map(({ status }) => status),
    ['firing', 'resolved'],
  );
}

test('the metrics are well formed', async () => {
  const input = await (await fetch(`http://${agents[0].targets[0]}/metrics`)).text();
  await output(['promtool', 'check', 'metrics'], { input });
});

for (const [name, alertname, label, code] of [
  ['requiring', 'KubereachWorkloadDown', 'cause', 'permission-denied'],
  ['plain', 'KubereachWorkloadDegraded', 'warning', 'rights-lost'],
]) {
  test(`a deleted binding is one notification of ${code}, whose command prints a fix that resolves it`, async () => {
    await shop.kubectl(['delete', 'rolebinding', name]);
    const { command } = await paged({ alertname, namespace: shop.name, [label]: code, severity: 'warning' });
    const { stdout } = await shell(command);
    assert.match(stdout, new RegExp(`${code}[\\s\\S]*in pod ${name}, namespace ${shop.name}, node lab`));
    assert.equal((await shell(/^kubectl auth reconcile[\s\S]*?^EOF$/m.exec(stdout)[0])).code, 0);
    await resolved();
  });
}

test('a pod held by the init container is one notification, whose command gives the cause', async () => {
  await shop.apply(await inject(pod('held', {}, { serviceAccountName: 'tokenless' }), '--timeout', '3s'));
  const { command } = await paged({
    alertname: 'KubereachGateBlocked',
    namespace: shop.name,
    severity: 'warning',
  });
  assert.match((await shell(command.replace(/^kubereach/, `node ${BIN}`))).stdout, /token-not-mounted/);
  await shop.kubectl(['delete', 'pod', 'held']);
  await resolved();
});

test('a node whose agents cannot be scraped is one notification, whose command still works', async () => {
  const rule = 'ip daddr 10.244.0.0/24 tcp dport 9740 drop';
  await output([
    'nft',
    `table ip silence {\n chain out {\n type filter hook output priority raw\n ${rule}\n }\n}\n`,
  ]);
  try {
    const { command } = await paged({ alertname: 'KubereachAgentMissing', node: 'lab', severity: 'warning' });
    assert.match((await shell(command)).stdout, /✓ The apiserver/);
  } finally {
    await output(['nft', 'delete', 'table', 'ip', 'silence']);
  }
  await resolved();
});

test('an outage for every pod is one page with its cause', async () => {
  await whileServiceBlocked(async () => {
    const labels = { alertname: 'KubereachClusterDown', cause: 'connection-timeout', severity: 'critical' };
    const { command } = await paged(labels);
    assert.match((await shell(command)).stdout, /^Cause: connection-timeout/m);
  });
  await resolved();
});

test('every panel of the dashboard has had data', async () => {
  const { panels } = JSON.parse(readFileSync(`${ROOT}charts/kubereach/files/dashboard.json`, 'utf8'));
  for (const { title, targets } of panels) {
    // No clock is wrong here, so that panel's threshold is taken away.
    const expression = targets[0].expr.replace(/\$(namespace|node)/g, '.*').replace(/(skew.*) > 5/, '$1');
    const found = await query(`max_over_time((${expression})[10m:1s])`);
    assert.ok(
      found.some(({ value }) => value[1] !== 'NaN'),
      `no data for: ${title}`,
    );
  }
});

test("the chart's test leaves no pod behind, and prints the report when it fails", async () => {
  const helmTest = (...args) => run(['helm', 'test', ...release, ...args], { env: ADMIN });
  const passed = await helmTest('--logs');
  assert.deepEqual([passed.code, /is reachable/.test(passed.stdout)], [0, true], passed.stderr);
  const failed = await whileServiceBlocked(helmTest);
  assert.equal(failed.code, 1);
  assert.match(failed.stdout + failed.stderr, /connection-timeout/);
  await eventually(async () => !(await system.kubectl(['get', 'pods'])).includes('-test'));
});
