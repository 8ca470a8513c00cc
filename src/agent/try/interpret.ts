import { quotaIn, webhookIn } from '../../diagnosis/admission.ts';
import { type Fault, fault, withEvidence } from '../../diagnosis/fault.ts';
import { describeTrace, statusMessage } from '../../kube/api/reply.ts';
import type { Probed, ProbeError } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { describePermission } from '../permissions/requirement.ts';
import { replyFault } from '../replies.ts';
import { type Trial, WRITES } from './plan.ts';
import { hasImage } from './sample-objects.ts';

/** What came of trying one permission. */
export interface Tried {
  /** Set where it worked. */
  tookMs?: number;
  fault?: Fault;
  /** Why the reply says nothing either way. */
  reason?: string;
  forbidden?: boolean;
  /** A webhook that is alive failed on the object. */
  tripped?: boolean;
}

/**
 * How the apiserver says that a call never reached a webhook's handler, which no sample can cause. A handler
 * that answers with an error, or hangs up, is alive, and may only have tripped over the object.
 */
const UNREACHED = new RegExp(
  `(?:webhook "[^"]*": (?:failed to call webhook: )?|Kind=\\w+ failed: )(?:${[
    'Post "[^"]*": (?!EOF$|stream error|.*use of closed network connection)',
    'could not get REST client',
    // HTTP 404, 405 and 401: the path or the credentials are wrong.
    'the server (could not find the requested|does not allow this method|has asked for the client)',
    // HTTP 502 to 504, from a proxy with nothing behind it.
    'the server (is currently unable|was unable to return)|an error on the server .*Bad Gateway',
  ].join('|')})`,
);

/** How the storage's own errors begin. Further on, a message may quote any path in an object. */
const STORAGE =
  /^(Internal error occurred: )?($|etcdserver:|rpc error:|StorageError:|context deadline|resource quota evaluation timed out)/;

/** The words for a request that got no answer in time. A connection that never opened has other words. */
const HANG = /deadline exceeded|Client\.Timeout|did not complete within|no answer within/;

const NO_OBJECT: Tried = { reason: 'no object is known to try it on' };

interface Asked {
  /** A status that shows as well as any that the request got through. */
  fine?: number;
  /** The request carries an object that may be unlike the workload's: one that kubereach made up or came across. */
  foreign?: boolean;
}

/** Says what a reply shows. It is a failure only if the workload's own request would get it too. */
export function interpret(reply: Probed<Reply>, trial: Trial, asked: Asked = {}): Tried {
  const tried = 'error' in reply ? withoutReply(reply, trial) : withReply(reply, trial, asked);
  const mayHangOnImage = asked.foreign && hasImage(trial.need) && HANG.test(tried.fault?.evidence[0] ?? '');
  if (!tried.fault || !mayHangOnImage) return tried;
  const doubt =
    'The sample names an image that does not exist, so a webhook that looks images up may hang only on it.';
  return { fault: withEvidence({ ...tried.fault, basis: 'sample', likely: true }, [doubt]) };
}

function failure(reply: Probed<Reply>, { need }: Trial): { fault: Fault } {
  return { fault: replyFault(reply, describePermission(need)) };
}

function withoutReply(reply: { error: ProbeError }, trial: Trial): Tried {
  return reply.error.code === 'TOO_LARGE' ? { reason: 'its reply is too large' } : failure(reply, trial);
}

function withReply(reply: Reply, trial: Trial, { fine, foreign }: Asked): Tried {
  const { status, tookMs } = reply;
  // An update of an absent lease creates it, and so meets only the webhooks for that.
  if (status === 201 && trial.need.verb === 'update') return NO_OBJECT;
  if (status < 300 || status === fine) return { tookMs };
  const message = statusMessage(reply) ?? '';
  // A webhook may give any code with its refusal.
  if (/denied (the )?request/.test(message)) return refused(status);
  const webhook = webhookIn(message);
  if (webhook && foreign && !UNREACHED.test(message)) {
    const reason = `the webhook ${webhook.name ?? 'for conversion'} failed, perhaps only on the object that was sent`;
    return { reason, tripped: true };
  }
  if (webhook) return failure(reply, trial);
  return status >= 500 || status === 429
    ? serverError(reply, trial, message)
    : clientError(reply, trial, message);
}

function refused(status: number): Tried {
  return { reason: `the made-up request was refused with ${status}` };
}

function serverError(reply: Reply, trial: Trial, message: string): Tried {
  // A mutating webhook's patch may not fit the sample.
  if (reply.status === 500 && WRITES.includes(trial.need.verb) && !STORAGE.test(message)) return refused(500);
  // The first watch of a custom resource starts its cache.
  if (message.includes('(re)initializing')) return { reason: "the server's cache was still starting" };
  return failure(reply, trial);
}

function clientError(reply: Reply, trial: Trial, message: string): Tried {
  const { need, namespace } = trial;
  const quota = need.verb === 'create' && quotaIn(message);
  const isUnusable =
    message === `namespaces "${namespace}" not found` || message.includes('because it is being terminated');
  if ((quota || isUnusable) && !need.namespace)
    return { reason: `${namespace} takes no more, but the workload may use any namespace` };
  if (quota) return { fault: { ...failure(reply, trial).fault, facts: { name: quota, namespace } } };
  if (isUnusable) {
    const evidence = [`${describePermission(need)}: ${message}`, describeTrace(reply)];
    return { fault: fault('namespace-unusable', evidence, { facts: { name: namespace } }) };
  }
  if (reply.status === 403 && message.includes(`cannot ${need.verb} resource`))
    return { reason: 'it is forbidden', forbidden: true };
  const hasNoObject =
    reply.status === 404 || (reply.status === 403 && message.includes('cannot create resource'));
  return hasNoObject ? NO_OBJECT : refused(reply.status);
}
