import { printable } from '../../lib/printable.ts';
import { span, timestamp } from '../../lib/time.ts';
import { plural } from '../../lib/words.ts';
import { PLACEHOLDERS } from '../catalogue/cause.ts';
import { command, type FixStep } from '../fix.ts';
import type { Diagnosis, Outage } from '../schema.ts';
import { renderFix, renderText } from './text.ts';

/** Renders `/diagnose` as text: the report, where and when it was made, and the outages. */
export function renderDiagnosis(diagnosis: Diagnosis): string {
  const where = podLocation(diagnosis);
  const lines = [
    `Checked at ${toSecond(diagnosis.checkedAt)}${where ? ` in ${where}` : ''}.`,
    ...renderOutages(diagnosis),
    ...renderFix(whereOlderOutagesAre(diagnosis)),
  ];
  return `${renderText(diagnosis)}\n${lines.join('\n')}\n`;
}

/** Lists the outages that the sidecar remembers, newest first. */
function renderOutages({ outages, watchingSince, checkedAt }: Diagnosis): string[] {
  const since = toSecond(watchingSince);
  if (outages.length === 0) return [`No outage since ${since}.`];
  const entries = outages
    .toReversed()
    .flatMap((outage) => [
      `  ${toSecond(outage.start)}  ${outageName(outage)}, for ${outageLength(outage, checkedAt)}`,
      `    ${outage.evidence[0]}`,
    ]);
  return [`Outages since ${since}:`, ...entries];
}

/** Says where to read about outages that the sidecar has forgotten, if there can be any. */
export function whereOlderOutagesAre({ pod = {}, outagesDropped, restarted }: Diagnosis): FixStep[] {
  const inNamespace = pod.namespace ? ['-n', pod.namespace] : [];
  const logs = command`kubectl logs ${[pod.name ?? PLACEHOLDERS.pod, ...inNamespace]} -c kubereach`;
  const steps: FixStep[] = [];
  if (outagesDropped > 0) steps.push(`The log has ${plural(outagesDropped, 'older outage')}:`, logs);
  const afterRestart = 'The sidecar has restarted. Its previous log has any earlier outages:';
  if (restarted) steps.push(afterRestart, command`${logs} --previous`);
  return steps;
}

/** Names the sidecar's pod, namespace and node, as far as it knows them. */
export function podLocation({ pod = {} }: Diagnosis): string {
  const names = { pod: pod.name, namespace: pod.namespace, node: pod.node };
  const known = Object.entries(names).flatMap(([kind, name]) => (name ? `${kind} ${printable(name)}` : []));
  return known.join(', ');
}

/** Names an outage by its first cause, and any that followed. */
export function outageName(outage: Outage): string {
  const causes = [outage, ...(outage.laterCauses ?? [])];
  return causes.map(({ cause, variant }) => (variant ? `${cause} (${variant})` : cause)).join(', then ');
}

export function outageLength({ start, end }: Outage, now: string): string {
  const length = span(Date.parse(end ?? now) - Date.parse(start));
  return end ? length : `${length} so far`;
}

/** Drops the milliseconds from a timestamp. */
export function toSecond(time: string): string {
  return timestamp(Date.parse(time));
}
