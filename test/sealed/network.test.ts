import { addAddress, SERVICE_IP, shadow } from '../support/sealed.ts';

import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { test } from 'node:test';
import { startApiserver } from '../support/apiserver.ts';
import { daemon } from '../support/cleanup.ts';
import { authority, serving } from '../support/pki.ts';
import { eventually, output } from '../support/run.ts';
import { assertCause, assertHealthy, kubeconfig, scenario, warningScenario } from '../support/scenario.ts';
import { connectProxy, listen, splice, tcpServer } from '../support/servers.ts';

const server = await startApiserver();
const service = await tcpServer((socket) => splice(socket, server), 443, SERVICE_IP);
const podWith = (env = {}) => server.pod({ server: service, env });
const checkWith =
  (env, args = []) =>
  async () =>
    (await podWith(env)).check(['--request-timeout', '1s', ...args]);
const kubectlWorks = async (pod) => (await pod.exec(['kubectl', 'get', '--raw', '/api'])).code === 0;
const dialling = (host) => ({ KUBERNETES_SERVICE_HOST: host });

// DNS, from a real CoreDNS with another cluster domain.

const files = await podWith();
const resolvConf = files.write('resolv.conf', '');
const useNameserver = (address) =>
  writeFileSync(
    resolvConf,
    `search shop.svc.corp.test svc.corp.test corp.test\nnameserver ${address}\noptions ndots:5\n`,
  );
shadow('/etc/resolv.conf', resolvConf);
addAddress('10.96.0.10');
useNameserver('10.96.0.10');
const zone = files.write(
  'zone',
  `. 60 IN SOA ns.test. admin.test. 1 60 60 60 60\nkubernetes.default.svc.corp.test. 60 IN A ${SERVICE_IP}\n`,
);
daemon('coredns', [
  '-conf',
  files.write(
    'Corefile',
    `.:53 {\n bind 10.96.0.10\n file ${zone}\n}\nbroken.test:53 {\n bind 10.96.0.10\n template ANY ANY {\n rcode SERVFAIL\n }\n}\n`,
  ),
]);

function withoutDns(context) {
  useNameserver('10.96.0.53');
  context.after(() => useNameserver('10.96.0.10'));
}

test('a name on the search list of another cluster domain is healthy', async () => {
  const pod = await podWith(dialling('kubernetes.default.svc'));
  await eventually(() => kubectlWorks(pod));
  assertHealthy(await pod.check());
});

const dnsRow = ({ checks }) => checks.find(({ name }) => name === 'dns');
const kubectlWorksByName = async () => kubectlWorks(await podWith(dialling('kubernetes.default.svc')));

test('the dns row is ticked only for a lookup that was made', async (context) => {
  const pod = await podWith();
  const row = dnsRow(await pod.check());
  assert.deepEqual([row.status, row.detail.includes(`svc is ${SERVICE_IP}`)], ['pass', true]);
  // This is what dnsPolicy: Default gives a pod.
  writeFileSync(resolvConf, 'search corp.test\nnameserver 10.96.0.53\n');
  context.after(() => useNameserver('10.96.0.10'));
  const report = await pod.check();
  assertHealthy(report);
  assert.equal(dnsRow(report).status, 'skip');
});

warningScenario(
  'cluster-dns-failed',
  'the address works, and the nameserver is dead',
  /kubernetes.default.svc: the lookup failed.*\nNameservers: 10.96.0.53/,
  async (context) => {
    withoutDns(context);
    assert.ok(await kubectlWorks(await podWith()));
    return checkWith()();
  },
  ({ variant }, report) => assert.deepEqual([variant, dnsRow(report).status], ['no-answer', 'warn']),
);

warningScenario('cluster-dns-failed', 'the kubelet has the wrong domain', /no such host/, async (context) => {
  writeFileSync(
    resolvConf,
    'search svc.cluster.local cluster.local\nnameserver 10.96.0.10\noptions ndots:5\n',
  );
  context.after(() => useNameserver('10.96.0.10'));
  assert.equal(await kubectlWorksByName(), false);
  return (await podWith()).check();
});

test('a start waits for no lookup, and the sidecar warns from its second run until DNS is back', async (context) => {
  addAddress('10.96.0.54');
  let queries = 0;
  const silent = createSocket('udp4', () => queries++).bind(53, '10.96.0.54');
  useNameserver('10.96.0.54');
  context.after(() => silent.close() && useNameserver('10.96.0.10'));
  const pod = await podWith();
  assert.equal((await pod.run(['wait'])).code, 0);
  await using starting = await pod.serve(['--interval', '1h']);
  await starting.sees();
  assert.equal(queries, 0);

  await using sidecar = await pod.serve(['--interval', '200ms', '--request-timeout', '1s']);
  await eventually(async () => assert.deepEqual(await sidecar.warnings(), ['cluster-dns-failed']) ?? true);
  assert.ok(queries > 0);
  useNameserver('10.96.0.10');
  await eventually(async () => (await sidecar.warnings()).length === 0);
});

scenario(
  'dns-failed',
  'a wrong name',
  /apiserver.test: no such host\nNameservers: 10.96.0.10/,
  checkWith(dialling('apiserver.test')),
);
scenario('dns-failed/server-failure', 'SERVFAIL', /ESERVFAIL/, checkWith(dialling('api.broken.test')));
scenario('dns-failed/no-answer', 'port 53 is blocked', /no answer within 1s/, (context) => {
  withoutDns(context);
  return checkWith(dialling('kubernetes.default.svc'))();
});

scenario(
  'connection-refused',
  'a Service without endpoints',
  /10.96.0.1:444 refused.*\n.* 0 of 12 new connections/,
  checkWith({ KUBERNETES_SERVICE_PORT: '444' }),
);
scenario('connection-refused', "with a mesh's proxy in the pod", /Istio's proxy listens/, async () => {
  await tcpServer(undefined, 15001);
  return checkWith({ KUBERNETES_SERVICE_PORT: '444' })();
});
scenario(
  'connection-timeout',
  'packets vanish',
  /no answer within 1s\n.* 0 of 12 new connections .* \(tcp: no answer\)/,
  checkWith(dialling('10.96.0.99')),
);
scenario('network-unreachable', 'no route', /ENETUNREACH/, checkWith(dialling('10.200.0.1')));
scenario('network-unreachable', 'no IPv6', /no route to fd00::1/, checkWith(dialling('fd00::1')));

test('with nothing mounted, fixes still get the namespace', async () => {
  const pod = (await podWith()).unmount();
  assert.equal((await pod.check()).cause.fix.at(-1), `kubereach inspect pod/${pod.name} -n shop`);
});

test('a certificate without the Service IP is cured by the printed kubeadm command', async () => {
  const pod = await server.pod();
  const lacking = await serving(server.ca, { names: ['kubernetes.default', 'api.corp.test'] });
  const { cause } = await server.presenting(lacking, () => pod.check());
  const pki = {
    'ca.crt': server.ca.cert,
    'ca.key': server.ca.key,
    'apiserver.crt': lacking.cert,
    'apiserver.key': lacking.key,
  };
  for (const [name, content] of Object.entries(pki)) pod.write(`etc/kubernetes/pki/${name}`, content);
  // The two flags stand in for the default route and the internet that a real node has.
  const command = `mount --bind etc /etc; ${cause.fix.at(-1)} --apiserver-advertise-address 192.0.2.1 --kubernetes-version v1.34.0`;
  await output(['unshare', '--mount', 'sh', '-ec', command], { cwd: pod.home });

  const [cert, key] = ['crt', 'key'].map((kind) =>
    readFileSync(`${pod.home}/etc/kubernetes/pki/apiserver.${kind}`, 'utf8'),
  );
  assert.match(new X509Certificate(cert).subjectAltName, /api.corp.test/);
  assertHealthy(await server.presenting({ cert, key }, () => pod.check()));
});

test('/diagnose is closed to other addresses unless opened', async () => {
  const pod = await podWith();
  for (const [args, expected] of [
    [[], 403],
    [['--diagnose-from', 'anywhere'], 200],
  ]) {
    await using sidecar = await pod.serve(['--listen', `${SERVICE_IP}:0`, ...args]);
    assert.equal((await sidecar.get('/diagnose', { 'x-forwarded-for': '127.0.0.1' })).status, expected);
    assert.equal((await sidecar.get('/metrics')).status, 200);
  }
});

// Proxies, by Go's rules. any-client.test.ts has those of the default.

const AS_GO = ['--client', 'client-go'];
const checkAsGo = (env) => checkWith(env, AS_GO);

const LOGIN = 'jo:s3cret%40pass';
const open = await connectProxy();
const closed = await connectProxy(() => 403);
const guarded = await connectProxy(({ headers }) =>
  headers['proxy-authorization'] === `Basic ${btoa('jo:s3cret@pass')}` ? 200 : 407,
);
const at = (proxy, login = '') => `http://${login && `${login}@`}127.0.0.1:${proxy.port}`;

scenario(
  'proxy-not-bypassed',
  'names in NO_PROXY do not cover the address',
  /CONNECT with HTTP 403[\s\S]*Dialled directly, 10.96.0.1:443 answers/,
  checkAsGo({ HTTPS_PROXY: at(closed), no_proxy: '.svc,.cluster.local' }),
  async ({ fix }) => {
    assert.equal(fix.at(-1), 'no_proxy=.svc,.cluster.local,10.96.0.1');
    const fixed = await podWith({ HTTPS_PROXY: at(closed), no_proxy: fix.at(-1).split('=')[1] });
    assert.ok(await kubectlWorks(fixed));
    assertHealthy(await fixed.check(AS_GO));
  },
);
scenario('proxy-not-bypassed', 'the proxy is down', /refused/, checkAsGo({ HTTPS_PROXY: '127.0.0.1:1' }));
scenario(
  'proxy-not-bypassed',
  "the proxy's name is unknown",
  /no such host/,
  checkAsGo({ https_proxy: 'http://proxy.test:3128' }),
);
scenario(
  'proxy-not-bypassed',
  'the proxy never answers',
  /no answer/,
  checkAsGo({ HTTPS_PROXY: at(await tcpServer()) }),
);
scenario(
  'proxy-not-bypassed',
  'wrong credentials',
  /407: it rejects the credentials/,
  checkAsGo({ HTTPS_PROXY: at(guarded, 'jo:wr0ng-pass') }),
  (_, report) => assert.doesNotMatch(JSON.stringify(report), /wr0ng|jo:/),
);
scenario('proxy-not-bypassed', 'the proxy intercepts TLS', /issued by CN=Inspector/, async () => {
  const inspector = await listen(createHttpsServer(await serving(await authority({}, 'CN=Inspector'))));
  const proxy = await tcpServer((socket) =>
    socket.once('data', () => socket.write('HTTP/1.1 200 OK\r\n\r\n') && splice(socket, inspector)),
  );
  return checkAsGo({ HTTPS_PROXY: at(proxy) })();
});
scenario(
  'proxy-failed',
  'with no direct route either',
  /HTTP 403[\s\S]*direct route fails too/,
  checkAsGo({ HTTPS_PROXY: at(closed), ...dialling('10.200.0.1') }),
);

for (const value of [
  at(open, 'jo:se#cret'),
  at(open, 'jo:1234/cret'),
  at(open, 'jo:a@cret/9'),
  `"${at(open)}"`,
  `${at(open)} `,
  '<none>',
  'a|b',
  '""',
  ':',
  'jo:cret%@host',
]) {
  scenario(
    'proxy-not-bypassed',
    `Go misreads ${value.replace(/:\d{5}/, '')}`,
    /its URL is misread/,
    async () => {
      const pod = await podWith({ HTTPS_PROXY: value });
      assert.equal(await kubectlWorks(pod), false);
      return pod.check(AS_GO);
    },
    (_, report) => assert.doesNotMatch(JSON.stringify(report), /\bcret|jo:/),
  );
}
for (const value of [
  at(closed, 'jo:p%ss'),
  ` ${at(closed)}`,
  `${at(closed)}\n`,
  `127.0.0.1:${closed.port} `,
]) {
  warningScenario(
    'proxy-ignored',
    JSON.stringify(value.replace(/:\d{5}/, '')),
    /HTTPS_PROXY does not parse/,
    async () => {
      const pod = await podWith({ HTTPS_PROXY: value });
      assert.ok(await kubectlWorks(pod));
      return pod.check(AS_GO);
    },
  );
}

test('an IPv4 address in IPv6 form is covered by the same name', async () => {
  const pod = await podWith(dialling(`::ffff:${SERVICE_IP}`));
  assert.ok(await kubectlWorks(pod));
  assertHealthy(await pod.check(AS_GO));
});

warningScenario(
  'proxy-in-use',
  'with credentials',
  /HTTPS_PROXY sends requests to http:\/\/127.0.0.1:\d+,/,
  checkAsGo({ HTTPS_PROXY: at(guarded, LOGIN) }),
  (_, report) => {
    assert.doesNotMatch(JSON.stringify(report), /s3cret/);
    assert.equal(guarded.seen.at(-1).headers.authorization, undefined);
  },
);

for (const env of [
  { HTTP_PROXY: at(open) },
  { ALL_PROXY: at(open) },
  { https_proxy: at(open) },
  { HTTPS_PROXY: `127.0.0.1:${open.port}` },
  ...[
    '*',
    '10.96.0.1',
    ' a.test , 10.96.0.0/12 ',
    '10.96.0.1:443',
    '10.96.0.1:6443',
    '10.*',
    '.1',
    '10.97.0.0/16',
    'kubernetes.default.svc',
  ].map((NO_PROXY) => ({ HTTPS_PROXY: at(open), NO_PROXY })),
  { HTTPS_PROXY: at(open), NO_PROXY: 'a.test', no_proxy: '10.96.0.1' },
  ...['.svc', '*.SVC', 'default.svc', '.kubernetes.default.svc', 'ault.svc', '10.96.0.1'].map((NO_PROXY) => ({
    HTTPS_PROXY: at(open),
    NO_PROXY,
    ...dialling('kubernetes.default.svc'),
  })),
]) {
  test(`the proxy is used exactly where kubectl uses it: ${JSON.stringify(env).replace(/:\d{5}/, '')}`, async () => {
    const pod = await podWith(env);
    const before = open.seen.length;
    assert.ok(await kubectlWorks(pod));
    const proxied = open.seen.length > before;
    assertHealthy(await pod.check(AS_GO), proxied ? ['proxy-in-use'] : []);
  });
}

test("a kubeconfig's proxy-url applies whatever NO_PROXY says, over http, https and socks5", async () => {
  const secure = await connectProxy(undefined, createHttpsServer(await serving(server.ca)));
  let socksUses = 0;
  const socks = await tcpServer((socket) =>
    socket.once('data', () => {
      socket.write(Buffer.from([5, 0]));
      socket.once(
        'data',
        () =>
          ++socksUses && socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0])) && splice(socket, server),
      );
    }),
  );
  const pod = await podWith({ NO_PROXY: '*' });
  const through = (url) => {
    const cluster = {
      server: `https://${SERVICE_IP}`,
      'certificate-authority': `${pod.mount}/ca.crt`,
      'proxy-url': url,
    };
    return pod
      .setEnv({ KUBECONFIG: pod.write('config', kubeconfig(cluster, { tokenFile: `${pod.mount}/token` })) })
      .check(['--client', 'kubectl']);
  };
  assertHealthy(await through(`https://127.0.0.1:${secure.port}`));
  assertHealthy(await through(`socks5://127.0.0.1:${socks.port}`));
  assert.deepEqual([secure.seen.length, socksUses], [1, 1]);
  assertCause(await through(at(closed)), 'proxy-not-bypassed/configured', /proxy-url sends requests/);
});

// Faults that one connection does not show

test('intermittent-failures: --samples groups fresh connections by outcome', async () => {
  let connections = 0;
  const stray = await listen(createHttpsServer(await serving(await authority())));
  const balancer = await tcpServer((socket) => splice(socket, connections++ % 2 ? server : stray));
  const { warnings } = await (await server.pod({ server: balancer })).check(['--samples', '10']);
  assert.match(warnings[0].evidence.join('\n'), /5 of 10: ok, from CN=kube-apiserver/);
  assert.match(warnings[0].evidence.join('\n'), /5 of 10: ca-mismatch/);
});

scenario(
  'idle-connection-dropped',
  'a load balancer forgets it',
  /after 1.5s idle[\s\S]*new connection answered/,
  async () => {
    const forgetful = await tcpServer((socket) => {
      const upstream = splice(socket, server);
      socket.setTimeout(1000, () => socket.unpipe(upstream));
    });
    const args = ['--hold', '1.5s', '--request-timeout', '1s'];
    assertHealthy(await (await podWith()).check(args));
    return (await server.pod({ server: forgetful })).check(args);
  },
);
