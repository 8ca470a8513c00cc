import { statusMessage, timedOut } from '../../../kube/api/reply.ts';
import type { Probed } from '../../../kube/net/attempt.ts';
import { type Reply, serverTime } from '../../../kube/net/http.ts';
import { MINUTE, SECOND } from '../../../lib/time.ts';
import { STAMP } from '../../log-errors/text.ts';
import { isUnread, type Unread } from '../objects.ts';
import type { Connection } from './connection.ts';

const MEBIBYTE = 1 << 20;
/** The kubelet cuts off the newest lines at the limit of bytes. So after each cut, fewer lines are asked for. */
const TAILS = [
  { tailLines: 1001, limitBytes: MEBIBYTE },
  { tailLines: 100, limitBytes: MEBIBYTE },
  { tailLines: 10, limitBytes: 16 * MEBIBYTE },
] as const;
const LAST_MINUTE = { sinceSeconds: MINUTE / SECOND, tailLines: 10_000, limitBytes: 4 * MEBIBYTE };
/** After this many timeouts in a row, a kubelet is not asked again. */
const MAX_TIMEOUTS = 3;

/** The end of what one run of a container wrote. */
export interface Log {
  /** Each line starts with the time at which it was written, by its node's clock. */
  text: string;
  /** By the apiserver's clock, since the user's may be wrong. */
  readAt: number;
  lines: number;
  /** Its newest lines are missing, because even a few exceed the limit of bytes. */
  isCut: boolean;
  /** Older lines were left out, and these cover less than a minute. */
  isBrief: boolean;
}

/** The parts of a pod that locate its logs. */
interface PodLocation {
  metadata?: { name?: string; namespace?: string };
  spec?: { nodeName?: string };
}

interface LogQuery {
  container: string;
  previous?: boolean;
  sinceSeconds?: number;
}

type TailQuery = LogQuery & { tailLines: number; limitBytes: number };

/** Fetches the last lines of a container's log. If they exceed the limit of bytes, it asks again for fewer. */
export async function fetchLog(
  connection: Connection,
  pod: PodLocation,
  query: LogQuery,
): Promise<Log | Unread> {
  let log = await fetchTail(connection, pod, { ...query, ...TAILS[0] });
  for (const tail of TAILS.slice(1)) {
    if (!isUnread(log) && log.isCut) log = await fetchTail(connection, pod, { ...query, ...tail });
  }
  return log;
}

/** Fetches a running container's log. If its last lines cover less than a minute, this asks for that minute. */
export async function fetchLiveLog(
  connection: Connection,
  pod: PodLocation,
  query: LogQuery,
): Promise<Log | Unread> {
  const log = await fetchLog(connection, pod, query);
  if (isUnread(log) || log.isCut || !log.isBrief) return log;
  const minute = await fetchTail(connection, pod, { ...query, ...LAST_MINUTE });
  return isUnread(minute) || minute.isCut ? log : minute;
}

/** Sends one request for the end of a log, unless the pod's kubelet has stopped answering. */
async function fetchTail(
  { api, kubeletTimeouts }: Connection,
  { metadata, spec }: PodLocation,
  query: TailQuery,
): Promise<Log | Unread> {
  const node = spec?.nodeName ?? '';
  const timeoutsInARow = (): number => kubeletTimeouts.get(node) ?? 0;
  if (timeoutsInARow() >= MAX_TIMEOUTS) return unreadOn(node, 'its kubelet does not answer');

  const parameters = Object.entries(query).flatMap(([name, value]) => (value ? `${name}=${value}` : []));
  const path = `/api/v1/namespaces/${metadata?.namespace}/pods/${metadata?.name}/log`;
  const reply = await api.get(`${path}?${parameters.join('&')}&timestamps=true`, {
    limit: 2 * query.limitBytes,
  });
  kubeletTimeouts.set(node, timedOut(reply) ? timeoutsInARow() + 1 : 0);
  return 'error' in reply || reply.status >= 300 ? describeFailure(reply, node) : toLog(reply, query, node);
}

/** Makes a log of the kubelet's reply, and works out what the limits left out of it. */
function toLog(reply: Reply, query: TailQuery, node: string): Log | Unread {
  const { body } = reply;
  // The first test only saves counting bytes: in UTF-8, a string takes at most three times its length.
  const isCut = body.length > query.limitBytes / 3 && Buffer.byteLength(body) >= query.limitBytes;
  // If the kubelet fails after it has sent the status 200, it appends its error, with no timestamp and no newline.
  const unfinishedLine = body.slice(body.lastIndexOf('\n') + 1);
  const endsInKubeletError = unfinishedLine !== '' && !isCut && !STAMP.test(unfinishedLine);
  if (endsInKubeletError) return unreadOn(node, unfinishedLine);

  const readAt = serverTime(reply) ?? Date.now();
  const lines = countLines(body);
  const isBrief = lines >= query.tailLines && readAt - timeOf(body) < MINUTE;
  return { text: body, readAt, lines, isCut, isBrief };
}

/** Says why a log could not be read: the user's login or permissions, or the node. */
function describeFailure(reply: Probed<Reply>, node: string): Unread {
  if ('error' in reply) {
    const { code, message } = reply.error;
    return code === 'LOGIN_EXPIRED' ? { unread: message, isLog: true } : unreadOn(node, message);
  }
  // The connection has ruled out the user's own login, so it is the kubelet that refuses the apiserver.
  if (reply.status === 401 || (reply.status === 403 && reply.body.includes('resource=nodes')))
    return unreadOn(node, 'its kubelet refuses the apiserver: see kubereach explain kubelet-failed');
  if (reply.status === 403)
    return { unread: 'you may not read pods/log', permission: 'get pods/log', isLog: true };
  return unreadOn(node, statusMessage(reply) || `HTTP ${reply.status}`);
}

function unreadOn(node: string, why: string): Unread {
  return { unread: `a log on the node ${node} could not be read (${why})`, isLog: true };
}

/** Counts lines without splitting the text, which may be megabytes long. The last line needs no newline. */
function countLines(text: string): number {
  let newlines = 0;
  for (let at = text.indexOf('\n'); at !== -1; at = text.indexOf('\n', at + 1)) newlines++;
  return text === '' || text.endsWith('\n') ? newlines : newlines + 1;
}

/** Returns the time at the start of a line, or NaN if there is none. */
function timeOf(line: string): number {
  return Date.parse(STAMP.exec(line)?.[1] ?? '');
}

export function timeOfLastLine(text: string): number {
  const beforeFinalNewline = text.length - 2;
  return timeOf(text.slice(text.lastIndexOf('\n', beforeFinalNewline) + 1));
}

/** Splits a log into lines, each with its time. */
export function stampedLines({ text, readAt }: Pick<Log, 'text' | 'readAt'>): { text: string; at: number }[] {
  const lines = text ? text.replace(/\n$/, '').split(/\r?\n/) : [];
  return lines.map((line) => ({ text: line.replace(STAMP, ''), at: timeOf(line) || readAt }));
}
