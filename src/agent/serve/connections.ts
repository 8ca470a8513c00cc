import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import { SECOND } from '../../lib/time.ts';

const CONNECTION_LIMIT = 256;
/** Over all connections, how many requests may be queued behind one that is not answered yet. */
const PIPELINE_LIMIT = 32;

/** A scraper keeps its connection between scrapes; a client that is slow to send a request loses it. */
export const TIMEOUTS = {
  requestTimeout: 10 * SECOND,
  keepAliveTimeout: 65 * SECOND,
  http: {
    headersTimeout: 10 * SECOND,
    requestTimeout: 10 * SECOND,
    connectionsCheckingInterval: 10 * SECOND,
  },
};

export interface Connections {
  /** Runs `work`, and meanwhile evicts other connections first. Returns undefined if too many callers are waiting. */
  protectDuring<Result>(socket: Socket, work: () => Promise<Result>): Promise<Result | undefined>;
}

interface Connection {
  unanswered: number;
  /** The bytes that Node is parsing, or parsed last. */
  chunk?: WeakRef<Buffer>;
}

/** Limits the open connections and unanswered requests, and so the memory that callers can take up. */
export function limitConnections(server: Server): Connections {
  const open = new Map<Socket, Connection>();
  const waiting: Socket[] = [];

  // At the limit, the oldest connection is closed. Refusing the newest would refuse the kubelet's probe.
  server.on('connection', (socket) => {
    if (open.size >= CONNECTION_LIMIT) {
      const [oldest = socket] = open.keys();
      const evicted = [...open.keys()].find((other) => !waiting.includes(other)) ?? oldest;
      open.delete(evicted);
      evicted.destroy();
    }
    const connection: Connection = { unanswered: 0 };
    open.set(socket, connection);
    socket.once('close', () => open.delete(socket));
    socket.prependListener('data', (chunk: Buffer) => {
      connection.chunk = new WeakRef(chunk);
    });
  });

  server.prependListener('request', ({ socket }, response) => {
    const connection = open.get(socket);
    if (!connection) return;
    response.once('finish', () => connection.unanswered--);
    if (++connection.unanswered === 1) return;
    const queued = [...open.values()].reduce((sum, { unanswered }) => sum + Math.max(0, unanswered - 1), 0);
    if (queued <= PIPELINE_LIMIT) return;
    // Its requests are held until it has closed, so they count until then.
    socket.destroy();
    // Even on a closed socket, Node parses the rest of what it has read, which may be 2,000 more requests.
    // It has no way to be stopped, but it does stop at bytes that are not HTTP.
    connection.chunk?.deref()?.fill(0);
  });

  return {
    // A caller that hangs up still waits for the run, so the limit on connections does not bound these.
    protectDuring: async (socket, work) => {
      if (waiting.length >= CONNECTION_LIMIT) return undefined;
      waiting.push(socket);
      return work().finally(() => waiting.splice(waiting.indexOf(socket), 1));
    },
  };
}
