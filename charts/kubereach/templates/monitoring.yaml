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
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $url := .Values.alerts.runbookUrl | default "" }}
{{- /* An alert whose summary names a cause or a warning links to that heading. A relative URL would be a dead link. */}}
{{- range (first $spec.groups).rules }}
  {{- $code := regexFind "[$]labels[.](cause|warning)" (dig "annotations" "summary" "" .) }}
  {{- if and $code (contains "://" $url) }}{{ $_ := set .annotations "runbook_url" (printf "%s#{{ %s }}" $url $code) }}{{ end }}
{{- end }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "kubereach.metadata" (list . "-dashboard" .Values.dashboard.labels) | nindent 2 }}
data:
  kubereach.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
