import { renderJson, renderText } from '../diagnosis/render/text.ts';
import type { Report } from '../diagnosis/schema.ts';
import { choice, withDefault } from '../lib/options/option.ts';

export const outputOption = choice(['text', 'json'], 'the form of the report');
export const output = { ...withDefault('text', outputOption), short: 'o' };

export const failOn = withDefault(
  'fail',
  choice(['fail', 'warn'], 'the status from which the exit code is 1'),
);

export function printReport(report: Report, form: 'text' | 'json'): void {
  process.stdout.write(form === 'json' ? renderJson(report) : renderText(report, { colour: wantsColour() }));
}

export function wantsColour(): boolean {
  return Boolean(process.stdout.isTTY) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
}

/** Gives 1 for a report that has failed, or has a warning under `--fail-on warn`. */
export function exitCodeOf(status: Report['status'], failOn = 'fail'): number {
  const isFailure = status === 'fail' || (status === 'warn' && failOn === 'warn');
  return isFailure ? 1 : 0;
}
