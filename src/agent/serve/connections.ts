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

  server.on('connection', (socket) => {
    // Refusing the new connection instead could refuse the kubelet's probe.
    if (open.size >= CONNECTION_LIMIT) evictOldest(open, waiting);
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
    connection.unanswered++;
    response.once('finish', () => connection.unanswered--);
    const isQueued = connection.unanswered > 1;
    if (isQueued && countQueued(open) > PIPELINE_LIMIT) cutOff(socket, connection);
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

/** Closes the oldest connection that is not waiting for a run, or the oldest of all if every one is. */
function evictOldest(open: Map<Socket, Connection>, waiting: Socket[]): void {
  const oldestFirst = [...open.keys()];
  const evicted = oldestFirst.find((socket) => !waiting.includes(socket)) ?? oldestFirst[0];
  if (!evicted) return;
  open.delete(evicted);
  evicted.destroy();
}

/** Counts the requests, over all connections, that are queued behind an unanswered one. */
function countQueued(open: Map<Socket, Connection>): number {
  return [...open.values()].reduce((sum, { unanswered }) => sum + Math.max(0, unanswered - 1), 0);
}

/** Closes a connection that has queued too many requests. They stay in memory, and still count, until it has closed. */
function cutOff(socket: Socket, { chunk }: Connection): void {
  socket.destroy();
  // Even on a closed socket, Node parses the rest of what it has read, which may be 2,000 more requests.
  // Only bytes that are not HTTP stop its parser, so the rest is overwritten with zeros.
  chunk?.deref()?.fill(0);
}
