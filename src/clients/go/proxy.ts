import { fault } from '../../causes/fault.ts';
import { type Address, inRange, isIp, isLoopback } from '../../probe/address.ts';
import { MALFORMED } from '../../probe/tunnel.ts';
import type { Environment } from '../../view/view.ts';
import { firstSet, parseProxy, proxyFromVariable } from '../proxy.ts';
import type { Target } from '../target.ts';

/** What Go reads as a URL: scheme, login, host, port, and the rest. */
const URL_FORM =
  /^([a-z][a-z0-9+.-]*:\/\/|(?!.*:\/\/))([\w.:~!$&'()*+,;=%@-]*@)?(\[[^\]]+\]|[^\s/?#@:"']+)(:\d*)?([/?#].*)?$/i;

/** Applies Go's rules for the proxy variables. A kubeconfig's own proxy always wins. */
export function withGoProxy(target: Target, env: Environment): Target {
  const { server } = target;
  if (target.proxy || isLoopback(server.host)) return target;
  const name = `${server.scheme}_proxy`;
  const proxy = firstSet(env, name.toUpperCase(), name);
  const exemptions = firstSet(env, 'NO_PROXY', 'no_proxy');
  if (!proxy || isExempt(server, exemptions?.value ?? '')) return target;
  if (isIgnored(proxy.value)) {
    const ignored = fault('proxy-ignored', [`${proxy.name} does not parse.`], {
      likely: true,
      facts: { name: proxy.name },
    });
    return { ...target, suspect: target.suspect ?? { fault: ignored, explains: 'connection' } };
  }
  const parsed = URL_FORM.test(proxy.value) ? parseProxy(proxy.value) : MALFORMED;
  return { ...target, proxy: proxyFromVariable(proxy, exemptions, server, parsed) };
}

/** Go tries again with http:// in front. That mostly parses, with a nonsensical host; only what fails twice is ignored. */
function isIgnored(value: string): boolean {
  return (
    /\p{Cc}|^\s|%(?![0-9a-f]{2})/iu.test(value) ||
    !(URL_FORM.test(value) || /^[a-z][a-z0-9+.-]*:|:\/\//i.test(value))
  );
}

export function isExempt(server: Address, noProxy: string): boolean {
  const host = server.host.toLowerCase();
  return noProxy.split(',').some((listed) => {
    const entry = listed.trim().toLowerCase();
    if (entry === '*') return true;
    if (entry.includes('/')) return inRange(host, entry);
    const [, pattern = entry, port] = /^\[(.*)\]:(\d*)$/.exec(entry) ?? /^([^:]*):(\d*)$/.exec(entry) ?? [];
    if (pattern === '' || (port && Number(port) !== server.port)) return false;
    // Nothing is resolved: names never cover an address, nor addresses a name.
    if (isIp(pattern) || isIp(host)) return inRange(host, pattern);
    const domain = pattern.replace(/^\*\./, '.');
    return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
  });
}
