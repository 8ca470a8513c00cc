// The package's bin. It loads the bundle's files through V8's code cache, because compiling them
// would otherwise be most of what `wait` costs beyond Node itself.
const { readFileSync, writeFileSync } = require('node:fs') as typeof import('node:fs');
const { Script } = require('node:vm') as typeof import('node:vm');

const loaded = new Map<string, { exports: unknown }>();

const cachePath = (file: string): string => `${__dirname}/${file}.v8-${process.versions.v8}`;

function compile(file: string, cachedData?: Buffer): InstanceType<typeof Script> {
  const filename = `${__dirname}/${file}`;
  return new Script(`(function (exports, require, module) {${readFileSync(filename, 'utf8')}\n})`, {
    filename,
    cachedData,
  });
}

/** A cache from another version of Node is not found, or V8 rejects it; either way the file is compiled. */
function readCache(file: string): Buffer | undefined {
  try {
    // The sidecar would rather compile lazily than hold code that it never runs.
    return process.argv[2] === 'serve' ? undefined : readFileSync(cachePath(file));
  } catch {
    return undefined;
  }
}

function load(file: string): unknown {
  if (!file.startsWith('./')) return require(file);
  const known = loaded.get(file);
  if (known) return known.exports;
  const chunk = { exports: {} };
  loaded.set(file, chunk);
  compile(file, readCache(file)).runInThisContext()(chunk.exports, load, chunk);
  return chunk.exports;
}

/** Writes the caches for the Node that runs this: the files that `wait` loads, with every function compiled. */
function precompile(): void {
  const { setFlagsFromString } = require('node:v8') as typeof import('node:v8');
  for (const file of JSON.parse(readFileSync(`${__dirname}/startup.json`, 'utf8'))) {
    setFlagsFromString('--no-lazy');
    const script = compile(file);
    setFlagsFromString('--lazy');
    writeFileSync(cachePath(file), script.createCachedData());
  }
}

if (require.main === module) load('./cli.cjs');
module.exports = { precompile };
