import assert from 'node:assert/strict';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startApiserver } from '../support/apiserver.ts';
import { chainWith } from '../support/chains.ts';
import { scratch } from '../support/cleanup.ts';
import { authority, certificate, secondsFromNow, serving } from '../support/pki.ts';
import { eventually } from '../support/run.ts';
import { assertCause, assertHealthy } from '../support/scenario.ts';
import { splice, tcpServer } from '../support/servers.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';
import { pathWithPython, TLS_CLIENTS } from '../support/tls-clients.ts';

// What kubectl accepts must pass. Each case asks the real kubectl first, in the same pod.

// Otherwise it would not serve a certificate with a negative serial.
const program = join(scratch(), 'kube-apiserver');
writeFileSync(program, '#!/bin/sh\nGODEBUG=x509negativeserial=1 exec kube-apiserver "$@"', { mode: 0o755 });
const server = await startApiserver({ program });

const AS_GO = ['--client', 'client-go'];

async function assertBothAccept(pod, warnings = []) {
  const yardstick = await pod.exec(['kubectl', 'get', '--raw', '/api']);
  assert.equal(yardstick.code, 0, yardstick.stderr);
  assertHealthy(await pod.check(), warnings);
}

const stranger = await authority({}, 'CN=another');
const namesake = await authority();
const expiredTwin = await authority({ keys: server.ca.keys, from: -9, to: -1 });
const own = server.ca.cert;
const ipv6 = await tcpServer((socket) => splice(socket, server), 0, '::1');
const DEAD_PROXY = 'http://127.0.0.1:1';

const ODDITIES = {
  'a DNS name': { env: { KUBERNETES_SERVICE_HOST: 'localhost' } },
  'a bare IPv6 address': { server: ipv6 },
  'several certificates, ours last': { ca: stranger.cert + namesake.cert + own },
  'several certificates, ours first': { ca: own + namesake.cert + stranger.cert },
  'an expired spare': { ca: expiredTwin.cert + own },
  'comments and blank lines in the CA': { ca: `# the cluster's CA\n\nsubject=kubernetes\n${own}\n# end\n` },
  'CRLF in the CA': { ca: own.replaceAll('\n', '\r\n') },
  'a key among the certificates': { ca: stranger.key + own },
  'an opaque token': { token: server.opaqueToken },
  'a token with no expiry': (pod) => pod.project({ token: server.forge(pod.token, { exp: undefined }) }),
  'a token that expired within the leeway': (pod) =>
    pod.project({ token: server.forge(pod.token, { exp: secondsFromNow(-5) }) }),
  'a token of mode 0600': (pod) => chmodSync(join(pod.mount, 'token'), 0o600),
  "a Service that has kubereach's name": {
    env: {
      KUBEREACH_PORT: 'tcp://10.96.7.7:9740',
      KUBEREACH_SERVICE_HOST: '10.96.7.7',
      KUBEREACH_SERVICE_PORT: '9740',
    },
  },
};

for (const [title, oddity] of Object.entries(ODDITIES)) {
  test(title, async () => {
    const pod = await server.pod(typeof oddity === 'function' ? {} : oddity);
    if (typeof oddity === 'function') oddity(pod);
    await assertBothAccept(pod);
  });
}

const ONLY_SOME_CLIENTS_ACCEPT = {
  'a stray KUBERNETES_MASTER': (pod) => pod.setEnv({ KUBERNETES_MASTER: 'http://127.0.0.1:1' }),
  'a stray KUBECONFIG': (pod) => pod.setEnv({ KUBECONFIG: '/no/such/file' }),
  'no namespace file': (pod) => pod.project({ namespace: null }),
  'a line break after the token': (pod) => pod.project({ token: `${pod.token}\n` }),
  'CRLF and spaces around the token': (pod) => pod.project({ token: ` ${pod.token}\r\n\r\n` }),
  'a proxy, which Go never uses for loopback': (pod) => pod.setEnv({ HTTPS_PROXY: DEAD_PROXY }),
};

for (const [title, makeOdd] of Object.entries(ONLY_SOME_CLIENTS_ACCEPT)) {
  test(`${title} warns of other clients, unless the client is named`, async () => {
    const pod = makeOdd(await server.pod());
    await assertBothAccept(pod, ['client-diverges']);
    assertHealthy(await pod.check(AS_GO));
  });
}

test("the server's own certificate as the CA", async () =>
  assertBothAccept(await server.pod({ ca: server.ownCertificate.cert }), ['ca-not-strict']));

test('only an intermediate in the CA, or only the root', async () => {
  const intermediate = await certificate('CN=intermediate', { issuer: server.ca, authority: true });
  const leaf = await serving(intermediate);
  await server.presenting({ cert: leaf.cert + intermediate.cert, key: leaf.key }, async () => {
    await assertBothAccept(await server.pod({ ca: intermediate.cert }), ['ca-not-strict']);
    await assertBothAccept(await server.pod());
  });
});

test('two CAs of one name and no key identifiers, in either order', async () => {
  const [signer, other] = [await authority({ keyIds: false }), await authority({ keyIds: false })];
  await server.presenting(await serving(signer, { keyIds: false }), async () => {
    await assertBothAccept(await server.pod({ ca: other.cert + signer.cert }), ['ca-not-strict']);
    await assertBothAccept(await server.pod({ ca: signer.cert + other.cert }), ['ca-not-strict']);
  });
});

/** Runs `body` in a pod that trusts a chain with these oddities, while the apiserver presents it. */
async function withChain(oddities, body) {
  const chain = chainWith(...oddities);
  const pod = await server.pod({ ca: chain.ca });
  await server.presenting(chain, () => body(pod));
}
const saidBy = async (client, pod) => (await pod.exec(TLS_CLIENTS[client])).stdout.trim();

for (const oddity of [
  "the server's subject is its CA's",
  'a CA renewed with its old key, which the leaf pins by serial',
  'odd key usages behind an intermediate',
  'a dotted common name under name constraints',
]) {
  test(`OpenSSL refuses, and Go connects: ${oddity}`, () =>
    withChain([oddity], async (pod) => {
      await assertBothAccept(pod, ['ca-not-strict']);
      assert.equal((await pod.run(['wait', '--timeout', '20s'])).code, 0);
      assertCause(await pod.check(['--client', 'javascript']), 'ca-mismatch/unfit', /OpenSSL says "[\w -]+"/);
    }));
}

for (const [oddity, theirs, cause, evidence] of [
  ['leaf: a negative serial', /negative serial/, 'ca-mismatch/unfit', /CN=leaf .* negative serial/],
  ['root: a negative serial', /negative serial/, 'ca-invalid/corrupt', /CN=root .* negative serial/],
  [
    'a spare CA with a negative serial',
    /negative serial/,
    'ca-invalid/corrupt',
    /drops all of it: CN=stranger/,
  ],
  ['root: no basic constraints', /cannot sign/, 'ca-mismatch/unfit', /CN=root .* no basic constraints/],
  [
    'a CA reissued with another encoding of its name',
    /unknown authority/,
    'ca-mismatch/unfit',
    /encodes its name/,
  ],
  ['trailing data in the block of the CA', /trailing data/, 'ca-invalid/corrupt', /CN=root .* trailing data/],
  ['a spare block that is no certificate', /malformed/, 'ca-invalid/corrupt', /1 corrupt certificate/],
]) {
  test(`Go refuses: ${oddity}`, () =>
    withChain([oddity], async (pod) => {
      const said = await saidBy('kubectl', pod);
      assert.match(said, /failed to (verify|parse) certificate/);
      assert.match(said, theirs);
      assertCause(await pod.check(AS_GO), cause, evidence);
    }));
}

test("Go's own setting for a negative serial is followed", () =>
  withChain(['leaf: a negative serial', 'root: a negative serial'], (pod) =>
    assertBothAccept(pod.setEnv({ GODEBUG: 'x509negativeserial=1' })),
  ));

test('Python cannot load a bundle that ends in mid-block', () =>
  withChain([], async (pod) => {
    const bundle = readFileSync(`${pod.mount}/ca.crt`, 'utf8');
    pod.project({ 'ca.crt': `${bundle.trim()}\n${bundle.split('\n').slice(0, 4).join('\n')}\n` });
    assert.match(await saidBy('python', pod), /PEM lib/);
    assertCause(await pod.check(['--client', 'python']), 'ca-invalid/corrupt', /one is cut short/);
  }));

test('a block that is cut short is only text to Go', () =>
  withChain(['a spare block that is cut short'], (pod) => assertBothAccept(pod, ['ca-not-strict'])));

test('only an intermediate in the CA is too little for Node, and for Python before 3.13', () =>
  withChain(['only the intermediate in the bundle'], async (pod) => {
    assert.match(await saidBy('javascript', pod), /unable to get issuer certificate/);
    assertCause(
      await pod.check(['--client', 'javascript']),
      'ca-mismatch/no-root',
      /CN=middle .* but not the root/,
    );
    assert.match(await saidBy('old python', pod), /unable to get issuer certificate/);
    assert.equal(await saidBy('python', pod), 'ok');
    const asPython = (PATH) => pod.setEnv({ PATH }).check(['--client', 'python']);
    assertCause(await asPython(pathWithPython(pod, '3.12')), 'ca-mismatch/no-root', /Python before 3.13/);
    assertHealthy(await asPython(pathWithPython(pod, '3.14')), ['ca-not-strict']);
    assertHealthy(await asPython(''), ['ca-not-strict']);
  }));

test('a fresh certificate for a day is not expiring', async () => {
  await server.presenting(await serving(server.ca, { from: -0.01, to: 0.99 }), async () =>
    assertBothAccept(await server.pod()),
  );
});

test('a certificate with only the name that this pod uses', async () => {
  await server.presenting(await serving(server.ca, { names: ['127.0.0.1'] }), async () =>
    assertBothAccept(await server.pod()),
  );
});

test('a name in the common name alone, which kubectl refuses too', async () => {
  await server.presenting(await certificate('CN=localhost', { issuer: server.ca }), async () => {
    const pod = await server.pod({ env: { KUBERNETES_SERVICE_HOST: 'localhost' } });
    assert.match((await pod.exec(['kubectl', 'get', '--raw', '/api'])).stderr, /Common Name/);
    assertCause(await pod.check(AS_GO), 'certificate-name-mismatch', /no alternative names/);
  });
});

test('a token swapped through ..data in mid-read', async () => {
  const pod = await server.pod();
  const tokens = [pod.token, await pod.newToken()];
  const swapper = setInterval(() => pod.project({ token: tokens.reverse()[0] }), 1);
  try {
    assertHealthy(await pod.check(['--samples', '100']));
  } finally {
    clearInterval(swapper);
  }
});

test('a single 429', async () => {
  let refusals = 0;
  const standIn = await startStandIn({
    intercept: (_, response) =>
      refusals-- > 0 && answer(response, 429, status(429, 'slow down'), { 'retry-after': '1' }),
  });
  const pod = await standIn.pod();
  refusals = 1;
  assert.equal((await pod.exec(['kubectl', 'get', '--raw', '/api'])).code, 0);
  refusals = 1;
  assertHealthy(await pod.check());
});

test('a server before 1.28, with another issuer', async () => {
  const old = await startApiserver({
    program: `${process.env.TEST_TOOLS}/old-kubernetes/bin/kube-apiserver`,
    flags: ['--service-account-issuer=https://oidc.example/id/42'],
  });
  const pod = await old.pod();
  await assertBothAccept(pod);
  assertCause(
    await pod.check(['--require', 'get deploy']),
    'permission-denied/default-account',
    /get deployments.apps in default/,
  );
  assertCause(await pod.project({ token: 'junk' }).check(), 'token-malformed', /401/);
  await old.stop();
});

test('anonymous requests refused, and /readyz and the reviews locked down', async () => {
  server.flags = ['--anonymous-auth=false'];
  await server.stop();
  await server.start();
  const pod = await server.pod();
  await assertBothAccept(pod);

  await server.kubectl(['delete', 'clusterrolebinding', 'system:public-info-viewer', 'system:basic-user']);
  const rules = [{ op: 'replace', path: '/rules', value: [{ nonResourceURLs: ['/api'], verbs: ['get'] }] }];
  await server.kubectl([
    'patch',
    'clusterrole',
    'system:discovery',
    '--type=json',
    '-p',
    JSON.stringify(rules),
  ]);
  await eventually(async () => (await server.api('GET', '/readyz', undefined, pod.token)).status === 403);
  await assertBothAccept(pod);
  assert.equal((await pod.check()).identity.username, 'system:serviceaccount:default:default');
  assertCause(await pod.unmount().check(), 'token-not-mounted', /The apiserver answers/);
});

test('a certificate for any usage passes, but not from a stranger, and one for clients is named as such', async () => {
  const ANY = { usages: ['2.5.29.37.0'] };
  const pod = await server.pod();
  await server.presenting(await serving(server.ca, ANY), () => assertBothAccept(pod, ['ca-not-strict']));
  const forged = await startStandIn({ certificate: ANY });
  assertCause(
    await (await forged.pod()).project({ 'ca.crt': namesake.cert }).check(),
    'ca-mismatch',
    /which is not in/,
  );
  const unreadable = await startStandIn({ certificate: { ...ANY, critical: '1.2.3.4' } });
  assertCause(await (await unreadable.pod()).check(), 'ca-mismatch/unfit', /not valid/);
  assert.ok(unreadable.requests.every(({ headers }) => !headers.authorization));
  const forClients = await startStandIn({ certificate: { usages: ['1.3.6.1.5.5.7.3.2'] } });
  assertCause(
    await (await forClients.pod()).check(),
    'ca-mismatch/unfit',
    /does not include server authentication/,
  );
});
