import { firstSet, type Variable } from '../proxy.ts';
import type { ClientInput } from '../target.ts';

/** Reads a system property from the command line, or else its variable: NO_PROXY for `no.proxy`. */
export function setting({ args, view }: ClientInput, property: string): Variable | undefined {
  const prefix = `-D${property}=`;
  const value = args.findLast((argument) => argument.startsWith(prefix))?.slice(prefix.length);
  if (value) return { name: `-D${property}`, value };
  return firstSet(view.env, property.toUpperCase().replace(/[.-]/g, '_'));
}

export function isOn(input: ClientInput, property: string, fallback: boolean): boolean {
  const given = setting(input, property);
  return given ? given.value.toLowerCase() === 'true' : fallback;
}
