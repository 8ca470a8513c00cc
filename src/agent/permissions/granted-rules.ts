import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import type { Api } from '../../kube/api/discovery.ts';
import { grants, type Rule } from '../../kube/rbac.ts';
import { cached } from '../../lib/maps.ts';
import { listed, plural } from '../../lib/words.ts';
import { riskOf } from './escalation.ts';
import { describePermissions, grantFix, mayNot } from './grant.ts';
import { CLUSTER_WIDE, type Listings, listRules, permissionsIn, REVIEW_LIMIT } from './listed.ts';
import { distinct, type ResourceAttributes } from './requirement.ts';
import { isAllowed, type Subject } from './review.ts';

/** A ServiceAccount may lose thousands of permissions at once, and these are kept in memory and reported. */
const LOST_LIMIT = 2000;
const RULES_IN_A_LINE = 3;

/** What Kubernetes lets every authenticated user do: review itself, and read discovery, health and trust bundles. */
const FOR_EVERYONE =
  /^(selfsubject\w*reviews|clustertrustbundles|\/(apis?|openapi|healthz|livez|readyz|version|openid|\.well-known)(\/.*)?)$/;

/** A ServiceAccount's rules over time. */
export interface GrantedRules {
  username: string;
  listings: Listings;
  /** The rules that were first listed in each scope. A permission that is granted later is not missed when it goes. */
  first: Record<string, Rule[]>;
  /** What those rules granted, and the ServiceAccount no longer has. */
  lost: ResourceAttributes[];
}

/** Lists the rules again, and works out which permissions were lost. Returns `last` itself if nothing has changed. */
export async function refreshGrantedRules(
  api: Api,
  subject: Subject,
  namespaces: string[],
  last: GrantedRules | undefined,
): Promise<GrantedRules | Fault> {
  const { username } = subject;
  const before = last?.username === username ? last : undefined;
  const listings: Listings = {};
  for (const namespace of namespaces) {
    const listing = await listRules(api, namespace);
    if (isFault(listing)) return listing;
    listings[namespace] = listing;
  }
  // Each namespace's list includes the cluster-wide rules, so those need listing only after a change.
  if (before && haveSameRules(namespaces, before.listings, listings)) return before;
  const clusterWide = await listRules(api, CLUSTER_WIDE);
  if (isFault(clusterWide)) return clusterWide;
  listings[CLUSTER_WIDE] = clusterWide;

  const first = { ...rulesByScope(listings), ...before?.first };
  const unlisted = Object.entries(first).flatMap(([scope, rules]) =>
    lostFrom(rules, listings[scope]?.rules, scope),
  );
  const suspects = distinct(unlisted).slice(0, LOST_LIMIT);
  const lost = clusterWide.complete ? suspects : await confirmLost(api, suspects, subject);
  return { username, listings, first, lost };
}

function haveSameRules(namespaces: string[], before: Listings, now: Listings): boolean {
  return namespaces.every((name) => sortedText(before[name]?.rules) === sortedText(now[name]?.rules));
}

/** Sorts the rules by where they are bound, since a namespace's list also holds the cluster-wide ones. */
function rulesByScope(listings: Listings): Record<string, Rule[]> {
  const everywhere = listings[CLUSTER_WIDE]?.rules ?? [];
  const entries = Object.entries(listings).map(([scope, listing]) => [
    scope,
    scope === CLUSTER_WIDE ? everywhere : without(listing?.rules ?? [], everywhere),
  ]);
  return Object.fromEntries(entries);
}

/** Lists what the old rules granted and the new ones do not. There may be thousands, so they are compared by API group. */
function lostFrom(old: Rule[], now: Rule[] | undefined, scope: string): ResourceAttributes[] {
  if (!now) return [];
  const byGroup = new Map<string, Rule[]>();
  const rulesOf = (group: string): Rule[] =>
    cached(byGroup, group, () =>
      now.filter(({ apiGroups }) => apiGroups?.includes(group) || apiGroups?.includes('*')),
    );
  const isStillGranted = (need: ResourceAttributes): boolean => {
    const candidates = 'group' in need ? rulesOf(need.group) : now;
    return candidates.some((rule) => grants(rule, need));
  };
  const removedRules = without(old, now);
  return permissionsIn(removedRules, scope).filter((need) => !isStillGranted(need));
}

/** Drops the permissions that an authorizer grants without listing them. Only the first few are asked about. */
async function confirmLost(
  api: Api,
  suspects: ResourceAttributes[],
  subject: Subject,
): Promise<ResourceAttributes[]> {
  const granted = new Set<ResourceAttributes>();
  for (const need of suspects.slice(0, REVIEW_LIMIT))
    if (await isAllowed(api, need, subject)) granted.add(need);
  // If every one of a full sample is granted, the rest are taken to be granted too.
  if (granted.size === REVIEW_LIMIT) return [];
  return suspects.filter((need) => !granted.has(need));
}

function without(rules: Rule[], others: Rule[]): Rule[] {
  const known = new Set(others.map((rule) => JSON.stringify(rule)));
  return rules.filter((rule) => !known.has(JSON.stringify(rule)));
}

/** Makes lists of rules comparable. The server lists the same rules in another order each time. */
function sortedText(rules: Rule[] | undefined): string | undefined {
  return rules
    ?.map((rule) => JSON.stringify(rule))
    .sort()
    .join();
}

/** Says in one line what the ServiceAccount may do, beyond what every user may. */
export function describeRules({ listings }: GrantedRules): string {
  const described = Object.entries(rulesByScope(listings)).flatMap(([scope, rules]) =>
    rules.flatMap((rule) => describeRule(rule, scope) ?? []).sort(),
  );
  const all = [...new Set(described)];
  const doubt = listings[CLUSTER_WIDE]?.complete ? '' : '; an authorizer other than RBAC may allow more';
  const namespaces = listed(Object.keys(listings).filter(Boolean));
  if (all.length === 0) return `has no permissions of its own, in ${namespaces} or cluster-wide${doubt}`;
  const rest =
    all.length > RULES_IN_A_LINE ? `; and ${plural(all.length - RULES_IN_A_LINE, 'more rule')}` : '';
  return `may ${all.slice(0, RULES_IN_A_LINE).join('; ')}${rest}${doubt}`;
}

/** Describes a rule, as in `get,list pods in shop`. Returns nothing for one that every user has. */
function describeRule(rule: Rule, scope: string): string | undefined {
  const { verbs, resources, resourceNames, nonResourceURLs } = rule;
  const objects = (resources ?? nonResourceURLs ?? []).filter((name) => !FOR_EVERYONE.test(name));
  if (objects.length === 0) return undefined;
  const names = resourceNames?.length ? ` named ${listed(resourceNames, 2)}` : '';
  return `${verbs.join(',')} ${listed(objects, 3)}${names} ${scope ? `in ${scope}` : 'cluster-wide'}`;
}

/** Builds the warning for lost permissions. A dangerous one may have been removed on purpose, so it gets no grant. */
export function lostWarning({ lost, username }: GrantedRules): Fault {
  const risky = lost.filter(riskOf);
  const safe = lost.filter((need) => !riskOf(need));
  const withheld = `No grant is printed for these, because they can lead to more permissions: ${listed(describePermissions(risky))}.`;
  const grant = [`Or grant ${risky.length > 0 ? 'the others' : 'them'} again:`, ...grantFix(safe, username)];
  return fault('rights-lost', mayNot(lost, username, 'may no longer'), {
    permissions: lost,
    fix: [...(risky.length > 0 ? [withheld] : []), ...(safe.length > 0 ? grant : [])],
  });
}
