import type { Finding } from '../schema.ts';
import { headline, renderFix } from './text.ts';

/** A pod's containers share 12 KiB of termination messages; this is one of six shares. */
const LIMIT_BYTES = 2048;

const CUT = "  (The rest is in this container's log.)\n";

/**
 * Renders a cause as the termination message that `kubectl describe pod` shows, with the most useful entries first.
 * An entry that does not fit is left out whole, since half a command does harm.
 */
export function renderTermination(cause: Finding): string {
  const evidence = cause.evidence.map((line) => `  · ${line}`);
  const title = `${headline(cause)}: ${cause.summary}`;
  const entries = [title, ...evidence.slice(0, 1), 'Fix', ...renderFix(cause.fix)];
  if (evidence.length > 1) entries.push('More evidence', ...evidence.slice(1));
  let message = '';
  for (const entry of entries) {
    if (Buffer.byteLength(`${message}${entry}\n${CUT}`) > LIMIT_BYTES) return message + CUT;
    message += `${entry}\n`;
  }
  return message;
}
