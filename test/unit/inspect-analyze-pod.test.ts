import assert from 'node:assert/strict';
import { test } from 'node:test';
import { initContainerOf } from '../../src/tools/inspect/analyze/pod-reports.ts';
import { account, cluster, files, grant, sideOf, summary } from '../support/analyzed.ts';

import { deployment, object, podSpec, policy } from '../support/manifests.ts';
import { before, podWith } from '../support/subject.ts';

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const ISSUER = 'https://oidc.example.com/id/1';
const BOUND = [account('web'), ...grant('web', 'web')];
const web = (container, spec) =>
  deployment('web', podSpec(container, { serviceAccountName: 'web', ...spec }));
const inFiles = (...objects) => sideOf(files([...BOUND, ...objects]), 'web');
const inCluster = (...objects) => sideOf(cluster([...BOUND, ...objects], { issuer: ISSUER }), 'web');

const mounting = (mountPath, volume, mount = {}) =>
  web({ volumeMounts: [{ name: 'own', mountPath, ...mount }] }, { volumes: [{ name: 'own', ...volume }] });
const projecting = (...sources) => mounting(MOUNT, { projected: { sources } });
const token = (audience, path = 'token') => ({ serviceAccountToken: { path, audience } });
const CA = { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } };
const SECRET = { secret: { secretName: 'web' } };
const setting = (env, spec) =>
  web({ env: Object.entries(env).map(([name, value]) => ({ name, value })) }, spec);

const CASES = {
  'a whole token volume': [inFiles(projecting(token(), CA)), ''],
  'a token volume with no ca.crt': [inFiles(projecting(token())), 'failure ca-missing'],
  'a CA under another name': [
    inFiles(projecting(token(), { configMap: { name: 'ca', items: [{ key: 'ca.crt', path: 'root.pem' }] } })),
    'failure ca-missing',
  ],
  'a ConfigMap that may hold the CA': [
    inFiles(projecting(token(), { configMap: { name: 'kube-root-ca.crt' } })),
    '',
  ],
  "a ServiceAccount's Secret": [inFiles(mounting(MOUNT, SECRET)), ''],
  "Vault's token in the usual place": [
    inFiles(projecting(token('vault'), CA)),
    'failure token-wrong-audience',
  ],
  "Vault's token beside the usual one": [inFiles(projecting(token('vault', 'vault-token'), token(), CA)), ''],
  "the apiserver's usual audience": [inFiles(projecting(token('https://kubernetes.default.svc'), CA)), ''],
  'an audience that may be the issuer': [
    inFiles(projecting(token(ISSUER), CA)),
    'warning token-wrong-audience',
  ],
  'an audience that is the issuer': [inCluster(projecting(token(ISSUER), CA)), ''],
  'a URL that is not the issuer': [
    inCluster(projecting(token('https://vault.example.com'), CA)),
    'failure token-wrong-audience',
  ],
  'a Secret on /run/secrets': [inFiles(mounting('/run/secrets', SECRET)), 'failure token-not-mounted/hidden'],
  'a ConfigMap on /var/run/secrets/': [
    inFiles(mounting('/var/run/secrets/', { configMap: { name: 'web' } })),
    'failure token-not-mounted/hidden',
  ],
  'a Secret below /run/secrets': [inFiles(mounting('/run/secrets/web', SECRET)), ''],
  'an emptyDir on /run': [inFiles(mounting('/run', { emptyDir: {} })), ''],

  'a wrong port': [
    inCluster(setting({ KUBERNETES_SERVICE_PORT: '6443' })),
    'warning client-diverges/declared',
  ],
  "the Service's name with a wrong port": [
    inCluster(
      setting({ KUBERNETES_SERVICE_HOST: 'kubernetes.default.svc', KUBERNETES_SERVICE_PORT: '6443' }),
    ),
    'warning client-diverges/declared',
  ],
  "the Service's own port": [inCluster(setting({ KUBERNETES_SERVICE_PORT: '443' })), ''],
  "an apiserver's own address": [
    inCluster(setting({ KUBERNETES_SERVICE_HOST: '192.0.2.10', KUBERNETES_SERVICE_PORT: '6443' })),
    '',
  ],
  "another address on the host's network": [
    inCluster(setting({ KUBERNETES_SERVICE_HOST: '192.0.2.99' }, { hostNetwork: true })),
    'explanation client-diverges/declared',
  ],
  'a host with a scheme': [
    inCluster(setting({ KUBERNETES_SERVICE_HOST: 'https://api' })),
    'failure service-env-invalid',
  ],
  'a proxy': [
    inCluster(setting({ HTTPS_PROXY: 'http://proxy.test:3128' })),
    'warning proxy-not-bypassed/declared',
  ],
  'a proxy whose exemptions come from an earlier variable': [
    inCluster(
      setting({ LOCAL: '.svc', HTTPS_PROXY: 'http://proxy.test:3128', no_proxy: 'localhost,$(LOCAL)' }),
    ),
    'warning proxy-not-bypassed/declared',
  ],
  "a proxy that is bypassed by the kubelet's variable": [
    inCluster(setting({ HTTPS_PROXY: 'http://proxy.test:3128', NO_PROXY: '$(KUBERNETES_SERVICE_HOST)' })),
    '',
  ],
  'the same words in a ConfigMap, which the kubelet does not expand': [
    inCluster(
      object('v1', 'ConfigMap', 'proxy', {
        data: { HTTPS_PROXY: 'http://proxy.test:3128', NO_PROXY: '$(KUBERNETES_SERVICE_HOST)' },
      }),
      web({ envFrom: [{ configMapRef: { name: 'proxy' } }] }),
    ),
    'warning proxy-not-bypassed/declared',
  ],
  'a port from a later variable, which the kubelet does not expand': [
    inCluster(setting({ KUBERNETES_SERVICE_PORT: '$(PORT)', PORT: '443' })),
    'warning client-diverges/declared',
  ],
  'a proxy that is bypassed': [
    inCluster(setting({ HTTPS_PROXY: 'http://proxy.test:3128', NO_PROXY: '10.0.0.0/8' })),
    '',
  ],
};

for (const [title, [{ candidates }, expected]] of Object.entries(CASES))
  test(`the pod spec has ${title}`, () => assert.equal(summary(candidates), expected));

test('a binding beside a token that is off on purpose is offered for deletion', () => {
  const { subject, candidates } = inFiles(web({}, { automountServiceAccountToken: false }));
  assert.ok(subject.excluded);
  assert.equal(summary(candidates), 'warning token-not-mounted/by-pod');
  assert.equal(candidates[0].fault.fix.at(-1).text, 'kubectl delete rolebinding web -n shop');
});

test("a pod's token is void while its ServiceAccount is newer than it, until the kubelet renews it", () => {
  const { spec } = projecting(token(), CA).spec.template;
  const findings = (age) => {
    const objects = [account('web', { creationTimestamp: before(age) }), podWith({ spec })];
    return summary(sideOf(cluster(objects), 'web').candidates);
  };
  assert.deepEqual([60, 4000, 9000].map(findings), ['failure token-rejected/account-recreated', '', '']);
});

test("a controller's refused pods are a failure, by its condition or its latest event", () => {
  const message = 'pods "web-0" is forbidden: exceeded quota: small, requested: pods=1';
  const conditions = [{ type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message }];
  assert.equal(
    summary(inCluster({ ...web(), status: { conditions } }).candidates),
    'failure quota-exhausted',
  );
  const set = (replicas) => ({
    ...web(),
    kind: 'StatefulSet',
    metadata: { name: 'web', uid: 'a' },
    spec: { ...web().spec, replicas: 1 },
    status: { replicas },
  });
  const event = object('v1', 'Event', 'one', {
    involvedObject: { uid: 'a' },
    reason: 'FailedCreate',
    message,
  });
  assert.equal(summary(inCluster(set(0), { ...event, reason: 'FailedDelete' }).candidates), '');
  assert.equal(summary(inCluster(set(0), event).candidates), 'failure quota-exhausted');
  assert.equal(summary(inCluster(set(1), event).candidates), '');
});

const DENY = policy('deny', { policyTypes: ['Egress'] });

test('a policy is held against the address that the pod dials, also where a ConfigMap gives it', () => {
  const data = { KUBERNETES_SERVICE_HOST: '192.0.2.99', KUBERNETES_SERVICE_PORT: '8443' };
  const dialling = [
    object('v1', 'ConfigMap', 'api', { data }),
    web({ envFrom: [{ configMapRef: { name: 'api' } }] }),
  ];
  const isBlocked = (cidr) => {
    const allow = policy('allow', { policyTypes: ['Egress'], egress: [{ to: [{ ipBlock: { cidr } }] }] });
    return summary(inCluster(...dialling, allow).candidates).includes('network-policy');
  };
  assert.deepEqual([isBlocked('192.0.2.99/32'), isBlocked('192.0.2.10/32')], [false, true]);
});

const EGRESS = [{ action: 'Allow' }];
const admin = (kind, subject, rules = { egress: EGRESS }) =>
  object('policy.networking.k8s.io/v1alpha1', kind, 'base', { spec: { subject, ...rules } });
const calico = (spec) => object('projectcalico.org/v3', 'CalicoGlobalNetworkPolicy', 'base', { spec });
const team = (name) => ({ namespaces: { matchLabels: { team: name } } });

const POLICIES = {
  'an AdminNetworkPolicy': [admin('AdminNetworkPolicy', team('shop')), 'not checked', 'not checked'],
  "another team's AdminNetworkPolicy": [admin('AdminNetworkPolicy', team('lab')), 'passed', 'blamed'],
  'an AdminNetworkPolicy for ingress': [
    admin('AdminNetworkPolicy', team('shop'), { ingress: EGRESS }),
    'passed',
    'blamed',
  ],
  'a baseline policy': [admin('BaselineAdminNetworkPolicy', { namespaces: {} }), 'not checked', 'blamed'],
  "Calico's policy for all": [calico({ selector: 'all()', types: ['Egress'] }), 'not checked', 'not checked'],
  "Calico's policy for another pod": [
    calico({ selector: "has(app) && app == 'db'", egress: EGRESS }),
    'passed',
    'blamed',
  ],
  "Calico's policy for either pod": [
    calico({ selector: "app == 'db' || app == 'web'", egress: EGRESS }),
    'not checked',
    'not checked',
  ],
};

for (const [title, [foreign, alone, besideDenial]] of Object.entries(POLICIES))
  test(`with ${title}, egress is ${alone}, and a deny-all NetworkPolicy is ${besideDenial}`, () => {
    const namespace = object('v1', 'Namespace', 'shop', {}, { labels: { team: 'shop' } });
    const outcome = (...policies) => {
      const { candidates, unread } = inCluster(namespace, web(), foreign, ...policies);
      if (candidates.length > 0) return 'blamed';
      return unread.length > 0 ? 'not checked' : 'passed';
    };
    assert.deepEqual([outcome(), outcome(DENY)], [alone, besideDenial]);
  });

test("a control-plane flag's file must be in a mount, and on the host", () => {
  const findings = (flags, onHost = 'file') => {
    const spec = podSpec(
      { command: ['kube-apiserver', ...flags], volumeMounts: [{ name: 'pki', mountPath: '/pki' }] },
      { volumes: [{ name: 'pki', hostPath: { path: '/etc/pki' } }] },
    );
    const hostFile = (path) => (path === '/etc/pki/ca.crt' ? onHost : undefined);
    return summary(sideOf(files([object('v1', 'Pod', 'web', { spec })]), 'web', { hostFile }).candidates);
  };
  const ca = '--client-ca-file=/pki/ca.crt';
  assert.equal(findings([ca]), '');
  assert.equal(findings([ca], 'denied'), '');
  assert.equal(findings([ca], 'directory'), 'failure file-not-mounted/missing-on-host');
  assert.equal(findings(['--cloud-config=/etc/cloud.conf']), 'failure file-not-mounted');
  assert.equal(findings(['--client-ca-file=/old', ca]), 'warning flag-repeated');
  assert.equal(findings(['--client-ca-file /pki/ca.crt']), 'failure flag-malformed');
});

test("kubectl's wait is not taken for kubereach's init container", () => {
  const isOurs = (line) =>
    Boolean(initContainerOf({ initContainers: [{ name: 'first', args: line.split(' ') }] }));
  const lines = ['wait', 'wait --timeout 1m', 'wait --for=condition=complete job/a', 'wait job/a'];
  assert.deepEqual(lines.map(isOurs), [true, true, false, false]);
});

test('a Secret on /run/secrets is blamed only for a container that could not be started', () => {
  const { spec } = web(
    {
      volumeMounts: [
        { name: 'own', mountPath: '/run/secrets' },
        { name: 'token', mountPath: MOUNT },
      ],
    },
    {
      volumes: [
        { name: 'own', ...SECRET },
        { name: 'token', projected: { sources: [token(), CA] } },
      ],
    },
  ).spec.template;
  const findings = (exitCode) => {
    const crashing = { ready: false, state: { waiting: {} }, lastState: { terminated: { exitCode } } };
    return summary(inCluster(podWith({ spec, containers: [crashing] })).candidates);
  };
  assert.deepEqual([128, 1].map(findings), ['failure token-not-mounted/hidden', '']);
});
