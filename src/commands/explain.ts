import { CODES, type Code } from '../diagnosis/catalogue/catalogue.ts';
import { renderJson } from '../diagnosis/render/text.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';
import { readInput } from '../lib/read-input.ts';
import { renderAnswer, renderCausePage, renderIndex } from '../tools/explain/cause-page.ts';
import { codesNamed, type Explanation, explanationOf, explanationsOf } from '../tools/explain/explanation.ts';
import { readPasted } from '../tools/log-errors/read.ts';
import { output } from './print.ts';

const PASTE_LIMIT = 1 << 20;

const options = { output };

interface Answer {
  candidates: Explanation[];
  /** For an error: whether it shows that it is the apiserver's. */
  from?: 'apiserver' | 'unknown';
  text: string;
}

export const command: Command<typeof options> = {
  usage: '[CODE | ERROR | -]',
  about:
    "Explains an error from kubectl, Helm or any Kubernetes client, and prints the likeliest cause with its fix. Given one of kubereach's cause codes, it describes that cause. Given nothing, it lists the codes.",
  options,
  examples: [
    "kubereach explain 'dial tcp 127.0.0.1:8080: connect: connection refused'",
    'kubectl logs deploy/web | kubereach explain -',
    'kubereach explain token-not-mounted',
  ],
  async run({ settings, operands, passedThrough = [] }) {
    const given = [...operands, ...passedThrough].join(' ');
    const isPiped = given === '-' || (given === '' && !process.stdin.isTTY);
    const question = (isPiped ? await readInput('-', PASTE_LIMIT) : given).trim();
    if (given === '-' && question === '')
      throw new UsageError(
        'standard input is empty; most tools print their errors to standard error, so add 2>&1 before the pipe',
      );
    const { text, ...json } = answer(question);
    process.stdout.write(settings.output === 'json' ? renderJson(json) : text);
    return 0;
  },
};

/** Answers with the list of codes, the page of the code that was named, or the causes of an error. */
function answer(question: string): Answer {
  if (question === '') return { candidates: explainCodes(CODES), text: renderIndex() };
  const codes = codesNamed(question);
  if (codes.length === 0) return explainError(question);
  return { candidates: explainCodes(codes), text: codes.map(renderCausePage).join('\n') };
}

function explainCodes(codes: readonly Code[]): Explanation[] {
  return codes.map((code) => explanationOf({ code }));
}

/** Lists the likely causes of a pasted error. Throws `UsageError`, with the reason, if it is not about API access. */
function explainError(error: string): Answer {
  const { from, reading } = readPasted(error) ?? {};
  if (!from)
    throw new UsageError(
      'that is neither a cause code nor an error of the apiserver that kubereach knows; `kubereach explain` lists the codes, and `kubereach check` in the pod finds the cause',
    );
  if (from !== 'apiserver' && from !== 'unknown')
    throw new UsageError(
      `that error is not from the apiserver, but from ${from.other}; if that is your apiserver, \`kubereach check\` finds the cause`,
    );
  if (!reading)
    throw new UsageError(
      'the client reached the API, and no Role fixes that error: the apiserver rejected the object, or did not find it, for the reason that the error gives',
    );
  const candidates = explanationsOf(reading);
  return { candidates, from, text: renderAnswer(reading, candidates, from === 'apiserver') };
}
