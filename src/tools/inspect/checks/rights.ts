import { riskOf } from '../../../agent/permissions/escalation.ts';
import {
  describePermission,
  type Requirement,
  type ResourceAttributes,
  requiredOf,
} from '../../../agent/permissions/requirement.ts';
import {
  discoverFor,
  type Resolution,
  resolveRequirements,
  WITHOUT_DISCOVERY,
} from '../../../agent/permissions/resolve.ts';
import {
  denial,
  describeGranted,
  type PermissionReview,
  type Subject as Reviewed,
  checkPermissions as reviewRights,
  withSaid,
} from '../../../agent/permissions/review.ts';
import { type Fault, isFault, withEvidence } from '../../../diagnosis/fault.ts';
import { type Outcome, passed, skipped, warningsOf } from '../../../diagnosis/outcome.ts';
import { groupsOf, includes, scopeOf, usernameOf } from '../../../kube/rbac.ts';
import { UsageError } from '../../../lib/errors.ts';
import { shellWord } from '../../../lib/printable.ts';
import { MINUTE } from '../../../lib/time.ts';
import { listed } from '../../../lib/words.ts';
import {
  appliesTo,
  bindingsUnder,
  covers,
  findGrants,
  type Grant,
  hasBuiltInRole,
  isGranted,
  withRole,
} from '../sources/bindings.ts';
import { titleOf } from '../workloads/list.ts';
import type { Mention } from '../workloads/logs/logged-errors.ts';
import type { Subject } from '../workloads/subject.ts';
import { type Found, notChecked } from './check.ts';

const MOST_LOGGED_RIGHTS = 100;
const MOST_QUOTES = 3;
const MOST_NEAR_MISSES = 10;
/** An informer or a candidate asks again well within this time. */
const RETRIED_MS = 2 * MINUTE;

/** The rights that an error shows the workload's own account to have lacked. */
export function ownDenials(subject: Subject, { denials }: Mention): ResourceAttributes[] {
  // With --with, the pod that wrote the log may have had another account.
  const user = usernameOf({ ...subject, account: subject.logged?.account ?? subject.account });
  return (
    denials
      .filter((denied) => (denied.user ?? user) === user)
      // The next pod has another name and another node, so a right to one of these would not last.
      .map(({ need }) =>
        'name' in need && /^(pods|nodes)$/.test(need.resource) ? { ...need, name: undefined } : need,
      )
  );
}

/** Judges the rights that were required, and those that the log shows to have been denied, so that one Role cures all. */
export async function checkPermissions(subject: Subject): Promise<Found> {
  const { cluster, proposal, requirements } = subject;
  const logged = loggedNeeds(subject);
  if (requirements.length === 0 && logged.length === 0) return undefined;
  const reviewed = asReviewed(subject, logged);
  // The apiserver's reviews know nothing of roles that are only proposed.
  const { outcome, missing } =
    cluster && !proposal?.changesRights
      ? orGap(await reviewRights(cluster.api, requirements, reviewed))
      : await readBindings(subject, reviewed);

  if (!isFault(outcome)) {
    const fresh = outcome.skipped ? logged.filter(({ error }) => error.fresh) : [];
    // Whoever may not ask for reviews can often read the binding that has cured a denial.
    const grants = fresh.length > 0 ? (await findGrants(subject)).grants : [];
    const unchecked = fresh.filter(({ need }) => !isGranted(grants, need));
    if (unchecked.length === 0) return outcome;
    const reasons = [...quotes(unchecked), `Whether that still holds is unknown (${outcome.detail}).`];
    const needs = unchecked.map(({ need }) => need);
    return { ...denial(needs, reasons, reviewed), basis: 'said' };
  }
  if (missing.length === 0) return outcome;
  const standing = logged.filter(({ need }) => missing.includes(need));
  const { grants, own, unread } = await findGrants(subject);
  const found = withEvidence(
    // We can prove that a right is missing, but not that it is needed.
    { ...outcome, ...(standing.length === missing.length && { basis: 'said' }) },
    [
      ...(await nearMisses(subject, grants, missing)).slice(0, MOST_NEAR_MISSES),
      unread.length > 0 && `Not searched for a near miss: ${unread.join('; ')}.`,
      ...quotes(standing),
      ownRoles(own, missing),
    ],
  );
  // A workload that has stopped asking and runs on can do without. So could one that has finished its work.
  const didWithout = ({ error }: LoggedNeed): boolean =>
    (error.ageMs > RETRIED_MS && Boolean(error.container.ready)) || subject.status?.phase === 'Succeeded';
  return requirements.length === 0 && standing.length > 0 && standing.every(didWithout)
    ? passed('a right that it asked for earlier is still missing', found)
    : found;
}

/** Trouble in asking is ours, and says nothing of the workload. */
function orGap(verdict: PermissionReview): PermissionReview {
  const { outcome, missing } = verdict;
  const [trouble] = (isFault(outcome) ? [outcome] : warningsOf(outcome)).filter(
    ({ code }) => !/^(permission-denied|resource-unknown|websocket-denied)$/.test(code),
  );
  if (!trouble && !('skipped' in outcome)) return verdict;
  const gap = trouble
    ? { unknown: `the rights could not be reviewed (${trouble.evidence[0]})` }
    : { unknown: 'you may not create access reviews', access: 'create subjectaccessreviews' };
  return { outcome: notChecked(gap), missing };
}

interface LoggedNeed {
  need: ResourceAttributes;
  /** The latest error that names it. */
  error: Mention;
}

function loggedNeeds(subject: Subject): LoggedNeed[] {
  const needs = new Map<string, LoggedNeed>();
  for (const error of subject.logged?.errors ?? []) {
    for (const need of ownDenials(subject, error)) needs.set(describePermission(need), { need, error });
  }
  return [...needs.values()].slice(-MOST_LOGGED_RIGHTS);
}

/** The lines that ask for most come first, so that harmless ones cannot push them out of sight. */
function quotes(logged: LoggedNeed[]): string[] {
  const ordered = [...logged.filter(({ need }) => riskOf(need)), ...logged];
  return [...new Set(ordered.map(({ error }) => error.quote))].slice(0, MOST_QUOTES);
}

/** Where the missing rights belong, for people whose roles come from git or a chart. */
function ownRoles(own: Grant[], missing: ResourceAttributes[]): string {
  const fits = ({ scope }: Grant): boolean => !scope || missing.some((need) => scopeOf(need) === scope);
  const isTheirs = (grant: Grant): boolean => !hasBuiltInRole(grant) && !grant.name?.startsWith('kubereach:');
  const roles = own.filter((grant) => grant.rules.length > 0 && fits(grant) && isTheirs(grant));
  const names = listed([...new Set(roles.map(({ roleTitle }) => `the ${roleTitle}`))], 3);
  return (
    names && `Its account has ${names}. If you keep that in git or a chart, add the rules there instead.`
  );
}

/** Bindings that look meant to grant what is missing, and why they do not. */
async function nearMisses(
  subject: Subject,
  grants: Grant[],
  missing: ResourceAttributes[],
): Promise<string[]> {
  const { source, namespace, account } = subject;
  const lines = grants.map((grant) => {
    const { title, roleTitle, roleRef, rules, role } = grant;
    const names = `The ${title} names the ${roleTitle}`;
    if ('unknown' in role) return roleRef.kind === 'Role' && `${names}, but ${role.unknown}.`;
    if (role.items.length === 0) return `${names}, which does not exist.`;
    const need = missing.find((candidate) => covers(rules, candidate) && !appliesTo(grant, candidate));
    const wanted = need && (scopeOf(need) ? `in ${scopeOf(need)}` : 'cluster-wide');
    return wanted && `The ${title} grants it only in that namespace; it is needed ${wanted}.`;
  });
  for (const binding of await bindingsUnder(subject, `/${account}`)) {
    const { title, scope, subjects } = binding;
    // Every namespace has a default account, so another's is a near miss only in a binding that applies here.
    if (
      (account === 'default' && scope && scope !== namespace) ||
      subjects.some((one) => includes(one, subject))
    )
      continue;
    const { rules } = await withRole(source, binding);
    const namesake = subjects.find(({ name }) => name === account);
    const home = namesake?.kind === 'ServiceAccount' ? ` of namespace ${namesake.namespace}` : '';
    if (missing.some((need) => covers(rules, need)))
      lines.push(`The ${title} would grant it, but names the ${namesake?.kind} ${account}${home}.`);
  }
  return lines.flatMap((line) => line || []);
}

/** What requirements come to for a workload, by the cluster's discovery if there is one. */
export async function resolveFor(subject: Subject, requirements: Requirement[]): Promise<Resolution | Fault> {
  const required = requiredOf(subject, requirements);
  const known = subject.cluster && (await discoverFor(required, subject.cluster.api));
  return resolveRequirements(
    required,
    subject.namespace,
    known && !isFault(known) ? known : WITHOUT_DISCOVERY,
  );
}

/** Works rights out from RBAC objects alone, where no apiserver can be asked about them. */
async function readBindings(subject: Subject, reviewed: Reviewed): Promise<PermissionReview> {
  const verdict = (outcome: Outcome<true>, missing: ResourceAttributes[] = []): PermissionReview => ({
    outcome,
    missing,
  });
  const resolution = await resolveFor(subject, subject.requirements);
  if (isFault(resolution)) return verdict(resolution);
  const [vague] = resolution.unresolved;
  if (vague)
    throw new UsageError(
      `--require: rights in files are judged with no cluster to resolve "${vague}"; write it as PLURAL.GROUP`,
    );

  const { grants, unread } = await findGrants(subject);
  const needs = withSaid(resolution.needs, reviewed);
  const missing = needs.filter((need) => !isGranted(grants, need));
  if (missing.length === 0) return verdict(passed(describeGranted(needs)));
  if (unread.length > 0) return verdict(skipped(`skipped: ${unread.join('; ')}`));
  // A ClusterRole that the files lack is usually one of the cluster's own, such as view.
  const unseen = grants.find(
    (grant) =>
      'unknown' in grant.role &&
      grant.roleRef.kind === 'ClusterRole' &&
      missing.every((need) => appliesTo(grant, need)),
  );
  const why = subject.cluster ? 'could not be read' : 'is not in the files';
  if (unseen) return verdict(skipped(`skipped: it depends on the ${unseen.roleTitle}, which ${why}`));
  const basis = `Only ${subject.cluster ? 'roles and bindings' : 'the bindings in these files'} were read.`;
  return verdict({ ...denial(missing, [basis], reviewed), likely: true }, missing);
}

function asReviewed(subject: Subject, logged: LoggedNeed[]): Reviewed {
  const { entry, namespace } = subject;
  // Only the kinds that we read can be named.
  const target = entry.controller ? titleOf(entry) : subject.workload.title;
  const command = `kubereach inspect ${shellWord(target)} -n ${shellWord(namespace)}`;
  const hearsay = { said: logged.map(({ need }) => need), command };
  return { username: usernameOf(subject), namespace, groups: groupsOf(namespace), hearsay };
}
