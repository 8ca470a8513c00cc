import * as z from 'zod/mini';
import type { Requirement } from '../../../agent/permissions/requirement.ts';
import { discoverAll } from '../../../agent/permissions/resolve.ts';
import { checkPermissions, type PermissionReview } from '../../../agent/permissions/review.ts';
import { isFault } from '../../../diagnosis/fault.ts';
import { warningsOf } from '../../../diagnosis/outcome.ts';
import type { Api, Discovery } from '../../../kube/api/discovery.ts';
import { bodyOf } from '../../../kube/api/reply.ts';
import { groupsOf, type ServiceAccountRef, usernameOf } from '../../../kube/rbac.ts';
import type { Unread } from '../objects.ts';
import type { Cluster } from '../observation.ts';
import type { Login } from './login.ts';
import { fetchOnDemand } from './store.ts';

/** The findings of a review that are about the workload. Any other means that the review itself failed. */
const ABOUT_THE_WORKLOAD = ['permission-denied', 'resource-unknown', 'websocket-denied'];

const issuerSchema = z.object({ issuer: z.string() });

/** Answers the analyzers' questions that need a live apiserver, each with one request. */
export function liveCluster(api: Api, { target, certificates }: Login): Cluster {
  const discoveryCache = fetchOnDemand<Discovery | Unread>();
  const issuerCache = fetchOnDemand<string | undefined>();
  const reviewCache = fetchOnDemand<PermissionReview | Unread>();
  const fetchIssuer = async (): Promise<string | undefined> =>
    bodyOf(issuerSchema, await api.get('/.well-known/openid-configuration'))?.issuer;
  return {
    server: target?.server,
    certificates,
    discovery: () => discoveryCache('discovery', () => fetchDiscovery(api)),
    issuer: () => issuerCache('issuer', fetchIssuer),
    review: (serviceAccount, requirements) =>
      reviewCache(usernameOf(serviceAccount) + JSON.stringify(requirements), () =>
        review(api, serviceAccount, requirements),
      ),
  };
}

async function fetchDiscovery(api: Api): Promise<Discovery | Unread> {
  const known = await discoverAll(api);
  if (isFault(known) || !known.complete) return { unread: "the apiserver's discovery could not be read" };
  return known;
}

/** Asks the apiserver, by SubjectAccessReviews, which of these permissions a ServiceAccount lacks. */
async function review(
  api: Api,
  serviceAccount: ServiceAccountRef,
  requirements: Requirement[],
): Promise<PermissionReview | Unread> {
  const { namespace } = serviceAccount;
  const subject = { username: usernameOf(serviceAccount), namespace, groups: groupsOf(namespace) };
  const result = await checkPermissions(api, requirements, subject);
  return whyReviewFailed(result.outcome) ?? result;
}

/** Says why the access reviews themselves failed. Returns nothing if they were answered, even with a denial. */
function whyReviewFailed(outcome: PermissionReview['outcome']): Unread | undefined {
  const findings = isFault(outcome) ? [outcome] : warningsOf(outcome);
  const failure = findings.find(({ code }) => !ABOUT_THE_WORKLOAD.includes(code));
  if (failure) return { unread: `the permissions could not be reviewed (${failure.evidence[0]})` };
  const wasForbidden = !isFault(outcome) && outcome.skipped;
  if (!wasForbidden) return undefined;
  return { unread: 'you may not create access reviews', permission: 'create subjectaccessreviews' };
}
