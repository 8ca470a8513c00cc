import { plural } from '../../lib/words.ts';
import { CATALOGUE, type Code, isCode } from '../catalogue/catalogue.ts';
import type { Report } from '../schema.ts';

/** The line that a report opens with. The tone chooses its mark and colour. */
export interface VerdictLine {
  tone: 'pass' | 'warn' | 'fail' | 'skip';
  text: string;
}

/** What a successful check shows about the apiserver, and the warnings that put this in doubt. */
interface Claim {
  check: string;
  text: string;
  doubtedBy: Code[] | 'any warning';
}

const CLAIMS: Claim[] = [
  { check: 'tcp', text: 'is reachable', doubtedBy: [] },
  { check: 'readiness', text: 'is ready', doubtedBy: ['apiserver-degraded'] },
  { check: 'identity', text: 'accepts the credentials', doubtedBy: [] },
  { check: 'rights', text: 'grants the required permissions', doubtedBy: ['rights-unverified'] },
  { check: 'try', text: 'accepts the requests that were tried', doubtedBy: 'any warning' },
];

/** Causes that stop kubereach itself, and so say nothing about the workload. */
const CANNOT_CHECK: Code[] = ['process-not-found', 'process-unreadable', 'out-of-descriptors'];

/** Sums a report up in one line, which claims no more than the checks showed. */
export function verdictLine(report: Report): VerdictLine {
  const { cause, warnings } = report;
  if (cause && CANNOT_CHECK.some((code) => code === cause.code))
    return { tone: 'fail', text: 'kubereach could not check the workload.' };
  if (cause) return { tone: 'fail', text: 'The workload cannot use the apiserver.' };

  const harmful = harmfulWarnings(report);
  if (harmful.length > 0)
    return { tone: 'warn', text: `The workload may be failing: ${harmful.join(', ')}.` };

  const supported = CLAIMS.filter((claim) => isSupported(claim, report)).map(({ text }) => text);
  const sentence = supported.length > 0 ? `The apiserver ${joinWithAnd(supported)}` : 'No check failed';
  const warned = warnings.length > 0 ? ` (${plural(warnings.length, 'warning')})` : '';
  return { tone: 'pass', text: `${sentence}${warned}.` };
}

/** The codes of the warnings which mean that the workload may be failing now. */
function harmfulWarnings({ warnings }: Report): string[] {
  const codes = new Set(warnings.map(({ code }) => code));
  return [...codes].filter((code) => isCode(code) && CATALOGUE[code].harm === 'now');
}

/** Whether the claim's check succeeded, with no warning that bears on the claim. */
function isSupported({ check, doubtedBy }: Claim, { checks, warnings }: Report): boolean {
  const status = checks.find(({ name }) => name === check)?.status;
  if (status === 'pass') return true;
  if (status !== 'warn') return false;
  if (doubtedBy === 'any warning') return false;
  return !warnings.some((warning) => doubtedBy.some((code) => code === warning.code));
}

function joinWithAnd(phrases: string[]): string {
  const last = phrases.at(-1) ?? '';
  return phrases.length > 1 ? `${phrases.slice(0, -1).join(', ')} and ${last}` : last;
}
