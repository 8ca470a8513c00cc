import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { chmodSync, mkdirSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { base64, secondsFromNow, signingKey } from '../support/pki.ts';
import { reservePort } from '../support/ports.ts';
import { eventually } from '../support/run.ts';
import { assertHealthy, scenario, warningScenario } from '../support/scenario.ts';
import { sharedApiserver } from '../support/shared-apiserver.ts';

const server = await sharedApiserver();
const withEnv = (env) => async () => (await server.pod({ env })).check();
const withFiles = (change) => async () => {
  const pod = await server.pod();
  return pod.project(change(pod)).check();
};
const inPlaceOf = (name, make) => async () => {
  const pod = (await server.pod()).project({ [name]: null });
  make(join(pod.mount, name));
  return pod.check();
};
const withClaims = (changes) => withFiles(({ token }) => ({ token: server.forge(token, changes) }));

test('a healthy pod passes every check, with no rights and no warning', async () => {
  const report = await (await server.pod({ account: 'cart' })).check();
  assertHealthy(report);
  assert.deepEqual(report.target, { server: server.url, source: 'in-cluster' });
  assert.deepEqual(report.identity, { username: `system:serviceaccount:${server.namespace}:cart` });
  const links = ['environment', 'token', 'ca', 'dns', 'tcp', 'tls', 'identity', 'readiness', 'permissions'];
  assert.deepEqual(
    report.checks.map(({ name, status }) => [name, status]),
    links.map((name) => [name, name === 'dns' ? 'skip' : 'pass']),
  );
  assert.ok(report.checks.find(({ name }) => name === 'tls').durationMs > 0);
});

// Variables

scenario(
  'service-env-missing',
  'emptied by the container',
  /HOST is empty/,
  withEnv({ KUBERNETES_SERVICE_HOST: '' }),
  (cause, report) => {
    assert.equal(cause.retryable, false);
    assert.equal(report.target, null);
  },
);

scenario(
  'service-env-missing/outside-cluster',
  'on a laptop',
  /not set/,
  async () => {
    const env = { KUBERNETES_SERVICE_HOST: undefined, KUBERNETES_SERVICE_PORT: undefined };
    return (await server.pod({ env })).unmount().check();
  },
  ({ fix }) => assert.ok(fix.includes('kubereach check --client kubectl')),
);

for (const [host, evidence, corrected] of [
  ['https://127.0.0.1', /has a scheme/, '127.0.0.1'],
  ['localhost:6443', /has a port/, 'localhost'],
  ['[::1]', /has brackets/, '::1'],
  ['127.0.0.1 ', /has spaces/, '127.0.0.1'],
  ['$(API_HOST)', /never expanded/],
]) {
  scenario(
    'service-env-invalid',
    `the host is "${host}"`,
    evidence,
    withEnv({ KUBERNETES_SERVICE_HOST: host }),
    ({ fix }) => assert.equal(/^KUBERNETES_SERVICE_HOST=(.*)/.exec(fix.at(-1))?.[1], corrected),
  );
}
scenario(
  'service-env-invalid',
  'the port is out of range',
  /"70000"/,
  withEnv({ KUBERNETES_SERVICE_PORT: '70000' }),
);
scenario(
  'service-env-invalid/service-link',
  'a Service took the variable',
  /tcp:/,
  withEnv({ KUBERNETES_SERVICE_PORT: 'tcp://127.0.0.1:80' }),
);

// Files

scenario(
  'token-not-mounted',
  'no token, with the service variables set',
  /nothing is mounted[\s\S]*KUBERNETES_MASTER does not fix[\s\S]*The apiserver answers on/,
  async () => {
    const env = { KUBERNETES_MASTER: server.url };
    return (await server.pod({ env })).unmount().check();
  },
  (cause, { checks }) => {
    assert.match(cause.fix[0], /automountServiceAccountToken: true/);
    assert.deepEqual([cause.retryable, cause.confidence], [false, 'proven']);
    assert.deepEqual(
      checks.map(({ status }) => status),
      ['pass', 'fail', ...Array(7).fill('skip')],
    );
  },
);

scenario(
  'token-not-mounted',
  'with the apiserver down too',
  /only ca.crt, namespace[\s\S]*does not answer/,
  async () =>
    (
      await server.pod({ token: null, env: { KUBERNETES_SERVICE_PORT: String(await reservePort()) } })
    ).check(),
);

scenario(
  'token-unreadable/denied',
  'its mode shuts us out',
  /mode 0000 and belongs to uid \d+[\s\S]*runs as uid \d+/,
  async () => {
    const pod = await server.pod();
    chmodSync(join(pod.mount, 'token'), 0);
    // A user namespace takes away root's right to read anything.
    return pod.check([], { under: ['unshare', '--user'] });
  },
);
scenario('token-unreadable', 'a directory', /is a directory/, inPlaceOf('token', mkdirSync));
scenario(
  'token-unreadable',
  'a FIFO',
  /is a FIFO/,
  inPlaceOf('token', (path) => execFileSync('mkfifo', [path])),
);
scenario(
  'token-unreadable',
  'an endless device',
  /limit of 64 KiB/,
  inPlaceOf('token', (path) => symlinkSync('/dev/zero', path)),
);
scenario('token-unreadable', 'eight gigabytes', /limit of 64 KiB/, async () => {
  const pod = await server.pod();
  truncateSync(join(pod.mount, 'token'), 8 * 2 ** 30);
  return pod.check();
});
scenario(
  'token-empty',
  'only a line break',
  /white space/,
  withFiles(() => ({ token: '\n' })),
);

scenario(
  'ca-missing',
  'left out of the volume',
  /ca.crt does not exist[\s\S]*answers/,
  withFiles(() => ({ 'ca.crt': null })),
);
scenario(
  'ca-invalid/base64',
  'never decoded',
  /decodes to PEM/,
  withFiles(() => ({ 'ca.crt': base64(server.ca.cert) })),
);
scenario('ca-invalid', 'a directory', /is a directory/, inPlaceOf('ca.crt', mkdirSync));
for (const [title, evidence, content] of [
  ['empty', /is empty/, ''],
  ['cut short', /cut short/, server.ca.cert.slice(0, 200)],
  ['DER', /DER/, new X509Certificate(server.ca.cert).raw],
  ['on one line', /lost its line breaks/, server.ca.cert.replaceAll('\n', '\\n')],
  ['a key', /private key/, server.ca.key],
  ['joined on one line', /no line break between/, server.ca.cert.trimEnd() + server.ca.cert],
]) {
  scenario(
    'ca-invalid',
    title,
    evidence,
    withFiles(() => ({ 'ca.crt': content })),
  );
}

// The same bare 401, for many reasons

const AUDITED = /Audit-Id: [\da-f-]{36}/;
scenario(
  'token-malformed',
  'junk',
  /not a JWT/,
  withFiles(() => ({ token: 'this-is-no-token' })),
);
scenario(
  'token-malformed/base64',
  'never decoded',
  /encoded in base64/,
  withFiles(({ token }) => ({ token: base64(token) })),
);
scenario(
  'token-malformed/base64',
  'never decoded, and wrapped',
  /more than one line/,
  withFiles(({ token }) => ({ token: base64(token).replace(/.{76}/g, '$&\n') })),
);
scenario(
  'token-malformed',
  'cut short',
  /cut short/,
  withFiles(({ token }) => ({ token: token.slice(0, 150) })),
);
scenario(
  'token-malformed',
  'with its header word',
  /word Bearer/,
  withFiles(({ token }) => ({ token: `Bearer ${token}` })),
);
scenario(
  'token-malformed',
  'with a byte-order mark',
  /byte-order mark/,
  withFiles(({ token }) => ({ token: `\ufeff${token}` })),
);
scenario('token-expired', 'ten minutes ago', /expired at \S+, 10m ago by the server's clock/, () =>
  withClaims({ exp: secondsFromNow(-600) })(),
);
scenario(
  'token-not-yet-valid',
  'by three hours',
  /valid only from \S+, in 3h by the server's clock/,
  withClaims({ nbf: secondsFromNow(10_800) }),
);
scenario('token-wrong-audience', 'projected for Vault', /audience is vault/, async () =>
  (await server.pod({ audiences: ['vault'] })).check(),
);
scenario(
  'token-wrong-audience',
  'for a cloud',
  /sts.amazonaws.com/,
  withClaims({ aud: ['sts.amazonaws.com'] }),
);
scenario(
  'token-rejected',
  'another issuer',
  /Issuer https:\/\/elsewhere.example/,
  withClaims({ iss: 'https://elsewhere.example' }),
);
scenario(
  'token-rejected',
  'another key',
  AUDITED,
  withFiles(({ token }) => ({ token: server.forge(token, {}, signingKey()) })),
  (cause) => {
    assert.equal(cause.confidence, 'likely');
    assert.match(cause.fix.join('\n'), new RegExp(`kubereach inspect pod/app-\\d+ -n ${server.namespace}`));
  },
);
for (const [title, path] of [
  ['its account was recreated', () => 'serviceaccounts/short-lived'],
  ['its pod is gone', (pod) => `pods/${pod.name}`],
]) {
  scenario(
    'token-rejected',
    title,
    /the ServiceAccount \(UID [\da-f-]+\) was deleted or recreated; its pod app-\d+ is gone/,
    async () => {
      const pod = await server.pod({ account: 'short-lived' });
      await server.api('DELETE', `/api/v1/namespaces/${server.namespace}/${path(pod)}`);
      await server.api('POST', `/api/v1/namespaces/${server.namespace}/serviceaccounts`, {
        metadata: { name: 'short-lived' },
      });
      return eventually(async () => {
        const report = await pod.check();
        return report.cause && report;
      });
    },
  );
}

warningScenario(
  'token-rotation-stalled',
  'past warnafter',
  /should have been replaced by \S+, 3h ago/,
  async () => {
    const pod = await server.pod();
    const own = JSON.parse(Buffer.from(pod.token.split('.')[1], 'base64url'))['kubernetes.io'];
    return pod
      .project({
        token: server.forge(pod.token, { 'kubernetes.io': { ...own, warnafter: secondsFromNow(-10_800) } }),
      })
      .check();
  },
);
