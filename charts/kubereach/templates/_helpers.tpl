{{- define "kubereach.name" -}}
{{- ternary .Release.Name (printf "%s-kubereach" .Release.Name) (contains "kubereach" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "kubereach.image" -}}
{{- required "kubereach: no image is set. Build kubereach's Dockerfile, push the image, and add --set image=IMAGE." .Values.image -}}
{{- end -}}

{{- define "kubereach.selector" -}}
app.kubernetes.io/name: kubereach
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "kubereach.labels" -}}
{{ include "kubereach.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* An object's metadata. Takes (list $ NAME_SUFFIX EXTRA_LABELS). */}}
{{- define "kubereach.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "kubereach.name" $root }}{{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{ merge (include "kubereach.labels" $root | fromYaml) (index . 2 | default dict) | toJson }}
{{- end -}}

{{/* A value as a CEL literal. CEL wants the entries of a literal to be of one type, hence dyn(). */}}
{{- define "kubereach.cel" -}}
{{- if kindIs "map" . -}}
{ {{- range $index, $key := keys . | sortAlpha }}{{ if $index }}, {{ end }}{{ toJson $key }}: dyn({{ include "kubereach.cel" (get $ $key) }}){{ end -}} }
{{- else if kindIs "slice" . -}}
[ {{- range $index, $item := . }}{{ if $index }}, {{ end }}{{ include "kubereach.cel" $item }}{{ end -}} ]
{{- else -}}
{{ toJson . }}
{{- end -}}
{{- end -}}

{{/* CEL: whether the init container of that name is a native sidecar. From 1.35, any container may have a restartPolicy. */}}
{{- define "kubereach.isSidecar" -}}
{{ . }}.?restartPolicy.orValue('') == 'Always'
{{- end -}}
