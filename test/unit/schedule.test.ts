import assert from 'node:assert/strict';
import { test } from 'node:test';
import { describeFlapping } from '../../src/agent/checks/apiservers.ts';
import { NO_HISTORY, remember } from '../../src/agent/run.ts';
import { NO_OUTAGES, recordRun } from '../../src/agent/serve/outages.ts';
import { Schedule } from '../../src/agent/serve/schedule.ts';
import { retryDelayMs } from '../../src/agent/wait/wait.ts';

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
    for (let time = random() * startedOver; time < passes.length; time += schedule.next(result(time)) / 1000)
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

test('agents that are all told the same moment to come back do not', () => {
  const peak = simulate({
    result: (time) =>
      time > 300 && time < 500 ? { ok: false, retryAfterMs: (500 - time) * 1000 } : { ok: true },
  });
  assert.equal(peak(340, 499), 0);
  assertBelow(peak(499), 1.6);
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

test('the log keeps the newest 50 outages, and good passes push none out', () => {
  let [log, history] = [NO_OUTAGES, NO_HISTORY];
  const record = (time, code) => {
    const cause = code && { code, evidence: [`at ${time}`] };
    log = recordRun(log, { checkedAt: String(time), cause });
    history = remember(history, { cause, seen: {}, renewed: {} });
  };
  for (let time = 0; time < 180; time++) record(time, time % 3 < 2 ? 'throttled' : null);
  for (let time = 180; time < 10_000; time++) record(time, null);
  const { outages, outagesDropped } = log;
  assert.deepEqual([outages.length, outagesDropped], [50, 10]);
  assert.deepEqual(outages.at(-1), {
    start: '177',
    end: '179',
    cause: 'throttled',
    evidence: ['at 177'],
    failedPasses: 2,
  });
  assert.deepEqual(describeFlapping(history), []);
});
