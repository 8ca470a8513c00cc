import { type Binding, bindingSchema } from '../../../kube/rbac.ts';
import { isUnread, itemsOf, type ObjectOf, type Objects, type Unread } from '../objects.ts';
import { BindingIndex } from './binding-index.ts';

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

const RBAC_GROUP = 'rbac.authorization.k8s.io';
/** The kinds of subject, each with its API group. */
const SUBJECT_GROUPS = new Map([
  ['ServiceAccount', ''],
  ['User', RBAC_GROUP],
  ['Group', RBAC_GROUP],
]);

/** Returns the bindings of every namespace or, where the user may not list those, of this one. */
export function bindingsAround(objects: Objects, namespace: string): Bindings {
  const everywhere = objects.shared(listBindings);
  if (everywhere.unread.length === 0) return everywhere;
  return { ...objects.shared(listBindings, namespace), unread: everywhere.unread };
}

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
  return { object, name, scope, roleRef, subjects, title, roleTitle, refusal: whyRefused(object) };
}

/** Says why the apiserver would refuse a binding. OpenShift's own kinds of binding have other rules. */
function whyRefused({ apiVersion, kind, roleRef, subjects = [] }: BindingObject): string | undefined {
  if (!apiVersion.startsWith(RBAC_GROUP)) return undefined;
  const isClusterWide = kind === 'ClusterRoleBinding';
  if (isClusterWide && roleRef.kind === 'Role') return 'its roleRef must be a ClusterRole, not a Role';
  if (roleRef.apiGroup && roleRef.apiGroup !== RBAC_GROUP)
    return `the apiGroup of its roleRef must be ${RBAC_GROUP}`;
  for (const { kind, name, namespace, apiGroup } of subjects) {
    const group = SUBJECT_GROUPS.get(kind);
    if (group === undefined)
      return `its subject ${name} must be a ServiceAccount, User or Group, not "${kind}"`;
    if (apiGroup && apiGroup !== group) return `the apiGroup of its subject ${name} must be "${group}"`;
    if (kind !== 'ServiceAccount') continue;
    if (!/^[a-z\d]([a-z\d.-]*[a-z\d])?$/.test(name)) return `"${name}" cannot be a ServiceAccount's name`;
    if (isClusterWide && !namespace) return `its subject ${name} needs a namespace`;
  }
  return undefined;
}
