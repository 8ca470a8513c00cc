const spellings = (value: unknown, words: string): [string, unknown][] =>
  words.split(' ').map((word) => [word, value]);

const WORDS = new Map([
  ['', null],
  ...spellings(null, '~ null Null NULL'),
  ...spellings(true, 'y Y yes Yes YES true True TRUE on On ON'),
  ...spellings(false, 'n N no No NO false False FALSE off Off OFF'),
  ...spellings(Number.NaN, '.nan .NaN .NAN'),
  ...spellings(Number.POSITIVE_INFINITY, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...spellings(Number.NEGATIVE_INFINITY, '-.inf -.Inf -.INF'),
]);

/** Binary, octal and hexadecimal integers. A leading zero alone means octal. */
const WITH_BASE = /^([-+]?)0(b[01]+|o?[0-7]+|x[\da-f]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/**
 * Gives the value that an unquoted word has in Kubernetes' parser, go-yaml v2. That follows no version of YAML
 * exactly: `on` is true and `0400` is octal, but there are no dates and no base-60 numbers.
 */
export function resolvePlain(word: string): unknown {
  if (WORDS.has(word)) return WORDS.get(word);
  const mayBeNumber = /^[-+.\d]/.test(word);
  if (!mayBeNumber) return word;
  // Go also takes a binary number's sign after its prefix, so `0b-11` is `-0b11`.
  const digits = withoutUnderscores(word).replace(/^0b(?<sign>[-+])/, '$<sign>0b');
  const number = parseWithBase(digits) ?? parseDecimal(digits);
  return number ?? word;
}

/** Drops the underscores that Go ignores: all of them in `1_000_`, but only those between digits in `.5_0`. */
function withoutUnderscores(word: string): string {
  return word.startsWith('.') ? word.replace(/(?<=\d)_(?=\d)/g, '') : word.replace(/_/g, '');
}

/** Reads a number such as `12`, `-.5` or `1e3`. Returns undefined for anything else, or if it overflows. */
function parseDecimal(digits: string): number | undefined {
  if (!DECIMAL.test(digits)) return undefined;
  const number = Number(digits);
  return Number.isFinite(number) ? number : undefined;
}

/** Reads an integer such as `0x1f`, `0b11` or `0400`. Undefined for anything else, or if it overflows Go's 64 bits. */
function parseWithBase(digits: string): number | undefined {
  const [, sign, afterZero] = WITH_BASE.exec(digits) ?? [];
  if (!afterZero) return undefined;
  const hasBaseLetter = /^[box]/i.test(afterZero);
  const magnitude = BigInt(hasBaseLetter ? `0${afterZero}` : `0o${afterZero}`);
  const integer = sign === '-' ? -magnitude : magnitude;
  const in64Bits = sign ? BigInt.asIntN(64, integer) : BigInt.asUintN(64, integer);
  return in64Bits === integer ? Number(integer) : undefined;
}

/** Gives the value of a scalar with a tag, as in `!!int "3"`. With a tag that Kubernetes does not know, it is a string. */
export function resolveTagged(tag: string, text: string): unknown {
  // Python writes bytes this way.
  if (tag === '!!binary') return Buffer.from(text, 'base64').toString();
  return /^!!(int|float|bool|null)$/.test(tag) ? resolvePlain(text) : text;
}
