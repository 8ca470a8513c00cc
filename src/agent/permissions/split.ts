const AT_FIRST = { '/': /\/(.*)/, '.': /\.(.*)/ };

/** Splits a resource's name in two: `pods/log` gives `pods` and `log`, and `pods` has no second part. */
export function splitAtFirst(
  separator: '/' | '.',
  name: string,
): [before: string, after: string | undefined] {
  const [before = '', after] = name.split(AT_FIRST[separator]);
  return [before, after];
}
