import { quotaIn, webhookIn } from '../../diagnosis/admission.ts';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { describeTrace, statusMessage } from '../../kube/api/reply.ts';
import type { Probed } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { describePermission } from '../permissions/requirement.ts';
import { replyFault } from '../replies.ts';
import { type Trial, WRITES } from './plan.ts';

/** What came of trying one right. */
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
 * How the apiserver says that a call never reached a webhook's handler, which no object of ours can cause. A handler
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

const NO_OBJECT: Tried = { reason: 'we know of no object to try it on' };

interface Asked {
  /** A status that shows as well as any that the request got through. */
  fine?: number;
  /** The request carries an object that may be unlike the workload's: one that we made up, or came across. */
  foreign?: boolean;
}

/** Only a reply that the workload's own request would get too is a failure. */
export function judge(reply: Probed<Reply>, trial: Trial, { fine, foreign }: Asked = {}): Tried {
  const { need, namespace } = trial;
  const failure = (): Tried => ({ fault: replyFault(reply, describePermission(need)) });
  if ('error' in reply)
    return reply.error.code === 'TOO_LARGE' ? { reason: 'its reply is too large' } : failure();
  const { status, tookMs } = reply;
  // An update of an absent lease creates it, and so meets only the webhooks for that.
  if (status === 201 && need.verb === 'update') return NO_OBJECT;
  if (status < 300 || status === fine) return { tookMs };
  const message = statusMessage(reply) ?? '';
  const refused = { reason: `our made-up request was refused with ${status}` };
  // A webhook may give any code with its refusal.
  if (/denied (the )?request/.test(message)) return refused;
  const webhook = webhookIn(message);
  if (webhook && foreign && !UNREACHED.test(message)) {
    const reason = `the webhook ${webhook.name ?? 'for conversion'} failed, perhaps only on the object that we sent`;
    return { reason, tripped: true };
  }
  if (webhook) return failure();
  // A mutating webhook's patch may not fit our object.
  if (status === 500 && WRITES.includes(need.verb) && !STORAGE.test(message)) return refused;
  // The first watch of a custom resource starts its cache.
  if (message.includes('(re)initializing')) return { reason: "the server's cache was still starting" };
  if (status >= 500 || status === 429) return failure();

  const quota = need.verb === 'create' && quotaIn(message);
  const unusable =
    message === `namespaces "${namespace}" not found` || message.includes('because it is being terminated');
  if ((quota || unusable) && !need.namespace)
    return { reason: `${namespace} takes no more, but the workload may use any namespace` };
  if (quota)
    return { fault: { ...replyFault(reply, describePermission(need)), facts: { name: quota, namespace } } };
  if (unusable) {
    const evidence = [`${describePermission(need)}: ${message}`, describeTrace(reply)];
    return { fault: fault('namespace-unusable', evidence, { facts: { name: namespace } }) };
  }
  if (status === 403 && message.includes(`cannot ${need.verb} resource`))
    return { reason: 'it is forbidden', forbidden: true };
  const noObject = status === 404 || (status === 403 && message.includes('cannot create resource'));
  return noObject ? NO_OBJECT : refused;
}
