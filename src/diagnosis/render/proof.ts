import type { Report } from '../schema.ts';
import { verdictLine } from './verdict.ts';

export function whatItProves(report: Report): string {
  return verdictLine(report).text;
}
