/** As the kubelet leads each line. */
export const STAMP = /^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)) /;
const COLOUR = /(\p{Cc}|\\{1,8}(u001b|x1b))\[[\d;]{0,20}m/gu;

/** Lines that carry on any error: a stack's frames, a cause, or the parts of a reply. */
const CONTINUATION =
  /^(\s|[│╵})\]]|---|\{(APIGroups|NonResourceURLs):|Caused by|During handling of|The above exception|(Reason|Message|Body|Headers|HTTP response \w{1,10}):)/;

/** A line that leaves its error to the next one. wget names the address on one line, and what went wrong on the next. */
const UNFINISHED = [':', '... connected.', 'Reason: SSLError'];

/** The marks of an access log: a request line, or the Common Log Format. urllib3 prints its own request line after the server. */
const ACCESS = / HTTP\/[\d.]{1,3}\\{0,7}"|[A-Z]{3} \/\S{0,200} HTTP\/\d| - \S{1,64} \[\d\d\/\w{3}\/\d{4}/;
const URLLIB3_REQUEST = /^[^"]{0,200}https:\/\/[^ /]{1,260} "[A-Z]{3,7} \//;

/** A field of a request that a program served. With a space in it, it is no address, and may pose as an error. */
const REQUEST_FIELD =
  /(?:(?:agent|\bua|referr?er|ur[il]|path|query|host|cookie|\bx-[\w-]{1,40})[\\"']{0,9} ?[:=] ?\[?|\b(?:GET|HEAD|POST|PUT) {1,6})(\\{0,7}["'])(.*?)(?:(?<!\\)\1|$)|\b(?:User-Agent|Referer): .*/gis;

/** White space, either plain or escaped as in `\n`. */
const WHITE_SPACE = /\s|\\[nrtu]/;

/** Python ends a traceback with the exception at the margin. The frame above is indented, with no `at` as in Java. */
const PYTHON_FRAME = /^ {2,}(?!at | )/;
const PYTHON_EXCEPTION = /^(\w+\.[\w.]+|\w*(Error|Exception))(: |$)/;
/** Python puts one of these lines between the tracebacks of chained exceptions. */
const PYTHON_CHAIN = /^(During handling of|The above exception)/;

/** Ruby starts each cause at the margin, as in `app.rb:12:in 'get'`, below the frames of the one before. */
const RUBY_FRAME = /^\tfrom /;
const RUBY_CAUSE = /^\S{1,400}:in [`']/;

/**
 * Removes what a line says about a request that the workload served, since a visitor could forge an error there.
 * A line of an access log goes entirely. Elsewhere a request's field goes if its value has white space in it.
 */
function withoutVisitors(line: string): string {
  const isAccessLog = ACCESS.test(line) && !URLLIB3_REQUEST.test(line);
  if (isAccessLog) return '';
  return line.replace(REQUEST_FIELD, (field, _quote, value) => (mayBeForged(field, value) ? '' : field));
}

/** Whether a match of REQUEST_FIELD could hold a forged error. `value` is the part between its quotes. */
function mayBeForged(field: string, value: string | undefined): boolean {
  // Go's client writes its own request with one capital, as in `Get "https://…"`.
  const isOwnRequest = /^(Get|Post|Put) \W{1,8}https:/.test(field);
  if (isOwnRequest) return false;
  // A header such as `User-Agent: …` has no quotes, so it could hold anything.
  if (value === undefined) return true;
  return WHITE_SPACE.test(value);
}

/** Whether a line belongs to the same entry as the line above it. */
function continues(line: string, above: string): boolean {
  if (line.startsWith('Traceback (')) return PYTHON_CHAIN.test(above);
  if (PYTHON_FRAME.test(above) && PYTHON_EXCEPTION.test(line)) return true;
  if (RUBY_FRAME.test(above) && RUBY_CAUSE.test(line)) return true;
  return CONTINUATION.test(line) || UNFINISHED.some((end) => above.endsWith(end));
}

/** Matches at the start of a line that carries on the one above. */
const STAMPED_CONTINUATION = new RegExp(STAMP.source.slice(1) + CONTINUATION.source.slice(1), 'y');

/** Whether the line between two places is an entry by itself. It only glances at the lines around, and so is quick. */
export function standsAlone(log: string, from: number, to: number): boolean {
  if (UNFINISHED.some((end) => log.endsWith(end, from - 1) || log.endsWith(end, to - 1))) return false;
  STAMPED_CONTINUATION.lastIndex = to;
  return !STAMPED_CONTINUATION.test(log);
}

interface Line {
  from: number;
  to: number;
  stamp: string | undefined;
  text: string;
}

export function startOfLine(log: string, at: number): number {
  return at === 0 ? 0 : log.lastIndexOf('\n', at - 1) + 1;
}

/** Returns the place after a line's newline, or else the end of the log. */
export function endOfLine(log: string, at: number): number {
  return log.indexOf('\n', at) + 1 || log.length;
}

/** Reads the line that holds a place in a log, with the kubelet's timestamp split off. */
function lineAt(log: string, at: number): Line {
  const from = startOfLine(log, at);
  const to = endOfLine(log, at);
  const whole = log.slice(from, to);
  const [lead = '', stamp] = STAMP.exec(whole) ?? [];
  return { from, to, stamp, text: whole.slice(lead.length).replace(COLOUR, '').trimEnd() };
}

/** Finds the nearest line that is not blank, from a place in a log onwards in one direction. */
function nearestLine(log: string, at: number, direction: 'up' | 'down'): Line | undefined {
  for (let next = at; next >= 0 && next < log.length; ) {
    const line = lineAt(log, next);
    if (line.text) return line;
    next = direction === 'up' ? line.from - 1 : line.to;
  }
  return undefined;
}

/** Reads the entry that holds a place in a log, such as a whole traceback. The rest of the log is not read. */
export function entryAround(log: string, at: number): Line {
  const blankRest = { from: at, to: log.length, stamp: undefined, text: '' };
  const line = nearestLine(log, at, 'down') ?? blankRest;
  const above = entryLinesAbove(log, line);
  const below = entryLinesBelow(log, line);
  const first = above[0] ?? line;
  const last = below.at(-1) ?? line;
  const text = [...above, line, ...below].map(({ text }) => text).join('\n');
  return { from: first.from, to: last.to, stamp: last.stamp, text };
}

/** Lists the lines of an entry that come before this one, from the top down. */
function entryLinesAbove(log: string, line: Line): Line[] {
  const lines: Line[] = [];
  let current = line;
  while (true) {
    const above = nearestLine(log, current.from - 1, 'up');
    if (!above || !continues(current.text, above.text)) return lines.reverse();
    lines.push(above);
    current = above;
  }
}

/** Lists the lines of an entry that come after this one. */
function entryLinesBelow(log: string, line: Line): Line[] {
  const lines: Line[] = [];
  let current = line;
  while (true) {
    const below = nearestLine(log, current.to, 'down');
    if (!below || !continues(below.text, current.text)) return lines;
    lines.push(below);
    current = below;
  }
}

/** Splits a whole log into its entries. */
export function entriesOf(log: string): string[] {
  const entries: string[] = [];
  for (let at = 0; at < log.length; ) {
    const { text, to } = entryAround(log, at);
    entries.push(text);
    at = to;
  }
  return entries;
}

/** Drops an entry's stack frames, which name Kubernetes whenever an informer runs the workload's own code. */
export function withoutFrames(entry: string): string {
  return entry.replace(/\n[ \t].*/g, '');
}

/** Puts an entry on one line, without Terraform's box or any depth of quoting by JSON, klog or Python. */
export function plainText(entry: string): string {
  const oneLine = entry.split('\n').map(withoutVisitors).join(' ');
  return withoutEscapes(oneLine)
    .replace(/&quot;|&#34;|[“”]/g, '"')
    .replace(/[│╷╵\s]+/g, ' ');
}

/** Undoes backslash escapes of any depth: `\\\"` becomes `"`, `\u003e` becomes `>`, and `\n` becomes a space. */
function withoutEscapes(text: string): string {
  return text.replace(/\\+(?:u(00[\da-f]{2})|([nrt]))?/gi, (_, hexCode?: string, whiteSpace?: string) => {
    if (hexCode) return String.fromCharCode(Number.parseInt(hexCode, 16));
    return whiteSpace ? ' ' : '';
  });
}
