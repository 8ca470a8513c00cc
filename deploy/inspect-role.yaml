# The permissions with which `kubereach inspect` leaves nothing unchecked. SECURITY.md says what each group reveals.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubereach-inspect
rules:
  # The workloads, and what they log.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  # Which of its pods leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
  # Why a controller can create no pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # Their ServiceAccounts, the variables that they take from ConfigMaps, and their quotas and limits.
  - apiGroups: [""]
    resources: [serviceaccounts, configmaps, resourcequotas, limitranges, namespaces]
    verbs: [get, list]
  # Their permissions. A review asks the apiserver a question, and stores nothing.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [get, list]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Their way to the apiserver. The nodes show which network plugin enforces the policies.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [kubernetes]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies]
    verbs: [list]
  - apiGroups: [policy.networking.k8s.io]
    resources: [adminnetworkpolicies, baselineadminnetworkpolicies, clusternetworkpolicies]
    verbs: [list]
  - apiGroups: [projectcalico.org, crd.projectcalico.org]
    resources: [networkpolicies, globalnetworkpolicies]
    verbs: [list]
  - apiGroups: [crd.antrea.io]
    resources: [networkpolicies, clusternetworkpolicies]
    verbs: [list]
  # The apiserver's addresses, and whether a webhook has any.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [list]
  # Whether a kind that seems unknown belongs to an aggregated API that is down.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get]
---
# What `kubereach inspect --inside` needs besides. It lets its holder run any image with the credentials of any
# ServiceAccount in a namespace, so grant it with a RoleBinding, and only where it is needed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubereach-inside
rules:
  # An ephemeral container, in a pod that has no memory limit or whose metrics show room.
  - apiGroups: [""]
    resources: [pods/ephemeralcontainers]
    verbs: [patch]
  - apiGroups: [metrics.k8s.io]
    resources: [pods]
    verbs: [get]
  # For any other pod, a Job. The cluster deletes it if inspect does not.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, delete]
  # Which labels the Job's pod must not have, so that nothing sends it traffic or counts it.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
