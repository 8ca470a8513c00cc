const MARKER_OR_COMMENT = /^(---|\.\.\.)(\s|$)|^ *#/;

/** The start of a block line, up to its value: dashes, a key, and any anchor or tag. */
const LEAD = /( *(?:- +)*)((?:"[^"\n]*"|'[^'\n]*'|[^\s"'[{#][^\n]*?):(?:[ \t]+|(?=\r?\n|$)))?(?:[&!]\S* +)*/y;

/**
 * Kubernetes' parser lets a quoted string or a bracketed list go on at any indentation, and Helm
 * charts lean on that. This indents such lines as the standard wants, which changes no value and
 * no line number.
 */
export function toStandardYaml(text: string): string {
  const parts: string[] = [];
  // The column of the key or dash that the current value belongs to, which may be on an earlier line.
  let column = -1;
  // Lines deeper than this continue a block or plain scalar, and are not to be read as YAML.
  let scalarColumn = Number.POSITIVE_INFINITY;
  for (let at = 0; at < text.length; ) {
    let end = lineEnd(text, at);
    let piece = text.slice(at, end);
    const indent = piece.search(/\S/);
    if (indent >= 0 && indent <= scalarColumn && !MARKER_OR_COMMENT.test(piece)) {
      LEAD.lastIndex = at;
      const [lead = '', dashes = '', key] = LEAD.exec(text) ?? [];
      if (key) column = dashes.length;
      else column = dashes.includes('-') ? dashes.lastIndexOf('-') : Math.min(column, indent);
      const start = at + lead.length;
      const opensFlow = /["'[{]/.test(text.charAt(start));
      const flow = opensFlow ? scanFlow(text, start) : undefined;
      // An unclosed quote or bracket is left for the parser to report.
      if (opensFlow && !flow) return parts.join('') + text.slice(at);
      const opensScalar = !opensFlow && /[^\s#&]/.test(text.charAt(start));
      scalarColumn = opensScalar ? column : Number.POSITIVE_INFINITY;
      // A block scalar's `|` may stand on a line of its own, no deeper than its key.
      if (/^ *[|>]/.test(piece)) piece = ` ${piece}`;
      if (flow) {
        end = lineEnd(text, flow.end);
        const indented = flow.text.replace(/\n(?=.*\S)/g, `\n${' '.repeat(column + 1)}`);
        // The standard wants spaces, not tabs, before the value, and a space before a comment after it.
        piece = lead.trimEnd().padEnd(lead.length) + indented + text.slice(flow.end, end).replace(/^#/, ' #');
      }
    }
    parts.push(piece);
    at = end;
  }
  return parts.join('');
}

/**
 * Gives the place in the original of offsets in its standard form, which are asked for in order. That
 * form only adds characters, drops backslashes and turns tabs to spaces, so the two can be walked side by side.
 */
export function originalOffsets(standard: string, original: string): (offset: number) => number {
  let inStandard = 0;
  let inOriginal = 0;
  return (offset) => {
    for (; inStandard < offset; inStandard++) {
      const pair = standard.charAt(inStandard) + original.charAt(inOriginal);
      if (pair === "'\\") inOriginal += 2;
      else if (pair[0] === pair[1] || pair === ' \t') inOriginal++;
    }
    return inOriginal;
  };
}

/** A comment, a word, or one character. A document marker ends the search. */
const UNQUOTED = /(?!\n---\s)(\s#[^\n]*|[^\s[\]{},:]+|.)/sy;

/** Reads one quoted string or bracketed collection, and gives its standard form and its end. Undefined if it never closes. */
function scanFlow(text: string, start: number): { text: string; end: number } | undefined {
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

/** Kubernetes also takes tabs between words, a lone dash as in `[-f, -]`, and `\'` in double quotes. */
function standardToken(token: string, following: string): string {
  if (token.startsWith('\t')) return ` ${token.slice(1)}`;
  if (token === '-' && /[,\]}]/.test(following)) return '"-"';
  return token.startsWith('"') ? token.replace(/\\./gs, (pair) => (pair === "\\'" ? "'" : pair)) : token;
}

/** Reads the quoted string, comment, word or single character at an offset. Undefined at an unclosed quote or a `---`. */
function nextToken(text: string, at: number): string | undefined {
  const quote = text[at];
  if (quote !== '"' && quote !== "'") {
    UNQUOTED.lastIndex = at;
    return UNQUOTED.exec(text)?.[0];
  }
  for (let end = at + 1; end < text.length; end++) {
    const escaped = quote === '"' ? text[end] === '\\' : text.startsWith("''", end);
    if (escaped) end++;
    else if (text[end] === quote) return text.slice(at, end + 1);
  }
  return undefined;
}

export function lineEnd(text: string, at: number): number {
  return text.indexOf('\n', at) + 1 || text.length;
}
