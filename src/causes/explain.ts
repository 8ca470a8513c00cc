import { CATALOGUE, type Code } from './catalogue.ts';
import { ERRORS } from './cause.ts';

/** Patterns that are only a symptom's last words. They count when nothing more telling matches. */
const VAGUE = [ERRORS.deadline, ERRORS.timeout, ERRORS.unavailable, ERRORS.unauthorized];

/** The causes that could be behind another tool's error, the most telling match first. */
export function candidatesFor(pasted: string): Code[] {
  // Terraform draws a box around its errors and wraps them; terminals add colour.
  const text = pasted.replace(/\p{Cc}\[[\d;]*m/gu, '').replace(/[│╷╵\s]+/g, ' ');
  const matches = (Object.keys(CATALOGUE) as Code[]).flatMap((code) => {
    const patterns = (CATALOGUE[code].errors ?? []).filter((pattern) => pattern.test(text));
    const specific = patterns.filter((pattern) => !Object.values(ERRORS).includes(pattern));
    return patterns.length > 0 ? [{ code, patterns, specific: specific.length }] : [];
  });
  // The refusal on localhost is the symptom of a fallback, not a cause of its own.
  const fellBack = ERRORS.localhost.test(text);
  const rank = ({ code, patterns, specific }: (typeof matches)[number]): number => {
    if (fellBack && code === 'connection-refused') return -1;
    if (fellBack && code === 'client-localhost-fallback') return 4;
    return specific > 0 ? 3 : patterns.every((pattern) => VAGUE.includes(pattern)) ? 1 : 2;
  };
  return matches.sort((a, b) => rank(b) - rank(a)).map(({ code }) => code);
}
