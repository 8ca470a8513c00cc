import assert from 'node:assert/strict';
import { test } from 'node:test';
import { verdictLine } from '../../src/diagnosis/render/verdict.ts';

const BASIC = { tcp: 'pass', identity: 'pass', readiness: 'pass' };
const verdictOf = (statuses, ...warnings) =>
  verdictLine({
    cause: null,
    warnings: warnings.map((code) => ({ code })),
    checks: Object.entries({ ...BASIC, ...statuses }).map(([name, status]) => ({ name, status })),
  });
const claims = (...args) => verdictOf(...args).text.match(/reachable|ready|credentials|permissions|tried/g);

test('a healthy run claims what its checks showed', () => {
  assert.deepEqual(claims({}), ['reachable', 'ready', 'credentials']);
  assert.deepEqual(claims({ rights: 'pass', try: 'pass' }).slice(3), ['permissions', 'tried']);
});

test('a skipped check shows nothing', () => {
  assert.deepEqual(claims({ identity: 'skip', readiness: 'skip', try: 'skip' }), ['reachable']);
});

test('a warning takes back only the claim that it bears on', () => {
  assert.deepEqual(claims({ identity: 'warn' }, 'clock-skew'), claims({}));
  assert.deepEqual(claims({ rights: 'warn' }, 'rights-unverified'), claims({}));
  assert.deepEqual(claims({ try: 'warn' }, 'clock-skew'), claims({}));
  assert.doesNotMatch(verdictOf({ readiness: 'warn' }, 'apiserver-degraded').text, /ready/);
});

test('only a warning of present harm changes the tone', () => {
  assert.equal(verdictOf({}, 'proxy-in-use').tone, 'pass');
  const { tone, text } = verdictOf({}, 'proxy-in-use', 'rights-lost');
  assert.equal(tone, 'warn');
  assert.match(text, /rights-lost/);
});

test('a fault of kubereach itself is not blamed on the workload', () => {
  const textOf = (code) => verdictLine({ cause: { code }, warnings: [], checks: [] }).text;
  assert.notEqual(textOf('process-not-found'), textOf('connection-refused'));
});
