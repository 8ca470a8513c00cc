import { quotaIn, webhookIn } from '../../diagnosis/admission.ts';
import { type Fault, fault, withEvidence } from '../../diagnosis/fault.ts';
import { describeTrace, statusMessage } from '../../kube/api/reply.ts';
import type { Probed } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { describePermission } from '../permissions/requirement.ts';
import { isServerFailure, replyFault } from '../replies.ts';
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
  /** A webhook answered with an error, which the object that was sent may have caused. */
  webhookErred?: boolean;
}

/**
 * How the apiserver says that a call never reached a webhook's handler, which no sample can cause. A handler
 * that answers with an error, or hangs up, is alive, and may fail only on the sample.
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

/** Makes a fault a mere warning, because the workload's own requests may not meet it. `doubt` says why. */
export function inconclusive(found: Fault, doubt: string): Tried {
  return { fault: withEvidence({ ...found, basis: 'sample', likely: true }, [doubt]) };
}

/** Whether the workload's own requests would meet a fault too, and not only kubereach's sample. */
export function isConclusive(found: Fault): boolean {
  return found.basis !== 'sample';
}

/** Interprets the reply to a write of an object that kubereach made up or picked, which may be unlike the workload's. */
export function interpretSample(reply: Probed<Reply>, trial: Trial): Tried {
  const tried = interpret(reply, trial);
  if (!tried.fault) return tried;
  const message = 'status' in reply ? (statusMessage(reply) ?? '') : '';
  const webhook = webhookIn(message);
  const reachedHandler = !UNREACHED.test(message);
  if (webhook && reachedHandler) {
    const reason = `the webhook ${webhook.name ?? 'for conversion'} failed, perhaps only on the object that was sent`;
    return { reason, webhookErred: true };
  }
  const mayHangOnImage = hasImage(trial.need) && HANG.test(tried.fault.evidence[0] ?? '');
  const doubt =
    'The sample names an image that does not exist, so a webhook that looks images up may hang only on it.';
  return mayHangOnImage ? inconclusive(tried.fault, doubt) : tried;
}

/** Says what a reply shows. It is a fault only if the workload's own request would get it too. */
export function interpret(reply: Probed<Reply>, trial: Trial): Tried {
  if ('error' in reply)
    return reply.error.code === 'TOO_LARGE' ? { reason: 'its reply is too large' } : failure(reply, trial);
  const { status, tookMs } = reply;
  const { verb } = trial.need;
  // An update of an absent lease creates it, so the webhooks for updates were not called.
  if (verb === 'update' && status === 201) return NO_OBJECT;
  // "Not found" and "already exists" come from the storage, so the request got past everything before it.
  const reachedStorage = (verb === 'get' && status === 404) || (verb === 'create' && status === 409);
  if (status < 300 || reachedStorage) return { tookMs };
  const message = statusMessage(reply) ?? '';
  // A webhook may give any status with its refusal.
  if (/denied (the )?request/.test(message)) return refused(status);
  if (webhookIn(message)) return failure(reply, trial);
  return isServerFailure(reply) ? serverError(reply, trial, message) : clientError(reply, trial, message);
}

function failure(reply: Probed<Reply>, { need }: Trial): { fault: Fault } {
  return { fault: replyFault(reply, describePermission(need)) };
}

function refused(status: number): Tried {
  return { reason: `the made-up request was refused with ${status}` };
}

/** Interprets a 5xx or 429. It is a fault unless kubereach's own request caused it. */
function serverError(reply: Reply, trial: Trial, message: string): Tried {
  // A 500 on a write that is not from the storage may only mean that a mutating webhook's patch does not fit the sample.
  const maySampleBeToBlame =
    reply.status === 500 && WRITES.includes(trial.need.verb) && !STORAGE.test(message);
  if (maySampleBeToBlame) return refused(500);
  // The first watch of a custom resource starts its cache.
  if (message.includes('(re)initializing')) return { reason: "the server's cache was still starting" };
  return failure(reply, trial);
}

/** Interprets a 4xx. Only a full quota, or a namespace that is absent or terminating, would stop the workload too. */
function clientError(reply: Reply, trial: Trial, message: string): Tried {
  const { need, namespace } = trial;
  const fullQuota = need.verb === 'create' ? quotaIn(message) : undefined;
  const isNamespaceGone =
    message === `namespaces "${namespace}" not found` || message.includes('because it is being terminated');
  const isClusterWide = !need.namespace;
  if ((fullQuota || isNamespaceGone) && isClusterWide)
    return { reason: `${namespace} takes no more, but the workload may use any namespace` };
  if (fullQuota) return { fault: { ...failure(reply, trial).fault, facts: { name: fullQuota, namespace } } };
  if (isNamespaceGone) {
    const evidence = [`${describePermission(need)}: ${message}`, describeTrace(reply)];
    return { fault: fault('namespace-unusable', evidence, { facts: { name: namespace } }) };
  }
  if (reply.status === 403 && message.includes(`cannot ${need.verb} resource`))
    return { reason: 'it is forbidden', forbidden: true };
  // The server takes an update of an absent object for a create.
  if (reply.status === 403 && message.includes('cannot create resource')) return NO_OBJECT;
  return reply.status === 404 ? NO_OBJECT : refused(reply.status);
}
