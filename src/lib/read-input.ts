import { createReadStream } from 'node:fs';
import { decodeText } from './decode.ts';
import { UsageError } from './errors.ts';
import { looksLikePath } from './shown.ts';
import { byteSize } from './words.ts';

const NO_PATH =
  "there is no such file, and its name is not shown because it does not look like a path; give a file's path, not its content";

const REASONS: Record<string, string> = {
  ENOENT: 'does not exist',
  EISDIR: 'is a directory, not a file',
  EACCES: 'is not readable: permission denied',
};

/** Reads a file, a pipe or standard input (`-`). Throws `UsageError` if it is unreadable, or as soon as it exceeds the limit. */
export async function readInput(path: string, limit: number): Promise<string> {
  const name = inputName(path);
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > limit) throw new UsageError(`${name} is larger than the limit of ${byteSize(limit)}`);
      chunks.push(chunk);
    }
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (!code) throw error;
    throw new UsageError(describeReadError(path, code));
  }
  return decodeText(Buffer.concat(chunks));
}

/** Says why a file cannot be read. A missing file's name is hidden unless it looks like a path, since it may be a secret. */
function describeReadError(path: string, code: string): string {
  const isMissing = code === 'ENOENT' || code === 'ENAMETOOLONG';
  if (isMissing && !looksLikePath(path)) return NO_PATH;
  const reason = REASONS[code] ?? `cannot be read (${code})`;
  return `${inputName(path)} ${reason}`;
}

export function inputName(path: string): string {
  return path === '-' ? 'standard input' : path;
}
