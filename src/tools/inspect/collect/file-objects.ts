import { join } from 'node:path';
import { API_VERSIONS } from '../../../kube/kinds.ts';
import { eachManifest, isRecord, type Manifest, readManifestFile } from '../../../kube/manifests.ts';
import { ownView } from '../../../kube/view/view.ts';
import { grouped } from '../../../lib/maps.ts';
import { podPathOf } from '../../manifests/workload.ts';
import { validated } from '../analyze/objects/validate.ts';
import { describeQuery, type KubeObject, type Origin } from '../objects.ts';
import type { InspectSettings } from '../options.ts';
import { identityOf, indexObjects, queryKindOf } from './object-index.ts';
import type { Source } from './store.ts';

const CLUSTER_SCOPED =
  /^(Cluster|CiliumClusterwide|CustomResourceDefinition$|Namespace$|Node$)|(WebhookConfiguration|(Admin|Global)NetworkPolicy)$/;
const MANIFEST_NAME = /\.(ya?ml|json)$/;
const UNNAMED = '(unnamed)';
const KUBELET_FOLDER = /kubernetes\/manifests\/?$/;

/** Reads the files and folders that an option names. An object with no namespace is put in `namespace`. */
export async function readObjects(
  option: Origin['option'],
  settings: InspectSettings,
  namespace: string | undefined,
): Promise<KubeObject[]> {
  const manifests: Manifest[][] = [];
  for (const path of settings[option]) {
    // With --host-root, -f names a node's static pods, wherever their folder is.
    const isForKubelet =
      (option === 'filename' && settings.hostRoot !== undefined) || KUBELET_FOLDER.test(path);
    const isFolder = ownView().kind(path) === 'directory';
    manifests.push(await (isFolder ? readFolder(path, isForKubelet) : readFile(path)));
  }
  return withoutReplaced(manifests.flat().map((manifest) => toObject(manifest, option, namespace)));
}

/** Leaves out each binding, policy or the like that a later one of the same name would replace when they are applied. */
function withoutReplaced(objects: KubeObject[]): KubeObject[] {
  const canBeReplaced = ({ origin, metadata }: KubeObject): boolean =>
    origin !== undefined && isAroundWorkload(origin.manifest) && metadata.name !== UNNAMED;
  const namesakes = grouped(objects.filter(canBeReplaced), identityOf);
  const replaced = new Set([...namesakes.values()].flatMap((same) => same.slice(0, -1)));
  return objects.filter((object) => !replaced.has(object));
}

async function readFile(path: string): Promise<Manifest[]> {
  const file = await readManifestFile(path, { keepsCrds: true });
  return Array.from(eachManifest(file), withoutSchemas);
}

/** Deletes a CRD's versions, in place. Their schemas are most of many installs, and only its names and scope are read. */
function withoutSchemas(manifest: Manifest): Manifest {
  const { kind, value } = manifest;
  if (kind === 'CustomResourceDefinition' && isRecord(value.spec)) delete value.spec.versions;
  return manifest;
}

/** Reads a folder's YAML and JSON files. With `isForKubelet`, it also tries the other files, as the kubelet does. */
async function readFolder(folder: string, isForKubelet: boolean): Promise<Manifest[]> {
  const view = ownView();
  const names = view.list(folder).filter((name) => !name.startsWith('.'));
  const manifests: Manifest[][] = [];
  for (const file of names.sort().map((name) => join(folder, name))) {
    if (MANIFEST_NAME.test(file)) manifests.push(await readFile(file));
    else if (isForKubelet && view.kind(file) === 'file') manifests.push(await readFile(file).catch(() => []));
  }
  return manifests.flat();
}

/** Makes a manifest into the object that applying it would create, with a name and, if its kind has one, a namespace. */
function toObject(
  manifest: Manifest,
  option: Origin['option'],
  givenNamespace: string | undefined,
): KubeObject {
  const isNamespaceAssumed = completeMetadata(manifest, givenNamespace);
  // A workload is validated later, when `podIn` reads its template.
  const fields = isAroundWorkload(manifest) ? validated(manifest) : manifest.value;
  return {
    ...fields,
    apiVersion: manifest.apiVersion,
    origin: { option, manifest, isNamespaceAssumed },
  } as KubeObject;
}

/** Fills in a manifest's name and namespace, in place. Returns whether it had to assume the namespace `default`. */
function completeMetadata({ kind, value }: Manifest, givenNamespace: string | undefined): boolean {
  const metadata = isRecord(value.metadata) ? value.metadata : {};
  const isNamespaced = !CLUSTER_SCOPED.test(kind);
  const stated = metadata.namespace || givenNamespace;
  const namespace = isNamespaced ? stated || 'default' : undefined;
  // The manifest itself is changed, because its pod template is read from it later.
  Object.assign(value, { kind, metadata: { ...metadata, name: metadata.name ?? UNNAMED, namespace } });
  return isNamespaced && !stated;
}

/** Whether analyzers look up objects of this kind, and it is no workload. */
function isAroundWorkload(manifest: Manifest): boolean {
  return Object.hasOwn(API_VERSIONS, queryKindOf(manifest)) && podPathOf(manifest) === undefined;
}

/** Answers queries from files. They are never the whole cluster, so an object that they lack may exist all the same. */
export function fileSource(objects: KubeObject[]): Source {
  const find = indexObjects(objects);
  return (query) => {
    const items = find(query);
    if (items.length > 0 || !query.name) return { items };
    return { unread: `${describeQuery(query)} is not in the files`, isAbsent: true };
  };
}
