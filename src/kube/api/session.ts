import type { Socket } from 'node:net';
import { SECOND, sleep } from '../../lib/time.ts';
import { VERSION } from '../../lib/version.ts';
import { hostPort } from '../net/address.ts';
import { type Attempt, failed, type Probed } from '../net/attempt.ts';
import { type Connected, dial, isAcceptable, type Route } from '../net/dial.ts';
import { exchange, type HttpRequest, type Reply, retryAfterMs } from '../net/http.ts';
import { proxyHeaders } from '../net/tunnel.ts';

export interface SessionSettings {
  route: Route;
  /** A server behind a gateway may live under a path. */
  pathPrefix: string;
  /** Sent only over TLS that is verified, or whose verification the user's kubeconfig turned off. */
  credentials: HttpRequest['headers'];
  /** How often a reply with a short `Retry-After` may be tried again, in all. */
  retries: number;
}

export interface Opened extends Pick<HttpRequest, 'path' | 'headers'> {
  socket: Socket;
}

type RequestDetails = Partial<Pick<HttpRequest, 'headers' | 'limit' | 'keep'>>;

/** Requests to one server, on one connection for as long as the server keeps it. */
export class Session {
  readonly #settings: SessionSettings;
  readonly #attempt: Attempt;
  #connection: Connected | undefined;
  #used = false;
  #retries = 0;
  #waitedMs = 0;

  constructor(settings: SessionSettings, attempt: Attempt, connection?: Connected) {
    this.#settings = settings;
    this.#attempt = attempt;
    this.#connection = connection;
  }

  get isShortOfTime(): boolean {
    return this.#attempt.isShortOfTime;
  }

  /** Goes on with the same connection, by another attempt's clock. */
  within(attempt: Attempt): Session {
    const session = new Session(this.#settings, attempt, this.#connection);
    session.#used = this.#used;
    return session;
  }

  get(path: string, details: RequestDetails = {}): Promise<Probed<Reply>> {
    return this.send({ method: 'GET', path, headers: {}, ...details });
  }

  post(path: string, object: object, limit?: number): Promise<Probed<Reply>> {
    const headers = { 'content-type': 'application/json' };
    return this.send({ method: 'POST', path, headers, body: JSON.stringify(object), limit });
  }

  /** Sends a request. Like client-go, it tries again after a `Retry-After`, while the session has retries and time left. */
  async send(request: HttpRequest): Promise<Probed<Reply>> {
    const reply = await this.#sendOnce(request);
    const delayMs = 'error' in reply ? undefined : retryAfterMs(reply);
    if (delayMs === undefined) return reply;
    this.#attempt.notePause(delayMs);
    const isShortWait = this.#waitedMs + delayMs <= Math.max(SECOND, this.#attempt.stepMs);
    const hasTime = isShortWait && delayMs < this.#attempt.remainingMs;
    if (!hasTime || this.#retries === this.#settings.retries) return reply;
    this.#retries++;
    this.#waitedMs += delayMs;
    await sleep(delayMs);
    return this.send(request);
  }

  /**
   * Connects if need be, and returns the socket with the headers and full path for a request. With no `path`, that is
   * the server's prefix alone. Fails if it cannot connect, or if credentials would go to an unverified server.
   */
  async open(path = ''): Promise<Probed<Opened>> {
    if (!this.#connection?.socket.writable) {
      const dialled = await dial(this.#settings.route, this.#attempt);
      if ('error' in dialled) return { error: dialled.error };
      this.#connection = dialled;
      this.#used = false;
    }
    const { socket, handshake } = this.#connection;
    const { route, pathPrefix, credentials } = this.#settings;
    if (!isAcceptable(this.#connection, route) && Object.keys(credentials).length > 0) {
      return failed('UNVERIFIED', 'a second connection met a certificate that cannot be verified');
    }
    const host = hostPort(route.server);
    const headers = { host, accept: 'application/json, */*', 'user-agent': `kubereach/${VERSION}` };
    const fullPath = pathPrefix + path;
    if (handshake) return { socket, path: fullPath, headers: { ...headers, ...credentials } };
    if (!route.proxy || route.proxy.scheme === 'socks5' || route.tls)
      return { socket, path: fullPath, headers };
    // An HTTP proxy forwards plain HTTP without a tunnel, so each request carries the whole URL and the proxy's login.
    return {
      socket,
      path: `http://${host}${fullPath}`,
      headers: { ...headers, ...proxyHeaders(route.proxy) },
    };
  }

  /** Sends a request, and sends it again on a new connection if the server had just closed the kept one. */
  async #sendOnce(request: HttpRequest): Promise<Probed<Reply>> {
    const opened = await this.open(request.path);
    if ('error' in opened) return opened;
    const { socket, path } = opened;
    const headers = { ...opened.headers, ...request.headers };
    const reused = this.#used;
    this.#used = true;
    const reply = await exchange(socket, { ...request, path, headers }, this.#attempt);
    if (!('error' in reply)) return reply;
    socket.destroy();
    const wasClosed = reused && ['ECONNRESET', 'EPIPE'].includes(reply.error.code);
    return wasClosed ? this.#sendOnce(request) : reply;
  }
}

/** Asks without credentials, so the server need not be verified. */
export function askAnonymously(
  route: Route,
  path: string,
  attempt: Attempt,
  connection?: Connected,
): Promise<Probed<Reply>> {
  return new Session({ route, pathPrefix: '', credentials: {}, retries: 0 }, attempt, connection).get(path);
}
