import { isFault } from '../../diagnosis/fault.ts';
import { passed } from '../../diagnosis/outcome.ts';
import type { ResourceAttributes } from '../../kube/rbac.ts';
import { defineCheck, type History, type Run, type With } from '../check.ts';
import { subjectOf } from '../facts.ts';
import type { GrantedRules } from './held.ts';
import type { PermissionReview } from './review.ts';

const PASSES_PER_REVIEW = 10;

/** The last verdict, with whom it was about, the pass that reached it and the rules that stood then. */
type Reviewed = PermissionReview & {
  needs: ResourceAttributes[];
  username: string;
  pass: number;
  held: GrantedRules | undefined;
};

export const rights = defineCheck({
  name: 'rights',
  applies: ({ requirements }) => requirements.length > 0,
  needs: ['session', 'identity'],
  gives: ['rights'],
  async run(seen, pass, last?: Reviewed) {
    const memory = last && (await stillHolds(last, seen, pass)) ? last : await reviewAgain(last, seen, pass);
    const { outcome, needs } = memory;
    const left = { value: { rights: { needs, unreviewed: 'skipped' in outcome } }, memory };
    return isFault(outcome) ? { fault: outcome, ...left } : { ...outcome, ...left };
  },
});

async function reviewAgain(
  last: Reviewed | undefined,
  seen: With<'session'>,
  { settings, history }: Run,
): Promise<Reviewed> {
  const { checkPermissions } = await import('./review.ts');
  const subject = subjectOf(seen, settings.mount);
  const verdict = await checkPermissions(seen.session, settings.requirements, subject, last?.missing);
  return { ...verdict, username: subject.username, pass: history.passes, held: seen.held };
}

/** A grant stands while the account's rules do. A denial is confirmed by asking about one missing right. */
async function stillHolds(
  last: Reviewed,
  seen: With<'session'>,
  { settings, history, watched }: Run,
): Promise<boolean> {
  const { isAllowed } = await import('./review.ts');
  const { FEW, isListed } = await import('./listed.ts');
  const { scopeOf } = await import('../../kube/rbac.ts');
  const { session, held, listedIn } = seen;
  const subject = subjectOf(seen, settings.mount);
  if (watched || last.username !== subject.username || history.passes - last.pass >= PASSES_PER_REVIEW)
    return false;
  if (last.missing[0]) return (await isAllowed(session, last.missing[0], subject)) === false;
  if (isFault(last.outcome)) return false;
  // Only a sidecar lists its rules, which prompts it to ask again what went unanswered.
  if (settings.role !== 'sidecar') return !last.outcome.skipped;
  if (listedIn !== history.passes) return true;
  if (held !== last.held || last.outcome.skipped) return false;
  // A right that comes from another authorizer can go without a trace in the rules.
  const unlisted = last.needs.filter((need) => !isListed(held?.listings[scopeOf(need)], need));
  for (const need of unlisted.slice(0, FEW))
    if ((await isAllowed(session, need, subject)) === false) return false;
  return true;
}

const NAMESPACE_LIMIT = 10;

/** While a required right is denied, the check of rights asks about it on every pass, and that is enough. */
const isDenied = ({ cause }: History): boolean => cause?.code === 'permission-denied';

/** Keeps up with the account's rules, in its own namespace and in those where rights are required. */
export const rules = defineCheck({
  name: 'rules',
  under: 'identity',
  applies: ({ role }) => role === 'sidecar',
  needs: ['session', 'identity'],
  gives: ['held', 'listedIn'],
  every: 3,
  outdated: (_, { watched, history }) => watched || isDenied(history),
  async run(seen, { settings, history }, last?: GrantedRules) {
    // Whatever breaks one review breaks this one too.
    if (isDenied(history) || seen.identity.unreviewed) return undefined;
    const { refreshGrantedRules } = await import('./held.ts');
    const { scopeOf } = await import('../../kube/rbac.ts');
    const subject = subjectOf(seen, settings.mount);
    const required = history.seen.rights?.needs.map(scopeOf).filter(Boolean) ?? [];
    const namespaces = [...new Set([subject.namespace, ...required])].slice(0, NAMESPACE_LIMIT);
    const renewed = await refreshGrantedRules(seen.session, subject, namespaces, last);
    const held = isFault(renewed) ? last : renewed;
    return {
      detail: '',
      value: { held, listedIn: history.passes },
      memory: held,
      warnings: [isFault(renewed) && renewed.code === 'webhook-failed' && renewed],
    };
  },
});

/** It follows the check of rights, so that a right that is required gives a cause and no warning beside it. */
export const lostPermissions = defineCheck({
  name: 'lost-rights',
  under: 'identity',
  needs: ['held'],
  run: async ({ held }) =>
    held.lost.length > 0 ? passed('', (await import('./held.ts')).lostWarning(held)) : undefined,
});
