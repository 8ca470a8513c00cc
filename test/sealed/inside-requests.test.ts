import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ResponseContext, ServerConfiguration, wrapHttpLibrary } from '@kubernetes/client-node';
import { labelsForCopy } from '../../src/tools/inspect/inside/labels.ts';
import { runInside } from '../../src/tools/inspect/inside/run.ts';
import { object, podSpec } from '../support/manifests.ts';
import { before, podWith, subjectOf } from '../support/subject.ts';

// What --inside asks of the apiserver. test/cluster/inside*.test.ts run it under a kubelet.
// It is no unit test, because those run on Node 20 too, where client-node loads only from our bundle.

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const settings = { image: 'kubereach:1', requestTimeout: 5000, inside: true };
const limited = (memory, name = 'app') => ({ name, image: 'app:1', resources: { limits: { memory } } });

/** Runs --inside against an apiserver that refuses every write, and gives the writes that were tried. */
async function writesFor(pod, { metrics = undefined, objects = [], limits = [] } = {}) {
  const writes = [];
  const answer = (request) => {
    const path = new URL(request.getUrl()).pathname;
    if (path.includes('metrics.k8s.io')) return metrics ? [200, metrics] : [404, {}];
    if (request.getHttpMethod() === 'GET')
      return [200, { items: path.endsWith('limitranges') ? [{ spec: { limits } }] : [] }];
    writes.push({ to: path.split('/').at(-1), body: JSON.parse(request.getBody()) });
    return [403, { message: 'User "sre" cannot create resource "any"' }];
  };
  const httpApi = wrapHttpLibrary({
    async send(request) {
      const [status, body] = answer(request);
      return new ResponseContext(
        status,
        { 'content-type': 'application/json' },
        { text: async () => JSON.stringify(body) },
      );
    },
  });
  const configuration = {
    baseServer: new ServerConfiguration('http://unused', {}),
    middleware: [],
    authMethods: {},
    httpApi,
  };
  const result = await runInside(subjectOf(pod, { settings, objects }), { configuration });
  return { result, writes, job: writes.find(({ to }) => to === 'jobs')?.body.spec.template.spec };
}

const sample = (usage, secondsAgo = 20) => ({
  timestamp: before(secondsAgo),
  containers: Object.entries(usage).map(([name, memory]) => ({ name, usage: { memory } })),
});
const roomy = { containers: [limited('1Gi')] };
const two = [{}, { name: 'log' }];

for (const [title, isAttached, pod, metrics] of [
  ['no limit', true, {}],
  [
    'one container of two has no limit',
    true,
    { spec: { containers: [limited('8Mi'), { name: 'log' }] }, containers: two },
  ],
  ['a limit and no metrics', false, { spec: roomy }],
  ["only the pod's own limit", false, { spec: podSpec({}, { resources: { limits: { memory: '1Gi' } } }) }],
  ['metrics that show room', true, { spec: roomy }, sample({ app: '900Mi' })],
  ['metrics that show too little', false, { spec: roomy }, sample({ app: '960000Ki' })],
  ['old metrics', false, { spec: roomy }, sample({ app: '1Mi' }, 600)],
  [
    'metrics of the run before',
    false,
    { spec: roomy, containers: [{ state: { running: { startedAt: before(5) } } }] },
    sample({ app: '1Mi' }),
  ],
  [
    'metrics that lack a container',
    false,
    { spec: { containers: [limited('1Gi'), limited('1Gi', 'log')] }, containers: two },
    sample({ app: '1Mi' }),
  ],
  [
    'a higher limit that is not yet in force',
    false,
    { spec: roomy, containers: [{ resources: { limits: { memory: '128Mi' } } }] },
    sample({ app: '100Mi' }),
  ],
  [
    'a volume in memory',
    false,
    { spec: { ...roomy, volumes: [{ name: 'shm', emptyDir: { medium: 'Memory' } }] } },
    sample({ app: '1Mi' }),
  ],
  ['an ended pod', false, { status: { phase: 'Succeeded' } }],
])
  test(`${title}: an ephemeral container is ${isAttached ? 'tried first' : 'not tried'}`, async () => {
    const { writes, result } = await writesFor(podWith(pod), { metrics });
    assert.deepEqual(
      writes.map(({ to }) => to),
      isAttached ? ['ephemeralcontainers', 'jobs'] : ['jobs'],
    );
    assert.equal(
      result.permission,
      `${isAttached ? 'patch pods/ephemeralcontainers in shop, or ' : ''}create jobs in shop`,
    );
    assert.equal(result.isEssential, true);
  });

test('nothing is sent for a Windows pod, even if only its node says so', async () => {
  const node = object('v1', 'Node', 'node', {}, { labels: { 'kubernetes.io/os': 'windows' } });
  for (const [spec, objects] of [
    [podSpec({}, { os: { name: 'windows' } }), []],
    [podSpec(), [node]],
  ]) {
    const { writes, result } = await writesFor(podWith({ spec }), { objects });
    assert.deepEqual([writes, result.isEssential], [[], true]);
    assert.match(result.unread, /Windows/);
  }
});

test("kubereach's pod has the workload's identity and network, and nothing that would compete with it", async () => {
  const shared = {
    serviceAccountName: 'operator',
    hostNetwork: true,
    dnsPolicy: 'ClusterFirstWithHostNet',
    tolerations: [{ operator: 'Exists' }],
    securityContext: { fsGroup: 7 },
    imagePullSecrets: [{ name: 'registry' }],
  };
  const container = {
    ...limited('64Gi'),
    ports: [{ containerPort: 80, hostPort: 80 }],
    env: [
      { name: 'HTTPS_PROXY', value: 'http://proxy:3128' },
      { name: 'NODE_OPTIONS', value: '--inspect' },
    ],
    securityContext: { runAsUser: 42, privileged: true },
    volumeMounts: [
      { name: 'token', mountPath: MOUNT },
      { name: 'data', mountPath: '/root/.kube' },
    ],
  };
  const volumes = [
    { name: 'token', secret: { secretName: 'token' } },
    { name: 'data', persistentVolumeClaim: { claimName: 'data' } },
  ];
  const spec = podSpec(container, {
    ...shared,
    volumes,
    priorityClassName: 'system-node-critical',
    hostname: 'web-0',
    subdomain: 'web',
  });
  const { job } = await writesFor(podWith({ spec }));
  const {
    containers: [own],
    ...rest
  } = job;
  assert.deepEqual(rest, {
    ...shared,
    nodeName: 'node',
    automountServiceAccountToken: false,
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 1,
    volumes: [{ name: 'token', secret: { secretName: 'token', optional: true } }],
  });
  assert.deepEqual(
    [own.ports, own.securityContext, own.resources.requests],
    [undefined, { runAsUser: 42 }, { cpu: '0', memory: '0' }],
  );
  assert.deepEqual(
    own.env.map(({ name }) => name).filter((name) => !name.startsWith('KUBEREACH_')),
    ['HTTPS_PROXY'],
  );
});

test("its requests and limits stay within the namespace's LimitRanges", async () => {
  const limits = [
    { type: 'Container', min: { memory: '1Gi' }, max: { cpu: '200m' }, maxLimitRequestRatio: { cpu: '2' } },
    { type: 'PersistentVolumeClaim', min: { storage: '1Ti' } },
  ];
  const { job } = await writesFor(podWith({ spec: roomy }), { limits });
  const both = { cpu: '200m', memory: '1Gi' };
  assert.deepEqual(job.containers[0].resources, { requests: both, limits: both });
});

const LABELS = {
  app: 'web',
  tier: 'front',
  'pod-template-hash': 'abc',
  'batch.kubernetes.io/job-name': 'web',
};
const selecting = (matchLabels, usesUnreadyPods = false) => ({ selector: { matchLabels }, usesUnreadyPods });
for (const [title, watchers, policyKeys, expected] of [
  ['no watcher', [], [], ['app', 'tier']],
  [
    "another workload's Service, and one with no selector",
    [selecting({ app: 'db' }), selecting(undefined)],
    [],
    ['app', 'tier'],
  ],
  [
    'two Services that one label escapes',
    [selecting({ app: 'web' }), selecting({ app: 'web', tier: 'front' })],
    [],
    ['tier'],
  ],
  ['a choice of labels', [selecting({ app: 'web', tier: 'front' })], ['app'], ['app']],
  ["only a policy's label", [selecting({ app: 'web' })], ['app'], ['app', 'tier']],
  [
    "only a policy's label, and unready pods get traffic",
    [selecting({ app: 'web' }, true)],
    ['app'],
    ['tier'],
  ],
])
  test(`labels with ${title}`, () =>
    assert.deepEqual(Object.keys(labelsForCopy(LABELS, watchers, policyKeys)), expected));
