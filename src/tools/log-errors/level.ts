export type Level = 'debug' | 'info' | 'warning' | 'error';

/** The ways in which loggers write a level: klog's letter, a field, or a word near the start of the line. */
const WRITTEN = [
  /^.{0,60}?\b([IWEF])\d{4} \d\d:/,
  /\b(?:level|lvl|severity|levelname)"? ?[:=] ?"?([a-z]{3,11}|[1-6]0)\b/i,
  /^.{0,100}?\b(TRACE|TRC|DEBUG|DBG|INFO?|NOTICE|WARN(?:ING)?|WRN|ERR(?:OR?)?|SEVERE|FATAL?|FTL|CRIT(?:ICAL)?)\b/,
  /^[^a-z]{0,60}(?:[TZ][^a-z]{0,30}){0,2}\b(trace|debug|dbug|info|notice|warn(?:ing)?|error|fail|fatal|panic)\b/i,
];

/** The numbers are those of pino and Bunyan. */
const NAMES: [Level, RegExp][] = [
  ['debug', /^(trace|trc|de?bu?g|[12]0)/i],
  ['info', /^(i|notice|30)/i],
  ['warning', /^(w|40)/i],
  ['error', /^(e|f|severe|crit|d?panic|[56]0)/i],
];

/** Reads the level at which an entry was logged, if it shows one. */
export function levelOf(text: string): Level | undefined {
  const written = WRITTEN.map((pattern) => pattern.exec(text)?.[1]).find(Boolean) ?? '';
  return NAMES.find(([, name]) => name.test(written))?.[0];
}
