// Which workloads inject gives a container, where it goes, and what inject says about it.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { parseYaml } from '../../src/lib/yaml/read.ts';
import { scratch } from '../support/cleanup.ts';
import {
  injectInto,
  injectText,
  mounted,
  PROJECTED_TOKEN,
  runInject,
  TOKEN_PLACE,
} from '../support/inject.ts';
import { deployment, object, podSpec, policy, rbac, stream } from '../support/manifests.ts';

const pod = (container, spec, metadata) =>
  object('v1', 'Pod', 'app', { spec: podSpec(container, spec) }, metadata);
const namesIn = ({ manifest }) => (manifest.spec.initContainers ?? []).map(({ name }) => name);
const named = (...names) => names.map((name) => ({ name }));

const OFF = { automountServiceAccountToken: false };
const account = (metadata, rest = OFF, name = 'default') =>
  object('v1', 'ServiceAccount', name, rest, metadata);
const binding = (subject, metadata, name = 'view') =>
  rbac('RoleBinding', name, { roleRef: { kind: 'ClusterRole', name }, subjects: [subject] }, metadata);
const role = (name, ...rules) => rbac('ClusterRole', name, { rules });
const SUBJECT = { kind: 'ServiceAccount', name: 'default' };
const SHOP = { namespace: 'shop' };
const NODE_NETWORK = { hostNetwork: true, priorityClassName: 'system-node-critical' };
const LABEL = { labels: { 'kubereach/inject': 'true' } };
const PRIVATE_TOKEN = {
  volumes: [{ name: 'api', projected: { ...PROJECTED_TOKEN.projected, defaultMode: 0o440 } }],
};
const OTHER = deployment('other', podSpec({}, { serviceAccountName: 'other' }));
const USE_SCC = {
  verbs: ['use'],
  apiGroups: ['security.openshift.io'],
  resources: ['securitycontextconstraints'],
};
const USE_PSP = { verbs: ['*'], apiGroups: ['policy'], resources: ['podsecuritypolicies'] };
const GET_PODS = { verbs: ['get'], apiGroups: [''], resources: ['pods'] };
const group = (name) => binding({ kind: 'Group', name });
const boundTo = (...rules) => [OTHER, role('own', ...rules), binding(SUBJECT, {}, 'own'), pod()];
const onHostWith = (spec) => pod({}, { hostNetwork: true, ...spec });
const NOT_READY = 'node.kubernetes.io/not-ready';
const DENY_EGRESS = policy('deny', { policyTypes: ['Egress'] });
const projected = (token) => ({
  volumes: [{ name: 'api', projected: { sources: [{ serviceAccountToken: token }] } }],
});

const SILENT = /^$/;
const UNBOUND = /pod\/app: no init container: no binding/;
const NO_TOKEN = /pod\/app: no init container: .*automountServiceAccountToken: true/;
const WILL_FAIL = /pod\/app: kubereach's checks will fail/;
const BUILDS_NETWORK = /pod\/app: no init container: .*cluster's network/;
const excluded = (reason) => new RegExp(`pod/app: excluded: .*${reason}`);

/** Each: the input, the options, whether its last object gets an init container, and what is said. */
const WHO = {
  'the only workload': [pod(), [], true, SILENT],
  'the only workload, whose ServiceAccount is unbound': [[account({}, {}), pod()], [], true, SILENT],
  'the default ServiceAccount beside another workload': [[OTHER, pod()], [], false, UNBOUND],
  'the same, beside a custom kind that makes pods': [
    [object('ray.io/v1', 'RayCluster', 'ray', { spec: { replicas: 1 } }), pod()],
    [],
    false,
    UNBOUND,
  ],
  'a ServiceAccount that cannot be seen': [[OTHER, pod({}, { serviceAccountName: 'web' })], [], true, SILENT],
  'a ServiceAccount in sight that nothing binds': [
    [OTHER, account({}, {}, 'web'), pod({}, { serviceAccountName: 'web' })],
    [],
    false,
    UNBOUND,
  ],
  'a binding to a role with a verb': [boundTo(USE_SCC, GET_PODS), [], true, SILENT],
  'a binding to a role with a path': [
    boundTo({ verbs: ['get'], nonResourceURLs: ['/metrics'] }),
    [],
    true,
    SILENT,
  ],
  'a binding to a role that cannot be seen': [[OTHER, binding(SUBJECT), pod()], [], true, SILENT],
  'a binding to an aggregated role whose parts cannot be seen': [
    [
      OTHER,
      rbac('ClusterRole', 'view', { aggregationRule: { clusterRoleSelectors: [] } }),
      binding(SUBJECT),
      pod(),
    ],
    [],
    true,
    SILENT,
  ],
  'a binding to an empty role': [boundTo(), [], false, UNBOUND],
  'a binding only to use an SCC or a PodSecurityPolicy': [boundTo(USE_SCC, USE_PSP), [], false, UNBOUND],
  "a binding to OpenShift's own role for an SCC, and no token": [
    [account(), binding(SUBJECT, {}, 'system:openshift:scc:anyuid'), pod()],
    [],
    false,
    excluded('ServiceAccount turns the token off'),
  ],
  "a binding for its namespace's group": [
    [OTHER, group('system:serviceaccounts:shop'), pod({}, {}, SHOP)],
    [],
    true,
    SILENT,
  ],
  'the same, where the workload names no namespace': [
    [OTHER, group('system:serviceaccounts:shop'), pod()],
    [],
    true,
    SILENT,
  ],
  "a binding for another namespace's group": [
    [OTHER, group('system:serviceaccounts:bank'), pod({}, {}, SHOP)],
    [],
    false,
    UNBOUND,
  ],
  'a binding for everyone': [
    [OTHER, group('system:authenticated'), group('system:serviceaccounts'), pod()],
    [],
    false,
    UNBOUND,
  ],
  'a binding that names it as a user': [
    [OTHER, binding({ kind: 'User', name: 'system:serviceaccount:shop:default' }), pod({}, {}, SHOP)],
    [],
    true,
    SILENT,
  ],
  'a binding that alone has a namespace': [
    [OTHER, binding({ ...SUBJECT, ...SHOP }), pod()],
    [],
    true,
    SILENT,
  ],
  "a binding for another namespace's ServiceAccount": [
    [OTHER, binding(SUBJECT, { namespace: 'other' }), pod({}, {}, SHOP)],
    [],
    false,
    UNBOUND,
  ],
  'a token that is mounted by hand': [
    [OTHER, pod(mounted('api', TOKEN_PLACE), { volumes: [PROJECTED_TOKEN] })],
    [],
    true,
    SILENT,
  ],
  'a token that admission mounted': [
    [
      OTHER,
      pod(mounted('kube-api-access-x7k2p', TOKEN_PLACE), {
        volumes: [{ ...PROJECTED_TOKEN, name: 'kube-api-access-x7k2p' }],
      }),
    ],
    [],
    false,
    UNBOUND,
  ],
  'a token for another service': [[OTHER, pod({}, projected({ audience: 'vault' }))], [], false, UNBOUND],
  'a token in another directory': [
    pod({}, { ...OFF, ...projected({ path: 'token' }) }),
    [],
    false,
    excluded('--service-account-dir'),
  ],
  'a kubeconfig': [
    [OTHER, pod(mounted('config', '/root/.kube'), { ...OFF, volumes: [{ name: 'config', secret: {} }] })],
    [],
    true,
    SILENT,
  ],
  'the only workload, which a policy cuts off': [[DENY_EGRESS, pod()], [], false, excluded('network policy')],
  'a token that the pod turns off': [pod({}, OFF), [], false, excluded('its pod spec')],
  'the same, with a binding': [[binding(SUBJECT), pod({}, OFF)], [], false, excluded('its pod spec')],
  'a token that the ServiceAccount turns off': [
    [account(), pod()],
    [],
    false,
    excluded('its ServiceAccount'),
  ],
  'the same, turned on again by the pod': [
    [account(), pod({}, { automountServiceAccountToken: true })],
    [],
    true,
    SILENT,
  ],
  "the same, with a binding, as in Tiller's fault": [
    [account(), binding(SUBJECT), pod()],
    [],
    false,
    NO_TOKEN,
  ],
  "Tiller's fault under --fail-open": [
    [account(), binding(SUBJECT), pod()],
    ['--fail-open'],
    true,
    WILL_FAIL,
  ],
  "another namespace's tokenless ServiceAccount": [
    [account({ namespace: 'other' }), pod({}, {}, SHOP)],
    [],
    true,
    SILENT,
  ],
  "a volume in the token's directory": [
    pod(mounted('none', TOKEN_PLACE), { volumes: [{ name: 'none', emptyDir: {} }] }),
    [],
    false,
    excluded('a volume covers'),
  ],
  'a Secret at /run/secrets, which is no token': [
    pod(mounted('s', '/run/secrets'), { ...OFF, volumes: [{ name: 's', secret: {} }] }),
    [],
    false,
    excluded('its pod spec'),
  ],
  'an empty KUBECONFIG': [
    pod({ env: [{ name: 'KUBECONFIG', value: '' }] }, OFF),
    [],
    false,
    excluded('its pod spec'),
  ],
  "another cluster's kubeconfig": [
    pod({ args: ['--target-kubeconfig=/other'] }, OFF),
    [],
    false,
    excluded('its pod spec'),
  ],
  'a kubeconfig in the image, and no token': [
    pod({ args: ['--kubeconfig=/baked'] }, OFF),
    [],
    false,
    excluded('in no volume'),
  ],
  'the same, with its own label': [pod({ args: ['--kubeconfig=/baked'] }, OFF, LABEL), [], true, WILL_FAIL],
  "a token for the image's user alone": [
    pod(mounted('api', TOKEN_PLACE), PRIVATE_TOKEN),
    [],
    false,
    excluded('runAsUser'),
  ],
  'the same, where the user is named': [
    pod(mounted('api', TOKEN_PLACE), { ...PRIVATE_TOKEN, securityContext: { runAsUser: 0 } }),
    [],
    true,
    SILENT,
  ],
  'its own label': [[OTHER, pod({}, {}, LABEL)], [], true, SILENT],
  'its own label, and no token': [pod({}, OFF, LABEL), [], true, WILL_FAIL],
  'its own annotation, and no token': [
    pod({}, OFF, { annotations: { 'kubereach/require': 'get pods' } }),
    [],
    true,
    WILL_FAIL,
  ],
  '--require': [[OTHER, pod()], ['--require=get pods'], true, SILENT],
  '--require, and no token': [pod({}, OFF), ['--require=get pods'], false, NO_TOKEN],
  '--container, and no token': [pod({}, OFF), ['-c', 'app'], false, NO_TOKEN],
  '--client, and no token': [pod({}, OFF), ['--client=helm'], false, NO_TOKEN],
  '--client, and variables that it may read': [
    pod({ env: [{ name: 'HELM_KUBETOKEN', value: 'x' }] }, OFF),
    ['--client=helm'],
    true,
    SILENT,
  ],
  'a network plugin': [pod({}, NODE_NETWORK), [], false, BUILDS_NETWORK],
  'the same, opted in': [pod({}, NODE_NETWORK, LABEL), [], true, SILENT],
  'an operator that runs before the node is ready': [
    onHostWith({ tolerations: [{ key: NOT_READY, effect: 'NoSchedule' }] }),
    [],
    false,
    BUILDS_NETWORK,
  ],
  "an operator that reads the node's own configuration": [
    onHostWith({ volumes: [{ name: 'node', hostPath: { path: '/etc/kubernetes' } }] }),
    [],
    false,
    BUILDS_NETWORK,
  ],
  "another pod on the host's network": [
    onHostWith({ tolerations: [{ key: NOT_READY, effect: 'NoExecute' }] }),
    [],
    true,
    SILENT,
  ],
};

for (const [title, [objects, args, isHeld, said]] of Object.entries(WHO)) {
  test(`${isHeld ? 'an' : 'no'} init container for ${title}`, () => {
    const result = injectInto(objects, ...args);
    assert.deepEqual(namesIn(result), isHeld ? ['kubereach-wait'] : []);
    assert.match(result.said.replace(/.*raycluster.*\n/, ''), said);
  });
}

test('with no evidence, a pod with credentials gets the sidecar, but no probe that could hold it', () => {
  const { manifest, said } = injectInto([OTHER, pod()], '--mode=both', '--gate-startup', '--gate-readiness');
  assert.deepEqual(
    manifest.spec.initContainers.map(({ name, startupProbe, readinessProbe }) => [
      name,
      startupProbe,
      readinessProbe,
    ]),
    [['kubereach', undefined, undefined]],
  );
  assert.deepEqual(said.match(/(?<=pod\/app: )[^:]+/g), [
    'no init container',
    'no startup probe',
    'no readiness probe',
  ]);
  assert.equal(injectInto([OTHER, pod()], '--mode=sidecar').said, '');
});

test("a DeploymentConfig of apiVersion v1 is a workload, so Tiller's fault in it is named", () => {
  const config = object('v1', 'DeploymentConfig', 'web', { spec: { template: { spec: podSpec() } } });
  assert.deepEqual(namesIn({ manifest: injectInto(config).manifest.spec.template }), ['kubereach-wait']);
  assert.match(
    injectInto([account(), binding(SUBJECT), config]).said,
    /deploymentconfig\/web: no init container: .*no token/,
  );
});

test('a binding counts in whichever file it is, and what gets no init container is named on standard error', async () => {
  const folder = scratch();
  writeFileSync(`${folder}/pods.yaml`, stream(pod(), OTHER));
  writeFileSync(`${folder}/binding.yaml`, stream(binding(SUBJECT)));
  const inject = async (...files) => {
    const { code, stdout, stderr } = await runInject(['pods.yaml', ...files], { cwd: folder });
    return [code, stdout.match(/kubereach-wait/g).length, stderr];
  };
  const [code, count, stderr] = await inject();
  assert.deepEqual([code, count], [0, 1]);
  assert.match(stderr, /pods.yaml, line 2: pod\/app: no init container.*\n.*kubereach\/inject: "true"/);
  assert.deepEqual(await inject('binding.yaml'), [0, 2, '']);
  assert.match((await inject('--verbose'))[2], /deployment\/other: .*unseen-service-account/);
});

test('a network plugin still gets the sidecar, but is never held', () => {
  const { manifest } = injectInto(pod({}, NODE_NETWORK), '--mode=both', '--gate-startup');
  assert.deepEqual(
    manifest.spec.initContainers.map(({ name, startupProbe }) => [name, startupProbe]),
    [['kubereach', undefined]],
  );
});

test('the container that has the token is the one mirrored, wherever the token is mounted from', () => {
  const above = {
    name: 'api',
    projected: { sources: [{ serviceAccountToken: { path: 'serviceaccount/token' } }] },
  };
  for (const [volume, place] of [
    [PROJECTED_TOKEN, TOKEN_PLACE],
    [PROJECTED_TOKEN, TOKEN_PLACE.slice(4)],
    [above, '/var/run/secrets/kubernetes.io'],
  ]) {
    const containers = [{ name: 'web' }, { name: 'watcher', ...mounted('api', place) }];
    const [gate] = injectInto(pod({}, { ...OFF, containers, volumes: [volume] })).manifest.spec
      .initContainers;
    assert.deepEqual(gate.volumeMounts, [
      { name: 'api', mountPath: place.replace(/^\/run/, '/var/run'), readOnly: true },
    ]);
  }
});

const onHost = (name, container, metadata) =>
  object('v1', 'Pod', name, { spec: podSpec(container, { hostNetwork: true }) }, metadata);
const watched = (text, ...args) => injectText(text, '--mode=sidecar', ...args).text;
/** The port of each sidecar, on which its flag and its probe agree. */
const portsIn = (text) =>
  parseYaml(text).map(({ value }) => {
    const [{ args, ports, livenessProbe }] = value.spec.initContainers;
    const [{ containerPort }] = ports;
    assert.deepEqual(
      [args[1] ?? '--listen=:9740', livenessProbe.httpGet.port],
      [`--listen=:${containerPort}`, containerPort],
    );
    return containerPort;
  });

test("on the host's network, a workload's port follows from its name, whatever else is in the run", () => {
  const workloads = [onHost('cni'), onHost('csi'), onHost('csi', {}, SHOP), pod()];
  const apart = workloads.flatMap((workload) => portsIn(watched(stream(workload))));
  assert.deepEqual([new Set(apart).size, apart.at(-1)], [4, 9740]);
  assert.deepEqual(portsIn(watched(stream(...workloads))), apart);
  assert.match(injectInto(onHost('cni'), '--mode=sidecar').said, new RegExp(`port ${apart[0]} of the node`));

  const rival = pod({ ports: [{ containerPort: 80, hostPort: apart[0] }] });
  assert.deepEqual(portsIn(watched(stream(onHost('cni'), onHost('cni'), rival))), [
    apart[0] + 1,
    apart[0] + 2,
    9740,
  ]);
});

test('--listen gives the first port, and a sidecar keeps its port unless --listen is given', () => {
  const input = stream(
    onHost('cni'),
    pod(),
    onHost('csi'),
    pod({ ports: [{ containerPort: 80, hostPort: 9801 }] }),
  );
  const chosen = watched(input, '--listen=:9800');
  assert.deepEqual(portsIn(chosen), [9800, 9800, 9802, 9800]);
  assert.equal(watched(chosen, '--listen=:9800'), chosen);
  assert.equal(watched(chosen), chosen);
  assert.deepEqual(portsIn(watched(chosen, '--listen=:9900')), [9900, 9900, 9901, 9900]);

  const [own] = portsIn(watched(stream(onHost('csi'))));
  const at = (port, name) => watched(stream(onHost(name)), `--listen=:${port}`);
  assert.deepEqual(portsIn(watched(at(9740, 'cni') + at(9740, 'csi'))), [9740, 9741]);
  assert.throws(() => watched(input, '--listen=:65535'), /no port is left/);
  assert.deepEqual(portsIn(watched(stream(onHost('csi')) + at(own, 'cni'))), [own + 1, own]);
});

test("on the host's network, a workload gets no sidecar if its port would stall every update", () => {
  const rollingUpdate = (settings) => ({ rollingUpdate: settings });
  for (const [kind, spec, stalls] of [
    ['DaemonSet', {}, false],
    ['DaemonSet', { updateStrategy: rollingUpdate({ maxSurge: 1 }) }, true],
    ['DaemonSet', { updateStrategy: rollingUpdate({ maxSurge: '10%' }) }, true],
    ['DaemonSet', { updateStrategy: rollingUpdate({ maxSurge: '0%' }) }, false],
    ['Deployment', {}, true],
    ['Deployment', { replicas: 3 }, true],
    ['Deployment', { replicas: 4 }, false],
    ['Deployment', { replicas: 9, strategy: rollingUpdate({ maxUnavailable: 0 }) }, true],
    ['Deployment', { strategy: rollingUpdate({ maxUnavailable: 1 }) }, false],
    ['Deployment', { strategy: rollingUpdate({ maxSurge: 0 }) }, false],
    ['Deployment', { strategy: { type: 'Recreate' } }, false],
    ['Deployment', { template: onHost('cni', { ports: [{ containerPort: 80 }] }) }, false],
    ['StatefulSet', {}, false],
  ]) {
    const workload = object('apps/v1', kind, 'cni', { spec: { template: onHost('cni'), ...spec } });
    const { manifest, said } = injectInto(workload, '--mode=both');
    assert.deepEqual(
      [namesIn({ manifest: manifest.spec.template }).includes('kubereach'), said.includes('no sidecar')],
      [!stalls, stalls],
      JSON.stringify(workload),
    );
  }
});

test('custom kinds with a pod template are injected, and others that make pods are named', () => {
  const template = { spec: podSpec() };
  const custom = (apiVersion, kind, spec) => object(apiVersion, kind, 'web', { spec });
  for (const known of [
    custom('argoproj.io/v1alpha1', 'Rollout', { template }),
    custom('apps.openshift.io/v1', 'DeploymentConfig', { template }),
    object('v1', 'PodTemplate', 'web', { template }),
    custom('keda.sh/v1alpha1', 'ScaledJob', { jobTargetRef: { template } }),
  ]) {
    const { manifest, said } = injectInto(known);
    assert.deepEqual([JSON.stringify(manifest).includes('kubereach-wait'), said], [true, '']);
  }
  for (const unknown of [
    { ...deployment('web'), apiVersion: 'apps.kruise.io/v1', kind: 'CloneSet' },
    custom('argoproj.io/v1alpha1', 'Rollout', { replicas: 2, workloadRef: { name: 'web' } }),
    custom('ray.io/v1', 'RayCluster', { workerGroupSpecs: [{ template }] }),
    custom('argoproj.io/v1alpha1', 'Workflow', { templates: [{ container: { image: 'app' } }] }),
    custom('kafka.strimzi.io/v1beta2', 'Kafka', { kafka: { replicas: 3 } }),
    object('template.openshift.io/v1', 'Template', 'web', { objects: [deployment('web')] }),
    custom('monitoring.coreos.com/v1', 'Prometheus', {}),
  ]) {
    const { manifest, said } = injectInto(unknown);
    assert.deepEqual(manifest, unknown);
    assert.match(said, new RegExp(`web: excluded: inject does not know the kind ${unknown.kind}`));
  }
  assert.equal(injectInto(custom('cert-manager.io/v1', 'Certificate', { dnsNames: ['a'] })).said, '');
});

test("the init container follows the pod's own proxy, and is left out where that would start after it", () => {
  const app = { name: 'app', env: [{ name: 'HTTPS_PROXY', value: 'http://localhost:3128' }] };
  const native = injectInto(
    pod(app, { initContainers: [{ name: 'proxy', restartPolicy: 'Always' }, { name: 'migrate' }] }),
  );
  assert.deepEqual(namesIn(native), ['proxy', 'kubereach-wait', 'migrate']);
  const late = injectInto(pod({}, { containers: [app, { name: 'proxy' }] }));
  assert.deepEqual(namesIn(late), []);
  assert.match(late.said, /HTTPS_PROXY points to another container/);
  assert.deepEqual([native.said, injectInto(pod(app)).said], ['', '']);
});

const meshed = (inits, containers, metadata) =>
  pod({}, { initContainers: named(...inits), containers: named(...containers) }, metadata);
const STARTUP = ['--mode=sidecar', '--gate-startup'];
const ISTIO_ON = { 'sidecar.istio.io/inject': 'true' };

/** Each: the pod, the options, the index of kubereach's container or -1 for none, and what is said. */
const MESHES = {
  "Istio's init container": [meshed(['istio-init'], ['app', 'istio-proxy']), [], 0, /^$/],
  "Linkerd's init container": [meshed(['linkerd-init'], ['linkerd-proxy', 'app']), [], 0, /^$/],
  'a native proxy': [meshed(['istio-init', 'istio-proxy', 'migrate'], ['app']), STARTUP, 2, /^$/],
  'a CNI plugin': [
    meshed(['istio-validation'], ['app', 'istio-proxy']),
    [],
    -1,
    /no init container: .*istio-proxy/,
  ],
  'a CNI plugin, with an address exempt': [
    meshed(['istio-validation'], ['app', 'istio-proxy'], {
      annotations: { 'traffic.sidecar.istio.io/excludeOutboundIPRanges': '192.0.2.1/32' },
    }),
    [],
    0,
    /^$/,
  ],
  'a CNI plugin, with the port exempt': [
    meshed(['linkerd-network-validator'], ['app', 'linkerd-proxy'], {
      annotations: { 'config.linkerd.io/skip-outbound-ports': '443,6443' },
    }),
    [],
    0,
    /^$/,
  ],
  'a proxy with no init container': [
    meshed([], ['istio-proxy', 'app']),
    [],
    0,
    /^app.yaml, line 1: pod\/app: istio-proxy starts after kubereach/,
  ],
  'the same, with only a sidecar': [meshed([], ['istio-proxy', 'app']), ['--mode=sidecar'], 0, /^$/],
  'a proxy that is added later': [
    meshed([], ['app'], { annotations: { 'linkerd.io/inject': 'enabled' } }),
    [],
    0,
    /can deadlock/,
  ],
  'a native proxy that is added later': [
    meshed([], ['app'], { labels: ISTIO_ON, annotations: { 'sidecar.istio.io/nativeSidecar': 'true' } }),
    STARTUP,
    0,
    /^$/,
  ],
  'injection that is turned off': [
    meshed([], ['app'], { labels: { 'istio.io/rev': 'default', 'sidecar.istio.io/inject': 'false' } }),
    [],
    0,
    /^$/,
  ],
  'a gateway': [meshed([], ['istio-proxy'], { labels: ISTIO_ON }), STARTUP, 0, /^$/],
  'a gateway with a helper beside it': [
    pod({}, { containers: [{ name: 'istio-proxy', args: ['proxy', 'router'] }, { name: 'logs' }] }),
    [],
    0,
    /^$/,
  ],
  'a proxy that captures nothing': [
    meshed([], ['app', 'istio-proxy'], { annotations: { 'sidecar.istio.io/interceptionMode': 'NONE' } }),
    [],
    0,
    /^$/,
  ],
  "Istio's rerouted probes": [
    meshed(['istio-init'], ['app', 'istio-proxy']),
    STARTUP,
    0,
    /no startup probe: Istio/,
  ],
  'probes that Istio may reroute': [
    meshed([], ['app'], { labels: ISTIO_ON }),
    STARTUP,
    0,
    /--gate-startup will deadlock/,
  ],
  'probes that Istio does not reroute': [
    meshed(['istio-init'], ['app', 'istio-proxy'], {
      annotations: { 'sidecar.istio.io/rewriteAppHTTPProbers': 'false' },
    }),
    STARTUP,
    0,
    /^$/,
  ],
  "Linkerd's probes": [meshed(['linkerd-init'], ['app', 'linkerd-proxy']), STARTUP, 0, /^$/],
};

for (const [title, [manifest, args, place, said]] of Object.entries(MESHES)) {
  test(`in a mesh: ${title}`, () => {
    const result = injectInto(manifest, ...args);
    assert.equal(
      namesIn(result).findIndex((name) => name.startsWith('kubereach')),
      place,
    );
    assert.match(result.said, said);
  });
}

test("a workload's label gives the mode, unless --mode does", () => {
  const names = (value, ...args) =>
    namesIn(injectInto(pod({}, {}, { labels: { 'kubereach/inject': value } }), ...args));
  assert.deepEqual(names('true'), ['kubereach-wait']);
  assert.deepEqual(names('sidecar'), ['kubereach']);
  assert.deepEqual(names('both'), ['kubereach-wait', 'kubereach']);
  assert.deepEqual(names('sidecar', '--mode=init'), ['kubereach-wait']);
});

test('a label with an unknown value opts out, as it does under the policy', async () => {
  const labelled = (value) => pod({}, {}, { labels: { 'kubereach/inject': value } });
  assert.deepEqual(namesIn(await injectInto(labelled('init'))), ['kubereach-wait']);
  for (const value of ['False', 'no', 'sidcar'])
    assert.deepEqual(namesIn(await injectInto(labelled(value))), [], value);
});
