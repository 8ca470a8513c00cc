import { type Fault, fault } from '../../../../diagnosis/fault.ts';
import { grouped } from '../../../../lib/maps.ts';
import { MINUTE, span, timestamp } from '../../../../lib/time.ts';
import { createdAt, isUnread, itemsOf, type Lookup, type ObjectOf, type Objects } from '../../objects.ts';
import type { Observation, Pod, Subject } from '../../observation.ts';
import { hasEnded } from '../../pods.ts';
import { isServiceAccountUsed } from '../../rbac/neighbors.ts';
import { hasFinished } from '../../workload-kinds.ts';
import { type Analysis, checked, failed, skipped } from '../analyzer.ts';
import { isMirrorPod } from './components.ts';

export type ServiceAccount = ObjectOf<'ServiceAccount'>;

/** By then the kubelet has fetched a token of the new ServiceAccount. */
const TOKEN_RENEWED_MS = 50 * MINUTE;

export function findServiceAccount({ objects, namespace, account }: Observation): Lookup<ServiceAccount> {
  return objects.find({ kind: 'ServiceAccount', namespace, name: account });
}

/** Whether the ServiceAccount could be looked up. If the files lack it, they may lack its bindings too. */
export function isServiceAccountSeen(observation: Observation): boolean {
  return observation.account === 'default' || !isUnread(findServiceAccount(observation));
}

/** Checks that the ServiceAccount exists, and is the one that the pod's token was issued for. */
export function analyzeServiceAccount(subject: Subject): Analysis {
  const { workload, account, pod } = subject;
  if (isMirrorPod(workload)) return checked('a static pod has none');
  // A finished workload may rightly have lost its ServiceAccount: Helm deletes a hook's when the hook ends.
  if (hasEndedForGood(subject)) return checked(`it ran as ${account}`);

  return pod && !hasEnded(pod) ? checkForLivePod(subject, pod) : checkForNewPod(subject);
}

/** Checks the ServiceAccount of a live pod. If that was deleted after the pod was created, the pod's token is void. */
function checkForLivePod(subject: Subject, pod: Pod): Analysis {
  const found = findServiceAccount(subject);
  if (isUnread(found)) return skipped(`skipped: ${found.unread}`);
  const [serviceAccount] = found.items;
  if (serviceAccount) return checkNotRecreated(serviceAccount, pod, subject.now);
  return failed(fault('token-rejected', [describeMissing(subject)], { variant: 'account-recreated' }));
}

/** Checks that the ServiceAccount exists, because the apiserver refuses a new pod otherwise. */
function checkForNewPod(subject: Subject): Analysis {
  const { account } = subject;
  const found = findServiceAccount(subject);
  if (itemsOf(found).length > 0) return checked(`${account} exists`);
  // Files that lack the ServiceAccount prove nothing, unless they create it in another namespace.
  const misplaced = wrongNamespaceFault(subject);
  if (misplaced) return failed(misplaced);
  if (isUnread(found)) return skipped(`skipped: ${found.unread}`);
  if (account === 'default') return checked('Kubernetes creates default in every namespace');
  return failed(fault('account-missing', [describeMissing(subject)]));
}

function describeMissing({ account, namespace }: Subject): string {
  return `the ServiceAccount ${account} does not exist in ${namespace}`;
}

/** Whether a workload has run and will get no new pod, so that it needs no token any more. */
function hasEndedForGood({ owner: { controller }, pod }: Subject): boolean {
  if (controller?.kind === 'Job') return hasFinished(controller as ObjectOf<'Job'>);
  return !controller && pod !== undefined && hasEnded(pod);
}

/** Makes the fault for files that put the workload in one namespace, and its ServiceAccount, unused, in another. */
function wrongNamespaceFault({ objects, owner, namespace, account }: Subject): Fault | undefined {
  const origin = (owner.controller ?? owner.pods[0])?.origin;
  const isNamespaceInFile = origin !== undefined && !origin.isNamespaceAssumed;
  if (!isNamespaceInFile || account === 'default') return undefined;
  const otherNamespace = objects.shared(namespaceWhereUnused, account);
  if (!otherNamespace) return undefined;
  const evidence = `the files create the ServiceAccount ${account} in ${otherNamespace}, but the workload is in ${namespace}`;
  const step = `Set the ServiceAccount's namespace to ${namespace}, and that of the subjects which name it.`;
  return fault('account-missing', [evidence], { likely: true, nextStep: [step] });
}

/** Returns the namespace in which files create a ServiceAccount of this name that no workload uses. */
function namespaceWhereUnused(objects: Objects, name: string): string | undefined {
  const namesakes = objects.shared(indexExplicitServiceAccounts).get(name) ?? [];
  return namesakes
    .map(({ metadata }) => metadata.namespace ?? '')
    .find((namespace) => !isServiceAccountUsed(objects, namespace, name));
}

/** Picks the ServiceAccounts whose namespace a file spells out, and groups them by name. */
function indexExplicitServiceAccounts(objects: Objects): Map<string, ServiceAccount[]> {
  const inFiles = itemsOf(objects.find({ kind: 'ServiceAccount' })).filter(
    ({ origin }) => origin && !origin.isNamespaceAssumed,
  );
  return grouped(inFiles, ({ metadata }) => metadata.name);
}

/** Checks that a ServiceAccount was not created again after its pod. The pod's token would name the old one's uid. */
function checkNotRecreated(serviceAccount: ServiceAccount, pod: Pod, now: number): Analysis {
  const { metadata } = serviceAccount;
  const created = createdAt(serviceAccount);
  const newerByMs = created - createdAt(pod);
  const isNewerThanPod = newerByMs > 0;
  if (!isNewerThanPod) return checked(`${metadata.name} exists`);
  const newer = `the ServiceAccount ${metadata.name} is newer than the pod: created at ${timestamp(created)}, ${span(newerByMs)} after it`;
  if (now - created > TOKEN_RENEWED_MS) return checked(`${newer}; the kubelet has renewed the token since`);
  const until = "The pod's token names the old ServiceAccount until the kubelet renews it, within the hour.";
  return failed(fault('token-rejected', [newer, until], { variant: 'account-recreated', likely: true }));
}
