import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { after } from 'node:test';
import { parseDuration } from '../../src/lib/time.ts';
import { daemon, scratch } from './cleanup.ts';
import { kubectl } from './cluster.ts';
import { eventually, ROOT } from './run.ts';
import { listen } from './servers.ts';

/** Every wait, in the rules and in the servers, is this many times shorter than in a real installation. */
const SPEED = 20;
const sooner = (duration) => `${parseDuration(duration) / SPEED}ms`;

const allPods = async () => JSON.parse(await kubectl(['get', 'pods', '-A', '-o', 'json'])).items;

/** Stands in for kube-state-metrics, which Debian and conda-forge lack. The states are the real kubelet's. */
async function podStates() {
  const lines = (await allPods()).flatMap(({ metadata: { namespace, name, uid }, status }) => {
    const pod = `namespace="${namespace}",pod="${name}",uid="${uid}"`;
    const containers = (status.initContainerStatuses ?? []).flatMap(({ name: container, state }) =>
      Object.entries(state).map(([kind, { reason }]) =>
        kind === 'running'
          ? `kube_pod_init_container_status_running{${pod},container="${container}"} 1\n`
          : `kube_pod_init_container_status_${kind}_reason{${pod},container="${container}",reason="${reason}"} 1\n`,
      ),
    );
    return [`kube_pod_status_phase{${pod},phase="${status.phase}"} 1\n`, ...containers];
  });
  return lines.join('');
}

/** Prometheus with the shipped rules, scraping the agents that run now, and an Alertmanager behind it. */
export async function startMonitoring() {
  const folder = scratch();
  const write = (name, content) => {
    writeFileSync(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
    return join(folder, name);
  };
  const notifications = [];
  const receiver = await listen(
    createServer(async (request, response) => {
      if (request.method === 'POST') notifications.push(await json(request));
      response.end(request.method === 'GET' ? await podStates().catch(() => '') : '');
    }),
  );

  // No grouping, so that every alert is a notification of its own and none can hide in another's.
  const route = {
    receiver: 'test',
    group_by: ['...'],
    group_wait: sooner('30s'),
    group_interval: sooner('1m'),
  };
  const receivers = [{ name: 'test', webhook_configs: [{ url: `http://127.0.0.1:${receiver.port}` }] }];
  // Debian's build reads its templates from /usr/share, so it gets a view where the unpacked package's are there.
  const unpacked = 'mount --bind "$(dirname "$(command -v "$0")")/../share" /usr/share; exec "$0" "$@"';
  const alertmanager = daemon('unshare', [
    ...['--mount', 'sh', '-ec', unpacked, 'prometheus-alertmanager'],
    `--config.file=${write('alertmanager.yaml', { route, receivers })}`,
    `--storage.path=${folder}/alerts`,
    '--web.listen-address=127.0.0.1:9093',
    '--cluster.listen-address=',
  ]);

  // No Prometheus Operator runs here, so the targets get the PodMonitor's labels by hand.
  const agents = (await allPods())
    .filter(({ metadata, status }) => status.phase === 'Running' && !metadata.deletionTimestamp)
    .filter(({ spec }) =>
      [...spec.containers, ...(spec.initContainers ?? [])].some(({ name }) => name === 'kubereach'),
    )
    .map(({ metadata, spec, status }) => ({
      targets: [`${status.podIP}:9740`],
      labels: { namespace: metadata.namespace, pod: metadata.name, node: spec.nodeName },
    }));
  const rules = readFileSync(`${ROOT}charts/kubereach/files/alerts.yaml`, 'utf8');
  const config = {
    global: { scrape_interval: sooner('30s'), evaluation_interval: sooner('30s') },
    rule_files: [write('rules.yaml', rules.replace(/(?<=for: |offset |\[|m:)\d+[ms]\b/g, sooner))],
    alerting: { alertmanagers: [{ static_configs: [{ targets: ['127.0.0.1:9093'] }] }] },
    scrape_configs: [
      { job_name: 'kubereach', static_configs: agents },
      { job_name: 'pod-states', static_configs: [{ targets: [`127.0.0.1:${receiver.port}`] }] },
    ],
  };
  const prometheus = daemon('prometheus', [
    `--config.file=${write('prometheus.yaml', config)}`,
    `--storage.tsdb.path=${folder}/data`,
    '--web.listen-address=127.0.0.1:9090',
  ]);
  after(() => Promise.all([prometheus.stop(), alertmanager.stop()]));

  const query = async (expression) => {
    const response = await fetch(
      `http://127.0.0.1:9090/api/v1/query?query=${encodeURIComponent(expression)}`,
    );
    return (await response.json()).data.result;
  };
  await eventually(async () => (await fetch('http://127.0.0.1:9093/-/ready')).ok);
  await eventually(async () => (await query('kubereach_up == 1')).length === agents.length, { seconds: 90 });
  return { query, notifications, agents };
}
