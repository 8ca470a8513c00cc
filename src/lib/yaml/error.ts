/** What is wrong with a YAML or JSON file, and where. It never quotes the file, which may hold secrets. */
export class YamlError extends Error {
  readonly line: number;
  readonly problem: string;

  constructor(line: number, problem: string) {
    super(`line ${line}: ${problem}`);
    this.line = line;
    this.problem = problem;
  }
}

/** A non-breaking space where YAML's layout has a plain one: in indentation, beside a colon, or ending a line. */
const NON_BREAKING = /^[ -]*[\xa0\u2007\u202f]|:[ ]?[\xa0\u2007\u202f]|[\xa0\u2007\u202f](:|$)/m;

/** Finds a non-breaking space, as left by copying from a web page. It is invisible, and the parser often blames another line. */
export function nonBreakingSpace(text: string, firstLine: number): YamlError | undefined {
  // Nearly every text has none at all, which is quicker to see.
  if (!/[\xa0\u2007\u202f]/.test(text)) return undefined;
  const offset = text.search(NON_BREAKING);
  if (offset < 0) return undefined;
  const lineAt = lineCounter(text, firstLine);
  return new YamlError(lineAt(offset), 'it has a non-breaking space, where a plain one belongs');
}

/** Makes a function that gives an offset's line number. Offsets must not decrease, since the text is scanned only once. */
export function lineCounter(text: string, firstLine: number): (offset: number) => number {
  let line = firstLine;
  let nextBreak = text.indexOf('\n');
  return (offset) => {
    while (nextBreak >= 0 && nextBreak < offset) {
      line++;
      nextBreak = text.indexOf('\n', nextBreak + 1);
    }
    return line;
  };
}
