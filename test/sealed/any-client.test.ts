import { addAddress, SERVICE_IP, shadow } from '../support/sealed.ts';

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { createServer } from 'node:https';
import { test } from 'node:test';
import { startApiserver } from '../support/apiserver.ts';
import { chainWith } from '../support/chains.ts';
import { daemon } from '../support/cleanup.ts';
import { authority, base64, secondsFromNow, serving } from '../support/pki.ts';
import { eventually } from '../support/run.ts';
import { assertCause, assertHealthy, kubeconfig, warningScenario } from '../support/scenario.ts';
import { connectProxy, listen, splice, tcpServer } from '../support/servers.ts';
import { answer } from '../support/stand-in.ts';
import { TLS_CLIENTS } from '../support/tls-clients.ts';

// With no --client, the checks fail only if every client would. The real kubectl and client-node run in the same pods.

const server = await startApiserver();
let connections = 0;
const service = await tcpServer((socket) => ++connections && splice(socket, server), 443, SERVICE_IP);
const podWith = (env = {}, more = {}) => server.pod({ server: service, env, ...more });
const works = async (client, pod) => (await pod.exec(TLS_CLIENTS[client])).stdout.trim() === 'ok';
const at = (proxy) => `http://127.0.0.1:${proxy.port}`;
const [open, closed, silent] = [await connectProxy(), await connectProxy(() => 403), await tcpServer()];
const cluster = { server: server.url, 'certificate-authority-data': base64(server.ca.cert) };
const robot = { token: server.opaqueToken };

/** The clients that a warning names. */
const named = ({ evidence }) => evidence.flatMap((line) => /^(.+?): would/.exec(line)?.[1].split(', ') ?? []);

function assertSomeFail(report, { cause, passedAs, failing, also = [] }) {
  assertHealthy(report, ['some-clients-fail', cause, ...also]);
  assert.equal(report.client, passedAs);
  const names = named(report.warnings[0]);
  for (const client of failing) assert.ok(names.includes(client), `${client} in ${names}`);
  assert.ok(!names.includes(passedAs));
}

warningScenario(
  'client-diverges',
  'a proxy that only Python uses',
  /^python: would fail, because the apiserver cannot be reached through the proxy/,
  async () => (await podWith({ HTTP_PROXY: at(closed) })).check(),
);

warningScenario(
  'some-clients-fail',
  'a kubeconfig in a pod whose token is empty',
  /^client-go.*: would fail with token-empty/,
  async () => {
    const pod = (await podWith()).project({ token: '' });
    pod.write('.kube/config', kubeconfig(cluster, robot));
    const report = await pod.check();
    assert.equal(report.warnings.pop().code, 'token-empty');
    return report;
  },
);

test('a Node workload that works in spite of HTTPS_PROXY is not held', async () => {
  const pod = await podWith({ HTTPS_PROXY: at(closed) });
  assert.deepEqual([await works('javascript', pod), await works('kubectl', pod)], [true, false]);
  const report = await pod.check();
  const failing = ['client-go', 'kubectl', 'helm', 'python', 'fabric8'];
  assertSomeFail(report, { cause: 'proxy-not-bypassed', passedAs: 'javascript', failing });
  assert.equal(report.warnings[1].fix.at(-1), `NO_PROXY=${SERVICE_IP}`);
  assert.equal(report.target.proxy, undefined);

  const init = pod.start(['wait']);
  assert.equal((await init.done).code, 0);
  assert.ok(init.logs().some(({ warning }) => warning === 'some-clients-fail'));

  await using sidecar = await pod.serve();
  await sidecar.sees(undefined);
  assert.deepEqual(await sidecar.warnings(), ['some-clients-fail', 'proxy-not-bypassed']);
  assert.equal((await sidecar.get('/readyz')).status, 200);
});

test('--client client-go still holds that pod, and --client javascript has no warning', async () => {
  const pod = await podWith({ HTTPS_PROXY: at(closed) });
  assertCause(await pod.check(['--client', 'client-go']), 'proxy-not-bypassed', /HTTP 403/);
  assert.equal((await pod.run(['wait', '--client=in-cluster', '--timeout=1s'])).code, 1);
  assertHealthy(await pod.check(['--client', 'javascript']));
});

test('a proxy that hangs does not use up a short --timeout', async () => {
  const pod = await podWith({ HTTPS_PROXY: at(silent) });
  assert.equal((await pod.run(['wait', '--timeout=4s'])).code, 0);
});

test('behind such a proxy, the cause is what stops the other clients too', async () => {
  const pod = await podWith({ HTTPS_PROXY: at(closed) });
  const denied = await pod.check(['--require', 'list secrets']);
  assert.equal(denied.cause.code, 'permission-denied');
  pod.project({ token: server.forge(pod.token, { exp: secondsFromNow(-600) }) });
  const report = await pod.check();
  assertCause(report, 'token-expired', /expired at/);
  assert.ok(report.warnings.some(({ code }) => code === 'proxy-not-bypassed'));
});

test('a fault that is the same for all clients costs no more connections than with one', async () => {
  const pod = await podWith({
    HTTPS_PROXY: at(open),
    NO_PROXY: SERVICE_IP,
    POD_NAMESPACE: 'default',
    PATH: '',
  });
  const count = async (...args) => {
    connections = 0;
    assert.equal((await pod.check(['--require', 'list secrets', ...args])).exit, 1);
    return connections;
  };
  assert.equal(await count(), await count('--client=client-go'));
});

test('a kubeconfig in a pod with no token', async () => {
  const pod = (await podWith()).unmount();
  pod.write('.kube/config', kubeconfig(cluster, robot));
  assert.ok(await works('kubectl', pod));
  const report = await pod.check();
  assertSomeFail(report, { cause: 'token-not-mounted', passedAs: 'kubectl', failing: ['client-go'] });
  assert.equal(report.identity.username, 'robot');
  assertCause(await pod.check(['--client=client-go']), 'token-not-mounted', /nothing is mounted/);
});

test('wait goes on while such a kubeconfig names a server that is down', async () => {
  const pod = (await podWith()).unmount();
  pod.write('.kube/config', kubeconfig({ ...cluster, server: `https://${SERVICE_IP}:444` }, robot));
  const { cause } = await pod.check();
  assert.deepEqual([cause.code, cause.retryable], ['connection-refused', true]);
});

test("Helm's and Terraform's variables in a pod with no token", async () => {
  const terraform = {
    KUBE_HOST: server.url,
    KUBE_TOKEN: robot.token,
    KUBE_CLUSTER_CA_CERT_DATA: server.ca.cert,
  };
  const pod = (await podWith(terraform)).unmount();
  assertSomeFail(await pod.check(), { cause: 'token-not-mounted', passedAs: 'terraform', failing: ['helm'] });
  const helm = (await podWith({ HELM_KUBETOKEN: robot.token })).project({ token: 'revoked' });
  assertSomeFail(await helm.check(), { cause: 'token-malformed', passedAs: 'helm', failing: ['kubectl'] });
});

test('a kubectl proxy on localhost:8080 is tried only while it listens', async (context) => {
  const pod = (await podWith()).unmount();
  const { cause } = await pod.check();
  assert.deepEqual([cause.code, cause.retryable], ['token-not-mounted', false]);
  context.after(daemon('kubectl', ['proxy', '--port', '8080', '--kubeconfig', server.kubeconfig]).stop);
  await eventually(() => works('kubectl', pod));
  assert.equal((await pod.check()).client, 'kubectl');
});

test('without the service variables, fabric8 finds the apiserver by cluster DNS', async () => {
  const pod = await podWith({ KUBERNETES_SERVICE_HOST: '' });
  shadow('/etc/resolv.conf', pod.write('resolv.conf', 'nameserver 10.96.0.10\n'));
  assertCause(await pod.check(), 'service-env-missing', /is empty/);

  addAddress('10.96.0.10');
  const zone = `. 60 IN SOA ns.test. admin.test. 1 60 60 60 60\nkubernetes.default.svc.corp.test. 60 IN A ${SERVICE_IP}\n`;
  daemon('coredns', [
    '-conf',
    pod.write('Corefile', `.:53 {\n bind 10.96.0.10\n file ${pod.write('zone', zone)}\n}`),
  ]);
  pod.write('resolv.conf', 'search svc.corp.test corp.test\nnameserver 10.96.0.10\noptions ndots:5\n');
  await eventually(async () => {
    const failing = ['client-go', 'javascript'];
    assertSomeFail(await pod.check(), { cause: 'service-env-missing', passedAs: 'fabric8', failing });
    return true;
  });
});

test('a certificate that only Go refuses', async () => {
  const chain = chainWith('a CA reissued with another encoding of its name');
  const pod = await server.pod({ ca: chain.ca });
  await server.presenting(chain, async () => {
    assert.deepEqual([await works('javascript', pod), await works('kubectl', pod)], [true, false]);
    const { status, warnings } = await pod.check();
    assert.deepEqual(
      [status, warnings[0].code, warnings[1].code],
      ['warn', 'some-clients-fail', 'ca-mismatch'],
    );
    assertCause(await pod.check(['--client=client-go']), 'ca-mismatch/unfit', /encodes its name/);
  });
});

for (const oddity of ['a spare block that is cut short', 'only the intermediate in the bundle']) {
  warningScenario('ca-not-strict', `Node refuses a ca.crt with ${oddity}`, /Node/, async () => {
    const chain = chainWith(oddity);
    const pod = await server.pod({ ca: chain.ca });
    return server.presenting(chain, async () => {
      assert.deepEqual([await works('javascript', pod), await works('kubectl', pod)], [false, true]);
      assertHealthy(await pod.check(['--client=client-go']));
      return pod.check();
    });
  });
}

test('a proxy that is the only way out is missed by the clients that ignore it', async () => {
  const relay = await tcpServer((socket) =>
    socket.once('data', () => socket.write('HTTP/1.1 200 OK\r\n\r\n') && splice(socket, service)),
  );
  const pod = await podWith({ HTTPS_PROXY: at(relay), KUBERNETES_SERVICE_PORT: '444' });
  assert.deepEqual([await works('javascript', pod), await works('kubectl', pod)], [false, true]);
  const { warnings } = await pod.check();
  assert.deepEqual(named(warnings.find(({ code }) => code === 'client-diverges')), [
    'javascript',
    'java',
    'kube-rs',
  ]);
});

test('with no --client, no plugin is run and no token goes to an unverified server', async () => {
  const tokens = [];
  const stranger = await listen(
    createServer(await serving(await authority()), (request, response) => {
      tokens.push(request.headers.authorization);
      answer(response, 200, {});
    }),
  );
  const trusting = await server.pod({ server: stranger, env: { KUBERNETES_TRUST_CERTIFICATES: 'true' } });
  assert.equal((await trusting.check()).client, 'fabric8');
  assert.deepEqual([...new Set(tokens)], [undefined]);

  const pod = (await podWith()).unmount();
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1beta1',
    command: 'touch',
    args: [`${pod.home}/ran`],
  };
  pod.write('.kube/config', kubeconfig(cluster, { exec }));
  const { warnings } = await pod.check();
  assert.ok(warnings.some(({ code }) => code === 'credential-plugin-not-run'));
  assert.equal(existsSync(`${pod.home}/ran`), false);
});

test("a CA in SSL_CERT_DIR is one of the system's roots, as it is for kubectl", async () => {
  const pod = (await podWith()).unmount();
  pod.write('roots/cluster.pem', server.ca.cert);
  pod.write('.kube/config', kubeconfig({ server: server.url }, robot));
  pod.setEnv({ SSL_CERT_DIR: `/no/such/folder:${pod.home}/roots` });
  assert.ok(await works('kubectl', pod));
  assertHealthy(await pod.check(['--client=kubectl']));
});
