import { displayName, type KnownClient } from '../../agent/clients/options.ts';
import { CATALOGUE, CODES, type Code } from '../../diagnosis/catalogue/catalogue.ts';
import type { Fault } from '../../diagnosis/fault.ts';
import { command } from '../../diagnosis/fix.ts';
import { describeWaiting, joinParagraphs, MARKS, renderFix } from '../../diagnosis/render/text.ts';
import { printable } from '../../lib/printable.ts';
import type { RecognizedError } from '../log-errors/read.ts';
import { type Explanation, explanationOf } from './explanation.ts';

/** Renders every code with its summary. */
export function renderIndex(): string {
  const width = Math.max(...CODES.map((code) => code.length));
  return CODES.map((code) => `${code.padEnd(width)}  ${CATALOGUE[code].summary}\n`).join('');
}

/** Renders a cause and each of its variants, with their fixes. */
export function renderCausePage(code: Code): string {
  const variants = Object.keys(CATALOGUE[code].variants ?? {}).map((variant) => {
    const { summary, fix } = explanationOf({ code, variant } as Fault);
    return [`${variant}: ${summary}`, ...renderFix(fix)];
  });
  return joinParagraphs([renderCause(explanationOf({ code })), ...variants]);
}

/** Renders the answer to a pasted error: the verdict, the likeliest cause with its fix, and then the other causes. */
export function renderAnswer(
  error: RecognizedError,
  causes: Explanation[],
  isFromApiserver: boolean,
): string {
  const [likeliest, ...others] = causes;
  const lead = isFromApiserver ? 'The' : 'If this came from the apiserver, the';
  const evidence = [printable(error.quote)];
  if (error.proxy) evidence.push(`The client could not reach the proxy at ${error.proxy}.`);
  if (error.vague)
    evidence.push('This error says little by itself. If others come before it in the log, paste those too.');
  return joinParagraphs([
    [`${MARKS.fail} ${lead} likeliest cause is ${error.causes[0].code}.`],
    likeliest ? renderCause(likeliest, evidence.filter(Boolean)) : [],
    others.length > 0 ? renderOthers(others, error.client) : [],
  ]);
}

function renderCause({ code, variant, summary, about, fix }: Explanation, evidence: string[] = []): string[] {
  const lines = evidence.map((line) => `  · ${line}`);
  const description = `  ${about} ${describeWaiting(code, variant)}`.trimEnd();
  return [`${code}: ${summary}`, description, ...lines, 'Fix', ...renderFix(fix)];
}

/** Gives each less likely cause a line. A mistake in the program also gets its fix, since no check can find that. */
function renderOthers(others: Explanation[], client: KnownClient | undefined): string[] {
  const lines = others.flatMap(({ code, variant, summary, fix }) => [
    `  ${code}: ${summary}`,
    ...(code === 'client-fault' && variant ? renderFix(fix).map((line) => `  ${line}`) : []),
  ]);
  const nextSteps = [
    'To tell them apart, run this where the error appears:',
    command`kubereach check ${client ? ['--client', displayName(client)] : []}`,
    'For the fix of another cause:',
    command`kubereach explain CODE`,
  ];
  return ['Less likely', ...lines, '', ...renderFix(nextSteps)];
}
