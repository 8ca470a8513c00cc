import { inspect, object } from './manifests.ts';
import { kubereach } from './run.ts';

export const slice = (endpoints) =>
  object('discovery.k8s.io/v1', 'EndpointSlice', 'kubernetes', {
    addressType: 'IPv4',
    endpoints,
    ports: [{ name: 'https', port: 6443 }],
  });
export const ENDPOINTS = slice([{ addresses: ['192.0.2.10'] }, { addresses: ['192.0.2.11'] }]);

/** Gives an apiserver endpoints, which are only ever read, and a way to fill and inspect namespaces. */
export async function inspectable(server) {
  const ADMIN = { env: { KUBECONFIG: server.kubeconfig } };
  await server.apply(ENDPOINTS);
  let namespaces = 0;

  /** Creates objects in a new namespace. */
  async function given(...objects) {
    const name = `space-${++namespaces}`;
    const placed = (items) =>
      items.map((item) => ({ ...item, metadata: { namespace: name, ...item.metadata } }));
    const apply = async (...items) => {
      await server.apply(...placed(items));
      // With no kubelet, a pod would stay Pending.
      for (const { metadata } of placed(items).filter(({ kind }) => kind === 'Pod')) {
        const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/status`;
        await server.api('PUT', path, { metadata, status: { phase: 'Running' } });
      }
    };
    await apply(object('v1', 'Namespace', name), object('v1', 'ServiceAccount', 'default'), ...objects);
    return {
      name,
      apply,
      inspect: (target = 'pod/web', ...args) => inspect([target, '-n', name, ...args], ADMIN),
      survey: (...args) => inspect(['-n', name, ...args], ADMIN),
      text: async (...args) => (await kubereach(['inspect', '-n', name, ...args], ADMIN)).stdout,
      with: (items, ...args) =>
        inspect(['--with', '-', ...args], {
          ...ADMIN,
          input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: placed(items) }),
        }),
    };
  }
  return { ADMIN, given };
}
