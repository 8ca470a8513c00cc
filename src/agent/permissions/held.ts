import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import type { Api } from '../../kube/api/discovery.ts';
import { grants, type Rule, scopeOf } from '../../kube/rbac.ts';
import { listed } from '../../lib/words.ts';
import { riskOf } from './escalation.ts';
import { describePermissions, grantFix, mayNot } from './grant.ts';
import { FEW, type Listing, listRules, permissionsIn } from './listed.ts';
import { distinct, type ResourceAttributes } from './requirement.ts';
import { isAllowed, type Subject } from './review.ts';

/** An account may lose thousands of rules at once, and these are kept in memory and reported. */
const LOST_LIMIT = 2000;

/** An account's rules over time. */
export interface GrantedRules {
  username: string;
  /** By namespace, and under `''` those that hold everywhere. */
  listings: Record<string, Listing | undefined>;
  /** The rules that were first listed in each scope. A right that is only lent later is not missed when it goes. */
  first: Record<string, Rule[]>;
  /** What those granted, and it no longer has. */
  lost: ResourceAttributes[];
}

/** Lists the rules again. While they stay the same, that is one request a namespace, and gives `last` itself. */
export async function refreshGrantedRules(
  api: Api,
  subject: Subject,
  namespaces: string[],
  last: GrantedRules | undefined,
): Promise<GrantedRules | Fault> {
  const { username } = subject;
  const before = last?.username === username ? last : undefined;
  const listings: GrantedRules['listings'] = {};
  const isSame = (scope: string): boolean => inOrder(listings[scope]) === inOrder(before?.listings[scope]);
  // Every namespace's list holds the cluster-wide rules too, without saying which they are.
  for (const scope of [...namespaces, '']) {
    if (!scope && before && namespaces.every(isSame)) return before;
    const listing = await listRules(api, scope);
    if (isFault(listing)) return listing;
    listings[scope] = listing;
  }

  const first = { ...before?.first };
  for (const [scope, listing] of Object.entries(listings))
    first[scope] ??= without(listing?.rules ?? [], scope ? listings[''] : undefined);
  const held = { username, listings, first, lost: lostSince(first, listings) };
  if (listings['']?.complete) return held;

  // An authorizer that lists nothing may still grant them.
  const granted = new Set<ResourceAttributes>();
  for (const need of held.lost.slice(0, FEW)) if (await isAllowed(api, need, subject)) granted.add(need);
  return { ...held, lost: granted.size === FEW ? [] : held.lost.filter((need) => !granted.has(need)) };
}

/** Someone may have taken a dangerous right away on purpose, so a paste never gives one back. */
export function lostWarning({ lost, username }: GrantedRules): Fault {
  const [risky, safe] = [lost.filter(riskOf), lost.filter((need) => !riskOf(need))];
  const withheld = `These lead to more rights, so no grant is printed for them: ${listed(describePermissions(risky))}.`;
  const grant =
    safe.length > 0
      ? [`Or grant ${risky.length > 0 ? 'the others' : 'them'} again:`, ...grantFix(safe, username)]
      : [];
  return fault('rights-lost', mayNot(lost, username, 'may no longer'), {
    permissions: lost,
    fix: [...(risky.length > 0 ? [withheld] : []), ...grant],
  });
}

/** An account may have thousands of rules, so no right is compared with all of them. */
function lostSince(first: GrantedRules['first'], now: GrantedRules['listings']): ResourceAttributes[] {
  const suspects = Object.entries(first).flatMap(([scope, rules]) =>
    permissionsIn(without(rules, now[scope]), scope),
  );
  const byGroup = new Map<string, Rule[] | undefined>();
  const isGone = (need: ResourceAttributes): boolean => {
    const [scope, group] = [scopeOf(need), 'group' in need ? need.group : undefined];
    const key = `${scope}/${group}`;
    const bears = ({ apiGroups }: Rule): boolean =>
      group === undefined || Boolean(apiGroups?.includes(group) || apiGroups?.includes('*'));
    if (!byGroup.has(key)) byGroup.set(key, now[scope]?.rules.filter(bears));
    return byGroup.get(key)?.every((rule) => !grants(rule, need)) ?? false;
  };
  return distinct(suspects.filter(isGone)).slice(0, LOST_LIMIT);
}

function without(rules: Rule[], listing: Listing | undefined): Rule[] {
  const known = new Set(listing?.rules.map(asText));
  return rules.filter((rule) => !known.has(asText(rule)));
}

function asText(rule: Rule): string {
  return JSON.stringify(rule);
}

/** The server lists the same rules in another order each time. */
function inOrder(listing: Listing | undefined): string | undefined {
  return listing?.rules.map(asText).sort().join();
}
