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
          image: kubereach:0.3.0
          args:
            - wait
          env:
            - name: KUBEREACH_REQUIRE
              valueFrom:
                fieldRef:
                  fieldPath: "metadata.annotations['kubereach/require']"
            - name: KUBEREACH_TRY
              valueFrom:
                fieldRef:
                  fieldPath: "metadata.annotations['kubereach/try']"
            - name: KUBEREACH_CLIENT
              valueFrom:
                fieldRef:
                  fieldPath: "metadata.annotations['kubereach/client']"
            - name: KUBEREACH_FAIL_OPEN
              valueFrom:
                fieldRef:
                  fieldPath: "metadata.annotations['kubereach/fail-open']"
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          terminationMessagePolicy: FallbackToLogsOnError
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep inf & wait"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
