import * as z from 'zod/mini';
import { type Fault, isFault } from '../../diagnosis/fault.ts';
import type { Api } from '../../kube/api/discovery.ts';
import { bodyOf } from '../../kube/api/reply.ts';
import {
  grants,
  type OnResource,
  type ResourceAttributes,
  type Rule,
  ruleSchema,
  scopeOf,
} from '../../kube/rbac.ts';
import { grouped } from '../../lib/maps.ts';
import { replyFault } from '../replies.ts';
import { splitAtFirst } from './split.ts';

/** Up to this many, an access review for each is quick enough. A review is more reliable than a list of rules. */
export const REVIEW_LIMIT = 20;

/** No binding can be in a namespace of this name, so its rules are those that hold everywhere. */
const NO_NAMESPACE = 'cluster.wide';

/** An aggregated role gets a rule for each custom resource, and some clusters have thousands. */
const LISTING_LIMIT = 1 << 20;

const REVIEW_PATH = '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews';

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

/** The scope of the rules that apply in every namespace. */
export const CLUSTER_WIDE = '';

/** By namespace, or `CLUSTER_WIDE`. */
export type Listings = Record<string, Listing | undefined>;

/** Lists the caller's own rules in a namespace, or `CLUSTER_WIDE`. Every user may ask this. */
export async function listRules(api: Api, namespace: string): Promise<Listing | Fault> {
  const review = {
    apiVersion: 'authorization.k8s.io/v1',
    kind: 'SelfSubjectRulesReview',
    spec: { namespace: namespace || NO_NAMESPACE },
  };
  const reply = await api.post(REVIEW_PATH, review, LISTING_LIMIT);
  const status = bodyOf(rulesSchema, reply)?.status;
  if (!status) return replyFault(reply, 'SelfSubjectRulesReview');
  // A namespace's binding can list a path, but cannot grant it.
  const paths = namespace === CLUSTER_WIDE ? (status.nonResourceRules ?? []) : [];
  return { rules: [...(status.resourceRules ?? []), ...paths], complete: !status.incomplete };
}

export function isListed(listing: Listing | undefined, need: ResourceAttributes): boolean {
  return listing?.rules.some((rule) => grants(rule, need)) ?? false;
}

/** Expands rules into the single permissions that they grant. A wildcard stays as it is. */
export function permissionsIn(rules: Rule[], namespace: string): ResourceAttributes[] {
  return rules.flatMap((rule) => {
    const paths = (rule.nonResourceURLs ?? []).map((path) => ({ path }));
    const objects = [...objectsIn(rule, namespace), ...paths];
    return objects.flatMap((object) => rule.verbs.map((verb) => ({ ...object, verb })));
  });
}

/** Lists every combination of a rule's groups, resources and names. */
function objectsIn(
  { apiGroups, resources, resourceNames }: Rule,
  namespace: string,
): Omit<OnResource, 'verb'>[] {
  const names = resourceNames?.length ? resourceNames : [undefined];
  return (apiGroups ?? []).flatMap((group) =>
    (resources ?? []).flatMap((written) => {
      const [resource, subresource] = splitAtFirst('/', written);
      return names.map((name) => ({ group: group ?? '', resource, subresource, name, namespace }));
    }),
  );
}

/** Drops the permissions that the caller's rules show to be granted. With many of them, that saves a review for each. */
export async function notListed(api: Api, needs: ResourceAttributes[]): Promise<ResourceAttributes[]> {
  const listed = new Set<ResourceAttributes>();
  const ofResources = needs.filter((need) => 'resource' in need);
  for (const [scope, inScope] of grouped(ofResources, scopeOf)) {
    if (inScope.length <= REVIEW_LIMIT) continue;
    const listing = await listRules(api, scope);
    if (isFault(listing) || !listing.complete) continue;
    for (const need of inScope) if (isListed(listing, need)) listed.add(need);
  }
  return needs.filter((need) => !listed.has(need));
}
