import * as z from 'zod/mini';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import type { FixStep } from '../../diagnosis/fix.ts';
import { type Outcome, passed, skipped } from '../../diagnosis/outcome.ts';
import type { Api } from '../../kube/api/discovery.ts';
import { isSuccess } from '../../kube/api/reply.ts';
import { decodeJson } from '../../lib/decode.ts';
import { listed, plural } from '../../lib/words.ts';
import { serviceAccountOf } from '../credentials/claims.ts';
import { mayBeAdmission, replyFault } from '../replies.ts';
import { describePermissions, grantFix, type Hearsay, mayNot, withOtherVerb } from './grant.ts';
import { notListed } from './listed.ts';
import {
  describePermission,
  distinct,
  type Requirement,
  type ResourceAttributes,
  requiredOf,
} from './requirement.ts';
import { discoverFor, resolveRequirements } from './resolve.ts';

const reviewSchema = z.object({
  status: z.object({ allowed: z.boolean(), denied: z.optional(z.boolean()), reason: z.optional(z.string()) }),
});

export interface Subject {
  username: string;
  namespace: string;
  /** Set to ask about someone other than ourselves. */
  groups?: string[];
  /** The rights that its log claims to have been denied, to be judged beside those that are required. */
  hearsay?: Required<Hearsay>;
}

export interface PermissionReview {
  outcome: Outcome<true>;
  missing: ResourceAttributes[];
}

/** `denied` is an authorizer's outright refusal, where a missing right is only nobody's approval. */
type Decision = z.infer<typeof reviewSchema>['status'];

export async function checkPermissions(
  api: Api,
  requirements: Requirement[],
  subject: Subject,
  deniedBefore: ResourceAttributes[] = [],
): Promise<PermissionReview & { needs: ResourceAttributes[] }> {
  const required = requiredOf(serviceAccountOf(subject.username) ?? subject, requirements);
  const known = await discoverFor(required, api);
  if (isFault(known) && ranOutOfTime(known, api) && deniedBefore.length === 0)
    return { outcome: outOfTime('discovery'), needs: [], missing: [] };
  const resolution = isFault(known) ? known : resolveRequirements(required, subject.namespace, known);
  if (isFault(resolution)) return { outcome: resolution, needs: [], missing: [] };
  const { absent, unresolved } = resolution;
  const needs = withSaid(resolution.needs, subject);

  const refused = new Map<ResourceAttributes, Decision>();
  const unverified = unresolved.map(
    (name) => `Discovery is closed to us, so ${name} must be written as PLURAL.GROUP.`,
  );
  // These go first, so that running out of time cannot hide them.
  const suspects = new Set(deniedBefore.map((need) => describePermission(need)));
  const rank = (need: ResourceAttributes): number => Number(!suspects.has(describePermission(need)));
  const open = (subject.groups ? needs : await notListed(api, needs)).toSorted((a, b) => rank(a) - rank(b));
  for (const [index, need] of open.entries()) {
    if (index > 0 && api.isShortOfTime) {
      unverified.push(
        `Time ran out with ${open.length - index} of ${plural(needs.length, 'right')} left to ask about.`,
      );
      break;
    }
    const answer = await review(api, need, subject);
    if (!('allowed' in answer)) {
      if (refused.size > 0) break;
      return { outcome: answer, needs, missing: [] };
    }
    if (!answer.allowed) refused.set(need, answer);
  }
  const missing = [...refused.keys()];
  if (missing.length > 0) return { outcome: refusal(refused, unverified, subject), needs, missing };
  const outcome = passed(
    unverified.length > 0 ? 'none that was asked about is denied' : describeGranted(needs),
    absent.length > 0 && fault('resource-unknown', [`The server has no ${listed([...new Set(absent)])}.`]),
    unverified.length > 0 && fault('rights-unverified', unverified),
    await websocketWarning(api, resolution.needs, subject),
  );
  return { outcome, needs, missing };
}

/** A right that is both said and required counts as required. */
export function withSaid(required: ResourceAttributes[], { hearsay }: Subject): ResourceAttributes[] {
  return distinct([...(hearsay?.said ?? []), ...required]);
}

function fixFor(missing: ResourceAttributes[], { username, hearsay }: Subject): FixStep[] {
  const said = missing.filter((need) => hearsay?.said.includes(need));
  return grantFix(
    missing.filter((need) => !said.includes(need)),
    username,
    { ...hearsay, said },
  );
}

/** A slow server that has used up the pass must not be taken for one that does not answer. */
function ranOutOfTime({ code }: Fault, api: Api): boolean {
  return code === 'response-timeout' && api.isShortOfTime;
}

function outOfTime(what: string): Outcome<true> {
  return skipped(
    'skipped: time ran out',
    fault('rights-unverified', [`Time ran out before ${what} was answered.`]),
  );
}

export function describeGranted(needs: ResourceAttributes[]): string {
  return needs.length > 0
    ? `may ${listed(describePermissions(needs), 3)}`
    : 'nothing is required: --require-file binds none of its roles to this account';
}

/** A review that is refused or held up says nothing of the right, so the check is then skipped. */
async function review(
  api: Api,
  need: ResourceAttributes,
  { username, groups }: Subject,
): Promise<Decision | Outcome<true>> {
  const kind = groups ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const attributes = 'path' in need ? { nonResourceAttributes: need } : { resourceAttributes: need };
  const reply = await api.post(`/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`, {
    apiVersion: 'authorization.k8s.io/v1',
    kind,
    spec: { ...attributes, ...(groups && { user: username, groups }) },
  });
  const decision = isSuccess(reply) && decodeJson(reviewSchema, reply.body)?.status;
  if (decision) return decision;
  if ('status' in reply && reply.status === 403) {
    const closed = fault('rights-unverified', [`${username} may not create access reviews.`]);
    return skipped('skipped: we may not create access reviews', !groups && closed);
  }
  const found = replyFault(reply, kind);
  if (!mayBeAdmission(reply)) return found;
  if (ranOutOfTime(found, api)) return outOfTime('an access review');
  const unverified = fault('rights-unverified', found.evidence, { variant: 'review-failed' });
  return skipped(
    'skipped: the access reviews got no answer',
    unverified,
    found.code === 'webhook-failed' && found,
  );
}

/** The server's last word on a right, or nothing where it gave none. */
export async function isAllowed(
  api: Api,
  need: ResourceAttributes,
  subject: Subject,
): Promise<boolean | undefined> {
  const answer = await review(api, need, subject);
  return 'allowed' in answer ? answer.allowed : undefined;
}

async function websocketWarning(
  api: Api,
  needs: ResourceAttributes[],
  subject: Subject,
): Promise<Fault | undefined> {
  const lacking: ResourceAttributes[] = [];
  for (const other of needs.flatMap((need) => withOtherVerb(need).slice(1)))
    if ((await isAllowed(api, other, subject)) === false) lacking.push(other);
  if (lacking.length === 0) return undefined;
  const evidence = lacking.map(
    (need) =>
      `${subject.username} may ${need.verb === 'get' ? 'create' : 'get'}, but may not ${describePermission(need)}`,
  );
  return fault('websocket-denied', evidence, { fix: grantFix(lacking, subject.username) });
}

function refusal(refused: Map<ResourceAttributes, Decision>, notes: string[], subject: Subject): Fault {
  const reasonsFor = (needs: ResourceAttributes[]): string[] =>
    [...new Set(needs.flatMap((need) => refused.get(need)?.reason || []))]
      .slice(0, 3)
      .map((reason) => `The authorizer says: ${reason}`);
  const missing = [...refused.keys()];
  const vetoed = missing.filter((need) => refused.get(need)?.denied);
  if (vetoed.length === 0) return denial(missing, [...reasonsFor(missing), ...notes], subject);
  const ungranted = missing.filter((need) => !vetoed.includes(need));
  return fault(
    'permission-denied',
    [
      ...mayNot(vetoed, subject.username),
      ...reasonsFor(vetoed),
      ...describePermissions(ungranted).map((right) => `It also has no right to ${right}.`),
      ...notes,
    ],
    {
      variant: 'by-authorizer',
      fix:
        ungranted.length > 0
          ? ['The other rights are only missing, and can be granted:', ...fixFor(ungranted, subject)]
          : [],
    },
  );
}

export function denial(missing: ResourceAttributes[], reasons: string[], subject: Subject): Fault {
  const { username, groups } = subject;
  const account = serviceAccountOf(username)?.account;
  const nearMiss =
    'If a binding should grant this already, `kubereach inspect` with the same --require finds the near miss.';
  return fault(
    'permission-denied',
    [...mayNot(missing, username), ...reasons, account && !groups && nearMiss],
    {
      variant: account === 'default' ? 'default-account' : undefined,
      permissions: missing,
      fix: fixFor(missing, subject),
    },
  );
}
