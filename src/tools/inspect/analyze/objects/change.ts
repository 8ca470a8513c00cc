import { type Fault, withEvidence } from '../../../../diagnosis/fault.ts';
import { memoized } from '../../../../lib/maps.ts';
import { isForeignPolicy } from '../../../manifests/egress.ts';
import { isOptedOut } from '../../../manifests/workload.ts';
import type { KubeObject, Unread } from '../../objects.ts';
import type { Change, Subject } from '../../observation.ts';
import { type Candidate, warning } from '../analyzer.ts';
import type { Comparison, Side } from '../comparison.ts';
import { lostPermissions } from './lost-permissions.ts';
import { maySelect, readForeignPolicy } from './policies/foreign.ts';
import { whyNoToken } from './token.ts';

/** Applied before the change, a policy that allows the apiserver would itself block all other egress. */
const NOT_YET = 'This is not so yet. Make the fix a part of the change, and do not apply it alone.';

/** Compares a new pod of a workload before and after a change. A workload that the change adds has no `before`. */
export function compareSides(before: Side | undefined, after: Side): Comparison {
  const permissionLoss = before ? lostPermissions(before, after) : {};
  const tokenLoss = before && lostToken(before.subject, after.subject);
  const isBrought = (one: Candidate): boolean =>
    one.severity !== 'explanation' && isNew(one, before?.candidates ?? []);
  const brought = after.candidates
    .filter(isBrought)
    .map((one) => asPrediction(one, permissionLoss.candidate?.fault));
  const added = [...brought, tokenLoss, permissionLoss.candidate].filter((one) => one !== undefined);
  const unread = [
    permissionLoss.unread,
    ...unreadOnEitherSide(before, after),
    ...unevaluatedPolicies(after.subject),
  ];
  return {
    effect: effectOf(added, before, after),
    added,
    kept: after.candidates.filter((one) => !isBrought(one)),
    unread: unread.filter((one) => one !== undefined),
  };
}

/** Says whether a change breaks a workload, fixes all of its failures, or does neither. */
function effectOf(added: Candidate[], before: Side | undefined, after: Side): Comparison['effect'] {
  if (added.some(isFailure)) return 'breaks';
  const hadFailure = before?.candidates.some(isFailure);
  const failsAfter = after.candidates.some(isFailure);
  return hadFailure && !failsAfter ? 'cures' : 'none';
}

function isFailure({ severity }: Candidate): boolean {
  return severity === 'failure';
}

/** Whether the workload did not have a finding before the change, or had it only as a warning and now as a failure. */
function isNew(candidate: Candidate, before: Candidate[]): boolean {
  const { code, evidence } = candidate.fault;
  const comparable = isFailure(candidate) ? before.filter(isFailure) : before;
  const same = comparable.filter(({ fault }) => fault.code === code);
  if (code !== 'binding-broken') return same.length === 0;
  // This finding has a line of evidence for each broken binding, so a new line is a newly broken binding.
  const oldEvidence = same.flatMap(({ fault }) => fault.evidence);
  return evidence.some((line) => !oldEvidence.includes(line));
}

/** Adapts a finding that the change would bring. `loss` is the finding of the permissions that it would take away. */
function asPrediction(candidate: Candidate, loss: Fault | undefined): Candidate {
  if (isFailure(candidate)) return { ...candidate, fault: withEvidence(candidate.fault, [NOT_YET]) };
  return failureIfPermissionsLost(candidate, loss);
}

/** Turns a warning of a broken binding into a failure if the change also takes permissions away, not just narrows them. */
function failureIfPermissionsLost(candidate: Candidate, loss: Fault | undefined): Candidate {
  const { fault } = candidate;
  const isAboutRule = fault.variant === 'rule-ineffective' || fault.variant === 'watch-without-list';
  const isAboutBinding = fault.code === 'binding-broken' && !isAboutRule;
  const losesPermissions = loss !== undefined && loss.variant !== 'narrowed';
  return isAboutBinding && losesPermissions ? { ...candidate, severity: 'failure' } : candidate;
}

/** Warns of a workload that would lose its token. It then counts as excluded, so the check of the token does not run. */
function lostToken(before: Subject, after: Subject): Candidate | undefined {
  const becomesExcluded = !before.excluded && after.excluded;
  if (!becomesExcluded || isOptedOut(after.workload)) return undefined;
  const missing = whyNoToken(after);
  if (!missing || whyNoToken(before)) return undefined;
  const doubt =
    'It has a token now. No binding gives its ServiceAccount permissions, so it may have no use for one.';
  return warning(withEvidence(missing, [doubt]));
}

/** Returns what went unread before or after the change. It is marked essential if it could alter the answer. */
function unreadOnEitherSide(before: Side | undefined, after: Side): Unread[] {
  const failedLookupsBefore = before?.unread.filter(({ query }) => query) ?? [];
  return [...new Set([...failedLookupsBefore, ...after.unread])].map((one) => ({
    ...one,
    isEssential: one.isEssential ?? mayAlterEffect(one, before?.subject, after.subject),
  }));
}

/** Whether what could not be read might alter what the change does to this workload. */
function mayAlterEffect({ query }: Unread, before: Subject | undefined, after: Subject): boolean {
  const { change, owner, account } = after;
  // What has no query is a policy that could not be evaluated.
  if (!query) return touchedOfFamily(change, 'NetworkPolicy').length > 0;
  const { kind, namespace } = query;
  // A list of the whole cluster matters only to a change that has a cluster-scoped object too.
  const related = touchedOfFamily(change, kind).filter(({ metadata }) => namespace || !metadata.namespace);
  if (related.length > 0) return true;
  // A workload that gets another ServiceAccount depends on the roles and bindings of its namespace.
  const changesAccount = before !== undefined && before.account !== account;
  if (kind.includes('Role')) return changesAccount && Boolean(namespace);
  // A workload that is replaced depends on the policies that select it and on its ServiceAccount.
  return Boolean(change?.applies(owner)) && (kind.endsWith('Policy') || kind === 'ServiceAccount');
}

/** Returns the objects of a change that interact with those of this kind. */
function touchedOfFamily(change: Change | undefined, kind: string): KubeObject[] {
  return (change?.touched ?? []).filter((object) => familyOf(object.kind) === familyOf(kind));
}

/** Gives one name to kinds that interact, such as RoleBinding and ServiceAccount. */
function familyOf(kind: string): string {
  if (/Role|Account/.test(kind)) return 'RBAC';
  return kind.endsWith('Policy') ? 'policies' : kind;
}

/** Reports as unread each policy that the change touches, that may select the workload and that kubereach cannot evaluate. */
function unevaluatedPolicies(subject: Subject): Unread[] {
  const { change } = subject;
  if (!change || subject.excluded) return [];
  return unsupportedPoliciesIn(change)
    .filter((policy) => maySelect(policy, subject))
    .map(({ title }) => ({ unread: `kubereach cannot evaluate ${title}`, isEssential: true }));
}

const unsupportedPoliciesIn = memoized(({ touched }: Change) =>
  touched.filter(isUnsupportedPolicy).map(readForeignPolicy),
);

/** Whether an object is a network policy that kubereach cannot evaluate: any but Kubernetes' own and Cilium's. */
function isUnsupportedPolicy(object: KubeObject): boolean {
  // Calico's and Antrea's may be called just NetworkPolicy, in their own API group.
  return isForeignPolicy(object) || /^(?!Cilium).+NetworkPolicy$/.test(object.kind);
}
