{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "kubereach.metadata" (list . "" .Values.podMonitor.labels) | nindent 2 }}
spec:
  {{- if .Values.podMonitor.sidecars }}
  # Every pod with a port named kubereach.
  namespaceSelector: {any: true}
  selector: {}
  {{- else }}
  selector:
    matchLabels: {{- include "kubereach.selector" . | nindent 6 }}
  {{- end }}
  podMetricsEndpoints:
    - port: kubereach
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "kubereach.metadata" (list . "" .Values.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "docs/causes.md" .Values.alerts.runbookUrl | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubereach.metadata" (list . "-dashboard" .Values.dashboard.labels) | nindent 2 }}
data:
  kubereach.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
