import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { byCaHistory } from '../../src/agent/refine/certificates.ts';
import { byClient } from '../../src/agent/refine/client.ts';
import { byTokenHistory } from '../../src/agent/refine/token.ts';
import { NO_HISTORY, newRun, refine, remember, runChecks } from '../../src/agent/run.ts';
import { fault } from '../../src/diagnosis/fault.ts';
import { passed } from '../../src/diagnosis/outcome.ts';
import { parseBundle } from '../../src/kube/net/certificates.ts';
import { scratch } from '../support/cleanup.ts';
import { authority, serving } from '../support/pki.ts';
import { ROOT, run } from '../support/run.ts';

// The loop, the refiners and the history are plain functions, so these need no server.

const pass = (history = NO_HISTORY, more = {}) => ({
  ...newRun({ stepMs: 1000, role: 'sidecar' }, history),
  ...more,
});
const check = (name, answer, more = {}) => ({
  name,
  needs: [],
  run: typeof answer === 'function' ? answer : () => answer,
  ...more,
});
const statuses = ({ rows }) => rows.map(({ name, status }) => `${name} ${status}`);
const EMPTY = fault('token-empty', ['it is empty']);
const SKEW = fault('clock-skew', ['a minute']);

test('the first fault is the cause, and later checks show as skipped', async () => {
  const result = await runChecks(
    [check('a', passed('fine')), check('b', EMPTY), check('c', assert.fail)],
    {},
    pass(),
  );
  assert.deepEqual(statuses(result), ['a pass', 'b fail', 'c skip']);
  assert.deepEqual([result.cause, result.failed, result.rows[1].detail], [EMPTY, 'b', 'it is empty']);
});

test('a fault is only likely where the run had next to no time left for it', async () => {
  const confidence = async (limitMs) => {
    const timeout = fault('connection-timeout', ['no answer']);
    const { cause } = await runChecks(
      [check('tcp', timeout)],
      {},
      newRun({ stepMs: 5000 }, NO_HISTORY, limitMs),
    );
    return [cause.likely, cause.evidence.length];
  };
  assert.deepEqual(
    [await confidence(0), await confidence(60_000)],
    [
      [true, 2],
      [undefined, 1],
    ],
  );
});

test('a check gets what the earlier ones saw, and is skipped without what it needs', async () => {
  const given = Object.freeze({ steps: ['given'] });
  const result = await runChecks(
    [
      check('a', { detail: '', value: { issuer: 'one' } }),
      check('b', ({ issuer, steps }) => passed(`${issuer} ${steps}`), { needs: ['issuer'] }),
      check('c', assert.fail, { needs: ['keyIds'] }),
      check('d', assert.fail, { applies: ({ role }) => role === 'init' }),
      check('e', { fault: EMPTY, value: { keyIds: ['k'] } }),
    ],
    given,
    pass(),
  );
  assert.deepEqual(statuses(result), ['a pass', 'b pass', 'c skip', 'e fail']);
  assert.equal(result.rows[1].detail, 'one given');
  assert.deepEqual(result.seen, { steps: ['given'], issuer: 'one', keyIds: ['k'] });
});

test('a check with no row of its own marks the row that it is under, and one webhook is named once', async () => {
  const webhook = (name) => fault('webhook-failed', ['down'], { facts: { name } });
  const checks = [
    check('a', passed('', webhook('x'))),
    check('b', passed('')),
    check('quiet', passed('', SKEW, webhook('x'), webhook('y')), { under: 'b' }),
  ];
  const result = await runChecks(checks, {}, pass());
  assert.deepEqual(statuses(result), ['a warn', 'b warn']);
  assert.deepEqual(result.warnings, [webhook('x'), SKEW, webhook('y')]);
});

/** The names of the periodic checks that ran, run by run. */
async function rota(checks, count, more = {}) {
  const ran = [];
  let history = NO_HISTORY;
  while (history.runs < count) {
    const result = await runChecks(checks, {}, pass(history, more));
    ran.push(Object.keys(result.renewed).join(''));
    history = remember(history, result);
  }
  return ran;
}

test('periodic checks take turns, one to a run, and a frequent one is never late', async () => {
  const checks = [
    ...[...'abcde'].map((name) => check(name, passed(''), { every: 10 })),
    check('R', passed(''), { every: 3 }),
  ];
  const [first, ...later] = await rota(checks, 100);
  assert.equal(first, 'abcdeR');
  assert.ok(later.every((names) => names.length <= 1));
  assert.ok(later.every((names, index) => (names === 'R') === (index % 3 === 2)));
  for (const name of 'abcde') assert.ok(later.filter((names) => names === name).length >= 8, name);
});

test("a periodic check's warning stands between its turns, and is looked at again sooner", async () => {
  const checks = [check('w', passed('', SKEW), { every: 10 }), check('q', passed(''), { every: 10 })];
  assert.deepEqual(await rota(checks, 7), ['wq', '', '', 'w', '', '', 'w']);
  assert.deepEqual(await rota(checks, 3, { onDemand: true }), ['wq', 'w', 'w']);
  const history = remember(NO_HISTORY, await runChecks(checks, {}, pass()));
  assert.deepEqual((await runChecks(checks, {}, pass(history))).warnings, [SKEW]);
});

test('the history keeps the last good run through failures, and changes nothing that it is given', () => {
  const good = Object.freeze(
    remember(NO_HISTORY, { seen: { issuer: 'old', keyIds: ['k'] }, renewed: {} }, 1000),
  );
  const bad = remember(good, { cause: EMPTY, seen: { issuer: 'new' }, renewed: {} }, 2000);
  assert.deepEqual(bad.lastGood, { run: 0, at: 1000, seen: { issuer: 'old', keyIds: ['k'] } });
  assert.deepEqual([bad.runs, bad.cause, bad.recent], [2, EMPTY, [undefined, 'token-empty']]);
  assert.deepEqual(bad.seen, { issuer: 'new', keyIds: ['k'] });
  assert.deepEqual([good.runs, good.seen.issuer, NO_HISTORY.runs], [1, 'old', 0]);
});

test('a check gets its own memory back, through runs that do not reach it, and nobody else sees it', async () => {
  const counting = (name, step) =>
    check(name, (_, __, sum = 0) => ({ detail: `${sum}`, memory: sum + step }));
  const checks = [counting('a', 1), counting('b', 10)];
  let history = NO_HISTORY;
  for (const list of [checks, [check('early', EMPTY), ...checks], checks])
    history = remember(history, await runChecks(list, {}, pass(history)));
  const { rows, seen } = await runChecks(checks, {}, pass(history));
  assert.deepEqual([rows.map(({ detail }) => detail), seen], [['2', '20'], {}]);
});

test('each refiner gets the cause that the one before gave', async () => {
  const result = Object.freeze({ cause: EMPTY, seen: {} });
  const refiners = [
    () => ({ fault: SKEW, value: { issuer: 'one' } }),
    () => undefined,
    (cause, { seen }) => fault('anonymous', [cause.code, seen.issuer]),
  ];
  assert.deepEqual((await refine(refiners, result, pass())).cause, fault('anonymous', ['clock-skew', 'one']));
});

const after = (seen) => pass(remember(NO_HISTORY, { seen, renewed: {} }, 0));

test("a refused connection to a client's fallback is blamed on its configuration", () => {
  const suspect = { fault: fault('client-localhost-fallback', ['no kubeconfig']), explains: 'connection' };
  const refused = fault('connection-refused', ['refused']);
  const refined = (target) => byClient(refused, { seen: { target, route: { tls: {} } }, failed: 'tcp' });
  assert.deepEqual(refined({ suspect }), fault('client-localhost-fallback', ['no kubeconfig', 'refused']));
  assert.equal(refined({ suspect: { ...suspect, explains: 'reply' } }), undefined);
});

test('the history tells a rotated CA from a bundle that changed', async () => {
  const [old, next] = [await authority(), await authority()];
  const seen = async (signer, trusted) => ({
    handshake: { chain: parseBundle((await serving(signer)).cert).certificates },
    trust: { bundle: parseBundle(trusted.cert).certificates },
  });
  const mismatch = fault('ca-mismatch', ['unknown']);
  const healthy = after(await seen(old, old));
  assert.equal(byCaHistory(mismatch, { seen: await seen(next, old) }, healthy).variant, 'ca-rotated');
  assert.equal(byCaHistory(mismatch, { seen: await seen(old, next) }, healthy).variant, 'bundle-changed');
  assert.equal(byCaHistory(mismatch, { seen: await seen(next, old) }, pass()), undefined);
});

test('a token that differs from the last good one settles a 401, and the guess goes', async () => {
  const seen = (keyId) => ({ connection: {}, credentials: { token: { claims: { keyId, audiences: [] } } } });
  const rejected = fault('token-rejected', [
    '401',
    { tentative: 'Perhaps this, perhaps that.' },
    'Audit-Id: 1',
  ]);
  const { fault: refined } = await byTokenHistory(rejected, { seen: seen('new') }, after(seen('old')));
  assert.equal(refined.variant, 'key-rotated');
  assert.deepEqual(refined.evidence, [
    '401',
    "The token's key id is now new; the one that worked had old.",
    'A token last worked at 1970-01-01T00:00:00Z.',
    'Audit-Id: 1',
  ]);
});

/** Type-checks the lines against the source, and gives the numbers of those that fail, with the compiler's words. */
async function refused(lines) {
  const folder = scratch();
  writeFileSync(join(folder, 'use.mts'), lines.join('\n'));
  const { compilerOptions } = JSON.parse(readFileSync(`${ROOT}tsconfig.json`, 'utf8'));
  const config = {
    compilerOptions: { ...compilerOptions, typeRoots: [`${ROOT}node_modules/@types`] },
    files: ['use.mts'],
  };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
  const { stdout } = await run([`${ROOT}node_modules/.bin/tsc`, '-p', folder]);
  return { numbers: stdout.match(/(?<=use\.mts\()\d+/g)?.map(Number), stdout };
}

test("a variant that is misspelt, or another code's, does not compile", async () => {
  const { numbers, stdout } = await refused([
    `import { fault } from '${ROOT}src/diagnosis/fault.ts';`,
    "export const found = fault('tls-reset', [], { variant: 'server-name' });",
    "fault('tls-reset', [], { variant: 'server-nmae' });",
    "fault('tls-reset', [], { variant: 'large-hello' });",
    "if (found.variant === 'server-nmae') console.log();",
  ]);
  assert.deepEqual(numbers, [3, 4, 5], stdout);
});

test('a check that is listed too early, is under no row, or mistakes its memory does not compile', async () => {
  const { numbers, stdout } = await refused([
    `import { defineCheck, inOrder } from '${ROOT}src/agent/check.ts';`,
    'const run = () => undefined;',
    "const first = defineCheck({ name: 'first', needs: [], gives: ['issuer'], run });",
    "const second = defineCheck({ name: 'second', needs: ['issuer'], run });",
    "const quiet = defineCheck({ name: 'quiet', under: 'first', needs: [], run });",
    'inOrder([first, second, quiet]);',
    'inOrder([second, first]);',
    'inOrder([quiet, first]);',
    "inOrder([first, defineCheck({ name: 'typo', under: 'frist', needs: [], run })]);",
    "inOrder([first, quiet, defineCheck({ name: 'rowless', under: 'quiet', needs: [], run })]);",
    "defineCheck({ name: 'm', needs: [], run: (_, __, n?: number) => ({ detail: '', memory: String(n) }) });",
  ]);
  assert.deepEqual(numbers, [7, 8, 9, 10, 11], stdout);
  assert.match(stdout, /a check that gives issuer/);
  assert.match(stdout, /a row named frist/);
});
