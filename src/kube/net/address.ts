import { BlockList } from 'node:net';

export interface Address {
  /** A name or an IP address, without brackets. */
  host: string;
  port: number;
}

const IPV4 = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;

/** Whether a host is an IP address. Node's `isIP` is avoided because its IPv6 pattern takes milliseconds to compile. */
export function isIp(host: string): boolean {
  if (!host.includes(':')) return IPV4.test(host);
  // The characters are checked first, because the URL parser forgives tabs, line breaks and whatever follows a bracket.
  const hasIpv6Characters = /^[\da-f:.]+(%[\w.-]+)?$/i.test(host);
  const withoutZone = host.replace(/%.*/, '');
  return hasIpv6Characters && URL.canParse(`http://[${withoutZone}]`);
}

export function isLoopback(host: string): boolean {
  return host === 'localhost' || host === '::1' || (isIp(host) && /^(::ffff:)?127\./.test(host));
}

export function hostPort({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

export function parsePort(text: string): number | undefined {
  return /^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535 ? Number(text) : undefined;
}

/** Reads 192.0.2.1:443 or [2001:db8::1]:443. */
export function parseIpPort(text: string): Address | undefined {
  const [, written = '', digits = ''] = /^(\[.*\]|[^:]*):(\d+)$/.exec(text) ?? [];
  const host = unbracketed(written);
  const port = parsePort(digits);
  return port && isIp(host) ? { host, port } : undefined;
}

export function unbracketed(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}

/** Whether `range`, an address or a CIDR block, holds the address `ip`. A malformed range holds nothing. */
export function inRange(ip: string, range: string): boolean {
  const [, network = '', writtenPrefix] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (!isIp(ip) || !isIp(network)) return false;
  const family = familyOf(ip);
  if (familyOf(network) !== family) return false;
  const addressBits = family === 'ipv6' ? 128 : 32;
  const prefixBits = Number(writtenPrefix ?? addressBits);
  if (prefixBits > addressBits) return false;
  const block = new BlockList();
  block.addSubnet(network, prefixBits, family);
  return block.check(ip, family);
}

function familyOf(ip: string): 'ipv4' | 'ipv6' {
  return ip.includes(':') ? 'ipv6' : 'ipv4';
}
