import type { Diagnosis, Report } from '../../diagnosis/schema.ts';

const OUTAGE_LIMIT = 50;
const EVIDENCE_LIMIT = 8;

/** The latest outages, oldest first. */
export type OutageLog = Readonly<Pick<Diagnosis, 'outages' | 'outagesDropped'>>;

export const NO_OUTAGES: OutageLog = { outages: [], outagesDropped: 0 };

/**
 * The log after one more pass. Only a newer outage pushes one out: good passes are not stored.
 * `tokenChange` explains a rejected token's outage, where only the token that ended it has shown why.
 */
export function recordRun(log: OutageLog, { cause, checkedAt }: Report, tokenChange?: string): OutageLog {
  const last = log.outages.at(-1);
  const open = last?.end === null ? last : undefined;
  const outages = open ? log.outages.slice(0, -1) : [...log.outages];
  if (open && open.cause === cause?.code) {
    const variant = open.variant ?? cause.variant;
    return {
      ...log,
      outages: [...outages, { ...open, failedPasses: open.failedPasses + 1, ...(variant && { variant }) }],
    };
  }
  if (open) {
    const variant = !cause && open.cause === 'token-rejected' && tokenChange;
    outages.push({ ...open, end: checkedAt, ...(variant && { variant }) });
  }
  if (cause) {
    const { code, variant, evidence } = cause;
    outages.push({
      start: checkedAt,
      end: null,
      cause: code,
      ...(variant && { variant }),
      evidence: evidence.slice(0, EVIDENCE_LIMIT),
      failedPasses: 1,
    });
  }
  const dropped = Math.max(0, outages.length - OUTAGE_LIMIT);
  return { outages: outages.slice(dropped), outagesDropped: log.outagesDropped + dropped };
}
