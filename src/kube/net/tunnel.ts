import { request } from 'node:http';
import type { Socket } from 'node:net';
import { type Address, hostPort } from './address.ts';
import { type Attempt, failed, failedWith, type Probed } from './attempt.ts';
import { basicAuthorization } from './http.ts';
import { handshake, isVerified, type TlsSettings } from './tls.ts';

export interface ProxyServer extends Address {
  scheme: 'http' | 'https' | 'socks5';
  login?: { username: string; password: string };
}

/** Stands for a URL that clients misread. What they take for its host is never dialled or shown: it may be part of a password. */
export const MALFORMED: ProxyServer = { scheme: 'http', host: '', port: 0 };

const PROXY_AUTHENTICATION_REQUIRED = 407;

/** A socket that is connected to a proxy, and the server to reach through it. */
type Hop = { socket: Socket; proxy: ProxyServer; server: Address; tls?: TlsSettings };
type Tunnel = Probed<{ socket: Socket }>;

/** The proxy's address without its credentials: the only form that is ever shown. */
export function proxyUrl(proxy: ProxyServer): string {
  return proxy.host ? `${proxy.scheme}://${hostPort(proxy)}` : 'a malformed URL';
}

export function proxyHeaders({ login }: ProxyServer): Record<string, string> {
  return login ? { 'proxy-authorization': basicAuthorization(login.username, login.password) } : {};
}

/** Turns a connection to a proxy into one to the server. Plain HTTP needs no tunnel: the proxy forwards it. */
export async function openTunnel(hop: Hop, attempt: Attempt): Promise<Tunnel> {
  if (hop.proxy.scheme === 'socks5') return socksTunnel(hop, attempt);
  const opened = hop.proxy.scheme === 'https' ? await secureProxy(hop, attempt) : { socket: hop.socket };
  if ('error' in opened || !hop.tls) return opened;
  return connectTunnel({ ...hop, socket: opened.socket }, attempt);
}

/** Starts TLS with an https:// proxy. As in Go, the proxy is verified against the same CA as the server. */
async function secureProxy({ socket, proxy, tls }: Hop, attempt: Attempt): Promise<Tunnel> {
  const secured = await handshake(socket, { name: proxy.host, roots: tls?.roots }, attempt);
  if ('error' in secured) return secured;
  if (isVerified(secured) || tls?.insecure) return { socket: secured.socket };
  return failed('PROXY_UNTRUSTED', `its certificate is not trusted (${secured.chainError ?? 'wrong name'})`);
}

/** Asks an HTTP proxy for a tunnel with CONNECT. A refusal has a code such as `CONNECT_407`. */
function connectTunnel({ socket, proxy, server }: Hop, attempt: Attempt): Promise<Tunnel> {
  return attempt.step((settle) => {
    const authority = hostPort(server);
    const headers = { host: authority, connection: 'keep-alive', ...proxyHeaders(proxy) };
    request({ method: 'CONNECT', path: authority, headers, createConnection: () => socket })
      .on('error', (error) => settle(failedWith(error)))
      .on('connect', ({ statusCode }) => {
        if (statusCode === 200) return settle({ socket });
        const loginProblem = proxy.login ? 'it rejects the credentials in its URL' : 'it wants credentials';
        const why = statusCode === PROXY_AUTHENTICATION_REQUIRED ? `: ${loginProblem}` : '';
        settle(failed(`CONNECT_${statusCode}`, `it answered CONNECT with HTTP ${statusCode}${why}`));
      })
      .end();
    return () => socket.destroy();
  });
}

/** Asks a SOCKS5 proxy for a tunnel. The library is loaded only here, since few pods have such a proxy. */
async function socksTunnel({ socket, proxy, server }: Hop, attempt: Attempt): Promise<Tunnel> {
  const { host, port, login } = proxy;
  const { SocksClient } = await import('socks');
  return attempt.step((settle) => {
    SocksClient.createConnection({
      command: 'connect',
      existing_socket: socket,
      destination: { host: server.host, port: server.port },
      proxy: { type: 5, host, port, userId: login?.username, password: login?.password },
    }).then(
      () => settle({ socket }),
      (error) => settle(failedWith(error)),
    );
    return () => socket.destroy();
  });
}
