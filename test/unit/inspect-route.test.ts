import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ciliumPolicySchema, ciliumRulesFor, passage } from '../../src/tools/manifests/cilium.ts';
import {
  binding,
  deployment,
  inspectObjects,
  object,
  podSpec,
  policy,
  rowsOf,
  stream,
} from '../support/manifests.ts';
import { kubereach } from '../support/run.ts';
import { assertCause, assertHealthy } from '../support/scenario.ts';

const account = (name) => object('v1', 'ServiceAccount', name);
const as = (name, spec, metadata) =>
  deployment(name, podSpec({}, { serviceAccountName: name, ...spec }), metadata);
const cilium = (spec) =>
  object('cilium.io/v2', 'CiliumNetworkPolicy', 'own', { spec: { endpointSelector: {}, ...spec } });
const withEnv = (name, env, spec) =>
  deployment(
    name,
    podSpec(
      {
        env: Object.entries(env).map(([name, value]) => ({ name, ...(value.valueFrom ? value : { value }) })),
      },
      spec,
    ),
  );

test('inspect and inject leave alone a workload that is cut off on purpose, and no other', async () => {
  const allowed = cilium({
    endpointSelector: { matchLabels: { app: 'allowed' } },
    egress: [{ toEntities: ['kube-apiserver'] }],
  });
  const objects = [
    policy('inward', {
      policyTypes: ['Egress'],
      egress: [{ to: [{ podSelector: {} }] }, { ports: [{ port: 53, protocol: 'UDP' }] }],
    }),
    ...['store', 'bound', 'labelled', 'allowed'].map(account),
    binding('bound'),
    allowed,
    as('bound'),
    as('labelled', {}, { labels: { 'kubereach/inject': 'true' } }),
    as('made-elsewhere'),
    as('allowed'),
    as('store'),
  ];
  const report = await inspectObjects(objects);
  assert.deepEqual(rowsOf(report), [
    'bound fail connection-timeout',
    'labelled fail connection-timeout',
    'made-elsewhere fail connection-timeout',
    'allowed ok',
    'store ok',
  ]);
  assert.deepEqual(
    report.workloads.filter(({ leftAlone }) => leftAlone).map(({ name }) => name),
    ['store'],
  );
  const { stdout, stderr } = await kubereach(['inject', '--image', 'example.com/kubereach:9'], {
    input: stream(...objects),
  });
  const gated = stdout.split('---').filter((text) => text.includes('kubereach-wait'));
  assert.deepEqual(
    gated.map((text) => /"name": ?"([\w-]+)"/.exec(text)[1]),
    ['bound', 'labelled', 'made-elsewhere'],
  );
  assert.match(stderr, /store.*a network policy cuts it off from the apiserver/);
});

test('a proxy draws a warning unless something could exempt the address that clients dial', async () => {
  const proxied = (name, NO_PROXY, more) =>
    withEnv(name, { HTTPS_PROXY: 'http://proxy.example.test:3128', NO_PROXY, ...more });
  const report = await inspectObjects([
    binding('default'),
    proxied('names', 'localhost,127.0.0.1,.svc,.cluster.local'),
    withEnv('lower', { https_proxy: 'http://proxy.example.test:3128' }),
    proxied('other-range', '10.0.0.0/8', { KUBERNETES_SERVICE_HOST: '192.0.2.10' }),
    proxied('range', 'localhost, 10.0.0.0/8'),
    proxied('own', '.svc,$(KUBERNETES_SERVICE_HOST)'),
    proxied('by-name', '.svc', { KUBERNETES_SERVICE_HOST: 'kubernetes.default.svc' }),
    withEnv('plain', { HTTP_PROXY: 'http://proxy.example.test:3128', HTTPS_PROXY: '' }),
  ]);
  assert.deepEqual(rowsOf(report), [
    'names warn proxy-not-bypassed',
    'lower warn proxy-not-bypassed',
    'other-range warn client-diverges proxy-not-bypassed',
    'range ok',
    'own ok',
    'by-name ok',
    'plain ok',
  ]);
  assert.equal(
    report.warnings[0].fix.at(-1),
    "NO_PROXY='localhost,127.0.0.1,.svc,.cluster.local,$(KUBERNETES_SERVICE_HOST)'",
  );
});

test("a network plugin's own address for the apiserver is right, unless its ConfigMap leaves that empty", async () => {
  const valueFrom = { configMapKeyRef: { name: 'endpoint', key: 'host' } };
  const plugin = (host) =>
    inspectObjects([
      object('v1', 'ConfigMap', 'endpoint', { data: { host } }),
      withEnv('plugin', { KUBERNETES_SERVICE_HOST: { valueFrom } }, { hostNetwork: true }),
    ]);
  assertCause(
    await plugin(''),
    'service-env-missing/unfilled',
    /is empty\n.* the key host of the ConfigMap endpoint/,
  );
  assertHealthy(await plugin('192.0.2.10'));
});

test("Cilium's rules are judged by peer and port, or are said to be open to doubt", () => {
  const isOpen = (
    spec,
    { onNodes = true, addresses = [{ host: '192.0.2.10', port: 6443 }], native = [] } = {},
  ) => {
    const rules = ciliumRulesFor(
      [ciliumPolicySchema.parse(cilium(spec))],
      { namespace: 'shop', account: 'web' },
      { app: 'web' },
    );
    return passage(rules, { addresses, onNodes, byName: false }, native).isOpen;
  };
  const to = (entities, port) => ({
    toEntities: entities.split(' '),
    ...(port && { toPorts: [{ ports: [port] }] }),
  });
  const everything = [to('all')];
  const cases = [
    [true, { egress: [to('kube-apiserver', { port: '6443', protocol: 'ANY' })] }],
    [true, { egress: [to('cluster', { port: '6000', endPort: 7000 })] }],
    [true, { egress: [{ toPorts: [{ ports: [{ port: '6443' }] }] }] }],
    [false, { egress: [to('kube-apiserver', { port: '443' })] }],
    [false, { egress: [to('kube-apiserver', { port: '6443', protocol: 'UDP' })] }],
    [undefined, { egress: [to('kube-apiserver', { port: '443' })] }, { addresses: [] }],
    [true, { egress: [to('host remote-node')] }, { native: [false] }],
    [undefined, { egress: [to('host')] }],
    [false, { egress: [to('host remote-node')] }, { onNodes: false }],
    [false, { egress: [to('world')] }],
    [true, { egress: [{ toCIDR: ['192.0.2.0/24'] }] }, { onNodes: false }],
    [
      false,
      { egress: [{ toCIDRSet: [{ cidr: '0.0.0.0/0', except: ['192.0.2.0/24'] }] }] },
      { onNodes: false },
    ],
    [
      undefined,
      { egress: [{ toServices: [{ k8sService: { serviceName: 'kubernetes', namespace: 'default' } }] }] },
    ],
    [false, { egress: [{}, { toEndpoints: [{}] }, { toFQDNs: [{ matchName: 'example.com' }] }] }],
    [true, { egress: [{}], enableDefaultDeny: { egress: false } }],
    [true, { egress: [{}] }, { native: [true] }],
    [false, { egress: everything, egressDeny: [to('kube-apiserver')] }, { native: [true] }],
    [true, { egress: everything, egressDeny: [to('kube-apiserver', { port: '22' }), to('world')] }],
    [
      true,
      {
        egress: [{}],
        endpointSelector: { matchLabels: { 'k8s:io.cilium.k8s.policy.serviceaccount': 'other' } },
      },
    ],
    [
      undefined,
      { egress: [{}], endpointSelector: { matchLabels: { 'io.cilium.k8s.namespace.labels.team': 'a' } } },
    ],
  ];
  for (const [expected, spec, known] of cases)
    assert.equal(isOpen(spec, known), expected, JSON.stringify([spec, known]));
});

test('a denial of Cilium is cured in its own policy, since no other can override it', async () => {
  const report = await inspectObjects([
    deployment('web'),
    binding('default'),
    cilium({ egressDeny: [{ toEntities: ['kube-apiserver'] }] }),
  ]);
  assertCause(report, 'connection-timeout/network-policy', /egressDeny rule of Cilium's policy own/);
  assert.doesNotMatch(report.cause.fix.join(), /kubectl apply/);
});
