import { DENIAL } from './denials.ts';
import { DIALLED } from './peer.ts';

/** A line of evidence has room for this much, after saying where it is from. */
const LONGEST = 500;

export const GAP = ' … ';

/** What else helps a person to place an error. */
const CONTEXT = [
  /[Ff]ailed to (list|watch) \*\w{1,20}\.\w{1,63}|error retrieving resource lock|Unable to connect to the server/,
  /Error from server( \([A-Za-z]{1,30}\))?/,
  /\b[A-Z][A-Za-z]{1,60}(Exception|Error)\b/,
  /\/(api\/v1|apis\/[a-z\d.-]{1,253}\/v\d\w{0,9})(\/namespaces\/[a-z\d-]{1,63})?\/[a-z]{1,63}/,
  /x509: [a-z ]{1,80}/,
  /valid for ([\w.*:-]{1,253}, ){1,20}not [\w.:-]{1,253}/,
  / is forbidden(?<=([a-z][a-z\d.]{0,253}( "[\w.:-]{1,253}")?) is forbidden)/,
  /(requested: |used: |limited: )([a-z./-]{1,80}=\w{1,20},? ?){1,20}/g,
  DENIAL,
  ...DIALLED,
];

/**
 * The parts of an error that these patterns take or capture, with an ellipsis for what lies between.
 * The rest is never quoted: it may hold a secret of any shape.
 */
export function quoteOf(text: string, patterns: RegExp[]): string {
  const spans = [...patterns, ...CONTEXT].flatMap((pattern) => {
    if (text.search(pattern) < 0) return [];
    const all = text.matchAll(new RegExp(pattern, pattern.ignoreCase ? 'dgi' : 'dg'));
    const [...found] = pattern.global ? all : [all.next().value];
    return found.flatMap((match) => [...(match?.indices ?? [])]).filter((span) => span !== undefined);
  });
  const parts: [number, number][] = [];
  for (const [from, to] of spans.sort(([a], [b]) => a - b)) {
    const last = parts.at(-1);
    if (last && (from <= last[1] || /^\W{1,4}$/.test(text.slice(last[1], from))))
      last[1] = Math.max(last[1], to);
    else parts.push([from, to]);
  }
  const words = parts.map(([from, to]) => text.slice(from, to).replace(/^[^\w/([]+|[ :,]+$/g, ''));
  return [...new Set(words)].filter(Boolean).join(GAP).slice(0, LONGEST);
}
