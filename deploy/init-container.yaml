# The gate: the workload starts only once it can use the apiserver.
# If it cannot, `kubectl describe pod` shows the cause and the fix.
#
# Replace both images with yours. Variables, mounts and uid are per container, so give the gate the
# workload's too; `kubereach inject` does that for you.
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
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kubereach-wait
          image: kubereach:0.1.0
          args:
            - wait
          resources:
            requests:
              cpu: 5m
              memory: 32Mi
            limits:
              cpu: 250m
              memory: 96Mi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep inf & wait"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
