# The native sidecar (Kubernetes 1.29 and later): it holds the workload until the first good pass,
# then keeps checking. `kubectl exec POD -c kubereach -- kubereach diagnose` tells the story.
# It has no readiness probe, so that an apiserver outage never takes the pod out of its Service.
#
# Replace both images with yours. Variables, mounts and uid are per container, so give the sidecar the
# workload's too; `kubereach inject` does that for you.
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
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kubereach
          image: kubereach:0.3.0
          args:
            - serve
          restartPolicy: Always
          ports:
            - name: kubereach
              containerPort: 9740
          livenessProbe:
            httpGet:
              path: /livez
              port: 9740
            timeoutSeconds: 5
            initialDelaySeconds: 10
            periodSeconds: 30
          startupProbe:
            httpGet:
              path: /startupz
              port: 9740
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 43200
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
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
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
          terminationMessagePolicy: FallbackToLogsOnError
      containers:
        - name: app
          image: busybox:1.37
          command: [sh, -c, "trap exit TERM; sleep inf & wait"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
