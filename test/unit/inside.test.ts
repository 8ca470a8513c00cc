import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runChecks } from '../../src/tools/inspect/analyze/checks.ts';
import { analyzeInside } from '../../src/tools/inspect/analyze/inside.ts';
import { analyzeLog } from '../../src/tools/inspect/analyze/log.ts';
import { analyzeToken } from '../../src/tools/inspect/analyze/objects/token.ts';
import { decide } from '../../src/tools/inspect/decide.ts';
import { readEntry } from '../../src/tools/log-errors/read.ts';
import { podSpec } from '../support/manifests.ts';
import { before, NOW, podWith, RUNNING, subjectOf } from '../support/subject.ts';

// What --inside concludes. test/cluster/inside*.test.ts run it under a kubelet.

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const settings = { image: 'kubereach:1', requestTimeout: 5000, inside: true };
const YOUNG = { ...RUNNING, state: { running: { startedAt: before(60) } } };

/** An error that was logged every ten seconds until `ageSeconds` ago. */
function logged(names, { ageSeconds = 2, container = YOUNG, ...rest } = {}) {
  const at = NOW - ageSeconds * 1000;
  const causes = names.map((name) => name.split('/')).map(([code, variant]) => ({ code, variant }));
  const times = [at - 20_000, at - 10_000, at];
  return {
    causes,
    container,
    at,
    times,
    ageMs: NOW - at,
    isRecent: true,
    run: 'running',
    facts: {},
    denials: [],
    ...rest,
  };
}

function success({ noToken = 403, slowest = { durationMs: 40 }, ...rest } = {}) {
  const tries = [...Array(11).fill({ durationMs: 20 }), slowest];
  const experiments = {
    tokens: { path: '/api', ownCredentials: 200, noToken, invalidToken: 401 },
    connections: { service: { address: '192.0.2.1:443', tries }, apiservers: [] },
  };
  const details = { checkedContainer: 'app', attached: [], missingPaths: [], report: { experiments } };
  return { container: 'kubereach-1', warnings: [], since: NOW, ...details, ...rest };
}

const jobPod = { job: 'kubereach-1', because: 'the pod has ended', missingLabels: [] };
const UNAUTHORIZED = ['token-rejected', 'token-cached', 'client-fault/server-override'];
const NO_REPLY = ['response-timeout', 'connection-timeout'];
const causesIn = (line) =>
  readEntry(line, []).causes.map(({ code, variant }) => [code, variant].filter(Boolean).join('/'));
const NO_VARIABLES = causesIn(
  'error: unable to load in-cluster configuration, KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must be defined',
);
const NO_CONFIGURATION = causesIn('error: invalid configuration: no configuration has been provided');
const LOCALHOST = causesIn('The connection to the server localhost:8080 was refused');
const LIMITER = causesIn(
  'error retrieving resource lock shop/web: client rate limiter Wait returned an error: rate: Wait(n=1) would exceed context deadline',
);
const UNKNOWN_CA = ['ca-mismatch', 'ca-replaced', 'client-fault/server-override'];
const SUBPATH = { volumeMounts: [{ name: 'token', mountPath: `${MOUNT}/token`, subPath: 'token' }] };

for (const [title, error, inside, expected, container] of [
  [
    'timeouts to another IPv6 address',
    logged(NO_REPLY, { facts: { host: '[fd00::7]', port: 443 } }),
    success(),
    undefined,
  ],
  ['an anonymous 403', logged(['anonymous']), success(), 'client-fault/no-token'],
  ['a 401 from the start', logged(UNAUTHORIZED), success(), 'client-fault/other-token'],
  [
    'a 401 where no token gets one too',
    logged(UNAUTHORIZED),
    success({ noToken: 401 }),
    'client-fault/no-or-other-token',
  ],
  ['a 401 after two hours', logged(UNAUTHORIZED, { container: RUNNING }), success(), 'token-cached'],
  [
    'a 401 after two hours with a subPath',
    logged(UNAUTHORIZED, { container: RUNNING }),
    success({ jobPod }),
    'token-expired',
    SUBPATH,
  ],
  ['a fallback to localhost', logged(LOCALHOST), success(), 'client-fault/fallback'],
  ['missing service variables', logged(NO_VARIABLES), success(), 'client-fault/env-dropped'],
  [
    'missing service variables, and what follows from them',
    [NO_CONFIGURATION, NO_VARIABLES, LOCALHOST].map((names) => logged(names)),
    success(),
    'client-fault/env-dropped',
  ],
  ['timeouts', logged(NO_REPLY), success(), 'client-fault/deadline'],
  [
    'timeouts of the same address',
    logged(NO_REPLY, { facts: { host: '192.0.2.1' } }),
    success(),
    'client-fault/deadline',
  ],
  ['timeouts of a similar address', logged(NO_REPLY, { facts: { host: '92.0.2.1' } }), success(), undefined],
  ['timeouts of the rate limiter', logged(LIMITER), success({ jobPod }), 'client-fault/rate-limiter'],
  ['timeouts that have stopped', logged(NO_REPLY, { ageSeconds: 40 }), success()],
  ['timeouts, and a slow answer', logged(NO_REPLY), success({ slowest: { durationMs: 3000 } })],
  ['timeouts, and a lost connection', logged(LIMITER), success({ slowest: { durationMs: 1, failure: {} } })],
  ['timeouts that the apiserver reports', logged(['response-timeout', 'webhook-failed/slow']), success()],
  [
    'failures to connect to another address',
    logged(['connection-timeout'], { facts: { host: '192.0.2.2' } }),
    success(),
  ],
  [
    'failures to connect, where only another pod was tried',
    logged(['connection-timeout']),
    success({ jobPod }),
  ],
  ['an unknown CA', logged(UNKNOWN_CA), success(), 'client-fault/server-override'],
  [
    'an unknown CA that a warning explains',
    logged(UNKNOWN_CA),
    success({ warnings: [{ code: 'ca-replaced', evidence: [] }] }),
  ],
  [
    'an unknown CA, where a kubeconfig was not seen',
    logged(UNKNOWN_CA),
    success({ missingPaths: ['/etc/kubeconfig'] }),
  ],
  ["another container's error", logged(['anonymous'], { container: { ...YOUNG, name: 'log' } }), success()],
  ['an error of a run that is over', logged(['anonymous'], { run: 'over' }), success()],
])
  test(`the checks get through, and the log has ${title}`, () => {
    const subject = subjectOf(podWith({ spec: podSpec(container) }), {
      settings,
      inside,
      logs: { errors: [error].flat() },
    });
    const failures = analyzeInside(subject).candidates.filter(({ severity }) => severity === 'failure');
    const names = failures.map(({ fault }) => [fault.code, fault.variant].filter(Boolean).join('/'));
    assert.deepEqual(names, expected ? [expected] : []);
  });

test("a fault of the network is proven in the pod, and only likely in kubereach's own", () => {
  const cause = { code: 'connection-timeout', evidence: ['no answer'] };
  const isLikely = (rest) =>
    Boolean(
      analyzeInside(subjectOf(podWith(), { settings, inside: success({ cause, ...rest }) })).candidates[0]
        .fault.likely,
    );
  assert.deepEqual([isLikely({}), isLikely({ jobPod })], [false, true]);
});

test('errors in different words that come from one mistake give one finding', () => {
  const errors = [logged(UNKNOWN_CA), logged(['certificate-name-mismatch', 'client-fault/server-override'])];
  const subject = subjectOf(podWith({ spec: podSpec() }), { settings, inside: success(), logs: { errors } });
  const failures = analyzeInside(subject).candidates.filter(({ severity }) => severity === 'failure');
  assert.equal(failures.length, 1);
  assert.ok(
    ['ca-mismatch', 'certificate-name-mismatch'].every((code) => failures[0].explains.includes(code)),
  );
});

test('a fallback to localhost is evidence of the missing token, and no second finding', () => {
  const cause = { code: 'client-localhost-fallback', variant: 'no-token', evidence: ['it falls back'] };
  const spec = podSpec({}, { automountServiceAccountToken: false });
  const subject = subjectOf(podWith({ spec }), { inside: success({ cause }) });
  const candidates = [analyzeToken, analyzeInside].flatMap((analyze) => analyze(subject).candidates);
  const { failures } = decide([{ candidates, unread: [] }]);
  assert.deepEqual(
    failures.map(({ code }) => code),
    ['token-not-mounted'],
  );
  assert.ok(failures[0].evidence.includes('it falls back'));
});

test("a cluster DNS that fails from inside is the cause of the log's failed lookups", () => {
  const lookup =
    'Get "https://kubernetes.default.svc/api": dial tcp: lookup kubernetes.default.svc: no such host';
  const error = logged(causesIn(lookup), { run: 'crashed', evidence: lookup });
  const inside = success({ warnings: [{ code: 'cluster-dns-failed', evidence: ['no answer'] }] });
  const subject = subjectOf(podWith({}), { inside, logs: { errors: [error], extents: ['log'], unread: [] } });
  const candidates = [analyzeInside, analyzeLog].flatMap((analyze) => analyze(subject).candidates);
  const { failures, warnings } = decide([{ candidates, unread: [] }]);
  assert.deepEqual([failures.map(({ code }) => code), warnings], [['cluster-dns-failed'], []]);
});

test('the report says how the checks ran, whatever they found', () => {
  const cause = { code: 'connection-timeout', evidence: ['no answer'] };
  for (const [found, errors] of [
    [{}, []],
    [{ cause }, []],
    [{}, [logged(['anonymous'])]],
  ]) {
    const logs = { errors, extents: [], unread: [] };
    const { rows } = runChecks(subjectOf(podWith({}), { inside: success({ jobPod, ...found }), logs }));
    assert.match(rows.find(({ name }) => name === 'inside').detail, /Job kubereach-1/);
  }
});
