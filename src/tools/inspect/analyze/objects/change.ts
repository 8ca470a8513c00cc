import { isDeepStrictEqual } from 'node:util';
import { type Fault, withEvidence } from '../../../../diagnosis/fault.ts';
import { memoized } from '../../../../lib/maps.ts';
import { isForeignPolicy, rulesOf } from '../../../manifests/egress.ts';
import { isOptedOut } from '../../../manifests/workload.ts';
import type { KubeObject, Unread } from '../../objects.ts';
import type { Change, Subject } from '../../observation.ts';
import { type Candidate, warning } from '../analyzer.ts';
import type { Comparison, Side } from '../comparison.ts';
import { lostPermissions } from './lost-permissions.ts';
import { type Egress, findEgress } from './policies/egress.ts';
import { maySelect, readForeignPolicy } from './policies/foreign.ts';
import { whyNoToken } from './token.ts';

/** Applied before the change, a policy that allows the apiserver would itself block all other egress. */
const NOT_YET = 'This is not so yet. Make the fix a part of the change, and do not apply it alone.';

/** Compares a workload's findings before and after a change. A workload that the change adds has no `before`. */
export function compareSides(before: Side | undefined, after: Side): Comparison {
  const permissionLoss = before ? lostPermissions(before, after) : {};
  const tokenLoss = before && lostToken(before.subject, after.subject);
  // An `explanation` only accounts for an error that the pod already reports, so no change is blamed for it.
  const isCausedByChange = (one: Candidate): boolean =>
    one.severity !== 'explanation' && isNew(one, before?.candidates ?? []);
  const caused = after.candidates.filter(isCausedByChange);
  const predictions = caused.map((one) => asPrediction(one, permissionLoss.candidate?.fault));
  const added = [...predictions, tokenLoss, permissionLoss.candidate].filter((one) => one !== undefined);
  const unread = [
    permissionLoss.unread,
    ...unreadOnEitherSide(before, after),
    ...unevaluatedPolicies(after.subject),
    before && undecidedEgress(before.subject, after.subject),
  ].filter((one) => one !== undefined);
  const kept = after.candidates.filter((one) => !caused.includes(one));
  return { effect: effectOf(added, before, after, unread), added, kept, unread };
}

/** Says whether a change breaks a workload, fixes all of its failures, or does neither. */
function effectOf(
  added: Candidate[],
  before: Side | undefined,
  after: Side,
  unread: Unread[],
): Comparison['effect'] {
  if (added.some(isFailure)) return 'breaks';
  // A failure may only have gone out of sight.
  if (unread.some(({ isEssential }) => isEssential)) return 'none';
  const hadFailure = before?.candidates.some(isFailure);
  const failsAfter = after.candidates.some(isFailure);
  return hadFailure && !failsAfter ? 'cures' : 'none';
}

function isFailure({ severity }: Candidate): boolean {
  return severity === 'failure';
}

/** Whether a finding is not among those from `before` the change. A warning that became a failure counts as new. */
function isNew(candidate: Candidate, before: Candidate[]): boolean {
  const { code, evidence } = candidate.fault;
  const comparable = isFailure(candidate) ? before.filter(isFailure) : before;
  const same = comparable.filter(({ fault }) => fault.code === code);
  if (code !== 'binding-broken') return same.length === 0;
  // This finding has a line of evidence for each broken binding, so a new line is a newly broken binding.
  const oldEvidence = same.flatMap(({ fault }) => fault.evidence);
  return evidence.some((line) => !oldEvidence.includes(line));
}

/** Adapts a finding that the change would cause: a failure gets a note that it lies ahead, and a warning may become a failure. */
function asPrediction(candidate: Candidate, permissionLoss: Fault | undefined): Candidate {
  const { fault } = candidate;
  if (isFailure(candidate)) return { ...candidate, fault: withEvidence(fault, [NOT_YET]) };
  // A newly broken binding is a failure if the workload also loses permissions outright.
  const isAboutRule = fault.variant === 'rule-ineffective' || fault.variant === 'watch-without-list';
  const isAboutBinding = fault.code === 'binding-broken' && !isAboutRule;
  const losesPermissions = permissionLoss !== undefined && permissionLoss.variant !== 'narrowed';
  return isAboutBinding && losesPermissions ? { ...candidate, severity: 'failure' } : candidate;
}

/** Warns of a workload that would lose its token. The token check misses this, as it skips workloads that seem not to use the API. */
function lostToken(before: Subject, after: Subject): Candidate | undefined {
  const becomesExcluded = !before.excluded && after.excluded;
  if (!becomesExcluded || isOptedOut(after.workload)) return undefined;
  const missing = whyNoToken(after);
  if (!missing || whyNoToken(before)) return undefined;
  const doubt =
    'It has a token now. No binding gives its ServiceAccount permissions, so it may have no use for one.';
  return warning(withEvidence(missing, [doubt]));
}

/** Lists what could not be read before or after the change, and marks as essential whatever could alter the answer. */
function unreadOnEitherSide(before: Side | undefined, after: Side): Unread[] {
  const failedLookupsBefore = before?.unread.filter(({ query }) => query) ?? [];
  return [...new Set([...failedLookupsBefore, ...after.unread])].map((one) => ({
    ...one,
    isEssential: one.isEssential ?? mayAlterEffect(one, before?.subject, after.subject),
  }));
}

/** Whether the objects that a failed `query` asked for might alter what the change does to this workload. */
function mayAlterEffect({ query }: Unread, before: Subject | undefined, after: Subject): boolean {
  // Without a query, no lookup failed: a network policy could not be evaluated.
  if (!query) return touchedOfFamily(after.change, 'NetworkPolicy').length > 0;
  const isClusterWide = !query.namespace;
  const related = touchedOfFamily(after.change, query.kind);
  // A cluster-wide lookup matters only if the change has a related object that is cluster-scoped.
  if (related.some(({ metadata }) => !isClusterWide || !metadata.namespace)) return true;
  // A workload that gets another ServiceAccount depends on the roles and bindings of its namespace.
  const changesServiceAccount = before !== undefined && before.account !== after.account;
  if (query.kind.includes('Role')) return changesServiceAccount && !isClusterWide;
  // A workload that is replaced depends on the policies that select it and on its ServiceAccount.
  const replacesWorkload = after.change?.applies(after.owner) ?? false;
  return replacesWorkload && (query.kind.endsWith('Policy') || query.kind === 'ServiceAccount');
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

/** Reports as unread a change to a workload's policies if, with the apiserver's address unknown, they may block it. */
function undecidedEgress(before: Subject, after: Subject): Unread | undefined {
  if (!after.needsApi) return undefined;
  const { egress } = findEgress(after);
  if (!egress || egress.isOpen !== undefined || egress.apiservers.length > 0) return undefined;
  // Policies only add up, so a pod that was limited but not surely blocked loses nothing while all of its rules stay.
  const old = findEgress(before).egress;
  if (old && old.isOpen !== false && keepsRules(old, egress)) return undefined;
  const unread = `the effect of ${egress.names} depends on the apiserver's address, which is unknown`;
  return { unread, isEssential: true };
}

function keepsRules(before: Egress, after: Egress): boolean {
  const remaining = rulesOf(after.policies);
  return rulesOf(before.policies).every((rule) => remaining.some((one) => isDeepStrictEqual(one, rule)));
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
