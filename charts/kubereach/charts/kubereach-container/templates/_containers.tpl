{{/*
kubereach.containers: entries for a pod's initContainers. It takes a dict:

  image               the image that you built and pushed (required)
  mode                init (the default), sidecar or both
  workload            the container to copy from, as a dict: its env, envFrom, args, volumeMounts, resources and securityContext
  podSpec             the pod's spec, or those of these fields that it sets: restartPolicy (a Job must give it),
                      automountServiceAccountToken, securityContext, volumes, resources, containers and initContainers
  podAnnotations      the pod's annotations, so that an annotation such as kubereach/require can replace an option given here
  podSecurityContext  the same as podSpec.securityContext
  args                options for both containers, such as (list "--require=watch pods")
  waitArgs, serveArgs options for one of them
  port                the sidecar's port (9740)
  gateStartup         hold the workload with the sidecar's startup probe
  gateReadiness       make the pod unready while the sidecar fails
  resources           requests and limits, in place of the defaults
*/}}
{{- define "kubereach.containers" -}}
{{- $rules := include "kubereach.rules" . | fromYaml -}}
{{- $mode := .mode | default "init" -}}
{{- if not (has $mode (list "init" "sidecar" "both")) -}}
{{- fail (printf "kubereach: mode is %q, but must be init, sidecar or both" $mode) -}}
{{- end -}}
{{- $args := .args | default list -}}
{{- $containers := list -}}

{{- if ne $mode "sidecar" -}}
  {{- $init := set $rules.init "args" (concat $rules.init.args (.waitArgs | default list) $args) -}}
  {{- $containers = append $containers $init -}}
{{- end -}}

{{- if ne $mode "init" -}}
  {{- $port := .port | default 9740 | int -}}
  {{- $listen := ternary list (list (printf "--listen=:%d" $port)) (eq $port 9740) -}}
  {{- $serveArgs := concat (.serveArgs | default list) $args -}}
  {{- if regexMatch "(^| )--listen\\b" (join " " $serveArgs) }}{{ fail "kubereach: set port in place of --listen, so that the probes follow it" }}{{ end -}}
  {{- $sidecar := toJson $rules.sidecar | replace ":9740" (printf ":%d" $port) | fromJson -}}
  {{- $_ := set $sidecar "args" (concat $sidecar.args $listen $serveArgs) -}}
  {{- if not .gateStartup }}{{ $_ := unset $sidecar "startupProbe" }}{{ end -}}
  {{- if not .gateReadiness }}{{ $_ := unset $sidecar "readinessProbe" }}{{ end -}}
  {{- $containers = append $containers $sidecar -}}
{{- end -}}

{{- $workload := .workload | default dict -}}
{{- $pod := deepCopy (.podSpec | default dict) -}}
{{- $_ := set $pod "securityContext" (coalesce $pod.securityContext .podSecurityContext | default dict) -}}
{{- range $container := $containers }}
  {{- $_ := set . "image" (required "kubereach: image is required" $.image) }}
  {{- $step := dict "container" . "workload" $workload "pod" $pod "annotations" ($.podAnnotations | default dict) "given" $.resources "rules" $rules }}
  {{- range list "options" "client" "mounts" "variables" "security" "resources" "restarts" }}{{ $_ := include (printf "kubereach.step.%s" .) $step }}{{ end }}
{{- end }}
{{ toYaml $containers }}
{{- end -}}
