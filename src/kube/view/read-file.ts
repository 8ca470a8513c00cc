import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readSync,
  type Stats,
  statSync,
} from 'node:fs';
import { isOutOfDescriptors } from '../../lib/errors.ts';
import { byteSize } from '../../lib/words.ts';

export interface FileFailure {
  problem: 'missing' | 'denied' | 'directory' | 'other';
  /** Completes a sentence that starts with the file's name. */
  reason: string;
}

export type FileRead = { bytes: Buffer } | FileFailure;

export const MISSING: FileFailure = { problem: 'missing', reason: 'does not exist' };

/** The kubelet swaps a volume's `..data` link and deletes the old folder, so a reader can briefly miss. */
const SWAP_RETRIES = 5;

/** Reads at most `limit` bytes, and never blocks. A failure is returned; only running out of descriptors throws. */
export function readFile(path: string, limit: number): FileRead {
  for (let tries = 0; ; tries++) {
    try {
      return readOnce(path, limit);
    } catch (error) {
      if (isOutOfDescriptors(error)) throw error;
      const { code } = error as NodeJS.ErrnoException;
      if (code === 'EACCES') return denied(stat(path));
      const isNotFound = code === 'ENOENT' || code === 'ENOTDIR';
      if (!isNotFound) return { problem: 'other', reason: `cannot be read (${code})` };
      if (!stat(path, lstatSync)) return MISSING;
      // The path is a link whose target is missing, perhaps only during a swap.
      if (tries === SWAP_RETRIES) return { problem: 'other', reason: 'is a link to nothing' };
    }
  }
}

export function stat(path: string, how: (path: string) => Stats = statSync): Stats | undefined {
  try {
    return how(path);
  } catch {
    return undefined;
  }
}

export function denied(stats: Stats | undefined): FileFailure {
  if (!stats) return { problem: 'denied', reason: 'is in a folder that may not be entered' };
  const mode = (stats.mode & 0o777).toString(8).padStart(4, '0');
  const reason = `may not be read: it has mode ${mode} and belongs to uid ${stats.uid}, gid ${stats.gid}`;
  return { problem: 'denied', reason };
}

/** Makes one try at reading a file. Returns a failure for the wrong type or size, and throws the system's errors. */
function readOnce(path: string, limit: number): FileRead {
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  try {
    const stats = fstatSync(descriptor);
    if (stats.isDirectory()) return { problem: 'directory', reason: 'is a directory, not a file' };
    if (stats.isFIFO()) return { problem: 'other', reason: 'is a FIFO, not a file' };
    const tooLarge: FileRead = { problem: 'other', reason: `is larger than the limit of ${byteSize(limit)}` };
    if (stats.size > limit) return tooLarge;
    // Devices and files under /proc have no size, so the limit is also kept while reading.
    const bytesPastSize = stats.size === 0 ? 16_384 : 256;
    const chunks: Buffer[] = [];
    for (let total = 0; total <= limit; ) {
      const chunk = Buffer.allocUnsafe(total < stats.size ? stats.size : bytesPastSize);
      const length = readSync(descriptor, chunk);
      if (length === 0) return { bytes: Buffer.concat(chunks) };
      chunks.push(chunk.subarray(0, length));
      total += length;
    }
    return tooLarge;
  } finally {
    closeSync(descriptor);
  }
}
