// One table of pods goes through every way in, and the apiserver says what each made of it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parse } from 'yaml';
import {
  injectInto,
  mounted,
  PROJECTED_TOKEN,
  settingsOf,
  TEST_IMAGE,
  TOKEN_PLACE,
} from '../support/inject.ts';
import { admitted, namespaceOf, pod, stored } from '../support/label.ts';
import { deployment, object } from '../support/manifests.ts';
import { throughKustomize, throughTemplate } from '../support/ways-in.ts';

const LABELLED = await namespaceOf({ labels: { 'kubereach/inject': 'both' } });

const OFF = { automountServiceAccountToken: false };
const CONFIG = { volumes: [{ name: 'config', secret: { secretName: 'config' } }] };
const values = (variables) => Object.entries(variables).map(([name, value]) => ({ name, value }));
const secretKey = (name) => ({ name, valueFrom: { secretKeyRef: { name: 'later', key: name } } });
const named = (name, more) => ({ name, image: 'other:1', ...more });
const onNodes = (operator) => {
  const nodeSelectorTerms = [
    { matchExpressions: [{ key: 'kubernetes.io/os', operator, values: ['windows'] }] },
  ];
  return {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
};
const annotated = (manifest, annotations) => ({ ...manifest, metadata: { name: 'app', annotations } });

const NO_RESTART = { name: 'KUBEREACH_RESTART_POLICY', value: 'Never' };
const [INIT, SIDECAR] = ['kubereach-wait', 'kubereach'];
const byInject = (manifest) => admitted(injectInto(manifest, '--mode=both').manifest);
const PLAIN = await byInject(pod());

/** The init container and the sidecar of a plain pod, with these arguments and variables added and these mounts instead. */
const plainWith = ({ args = [], env = {}, mounts }) =>
  PLAIN.map(({ volumeMounts, ...container }) => ({
    ...container,
    args: [...container.args, ...args],
    env: [...values(env), ...container.env],
    ...(mounts?.length !== 0 && { volumeMounts: mounts ?? volumeMounts }),
  }));
const readOnly = (name, mountPath) => [{ name, mountPath, readOnly: true }];

// What differs on purpose: `inject` names the init containers that inject leaves, and a way's function makes that
// way's containers out of them. Wherever a row has no such function, the way must give just what inject gives.

/** Including the template asks for the containers, even where inject adds none. */
const alwaysAdds = (changes = {}) => ({ inject: [], template: () => plainWith(changes) });
/** The template's caller chooses the containers' place, and this one puts them first. */
const placedFirst = (...names) => ({
  inject: names,
  template: (containers) => [
    ...containers.filter(({ name }) => [INIT, SIDECAR].includes(name)),
    ...containers.filter(({ name }) => ![INIT, SIDECAR].includes(name)),
  ],
});
const without = (unwanted) => (containers) => containers.filter(({ name }) => name !== unwanted);

const PODS = {
  'a plain pod': [pod()],
  'a token under both /run and /var/run': [
    pod(
      {
        volumeMounts: [TOKEN_PLACE.replace('/var', ''), TOKEN_PLACE].map((mountPath) => ({
          name: 'config',
          mountPath,
        })),
      },
      CONFIG,
    ),
  ],
  'a .kube folder whose path recurs under /var': [
    pod(
      { volumeMounts: ['/app/.kube', '/var/app/.kube'].map((mountPath) => ({ name: 'config', mountPath })) },
      CONFIG,
    ),
  ],
  'a root pod': [pod({}, { securityContext: { runAsUser: 0 } })],
  'a seccomp profile on the container': [
    pod({ securityContext: { seccompProfile: { type: 'RuntimeDefault' } } }),
  ],
  'much to mirror': [
    pod(
      {
        env: [
          secretKey('DATABASE_PASSWORD'),
          secretKey('PROXY_KEY'),
          { name: 'NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
          { name: 'NO_PROXY', valueFrom: { configMapKeyRef: { name: 'later', key: 'list' } } },
          ...values({
            DATABASE: 'db://$(DATABASE_PASSWORD)',
            LOGIN: 'app:$(PROXY_KEY)',
            PROXY: '$(LOGIN)@proxy:3128',
            HTTPS_PROXY: 'http://$(PROXY)',
            KUBECONFIG: '/etc/first/config:/etc/second:/usr/config',
            NODE_OPTIONS: 'on',
            NODE_USE_ENV_PROXY: '1',
            PATH: 'on',
            KUBEREACH_FAIL_OPEN: 'on',
          }),
        ],
        envFrom: [{ secretRef: { name: 'settings' } }, { configMapRef: { name: 'settings' } }],
        volumeMounts: ['/etc/first/', '/etc/second', '/etc/sec', '/home/app/.kube', '/data', '/usr'].map(
          (mountPath) => ({ name: 'files', mountPath, subPathExpr: '$(NODE_NAME)' }),
        ),
        securityContext: { runAsUser: 1_000_650_000, runAsGroup: 0 },
      },
      { volumes: [{ name: 'files', emptyDir: {} }] },
    ),
  ],
  'one Secret in envFrom': [
    pod({ env: values({ NO_PROXY: 'a' }), envFrom: [{ secretRef: { name: 'db' } }] }),
  ],
  'two Secrets in envFrom': [
    pod({ envFrom: [{ secretRef: { name: 'db' } }, { secretRef: { name: 'proxy' } }] }),
  ],
  'a ConfigMap in envFrom, and an annotation': [
    annotated(pod({ envFrom: [{ configMapRef: { name: 'app' } }] }), { 'kubereach/fail-open': 'true' }),
  ],
  'a Burstable pod': [pod({ resources: { requests: { cpu: '10m' }, limits: { memory: '1Gi' } } })],
  'limits too low to run in': [
    pod({ resources: { requests: { cpu: '1m' }, limits: { cpu: '10m', memory: '1Gi' } } }),
  ],
  'a Guaranteed pod that is too small to run in': [
    pod({ resources: { limits: { cpu: '10m', memory: '16Mi' } } }),
  ],
  'a second container with more CPU': [
    pod(
      {},
      {
        containers: ['100m', '2', '1'].map((cpu, nth) =>
          named(`app-${nth}`, { resources: { limits: { cpu } } }),
        ),
      },
    ),
  ],
  'a second container with no limit': [
    pod({}, { containers: [named('app', { resources: { limits: { cpu: '1' } } }), named('logs')] }),
  ],
  'a device and storage': [
    pod({ resources: { limits: { cpu: '1', 'example.org/gpu': '1', 'ephemeral-storage': '1Gi' } } }),
  ],
  'a limit of zero': [pod({ resources: { limits: { cpu: '0' } } })],
  'resources on the pod': [pod({}, { resources: { limits: { cpu: '1' } } })],
  'a Guaranteed, tokenless pod with a kubeconfig': [
    pod(
      {
        env: values({ KUBECONFIG: '/config/file' }),
        ...mounted('config', '/config'),
        resources: { requests: { cpu: '1000m' }, limits: { cpu: '1', memory: '1Gi' } },
      },
      { ...OFF, ...CONFIG },
    ),
  ],
  'a tokenless pod with ~/.kube': [pod(mounted('config', '/home/app/.kube'), { ...OFF, ...CONFIG })],
  'a --kubeconfig flag beside a token': [
    pod({ args: ['--kubeconfig', '/config/file'], ...mounted('config', '/config') }, CONFIG),
  ],
  'a --kubeconfig that is in the image': [pod({ args: ['--kubeconfig=/baked'] })],
  'a --kubeconfig within a script': [
    pod(
      { args: ['pods=$(kubectl get pods --kubeconfig=/config/file)|cat'], ...mounted('config', '/config') },
      CONFIG,
    ),
  ],
  'a --kubeconfig that a shell fills in': [
    pod({ args: ['app --kubeconfig /config/$cluster'], ...mounted('config', '/config') }, CONFIG),
  ],
  'Windows by an old label': [
    pod({}, { nodeSelector: { 'beta.kubernetes.io/os': 'windows' } }),
    alwaysAdds(),
  ],
  'Windows by affinity': [pod({}, onNodes('In')), alwaysAdds()],
  'anything but Windows': [pod({}, onNodes('NotIn'))],
  "the pod's own client": [
    annotated(pod({ args: ['-kubeconfig=/config/file'], ...mounted('config', '/config') }, CONFIG), {
      'kubereach/client': 'controller-runtime',
    }),
  ],
  'the default client by its other name': [
    annotated(pod({ args: ['-kubeconfig=/config/file'], ...mounted('config', '/config') }, CONFIG), {
      'kubereach/client': 'client-go',
    }),
  ],
  'a KUBECONFIG that is in the image, and no token': [
    pod({ env: values({ KUBECONFIG: '/baked' }), ...mounted('config', '/config') }, { ...OFF, ...CONFIG }),
    alwaysAdds({
      args: ['--client=kubectl'],
      env: { KUBECONFIG: '/baked' },
      mounts: readOnly('config', '/config'),
    }),
  ],
  "another cluster's kubeconfig beside a token, and a Secret": [
    pod(
      {
        env: values({ KUBECONFIG: '/remote' }),
        args: ['--target-kubeconfig=/config/file'],
        ...mounted('config', '/config'),
      },
      CONFIG,
    ),
  ],
  "a kubeconfig's Secret within a volume for scratch files": [
    pod(
      {
        env: values({ KUBECONFIG: '/tmp/kube/config' }),
        volumeMounts: [
          { name: 'scratch', mountPath: '/tmp' },
          { name: 'config', mountPath: '/tmp/kube' },
        ],
      },
      { ...OFF, volumes: [...CONFIG.volumes, { name: 'scratch', emptyDir: {} }] },
    ),
  ],
  "a kubeconfig on the node, with the node's certificates, for a known user": [
    pod(
      {
        args: ['--kubeconfig=/node/file'],
        volumeMounts: ['/node', '/etc/kubernetes/pki', '/var/log'].map((mountPath) => ({
          name: 'node',
          mountPath,
        })),
        securityContext: { runAsUser: 0 },
      },
      { volumes: [{ name: 'node', hostPath: { path: '/etc' } }] },
    ),
  ],
  'a token under /run': [pod(mounted('api', TOKEN_PLACE.slice(4)), { ...OFF, volumes: [PROJECTED_TOKEN] })],
  "a token for the image's user alone": [
    pod(mounted('api', TOKEN_PLACE), {
      ...OFF,
      volumes: [{ name: 'api', projected: { ...PROJECTED_TOKEN.projected, defaultMode: 0o440 } }],
    }),
    alwaysAdds({ mounts: readOnly('api', TOKEN_PLACE) }),
  ],
  'a token that an init container mounts too': [
    pod(mounted('api', TOKEN_PLACE), {
      ...OFF,
      volumes: [PROJECTED_TOKEN],
      initContainers: [named('migrate', mounted('api', TOKEN_PLACE))],
    }),
  ],
  'a token projected by hand': [pod(mounted('api', TOKEN_PLACE), { ...OFF, volumes: [PROJECTED_TOKEN] })],
  'a tokenless pod that says what it requires': [
    annotated(pod({}, OFF), { 'kubereach/require': 'get pods' }),
  ],
  'a tokenless pod': [pod({}, OFF), alwaysAdds({ mounts: [] })],
  'a hidden token': [
    pod(mounted('none', TOKEN_PLACE), { volumes: [{ name: 'none', emptyDir: {} }] }),
    alwaysAdds({ mounts: readOnly('none', TOKEN_PLACE) }),
  ],
  'a token in the second container': [
    pod(
      {},
      {
        ...OFF,
        containers: [named('web'), named('watcher', mounted('api', TOKEN_PLACE))],
        volumes: [PROJECTED_TOKEN],
      },
    ),
    // The template's caller chooses the container, and this one takes the first.
    { inject: [INIT, SIDECAR], template: () => plainWith({ mounts: [] }) },
  ],
  'a proxy from an env file that an init container writes': [
    pod(
      {
        env: [
          {
            name: 'HTTPS_PROXY',
            valueFrom: { fileKeyRef: { volumeName: 'env', path: 'file', key: 'PROXY' } },
          },
        ],
      },
      { initContainers: [named('write', mounted('env', '/env'))], volumes: [{ name: 'env', emptyDir: {} }] },
    ),
    placedFirst('write', INIT, SIDECAR),
  ],
  "a mesh's native proxy": [
    pod(
      {},
      {
        initContainers: [
          named('istio-init'),
          named('istio-proxy', { restartPolicy: 'Always' }),
          named('migrate'),
        ],
      },
    ),
    placedFirst('istio-init', 'istio-proxy', INIT, SIDECAR, 'migrate'),
  ],
  "a mesh's proxy that is not native": [
    pod({}, { initContainers: [named('linkerd-init')], containers: [named('app'), named('linkerd-proxy')] }),
  ],
  'a proxy among its own containers': [
    pod(
      {},
      { containers: [named('app', { env: values({ HTTPS_PROXY: 'localhost:3128' }) }), named('proxy')] },
    ),
    { inject: [SIDECAR], template: () => plainWith({ env: { HTTPS_PROXY: 'localhost:3128' } }) },
  ],
  "a mesh's CNI plugin": [
    pod(
      {},
      { initContainers: [named('istio-validation')], containers: [named('app'), named('istio-proxy')] },
    ),
    { inject: [SIDECAR, 'istio-validation'], template: (containers) => [PLAIN[0], ...containers] },
  ],
  'the ServiceAccount default': [
    pod({}, { serviceAccountName: undefined }),
    // To inject it is the only workload. The label reaches every pod of the namespace, and cannot see bindings.
    { inject: [INIT, SIDECAR], label: without(INIT) },
  ],
  'the ServiceAccount default, with an annotation': [
    annotated(pod({}, { serviceAccountName: 'default' }), { 'kubereach/require': 'get pods' }),
  ],
  'a pod that cannot restart': [pod({}, { restartPolicy: 'Never' })],
  'a bare pod that restarts on failure': [
    pod({}, { restartPolicy: 'OnFailure' }),
    // The template sees only the pod spec, so it takes this for a Job's.
    {
      inject: [INIT, SIDECAR],
      template: ([init, sidecar]) => [{ ...init, env: [...init.env, NO_RESTART] }, sidecar],
    },
  ],
  'a pod that is annotated not to fail open': [annotated(pod(), { 'kubereach/fail-open': 'false' })],
  'quantities in rare units': [
    pod({ resources: { requests: { cpu: '1e-3' }, limits: { cpu: '20000u', memory: '1Ti' } } }),
  ],
  'a Guaranteed pod in rare units': [
    pod({
      resources: { requests: { cpu: '1000000000n', memory: '1000G' }, limits: { cpu: '1', memory: '1T' } },
    }),
  ],
  "the host's network": [
    pod({}, { hostNetwork: true }),
    // The label cannot choose a port, so it adds no sidecar. The template leaves the choice to the chart's author.
    {
      inject: [INIT, SIDECAR],
      label: without(SIDECAR),
      template: ([init]) => [init, { ...PLAIN[1], ports: [{ ...PLAIN[1].ports[0], hostPort: 9740 }] }],
    },
  ],
  'a kubeconfig on the node': [
    pod(
      { args: ['--kubeconfig=/node/file'], ...mounted('node', '/node') },
      { volumes: [{ name: 'node', hostPath: { path: '/etc' } }] },
    ),
    // The label never runs as root unasked, so it checks the token.
    {
      inject: [INIT, SIDECAR],
      label: (containers) =>
        containers.map((container, nth) => ({
          ...container,
          args: PLAIN[nth].args,
          securityContext: PLAIN[nth].securityContext,
        })),
    },
  ],
};

const WAYS = {
  template: async (manifest) =>
    admitted(parse(await throughTemplate(manifest, { image: TEST_IMAGE, mode: 'both' }))),
  label: (manifest) => admitted(manifest, LABELLED),
};

for (const [title, [manifest, differences = {}]] of Object.entries(PODS)) {
  test(`the ways in agree, but for what is listed, on ${title}`, async () => {
    const injected = await byInject(manifest);
    if (differences.inject)
      assert.deepEqual(
        injected.map(({ name }) => name),
        differences.inject,
      );
    for (const [way, through] of Object.entries(WAYS))
      assert.deepEqual(
        { [way]: await through(manifest) },
        { [way]: differences[way]?.(injected) ?? injected },
      );
  });
}

test("inject and the label give a network's installer no init container", async () => {
  for (const sign of [
    { tolerations: [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }] },
    { volumes: [{ name: 'node', hostPath: { path: '/etc/kubernetes/' } }] },
  ]) {
    const manifest = pod({}, { hostNetwork: true, ...sign });
    assert.deepEqual([await admitted(injectInto(manifest).manifest), await WAYS.label(manifest)], [[], []]);
  }
});

test("every way in tells a Job's init container, and only that, not to count on a restart", async () => {
  const policyOf = (containers) =>
    containers.map(({ env }) => env.find(({ name }) => name === NO_RESTART.name)?.value);
  const template = { spec: pod({}, { restartPolicy: 'OnFailure' }).spec };
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'job', uid: '1' }];
  const owned = { ...pod(), ...template, metadata: { name: 'app', ownerReferences } };
  assert.deepEqual(policyOf(await WAYS.label(owned)), ['Never', undefined]);

  for (const [manifest, expected] of [
    [object('batch/v1', 'Job', 'job', { spec: { template } }), 'Never'],
    [object('batch/v1', 'CronJob', 'job', { spec: { jobTemplate: { spec: { template } } } }), 'Never'],
    [pod({}, { restartPolicy: 'Never' }), 'Never'],
    [pod(), undefined],
    [deployment('web'), undefined],
  ]) {
    const kustomized = parse(await throughKustomize([manifest], ['sidecar', 'init']));
    for (const { spec } of [injectInto(manifest, '--mode=both').manifest, kustomized]) {
      const { initContainers } = (spec.jobTemplate?.spec ?? spec).template?.spec ?? spec;
      assert.deepEqual(
        policyOf(initContainers).map((value) => value ?? undefined),
        [expected, undefined],
      );
    }
  }
});

for (const mode of ['init', 'sidecar']) {
  test(`the ways in agree in mode ${mode}`, async () => {
    const expected = await admitted(injectInto(pod(), '--mode', mode).manifest);
    assert.equal(expected.length, 1);
    assert.deepEqual(
      await admitted(parse(await throughTemplate(pod(), { image: TEST_IMAGE, mode }))),
      expected,
    );
    assert.deepEqual(
      await admitted(pod(), await namespaceOf({ labels: { 'kubereach/inject': mode } })),
      expected,
    );
  });
}

test('kustomize cannot see the workload, so it gives every pod what a plain one with a seccomp profile and stated requests gets', async () => {
  const [plain] = PODS['a seccomp profile on the container'];
  // Its variables are the same too, but each annotation arrives through a second one, and the restart policy is empty.
  const outline = (containers) =>
    containers.map(({ env, ...rest }) => ({
      ...rest,
      env: env
        .map(({ name }) => name)
        .filter((name) => !name.startsWith('ANNOTATION_') && name !== NO_RESTART.name),
    }));
  const expected = outline(await admitted(injectInto(plain, '--mode=both', '--requests=cpu=5m').manifest));
  for (const manifest of [plain, PODS['much to mirror'][0]])
    assert.deepEqual(
      outline(await admitted(parse(await throughKustomize([manifest], ['sidecar', 'init'])))),
      expected,
    );
});

test('given only part of a container, the template keeps what a quota or the restricted level may demand', async () => {
  const manifest = { ...pod(), spec: { containers: [{ env: values({ HTTPS_PROXY: 'proxy:3128' }) }] } };
  const [init] = parse(await throughTemplate(manifest, { image: 'kubereach:1' })).spec.initContainers;
  assert.deepEqual(init.resources, {
    requests: { cpu: '5m', memory: '32Mi' },
    limits: { cpu: '250m', memory: '96Mi' },
  });
  assert.deepEqual(init.securityContext.seccompProfile, { type: 'RuntimeDefault' });
});

test("under kustomize a pod's annotations count, and a patch may still set kubereach's variables", async () => {
  const initContainers = [{ name: 'kubereach-wait', env: values({ KUBEREACH_FAIL_OPEN: 'true' }) }];
  const patch = JSON.stringify({ ...pod(), spec: { initContainers } });
  const built = await throughKustomize([annotated(pod(), { 'kubereach/require': 'get pods' })], ['init'], {
    patches: [{ patch }],
  });
  assert.deepEqual(settingsOf(await stored(parse(built))), {
    require: ['get pods'],
    try: false,
    client: 'any',
    failOpen: true,
  });
});

test("the init container keeps a pod's QoS class", async () => {
  const classes = {
    BestEffort: {},
    Burstable: { requests: { memory: '8Mi' } },
    Guaranteed: { limits: { cpu: '2', memory: '1Gi' } },
  };
  const gated = await namespaceOf({ labels: { 'kubereach/inject': 'init' } });
  for (const [qosClass, resources] of Object.entries(classes)) {
    const manifest = pod({ resources });
    for (const { status, spec } of [
      await stored(injectInto(manifest).manifest),
      await stored(manifest, gated),
    ])
      assert.deepEqual(
        [status.qosClass, spec.initContainers[0].resources],
        [qosClass, spec.containers[0].resources],
      );
  }
});
