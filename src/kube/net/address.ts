import { BlockList } from 'node:net';

export interface Address {
  /** A name or an IP address, without brackets. */
  host: string;
  port: number;
}

const IPV4 = /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/;

/** Tells an address from a name. Node's own test compiles an IPv6 pattern that costs milliseconds at start. */
export function isIp(host: string): boolean {
  if (!host.includes(':')) return IPV4.test(host);
  // A URL alone would forgive tabs, line breaks and whatever follows a bracket.
  return /^[\da-f:.]+(%[\w.-]+)?$/i.test(host) && URL.canParse(`http://[${host.replace(/%.*/, '')}]`);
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
  const [, network = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (!isIp(ip) || !isIp(network)) return false;
  const family = ip.includes(':') ? 'ipv6' : 'ipv4';
  const width = family === 'ipv6' ? 128 : 32;
  if (network.includes(':') !== ip.includes(':') || Number(bits) > width) return false;
  const block = new BlockList();
  block.addSubnet(network, Number(bits ?? width), family);
  return block.check(ip, family);
}
