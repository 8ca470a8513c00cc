import { type Fault, fault } from '../../../diagnosis/fault.ts';
import { grouped } from '../../../lib/maps.ts';
import { listed, plural } from '../../../lib/words.ts';
import type { Unread } from '../objects.ts';

const MAX_REASONS = 8;

/** Something that could not be read, and the workload that it kept from being checked. */
type LabelledUnread = Unread & { label?: string };

/** Sums up everything that could not be read in one warning. If any of it was essential, the variant is `unanswered`. */
export function notCheckedWarning(all: LabelledUnread[]): Fault[] {
  if (all.length === 0) return [];
  const essential = all.filter(({ isEssential }) => isEssential);
  // The essential reasons go first, so that the limit does not cut them off. `all` repeats them, but in the same groups.
  const byReason = grouped([...essential, ...all], ({ unread }) => unread);
  const reasons = [...byReason].slice(0, MAX_REASONS).map(([reason, group]) => withLabels(reason, group));
  const more = byReason.size > MAX_REASONS && `And ${plural(byReason.size - MAX_REASONS, 'more reason')}.`;
  const variant = essential.length > 0 ? 'unanswered' : undefined;
  return [fault('not-checked', [...reasons, more], { basis: 'nothing', variant, nextStep: stepsFor(all) })];
}

function withLabels(reason: string, group: LabelledUnread[]): string {
  const labels = [...new Set(group.flatMap(({ label }) => label ?? []))];
  return labels.length > 0 ? `${reason} (for ${listed(labels, 2)})` : reason;
}

/** Says which permissions to ask for. If none is missing, the catalogue's fix applies. */
function stepsFor(all: Unread[]): string[] | undefined {
  const permissions = [...new Set(all.flatMap(({ permission }) => permission ?? []))];
  if (permissions.length === 0) return undefined;
  const request = `Ask for permission to ${listed(permissions)}.`;
  const areAllForbidden = all.every(({ permission }) => permission);
  return areAllForbidden ? [request] : [request, 'For the rest, look by hand or ask again later.'];
}
