import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { injectInto, mounted, runInject, settingsOf, TEST_IMAGE, TOKEN_PLACE } from '../support/inject.ts';
import {
  addServiceAccounts,
  admitted,
  CHART,
  labelled,
  namesOf,
  namespaceOf,
  pod,
  server,
  stored,
} from '../support/label.ts';
import { object } from '../support/manifests.ts';
import { eventually, output, run } from '../support/run.ts';

test('the label never stops a pod from being created', async () => {
  const taken = { initContainers: [{ name: 'kubereach', image: 'own:1' }] };
  assert.deepEqual(await namesOf(labelled(pod({}, taken), 'both')), ['kubereach']);
  assert.deepEqual(await namesOf(labelled(pod({}, { os: { name: 'windows' } }), 'both')), []);
  assert.deepEqual(await namesOf(labelled(pod({}, { hostNetwork: true }), 'both')), ['kubereach-wait']);
  assert.deepEqual(await namesOf(labelled(pod({ ports: [{ containerPort: 9740 }] }), 'both')), [
    'kubereach-wait',
  ]);
  assert.deepEqual(
    await namesOf(labelled(pod({}, { resources: { limits: { cpu: '10m', memory: '20Mi' } } }), 'both')),
    ['kubereach-wait', 'kubereach'],
  );
  const underRun = pod(mounted('token', TOKEN_PLACE.replace('/var', '')), {
    volumes: [{ name: 'token', secret: { secretName: 'token' } }],
  });
  assert.deepEqual(await namesOf(labelled(underRun, 'both')), ['kubereach-wait', 'kubereach']);
  assert.deepEqual(await namesOf(labelled(pod(), 'nonsense')), []);
});

test("a namespace's label says what it left out and why, and a pod's own label insists", async () => {
  const namespace = await namespaceOf({ labels: { 'kubereach/inject': 'both' } });
  const off = { automountServiceAccountToken: false };
  await server.api(
    'POST',
    `/api/v1/namespaces/${namespace}/serviceaccounts`,
    object('v1', 'ServiceAccount', 'off', off),
  );
  const nodeNetwork = { hostNetwork: true, priorityClassName: 'system-node-critical' };
  const tokenless = /^excluded: it has no token and no kubeconfig.*To opt in.*the pod template's labels/;
  for (const [manifest, note, insisted] of [
    [pod({}, off), tokenless, BOTH],
    [pod({}, { serviceAccountName: 'off' }), tokenless, BOTH],
    [pod(mounted('none', TOKEN_PLACE), { volumes: [{ name: 'none', emptyDir: {} }] }), tokenless, BOTH],
    [pod({ args: ['--kubeconfig=/cfg/config'] }, off), /^excluded: its credentials are in no volume/, BOTH],
    [pod({}, nodeNetwork), /^excluded; no init container: it may set up.*no sidecar/, ['kubereach-wait']],
  ]) {
    const { metadata, spec } = await eventually(() => stored(manifest, namespace));
    assert.match(metadata.annotations['kubereach/injection'], note);
    assert.equal(spec.initContainers, undefined);
    assert.deepEqual(await namesOf(labelled(manifest, 'both'), namespace), insisted);
  }
});

test('the label copes with a pod that has hundreds of variables and a long script', async () => {
  const env = Array.from({ length: 500 }, (_, index) => ({
    name: `KUBE_V${index}`,
    value: `$(KUBE_V0) ${'x'.repeat(40)}`,
  }));
  assert.deepEqual(await namesOf(labelled(pod({ env, args: ['echo hello\n'.repeat(3000)] }), 'both')), BOTH);
});

const sized = (requests, limits = requests) => pod({ resources: { requests, limits } });
const SMALL = sized({ cpu: '100m', memory: '128Mi' });
const range = (...limits) => object('v1', 'LimitRange', 'range', { spec: { limits } });
const quota = (hard, used = {}) =>
  object('v1', 'ResourceQuota', 'quota', {
    spec: { hard },
    status: { hard, used: { ...Object.fromEntries(Object.keys(hard).map((key) => [key, '0'])), ...used } },
  });
const container = (bounds) => range({ type: 'Container', ...bounds });
const BOTH = ['kubereach-wait', 'kubereach'];

/** Each: what the namespace holds, a pod that it admits, what the label may add, and the first one's resources. */
const TIGHT = {
  'a minimum': [
    [container({ min: { cpu: '100m', memory: '128Mi' } })],
    pod(),
    BOTH,
    { requests: { cpu: '100m', memory: '128Mi' } },
  ],
  'a maximum, with a quota': [
    [container({ max: { cpu: '4', memory: '8Gi' } }), quota({ 'requests.cpu': '2' })],
    SMALL,
    BOTH,
    SMALL.spec.containers[0].resources,
  ],
  'a maximum below our limit': [
    [container({ max: { cpu: '200m', memory: '80Mi' } })],
    sized({ cpu: '5m', memory: '8Mi' }, { cpu: '10m', memory: '16Mi' }),
    BOTH,
    { requests: { cpu: '5m', memory: '8Mi' }, limits: { cpu: '50m', memory: '64Mi' } },
  ],
  'a maximum too low to run in': [[container({ max: { memory: '32Mi' } })], pod(), []],
  'a tiny default': [
    [container({ default: { cpu: '10m', memory: '16Mi' } })],
    pod(),
    BOTH,
    { requests: { cpu: '50m', memory: '64Mi' }, limits: { cpu: '50m', memory: '64Mi' } },
  ],
  'a ratio': [
    [container({ maxLimitRequestRatio: { cpu: '3', memory: '1.1' } })],
    sized({ cpu: '100m', memory: '1Gi' }, { cpu: '200m', memory: '1Gi' }),
    BOTH,
  ],
  'a ratio for the pod': [
    [range({ type: 'Pod', maxLimitRequestRatio: { cpu: '2' } })],
    sized({ cpu: '100m' }, { cpu: '200m' }),
    BOTH,
  ],
  'a maximum for the pod': [[range({ type: 'Pod', max: { cpu: '100m' } })], SMALL, ['kubereach-wait']],
  'a quota with room for the sidecar, just': [
    [quota({ 'limits.memory': '1Gi' }, { 'limits.memory': '800Mi' })],
    SMALL,
    BOTH,
  ],
  'a quota with room for the init container': [
    [quota({ 'limits.memory': '1Gi' }, { 'limits.memory': '801Mi' })],
    SMALL,
    ['kubereach-wait'],
  ],
  ...Object.fromEntries(
    ['Never', 'OnFailure'].map((restartPolicy) => [
      `a quota with room for the init container, and an init container whose restartPolicy is ${restartPolicy}`,
      [
        [quota({ 'limits.memory': '128Mi' })],
        pod(SMALL.spec.containers[0], {
          initContainers: [{ ...SMALL.spec.containers[0], name: 'migrate', restartPolicy }],
        }),
        ['kubereach-wait', 'migrate'],
      ],
    ]),
  ),
  'a quota with room for neither': [[quota({ memory: '16Mi' })], sized({ memory: '16Mi' }), []],
  "defaults, and the pod's own resources": [
    [container({ default: { cpu: '100m' } })],
    pod({}, { resources: { limits: { cpu: '100m' } } }),
    [],
  ],
  'a quota, and an empty resources on the pod': [
    [quota({ 'limits.memory': '1Gi' })],
    pod(SMALL.spec.containers[0], { resources: {} }),
    BOTH,
  ],
  'a quota that spares BestEffort pods': [
    [{ ...quota({ cpu: '1' }), spec: { hard: { cpu: '1' }, scopes: ['NotBestEffort'] } }],
    pod(),
    ['kubereach-wait'],
  ],
  'a full quota of pods that spares BestEffort ones': [
    [{ ...quota({ pods: '1' }, { pods: '1' }), spec: { hard: { pods: '1' }, scopes: ['NotBestEffort'] } }],
    pod(),
    ['kubereach-wait'],
  ],
  'a ratio for storage': [
    [container({ maxLimitRequestRatio: { 'ephemeral-storage': '2' } })],
    sized({ 'ephemeral-storage': '1Gi' }),
    [],
  ],
  'a default device, and a quota of one': [
    [container({ default: { 'example.org/gpu': '1' } }), quota({ 'requests.example.org/gpu': '1' })],
    pod(),
    ['kubereach-wait'],
  ],
};

let namespaces = 0;

async function namespaceWith(objects) {
  const namespace = `tight-${++namespaces}`;
  await server.pod({ namespace });
  await addServiceAccounts(namespace);
  for (const item of objects) {
    const path = `/api/v1/namespaces/${namespace}/${item.kind.toLowerCase()}s`;
    await server.api('POST', path, item);
    // No controller runs here to fill it in.
    if (item.status) await server.api('PUT', `${path}/quota/status`, item);
  }
  // The admission plugins' caches take a moment to hold the objects.
  await sleep(200);
  return namespace;
}

const isAdmitted = async (manifest, namespace) =>
  (await server.api('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, manifest)).status === 201;

for (const [title, [objects, manifest, names, resources]] of Object.entries(TIGHT)) {
  test(`the label fits in, or gives way, under ${title}`, async () => {
    const namespace = await namespaceWith(objects);
    assert.ok(await isAdmitted(manifest, namespace));
    await eventually(async () => {
      const added = await admitted(labelled(manifest, 'both'), namespace);
      assert.deepEqual(
        added.map(({ name }) => name),
        names,
      );
      if (resources) assert.deepEqual(added[0].resources, resources);
      return true;
    });
  });
}

test('under any range and quota, a pod that is admitted without the label is admitted with it', async () => {
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const amounts = (cpu, memory) => some({ cpu: fc.constantFrom(...cpu), memory: fc.constantFrom(...memory) });
  const low = amounts(['1m', '20m', '60m'], ['8Mi', '40Mi', '100M']);
  const high = amounts(['60m', '0.3', '2'], ['100M', '200Mi', '2Gi']);
  const ratio = amounts(['1', '4', '60'], ['1.5', '30']);
  const bounds = { min: low, max: high, maxLimitRequestRatio: ratio };
  const rules = fc.tuple(
    some({ ...bounds, default: high }),
    some(bounds),
    high,
    fc.constantFrom('', 'limits.'),
  );
  const resources = some({ requests: low, limits: high });
  const pods = fc.tuple(
    resources,
    fc.array(fc.tuple(resources, fc.constantFrom(undefined, 'Always', 'Never', 'OnFailure')), {
      maxLength: 2,
    }),
  );
  const settings = { seed: 9740, numRuns: 20 };
  let tried = 0;
  for (const [ofContainer, ofPod, hard, prefix] of await fc.sample(rules, settings)) {
    const limits = Object.fromEntries(Object.entries(hard).map(([name, amount]) => [prefix + name, amount]));
    const objects = [range({ type: 'Container', ...ofContainer }, { type: 'Pod', ...ofPod }), quota(limits)];
    const namespace = await namespaceWith(objects);
    for (const [own, inits] of await fc.sample(pods, settings)) {
      const initContainers = inits.map(([taken, restartPolicy], index) => ({
        name: `init-${index}`,
        image: 'app:1',
        resources: taken,
        restartPolicy,
      }));
      const manifest = pod({ resources: own }, { initContainers });
      if (!(await isAdmitted(manifest, namespace))) continue;
      tried++;
      // On a busy machine, the first answer may have come before the plugins' caches held the objects.
      const holds = () =>
        admitted(labelled(manifest, 'both'), namespace).catch(async (error) => {
          if (await isAdmitted(manifest, namespace)) throw error;
          return tried--;
        });
      await eventually(holds).catch((error) =>
        assert.fail(`${error.message}\n${JSON.stringify([...objects, manifest])}`),
      );
    }
  }
  assert.ok(tried > 30, `only ${tried} pods were tried`);
});

test('a Guaranteed pod stays so, through the label and through inject', async () => {
  const injected = JSON.parse((await runInject(['--mode=both'], { input: JSON.stringify(SMALL) })).stdout);
  for (const manifest of [
    injected,
    labelled(SMALL, 'both'),
    labelled(sized({ cpu: '10m', memory: '16Mi' }), 'both'),
  ]) {
    const { body } = await server.api('POST', '/api/v1/namespaces/default/pods?dryRun=All', manifest);
    assert.deepEqual([body.status.qosClass, body.spec.initContainers.length], ['Guaranteed', 2]);
  }
});

test("the label and inject agree on a kubeconfig in place of a token, a mesh's namesake and the pod's own proxy", async () => {
  const env = [
    { name: 'D', value: '/cfg' },
    { name: 'KUBECONFIG', value: '$(D)/config' },
    { name: 'https_proxy', value: '127.0.0.1:3128' },
  ];
  const containers = [
    {
      name: 'consul-server',
      image: 'app:1',
      env,
      volumeMounts: ['/cfg', '/usr/local/bin'].map((mountPath) => ({ name: 'cfg', mountPath })),
    },
    { name: 'logs', image: 'logs:1' },
  ];
  const spec = {
    containers,
    automountServiceAccountToken: false,
    volumes: [{ name: 'cfg', secret: { secretName: 'cfg' } }],
  };
  const manifest = pod(
    {},
    { ...spec, initContainers: [{ name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' }] },
  );
  const expected = await admitted(
    JSON.parse((await runInject([], { input: JSON.stringify(manifest) })).stdout),
  );
  assert.deepEqual([expected[1].args, expected[1].volumeMounts.length], [['wait', '--client=kubectl'], 1]);
  assert.deepEqual(await admitted(labelled(manifest, 'init')), expected);
  assert.deepEqual(await namesOf(labelled(pod({}, spec), 'both')), ['kubereach']);
});

test("the label puts the init container after a mesh's native sidecar", async () => {
  const initContainers = [
    { name: 'istio-proxy', image: 'proxy:1', restartPolicy: 'Always' },
    { name: 'migrate', image: 'app:1' },
  ];
  assert.deepEqual(await namesOf(labelled(pod({}, { initContainers }), 'init')), [
    'istio-proxy',
    'kubereach-wait',
    'migrate',
  ]);
});

test("only a native sidecar counts as the pod's own proxy, for the label as for inject", async () => {
  const proxied = {
    name: 'app',
    image: 'app:1',
    env: [{ name: 'HTTPS_PROXY', value: 'http://localhost:3128' }],
  };
  const initContainers = [{ name: 'migrate', image: 'app:1', restartPolicy: 'OnFailure' }];
  for (const [containers, names] of [
    [[proxied], ['kubereach-wait', 'migrate']],
    [[proxied, { name: 'proxy', image: 'proxy:1' }], ['migrate']],
  ]) {
    const manifest = pod({}, { containers, initContainers });
    assert.deepEqual(await namesOf(labelled(manifest, 'init')), names);
    assert.deepEqual(await namesOf(injectInto(manifest).manifest), names);
  }
});

const upgrade = (values) =>
  output(
    ['helm', 'upgrade', 'kubereach', CHART, '--set', `image=${TEST_IMAGE},injection.enabled=true,${values}`],
    {
      env: { KUBECONFIG: server.kubeconfig },
    },
  );
const settingsIn = async (namespace, annotations) =>
  settingsOf(await stored({ ...pod(), metadata: { name: 'app', annotations } }, namespace));
const GATED = { 'kubereach/inject': 'init' };

test("a namespace's fail-open counts as an annotation or a label, unless the pod has its own", async () => {
  const open = { 'kubereach/fail-open': 'true' };
  for (const metadata of [{ labels: GATED, annotations: open }, { labels: { ...GATED, ...open } }]) {
    const namespace = await namespaceOf(metadata);
    assert.equal((await settingsIn(namespace)).failOpen, true);
    assert.equal((await settingsIn(namespace, { 'kubereach/fail-open': 'false' })).failOpen, false);
  }
  const watched = await namespaceOf({ labels: { 'kubereach/inject': 'sidecar' }, annotations: open });
  const { failOpen, client } = await settingsIn(watched, { 'kubereach/client': 'client-go' });
  assert.deepEqual([failOpen, client], [true, 'in-cluster']);
  const mistyped = await namespaceOf({ labels: GATED, annotations: { 'kubereach/fail-open': 'ture' } });
  assert.equal((await settingsIn(mistyped)).failOpen, false);
});

test("a pod's annotations, and its namespace's fail-open, replace the chart's options", async () => {
  await upgrade('injection.args={--require,get pods,--try,--client=helm},injection.waitArgs={--fail-open}');
  const namespace = await namespaceOf({ labels: GATED });
  await eventually(async () => (await settingsIn(namespace)).failOpen);
  assert.deepEqual(await settingsIn(namespace), {
    require: ['get pods'],
    try: true,
    client: 'helm',
    failOpen: true,
  });
  const own = {
    'kubereach/require': 'get leases',
    'kubereach/try': 'false',
    'kubereach/client': 'python',
    'kubereach/fail-open': 'false',
  };
  assert.deepEqual(await settingsIn(namespace, own), {
    require: ['get leases'],
    try: false,
    client: 'python',
    failOpen: false,
  });
  const blocking = await namespaceOf({ labels: GATED, annotations: { 'kubereach/fail-open': 'false' } });
  assert.equal((await settingsIn(blocking)).failOpen, false);
  // An option for every pod singles none out.
  assert.deepEqual(await namesOf(pod({}, { automountServiceAccountToken: false }), namespace), []);
});

const withResources = (resources) =>
  run(['helm', 'upgrade', 'kubereach', CHART, '--values', '-'], {
    env: { KUBECONFIG: server.kubeconfig },
    input: JSON.stringify({ image: TEST_IMAGE, injection: { enabled: true, resources } }),
  });

test('resources that the apiserver would refuse in a pod are refused at install', async () => {
  for (const [resources, said] of [
    [{ limits: { memory: '128MB' } }, /limits.memory is 128MB, but must be a quantity/],
    [{ requests: { cpu: -1 } }, /requests.cpu is -1, but must be a quantity/],
    [{ requests: { cpu: true } }, /requests.cpu is true, but must be a quantity/],
    [{ limit: { memory: '128Mi' } }, /resources.limit is unknown/],
    [{ claims: [{ name: 'gpu' }] }, /resources.claims is unknown/],
    [{ limits: '128Mi' }, /limits must be a map/],
    [{ limits: { memroy: '128Mi' } }, /limits.memroy is unknown/],
    [{ requests: { 'example.org/gpu': 1 } }, /gpu is unknown/],
    [
      { requests: { memory: '128Mi' }, limits: { memory: '128M' } },
      /memory is 128Mi, which is above its limit of 128M/,
    ],
    [{ requests: { cpu: '5m' }, limits: { cpu: 0 } }, /cpu is 5m, which is above its limit of 0/],
  ]) {
    const path = '/api/v1/namespaces/default/pods?dryRun=All&fieldValidation=Strict';
    assert.notEqual(
      (await server.api('POST', path, pod({ resources }))).status,
      201,
      JSON.stringify(resources),
    );
    assert.match((await withResources(resources)).stderr, said);
  }
  assert.match(
    (await withResources({ limits: { memory: '128m' } })).stderr,
    /128m, in which kubereach cannot start/,
  );
  assert.match((await withResources({ requests: { cpu: '100M' } })).stderr, /100M, which no node has/);
});

test('other resources are used as they are, and give way where a namespace demands more', async () => {
  const namespaces = await Promise.all(
    [
      [quota({ 'limits.cpu': '4' })],
      [quota({ 'requests.memory': '4Gi' })],
      [container({ default: { cpu: '100m', memory: '64Mi' } })],
      [container({ max: { cpu: '100m', memory: '128Mi' } }), quota({ 'limits.cpu': '100m' })],
    ].map(namespaceWith),
  );
  for (const [resources, expected] of [
    [{ requests: { cpu: 0.5, memory: 1e8 }, limits: null }, { requests: { cpu: '500m', memory: '100M' } }],
    [
      { requests: { cpu: 0, memory: null }, limits: { cpu: '.25', 'ephemeral-storage': '1Gi' } },
      {
        requests: { cpu: '0', 'ephemeral-storage': '1Gi' },
        limits: { cpu: '250m', 'ephemeral-storage': '1Gi' },
      },
    ],
  ]) {
    assert.equal((await withResources(resources)).stderr, '');
    await eventually(async () => {
      const added = await admitted(labelled(SMALL, 'both'));
      assert.deepEqual(
        added.map((ours) => ours.resources),
        [expected, expected],
      );
      return true;
    });
    for (const namespace of namespaces)
      await eventually(() => stored(labelled(SMALL, 'both'), namespace), { seconds: 5 });
  }
});

test("the range's guard injects and fits in one go, so the order of the policies does not matter", async () => {
  // Without a second round, the amounts can only come from the first.
  await server.kubectl([
    'patch',
    'mutatingadmissionpolicy',
    'kubereach-default-limits',
    '--type=merge',
    '-p',
    '{"spec":{"reinvocationPolicy":"Never"}}',
  ]);
  await server.kubectl(['delete', 'mutatingadmissionpolicy', 'kubereach-default']);
  await eventually(async () => (await namesOf(labelled(pod(), 'init'))).length === 0);
  const namespace = await namespaceWith([container({ min: { memory: '1Gi' } })]);
  const [sidecar] = await eventually(() => admitted(labelled(pod(), 'sidecar'), namespace));
  assert.equal(sidecar.resources.requests.memory, '1Gi');
});
