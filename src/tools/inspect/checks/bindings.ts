import { describePermissions, grantFix } from '../../../agent/permissions/grant.ts';
import { type Fault, fault, withEvidence } from '../../../diagnosis/fault.ts';
import { passed, skipped } from '../../../diagnosis/outcome.ts';
import { type Rule, usernameOf } from '../../../kube/rbac.ts';
import { listed } from '../../../lib/words.ts';
import {
  bindingsUnder,
  findGrants,
  type Grant,
  type Grants,
  givenBeyond,
  hasBuiltInRole,
  withRole,
} from '../sources/bindings.ts';
import { isUnplaced } from '../sources/file-source.ts';
import { itemsOf, nameOf } from '../sources/source.ts';
import { identify } from '../workloads/list.ts';
import type { Subject } from '../workloads/subject.ts';
import { isAccountSeen } from './account.ts';
import type { Found } from './check.ts';
import { findStrays, type Stray } from './strays.ts';

/** Finds bindings that are meant for the workload and do not do their job. That needs no word on what it requires. */
export async function checkBindings(subject: Subject): Promise<Found> {
  const held = await findGrants(subject);
  const { own, hasRights, unread } = held;
  const [isSeen, strays] = [await isAccountSeen(subject), await findStrays(subject, hasRights)];
  // Files may bind an account in one namespace for another install, and leave this one's to be made elsewhere.
  const doubtful = strays.filter(({ account }) => !isSeen && !subject.cluster && account === subject.account);
  const sure = strays.filter((stray) => !doubtful.includes(stray));
  const broken = [
    ...(await misnaming(subject, sure, held)),
    ...(hasRights ? [] : await asUser(subject)),
    ...(await withoutRole(subject, own)),
  ];
  if (broken.length > 0 && !hasRights && unread.length === 0 && isSeen)
    return broken.map((found) => withEvidence(found, ['That leaves its account with no rights.']));
  const warnings = [...broken, ...watchWithoutList(subject, held)];
  const unseen = doubtful[0]
    ? [`its account is not in the files, which bind one of its name in ${doubtful[0].namespace}`]
    : unread;
  if (own.length === 0 && unseen.length > 0) return skipped(`skipped: ${unseen.join('; ')}`, ...warnings);
  if (own.length === 0 && warnings.length === 0) return undefined;
  const roles = [...new Set(own.map(({ roleTitle }) => `the ${roleTitle}`))];
  return passed(`its account is bound to ${listed(roles, 3) || 'no role'}`, ...warnings);
}

/** Bindings that name another account in its place, and would give it something that it lacks. */
async function misnaming(subject: Subject, strays: Stray[], { grants, own }: Grants): Promise<Fault[]> {
  const costly: Stray[] = [];
  for (const stray of strays) {
    const grant = await withRole(subject.source, stray.binding);
    const isBound = own.some(({ roleTitle }) => roleTitle === grant.roleTitle);
    if (grant.rules.length > 0 ? givenBeyond(grant, grants).length > 0 : !isBound) costly.push(stray);
  }
  const evidence = costly.map(
    ({ binding, namespace, account, why }) =>
      `the ${binding.title} names the account ${namespace}/${account}, ${why}, but it runs as ${subject.namespace}/${subject.account}`,
  );
  const variant = costly[0]?.namespace === subject.namespace ? 'other-account' : 'other-namespace';
  return costly.length > 0 ? [fault('binding-broken', evidence, { variant, likely: true })] : [];
}

/** In a cluster, a person may share an account's name. So only a binding in files counts. */
async function asUser(subject: Subject): Promise<Fault[]> {
  const { account, cluster, proposal } = subject;
  const lines = (await bindingsUnder(subject, `User ${account}`))
    .filter(({ manifest }) => !cluster || proposal?.holds(identify(manifest)))
    .map(({ title }) => `the ${title} names ${account} as a User, but it is a ServiceAccount`);
  return lines.length > 0 ? [fault('binding-broken', lines, { likely: true })] : [];
}

/** A role that files lack may exist all the same, so there it counts as rights, and this stays a warning. */
async function withoutRole(subject: Subject, own: Grant[]): Promise<Fault[]> {
  const lines: string[] = [];
  for (const grant of own) {
    const { title, roleTitle, role } = grant;
    const why =
      'items' in role
        ? role.items.length === 0 && 'does not exist'
        : !role.query && !(await mayLieElsewhere(subject, grant)) && 'is not in the files';
    if (why) lines.push(`the ${title} names the ${roleTitle}, which ${why}`);
  }
  return lines.length > 0
    ? [fault('binding-broken', lines, { variant: 'role-missing', likely: !subject.cluster })]
    : [];
}

/** A role may come with the cluster, or meet its binding only in the namespace that the files are applied to. */
async function mayLieElsewhere(subject: Subject, grant: Grant): Promise<boolean> {
  if (hasBuiltInRole(grant)) return true;
  const roles = itemsOf(await subject.source.find({ kind: grant.roleRef.kind }));
  return roles.some((role) => nameOf(role) === grant.roleRef.name && isUnplaced(role, grant.manifest));
}

/** Installs often throw in watch for another project's resource that they only write. */
function feedsInformer({ verbs, apiGroups, resourceNames }: Rule): boolean {
  const isCustom = apiGroups?.every((group) => group?.includes('.') && !group.endsWith('.k8s.io'));
  const writes = verbs.some((verb) => verb !== 'get' && verb !== 'watch');
  return (
    verbs.includes('watch') && !verbs.includes('list') && !resourceNames?.length && !(isCustom && writes)
  );
}

/** An informer lists before it watches, so a role that allows only the watch never lets it start. */
function watchWithoutList(subject: Subject, { grants, own, unread }: Grants): Fault[] {
  // A role that we did not see may give the list, though not the two that every aggregated API is bound to.
  const mayGive = ({ role, roleRef }: Grant): boolean =>
    'unknown' in role && !/auth-delegator$|authentication-reader$/.test(roleRef.name);
  if (unread.length > 0 || grants.some(mayGive)) return [];
  const lacking = own.flatMap((grant) => {
    const rules = grant.rules.filter(feedsInformer).map((rule) => ({ ...rule, verbs: ['list'] }));
    return givenBeyond({ ...grant, rules }, grants).filter((need) => 'resource' in need && !need.subresource);
  });
  if (lacking.length === 0) return [];
  const evidence = describePermissions(lacking).map((right) => `it may watch, but may not ${right}`);
  const fix = grantFix(lacking, usernameOf(subject));
  return [fault('binding-broken', evidence, { variant: 'watch-without-list', likely: true, fix })];
}
