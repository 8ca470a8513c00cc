import { withEvidence } from '../../../../diagnosis/fault.ts';
import { cached } from '../../../../lib/maps.ts';
import { isForeignPolicy } from '../../../manifests/egress.ts';
import { isOptedOut } from '../../../manifests/workload.ts';
import type { KubeObject, Unread } from '../../objects.ts';
import type { Change, Subject } from '../../observation.ts';
import { type Candidate, warning } from '../analyzer.ts';
import type { Comparison, Side } from '../comparison.ts';
import { lostPermissions } from './lost-permissions.ts';
import { type ForeignPolicy, maySelect, readForeignPolicy } from './policies/foreign.ts';
import { tokenFault } from './token.ts';

/** A policy that opens one way, if applied without the one that closes the rest, would close the rest itself. */
const NOT_YET = 'This is not so yet. Make the fix a part of the change, and do not apply it alone.';

const foreignInChange = new WeakMap<Change, ForeignPolicy[]>();

/** Compares a new pod of a workload before and after a change. A workload that the change adds has no `before`. */
export function compareSides(before: Side | undefined, after: Side): Comparison {
  const loss = before ? lostPermissions(before.subject, after.subject) : {};
  const token = before && lostToken(before.subject, after.subject);
  const brought = after.candidates.filter(
    (one) => one.severity !== 'explanation' && isNew(one, before?.candidates ?? []),
  );
  const added = [
    ...brought.map((one) => asEffect(one, loss.candidate !== undefined)),
    ...[token, loss.candidate].flatMap((one) => one ?? []),
  ];
  return {
    effect: effectOf(added, before, after),
    added,
    kept: after.candidates.filter((one) => !brought.includes(one)),
    unread: [
      ...(loss.unread ? [loss.unread] : []),
      ...unreadOnEitherSide(before, after),
      ...foreignPolicies(after.subject),
    ],
  };
}

function effectOf(added: Candidate[], before: Side | undefined, after: Side): Comparison['effect'] {
  if (added.some(isFailure)) return 'breaks';
  return before?.candidates.some(isFailure) && !after.candidates.some(isFailure) ? 'cures' : 'none';
}

function isFailure({ severity }: Candidate): boolean {
  return severity === 'failure';
}

/** Whether the workload did not have a finding before, or had it only as a warning. Each broken binding counts apart. */
function isNew(candidate: Candidate, before: Candidate[]): boolean {
  const { code, evidence } = candidate.fault;
  const same = before.filter((one) => one.fault.code === code && (isFailure(one) || !isFailure(candidate)));
  if (code !== 'binding-broken') return same.length === 0;
  return evidence.some((line) => !same.some(({ fault }) => fault.evidence.includes(line)));
}

/** Weighs a finding that the change brings. A broken binding is a failure if it is proven, or if permissions are lost. */
function asEffect(candidate: Candidate, losesPermissions: boolean): Candidate {
  const { fault } = candidate;
  if (isFailure(candidate)) return { ...candidate, fault: withEvidence(fault, [NOT_YET]) };
  const isBinding = fault.code === 'binding-broken' && !/^(watch|rule)-/.test(fault.variant ?? '');
  return isBinding && (losesPermissions || !fault.likely) ? { ...candidate, severity: 'failure' } : candidate;
}

/** Warns when a workload that is not known to use the API would lose its token. */
function lostToken(before: Subject, after: Subject): Candidate | undefined {
  if (before.excluded || !after.excluded || isOptedOut(after.workload)) return undefined;
  const token = tokenFault(after);
  if (typeof token !== 'object' || typeof tokenFault(before) === 'object') return undefined;
  const doubt =
    'It has a token now. No binding gives its ServiceAccount permissions, so it may have no use for one.';
  return warning(withEvidence(token, [doubt]));
}

/** Returns what could not be read. What the change may interact with is essential. */
function unreadOnEitherSide(before: Side | undefined, { subject, unread }: Side): Unread[] {
  const changesAccount = before !== undefined && before.subject.account !== subject.account;
  const failedBefore = before?.unread.filter(({ query }) => query) ?? [];
  return [...new Set([...failedBefore, ...unread])].map((one) => ({
    ...one,
    isEssential: one.isEssential ?? bearsOnChange(one, subject, changesAccount),
  }));
}

/** Whether what could not be read might alter what the change does to this workload. */
function bearsOnChange({ query }: Unread, { change, owner }: Subject, changesAccount: boolean): boolean {
  // What is no lookup is a policy that could not be evaluated.
  if (!query) return touchesTopic(change, 'NetworkPolicy', owner.namespace);
  const { kind, namespace } = query;
  if (touchesTopic(change, kind, namespace)) return true;
  if (kind.includes('Role')) return changesAccount && Boolean(namespace);
  const replacesWorkload = Boolean(change?.applies(owner));
  return replacesWorkload && /Policy|Account/.test(kind);
}

/** Whether a change touches objects that interact with this kind. A change within namespaces needs only what is in them. */
function touchesTopic(change: Change | undefined, kind: string, namespace: string | undefined): boolean {
  const topicOf = (one: string): string =>
    /Role|Account/.test(one) ? 'RBAC' : one.replace(/.*Policy$/, 'policies');
  return (change?.touched ?? []).some(
    (object) => topicOf(object.kind) === topicOf(kind) && (Boolean(namespace) || !object.metadata.namespace),
  );
}

/** Returns the policies of a change that may select the workload, and that kubereach cannot evaluate. */
function foreignPolicies(subject: Subject): Unread[] {
  const { change } = subject;
  if (!change || subject.excluded) return [];
  const policies = cached(foreignInChange, change, () =>
    change.touched.filter(isForeign).map(readForeignPolicy),
  );
  return policies
    .filter((policy) => maySelect(policy, subject))
    .map(({ title }) => ({ unread: `kubereach cannot evaluate ${title}`, isEssential: true }));
}

function isForeign(object: KubeObject): boolean {
  return isForeignPolicy(object) || /^(?!Cilium).+NetworkPolicy$/.test(object.kind);
}
