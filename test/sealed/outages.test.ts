import { addAddress, removeAddress, SERVICE_IP } from '../support/sealed.ts';

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startApiserver, whileFrozen } from '../support/apiserver.ts';
import { authority, serving, signingKey } from '../support/pki.ts';
import { eventually } from '../support/run.ts';
import { warningScenario } from '../support/scenario.ts';
import { splice, tcpServer } from '../support/servers.ts';

const FAST = ['--interval', '200ms', '--request-timeout', '3s'];

addAddress('192.0.2.11');
const server = await startApiserver({ host: '192.0.2.11', port: 6443 });

/** Plays kube-proxy: it deals connections out in turn, and refuses them when it has no endpoint. */
let endpoints = [server];
let turn = 0;
const route = () =>
  tcpServer((socket) => splice(socket, endpoints[turn++ % endpoints.length]), 443, SERVICE_IP);
let service = await route();
const servicePod = (options = {}) => server.pod({ server: service, ...options });

async function restart(change = () => {}) {
  await service.stop();
  await server.stop();
  await change();
  await server.start();
  service = await route();
}

const symptomsOf = (outages) => outages.flatMap((outage) => [outage, ...(outage.laterCauses ?? [])]);

const diagnosed = (sidecar, holds) =>
  eventually(async () => {
    const diagnosis = await sidecar.diagnose();
    assert.ok(holds(diagnosis), JSON.stringify(diagnosis, null, 1));
    return diagnosis;
  });

test('the sidecar lives through both rotations, a restart, frozen etcd and dropped packets', async () => {
  const pod = await servicePod();
  await using sidecar = await pod.serve(FAST);
  const liveness = new Set();
  const prober = setInterval(
    () =>
      sidecar.get('/livez').then(
        ({ status }) => liveness.add(status),
        (error) => liveness.add(error),
      ),
    100,
  ).unref();
  await sidecar.sees();

  pod.project({ token: await pod.newToken() });
  await sidecar.afterPasses(3, 'ok');
  const nextCa = await authority();
  pod.project({ 'ca.crt': server.ca.cert + nextCa.cert });
  await server.presenting(await serving(nextCa), async () => {
    // We follow the rotation, and warn that a client which read the CA once does not.
    await sidecar.afterPasses(3, 'warn');
    pod.project({ 'ca.crt': nextCa.cert });
    await sidecar.afterPasses(3, 'warn');
    pod.project({ 'ca.crt': nextCa.cert + server.ca.cert });
  });
  await sidecar.afterPasses(3, 'warn');
  assert.deepEqual(await sidecar.warnings(), ['ca-added']);
  pod.project({ 'ca.crt': server.ca.cert });
  await sidecar.afterPasses(3, 'ok');
  assert.deepEqual((await sidecar.diagnose()).outages, []);

  await restart(() => sidecar.sees('connection-refused'));
  await sidecar.sees();
  await whileFrozen(server.etcd, () => sidecar.sees('apiserver-not-ready'));
  await sidecar.sees();
  removeAddress(SERVICE_IP);
  await sidecar.sees('connection-timeout');
  addAddress(SERVICE_IP);
  await sidecar.sees();

  clearInterval(prober);
  assert.deepEqual([...liveness], [200]);
  const { outages } = await sidecar.diagnose();
  // A pass under way when a fault strikes may see it in passing, as something else.
  const expected = ['connection-refused', 'apiserver-not-ready', 'connection-timeout'];
  assert.deepEqual(
    [...new Set(symptomsOf(outages).map(({ cause }) => cause))].filter((cause) => expected.includes(cause)),
    expected,
  );
  for (const { start, end, evidence } of outages) assert.ok(start < end && evidence.length > 0);
  assert.match(symptomsOf(outages).find(({ cause }) => cause === 'apiserver-not-ready').evidence[0], /etcd/);
});

// What it learnt while healthy

async function afterHealthy(change, variant) {
  const pod = await servicePod({ account: variant });
  await using sidecar = await pod.serve(FAST);
  await sidecar.sees();
  await change(pod, sidecar);
  return (await diagnosed(sidecar, ({ cause }) => cause?.variant === variant)).cause;
}

test('a recreated account is told from a changed key', async () => {
  const cause = await afterHealthy(async () => {
    await server.kubectl(['delete', 'serviceaccount', 'account-recreated']);
    await server.kubectl(['create', 'serviceaccount', 'account-recreated']);
  }, 'account-recreated');
  assert.equal(cause.code, 'token-rejected');
  assert.match(cause.evidence[1], /has not restarted/);
});

test('a new token that the server does not accept shows what changed in it', async () => {
  const byKey = await afterHealthy(
    (pod) => pod.project({ token: server.forge(pod.token, {}, signingKey()) }),
    'key-rotated',
  );
  assert.match(byKey.evidence[1], /key id is now \S+; the one that worked had/);
  const byIssuer = await afterHealthy(
    (pod) => pod.project({ token: server.forge(pod.token, { iss: 'https://new.test' }) }),
    'issuer-changed',
  );
  assert.match(byIssuer.evidence[1], /issuer is now https:\/\/new.test/);
});

test('a rotated CA is told from a bundle that changed', async () => {
  const rotated = await afterHealthy(
    async () => server.present(await serving(await authority())),
    'ca-rotated',
  );
  await server.present(server.ownCertificate);
  assert.deepEqual([rotated.code, rotated.confidence], ['ca-mismatch', 'proven']);
  await afterHealthy(async (pod) => pod.project({ 'ca.crt': (await authority()).cert }), 'bundle-changed');
});

test("a key that was replaced at a restart is not blamed on the account, and is named at the outage's end", async () => {
  const pod = await servicePod();
  await using sidecar = await pod.serve(FAST);
  await sidecar.sees();
  await restart(() => {
    server.key = signingKey();
  });
  const { cause } = await diagnosed(sidecar, ({ cause }) => cause?.code === 'token-rejected');
  assert.equal(cause.variant, undefined);
  assert.match(cause.evidence[1], /has restarted since.*signing key or issuer/);
  pod.project({ token: await pod.newToken() });
  await sidecar.sees();
  assert.equal(
    symptomsOf((await sidecar.diagnose()).outages).findLast(({ cause }) => cause === 'token-rejected')
      .variant,
    'key-rotated',
  );
});

// Two apiservers behind one address

addAddress('192.0.2.12');
let second = null;
let watcher = null;

test('with the right to read the EndpointSlice, broken routing is told from broken apiservers', async () => {
  second = await startApiserver({ sibling: server, host: '192.0.2.12', port: 6443 });
  endpoints = [server, second];
  await eventually(async () =>
    (await server.kubectl(['get', 'endpointslice', 'kubernetes'])).includes('192.0.2.11,192.0.2.12'),
  );
  const pod = await servicePod({ account: 'watcher' });
  await server.paste((await pod.check(['--require', 'get endpointslices kubernetes'])).cause.fix.at(-1));
  await eventually(
    async () =>
      (await pod.check(['--require', 'get endpointslices kubernetes', '--samples', '2'])).status === 'ok',
  );
  watcher = await pod.serve(FAST);
  await watcher.sees();

  await service.stop();
  const { cause } = await diagnosed(watcher, ({ cause }) => cause?.variant === 'service-routing');
  assert.match(cause.evidence.join('\n'), /0 of 12 .*\n6 of 6 .*192.0.2.11:6443.*\n6 of 6 .*192.0.2.12:6443/);
  service = await route();
  await watcher.sees();
});

warningScenario(
  'intermittent-failures',
  'one of two apiservers has the wrong certificate',
  /0 of 1 .* 192.0.2.12:6443 worked.*its certificate does not verify/,
  async () =>
    second.presenting(await serving(await authority()), async () => {
      const failed = await diagnosed(watcher, ({ cause }) =>
        cause?.evidence.some((line) => /0 of 6 .* 192.0.2.12:6443.*does not verify/.test(line)),
      );
      assert.match(failed.cause.evidence.join('\n'), /6 of 6 .* 192.0.2.11:6443/);
      return { ...(await diagnosed(watcher, ({ status }) => status === 'warn')), exit: 0 };
    }),
);

test('an apiserver with another key is not taken for a recreated account', async () => {
  await second.stop();
  second.key = signingKey();
  await second.start();
  // The watcher's connections would upset the order in which they are dealt.
  const own = [server, second, server];
  const front = await tcpServer((socket) => splice(socket, own.shift() ?? server), 444, SERVICE_IP);
  await using sidecar = await (await server.pod({ server: front })).serve(['--interval', '1h']);
  await sidecar.sees();
  const { cause } = await diagnosed(sidecar, ({ cause }) => cause);
  assert.deepEqual([cause.code, cause.variant], ['token-rejected', 'some-apiservers']);
});

test('a dead apiserver is named, and then all are', async () => {
  await second.stop();
  const { cause } = await diagnosed(
    watcher,
    ({ cause }) => cause?.variant === 'some-apiservers' && /connection refused/.test(cause.evidence.join()),
  );
  assert.match(cause.fix[0], /Fix the apiserver at 192.0.2.12:6443/);
  await service.stop();
  await server.stop();
  await diagnosed(watcher, ({ cause }) => cause?.variant === 'all-apiservers');
  await watcher.stop();
});
