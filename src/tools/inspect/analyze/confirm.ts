import { describeUnknown } from '../../../agent/permissions/resolve.ts';
import { webhookDetails } from '../../../diagnosis/admission.ts';
import type { Code } from '../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, fault } from '../../../diagnosis/fault.ts';
import { timestamp } from '../../../lib/time.ts';
import { listed } from '../../../lib/words.ts';
import { numberOf } from '../../manifests/quantity.ts';
import { isUnread, itemsOf, type ObjectOf, type Objects } from '../objects.ts';
import type { LoggedError, Subject } from '../observation.ts';
import { startedAt } from '../pods.ts';
import { isPublishedCaInUse } from './client-fault.ts';
import { publishedCa } from './objects/ca.ts';
import { endpointSlicesOf } from './objects/service.ts';
import { findServiceAccount } from './objects/service-account.ts';
import { tokenState } from './objects/token.ts';
import { containerOf, isTimeout } from './pod-reports.ts';

/** The cluster shows the fault, rules it out, or cannot tell. */
type Answer = Fault | 'ruled-out' | undefined;

const QUESTIONS: Partial<Record<Code, (subject: Subject, error: LoggedError) => Answer>> = {
  // A controller logs this of the ServiceAccounts that it manages. If its own exists, the error is about another.
  'account-missing': (subject) => (itemsOf(findServiceAccount(subject)).length > 0 ? 'ruled-out' : undefined),
  // The apiserver has answered the user, so it has not crashed for lack of a file.
  'file-not-mounted': () => 'ruled-out',
  'token-not-mounted': missingToken,
  'ca-mismatch': replacedCa,
  'webhook-failed': (subject, error) =>
    (error.causes[0]?.variant === 'slow' ? slowWebhook : deadWebhook)(subject, error),
  'admission-refused': nameLimitRanges,
  'resource-unknown': missingKind,
  'aggregated-api-unavailable': (subject, error) =>
    isApiServiceDown(subject, error) === false ? 'ruled-out' : undefined,
  'quota-exhausted': fullQuota,
};

/** Asks the cluster about each cause that an error points to. Returns the first that it confirms, and all that it leaves possible. */
export function askCluster(
  subject: Subject,
  error: LoggedError,
): { confirmed?: Fault; possible: LoggedError['causes'] } {
  const possible: LoggedError['causes'] = [];
  let confirmed: Fault | undefined;
  for (const cause of error.causes) {
    const answer = QUESTIONS[cause.code]?.(subject, error);
    if (answer === 'ruled-out') continue;
    possible.push(cause);
    confirmed ??= answer;
  }
  return { confirmed, possible };
}

/** Checks whether the container that logged the error really has no token. */
function missingToken(subject: Subject, error: LoggedError): Answer {
  const token = tokenState({ ...subject, container: containerOf(subject, error) });
  if (token.state === 'mounted') return 'ruled-out';
  return token.state === 'missing' ? token.fault : undefined;
}

/** Blames a CA rotation if the container started before kube-root-ca.crt changed, and the new CA signs the apiserver's certificate. */
function replacedCa(subject: Subject, { container }: LoggedError): Answer {
  const { changedAt } = publishedCa(subject.objects, subject.namespace);
  const hasOldBundle = container.state?.running && startedAt(container) < changedAt;
  if (!hasOldBundle || !isPublishedCaInUse(subject)) return undefined;
  const evidence = `kube-root-ca.crt changed at ${timestamp(changedAt)}, after ${container.name} had started.`;
  return fault('ca-replaced', [evidence], { likely: true });
}

type Webhook = NonNullable<ObjectOf<'ValidatingWebhookConfiguration'>['webhooks']>[number] & {
  holder: string;
};

/** Lists the cluster's webhooks. `isComplete` is false if some could not be read. */
function allWebhooks(objects: Objects): { webhooks: Webhook[]; isComplete: boolean } {
  const validating = objects.find({ kind: 'ValidatingWebhookConfiguration' });
  const mutating = objects.find({ kind: 'MutatingWebhookConfiguration' });
  const webhooks = [...itemsOf(validating), ...itemsOf(mutating)].flatMap(
    ({ kind, metadata, webhooks = [] }) =>
      webhooks.map((webhook) => ({ ...webhook, holder: `${kind} ${metadata.name}` })),
  );
  return { webhooks, isComplete: !isUnread(validating) && !isUnread(mutating) };
}

/**
 * Confirms that the webhook which an error names is down, if its Service has no ready endpoint.
 * A ready endpoint rules nothing out, because the webhook may still hang or have a bad certificate.
 */
function deadWebhook({ objects }: Subject, { webhook }: LoggedError): Answer {
  if (!webhook?.name) return undefined;
  const { webhooks, isComplete } = objects.shared(allWebhooks);
  // A webhook with failurePolicy Ignore fails no request when it is down.
  const found = webhooks.find(
    ({ name, failurePolicy }) => name === webhook.name && failurePolicy !== 'Ignore',
  );
  if (!found) return isComplete ? 'ruled-out' : undefined;
  const { service } = found.clientConfig;
  if (!service || mayHaveEndpoint(objects, service)) return undefined;
  const evidence = `The ${found.holder} sends ${webhook.name} to the Service ${service.name} in ${service.namespace}, which has no ready endpoint.`;
  return fault('webhook-failed', [evidence], webhookDetails({ ...webhook, service }));
}

/** Whether a Service has a ready endpoint, or may: its endpoints could not be read, or it needs none, being an ExternalName. */
function mayHaveEndpoint(
  objects: Objects,
  { name, namespace }: { name: string; namespace: string },
): boolean {
  const slices = endpointSlicesOf(objects, namespace, name);
  const endpoints = itemsOf(slices).flatMap((slice) => slice.endpoints ?? []);
  if (isUnread(slices) || endpoints.some(({ conditions }) => conditions?.ready !== false)) return true;
  const [service] = itemsOf(objects.find({ kind: 'Service', namespace, name }));
  return service?.spec?.type === 'ExternalName';
}

/**
 * Names the webhooks that could make a create hang. The error itself does not name a webhook that fails open.
 * If reads time out too, no webhook is to blame, because reads do not go through webhooks.
 */
function slowWebhook({ objects, logs }: Subject, { quote }: LoggedError): Answer {
  const readsHangToo = logs?.errors.some((error) => error.isRecent && isTimeout(error));
  if (readsHangToo) return 'ruled-out';
  // The error quotes the request as a path, such as /api/v1/namespaces/shop/pods, or as "post pods".
  const resource = /(?:\/api\S*\/|post )([a-z]+)/.exec(quote)?.[1];
  const { webhooks, isComplete } = objects.shared(allWebhooks);
  const names = webhooks
    .filter((webhook) => interceptsCreate(webhook, resource))
    .map(({ name, failurePolicy }) => (failurePolicy === 'Ignore' ? `${name} (fails open)` : name));
  if (names.length === 0) return isComplete ? 'ruled-out' : undefined;
  const evidence = `No read hangs in the log, and such a create goes through ${listed(names)}.`;
  return fault('webhook-failed', [evidence], { variant: 'slow', basis: 'said' });
}

/** Whether a webhook is called when this resource is created. If the resource is unknown, any resource counts. */
function interceptsCreate({ rules }: Webhook, resource: string | undefined): boolean {
  const covers = (list: string[] = [], wanted?: string): boolean =>
    list.some((one) => !wanted || one === wanted || one.startsWith('*'));
  return (rules ?? []).some((rule) => covers(rule.operations, 'CREATE') && covers(rule.resources, resource));
}

/** Names the namespace's LimitRanges, because the apiserver does not say which one refused. */
function nameLimitRanges({ objects, namespace }: Subject, { causes }: LoggedError): Answer {
  if (causes[0]?.variant !== 'limit-range') return undefined;
  const names = itemsOf(objects.find({ kind: 'LimitRange', namespace })).map(({ metadata }) => metadata.name);
  if (names.length === 0) return undefined;
  return fault('admission-refused', [`${namespace} has the LimitRange ${listed(names)}.`], {
    variant: 'limit-range',
    basis: 'said',
  });
}

/** Looks in discovery for the kind that an error names. It may be gone, served in another version, or back by now. */
function missingKind(subject: Subject, error: LoggedError): Answer {
  // If the kind's APIService is down, the cause is aggregated-api-unavailable instead.
  if (isApiServiceDown(subject, error)) return 'ruled-out';
  if (!error.missing) return undefined;
  const discovery = subject.cluster?.discovery();
  if (!discovery || isUnread(discovery)) return undefined;
  const { name, version, group } = error.missing;
  const word = name.toLowerCase();
  // If the error leaves out the group or the version, any will do.
  const isServed = discovery.resources.some(
    (one) =>
      (one.name === word || one.aliases.includes(word)) &&
      one.group === (group ?? one.group) &&
      one.version === (version ?? one.version),
  );
  if (isServed) return 'ruled-out';
  const written = [word, version, group].filter(Boolean).join('.');
  const evidence = `Discovery confirms that ${describeUnknown(written, discovery.resources)}.`;
  return fault('resource-unknown', [evidence], { facts: error.facts });
}

/** Whether the APIService that an error names is down, which makes its kinds seem unknown. Returns nothing if it cannot tell. */
function isApiServiceDown({ objects }: Subject, { facts }: LoggedError): boolean | undefined {
  if (!facts.name) return undefined;
  const found = objects.find({ kind: 'APIService', name: String(facts.name) });
  if (isUnread(found)) return undefined;
  // An APIService's only condition is Available.
  return (found.items[0]?.status?.conditions ?? []).some(({ status }) => status === 'False');
}

/** Reads the quota that an error names. One that is not used up may still have too little left for the request. */
function fullQuota({ objects, namespace }: Subject, { facts, quote }: LoggedError): Answer {
  const name = facts.name?.toString();
  const [quota] = name ? itemsOf(objects.find({ kind: 'ResourceQuota', namespace, name })) : [];
  if (!quota) return undefined;
  const { hard = {}, used = {} } = quota.status ?? {};
  const full = limitsAtStake(hard, quote).filter(
    (resource) => numberOf(used[resource]) >= numberOf(hard[resource]),
  );
  const limits = listed(full.map((resource) => `${resource} (${hard[resource]})`));
  const state =
    full.length > 0 ? `has used all of its ${limits}` : 'is not used up, but may have too little left';
  return fault('quota-exhausted', [`The ResourceQuota ${name} ${state}.`], {
    likely: full.length === 0,
    facts: { name },
  });
}

/** Returns the quota's resources that an error names, as in `limited: pods=4`. If it names none, returns all with a limit above 0. */
function limitsAtStake(hard: Record<string, string>, quote: string): string[] {
  const inError: string[] = quote.match(/[\w./-]+(?==)/g) ?? [];
  const named = Object.keys(hard).filter((resource) => inError.includes(resource));
  return named.length > 0 ? named : Object.keys(hard).filter((resource) => numberOf(hard[resource]) > 0);
}
