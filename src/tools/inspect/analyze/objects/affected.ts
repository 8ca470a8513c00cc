import type { BoundSubject } from '../../../../kube/rbac.ts';
import { itemsOf, type KubeObject, keyOf, type ObjectOf, type Objects, refOf } from '../../objects.ts';
import type { Change } from '../../observation.ts';
import { type RoleBinding, readBinding } from '../../rbac/bindings.ts';

/** Returns the namespaces whose workloads a change can affect. An object of no namespace can affect all, which is `''`. */
export function namespacesAffected(change: Change, objects: Objects): string[] {
  const touched = change.touched.filter((one) => one.kind !== 'Namespace' || change.deletes(refOf(one)));
  const keys = new Set(touched.map((one) => keyOf(refOf(one))));
  const isTouched = ({ object, scope, roleRef }: RoleBinding): boolean =>
    keys.has(keyOf(refOf(object))) ||
    change.deletes(refOf(object)) ||
    keys.has(keyOf({ ...roleRef, namespace: scope }));

  // A Role, or a binding that is replaced, may serve ServiceAccounts of other namespaces today.
  const granting = new Set(touched.filter(({ kind }) => /^(Role|Namespace)/.test(kind)).map(namespaceOf));
  const present = [...granting].flatMap((namespace) =>
    itemsOf(objects.find({ kind: 'RoleBinding', namespace })),
  );
  const inChange = touched.filter(({ kind }) => kind === 'RoleBinding') as ObjectOf<'RoleBinding'>[];
  const subjects = [...inChange, ...present]
    .map(readBinding)
    .filter(isTouched)
    .flatMap((binding) => binding.subjects);
  return [...new Set([...touched.map(namespaceOf), ...subjects.flatMap(namespacesOfSubject)])];
}

function namespaceOf({ kind, metadata }: KubeObject): string {
  return kind === 'Namespace' ? metadata.name : (metadata.namespace ?? '');
}

/** Returns the namespace whose ServiceAccounts a subject stands for, where `''` is all. A user stands for none. */
function namespacesOfSubject({ kind, name, namespace }: BoundSubject): string[] {
  if (kind === 'ServiceAccount') return namespace ? [namespace] : [];
  const group = /^system:(?:authenticated|serviceaccounts:?(.*))$/.exec(name);
  return group ? [group[1] ?? ''] : [];
}
