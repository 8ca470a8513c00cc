{{- if .Values.injection.enabled }}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $version = . }}{{ end }}
{{- end }}
{{- if not $version }}
{{- fail "injection.enabled needs MutatingAdmissionPolicy, and this cluster offers neither v1 (1.36 and later) nor v1beta1 (1.34 and 1.35, with --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true). Use `kubereach inject` instead. With `helm template`, add --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy." }}
{{- end }}
{{- $labelled := dict "matchExpressions" (list (dict "key" "kubereach/inject" "operator" "In" "values" (list "true" "init" "sidecar" "both"))) }}
{{- $unlabelled := dict "matchExpressions" (list (dict "key" "kubereach/inject" "operator" "DoesNotExist")) }}
{{- /*
A policy can read one kind of object, so there are three. They run in any order, and then the guards run again. The
LimitRange's guard injects too: the requests and limits are then final after the first round, for the quota's guard to check.
*/}}
{{- range $suffix, $kind := dict "" "" "-limits" "LimitRange" "-quota" "ResourceQuota" }}
{{- $name := printf "%s-%s%s" (include "kubereach.name" $) $.Release.Namespace $suffix }}
{{- $injects := ne $kind "ResourceQuota" }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "kubereach.labels" $ | nindent 4 }}
spec:
  # A pod without kubereach is better than no pod.
  failurePolicy: Ignore
  reinvocationPolicy: {{ empty $kind | ternary "Never" "IfNeeded" }}
  {{- if $kind }}
  paramKind: {apiVersion: v1, kind: {{ $kind }}}
  {{- end }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: inits
      expression: object.spec.?initContainers.orValue([])
    - name: hostNetwork
      expression: object.spec.?hostNetwork.orValue(false)
    # The pod has resources of its own, which its containers share.
    - name: shared
      expression: size(object.spec.?resources.orValue({})) > 0
    {{- if $injects }}{{ include "kubereach.inject.variables" $ | nindent 4 }}{{ end }}
    {{- if $kind }}{{ include "kubereach.guard.variables" $kind | nindent 4 }}{{ end }}
  mutations:
    {{- if $injects }}{{ include "kubereach.inject.mutation" $ | nindent 4 }}{{ end }}
    {{- if $kind }}{{ include "kubereach.guard.mutation" $kind | nindent 4 }}{{ end }}
{{- /* Selectors cannot say "or", so each policy has two bindings. Unlabelled pods reach neither. */}}
{{- range $by, $match := dict "pod" (dict "objectSelector" $labelled) "namespace" (dict "namespaceSelector" $labelled "objectSelector" $unlabelled) }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-by-{{ $by }}
  labels: {{- include "kubereach.labels" $ | nindent 4 }}
spec:
  policyName: {{ $name }}
  matchResources: {{ toJson $match }}
  {{- if $kind }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
