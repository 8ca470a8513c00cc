import { isFault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import type { ResourceAttributes } from '../../kube/rbac.ts';
import { defineCheck, type History, type Run, type With } from '../check.ts';
import { subjectOf } from '../facts.ts';
import type { GrantedRules } from './held.ts';
import type { PermissionReview } from './review.ts';

// The other modules are imported late, so that an init container with no --require never loads them.

/** Every required permission is reviewed again after this many runs, whatever the rules show. */
const RUNS_PER_REVIEW = 10;
const NAMESPACE_LIMIT = 10;

/** The last review, with the user that it was about, the run that made it and the rules at that time. */
type LastReview = PermissionReview & {
  needs: ResourceAttributes[];
  username: string;
  run: number;
  held: GrantedRules | undefined;
};

/** Checks the permissions that --require and --require-file name. */
export const rights = defineCheck({
  name: 'rights',
  applies: ({ requirements }) => requirements.length > 0,
  needs: ['session', 'identity'],
  gives: ['rights'],
  async run(seen, run, last?: LastReview) {
    const memory = last && (await isUpToDate(last, seen, run)) ? last : await reviewAll(last, seen, run);
    const { outcome, needs } = memory;
    const kept = { value: { rights: { needs, unreviewed: 'skipped' in outcome } }, memory };
    return isFault(outcome) ? { fault: outcome, ...kept } : { ...outcome, ...kept };
  },
});

async function reviewAll(
  last: LastReview | undefined,
  seen: With<'session'>,
  { settings, history }: Run,
): Promise<LastReview> {
  const { checkPermissions } = await import('./review.ts');
  const subject = subjectOf(seen, settings.mount);
  const review = await checkPermissions(seen.session, settings.requirements, subject, last?.missing);
  return { ...review, username: subject.username, run: history.runs, held: seen.held };
}

/** Whether the last review can be reused, which saves a request for each required permission. */
async function isUpToDate(last: LastReview, seen: With<'session'>, run: Run): Promise<boolean> {
  const { isAllowed, isUnlistedDenied } = await import('./review.ts');
  const { session, held, listedIn } = seen;
  const { settings, history, watched } = run;
  const subject = subjectOf(seen, settings.mount);
  if (watched || last.username !== subject.username || history.runs - last.run >= RUNS_PER_REVIEW)
    return false;
  // One missing permission is enough to confirm a denial.
  if (isFault(last.outcome))
    return last.missing[0] !== undefined && (await isAllowed(session, last.missing[0], subject)) === false;
  // A sidecar reconsiders only in the runs that list its rules.
  if (settings.role === 'sidecar' && listedIn !== history.runs) return true;
  if (last.outcome.skipped || held !== last.held) return false;
  return (
    settings.role !== 'sidecar' || !(await isUnlistedDenied(session, last.needs, held?.listings, subject))
  );
}

const wasDenied = ({ cause }: History): boolean => cause?.code === 'permission-denied';

/** Says what the ServiceAccount may do, and follows its rules in its namespace and wherever permissions are required. */
export const rules = defineCheck({
  name: 'permissions',
  applies: ({ role }) => role === 'sidecar' || role === 'once',
  needs: ['session', 'identity'],
  gives: ['held', 'listedIn'],
  every: 3,
  outdated: (_, { watched, history }) => watched || wasDenied(history),
  async run(seen, { settings, history, watched }, last?: GrantedRules) {
    // A denied permission is already reviewed in every run. Whatever breaks the identity's review breaks this one too.
    if ((wasDenied(history) && !watched) || seen.identity.unreviewed) return undefined;
    const { describeRules, refreshGrantedRules } = await import('./held.ts');
    const subject = subjectOf(seen, settings.mount);
    const required =
      history.seen.rights?.needs.flatMap((need) => ('namespace' in need && need.namespace) || []) ?? [];
    const namespaces = [...new Set([subject.namespace, ...required])].slice(0, NAMESPACE_LIMIT);
    const listed = await refreshGrantedRules(seen.session, subject, namespaces, last);
    const held = isFault(listed) ? last : listed;
    const kept = { value: { held, listedIn: history.runs }, memory: held };
    if (!isFault(listed)) return { detail: describeRules(listed), ...kept };
    const warnings = [listed.code === 'webhook-failed' && listed];
    return { detail: 'skipped: the apiserver did not list them', skipped: true, warnings, ...kept };
  },
});

/** Warns of permissions that have gone. It runs after the required ones are checked, so those give only a cause. */
export const lostPermissions = defineCheck({
  name: 'lost-rights',
  under: 'identity',
  needs: ['held'],
  run: async ({ held }) =>
    held.lost.length > 0 ? passed('', (await import('./held.ts')).lostWarning(held)) : undefined,
});
