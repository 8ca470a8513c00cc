import { PassThrough } from 'node:stream';
import { type KubeConfig, PortForward } from '@kubernetes/client-node';
import type { Opened } from '../../../kube/api/session.ts';
import { Attempt, failed } from '../../../kube/net/attempt.ts';
import type { Unread } from '../objects.ts';
import type { Observation, Pod, PortForwardResult } from '../observation.ts';
import type { Connection } from './connection.ts';

/** Nearly any server answers this or hangs up, and either shows that the stream reaches it. */
const PROBE = 'HEAD / HTTP/1.0\r\n\r\n';

const ANSWERED = {};

/** Forwards a port of the pod, and sends one line through it. An open stream alone proves nothing. */
export async function tryPortForward(
  { pod, namespace, settings: { requestTimeout } }: Observation,
  connection: Connection,
  port: number,
): Promise<PortForwardResult | Unread> {
  if (pod?.status?.phase !== 'Running')
    return { unread: pod ? `the pod is ${pod.status?.phase}` : 'it has no pod' };
  const opened = await connection.newSession().open();
  if ('error' in opened) return { unread: `no new connection could be made (${opened.error.message})` };

  const result = await probe(new PortForward(configFor(opened)), pod, port, requestTimeout);
  const isForbidden = result.error?.code === 'HANDSHAKE' && /\b403\b/.test(result.error.message);
  const permission = `get,create pods/portforward in ${namespace}`;
  return isForbidden ? { unread: 'you may not use pods/portforward', permission } : result;
}

/** Opens the stream, sends the probe, and waits for a reply, an error from the node, or the end of the stream. */
async function probe(
  forwarder: PortForward,
  pod: Pod,
  port: number,
  timeoutMs: number,
): Promise<PortForwardResult> {
  const { namespace = '', name } = pod.metadata;
  const [replies, errors, requests] = [new PassThrough(), new PassThrough(), new PassThrough()];
  let hasOpened = false;
  const result = await new Attempt(timeoutMs, timeoutMs).step<object>((settle) => {
    replies.on('data', () => settle(ANSWERED));
    errors.on('data', (text: Buffer) => settle(failed('STREAM', text.toString())));
    forwarder.portForward(namespace, name, [port], replies, errors, requests).then(
      (stream) => {
        hasOpened = true;
        // client-node gives the WebSocket itself, or a function that returns it.
        const socket = typeof stream === 'function' ? stream() : stream;
        socket?.on('close', () => settle(ANSWERED));
        requests.write(PROBE);
      },
      // The WebSocket library rejects with an event, not an Error.
      (event: { message?: string }) =>
        settle(failed('HANDSHAKE', event.message ?? 'the stream could not be opened')),
    );
    // There is nothing to cancel on a timeout, because the socket is closed with the connection.
    return () => {};
  });
  return { port, hasOpened, error: 'error' in result ? result.error : undefined };
}

/**
 * Makes a KubeConfig that gives client-node a connection which is already open, so that the stream takes the same
 * route as every other request. A real KubeConfig would load an HTTP library that needs Node 22.
 */
function configFor({ socket, headers, path }: Opened): KubeConfig {
  const server = `http://unused${new URL(path, 'http://unused').pathname.replace(/\/$/, '')}`;
  return {
    getCurrentCluster: () => ({ name: 'cluster', server, skipTLSVerify: false }),
    async applyToHTTPSOptions(options) {
      Object.assign(options, { headers, createConnection: () => socket });
    },
  } as KubeConfig;
}
