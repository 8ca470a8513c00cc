import { serviceAccountOf } from '../../agent/credentials/claims.ts';
import { requireCommand } from '../../agent/permissions/grant.ts';
import { CATALOGUE, CODES, type Code } from '../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../diagnosis/catalogue/cause.ts';
import type { Basis, Fault, KnownFacts } from '../../diagnosis/fault.ts';
import type { FixStep } from '../../diagnosis/fix.ts';
import { adviceFor } from '../../diagnosis/report.ts';
import { grouped } from '../../lib/maps.ts';
import { printable } from '../../lib/printable.ts';
import type { Denial } from '../log-errors/denials.ts';
import { grantForDenials, MOST_DENIALS } from '../log-errors/grant.ts';
import type { RecognizedError } from '../log-errors/read.ts';

const USUAL_VARIABLE: Partial<Record<Code, string>> = {
  'client-localhost-fallback': 'KUBECONFIG',
  'proxy-not-bypassed': 'NO_PROXY',
  'proxy-in-use': 'NO_PROXY',
};

/** A cause in the catalogue's words. */
export interface Explanation {
  code: Code;
  variant?: string;
  summary: string;
  about: string;
  retryable: boolean;
  fix: FixStep[];
}

/** Finds the codes that a word names: as a code, as a variant, or as `code/variant`. */
export function codesNamed(text: string): Code[] {
  const namesOf = (code: Code): string[] => [
    code,
    ...Object.keys(CATALOGUE[code].variants ?? {}).flatMap((variant) => [variant, `${code}/${variant}`]),
  ];
  return CODES.filter((code) => namesOf(code).includes(text.toLowerCase()));
}

/** Looks a cause up in the catalogue, and fills its fix in with the facts that are known. */
export function explanationOf(
  cause: Pick<Fault, 'code' | 'variant'>,
  known: KnownFacts = {},
  basis?: Basis,
): Explanation {
  // An empty fact is dropped, so that it does not replace its placeholder.
  const given = Object.entries({ variable: USUAL_VARIABLE[cause.code], ...known }).filter(
    ([, value]) => value,
  );
  const facts = Object.fromEntries(given.map(([name, value]) => [name, printable(`${value}`)]));
  const { summary, fix } = adviceFor({ ...cause, basis }, { ...PLACEHOLDERS, ...facts });
  const { about, retryable } = CATALOGUE[cause.code];
  return { ...cause, summary, about, retryable, fix };
}

/**
 * Explains each possible cause of an error. A pasted line proves nothing, so its basis is `said`, which makes a risky
 * fix ask for confirmation first.
 */
export function explanationsOf({ causes, facts, denials }: RecognizedError): Explanation[] {
  const namespace = namespaceOf(denials);
  return causes.map((cause, index) => {
    const explanation = explanationOf(cause, { namespace, ...facts }, 'said');
    const isLikeliest = index === 0;
    if (!isLikeliest || cause.code !== 'permission-denied') return explanation;
    return { ...explanation, fix: [...explanation.fix, ...grantsFor(denials, namespace)] };
  });
}

/** Finds the workload's namespace. A forged line can name any user, so it is unknown unless all the denials agree. */
function namespaceOf(denials: Denial[]): string | undefined {
  const users = denials.flatMap(({ user }) => user || []);
  const namespaces = new Set(users.map((user) => serviceAccountOf(user)?.namespace));
  return namespaces.size === 1 ? [...namespaces][0] : undefined;
}

/** Builds the steps that grant the denied permissions, for each user. Denials that name no user are grouped under ''. */
function grantsFor(denials: Denial[], namespace: string | undefined): FixStep[] {
  const byUser = grouped(denials.slice(0, MOST_DENIALS), ({ user = '' }) => user);
  return [...byUser].flatMap(([username, ofUser]) => {
    if (!username)
      return [
        'The error names no user. In the pod, this prints the grant:',
        requireCommand(ofUser.map(({ need }) => need)),
      ];
    const { steps, granted } = grantForDenials(ofUser, { username, namespace });
    if (granted.length === 0) return steps;
    return [...steps, 'To confirm the grant, run this in the pod:', requireCommand(granted)];
  });
}
