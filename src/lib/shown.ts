import { hasGibberish, looksRandom, REDACTED, redact } from './redact.ts';

// A value that fails to parse or to open is often a secret in the wrong place. So it is shown only if it
// looks like what it should have been.

/** A UUID may be a token, and its parts are too short to be recognised as random. */
const UUID = /^[\da-f-]{36}\s*$/i;

/** Text that looks random but is not secret: a cloud's hostname, or an image's digest. */
const GENERATED = /[\w-]+(\.[a-z\d-]+)+\.[a-z]{2,8}\b|@sha256:\w+/g;

/** Returns a name, number, duration, rule or address for use in a message, or a placeholder if it may be a secret. */
export function shown(value: string): string {
  const isOneShortLine = /^[^\n\r]{0,200}[\n\r]*$/.test(value);
  const isJson = /^\s*\{\s*"/.test(value);
  if (!isOneShortLine || isJson || UUID.test(value)) return REDACTED;
  if (hasGibberish(value.replace(GENERATED, '')) || hasCredential(value)) return REDACTED;
  return value;
}

function hasCredential(value: string): boolean {
  return redact(value) !== value;
}

/** A relative path may resemble a password, so it needs one of these. */
const SIGNS_OF_A_PATH = [
  // An extension.
  /\.([a-z]{2,10}|p12|j2)\W*$/,
  // A short name in lower case, or any folder whose name is made of words.
  /^\W*[a-z_.-]{0,16}\W*(\/|$)/,
  /^([A-Z]?[a-z\d]+)([_.-][a-z\d]+)*\/[A-Z]?[a-z\d_.-]+(\/|$)/,
  // A word that such files are named for.
  /kube|k[38]s|config|cluster|manifest|rbac/i,
];

/** Whether a value looks like a file's path, and not like a secret that was given in its place. */
export function looksLikePath(value: string): boolean {
  const isOneLine = /^[^\n\r]{0,1024}[\n\r]*$/.test(value);
  if (!isOneLine || hasCredential(value)) return false;
  // A path that starts with /, ./, ../, ~, $ or C:\ may have generated folders, so only pure base64 is doubted.
  const startsLikePath = /^(\.{0,2}\/|~|\$|[A-Z]:\\)/.test(value);
  if (startsLikePath) return !isRandomBase64(value);
  const isSafeToShow = shown(value) === value;
  return isSafeToShow && SIGNS_OF_A_PATH.some((sign) => sign.test(value));
}

function isRandomBase64(value: string): boolean {
  return /^[a-z\d+/]{24,}=*$/i.test(value) && looksRandom(value);
}

/** Returns a path for use in a message, or a placeholder if it may be a secret. */
export function shownPath(value: string): string {
  return looksLikePath(value) ? value : REDACTED;
}
