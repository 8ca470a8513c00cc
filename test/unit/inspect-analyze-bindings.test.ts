import assert from 'node:assert/strict';
import { test } from 'node:test';
import { nearMisses, unusedServiceAccount } from '../../src/tools/inspect/rbac/near-misses.ts';
import { account, cluster, files, findingsIn, grant, rule, sideOf } from '../support/analyzed.ts';
import { deployment, object, podSpec } from '../support/manifests.ts';

const as = (name, serviceAccountName = name, metadata = {}) =>
  deployment(name, podSpec({}, { serviceAccountName }), metadata);
const WEB = [account('web'), as('web')];
const BOUND = [...WEB, ...grant('reader', 'web')];
const WIDE = { kind: 'ClusterRole' };
const LEASES = [rule('get,create,update', 'leases', 'coordination.k8s.io')];
const release = (name, namespace = 'shop') => ({
  annotations: { 'meta.helm.sh/release-name': name, 'meta.helm.sh/release-namespace': namespace },
});
const createdAt = (time) => ({ creationTimestamp: `2026-01-01T${time}Z` });
const served = (group, name, ...aliases) => ({ group, name, aliases, namespaced: true, subresources: [] });

const namespace = (name, metadata) => object('v1', 'Namespace', name, {}, metadata);
const inBeta = (one) => ({ ...one, apiVersion: 'rbac.authorization.k8s.io/v1beta1' });

const toClusterAdmin = (subject) => grant('cluster-admin', subject, undefined, WIDE)[1];

const FAILS = (variant) => ({ web: `failure binding-broken${variant ? `/${variant}` : ''}` });
const WARNS = (variant) => ({ web: `warning binding-broken${variant ? `/${variant}` : ''}` });

const CASES = {
  "a scaffold's placeholder subject": [
    files([...WEB, ...grant('manager', 'system/controller-manager', undefined, WIDE)]),
    FAILS('other-account'),
  ],
  'a placeholder in the binding for leader election alone': [
    files([...BOUND, ...grant('election', 'system/controller-manager', LEASES)]),
    WARNS('other-account'),
  ],
  'a second binding that names the release': [
    files([...BOUND, ...grant('election', 'prod', LEASES)]),
    WARNS('other-account'),
  ],
  'the same in a namespace of a cluster': [
    cluster([...BOUND, ...grant('election', 'prod', LEASES)]),
    WARNS('other-account'),
  ],
  'a ClusterRoleBinding of the same Helm release': [
    cluster([
      account('web'),
      as('web', 'web', release('prod')),
      account('other'),
      as('other', 'other', release('other')),
      ...grant('manager', 'system/manager', undefined, { ...WIDE, ...release('prod') }),
    ]),
    FAILS('other-account'),
  ],
  "another Helm release's, of the same name": [
    cluster([
      account('web'),
      as('web', 'web', release('prod')),
      ...grant('manager', 'old/web', undefined, { ...WIDE, ...release('prod', 'old') }),
    ]),
    {},
  ],
  'a binding that is left from a deleted namespace': [
    cluster([...BOUND, ...grant('old', 'gone/web', LEASES, WIDE)]),
    {},
  ],
  'the same, beside a later workload that needs no permissions': [
    cluster([
      account('web', createdAt('12:00:00')),
      as('web'),
      ...grant('old', 'gone/web', LEASES, { ...WIDE, ...createdAt('09:00:00') }),
    ]),
    {},
  ],
  'a binding with the wrong namespace that was applied with the ServiceAccount': [
    cluster([
      account('web', createdAt('12:00:00')),
      as('web'),
      namespace('kube-system'),
      ...grant('web', 'kube-system/web', LEASES, { ...WIDE, ...createdAt('12:00:01') }),
    ]),
    FAILS('other-namespace'),
  ],
  'bindings from that minute whose namespace is gone or going, or that another Helm release made': [
    cluster([
      account('web', createdAt('12:00:00')),
      as('web'),
      namespace('going', { deletionTimestamp: '2026-01-01T13:00:00Z' }),
      namespace('team'),
      ...grant('a', 'gone/web', LEASES, { ...WIDE, ...createdAt('12:00:01') }),
      ...grant('b', 'going/web', LEASES, { ...WIDE, ...createdAt('12:00:01') }),
      ...grant('c', 'team/web', LEASES, { ...WIDE, ...createdAt('12:00:01'), ...release('web', 'team') }),
    ]),
    {},
  ],
  "a RoleBinding for a deleted namespace, beside a namespace's only workload": [
    cluster([...BOUND, ...grant('deploy', 'old-ci/deployer', LEASES)]),
    {},
  ],
  'the same, where that workload has no permissions, and may need none': [
    cluster([...WEB, ...grant('deploy', 'old-ci/deployer', LEASES)]),
    WARNS('other-account'),
  ],
  'the same, where that workload runs as default': [
    cluster([deployment('web'), ...grant('deploy', 'old-ci/deployer', LEASES)]),
    {},
  ],
  "a spare ServiceAccount with the chart's labels, beside one that needs no permissions": [
    files([...WEB, account('support'), ...grant('support', 'support', LEASES, { labels: { app: 'web' } })]),
    {},
  ],
  'the same, after the install moved to another namespace and that binding did not': [
    files([...WEB, account('support'), ...grant('support', 'old/support', LEASES, WIDE)]),
    {},
  ],
  'a binding that matches none of several workloads, of which one has no permissions': [
    files([
      ...WEB,
      deployment('cache'),
      ...grant('reader', 'default'),
      ...grant('old', 'old/support', undefined, WIDE),
    ]),
    { ...WARNS('other-account'), cache: 'warning binding-broken/other-account' },
  ],
  'the same, to cluster-admin': [files([...WEB, deployment('cache'), toClusterAdmin('old/support')]), {}],
  'the same, to a wildcard': [
    files([...WEB, deployment('cache'), ...grant('old', 'old/support', [rule('*', '*', '*')], WIDE)]),
    {},
  ],
  'a leftover to cluster-admin beside the only workload, which has a role': [
    files([...BOUND, toClusterAdmin('old/support')]),
    {},
  ],
  'its own binding to cluster-admin, in the wrong namespace': [
    files([...WEB, toClusterAdmin('old/web')]),
    FAILS('other-namespace'),
  ],
  "a binding for Kubernetes' own autoscaler": [
    files([...WEB, ...grant('metrics', 'kube-system/horizontal-pod-autoscaler', LEASES, WIDE)]),
    {},
  ],
  'a binding with no subjects': [files([...WEB, ...grant('reader', [])]), WARNS()],
  'the same, beside one that works': [files([...BOUND, ...grant('extra', [], LEASES)]), {}],
  'a binding of a removed version': [
    files([...WEB, grant('reader', 'web')[0], inBeta(grant('reader', 'web')[1])]),
    FAILS('refused'),
  ],
  'the same, which still shows that a missing token is a fault': [
    files([
      account('web', {}, { automountServiceAccountToken: false }),
      as('web'),
      ...grant('reader', 'web').map(inBeta),
    ]),
    { web: 'failure token-not-mounted/by-account, failure binding-broken/refused' },
  ],
  'a role of a removed version': [
    files([...WEB, inBeta(grant('reader', 'web')[0]), grant('reader', 'web')[1]]),
    FAILS('role-missing'),
  ],
  "another team's working binding": [
    cluster([...WEB, account('web', { namespace: 'team' }), ...grant('theirs', 'team/web', LEASES, WIDE)]),
    {},
  ],
  'a leftover in a namespace of several workloads': [
    cluster([...BOUND, deployment('cache'), ...grant('migration', 'migration', LEASES)]),
    {},
  ],
  'a broken binding that would add nothing': [files([...BOUND, ...grant('again', 'nobody')]), {}],
  'of several workloads, the one whose labels the binding has': [
    files([...BOUND, deployment('cache'), ...grant('election', 'prod', LEASES, { labels: { app: 'web' } })]),
    WARNS('other-account'),
  ],
  "a binding whose labels are another application's": [
    files([...BOUND, ...grant('remote', 'made-elsewhere', LEASES, { labels: { app: 'remote' } })]),
    {},
  ],
  "a chart's RoleBinding for Prometheus": [
    files([...BOUND, ...grant('scrape', 'monitoring/prometheus', [rule('get,list,watch', 'services')])]),
    {},
  ],
  'the same, beside a workload that needs no permissions': [
    files([...WEB, ...grant('scrape', 'monitoring/prometheus-k8s', [rule('get,list,watch', 'services')])]),
    {},
  ],
  'a spare subject of a binding that works': [files([...WEB, ...grant('reader', ['web', 'optional'])]), {}],
  'a forgotten serviceAccountName': [
    files([account('web'), deployment('web'), ...grant('reader', 'web')]),
    FAILS('other-account'),
  ],
  "a ServiceAccount for a custom resource's pods": [
    files([
      account('main'),
      deployment('web'),
      object('monitoring.coreos.com/v1', 'Prometheus', 'main', { spec: { serviceAccountName: 'main' } }),
      ...grant('reader', 'main'),
    ]),
    {},
  ],
  'a ServiceAccount that is written as a User': [
    files([...WEB, ...grant('reader', { kind: 'User', name: 'web' })]),
    FAILS(),
  ],
  "a namespace's group that lacks its s": [
    cluster([...WEB, ...grant('reader', { kind: 'Group', name: 'system:serviceaccount:shop' })]),
    FAILS(),
  ],
  "a ServiceAccount's user name as a Group": [
    files([...WEB, ...grant('reader', { kind: 'Group', name: 'system:serviceaccount:shop:web' })]),
    FAILS(),
  ],
  "a namespace's group as a User": [
    files([...WEB, ...grant('reader', { kind: 'User', name: 'system:serviceaccounts:shop' })]),
    FAILS(),
  ],
  "a namespace's group, and a ServiceAccount's user name": [
    files([
      ...WEB,
      ...grant('reader', { kind: 'Group', name: 'system:serviceaccounts:shop' }),
      ...grant('election', { kind: 'User', name: 'system:serviceaccount:shop:web' }, LEASES),
    ]),
    {},
  ],
  'a person who shares its name': [cluster([...WEB, ...grant('reader', { kind: 'User', name: 'web' })]), {}],
  'a ClusterRoleBinding whose subject has no namespace': [
    files([...WEB, ...grant('reader', { kind: 'ServiceAccount', name: 'web' }, undefined, WIDE)]),
    FAILS('refused'),
  ],
  'a forgotten binding': [files([...WEB, grant('reader', 'web')[0]]), WARNS('role-unbound')],
  'the same, among several workloads': [
    files([...WEB, account('cache'), as('cache'), grant('web', 'web')[0]]),
    WARNS('role-unbound'),
  ],
  'a spare role beside one that is bound': [files([...BOUND, grant('viewer', 'web')[0]]), {}],
  'a role that is aggregated into view': [
    files([
      ...WEB,
      grant('web', 'web', undefined, {
        ...WIDE,
        labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' },
      })[0],
    ]),
    {},
  ],
  'a spare role beside a workload that runs as default': [
    files([deployment('web'), grant('web', 'web')[0]]),
    {},
  ],
  'a spare role in a cluster': [cluster([...WEB, grant('web', 'web')[0]]), {}],
  'a role that does not exist': [cluster([...WEB, grant('reader', 'web')[1]]), FAILS('role-missing')],
  'a role that is not in the files': [files([...WEB, grant('reader', 'web')[1]]), WARNS('role-missing')],
  'a Role that is bound as a ClusterRole': [
    files([...WEB, grant('reader', 'web')[0], grant('reader', 'web', undefined, WIDE)[1]]),
    FAILS('role-missing'),
  ],
  "a leftover beside a namespace's only workload, which runs as default": [
    cluster([deployment('web'), ...grant('deploy', 'deployer', LEASES)]),
    {},
  ],
  'a role with capitals in its name': [cluster([...WEB, ...grant('PodReader', 'web')]), {}],
  'a ServiceAccount that the files create in another namespace': [
    files([account('web', { namespace: 'default' }), as('web')]),
    { web: 'failure account-missing' },
  ],
  'a ServiceAccount of the same name that another workload uses': [
    files([account('web', { namespace: 'lab' }), as('trial', 'web', { namespace: 'lab' }), as('web')]),
    {},
  ],
};

for (const [title, [world, expected]] of Object.entries(CASES))
  test(`bindings: ${title}`, () => assert.deepEqual(findingsIn(world), expected));

const lock = { resourceNames: ['lock'] };
const RULES = {
  'a singular': [[rule('get', 'configmap')], WARNS('rule-ineffective')],
  'a kind': [[rule('get', 'Deployment', 'apps')], WARNS('rule-ineffective')],
  'a misspelling': [[rule('get', 'confgmaps')], WARNS('rule-ineffective')],
  'a resource of another group': [[rule('get', 'deployments')], WARNS('rule-ineffective')],
  'a singular beside its plural': [[rule('get', 'configmap,configmaps')], {}],
  'resources that are each in one of the groups': [
    [{ ...rule('get', 'pods,deployments'), apiGroups: ['', 'apps'] }],
    {},
  ],
  'a group that is not served': [[rule('get', 'widget', 'example.com')], {}],
  'a group that was removed': [[rule('get', 'ingresses', 'extensions')], {}],
  'resources that only the authorizer knows': [
    [rule('impersonate', 'users,groups'), rule('get', 'nodes/metrics')],
    {},
  ],
  'create by name': [[{ ...LEASES[0], ...lock }], WARNS('rule-ineffective')],
  'create by name, and by another rule': [
    [{ ...LEASES[0], ...lock }, rule('create', 'leases', 'coordination.k8s.io')],
    {},
  ],
  'create of a subresource by name': [[rule('create', 'serviceaccounts/token', '', lock)], {}],
  'a spare pods/logs': [[rule('get', 'pods/logs')], {}],
  'the group "core"': [[rule('get', 'configmaps', 'core')], WARNS('rule-ineffective')],
  'the group "core" beside the real one': [[{ ...rule('get', 'configmaps'), apiGroups: ['', 'core'] }], {}],
  'a misspelt group': [[rule('get', 'deployments', 'app')], WARNS('rule-ineffective')],
  'a group without its domain': [[rule('get', 'ingresses', 'networking')], WARNS('rule-ineffective')],
  'every group': [[rule('get', 'deployments', '*')], {}],
  'a group with its version': [[rule('get', 'deployments', 'apps/v1')], WARNS('rule-ineffective')],
  'spare nodes in a Role': [[rule('get', 'nodes')], {}],
  'watch without list': [[rule('get,watch', 'secrets')], WARNS('watch-without-list')],
  'a spare watch on leases': [[rule('get,watch,create,update', 'leases', 'coordination.k8s.io')], {}],
};

for (const [title, [rules, expected]] of Object.entries(RULES))
  test(`rules: ${title}`, () =>
    assert.deepEqual(findingsIn(files([...BOUND, ...grant('more', 'web', rules)])), expected));

test('a role whose only rule grants nothing is a failure, and the plural is named', () => {
  const world = files([...WEB, ...grant('reader', 'web', [rule('get', 'configmap')])]);
  assert.deepEqual(findingsIn(world), FAILS('rule-ineffective'));
  assert.match(sideOf(world, 'web').candidates[0].fault.evidence[0], /"configmap".*configmaps/);
});

const ONLY_RULES = {
  'nodes in a Role': [rule('get,list', 'nodes'), FAILS('rule-ineffective')],
  'its own Namespace in a Role': [rule('get', 'namespaces'), {}],
  'bind on a ClusterRole in a Role': [rule('bind', 'clusterroles', 'rbac.authorization.k8s.io'), {}],
  'a wildcard as a name': [
    rule('get', 'configmaps', '', { resourceNames: ['*'] }),
    FAILS('rule-ineffective'),
  ],
  'two verbs in one string': [{ ...rule('get', 'pods'), verbs: ['get,list'] }, FAILS('rule-ineffective')],
  'verbs in capitals': [rule('GET,LIST', 'pods'), FAILS('rule-ineffective')],
  'create by name': [rule('create', 'configmaps', '', lock), FAILS('rule-ineffective')],
  'pods/logs': [rule('get', 'pods/logs'), FAILS('rule-ineffective')],
  'the group "core"': [rule('get', 'pods', 'core'), FAILS('rule-ineffective')],
  'a group that was removed': [rule('get', 'deployments', 'extensions'), FAILS('rule-ineffective')],
  'a PodSecurityPolicy': [rule('use', 'podsecuritypolicies', 'policy'), {}],
  'a singular outside the core group': [
    rule('get', 'ingress', 'networking.k8s.io'),
    FAILS('rule-ineffective'),
  ],
  'a CRD that is not installed': [rule('get', 'widgets', 'example.com'), {}],
  'no apiGroups': [{ verbs: ['get'], resources: ['pods'] }, FAILS('role-missing')],
  'a path in a Role': [{ verbs: ['get'], nonResourceURLs: ['/metrics'] }, FAILS('role-missing')],
};

for (const [title, [only, expected]] of Object.entries(ONLY_RULES))
  test(`the only rule: ${title}`, () =>
    assert.deepEqual(findingsIn(files([...WEB, ...grant('reader', 'web', [only])])), expected));

test("in an operator's group, discovery shows a singular, and a CRD that is not installed is no mistake", () => {
  const resources = [served('', 'pods'), served('example.com', 'widgets', 'widget')];
  const findings = (resource) =>
    findingsIn(
      cluster([...BOUND, ...grant('more', 'web', [rule('get', resource, 'example.com')])], { resources }),
    );
  assert.deepEqual([findings('widget'), findings('gadgets')], [WARNS('rule-ineffective'), {}]);
});

test("a CRD in the files shows a rule's wrong name or scope", () => {
  const findings = (resource, scope) => {
    const spec = { group: 'example.com', scope, names: { plural: 'widgets', kind: 'Widget' } };
    const crd = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.com', {
      spec,
    });
    return findingsIn(
      files([...WEB, crd, ...grant('reader', 'web', [rule('get', resource, 'example.com')])]),
    );
  };
  assert.deepEqual(findings('widgets', 'Namespaced'), {});
  assert.deepEqual(findings('gadgets', 'Namespaced'), {});
  assert.deepEqual(findings('Widget', 'Namespaced'), FAILS('rule-ineffective'));
  assert.deepEqual(findings('widgets', 'Cluster'), FAILS('rule-ineffective'));
});

const LIST_PODS = [{ verb: 'list', group: '', resource: 'pods', namespace: 'shop' }];

test("a denial's near misses name a binding that grants nothing, and never one that works for others", () => {
  const lines = (...objects) => nearMisses(sideOf(cluster([...WEB, ...objects]), 'web').subject, LIST_PODS);
  const theirs = grant('theirs', 'team/web', undefined, WIDE);
  assert.deepEqual(lines(account('web', { namespace: 'team' }), ...theirs), []);
  assert.match(lines(...grant('typo', 'web', [rule('list', 'pod')])).join(), /Role typo .*"pod"/);
  assert.deepEqual(lines(...grant('old', 'support', [rule('*', '*', '*')])), []);
  assert.match(lines(...theirs).join(), /ClusterRoleBinding theirs .*team\/web/);
  assert.match(
    lines(...grant('far', 'web', undefined, { namespace: 'lab' })).join(),
    /RoleBinding far in lab/,
  );
});

test('a denied workload that runs as default is shown the unused ServiceAccount that has the permission', () => {
  const suggested = (...objects) =>
    unusedServiceAccount(sideOf(cluster([deployment('web'), ...objects]), 'web').subject, LIST_PODS);
  const reader = [account('reader'), ...grant('reader', 'reader')];
  assert.equal(suggested(account('elector'), ...grant('elector', 'elector', LEASES), ...reader), 'reader');
  assert.equal(suggested(...reader, as('other', 'reader')), undefined);
  const ADMINISTRATORS = {
    'cluster-admin': [rule('*', '*', '*')],
    deployer: [rule('*', '*', '*')],
    auditor: [rule('get,list,watch', '*')],
    'copy-of-edit': [rule('list', 'pods'), rule('impersonate', 'serviceaccounts')],
  };
  for (const [role, rules] of Object.entries(ADMINISTRATORS))
    assert.equal(suggested(account('ci'), ...grant(role, 'ci', rules, WIDE)), undefined, role);
});
