# An operator behind a proxy.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      serviceAccountName: operator
      initContainers:
        - name: kubereach-wait
          image: example.test/kubereach:1
          args:
            - wait
            - "--require=get,update leases"
          env:
            - name: HTTPS_PROXY
              value: http://proxy.example.test:3128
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
            runAsUser: 1000
            runAsGroup: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          terminationMessagePolicy: FallbackToLogsOnError
        - name: kubereach
          image: example.test/kubereach:1
          args:
            - serve
            - "--require=get,update leases"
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
          env:
            - name: HTTPS_PROXY
              value: http://proxy.example.test:3128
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
            runAsUser: 1000
            runAsGroup: 1000
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          terminationMessagePolicy: FallbackToLogsOnError
        - name: migrate
          image: operator:1
      containers:
        - name: operator
          image: operator:1
          env:
            - {name: HTTPS_PROXY, value: "http://proxy.example.test:3128"}
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef: {name: database, key: password}
          securityContext: {runAsUser: 1000, runAsGroup: 1000}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: operator
          restartPolicy: Never
          automountServiceAccountToken: false
          initContainers:
          - name: kubereach-wait
            image: example.test/kubereach:1
            args:
              - wait
              - "--require=get,update leases"
              - --client=kubectl
            env:
              - name: KUBECONFIG
                value: /etc/cluster/config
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
              - name: KUBEREACH_RESTART_POLICY
                value: Never
            volumeMounts:
              - name: cluster
                mountPath: /etc/cluster
                readOnly: true
            resources:
              limits:
                cpu: 500m
                memory: 128Mi
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop:
                  - ALL
            terminationMessagePolicy: FallbackToLogsOnError
          - name: kubereach
            image: example.test/kubereach:1
            args:
              - serve
              - "--require=get,update leases"
              - --client=kubectl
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
            env:
              - name: KUBECONFIG
                value: /etc/cluster/config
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
            volumeMounts:
              - name: cluster
                mountPath: /etc/cluster
                readOnly: true
            resources:
              requests:
                cpu: 100m
                memory: 96Mi
              limits:
                cpu: 100m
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
          - name: report
            image: report:1
            env:
            - {name: KUBECONFIG, value: /etc/cluster/config}
            volumeMounts:
            - {name: cluster, mountPath: /etc/cluster, readOnly: true}
            resources:
              limits: {cpu: 500m, memory: 128Mi}
          volumes:
          - name: cluster
            secret: {secretName: cluster}
---
apiVersion: v1
kind: Service
metadata:
  name: operator
spec:
  ports: [{port: 80}]
