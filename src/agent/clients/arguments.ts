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
  const found: [string, string][] = [];
  for (let index = 0; index < args.length && args[index] !== '--'; index++) {
    const argument = args[index] ?? '';
    const [, long, longValue] = LONG_FLAG.exec(argument) ?? [];
    const [, letter = '', shortValue] = SHORT_FLAG.exec(argument) ?? [];
    const name = long ? long.replaceAll('_', '-') : short[letter];
    const inline = longValue ?? shortValue;
    if (name && valued.includes(name)) found.push([name, inline ?? args[++index] ?? '']);
    if (name && switches.includes(name)) found.push([name, inline ?? 'true']);
  }
  const all = (name: string): string[] => found.flatMap(([flag, value]) => (flag === name ? [value] : []));
  return { all, last: (name) => all(name).at(-1) || undefined };
}

/** Go's `strconv.ParseBool`. */
export function isTrue(text: string | undefined): boolean {
  return /^(1|t|T|true|True|TRUE)$/.test(text ?? '');
}
