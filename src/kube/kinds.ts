/** The kinds that kubereach reads. */
export const API_VERSIONS = {
  Pod: 'v1',
  ServiceAccount: 'v1',
  ConfigMap: 'v1',
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  ReplicaSet: 'apps/v1',
  Job: 'batch/v1',
  CronJob: 'batch/v1',
  EndpointSlice: 'discovery.k8s.io/v1',
  NetworkPolicy: 'networking.k8s.io/v1',
  Role: 'rbac.authorization.k8s.io/v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  ClusterRoleBinding: 'rbac.authorization.k8s.io/v1',
  Service: 'v1',
  Node: 'v1',
  Event: 'v1',
  Lease: 'coordination.k8s.io/v1',
  Namespace: 'v1',
  ResourceQuota: 'v1',
  LimitRange: 'v1',
  APIService: 'apiregistration.k8s.io/v1',
  ValidatingWebhookConfiguration: 'admissionregistration.k8s.io/v1',
  MutatingWebhookConfiguration: 'admissionregistration.k8s.io/v1',
  CiliumNetworkPolicy: 'cilium.io/v2',
  CiliumClusterwideNetworkPolicy: 'cilium.io/v2',
  AdminNetworkPolicy: 'policy.networking.k8s.io/v1alpha1',
  BaselineAdminNetworkPolicy: 'policy.networking.k8s.io/v1alpha1',
  ClusterNetworkPolicy: 'policy.networking.k8s.io/v1alpha2',
  CalicoNetworkPolicy: 'projectcalico.org/v3',
  CalicoGlobalNetworkPolicy: 'projectcalico.org/v3',
  StoredCalicoNetworkPolicy: 'crd.projectcalico.org/v1',
  StoredCalicoGlobalNetworkPolicy: 'crd.projectcalico.org/v1',
  AntreaNetworkPolicy: 'crd.antrea.io/v1beta1',
  AntreaClusterNetworkPolicy: 'crd.antrea.io/v1beta1',
};

export type Kind = keyof typeof API_VERSIONS;

/** The real names of the kinds that have another key above, because several groups use the same name. */
export const KIND_NAMES: Partial<Record<Kind, string>> = {
  CalicoNetworkPolicy: 'NetworkPolicy',
  CalicoGlobalNetworkPolicy: 'GlobalNetworkPolicy',
  StoredCalicoNetworkPolicy: 'NetworkPolicy',
  StoredCalicoGlobalNetworkPolicy: 'GlobalNetworkPolicy',
  AntreaNetworkPolicy: 'NetworkPolicy',
  AntreaClusterNetworkPolicy: 'ClusterNetworkPolicy',
};

/** Returns the known kind that `kind` misspells, as `rolebinding` does. Such an object would otherwise be ignored silently. */
export function misspeltKind(kind: string, apiVersion: string): string | undefined {
  if (Object.hasOwn(API_VERSIONS, kind)) return undefined;
  const lowerCase = kind.normalize('NFKC').toLowerCase();
  const letters = lowerCase.replace(/[^a-z]/g, '');
  const kinds = Object.keys(API_VERSIONS) as Kind[];
  return kinds.find((known) => known.toLowerCase() === letters && API_VERSIONS[known] === apiVersion);
}
