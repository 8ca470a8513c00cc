import { type Fault, fault, withEvidence } from '../../../../diagnosis/fault.ts';
import { cached, grouped } from '../../../../lib/maps.ts';
import { listed } from '../../../../lib/words.ts';
import { itemsOf, type KubeObject, type ObjectOf, type Objects } from '../../objects.ts';
import type { Subject } from '../../observation.ts';
import { type BrokenBinding, brokenBindingsOf } from '../../rbac/broken-bindings.ts';
import { describeDangling } from '../../rbac/dangling.ts';
import {
  type Grant,
  hasBuiltInRole,
  isAdminGrant,
  type Permissions,
  permissionsInGrant,
  permissionsOf,
  withRole,
} from '../../rbac/grants.ts';
import { isUseless, knownResources } from '../../rbac/served.ts';
import { unboundRoleOf } from '../../rbac/unbound-roles.ts';
import { type Analysis, type Candidate, checked, failure, skipped, warning } from '../analyzer.ts';
import { ineffectiveRules } from './rules.ts';
import { isServiceAccountSeen } from './service-account.ts';

const MOST_BINDINGS = 10;

/** What holds for every workload of one ServiceAccount. */
interface OwnBindings {
  /** Its bindings give it something, or may. */
  hasPermissions: boolean;
  missingRoles: Mistake[];
  ineffectiveRules: Fault[];
  /** Names a few of the roles that it is bound to. It is empty if there are none. */
  roleNames: string;
}

interface Mistake {
  found: Fault;
  /** It surely is a mistake, and surely concerns this workload. */
  isCertain: boolean;
}

const ownBindings = new WeakMap<Permissions, OwnBindings>();

/** Finds the bindings and rules that are meant for the workload and grant it nothing. */
export function analyzeBindings(subject: Subject): Analysis | undefined {
  const permissions = permissionsOf(subject.objects, subject);
  const own = cached(ownBindings, permissions, () => checkOwnBindings(subject, permissions));
  const candidates = bindingCandidates(subject, permissions, own);
  // The row names its roles, or else says why none is known. With nothing to say, there is no row.
  if (own.roleNames) return checked(`its ServiceAccount is bound to ${own.roleNames}`, ...candidates);
  if (permissions.unread.length > 0)
    return skipped(`skipped: ${permissions.unread.map(({ unread }) => unread).join('; ')}`, ...candidates);
  return candidates.length > 0 ? checked('its ServiceAccount is bound to no role', ...candidates) : undefined;
}

/** Lists the mistakes in RBAC. One is a failure if it is certain and leaves the ServiceAccount with nothing. */
function bindingCandidates(subject: Subject, permissions: Permissions, own: OwnBindings): Candidate[] {
  const couldListBindings = permissions.unread.length === 0;
  const isLeftWithNothing = !own.hasPermissions && couldListBindings && isServiceAccountSeen(subject);
  const mistakes = [
    ...mistakesInSubjects(subject, permissions, own.hasPermissions),
    ...own.missingRoles,
    ...own.ineffectiveRules.map((found) => ({ found, isCertain: found.variant === 'rule-ineffective' })),
  ];
  if (mistakes.length === 0) return isLeftWithNothing ? forgottenBinding(subject) : [];
  const consequence = 'That leaves its ServiceAccount with no permissions.';
  return mistakes.map(({ found, isCertain }) => {
    if (!isLeftWithNothing || !isCertain) return warning(found);
    return failure(withEvidence(found, [consequence]), ['permission-denied']);
  });
}

/** Warns of a role that came with the workload, but that nothing binds. The binding may be applied from elsewhere. */
function forgottenBinding(subject: Subject): Candidate[] {
  const role = unboundRoleOf(subject);
  if (!role) return [];
  const evidence = `no binding names the ${role.kind} ${role.metadata.name}, and the ServiceAccount ${subject.account} has no permissions`;
  return [warning(fault('binding-broken', [evidence], { variant: 'role-unbound', likely: true }))];
}

/** Finds the bindings that seem meant for the workload but grant nothing to anybody. Those that are alike make one mistake. */
function mistakesInSubjects(subject: Subject, permissions: Permissions, hasPermissions: boolean): Mistake[] {
  const broken = brokenBindingsOf(subject)
    .filter((one) => mayBeMeantForWorkload(one, subject, hasPermissions))
    .filter((one) => wouldAddPermissions(one, subject, permissions));
  const byVariant = grouped(broken, (one) => variantOf(one, subject) ?? '');
  return [...byVariant.values()].map((alike) => ({
    found: brokenFault(alike, subject),
    isCertain: alike.some((one) => isSurelyMeant(one, subject)),
  }));
}

/** Checks the bindings that name the ServiceAccount itself, for missing roles and for rules that grant nothing. */
function checkOwnBindings(subject: Subject, permissions: Permissions): OwnBindings {
  const { grants } = permissions.own;
  // A role that could not be read may grant anything, unless the files show that the binding misses it.
  const mayGrantSomething = (grant: Grant): boolean =>
    (grant.unreadRole !== undefined && !misplacedRole(grant, subject.objects)) ||
    permissionsInGrant(grant).some((permission) => !isUseless(permission, knownResources(subject)));
  const missingRoles = missingRoleMistakes(grants, subject.objects);
  const hasPermissions = permissions.bySubject.some(({ forApi }) => forApi.some(mayGrantSomething));
  return {
    hasPermissions,
    missingRoles,
    ineffectiveRules: ineffectiveRules(subject, permissions, hasPermissions),
    roleNames: listed([...new Set(grants.map(({ roleTitle }) => `the ${roleTitle}`))], 3),
  };
}

/** Reports all missing roles as one mistake. Only a binding that is meant for API calls can make that certain. */
function missingRoleMistakes(grants: Grant[], objects: Objects): Mistake[] {
  const lines = grants.flatMap((grant) => describeMissingRole(grant, objects) ?? []);
  if (lines.length === 0) return [];
  const apiGrants = grants.filter(({ isForApi }) => isForApi);
  const isKnownMissing = apiGrants.some(({ missingRole }) => missingRole);
  const evidence = lines.slice(0, MOST_BINDINGS);
  const found = fault('binding-broken', evidence, { variant: 'role-missing', likely: !isKnownMissing });
  const isCertain = isKnownMissing || apiGrants.some((grant) => misplacedRole(grant, objects));
  return [{ found, isCertain }];
}

/** Describes a binding whose role is missing from the cluster, or from files that should have it. */
function describeMissingRole(grant: Grant, objects: Objects): string | undefined {
  const lead = `the ${grant.title} names the ${grant.roleTitle}`;
  if (grant.missingRole) return `${lead}, ${grant.missingRole}`;
  if (!isRoleAbsentFromFiles(grant, objects)) return undefined;
  const misplaced = misplacedRole(grant, objects);
  if (!misplaced) return `${lead}, which is not in the files`;
  const { namespace } = misplaced.metadata;
  return `${lead}, but in the files that is ${namespace ? `a Role in ${namespace}` : 'a ClusterRole'}`;
}

/** Whether the files lack a binding's role, and nothing suggests that it will exist once they are applied. */
function isRoleAbsentFromFiles(grant: Grant, objects: Objects): boolean {
  const isAbsent = grant.unreadRole?.isAbsent ?? false;
  return isAbsent && !hasBuiltInRole(grant) && !mayShareNamespaceWithRole(grant, objects);
}

/** Finds the role that a binding means, if the files hold it as the other kind or in another namespace. */
function misplacedRole(grant: Grant, objects: Objects): KubeObject | undefined {
  if (!isRoleAbsentFromFiles(grant, objects)) return undefined;
  const { name } = grant.roleRef;
  const [clusterRole] = itemsOf(objects.find({ kind: 'ClusterRole', name }));
  return clusterRole ?? objects.shared(rolesByName).get(name)?.[0];
}

/** Whether a binding may find its Role once the files are applied, because one of the two names no namespace. */
function mayShareNamespaceWithRole({ roleRef, object: binding }: Grant, objects: Objects): boolean {
  if (roleRef.kind !== 'Role') return false;
  const role = objects.shared(rolesByName).get(roleRef.name)?.[0];
  return role !== undefined && [role, binding].some(({ origin }) => origin?.isNamespaceAssumed);
}

function rolesByName(objects: Objects): Map<string, ObjectOf<'Role'>[]> {
  return grouped(itemsOf(objects.find({ kind: 'Role' })), ({ metadata }) => metadata.name);
}

/** Whether a broken binding may have been meant for this workload. One that names its ServiceAccount always was. */
function mayBeMeantForWorkload(broken: BrokenBinding, workload: Subject, hasPermissions: boolean): boolean {
  const namesItsServiceAccount = broken.match === 'subject' && broken.subject.name === workload.account;
  if (namesItsServiceAccount) return true;
  if (isForOtherServiceAccount(broken, workload)) return false;
  const matchesWorkload = broken.match !== 'none';
  // An administrator's role is too much to suggest on a guess, or to a workload that has a role of its own.
  const needsStrongSign = broken.mayServeOthers || isAdminGrant(withRole(workload.objects, broken.binding));
  if (needsStrongSign) return matchesWorkload && !hasPermissions;
  // A workload gets a ServiceAccount of its own in order to be bound, so one with no permissions lacks a binding.
  const lacksBinding = workload.account !== 'default' && !hasPermissions;
  return matchesWorkload || broken.isSameInstall || lacksBinding;
}

/** Whether a binding is for a second ServiceAccount beside the workload's own, as charts keep for pods that are made later. */
function isForOtherServiceAccount({ problem, subject, binding }: BrokenBinding, workload: Subject): boolean {
  const { objects, namespace, account, owner } = workload;
  const workloadNames = [account, owner.name];
  const isNamedAfterWorkload = workloadNames.includes(subject.name) || workloadNames.includes(binding.name);
  if (account === 'default' || isNamedAfterWorkload || subject.kind !== 'ServiceAccount') return false;
  if (problem === 'unused') return true;
  return itemsOf(objects.find({ kind: 'ServiceAccount', namespace, name: subject.name })).length > 0;
}

/** Whether a broken binding was surely written for this workload. `match` says which part of it resembles the workload. */
function isSurelyMeant(broken: BrokenBinding, { account }: Subject): boolean {
  const { match, mayServeOthers, isSameInstall, problem } = broken;
  if (match === 'subject') return true;
  // If the binding resembles the workload but nothing uses its ServiceAccount, the workload lacks its serviceAccountName.
  if (mayServeOthers) return problem === 'unused' && match === 'binding';
  // A namespace may also hold leftovers of other apps, so there the workload must have a ServiceAccount that awaits a binding.
  return match !== 'none' && (isSameInstall || account !== 'default');
}

/** Whether the binding, if it worked, would give the ServiceAccount something that it lacks. */
function wouldAddPermissions({ binding }: BrokenBinding, subject: Subject, present: Permissions): boolean {
  const grant = withRole(subject.objects, binding);
  // With no rules to compare, it counts unless the ServiceAccount is already bound to that role.
  if (grant.rules.length === 0)
    return !present.own.inScope(grant.scope).some(({ roleTitle }) => roleTitle === grant.roleTitle);
  const known = knownResources(subject);
  return permissionsInGrant(grant).some((one) => !present.allows(one) && !isUseless(one, known));
}

/** Says whether a binding is invalid, or gets the ServiceAccount's namespace or its name wrong. A User or a Group gives none. */
function variantOf(
  { problem, subject }: BrokenBinding,
  { account }: Subject,
): 'refused' | 'other-namespace' | 'other-account' | undefined {
  if (problem === 'refused') return 'refused';
  if (subject.kind !== 'ServiceAccount') return undefined;
  return subject.name === account ? 'other-namespace' : 'other-account';
}

/** Makes one fault of the bindings that are broken in the same way. */
function brokenFault(bindings: [BrokenBinding, ...BrokenBinding[]], subject: Subject): Fault {
  const variant = variantOf(bindings[0], subject);
  const isRefused = variant === 'refused';
  const runsAs =
    variant && !isRefused ? `, but the workload runs as ${subject.namespace}/${subject.account}` : '';
  const evidence = bindings.slice(0, MOST_BINDINGS).map((one) => describeDangling(one) + runsAs);
  return fault('binding-broken', evidence, { variant, likely: !isRefused });
}
