import { readdirSync } from 'node:fs';
import { type FileRead, readFile, stat } from './read-file.ts';

export type Environment = Record<string, string | undefined>;

/** What one container sees: this process's environment and files, or another's. */
export interface View {
  env: Environment;
  cwd: string;
  uid: number;
  gid: number;
  /** Set where this is another process's view. Its programs are never run. */
  process?: { pid: number; name: string; argv: string[]; sharesNetwork: boolean };
  /** Reads a file afresh, without blocking, up to `limit` bytes. */
  read(path: string, limit: number): FileRead;
  kind(path: string): 'file' | 'directory' | undefined;
  list(directory: string): string[];
}

/** A small text file's content, or nothing where it cannot be read. */
export function readText(view: View, path: string, limit = 64 * 1024): string | undefined {
  const file = view.read(path, limit);
  return 'bytes' in file ? file.bytes.toString() : undefined;
}

export function ownView(): View {
  return {
    env: process.env,
    cwd: process.cwd(),
    uid: process.getuid?.() ?? 0,
    gid: process.getgid?.() ?? 0,
    read: readFile,
    kind: (path) => {
      const stats = stat(path);
      return stats && (stats.isDirectory() ? 'directory' : 'file');
    },
    list: (directory) => {
      try {
        return readdirSync(directory);
      } catch {
        return [];
      }
    },
  };
}
