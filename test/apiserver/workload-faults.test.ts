import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { Transform } from 'node:stream';
import { test } from 'node:test';
import { CATALOGUE } from '../../src/diagnosis/catalogue/catalogue.ts';
import { startApiserver } from '../support/apiserver.ts';
import { daemon } from '../support/cleanup.ts';
import { grant, LEASES } from '../support/obstacles.ts';
import { authority, serving, withKeys } from '../support/pki.ts';
import { reservePort } from '../support/ports.ts';
import { eventually, ROOT } from '../support/run.ts';
import {
  assertCause,
  assertHealthy,
  isNotOk,
  isOk,
  reportWhere,
  warningScenario,
} from '../support/scenario.ts';
import { splice, tcpServer } from '../support/servers.ts';

// The workload fails while a fresh connection works. Each has a real client beside it, and is first seen healthy.

const server = await startApiserver();
const FAST = ['--interval', '300ms'];
const quiet = (sidecar) => eventually(async () => (await sidecar.warnings()).length === 0);

async function granted(account, rules, options = {}) {
  const pod = await server.pod({ account });
  await server.apply(...grant(account, rules, options));
  await eventually(
    async () =>
      (await pod.exec(['kubectl', 'auth', 'can-i', rules[0].verbs[0], rules[0].resources[0]])).code === 0,
  );
  return pod;
}

/** Deletes a binding, and gives how many passes began before `seen` held. */
async function passesToNotice(sidecar, pod, binding, seen) {
  await server.kubectl(['delete', ...binding]);
  const before = await sidecar.passes();
  await eventually(seen, { everyMs: 20 });
  const passes = (await sidecar.passes()) - before;
  assert.match((await pod.exec(['kubectl', 'get', 'leases'])).stderr, /Forbidden/);
  return passes;
}

warningScenario(
  'rights-lost',
  'a binding is deleted',
  /leader may no longer list,update leases.coordination.k8s.io in default$/,
  async () => {
    const pod = await granted('leader', [{ ...LEASES, verbs: ['list', 'update'] }]);
    await using sidecar = await pod.serve(['--interval', '500ms']);
    await sidecar.afterPasses(4, 'ok');
    const passes = await passesToNotice(sidecar, pod, ['rolebinding', 'leader'], async () =>
      (await sidecar.warnings()).includes('rights-lost'),
    );
    assert.ok(passes <= 4, `three passes, and one under way, but it took ${passes}`);
    const report = await reportWhere(sidecar.diagnose, isNotOk);
    await server.paste(report.warnings[0].fix.at(-1));
    await quiet(sidecar);
    assert.equal((await pod.exec(['kubectl', 'get', 'leases'])).code, 0);
    assert.deepEqual(
      sidecar.logs().flatMap(({ warning, cleared }) => warning ?? cleared ?? []),
      ['rights-lost', 'rights-lost'],
    );
    return report;
  },
);

test('a right that was held everywhere is restored everywhere, and one that only moves is not lost', async () => {
  const nodes = { apiGroups: [''], resources: ['nodes'], verbs: ['list'] };
  const pod = await granted('wide', [nodes, { ...LEASES, verbs: ['list'] }], { kind: 'ClusterRole' });
  await using sidecar = await pod.serve(FAST);
  await sidecar.sees();
  await server.apply(grant('wide', [{ ...LEASES, verbs: ['*'] }, nodes], { kind: 'ClusterRole' })[0]);
  await sidecar.afterPasses(5);
  assert.equal(await sidecar.passes('warn'), 0);
  await server.kubectl(['delete', 'clusterrolebinding', 'wide']);
  const { warnings } = await reportWhere(sidecar.diagnose, isNotOk);
  assert.match(warnings[0].evidence.join('\n'), /list nodes cluster-wide/);
  await server.paste(warnings[0].fix.at(-1));
  await quiet(sidecar);
  assert.equal((await pod.exec(['kubectl', 'get', 'nodes'])).code, 0);
});

test('a right that was only lent is not missed, and one that leads to more is never offered back', async () => {
  const secrets = { apiGroups: [''], resources: ['secrets'], verbs: ['list'] };
  const pod = await granted('borrower', [{ ...LEASES, verbs: ['list'] }, secrets]);
  const may = async (...what) => (await pod.exec(['kubectl', 'get', ...what])).code === 0;
  await using sidecar = await pod.serve(['--interval', '100ms']);
  await sidecar.sees();
  await server.kubectl([
    'create',
    'clusterrolebinding',
    'lent',
    '--clusterrole',
    'cluster-admin',
    '--serviceaccount',
    'default:borrower',
  ]);
  await eventually(() => may('nodes'));
  await sidecar.afterPasses(4);
  await server.kubectl(['delete', 'clusterrolebinding', 'lent']);
  await eventually(async () => !(await may('nodes')));
  await sidecar.afterPasses(4);
  assert.equal(await sidecar.passes('warn'), 0);

  await server.kubectl(['delete', 'rolebinding', 'borrower']);
  const [{ fix }] = (await reportWhere(sidecar.diagnose, isNotOk)).warnings;
  assert.match(fix.join('\n'), /--require[\s\S]*No grant is printed for these.*list secrets in default/);
  await server.paste(fix.at(-1));
  await eventually(() => may('leases'));
  assert.equal(await may('secrets'), false);
});

test('a required right, in any namespace, is missed within three passes', async () => {
  const pod = await server.pod({ account: 'visitor' });
  const args = ['--require', 'list leases -n kube-public'];
  await server.paste((await pod.check(args)).cause.fix.at(-1));
  await reportWhere(() => pod.check(args), isOk);
  await using sidecar = await pod.serve(['--interval', '500ms', ...args]);
  await sidecar.afterPasses(5, 'ok');
  const binding = (await server.kubectl(['get', 'rolebindings', '-n', 'kube-public', '-o', 'name'])).match(
    /\S*visitor\S*/,
  )[0];
  const passes = await passesToNotice(
    sidecar,
    pod,
    [binding, '-n', 'kube-public'],
    async () => (await sidecar.passes('fail')) > 0,
  );
  assert.ok(passes <= 4, `three passes, and one under way, but it took ${passes}`);
  assert.equal((await sidecar.diagnose()).cause.code, 'permission-denied');
});

/** A client that lives on: it reads its files once, and keeps one connection. */
async function kubectlProxy(pod) {
  const port = await reservePort();
  const [program, ...args] = pod.enter(['kubectl', 'proxy', '--port', String(port)]);
  const proxy = daemon(program, args, { env: { PATH: process.env.PATH, ...pod.env } });
  const works = () =>
    fetch(`http://127.0.0.1:${port}/api`, { signal: AbortSignal.timeout(1500) }).then(
      ({ ok }) => ok,
      () => false,
    );
  await eventually(works);
  return { works, pid: proxy.pid, [Symbol.asyncDispose]: proxy.stop };
}

warningScenario(
  'ca-replaced',
  'kubectl read the CA before it was rotated',
  /At the start, the bundle held CN=kubernetes/,
  async () => {
    const sockets = [];
    const pod = await server.pod({
      server: await tcpServer((socket) => sockets.push(socket) && splice(socket, server)),
    });
    await using workload = await kubectlProxy(pod);
    await using sidecar = await pod.serve(FAST);
    await sidecar.sees();
    const next = await authority();
    pod.project({ 'ca.crt': server.ca.cert + next.cert });
    await sidecar.afterPasses(2, 'warn');
    assert.deepEqual(await sidecar.warnings(), ['ca-added']);
    assert.equal(await workload.works(), true);
    return await server.presenting(await serving(next), async () => {
      sockets[0].destroy();
      assert.equal(await workload.works(), false);
      assertHealthy(await pod.check());
      return reportWhere(sidecar.diagnose, ({ warnings }) => warnings[0]?.code === 'ca-replaced');
    });
  },
);

warningScenario(
  'ca-added',
  'the bundle gains a CA, and a client that starts afterwards survives the switch',
  /has gained CN=next \(SHA-256 [^)]*\)\.\n/,
  async () => {
    const pod = await server.pod();
    await using sidecar = await pod.serve(FAST);
    await sidecar.sees();
    // A client with the first bundle has nothing to fear from any of these.
    const harmless = [
      await authority({ keys: withKeys(server.ca).keys }),
      await authority({ issuer: withKeys(server.ca) }, 'CN=intermediate'),
      await authority({ from: -9, to: -1 }, 'CN=expired'),
    ].map(({ cert }) => cert);
    pod.project({ 'ca.crt': [...harmless, server.ca.cert].join('') });
    await sidecar.afterPasses(2, 'ok');
    assert.equal(await sidecar.passes('warn'), 0);

    const next = await authority({}, 'CN=next');
    pod.project({ 'ca.crt': [...harmless, server.ca.cert, next.cert].join('') });
    const report = await reportWhere(sidecar.diagnose, isNotOk);
    await using restarted = await pod.serve(FAST);
    await restarted.sees();
    await server.presenting(await serving(next), async () => {
      assert.equal((await pod.exec(['kubectl', 'get', '--raw', '/api'])).code, 0);
      await restarted.afterPasses(2, 'ok');
    });
    assert.equal(await restarted.passes('warn'), 0);
    return report;
  },
  () => assert.equal(CATALOGUE['ca-added'].harm, 'none'),
);

test('a CA that is renewed with its key is still warned of while the first copy runs out', async () => {
  const pod = await server.pod({
    ca: (await authority({ keys: withKeys(server.ca).keys, from: -360, to: 5 })).cert,
  });
  await using sidecar = await pod.serve(FAST);
  await sidecar.afterPasses(1, 'warn');
  assert.deepEqual(await sidecar.warnings(), ['certificate-expiring']);
  pod.project({ 'ca.crt': server.ca.cert });
  const { warnings } = await reportWhere(
    sidecar.diagnose,
    (report) => report.warnings[0]?.code !== 'certificate-expiring',
  );
  assert.match(
    `${warnings[0]?.code} ${warnings[0]?.evidence}`,
    /^ca-added .*first bundle, the CA .* expires at/,
  );
});

async function behindBlackHole(host) {
  const port = await reservePort();
  const hole = daemon('python3', [
    `${ROOT}test/support/black-hole.py`,
    host,
    String(port),
    String(server.port),
  ]);
  const pod = await server.pod({ server: { host, port } });
  await reportWhere(() => pod.check(), isOk);
  const workload = await kubectlProxy(pod);
  const stall = async () => {
    assertHealthy(await pod.check());
    hole.kill('SIGUSR1');
    await eventually(async () => !(await workload.works()));
  };
  return { ...workload, pod, stall };
}

for (const host of ['127.0.0.1', '::1']) {
  warningScenario(
    'connection-stalled',
    `kubectl's connection to ${host} is black-holed`,
    /from port \d+ to \S+ has retransmitted \d+ times/,
    async () => {
      const { pod, stall, [Symbol.asyncDispose]: stop } = await behindBlackHole(host);
      await stall();
      const report = await reportWhere(() => pod.check(), isNotOk);
      await stop();
      await reportWhere(() => pod.check(), isOk);
      return report;
    },
  );
}

test('the sidecar notices a stalled connection between its routine readings, and its end', async () => {
  await using workload = await behindBlackHole('127.0.0.1');
  await using sidecar = await workload.pod.serve(['--interval', '2s']);
  await sidecar.sees();
  await workload.stall();
  await eventually(async () => (await sidecar.warnings()).includes('connection-stalled'));
  assert.ok((await sidecar.passes()) < 10);
  await workload[Symbol.asyncDispose]();
  await quiet(sidecar);
});

test("on the host's network, another process's stalled connection is not the workload's", async () => {
  await using workload = await behindBlackHole('127.0.0.1');
  const { pod } = workload;
  await workload.stall();
  await reportWhere(() => pod.check(), isNotOk);
  const hosts = pod.write('hosts', '# Kubernetes-managed hosts file (host network).\n');
  const under = [
    'unshare',
    '--map-root-user',
    '--mount',
    'sh',
    '-ec',
    `mount --bind ${hosts} /etc/hosts; exec "$@"`,
    'sh',
  ];
  assertHealthy(await pod.check([], { under }));
});

/** A path on which what the server sends goes through `carry`. */
const path = (carry) =>
  tcpServer((socket) => {
    const upstream = connect(server.port, server.host)
      .unref()
      .on('error', () => socket.destroy());
    socket.on('close', () => upstream.destroy());
    socket
      .pipe(upstream)
      .pipe(new Transform({ transform: carry() }))
      .pipe(socket);
  });

/** Once a burst passes this size, as a full packet would, nothing more arrives on that connection. */
const losingBursts = (limit) =>
  path(() => {
    let [burst, lastAt] = [0, 0];
    return (chunk, _, done) => {
      burst = (burst > limit || Date.now() - lastAt < 200 ? burst : 0) + chunk.length;
      lastAt = Date.now();
      done(null, burst > limit ? undefined : chunk);
    };
  });

warningScenario('large-reply-stalled', 'full packets are lost', /about 100 KB, did not arrive/, async () => {
  const pod = await server.pod({ server: await losingBursts(8951) });
  assert.equal((await pod.exec(['kubectl', 'get', '--raw', '/version'])).code, 0);
  assert.equal((await pod.exec(['timeout', '3', 'kubectl', 'api-resources'])).code, 124);
  assert.equal((await pod.run(['wait'])).code, 0);
  assertCause(
    await pod.check(['--request-timeout', '2s', '--require', 'get deployments']),
    'large-reply-stalled',
    /\/apis?: no answer/,
  );
  return pod.check(['--request-timeout', '2s']);
});

test('a handshake that stalls while small replies arrive has the MTU put first', async () => {
  const report = await (await server.pod({ server: await losingBursts(500) })).check([
    '--request-timeout',
    '2s',
  ]);
  assertCause(report, 'tls-timeout/large-reply', /short answer to plain HTTP arrives/);
  assert.match(report.cause.fix[0], /MTU/);
});

warningScenario(
  'apiserver-slow',
  'every reply takes a while',
  /\/readyz took \S+s, and the identity check took \S+s/,
  async () => {
    const delayed = (delayMs) =>
      path(() => (chunk, _, done) => setTimeout(done, chunk.length < 1000 ? delayMs : 0, null, chunk));
    assertHealthy(await (await server.pod({ server: await delayed(50) })).check());
    const pod = await server.pod({ server: await delayed(1400) });
    assert.equal((await pod.exec(['timeout', '1', 'kubectl', 'get', '--raw', '/api'])).code, 124);
    return pod.check();
  },
);

warningScenario(
  'websocket-denied',
  'pods/exec has create but not get',
  /may create, but may not get pods\/exec in default/,
  async () => {
    const pod = await granted('runner', [
      { apiGroups: [''], resources: ['pods', 'pods/exec'], verbs: ['create'] },
    ]);
    const script = `from kubernetes import client, config, stream
config.load_config()
stream.stream(client.CoreV1Api().connect_get_namespaced_pod_exec, "${pod.name}", "default", command="true", stdout=True)`;
    assert.match(
      (await pod.exec([`${process.env.TEST_TOOLS}/clients/bin/python`, '-c', script])).stderr,
      /403 Forbidden/,
    );
    const args = ['--require', 'create pods/exec'];
    const report = await pod.check(args);
    await server.paste(report.warnings[0].fix.at(-1));
    await reportWhere(() => pod.check(args), isOk);
    return report;
  },
);

test('a stream that has only get draws the same warning, since Kubernetes 1.35 wants create too', async () => {
  const pod = await granted('watcher', [
    { apiGroups: [''], resources: ['pods', 'pods/attach'], verbs: ['get'] },
  ]);
  const [warning] = (await pod.check(['--require', 'get pods/attach'])).warnings;
  assert.equal(warning.code, 'websocket-denied');
  assert.match(warning.evidence[0], /may get, but may not create pods\/attach/);
});

test('a removed API version is answered with those that are served', async () => {
  const rules = ['get cronjobs.v1beta1.batch', 'get hpa.v2beta2.autoscaling', 'get ingresses.extensions'];
  const { cause } = await (await server.pod()).check(rules.flatMap((rule) => ['--require', rule]));
  assert.deepEqual(
    cause.evidence.map((line) => line.replace(/.*it serves /, '')),
    [
      'cronjobs.v1.batch',
      'horizontalpodautoscalers.v2.autoscaling, horizontalpodautoscalers.v1.autoscaling',
      'ingresses.v1.networking.k8s.io',
    ],
  );
});
