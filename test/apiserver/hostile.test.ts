import assert from 'node:assert/strict';
import { createServer as createHttpServer } from 'node:http';
import { test } from 'node:test';
import { authority, serving } from '../support/pki.ts';
import { eventually, output } from '../support/run.ts';
import { assertCause, assertHealthy, kubeconfig, scenario, warningScenario } from '../support/scenario.ts';
import { listen, splice, tcpServer } from '../support/servers.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';

// Faults that a real apiserver cannot be made to show.

const QUICK = ['--request-timeout', '1s'];
const against =
  (intercept, options = {}) =>
  async () =>
    (await (await startStandIn({ intercept, ...options })).pod()).check(QUICK);
const healthy = await startStandIn();

/** A middlebox that judges each connection by its first bytes. */
const behindMiddlebox = (inspectObjects, env) => async () => {
  const box = await tcpServer((socket) =>
    socket.once('data', (hello) => inspectObjects(hello, socket) && splice(socket, healthy, hello)),
  );
  return (await healthy.pod({ server: box, env })).check(QUICK);
};
const cut = (socket) => !socket.resetAndDestroy();

scenario(
  'tls-reset',
  'every handshake is cut',
  /with no server name and with the server name/,
  behindMiddlebox((_, socket) => cut(socket)),
);
scenario(
  'tls-reset/server-name',
  'a firewall reads the name',
  /with the server name localhost, but not with no server name/,
  behindMiddlebox((hello, socket) => !hello.includes('localhost') || cut(socket), {
    KUBERNETES_SERVICE_HOST: 'localhost',
  }),
);
for (const [title, isCut] of [
  ['every other', (count) => count % 2 === 0],
  ['two in three', (count) => count % 3 !== 1],
  ['only the first', (count) => count === 0],
]) {
  let count = 0;
  scenario(
    'tls-reset/intermittent',
    `${title} is cut, whatever its name`,
    / of 12 new connections/,
    behindMiddlebox((_, socket) => !isCut(count++) || cut(socket)),
  );
}
let stalls = 1;
scenario(
  'tls-timeout/intermittent',
  'one handshake stalls, whatever its size',
  / of 12 new connections/,
  behindMiddlebox(() => stalls-- <= 0),
);
scenario(
  'tls-timeout/large-hello',
  'large packets are lost',
  /fits one packet completed/,
  behindMiddlebox((hello) => hello.length < 1000),
  async ({ fix }) =>
    assertHealthy(
      await behindMiddlebox((hello) => hello.length < 1000, {
        GODEBUG: fix.at(-1).replace('GODEBUG=', ''),
      })(),
    ),
);
scenario(
  'tls-refused',
  'a client certificate is demanded',
  /certificate required/,
  against(undefined, { tls: { requestCert: true } }),
);
scenario('not-tls', 'a plain web server', /something else/, async () =>
  (await healthy.pod({ server: await listen(createHttpServer()) })).check(),
);
scenario(
  'connection-reset',
  'cut in mid-reply',
  /aborted|hang up|ECONNRESET/,
  against((request, response) => response.write('{', () => request.socket.destroy())),
);

scenario(
  'not-an-apiserver',
  'a login page',
  /HTTP 200: <html>[\s\S]*no Audit-Id.*nginx/,
  against((_, response) => response.writeHead(200, { server: 'nginx' }).end('<html>Log in')),
);
scenario(
  'not-an-apiserver',
  "a proxy's 403",
  /HTTP 403: denied/,
  against((_, response) => response.writeHead(403).end('denied')),
);
scenario(
  'not-an-apiserver',
  "a proxy's 401",
  /HTTP 401/,
  against((_, response) => response.writeHead(401).end()),
);
scenario(
  'not-an-apiserver',
  'not HTTP',
  /not valid HTTP/,
  against((request) => request.socket.end('SSH-2.0\r\n')),
);
scenario(
  'not-an-apiserver',
  'endless headers',
  /Header overflow/,
  against((request) => request.socket.write(`HTTP/1.1 200 OK\r\n${'a: b\r\n'.repeat(50_000)}`)),
);
scenario(
  'apiserver-error',
  'a load balancer with nothing behind it',
  /no healthy upstream[\s\S]*something else answered/,
  against((_, response) => response.writeHead(503).end('no healthy upstream')),
);
scenario(
  'anonymous/stripped',
  'a proxy drops the header',
  /system:anonymous/,
  against((request) => {
    request.headers.authorization = undefined;
    return false;
  }),
);

scenario(
  'response-timeout',
  'a body that drips for ever',
  /no answer within 1s/,
  against((_, response) => {
    const drip = setInterval(() => response.write(' '), 50);
    response.on('close', () => clearInterval(drip));
  }),
);

let slowAnswers = 1;
warningScenario(
  'apiserver-slow',
  'one slow /readyz is not blamed on etcd',
  /first \/readyz got no answer/,
  against(
    ({ url }, response) => url.startsWith('/readyz') && (slowAnswers-- > 0 || answer(response, 200, 'ok')),
  ),
);

scenario('out-of-descriptors', 'it is not blamed on the token', /EMFILE/, async () => {
  await using sidecar = await (await healthy.pod()).serve(['--interval', '100ms']);
  await sidecar.sees();
  const limit = (soft) => output(['prlimit', `--pid=${sidecar.child.pid}`, `--nofile=${soft}:`]);
  await limit(3);
  const line = await eventually(() => sidecar.logs().find(({ cause }) => cause));
  assert.equal(line.cause, 'out-of-descriptors');
  await limit(1024);
  await sidecar.sees();
  return { status: 'fail', exit: 1, cause: { ...line, code: line.cause } };
});

test('a body of gigabytes is dropped at the limit', async () => {
  let sent = 0;
  const flood = (_, response) => {
    const more = () => {
      sent += 65_536;
      if (sent < 2 ** 32) response.write(Buffer.alloc(65_536, 'x'), (error) => error || more());
    };
    more();
  };
  assertCause(await against(flood)(), 'not-an-apiserver', /over the limit of 256 KiB/);
  assert.ok(sent < 64 * 2 ** 20, `${sent} bytes were taken`);
});

test('terminal escapes and echoed credentials reach no output', async () => {
  const echo = (request, response) => {
    const said = `\x1b[2J\x1b]0;owned\x07\u202e\r${request.headers.authorization} $(whoami)`;
    answer(response, 500, status(500, said), { 'audit-id': '$(whoami)' });
  };
  // Every run through a Pod is searched for the token and for control characters.
  const pod = await (await startStandIn({ intercept: echo })).pod();
  for (const token of [pod.token, 'an-opaque-token-of-some-length']) {
    const report = await pod.project({ token }).check();
    assertCause(report, 'apiserver-error', /\\u001b\[2J.*\\u202e.*Bearer \[redacted\]/);
    assert.equal(report.cause.facts.auditId, '$(whoami)');
    for (const { kind, text } of report.cause.fixSteps)
      if (kind === 'command') assert.doesNotMatch(text, /(?<!')\$\(whoami/);
    assert.equal((await pod.run(['check'])).code, 1);
    assert.equal((await pod.run(['wait', '--timeout', '500ms', '--termination-log', '/dev/stderr'])).code, 1);
  }
});

const skewed = (hours) => (_, response) => {
  response.setHeader('date', new Date(Date.now() + hours * 3_600_000).toUTCString());
  return false;
};
warningScenario('clock-skew', 'ten minutes', /This node is 10m behind the server/, against(skewed(1 / 6)));
scenario(
  'certificate-expired/wrong-clock',
  'our clock is ahead',
  /the server's says/,
  against(skewed(-72), { certificate: { from: -9, to: -1 } }),
);
scenario(
  'certificate-not-yet-valid/wrong-clock',
  'our clock is behind',
  /the server's says/,
  against(skewed(72), { certificate: { from: 1 } }),
);

test('a server that closes after every reply is healthy', async () => {
  assertHealthy(await against((_, response) => !response.setHeader('connection', 'close'))());
});

test('a long Retry-After is not waited for, and nothing more is asked', async () => {
  const standIn = await startStandIn({
    intercept: (_, response) => answer(response, 503, status(503, 'later'), { 'retry-after': '120' }),
  });
  assertCause(await (await standIn.pod()).check(), 'apiserver-error', /Retry-After: 120/);
  assert.equal(standIn.requests.length, 1);
});

// Where the token may go

const assertNoCredentials = (requests) =>
  assert.deepEqual(
    requests.filter((request) => request.headers.authorization),
    [],
  );

for (const [code, options, files] of [
  ['ca-mismatch', {}, { ca: (await authority()).cert }],
  ['ca-missing', {}, { ca: null }],
  ['ca-invalid', {}, { ca: 'junk' }],
  ['certificate-name-mismatch', { certificate: { names: ['elsewhere'] } }, {}],
  ['certificate-expired', { certificate: { from: -9, to: -1 } }, {}],
]) {
  test(`the token is not sent on ${code}, whatever Node's own variables say`, async () => {
    const standIn = await startStandIn(options);
    const pod = await standIn.pod({
      ...files,
      env: { NODE_TLS_REJECT_UNAUTHORIZED: '0', NODE_NO_WARNINGS: '1' },
    });
    assert.equal((await pod.check()).cause.code, code);
    assertNoCredentials(standIn.requests);
  });
}

test('the token is not sent on a second connection that fails verification', async () => {
  const impostor = await serving(await authority());
  const standIn = await startStandIn({
    intercept: (_, response) => {
      standIn.setSecureContext({ cert: impostor.cert, key: impostor.key });
      return !response.setHeader('connection', 'close');
    },
  });
  assertCause(await (await standIn.pod()).check(), 'ca-mismatch', /second connection/);
  assert.equal(standIn.requests.length, 1);
});

test("nor on a connection of inspect's pool", async () => {
  const impostor = await serving(await authority());
  const standIn = await startStandIn({
    intercept: ({ url }, response) => {
      if (url !== '/readyz') return false;
      standIn.setSecureContext({ cert: impostor.cert, key: impostor.key });
      return !response.setHeader('connection', 'close');
    },
  });
  const pod = await standIn.pod();
  const cluster = {
    server: `https://127.0.0.1:${standIn.port}`,
    'certificate-authority': `${pod.mount}/ca.crt`,
  };
  pod.write('.kube/config', kubeconfig(cluster, { token: pod.token }));
  const { code, stdout } = await pod.run(['inspect', '-A']);
  assert.equal(code, 3, stdout);
  assert.match(stdout, /cannot be verified/);
  assert.equal(new Set(standIn.requests.map(({ socket }) => socket)).size, 1);
});

test('a redirect is not followed', async () => {
  const elsewhere = await startStandIn();
  const redirect = (_, response) =>
    response.writeHead(307, { location: `https://127.0.0.1:${elsewhere.port}/` }).end();
  assertCause(await against(redirect)(), 'not-an-apiserver', /redirects to https:.* not followed/);
  assert.equal(elsewhere.requests.length, 0);
});

test('the token is not sent over plain HTTP', async () => {
  const requests = [];
  const plain = await listen(
    createHttpServer((request, response) => requests.push(request) && answer(response, 401, status(401))),
  );
  const pod = await healthy.pod();
  pod.setEnv({
    KUBECONFIG: pod.write(
      'config',
      kubeconfig({ server: `http://127.0.0.1:${plain.port}` }, { token: pod.token }),
    ),
  });
  for (const client of ['kubectl', 'python', 'javascript']) {
    assertCause(
      await pod.check(['--client', client]),
      'client-config-invalid/plain-http',
      /credentials go only over https/,
    );
  }
  assert.equal(requests.length, 3);
  assertNoCredentials(requests);
});

test('--samples makes no further pass once the server has asked for a pause', async () => {
  const busy = await startStandIn({
    intercept: (_, response) =>
      answer(response, 429, status(429, 'Too many requests'), { 'retry-after': '60' }),
  });
  assertCause(await (await busy.pod()).check(['--samples', '5']), 'throttled', /Retry-After: 60/);
  assert.equal(busy.requests.length, 1);
});
