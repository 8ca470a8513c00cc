import { type Binding, bindingSchema } from '../../../kube/rbac.ts';
import { ALL_NAMESPACES, isUnread, itemsOf, type ObjectOf, type Objects, type Unread } from '../objects.ts';
import { BindingIndex } from './binding-index.ts';
import { whyBindingIsRefused } from './refusals.ts';

type BindingObject = ObjectOf<'RoleBinding' | 'ClusterRoleBinding'>;

/** A RoleBinding or a ClusterRoleBinding. Its `scope` is its namespace, or empty for the whole cluster. */
export interface RoleBinding extends Binding {
  object: BindingObject;
  name: string;
  scope: string;
  /** Such as "RoleBinding web in shop". */
  title: string;
  /** Such as "ClusterRole view". */
  roleTitle: string;
  /** Why the apiserver would refuse to create it, if it would. */
  refusal: string | undefined;
}

export interface Bindings {
  all: RoleBinding[];
  index: BindingIndex<RoleBinding>;
  /** The lists that failed, so that more bindings may exist. */
  unread: Unread[];
}

/** Returns the bindings of every namespace or, where the user may not list those, of this one. */
export function bindingsAround(objects: Objects, namespace: string): Bindings {
  const everywhere = objects.shared(listBindings, ALL_NAMESPACES);
  if (everywhere.unread.length === 0) return everywhere;
  return { ...objects.shared(listBindings, namespace), unread: everywhere.unread };
}

/** Returns ALL_NAMESPACES if the user may list every binding, or else this namespace. Results are cached under this scope. */
export function listedScope(objects: Objects, namespace: string): string {
  return objects.shared(listBindings, ALL_NAMESPACES).unread.length === 0 ? ALL_NAMESPACES : namespace;
}

/** Lists and indexes the ClusterRoleBindings, and the RoleBindings of one namespace or of all. */
function listBindings(objects: Objects, namespace: string): Bindings {
  const lookups = [
    objects.find({ kind: 'RoleBinding', namespace }),
    objects.find({ kind: 'ClusterRoleBinding' }),
  ];
  const all = lookups.flatMap(itemsOf<BindingObject>).map(readBinding);
  return { all, index: new BindingIndex(all), unread: lookups.filter(isUnread) };
}

export function readBinding(object: BindingObject): RoleBinding {
  const { name, namespace: scope = '' } = object.metadata;
  const { roleRef, subjects } = bindingSchema.parse(object);
  const title = scope ? `${object.kind} ${name} in ${scope}` : `${object.kind} ${name}`;
  const roleTitle = `${roleRef.kind} ${roleRef.name}`;
  return { object, name, scope, roleRef, subjects, title, roleTitle, refusal: whyBindingIsRefused(object) };
}
