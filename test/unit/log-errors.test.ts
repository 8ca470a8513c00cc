import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readLogErrors } from '../../src/tools/log-errors/log.ts';
import { readPasted } from '../../src/tools/log-errors/read.ts';
import { HEALTHY, LOGGED, NOT_OURS, ONLY_PASTED, UNKNOWN } from '../support/error-lines.ts';

/** A log as the kubelet sends it, with a line each second from the epoch on. */
const stamped = (log) =>
  log
    .split('\n')
    .map((line, index) => `${new Date(index * 1000).toISOString()} ${line}\n`)
    .join('');
const inLog = (log, addresses = ['10.96.0.1:443']) => readLogErrors(stamped(log), addresses);
const readError = (text) => readPasted(text)?.reading;
const likeliest = (reading) => reading?.causes[0]?.code;

/** The same error as a structured logger writes it. */
const asJson = (error) => JSON.stringify({ level: 'error', msg: error });

for (const [client, errors] of Object.entries(LOGGED)) {
  test(`${client}: the likeliest cause comes first, pasted, logged and logged as JSON`, () => {
    for (const [code, error] of errors) {
      assert.equal(likeliest(readError(error)), code, error);
      assert.deepEqual(inLog(`starting\n${error}\nstopping`).map(likeliest), [code], error);
      assert.deepEqual(inLog(asJson(error)).map(likeliest), [code], error);
    }
  });
}

test("an error that need not be the apiserver's is explained when pasted, and passed over in a log", () => {
  for (const [code, error] of ONLY_PASTED) {
    assert.equal(likeliest(readError(error)), code, error);
    assert.deepEqual(inLog(error).filter(likeliest), [], error);
  }
});

test("other services' errors, and harmless notices, are not the apiserver's", () => {
  for (const line of NOT_OURS) {
    assert.deepEqual(inLog(line).filter(likeliest), [], line);
    assert.deepEqual(inLog(asJson(line)).filter(likeliest), [], line);
  }
});

test('an error that a webhook quotes gives no cause of its own', () => {
  for (const [code, error] of LOGGED['Go, quoting another error'])
    assert.deepEqual(
      readError(error).causes.filter((cause) => cause.code !== code && cause.code !== 'kubelet-failed'),
      [],
    );
});

test('the apiserver is known by any of its addresses, and by its marks where none is known', () => {
  const addresses = ['[fd00::1]:443', 'api.example.com:6443'];
  for (const error of [
    'dial tcp [fd00::1]:443: i/o timeout',
    'Error: connect ETIMEDOUT fd00::1:443',
    'ConnectTimeoutException: connection timed out: /fd00:0:0:0:0:0:0:1:443',
    'Get "https://API.example.com.:6443/version": i/o timeout',
  ])
    assert.deepEqual(inLog(error, addresses).map(likeliest), ['connection-timeout'], error);
  const elsewhere = 'Get "https://192.0.2.9/api/v1/pods": dial tcp 192.0.2.9:443: i/o timeout';
  assert.deepEqual(inLog(elsewhere, addresses), []);
  assert.deepEqual(inLog(elsewhere, []).map(likeliest), ['connection-timeout']);
});

test("a traceback is one error, and its neighbour's is another", () => {
  const log = [
    'Traceback (most recent call last):',
    '  File "app.py", line 3, in <module>',
    'psycopg.OperationalError: Connection refused',
    'Traceback (most recent call last):',
    '  File "urllib3/connection.py", line 204, in _new_conn',
    'OSError: [Errno 113] No route to host',
    '',
    'During handling of the above exception, another exception occurred:',
    '',
    'Traceback (most recent call last):',
    '  File "site-packages/kubernetes/client/rest.py", line 238, in request',
    'urllib3.exceptions.NewConnectionError: [Errno 113] No route to host',
    'redis: connection refused',
  ];
  const found = inLog(log.join('\n')).map((error) => [likeliest(error), ...error.times]);
  assert.deepEqual(found, [['network-unreachable', 11_000]]);
});

test("Ruby's cause belongs to the error above it", () => {
  const log = [
    'common.rb:130:in `handle\': configmaps "x" is forbidden: exceeded quota: q (Kubeclient::HttpError)',
    "\tfrom app.rb:2:in `<main>'",
    "response.rb:249:in `raise': 403 Forbidden (RestClient::Forbidden)",
    "\tfrom lib/kubeclient/common.rb:120:in `handle'",
  ];
  assert.deepEqual(inLog(log.join('\n')).map(likeliest), ['quota-exhausted']);
});

test('each denial is read once, through any depth of quoting', () => {
  const user = 'system:serviceaccount:shop:web';
  const message = [
    `deployments.apps "web" is forbidden: User "${user}" cannot get resource "deployments/scale" in API group "apps" in the namespace "shop"`,
    `nodes is forbidden: User "${user}" cannot list resource "nodes" in API group "" at the cluster scope`,
    `nodes is forbidden: User "${user}" cannot list resource "nodes" in API group "" at the cluster scope`,
    `forbidden: User "${user}" cannot get path "/metrics"`,
  ].join('\n');
  const needs = [
    {
      verb: 'get',
      group: 'apps',
      resource: 'deployments',
      subresource: 'scale',
      name: 'web',
      namespace: 'shop',
    },
    { verb: 'list', group: '', resource: 'nodes', namespace: '' },
    { verb: 'get', path: '/metrics' },
  ];
  for (const text of [
    message,
    asJson(asJson(asJson(message))),
    message.replaceAll('"', '\\u0022'),
    message.replaceAll('"', '&#34;'),
    message.replaceAll(' cannot ', '\r\n\x1b[31m│\x1b[0m cannot '),
  ])
    assert.deepEqual(
      readError(text).denials,
      needs.map((need) => ({ user, need })),
      text,
    );
});

test("a kubelet's denial of the account is a missing right, and its failure names its own node", () => {
  const refusal = (user) =>
    `Forbidden (user=${user}, verb=get, resource=nodes, subresource(s)=[metrics proxy])`;
  const user = 'system:serviceaccount:shop:web';
  assert.deepEqual(inLog(refusal(user))[0].denials, [
    { user, need: { verb: 'get', group: '', resource: 'nodes', subresource: 'metrics', namespace: '' } },
  ]);
  assert.equal(likeliest(readError(refusal('kube-apiserver'))), 'kubelet-failed');
  const nodeIn = (host) =>
    inLog(`Error from server: Get "https://${host}:10250/containerLogs/a/b/c": EOF`)[0].facts.node;
  assert.deepEqual([nodeIn('worker-2'), nodeIn('192.0.2.20')], ['worker-2', 'NODE']);
});

test("words like Kubernetes' own, from another service or another cluster, are no error of the workload's", () => {
  for (const line of [
    'ComparisonError: the server has asked for the client to provide credentials',
    'ERROR indexer: Post "https://search.elastic.svc:9200/_bulk?timeout=30s": context deadline exceeded',
    'level=error err="field \\"role\\" is forbidden: only admins may set it"',
    'WARN hdfs.LeaseRenewer: Failed to renew lease for [DFSClient_27] for 30 seconds.',
    'Failed to create pod sandbox: Get "https://10.96.0.1:443/apis/crd.example.org/v1/a": dial tcp 10.96.0.1:443: i/o timeout',
  ])
    assert.deepEqual(inLog(line), [], line);
  const halfEscaped =
    '{"error": "Get "https://10.96.0.1:443/api?timeout=32s\\": dial tcp 10.96.0.1:443: i/o timeout"}';
  assert.deepEqual(inLog(halfEscaped).map(likeliest), ['connection-timeout']);
  assert.doesNotMatch(
    JSON.stringify(readPasted('Get "https://hunter2:pa/ss@db.example.com/x": connection refused')),
    /hunter2/,
  );
});

test('a webhook is named with its Service, and a quota by its name', () => {
  const quoted = LOGGED['Go, quoting another error'].map(([, error]) => inLog(asJson(error))[0].webhook);
  assert.deepEqual(quoted[0], { name: 'check.example.com', service: { name: 'check', namespace: 'policy' } });
  assert.deepEqual(quoted[3], {
    converts: { group: 'example.com', kind: 'Widget' },
    service: { name: 'convert', namespace: 'shop' },
  });
  assert.equal(
    readError('pods "a" is forbidden: exceeded quota: team.compute, requested: pods=1').facts.name,
    'team.compute',
  );
});

test("in a pasted log, the apiserver's error outweighs another service's", () => {
  const log = [
    'dial tcp 10.96.4.4:5432: connect: connection refused',
    'configmaps "lock" already exists',
    'Get "https://10.96.0.1:443/api/v1/pods": dial tcp 10.96.0.1:443: i/o timeout',
  ];
  assert.equal(likeliest(readError(log.join('\n'))), 'connection-timeout');
});

test('only what was recognised is quoted', () => {
  for (const [error, quote] of [
    [
      'E0101 reflector.go:138] Failed to watch *v1.Pod: Get "https://10.96.0.1:443/api/v1/pods?key=hunter2": dial tcp 10.96.0.1:443: i/o timeout',
      'Failed to watch *v1.Pod … https://10.96.0.1:443/api/v1/pods … dial tcp 10.96.0.1:443: i/o timeout',
    ],
    [
      'Pwd=hunter2 nodes is forbidden: User "jo" cannot list resource "nodes" in API group "" at the cluster scope Some("hunter2")',
      '… nodes is forbidden: User "jo" cannot list resource "nodes" in API group "" at the cluster scope',
    ],
    ['failed to get pod with X-Vault-Token[hunter2]: Unauthorized', 'get pod … Unauthorized'],
    [
      'Get "https://hunter2@10.96.0.1/api": dial tcp 10.96.0.1:443: connect: connection refused',
      'dial tcp 10.96.0.1:443 … connection refused',
    ],
  ])
    assert.equal(inLog(error)[0].quote, quote);
});

test('a secret between any two words of an error is not quoted', () => {
  for (const [, error] of Object.values(LOGGED).flat()) {
    for (const { index } of error.matchAll(/ /g)) {
      const line = `${error.slice(0, index)} Pwd=hunter2 ;${error.slice(index)}`;
      assert.doesNotMatch(JSON.stringify(inLog(line)), /hunter2/, line);
    }
  }
});

const denial = (what = 'secrets') =>
  `${what} is forbidden: User "system:serviceaccount:shop:web" cannot list resource "secrets" in API group "" at the cluster scope`;

test('what a visitor wrote into an access log is no error of the workload', () => {
  for (const line of [
    `192.0.2.7 - - "GET / HTTP/1.1" 200 612 "-" "${denial()}"`,
    `192.0.2.7 - - "GET /${denial()} HTTP/1.1" 404 -`,
    `[GIN] 10:00:00 | 404 | 192.0.2.7 | GET      ${JSON.stringify(`/${denial()}`)}`,
    `192.0.2.7 - - [01/Jan/2026:10:00:00 +0000] ${JSON.stringify(denial())} 400 226`,
    JSON.stringify({ agent: `${'x'.repeat(9000)}\u2028${denial()}` }),
    `> User-Agent: ${denial()}`,
    `level=error http_user_agent=${JSON.stringify(`error: ${denial()}`)}`,
    JSON.stringify({ level: 'error', path: `/"error":"${denial()}` }),
    JSON.stringify({ request: { headers: { 'User-Agent': [denial()] } } }),
    JSON.stringify({ referer: 'Get "https://10.96.0.1:443/api": dial tcp 10.96.0.1:443: i/o timeout' }),
  ]) {
    assert.deepEqual(inLog(line), [], line);
    assert.deepEqual(inLog(asJson(line)), [], line);
    assert.equal(readError(line), undefined, line);
  }
  const own = JSON.stringify({ path: '/pods', userAgent: 'Mozilla/5.0 (X11)', error: denial() });
  assert.equal(inLog(own)[0].denials.length, 1);
});

test('no name that could pass for a flag is read', () => {
  const from = (what) => `User "jo" cannot get resource ${what}`;
  for (const line of [
    'failed calling webhook "-rf": Post "https://-rf.-rf.svc:443/validate?timeout=10s": EOF',
    'conversion webhook for -rf/v1, Kind=Widget failed',
    'pods "a" is forbidden: exceeded quota: -rf, requested: pods=1',
    'pods "a" is forbidden: failed quota: -rf: must specify cpu',
    'pods "a" is forbidden: admission webhook "-rf" denied the request',
    `pods "a" is forbidden: ValidatingAdmissionPolicy '-rf' denied request`,
    "couldn't get resource list for -rf/v1: the server is currently unable to handle the request",
    'Get "https://-rf:6443/api?timeout=32s": x509: certificate is valid for a, not -rf',
    `pods "-rf" is forbidden: ${from('"pods" in API group "" in the namespace "shop"')}`,
    from('"pods" in API group "" in the namespace "-rf"'),
    from('"-rf" in API group "" at the cluster scope'),
    from('"pods/-rf" in API group "-rf" at the cluster scope'),
    'User "-rf" cannot get resource "pods" in API group "" at the cluster scope',
    `controllerKind="-rf" namespace="-rf" cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on`,
  ]) {
    const { facts, denials, webhook } = readError(line);
    assert.doesNotMatch(JSON.stringify([facts, denials, webhook]), /-rf/, line);
  }
});

test("a denied blockOwnerDeletion needs the owner's finalizers, where the line shows the owner", () => {
  const error = `secrets "s" is forbidden: cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: , <nil>`;
  const need = { verb: 'update', subresource: 'finalizers' };
  const reconciling = { controllerGroup: 'example.com', controllerKind: 'Policy', namespace: 'shop' };
  assert.deepEqual(inLog(JSON.stringify({ ...reconciling, error }))[0].denials, [
    { need: { ...need, group: 'example.com', resource: 'policies', namespace: 'shop' } },
  ]);
  assert.deepEqual(inLog(`err=${error} controllerGroup="" controllerKind="Node" namespace=""`)[0].denials, [
    { need: { ...need, group: '', resource: 'nodes', namespace: '' } },
  ]);
  const [{ causes, denials }] = inLog(error);
  assert.deepEqual([causes, denials], [[{ code: 'permission-denied', variant: 'finalizers' }], []]);
});

test('repeats are one error, with the time of each', () => {
  const line = (n) =>
    `E0101 10:00:0${n}.12345${n} id=4f1c9a2${n}-aaaa-bbbb pod=web-x2k4${'bc'[n]} took=1.${n}s read tcp 10.244.0.5:400${n}->10.96.0.1:443: i/o timeout`;
  const [error, ...others] = inLog(`${line(0)}\n${line(1)}`);
  assert.deepEqual([error.times, others], [[0, 1000], []]);
  assert.equal(inLog(line(1))[0].key, error.key);
  assert.deepEqual(inLog(line(0), ['10.96.0.1:6443']), []);
});

test('lines that differ in a name, a status or a peer are not taken for repeats', () => {
  const named = inLog(['4f1c9a2e', '9a2e4f1c'].map((name) => denial(`secrets "${name}"`)).join('\n'));
  assert.deepEqual(
    named.map(({ denials }) => denials[0].need.name),
    ['4f1c9a2e', '9a2e4f1c'],
  );
  const statuses = [401, 429].map((code) => `kubernetes.client.exceptions.ApiException: (${code})`);
  assert.deepEqual(inLog(statuses.join('\n')).map(likeliest), ['token-rejected', 'throttled']);
  const dial = (host) => `Get "https://${host}.example.com:443/api/v1/pods": connection refused`;
  assert.equal(inLog(`${dial('9a2e4f1c')}\n${dial('4f1c9a2e')}`, ['4f1c9a2e.example.com:443']).length, 1);
});

test('amid a flood, each line that differs in more than its ids is read for itself', () => {
  const failed = (id, why = 'dial tcp 10.96.0.1:443: i/o timeout', host = '10.96.0.1') =>
    `E0102 10:00:00.${id} 1 sync.go:4] (try id=${id}) Get "https://${host}:443/api/v1/pods?resourceVersion=${id}": ${why}`;
  const flood = Array.from({ length: 50 }, (_, index) => failed(1000 + index));
  const others = [
    failed(7, 'dial tcp 10.96.0.1:443: connect: connection refused'),
    failed(8, 'dial tcp 10.96.0.2:443: i/o timeout', '10.96.0.2'),
    `${failed(9)}\r`,
  ];
  const errors = inLog([...flood, ...others, ...flood].join('\n'));
  assert.deepEqual(
    errors.map((error) => [likeliest(error), error.times.length, error.times.at(-1)]),
    [
      ['connection-timeout', 101, 102_000],
      ['connection-refused', 1, 50_000],
    ],
  );
});

test('a repeated line is read anew where the next line carries it on', () => {
  const failed = 'ERROR the call to the Kubernetes API failed';
  const errors = inLog(
    [failed, failed, failed, failed, 'Caused by: io.kubernetes.client.openapi.ApiException: Forbidden'].join(
      '\n',
    ),
  );
  assert.deepEqual(
    errors.map((error) => [likeliest(error), error.times.length]),
    [
      [undefined, 3],
      ['permission-denied', 1],
    ],
  );
});

test('an error is found wherever it stands, with or without stamps, blank lines and carriage returns', () => {
  const error = 'kubernetes.client.exceptions.ApiException:\r\n\r\nReason: Forbidden';
  for (let padding = 0; padding < 12; padding++) {
    const log = `${'x'.repeat(padding)}\r\n${error}`;
    assert.deepEqual(readLogErrors(log, []).map(likeliest), ['permission-denied']);
    assert.deepEqual(inLog(log).map(likeliest), ['permission-denied']);
  }
});

test('a reading names the library, and the mistake that a program could have made', () => {
  for (const [error, client, library, variant] of [
    [
      'ConfigException: Invalid kube-config file. No configuration found.',
      'python',
      'python',
      'kubeconfig-loader',
    ],
    [
      'F0101 main.go:40] stat /root/.kube/config: no such file or directory',
      'in-cluster',
      'go',
      'kubeconfig-loader',
    ],
    [
      'KubeConfigException: kubeconfig file not found at /root/.kube/config',
      undefined,
      'dotnet',
      'kubeconfig-loader',
    ],
    [
      'Unable to connect to the server: x509: certificate signed by unknown authority',
      'kubectl',
      'kubectl',
      'server-override',
    ],
    ['Kubeclient::HttpError: HTTP status code 401', undefined, 'ruby', 'server-override'],
    ['Error: No active cluster!', 'javascript', 'javascript', 'not-loaded'],
    [
      'io.kubernetes.client.openapi.ApiException: Failed to connect to localhost/127.0.0.1:80',
      'java',
      'java',
      'not-loaded',
    ],
    ['kube_client::client: error trying to connect: invalid dnsname', 'kube-rs', 'kube-rs', 'old-library'],
    [
      'KubernetesClientException: extension (5) should not be presented in certificate_request',
      'fabric8',
      'fabric8',
      'old-library',
    ],
    [
      'Error: Get "http://localhost/api/v1/namespaces/a": dial tcp [::1]:80: connect: connection refused',
      'terraform',
      'terraform',
      'unknown-until-apply',
    ],
  ]) {
    const [found] = inLog(error);
    const mistake = found?.causes.find(({ code }) => code === 'client-fault');
    assert.deepEqual(
      [found?.client, found?.facts.library, mistake?.variant],
      [client, library, variant],
      error,
    );
  }
});

test('a flood of one error for many objects hides no other error, and counts no other peer', () => {
  const dial = (index, address) =>
    `kubeconfig: sync of web-${index} failed: dial tcp ${address}: i/o timeout`;
  const flood = Array.from({ length: 100 }, (_, index) => dial(index, '10.96.0.1:443'));
  const found = inLog(
    [...flood, dial(100, '10.96.0.7:443'), `${flood[0]}; ${denial()}`, denial()].join('\n'),
  );
  assert.equal(found[0].times.length, 100);
  assert.deepEqual(found.map(likeliest), ['connection-timeout', 'permission-denied', 'permission-denied']);
});

test('a kubeconfig that a program can do without is no error', () => {
  for (const level of ['W0101 main.go:40]', 'level=info msg='])
    assert.deepEqual(inLog(`${level} stat /root/.kube/config: no such file or directory`), []);
});

test('an error that names Kubernetes in unknown words has no cause, and its repeats are counted', () => {
  for (const line of UNKNOWN) {
    const found = inLog([1, 2, 3].map((attempt) => `${line} attempt=${attempt}`).join('\n'));
    assert.deepEqual(
      found.map(({ causes, times }) => [causes, times.length]),
      [[[], 3]],
      line,
    );
    assert.match(found[0].quote, /\w+ \w+/, line);
  }
});

test('a line that only mentions Kubernetes is no error of the API', () => {
  for (const line of HEALTHY) assert.deepEqual(inLog(line), [], line);
});

test('of unknown words, only sentences are quoted', () => {
  const [{ quote }] = inLog(
    'level=error msg="cannot sync with Kubernetes as Xk3v9QpL now" login=swordfish db="opensesame" password: letmein',
  );
  assert.match(quote, /cannot sync with Kubernetes/);
  assert.doesNotMatch(quote, /Xk3v9|swordfish|opensesame|letmein/);
});

test('a status beside the name of the API gives its cause, and the sentence is the evidence', () => {
  for (const [line, code, words] of [
    ['[error] could not read the peers from the Kubernetes API: 403', 'permission-denied', /read the peers/],
    [
      'WARN shipper::kubernetes::reflector: watch ended. error=BadStatus { status: 401 }',
      'token-rejected',
      /watch ended/,
    ],
  ]) {
    const [error] = inLog(line);
    assert.equal(likeliest(error), code);
    assert.match(error.quote, words);
  }
});

test("an error has its logger's level, and says whether an informer logged it", () => {
  for (const [lead, level, fromInformer = false] of [
    ['I0101 10:00:00.000001       1 main.go:7] ', 'info'],
    ['W0101 10:00:00.000001       1 reflector.go:569] failed to list *v1.Secret: ', 'warning', true],
    ['E0101 10:00:00.000001       1 reflector.go:205] "Failed to watch" err=', 'error', true],
    ['time=2026-01-01T10:00:00Z level=INFO msg="optional feature is off" error=', 'info'],
    ['{"severity":"WARNING","error":"', 'warning'],
    ['{"level":50,"msg":"', 'error'],
    ['2026-01-01 10:00:00,123 - sync - INFO - Error: ', 'info'],
    ['2026-01-01T10:00:00Z\tinfo\tsetup\t', 'info'],
    ['[2026/01/01 10:00:00] [ warn] ', 'warning'],
    ['10:00:00 DBG ', 'debug'],
    ['', undefined],
  ]) {
    const [error] = inLog(lead + denial());
    assert.deepEqual([error.level, error.fromInformer], [level, fromInformer], lead);
  }
});

test('a proxy that does not answer is named, and is not taken for the server', () => {
  const dial = 'proxyconnect tcp: dial tcp 192.0.2.10:3128: connect: connection refused';
  for (const [line, host, proxy] of [
    [`Get "https://10.96.0.1:443/api?timeout=32s": ${dial}`, '10.96.0.1', '192.0.2.10:3128'],
    [`Unable to connect to the server: ${dial}`, undefined, '192.0.2.10:3128'],
    [
      'Get "https://10.96.0.1/api": proxyconnect tcp: dial tcp: lookup squid on 10.96.0.10:53: no such host',
      '10.96.0.1',
      'squid',
    ],
  ]) {
    const [error] = inLog(line);
    assert.deepEqual([likeliest(error), error.facts.host, error.proxy], ['proxy-not-bypassed', host, proxy]);
  }
});

test('a kind that the server lacks is named as far as the error names it', () => {
  const absent = 'the server could not find the requested resource';
  for (const [line, expected] of [
    ['error: no matches for kind "Widget" in version "example.com/v1"', 'example.com v1 Widget'],
    ['error: no matches for example.com/v1, Resource=widgets', 'example.com v1 widgets'],
    [`error: the server doesn't have a resource type "widgets"`, '  widgets'],
    [`${absent} (get widgets.example.com)`, 'example.com  widgets'],
    [`failed to list *v1beta1.Ingress: ${absent}`, ' v1beta1 Ingress'],
  ])
    assert.equal(Object.values(inLog(line)[0].missing).join(' '), expected);
});

test('the quote of a denial shows the words that stood before it', () => {
  assert.match(
    inLog(`WARN login failed for name: ${denial()}`)[0].quote,
    /login failed for name … secrets is/,
  );
  const comment = JSON.stringify({ level: 'info', comment: denial(), user: 'bob' });
  assert.match(inLog(comment)[0].quote, /^comment … secrets is/);
  assert.match(inLog(`${'padding '.repeat(500)}${denial()}`)[0].quote, /padding … secrets .* cluster scope$/);
});

test("a misspelt or unset address is still the workload's attempt to reach its apiserver", () => {
  for (const [error, code] of [
    [
      'Get "https://kubernetes.default.cluster.local/api": dial tcp: lookup kubernetes.default.cluster.local on 10.96.0.10:53: no such host',
      /^dns-/,
    ],
    [
      'TypeError: Invalid URL: https://undefined:undefined/api/v1/namespaces/shop/pods',
      /^service-env-missing$/,
    ],
    ['Error: getaddrinfo ENOTFOUND undefined, for /api/v1/namespaces/shop/pods', /^service-env-missing$/],
  ])
    assert.match(String(inLog(error).map(likeliest)), code, error);
});

test('the words before a denial are quoted whole', () => {
  const denial =
    'pods is forbidden: User "web" cannot list resource "pods" in API group "" in the namespace "shop"';
  for (let length = 0; length < 12; length++) {
    const [{ quote }] = inLog(`${'something failed '.repeat(12)}${'a'.repeat(length)} error: ${denial}`);
    assert.match(quote, /^(something|failed) /);
  }
});

test('a quote has every part of an error that its pattern knows', () => {
  const line =
    'Get "https://kubernetes.default.svc/api": dial tcp: lookup kubernetes.default.svc on 10.96.0.10:53: no such host';
  assert.match(readLogErrors(line, [])[0].quote, /dial tcp: lookup .*no such host$/);
});

test('the quote of a refused escalation has the rules that are not held', () => {
  const rules = ['pods', 'secrets'].map(
    (name) => `{APIGroups:[""], Resources:["${name}"], Verbs:["get" "list"]}`,
  );
  const [{ quote }] = inLog(
    ['Error: is attempting to grant RBAC permissions not currently held:', ...rules].join('\n'),
  );
  for (const rule of rules) assert.ok(quote.includes(rule), quote);
});
