/** Returns the map's value for a key, making and storing it first if there is none. */
export function cached<Key, Value>(
  map: Pick<Map<Key, Value>, 'get' | 'has'> & { set(key: Key, value: Value): unknown },
  key: Key,
  make: () => Value,
): Value {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as Value;
}

/** Creates a cache that works like `cached`, and is emptied when it would grow past `limit` keys. */
export function smallCache<Value>(limit: number): (key: string, make: () => Value) => Value {
  const map = new Map<string, Value>();
  return (key, make) => {
    if (map.size === limit && !map.has(key)) map.clear();
    return cached(map, key, make);
  };
}

/** Groups items by key, keeping their order. An item may have several keys, or none. */
export function grouped<Item>(
  items: Iterable<Item>,
  keysOf: (item: Item) => string | string[],
): Map<string, [Item, ...Item[]]> {
  const groups = new Map<string, [Item, ...Item[]]>();
  for (const item of items) {
    for (const key of new Set([keysOf(item)].flat())) {
      const group = groups.get(key);
      if (group) group.push(item);
      else groups.set(key, [item]);
    }
  }
  return groups;
}

/** Keeps only the first of the items that share a key. */
export function firstOfEach<Item>(items: Item[], keyOf: (item: Item) => string): Item[] {
  return [...grouped(items, keyOf).values()].map(([first]) => first);
}

/** Makes a function that computes its value only once for the same arguments. Objects are compared by identity. */
export function memoized<Args extends unknown[], Value>(
  compute: (...args: Args) => Value,
): (...args: Args) => Value {
  // Each argument leads to the next map, and the last map holds the value under the key `root`.
  const root = new Map();
  return (...args) => {
    let map = root;
    for (const arg of args) map = cached(map, arg, () => new Map());
    return cached(map, root, () => compute(...args));
  };
}
