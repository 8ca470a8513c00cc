import { flagName, type Options } from './option.ts';
import type { Invocation } from './parse.ts';

export interface Command<Table extends Options = Options> {
  /** What follows the command's name in the usage line. */
  usage: string;
  about: string;
  options: Table;
  examples: string[];
  /** Resolves to the exit code. */
  run(invocation: Invocation<Table>): Promise<number>;
}

/** Renders a command's --help: its usage line, description, examples and options. */
export function renderHelp(name: string, command: Command): string {
  const rows = Object.entries(command.options).map(([key, option]) => {
    const flag = [option.short && `-${option.short},`, `--${flagName(key)}`, option.placeholder];
    const fallback = option.placeholder && option.default ? ` (default ${option.default})` : '';
    return { flag: flag.filter(Boolean).join(' '), help: option.help + fallback };
  });
  const width = Math.max(...rows.map((row) => row.flag.length));
  const optionLines = [
    'Options:',
    ...rows.map((row) => `  ${row.flag.padEnd(width)}  ${row.help}`),
    '',
    'An option can also be a variable: KUBEREACH_ plus its name, as in KUBEREACH_REQUEST_TIMEOUT.',
  ];
  const paragraphs = [
    `Usage: kubereach ${name} ${command.usage}`.trimEnd(),
    command.about,
    ['Examples:', ...command.examples].join('\n  '),
  ];
  if (rows.length > 0) paragraphs.push(optionLines.join('\n'));
  return `${paragraphs.join('\n\n')}\n`;
}
