import { stripVTControlCharacters } from 'node:util';
import type { Environment } from '../../kube/view/view.ts';
import { REDACTED, redact, removerOf, SHORTEST_SECRET } from '../../lib/redact.ts';
import { looksLikePath, shown } from '../../lib/shown.ts';

const SECRET = /secret|token|pass|key|credential|^-[a-z]$/i;

/** The settings that a complaint needs in order to make sense: which profile, which server, which file. */
const PUBLIC =
  /(^|[_-])(path|home|dir|file|shell|term|lang|user|logname|(host|user)?name|namespace|context|cluster|profile|region|zone|project|output|mode|type|host|port|addr|server|url|endpoint|version)$/i;

/** A URL's parameters, or a user with a password, in a setting that is otherwise public. */
const CARRIES_MORE = /[?;]|^[^:/]+:(?!\d+$)[^:/]+$/;

/** A shell's trace under `set -x` shows whatever the script has read, and is never the complaint. */
const TRACE = /^\++(?= )([ =]'[^']*'|.)*\n?/gm;

/** A password after -p, as in `-p hunter2` or `-pHunter2`. */
const AFTER_P = /(?<=\s-p[ =])('[^']*'|"[^"]*"|[^\s/-]\S*)|(?<=\s-p)(?=[a-z]*[A-Z\d])\S+/g;

/**
 * Redacts a plugin's standard error. It may repeat anything that the plugin was given, under any name, so
 * every argument and variable is taken for a secret unless it is known not to be one.
 */
export function quoteComplaint(stderr: string, args: string[], env: Environment): string {
  const given = [
    ...Object.entries(env),
    ...args.map((argument, index) => asSetting(argument, args[index - 1])),
  ];
  const secrets = given.flatMap(([name, value]) => (value && isSecret(name, value) ? formsOf(value) : []));
  const said = stripVTControlCharacters(stderr).replace(TRACE, '');
  return redact(removerOf(secrets)(said)).replace(AFTER_P, REDACTED).trim();
}

/** Lists the forms in which a script may repeat a secret: whole, in base64, or one word of it, such as a key. */
function formsOf(secret: string): string[] {
  const looksLikeKey = (word: string): boolean =>
    word.length >= SHORTEST_SECRET && /[a-z]/i.test(word) && /\d/.test(word);
  const keys = secret.split(/[\s'"]/).filter(looksLikeKey);
  return [secret, Buffer.from(secret).toString('base64'), ...keys];
}

/** Pairs an argument's value with its flag, as in `--key x`, `--key=x` or `-kx`. With no flag, the name is empty. */
function asSetting(argument: string, previous = ''): [name: string, value: string] {
  const followsFlag = /^-[\w-]+$/.test(previous) && !argument.startsWith('-');
  if (followsFlag) return [previous, argument];
  const [, name, value = ''] = NAME_AND_VALUE.exec(argument) ?? LETTER_AND_VALUE.exec(argument) ?? [];
  return name ? [name, value] : ['', argument];
}

const NAME_AND_VALUE = /^([\w-]+)=(.*)/s;
const LETTER_AND_VALUE = /^(-[a-z])(.+)/is;
const SUBCOMMAND_OR_FLAG = /^(--?[a-z-]+|[a-z]{1,12}(-[a-z]{1,12})?)$/;
const BOOLEAN_OR_SMALL_NUMBER = /^(true|false|\d{1,3})$/i;

/** Whether a variable or an argument must be hidden. An argument that follows no flag has an empty `name`. */
function isSecret(name: string, value: string): boolean {
  if (value.startsWith('/') && looksLikePath(value)) return false;
  const hasPublicName = PUBLIC.test(name) && !SECRET.test(name);
  const looksSecret = shown(value) !== value;
  if (hasPublicName) return looksSecret || CARRIES_MORE.test(value);
  if (name === '' && SUBCOMMAND_OR_FLAG.test(value)) return false;
  if (BOOLEAN_OR_SMALL_NUMBER.test(value)) return false;
  return SECRET.test(name) || value.length >= SHORTEST_SECRET;
}
