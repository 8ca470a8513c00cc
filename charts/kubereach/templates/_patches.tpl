{{/* CEL: the patches that add one of kubereach's containers at `variables.at`, with the workload's variables, mounts and user. Takes that container. */}}
{{- define "kubereach.containerPatches" -}}
{{- $rules := include "kubereach.rules" . | fromYaml -}}
{{- $located := regexMatch " --(client|service-account-dir)" (join " " .args) -}}
[
  JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (omit . "args" "env" "resources" "livenessProbe") }}},
  JSONPatch{op: 'add', path: variables.at + '/args',
    value: ({{ toJson .args }}{{ if not $located }} + variables.client{{ end }}).filter(arg, !(arg.split('=')[0] in variables.annotated))},
  JSONPatch{op: 'add', path: variables.at + '/env', value: []},
  JSONPatch{op: 'add', path: variables.at + '/envFrom', value: []},
  JSONPatch{op: 'add', path: variables.at + '/volumeMounts', value: []},
  JSONPatch{op: 'add', path: variables.at + '/resources', value: variables.shared ? dyn({}) : dyn(variables.{{ eq .name $rules.init.name | ternary "init" "sidecar" }}Resources)},
  JSONPatch{op: 'add', path: variables.at + '/securityContext/runAsNonRoot', value: variables.uid != 0}
]
+ ['runAsUser', 'runAsGroup'].filter(id, id in variables.workload.?securityContext.orValue({})).map(id,
  JSONPatch{op: 'add', path: variables.at + '/securityContext/' + id, value: variables.workload.securityContext[id]})
+ (variables.workload.?securityContext.?seccompProfile.hasValue()
  ? [JSONPatch{op: 'add', path: variables.at + '/securityContext/seccompProfile', value: {{ toJson $rules.init.securityContext.seccompProfile }}}] : [])
+ variables.mounts.map(m, JSONPatch{op: 'add', path: variables.at + '/volumeMounts/-', value: {
  'name': dyn(m.name), 'readOnly': dyn(!(m.mountPath in variables.writable)),
  'mountPath': dyn((m.mountPath.startsWith('/run/secrets/kubernetes.io') ? '/var' : '') + m.mountPath),
  'subPath': dyn(m.?subPath.orValue('')), 'subPathExpr': dyn(m.?subPathExpr.orValue(''))}})
+ variables.env.map(e, JSONPatch{op: 'add', path: variables.at + '/env/-', value: e})
+ variables.envFrom.map(source, JSONPatch{op: 'add', path: variables.at + '/envFrom/-', value: source})
{{- range $kind := $rules.optionalReferences }}
{{- if hasSuffix "KeyRef" $kind }}
+ variables.env.transformList(nth, e, e.?valueFrom.?{{ $kind }}.hasValue(),
  JSONPatch{op: 'add', path: variables.at + '/env/' + string(nth) + '/valueFrom/{{ $kind }}/optional', value: true})
{{- else }}
+ variables.envFrom.transformList(nth, source, has(source.{{ $kind }}),
  JSONPatch{op: 'add', path: variables.at + '/envFrom/' + string(nth) + '/{{ $kind }}/optional', value: true})
{{- end }}
{{- end }}
+ {{ toJson $rules.inClusterVariables }}.filter(key, size(variables.askedByName) > 0 && !variables.env.exists(e, e.name == key)).map(key,
  JSONPatch{op: 'add', path: variables.at + '/env/-', value: {'name': dyn(key), 'valueFrom': dyn({'secretKeyRef':
  {'name': dyn(variables.askedByName[0].secretRef.name), 'key': dyn(key), 'optional': dyn(true)}})}})
+ {{ toJson $rules.runtimeVariables }}.filter(name, size(variables.envFrom) > 0).map(name,
  JSONPatch{op: 'add', path: variables.at + '/env/-', value: {'name': name, 'value': ''}})
+ {{ include "kubereach.cel" .env }}.filter(own, !(own.name in variables.taken)).map(own,
  JSONPatch{op: 'add', path: variables.at + '/env/-', value: own})
{{- if eq .name $rules.init.name }}
+ (variables.cannotRestart ? [JSONPatch{op: 'add', path: variables.at + '/env/-', value: {{ toJson $rules.cannotRestart }}}] : [])
{{- else }}
+ ((variables.failOpen == '' ? {{ empty .livenessProbe }} : variables.failOpen != 'false') ? []
  : [JSONPatch{op: 'add', path: variables.at + '/livenessProbe', value: variables.livenessProbe}])
{{- end }}
{{- end -}}
