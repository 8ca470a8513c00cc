{{/*
kubereach.containers: entries for a pod's initContainers. It takes a dict:

  image               the image that you built and pushed (required)
  mode                init (the default), sidecar or both
  workload            the container to mirror, as a dict: its env, envFrom, volumeMounts and securityContext
  podSecurityContext  needed only where the pod as a whole runs as root
  args                options for both containers, such as (list "--require=watch pods")
  waitArgs, serveArgs options for one of them
  port                the sidecar's port (9740)
  gateStartup         hold the workload with the sidecar's startup probe
  gateReadiness       make the pod unready while the sidecar fails
  resources           in place of the measured defaults
*/}}
{{- define "kubereach.containers" -}}
{{- $mode := .mode | default "init" -}}
{{- if not (has $mode (list "init" "sidecar" "both")) -}}
{{- fail (printf "kubereach: mode is %q, but must be init, sidecar or both" $mode) -}}
{{- end -}}
{{- $port := .port | default 9740 | int -}}
{{- $args := .args | default list -}}
{{- if ne $mode "sidecar" }}
- name: kubereach-wait
  args: {{ concat (list "wait") (.waitArgs | default list) $args | include "kubereach.args" }}
  {{- include "kubereach.shared" . | nindent 2 }}
{{- end }}
{{- if ne $mode "init" }}
- name: kubereach
  {{- $listen := ternary list (list (printf "--listen=:%d" $port)) (eq $port 9740) }}
  {{- $serveArgs := concat (.serveArgs | default list) $args }}
  {{- if regexMatch "(^| )--listen\\b" (join " " $serveArgs) }}{{ fail "kubereach: set port in place of --listen, so that the probes follow it" }}{{ end }}
  args: {{ concat (list "serve") $listen $serveArgs | include "kubereach.args" }}
  restartPolicy: Always
  ports: [{name: kubereach, containerPort: {{ $port }}}]
  livenessProbe: {httpGet: {path: /livez, port: {{ $port }}}, timeoutSeconds: 5, initialDelaySeconds: 10, periodSeconds: 30}
  {{- if .gateStartup }}
  startupProbe: {httpGet: {path: /startupz, port: {{ $port }}}, timeoutSeconds: 5, periodSeconds: 2, failureThreshold: 43200}
  {{- end }}
  {{- if .gateReadiness }}
  readinessProbe: {httpGet: {path: /readyz, port: {{ $port }}}, timeoutSeconds: 5, periodSeconds: 10, failureThreshold: 1}
  {{- end }}
  {{- include "kubereach.shared" . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* A container's args, from (list COMMAND OPTIONS...). A wrong option would otherwise stop every pod. */}}
{{- define "kubereach.args" -}}
{{- $known := get (include "kubereach.rules" . | fromYaml).options (first .) -}}
{{- $own := true -}}
{{- range rest . -}}
  {{- $own = and $own (ne . "--") -}}
  {{- $flag := splitList "=" . | first -}}
  {{- if and $own (hasPrefix "--" $flag) (not (has $flag $known)) -}}
  {{- fail (printf "kubereach: %s has no option %s, only %s" (first $) $flag (join ", " $known)) -}}
  {{- end -}}
{{- end -}}
{{ toJson . }}
{{- end -}}

{{- define "kubereach.shared" -}}
{{- $rules := include "kubereach.rules" . | fromYaml -}}
{{- $workload := .workload | default dict -}}
{{- $env := list -}}
{{- $paths := list -}}
{{- range $workload.env -}}
  {{- if not (regexMatch $rules.unmirroredVariables .name) }}{{ $env = append $env . }}{{ end -}}
  {{- if and .value (regexMatch $rules.pathVariables .name) }}{{ $paths = concat $paths (splitList ":" .value) }}{{ end -}}
{{- end -}}
{{- /* What envFrom brings cannot be left out, only overridden. */ -}}
{{- if $workload.envFrom -}}
  {{- range $rules.runtimeVariables }}{{ $env = append $env (dict "name" . "value" "") }}{{ end -}}
{{- end -}}
{{- $mounts := list -}}
{{- range $mount := $workload.volumeMounts -}}
  {{- $bears := regexMatch $rules.wellKnownMounts .mountPath -}}
  {{- range $paths }}{{ $bears = or $bears (hasPrefix (printf "%s/" (trimSuffix "/" $mount.mountPath)) (printf "%s/" .)) }}{{ end -}}
  {{- range $rules.ourFiles }}{{ $bears = and $bears (not (hasPrefix (printf "%s/" (trimSuffix "/" $mount.mountPath)) (printf "%s/" .))) }}{{ end -}}
  {{- if $bears }}{{ $mounts = append $mounts (set (pick $mount "name" "mountPath" "subPath" "subPathExpr") "readOnly" true) }}{{ end -}}
{{- end -}}
{{- $ids := pick ($workload.securityContext | default dict) "runAsUser" "runAsGroup" -}}
{{- $uid := dig "runAsUser" (dig "runAsUser" -1 (.podSecurityContext | default dict)) $ids -}}
image: {{ required "kubereach: image is required" .image | quote }}
{{- with $env }}
env: {{ toJson . }}
{{- end }}
{{- with $workload.envFrom }}
envFrom: {{ toJson . }}
{{- end }}
{{- with $mounts }}
volumeMounts: {{ toJson . }}
{{- end }}
resources: {{ .resources | default $rules.resources | toJson }}
securityContext:
  {{- range $field, $id := $ids }}
  {{ $field }}: {{ toJson $id }}
  {{- end }}
  runAsNonRoot: {{ ne (toJson $uid) "0" }}
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
terminationMessagePolicy: FallbackToLogsOnError
{{- end -}}
