{{- $grants := list }}
{{- if .Values.rbac.endpoints }}
{{- $rule := dict "apiGroups" (list "discovery.k8s.io") "resources" (list "endpointslices") "resourceNames" (list "kubernetes") "verbs" (list "get") }}
{{- $grants = append $grants (dict "name" (printf "%s-endpoints" .Release.Namespace) "namespace" "default" "rule" $rule) }}
{{- end }}
{{- if .Values.rbac.events }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create") }}
{{- $grants = append $grants (dict "name" "events" "namespace" .Release.Namespace "rule" $rule) }}
{{- end }}
{{- range ternary $grants list .Values.daemonSet.enabled }}
{{- $name := printf "%s-%s" (include "kubereach.name" $) .name }}
{{- $metadata := dict "name" $name "namespace" .namespace "labels" (include "kubereach.labels" $ | fromYaml) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{ toJson $metadata }}
rules: [{{ toJson .rule }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "kubereach.name" $ }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
