import { quotaIn, webhookDetails, webhookIn } from '../diagnosis/admission.ts';
import { type Fault, fault, type Lines } from '../diagnosis/fault.ts';
import { auditId, describeTrace, isFromApiserver, statusMessage } from '../kube/api/reply.ts';
import type { Probed, ProbeError } from '../kube/net/attempt.ts';
import type { Reply } from '../kube/net/http.ts';

/** The statuses that a webhook or a policy usually gives when it denies a request. */
const DENIAL_STATUSES = [400, 405, 422];

/** Whether admission may be why a review failed. A review is a write, so a webhook can block it while reads work. */
export function mayBeAdmission(review: Probed<Reply>): boolean {
  // A webhook that hangs holds the request until it times out.
  if ('error' in review) return review.error.code === 'TIMEOUT';
  if (review.status >= 500) return /webhook|admission/i.test(review.body);
  // The apiserver's own 403 is taken for RBAC's answer. Any other comes from a proxy, which may block only writes.
  if (review.status === 403) return !isFromApiserver(review);
  // kubereach's reviews are well formed, so the apiserver itself has no reason to call one invalid.
  return DENIAL_STATUSES.includes(review.status);
}

/** Whether the server failed or was too busy, as opposed to answering or refusing the request. */
export function isServerFailure(reply: Probed<Reply>): boolean {
  return 'error' in reply || reply.status >= 500 || reply.status === 429;
}

/** Names the cause behind a reply that no check expects, or behind no reply at all. */
export function replyFault(reply: Probed<Reply>, path: string): Fault {
  if ('error' in reply) return noReplyFault(reply.error, path);
  const { status } = reply;
  const message = statusMessage(reply) ?? reply.body.trim();
  const answered = `${path} answered HTTP ${status}`;
  const evidence = [(message ? `${answered}: ${message}` : answered).trim(), describeTrace(reply)];
  // A watch gets 429 while a conversion webhook keeps its cache from starting.
  const webhook = webhookIn(message);
  if (webhook && isServerFailure(reply)) return fault('webhook-failed', evidence, webhookDetails(webhook));
  const quota = quotaIn(message);
  if (quota && status === 403) return fault('quota-exhausted', evidence, { facts: { name: quota } });
  return statusFault(reply, evidence);
}

/** Names the cause by a reply's status alone, and adds what its headers show to the evidence. */
function statusFault(reply: Reply, evidence: Lines): Fault {
  const { status, headers } = reply;
  const retryAfter = headers['retry-after'] && `Retry-After: ${headers['retry-after']}`;
  const fromApiserver = isFromApiserver(reply);
  const serverHeader = headers.server ? ` (Server: ${headers.server})` : '';
  const otherServer = !fromApiserver && `It has no Audit-Id, so something else answered${serverHeader}.`;
  if (status === 429) {
    const priorityLevel = headers['x-kubernetes-pf-prioritylevel-uid']?.toString();
    const level = priorityLevel && `Priority level UID: ${priorityLevel}`;
    return fault('throttled', [...evidence, retryAfter, level, otherServer], { facts: { priorityLevel } });
  }
  if (status >= 500) {
    const details = { likely: !fromApiserver, facts: { auditId: auditId(reply) } };
    return fault('apiserver-error', [...evidence, retryAfter, otherServer], details);
  }
  const redirect = headers.location && `It redirects to ${headers.location}, which is not followed.`;
  return fault('not-an-apiserver', [...evidence, redirect, otherServer], { likely: fromApiserver });
}

/** Names the cause behind a request that got no readable reply. HPE_ codes come from Node's HTTP parser. */
function noReplyFault({ code, message }: ProbeError, path: string): Fault {
  const evidence = [`${path}: ${message}`];
  if (code === 'TIMEOUT') return fault('response-timeout', evidence);
  if (code === 'TOO_LARGE') return fault('not-an-apiserver', evidence);
  if (code.startsWith('HPE_'))
    return fault('not-an-apiserver', [`${path}: the reply is not valid HTTP (${message})`]);
  if (code === 'UNVERIFIED') return fault('ca-mismatch', evidence, { likely: true });
  // TLS 1.3 lets a server turn the client down only after the handshake seemed complete.
  return fault(code.includes('ALERT') ? 'tls-refused' : 'connection-reset', evidence);
}
