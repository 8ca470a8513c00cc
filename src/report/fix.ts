/** Tells a fix's sentences from the commands and snippets among them. */
export function isProse(entry: string): boolean {
  return /[.:]$/.test(entry) && entry.includes(' ') && !entry.includes('\n');
}

/** A block of several lines stays at the margin: indented, a here-document would not end when pasted. */
export function renderFix(fix: string[], highlight: (text: string) => string = String): string[] {
  return fix.map((entry) => {
    if (isProse(entry)) return `  ${entry}`;
    return entry.includes('\n') ? highlight(entry) : `    ${highlight(entry)}`;
  });
}
