import { fstatSync, writeFileSync } from 'node:fs';

/** How long leftover timers and sockets, or a log that nothing reads, may delay the exit. */
const EXIT_GRACE_MS = 250;

/** The errors that mean the reader has gone, as with `| head`. */
const CLOSED_PIPE = ['EPIPE', 'ECONNRESET'];

type StandardStream = typeof process.stdout | typeof process.stderr;

/** Calls `onFailure` when a write to the stream fails or is cut short, unless its reader has gone. */
export function watchWrites(stream: StandardStream, onFailure: (code: string) => void): void {
  stream.on('error', ({ code = 'unknown error' }: NodeJS.ErrnoException) => {
    if (!CLOSED_PIPE.includes(code)) onFailure(code);
  });
  if (!fstatSync(stream.fd).isFile()) return;
  // When the disk fills up during a write, Node drops the rest without an error. writeFileSync throws.
  stream._write = (chunk, _encoding, done): void => {
    try {
      writeFileSync(stream.fd, chunk);
      done();
    } catch (error) {
      done(error as Error);
    }
  };
}

/** Makes writes to a terminal queue up, as they do for a pipe. Node would block until the terminal is read. */
export function neverBlock(stream: StandardStream): void {
  if (stream.isTTY)
    (stream as unknown as { _handle: { setBlocking(on: boolean): void } })._handle.setBlocking(false);
}

/** Resolves once everything that was written to the stream has left the process, or has failed to. */
export function flushed(stream: StandardStream): Promise<unknown> {
  if (stream.writableLength === 0) return Promise.resolve();
  return new Promise((resolve) => stream.write('', resolve));
}

/** Lets the process end by itself, and forces it to if something still keeps it alive after a moment. */
export function exitSoon(): void {
  setTimeout(() => process.exit(), EXIT_GRACE_MS).unref();
}

/**
 * Keeps `process.exit()` from hanging. It waits for V8's compiler threads, and if the heap is full, they wait for a garbage
 * collection that only the main thread can run. So one is run first. A process that ends by itself does not need it.
 */
export function preventExitDeadlock(): void {
  const collectGarbage = (): void => {
    process.getBuiltinModule('node:v8').setFlagsFromString('--expose-gc');
    process.getBuiltinModule('node:vm').runInNewContext('gc()');
  };
  process.on('exit', collectGarbage);
  process.once('beforeExit', () => process.off('exit', collectGarbage));
}
