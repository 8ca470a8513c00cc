import type { Code, VariantOf } from '../../../diagnosis/catalogue/catalogue.ts';

/** A code, or one of its variants as `code/variant`. */
export type CauseName = { [C in Code]: C | `${C}/${VariantOf<C>}` }[Code];

/** One way in which clients put an error. What a pattern takes or captures is quoted, so free text goes in a lookahead. */
export interface ErrorPattern {
  /** The likeliest first. It is empty for an error that is no fault in reaching the API. */
  causes: CauseName[];
  /** Words that only Kubernetes or one of its clients uses. */
  own?: RegExp[];
  /** Words that the client of any other service uses too. */
  common?: RegExp[];
  /** Words that healthy workloads log too, so they count only in an error that a person pastes. */
  pasted?: RegExp[];
  /** It tells that something failed, but hardly what: an earlier error usually says more. */
  vague?: true;
}

const VERB = /\b(get|list|watch|creat|updat|patch|delet|retriev|fetch)\w{0,4}/.source;
const KIND = /([Pp]od|[Cc]onfig[Mm]ap|[Dd]eployment|[Ll]ease|[Nn]amespace|[Nn]ode)s?\b/.source;
const ELSEWHERE =
  / (?:from|in|on|via) (?!(the )?(\W|[Aa]pi|API|[Kk]ube|k8s|cluster|server|namespace|node|default|all))/
    .source;

/**
 * client-go passes some of the apiserver's errors on bare. Only what was being done ties such an error to
 * Kubernetes, unless the line says that it was done elsewhere.
 */
export function onObject(error: string): RegExp {
  return new RegExp(`${VERB} (\\w{1,20} )?${KIND}(?=(?:(?!${ELSEWHERE})[^:]){0,80}: (${error}))`);
}
