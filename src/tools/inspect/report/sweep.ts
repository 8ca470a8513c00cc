import { type Fault, withLead } from '../../../diagnosis/fault.ts';
import { statusOf } from '../../../diagnosis/report.ts';
import type { CheckResult, Finding, Report } from '../../../diagnosis/schema.ts';
import { grouped, memoized, smallCache } from '../../../lib/maps.ts';
import { listed, plural } from '../../../lib/words.ts';
import type { Result } from '../inspection.ts';
import type { Unread } from '../objects.ts';
import { cleaner, type Frame, reportOf, type SweepAnswer, type WorkloadEntry } from './answer.ts';
import { notCheckedWarning } from './not-checked.ts';

type ToFinding = (fault: Fault) => Finding;

/** A workload's findings, as the report has them. */
interface Findings {
  failures: Finding[];
  warnings: Finding[];
}

const sharedRows = smallCache<CheckResult[]>(100);

/** Keeps only the rows of skipped checks. A sweep reports no others, and it holds a result for every workload in memory. */
export function withSkippedRowsOnly(result: Result): Result {
  const json = JSON.stringify(result.rows.filter(isSkipped));
  // Workloads with the same rows share them. Parsing also flattens strings, which V8 keeps as trees of the joined pieces.
  return { ...result, rows: sharedRows(json, () => JSON.parse(json)) };
}

/** Whether a row is a skipped check. The row named `workload` is no check: it only says why the workload is excluded. */
function isSkipped({ name, status }: CheckResult): boolean {
  return status === 'skip' && name !== 'workload';
}

/**
 * Answers for a sweep, with an entry for each workload, the most urgent first. The findings are repeated at the top
 * level, as in any report: the first failure is the `cause`, and all the others are among the `warnings`.
 */
export function answerForMany(
  results: Result[],
  frame: Frame,
  { where, notes, unread }: { where: string; notes: string[]; unread: Unread[] },
): SweepAnswer {
  const clean = cleaner(frame);
  // Each fault stands in its workload's entry and at the top level, but is converted only once.
  const toFinding = memoized((fault: Fault) => findingOf(fault, frame));
  const ordered = results.toSorted((a, b) => urgency(a) - urgency(b));
  const findings = ordered.map((result) => topLevelFindings(result, toFinding, clean(result.label)));
  const unreadOfWorkloads = results.flatMap(({ label, unread }) => unread.map((one) => ({ ...one, label })));
  const base = reportOf(frame, [], notCheckedWarning([...unread, ...unreadOfWorkloads]));

  const mainNotes = [...notes, ...noteOnPodsNotRead(results)].map(clean);
  const verboseNotes = [...notesOnSkips(results), ...notesOnCaveats(results)].map(clean);
  const report = {
    ...withFindings(base, findings),
    workloads: ordered.map((result) => entryOf(result, toFinding, clean)),
    notes: [...mainNotes, ...verboseNotes],
  };
  return { report, where: clean(where), mainNotes, notChecked: base.warnings[0] };
}

/** Puts the workloads' findings before a report's own warnings. The first failure becomes its cause. */
function withFindings(report: Report, findings: Findings[]): Report {
  const [cause = null, ...otherFailures] = findings.flatMap(({ failures }) => failures);
  const warnings = [...otherFailures, ...findings.flatMap((one) => one.warnings), ...report.warnings];
  return { ...report, status: statusOf({ cause, warnings }), cause, warnings };
}

/** Orders a sweep: what a change breaks, other failures, what is undetermined or would be fixed, warnings, and the rest. */
function urgency({ verdict, warnings, change }: Result): number {
  if (verdict === 'failing') return change?.effect === 'breaks' ? 0 : 1;
  if (verdict === 'undetermined' || change?.effect === 'cures') return 2;
  return warnings.length > 0 ? 3 : 4;
}

/** Makes a workload's entry in the JSON report. One that was only partly checked has at least the status `warn`. */
function entryOf(result: Result, toFinding: ToFinding, clean: (text: string) => string): WorkloadEntry {
  const { verdict, change } = result;
  const [cause = null, ...otherFailures] = result.failures.map((fault) => toFinding(fault));
  const warnings = [...otherFailures, ...result.warnings.map((fault) => toFinding(fault))];
  const status = statusOf({ cause, warnings });
  const notChecked = [...new Set(result.unread.map(({ unread }) => clean(unread)))];
  const isPartlyChecked = notChecked.length > 0;
  return {
    kind: clean(result.kind),
    namespace: clean(result.namespace),
    name: clean(result.name),
    verdict,
    reason: result.reason && clean(result.reason),
    status: status === 'ok' && isPartlyChecked ? 'warn' : status,
    cause,
    warnings,
    notChecked: isPartlyChecked ? notChecked : undefined,
    leftAlone: result.excluded && clean(result.excluded),
    podsNotRead: result.podsNotRead || undefined,
    // These three are absent without --with or --without. `causeBefore` is null if the workload did not fail before.
    change: change?.effect,
    added: change && [...new Set(change.added.map(({ code }) => code))],
    causeBefore: change && (change.causeBefore ? toFinding(change.causeBefore) : null),
  };
}

/** Converts a fault to the finding that is printed, by building a report that has the fault as its cause. */
function findingOf(fault: Fault, { secrets = [], flags }: Frame): Finding {
  return reportOf({ secrets, flags }, [fault], []).cause as Finding;
}

/**
 * Returns a workload's findings for the top level of a sweep's report. Each one starts with the workload's `label`.
 * With --with or --without, only the findings that the change adds are kept, since the question is what it would do.
 */
function topLevelFindings(
  { failures, warnings, change }: Result,
  toFinding: ToFinding,
  label: string,
): Findings {
  const convert = (faults: Fault[]): Finding[] =>
    faults
      .filter((fault) => !change || change.added.includes(fault))
      .map((fault) => withLead(toFinding(fault), label));
  return { failures: convert(failures), warnings: convert(warnings) };
}

function noteOnPodsNotRead(results: Result[]): string[] {
  const sampled = results.filter(({ podsNotRead }) => podsNotRead > 0);
  const count = sampled.reduce((sum, { podsNotRead }) => sum + podsNotRead, 0);
  if (count === 0) return [];
  return [
    `Not read: ${plural(count, 'more pod')} of ${plural(sampled.length, 'workload')}. Name a workload to read more of its pods.`,
  ];
}

/** Names each skipped check once, so that a count of healthy workloads does not hide it. */
function notesOnSkips(results: Result[]): string[] {
  const byCheck = grouped(results, ({ rows }) => rows.filter(isSkipped).map(({ name }) => name));
  return [...byCheck].map(([name, skippedFor]) => {
    const [{ label, rows }] = skippedFor;
    const why = rows.find((one) => one.name === name)?.detail;
    const example = skippedFor.length > 1 ? `such as ${label}` : label;
    return `The ${name} check was skipped for ${plural(skippedFor.length, 'workload')}, ${example} (${why}).`;
  });
}

/** Makes one note of each caveat, a condition on which a check passed, and names the workloads that it applies to. */
function notesOnCaveats(results: Result[]): string[] {
  const byCaveat = grouped(results, ({ caveats }) => caveats);
  return [...byCaveat].map(([caveat, all]) => {
    const labels = all.map(({ label }) => label);
    return `${listed(labels, 2)}: ${caveat}`;
  });
}
