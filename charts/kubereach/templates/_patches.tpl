{{/* CEL: the patches that make the container at `variables.at` stand where the workload stands. Takes that container. */}}
{{- define "kubereach.mirrorPatches" -}}
[
  JSONPatch{op: 'add', path: variables.at + '/env', value: []},
  JSONPatch{op: 'add', path: variables.at + '/envFrom', value: []},
  JSONPatch{op: 'add', path: variables.at + '/volumeMounts', value: []},
  JSONPatch{op: 'add', path: variables.at + '/securityContext/runAsNonRoot',
    value: variables.workload.?securityContext.?runAsUser.orValue(object.spec.?securityContext.?runAsUser.orValue(-1)) != 0}
]
+ ['runAsUser', 'runAsGroup'].filter(id, id in variables.workload.?securityContext.orValue({})).map(id,
  JSONPatch{op: 'add', path: variables.at + '/securityContext/' + id, value: variables.workload.securityContext[id]})
+ variables.env.map(e, JSONPatch{op: 'add', path: variables.at + '/env/-', value: e})
+ variables.workload.?envFrom.orValue([]).map(e, JSONPatch{op: 'add', path: variables.at + '/envFrom/-', value: e})
+ (has(variables.workload.envFrom) ? {{ (include "kubereach.rules" . | fromYaml).runtimeVariables | toJson }} : []).map(name,
  JSONPatch{op: 'add', path: variables.at + '/env/-', value: {'name': name, 'value': ''}})
+ variables.mounts.map(m, JSONPatch{op: 'add', path: variables.at + '/volumeMounts/-', value: {
  'name': dyn(m.name), 'mountPath': dyn(m.mountPath), 'readOnly': dyn(true),
  'subPath': dyn(m.?subPath.orValue('')), 'subPathExpr': dyn(m.?subPathExpr.orValue(''))}})
+ [JSONPatch{op: 'add', path: variables.at + '/resources', value: variables.shared ? dyn({}) : dyn(variables.own)}]
{{- if not (regexMatch "--(client|service-account-dir)" (join " " .args)) }}
+ (size(variables.clients) > 0 ? [JSONPatch{op: 'add', path: variables.at + '/args/1', value: '--client=' + variables.clients[0]}] : [])
{{- end }}
{{- end -}}

{{/* CEL: the patches that give the gate the workload's amounts of the resources in `variables.borrowed`. */}}
{{- define "kubereach.borrowPatches" -}}
variables.shared || size(variables.borrowed) == 0 ? [] : ['requests', 'limits'].map(kind,
  JSONPatch{op: 'add', path: variables.at + '/resources/' + kind,
  value: {'cpu': 0, 'memory': 0}.transformMap(name, unused, name in variables.borrowed ? dyn(variables.workload.resources) : dyn(variables.own))
  .transformMap(name, source, kind in source && name in source[kind], source[kind][name])})
{{- end -}}

{{/* CEL: the limits below which kubereach is too slow or is killed. */}}
{{- define "kubereach.floors" -}}
{'cpu': '50m', 'memory': '48Mi'}
{{- end -}}
