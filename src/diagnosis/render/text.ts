import picocolors from 'picocolors';
import { CATALOGUE, type Code, isCode } from '../catalogue/catalogue.ts';
import type { FixStep } from '../fix.ts';
import type { CheckResult, Finding, Report } from '../schema.ts';
import { type VerdictLine, verdictLine } from './verdict.ts';

export type Colors = ReturnType<typeof picocolors.createColors>;

export const MARKS = { pass: '✓', warn: '!', fail: '✗', skip: '-' };
const COLOR_NAMES = { pass: 'green', warn: 'yellow', fail: 'red', skip: 'dim' } as const;

export interface TextStyle {
  colour?: boolean;
  /** The first line, for a caller that reaches its own verdict. */
  verdict?: VerdictLine;
}

/** Renders a report for a terminal: the verdict, the cause and its fix, the warnings, and then the checks. */
export function renderText(report: Report, style: TextStyle = {}): string {
  const { colour = false, verdict = verdictLine(report) } = style;
  const colors = picocolors.createColors(colour);
  return joinParagraphs([
    [renderVerdict(verdict, colors)],
    report.cause ? renderCause(report.cause, colors) : [],
    ...report.warnings.map((warning) => renderWarning(warning, colors)),
    renderClientSteps(report.steps, colors),
    renderChecks(report.checks, colors),
  ]);
}

/** Joins groups of lines with a blank line between them. Empty groups are left out. */
export function joinParagraphs(paragraphs: string[][]): string {
  const filled = paragraphs.filter((lines) => lines.length > 0);
  return `${filled.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}

function renderVerdict({ tone, text }: VerdictLine, colors: Colors): string {
  return colors.bold(colors[COLOR_NAMES[tone]](`${MARKS[tone]} ${text}`));
}

export function renderCause(cause: Finding, colors: Colors): string[] {
  return renderFinding(cause, colors.red(`Cause: ${headline(cause)}`), colors);
}

export function renderWarning(warning: Finding, colors: Colors): string[] {
  return renderFinding(warning, colors.yellow(`Warning: ${warning.code}`), colors);
}

/** A cause's code, how sure kubereach is of it, and whether it can clear by itself. */
export function headline(cause: Finding): string {
  return `${cause.code} (${cause.confidence}; waiting ${useOfWaiting(cause)})`;
}

/** Says whether waiting helps with a code. Nobody waits for a warning to end, so for one of those it is empty. */
export function describeWaiting(code: Code, variant?: string): string {
  const { retryable, harm } = CATALOGUE[code];
  return harm ? '' : `Waiting ${useOfWaiting({ code, variant, retryable })}.`;
}

/** The end of the sentence "Waiting …" for a cause. */
function useOfWaiting({ code, variant, retryable }: Pick<Finding, 'code' | 'variant' | 'retryable'>): string {
  if (!retryable) return 'will not help';
  const cause = isCode(code) ? CATALOGUE[code] : undefined;
  const needsChange = cause?.needsChange || cause?.variants?.[variant ?? '']?.needsChange;
  return needsChange ? 'alone will not help' : 'may help';
}

function renderFinding(finding: Finding, title: string, colors: Colors): string[] {
  return [
    colors.bold(title),
    `  ${finding.summary}`,
    ...finding.evidence.map((line) => `  · ${line}`),
    colors.bold('Fix'),
    ...renderFix(finding.fix, colors.cyan),
  ];
}

/** Indents the steps of a fix. A block of several lines is not indented, or its here-document would never end. */
export function renderFix(fix: FixStep[], highlight: (text: string) => string = String): string[] {
  return fix.map((step) => {
    if (typeof step === 'string') return `  ${step}`;
    return step.text.includes('\n') ? highlight(step.text) : `    ${highlight(step.text)}`;
  });
}

function renderClientSteps(steps: string[], colors: Colors): string[] {
  if (steps.length === 0) return [];
  const numbered = steps.map((step, index) => `  ${index + 1}. ${step}`);
  return [colors.bold('How the client chose its server'), ...numbered];
}

/** One row for each check that ran, and one for all those that an earlier failure kept from running. */
function renderChecks(checks: CheckResult[], colors: Colors): string[] {
  // A check that chose to skip gives its reason as the detail. One that was never reached has none.
  const notRun = checks.filter(({ status, detail }) => status === 'skip' && detail === '');
  const run = checks.filter((check) => !notRun.includes(check));
  const width = Math.max(...run.map(({ name }) => name.length)) + 1;
  const rows = run.map(({ name, status, detail, durationMs }) => {
    const mark = colors[COLOR_NAMES[status]](MARKS[status]);
    const time = durationMs >= 1 ? colors.dim(` (${Math.round(durationMs)} ms)`) : '';
    return `${mark} ${name.padEnd(width)} ${detail}${time}`;
  });
  if (notRun.length === 0) return rows;
  return [...rows, colors.dim(`${MARKS.skip} ${notRun.map(({ name }) => name).join(', ')}: skipped`)];
}

export function renderJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
