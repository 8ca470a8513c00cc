import { fault } from '../diagnosis/fault.ts';
import { nameCertificate } from '../kube/net/certificates.ts';
import { grouped } from '../lib/maps.ts';
import type { Result } from './check.ts';
import { NO_HISTORY, newRun, remember, runOnce } from './run.ts';
import type { RunSettings } from './settings.ts';

/**
 * Runs the checks several times, each on a new connection, to catch an intermittent fault.
 * Returns the last result, with a warning that groups the outcomes if they differ.
 */
export async function runSamples(settings: RunSettings, count: number): Promise<Result> {
  const results: Result[] = [];
  let history = NO_HISTORY;
  for (;;) {
    const isLast = results.length + 1 === count;
    // --hold and --experiments take long, so only the last sample has them.
    const run = newRun(isLast ? settings : { ...settings, holdMs: undefined, experiments: false }, history);
    const result = await runOnce(run);
    results.push(result);
    // A server that has sent Retry-After gets no further run.
    if (isLast || run.attempt.pause) return withOutcomes(result, results);
    // A sample is not compared with an earlier success, which may have come from another apiserver.
    history = { ...remember(history, result), lastGood: undefined };
  }
}

/** Adds a warning that counts each outcome, if the samples did not all have the same cause. */
function withOutcomes(last: Result, all: Result[]): Result {
  if (all.every(({ cause }) => cause?.code === last.cause?.code)) return last;
  const evidence = [...grouped(all, outcomeOf)].map(([outcome, alike]) => {
    const example = alike.at(-1)?.cause?.evidence[0];
    return `${alike.length} of ${all.length}: ${outcome}${example ? `: ${example}` : ''}`;
  });
  const others = last.warnings.filter(({ code }) => code !== 'intermittent-failures');
  return { ...last, warnings: [...others, fault('intermittent-failures', evidence)] };
}

/** Names a sample's outcome by its cause and by the server's certificate, which tells the apiservers apart. */
function outcomeOf({ cause, seen: { handshake } }: Result): string {
  const code = cause?.code ?? 'ok';
  return handshake ? `${code}, from ${nameCertificate(handshake.chain[0])}` : code;
}
