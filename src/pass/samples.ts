import { fault } from '../causes/fault.ts';
import { nameCertificate } from '../probe/certificates.ts';
import type { Report } from '../report/schema.ts';
import { Chores } from './chores.ts';
import type { Pass } from './pass.ts';
import { runPass } from './run.ts';
import type { PassSettings } from './settings.ts';

/**
 * Repeats a pass on fresh connections and groups the outcomes, to catch a fault that comes and goes.
 * The last pass is the one reported; where the outcomes differ, it carries them as a warning.
 */
export async function runSamples(
  settings: PassSettings,
  count: number,
  conclude: (pass: Pass) => Promise<void>,
): Promise<Report> {
  const chores = new Chores();
  const outcomes = new Map<string, { times: number; example: string }>();
  let backOff = false;
  const tally = async (pass: Pass): Promise<void> => {
    const { cause } = pass.chain.draft;
    const outcome = [cause?.code ?? 'ok', pass.handshake && nameCertificate(pass.handshake.chain[0])]
      .filter(Boolean)
      .join(', from ');
    const times = (outcomes.get(outcome)?.times ?? 0) + 1;
    outcomes.set(outcome, { times, example: cause ? `: ${cause.evidence[0]}` : '' });
    backOff ||= pass.toldToWait === true;
  };
  for (let left = count; left > 1 && !backOff; left--) await runPass(settings, { chores, conclude: tally });

  return runPass(settings, {
    chores,
    conclude: async (pass) => {
      await tally(pass);
      const groups = [...outcomes];
      const total = groups.reduce((sum, [, { times }]) => sum + times, 0);
      const evidence = groups.map(
        ([outcome, { times, example }]) => `${times} of ${total}: ${outcome}${example}`,
      );
      const codes = new Set(groups.map(([outcome]) => outcome.split(',')[0]));
      if (codes.size > 1) pass.chain.draft.warnings.push(fault('intermittent-failures', evidence));
      await conclude(pass);
    },
  });
}
