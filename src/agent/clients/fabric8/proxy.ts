import type { Fault } from '../../../diagnosis/fault.ts';
import { inRange } from '../../../kube/net/address.ts';
import { shown } from '../../../lib/shown.ts';
import { proxyFromVariable, type Variable } from '../proxy.ts';
import { type ChosenProxy, type ClientInput, invalidConfig, type Target } from '../target.ts';
import { setting } from './setting.ts';

/** A URL in which Java finds a port. It finds none after a host that has an underscore. */
const WITH_PORT = /^(\w+:\/\/)?([^/@]*@)?(\[[^\]]+\]|[a-z\d.-]+):\d+(\/|$)/i;

/** A URL with a scheme that fabric8 knows, or a bare `host:port`. */
const KNOWN_SCHEME = /^(http\w*|socks[45]):\/\/|^[^/]*\/?$/i;

/** Adds the proxy that fabric8 would use: proxy-url, else HTTPS_PROXY or HTTP_PROXY, else ALL_PROXY. */
export function withProxy(input: ClientInput, target: Target, proxyUrl: string | undefined): Target | Fault {
  const { server } = target;
  const fromKubeconfig = usableProxyUrl(input, target, proxyUrl);
  const variable = fromKubeconfig ?? setting(input, `${server.scheme}.proxy`) ?? setting(input, 'all.proxy');
  if (!variable) return target;
  // A kubeconfig can change while the pod runs, but a variable cannot.
  const invalid = (problem: string): Fault => invalidConfig(problem, { retryable: Boolean(fromKubeconfig) });
  if (!WITH_PORT.test(variable.value)) {
    return invalid(
      `${variable.name} gives no host with a port, and fabric8 throws "Proxy port is required!", whatever NO_PROXY says`,
    );
  }
  // Unlike in Go, NO_PROXY holds for a proxy-url too, and loopback is not exempt.
  const noProxy = setting(input, 'no.proxy');
  const exemption = noProxy && matchNoProxy(noProxy, server.host);
  if (exemption === 'exempt') return target;
  if (exemption) return invalid(exemption.problem);

  const proxy = proxyFromVariable(variable, noProxy, server);
  if (!proxy || !KNOWN_SCHEME.test(variable.value))
    return invalid(`${variable.name} is not an http, https or socks5 URL`);
  const bypass = fromKubeconfig ? undefined : proxy.bypass;
  // fabric8 speaks plain HTTP to a proxy, even one that is written with https://.
  const scheme = proxy.scheme === 'https' ? 'http' : proxy.scheme;
  return { ...target, proxy: { ...withLogin(input, proxy), scheme, bypass } };
}

/** Adds the login from the settings to a proxy, unless its URL has one. */
function withLogin(input: ClientInput, proxy: ChosenProxy): ChosenProxy {
  const username = setting(input, 'proxy.username')?.value;
  if (!username || proxy.login) return proxy;
  return { ...proxy, login: { username, password: setting(input, 'proxy.password')?.value ?? '' } };
}

/** Goes through NO_PROXY as fabric8 does, up to the first entry that covers the host or makes fabric8 throw. */
function matchNoProxy({ name, value }: Variable, host: string): 'exempt' | { problem: string } | undefined {
  // Java drops the empty entries only at the end. One elsewhere, as in `a,,b`, is a suffix of every host.
  const list = value.replace(/,+$/, '');
  if (list === '') return undefined;
  for (const entry of list.split(',')) {
    const problem = `${name} has the entry "${shown(entry)}", and fabric8 throws on any character but a letter, a digit and . - / : there`;
    if (/[^a-z\d./:-]/i.test(entry)) return { problem };
    if (inRange(host, entry.replace(/^https?:\/\//, '')) || host.endsWith(entry)) return 'exempt';
  }
  return undefined;
}

/** Gives the proxy-url if fabric8 would use it, and warns if not. Its scheme must be the server's, or socks5. */
function usableProxyUrl(
  { step, warn }: ClientInput,
  { server }: Target,
  value?: string,
): Variable | undefined {
  if (!value) return undefined;
  if (value.startsWith('socks5://') || value.startsWith(`${server.scheme}://`))
    return { name: 'proxy-url', value };
  const problem = `for an ${server.scheme} server, fabric8 uses a proxy-url only if it starts with ${server.scheme}:// or socks5://`;
  step(`${problem}: ignored`);
  const facts = { name: 'proxy-url', value: `${server.scheme.toUpperCase()}_PROXY` };
  warn(invalidConfig(problem, { variant: 'ignored', facts }));
  return undefined;
}
