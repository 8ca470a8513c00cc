import { type Fault, fault } from '../../diagnosis/fault.ts';
import { hostPort, isLoopback } from '../../kube/net/address.ts';
import type { ProbeError } from '../../kube/net/attempt.ts';
import { openSocket, type Route } from '../../kube/net/dial.ts';
import { proxyUrl } from '../../kube/net/tunnel.ts';
import { listeningPorts } from '../../kube/view/sockets.ts';
import { listed } from '../../lib/words.ts';
import { defineCheck } from '../check.ts';
import type { ChosenProxy, Target } from '../clients/target.ts';

/** The ports on which meshes' proxies take a pod's outbound traffic. */
const MESH_PORTS: Record<number, string> = { 15001: 'Istio', 4140: 'Linkerd' };

export const tcp = defineCheck({
  name: 'tcp',
  timed: true,
  needs: ['target', 'route', 'addresses'],
  gives: ['socket'],
  async run({ target, route, addresses }, { attempt }) {
    const opened = await openSocket(route, addresses, attempt);
    if ('error' in opened) return tcpFault(opened.error, target, route);
    const { proxy } = target;
    // Only a proxy from a variable has a `bypass`. A kubeconfig's proxy-url is set on purpose, and gets no warning.
    const warning =
      proxy?.bypass && fault('proxy-in-use', [describeDetour(proxy, route)], { facts: proxy.bypass });
    return { detail: `connected to ${hostPort(proxy ?? route.server)}`, value: opened, warnings: [warning] };
  },
});

/** Says which setting sends requests to the proxy. */
export function describeDetour(proxy: ChosenProxy, { server }: Route): string {
  const uncovered = proxy.bypass ? `, since ${proxy.bypass.variable} does not cover ${server.host}` : '';
  return `${proxy.origin} sends requests to ${proxyUrl(proxy)}${uncovered}.`;
}

/** Names the cause of a failure to connect to the server or its proxy. */
function tcpFault(error: ProbeError, target: Target, route: Route): Fault {
  const hop = route.proxy ?? route.server;
  const address = hostPort(hop);
  if (error.code === 'ECONNREFUSED') return refusalFault(address, target, isLoopback(hop.host));
  if (error.code === 'TIMEOUT' || error.code === 'ETIMEDOUT')
    return fault('connection-timeout', [`${address}: ${error.message}`]);
  if (error.code === 'ECONNRESET')
    return fault('tls-reset', [`${address} reset the connection as it opened`]);
  const isSystemError = error.code.startsWith('E');
  const problem = isSystemError ? `cannot be reached (${error.code})` : error.message;
  const isBlocked = error.code === 'EPERM' || error.code === 'EACCES';
  return fault('network-unreachable', [
    `${address}: ${problem}`,
    isBlocked && 'A local packet filter forbids the connection.',
  ]);
}

/** Explains a refused connection with the ports open in this pod, since the pod itself or its mesh may be refusing. */
function refusalFault(address: string, target: Target, loopback: boolean): Fault {
  const ports = listeningPorts();
  const problem = `${address} refused the connection`;
  if (loopback) {
    const open = listed(ports.map(String)) || 'no port';
    const evidence = [problem, `That is this pod or machine itself, which listens on: ${open}.`];
    return fault('connection-refused', evidence, { variant: 'loopback', facts: { name: target.origin } });
  }
  const mesh = ports.map((port) => MESH_PORTS[port]).find(Boolean);
  const meshHint = mesh && `${mesh}'s proxy listens in this pod, and may be the one that refuses.`;
  return fault('connection-refused', [problem, meshHint]);
}
