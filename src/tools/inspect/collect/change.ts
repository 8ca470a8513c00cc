import { API_VERSIONS, type Kind } from '../../../kube/kinds.ts';
import { isRbac } from '../../../kube/rbac.ts';
import { UsageError } from '../../../lib/errors.ts';
import { inputName } from '../../../lib/read-input.ts';
import { listed } from '../../../lib/words.ts';
import {
  isUnread,
  itemsOf,
  type KubeObject,
  keyOf,
  type ObjectOf,
  type ObjectRef,
  refOf,
  titleOf,
  type Unread,
} from '../objects.ts';
import type { Change } from '../observation.ts';
import type { InspectSettings } from '../options.ts';
import { readBinding } from '../rbac/bindings.ts';
import { readObjects } from './file-objects.ts';
import { identityOf, indexObjects, queryKindOf } from './object-index.ts';
import type { Source } from './store.ts';
import { isWorkload } from './workloads.ts';

const AROUND_A_POD = /^(ServiceAccount|ConfigMap|Namespace)$|NetworkPolicy$/;

/** A change, with what was read beside the objects whose effect is checked. */
export interface ChangeFiles extends Change {
  /** Every object of --with. */
  inputs: KubeObject[];
  /** The objects of --without whose effect is checked. */
  removed: KubeObject[];
  notes: string[];
}

/** Reads --with and --without, if given. It keeps the objects that bear on API access, and throws if there are none. */
export async function readChange(
  settings: InspectSettings,
  namespace: string | undefined,
): Promise<ChangeFiles | undefined> {
  const files = [...settings.with, ...settings.without];
  if (files.length === 0) return undefined;
  const allWith = await readOption('with', settings, namespace);
  const allWithout = await readOption('without', settings, namespace);
  const applied = allWith.filter(bearsOnApiAccess);
  const removed = allWithout.filter(bearsOnApiAccess);
  const ignored = [...allWith, ...allWithout].filter((one) => !bearsOnApiAccess(one));
  const otherKinds = listed([...new Set(ignored.map(({ kind }) => kind))]);
  if (applied.length + removed.length === 0) {
    const content = otherKinds ? `only ${otherKinds}` : 'no Kubernetes object';
    throw new UsageError(
      `--with and --without check policies, ServiceAccounts, roles and workloads, but ${listed(files.map(inputName))} holds ${content}`,
    );
  }
  const notes = otherKinds ? [`The effect of these kinds was not checked: ${otherKinds}.`] : [];
  return { ...changeOf(applied, removed), inputs: allWith, removed, notes };
}

async function readOption(
  option: 'with' | 'without',
  settings: InspectSettings,
  namespace: string | undefined,
): Promise<KubeObject[]> {
  const objects = await readObjects(option, settings, namespace);
  // A command that fails in a pipeline prints nothing, and that must not look like a harmless change.
  if (settings[option].length > 0 && objects.length === 0)
    throw new UsageError(`--${option}: ${listed(settings[option].map(inputName))} holds no object`);
  return objects;
}

function bearsOnApiAccess(object: KubeObject): boolean {
  return isRbac(object) || AROUND_A_POD.test(object.kind) || isWorkload(object);
}

/** Makes a change of the objects to apply and to remove. An object that is in both is replaced. */
function changeOf(applied: KubeObject[], removed: KubeObject[]): Change {
  const appliedKeys = new Set(applied.map(identityOf));
  const removedKeys = new Set(removed.map(identityOf));
  const applies = (ref: ObjectRef): boolean => appliedKeys.has(keyOf(ref));
  // Deleting a namespace deletes everything in it, bindings included.
  const namespaces = removed.filter(({ kind }) => kind === 'Namespace').map(refOf);
  const deletedNamespaces = new Set(namespaces.filter((ref) => !applies(ref)).map(({ name }) => name));
  const touched = [...applied, ...removed];
  return {
    applied,
    touched,
    applies,
    deletes: (ref) => (removedKeys.has(keyOf(ref)) || deletedNamespaces.has(ref.namespace)) && !applies(ref),
    changesRbac: touched.some(isRbac) || deletedNamespaces.size > 0,
  };
}

/** Answers queries as a source would after the change. */
export function changedSource(source: Source, change: Change): Source {
  const findApplied = indexObjects(change.applied);
  return (query) => {
    const { kind, namespace = '', name } = query;
    const applied = findApplied(query);
    // If the change applies or deletes the one object that is asked for, its present state need not be fetched.
    const isSettledByChange = name && (applied.length > 0 || change.deletes({ kind, namespace, name }));
    if (isSettledByChange) return { items: applied };
    const present = source(query);
    if (isUnread(present)) return present;
    const stays = (object: KubeObject): boolean => {
      const ref = { ...refOf(object), kind };
      return !change.deletes(ref) && !change.applies(ref);
    };
    return { items: [...present.items.filter(stays), ...applied] };
  };
}

/** Reports a --without that deletes nothing. It probably names the wrong namespace, and must not look harmless. */
export function unreadIfNothingDeleted(change: ChangeFiles | undefined, source: Source): Unread[] {
  const removed = change?.removed ?? [];
  const mayExist = (object: KubeObject): boolean => {
    const kind = queryKindOf(object);
    const canLookUp = Object.hasOwn(API_VERSIONS, kind);
    if (!canLookUp) return true;
    const found = source({ ...refOf(object), kind: kind as Kind });
    return isUnread(found) ? !found.isAbsent : found.items.length > 0;
  };
  if (removed.length === 0 || removed.some(mayExist)) return [];
  // The key of a cluster-scoped object starts with a slash.
  const names = removed.map((object) => keyOf(refOf(object)).replace(/^\//, ''));
  return [{ unread: `none of the objects of --without exists: ${listed(names, 3)}`, isEssential: true }];
}

/** Returns what the report must say about a change besides its effect: the kinds not checked, and what cannot be applied. */
export function notesOnChange(change: ChangeFiles | undefined, source: Source): string[] {
  if (!change) return [];
  return change.changesRbac ? [...change.notes, ...noteOnRoleRefs(change, source)] : change.notes;
}

/** Names the existing bindings that the change gives another role. A roleRef is immutable, so applying them would fail. */
function noteOnRoleRefs(change: Change, source: Source): string[] {
  const roleOf = (object: KubeObject): string => readBinding(object as ObjectOf<'RoleBinding'>).roleTitle;
  const bindings = change.applied.filter((one) => isRbac(one) && one.kind.endsWith('Binding'));
  const rebound = bindings.filter((binding) => {
    const [present] = itemsOf(source({ ...refOf(binding), kind: binding.kind as Kind }));
    return present !== undefined && roleOf(present) !== roleOf(binding);
  });
  if (rebound.length === 0) return [];
  const names = listed(rebound.map(refOf).map(titleOf), 3);
  return [`The apiserver refuses to change a roleRef, so delete ${names} before you apply this.`];
}
