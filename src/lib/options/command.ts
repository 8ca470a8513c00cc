import { flagName, type Option, type Options } from './option.ts';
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
  const paragraphs = [
    `Usage: kubereach ${name} ${command.usage}`.trimEnd(),
    command.about,
    ['Examples:', ...command.examples].join('\n  '),
  ];
  if (Object.keys(command.options).length > 0) paragraphs.push(renderOptions(command.options));
  return `${paragraphs.join('\n\n')}\n`;
}

function renderOptions(options: Options): string {
  const rows = Object.entries(options).map(([name, option]) => optionRow(name, option));
  const width = Math.max(...rows.map((row) => row.flag.length));
  return [
    'Options:',
    ...rows.map((row) => `  ${row.flag.padEnd(width)}  ${row.help}`),
    '',
    'An option can also be a variable: KUBEREACH_ plus its name, as in KUBEREACH_REQUEST_TIMEOUT.',
  ].join('\n');
}

/** Gives an option's two columns of help. The first is like `-n, --namespace NAME`. */
function optionRow(name: string, option: Option): { flag: string; help: string } {
  const shortFlag = option.short ? `-${option.short}, ` : '';
  const flag = `${shortFlag}--${flagName(name)}`;
  // A switch takes no value, and its default goes without saying.
  if (!option.placeholder) return { flag, help: option.help };
  const defaultNote = option.default ? ` (default ${option.default})` : '';
  return { flag: `${flag} ${option.placeholder}`, help: option.help + defaultNote };
}
