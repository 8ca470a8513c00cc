import { lineCounter } from './error.ts';
import { parseTree } from './tree.ts';

/** A stretch of a file's text that parses by itself. */
export interface Span {
  start: number;
  end: number;
  firstLine: number;
}

/** As in kubectl, a stream is cut at its markers before it is parsed. Directives mean nothing to Kubernetes. */
const MARKER = /(?<![^\n])\ufeff?(%YAML .*\r?\n)?(---|\.\.\.)(?![^\s#])/g;

/** Cuts a stream into the documents between its `---` and `...` markers. Some of them may be empty. */
export function* splitDocuments(text: string): Generator<Span> {
  const lineAt = lineCounter(text, 1);
  let start = 0;
  for (const marker of text.matchAll(MARKER)) {
    yield { start, end: marker.index, firstLine: lineAt(start) };
    start = marker.index + marker[0].length;
  }
  yield { start, end: text.length, firstLine: lineAt(start) };
}

/** Turns each lone carriage return, which YAML takes for a line break, into `\n`. Other code then meets only `\n` and `\r\n`. */
export function withLineFeeds(saved: string): string {
  return saved.replace(/\r(?!\n)/g, '\n');
}

/** Parses a YAML or JSON stream with the meanings that Kubernetes gives it. Throws `YamlError`. */
export function parseYaml(saved: string): { value: unknown }[] {
  const text = withLineFeeds(saved);
  return [...splitDocuments(text)].flatMap(({ start, end, firstLine }) => {
    const tree = parseTree(text.slice(start, end), firstLine);
    return tree ? { value: tree.value } : [];
  });
}
