import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BUSYBOX, fromHost, inspect, kubectl, namespace } from '../support/cluster.ts';
import { TEST_IMAGE } from '../support/inject.ts';
import { binding, object } from '../support/manifests.ts';
import { eventually } from '../support/run.ts';
import { assertCause } from '../support/scenario.ts';

// Real clients that fail in a pod where the apiserver can be used, and what the experiments of --inside make of them.

const space = await namespace('experiments');
await kubectl([
  'label',
  '--overwrite',
  'namespace',
  space.name,
  'pod-security.kubernetes.io/enforce=privileged',
]);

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

const STARVED_SCHEDULER = [
  '--secure-port=0',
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
  ['rate-limiter', 'kube-scheduler', STARVED_SCHEDULER, /client rate limiter/, /All 12 new connections/],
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
