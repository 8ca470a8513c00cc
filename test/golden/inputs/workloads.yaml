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
