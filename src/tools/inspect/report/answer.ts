import type { Fault } from '../../../diagnosis/fault.ts';
import type { VerdictLine } from '../../../diagnosis/render/verdict.ts';
import { buildReport, type Draft, emptyDraft } from '../../../diagnosis/report.ts';
import type { CheckResult, Finding, Report } from '../../../diagnosis/schema.ts';
import { usernameOf } from '../../../kube/rbac.ts';
import { printable } from '../../../lib/printable.ts';
import { removerOf } from '../../../lib/redact.ts';
import { plural } from '../../../lib/words.ts';
import type { Comparison } from '../analyze/comparison.ts';
import type { Verdict } from '../decide.ts';
import type { Result } from '../inspection.ts';
import type { ObjectRef, Unread } from '../objects.ts';
import { notCheckedWarning } from './not-checked.ts';

/** One entry of `workloads` in the JSON report. */
export interface WorkloadEntry extends ObjectRef, Pick<Report, 'status' | 'cause' | 'warnings'> {
  verdict: Verdict;
  /** Why it is undetermined or excluded. */
  reason?: string;
  /** The released name for why it is excluded. */
  leftAlone?: string;
  notChecked?: string[];
  podsNotRead?: number;
  change?: Comparison['effect'];
  /** With --with, the codes of the findings that the change brings. */
  added?: string[];
  /** With --with, its cause as things are now. */
  causeBefore?: Finding | null;
}

interface OneAnswer {
  report: Report & Partial<Pick<WorkloadEntry, 'verdict' | 'reason' | 'podsNotRead'>>;
  headline: VerdictLine;
}

export interface SweepAnswer {
  report: Report & { workloads: WorkloadEntry[]; notes: string[] };
  /** The namespaces or files that were looked at. */
  where: string;
  /** The notes that the text always shows. --verbose shows all of the report's. */
  mainNotes: string[];
  /** The report's warning about what could not be read. */
  notChecked: Finding | undefined;
}

/** The JSON report, and what its text needs besides. */
export type Answer = OneAnswer | SweepAnswer;

/** What a report holds besides its findings. */
export type Frame = Partial<Pick<Draft, 'target' | 'secrets' | 'username' | 'checks' | 'flags'>>;

const TONES = {
  failing: 'fail',
  undetermined: 'warn',
  verified: 'pass',
  'no-fault-found': 'pass',
  excluded: 'skip',
} as const;

export function row(name: string, status: CheckResult['status'], detail: string): CheckResult {
  return { name, status, durationMs: 0, detail };
}

/** Builds a report. It has one cause, so any other failures come first among its warnings. */
export function reportOf(frame: Frame, [cause, ...others]: Fault[], warnings: Fault[]): Report {
  return buildReport({
    ...emptyDraft(),
    ...frame,
    inspected: true,
    cause,
    warnings: [...others, ...warnings],
  });
}

/** Returns a function that removes the user's secrets and control characters from a text. */
export function cleaner({ secrets = [] }: Frame): (text: string) => string {
  const removeSecrets = removerOf(secrets);
  return (text) => printable(removeSecrets(text));
}

export function answerForFailedLogin(report: Report): OneAnswer {
  const steps = ['This is your own connection, not the pod: the pod was not reached', ...report.steps];
  const text = 'You cannot use the apiserver yourself, so no workload was checked.';
  return { report: { ...report, steps }, headline: { tone: 'fail', text } };
}

/** Answers for a workload that could not be read at all. */
export function answerForNone(frame: Frame, unread: Unread[]): OneAnswer {
  const reason = cleaner(frame)(unread[0]?.unread ?? '');
  const report = reportOf(frame, [], notCheckedWarning(unread));
  const headline: VerdictLine = { tone: 'warn', text: `undetermined: ${reason}` };
  return { report: { ...report, verdict: 'undetermined', reason }, headline };
}

/** Answers for one workload: its verdict as the headline, its findings, and a row for each check. */
export function answerForOne(result: Result, frame: Frame): OneAnswer {
  const { verdict, failures, warnings, unread, change } = result;
  const checks = [...(frame.checks ?? []), ...result.rows, ...(change ? [changeRow(change, result)] : [])];
  const username = frame.target ? usernameOf(result) : undefined;
  const allWarnings = [...warnings, ...notCheckedWarning(unread)];
  const report = reportOf({ ...frame, checks, username }, failures, allWarnings);
  const reason = result.reason && cleaner(frame)(result.reason);
  const explanations = {
    failing: describeFailure(result),
    undetermined: `${reason}`,
    verified: 'the API works from inside its pod, and its logs agree.',
    'no-fault-found': describeWhatWasSeen(result),
    excluded: `${reason}.`,
  };
  const headline = { tone: TONES[verdict], text: `${verdict}: ${explanations[verdict]}` };
  return { report: { ...report, verdict, reason, podsNotRead: result.podsNotRead || undefined }, headline };
}

/** Says what it is that fails. */
function describeFailure({ failures: [cause], change }: Result): string {
  if (change) return 'the workload could not use the apiserver after this change.';
  const isAboutPort = cause?.code === 'port-not-listening' || cause?.code === 'port-forward-failed';
  return isAboutPort ? 'a port-forward to its pod does not work.' : 'the workload cannot use the apiserver.';
}

/** Says what the verdict `no-fault-found` rests on, and what was not tried. */
function describeWhatWasSeen({ rows, subject, warnings }: Result): string {
  const hasLogs = rows.some(({ name, status }) => name === 'log' && status !== 'skip');
  const hint = subject.isPod ? '; --inside does that' : '';
  const seen = warnings.length > 0 ? `no sure fault, but ${plural(warnings.length, 'warning')}` : 'no fault';
  return `its manifests ${hasLogs ? 'and logs ' : ''}show ${seen}. Its network was not tried${hint}.`;
}

/** Makes the row that says what the change would do to the workload. */
function changeRow(
  { effect, added, causeBefore }: NonNullable<Result['change']>,
  { failures, unread }: Result,
): CheckResult {
  if (effect === 'breaks') return row('change', 'fail', 'the change would break it');
  if (effect === 'cures') return row('change', 'pass', `the change would fix ${causeBefore?.code}`);
  if (unread.some(({ isEssential }) => isEssential)) return row('change', 'skip', 'its effect is not known');
  if (added.length > 0) return row('change', 'warn', 'the change may break it');
  const failsAlready = failures.length > 0 ? ': it fails already' : '';
  return row('change', 'pass', `the change would neither break nor fix it${failsAlready}`);
}

/** Finds the warning that something essential could not be read, which leaves the user's question unanswered. */
export function unansweredIn({ warnings }: Report): Finding | undefined {
  return warnings.find(({ code, variant }) => code === 'not-checked' && variant === 'unanswered');
}
