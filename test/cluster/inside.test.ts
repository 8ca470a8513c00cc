import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { scratch } from '../support/cleanup.ts';
import { ADMIN, inspect, kubectl, namespace, pod, whileServiceBlocked } from '../support/cluster.ts';
import { TEST_IMAGE } from '../support/inject.ts';
import { deployment, object, policy } from '../support/manifests.ts';
import { BIN, eventually, QUICK_NODE, ROOT, start } from '../support/run.ts';
import { assertCause, assertHealthy } from '../support/scenario.ts';

// Where --inside runs its checks, and that it harms nothing, under a real kubelet and real controllers.

const space = await namespace('unharmed');
const QUICK = { terminationGracePeriodSeconds: 0 };
const LIMITED = { resources: { limits: { memory: '64Mi' } } };
const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
const insideOf = (where, name, ...args) =>
  inspect(name, '-n', where.name, '--inside', '--image', TEST_IMAGE, ...args);
const inside = (name, ...args) => insideOf(space, name, ...args);
const get = async (...args) => JSON.parse(await space.kubectl(['get', ...args, '-o', 'json']));
const rowOf = (report) => report.checks.find(({ name }) => name === 'inside').detail;
const leftovers = async (where = space) =>
  (await where.kubectl(['get', 'jobs,pods', '-o', 'name'])).match(/\S+\/kubereach-\S+/g) ?? [];

function assertVerifiedByOwnPod(report) {
  assertHealthy(report);
  assert.equal(report.verdict, 'verified');
  assert.match(rowOf(report), /as system:serviceaccount:\S+:default.*Job kubereach-/);
}

function assertUndetermined(report, why) {
  assert.deepEqual([report.verdict, report.exit], ['undetermined', 3]);
  assert.match(report.warnings.flatMap(({ evidence }) => evidence).join('\n'), why);
}

/** Runs `body`, and gives every version of the objects of a kind that was seen meanwhile. */
async function whileWatching(kind, body) {
  // The pod of an earlier run may still be on its way out.
  await eventually(async () => (await leftovers()).length === 0);
  const watch = start(['kubectl', 'get', kind, '-n', space.name, '--watch', '-o', 'json'], { env: ADMIN });
  await eventually(() => watch.result.stdout);
  await body().finally(() => watch.child.kill());
  return (await watch.done).stdout.match(/^\{$.*?^\}$/gms).map((text) => JSON.parse(text));
}

test('pods with 2, 10 and 30 MiB to spare are answered for, and nothing is put in them', async () => {
  const classes = { guaranteed: { cpu: '100m', memory: '64Mi' }, burstable: { cpu: '10m', memory: '16Mi' } };
  const pods = Object.entries(classes).flatMap(([qos, requests]) =>
    [2, 10, 30].map((spare) => {
      // dd holds its buffer while it waits to write. The shell and the sandbox take another MiB.
      const script = `dd if=/dev/zero bs=${63 - spare}M | { head -c 1 >/dev/null; echo full; exec sleep inf; }`;
      const resources = { requests, limits: { cpu: '100m', memory: '64Mi' } };
      return pod(`${qos}-${spare}`, { command: ['sh', '-c', script], resources }, QUICK);
    }),
  );
  await space.apply(list(...pods));
  await Promise.all(
    pods.map(async ({ metadata: { name } }) => {
      await eventually(async () => /full/.test(await space.kubectl(['logs', name])), { everyMs: 1000 });
      assertVerifiedByOwnPod(await inside(name));
      const { spec, status } = await get('pod', name);
      const [{ restartCount, ready }] = status.containerStatuses;
      assert.deepEqual(
        [status.qosClass.toLowerCase(), spec.ephemeralContainers, restartCount, ready],
        [name.split('-')[0], undefined, 0, true],
      );
    }),
  );
  await eventually(async () => (await leftovers()).length === 0);
  await space.kubectl(['delete', 'pods', '--all', '--wait=false']);
});

test('a pod with a memory limit gets an ephemeral container only when the metrics API shows room', async (context) => {
  const metrics = object(
    'apiextensions.k8s.io/v1',
    'CustomResourceDefinition',
    'pods.metrics.k8s.io',
    {
      spec: {
        group: 'metrics.k8s.io',
        scope: 'Namespaced',
        names: { plural: 'pods', singular: 'podmetrics', kind: 'PodMetrics' },
        versions: [
          {
            name: 'v1beta1',
            served: true,
            storage: true,
            schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
          },
        ],
      },
    },
    { annotations: { 'api-approved.kubernetes.io': 'unapproved, stands in for metrics-server' } },
  );
  context.after(() => kubectl(['delete', 'crd', 'pods.metrics.k8s.io']));
  await space.apply(list(metrics, pod('measured', { resources: { limits: { memory: '256Mi' } } }, QUICK)));
  await space.running('measured');
  const insideAt = async (memory) => {
    const sample = { timestamp: new Date().toISOString(), containers: [{ name: 'app', usage: { memory } }] };
    await eventually(() => space.apply(object('metrics.k8s.io/v1beta1', 'PodMetrics', 'measured', sample)));
    const report = await inside('measured');
    assertHealthy(report);
    return [rowOf(report), (await get('pod', 'measured')).spec.ephemeralContainers?.length ?? 0];
  };
  const [tight, noneAttached] = await insideAt('251904Ki');
  assert.match(tight, /only 10 MiB/);
  const [, attached] = await insideAt('2048Ki');
  assert.deepEqual([noneAttached, attached], [0, 1]);
});

test('an ended Job, a pod that never started and a subPath token are answered for', async () => {
  const sources = [
    { serviceAccountToken: { path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt' } },
    { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
  ];
  const volumeMounts = ['token', 'ca.crt', 'namespace'].map((subPath) => ({
    name: 'api',
    mountPath: `${MOUNT}/${subPath}`,
    subPath,
  }));
  const byHand = {
    ...QUICK,
    automountServiceAccountToken: false,
    volumes: [{ name: 'api', projected: { sources } }],
  };
  const once = (container, spec) => ({
    spec: { template: { spec: pod('', container, { restartPolicy: 'Never', ...spec }).spec } },
  });
  await space.apply(
    list(
      object('batch/v1', 'Job', 'ended', once({ command: ['true'] })),
      object(
        'batch/v1',
        'Job',
        'tokenless',
        once({ command: ['true'] }, { serviceAccountName: 'tokenless' }),
      ),
      pod('unpulled', { image: 'lab.test/absent:1' }, QUICK),
      pod('subpath-running', { volumeMounts }, byHand),
      pod('subpath-crashing', { volumeMounts, command: ['false'] }, byHand),
    ),
  );
  for (const job of ['ended', 'tokenless'])
    await space.until(job, ({ status }) => status.phase === 'Succeeded');
  await space.running('subpath-running');
  await space.until('subpath-crashing', ({ status }) => status.containerStatuses?.[0].restartCount > 0);

  const [ended, tokenless, unpulled, running, crashing] = await Promise.all(
    ['job/ended', 'job/tokenless', 'unpulled', 'subpath-running', 'subpath-crashing'].map((name) =>
      inside(name),
    ),
  );
  assertVerifiedByOwnPod(ended);
  assert.equal((await get('job', 'ended')).status.succeeded, 1);
  assert.equal(tokenless.cause.code, 'token-not-mounted');
  assertHealthy(running);
  assert.equal(running.verdict, 'verified');
  for (const report of [unpulled, crashing]) {
    assert.deepEqual([report.verdict, report.cause], ['undetermined', null]);
    assert.match(rowOf(report), /reached the apiserver.*Job kubereach-/);
  }
  await space.kubectl(['delete', 'jobs,pods', '--all', '--wait=false']);
});

const service = (name, spec) => object('v1', 'Service', name, { spec: { ports: [{ port: 80 }], ...spec } });
const endpointsOfOwnPod = (slices) =>
  slices
    .flatMap(({ endpoints }) => endpoints ?? [])
    .filter(({ targetRef }) => targetRef.name.startsWith('kubereach-'));
/** With its packets dropped, kubereach's pod runs for long enough that any controller would have seen it. */
const slowlyInside = (name) => whileServiceBlocked(() => inside(name, '--request-timeout', '1s'));

test("no Service lists kubereach's pod, and no controller adopts or counts it", async () => {
  const web = deployment('web', pod('', LIMITED, QUICK).spec);
  Object.assign(web.spec.template.metadata.labels, { tier: 'front', budget: 'yes', team: 'shop' });
  await space.apply(
    list(
      web,
      service('web', { selector: { tier: 'front' } }),
      service('peers', { selector: { app: 'web' }, clusterIP: 'None', publishNotReadyAddresses: true }),
      object('policy/v1', 'PodDisruptionBudget', 'web', {
        spec: { maxUnavailable: 1, selector: { matchLabels: { budget: 'yes' } } },
      }),
    ),
  );
  const { metadata } = await space.running('web');
  let pods = [];
  const slices = await whileWatching('endpointslices', async () => {
    pods = await whileWatching('pods', async () => {
      const report = await slowlyInside('deploy/web');
      assertCause(report, 'connection-timeout/service-routing', /no answer/);
      assert.match(rowOf(report), /the label tier/);
    });
  });
  assert.deepEqual(endpointsOfOwnPod(slices), []);
  const own = pods.filter((one) => one.metadata.name.startsWith('kubereach-'));
  assert.ok(own.some(({ status }) => status.phase === 'Running' && status.podIP));
  for (const { metadata } of own) {
    const { team, budget, 'kubereach/inject': inject } = metadata.labels;
    assert.deepEqual([team, budget, inject], ['shop', undefined, 'false']);
    assert.deepEqual(
      metadata.ownerReferences.map(({ kind }) => kind),
      ['Job'],
    );
  }
  assert.equal((await get('pod', metadata.name)).metadata.deletionTimestamp, undefined);
});

test('a label that an egress policy selects on is kept, and the pod is then never ready', async (context) => {
  context.after(() => space.kubectl(['delete', 'networkpolicies', '--all']));
  const allowAll = (matchLabels) =>
    policy('out', { podSelector: { matchLabels }, policyTypes: ['Egress'], egress: [{}] });
  await space.apply(allowAll({ tier: 'front' }));
  const slices = await whileWatching('endpointslices', async () =>
    assert.equal((await slowlyInside('deploy/web')).cause.code, 'connection-timeout'),
  );
  const states = endpointsOfOwnPod(slices).map(({ conditions }) => conditions.ready || conditions.serving);
  assert.deepEqual([...new Set(states)], [false]);

  // The Service that uses unready pods selects on this label, so it must go, and the result says nothing of the workload.
  await space.apply(allowAll({ app: 'web' }));
  assertUndetermined(await inside('deploy/web'), /lacked a label/);
});

test('nothing is left after inspect is killed', async () => {
  await eventually(async () => (await leftovers()).length === 0);
  const args = ['inspect', 'deploy/web', '-n', space.name, '--inside', '--image', TEST_IMAGE];
  const { child, done } = start([...QUICK_NODE, BIN, ...args], { env: ADMIN });
  await eventually(async () => (await leftovers()).length > 0, { everyMs: 10 });
  child.kill('SIGKILL');
  assert.equal((await done).code, 'SIGKILL');
  assert.notDeepEqual(await leftovers(), []);
  await eventually(async () => (await leftovers()).length === 0, { everyMs: 1000 });
});

test('the least role is enough, and without it the missing permissions are named', async (context) => {
  context.after(() => kubectl(['delete', 'clusterrolebinding,clusterrole', 'kubereach-inspect']));
  await kubectl(['apply', '-f', `${ROOT}deploy/inspect-role.yaml`]);
  await kubectl([
    'create',
    'clusterrolebinding',
    'kubereach-inspect',
    '--clusterrole=kubereach-inspect',
    '--user=sre',
  ]);
  const config = JSON.parse(await kubectl(['config', 'view', '--raw', '-o', 'json']));
  config.users[0].user.as = 'sre';
  const kubeconfig = `${scratch()}/config`;
  writeFileSync(kubeconfig, JSON.stringify(config));
  await space.apply(pod('unlimited', {}, QUICK));
  await space.running('unlimited');

  const refused = await inside('unlimited', '--kubeconfig', kubeconfig);
  assertUndetermined(
    refused,
    /may not patch pods\/ephemeralcontainers in unharmed.*may not (create jobs|list services) in unharmed/,
  );
  await space.kubectl(['create', 'rolebinding', 'inside', '--clusterrole=kubereach-inside', '--user=sre']);
  for (const name of ['unlimited', 'deploy/web'])
    assertHealthy(await inside(name, '--kubeconfig', kubeconfig));
  await eventually(async () => (await leftovers()).length === 0, { seconds: 8 });
});

test("kubereach's pod fits a LimitRange, and a quota that refuses it is named", async () => {
  const strict = await namespace('rationed');
  const limits = [
    { type: 'Container', min: { cpu: '20m', memory: '16Mi' }, max: { cpu: '400m', memory: '80Mi' } },
  ];
  await strict.apply(list(object('v1', 'LimitRange', 'range', { spec: { limits } })));
  await strict.apply(pod('web', { resources: { requests: { cpu: '20m' }, ...LIMITED.resources } }, QUICK));
  await strict.running('web');
  assertVerifiedByOwnPod(await insideOf(strict, 'web'));

  await strict.apply(object('v1', 'ResourceQuota', 'quota', { spec: { hard: { pods: '1' } } }));
  await eventually(() => strict.kubectl(['get', 'quota', 'quota', '-o', 'jsonpath={.status.used.pods}']));
  assertUndetermined(await insideOf(strict, 'web'), /exceeded quota: quota/);
  await eventually(async () => (await leftovers(strict)).length === 0);
});
