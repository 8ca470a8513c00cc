import * as z from 'zod/mini';
import { type Fault, isFault } from '../../diagnosis/fault.ts';
import type { Api } from '../../kube/api/discovery.ts';
import { bodyOf } from '../../kube/api/reply.ts';
import { grants, type Rule, ruleSchema, scopeOf } from '../../kube/rbac.ts';
import { replyFault } from '../replies.ts';
import type { ResourceAttributes } from './requirement.ts';

/** Up to this many, an access review for each is quick enough. A review is more reliable than a list of rules. */
export const FEW = 20;

/** No binding can be in a namespace of this name, so its rules are those that hold everywhere. */
const NO_NAMESPACE = 'cluster.wide';

/** An aggregated role gets a rule for each custom resource, and some clusters have thousands. */
const LISTING_LIMIT = 1 << 20;

const rulesSchema = z.object({
  status: z.object({
    resourceRules: z.nullish(z.array(ruleSchema)),
    nonResourceRules: z.nullish(z.array(ruleSchema)),
    incomplete: z.optional(z.boolean()),
  }),
});

export interface Listing {
  rules: Rule[];
  /** False where some authorizer cannot list its rules. It may then grant more, and it may deny what is listed. */
  complete: boolean;
}

/** By namespace, with the cluster-wide rules under `''`. */
export type Listings = Record<string, Listing | undefined>;

/** Lists the caller's own rules in a namespace, or the cluster-wide ones for `''`. Every user may ask this. */
export async function listRules(api: Api, namespace: string): Promise<Listing | Fault> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectRulesReview',
    spec: { namespace: namespace || NO_NAMESPACE },
  };
  const reply = await api.post(
    '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
    review,
    LISTING_LIMIT,
  );
  const status = bodyOf(rulesSchema, reply)?.status;
  if (!status) return replyFault(reply, 'SelfSubjectRulesReview');
  // A namespace's binding can list a path, but cannot grant it.
  const paths = (!namespace && status.nonResourceRules) || [];
  return { rules: [...(status.resourceRules ?? []), ...paths], complete: !status.incomplete };
}

export function isListed(listing: Listing | undefined, need: ResourceAttributes): boolean {
  return listing?.rules.some((rule) => grants(rule, need)) ?? false;
}

/** Expands rules into the single permissions that they grant. A wildcard stays as it is. */
export function permissionsIn(rules: Rule[], namespace: string): ResourceAttributes[] {
  return rules.flatMap(({ verbs, apiGroups, resources, resourceNames, nonResourceURLs }) => {
    const objects = (apiGroups ?? []).flatMap((group) =>
      (resources ?? []).flatMap((written) => {
        const [resource = '', subresource] = written.split(/\/(.*)/);
        const names = resourceNames?.length ? resourceNames : [undefined];
        return names.map((name) => ({ group: group ?? '', resource, subresource, name, namespace }));
      }),
    );
    const paths = (nonResourceURLs ?? []).map((path) => ({ path }));
    return [...objects, ...paths].flatMap((object) => verbs.map((verb) => ({ ...object, verb })));
  });
}

/** Drops the permissions that the caller's rules show to be granted. With many of them, that saves a review for each. */
export async function notListed(api: Api, needs: ResourceAttributes[]): Promise<ResourceAttributes[]> {
  const listed = new Set<ResourceAttributes>();
  const ofResources = needs.filter((need) => 'resource' in need);
  for (const scope of new Set(ofResources.map(scopeOf))) {
    const inScope = ofResources.filter((need) => scopeOf(need) === scope);
    const listing = inScope.length > FEW ? await listRules(api, scope) : undefined;
    if (!listing || isFault(listing) || !listing.complete) continue;
    for (const need of inScope) if (isListed(listing, need)) listed.add(need);
  }
  return needs.filter((need) => !listed.has(need));
}
