import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { startApiserver } from '../support/apiserver.ts';
import { scratch } from '../support/cleanup.ts';
import { object } from '../support/manifests.ts';
import {
  addWebhook,
  grant,
  LEASES,
  narrowLevel,
  takeSeat,
  webhookConfiguration,
} from '../support/obstacles.ts';
import { serving } from '../support/pki.ts';
import { eventually } from '../support/run.ts';
import {
  assertCause,
  assertHealthy,
  assertWarns,
  isNotOk,
  isOk,
  reportWhere,
  scenario,
  warningScenario,
} from '../support/scenario.ts';
import { listen, splice, tcpServer } from '../support/servers.ts';

const [policy, auditLog] = ['policy.json', 'audit.log'].map((name) => join(scratch(), name));
const audited = {
  level: 'RequestResponse',
  userGroups: ['system:serviceaccounts'],
  omitStages: ['RequestReceived'],
};
writeFileSync(policy, JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules: [audited] }));
const server = await startApiserver({
  flags: [`--audit-policy-file=${policy}`, `--audit-log-path=${auditLog}`],
});
const requestsOf = (account) =>
  readFileSync(auditLog, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line))
    .filter(({ user }) => user.username.endsWith(`:${account}`));

const lease = (name, namespace) =>
  object('coordination.k8s.io/v1', 'Lease', name, { spec: { holderIdentity: 'someone' } }, { namespace });
const requiring = (...rules) => ['--try', ...rules.flatMap((rule) => ['--require', rule])];
const tried = ({ checks }) => checks.find(({ name }) => name === 'try');

/** A pod in a namespace of its own, whose healthy twin has been seen to pass with these arguments. */
async function podWith(account, rules, args, { objects = [], ...options } = {}) {
  const pod = await server.pod({ account, namespace: account, ...options });
  await server.api('POST', `/api/v1/namespaces/${account}/serviceaccounts`, {
    metadata: { name: 'default' },
  });
  await server.apply(...grant(account, rules, { namespace: account }), ...objects);
  await reportWhere(
    () => pod.check(args),
    (report) => isOk(report) && tried(report)?.status !== 'skip',
  );
  const kubectl = async (command, manifest = '') =>
    (await pod.exec(['kubectl', ...command.split(' ')], { input: JSON.stringify(manifest) })).stderr;
  return Object.assign(pod, {
    kubectl,
    failure: (others = args) => reportWhere(() => pod.check(others), isNotOk),
  });
}

const ELECTION = requiring('get,create,update leases');
const elector = await podWith('elector', [{ ...LEASES, verbs: ['get', 'create', 'update'] }], ELECTION);

function removing(context, remove, pod = elector, args = ELECTION) {
  context.after(async () => {
    await remove();
    await reportWhere(() => pod.check(args), isOk);
  });
}

/** A webhook that allows every object for which `trip` does nothing. */
const webhook =
  (trip, more = {}) =>
  async (request, response) => {
    const {
      request: { uid, object },
      ...review
    } = await json(request);
    if (!trip(object, response))
      response.end(JSON.stringify({ ...review, response: { uid, allowed: true, ...more } }));
  };

/** Makes a quota that is used up. The controller manager would do the counting. */
async function fill(namespace, hard, more = {}, name = 'few', but = {}) {
  await server.apply(object('v1', 'ResourceQuota', name, { spec: { hard, ...more } }, { namespace }));
  const status = JSON.stringify({ status: { hard, used: { ...hard, ...but } } });
  await server.kubectl(['patch', 'quota', name, '-n', namespace, '--subresource', 'status', '-p', status]);
}

/** Waits until the try row says this, and asserts that nothing fails or warns. */
async function passesSaying(pod, args, words) {
  const report = await reportWhere(
    () => pod.check(args),
    (seen) => seen.cause || words.test(tried(seen).detail),
  );
  assertHealthy(report);
}

const CREATE_PODS = { apiGroups: [''], resources: ['pods'], verbs: ['create'] };
const DRY_RUN = 'create --validate=false --dry-run=server -f -';

scenario(
  'webhook-failed',
  'a webhook on leases, whose Service is gone',
  /create leases.* in elector answered HTTP 500: .*failed calling webhook "broken.example.com"[\s\S]*worked: get/,
  async (context) => {
    await server.apply(webhookConfiguration('leases', { service: { namespace: 'policy', name: 'guard' } }));
    removing(context, () => server.kubectl(['delete', 'validatingwebhookconfiguration', 'broken']));
    const report = await elector.failure();
    assert.match(
      await elector.kubectl('create --validate=false -f -', lease('leader')),
      /failed calling webhook/,
    );
    assertHealthy(await elector.check(ELECTION.slice(1)));
    assertWarns(await elector.check(['--try']), ['webhook-failed'], /leases/);
    assert.match(await server.paste(report.cause.fix.at(-1)), /broken +broken.example.com +policy +guard/);
    return report;
  },
);

test('a webhook that hangs for longer than the request timeout is still named', async (context) => {
  removing(context, await addWebhook(server, 'leases', () => {}, { timeoutSeconds: 4 }));
  assertCause(
    await elector.failure([...ELECTION, '--request-timeout', '1s']),
    'webhook-failed/no-service',
    /deadline exceeded|Timeout/,
  );
});

test('a webhook that hangs on the made-up image holds no pod, but one that is not there does', async (context) => {
  const args = requiring('create pods');
  const pod = await podWith('launcher', [CREATE_PODS], args);
  removing(context, await addWebhook(server, 'pods', () => {}, { timeoutSeconds: 1 }));
  const warning = assertWarns(await reportWhere(() => pod.check(args), isNotOk), ['webhook-failed'], /image/);
  assert.equal(warning.basis, 'sample');
  assert.equal((await pod.run(['wait', ...args])).code, 0);
  await server.apply(webhookConfiguration('pods', { url: 'https://127.0.0.1:1' }));
  assertCause(await pod.failure(), 'webhook-failed/no-service', /connection refused/);
});

for (const [how, trip] of Object.entries({
  'answers 400': (response) => response.writeHead(400).end('Bad Request'),
  'answers 500': (response) => response.writeHead(500).end('Post "https://db": connection refused'),
  'answers with a page': (response) => response.end('<h1>TypeError</h1>'),
  'hangs up': (response) => response.socket.end(),
})) {
  test(`a live webhook that ${how} for our sample alone is no failure`, async (context) => {
    const handler = webhook(({ spec }, response) => !spec.holderIdentity && trip(response));
    const remove = await addWebhook(server, 'leases', handler);
    context.after(async () => {
      await remove();
      await passesSaying(elector, ELECTION, /^worked: get,create/);
    });
    await passesSaying(
      elector,
      ELECTION,
      /webhook broken.example.com failed, perhaps only on the object that was sent/,
    );
    assert.equal(await elector.kubectl(DRY_RUN, lease('leader')), '');
    assert.equal((await elector.run(['wait', '--timeout', '1s', ...ELECTION])).code, 0);
  });
}

for (const [how, handler, clientConfig] of [
  ['serves another path', (_, response) => response.writeHead(404).end()],
  ['is a proxy with nothing behind it', (_, response) => response.writeHead(503).end('no healthy upstream')],
  ['is a bad gateway', (_, response) => response.writeHead(502).end('<h1>502 Bad Gateway</h1>')],
  ['does not listen', assert.fail, { url: 'https://127.0.0.1:1' }],
]) {
  test(`a webhook that ${how} is dead`, async (context) => {
    removing(context, await addWebhook(server, 'leases', handler));
    if (clientConfig) await server.apply(webhookConfiguration('leases', clientConfig));
    assertCause(await elector.failure(), 'webhook-failed/no-service', /create leases/);
    assert.match(await elector.kubectl(DRY_RUN, lease('leader')), /failed calling webhook/);
  });
}

test('a dead webhook that covers only the namespace or the object that we chose is a warning', async (context) => {
  const rules = [{ ...LEASES, verbs: ['create', 'get', 'list', 'patch'] }];
  const covered = {
    ...lease('a'),
    metadata: { name: 'a', namespace: 'chooser', labels: { covered: 'yes' } },
  };
  const objects = [
    covered,
    lease('b', 'chooser'),
    ...grant('chooser', rules, { namespace: 'chooser', kind: 'ClusterRole' }),
  ];
  const pod = await podWith('chooser', [], requiring('create leases -A'), { objects });
  const dead = (more) => server.apply(webhookConfiguration('leases', { url: 'https://127.0.0.1:1' }, more));
  removing(context, () => server.kubectl(['delete', 'validatingwebhookconfiguration', 'broken']));

  await dead({ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'chooser' } } });
  assertWarns(await pod.failure(), ['webhook-failed'], /It works in default/);
  assert.equal(await pod.kubectl(DRY_RUN, lease('leader', 'default')), '');
  for (const rule of ['create leases', 'patch leases'])
    assertCause(await pod.check(requiring(rule)), 'webhook-failed/no-service', /connection refused/);

  await dead({ objectSelector: { matchLabels: { covered: 'yes' } } });
  await eventually(async () => (await pod.kubectl('annotate lease b tried=yes --dry-run=server')) === '');
  assertWarns(await pod.check(requiring('patch leases')), ['webhook-failed'], /It works on another object/);
});

test('a webhook that the workload may serve itself holds no gate', async (context) => {
  const through = (name) =>
    server.apply(webhookConfiguration('leases', { service: { namespace: 'elector', name } }));
  removing(context, () => server.kubectl(['delete', 'validatingwebhookconfiguration', 'broken']));
  for (const [service, exit] of [
    ['elector-webhook', 0],
    ['guard', 1],
  ]) {
    await through(service);
    await reportWhere(
      () => elector.check(ELECTION),
      ({ cause }) => cause?.evidence[0].includes(service),
    );
    assert.equal((await elector.run(['wait', '--timeout', '1s', ...ELECTION])).code, exit);
  }
});

test("no Secret is read to see who fills a quota, and a LimitRange's default does not fill one", async () => {
  const args = requiring('create secrets', 'update secrets db', 'create pods');
  const rules = [
    CREATE_PODS,
    { apiGroups: [''], resources: ['secrets', 'resourcequotas'], verbs: ['get', 'create', 'update'] },
  ];
  const limits = [{ type: 'Container', default: { 'ephemeral-storage': '4Gi' } }];
  const objects = [object('v1', 'LimitRange', 'range', { spec: { limits } }, { namespace: 'keeper' })];
  const pod = await podWith('keeper', rules, args, { objects });
  await fill('keeper', { secrets: '1', 'limits.ephemeral-storage': '1Gi' }, {}, 'few', {
    'limits.ephemeral-storage': '0',
  });
  await passesSaying(pod, args, /^worked: create pods.*the quota few is full/);
  assert.deepEqual(
    requestsOf('keeper').filter(({ verb, objectRef }) => verb === 'get' && objectRef?.resource === 'secrets'),
    [],
  );
});

test('a webhook on updates alone is reached through an object that exists', async (context) => {
  const args = requiring('get,update leases leader');
  const rules = [{ ...LEASES, verbs: ['get', 'update'], resourceNames: ['leader'] }];
  const pod = await podWith('renewer', rules, args, { objects: [lease('leader', 'renewer')] });
  let failsAll = false;
  const handler = webhook(
    ({ spec }, response) => (failsAll || !spec.holderIdentity) && response.writeHead(500).end(),
  );
  removing(context, await addWebhook(server, 'leases', handler, { operations: ['UPDATE'] }), pod, args);
  const renew = (spec) => pod.kubectl('replace --validate=false -f -', { ...lease('leader'), spec });
  await eventually(async () => /failed calling webhook/.test(await renew({})));
  assert.equal(await renew({ holderIdentity: 'me' }), '');
  await passesSaying(pod, args, /^worked: get,update/);

  failsAll = true;
  assert.match(await renew({ holderIdentity: 'me' }), /failed calling webhook/);
  assertCause(await pod.failure(), 'webhook-failed/no-service', /update leases.coordination.k8s.io leader/);
  assertWarns(await pod.check(['--try']), ['webhook-failed'], /update leases/);
});

test('an update that could only create a lease is not said to have worked', async () => {
  assert.match(
    tried(await elector.check(ELECTION)).detail,
    /^worked: get,create .*no object is known to try it on\): update /,
  );
});

for (const code of [403, 500]) {
  test(`a policy that refuses the made-up object with ${code} is no failure`, async (context) => {
    const refuse = async (request, response) => {
      const {
        apiVersion,
        kind,
        request: { uid },
      } = await json(request);
      response.end(
        JSON.stringify({
          apiVersion,
          kind,
          response: { uid, allowed: false, status: { code, message: 'no owner' } },
        }),
      );
    };
    const remove = await addWebhook(server, 'leases', refuse);
    context.after(remove);
    const report = await reportWhere(
      () => elector.check(ELECTION),
      (seen) => tried(seen).detail.includes(`${code}`),
    );
    assertHealthy(report);
    assert.match(
      tried(report).detail,
      /^worked: get leases.*; not tried \(the made-up request was refused with \d+\): create,update leases/,
    );
  });
}

test('a mutating webhook whose patch does not fit our sample is no failure, whatever the path', async (context) => {
  const patch = btoa(
    JSON.stringify([{ op: 'replace', path: '/metadata/labels/etcd-storage-timeout', value: 'x' }]),
  );
  const mutate = webhook(() => false, { patchType: 'JSONPatch', patch });
  context.after(await addWebhook(server, 'leases', mutate, { kind: 'MutatingWebhookConfiguration' }));
  await passesSaying(elector, ELECTION, /refused with 500/);
  const own = { ...lease('leader'), metadata: { name: 'leader', labels: { 'etcd-storage-timeout': '' } } };
  assert.equal(await elector.kubectl(DRY_RUN, own), '');
});

test('a slow webhook that is ignored warns, holds no gate, and is forgotten once it has gone', async (context) => {
  const remove = await addWebhook(server, 'leases', () => {}, { timeoutSeconds: 3, failurePolicy: 'Ignore' });
  context.after(remove);
  assertWarns(await elector.failure(), ['apiserver-slow'], /To create leases.* took 3/);
  assert.equal((await elector.run(['wait', '--try', '--request-timeout', '1s'])).code, 0);
  await using sidecar = await elector.serve([...ELECTION, '--interval', '200ms']);
  await sidecar.afterPasses(1, 'warn');
  await remove();
  await sidecar.afterPasses(1, 'ok');
});

scenario(
  'namespace-unusable',
  'a cluster-wide role hides that the namespace is absent',
  /namespaces "nowhere" not found/,
  async () => {
    const pod = await server.pod({ account: 'lost' });
    await server.apply(...grant('lost', [{ ...LEASES, verbs: ['create'] }], { kind: 'ClusterRole' }));
    await reportWhere(() => pod.check(requiring('create leases')), isOk);
    const real = await pod.exec(['kubectl', 'create', '--validate=false', '-f', '-'], {
      input: JSON.stringify(lease('leader', 'nowhere')),
    });
    assert.match(real.stderr, /namespaces "nowhere" not found/);
    return pod.check(requiring('create leases -n nowhere'));
  },
  ({ fix }) => assert.equal(fix.at(-1), 'kubectl create namespace nowhere'),
);

scenario(
  'quota-exhausted',
  'no more pods',
  /exceeded quota: few, requested: pods=1/,
  async () => {
    const pod = await podWith(
      'spawner',
      [CREATE_PODS, { apiGroups: [''], resources: ['resourcequotas'], verbs: ['get'] }],
      requiring('create pods'),
    );
    await server.kubectl(['label', 'namespace', 'spawner', 'pod-security.kubernetes.io/enforce=restricted']);
    await fill('spawner', { pods: '1' });
    const report = await pod.failure();
    await server.kubectl(['label', 'namespace', 'spawner', 'pod-security.kubernetes.io/enforce-']);
    await eventually(async () => /exceeded quota/.test(await pod.kubectl('run worker --image worker')));
    const visitor = await server.pod({ account: 'visitor' });
    const args = requiring('create pods -n spawner');
    await server.paste((await visitor.check(args)).cause.fix.at(-1));
    const unsure = await reportWhere(
      () => visitor.check(args),
      ({ cause }) => !cause,
    );
    const warning = assertWarns(
      unsure,
      ['quota-exhausted'],
      /may not get that quota, so its scopes are unknown/,
    );
    assert.equal(warning.confidence, 'likely');
    assert.equal(
      warning.fix.at(-1),
      report.cause.fix.at(-1),
      "it names the quota's namespace, not the pod's",
    );
    return report;
  },
  async ({ fix }) => assert.match(await server.paste(fix.at(-1)), /pods +1 +1/),
);

test("a quota whose scope catches only our sample says nothing of the workload's pods", async () => {
  const args = requiring('create pods');
  const pod = await podWith('batcher', [CREATE_PODS], args);
  await server.apply(object('scheduling.k8s.io/v1', 'PriorityClass', 'batch', { value: 1 }));
  const spec = {
    containers: [{ name: 'job', image: 'job' }],
    activeDeadlineSeconds: 9,
    priorityClassName: 'batch',
  };
  const byPriority = (operator, values) => ({
    scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator, values }] },
  });
  const limit = async (scope) => {
    await server.kubectl(['delete', 'quota', '--all', '-n', 'batcher']);
    await fill('batcher', { pods: '1' }, scope);
    assert.equal(await pod.kubectl(DRY_RUN, object('v1', 'Pod', 'job', { spec })), '');
  };
  for (const scope of [
    { scopes: ['NotTerminating'] },
    { scopes: ['NotBestEffort'] },
    byPriority('DoesNotExist'),
  ]) {
    await limit(scope);
    await passesSaying(pod, args, /the quota few is full, but counts only some pods/);
  }

  // No sample can escape this one, so only reading it settles the matter.
  await limit(byPriority('NotIn', ['batch']));
  assertWarns(await pod.failure(), ['quota-exhausted'], /scopes are unknown/);
  const reading = { apiGroups: [''], resources: ['resourcequotas'], verbs: ['get'] };
  await server.apply(...grant('batcher', [CREATE_PODS, reading], { namespace: 'batcher' }));
  await passesSaying(pod, args, /counts only some pods/);
});

test("a full quota in the pod's namespace says nothing of a right that holds in all", async () => {
  const rules = [{ ...LEASES, verbs: ['create'] }];
  const pod = await podWith('roamer', rules, requiring('create leases'));
  await server.apply(...grant('roamer', rules, { namespace: 'roamer', kind: 'ClusterRole' }));
  await eventually(async () => (await pod.kubectl(DRY_RUN, lease('leader', 'default'))) === '');
  await fill('roamer', { 'count/leases.coordination.k8s.io': '1' });
  await passesSaying(pod, requiring('create leases -A'), /the workload may use any namespace/);
  assertCause(await pod.check(requiring('create leases')), 'quota-exhausted', /exceeded quota: few/);
  assert.match(await pod.kubectl(DRY_RUN, lease('leader')), /exceeded quota: few/);
});

test("a quota that the workload's own lease fills is no failure, but one that leaves it no lease is", async () => {
  const rules = [{ ...LEASES, verbs: ['get', 'create', 'update'] }];
  const pod = await podWith('incumbent', rules, ELECTION, { objects: [lease('leader', 'incumbent')] });
  await fill('incumbent', { 'count/leases.coordination.k8s.io': '1' });
  for (const args of [ELECTION, requiring('get,create,update leases leader'), ['--try']])
    await passesSaying(pod, args, /the quota few is full, perhaps of the objects that the workload updates/);
  assert.equal(await pod.kubectl('replace --validate=false -f -', lease('leader')), '');

  assertCause(await pod.check(requiring('get,create,update leases other')), 'quota-exhausted', /few/);
  await server.kubectl(['delete', 'lease', 'leader', '-n', 'incumbent']);
  await fill('incumbent', { 'count/leases.coordination.k8s.io': '0' });
  assertCause(await pod.failure(), 'quota-exhausted', /few/);
  assert.match(await pod.kubectl(DRY_RUN, lease('leader')), /exceeded quota: few/);
});

test("a quota that forbids the default storage class says nothing of the workload's claims", async () => {
  const args = requiring('create pvc');
  const rules = [{ apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['create'] }];
  const annotations = { 'storageclass.kubernetes.io/is-default-class': 'true' };
  const hard = { 'gold.storageclass.storage.k8s.io/persistentvolumeclaims': '0' };
  const objects = [
    object('storage.k8s.io/v1', 'StorageClass', 'gold', { provisioner: 'example.com/gold' }, { annotations }),
  ];
  const pod = await podWith('claimer', rules, args, { objects });
  await fill('claimer', hard);
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } };
  const claim = object('v1', 'PersistentVolumeClaim', 'data', { spec });
  await eventually(async () =>
    /exceeded quota/.test(await pod.kubectl('create --validate=false --dry-run=server -f -', claim)),
  );
  const report = await pod.check(args);
  assertHealthy(report);
  assert.match(tried(report).detail, /^worked: create persistentvolumeclaims/);
});

scenario(
  'webhook-failed/conversion',
  "a custom resource's conversion is down",
  /list widgets.example.com.* HTTP 500: .*conversion webhook/,
  async () => {
    const schema = { openAPIV3Schema: { type: 'object' } };
    const versions = ['v2', 'v1'].map((name) => ({ name, served: true, storage: name === 'v1', schema }));
    const spec = {
      group: 'example.com',
      scope: 'Namespaced',
      names: { plural: 'widgets', kind: 'Widget' },
      versions,
    };
    const definition = (more) =>
      object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.com', {
        spec: { ...spec, ...more },
      });
    await server.apply(definition());
    const pod = await podWith(
      'crafter',
      [{ apiGroups: ['example.com'], resources: ['widgets'], verbs: ['get', 'list', 'create', 'patch'] }],
      requiring('list,create widgets'),
    );
    await server.apply(object('example.com/v1', 'Widget', 'first', {}, { namespace: 'crafter' }));
    const remove = await addWebhook(
      server,
      'widgets',
      async (request) => (await json(request)) && request.socket.end(),
    );
    const crashed = await reportWhere(
      () => pod.check(requiring('create widgets')),
      (seen) => tried(seen).status !== 'pass',
    );
    assertHealthy(crashed);
    assert.match(tried(crashed).detail, /perhaps only on the object that was sent/);
    assertCause(
      await pod.check(requiring('patch widgets first')),
      'webhook-failed/no-service',
      /patch widgets/,
    );
    await remove();
    const converter = {
      conversionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: 'crafter', name: 'converter' } },
    };
    await server.apply(definition({ conversion: { strategy: 'Webhook', webhook: converter } }));
    const report = await pod.failure(requiring('list widgets'));
    assert.match(await pod.kubectl('get widgets'), /conversion webhook/);
    assert.equal(await pod.kubectl('get widgets.v1.example.com'), '');
    assertHealthy(await pod.check(requiring('list widgets.v1.example.com')));
    for (const rule of ['patch widgets', 'create widgets'])
      assertCause(await pod.check(requiring(rule)), 'webhook-failed/conversion', new RegExp(rule));
    return report;
  },
  async ({ fix }) =>
    assert.match(await server.paste(fix.at(-1)), /widgets.example.com +Widget +crafter +converter/),
);

scenario('throttled', 'only leases are throttled', /leases.* answered HTTP 429/, async (context) => {
  const pod = await podWith('queued', [{ ...LEASES, verbs: ['get', 'create', 'update'] }], ELECTION);
  await server.apply(...narrowLevel('queued', 'queued', ['leases']));
  const report = await eventually(async () => {
    const hog = takeSeat(
      `${server.url}/apis/coordination.k8s.io/v1/namespaces/queued/leases`,
      pod.token,
      server.ca.cert,
    );
    context.after(() => hog.destroy());
    const checked = await pod.check(ELECTION);
    return checked.cause && checked;
  });
  assert.equal((await pod.exec(['timeout', '3', 'kubectl', 'get', 'lease', 'leader'])).code, 124);
  assertHealthy(await pod.check(ELECTION.slice(1)));
  return report;
});

test('as cluster-admin with every verb required, nothing is stored or deleted, and no Secret is read', async () => {
  const pod = await server.pod({ account: 'almighty', namespace: 'precious' });
  await server.kubectl([
    'create',
    'clusterrolebinding',
    'almighty',
    '--clusterrole',
    'cluster-admin',
    '--serviceaccount',
    'precious:almighty',
  ]);
  await server.api('POST', '/api/v1/namespaces/precious/serviceaccounts', { metadata: { name: 'default' } });
  await server.apply(
    object('v1', 'Secret', 'vault', { stringData: { key: 'canary-value' } }, { namespace: 'precious' }),
    lease('leader', 'precious'),
  );
  await server.kubectl(['create', 'deployment', 'web', '--image', 'web', '-n', 'precious']);
  const kinds =
    'secrets,configmaps,pods,services,pvc,events,leases,deploy,sts,ds,rs,jobs,cronjobs,ing,events.events.k8s.io,namespaces,clusterroles';
  const stored = () =>
    server
      .kubectl(['get', kinds.replace('leases,', ''), '-A', '-o', 'json'])
      .then(async (all) => all + (await server.kubectl(['get', 'leases', '-n', 'precious', '-o', 'json'])));
  const before = await stored();

  const verbs = 'get,list,watch,create,update,patch,delete,deletecollection';
  const acting =
    'pods/exec,pods/attach,pods/proxy,pods/portforward,pods/eviction,pods/binding,serviceaccounts/token,nodes/proxy';
  const everything = requiring(
    `${verbs} ${kinds},${acting},deploy/scale,pods/status`,
    '* secrets vault',
    '* secrets -A',
    '* * -A',
    'get /metrics',
  );
  assertHealthy(await reportWhere(() => pod.check(everything), isOk));
  assertHealthy(await pod.check(['--try']));
  assert.equal(await stored(), before);

  const requests = requestsOf('almighty').filter(
    ({ objectRef }) => objectRef && !objectRef.resource.endsWith('reviews'),
  );
  assert.deepEqual([...new Set(requests.map(({ verb }) => verb))].sort(), [
    'create',
    'get',
    'list',
    'patch',
    'update',
    'watch',
  ]);
  for (const { verb, requestURI, objectRef, responseObject } of requests) {
    if (['create', 'update', 'patch'].includes(verb)) assert.match(requestURI, /\?dryRun=All$/);
    if (verb === 'list') assert.match(requestURI, /limit=1\b/);
    assert.ok([undefined, 'status', 'scale'].includes(objectRef.subresource), requestURI);
    assert.match(responseObject?.kind ?? 'Status', /^(PartialObjectMetadata|Status)/, requestURI);
  }
  assert.doesNotMatch(JSON.stringify(requests), new RegExp(`canary-value|${btoa('canary-value')}|vault`));
  const created = requests.filter(({ verb }) => verb === 'create');
  const refused = created.filter(({ responseStatus }) => responseStatus.code !== 201);
  assert.deepEqual(
    refused.map(({ responseStatus }) => responseStatus.message),
    [],
    'our objects are valid',
  );
});

test('the sidecar tries one right a pass, and notices a webhook on leases among many rights', async (context) => {
  const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'create'] }];
  const args = requiring(
    'get,list configmaps,pods,services,endpoints,jobs,deploy,sts,ds,rs,ing',
    'create leases',
  );
  const pod = await podWith('spread', rules, args);
  await using sidecar = await pod.serve([...args, '--interval', '300ms']);
  await sidecar.sees();
  const trials = () =>
    requestsOf('spread').filter(({ objectRef }) => objectRef?.namespace === 'spread').length;
  const [passesBefore, trialsBefore] = [await sidecar.passes(), trials()];
  await sidecar.afterPasses(8);
  const made = trials() - trialsBefore;
  assert.ok(made >= 6 && made <= (await sidecar.passes()) - passesBefore + 1, `${made} requests`);

  const remove = await addWebhook(server, 'leases', (_, response) => response.writeHead(503).end());
  context.after(remove);
  await pod.failure(requiring('create leases'));
  await sidecar.afterPasses(3);
  assert.match((await sidecar.get('/metrics')).body, /check_success{check="try"} 0/);
  await remove();
  await sidecar.sees();
});

scenario(
  'apiserver-error',
  'a required API has no backend',
  /\/apis\/metrics.k8s.io\/v1beta1 answered HTTP 503/,
  async (context) => {
    const rules = [
      { apiGroups: ['metrics.k8s.io'], resources: ['pods'], verbs: ['list'] },
      { ...LEASES, verbs: ['get'] },
    ];
    const pod = await podWith('scaler', rules, requiring('get leases'));
    const spec = {
      group: 'metrics.k8s.io',
      version: 'v1beta1',
      groupPriorityMinimum: 1,
      versionPriority: 1,
      service: { namespace: 'default', name: 'gone' },
    };
    await server.apply(object('apiregistration.k8s.io/v1', 'APIService', 'v1beta1.metrics.k8s.io', { spec }));
    context.after(async () => {
      await server.kubectl(['delete', 'apiservice', 'v1beta1.metrics.k8s.io']);
      await reportWhere(() => pod.check(), isOk);
    });
    return reportWhere(
      () => pod.check(requiring('list pods.metrics.k8s.io')),
      ({ cause }) => cause && cause.code !== 'resource-unknown',
    );
  },
);

test('an aggregated API is read, but gets no dry run, though it looks like stored objects', async (context) => {
  const [group, groupVersion] = ['pots.k8s.io', 'pots.k8s.io/v1'];
  const verbs = ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch'];
  const pots = { name: 'pots', kind: 'Pot', namespaced: true, verbs, storageVersionHash: 'dGVhcG90cyE=' };
  const received = [];
  const backend = await listen(
    createServer(await serving(server.ca), ({ method, url }, response) => {
      if (url.includes('/pots?')) received.push(method);
      const discovery = url.startsWith(`/apis/${groupVersion}`) && !url.includes('/namespaces/');
      response.writeHead(discovery || url.includes('/pots?') ? 200 : 404, {
        'content-type': 'application/json',
      });
      response.end(
        JSON.stringify({ apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources: [pots] }),
      );
    }),
  );
  const rules = [
    { apiGroups: [group], resources: ['pots'], verbs },
    { ...LEASES, verbs: ['get'] },
  ];
  const service = object(
    'v1',
    'Service',
    'pots',
    { spec: { type: 'ExternalName', externalName: 'localhost' } },
    { namespace: 'potter' },
  );
  const pod = await podWith('potter', rules, requiring('get leases'), { objects: [service] });
  const spec = {
    group,
    version: 'v1',
    groupPriorityMinimum: 1,
    versionPriority: 1,
    insecureSkipTLSVerify: true,
    service: { namespace: 'potter', name: 'pots', port: backend.port },
  };
  await server.apply(object('apiregistration.k8s.io/v1', 'APIService', `v1.${group}`, { spec }));
  context.after(() => server.kubectl(['delete', 'apiservice', `v1.${group}`]));
  const report = await reportWhere(
    () => pod.check(requiring(`list,create,update,patch pots.${group}`)),
    isOk,
  );
  assert.match(tried(report).detail, /^worked: list pots.*might not be honoured\): create,update,patch pots/);
  assert.deepEqual([...new Set(received)], ['GET']);
  await pod.kubectl(`create --raw /apis/${groupVersion}/namespaces/potter/pots?dryRun=All -f -`, {});
  assert.equal(received.at(-1), 'POST', 'the apiserver would have passed a dry run on');
});

// Holding a connection

const WATCHING = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['watch'] }];
const HOLD = ['--hold', '3s', '--request-timeout', '2s'];
const idle = ({ checks }) => checks.find(({ name }) => name === 'idle');

/** It does sooner what the apiserver does after 90 seconds. */
const closesIdle = await tcpServer((socket) => {
  splice(socket, server);
  socket.setTimeout(1500, () => socket.end());
});

scenario(
  'idle-connection-dropped',
  'a quiet watch never ends',
  /quiet watch on configmaps should have ended after 3s/,
  async () => {
    const pod = await podWith('watcher', WATCHING, ['--require', 'watch configmaps']);
    const healthy = await pod.check(HOLD);
    assertHealthy(healthy);
    assert.match(idle(healthy).detail, /watch on configmaps ended on time/);
    const forgetful = await tcpServer((socket) => {
      const upstream = splice(socket, server);
      socket.setTimeout(1500, () => upstream.unpipe(socket));
    });
    return pod.setEnv({ KUBERNETES_SERVICE_PORT: String(forgetful.port) }).check(HOLD);
  },
);

test('a required watch in another namespace is held, and a path that closes it openly is healthy', async () => {
  const pod = await server.pod({ account: 'onlooker', server: closesIdle });
  const args = ['--require', 'watch configmaps -n kube-public'];
  await server.paste((await pod.check(args)).cause.fix.at(-1));
  await reportWhere(() => pod.check(args), isOk);
  const report = await pod.check([...args, ...HOLD]);
  assertHealthy(report);
  assert.match(idle(report).detail, /watch on configmaps was closed openly/);
});

test('a path that resets a forgotten connection only when it is next used has dropped it', async () => {
  const resetting = await tcpServer((socket) => {
    splice(socket, server);
    socket.setTimeout(1500, () =>
      socket
        .unpipe()
        .resume()
        .once('data', () => socket.resetAndDestroy()),
    );
  });
  assertCause(
    await (await server.pod({ server: resetting })).check(HOLD),
    'idle-connection-dropped',
    /ECONNRESET/,
  );
});

warningScenario(
  'idle-unverified',
  'no watch is allowed, and the connection is closed early',
  /so 3s could not be tested/,
  async () => (await server.pod({ server: closesIdle })).check(HOLD),
);
