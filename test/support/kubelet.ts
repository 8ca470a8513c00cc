import { createServer } from 'node:https';
import { listen } from './servers.ts';

export const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();

/** Container statuses, as a kubelet writes them. */
export const READY = { ready: true, restartCount: 0, state: { running: { startedAt: ago(7200) } } };
export const CRASHING = {
  ready: false,
  restartCount: 3,
  state: { waiting: { reason: 'CrashLoopBackOff' } },
  lastState: { terminated: { exitCode: 1, reason: 'Error' } },
};

/** Text as a container wrote it that many seconds ago. */
export const written = (text, seconds = 0) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => `${ago(seconds)} ${line}\n`)
    .join('');

/** A stand-in for a node, from which a real apiserver fetches logs. It can show any state at once, which a real one cannot. */
export async function startKubelet(server) {
  const running = new Map();
  const asked = [];
  // Logs are counted by name, so that a request which the apiserver sends again counts once.
  const load = { open: new Set(), most: [] };
  const { cert, key } = server.ownCertificate;
  const { port } = await listen(
    createServer({ cert, key }, (request, response) => {
      const { pathname, searchParams } = new URL(request.url, 'https://node');
      if (!pathname.startsWith('/containerLogs/')) return response.writeHead(404).end();
      const name = pathname.replace('/containerLogs/', '');
      asked.push(name);
      load.open.add(name);
      if (load.open.size > load.most.length) load.most = [...load.open];
      // It is counted off before the reply leaves, since the next request may follow that at once.
      const end = response.end.bind(response);
      response.end = (...last) => {
        load.open.delete(name);
        return end(...last);
      };
      const container = running.get(name);
      if (container?.answer) return container.answer(response);
      const since = searchParams.has('sinceSeconds') ? ago(searchParams.get('sinceSeconds')) : '';
      const tail = (container?.[searchParams.get('previous') ? 'previous' : 'log'] ?? '')
        .split(/(?<=\n)/)
        .filter((line) => line >= since)
        .slice(-searchParams.get('tailLines'));
      response.end(Buffer.from(tail.join('')).subarray(0, Number(searchParams.get('limitBytes'))));
    }),
  );
  for (const name of ['node', 'other-node', 'third-node'])
    await server.api('POST', '/api/v1/nodes', {
      metadata: { name },
      status: {
        addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
        daemonEndpoints: { kubeletEndpoint: { Port: port } },
      },
    });

  /** Puts a pod on the node. `containers` gives each one's status, with its `log` and its `previous` log, or a function to `answer` for them. */
  async function run(namespace, pod, containers) {
    const path = `/api/v1/namespaces/${namespace}/pods`;
    const { body } = await server.api('POST', path, { ...pod, spec: { nodeName: 'node', ...pod.spec } });
    const statuses = (list = []) =>
      list.map(({ name, image }) => {
        const { log: _log, previous: _previous, answer: _answer, ...status } = containers[name];
        running.set(`${namespace}/${pod.metadata.name}/${name}`, containers[name]);
        return { name, image, imageID: image, ...status };
      });
    const status = {
      phase: 'Running',
      containerStatuses: statuses(body.spec.containers),
      initContainerStatuses: statuses(body.spec.initContainers),
    };
    const updated = await server.api('PUT', `${path}/${pod.metadata.name}/status`, { ...body, status });
    if (updated.status !== 200) throw new Error(updated.body.message);
  }
  return { run, asked, load };
}
