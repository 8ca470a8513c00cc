import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';

/** Listens without keeping the test's process alive. `stop` also cuts open connections. */
export async function listen(server, port = 0, host = '127.0.0.1') {
  const sockets = new Set();
  server.on('connection', (socket) => {
    sockets.add(socket.unref().on('error', () => {}));
    socket.once('close', () => sockets.delete(socket));
  });
  await once(server.unref().listen(port, host), 'listening');
  const stop = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  return Object.assign(server, { host, port: server.address().port, stop });
}

export const tcpServer = (onSocket, ...where) => listen(createServer(onSocket), ...where);

/** Joins a socket to a server, as kube-proxy or a load balancer would. */
export function splice(socket, { host, port }, head = undefined) {
  const upstream = connect(port, host).unref();
  if (head) upstream.write(head);
  upstream.on('error', () => socket.resetAndDestroy());
  socket.on('close', () => upstream.destroy());
  socket.pipe(upstream).pipe(socket);
  return upstream;
}

/** An HTTP proxy that records each CONNECT. `verdict` gives the status to answer with. */
export async function connectProxy(verdict = () => 200, server = createHttpServer()) {
  const seen = [];
  server.on('connect', (request, socket) => {
    seen.push({ authority: request.url, headers: request.headers });
    const status = verdict(request);
    socket.write(`HTTP/1.1 ${status} Whatever\r\n\r\n`);
    const { hostname, port } = new URL(`http://${request.url}`);
    if (status === 200) splice(socket, { host: hostname, port: Number(port || 80) });
    else socket.end();
  });
  return Object.assign(await listen(server), { seen });
}
