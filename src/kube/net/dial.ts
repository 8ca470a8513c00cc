import type { Socket } from 'node:net';
import { elapsedSince, monotonicMs } from '../../lib/time.ts';
import type { ResolverConfig } from '../view/resolver-config.ts';
import type { Address } from './address.ts';
import type { Attempt, Probed, ProbeError } from './attempt.ts';
import { resolveHost } from './dns.ts';
import { connectTcp } from './tcp.ts';
import { type Handshake, handshake, isVerified, type TlsSettings } from './tls.ts';
import { openTunnel, type ProxyServer } from './tunnel.ts';

/** Everything needed to open a connection. */
export interface Route {
  server: Address;
  proxy?: ProxyServer;
  /** Absent for plain HTTP. */
  tls?: TlsSettings;
  resolver: () => ResolverConfig;
}

export interface Connected {
  socket: Socket;
  handshake?: Handshake;
  /** How long TCP took to connect. Unknown through a proxy. */
  connectMs?: number;
}

export interface Interrupted {
  step: 'dns' | 'tcp' | 'tls';
  error: ProbeError;
  connectMs?: number;
}

/** Whether a connection may be used: its certificate verifies, or its route asks for no TLS or no verification. */
export function isAcceptable({ handshake: secured }: Connected, { tls }: Route): boolean {
  if (!secured || tls?.insecure) return true;
  return isVerified(secured);
}

/** Opens a new connection: DNS, TCP and TLS, which a run otherwise takes as three checks. */
export async function dial(route: Route, attempt: Attempt): Promise<Connected | Interrupted> {
  const resolved = await resolveHost((route.proxy ?? route.server).host, route.resolver, attempt);
  if ('error' in resolved) return { step: 'dns', ...resolved };
  const start = monotonicMs();
  const opened = await openSocket(route, resolved.addresses, attempt);
  if ('error' in opened) return { step: 'tcp', ...opened };
  const connectMs = route.proxy ? undefined : elapsedSince(start);
  if (!route.tls) return { ...opened, connectMs };
  const secured = await handshake(opened.socket, route.tls, attempt);
  if ('error' in secured) return { step: 'tls', ...secured, connectMs };
  return { socket: secured.socket, handshake: secured, connectMs };
}

/** Opens a TCP connection to the server, through the proxy if there is one. `addresses` are then the proxy's. */
export async function openSocket(
  { server, proxy, tls }: Route,
  addresses: string[],
  attempt: Attempt,
): Promise<Probed<{ socket: Socket }>> {
  const direct = await connectTcp(addresses, (proxy ?? server).port, attempt);
  if ('error' in direct || !proxy) return direct;
  return openTunnel({ socket: direct.socket, proxy, server, tls }, attempt);
}

/** Whether a route ends at a server that its CA verifies. */
export async function reachesTrustedServer(route: Route, attempt: Attempt): Promise<boolean> {
  const dialled = await dial(route, attempt);
  return !('error' in dialled) && isAcceptable(dialled, route);
}
