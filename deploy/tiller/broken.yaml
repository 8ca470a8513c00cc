# Tiller logs "localhost:8080 ... connection refused", although KUBERNETES_SERVICE_HOST is right.
# Here the gate stops the pod with token-not-mounted instead. mended.yaml has the cure.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tiller
# What old Terraform providers wrote unless told otherwise.
automountServiceAccountToken: false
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
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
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
        # Tiller's place is taken by a program that only waits: the fault is in the pod, not in the image.
        - name: tiller
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep inf & wait"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
