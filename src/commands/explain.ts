import { CATALOGUE, CODES, type Code } from '../diagnosis/catalogue/catalogue.ts';
import { renderJson } from '../diagnosis/render/text.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';
import { readInput } from '../lib/read-input.ts';
import { renderCandidates, renderCausePage } from '../tools/explain/cause-page.ts';
import {
  codesNamed,
  confirmationOf,
  type Explanation,
  explanationOf,
  explanationsOf,
} from '../tools/explain/explanation.ts';
import { readPasted } from '../tools/log-errors/read.ts';
import { output } from './print.ts';

const PASTE_LIMIT = 1 << 20;

const SAYS_LITTLE =
  'This error says little by itself. If other errors come before it in the log, paste those too.\n\n';

const IF_APISERVER = 'This error does not show who answered. If this came from the apiserver:\n\n';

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
    "Prints the likeliest cause of another tool's error, with its fix, or the page of a cause. Alone, it lists the codes.",
  options,
  examples: [
    'kubereach explain token-not-mounted',
    "kubereach explain 'dial tcp 127.0.0.1:8080: connect: connection refused'",
    'helm list 2>&1 | kubereach explain',
  ],
  async run({ settings, operands, passedThrough = [] }) {
    const given = [...operands, ...passedThrough].join(' ');
    const piped = given === '-' || (given === '' && !process.stdin.isTTY);
    const { text, ...json } = answer((piped ? await readInput('-', PASTE_LIMIT) : given).trim());
    process.stdout.write(settings.output === 'json' ? renderJson(json) : text);
    return 0;
  },
};

function answer(question: string): Answer {
  const entries = (codes: Code[]): Explanation[] => codes.map((code) => explanationOf({ code }));
  if (question === '') return { candidates: entries(CODES), text: renderIndex() };
  const named = codesNamed(question);
  if (named.length > 0) return { candidates: entries(named), text: named.map(renderCausePage).join('\n') };
  return explainError(question);
}

function renderIndex(): string {
  const width = Math.max(...CODES.map((code) => code.length));
  return CODES.map((code) => `${code.padEnd(width)}  ${CATALOGUE[code].summary}\n`).join('');
}

function explainError(error: string): Answer {
  const { from, reading } = readPasted(error) ?? {};
  if (!from)
    throw new UsageError(
      'that is neither a cause code nor an error of the apiserver that kubereach knows; `kubereach explain` lists the codes, and `kubereach check` in the pod finds the cause',
    );
  if (typeof from === 'object')
    throw new UsageError(
      `that error is not from the apiserver, but from ${from.other}; if that is your apiserver, \`kubereach check\` finds the cause`,
    );
  if (!reading)
    throw new UsageError(
      'that is no fault in reaching the API, and no Role cures it: the apiserver turned the object down, or did not find it, for the reason that the error gives',
    );
  const candidates = explanationsOf(reading);
  const confirmation = confirmationOf(reading);
  const text = [
    reading.vague && SAYS_LITTLE,
    from === 'unknown' && IF_APISERVER,
    renderCandidates(candidates, reading.client),
    confirmation && `\nTo confirm that it is cured, run this in the pod:\n    ${confirmation}\n`,
  ];
  return { candidates, from, text: text.filter(Boolean).join('') };
}
