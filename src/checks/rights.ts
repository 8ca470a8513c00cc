import * as z from 'zod/mini';
import { applyCommand, type Fault, fault, isFault } from '../causes/fault.ts';
import type { Api } from '../rights/discovery.ts';
import { grantManifests, groupByObject } from '../rights/grant.ts';
import { describeNeed, type Need, type Requirement } from '../rights/requirement.ts';
import { discoverFor, resolveNeeds } from '../rights/resolve.ts';
import { decodeJson } from '../text/decode.ts';
import { listed, plural } from '../text/words.ts';
import { serviceAccountOf } from './claims.ts';
import { type Outcome, passed, skipped } from './outcome.ts';
import { isSuccess, replyFault } from './reply.ts';

const EVIDENCE_LIMIT = 100;

const reviewSchema = z.object({ status: z.object({ allowed: z.boolean(), reason: z.optional(z.string()) }) });

export interface Subject {
  username: string;
  namespace: string;
  /** Set to ask about someone other than ourselves. */
  groups?: string[];
}

export interface RightsVerdict {
  outcome: Outcome<true>;
  missing: Need[];
}

type Answer = { allowed: boolean; reason?: string } | Fault | 'may-not-ask';

export async function checkRights(
  api: Api,
  requirements: Requirement[],
  subject: Subject,
): Promise<RightsVerdict> {
  const known = await discoverFor(requirements, api);
  const resolution = isFault(known) ? known : resolveNeeds(requirements, subject.namespace, known);
  if (isFault(resolution)) return { outcome: resolution, missing: [] };

  const missing: Need[] = [];
  const reasons = new Set<string>();
  for (const need of resolution.needs) {
    const answer = await review(api, need, subject);
    if (answer === 'may-not-ask')
      return { outcome: skipped('skipped: we may not create access reviews'), missing: [] };
    if (isFault(answer)) return { outcome: answer, missing: [] };
    if (!answer.allowed) missing.push(need);
    if (!answer.allowed && answer.reason) reasons.add(`The authorizer says: ${answer.reason}`);
  }
  if (missing.length > 0) return { outcome: denial(missing, [...reasons].slice(0, 3), subject), missing };
  const { needs, absent } = resolution;
  const warning =
    absent.length > 0 && fault('resource-unknown', [`The server has no ${listed([...new Set(absent)])}.`]);
  return { outcome: passed(`${plural(needs.length, 'required right')} granted`, warning), missing };
}

export async function review(api: Api, need: Need, { username, groups }: Subject): Promise<Answer> {
  const kind = groups ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const attributes = 'path' in need ? { nonResourceAttributes: need } : { resourceAttributes: need };
  const reply = await api.post(`/apis/authorization.k8s.io/v1/${kind.toLowerCase()}s`, {
    apiVersion: 'authorization.k8s.io/v1',
    kind,
    spec: { ...attributes, ...(groups && { user: username, groups }) },
  });
  if ('status' in reply && reply.status === 403) return 'may-not-ask';
  return (isSuccess(reply) && decodeJson(reviewSchema, reply.body)?.status) || replyFault(reply, kind);
}

export function denial(missing: Need[], reasons: string[], { username, groups }: Subject): Fault {
  const [first, ...rest] = groupByObject(missing).map(({ need, verbs }) =>
    describeNeed(need, verbs.join(',')),
  );
  const account = serviceAccountOf(username)?.account;
  return fault(
    'permission-denied',
    [
      `${username} may not ${first}`,
      ...rest.slice(0, EVIDENCE_LIMIT).map((right) => `Nor may it ${right}.`),
      rest.length > EVIDENCE_LIMIT && `The fix lists ${rest.length - EVIDENCE_LIMIT} more.`,
      ...reasons,
      account &&
        !groups &&
        'If a binding should grant this already, `kubereach inspect` with the same --require finds the near miss.',
    ],
    {
      variant: account === 'default' ? 'default-account' : undefined,
      fix: [applyCommand(grantManifests(missing, username))],
    },
  );
}
