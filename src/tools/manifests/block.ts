import { unicodeEscape } from '../../lib/printable.ts';

/** Strings that no version of YAML could take for anything else. All others are quoted. */
const PLAIN =
  /^(?!(y|n|yes|no|on|off|true|false|null|e[+-]?\d+)$)([a-z/]|--[a-z]|\d+(m|Mi)$)[\w./=@-]*(:[\w./@-]+)*$/i;

/** Writes a list or mapping that is not empty as lines of block-style YAML, indented to `column`. */
export function asBlock(value: object, column: number): string {
  const lines = Object.entries(value).map(([key, inner]) => {
    const nested = isFilled(inner) ? asBlock(inner, column + 2) : undefined;
    if (Array.isArray(value)) return `- ${nested?.trimStart() ?? `${asWord(inner)}\n`}`;
    return `${asWord(key)}:${nested ? `\n${nested}` : ` ${asWord(inner)}\n`}`;
  });
  return lines.map((line) => ' '.repeat(column) + line).join('');
}

export function isFilled(value: unknown): value is object {
  return typeof value === 'object' && value !== null && Object.keys(value).length > 0;
}

function asWord(value: unknown): string {
  return typeof value === 'string' && PLAIN.test(value) ? value : asFlow(value);
}

/** A value as JSON that is also YAML, which refuses some characters that JSON leaves, or takes them for line breaks. */
export function asFlow(value: unknown, indent = 0): string {
  const json = JSON.stringify(value, null, indent);
  return json.replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, unicodeEscape);
}
