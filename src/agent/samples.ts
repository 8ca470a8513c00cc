import { fault } from '../diagnosis/fault.ts';
import { nameCertificate } from '../kube/net/certificates.ts';
import type { Result } from './check.ts';
import { NO_HISTORY, newRun, remember, runOnce } from './run.ts';
import type { RunSettings } from './settings.ts';

/**
 * Repeats a pass on fresh connections and groups the outcomes, to catch a fault that comes and goes.
 * The last pass is the one reported; where the outcomes differ, it carries them as a warning.
 */
export async function runSamples(settings: RunSettings, count: number): Promise<Result> {
  const outcomes = new Map<string, { times: number; example: string }>();
  const codes = new Set<string>();
  let history = NO_HISTORY;
  for (let made = 1; ; made++) {
    const pass = newRun(made === count ? settings : { ...settings, holdMs: undefined }, history);
    const result = await runOnce(pass);
    // Each sample is judged by itself: the one before may have met another apiserver.
    history = { ...remember(history, result), lastGood: undefined };

    const { cause, seen } = result;
    const code = cause?.code ?? 'ok';
    const outcome = seen.handshake ? `${code}, from ${nameCertificate(seen.handshake.chain[0])}` : code;
    const times = (outcomes.get(outcome)?.times ?? 0) + 1;
    outcomes.set(outcome, { times, example: cause ? `: ${cause.evidence[0]}` : '' });
    codes.add(code);
    // A server that has asked for a pause gets no further pass.
    if (made < count && !pass.attempt.pause) continue;

    if (codes.size === 1) return result;
    const evidence = [...outcomes].map(
      ([name, { times, example }]) => `${times} of ${made}: ${name}${example}`,
    );
    return { ...result, warnings: [...result.warnings, fault('intermittent-failures', evidence)] };
  }
}
