import type { Resource } from '../../kube/api/discovery.ts';

/** Used where discovery cannot be read. A row is a group and its resources, as `plural:alias`. `!` marks cluster scope. */
const TABLE = [
  [
    '',
    'pods:po services:svc configmaps:cm secrets endpoints:ep events:ev serviceaccounts:sa persistentvolumeclaims:pvc',
  ],
  ['', 'limitranges:limits resourcequotas:quota replicationcontrollers:rc podtemplates bindings'],
  ['', '!componentstatuses:cs !nodes:no !namespaces:ns !persistentvolumes:pv'],
  ['apps', 'deployments:deploy statefulsets:sts daemonsets:ds replicasets:rs'],
  ['batch', 'jobs cronjobs:cj'],
  ['autoscaling', 'horizontalpodautoscalers:hpa'],
  ['policy', 'poddisruptionbudgets:pdb'],
  ['coordination.k8s.io', 'leases'],
  ['discovery.k8s.io', 'endpointslices'],
  ['networking.k8s.io', 'ingresses:ing:ingress networkpolicies:netpol:networkpolicy'],
  ['rbac.authorization.k8s.io', 'roles rolebindings !clusterroles !clusterrolebindings'],
  ['storage.k8s.io', '!storageclasses:sc:storageclass'],
  ['apiextensions.k8s.io', '!customresourcedefinitions:crd:crds'],
] as const;

/** A cluster-scoped resource of which only the name is known. Its version is empty, as discovery did not supply it. */
export function bareResource(group: string, name: string): Resource {
  return { group, name, version: '', aliases: [], namespaced: false, subresources: [] };
}

/** Whether the server described this resource. One that `bareResource` made has no version. */
export function isFromDiscovery({ version }: Resource): boolean {
  return version !== '';
}

export const COMMON_RESOURCES: Resource[] = TABLE.flatMap(([group, row]) =>
  row.split(' ').map((entry) => {
    const [name = '', ...aliases] = entry.replace('!', '').split(':');
    const singular = name.slice(0, -1);
    return {
      ...bareResource(group, name),
      aliases: [singular, ...aliases],
      namespaced: !entry.startsWith('!'),
    };
  }),
);
