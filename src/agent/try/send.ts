import * as z from 'zod/mini';
import { type Fault, withEvidence } from '../../diagnosis/fault.ts';
import { bodyOf, isSuccess } from '../../kube/api/reply.ts';
import type { Session } from '../../kube/api/session.ts';
import type { Probed } from '../../kube/net/attempt.ts';
import type { Reply } from '../../kube/net/http.ts';
import { interpret, type Tried } from './interpret.ts';
import { pathOf, type Trial, WRITES } from './plan.ts';
import { OUT_OF_SCOPE, SAMPLE_METADATA, SAMPLE_NAME, sampleFields } from './sample-objects.ts';

/** With no second choice, a server that cannot leave the data out answers 406. */
const metadataOnly = (kind: '' | 'List'): { accept: string } => ({
  accept: `application/json;as=PartialObjectMetadata${kind};g=meta.k8s.io;v=v1`,
});

/** An object's metadata includes its managed fields, which can be large. */
const LIMIT = 2 << 20;

const metadataSchema = z.looseObject({ name: z.string(), namespace: z.optional(z.string()) });
const oneSchema = z.object({ metadata: metadataSchema });
const listSchema = z.object({ items: z.nullish(z.array(oneSchema)) });
const quotaSchema = z.object({
  spec: z.object({ scopes: z.nullish(z.array(z.string())), scopeSelector: z.optional(z.unknown()) }),
});

type Metadata = z.infer<typeof metadataSchema>;

/** Tries one permission. A webhook may cover only the namespace or object that kubereach chose, so a second choice must then fail too. */
export async function tryOut(session: Session, trial: Trial): Promise<Tried> {
  const tried = await send(session, trial);
  const { need, namespace } = trial;
  const isArbitrary =
    need.verb === 'create' ? namespace && !need.namespace : !need.name && WRITES.includes(need.verb);
  if (tried.fault?.code !== 'webhook-failed' || !isArbitrary) return tried;
  const elsewhere = need.verb === 'create' && {
    namespace: namespace === 'default' ? 'kube-public' : 'default',
  };
  if ((await send(session, { ...trial, ...elsewhere }, 2)).tookMs === undefined) return tried;
  const doubt = `It works ${elsewhere ? `in ${elsewhere.namespace}` : 'on another object'}, so the workload's own requests may not meet that webhook.`;
  return { fault: withEvidence({ ...tried.fault, basis: 'sample', likely: true }, [doubt]) };
}

/** Sends one request of this kind: a read for real, or a write as a dry run. A change goes to the nth object. */
async function send(session: Session, trial: Trial, nth = 1): Promise<Tried> {
  const { verb, name = SAMPLE_NAME, subresource } = trial.need;
  if (verb === 'list') return interpret(await list(session, trial), trial);
  if (verb === 'watch') return interpret(await quietWatch(session, trial, 1, 'headers'), trial);
  // An object that is absent still takes the request through authorization and the queues, to the storage.
  if (verb === 'get') return interpret(await get(session, trial, name, subresource), trial, { fine: 404 });
  if (verb !== 'create') return change(session, trial, nth);
  const tried = interpret(await create(session, trial), trial, { fine: 409, foreign: true });
  return tried.fault?.code === 'quota-exhausted' ? checkQuota(session, trial, tried.fault) : tried;
}

function create(session: Session, trial: Trial, instead?: object): Promise<Probed<Reply>> {
  const body = { ...sample(trial, { ...SAMPLE_METADATA, namespace: trial.namespace }), ...instead };
  return dryRun(session, 'POST', pathOf(trial, trial.namespace), body);
}

/** A full quota fails the workload only if it must create one more object, of a sort that the quota counts. */
async function checkQuota(session: Session, trial: Trial, full: Fault): Promise<Tried> {
  const quota = String(full.facts?.name);
  const countsNone = /used: \S+=0, limited/.test(full.evidence.join());
  for (const { name } of countsNone ? [] : trial.changes) {
    // A leader creates its lease once, and from then on only renews it.
    const own = name && trial.need.resource !== 'secrets' && (await get(session, trial, name));
    if (!own || !('status' in own) || own.status !== 404)
      return { reason: `the quota ${quota} is full, perhaps of the objects that the workload updates` };
  }
  const spec = !trial.need.group && OUT_OF_SCOPE[trial.need.resource];
  if (!spec) return { fault: full };

  const scoped = { reason: `the quota ${quota} is full, but counts only some ${trial.need.resource}` };
  const read = await session.get(`/api/v1/namespaces/${trial.namespace}/resourcequotas/${quota}`);
  const scopes = bodyOf(quotaSchema, read)?.spec;
  if (scopes) return scopes.scopes?.length || scopes.scopeSelector ? scoped : { fault: full };
  if (isSuccess(await create(session, trial, { spec }))) return scoped;
  const doubt = `This ServiceAccount may not get that quota, so its scopes are unknown: the workload's own ${trial.need.resource} may fall outside them.`;
  return { fault: withEvidence({ ...full, basis: 'sample', likely: true }, [doubt]) };
}

/** Tries an update or a patch. Those reach the webhooks only on an object that exists. */
async function change(session: Session, trial: Trial, nth: number): Promise<Tried> {
  const { verb, name, subresource } = trial.need;
  const lookup = await (name ? get(session, trial, name) : list(session, trial, nth));
  // A conversion webhook that keeps kubereach from reading an object keeps the workload from changing it.
  const { fault } = interpret(lookup, trial);
  if (fault?.code === 'webhook-failed') return { fault };
  const existing = objectIn(lookup);
  const metadata = existing ?? { name: name ?? SAMPLE_NAME, namespace: trial.namespace };
  const path = pathOf(trial, metadata.namespace, metadata.name, subresource);
  // Only an object that the permission names is known to be the workload's.
  const write = async (method: 'PUT' | 'PATCH', body: object, foreign = !name): Promise<Tried> =>
    interpret(await dryRun(session, method, path, body), trial, { foreign });
  if (verb === 'patch') return write('PATCH', {});
  const put = await write('PUT', sample(trial, { ...metadata, managedFields: undefined }), true);
  if (!put.reason || put.forbidden || !existing) return put;
  // The small sample may not replace a real one, but admission takes an empty patch for an update too.
  const patched = await write('PATCH', {});
  if (!patched.reason) return patched;
  // Without permission to patch, only the whole object shows whether a webhook fails on that too.
  const whole = name && put.tripped && (await session.get(path, { limit: LIMIT }));
  const object = whole && bodyOf(z.looseObject({}), whole);
  return object ? write('PUT', object) : put;
}

function objectIn(reply: Probed<Reply>): Metadata | undefined {
  return (bodyOf(oneSchema, reply) ?? bodyOf(listSchema, reply)?.items?.at(-1))?.metadata;
}

function selecting(name: string): string {
  return `fieldSelector=${encodeURIComponent(`metadata.name=${name}`)}`;
}

function get(session: Session, trial: Trial, name: string, subresource?: string): Promise<Probed<Reply>> {
  return session.get(pathOf(trial, trial.namespace, name, subresource), {
    headers: metadataOnly(''),
    limit: LIMIT,
  });
}

/** A watch that no object matches, so that nothing is sent on it. From any version, it need not wait for the server's cache. */
export function quietWatch(
  session: Session,
  trial: Trial,
  seconds: number,
  keep?: 'headers',
): Promise<Probed<Reply>> {
  const query = `watch=1&resourceVersion=0&timeoutSeconds=${seconds}&labelSelector=${SAMPLE_NAME}&${selecting(trial.need.name ?? SAMPLE_NAME)}`;
  return session.get(`${pathOf(trial, scopeOf(trial))}?${query}`, { headers: metadataOnly(''), keep });
}

/** A permission that holds in every namespace is read across all of them, as the workload would. */
function scopeOf({ need, namespace }: Trial): string | undefined {
  return need.namespace && namespace;
}

function list(session: Session, trial: Trial, most = 1): Promise<Probed<Reply>> {
  // Secrets are listed by a name that none has, in one namespace, so that the server reads none either.
  const isSecret = trial.need.resource === 'secrets';
  const name = isSecret ? SAMPLE_NAME : trial.need.name;
  const path = `${pathOf(trial, isSecret ? trial.namespace : scopeOf(trial))}?limit=${most}${name ? `&${selecting(name)}` : ''}`;
  return session.get(path, { headers: metadataOnly('List'), limit: LIMIT });
}

/** Every write goes through here. There is no DELETE, since one with a body ignores the query's dryRun. */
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
  return session.send({
    method,
    path: `${path}?dryRun=All`,
    headers,
    body: JSON.stringify(body),
    limit: LIMIT,
  });
}

function sample({ need, apiVersion, kind }: Trial, metadata: Metadata): object {
  return { apiVersion, kind, metadata, ...sampleFields(need.resource, need.group, metadata.namespace ?? '') };
}
