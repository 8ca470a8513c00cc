import { valueAt } from '../../kube/manifests.ts';
import { lineEnd } from '../../lib/yaml/leniency.ts';
import { nodesAlong, type YamlNode } from '../../lib/yaml/tree.ts';
import { asBlock, asFlow, isFilled } from './block.ts';
import { columnOf, type Edit, insertAt, insertLines } from './splice.ts';

type Path = (string | number)[];

/**
 * Returns the edits that write out each YAML alias and merge along these paths, and nothing else.
 * What they share with another place would otherwise change there too, when the path is edited.
 */
export function untangle(text: string, root: YamlNode, paths: Path[]): Edit[] {
  const onPaths = new Set<YamlNode>();
  const merged = new Map<YamlNode, Record<string, unknown>>();
  for (const path of paths) {
    const nodes = nodesAlong(root, path);
    for (const node of nodes) onPaths.add(node);
    const last = nodes.at(-1) as YamlNode;
    const key = path[nodes.length - 1];
    const value = key !== undefined && last.entries ? valueAt(last.value, [key]) : undefined;
    if (value !== undefined) merged.set(last, { ...merged.get(last), [String(key)]: value });
  }
  const aliases = [...aliasesIn(root)].filter(
    ({ alias }) => onPaths.has(alias) || onPaths.has(alias.target as YamlNode),
  );
  return [
    ...aliases.flatMap(({ alias, parent }) => writeOut(text, alias, parent)),
    ...[...merged].map(([map, entries]) => override(text, map, entries)),
  ];
}

function* aliasesIn(parent: YamlNode): Generator<{ alias: YamlNode; parent: YamlNode }> {
  for (const child of parent.items ?? parent.entries?.map(({ node }) => node) ?? []) {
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
  return [{ from: text[start - 1] === ' ' ? start - 1 : start, to: end, text: '' }, lines];
}

/** Gives a mapping entries of its own for what it merges in. They go last, since the last key wins. */
function override(text: string, map: YamlNode, entries: object): Edit {
  if (!map.flow)
    return insertLines(text, lineEnd(text, map.end - 1), asBlock(entries, columnOf(text, map.start)));
  return insertAt(map.entries?.at(-1)?.node.end ?? 0, `, ${asFlow(entries).slice(1, -1)}`);
}
