import assert from 'node:assert/strict';
import { createServer } from 'node:https';
import { test } from 'node:test';
import { chainWith, mixtures } from '../support/chains.ts';
import { base64 } from '../support/pki.ts';
import { Pod } from '../support/pod.ts';
import { newRun, runOnce } from '../../src/agent/run.ts';
import { kubeconfig } from '../support/scenario.ts';
import { listen } from '../support/servers.ts';
import { answer } from '../support/stand-in.ts';
import { pathWithPython, tryEach } from '../support/tls-clients.ts';

// Real clients and kubereach meet the same generated chains. An apiserver would refuse to serve many of them.

const { CHAINS_SEED = 1, CHAINS_MIXED = 60 } = process.env;

const files = new Pod({ server: {}, token: null, ca: null });
const [OURS, THEIRS] = ['token-of-kubereach', 'token-of-the-client'];

async function serve(oddities, index) {
  const { cert, key, ca, serverName, forged } = chainWith(...oddities);
  const tokens = [];
  const server = createServer({ cert, key, ciphers: 'DEFAULT:@SECLEVEL=0' }, (request, response) => {
    tokens.push(request.headers.authorization);
    const reviewed = request.url.endsWith('/selfsubjectreviews');
    answer(response, reviewed ? 201 : 200, reviewed ? { status: { userInfo: { username: 'someone' } } } : {});
  });
  const { port } = await listen(server);
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'certificate-authority-data': base64(ca),
    'tls-server-name': serverName,
  };
  const [ours, theirs] = [OURS, THEIRS].map((token) =>
    files.write(`${index}-${token}`, kubeconfig(cluster, { token })),
  );
  return { oddities, forged, tokens, ours, theirs, port, ca, serverName };
}

const cases = await Promise.all(mixtures(Number(CHAINS_MIXED), Number(CHAINS_SEED)).map(serve));
const real = {};
for (const client of ['kubectl', 'javascript', 'python', 'old python']) {
  real[client] = await tryEach(
    client,
    cases.map(({ theirs }) => theirs),
  );
  assert.equal(real[client].length, cases.length);
}

/** Holds kubereach against what `said` gives for each case. `mayPass` lists the differences that the docs state. */
async function compare(client, said, { env = {}, mayPass = [] } = {}) {
  const differences = [];
  let passes = 0;
  for (const [index, { oddities, forged, tokens, ours }] of cases.entries()) {
    tokens.length = 0;
    Object.assign(process.env, { KUBECONFIG: ours, HOME: files.home, ...env });
    const settings = { role: 'init', client, args: [], mount: files.mount, stepMs: 30_000, requirements: [] };
    const { cause } = await runOnce(newRun(settings));
    const sent = tokens.includes(`Bearer ${OURS}`);
    assert.equal(sent, !cause, `${oddities}: a token goes to a server that passes, and to no other`);
    assert.ok(!(forged && sent), `${oddities}: a forger got the token`);
    if (!cause) passes++;
    const stated =
      !cause && (said(index) === 'crashed' || oddities.some((oddity) => mayPass.includes(oddity)));
    if ((said(index) === 'ok') !== !cause && !stated)
      differences.push(
        `${oddities.join(' + ')}\n  theirs: ${said(index)}\n  ours: ${cause?.evidence[0] ?? 'ok'}`,
      );
  }
  assert.equal(differences.join('\n'), '');
  assert.ok(passes > cases.length / 5 && passes < cases.length * 0.8, `${passes} of ${cases.length} pass`);
}

test('kubectl', () => compare('kubectl', (index) => real.kubectl[index]));

test('javascript', () => compare('javascript', (index) => real.javascript[index]));

// There OpenSSL's verdict cannot be had, and Go's stands in.
const AS_GO = ['a dotted common name under name constraints'];

test('python, where it is seen to be older than 3.13', () =>
  compare('python', (index) => real['old python'][index], {
    env: { PATH: pathWithPython(files, '3.12') },
    mayPass: AS_GO,
  }));

test('python, where it is seen to be strict', () =>
  compare('python', (index) => real.python[index], {
    env: { PATH: `${process.env.TEST_TOOLS}/clients/bin` },
    mayPass: AS_GO,
  }));

test('with no --client, a chain fails only if every client refuses it, and a warning names those that do', async () => {
  const NAMES = {
    kubectl: /client-go|Go\b/,
    javascript: /javascript|Node/,
    python: /python/i,
    'old python': /python/i,
  };
  const differences = [];
  for (const [index, { oddities, forged, tokens, port, ca, serverName }] of cases.entries()) {
    if (serverName) continue;
    tokens.length = 0;
    const pod = new Pod({ server: { host: '127.0.0.1', port }, token: OURS, ca });
    Object.assign(process.env, pod.env, { KUBECONFIG: '', PATH: '' });
    const settings = { role: 'init', client: 'any', mount: pod.mount, stepMs: 30_000, requirements: [] };
    const { cause, warnings } = await runOnce(newRun(settings));
    assert.ok(!(forged && tokens.includes(`Bearer ${OURS}`)), `${oddities}: a forger got the token`);
    const said = warnings
      .flatMap(({ evidence }) => evidence.filter((line) => !line.includes('passed')))
      .join();
    for (const [client, name] of Object.entries(NAMES)) {
      const works = real[client][index] === 'ok';
      // Unlike a kubeconfig's loader, the in-cluster one drops a bundle for one bad block.
      if (works && cause && !(client === 'kubectl' && cause.variant === 'corrupt'))
        differences.push(`${oddities}: fails, but ${client} works: ${cause.evidence[0]}`);
      if (!works && !cause && !name.test(said) && real[client][index] !== 'crashed')
        differences.push(`${oddities}: no warning for ${client}, which says ${real[client][index]}`);
    }
  }
  assert.equal(differences.join('\n'), '');
});

test('python of an unknown version fails only where old and new both do', () =>
  compare('python', (index) => (real.python[index] === 'ok' ? 'ok' : real['old python'][index]), {
    env: { PATH: '' },
    mayPass: AS_GO,
  }));
