import { monotonicMs } from '../../../lib/time.ts';

const QUIET_MS = 500;
const REDRAW_MS = 100;

let nextAt = monotonicMs() + QUIET_MS;
let isDrawn = false;

/** Shows on one line of the terminal how far a long run has got. A short run, or one into a pipe, shows nothing. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY || process.env.TERM === 'dumb' || monotonicMs() < nextAt) return;
  nextAt = monotonicMs() + REDRAW_MS;
  isDrawn = true;
  process.stderr.write(`\r${text}\x1b[K`);
}

export function clearProgress(): void {
  if (isDrawn) process.stderr.write('\r\x1b[K');
}
