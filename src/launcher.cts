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

/** Reads a file's code cache. If there is none for this version of Node, or V8 rejects it, the file is compiled. */
function readCache(file: string): Buffer | undefined {
  try {
    // The sidecar would rather compile lazily than hold code that it never runs.
    return process.argv[2] === 'serve' ? undefined : readFileSync(cachePath(file));
  } catch {
    return undefined;
  }
}

/** Stands in for `require` among the bundle's own files. */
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

const STOP_SIGNALS = { SIGTERM: 15, SIGINT: 2 };

/**
 * Returns any signal that came while Node was starting. Node's own handler removes itself and raises the signal
 * again, which PID 1 ignores. So the only trace is that one of the two signals is no longer caught.
 */
function missedSignal(): number | undefined {
  try {
    const mask = /^SigCgt:\s*\w*(\w{4})$/m.exec(readFileSync('/proc/self/status', 'latin1'))?.[1];
    const caught = Number.parseInt(mask ?? '0', 16);
    const uncaught = Object.values(STOP_SIGNALS).filter((signal) => !(caught & (1 << (signal - 1))));
    // A sandbox that shows no handlers at all says nothing either way.
    return uncaught.length === 1 ? uncaught[0] : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Exits on SIGTERM and SIGINT. PID 1 ignores signals that it has no handler for, and a short Job's SIGTERM can arrive at
 * any moment, so this runs first. Only the sidecar exits 0: from `wait`, that would start the workload.
 */
function exitOnSignals(command: string | undefined): void {
  if (command !== 'wait' && command !== 'serve' && process.pid !== 1) return;
  const stop = (signal: number): never => process.exit(command === 'serve' ? 0 : 128 + signal);
  const missed = process.pid === 1 && missedSignal();
  if (missed) stop(missed);
  for (const [name, signal] of Object.entries(STOP_SIGNALS)) process.once(name, () => stop(signal));
}

if (require.main === module) {
  exitOnSignals(process.argv[2]);
  load('./cli.cjs');
}
module.exports = { precompile };
