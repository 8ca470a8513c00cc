import type { Kind } from '../../../kube/kinds.ts';
import { cached, memoized } from '../../../lib/maps.ts';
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

/** Gives analyzers a source's objects, and adds every lookup that fails to `failedLookups`. */
export function objectsOf(source: Source, failedLookups = new Set<Unread>()): Objects {
  return {
    find<K extends Kind>(query: Query<K>) {
      const found = source(query);
      if (isUnread(found) && !found.isAbsent) failedLookups.add(found);
      return found as Lookup<ObjectOf<K>>;
    },
    shared(compute, ...args) {
      const result = computeOnce(source, compute as Compute, ...args);
      // What the computation could not read is missing for every workload that uses its value.
      for (const one of result.failedLookups) failedLookups.add(one);
      return result.value as ReturnType<typeof compute>;
    },
  };
}

type Compute = (objects: Objects, ...args: unknown[]) => unknown;

/** Computes a value from a source's objects, and keeps it together with the lookups that failed on the way. */
const computeOnce = memoized((source: Source, compute: Compute, ...args: unknown[]) => {
  const failedLookups = new Set<Unread>();
  return { value: compute(objectsOf(source, failedLookups), ...args), failedLookups };
});
