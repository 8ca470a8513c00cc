import type { Writable } from 'node:stream';
import pino, { type LevelWithSilent, type Logger } from 'pino';
import { verdictLine } from '../diagnosis/render/verdict.ts';
import type { Finding, Report } from '../diagnosis/schema.ts';

export type { Logger };

/** The most that is held in memory for a reader that has stalled. */
const BACKLOG_LIMIT = 256 << 10;

/** Creates a logger of JSON lines that never waits for its reader. Lines past the backlog's limit are counted and dropped. */
export function createLogger(level: LevelWithSilent, stream: Writable = process.stdout): Logger {
  let dropped = 0;
  const write = (line: string): void => {
    if (stream.writableLength > BACKLOG_LIMIT) dropped++;
    else stream.write(line);
  };
  const formatters = { level: (label: string): object => ({ level: label }) };
  const log = pino({ level, base: null, timestamp: pino.stdTimeFunctions.isoTime, formatters }, { write });
  stream.on('drain', () => {
    if (dropped > 0) log.warn({ dropped }, 'Log lines were dropped, because nothing was reading them.');
    dropped = 0;
  });
  return log;
}

/** Returns a report's cause as log fields. */
export function causeFields({ cause, target }: Report): object {
  if (!cause) return { server: target?.server };
  return { cause: cause.code, server: target?.server, ...findingFields(cause) };
}

/** Returns a finding as log fields, without the code and summary, which the line has under other names. */
function findingFields({ code: _code, summary: _summary, fixSteps: _steps, ...fields }: Finding): object {
  return fields;
}

/** Logs what differs from the report before, so that a steady state is silent. */
export function logChanges(log: Logger, before: Report | undefined, now: Report): void {
  log.debug({ status: now.status, checks: now.checks }, 'A run of the checks has ended.');
  const hasSameCause =
    before?.cause?.code === now.cause?.code && before?.cause?.variant === now.cause?.variant;
  if (!before || !hasSameCause) logOutcome(log, before, now);
  logWarningChanges(log, before?.warnings ?? [], now.warnings);
}

/** Logs a failure's cause, or else the success and the cause that it ends. */
function logOutcome(log: Logger, before: Report | undefined, now: Report): void {
  if (now.cause) {
    log.warn(causeFields(now), now.cause.summary);
  } else {
    const fields = { ...causeFields(now), identity: now.identity?.username, after: before?.cause?.code };
    log.info(fields, verdictLine(now).text);
  }
}

function logWarningChanges(log: Logger, before: Finding[], now: Finding[]): void {
  for (const warning of now) {
    const known = before.some(({ code }) => code === warning.code);
    if (!known) log.warn({ warning: warning.code, ...findingFields(warning) }, warning.summary);
  }
  for (const { code } of before) {
    const remains = now.some((warning) => warning.code === code);
    if (!remains) log.info({ cleared: code }, `The warning ${code} is no longer reported.`);
  }
}
