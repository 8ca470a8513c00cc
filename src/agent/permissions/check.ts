import { isFault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import { type ResourceAttributes, scopeOf } from '../../kube/rbac.ts';
import { defineCheck, type History, type Run, type With } from '../check.ts';
import { subjectOf } from '../facts.ts';
import type { GrantedRules } from './granted-rules.ts';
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
  grantedRules: GrantedRules | undefined;
};

/** Checks the permissions that --require and --require-file name. */
export const rights = defineCheck({
  name: 'rights',
  applies: ({ requirements }) => requirements.length > 0,
  needs: ['session', 'identity'],
  gives: ['required'],
  async run(seen, run, last?: LastReview) {
    const memory = last && (await isUpToDate(last, seen, run)) ? last : await reviewAll(seen, run, last);
    const { outcome, needs } = memory;
    const observed = { value: { required: { needs, unreviewed: 'skipped' in outcome } }, memory };
    return isFault(outcome) ? { fault: outcome, ...observed } : { ...outcome, ...observed };
  },
});

async function reviewAll(
  seen: With<'session'>,
  { settings, history }: Run,
  last?: LastReview,
): Promise<LastReview> {
  const { checkPermissions } = await import('./review.ts');
  const subject = subjectOf(seen, settings.mount);
  const review = await checkPermissions(seen.session, settings.requirements, subject, last?.missing);
  return { ...review, username: subject.username, run: history.runs, grantedRules: seen.grantedRules };
}

/** Whether the last review can be reused, which saves a request for each required permission. */
async function isUpToDate(last: LastReview, seen: With<'session'>, run: Run): Promise<boolean> {
  const { isAllowed, isUnlistedDenied } = await import('./review.ts');
  const { session, grantedRules, rulesListedIn } = seen;
  const { settings, history, onDemand } = run;
  const subject = subjectOf(seen, settings.mount);
  if (onDemand || last.username !== subject.username || history.runs - last.run >= RUNS_PER_REVIEW)
    return false;
  // One missing permission is enough to confirm a denial.
  if (isFault(last.outcome))
    return last.missing[0] !== undefined && (await isAllowed(session, last.missing[0], subject)) === false;
  const mayBeStale = last.outcome.skipped || grantedRules !== last.grantedRules;
  if (settings.role !== 'sidecar') return !mayBeStale;
  // A sidecar reconsiders only in the runs that list its rules.
  if (rulesListedIn !== history.runs) return true;
  return !mayBeStale && !(await isUnlistedDenied(session, last.needs, grantedRules?.listings, subject));
}

const wasDenied = ({ cause }: History): boolean => cause?.code === 'permission-denied';

/** Says what the ServiceAccount may do, and follows its rules in its namespace and wherever permissions are required. */
export const rules = defineCheck({
  name: 'permissions',
  applies: ({ role }) => role === 'sidecar' || role === 'once',
  needs: ['session', 'identity'],
  gives: ['grantedRules', 'rulesListedIn'],
  every: 3,
  outdated: (_, { onDemand, history }) => onDemand || wasDenied(history),
  async run(seen, { settings, history, onDemand }, last?: GrantedRules) {
    // A denied permission is already reviewed in every run. Whatever breaks the identity's review breaks this one too.
    if ((wasDenied(history) && !onDemand) || seen.identity.unreviewed) return undefined;
    const { describeRules, refreshGrantedRules } = await import('./granted-rules.ts');
    const subject = subjectOf(seen, settings.mount);
    const required = history.seen.required?.needs.map(scopeOf).filter(Boolean) ?? [];
    const namespaces = [...new Set([subject.namespace, ...required])].slice(0, NAMESPACE_LIMIT);
    const listed = await refreshGrantedRules(seen.session, subject, namespaces, last);
    const grantedRules = isFault(listed) ? last : listed;
    const observed = { value: { grantedRules, rulesListedIn: history.runs }, memory: grantedRules };
    if (!isFault(listed)) return { detail: describeRules(listed), ...observed };
    const warnings = [listed.code === 'webhook-failed' && listed];
    return { detail: 'skipped: the apiserver did not list them', skipped: true, warnings, ...observed };
  },
});

/** Warns of permissions that have gone. It runs after the required ones are checked, so those give only a cause. */
export const lostPermissions = defineCheck({
  name: 'lost-rights',
  under: 'identity',
  needs: ['grantedRules'],
  run: async ({ grantedRules }) =>
    grantedRules.lost.length > 0
      ? passed('', (await import('./granted-rules.ts')).lostWarning(grantedRules))
      : undefined,
});
