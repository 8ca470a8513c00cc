import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  binding,
  deployment,
  inspect,
  inspectObjects,
  object,
  podSpec,
  policy,
  rbac,
  rowsOf,
  stream,
} from '../support/manifests.ts';
import { kubereach, ROOT } from '../support/run.ts';
import { assertCause, assertHealthy } from '../support/scenario.ts';

test("Tiller's missing token is found in its manifest, and the fixed one passes", async () => {
  assertCause(
    await inspect(['-f', `${ROOT}deploy/tiller/broken.yaml`]),
    'token-not-mounted/by-account',
    /ServiceAccount tiller/,
  );
  assertHealthy(await inspect(['-f', `${ROOT}deploy/tiller/fixed.yaml`]));
});

test('what the files do not hold is skipped, not blamed', async () => {
  const report = await inspectObjects([
    deployment('web', podSpec({}, { serviceAccountName: 'elsewhere' })),
    policy('some', { egress: [{ to: [{ ipBlock: { cidr: '192.0.2.0/24' } }] }] }),
  ]);
  assertHealthy(report);
  assert.deepEqual(
    report.checks.filter(({ status }) => status === 'skip').map(({ name }) => name),
    ['account', 'token', 'service', 'network-policy'],
  );
});

test("a policy counts only in its own namespace, of Kubernetes' own kind, and not under hostNetwork", async () => {
  const deny = policy('deny', { policyTypes: ['Egress'] });
  assertCause(
    await inspectObjects([deployment('web'), binding('default'), deny]),
    'connection-timeout/network-policy',
    /limited by deny/,
  );
  const wanting = (...objects) => inspectObjects(objects, '--container', 'app');
  assertHealthy(await wanting(deployment('web', podSpec(), { namespace: 'other' }), deny));
  assertHealthy(await wanting(deployment('web'), { ...deny, apiVersion: 'projectcalico.org/v3' }));
  assertHealthy(await wanting(deployment('web', podSpec({}, { hostNetwork: true })), deny));
});

test('of several workloads, each fault is reported under its name', async () => {
  const off = podSpec({}, { automountServiceAccountToken: false });
  const wanting = (name) => deployment(name, off, { labels: { 'kubereach/inject': 'true' } });
  const report = await inspectObjects([deployment('fine'), wanting('first'), wanting('second')]);
  assertCause(report, 'token-not-mounted/by-pod', /^deployment\/first: /);
  assert.match(report.warnings[0].evidence[0], /^deployment\/second: /);
  assert.deepEqual(rowsOf(report), [
    'first fail token-not-mounted',
    'second fail token-not-mounted',
    'fine ok',
  ]);
  assert.ok(report.checks.some(({ name }) => name === 'deployment/fine token'));
});

test('a workload that is labelled as having no use for kubereach is not judged', async () => {
  const off = podSpec({}, { automountServiceAccountToken: false });
  assertHealthy(
    await inspectObjects([
      deployment('web'),
      deployment('cache', off, { labels: { 'kubereach/inject': 'false' } }),
    ]),
  );
});

test("the cure for a policy outlasts the next release's labels", async () => {
  const web = deployment('web');
  web.spec.template.metadata.labels = {
    app: 'web',
    'helm.sh/chart': 'web-1',
    'app.kubernetes.io/version': '1',
  };
  const { cause } = await inspectObjects([
    web,
    binding('default'),
    policy('deny', { policyTypes: ['Egress'] }),
  ]);
  assert.match(cause.fix.at(-1), /matchLabels:\s+app: web\s+policyTypes/);
});

test('a name that only a cluster could resolve is refused, and what every account may do is granted', async () => {
  const { code, stderr } = await kubereach(['inspect', '-f', '-', '--require', 'list certificates'], {
    input: stream(deployment('web')),
  });
  assert.equal(code, 2);
  assert.match(stderr, /write it as PLURAL.GROUP/);
  assertHealthy(await inspectObjects([deployment('web')], '--require', 'get /healthz'));
  assertCause(
    await inspectObjects([deployment('web')], '--require', 'list limits'),
    'permission-denied/default-account',
    /may not list limitranges in default/,
  );
});

test('rights are judged from the bindings in the files', async () => {
  const role = rbac('Role', 'reader', {
    rules: [{ apiGroups: ['apps'], resources: ['deployments'], verbs: ['get', 'list'] }],
  });
  const files = [deployment('web'), role, binding('default', { kind: 'Role', name: 'reader' })];
  assertHealthy(await inspectObjects(files, '--require', 'get,list deploy'));
  assertCause(
    await inspectObjects(files, '--require', 'list deploy -A'),
    'permission-denied/default-account',
    /only in that namespace; it is needed cluster-wide/,
  );
  assertCause(
    await inspectObjects(
      [deployment('web'), role, binding('default', { kind: 'Role', name: 'raeder' })],
      '--require',
      'get deploy',
    ),
    'permission-denied/default-account',
    /Role raeder in default is not in the files/,
  );
  assert.match(
    (await inspectObjects([deployment('web'), binding('default')], '--require', 'get pods')).checks.find(
      ({ name }) => name === 'rights',
    ).detail,
    /depends on the ClusterRole view/,
  );
});

test('an aggregated ClusterRole has the rules of the roles that it selects, at any depth', async () => {
  const gathering = (part) => ({
    aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part } }] },
    rules: [],
  });
  const reading = (resource) => ({ rules: [{ apiGroups: [''], resources: [resource], verbs: ['get'] }] });
  const files = [
    deployment('web'),
    rbac('ClusterRole', 'top', gathering('upper'), { labels: { part: 'lower' } }),
    rbac('ClusterRole', 'middle', gathering('lower'), { labels: { part: 'upper' } }),
    rbac('ClusterRole', 'pods', reading('pods'), { labels: { part: 'lower' } }),
    rbac('ClusterRole', 'secrets', reading('secrets')),
    binding('default', { kind: 'ClusterRole', name: 'top' }),
  ];
  assertHealthy(await inspectObjects(files, '--require', 'get pods'));
  assertCause(
    await inspectObjects(files, '--require', 'get secrets'),
    'permission-denied/default-account',
    /secrets/,
  );
});

test('the JSON of many workloads, which is written in pieces, is laid out as any other', async () => {
  const input = stream(...Array.from({ length: 250 }, (_, index) => deployment(`web-${index}`)));
  const { stdout } = await kubereach(['inspect', '-f', '-', '-o', 'json'], { input });
  assert.equal(stdout, `${JSON.stringify(JSON.parse(stdout), null, 2)}\n`);
  assert.equal(JSON.parse(stdout).workloads.length, 250);
});

test('a sweep prints one fix for a cause, names the others that have it, and ends with its table', async () => {
  const bare = object('v1', 'Pod', 'bare', { spec: podSpec() });
  const input = stream(
    bare,
    deployment('web'),
    binding('default'),
    policy('deny', { policyTypes: ['Egress'] }),
  );
  const { stdout } = await kubereach(['inspect', '-f', '-'], { input });
  assert.deepEqual(stdout.match(/name: \w+-to/g), ['name: bare-to']);
  assert.match(stdout, /Also found in deployment\/web/);
  assert.match(stdout, /pod\/bare +failing .*\n.*deployment\/web +failing .*\n\n2 workloads: 2 failing.\n$/);
});

test('only the program itself makes a pod a control-plane component', async () => {
  const cases = [
    { command: ['kube-scheduler', '--use-legacy-policy-config=false'] },
    { args: ['--kvstore', 'etcd', '--api-key=secret'] },
    { command: ['sh', '-c', 'exec kube-apiserver --tls-cert-file=$CERTS/tls.crt'] },
    { command: ['kube-scheduler', '--client-ca-file=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt'] },
    {
      command: ['kube-apiserver', '--tls-cert-file=tls.crt'],
      workingDir: '/certs',
      volumeMounts: [{ name: 'certs', mountPath: '/certs' }],
    },
  ];
  for (const container of cases)
    assertHealthy(await inspectObjects([deployment('web', podSpec(container, { hostNetwork: true }))]));
  const scheduler = deployment(
    'second',
    podSpec({ command: ['/bin/kube-scheduler'] }, { automountServiceAccountToken: false }),
  );
  assertCause(await inspectObjects([scheduler]), 'token-not-mounted/by-pod', /deployment\/second/);
});

test("a kubeconfig flag or a projection of its own may stand in for the pod's token", async () => {
  const off = { automountServiceAccountToken: false };
  assertHealthy(
    await inspectObjects([deployment('web', podSpec({ args: ['--kubeconfig=/etc/config'] }, off))]),
    ['token-not-mounted'],
  );
  const volumes = [
    {
      name: 'own',
      projected: {
        sources: [
          { serviceAccountToken: { path: 'serviceaccount/token' } },
          {
            configMap: {
              name: 'kube-root-ca.crt',
              items: [{ key: 'ca.crt', path: 'serviceaccount/ca.crt' }],
            },
          },
        ],
      },
    },
  ];
  assertHealthy(
    await inspectObjects([
      deployment(
        'web',
        podSpec(
          { volumeMounts: [{ name: 'own', mountPath: '/var/run/secrets/kubernetes.io' }] },
          { ...off, volumes },
        ),
      ),
    ]),
  );
});

test('a token for another audience fails in the usual place, and nowhere else', async () => {
  const projecting = (...tokens) => {
    const sources = tokens.map((serviceAccountToken) => ({ serviceAccountToken }));
    const volumes = [
      { name: 'own', projected: { sources: [...sources, { configMap: { name: 'kube-root-ca.crt' } }] } },
    ];
    const volumeMounts = [{ name: 'own', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }];
    return inspectObjects([deployment('web', podSpec({ volumeMounts }, { volumes }))]);
  };
  assertCause(await projecting({ path: 'token', audience: 'vault' }), 'token-wrong-audience', /"vault"/);
  assertHealthy(await projecting({ path: 'vault-token', audience: 'vault' }, { path: 'token' }));
});
