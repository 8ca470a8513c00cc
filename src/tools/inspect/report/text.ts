import picocolors from 'picocolors';
import { withLead } from '../../../diagnosis/fault.ts';
import {
  type Colors,
  joinParagraphs,
  MARKS,
  renderCause,
  renderText,
  renderWarning,
} from '../../../diagnosis/render/text.ts';
import type { CheckResult, Finding } from '../../../diagnosis/schema.ts';
import { grouped } from '../../../lib/maps.ts';
import { listed, plural } from '../../../lib/words.ts';
import { VERDICTS } from '../decide.ts';
import { titleOf } from '../objects.ts';
import { type Answer, type SweepAnswer, unansweredIn, type WorkloadEntry } from './answer.ts';

/** The table says enough about these warnings: healthy clusters draw the first two, and the others have no fix to paste. */
const TABLE_ONLY = ['client-diverges', 'proxy-in-use', 'pod-not-running', 'api-errors-logged'];
const EFFECTS = { breaks: 'would break', cures: 'would be fixed', none: 'may break' };
const MAX_REASON_LENGTH = 200;

interface Style {
  colour: boolean;
  verbose: boolean;
}

/** One workload's finding. */
interface Instance {
  entry: WorkloadEntry;
  finding: Finding;
}

export function renderAnswer(answer: Answer, { colour, verbose }: Style): string {
  const isSweep = !('headline' in answer);
  if (isSweep) return renderSweep(answer, picocolors.createColors(colour), verbose);
  const { report, headline } = answer;
  const isFromFiles = !report.target;
  // Files hardly ever hold the apiserver's endpoints, so only --verbose says that the Service was skipped.
  const isRoutine = ({ name, status }: CheckResult): boolean =>
    isFromFiles && name === 'service' && status === 'skip';
  const checks = report.checks.filter((check) => verbose || !isRoutine(check));
  return renderText({ ...report, checks }, { colour, verdict: headline });
}

/** Prints each cause with one fix, and then the table and the counts, which come last so that they stay on the screen. */
function renderSweep(answer: SweepAnswer, colors: Colors, verbose: boolean): string {
  const { workloads } = answer.report;
  const shown = workloads.filter(needsAttention);
  const groups = groupByFinding(shown);
  const explained = verbose ? groups : groups.filter((group) => group.some(needsExplaining));
  const hint = explained.length < groups.length ? ['--verbose explains every row.'] : [];
  const notes = verbose ? [...describeExcluded(workloads), ...answer.report.notes] : answer.mainNotes;
  return joinParagraphs([
    ...explained.map((group) => renderGroup(group, answer, colors)),
    answer.notChecked ? renderWarning(answer.notChecked, colors) : [],
    [...notes, ...hint].map(colors.dim),
    renderTable(shown, colors),
    [colors.bold(summarize(answer))],
  ]);
}

/** Groups the findings of all workloads by code and variant, so that each is explained only once. */
function groupByFinding(entries: WorkloadEntry[]): [Instance, ...Instance[]][] {
  const all = entries.flatMap((entry) => findingsToShow(entry).map((finding) => ({ entry, finding })));
  return [...grouped(all, ({ finding }) => `${finding.code}/${finding.variant}`).values()];
}

function needsAttention(entry: WorkloadEntry): boolean {
  return findingsToShow(entry).length > 0 || entry.change === 'cures' || entry.verdict === 'undetermined';
}

/** Returns a workload's cause and warnings. With --with or --without, it keeps only those that the change would add. */
function findingsToShow({ cause, warnings, added }: WorkloadEntry): Finding[] {
  const all = cause ? [cause, ...warnings] : warnings;
  return added ? all.filter(({ code }) => added.includes(code)) : all;
}

/** Whether a finding gets a paragraph besides its row in the table. A cause, or one that a change would add, always does. */
function needsExplaining({ entry, finding }: Instance): boolean {
  if (finding === entry.cause || entry.change) return true;
  return entry.verdict !== 'excluded' && !TABLE_ONLY.includes(finding.code);
}

/** Prints a finding in full for one workload, preferably one that it breaks, and names the others that have it. */
function renderGroup(group: [Instance, ...Instance[]], { report }: SweepAnswer, colors: Colors): string[] {
  const nameOf = ({ entry }: Instance): string => `${titleOf(entry)} in ${entry.namespace}`;
  const asCause = group.find(({ entry, finding }) => entry.cause === finding);
  const example = asCause ?? group[0];
  const others = [...new Set(group.map(nameOf))].filter((name) => name !== nameOf(example));
  const finding = withLead(example.finding, nameOf(example));
  const lines = asCause ? renderCause(finding, colors) : renderWarning(finding, colors);
  if (others.length === 0) return lines;
  // Only a workload in a cluster can be named.
  const advice = report.target
    ? 'Inspect each by name for its own fix, or use -o json.'
    : 'Use -o json for the fix of each.';
  return [...lines, `  Also found in ${listed(others, 3)}. ${advice}`];
}

function renderTable(entries: WorkloadEntry[], colors: Colors): string[] {
  const rows = entries.map((entry) => ({ mark: markOf(entry, colors), cells: cellsOf(entry) }));
  const widthOf = (column: number): number =>
    rows.reduce((most, { cells }) => Math.max(most, cells[column]?.length ?? 0), 0);
  const widths = [widthOf(0), widthOf(1), widthOf(2)];
  const pad = (cell: string, column: number): string => cell.padEnd(widths[column] ?? 0);
  return rows.map(({ mark, cells }) => `${mark} ${cells.map(pad).join('  ')}`);
}

/** Returns the symbol that starts a workload's row in the table. */
function markOf({ verdict, change }: WorkloadEntry, colors: Colors): string {
  if (change === 'cures') return colors.green(MARKS.pass);
  if (verdict === 'undetermined') return colors.yellow('?');
  // A change that neither breaks nor fixes the workload is not to blame, even if the workload fails already.
  if (change === 'none') return colors.yellow(MARKS.warn);
  return verdict === 'failing' ? colors.red(MARKS.fail) : colors.yellow(MARKS.warn);
}

/** Returns a row's cells: the namespace, the workload, its verdict or the change's effect, and the codes or the reason. */
function cellsOf(entry: WorkloadEntry): string[] {
  const { namespace, verdict, reason = '', change, causeBefore } = entry;
  if (verdict === 'undetermined') {
    const why = reason.length > MAX_REASON_LENGTH ? `${reason.slice(0, MAX_REASON_LENGTH - 1)}…` : reason;
    return [namespace, titleOf(entry), verdict, why];
  }
  const findings = change === 'cures' && causeBefore ? [causeBefore] : findingsToShow(entry);
  const codes = [...new Set(findings.map(({ code }) => code))].join(', ');
  return [namespace, titleOf(entry), change ? EFFECTS[change] : verdict, codes];
}

function describeExcluded(entries: WorkloadEntry[]): string[] {
  const excluded = entries.filter(({ verdict }) => verdict === 'excluded');
  const byReason = grouped(excluded, ({ reason }) => reason || []);
  return [...byReason].map(([reason, all]) => `Excluded, since ${reason}: ${listed(all.map(titleOf), 3)}.`);
}

/** Returns the last line: the count of each verdict or the effect of the change, and why the question was not answered. */
function summarize({ report, where }: SweepAnswer): string {
  const { workloads } = report;
  const unanswered = unansweredIn(report);
  const whyUnanswered = unanswered ? `The question was not answered: ${unanswered.evidence[0]}.` : '';
  if (workloads.length === 0) return whyUnanswered || `There is no workload to check in ${where}.`;
  const hasChange = workloads.some(({ change }) => change !== undefined);
  const breaksAny = workloads.some(({ change }) => change === 'breaks');
  // One broken workload settles the question. "Would break none" is true only if nothing essential went unread.
  const isEffectKnown = breaksAny || (hasChange && !unanswered);
  return `${isEffectKnown ? summarizeChange(workloads) : countVerdicts(workloads)} ${whyUnanswered}`.trimEnd();
}

function countVerdicts(entries: WorkloadEntry[]): string {
  const byVerdict = grouped(entries, ({ verdict }) => verdict);
  const occurring = VERDICTS.filter((verdict) => byVerdict.has(verdict));
  const counts = occurring.map((verdict) => `${byVerdict.get(verdict)?.length} ${verdict}`);
  return `${plural(entries.length, 'workload')}: ${counts.join(', ')}.`;
}

/** Says how many workloads the change would break or fix. */
function summarizeChange(entries: WorkloadEntry[]): string {
  const count = (holds: (entry: WorkloadEntry) => unknown): number => entries.filter(holds).length;
  const broken = count(({ change }) => change === 'breaks');
  const atRisk = count(({ change, added }) => change === 'none' && added?.length);
  const fixed = count(({ change }) => change === 'cures');
  const failing = count(({ change, cause }) => change === 'none' && cause);
  const incomplete = count(({ notChecked }) => notChecked);
  const effects = [
    broken > 0 && `would break ${broken}`,
    broken === 0 && atRisk === 0 && 'would break none',
    atRisk > 0 && `may break ${atRisk}`,
    fixed > 0 && `would fix ${fixed}`,
  ];
  const sentences = [
    `The change ${effects.filter(Boolean).join(' and ')} of ${plural(entries.length, 'workload')}.`,
    failing > 0 && `${failing} would fail with or without it.`,
    incomplete > 0 && `${incomplete} could be only partly checked.`,
  ];
  return sentences.filter(Boolean).join(' ');
}
