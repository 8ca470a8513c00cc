import { type Fault, fault, withEvidence } from '../../../../diagnosis/fault.ts';
import { cached, grouped } from '../../../../lib/maps.ts';
import { listed } from '../../../../lib/words.ts';
import { itemsOf, type ObjectOf, type Objects } from '../../objects.ts';
import type { Subject } from '../../observation.ts';
import { type BrokenBinding, brokenBindingsOf } from '../../rbac/broken-bindings.ts';
import { describeDangling } from '../../rbac/dangling.ts';
import {
  type Grant,
  hasBuiltInRole,
  type Permissions,
  permissionsInGrant,
  permissionsOf,
  withRole,
} from '../../rbac/grants.ts';
import { isUseless, knownResources } from '../../rbac/served.ts';
import { type Analysis, type Candidate, checked, failure, skipped, warning } from '../analyzer.ts';
import { ineffectiveRules } from './rules.ts';
import { isServiceAccountSeen } from './service-account.ts';

const MOST_BINDINGS = 10;

/** What holds for every workload of one ServiceAccount. */
interface OwnBindings {
  /** Its bindings give it something, or may. */
  hasPermissions: boolean;
  missingRoles: Fault[];
  rules: Fault[];
  roles: string;
}

const ownBindings = new WeakMap<Permissions, OwnBindings>();

/** Finds the bindings and rules that are meant for the workload and grant it nothing. */
export function analyzeBindings(subject: Subject): Analysis | undefined {
  const permissions = permissionsOf(subject.objects, subject);
  const own = cached(ownBindings, permissions, () => checkOwnBindings(subject, permissions));
  const hasNothing = !own.hasPermissions && permissions.unread.length === 0 && isServiceAccountSeen(subject);
  const asCandidate = (found: Fault, isSure = true): Candidate =>
    hasNothing && isSure
      ? failure(withEvidence(found, ['That leaves its ServiceAccount with no permissions.']), [
          'permission-denied',
        ])
      : warning(found);

  const broken = brokenBindingsOf(subject).filter(
    (one) => concerns(one, subject, own.hasPermissions) && wouldAddPermissions(one, subject, permissions),
  );
  const candidates = [
    ...[...grouped(broken, (one) => variantOf(one, subject) ?? '').values()].map((same) =>
      asCandidate(
        brokenFault(same, subject),
        same.some((one) => isSurelyMeant(one, subject)),
      ),
    ),
    ...own.missingRoles.map((found) => asCandidate(found, !found.likely)),
    ...own.rules.map((found) => asCandidate(found, found.variant === 'rule-ineffective')),
  ];
  if (!own.roles && permissions.unread.length > 0)
    return skipped(`skipped: ${permissions.unread.map(({ unread }) => unread).join('; ')}`, ...candidates);
  if (!own.roles && candidates.length === 0) return undefined;
  return checked(`its ServiceAccount is bound to ${own.roles || 'no role'}`, ...candidates);
}

function checkOwnBindings(subject: Subject, permissions: Permissions): OwnBindings {
  const { grants } = permissions.own;
  const givesSomething = (grant: Grant): boolean =>
    grant.unreadRole !== undefined ||
    permissionsInGrant(grant).some((permission) => !isUseless(permission, knownResources(subject.cluster)));
  const missing = grants.flatMap((grant) => describeMissingRole(grant, subject.objects) ?? []);
  const isProven = grants.some(({ isRoleMissing, isForApi }) => isRoleMissing && isForApi);
  const missingRoles = fault('binding-broken', missing.slice(0, MOST_BINDINGS), {
    variant: 'role-missing',
    likely: !isProven,
  });
  return {
    hasPermissions: permissions.bySubject.some(({ forApi }) => forApi.some(givesSomething)),
    missingRoles: missing.length > 0 ? [missingRoles] : [],
    rules: ineffectiveRules(subject, permissions),
    roles: listed([...new Set(grants.map(({ roleTitle }) => `the ${roleTitle}`))], 3),
  };
}

/** A role that the files lack may come with the cluster, or meet its binding only where the files are applied. */
function describeMissingRole(grant: Grant, objects: Objects): string | undefined {
  const names = `the ${grant.title} names the ${grant.roleTitle}`;
  if (grant.isRoleMissing) return `${names}, which does not exist`;
  if (!grant.unreadRole?.isAbsent || hasBuiltInRole(grant)) return undefined;
  const [namesake] =
    (grant.roleRef.kind === 'Role' && objects.shared(rolesByName).get(grant.roleRef.name)) || [];
  const mayMeet = namesake && [namesake, grant.object].some(({ origin }) => origin?.isNamespaceAssumed);
  return mayMeet ? undefined : `${names}, which is not in the files`;
}

function rolesByName(objects: Objects): Map<string, ObjectOf<'Role'>[]> {
  return grouped(itemsOf(objects.find({ kind: 'Role' })), ({ metadata }) => metadata.name);
}

/** Whether a broken binding is worth telling this workload's owner about. */
function concerns(broken: BrokenBinding, { account }: Subject, hasPermissions: boolean): boolean {
  const { tie, isDoubtful, isSameInstall, subject } = broken;
  if (subject.name === account && tie === 'subject') return true;
  if (isDoubtful) return !hasPermissions && tie !== 'several';
  return tie !== 'several' || isSameInstall || (!hasPermissions && account !== 'default');
}

/** Whether a broken binding was surely written for this workload, so that being left with nothing is a failure. */
function isSurelyMeant(
  { tie, isDoubtful, isSameInstall, problem }: BrokenBinding,
  { account }: Subject,
): boolean {
  if (tie === 'subject') return true;
  if (isDoubtful) return problem === 'unused' && tie === 'labels';
  if (tie === 'several') return isSameInstall && account !== 'default';
  return isSameInstall || account !== 'default';
}

function wouldAddPermissions(
  { binding }: BrokenBinding,
  subject: Subject,
  { own, allows }: Permissions,
): boolean {
  const grant = withRole(subject.objects, binding);
  if (grant.rules.length === 0)
    return !own.inScope(grant.scope).some(({ roleTitle }) => roleTitle === grant.roleTitle);
  const known = knownResources(subject.cluster);
  return permissionsInGrant(grant).some((permission) => !allows(permission) && !isUseless(permission, known));
}

/** A binding that is wrong in itself has no variant. */
function variantOf(
  { problem, subject }: BrokenBinding,
  { account }: Subject,
): 'other-namespace' | 'other-account' | undefined {
  if (problem === 'refused' || problem === 'user') return undefined;
  return subject.name === account ? 'other-namespace' : 'other-account';
}

function brokenFault(same: [BrokenBinding, ...BrokenBinding[]], subject: Subject): Fault {
  const variant = variantOf(same[0], subject);
  const runsAs = variant ? `, but the workload runs as ${subject.namespace}/${subject.account}` : '';
  const evidence = same.slice(0, MOST_BINDINGS).map((one) => describeDangling(one) + runsAs);
  return fault('binding-broken', evidence, { variant, likely: same[0].problem !== 'refused' });
}
