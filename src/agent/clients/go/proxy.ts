import { fault } from '../../../diagnosis/fault.ts';
import { type Address, inRange, isIp, isLoopback } from '../../../kube/net/address.ts';
import { MALFORMED, type ProxyServer } from '../../../kube/net/tunnel.ts';
import type { Environment } from '../../../kube/view/view.ts';
import { firstSet, parseProxy, proxyFromVariable } from '../proxy.ts';
import type { Target } from '../target.ts';

/** Applies Go's rules for the proxy variables. A kubeconfig's own proxy always wins. */
export function withGoProxy(target: Target, env: Environment): Target {
  const { server } = target;
  if (target.proxy || isLoopback(server.host)) return target;
  const name = `${server.scheme}_proxy`;
  const proxy = firstSet(env, name.toUpperCase(), name);
  const exemptions = firstSet(env, 'NO_PROXY', 'no_proxy');
  if (!proxy || isExempt(server, exemptions?.value ?? '')) return target;
  const parsed = readAsGo(proxy.value);
  if (parsed) return { ...target, proxy: proxyFromVariable(proxy, exemptions, server, parsed) };
  // Go silently connects directly, so a failure to connect is blamed on the variable.
  const facts = { name: proxy.name };
  const ignored = fault('proxy-ignored', [`${proxy.name} does not parse.`], { likely: true, facts });
  return { ...target, suspect: target.suspect ?? { fault: ignored, explains: 'connection' } };
}

const IPV6_AND_PORT = /^\[(.*)\]:(\d*)$/;
const HOST_AND_PORT = /^([^:]*):(\d*)$/;

/** Whether NO_PROXY covers a server in Go. An entry is `*`, a CIDR block, or an IP or domain with an optional port. */
export function isExempt(server: Address, noProxy: string): boolean {
  const address = { host: server.host.toLowerCase(), port: server.port };
  return noProxy.split(',').some((entry) => covers(entry.trim().toLowerCase(), address));
}

function covers(entry: string, { host, port }: Address): boolean {
  if (entry === '*') return true;
  if (entry.includes('/')) return inRange(host, entry);
  const [, entryHost = entry, entryPort] = IPV6_AND_PORT.exec(entry) ?? HOST_AND_PORT.exec(entry) ?? [];
  if (entryHost === '') return false;
  if (entryPort && Number(entryPort) !== port) return false;
  // Nothing is resolved: names never cover an address, nor addresses a name.
  if (isIp(entryHost) || isIp(host)) return inRange(host, entryHost);
  // `.corp` and `*.corp` cover only the subdomains. `corp` also covers itself.
  const domain = entryHost.replace(/^\*\./, '.');
  if (domain.startsWith('.')) return host.endsWith(domain);
  return host === domain || host.endsWith(`.${domain}`);
}

const SCHEME = /^[a-z][a-z0-9+.-]*:/i;
const BAD_ESCAPE = /%(?![0-9a-f]{2})/i;

/** Login, host and port, as net/url takes them. */
const AUTHORITY = /^([\w.:~!$&'()*+,;=%@-]*@)?(\[[^\]]+\]|[\w.~!$&'()*+,;=<>"%\u0080-\uffff-]*)(:\d*)?$/;

/** Whether Go can parse this text after a `//`, as it can `user@proxy:3128/path`. */
function startsWithAuthority(text: string): boolean {
  const [beforePath = ''] = text.split(/[/?#]/, 1);
  return AUTHORITY.test(beforePath) && !BAD_ESCAPE.test(text);
}

/**
 * Parses a proxy variable as Go does: as it stands, and failing that with http:// in front. Gives MALFORMED if
 * Go finds a wrong host or none, so that every request fails. Gives nothing if both tries fail: Go then ignores
 * it.
 */
function readAsGo(value: string): ProxyServer | undefined {
  const hasControlCharacter = /\p{Cc}/u.test(value);
  if (hasControlCharacter) return undefined;
  const afterScheme = value.replace(SCHEME, '');
  const isUrl = SCHEME.test(value) && afterScheme.startsWith('//');
  const parsesAsUrl = isUrl && startsWithAuthority(afterScheme.slice(2)); // http://proxy:3128
  if (parsesAsUrl) return parseProxy(value) ?? MALFORMED;
  const parsesWithPrefix = startsWithAuthority(value); // proxy:3128
  if (!parsesWithPrefix) return parsesWithoutHost(value) ? MALFORMED : undefined;
  // With http:// in front of a broken URL, Go takes that URL's scheme for the host.
  if (value.includes('://')) return MALFORMED;
  return parseProxy(value) ?? MALFORMED;
}

/** Whether Go parses a value as an opaque URL, such as `proxy:a b`, or as a path, such as `a b/c`. */
function parsesWithoutHost(value: string): boolean {
  if (SCHEME.test(value)) return !value.replace(SCHEME, '').startsWith('//');
  const hasColonInFirstSegment = /^[^/]*:/.test(value);
  return !hasColonInFirstSegment && !BAD_ESCAPE.test(value);
}
