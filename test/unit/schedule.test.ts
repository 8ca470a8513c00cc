import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RetryAfter } from '../../src/agent/retry-after.ts';
import { OutageHistory } from '../../src/agent/serve/outages.ts';
import { Schedule } from '../../src/agent/serve/schedule.ts';
import { chooseTimeouts } from '../../src/agent/wait/timeouts.ts';
import { retryDelayMs } from '../../src/agent/wait/wait.ts';
import { outageName } from '../../src/diagnosis/render/diagnosis.ts';

const AGENTS = 5000;
const INTERVAL = 30;
const STEADY = AGENTS / INTERVAL;

/** Runs the fleet's real schedules for 20 minutes, and counts the passes of each second. */
function simulate({ startedOver = 0, result }) {
  let state = 9740;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const passes = Array(1200).fill(0);
  for (let agent = 0; agent < AGENTS; agent++) {
    const schedule = new Schedule(INTERVAL * 1000, random);
    for (
      let time = random() * startedOver;
      time < passes.length;
      time += schedule.next(result(time).ok) / 1000
    )
      passes[Math.floor(time)]++;
  }
  return (from, to = passes.length) => Math.max(...passes.slice(from, to)) / STEADY;
}

const assertBelow = (peak, limit) =>
  assert.ok(peak < limit, `the busiest second has ${peak.toFixed(2)} times the steady rate`);

test('5,000 agents that start in the same instant are spread evenly from their second pass on', () => {
  assertBelow(simulate({ result: () => ({ ok: true }) })(1), 1.5);
});

test('5,000 agents that start at the 100 pods a second of a scheduler make no herd', () => {
  assertBelow(simulate({ startedOver: 50, result: () => ({ ok: true }) })(0), 1.6);
});

test('an outage raises no rate, and its end brings no herd', () => {
  assertBelow(simulate({ result: (time) => ({ ok: time < 300 || time > 600 }) })(300), 1.5);
});

test('agents that start during an outage settle to the steady rate before it ends', () => {
  const peak = simulate({ startedOver: 50, result: (time) => ({ ok: time > 600 }) });
  assertBelow(peak(0), 4.5);
  assertBelow(peak(120), 1.5);
});

test('the init container tries at least every 1.3 s for 30 s, then backs off to 8 s', () => {
  const longest = (tries, seconds) => retryDelayMs(tries, seconds * 1000, () => 1);
  assert.deepEqual(
    [longest(0, 0), longest(1, 1), longest(25, 30), longest(2000, 600)],
    [250, 500, 1300, 8000],
  );
  assert.ok(retryDelayMs(25, 30_000, () => 0) < 1000);
});

function history(codes) {
  const recorded = new OutageHistory();
  for (const [time, code] of codes.entries())
    recorded.record(
      { checkedAt: String(time), cause: code && { code, evidence: [`at ${time}`] } },
      'key-rotated',
    );
  return JSON.parse(JSON.stringify(recorded));
}

test('the history keeps the newest 50 outages, and successful runs push none out', () => {
  const codes = Array.from({ length: 10_000 }, (_, time) =>
    time < 180 && time % 3 < 2 ? 'throttled' : null,
  );
  const { outages, outagesDropped } = history(codes);
  assert.deepEqual([outages.length, outagesDropped], [50, 10]);
  assert.deepEqual(outages.at(-1), {
    start: '177',
    end: '179',
    cause: 'throttled',
    evidence: ['at 177'],
    failedPasses: 2,
  });
});

test('an outage whose symptoms alternate is one outage, which names each cause once', () => {
  const alternating = Array(100).fill(['connection-refused', 'tls-reset', 'token-rejected']).flat();
  const { outages, outagesDropped } = history(['throttled', null, ...alternating, null]);
  assert.deepEqual([outages.length, outagesDropped], [2, 0]);
  assert.deepEqual(outages[1], {
    start: '2',
    end: '302',
    cause: 'connection-refused',
    evidence: ['at 2'],
    failedPasses: 300,
    laterCauses: [
      { cause: 'tls-reset', evidence: ['at 3'] },
      { cause: 'token-rejected', variant: 'key-rotated', evidence: ['at 4'] },
    ],
  });
  assert.equal(
    outageName(outages[1]),
    'connection-refused, then tls-reset, then token-rejected (key-rotated)',
  );
});

test('a long Retry-After is followed further each time that it is repeated, up to the limit', (context) => {
  context.mock.method(process, 'uptime', () => 0);
  context.mock.method(Math, 'random', () => 0);
  const retryAfter = new RetryAfter();
  const follow = (delayMs) => {
    retryAfter.record({ at: 0, delayMs }, 20_000);
    return retryAfter.remainingMs;
  };
  assert.deepEqual(
    [300_000, 300_000, 300_000, 300_000, 1000].map(follow),
    [4000, 8000, 16_000, 20_000, 1000],
  );
  retryAfter.record(undefined, 20_000);
  assert.equal(follow(300_000), 4000);
});

for (const [settings, restarted, expected] of [
  [{}, false, { totalMs: 60_000 }],
  [{}, true, { totalMs: 610_000 }],
  [{ restartPolicy: 'OnFailure' }, true, { totalMs: 610_000 }],
  [{ restartPolicy: 'Never' }, false, { totalMs: 1_200_000, workloadCauseMs: 60_000 }],
  [{ restartPolicy: 'Never', timeout: 5000 }, true, { totalMs: 5000 }],
  [{ timeout: 0 }, false, { totalMs: Number.POSITIVE_INFINITY }],
  [{ failOpen: true, timeout: 0 }, false, { totalMs: 60_000 }],
  [{ failOpen: true, restartPolicy: 'Never' }, false, { totalMs: 60_000 }],
  [{ failOpen: true, timeout: 300_000 }, true, { totalMs: 300_000 }],
  [{ failOpen: true }, true, { totalMs: 0 }],
]) {
  test(`the timeouts for ${JSON.stringify({ ...settings, restarted })}`, () =>
    assert.deepEqual(chooseTimeouts(settings, restarted), expected));
}
