import type { VariantOf } from './catalogue/catalogue.ts';
import { type Fault, fault, type KnownFacts } from './fault.ts';

export interface Webhook {
  /** An admission webhook's name. A conversion webhook has none, nor has an error that gives only the URL. */
  name?: string;
  /** The group and kind that a conversion webhook serves. */
  converts?: { group: string; kind: string };
  /** Absent where the webhook is called by URL. */
  service?: { name: string; namespace: string };
}

/** A Kubernetes name. None starts with a hyphen, so none can be taken for a flag in a printed command. */
export const NAME = /[a-zA-Z\d][\w.-]{0,252}/.source;

const ADMISSION = new RegExp(`failed calling (?:admission )?webhook "(${NAME})"`);
const CONVERSION = new RegExp(`conversion webhook for (${NAME})/\\w{1,63}, Kind=(\\w{1,63})`);
/** The Service and namespace in a URL such as `https://webhook.cert-manager.svc:443/validate`. */
const SERVICE = /https:\/\/(\w[\w-]{0,62})\.(\w[\w-]{0,62})\.svc\b/;
/** Matches `Post "https://hook.ns.svc:443/mutate?timeout=10s":`. A path under /api is a client's request instead. */
export const WEBHOOK_URL =
  /Post "?https:\/\/(?![^ ?]{0,600}\/apis?\/)(?=[^ /]{1,253}\.svc(?::\d{0,2}443|:10250)?\/|[^ /]{1,260}\/(?:mutat|validat|convert|inject|admi))(?=[^ ?]{1,600}(\?timeout=\d{1,2}s)"?:)/;
const QUOTA = new RegExp(`exceeded quota: (${NAME})`);

/** The message with which each admission controller refuses an object. Group 1 is its name, if it gives one. */
export const REFUSERS: Record<VariantOf<'admission-refused'>, RegExp> = {
  webhook: new RegExp(`admission webhook "(${NAME})" denied the request`),
  policy: new RegExp(`ValidatingAdmissionPolicy '(${NAME})' (?:with binding '${NAME}' )?denied request`),
  quota: new RegExp(`failed quota: (${NAME}): must specify [a-z.,-]{1,120}`),
  'limit-range':
    /(?:(?:min|max)imum [\w./-]{1,63} usage|max limit to request ratio) per \w{3,21} is [\w.]{1,20}(?:, but (?:request|limit) is [\w.]{1,20})?/,
  'pod-security': /violates PodSecurity(?: "([a-z]{1,10}:[\w.]{1,10})")?/,
  openshift: /unable to validate against any security context constraint/,
};

/** Matches `pods "web" is forbidden: REASON`, unless the reason is an authorizer's. Any other comes from admission. */
export const OTHER_REFUSAL =
  /" is forbidden: (?<=(?:s|[.A-Z][a-z]{1,63}) "[^"]{0,253}" is forbidden: )(?![Uu]ser|unknown|RBAC|node |no relationship)(?=\w)/;

/** Finds the webhook that an apiserver's message says it could not call. One that denied the request has not failed. */
export function webhookIn(message: string): Webhook | undefined {
  const admission = ADMISSION.exec(message);
  const conversion = CONVERSION.exec(message);
  const found = admission ?? conversion ?? WEBHOOK_URL.exec(message);
  if (!found) return undefined;
  const webhook: Webhook = {};
  if (admission) webhook.name = admission[1];
  else if (conversion) webhook.converts = { group: conversion[1] ?? '', kind: conversion[2] ?? '' };
  const [, name, namespace] = SERVICE.exec(message.slice(found.index)) ?? [];
  if (name && namespace) webhook.service = { name, namespace };
  return webhook;
}

/** Chooses the variant of `webhook-failed` that suits a webhook, and the names to fill its fix in with. */
export function webhookDetails({ name, converts, service }: Webhook): {
  variant: VariantOf<'webhook-failed'> | undefined;
  facts: KnownFacts;
} {
  const facts = {
    name: name ?? converts?.kind ?? service?.name,
    service: service?.name,
    serviceNamespace: service?.namespace,
  };
  if (converts) return { variant: 'conversion', facts };
  if (!service) return { variant: 'no-service', facts };
  return { variant: undefined, facts };
}

/** The name of the ResourceQuota that an apiserver's message says is used up. */
export function quotaIn(message: string): string | undefined {
  return QUOTA.exec(message)?.[1];
}

/** Finds the fault behind an apiserver's refusal to admit an object, with the refuser's name among its facts. */
export function refusalFault(message: string): Fault | undefined {
  for (const [variant, words] of Object.entries(REFUSERS) as [keyof typeof REFUSERS, RegExp][]) {
    const found = words.exec(message);
    if (found) return fault('admission-refused', [message], { variant, facts: { name: found[1] } });
  }
  const webhook = webhookIn(message);
  if (webhook) return fault('webhook-failed', [message], webhookDetails(webhook));
  const quota = quotaIn(message);
  if (quota) return fault('quota-exhausted', [message], { facts: { name: quota } });
  // A missing ServiceAccount and a terminating namespace are worded as refusals too, but have checks of their own.
  const hasOwnCheck = /error looking up service account|because it is being terminated/.test(message);
  if (hasOwnCheck) return undefined;
  return OTHER_REFUSAL.test(message) ? fault('admission-refused', [message]) : undefined;
}
