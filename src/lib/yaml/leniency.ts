const MARKER_OR_COMMENT = /^(---|\.\.\.)(\s|$)|^ *#/;

/** The start of a block line, up to its value: dashes, a key, and any anchor or tag. */
const LEAD = /( *(?:- +)*)((?:"[^"\n]*"|'[^'\n]*'|[^\s"'[{#][^\n]*?):(?:[ \t]+|(?=\r?\n|$)))?(?:[&!]\S* +)*/y;

/** The first character of a value in quotes or brackets, and that of a plain or block scalar. */
const OPENS_FLOW = /["'[{]/;
const OPENS_UNQUOTED_SCALAR = /[^\s#&"'[{]/;

/** A stretch of text in its standard form, and the offset at which it ends in the original. */
interface Rewritten {
  text: string;
  end: number;
}

/** What stands on a line before its value. In `  - name: web`, `dashes` is `  - ` and `key` is `name: `. */
interface Lead {
  text: string;
  dashes: string;
  key: string | undefined;
}

/**
 * Rewrites YAML that only Kubernetes accepts as standard YAML, with the same values and line numbers. Kubernetes
 * lets a quoted string or a bracketed list continue at any indentation, and Helm charts rely on that.
 */
export function toStandardYaml(text: string): string {
  const parts: string[] = [];
  // The column of the key or dash that the current value belongs to, which may be on an earlier line.
  let ownerColumn = -1;
  let isInUnquotedScalar = false;
  let at = 0;
  while (at < text.length) {
    const line = text.slice(at, lineEnd(text, at));
    const indent = line.search(/\S/);
    const isBlank = indent < 0;
    const continuesScalar = isInUnquotedScalar && indent > ownerColumn;
    if (isBlank || continuesScalar || MARKER_OR_COMMENT.test(line)) {
      parts.push(line);
      at += line.length;
      continue;
    }

    const lead = readLead(text, at);
    ownerColumn = columnOfKeyOrDash(lead) ?? Math.min(ownerColumn, indent);
    const firstOfValue = text.charAt(at + lead.text.length);
    isInUnquotedScalar = OPENS_UNQUOTED_SCALAR.test(firstOfValue);
    if (!OPENS_FLOW.test(firstOfValue)) {
      parts.push(indentLoneBlockHeader(line));
      at += line.length;
      continue;
    }

    const rewritten = rewriteFlowLines(text, at, lead, ownerColumn + 1);
    // An unclosed quote or bracket is left for the parser to report.
    if (!rewritten) break;
    parts.push(rewritten.text);
    at = rewritten.end;
  }
  return parts.join('') + text.slice(at);
}

function readLead(text: string, lineStart: number): Lead {
  LEAD.lastIndex = lineStart;
  const [whole = '', dashes = '', key] = LEAD.exec(text) ?? [];
  return { text: whole, dashes, key };
}

/** Gives the column of a line's key, or else of its last dash. Returns undefined if the line has neither. */
function columnOfKeyOrDash({ dashes, key }: Lead): number | undefined {
  if (key) return dashes.length;
  return dashes.includes('-') ? dashes.lastIndexOf('-') : undefined;
}

/** Indents a line that starts with a block scalar's `|` or `>`, because the standard wants it deeper than its key. */
function indentLoneBlockHeader(line: string): string {
  return /^ *[|>]/.test(line) ? ` ${line}` : line;
}

/**
 * Rewrites the lines that a quoted or bracketed value spans, and adds `indent` spaces to each but the first.
 * Returns undefined if the value never closes.
 */
function rewriteFlowLines(
  text: string,
  lineStart: number,
  lead: Lead,
  indent: number,
): Rewritten | undefined {
  const flow = scanFlow(text, lineStart + lead.text.length);
  if (!flow) return undefined;
  const end = lineEnd(text, flow.end);
  // The standard wants spaces, not tabs, before the value, and a space before a comment after it.
  const before = lead.text.trimEnd().padEnd(lead.text.length);
  const value = flow.text.replace(/\n(?=.*\S)/g, `\n${' '.repeat(indent)}`);
  const after = text.slice(flow.end, end).replace(/^#/, ' #');
  return { text: before + value + after, end };
}

/**
 * Makes a function that turns an offset in the standard form into the offset in the original. Offsets must not
 * decrease, because the two texts are walked side by side, once.
 */
export function originalOffsets(standard: string, original: string): (offset: number) => number {
  let inStandard = 0;
  let inOriginal = 0;
  return (offset) => {
    for (; inStandard < offset; inStandard++)
      inOriginal += originalLength(standard.charAt(inStandard), original.charAt(inOriginal));
    return inOriginal;
  };
}

/** Counts the characters of the original that one character of the standard form stands for. It is 0 for an added one. */
function originalLength(standard: string, original: string): number {
  const lostItsBackslash = standard === "'" && original === '\\';
  if (lostItsBackslash) return 2;
  const wasTab = standard === ' ' && original === '\t';
  return standard === original || wasTab ? 1 : 0;
}

/** A comment, a word, or one character. A document marker ends the search. */
const UNQUOTED = /(?!\n---\s)(\s#[^\n]*|[^\s[\]{},:]+|.)/sy;

/** Reads one quoted string or bracketed collection, and gives its standard form and its end. Undefined if it never closes. */
function scanFlow(text: string, start: number): Rewritten | undefined {
  const tokens: string[] = [];
  let depth = 0;
  for (let at = start; at < text.length; ) {
    const token = nextToken(text, at);
    if (!token) return undefined;
    at += token.length;
    tokens.push(standardToken(token, text[at] ?? ''));
    if (token === '[' || token === '{') depth++;
    if (token === ']' || token === '}') depth--;
    if (depth === 0) return { text: tokens.join(''), end: at };
  }
  return undefined;
}

/** Rewrites the tokens that only Kubernetes accepts: a tab between words, a lone dash as in `[-f, -]`, and `"it\'s"`. */
function standardToken(token: string, following: string): string {
  if (token.startsWith('\t')) return ` ${token.slice(1)}`;
  if (token === '-' && /[,\]}]/.test(following)) return '"-"';
  if (token.startsWith('"')) return token.replace(/\\./gs, (escaped) => (escaped === "\\'" ? "'" : escaped));
  return token;
}

/** Reads the quoted string, comment, word or single character at an offset. Undefined at an unclosed quote or a `---`. */
function nextToken(text: string, at: number): string | undefined {
  if (text[at] === '"' || text[at] === "'") return quotedStringAt(text, at);
  UNQUOTED.lastIndex = at;
  return UNQUOTED.exec(text)?.[0];
}

/** Reads the string that opens at `start`, with its quotes. Returns undefined if it never closes. */
function quotedStringAt(text: string, start: number): string | undefined {
  const quote = text[start];
  const escapeMark = quote === '"' ? '\\' : "''";
  for (let at = start + 1; at < text.length; at++) {
    // An escape is two characters long, as in \" or ''.
    if (text.startsWith(escapeMark, at)) at++;
    else if (text[at] === quote) return text.slice(start, at + 1);
  }
  return undefined;
}

/** Finds the offset just past the next line break, or the end of the text if there is none. */
export function lineEnd(text: string, at: number): number {
  const lineBreak = text.indexOf('\n', at);
  return lineBreak < 0 ? text.length : lineBreak + 1;
}
