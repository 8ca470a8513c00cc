import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BUSYBOX, fromHost, inspect, namespace, PRIVILEGED, whileFiltered } from '../support/cluster.ts';
import { TEST_IMAGE } from '../support/inject.ts';
import { binding, object } from '../support/manifests.ts';
import { eventually, output } from '../support/run.ts';
import { assertCause } from '../support/scenario.ts';

// Real clients that fail in a pod where the apiserver can be used, and what the experiments of --inside make of them.

const space = await namespace('experiments', PRIVILEGED);

async function podRunning(name, program, args, container = {}) {
  const { path, volumeMounts, volumes } = await fromHost(program);
  const containers = [{ name: 'app', image: BUSYBOX, command: [path, ...args], volumeMounts, ...container }];
  const securityContext = { runAsUser: 1000, runAsGroup: 1000 };
  return object('v1', 'Pod', name, {
    spec: { terminationGracePeriodSeconds: 0, securityContext, containers, volumes },
  });
}

/** The official Python client, which loads the pod's configuration, makes a mistake, and logs each call that fails. */
const python = (mistake, callOptions = '') => [
  '-uc',
  `import time, traceback
from kubernetes import client, config
settings = client.Configuration()
config.load_incluster_config(settings, try_refresh_token=False)
settings.retries = 0
${mistake}
api = client.CoreV1Api(client.ApiClient(settings))
while True:
    try: api.list_namespaced_config_map("${space.name}", ${callOptions})
    except Exception: traceback.print_exc()
    time.sleep(1)`,
];

const oldToken = (await space.kubectl(['create', 'token', 'tokenless'])).trim();
await space.kubectl(['delete', 'serviceaccount', 'tokenless']);

const STARVED_CONTROLLER = [
  '--secure-port=0',
  // With no controller, it only renews its lease.
  '--controllers=-ttl',
  '--kube-api-qps=0.001',
  '--kube-api-burst=2',
  `--leader-elect-resource-namespace=${space.name}`,
  '--leader-elect-lease-duration=11m',
  '--leader-elect-renew-deadline=10m',
  '--leader-elect-retry-period=1s',
];

const CASES = [
  ['no-token', 'python3', python('settings.api_key = {}'), /system:anonymous/, /403 with no token/],
  [
    'other-token',
    'python3',
    python(`settings.api_key = {key: "Bearer ${oldToken}" for key in settings.api_key}`),
    /\(401\)/,
    /403 with no token, and 401 with a bad one/,
  ],
  [
    'deadline',
    'python3',
    python('', '_request_timeout=(5, 0.0001)'),
    /Read timed out/,
    /All 12 new connections/,
  ],
  [
    'rate-limiter',
    'kube-controller-manager',
    STARVED_CONTROLLER,
    /client rate limiter/,
    /All 12 new connections/,
  ],
];

await space.apply({
  apiVersion: 'v1',
  kind: 'List',
  items: [
    binding('default', { kind: 'ClusterRole', name: 'edit' }),
    ...(await Promise.all(CASES.map(([variant, program, args]) => podRunning(variant, program, args)))),
    await podRunning('limited', 'python3', python('settings.api_key = {}'), {
      resources: { limits: { memory: '256Mi' } },
    }),
  ],
});

async function insideOnceLogged(name, error) {
  const repeats = async () => (await space.kubectl(['logs', name])).match(new RegExp(error, 'g'))?.length;
  await eventually(async () => (await repeats()) >= 12, { everyMs: 1000 });
  const report = await inspect(name, '-n', space.name, '--inside', '--image', TEST_IMAGE);
  await space.kubectl(['delete', 'pod', name, '--wait=false']);
  return report;
}

for (const [variant, program, , error, evidence] of CASES)
  test(`client-fault/${variant}: ${program} keeps logging ${error.source} while kubereach gets through`, async (context) => {
    const report = await insideOnceLogged(variant, error);
    context.diagnostic(JSON.stringify(report.cause, null, 1));
    assertCause(report, `client-fault/${variant}`, evidence);
    assert.equal(report.cause.confidence, 'likely');
  });

test("the experiments are made from kubereach's own pod too", async () => {
  const report = await insideOnceLogged('limited', /system:anonymous/);
  assertCause(report, 'client-fault/no-token', /403 with no token/);
});

/** kubectl, which asks for something again and again. */
async function podAsking(name, request) {
  const pod = await podRunning(name, 'kubectl', []);
  const [container] = pod.spec.containers;
  container.command = [
    'sh',
    '-c',
    `export HOME=/dev/shm; while :; do timeout 8 ${container.command[0]} ${request}; sleep 1; done`,
  ];
  await space.apply(pod);
  return space.running(name);
}

const inside = (name) =>
  inspect(name, '-n', space.name, '--inside', '--image', TEST_IMAGE, '--request-timeout', '2s');

test('connections of which some are lost are told from those of which all are', async () => {
  const { podIP } = (await podAsking('lossy', 'get configmaps')).status;
  const dropping = (which) => `ip saddr ${podIP} ip daddr 10.96.0.1 ${which} drop`;
  // Linux gives outgoing connections even ports, so this drops every packet of about half of them.
  const some = await whileFiltered(dropping('tcp sport & 2 == 0'), () =>
    eventually(async () => {
      const { cause, warnings } = await inside('lossy');
      return cause ?? warnings[0];
    }),
  );
  assert.match(`${some.code}/${some.variant}`, /intermittent/);
  assert.match(some.evidence.join('\n'), / ([1-9]|1[01]) of 12 new connections/);
  const all = await whileFiltered(dropping(''), () => inside('lossy'));
  assertCause(all, 'connection-timeout/service-routing', / 0 of 12 new connections to 10.96.0.1/);
  await space.kubectl(['delete', 'pod', 'lossy', '--wait=false']);
});

test('a default route through a second network is told from a firewall on the node', async () => {
  const { podIP } = (await podAsking('two-networks', 'get configmaps')).status;
  const [, network] = /link-netns (\S+)/.exec(
    await output(['ip', 'link', 'show', /dev (\S+)/.exec(await output(['ip', 'route', 'get', podIP]))[1]]),
  );
  for (const step of [
    'link add net1 type veth peer name nowhere',
    'address add 198.51.100.5/24 dev net1',
    'link set net1 up',
    'link set nowhere up',
    'route replace default dev net1',
  ])
    await output(['ip', '-n', network, ...step.split(' ')]);
  const { cause } = await inside('two-networks');
  assert.equal(cause.variant, 'second-network', JSON.stringify(cause));
  assert.match(cause.evidence.join('\n'), /through net1, from 198.51.100.5/);
  await space.kubectl(['delete', 'pod', 'two-networks', '--wait=false']);
});

for (const [request, error, code, evidence] of [
  ['get nodes', /cannot list/, 'permission-denied', /may not list nodes/],
  ['get widgets.example.com', /have a resource type/, 'resource-unknown', /Discovery confirms/],
])
  test(`${code}: kubectl keeps failing to ${request}`, async () => {
    await podAsking(code, request);
    const { cause, warnings, verdict } = await insideOnceLogged(code, error);
    const found = cause ?? warnings[0];
    assert.deepEqual([found.code, verdict === 'verified'], [code, false]);
    assert.match(found.evidence.join('\n'), evidence);
  });

test('a cluster DNS that does not answer is the cause for a client that dials the Service by name', async () => {
  const pod = await podRunning(
    'by-name',
    'python3',
    python('settings.host = "https://kubernetes.default.svc"'),
  );
  const dnsConfig = { nameservers: ['127.0.0.1'], searches: ['svc.cluster.local', 'cluster.local'] };
  Object.assign(pod.spec, { dnsPolicy: 'None', dnsConfig });
  await space.apply(pod);
  await space.running('by-name');
  const { cause } = await insideOnceLogged('by-name', /urllib3.exceptions.MaxRetryError/);
  assert.equal(cause?.code, 'cluster-dns-failed', JSON.stringify(cause));
});
