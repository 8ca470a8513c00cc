import * as z from 'zod/mini';
import type { Fault } from '../../diagnosis/fault.ts';
import { bodyOf, isSuccess } from '../../kube/api/reply.ts';
import type { Session } from '../../kube/api/session.ts';
import type { Probed } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { inconclusive, interpret, interpretSample, type Tried } from './interpret.ts';
import { CHANGES, pathOf, type Trial } from './plan.ts';
import { OUT_OF_SCOPE, SAMPLE_METADATA, SAMPLE_NAME, sampleFields } from './sample-objects.ts';

/** Asks for metadata only, so that no object's data is read. A server that cannot do that answers 406. */
const metadataOnly = (kind: '' | 'List'): { accept: string } => ({
  accept: `application/json;as=PartialObjectMetadata${kind};g=meta.k8s.io;v=v1`,
});

/** An object's metadata includes its managed fields, which can be large. */
const REPLY_LIMIT = 2 << 20;

const metadataSchema = z.looseObject({ name: z.string(), namespace: z.optional(z.string()) });
const oneSchema = z.object({ metadata: metadataSchema });
const listSchema = z.object({ items: z.nullish(z.array(oneSchema)) });
const quotaSchema = z.object({
  spec: z.object({ scopes: z.nullish(z.array(z.string())), scopeSelector: z.optional(z.unknown()) }),
});

type Metadata = z.infer<typeof metadataSchema>;

/** As in `used: count/leases=0, limited: count/leases=0`. */
const QUOTA_IS_UNUSED = /used: \S+=0, limited/;

/** Tries one permission. A webhook may cover only the namespace or object that kubereach chose, so it tries a second one too. */
export async function tryOut(session: Session, trial: Trial): Promise<Tried> {
  const tried = await send(session, trial);
  if (tried.fault?.code !== 'webhook-failed') return tried;
  const { need, namespace } = trial;
  const doubt = "so the workload's own requests may not meet that webhook.";
  const choseNamespace = need.verb === 'create' && namespace && !need.namespace;
  const choseObject = CHANGES.includes(need.verb) && !need.name;
  if (choseNamespace) {
    const other = namespace === 'default' ? 'kube-public' : 'default';
    const second = await tryCreate(session, { ...trial, namespace: other });
    if (second.tookMs !== undefined) return inconclusive(tried.fault, `It works in ${other}, ${doubt}`);
  } else if (choseObject) {
    const second = await tryChange(session, trial, 2);
    if (second.tookMs !== undefined) return inconclusive(tried.fault, `It works on another object, ${doubt}`);
  }
  return tried;
}

/** Sends one request with the trial's verb: a read for real, or a write as a dry run. */
async function send(session: Session, trial: Trial): Promise<Tried> {
  const { verb, name = SAMPLE_NAME, subresource } = trial.need;
  if (verb === 'list') return interpret(await list(session, trial), trial);
  if (verb === 'watch') return interpret(await quietWatch(session, trial, 1, 'headers'), trial);
  if (verb === 'get') return interpret(await get(session, trial, name, subresource), trial);
  return verb === 'create' ? tryCreate(session, trial) : tryChange(session, trial, 1);
}

/** Tries a create. A full quota is a fault only if the workload has yet to create its objects. */
async function tryCreate(session: Session, trial: Trial): Promise<Tried> {
  const tried = interpretSample(await create(session, trial), trial);
  const { fault } = tried;
  if (fault?.code !== 'quota-exhausted') return tried;
  const quotaCountsObjects = !QUOTA_IS_UNUSED.test(fault.evidence.join());
  if (quotaCountsObjects && (await mayUpdateExisting(session, trial)))
    return {
      reason: `the quota ${fault.facts?.name} is full, perhaps of the objects that the workload updates`,
    };
  return checkQuotaScopes(session, trial, fault);
}

function create(session: Session, trial: Trial, overrides?: object): Promise<Probed<Reply>> {
  const body = { ...sample(trial, { ...SAMPLE_METADATA, namespace: trial.namespace }), ...overrides };
  return dryRun(session, 'POST', pathOf(trial, trial.namespace), body);
}

/** Whether an object that the workload updates may exist already. A leader, for one, creates its lease only once. */
async function mayUpdateExisting(session: Session, trial: Trial): Promise<boolean> {
  for (const { name } of trial.changes) {
    // Without a name there is nothing to look up, and kubereach never reads a Secret.
    if (!name || trial.need.resource === 'secrets') return true;
    const reply = await get(session, trial, name);
    const isAbsent = 'status' in reply && reply.status === 404;
    if (!isAbsent) return true;
  }
  return false;
}

/** Keeps a full quota as a fault unless it has scopes, since it may then count the sample but not the workload's objects. */
async function checkQuotaScopes(session: Session, trial: Trial, full: Fault): Promise<Tried> {
  const { group, resource } = trial.need;
  // Scopes apply only to pods and PersistentVolumeClaims, which are in the core group.
  const outOfScopeSpec = group ? undefined : OUT_OF_SCOPE[resource];
  if (!outOfScopeSpec) return { fault: full };
  const name = full.facts?.name;
  const scoped = { reason: `the quota ${name} is full, but counts only some ${resource}` };
  const reply = await session.get(`/api/v1/namespaces/${trial.namespace}/resourcequotas/${name}`);
  const quota = bodyOf(quotaSchema, reply)?.spec;
  if (quota) {
    const hasScopes = Boolean(quota.scopes?.length || quota.scopeSelector);
    return hasScopes ? scoped : { fault: full };
  }
  // The quota cannot be read, but it must have scopes if it lets a different sample through.
  if (isSuccess(await create(session, trial, { spec: outOfScopeSpec }))) return scoped;
  const doubt = `This ServiceAccount may not get that quota, so its scopes are unknown: the workload's own ${resource} may fall outside them.`;
  return inconclusive(full, doubt);
}

/** Tries an update or a patch on the named object, or else the nth listed. Webhooks are called only for one that exists. */
async function tryChange(session: Session, trial: Trial, nth: number): Promise<Tried> {
  const { verb, name, subresource } = trial.need;
  const lookup = await (name ? get(session, trial, name) : list(session, trial, nth));
  // A conversion webhook that keeps kubereach from reading an object keeps the workload from changing it.
  const { fault } = interpret(lookup, trial);
  if (fault?.code === 'webhook-failed') return { fault };
  const existing = metadataIn(lookup);
  const metadata = existing ?? { name: name ?? SAMPLE_NAME, namespace: trial.namespace };
  const path = pathOf(trial, metadata.namespace, metadata.name, subresource);
  if (verb === 'patch') return tryEmptyPatch(session, trial, path);

  const body = sample(trial, { ...metadata, managedFields: undefined });
  const put = interpretSample(await dryRun(session, 'PUT', path, body), trial);
  const sampleWasRefused = put.reason && !put.forbidden;
  return existing && sampleWasRefused ? retryUpdate(session, trial, path, put) : put;
}

/** Reads the metadata of the object in a reply, or of the last object in a list. */
function metadataIn(reply: Probed<Reply>): Metadata | undefined {
  const object = bodyOf(oneSchema, reply) ?? bodyOf(listSchema, reply)?.items?.at(-1);
  return object?.metadata;
}

/** Tries an update again without the sample, which may be too unlike the real object to replace it. */
async function retryUpdate(session: Session, trial: Trial, path: string, first: Tried): Promise<Tried> {
  // Admission treats a patch as an update.
  const patched = await tryEmptyPatch(session, trial, path);
  const patchGaveAnswer = !patched.reason;
  if (patchGaveAnswer) return patched;
  if (!trial.need.name || !first.webhookErred) return first;
  // Without permission to patch, only the whole object shows whether the webhook fails on that too.
  const object = bodyOf(z.looseObject({}), await session.get(path, { limit: REPLY_LIMIT }));
  return object ? interpret(await dryRun(session, 'PUT', path, object), trial) : first;
}

/** Sends a patch that changes nothing. Only an object that the permission names is known to be the workload's. */
async function tryEmptyPatch(session: Session, trial: Trial, path: string): Promise<Tried> {
  const reply = await dryRun(session, 'PATCH', path, {});
  return trial.need.name ? interpret(reply, trial) : interpretSample(reply, trial);
}

function selecting(name: string): string {
  return `fieldSelector=${encodeURIComponent(`metadata.name=${name}`)}`;
}

function get(session: Session, trial: Trial, name: string, subresource?: string): Promise<Probed<Reply>> {
  const path = pathOf(trial, trial.namespace, name, subresource);
  return session.get(path, { headers: metadataOnly(''), limit: REPLY_LIMIT });
}

/** Opens a watch that matches no object, so it stays silent. With resourceVersion=0 it need not wait for the server's cache. */
export function quietWatch(
  session: Session,
  trial: Trial,
  seconds: number,
  keep?: 'headers',
): Promise<Probed<Reply>> {
  const selectors = `labelSelector=${SAMPLE_NAME}&${selecting(trial.need.name ?? SAMPLE_NAME)}`;
  const query = `watch=1&resourceVersion=0&timeoutSeconds=${seconds}&${selectors}`;
  return session.get(`${pathOf(trial, namespaceToRead(trial))}?${query}`, {
    headers: metadataOnly(''),
    keep,
  });
}

/** The namespace to list or watch in. A cluster-wide permission gets none, and so reads across all, as the workload would. */
function namespaceToRead({ need, namespace }: Trial): string | undefined {
  return need.namespace && namespace;
}

/** Lists the metadata of up to `most` objects that the permission covers. */
function list(session: Session, trial: Trial, most = 1): Promise<Probed<Reply>> {
  // Secrets are listed by a name that none has, in one namespace, so that the server reads none either.
  const isSecret = trial.need.resource === 'secrets';
  const name = isSecret ? SAMPLE_NAME : trial.need.name;
  const namespace = isSecret ? trial.namespace : namespaceToRead(trial);
  const selector = name ? `&${selecting(name)}` : '';
  const path = `${pathOf(trial, namespace)}?limit=${most}${selector}`;
  return session.get(path, { headers: metadataOnly('List'), limit: REPLY_LIMIT });
}

/** Sends a write that the server checks but does not store. There is no DELETE, since one with a body ignores the query's dryRun. */
function dryRun(
  session: Session,
  method: 'POST' | 'PUT' | 'PATCH',
  path: string,
  body: object,
): Promise<Probed<Reply>> {
  const headers = {
    ...metadataOnly(''),
    'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
  };
  const request = { method, path: `${path}?dryRun=All`, headers, body: JSON.stringify(body) };
  return session.send({ ...request, limit: REPLY_LIMIT });
}

function sample({ need, apiVersion, kind }: Trial, metadata: Metadata): object {
  return { apiVersion, kind, metadata, ...sampleFields(need.resource, need.group, metadata.namespace ?? '') };
}
