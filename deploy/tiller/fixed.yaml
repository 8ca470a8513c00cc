# broken.yaml with the one line that the report asks for.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tiller
# What old Terraform providers wrote unless told otherwise.
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tiller
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
# The ServiceAccount has permissions, so its token was not meant to be off.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tiller
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: tiller }
subjects:
  - { kind: ServiceAccount, name: tiller }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tiller-deploy
spec:
  selector:
    matchLabels: { app: tiller }
  template:
    metadata:
      labels: { app: tiller }
    spec:
      serviceAccountName: tiller
      automountServiceAccountToken: true # The fix: it overrides the ServiceAccount.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kubereach-wait
          image: registry.example/kubereach:0.3.0 # A placeholder: use the image that you built.
          args: [wait]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      containers:
        # A program that only waits stands in for Tiller, since the fault is in the pod, not in the image.
        - name: tiller
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep inf & wait"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
