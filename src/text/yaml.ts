import { type Document, isScalar, LineCounter, parseAllDocuments, type Tags } from 'yaml';
import { messageOf } from './printable.ts';

/** What is wrong with a YAML or JSON file, and where. The message never quotes the file. */
export class YamlError extends Error {
  readonly line: number;

  constructor(line: number, problem: string) {
    super(`line ${line}: ${problem}`);
    this.line = line;
  }
}

export interface YamlDocument {
  tree: Document.Parsed;
  value: unknown;
  line: number;
  lineAt(offset: number): number;
}

/** How far aliases may multiply a document. Real manifests stay far below; a bomb passes it at once. */
const ALIAS_LIMIT = 10_000;

/** Kubernetes reads YAML 1.1 (`0400` is octal, `on` is true), but has no dates and no base-60 numbers. */
function asKubernetesReads(tags: Tags): Tags {
  const kept = tags.filter(
    (tag) => typeof tag === 'string' || !(tag.tag.endsWith(':timestamp') || tag.format === 'TIME'),
  );
  return [...kept, 'intOct'];
}

/** Parses a YAML or JSON stream with the meanings that Kubernetes gives it. Throws `YamlError`. */
export function parseYaml(text: string): YamlDocument[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const trees = parseAllDocuments(text, {
    version: '1.1',
    customTags: asKubernetesReads,
    // As in Kubernetes, the last of two equal keys wins. Looking for them would also be quadratic.
    uniqueKeys: false,
    prettyErrors: false,
    logLevel: 'silent',
    lineCounter,
  });
  return trees.map((tree) => {
    const [error] = tree.errors;
    // After a colon the library quotes the source, which may be a secret.
    if (error) throw new YamlError(lineAt(error.pos[0]), error.message.replace(/: .*/s, ''));
    const line = lineAt(tree.contents?.range[0] ?? tree.range[0]);
    try {
      const empty = isScalar(tree.contents) && tree.contents.value === null;
      return { tree, value: empty ? null : tree.toJS({ maxAliasCount: ALIAS_LIMIT }), line, lineAt };
    } catch (failure) {
      const bomb = messageOf(failure).startsWith('Excessive alias');
      throw new YamlError(line, bomb ? 'its aliases expand too far' : messageOf(failure));
    }
  });
}
