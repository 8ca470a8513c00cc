import { CATALOGUE, type Code } from './catalogue.ts';

/**
 * The causes that could be behind another tool's error. An error reads from its context to its
 * symptom ("proxyconnect tcp: … connection refused"), so the earliest match is the most telling.
 * Among causes that share it, those that list it first come first.
 */
export function candidatesFor(pasted: string): Code[] {
  // Terraform draws a box around its errors and wraps them; terminals add colour.
  const text = pasted.replace(/\p{Cc}\[[\d;]*m/gu, '').replace(/[│╷╵\s]+/g, ' ');
  const matches = (Object.keys(CATALOGUE) as Code[]).flatMap((code) =>
    (CATALOGUE[code].errors ?? []).map((pattern, rank) => ({ code, rank, at: text.search(pattern) })),
  );
  const ordered = matches.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at || a.rank - b.rank);
  return [...new Set(ordered.map(({ code }) => code))];
}
