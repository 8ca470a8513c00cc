import type { BoundSubject } from '../../../kube/rbac.ts';
import { isFromFile, isUnread, itemsOf, type Objects } from '../objects.ts';
import type { RoleBinding } from './bindings.ts';
import { withRole } from './grants.ts';
import { isServiceAccountUsed, type Neighbor } from './neighbors.ts';

/** A subject to which its binding grants nothing. */
export interface DanglingSubject {
  binding: RoleBinding;
  subject: BoundSubject;
  /**
   * The apiserver would have `refused` the binding, or it has `no-subjects`. Or the ServiceAccount is `missing`,
   * `unseen` in the files, `unused` by the files that create it, written as a `user`, or `misspelt` as a User or Group.
   */
  problem: 'refused' | 'no-subjects' | 'missing' | 'unseen' | 'unused' | 'user' | 'misspelt';
  /** The binding may well be right, and serve somebody whom kubereach cannot see. */
  mayServeOthers: boolean;
}

type Bound = Pick<DanglingSubject, 'binding' | 'subject'>;
type Problem = DanglingSubject['problem'];

/** The workloads that came with some bindings. */
export interface Companions {
  /** The workloads by their ServiceAccount, as both NAME and NAMESPACE/NAME. */
  byAccount: Map<string, Neighbor[]>;
  namespaces: Set<string>;
  /** The names of the ServiceAccounts that custom resources use. */
  otherAccounts: Set<string>;
}

/** The ServiceAccounts in kube-system of those of Kubernetes' own controllers that applications give permissions to. */
const CONTROLLER_ACCOUNT =
  /^(horizontal-pod-autoscaler|generic-garbage-collector|(namespace|resourcequota)-controller|persistent-volume-binder)$/;

/** Returns the subjects to which a binding grants nothing. */
export function danglingSubjects(
  objects: Objects,
  binding: RoleBinding,
  companions: Companions,
): DanglingSubject[] {
  // Charts leave the subjects empty for their users to fill in, and Kubernetes has such a binding of its own.
  if (binding.subjects.length === 0)
    return [{ binding, subject: { kind: '', name: '' }, problem: 'no-subjects', mayServeOthers: true }];
  const dangling = binding.subjects.flatMap((subject) => {
    const problem = problemOf(objects, { binding, subject }, companions);
    return problem ? { binding, subject, problem } : [];
  });
  const hasWorkingSubject = dangling.length < binding.subjects.length;
  return dangling.map((one) => {
    // Somebody out of sight may be meant: a monitor, a person, or a workload that is not in the files.
    const isForMonitor = one.problem === 'unseen' && admitsMonitor(objects, one, companions);
    const mayServeOthers = hasWorkingSubject || isForMonitor || ['unused', 'user'].includes(one.problem);
    return { ...one, mayServeOthers };
  });
}

/** Says why a binding certainly grants nothing to this subject. It returns undefined if the binding may work. */
function problemOf(objects: Objects, bound: Bound, companions: Companions): Problem | undefined {
  const { binding, subject } = bound;
  if (binding.refusal) return 'refused';
  if (isMisspelt(subject)) return 'misspelt';
  if (subject.kind === 'ServiceAccount')
    return isUsed(bound, companions) ? undefined : problemOfServiceAccount(objects, bound, companions);
  // In a cluster, a User may be a person. Only files show that it was meant for a workload's ServiceAccount.
  const isMeantForWorkload = isFromFile(binding.object) && companions.byAccount.has(subject.name);
  return subject.kind === 'User' && isMeantForWorkload ? 'user' : undefined;
}

/** Says what is wrong with a bound ServiceAccount, given that no workload which came with the binding runs as it. */
function problemOfServiceAccount(
  objects: Objects,
  { binding, subject }: Bound,
  companions: Companions,
): Problem | undefined {
  const { name } = subject;
  const namespace = subject.namespace ?? '';
  if (namespace === 'kube-system' && CONTROLLER_ACCOUNT.test(name)) return undefined;
  const isOthersPrometheus = name.includes('prometheus') && !companions.byAccount.has(name);
  if (isOthersPrometheus && admitsMonitor(objects, { binding, subject }, companions)) return undefined;
  // `unused` is reported only for files. In a cluster, a person or a pipeline may use a ServiceAccount that no pod does.
  const isInFiles = isFromFile(binding.object);
  if (isInFiles && isCreatedWithoutNamespace(objects, name))
    return companions.byAccount.has(name) ? undefined : 'unused';

  const existence = existenceOf(objects, namespace, name, companions);
  if (existence === 'missing' || existence === 'unseen') return existence;
  if (existence === 'unknown' || !isInFiles) return undefined;
  // An application that is copied to another namespace may still name the ServiceAccount of the original.
  const namesOriginalOfCopy = companions.byAccount.has(name) && !companions.namespaces.has(namespace);
  return namesOriginalOfCopy || !isServiceAccountUsed(objects, namespace, name) ? 'unused' : undefined;
}

/** Says whether a ServiceAccount exists. It is `missing` from a cluster, `unseen` in files, or `unknown` if the lookup failed. */
function existenceOf(
  objects: Objects,
  namespace: string,
  name: string,
  companions: Companions,
): 'exists' | 'missing' | 'unseen' | 'unknown' {
  const found = objects.find({ kind: 'ServiceAccount', namespace, name });
  if (isUnread(found) && !found.isAbsent) return 'unknown';
  const isCreatedByKubernetes = name === 'default' && companions.namespaces.has(namespace);
  if (isCreatedByKubernetes || itemsOf(found).length > 0) return 'exists';
  return isUnread(found) ? 'unseen' : 'missing';
}

/** Whether a User or Group starts with `system:serviceaccount`, but is not a valid name for ServiceAccounts. */
function isMisspelt({ kind, name }: BoundSubject): boolean {
  if (!name.startsWith('system:serviceaccount')) return false;
  // A User of the right form has already been read as its ServiceAccount.
  return kind === 'User' || (kind === 'Group' && !/^system:serviceaccounts(:[^:]+)?$/.test(name));
}

/** Whether the files create a ServiceAccount of this name with no namespace. It is read as in `default`, but may end up in any. */
function isCreatedWithoutNamespace(objects: Objects, name: string): boolean {
  const [found] = itemsOf(objects.find({ kind: 'ServiceAccount', namespace: 'default', name }));
  return Boolean(found?.origin?.isNamespaceAssumed);
}

/** Whether a workload or a custom resource that came with a binding runs as its subject. */
function isUsed({ binding, subject }: Bound, { byAccount, otherAccounts }: Companions): boolean {
  const { name, namespace } = subject;
  if (otherAccounts.has(name) || byAccount.has(`${namespace}/${name}`)) return true;
  // Where the files leave a namespace to Helm, the name alone is enough.
  const [namesake] = byAccount.get(name) ?? [];
  if (!namesake) return false;
  return [binding, namesake].some(({ object }) => object.origin?.isNamespaceAssumed);
}

/** Whether a RoleBinding gives read-only access to a ServiceAccount of an unrelated namespace, as charts do for Prometheus. */
function admitsMonitor(objects: Objects, { binding, subject }: Bound, { namespaces }: Companions): boolean {
  if (!binding.scope || namespaces.has(subject.namespace ?? '')) return false;
  const verbs = withRole(objects, binding).rules.flatMap((rule) => rule.verbs);
  return verbs.every((verb) => ['get', 'list', 'watch'].includes(verb));
}

/** Says why a binding grants nothing to a subject, as a clause that starts with the binding. */
export function describeDangling({ binding, subject, problem }: DanglingSubject): string {
  const names = `the ${binding.title} names the ServiceAccount ${subject.namespace}/${subject.name}`;
  return {
    refused: `the apiserver would refuse the ${binding.title}: ${binding.refusal}`,
    'no-subjects': `the ${binding.title} has no subjects`,
    user: `the ${binding.title} names ${subject.name} as a User, not as a ServiceAccount`,
    misspelt: `the ${binding.title} names the ${subject.kind} ${subject.name}, which no ServiceAccount is or belongs to`,
    missing: `${names}, which does not exist`,
    unseen: `${names}, which is not in the files`,
    unused: `${names}, which no workload in the files uses`,
  }[problem];
}
