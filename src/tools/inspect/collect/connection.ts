import {
  type Configuration,
  ResponseContext,
  ServerConfiguration,
  wrapHttpLibrary,
} from '@kubernetes/client-node';
import type { Api } from '../../../kube/api/discovery.ts';
import { Session } from '../../../kube/api/session.ts';
import { Attempt, failed, type Probed } from '../../../kube/net/attempt.ts';
import { type HttpRequest, type Reply, retryAfterMs } from '../../../kube/net/http.ts';
import { cached } from '../../../lib/maps.ts';
import { DAY, MINUTE, SECOND, sleep } from '../../../lib/time.ts';
import type { Login } from './login.ts';

const DISCOVERY = /^\/apis?(\/[^/?]+){0,2}$/;
/** As many as client-go allows each request. */
const MAX_RETRIES = 10;
const MAX_WAIT_MS = MINUTE;
const MAX_PAGE_BYTES = 256 << 20;
/** A page of objects is megabytes where other replies are small, so it may take this many times as long. */
const PAGE_TIMEOUT_FACTOR = 6;

export const LOGIN_EXPIRED = 'your login has expired, and could not be renewed';

/** The user's connections to the apiserver. Requests may overlap, and one that is throttled or cut is sent again. */
export class Connection {
  /** How many requests for a log in a row each node has left unanswered. */
  readonly kubeletTimeouts = new Map<string, number>();
  /** Set once the apiserver has stopped accepting the user, and logging in again has failed. */
  hasExpired = false;
  /** The credentials of every login so far, which must be kept out of the report. */
  readonly secrets: string[];
  readonly #timeoutMs: number;
  readonly #logInAgain: () => Promise<Login | undefined>;
  readonly #replies = new Map<string, Promise<Probed<Reply>>>();
  readonly #attempts: Attempt[] = [];
  #login: Login;
  #renewal: Promise<boolean> | undefined;
  /** The sessions that no request is using, by their timeout. */
  #idle = new Map<number, Session[]>();

  constructor(login: Login, timeoutMs: number, logInAgain: () => Promise<Login | undefined>) {
    this.secrets = [...login.secrets];
    this.#login = login;
    this.#timeoutMs = timeoutMs;
    this.#logInAgain = logInAgain;
  }

  /** Discovery and reviews are the same for many workloads, so each is sent only once. */
  readonly api: Api = {
    isShortOfTime: false,
    get: (path, details) => {
      const request = { method: 'GET', path, headers: {}, ...details };
      return DISCOVERY.test(path) ? this.#sendCached(request) : this.#send(request);
    },
    post: (path, object) => {
      const headers = { 'content-type': 'application/json' };
      return this.#sendCached({ method: 'POST', path, headers, body: JSON.stringify(object) });
    },
  };

  /**
   * Lets client-node's API classes use these connections. Its own would read the kubeconfig, verify
   * certificates and impersonate differently from kubectl.
   */
  readonly configuration: Configuration = {
    baseServer: new ServerConfiguration('http://unused', {}),
    middleware: [],
    authMethods: {},
    httpApi: wrapHttpLibrary({
      send: async (request) => {
        const { pathname, search } = new URL(request.getUrl());
        const reply = await this.#sendForClientNode({
          method: request.getHttpMethod(),
          path: pathname + search,
          headers: request.getHeaders(),
          body: request.getBody()?.toString(),
          limit: MAX_PAGE_BYTES,
        });
        if ('error' in reply) throw new Error(reply.error.message);
        return new ResponseContext(reply.status, reply.headers as Record<string, string>, {
          text: async () => reply.body,
          binary: async () => Buffer.from(reply.body),
          stream: () => null,
        });
      },
    }),
  };

  /** Opens a connection of its own. Each request has a deadline, but a sweep lasts as long as the cluster is large. */
  newSession(timeoutMs = this.#timeoutMs): Session {
    const attempt = new Attempt(timeoutMs, DAY);
    this.#attempts.push(attempt);
    return new Session({ ...this.#login.session, retries: 0 }, attempt);
  }

  /** Closes every connection, since an open one would keep the process from ending. */
  close(): void {
    for (const attempt of this.#attempts) attempt.close();
  }

  /** Serves discovery from the cache, and gives any other request the time that a large list needs. */
  #sendForClientNode(request: HttpRequest): Promise<Probed<Reply>> {
    if (DISCOVERY.test(request.path)) return this.api.get(request.path, { limit: request.limit });
    return this.#send(request, PAGE_TIMEOUT_FACTOR * this.#timeoutMs);
  }

  /** Shares one reply among equal requests. A failure is not kept, or one bad moment would spoil the rest of a sweep. */
  async #sendCached(request: HttpRequest): Promise<Probed<Reply>> {
    const key = request.path + (request.body ?? '');
    const reply = await cached(this.#replies, key, () => this.#send(request));
    if ('error' in reply || reply.status >= 500) this.#replies.delete(key);
    return reply;
  }

  /** Sends a request, and sends it again after a throttling, a reset or a renewed login. */
  async #send(request: HttpRequest, timeoutMs = this.#timeoutMs): Promise<Probed<Reply>> {
    let waitedMs = 0;
    for (let retries = 0; ; retries++) {
      if (this.hasExpired) return failed('LOGIN_EXPIRED', LOGIN_EXPIRED);
      const login = this.#login;
      const reply = await this.#sendOnIdleSession(request, timeoutMs);
      if (retries === MAX_RETRIES) return reply;
      if (isUnauthorized(reply) && (await this.#renewAfter401(login))) continue;

      const delayMs = retryDelayMs(reply, retries);
      if (delayMs === undefined || waitedMs + delayMs > MAX_WAIT_MS) return reply;
      waitedMs += delayMs;
      await sleep(delayMs);
    }
  }

  async #sendOnIdleSession(request: HttpRequest, timeoutMs: number): Promise<Probed<Reply>> {
    const idle = cached(this.#idle, timeoutMs, () => []);
    const session = idle.pop() ?? this.newSession(timeoutMs);
    const reply = await session.send(request);
    idle.push(session);
    return reply;
  }

  /**
   * Renews a login that got a 401, and returns whether it had expired. It may not have, because the apiserver also
   * relays a kubelet's 401. Requests that fail together share one renewal. If that fails, it sets `hasExpired`.
   */
  async #renewAfter401(used: Login): Promise<boolean> {
    const isReplacedAlready = used !== this.#login || this.hasExpired;
    if (isReplacedAlready) return true;
    this.#renewal ??= this.#renewIfRejected().finally(() => {
      this.#renewal = undefined;
    });
    return this.#renewal;
  }

  /** Logs in again if the apiserver rejects even a request that no kubelet is part of. Returns whether it rejected that. */
  async #renewIfRejected(): Promise<boolean> {
    const probe = await this.#sendOnIdleSession(
      { method: 'GET', path: '/api', headers: {} },
      this.#timeoutMs,
    );
    if (!isUnauthorized(probe)) return false;
    const login = await this.#logInAgain();
    if (login) this.#switchTo(login);
    else this.hasExpired = true;
    return true;
  }

  #switchTo(login: Login): void {
    this.#login = login;
    this.secrets.push(...login.secrets);
    // The open sessions would still send the old credentials.
    this.#idle = new Map();
  }
}

function isUnauthorized(reply: Probed<Reply>): boolean {
  return 'status' in reply && reply.status === 401;
}

/** Returns how long to wait before sending a request again, or nothing if the reply is final. */
function retryDelayMs(reply: Probed<Reply>, retries: number): number | undefined {
  if ('error' in reply) return ['ECONNRESET', 'EPIPE'].includes(reply.error.code) ? retries * 100 : undefined;
  const isThrottled = reply.status === 429;
  return retryAfterMs(reply) ?? (isThrottled ? SECOND : undefined);
}
