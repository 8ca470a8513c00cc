import { closeSync, openSync, readSync } from 'node:fs';
import { ownView, readText } from './view.ts';

export type Runtime = 'go' | 'node' | 'python' | 'java';

/** The executable or shared library by which each interpreter shows in /proc/PID/maps. */
const INTERPRETERS: [Runtime, RegExp][] = [
  ['java', /\/(java|libjvm\.so)( \(deleted\))?$/m],
  ['node', /\/(node(js)?[\d-]*|libnode\.so[\d.]*)( \(deleted\))?$/m],
  ['python', /\/(python[\d.]*t?|libpython3[\w.]*)( \(deleted\))?$/m],
];

const MAPS_LIMIT = 16 << 20;
const SECTION_NAMES_LIMIT = 64 * 1024;

/** Tells what a process is written in by the code that it has loaded, since its name can be anything. */
export function runtimeOf(pid: number): Runtime | undefined {
  const hasGoSections = /\.go\.buildinfo|\.gopclntab/.test(sectionNames(`/proc/${pid}/exe`));
  if (hasGoSections) return 'go';
  const maps = readText(ownView(), `/proc/${pid}/maps`, MAPS_LIMIT) ?? '';
  return INTERPRETERS.find(([, file]) => file.test(maps))?.[0];
}

/** Reads the section names of a 64-bit little-endian ELF file. They remain in a stripped binary. */
function sectionNames(executable: string): string {
  try {
    const header = readAt(executable, 0n, 64);
    const tableOffset = header.readBigUInt64LE(0x28); // e_shoff
    const entrySize = header.readUInt16LE(0x3a); // e_shentsize
    const indexOfNames = header.readUInt16LE(0x3e); // e_shstrndx
    // One entry in the table of sections describes the section that holds the names of them all.
    const entry = readAt(executable, tableOffset + BigInt(entrySize * indexOfNames), 64);
    const offset = entry.readBigUInt64LE(0x18); // sh_offset
    const size = entry.readUInt32LE(0x20); // sh_size
    return readAt(executable, offset, Math.min(size, SECTION_NAMES_LIMIT)).toString('latin1');
  } catch {
    // The file is unreadable, or of another format.
    return '';
  }
}

function readAt(path: string, position: bigint, length: number): Buffer {
  const descriptor = openSync(path, 'r');
  try {
    const bytes = Buffer.alloc(length);
    readSync(descriptor, bytes, 0, length, position);
    return bytes;
  } finally {
    closeSync(descriptor);
  }
}
