import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startApiserver, whileFrozen } from '../support/apiserver.ts';
import { authority, serving } from '../support/pki.ts';
import { reservePort } from '../support/ports.ts';
import { eventually } from '../support/run.ts';
import { assertCause, assertHealthy, scenario, warningScenario } from '../support/scenario.ts';

const server = await startApiserver();
const pod = await server.pod();
const QUICK = ['--request-timeout', '1s'];

const presenting =
  (options, issuer = server.ca) =>
  async () =>
    server.presenting(await serving(issuer, options), () => pod.check());
const onPort = async (port) => (await server.pod({ env: { KUBERNETES_SERVICE_PORT: String(port) } })).check();
const untilFailing = (checked, args = []) =>
  eventually(async () => {
    const report = await checked.check(args);
    return report.cause && report;
  });

scenario(
  'connection-refused/loopback',
  'nothing listens',
  /refused the connection[\s\S]*listens on: /,
  async () => onPort(await reservePort()),
);
scenario('not-tls', "etcd's port", /does answer plain HTTP/, () => onPort(server.etcd.port));
scenario('tls-timeout', 'a frozen apiserver', /no answer within 1s[\s\S]*0 of 12 new connections/, () =>
  whileFrozen(server.process, () => pod.check(QUICK)),
);

// Certificates

scenario(
  'certificate-name-mismatch',
  'no IP SANs',
  /dialled 127.0.0.1, but the certificate covers only kubernetes.default\nIt has no IP SANs/,
  presenting({ names: ['kubernetes.default'] }),
  ({ fix }) => {
    assert.match(fix[0], /127\.0\.0\.1 among its names.*certSANs/);
    assert.doesNotMatch(fix.join('\n'), /skip|insecure/i);
  },
);
scenario(
  'certificate-expired',
  'yesterday',
  /expired at \S+, 24h ago\nThis node's clock says \S+; the server's says/,
  presenting({ from: -30, to: -1 }),
);
scenario('certificate-not-yet-valid', 'tomorrow', /valid only from \S+, in 24h/, presenting({ from: 1 }));
scenario(
  'ca-mismatch',
  'intercepted',
  /issued by CN=Corporate Inspection[\s\S]*Trusted: CN=kubernetes/,
  presenting({}, await authority({}, 'CN=Corporate Inspection')),
);
scenario('ca-mismatch', 'rotated', /a trusted CA's name but another key/, presenting({}, await authority()));
scenario(
  'ca-mismatch',
  "a stranger's certificate that has also expired",
  /which is not in/,
  presenting({ from: -9, to: -1 }, await authority()),
);
scenario('certificate-expired/authority', 'the CA', /the CA \(CN=kubernetes\) expired/, async () =>
  (await server.pod({ ca: (await authority({ keys: server.ca.keys, from: -9, to: -1 })).cert })).check(),
);

warningScenario(
  'certificate-expiring',
  "the server's",
  /server's certificate .* in 5 days/,
  presenting({ from: -360, to: 5 }),
);
warningScenario('certificate-expiring', 'the CA', /the CA .* in 20 days/, async () =>
  (await server.pod({ ca: (await authority({ keys: server.ca.keys, from: -3000, to: 20 })).cert })).check(),
);
warningScenario(
  'ca-not-strict',
  'no key identifiers',
  /no authority key identifier.*Python 3.13/,
  presenting({ keyIds: false }),
);
warningScenario(
  'ca-not-strict',
  'a CA without keyUsage, which Python refuses',
  /the CA .* has no keyUsage/,
  async () => {
    const lax = await server.pod({ ca: (await authority({ keys: server.ca.keys, keyUsage: false })).cert });
    const script = `import socket, ssl
strict = ssl.create_default_context(cafile="${lax.mount}/ca.crt")
strict.verify_flags |= ssl.VERIFY_X509_STRICT
strict.wrap_socket(socket.create_connection(("127.0.0.1", ${server.port})), server_hostname="localhost")`;
    assert.match((await lax.exec(['python3', '-c', script])).stderr, /does not include key usage/);
    return lax.check();
  },
);
test('a byte-order mark before the CA fails only Go clients', async () => {
  const pod = await server.pod({ ca: `\ufeff${server.ca.cert}` });
  assertCause(await pod.check(['--client', 'client-go']), 'ca-invalid', /byte-order mark/);
  assertHealthy(await pod.check(), ['some-clients-fail', 'ca-invalid']);
});
warningScenario('ca-missing', "the system's roots vouch for the server", /does not exist/, async () =>
  (await server.pod({ ca: null, env: { SSL_CERT_FILE: pod.write('roots.pem', server.ca.cert) } })).check(),
);

// A sick server

scenario(
  'apiserver-not-ready',
  'frozen etcd',
  /\/readyz (fails for:|hangs on) etcd/,
  () => whileFrozen(server.etcd, () => untilFailing(pod)),
  async ({ fix }) => {
    assert.equal(fix.at(-1), 'kubectl get --raw /readyz/etcd');
    await eventually(async () => !(await pod.check()).cause);
  },
);

warningScenario(
  'aggregated-api-unavailable',
  'metrics-server is gone',
  /metrics.k8s.io\/v1beta1/,
  async () => {
    const spec = {
      group: 'metrics.k8s.io',
      version: 'v1beta1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
    };
    const service = { namespace: 'kube-system', name: 'metrics-server' };
    await server.apply({
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: 'v1beta1.metrics.k8s.io' },
      spec: { ...spec, service },
    });
    return eventually(async () => {
      const report = await pod.check();
      return report.warnings.length > 0 && report;
    });
  },
  async ({ fix }) => {
    await server.paste(fix.at(-1).replace('describe', 'delete'));
    await eventually(async () => assertHealthy(await pod.check()) ?? true);
  },
);
