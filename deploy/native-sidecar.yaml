# A native sidecar (Kubernetes 1.29 and later) that keeps checking, and serves /metrics and /diagnose on port 9740.
# It has no probes, so it never holds the pod back or takes it out of its Service.
#
# If the workload has its own proxy variables, kubeconfig or user, give kubereach the same; `kubereach inject` does.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: watched
spec:
  selector:
    matchLabels: { app: watched }
  template:
    metadata:
      labels: { app: watched }
    spec:
      # The securityContexts are for the restricted Pod Security level.
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kubereach
          image: registry.example/kubereach:0.3.0 # A placeholder: use the image that you built.
          args: [serve]
          restartPolicy: Always # This makes it a sidecar.
          ports:
            - { name: kubereach, containerPort: 9740 }
          resources:
            requests: { cpu: 5m, memory: 32Mi }
            limits: { cpu: 250m, memory: 96Mi }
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
