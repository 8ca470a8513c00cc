/** Takes credentials out of text from outside: the known ones by their value, and the rest by their shape. */

export const REDACTED = '[redacted]';

/** Anything shorter would blank out parts of ordinary words. */
export const SHORTEST_SECRET = 6;

/**
 * Makes a function that removes these exact values, also in the form that a URL or JSON gives them. A short
 * one is removed only where it is a whole word.
 */
export function removerOf(secrets: readonly string[]): (text: string) => string {
  const forms = new Set(secrets.flatMap(piecesOf).flatMap(encodingsOf));
  const longestFirst = [...forms].filter(Boolean).sort((one, other) => other.length - one.length);
  return (text) => longestFirst.reduce(withoutValue, text);
}

/** Lists a secret and the pieces of it that may be echoed alone: a JWT's parts or a key's lines, with and without padding. */
function piecesOf(secret: string): string[] {
  const isJwt = secret.startsWith('eyJ');
  const parts = secret.split(isJwt ? '.' : '\n').filter(isLong);
  return [secret, ...parts].flatMap((piece) => [piece, piece.replace(/=+$/, '')]);
}

function encodingsOf(secret: string): string[] {
  // Going through a Buffer replaces lone surrogates, on which encodeURIComponent throws.
  const inUrl = encodeURIComponent(Buffer.from(secret).toString());
  const inJson = JSON.stringify(secret).slice(1, -1);
  return [secret, inJson, inUrl].map((form) => form.trim());
}

function withoutValue(text: string, secret: string): string {
  return text.replaceAll(secret, (_, at: number) => {
    const neighbours = text.charAt(at - 1) + text.charAt(at + secret.length);
    const isWholeWord = !/\w/.test(neighbours);
    return isLong(secret) || isWholeWord ? REDACTED : secret;
  });
}

function isLong(secret: string): boolean {
  return secret.length >= SHORTEST_SECRET;
}

const PASSWORD = 'pass(?:word|wd|phrase)|[_-](?:pass|pwd)';
const SECRET_NAME = `${PASSWORD}|secret|token|credentials?|signature|cookie|authorization|(?:api|access|private|secret|account)[_-]?key|key[_-]?data`;

/** A value in quotes, which may themselves be escaped, or one that runs to the next space or separator. */
const VALUE = String.raw`\\+"(?:[^\\\n]|\\+[^"\\\n])*(?:\\+")?|"(?:[^"\\\n]|\\.)*"?|'[^'\n]*'?|[^\s"'{[(](?:[^\s"',;&]|[,;&'](?=\S)(?![\w.-]{1,40}[=:]|["',;&]))*`;

/** What stands between a name and its value, also where they are the two fields of an `env` entry. */
const QUOTE = String.raw`\\{0,15}["']?`;
const SEPARATOR = `${QUOTE}(?:[, ]{1,2}${QUOTE}value${QUOTE})? ?(?:=>?|:) *`;

/** What follows a secret's name and is no secret: a switch, a path, a reference, or an earlier redaction. */
const HARMLESS =
  /^(|true|false|null|<?nil>?|\*+|\$[({]?[A-Z_]+[)}]?|\/[a-z\d._-]+(\/[\w.-]+)+:?|(\w+ )?\[redacted\])[)}\].]*$/;

/** After a colon or a space, a sentence may just go on: "cannot read token: permission denied". */
const PROSE =
  /^(([A-Z]?[a-z]{1,14}('[a-z]+)?){1,4}|[A-Z]{1,8}|\d{1,5}|i\/o|(\d+\.){3}[\d:]+|\S+:|(system:|https?:\/\/|-).*)[.)]*$/;

/** Replaces a match with its first group, which says what the secret is, and a placeholder for the rest. */
const keepHead = (_match: string, head: string): string => head + REDACTED;

/**
 * Each shape, with what stands in for it. Every pattern takes time in proportion to the text, which may be
 * a whole reply or log.
 */
const SHAPES: [RegExp, (match: string, ...groups: string[]) => string][] = [
  [/-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*?(-----END [A-Z ]{0,40}-----|$)/g, () => REDACTED],
  // JSON in base64, as in a JWT, and the tokens that carry their issuer's mark.
  [
    /\b(eyJ|sha256~|k8s-aws-v1\.|ya29\.|hv[sb]\.|gh[pousr]_|github_pat_|glpat-|dop_v1_|xox[abp]-)[\w-]{10,}(\.[\w-]+)*/g,
    () => REDACTED,
  ],
  // A bootstrap token. An Event's name has the same form, but ends in its time.
  [/(?<![\w.-])(?=[a-z.]{0,22}\d)[a-z\d]{6}\.(?!1[6-9][\da-f]{14})[a-z\d]{16}(?![\w-])/g, () => REDACTED],
  // A token that is sent as a WebSocket subprotocol.
  [/(\.bearer\.authorization\.k8s\.io\.)[\w-]+/g, keepHead],
  // The login in `https://user:password@host`. The password may hold a slash, but digits and then a slash are a port.
  [/(?<=\/\/)([^\s/:"]{0,256}:(?!\d*\/)[^\s"]{1,512}|[^\s/"]{1,512})@(?!sha256:)/g, () => ''],
  // The password in a MySQL address, `user:password@tcp(host)`.
  [/:[^\s:]{1,256}(?=@tcp\()/g, () => `:${REDACTED}`],
  // A header such as `Authorization: Bearer abc`.
  [/(authorization\W{1,8}(?:bearer|basic|token|apikey|negotiate|ntlm)\s+)[^\s"'\\,;[\]]+/gi, keepHead],
  // `Bearer abc` by itself, but not prose such as "bearer token".
  [
    /\b(bearer +)(?!(?:tokens?|auth[a-z]*|header|scheme|prefix|realm|error|credentials?|[a-z]{1,3})(?![\w-]))[\w.~+/=:-]{4,}/gi,
    keepHead,
  ],
  // `Basic dXNlcjpwdw==`, if it decodes to a user and a password.
  [/\b(basic +)([a-z\d+/]{4,}=*)/gi, (match, head, login) => (isBasicLogin(login) ? head + REDACTED : match)],
  // A named value, as in `DB_PASSWORD=abc`. For speed, it finds the name's end first and then looks back for the rest.
  [
    new RegExp(
      String.raw`(${SECRET_NAME})(?=${SEPARATOR})(?<=([a-z] )?(?<![\w./-]|container )([\w.-]{0,80}))(${SEPARATOR})(${VALUE})`,
      'gi',
    ),
    (_, endOfName, wordBefore, name, separator, value) =>
      endOfName + separator + shownValue(value, name, separator, wordBefore),
  ],
  // A flag, on a command line or in a list of arguments.
  [
    new RegExp(String.raw`(?<![\w-])(--?[\w-]{0,64}?(?:${SECRET_NAME}))( +|\\*["'], ?)(${VALUE})`, 'gi'),
    (_, flag, separator, value) => flag + separator + shownValue(value, flag, separator),
  ],
  // A random word after such a name is the secret, unless it is a Secret's name or part of a user's or a role's.
  [
    new RegExp(
      String.raw`((?:${SECRET_NAME}|\b(?:pass|pwd|auth|sig))(?:[_\d]\w{0,20})?(?<!\bsecret|\b(?:system|kubereach):[a-z\d:.-]{0,330}(?=:))(?: is)?[\s:="'\\<>([]{1,8})([\w+/.-]{12,}=*)`,
      'gi',
    ),
    (match, head, word) => (looksGenerated(word) ? head + REDACTED : match),
  ],
  // The password after -p, for login, mysql and sshpass only. Elsewhere, -p is a port, a patch or a parent folder.
  [new RegExp(String.raw`( -p ?)(?<=\b(?:login|mysql[a-z]*|sshpass)\b.{0,200})(?:${VALUE})`, 'g'), keepHead],
  // The password in `curl -u user:password`.
  [/( (?:-u|--user)[ =]["']?[^\s:]{1,64}:)(?<=\bcurl\b.{0,300})[^\s"']+/g, keepHead],
  // A key's own lines, or a whole file in base64. A signing key's id, which is public, is shorter.
  [/[\w+/-]{48,}=*/g, (run) => (looksRandom(run) ? REDACTED : run)],
];

/** Removes what has a credential's shape, and leaves the words around it. */
export function redact(text: string): string {
  return SHAPES.reduce((rest, [shape, standIn]) => rest.replace(shape, standIn), text);
}

/** Redacts the value after a secret's name, unless it is plainly no secret. */
function shownValue(written: string, name: string, separator: string, wordBefore?: string): string {
  const { quote, value } = unquote(written);
  // Controllers log which Secret they are working on, as in `secret=prod/db-login`.
  const namesSecretObject = /^secret$/i.test(name) && /^[a-z\d-]+\/[a-z\d.-]+$/.test(value);
  if (HARMLESS.test(value) || namesSecretObject) return written;
  const isAssigned = quote !== '' || /["'=]/.test(separator);
  if (!isAssigned && continuesText(value, name, separator, wordBefore)) return written;
  return quote + REDACTED + quote;
}

/** Takes the quotes off a value. They may be escaped, as in `\"abc\"`, and the closing one may be missing. */
function unquote(written: string): { quote: string; value: string } {
  const quote = /^\\*["']/.exec(written)?.[0] ?? '';
  const end = written.endsWith(quote) ? written.length - quote.length : written.length;
  return { quote, value: written.slice(quote.length, end) };
}

/** Whether what follows a secret's name, with no quotes or equals sign, only continues a longer name or a sentence. */
function continuesText(value: string, name: string, separator: string, wordBefore?: string): boolean {
  // A bare colon is part of a name, as in `vault-token:default`, except after a capitalised one, as in `Token:abc`.
  if (separator === ':') return !/^[A-Z]/.test(name);
  // A password may be an ordinary word, so what follows `password: ` is never taken for prose.
  const isPassword = separator !== ' ' && new RegExp(`(${PASSWORD})$`, 'i').test(name);
  if (isPassword) return false;
  // Within a sentence, a word may have a hyphen, as in "invalid token: non-empty".
  const word = wordBefore ? value.replace(/(?<=[a-z])-/, '') : value;
  return PROSE.test(word);
}

function looksGenerated(word: string): boolean {
  return /\d/.test(word) && hasGibberish(word) && !HARMLESS.test(word);
}

/** Whether a text looks like base64, which changes case far more often than words, names and paths do. */
export function looksRandom(text: string): boolean {
  const hasManyCapitals = countMatches(text, /[A-Z]/g) >= text.length / 4;
  const changesCaseOften = countMatches(text, /[a-z\d][A-Z]/g) >= text.length / 12;
  return hasManyCapitals && changesCaseOften && /[a-z]/.test(text);
}

/** Whether a text has a long run that no word or number would have, such as `a8f3k2m9x1q7`. */
export function hasGibberish(text: string): boolean {
  const longRuns = text.match(/[a-z\d+]{12,}/gi) ?? [];
  const mixesLettersAndDigits = (run: string): boolean => countMatches(run, /[a-z]\d|\d[a-z]/gi) >= 4;
  return longRuns.some((run) => looksRandom(run) || mixesLettersAndDigits(run));
}

function countMatches(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}

/** Whether base64 decodes to `user:password` in printable ASCII. */
function isBasicLogin(base64: string): boolean {
  return /^[ -~]*:[ -~]*$/.test(Buffer.from(base64, 'base64').toString('latin1'));
}
