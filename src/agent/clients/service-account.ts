import { join } from 'node:path';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { isIp, parsePort, unbracketed } from '../../kube/net/address.ts';
import type { Environment } from '../../kube/view/view.ts';
import { shown } from '../../lib/shown.ts';
import { withGoProxy } from './go/proxy.ts';
import { type Client, type ClientInput, type Server, shownServer, type Target } from './target.ts';

export const DEFAULT_MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
export const HOST_VARIABLE = 'KUBERNETES_SERVICE_HOST';
export const PORT_VARIABLE = 'KUBERNETES_SERVICE_PORT';

/** The JavaScript client uses plain HTTP if the Service has one of these ports. */
export const PLAIN_HTTP_PORTS = [80, 8080, 8001];

const HOST_NAME = /^\w[\w-]*(\.\w[\w-]*)*\.?$/;
/** Digits and dots alone, as in 10.96.0, or a label that is too long for DNS. */
const IMPOSSIBLE_NAME = /^[\d.]+$|[^.]{64}/;

export function hasServiceVariables(env: Environment): boolean {
  return Boolean(env[HOST_VARIABLE] && env[PORT_VARIABLE]);
}

export function isMounted({ view, mount }: ClientInput, file: 'token' | 'ca.crt' | 'namespace'): boolean {
  return view.kind(join(mount, file)) === 'file';
}

/** Builds the in-cluster target from the service variables and the mount. Later checks read the files. */
export function serviceAccountTarget(input: ClientInput): Target | Fault {
  const server = serverFromVariables(input.view.env, isMounted(input, 'token'));
  if (isFault(server)) return server;
  return {
    server,
    source: 'in-cluster',
    origin: HOST_VARIABLE,
    token: { file: join(input.mount, 'token'), mounted: true },
    ca: { file: join(input.mount, 'ca.crt'), mounted: true },
  };
}

/** Reads the apiserver's address from the service variables, or says what is wrong with them. */
export function serverFromVariables(env: Environment, inPod: boolean): Server | Fault {
  const { [HOST_VARIABLE]: host, [PORT_VARIABLE]: portText } = env;
  if (!host || !portText) return missingVariables(env, inPod);
  const isName = HOST_NAME.test(host) && !IMPOSSIBLE_NAME.test(host);
  if (!isName && !isIp(host)) return invalidHost(host);
  const port = parsePort(portText);
  return port === undefined ? invalidPort(portText) : { scheme: 'https', host, port, path: '' };
}

/** Says what is wrong with the port variable. The fix suggests the digits in it, or else 443. */
function invalidPort(portText: string): Fault {
  const evidence = [`${PORT_VARIABLE} is "${shown(portText)}", not a number from 1 to 65535`];
  // A Service named kubernetes-service sets this variable to a link, such as tcp://10.0.0.1:80.
  if (portText.startsWith('tcp://'))
    return fault('service-env-invalid', evidence, { variant: 'service-link' });
  const value = parsePort(portText.replace(/\D/g, '')) ?? 443;
  return fault('service-env-invalid', evidence, { facts: { variable: PORT_VARIABLE, value } });
}

/** Says which service variables are missing. With no token and no trace of them, this is not a pod at all. */
function missingVariables(env: Environment, inPod: boolean): Fault {
  const lacking = [HOST_VARIABLE, PORT_VARIABLE].filter((name) => !env[name]);
  const states = lacking.map((name) => `${name} is ${env[name] === '' ? 'empty' : 'not set'}`).join(' and ');
  const anySet = [HOST_VARIABLE, PORT_VARIABLE, 'KUBERNETES_PORT'].some((name) => env[name] !== undefined);
  if (!inPod && !anySet) return fault('service-env-missing', [states], { variant: 'outside-cluster' });
  return fault('service-env-missing', [states, 'Without them, kubectl and Helm dial localhost:8080.']);
}

/** Says what is wrong with the host variable. If a valid host is inside the value, the fix suggests it. */
function invalidHost(host: string): Fault {
  const problems: [RegExp, string][] = [
    [/:\/\//, 'has a scheme'],
    [/^\[/, 'has brackets, which clients add again'],
    [/:\d+\/?$/, `has a port, which belongs in ${PORT_VARIABLE}`],
    [/\$[({]/, 'has a reference that was never expanded'],
    [/[\s"']/, 'has spaces or quotes'],
    [/\//, 'has a path'],
  ];
  const problem = problems.find(([pattern]) => pattern.test(host))?.[1] ?? 'is not a name or an IP address';
  return fault('service-env-invalid', [`${HOST_VARIABLE} is "${shownServer(host)}": it ${problem}`], {
    facts: { variable: HOST_VARIABLE, value: hostInside(host) },
  });
}

/** Finds a valid host inside a longer value: `"https://10.96.0.1:443/"` gives `10.96.0.1`. */
function hostInside(value: string): string | undefined {
  const unquoted = value.replace(/[\s"']/g, '');
  const authority = unquoted.replace(/^\w+:\/\//, '').replace(/\/.*/, ''); // No scheme and no path.
  // The end of a bare IPv6 address looks like a port, and must stay.
  const host = isIp(authority) ? authority : unbracketed(authority.replace(/:\d+$/, ''));
  const isValid = isIp(host) || HOST_NAME.test(host);
  return isValid && host !== value ? host : undefined;
}

/** client-go's `rest.InClusterConfig`: the service variables and the mount, and nothing else. */
export const inCluster: Client = (input) => {
  const target = serviceAccountTarget(input);
  return isFault(target) ? target : withGoProxy({ ...target, caOptional: true }, input.view.env);
};
