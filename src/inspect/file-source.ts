import { join } from 'node:path';
import { isRecord, type Manifest, manifestsIn, readManifestFile } from '../manifests/read.ts';
import { ownView } from '../view/own.ts';
import { describeQuery, type Source } from './source.ts';

/** Reads files, and the manifests directly in any folder among them. */
export async function readManifests(paths: string[]): Promise<Manifest[]> {
  const view = ownView();
  const inFolder = (folder: string): string[] =>
    view
      .list(folder)
      .filter((name) => /^[^.].*\.(ya?ml|json)$/.test(name))
      .sort()
      .map((name) => join(folder, name));
  const files = paths.flatMap((path) => (view.kind(path) === 'directory' ? inFolder(path) : [path]));
  const manifests: Manifest[][] = [];
  for (const file of files) manifests.push(manifestsIn(await readManifestFile(file)));
  return manifests.flat();
}

/** Files are never the whole cluster: an object that they lack may exist all the same. */
export function fileSource(manifests: Manifest[], defaultNamespace: string): Source {
  const byKind = new Map<string, Manifest[]>();
  for (const manifest of manifests) {
    const { kind, value, apiVersion } = manifest;
    // Calico has a NetworkPolicy too, with other semantics.
    if (kind === 'NetworkPolicy' && !/^(networking\.k8s\.io|extensions)\//.test(apiVersion)) continue;
    const metadata = isRecord(value.metadata) ? value.metadata : {};
    const placed = { ...value, metadata: { ...metadata, namespace: metadata.namespace || defaultNamespace } };
    const ofKind = byKind.get(kind) ?? [];
    ofKind.push({ ...manifest, value: placed });
    byKind.set(kind, ofKind);
  }
  return {
    async find(query) {
      const items = (byKind.get(query.kind) ?? []).filter(({ value }) => {
        const { name, namespace } = value.metadata as Record<string, unknown>;
        return (!query.name || name === query.name) && (!query.namespace || namespace === query.namespace);
      });
      if (!query.name) return { items };
      // Of two objects of one name, the one applied last is what remains.
      return items.length > 0
        ? { items: items.slice(-1) }
        : { unknown: `${describeQuery(query)} is not in the files` };
    },
  };
}
