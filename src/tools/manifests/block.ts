import { unicodeEscape } from '../../lib/printable.ts';

/** Strings that no version of YAML could take for anything else. All others are quoted. */
const PLAIN =
  /^(?!(y|n|yes|no|on|off|true|false|null|e[+-]?\d+)$)([a-z/]|--[a-z]|\d+(m|Mi)$)[\w./=@-]*(:[\w./@-]+)*$/i;

/** Writes a list or mapping that is not empty as lines of block-style YAML, indented to `column`. */
export function asBlock(value: object, column: number): string {
  const entries = Array.isArray(value)
    ? value.map((item) => asListItem(item, column))
    : Object.entries(value).map(([key, inner]) => asMappingEntry(key, inner, column));
  return entries.map((entry) => ' '.repeat(column) + entry).join('');
}

/** Writes `- item`. A nested list or mapping starts on the dash's own line. */
function asListItem(item: unknown, column: number): string {
  if (isFilled(item)) return `- ${asBlock(item, column + 2).trimStart()}`;
  return `- ${asWord(item)}\n`;
}

/** Writes `key: value`. A nested list or mapping starts on the next line. */
function asMappingEntry(key: string, value: unknown, column: number): string {
  if (isFilled(value)) return `${asWord(key)}:\n${asBlock(value, column + 2)}`;
  return `${asWord(key)}: ${asWord(value)}\n`;
}

/** Whether a value is a list or a mapping that is not empty. */
export function isFilled(value: unknown): value is object {
  return typeof value === 'object' && value !== null && Object.keys(value).length > 0;
}

function asWord(value: unknown): string {
  return typeof value === 'string' && PLAIN.test(value) ? value : asFlow(value);
}

/** Writes a value as JSON that is also valid YAML. It escapes the characters that YAML refuses or takes for line breaks. */
export function asFlow(value: unknown, indent = 0): string {
  const json = JSON.stringify(value, null, indent);
  return json.replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape);
}
