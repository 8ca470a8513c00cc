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
    if (!this.#mayRetryAfter(delayMs)) return reply;
    this.#retries++;
    this.#waitedMs += delayMs;
    await sleep(delayMs);
    return this.send(request);
  }

  /** Whether a retry and the time for it are left. All of a session's waits together may last one step, or a second. */
  #mayRetryAfter(delayMs: number): boolean {
    if (this.#retries === this.#settings.retries) return false;
    const waitLimitMs = Math.max(SECOND, this.#attempt.stepMs);
    return this.#waitedMs + delayMs <= waitLimitMs && delayMs < this.#attempt.remainingMs;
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
    const { route, credentials } = this.#settings;
    const hasCredentials = Object.keys(credentials).length > 0;
    if (hasCredentials && !isAcceptable(this.#connection, route))
      return failed('UNVERIFIED', 'a second connection met a certificate that cannot be verified');
    return this.#prepare(this.#connection, path);
  }

  /** Gives the full path and the headers for a request on a connection. Credentials are added only over TLS. */
  #prepare({ socket, handshake }: Connected, path: string): Opened {
    const { route, pathPrefix, credentials } = this.#settings;
    const { server, proxy, tls } = route;
    const host = hostPort(server);
    const headers = { host, accept: 'application/json, */*', 'user-agent': `kubereach/${VERSION}` };
    const fullPath = pathPrefix + path;
    if (handshake) return { socket, path: fullPath, headers: { ...headers, ...credentials } };
    const isTunnelled = proxy?.scheme === 'socks5' || tls !== undefined;
    if (!proxy || isTunnelled) return { socket, path: fullPath, headers };
    // An HTTP proxy forwards plain HTTP without a tunnel, so each request carries the whole URL and the proxy's login.
    return { socket, path: `http://${host}${fullPath}`, headers: { ...headers, ...proxyHeaders(proxy) } };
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
