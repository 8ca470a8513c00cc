import { readFileSync } from 'node:fs';
import { inspect, object, rbac } from './manifests.ts';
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

  /** The flags of an operator who may read these resources everywhere. */
  async function allowedTo(name, resources) {
    const user = { apiGroup: 'rbac.authorization.k8s.io', kind: 'User', name };
    await server.apply(
      rbac('ClusterRole', name, { rules: [{ apiGroups: ['*'], resources, verbs: ['get', 'list'] }] }),
      rbac('ClusterRoleBinding', name, { roleRef: { ...user, kind: 'ClusterRole' }, subjects: [user] }),
    );
    const config = JSON.parse(readFileSync(server.kubeconfig, 'utf8'));
    config.users[0].user.as = name;
    return ['--kubeconfig', (await server.pod()).write('config', config)];
  }

  return { ADMIN, allowedTo, given };
}
