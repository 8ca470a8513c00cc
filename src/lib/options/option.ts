import * as z from 'zod/mini';
import { DAY, parseDuration } from '../time.ts';

/** One setting: its flag, its variable, its line of help and how its value is parsed. */
export interface Option<Value = unknown> {
  help: string;
  /** The word for the value in help. A switch has none. */
  placeholder?: string;
  short?: string;
  default?: string;
  repeatable?: boolean;
  /** While this switch is on or misspelt, a wrong setting is recorded and left at its default, instead of being an error. */
  toleratesMistakes?: boolean;
  /** The accepted form, for errors. */
  accepts: string;
  schema: z.ZodMiniType<Value>;
}

export type Options = Record<string, Option>;

export type Settings<Table extends Options> = {
  [Name in keyof Table]: Table[Name] extends Option<infer Value> ? Value : never;
};

/** Turns `requestTimeout` into `request-timeout`. */
export function flagName(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

/** Turns `requestTimeout` into `KUBEREACH_REQUEST_TIMEOUT`. */
export function variableName(name: string): string | undefined {
  // --port has no variable, because Kubernetes sets KUBEREACH_PORT itself wherever a Service is named kubereach.
  if (name === 'port') return undefined;
  return `KUBEREACH_${flagName(name).replaceAll('-', '_').toUpperCase()}`;
}

/** Makes a schema from a parser that returns undefined for invalid text. */
export function readWith<Value>(read: (text: string) => Value | undefined): z.ZodMiniType<Value> {
  const reading = z.pipe(z.string(), z.transform(read));
  const schema: z.ZodMiniType = reading.check(z.refine((value) => value !== undefined));
  // The check rules out undefined, but zod's types do not show that.
  return schema as z.ZodMiniType<Value>;
}

export function withDefault<Value>(fallback: string, option: Option<Value>): Option<Value> {
  return { ...option, default: fallback };
}

export function optional<Value>(option: Option<Value>): Option<Value | undefined> {
  return { ...option, schema: z.optional(option.schema) };
}

export function repeatable<Value>(option: Option<Value>): Option<Value[]> {
  return { ...option, repeatable: true, schema: z.array(option.schema) };
}

export function text(placeholder: string, help: string): Option<string> {
  return { help, placeholder, accepts: `a ${placeholder}`, schema: z.string().check(z.minLength(1)) };
}

export function choice<const Word extends string>(words: readonly Word[], help: string): Option<Word> {
  const placeholder = words.length > 3 ? 'NAME' : words.join('|');
  return { help, placeholder, accepts: `one of ${words.join(', ')}`, schema: z.enum(words) };
}

export function toggle(help: string): Option<boolean> {
  return { help, default: 'false', accepts: 'true or false', schema: z.stringbool() };
}

export function count(help: string, most: number): Option<number> {
  const read = (digits: string): number | undefined =>
    /^\d+$/.test(digits) && Number(digits) >= 1 && Number(digits) <= most ? Number(digits) : undefined;
  return { help, placeholder: 'N', accepts: `a whole number from 1 to ${most}`, schema: readWith(read) };
}

/** An option that takes a Go duration of up to a day, and gives milliseconds. With `zero`, it accepts 0 too. */
export function duration(help: string, { zero = false } = {}): Option<number> {
  const read = (terms: string): number | undefined => {
    const milliseconds = parseDuration(terms);
    if (milliseconds === undefined || milliseconds > DAY) return undefined;
    if (milliseconds === 0 && !zero) return undefined;
    return milliseconds;
  };
  const accepts = `a duration ${zero ? 'from' : 'above'} 0 and up to 24h, such as 500ms, 1m30s or 10 (seconds)`;
  return { help, placeholder: 'DURATION', accepts, schema: readWith(read) };
}
