{{- if .Values.daemonSet.enabled }}
{{- $values := .Values.daemonSet }}
{{- $args := concat (ternary (list "--events") list .Values.rbac.events) ($values.args | default list) }}
{{- $settings := dict "image" (include "kubereach.image" .) "mode" "sidecar" "args" $args "port" $values.port "resources" $values.resources }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kubereach.metadata" (list . "" dict) | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "kubereach.metadata" (list . "" dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "kubereach.selector" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels: {{ merge (include "kubereach.selector" . | fromYaml) ($values.podLabels | default dict) | toJson }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "kubereach.name" . }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      affinity: {{ toJson $values.affinity }}
      tolerations: {{ toJson $values.tolerations }}
      priorityClassName: {{ $values.priorityClassName | default "" | quote }}
      containers:
        {{- $sidecar := include "kubereach.containers" $settings | fromYamlArray | first }}
        {{- list (omit $sidecar "restartPolicy") | toYaml | nindent 8 }}
{{- end }}
