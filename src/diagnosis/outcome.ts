import { type Fault, isFault } from './fault.ts';

/** The result of a check that found no fault. */
export interface Passed<Value = unknown> {
  detail: string;
  /** What the later checks build on. */
  value: Value;
  warnings?: (Fault | undefined | false)[];
  /** There was nothing to check, or no permission to. */
  skipped?: boolean;
}

export type Outcome<Value = unknown> = Passed<Value> | Fault;

export function passed(detail: string, ...warnings: (Fault | undefined | false)[]): Passed<true> {
  return { detail, value: true, warnings };
}

export function skipped(detail: string, ...warnings: (Fault | undefined | false)[]): Passed<true> {
  return { detail, value: true, warnings, skipped: true };
}

export function warningsOf(outcome: Outcome): Fault[] {
  return isFault(outcome) ? [] : (outcome.warnings ?? []).flatMap((warning) => warning || []);
}
