import type { Address } from '../net/address.ts';
import { processLink } from './process-table.ts';
import { listDirectory, ownView, readText, type View } from './view.ts';

/** About 50,000 sockets. */
const TABLE_LIMIT = 8 << 20;

/** A row in the state LISTEN, such as `0: 00000000:1F90 00000000:0000 0A …`. The groups are its port and inode. */
const LISTENING = /^ *\d+: \w+:(\w{4}) \S+ 0A (?:\S+ +){5}(\d+)/gm;

/** An established connection whose count of retransmits, or of unanswered keep-alive probes, is not zero. */
const WAITING =
  /^ *\d+: \w+:(\w{4}) (\w+):(\w{4}) 01 (\w{8}):\w{8} \S+ (?!0{8} +\d+ +0 )(\w{8}) +\d+ +(\d+) (\d+)/gm;

export interface WaitingConnection {
  localPort: number;
  remote: Address;
  unsentBytes: number;
  retransmits: number;
  probes: number;
  inode: string;
}

/** The rows of the kernel's TCP tables that match. The containers of a pod share those tables. */
function rows(pid: number | 'self', pattern: RegExp): RegExpExecArray[] {
  return ['tcp', 'tcp6'].flatMap((family) => [
    ...(readText(ownView(), `/proc/${pid}/net/${family}`, TABLE_LIMIT) ?? '').matchAll(pattern),
  ]);
}

const hex = (digits = ''): number => Number.parseInt(digits, 16);

/** The TCP ports that anything in this pod listens on, or that one process does. */
export function listeningPorts(pid?: number): number[] {
  const all = rows('self', LISTENING);
  const sockets = pid === undefined ? all : all.filter(([, , inode = '']) => holdsSocket(pid, inode));
  return [...new Set(sockets.map(([, port]) => hex(port)))].sort((a, b) => a - b);
}

/** How many segments a view's network has ever retransmitted. Unlike the table of sockets, it is cheap to read. */
export function retransmittedSegments({ process }: View): string | undefined {
  const counters = readText(ownView(), `/proc/${process?.pid ?? 'self'}/net/snmp`) ?? '';
  // Two lines start with "Tcp:". The first names the counters, and the second has their values.
  const tcpLines = counters.match(/^Tcp: .*/gm) ?? [];
  const [names = [], values] = tcpLines.map((line) => line.split(' '));
  return values?.[names.indexOf('RetransSegs')];
}

/** The connections in a view's network that wait for the other end to acknowledge something. */
export function waitingConnections({ process }: View): WaitingConnection[] {
  return rows(process?.pid ?? 'self', WAITING).map(
    ([, local, host = '', port, unsent, retransmits, probes, inode = '']) => ({
      localPort: hex(local),
      remote: { host: addressFrom(host), port: hex(port) },
      unsentBytes: hex(unsent),
      retransmits: hex(retransmits),
      probes: Number(probes),
      inode,
    }),
  );
}

/** Reads an address from the TCP table, which prints 32-bit words with the lowest byte first: `0100007F` is 127.0.0.1. */
function addressFrom(digits: string): string {
  const bytes = Buffer.from(digits, 'hex').swap32();
  if (bytes.length === 4) return bytes.join('.');
  const groups = bytes.toString('hex').match(/.{4}/g) ?? [];
  const ipv6 = groups.join(':');
  const isMappedIpv4 = ipv6.startsWith('0000:0000:0000:0000:0000:ffff');
  return isMappedIpv4 ? bytes.subarray(-4).join('.') : ipv6;
}

/** Whether a process has this socket open. */
export function holdsSocket(pid: number, inode: string): boolean {
  const descriptors = listDirectory(`/proc/${pid}/fd`);
  return descriptors.some((descriptor) => processLink(pid, `fd/${descriptor}`) === `socket:[${inode}]`);
}
