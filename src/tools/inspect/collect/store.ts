import type { Kind } from '../../../kube/kinds.ts';
import { cached } from '../../../lib/maps.ts';
import {
  isUnread,
  type KubeObject,
  type Lookup,
  type ObjectOf,
  type Objects,
  type Query,
  type Unread,
} from '../objects.ts';

/** Answers queries from what has been fetched, and throws `NotFetched` for anything else. */
export type Source = (query: Query) => Lookup<KubeObject>;

/** Interrupts an analyzer that has asked for something which is still being fetched. */
class NotFetched {
  readonly fetched: Promise<unknown>;

  constructor(fetched: Promise<unknown>) {
    this.fetched = fetched;
  }
}

/** Runs a pure function to its end. Whenever it asks for something new, this waits for that and starts it again. */
export async function withFetching<Value>(compute: () => Value): Promise<Value> {
  for (;;) {
    try {
      return compute();
    } catch (thrown) {
      if (!(thrown instanceof NotFetched)) throw thrown;
      await thrown.fetched;
    }
  }
}

/** Makes a cache that fetches each key once. Reading a key that has not arrived throws `NotFetched`. */
export function fetchOnDemand<Value>(): (key: string, fetch: () => Promise<Value>) => Value {
  const values = new Map<string, Value>();
  const requests = new Map<string, Promise<unknown>>();
  return (key, fetch) => {
    if (values.has(key)) return values.get(key) as Value;
    throw new NotFetched(cached(requests, key, async () => values.set(key, await fetch())));
  };
}

interface SharedValue {
  value: unknown;
  unread: Set<Unread>;
}

const sharedValues = new WeakMap<Source, Map<unknown, Map<string, SharedValue>>>();

/** Gives analyzers a source's objects, and adds every lookup that fails to `unread`. */
export function objectsOf(source: Source, unread = new Set<Unread>()): Objects {
  const byFunction = cached(sharedValues, source, () => new Map<unknown, Map<string, SharedValue>>());
  return {
    find<K extends Kind>(query: Query<K>) {
      const found = source(query);
      if (isUnread(found) && !found.isAbsent) unread.add(found);
      return found as Lookup<ObjectOf<K>>;
    },
    shared<Value>(compute: (objects: Objects, key: string) => Value, key = '') {
      const byKey = cached(byFunction, compute, () => new Map<string, SharedValue>());
      const shared = cached(byKey, key, () => {
        const missed = new Set<Unread>();
        return { value: compute(objectsOf(source, missed), key), unread: missed };
      });
      // What the computation could not read is missing for every workload that uses its value.
      for (const one of shared.unread) unread.add(one);
      return shared.value as Value;
    },
  };
}
