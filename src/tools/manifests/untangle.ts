import { valueAt } from '../../kube/manifests.ts';
import { lineEnd } from '../../lib/yaml/leniency.ts';
import { nodesAlong, type YamlNode } from '../../lib/yaml/tree.ts';
import { asBlock, asFlow, isFilled } from './block.ts';
import { columnOf, type Edit, insertAt, insertLines } from './splice.ts';

type Path = (string | number)[];

/**
 * Returns the edits that write out each YAML alias (`*name`) and merge (`<<: *name`) along these paths.
 * Otherwise an edit at one of the paths would also change every place that shares its value.
 */
export function untangle(text: string, root: YamlNode, paths: Path[]): Edit[] {
  const onPaths = new Set(paths.flatMap((path) => nodesAlong(root, path)));
  const aliases = [...aliasesIn(root)].filter(
    ({ alias }) => onPaths.has(alias) || onPaths.has(alias.target as YamlNode),
  );
  return [
    ...aliases.flatMap(({ alias, parent }) => writeOut(text, alias, parent)),
    ...[...mergedEntries(root, paths)].map(([map, entries]) => override(text, map, entries)),
  ];
}

/** Finds each mapping that has a path's next key only through a merge, and the entries that it gets that way. */
function mergedEntries(root: YamlNode, paths: Path[]): Map<YamlNode, Record<string, unknown>> {
  const merged = new Map<YamlNode, Record<string, unknown>>();
  for (const path of paths) {
    const written = nodesAlong(root, path);
    const lastWritten = written.at(-1) as YamlNode;
    const unwrittenKey = path[written.length - 1];
    if (unwrittenKey === undefined || !lastWritten.entries) continue;
    // A key that has a value although it is not written there must come from a merge.
    const value = valueAt(lastWritten.value, [unwrittenKey]);
    if (value !== undefined) merged.set(lastWritten, { ...merged.get(lastWritten), [unwrittenKey]: value });
  }
  return merged;
}

/** Yields every alias below a node, with the list or mapping that holds it. Only an alias has a `target`. */
function* aliasesIn(parent: YamlNode): Generator<{ alias: YamlNode; parent: YamlNode }> {
  const children = parent.items ?? parent.entries?.map(({ node }) => node) ?? [];
  for (const child of children) {
    if (child.target) yield { alias: child, parent };
    else if (child.depth > 0) yield* aliasesIn(child);
  }
}

/** Replaces an alias with a copy of its value, in the style of the list or mapping that holds it. */
function writeOut(text: string, alias: YamlNode, parent: YamlNode): Edit[] {
  const { value, start, end } = alias;
  if (parent.flow || !isFilled(value)) return [{ from: start, to: end, text: asFlow(value) }];
  // The lines go below, so that a comment after the alias stays.
  const lines = insertLines(text, lineEnd(text, end), asBlock(value, columnOf(text, parent.start) + 2));
  const startWithSpace = text[start - 1] === ' ' ? start - 1 : start;
  return [{ from: startWithSpace, to: end, text: '' }, lines];
}

/** Gives a mapping entries of its own for what it merges in. They go last, since the last key wins. */
function override(text: string, map: YamlNode, entries: object): Edit {
  if (map.flow) {
    const lastEntryEnd = map.entries?.at(-1)?.node.end ?? 0;
    const withoutBraces = asFlow(entries).slice(1, -1);
    return insertAt(lastEntryEnd, `, ${withoutBraces}`);
  }
  const lines = asBlock(entries, columnOf(text, map.start));
  return insertLines(text, lineEnd(text, map.end - 1), lines);
}
