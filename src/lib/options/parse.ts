import { parseArgs } from 'node:util';
import * as z from 'zod/mini';
import { UsageError } from '../errors.ts';
import { shown } from '../shown.ts';
import { flagName, type Option, type Options, type Settings, variableName } from './option.ts';

export interface Invocation<Table extends Options> {
  settings: Settings<Table>;
  operands: string[];
  /** What follows `--`, if it was given. */
  passedThrough: string[] | undefined;
  /** The text of each setting that a flag or variable gave. */
  given: Map<string, string[]>;
  /** The wrong settings that were ignored. It is absent unless an option that `toleratesMistakes` is on. */
  mistakes?: string[];
}

/**
 * Reads each option from its flag, or else its variable, or else its default. A wrong setting throws `UsageError`,
 * except under --fail-open, where a typo must not stop the pod: it is then listed in `mistakes`.
 */
export function parseInvocation<Table extends Options>(
  options: Table,
  args: string[],
  env: NodeJS.Dict<string>,
): Invocation<Table> {
  const { flags, operands, passedThrough, mistakes } = splitArguments(options, args);
  const given = new Map<string, string[]>();
  const settings: Record<string, unknown> = {};
  for (const [name, option] of Object.entries(options)) {
    const texts = flags.get(name) ?? fromVariable(option, env[variableName(name) ?? '']);
    if (texts) given.set(name, texts);
    const { value, invalidText } = parseValue(option, texts);
    settings[name] = value;
    const source = flags.has(name) ? `--${flagName(name)}` : variableName(name);
    if (invalidText !== undefined)
      mistakes.push(`${source} is "${shown(invalidText)}", but must be ${option.accepts}`);
  }
  const invocation = { settings: settings as Settings<Table>, operands, passedThrough, given };
  const isTolerant = Object.entries(options).some(
    ([name, option]) => option.toleratesMistakes && settings[name],
  );
  if (isTolerant) return { ...invocation, mistakes };
  if (mistakes[0]) throw new UsageError(mistakes[0]);
  return invocation;
}

/** Parses an option's texts. If one is invalid, it is returned along with the value to use instead. */
function parseValue(option: Option, texts: string[] = []): { value: unknown; invalidText?: string } {
  const parsed = z.safeParse(option.schema, option.repeatable ? texts : (texts.at(-1) ?? option.default));
  if (parsed.success) return { value: parsed.data };
  const invalidText = texts.at(option.repeatable ? Number(parsed.error.issues[0]?.path[0]) : -1) ?? '';
  const fallback = z.safeParse(option.schema, option.repeatable ? [] : option.default).data;
  // A misspelt --fail-open counts as on, so that the mistake cannot hold the pod.
  return { value: option.toleratesMistakes ? true : fallback, invalidText };
}

/** Records a `UsageError` that was found after parsing. Throws it unless the invocation tolerates mistakes. */
export function tolerateMistake({ mistakes }: { mistakes?: string[] }, error: unknown): undefined {
  if (!mistakes || !(error instanceof UsageError)) throw error;
  mistakes.push(error.message);
}

/** Splits a variable into the texts that flags would have given. An empty variable counts as unset. */
function fromVariable(option: Option, value = ''): string[] | undefined {
  const parts = option.repeatable ? value.split(/[;\n]/) : [value];
  const texts = parts.map((part) => part.trim()).filter(Boolean);
  return texts.length > 0 ? texts : undefined;
}

interface SplitArguments extends Pick<Invocation<Options>, 'operands' | 'passedThrough'> {
  flags: Map<string, string[]>;
  mistakes: string[];
}

/** Sorts the arguments into flags, operands and what follows `--`, and lists the mistakes among them. */
function splitArguments(options: Options, args: string[]): SplitArguments {
  const byFlag = new Map(Object.entries(options).map(([name, option]) => [flagName(name), { name, option }]));
  const config = [...byFlag].map(([flag, { option }]) => [
    flag,
    { type: option.placeholder ? 'string' : 'boolean', ...(option.short && { short: option.short }) },
  ]);
  const { tokens } = parseArgs({ args, options: Object.fromEntries(config), strict: false, tokens: true });
  const flags = new Map<string, string[]>();
  const operands: string[] = [];
  const mistakes: string[] = [];
  for (const token of tokens) {
    if (token.kind === 'option-terminator')
      return { flags, operands, mistakes, passedThrough: args.slice(token.index + 1) };
    if (token.kind === 'positional') {
      operands.push(token.value);
      continue;
    }
    const known = byFlag.get(token.name);
    if (!known) {
      mistakes.push(describeUnknownFlag(token.rawName, [...byFlag.keys()]));
      continue;
    }
    const swallowedFlag = !token.inlineValue && token.value?.startsWith('--');
    if (known.option.placeholder && (token.value === undefined || swallowedFlag)) {
      // Parse again without it, since the flag that it took for its value may be --fail-open.
      const rest = splitArguments(options, args.toSpliced(token.index, 1));
      rest.mistakes.unshift(`${token.rawName} needs a value: ${known.option.accepts}`);
      return rest;
    }
    // kubectl's users write -n=prod as readily as -n prod.
    const value = token.rawName.startsWith('--') ? token.value : token.value?.replace(/^=/, '');
    flags.set(known.name, [...(flags.get(known.name) ?? []), value ?? 'true']);
  }
  return { flags, operands, mistakes, passedThrough: undefined };
}

function describeUnknownFlag(flag: string, known: string[]): string {
  const isKubectlFlag = /^--?(kubeconfig|context|namespace|n|server|token)$/.test(flag);
  if (isKubectlFlag && known.includes('client'))
    return `${flag} is a client's option; give it after --, as in --client kubectl -- ${flag} VALUE`;
  return `unknown option ${shown(flag)}; the options are ${known.map((name) => `--${name}`).join(', ') || '--help'}`;
}
