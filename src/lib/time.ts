export { setTimeout as sleep } from 'node:timers/promises';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: SECOND, m: MINUTE, h: HOUR };
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy;

/** Reads a Go duration such as `1m30s`, or a bare number of seconds, as milliseconds. */
export function parseDuration(text: string): number | undefined {
  const terms = /^[\d.]+$/.test(text) ? `${text}s` : text;
  const leftOver = terms.replace(TERM, '');
  if (terms === '' || leftOver !== '') return undefined;
  let total = 0;
  for (const [, count, unit = ''] of terms.matchAll(TERM)) total += Number(count) * (UNITS[unit] ?? 0);
  return total;
}

/** Formats a length of time, rounded as a person would say it: 250ms, 1.5s, 12m. */
export function span(milliseconds: number): string {
  const size = Math.abs(milliseconds);
  if (size < SECOND) return `${Math.round(size)}ms`;
  if (size < 10 * SECOND) return `${Math.round(size / 100) / 10}s`;
  if (size < 2 * MINUTE) return `${Math.round(size / SECOND)}s`;
  if (size < 2 * HOUR) return `${Math.round(size / MINUTE)}m`;
  if (size < 2 * DAY) return `${Math.round(size / HOUR)}h`;
  return `${Math.round(size / DAY)} days`;
}

/** Formats a time to the second, as in `2025-01-31T12:00:00Z`. */
export function timestamp(epochMs: number): string {
  const date = new Date(epochMs);
  return Number.isNaN(date.getTime()) ? 'an impossible date' : date.toISOString().replace(/\.\d+Z$/, 'Z');
}

/** Milliseconds since the process started, by a clock that never jumps. The global `performance` would cost milliseconds to load. */
export function monotonicMs(): number {
  return process.uptime() * SECOND;
}

/** Gives the milliseconds since a reading of `monotonicMs`, to one decimal place. */
export function elapsedSince(start: number): number {
  return Math.round((monotonicMs() - start) * 10) / 10;
}
