# The workload starts only once it can use the apiserver. If it cannot, `kubectl describe pod` shows the cause and
# the fix. To start a held pod anyway: kubectl exec POD -c kubereach-wait -- kubereach release
#
# In a Job, or a pod with restartPolicy: Never, use `args: [wait, --restart-policy=Never]` to wait out an outage.
# If the workload has its own proxy variables, kubeconfig or user, give kubereach the same; `kubereach inject` does.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gated
spec:
  selector:
    matchLabels: { app: gated }
  template:
    metadata:
      labels: { app: gated }
    spec:
      # The securityContexts are for the restricted Pod Security level.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kubereach-wait
          image: registry.example/kubereach:0.3.0 # A placeholder: use the image that you built.
          args: [wait]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep inf & wait"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
