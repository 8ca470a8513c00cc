import { type IncomingHttpHeaders, request } from 'node:http';
import type { Socket } from 'node:net';
import { MINUTE, monotonicMs, SECOND } from '../../lib/time.ts';
import { byteSize } from '../../lib/words.ts';
import { type Attempt, failed, failedWith, type Probed } from './attempt.ts';

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string | string[]>;
  body?: string;
  /** The most bytes to accept in the reply's body. */
  limit?: number;
  /** Drops the body. `nothing` reads and discards it; `headers` closes the connection as soon as a 200 arrives. */
  keep?: 'nothing' | 'headers';
}

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
  receivedAt: number;
  tookMs: number;
}

/** Half of what a leader allows one request by default. */
export const SLOW_MS = 2.5 * SECOND;

const BODY_LIMIT = 256 * 1024;

/** The longest `Retry-After` that is believed. */
const RETRY_AFTER_LIMIT_MS = 5 * MINUTE;

/** Each socket reads all its replies into one buffer. A new one for each of a sweep's logs costs more than the download. */
const buffers = new WeakMap<Socket, Buffer>();

/** Returns a socket's buffer, enlarged if it cannot hold `size` bytes. */
function bufferOf(socket: Socket, size: number): Buffer {
  const present = buffers.get(socket) ?? Buffer.alloc(0);
  const buffer = present.length >= size ? present : Buffer.concat([present], 2 * size);
  buffers.set(socket, buffer);
  return buffer;
}

/** Sends one request on an open socket. It follows no redirect, and its timeout covers the whole body. */
export function exchange(socket: Socket, wanted: HttpRequest, attempt: Attempt): Promise<Probed<Reply>> {
  const { method, path, body, keep, limit = BODY_LIMIT } = wanted;
  const sentAt = monotonicMs();
  return attempt.step<Reply>((settle) => {
    const headers = { ...wanted.headers, connection: 'keep-alive' };
    const outgoing = request({ method, path, headers, createConnection: () => socket });
    outgoing.on('error', (error) => settle(failedWith(error)));
    outgoing.on('upgrade', () => settle(failed('HPE_UPGRADE', 'the server switched protocols unasked')));
    outgoing.on('response', (incoming) => {
      const receivedAt = Date.now();
      const status = incoming.statusCode ?? 0;
      let size = 0;
      const end = (): void => {
        const text = keep === 'nothing' ? '' : bufferOf(socket, size).toString('utf8', 0, size);
        settle({ status, headers: incoming.headers, body: text, receivedAt, tookMs: monotonicMs() - sentAt });
      };
      if (keep === 'headers' && status === 200) {
        end();
        socket.destroy();
      }
      incoming.on('data', (chunk: Buffer) => {
        const offset = size;
        size += chunk.length;
        if (size > limit) {
          settle(failed('TOO_LARGE', `HTTP ${status} with a body over the limit of ${byteSize(limit)}`));
          socket.destroy();
        } else if (keep !== 'nothing') chunk.copy(bufferOf(socket, size), offset);
      });
      incoming.on('error', (error) => settle(failedWith(error)));
      incoming.on('end', end);
    });
    // With a string for a body, Node would encode the headers as UTF-8 a second time.
    outgoing.end(body && Buffer.from(body));
    return () => socket.destroy();
  });
}

/** Gives the wait that a reply asks for, if any. `Retry-After` holds seconds, or a date by the server's clock. */
export function retryAfterMs(reply: Reply): number | undefined {
  const value = reply.headers['retry-after'];
  // Like client-go, this heeds the header only on Too Many Requests and on server errors.
  const isRetryable = reply.status === 429 || reply.status >= 500;
  if (value === undefined || !isRetryable) return undefined;
  const now = serverTime(reply) ?? Date.now();
  const delay = /^\d+$/.test(value) ? Number(value) * SECOND : Date.parse(value) - now;
  return Number.isNaN(delay) ? undefined : Math.min(Math.max(0, delay), RETRY_AFTER_LIMIT_MS);
}

/** The server's clock when it replied, to the second. */
export function serverTime(reply: Reply): number | undefined {
  const time = Date.parse(reply.headers.date ?? '');
  return Number.isNaN(time) ? undefined : time;
}

/** How far the local clock is ahead of the server's. */
export function clockSkewMs(reply: Reply): number | undefined {
  const time = serverTime(reply);
  if (time === undefined) return undefined;
  // The Date header is rounded down to the second, so on average it is half a second early.
  return reply.receivedAt - (time + SECOND / 2);
}

export function basicAuthorization(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}
