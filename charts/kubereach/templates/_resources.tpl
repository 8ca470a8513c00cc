{{/*
injection.resources as JSON, without its nulls. It fails for quantities that the apiserver would refuse in a pod, since
`failurePolicy: Ignore` ignores only the policy's own errors, and not what its patch makes of the pod.
*/}}
{{- define "kubereach.injection.resources" -}}
{{- $checked := dict -}}
{{- range $kind, $quantities := .resources -}}
  {{- $at := printf "kubereach: injection.resources.%s" $kind -}}
  {{- if not (has $kind (list "requests" "limits")) }}{{ fail (printf "%s is unknown; give requests or limits" $at) }}{{ end -}}
  {{- if and $quantities (not (kindIs "map" $quantities)) }}{{ fail (printf "%s must be a map, such as {memory: 96Mi}" $at) }}{{ end -}}
  {{- range $name, $quantity := $quantities | default dict }}{{ if ne (toJson $quantity) "null" -}}
    {{- $text := toJson $quantity | trimAll "\"" -}}
    {{- if not (has $name (list "cpu" "memory" "ephemeral-storage")) -}}
      {{- fail (printf "%s.%s is unknown; give cpu, memory or ephemeral-storage" $at $name) -}}
    {{- else if not (regexMatch "^([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{1,2}|[numkMGT]|[KMGT]i)?$" $text) -}}
      {{- fail (printf "%s.%s is %s, but must be a quantity, such as 250m, 96Mi or 100M" $at $name $text) -}}
    {{- else if and (eq $name "cpu") (regexMatch "[kKMGT]i?$" $text) -}}
      {{- fail (printf "%s.cpu is %s, which no node has; a thousandth of a core is m" $at $text) -}}
    {{- end -}}
    {{- $_ := merge $checked (dict $kind (dict $name $text)) -}}
  {{- end }}{{ end -}}
{{- end -}}
{{- range $name, $text := $checked.limits -}}
  {{- $limit := include "kubereach.number" $text | float64 -}}
  {{- $request := dig "requests" $name "0" $checked -}}
  {{- if gt (include "kubereach.number" $request | float64) $limit -}}
    {{- fail (printf "kubereach: injection.resources.requests.%s is %s, which is above its limit of %s" $name $request $text) -}}
  {{- end -}}
  {{- /* 128m is a tenth of a byte. The pod would be admitted, and never start. */ -}}
  {{- if and (ne $name "cpu") (gt $limit 0.0) (lt $limit (eq $name "memory" | ternary 24e6 1e4)) -}}
    {{- fail (printf "kubereach: injection.resources.limits.%s is %s, in which kubereach cannot start; is its unit right?" $name $text) -}}
  {{- end -}}
{{- end -}}
{{- toJson $checked -}}
{{- end -}}
