import { riskOf } from '../../agent/permissions/escalation.ts';
import { grantFix, requireFlags } from '../../agent/permissions/grant.ts';
import { CATALOGUE, CODES, type Code } from '../../diagnosis/catalogue/catalogue.ts';
import { PLACEHOLDERS } from '../../diagnosis/catalogue/cause.ts';
import type { Basis, Fault, KnownFacts } from '../../diagnosis/fault.ts';
import { type FixStep, snippet } from '../../diagnosis/fix.ts';
import { adviceFor } from '../../diagnosis/report.ts';
import { grouped } from '../../lib/maps.ts';
import { printable } from '../../lib/printable.ts';
import type { Denial } from '../log-errors/denials.ts';
import type { RecognizedError } from '../log-errors/read.ts';

const USUAL_VARIABLE: Partial<Record<Code, string>> = {
  'client-localhost-fallback': 'KUBECONFIG',
  'proxy-not-bypassed': 'NO_PROXY',
};

/** A person should read a Role before applying it, and nobody reads more than this. */
const MOST_RIGHTS = 100;

/** A cause in the catalogue's words. */
export interface Explanation {
  code: Code;
  variant?: string;
  summary: string;
  about: string;
  retryable: boolean;
  fix: FixStep[];
}

/** The codes that a word names: as a code, as a variant, or as `code/variant`. */
export function codesNamed(text: string): Code[] {
  const word = text.toLowerCase();
  return CODES.filter(
    (code) =>
      word === code ||
      Object.keys(CATALOGUE[code].variants ?? {}).some(
        (variant) => word === variant || word === `${code}/${variant}`,
      ),
  );
}

export function explanationOf(
  cause: Pick<Fault, 'code' | 'variant'>,
  known: KnownFacts = {},
  basis?: Basis,
): Explanation {
  const given = Object.entries(known).flatMap(([name, value]) =>
    value ? [[name, printable(`${value}`)]] : [],
  );
  const { summary, fix } = adviceFor({ ...cause, basis }, { ...PLACEHOLDERS, ...Object.fromEntries(given) });
  const { about, retryable } = CATALOGUE[cause.code];
  return { ...cause, summary, about, retryable, fix };
}

/** An error's causes, with what it names in their fixes. One pasted line proves nothing, so no fix is drastic. */
export function explanationsOf({ causes, facts, denials }: RecognizedError): Explanation[] {
  const [, namespace] = /^system:serviceaccount:(\w[\w-]*):/.exec(denials[0]?.user ?? '') ?? [];
  return causes.map((cause, index) => {
    const found = explanationOf(cause, { namespace, variable: USUAL_VARIABLE[cause.code], ...facts }, 'said');
    const isDenial = index === 0 && cause.code === 'permission-denied';
    return isDenial ? { ...found, fix: [...found.fix, ...grantsFor(denials)] } : found;
  });
}

function grantsFor(denials: Denial[]): FixStep[] {
  return [...grouped(denials.slice(0, MOST_RIGHTS), ({ user = '' }) => user)].flatMap(([user, some]) => {
    const said = some.map(({ need }) => need);
    if (user) return grantFix([], user, { said });
    return [
      'In the pod, this prints the grant for its account:',
      snippet(`kubereach check ${requireFlags(said)}`),
    ];
  });
}

/** The command that shows denials to be cured. It prints grants, so it asks for no right that leads to more. */
export function confirmationOf({ causes, denials }: RecognizedError): string | undefined {
  const needs = denials
    .slice(0, MOST_RIGHTS)
    .flatMap(({ user, need }) => (user && !riskOf(need) ? [need] : []));
  return causes[0].code === 'permission-denied' && needs.length > 0
    ? `kubereach check ${requireFlags(needs)}`
    : undefined;
}
