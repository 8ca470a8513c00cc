import { grouped } from '../../../lib/maps.ts';
import { itemsOf, type KubeObject, type ObjectOf, type Objects } from '../objects.ts';

type Event = ObjectOf<'Event'>;

/** Returns the warning Events about an object, the newest first. */
export function warningEventsOf(objects: Objects, { metadata }: KubeObject): Event[] {
  return objects.shared(warningsByUid, metadata.namespace ?? '').get(metadata.uid ?? '') ?? [];
}

function warningsByUid(objects: Objects, namespace: string): Map<string, Event[]> {
  const timeOf = (event: Event): string => event.lastTimestamp ?? event.eventTime ?? '';
  const events = itemsOf(objects.find({ kind: 'Event', namespace, fieldSelector: 'type=Warning' }));
  const newestFirst = events.toSorted((a, b) => timeOf(b).localeCompare(timeOf(a)));
  return grouped(newestFirst, ({ involvedObject }) => involvedObject.uid ?? []);
}
