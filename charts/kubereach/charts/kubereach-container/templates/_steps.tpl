{{/*
The steps that fit one of kubereach's containers to a workload, as `kubereach inject` does. Each changes `.container` and prints
nothing. They share one dict, which also holds `workload`, `pod`, `annotations`, the `given` resources and the `rules`.
*/}}

{{/* A wrong option would stop every pod. An option that the pod annotates is dropped, since a flag would override the annotation. */}}
{{- define "kubereach.step.options" -}}
{{- $command := first .container.args -}}
{{- $known := get .rules.options $command -}}
{{- $words := list -}}
{{- range .container.args -}}
  {{- if and (get $known (last $words | toString)) (not (has "--" $words)) -}}
    {{- $words = append (initial $words) (printf "%s=%v" (last $words) .) -}}
  {{- else -}}
    {{- $words = append $words . -}}
  {{- end -}}
{{- end -}}
{{- $args := list -}}
{{- range $words -}}
  {{- $flag := splitList "=" . | first -}}
  {{- $own := and (hasPrefix "--" $flag) (ne . "--") (not (has "--" $args)) -}}
  {{- $value := trimPrefix $flag . | trimPrefix "=" -}}
  {{- $form := get $known $flag | default dict -}}
  {{- if and $own (not (hasKey $known $flag)) -}}
    {{- fail (printf "kubereach: %s has no option %s, only %s" $command $flag (keys $known | sortAlpha | join ", ")) -}}
  {{- else if and $own $form (or (not (regexMatch $form.pattern $value)) (regexMatch $form.never $value)) (not (contains "$(" $value)) -}}
    {{- fail (printf "kubereach: %s is %q, but must be %s" $flag $value $form.accepts) -}}
  {{- else if and $own (not $form) (not (regexMatch "(?i)^(|true|false|yes|no|y|n|on|off|1|0|(en|dis)abled|[$][(].*)$" $value)) -}}
    {{- fail (printf "kubereach: %s is %q, but must be true or false" $flag $value) -}}
  {{- else if and $args (not (has "--" $args)) (not (regexMatch "^(-|[$][(])" .)) (ne (last $args) "-o") -}}
    {{- fail (printf "kubereach: %q is no option of %s; a value with spaces must be one item" . $command) -}}
  {{- end -}}
  {{- $annotated := and (has $flag $.rules.podOptions) (get $.annotations (replace "--" "kubereach/" $flag)) -}}
  {{- if not (and $own $annotated) }}{{ $args = append $args . }}{{ end -}}
{{- end -}}
{{- $_ := set .container "args" $args -}}
{{- $_ := set . "located" (regexMatch " --(client|service-account-dir)" (join " " $words)) -}}
{{- end -}}

{{/* A flag leaves no doubt that the program uses its kubeconfig. A variable or ~/.kube counts only where there is no token. */}}
{{- define "kubereach.step.client" -}}
{{- $line := concat (toStrings .workload.command) (toStrings .workload.args) | join " " -}}
{{- $flag := regexReplaceAll .rules.kubeconfigFlag (regexFindAll .rules.kubeconfigFlag $line -1 | last | default "") "${1}" -}}
{{- $tokenless := eq (toJson .pod.automountServiceAccountToken) "false" -}}
{{- $flagged := "" -}}
{{- $byVariable := "" -}}
{{- $home := "" -}}
{{- range .workload.env }}{{ if or .value .valueFrom }}{{ $byVariable = or $byVariable (get $.rules.clientByVariable .name) }}{{ end }}{{ end -}}
{{- range .workload.volumeMounts -}}
  {{- if and $flag (include "kubereach.holds" (list . (list $flag))) (not (include "kubereach.holds" (list . $.rules.kubereachFiles))) }}{{ $flagged = $flag }}{{ end -}}
  {{- if regexMatch $.rules.tokenMounts .mountPath }}{{ $tokenless = false }}{{ end -}}
  {{- if regexMatch $.rules.homeKubeconfig .mountPath }}{{ $home = regexReplaceAll $.rules.homeKubeconfig .mountPath "/.kube/config" }}{{ end -}}
{{- end -}}
{{- $path := or $flagged (and $tokenless (not $byVariable) $home) -}}
{{- $client := or (and $path "kubectl") (and $tokenless $byVariable) -}}
{{- $annotated := get .annotations "kubereach/client" -}}
{{- if and $client (not .located) (not (has $annotated .rules.inClusterNames)) -}}
  {{- $args := .container.args -}}
  {{- if not $annotated }}{{ $args = append $args (printf "--client=%s" $client) }}{{ end -}}
  {{- if $path }}{{ $args = concat $args (list "--" (printf "--kubeconfig=%s" $path)) }}{{ end -}}
  {{- $_ := set .container "args" $args -}}
{{- end -}}
{{- $_ := set . "flagged" $flagged -}}
{{- $_ := set . "anyClient" (or .located $client $annotated) -}}
{{- $_ := set . "readsKubeconfig" (and .anyClient (or $flag $byVariable $home)) -}}
{{- end -}}

{{- define "kubereach.step.mounts" -}}
{{- $paths := compact (list .flagged) -}}
{{- range .workload.env -}}
  {{- if and .value (regexMatch $.rules.pathVariables .name) }}{{ $paths = concat $paths (splitList ":" .value) }}{{ end -}}
{{- end -}}
{{- $settings := list -}}
{{- range .pod.volumes }}{{ if pick . "secret" "configMap" "projected" }}{{ $settings = append $settings .name }}{{ end }}{{ end -}}
{{- $mounts := list -}}
{{- $places := list .rules.tokenPlace -}}
{{- range .workload.volumeMounts -}}
  {{- /* A kubeconfig can name files in any volume of credentials or settings. */ -}}
  {{- $mayBeNamed := and $.readsKubeconfig (or (has .name $settings) (regexMatch $.rules.nodeCertificates .mountPath)) -}}
  {{- $matters := or (regexMatch $.rules.wellKnownMounts .mountPath) (include "kubereach.holds" (list . $paths)) $mayBeNamed -}}
  {{- $isDuplicate := and (regexMatch $.rules.tokenMounts .mountPath) (contains (printf "\"mountPath\":\"/var%s\"" .mountPath) (toJson $.workload.volumeMounts)) -}}
  {{- if and $matters (not $isDuplicate) (not (include "kubereach.holds" (list . $.rules.kubereachFiles))) -}}
    {{- $place := regexReplaceAll $.rules.tokenMounts .mountPath "/var/run/secrets/kubernetes.io" -}}
    {{- $mounts = append $mounts (set (pick . "name" "subPath" "subPathExpr" "readOnly") "mountPath" $place) -}}
    {{- $places = append $places $place -}}
  {{- end -}}
{{- end -}}
{{- /* The runtime cannot make a mount point in a read-only volume, and then the container never starts. */ -}}
{{- range $mounts -}}
  {{- if or (has .name $settings) (not (include "kubereach.holds" (list . (without $places .mountPath)))) }}{{ $_ := set . "readOnly" true }}{{ end -}}
{{- end -}}
{{- with $mounts }}{{ $_ := set $.container "volumeMounts" . }}{{ end -}}
{{- end -}}

{{/* Prints something if any of the paths lies in the mount. Takes (list MOUNT PATHS). */}}
{{- define "kubereach.holds" -}}
{{- $folder := printf "%s/" (trimSuffix "/" (first .).mountPath) -}}
{{- range last . }}{{ if hasPrefix $folder (printf "%s/" .) }}yes{{ end }}{{ end -}}
{{- end -}}

{{- define "kubereach.step.variables" -}}
{{- /* Backwards, since a value can refer only to the variables before it. */ -}}
{{- $text := toJson (pick .container "args" "volumeMounts") -}}
{{- $env := list -}}
{{- $names := list -}}
{{- range reverse (.workload.env | default list) -}}
  {{- $matters := or (regexMatch $.rules.apiVariables .name) (contains (printf "$(%s)" .name) $text) -}}
  {{- if and $matters (not (regexMatch $.rules.neverMirrored .name)) -}}
    {{- $variable := deepCopy . -}}
    {{- range $kind, $reference := $variable.valueFrom }}{{ if has $kind $.rules.optionalReferences }}{{ $_ := set $reference "optional" true }}{{ end }}{{ end -}}
    {{- $env = prepend $env $variable -}}
    {{- $names = append $names .name -}}
    {{- $text = print $text .value -}}
  {{- end -}}
{{- end -}}

{{- /* From a single Secret, only the keys that matter are taken, so that kubereach does not get the others. */ -}}
{{- $secrets := list -}}
{{- range .workload.envFrom }}{{ if .secretRef }}{{ $secrets = append $secrets . }}{{ end }}{{ end -}}
{{- $byName := and (eq (len $secrets) 1) (not .anyClient) (not (contains "$(" $text)) -}}
{{- $envFrom := list -}}
{{- range $source := deepCopy (.workload.envFrom | default list) -}}
  {{- if and $byName .secretRef (not .prefix) -}}
    {{- range $.rules.inClusterVariables -}}
      {{- $reference := dict "name" $source.secretRef.name "key" . "optional" true -}}
      {{- if not (has . $names) }}{{ $env = append $env (dict "name" . "valueFrom" (dict "secretKeyRef" $reference)) }}{{ end -}}
    {{- end -}}
  {{- else -}}
    {{- $_ := set (or .secretRef .configMapRef) "optional" true -}}
    {{- $envFrom = append $envFrom . -}}
  {{- end -}}
{{- end -}}

{{- /* What envFrom brings cannot be left out, only overridden. */ -}}
{{- if $envFrom -}}
  {{- $_ := set .container "envFrom" $envFrom -}}
  {{- range .rules.runtimeVariables }}{{ $env = append $env (dict "name" . "value" "") }}{{ end -}}
{{- end -}}
{{- /* envFrom may hold one of kubereach's settings, and the empty variable of an absent annotation would override it. */ -}}
{{- range .container.env -}}
  {{- $annotation := regexFind "kubereach/[a-z-]+" .valueFrom.fieldRef.fieldPath -}}
  {{- $overrides := and $envFrom $annotation (not (get $.annotations $annotation)) -}}
  {{- if not (or $overrides (has .name $names)) }}{{ $env = append $env . }}{{ end -}}
{{- end -}}
{{- $_ := set .container "env" $env -}}
{{- end -}}

{{/* Some of OpenShift's SCCs refuse any seccomp profile, so kubereach's container has one only where the workload's container does. */}}
{{- define "kubereach.step.security" -}}
{{- $own := .workload.securityContext | default dict -}}
{{- $context := .container.securityContext -}}
{{- range $field, $id := pick $own "runAsUser" "runAsGroup" }}{{ $_ := set $context $field $id }}{{ end -}}
{{- $uid := dig "runAsUser" (dig "runAsUser" -1 .pod.securityContext) $own -}}
{{- /* A kubeconfig on the node is usually for root alone, and so is the image that reads it. */ -}}
{{- if and .anyClient (eq (toJson $uid) "-1") (not (dig "runAsNonRoot" .pod.securityContext.runAsNonRoot $own)) -}}
  {{- range $volume := .pod.volumes }}{{ range $.container.volumeMounts -}}
    {{- if and $volume.hostPath (eq .name $volume.name) }}{{ $uid = 0 }}{{ $_ := set $context "runAsUser" 0 }}{{ end -}}
  {{- end }}{{ end -}}
{{- end -}}
{{- $_ := set $context "runAsNonRoot" (ne (toJson $uid) "0") -}}
{{- /* A workload with no name is only part of a container, so what it leaves out is unknown. */ -}}
{{- if and (or .workload.name .workload.securityContext) (not $own.seccompProfile) }}{{ $_ := unset $context "seccompProfile" }}{{ end -}}
{{- end -}}

{{/* The init container copies the container that may use the most CPU. That costs no quota, and keeps the QoS class. */}}
{{- define "kubereach.step.resources" -}}
{{- $guaranteed := true -}}
{{- range concat (.pod.containers | default list) (.pod.initContainers | default list) (list .workload) -}}
  {{- $own := .resources | default dict -}}
  {{- range list "cpu" "memory" -}}
    {{- $limit := get ($own.limits | default dict) . -}}
    {{- $request := get ($own.requests | default dict) . | default $limit -}}
    {{- $guaranteed = and $guaranteed $limit (eq (include "kubereach.quantity" $request) (include "kubereach.quantity" $limit)) -}}
  {{- end -}}
{{- end -}}
{{- $resources := ternary .rules.guaranteedResources .rules.resources (not (not $guaranteed)) -}}
{{- if and (eq .container.name .rules.init.name) (or .workload.name (hasKey .workload "resources")) -}}
  {{- $largest := dict -}}
  {{- $most := 0.0 -}}
  {{- range prepend (.pod.containers | default list) .workload -}}
    {{- $cpu := include "kubereach.quantity" (((.resources).limits).cpu) | float64 -}}
    {{- if gt $cpu $most }}{{ $most = $cpu }}{{ $largest = .resources | default dict }}{{ end -}}
  {{- end -}}
  {{- $resources = dict -}}
  {{- range $name, $least := .rules.leastLimits -}}
    {{- $limit := include "kubereach.quantity" (get ($largest.limits | default dict) $name) -}}
    {{- $tooLow := lt (float64 $limit) (include "kubereach.quantity" $least | float64) -}}
    {{- range $kind := list "requests" "limits" }}{{ with get (get $largest $kind | default dict) $name -}}
      {{- $rises := and $tooLow (eq (include "kubereach.quantity" .) $limit) -}}
      {{- $_ := merge $resources (dict $kind (dict $name (ternary $least . $rises))) -}}
    {{- end }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- /* A pod with resources of its own shares them, and refuses containers that ask for more. */ -}}
{{- with .given | default (and (not .pod.resources) $resources) }}{{ $_ := set $.container "resources" . }}{{ end -}}
{{- end -}}

{{/*
Tells the init container when a restart would be costly: OnFailure is taken for a Job, whose restarts count against
backoffLimit. A fail-open sidecar gets no probe that could restart it or hold the pod.
*/}}
{{- define "kubereach.step.restarts" -}}
{{- if and (eq .container.name .rules.init.name) (has (toString .pod.restartPolicy) (list "Never" "OnFailure")) -}}
  {{- $_ := set .container "env" (append .container.env .rules.cannotRestart) -}}
{{- end -}}
{{- $annotated := get .annotations "kubereach/fail-open" | toString | lower -}}
{{- if or (eq $annotated "true") (has "--fail-open" .container.args) (has "--fail-open=true" .container.args) -}}
  {{- range list "livenessProbe" "startupProbe" }}{{ $_ := unset $.container . }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* A quantity as a plain number. */}}
{{- define "kubereach.number" -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- $units := dict "" 1 "n" 1e-9 "u" 1e-6 "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 -}}
{{- mulf (trimSuffix $unit (toString .) | float64) (get $units $unit) -}}
{{- end -}}

{{/* The same for a limit, where zero and nothing mean that there is none. */}}
{{- define "kubereach.quantity" -}}
{{- include "kubereach.number" . | float64 | default 1e21 -}}
{{- end -}}
