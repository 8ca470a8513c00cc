import { redact } from './redact.ts';

/** Control characters, and the invisible ones that reorder or hide text. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

export function unicodeEscape(character: string): string {
  return `\\u${character.codePointAt(0)?.toString(16).padStart(4, '0')}`;
}

/** Makes text from outside safe for one line of a terminal, a log or a page, with no credential left in it. */
export function printable(outside: string, maxLength = 600): string {
  const text = redact(outside);
  const line = text
    .slice(0, maxLength + 1)
    .replace(/\s*\n\s*/g, ' ')
    .replace(UNPRINTABLE, unicodeEscape);
  // Joining lines shortens the text and escaping lengthens it, so both forms are measured.
  const isTooLong = text.length > maxLength || line.length > maxLength;
  return isTooLong ? `${line.slice(0, maxLength - 1)}…` : line;
}

/** Quotes a value, where needed, so that a shell reads it as one word and runs nothing in it. */
export function shellWord(value: string): string {
  const needsNoQuotes = /^[\w@%+=:,./-]+$/.test(value);
  if (needsNoQuotes) return value;
  // A shell has no escapes inside single quotes, so `it's` is written as 'it'\''s'.
  const escaped = printable(value, 4096).replaceAll("'", `'\\''`);
  return `'${escaped}'`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
