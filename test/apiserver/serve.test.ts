import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventually } from '../support/run.ts';
import { tcpServer } from '../support/servers.ts';
import { sharedApiserver } from '../support/shared-apiserver.ts';
import { answer, startStandIn, status } from '../support/stand-in.ts';

const server = await sharedApiserver();
const statuses = async (sidecar) =>
  Promise.all(
    ['/livez', '/healthz', '/startupz', '/readyz'].map(async (path) => (await sidecar.get(path)).status),
  );

test('the probes follow the first good pass and the failure threshold', async () => {
  const pod = await server.pod();
  const { token } = pod;
  await using sidecar = await pod
    .project({ token: '' })
    .serve(['--interval', '1s', '--failure-threshold', '2']);
  await sidecar.sees('token-empty');
  assert.deepEqual(await statuses(sidecar), [200, 200, 503, 503]);
  assert.match((await sidecar.get('/readyz')).body, /^token-empty: /);

  pod.project({ token });
  await sidecar.sees();
  assert.deepEqual(await statuses(sidecar), [200, 200, 200, 200]);

  pod.project({ token: '' });
  for (const readiness of [200, 503]) {
    await sidecar.afterPasses(1, 'fail');
    assert.deepEqual(await statuses(sidecar), [200, 200, 200, readiness]);
  }
  assert.deepEqual(
    sidecar
      .logs()
      .slice(1)
      .map(({ cause }) => cause),
    ['token-empty', undefined, 'token-empty'],
  );
  assert.equal((await sidecar.stop()).code, 0);
});

test('looking at /diagnose during a blip does not make the pod unready', async () => {
  const pod = await server.pod();
  await using sidecar = await pod.serve(['--interval', '1h', '--failure-threshold', '2']);
  await sidecar.sees();
  pod.project({ token: '' });
  for (let look = 0; look < 3; look++) {
    await sleep(1100);
    assert.equal((await sidecar.diagnose()).cause.code, 'token-empty');
  }
  assert.deepEqual(await statuses(sidecar), [200, 200, 200, 200]);
});

test('/diagnose answers in the form asked for', async () => {
  await using sidecar = await (await server.pod()).serve();
  assert.match((await sidecar.get('/diagnose', { accept: '*/*' })).body, /^✓ [\s\S]*No outage since/);
  assert.equal(
    JSON.parse((await sidecar.get('/diagnose', { accept: 'text/html;q=0.1, application/json' })).body).status,
    'ok',
  );
  assert.match(
    (await sidecar.get('/diagnose', { accept: 'text/html,application/xhtml+xml,*/*' })).body,
    /^<!doctype html>/,
  );
  assert.equal((await sidecar.get('/diagnose?format=xml')).status, 400);
  assert.equal((await sidecar.get('/nowhere')).status, 404);
});

test("both IP families are served, and a mesh's inbound address is not taken for loopback", async () => {
  await using sidecar = await (await server.pod()).serve(['--listen', ':0']);
  const statusOf = async (options) =>
    (
      await once(get({ port: sidecar.port, path: '/diagnose', agent: false, ...options }), 'response')
    )[0].resume().statusCode;
  assert.equal(await statusOf({ host: '::1' }), 200);
  assert.equal(await statusOf({ host: '127.0.0.1' }), 200);
  assert.equal(await statusOf({ host: '127.0.0.1', localAddress: '127.0.0.6' }), 403);
});

test('a port in use exits 2', async () => {
  const taken = await tcpServer();
  const { code, stderr } = await (await server.pod()).run(['serve', '--listen', `127.0.0.1:${taken.port}`]);
  assert.equal(code, 2);
  assert.match(stderr, /--listen: .* it is in use/);
});

test('the metrics follow the passes, and stay within 80 series', async () => {
  const pod = await server.pod();
  await using sidecar = await pod.serve(['--interval', '100ms', '--require', 'get /version']);
  await sidecar.sees();
  const { body } = await sidecar.get('/metrics');
  assert.ok(body.match(/^kubereach_/gm).length <= 70, 'ten series must be left for causes and warnings');
  const value = (series) =>
    Number(
      body
        .split('\n')
        .find((line) => line.startsWith(`kubereach_${series} `))
        ?.split(' ')[1],
    );
  const inDays = (series) => Math.round((value(series) - Date.now() / 1000) / 86_400) + 0;
  assert.equal(value('check_success{check="rights"}'), 1);
  assert.equal(inDays('token_expiry_timestamp_seconds'), 365);
  assert.equal(inDays('certificate_expiry_timestamp_seconds{certificate="ca"}'), 3650);
  assert.equal(inDays('last_success_timestamp_seconds'), 0);
  assert.ok(Math.abs(value('clock_skew_seconds')) < 5);

  for (const [token, cause] of [
    ['', 'token-empty'],
    ['junk', 'token-malformed'],
  ]) {
    pod.project({ token });
    await sidecar.sees(cause);
  }
  assert.deepEqual(
    (await sidecar.get('/metrics')).body.match(/^kubereach_(up|failure_info|outages_total).*/gm),
    ['kubereach_up 0', 'kubereach_failure_info{cause="token-malformed"} 1', 'kubereach_outages_total 1'],
  );
});

// Doing no harm. The stand-in counts what it is asked.

const requestsPerConnection = ({ requests }) =>
  [...Map.groupBy(requests, (request) => request.socket).values()].map((group) => group.length);
const CONFIGMAPS = { verbs: ['*'], apiGroups: [''], resources: ['configmaps'] };
const allowing = (allowed) => (request, response) =>
  /(access|rules)reviews$/.test(request.url) &&
  answer(response, 201, { status: { allowed, resourceRules: allowed ? [CONFIGMAPS] : [] } });

test('a steady healthy pass is one connection and at most three requests', async () => {
  const standIn = await startStandIn();
  await using sidecar = await (await standIn.pod()).serve(['--interval', '20ms']);
  await sidecar.afterPasses(40);
  const passes = await sidecar.passes();
  const [, ...steady] = requestsPerConnection(standIn);
  assert.ok(steady.length <= (await sidecar.passes()) && steady.length >= passes - 1);
  assert.equal(Math.max(...steady), 3);
});

for (const allowed of [true, false]) {
  test(`rights that are ${allowed ? 'granted' : 'denied'} are not all asked about on every pass`, async () => {
    const standIn = await startStandIn({ intercept: allowing(allowed) });
    await using sidecar = await (await standIn.pod()).serve([
      '--interval',
      '20ms',
      '--require',
      'get,list,watch,create configmaps',
    ]);
    await sidecar.afterPasses(40);
    const counts = requestsPerConnection(standIn);
    const thorough = counts.filter((count) => count > 3).length;
    assert.ok(thorough >= 2 && thorough <= 1 + counts.length / 10, counts.join());
  });
}

test('probes and scrapes cause no pass, and /diagnose callers share one', async () => {
  const standIn = await startStandIn();
  await using sidecar = await (await standIn.pod()).serve(['--interval', '1h']);
  await sidecar.sees();
  await sleep(1100);
  await statuses(sidecar);
  assert.equal(await sidecar.passes(), 1);
  const diagnoses = await Promise.all(Array.from({ length: 50 }, sidecar.diagnose));
  const times = [...new Set(diagnoses.map(({ checkedAt }) => checkedAt))];
  assert.ok(times.length <= 2);
  assert.equal(requestsPerConnection(standIn).length, 1 + times.length);
});

test('Retry-After silences the schedule and /diagnose alike', async () => {
  const standIn = await startStandIn({
    intercept: (_, response) => answer(response, 429, status(429), { 'retry-after': '60' }),
  });
  await using sidecar = await (await standIn.pod()).serve(['--interval', '20ms']);
  await sidecar.sees('throttled');
  await sleep(1200);
  assert.equal((await sidecar.diagnose()).cause.code, 'throttled');
  assert.equal(standIn.requests.length, 1);
});

const unavailable = (response) => answer(response, 503, status(503), { 'retry-after': '300' });

test('one long Retry-After does not keep /startupz failing', async () => {
  let refusals = 1;
  const standIn = await startStandIn({ intercept: (_, response) => refusals-- > 0 && unavailable(response) });
  await using sidecar = await (await standIn.pod()).serve(['--interval', '100ms']);
  await sidecar.sees();
  assert.equal(await sidecar.passes('fail'), 1);
  assert.deepEqual(await statuses(sidecar), [200, 200, 200, 200]);
});

test('while Retry-After lasts, the failure counts toward the threshold of /readyz', async () => {
  const standIn = await startStandIn();
  await using sidecar = await (await standIn.pod()).serve([
    '--interval',
    '20ms',
    '--failure-threshold',
    '20',
  ]);
  await sidecar.sees();
  standIn.intercept = (_, response) => unavailable(response);
  await eventually(async () => (await sidecar.get('/readyz')).status === 503);
  assert.ok((await sidecar.passes('fail')) < 20);
});

test('slow and idle clients starve neither /livez nor SIGTERM', async () => {
  await using sidecar = await (await server.pod()).serve([], {
    under: ['sh', '-c', 'ulimit -n 400; exec "$@"', 'sh'],
  });
  const idlers = [];
  for (let count = 0; count < 600; count++) {
    const socket = connect(sidecar.port, '127.0.0.1')
      .on('error', () => {})
      .resume();
    if (count % 2) socket.write('GET /livez HTTP/1.1\r\nHost: slow');
    idlers.push(socket);
    await once(socket, 'connect');
  }
  assert.equal((await sidecar.get('/livez')).status, 200);
  assert.equal((await sidecar.diagnose()).status, 'ok');
  assert.equal((await sidecar.stop()).code, 0);
  for (const socket of idlers) socket.destroy();
});

test('Events tell of an outage and its end, and are rate-limited', async () => {
  const own = await sharedApiserver();
  const pod = await own.pod();
  await own.paste((await pod.check(['--require', 'create events'])).cause.fix.at(-1));
  await using sidecar = await pod.serve(['--interval', '50ms', '--events']);
  const { token } = pod;
  for (let outage = 0; outage < 6; outage++) {
    await sidecar.sees();
    pod.project({ token: '' });
    await sidecar.sees('token-empty');
    pod.project({ token });
  }
  await sidecar.afterPasses(3);
  const { items } = (await own.api('GET', `/api/v1/namespaces/${own.namespace}/events`)).body;
  // The last of the burst tells an end, so that the pod is not left looking broken.
  assert.deepEqual(items.map(({ type }) => type).sort(), ['Normal', 'Normal', 'Warning']);
  assert.match(await own.kubectl(['describe', 'pod', pod.name]), /Warning +ApiserverUnusable .*token-empty/);
});

test('failures that come and go draw a warning on the good passes', async () => {
  let reviews = 0;
  const everyThird = (request, response) =>
    request.url.endsWith('selfsubjectreviews') && ++reviews % 3 === 0 && answer(response, 401, status(401));
  await using sidecar = await (await (await startStandIn({ intercept: everyThird })).pod()).serve([
    '--interval',
    '20ms',
  ]);
  await sidecar.afterPasses(2, 'warn');
  const { evidence } = sidecar.logs().find(({ warning }) => warning === 'intermittent-failures');
  assert.deepEqual(evidence, ['3 of the last 9 runs failed, in 3 outages: token-rejected 3 times.']);
});

test('without the right, Events cost one line of log', async () => {
  await using sidecar = await (await server.pod()).serve([
    '--interval',
    '50ms',
    '--events',
    '--require',
    'get secrets',
  ]);
  await sidecar.afterPasses(10);
  assert.equal(
    sidecar.logs().filter(({ msg }) => msg.includes('needs permission to create events')).length,
    1,
  );
});
