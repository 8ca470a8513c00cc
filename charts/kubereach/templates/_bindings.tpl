{{/* Selectors cannot say "or", so each policy has two bindings. Unlabelled pods reach neither. */}}
{{- define "kubereach.bindings" -}}
{{- $labelled := dict "matchExpressions" (list (dict "key" "kubereach/inject" "operator" "In" "values" (list "true" "init" "sidecar" "both"))) }}
{{- $unlabelled := dict "matchExpressions" (list (dict "key" "kubereach/inject" "operator" "DoesNotExist")) }}
{{- range $by, $match := dict "pod" (dict "objectSelector" $labelled) "namespace" (dict "namespaceSelector" $labelled "objectSelector" $unlabelled) }}
---
apiVersion: admissionregistration.k8s.io/{{ $.version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $.policy }}-by-{{ $by }}
  labels: {{- include "kubereach.labels" $.root | nindent 4 }}
spec:
  policyName: {{ $.policy }}
  matchResources: {{ toJson $match }}
  {{- if $.kind }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
{{- end -}}
