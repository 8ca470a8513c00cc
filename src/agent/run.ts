import { type Fault, fault, isFault, withEvidence } from '../diagnosis/fault.ts';
import { buildReport } from '../diagnosis/report.ts';
import type { CheckResult, Report } from '../diagnosis/schema.ts';
import { Attempt } from '../kube/net/attempt.ts';
import { proxyUrl } from '../kube/net/tunnel.ts';
import { ownView } from '../kube/view/view.ts';
import { isOutOfDescriptors } from '../lib/errors.ts';
import { elapsedSince, monotonicMs, SECOND, span } from '../lib/time.ts';
import type { AnyAnswer, AnyRefiner, Check, History, Observed, Result, Run } from './check.ts';
import { CHECKS } from './checks/list.ts';
import { serverUrl } from './clients/target.ts';
import { secretsOf } from './credentials/secrets.ts';
import { podFacts } from './facts.ts';
import type { RunSettings } from './settings.ts';

/** A pass gets three request timeouts, less what it needs to start and to report. */
const TIMEOUTS_PER_PASS = 2.8;

/** A slow check that warns is repeated this often, so that the warning ends soon after its reason. */
const PASSES_WHILE_WARNING = 3;

export function newRun(settings: RunSettings, history = NO_HISTORY, limitMs?: number): Run {
  const { stepMs } = settings;
  return { settings, history, attempt: new Attempt(stepMs, stepMs * TIMEOUTS_PER_PASS, limitMs) };
}

/** One pass: files read afresh, one new connection, and at most one cause. */
export async function runOnce(pass: Run): Promise<Result> {
  try {
    const result = await runChecks(CHECKS, pass.settings.process ? {} : { view: ownView() }, pass);
    if (!result.cause || result.cause.code === 'out-of-descriptors') return result;
    // A healthy pod never loads the refiners.
    return await import('./refine/list.ts')
      .then(({ REFINERS }) => refine(REFINERS, result, pass))
      .catch((error) => (isOutOfDescriptors(error) ? result : Promise.reject(error)));
  } finally {
    pass.attempt.close();
  }
}

/** Runs the checks in order. The first that fails gives the cause, and the rest stay skipped. */
export async function runChecks(all: Check[], given: Observed, pass: Run): Promise<Result> {
  const checks = all.filter((check) => check.applies?.(pass.settings) ?? true);
  const rows = new Map<string, CheckResult>();
  for (const { name, under } of checks)
    if (!under) rows.set(name, { name, status: 'skip', durationMs: 0, detail: '' });
  const turn = whoseTurn(checks, pass.history);
  const renewed: Record<string, AnyAnswer> = {};
  const memories = new Map(pass.history.memories);
  const warnings: Fault[] = [];
  let seen = given;
  const end = (cause?: Fault, failed?: string): Result => ({
    rows: [...rows.values()],
    seen,
    cause,
    failed,
    warnings,
    renewed,
    memories,
  });

  for (const check of checks) {
    if (!check.needs.every((need) => seen[need])) continue;
    const { name, under } = check;
    const last = pass.history.answers[name];
    const due =
      !last || check === turn || check.outdated?.(seen, pass) || (pass.watched && warns(last.answer));
    // A slow check can wait for a pass with more time, and for a server that has not asked for a pause.
    const stands = check.every && (!due || pass.attempt.isShortOfTime || pass.attempt.pause);
    pass.onCheck?.(name);
    const start = monotonicMs();
    const answer = stands ? last?.answer : await ask(check, seen, pass);
    const durationMs = elapsedSince(start);
    if (check.every && !stands) renewed[name] = answer;
    if (!answer) continue;

    const left = isFault(answer) ? { fault: answer } : answer;
    if (left.value !== true) seen = { ...seen, ...left.value };
    if (left.memory) memories.set(check, left.memory);
    if ('fault' in left) {
      rows.set(name, { name, status: 'fail', durationMs, detail: left.fault.evidence[0] ?? left.fault.code });
      return end(left.fault, name);
    }
    if (!under)
      rows.set(name, { name, status: left.skipped ? 'skip' : 'pass', durationMs, detail: left.detail });
    const found = (left.warnings ?? []).flatMap((warning) => warning || []);
    const row = rows.get(under ?? name);
    if (found.length > 0 && row?.status === 'pass') rows.set(row.name, { ...row, status: 'warn' });
    // Several checks can meet the same broken webhook.
    warnings.push(...found.filter((warning) => !warnings.some((known) => isSame(known, warning))));
  }
  return end();
}

async function ask(check: Check, seen: Observed, pass: Run): Promise<AnyAnswer> {
  const { attempt, history } = pass;
  const leftMs = attempt.remainingMs;
  try {
    const answer = await check.run(seen as Required<Observed>, pass, history.memories.get(check));
    // A gate's deadline or a starved CPU can leave a check no fair chance.
    const rushed = leftMs < Math.min(SECOND, attempt.stepMs / 2) && attempt.remainingMs < 1;
    if (!rushed || !answer || !isFault(answer)) return answer;
    const doubt = `Only ${span(leftMs)} was left for this check, so it may only have run out of time.`;
    return withEvidence({ ...answer, likely: true }, [doubt]);
  } catch (error) {
    if (!isOutOfDescriptors(error)) throw error;
    return fault('out-of-descriptors', [`kubereach could not open a file or a socket (${error.code})`]);
  }
}

function isSame(one: Fault, other: Fault): boolean {
  const name = one.facts?.name;
  return one.code === other.code && name !== undefined && name === other.facts?.name;
}

function warns(answer: AnyAnswer): boolean {
  return answer !== undefined && 'detail' in answer && (answer.warnings?.some(Boolean) ?? false);
}

/** Only one slow check is renewed in a pass: of those that are due, the most frequent, and then the oldest. */
function whoseTurn(checks: Check[], { answers, passes }: History): Check | undefined {
  const age = ({ name }: Check): number => passes - (answers[name]?.pass ?? passes);
  return checks
    .filter(
      (check) =>
        check.every &&
        age(check) >= (warns(answers[check.name]?.answer) ? PASSES_WHILE_WARNING : check.every),
    )
    .sort((a, b) => Number(a.every) - Number(b.every) || age(b) - age(a))[0];
}

/** Hands the cause through each refiner in turn. */
export async function refine(refiners: AnyRefiner[], result: Result, pass: Run): Promise<Result> {
  let refined = result;
  for (const refiner of refiners) {
    const kept = pass.history.memories.get(refiner) as undefined;
    const found = refined.cause && (await refiner(refined.cause, refined, pass, kept));
    if (!found) continue;
    const { fault: cause, value, memory = kept } = isFault(found) ? { fault: found } : found;
    const seen = value === true ? refined.seen : { ...refined.seen, ...value };
    refined = { ...refined, cause, seen, memories: new Map(refined.memories).set(refiner, memory) };
  }
  return refined;
}

const RECENT_PASSES = 20;

export const NO_HISTORY: History = { passes: 0, answers: {}, memories: new Map(), seen: {}, recent: [] };

/** The history with one more pass in it. */
export function remember(history: History, result: Result, at = Date.now()): History {
  const { seen, cause, renewed, memories } = result;
  const pass = history.passes;
  const answers = Object.entries(renewed).map(([name, answer]) => [name, { pass, answer }]);
  return {
    passes: pass + 1,
    answers: { ...history.answers, ...Object.fromEntries(answers) },
    memories,
    seen: { ...history.seen, ...seen },
    cause,
    lastGood: cause ? history.lastGood : { pass, at, seen },
    recent: [...history.recent, cause?.code].slice(-RECENT_PASSES),
  };
}

export function reportOf({ rows, seen, cause, warnings }: Result, { mount }: RunSettings): Report {
  const { target, steps = [], identity } = seen;
  const proxy = target?.proxy && proxyUrl(target.proxy);
  const hasFixes = cause !== undefined || warnings.length > 0;
  return buildReport({
    target: target
      ? { server: serverUrl(target.server), source: target.source, ...(proxy && { proxy }) }
      : null,
    steps,
    username: identity?.username,
    cause,
    warnings: [...warnings],
    checks: [...rows],
    facts: hasFixes ? podFacts(seen, mount) : {},
    secrets: secretsOf(seen),
  });
}
