/** A client's flags by name: the last value of each, and every value. */
export interface Flags {
  last(name: string): string | undefined;
  all(name: string): string[];
}

interface FlagTable {
  valued: string[];
  switches?: string[];
  short?: Record<string, string>;
}

const LONG_FLAG = /^--([^=]+)(?:=(.*))?$/s; // --server or --server=x
const SHORT_FLAG = /^-([a-z])(?:=?(.+))?$/s; // -s, -sx or -s=x

/** Picks the flags that bear on the connection out of a command line, as Go's pflag reads them. */
export function pickFlags(args: string[], { valued, switches = [], short = {} }: FlagTable): Flags {
  const found: { name: string; value: string }[] = [];
  for (let index = 0; index < args.length && args[index] !== '--'; index++) {
    const { name, inlineValue } = parseFlag(args[index] ?? '', short);
    if (!name) continue;
    if (switches.includes(name)) found.push({ name, value: inlineValue ?? 'true' });
    if (!valued.includes(name)) continue;
    // In `--server x`, the value is the next argument.
    if (inlineValue === undefined) index++;
    found.push({ name, value: inlineValue ?? args[index] ?? '' });
  }
  const all = (name: string): string[] =>
    found.filter((flag) => flag.name === name).map(({ value }) => value);
  return { all, last: (name) => all(name).at(-1) || undefined };
}

/** Splits an argument such as `--server=x` or `-sx` into the flag's long name and its value. */
function parseFlag(argument: string, short: Record<string, string>): { name?: string; inlineValue?: string } {
  const [, long, longValue] = LONG_FLAG.exec(argument) ?? [];
  if (long) return { name: long.replaceAll('_', '-'), inlineValue: longValue };
  const [, letter = '', shortValue] = SHORT_FLAG.exec(argument) ?? [];
  return { name: short[letter], inlineValue: shortValue };
}

/** Go's `strconv.ParseBool`. */
export function isTrue(text: string | undefined): boolean {
  return /^(1|t|T|true|True|TRUE)$/.test(text ?? '');
}
