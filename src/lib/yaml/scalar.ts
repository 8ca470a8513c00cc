const spelt = (value: unknown, words: string): [string, unknown][] =>
  words.split(' ').map((word) => [word, value]);

const WORDS = new Map([
  ['', null],
  ...spelt(null, '~ null Null NULL'),
  ...spelt(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...spelt(false, 'n N no No NO false False FALSE off Off OFF'),
  ...spelt(Number.NaN, '.nan .NaN .NAN'),
  ...spelt(Number.POSITIVE_INFINITY, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...spelt(Number.NEGATIVE_INFINITY, '-.inf -.Inf -.INF'),
]);

/** Binary, octal and hexadecimal integers. A leading zero alone means octal. */
const WITH_BASE = /^([-+]?)0(b[01]+|o?[0-7]+|x[\da-f]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/**
 * What an unquoted word means to Kubernetes' parser, go-yaml v2. That follows no version of YAML
 * exactly: `on` is true and `0400` is octal, but there are no dates and no base-60 numbers.
 */
export function resolvePlain(word: string): unknown {
  if (WORDS.has(word)) return WORDS.get(word);
  if (!/^[-+.\d]/.test(word)) return word;
  // Underscores may stand anywhere in a number, but only between digits in one that starts with its point.
  const digits = word
    .replace(word.startsWith('.') ? /(?<=\d)_(?=\d)/g : /_/g, '')
    .replace(/^0b([-+])/, '$10b');
  const number = withBase(digits) ?? (DECIMAL.test(digits) ? Number(digits) : Number.NaN);
  return Number.isFinite(number) ? number : word;
}

/** Reads an integer such as `0x1f`, `0b11` or `0400`. Undefined for anything else, or if it overflows Go's 64 bits. */
function withBase(digits: string): number | undefined {
  const [, sign, rest] = WITH_BASE.exec(digits) ?? [];
  if (!rest) return undefined;
  const integer = BigInt(/^\d/.test(rest) ? `0o${rest}` : `0${rest}`) * (sign === '-' ? -1n : 1n);
  const fitted = sign ? BigInt.asIntN(64, integer) : BigInt.asUintN(64, integer);
  return fitted === integer ? Number(integer) : undefined;
}

/** A scalar with a tag. Kubernetes reads one that it does not know as a string. */
export function resolveTagged(tag: string, text: string): unknown {
  // Python writes bytes this way.
  if (tag === '!!binary') return Buffer.from(text, 'base64').toString();
  return /^!!(int|float|bool|null)$/.test(tag) ? resolvePlain(text) : text;
}
