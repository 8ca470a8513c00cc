{{/* CEL: the patches that make the container at `variables.at` stand where the workload stands. */}}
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
+ (has(variables.workload.envFrom) ? {{ include "kubereach.runtimeVariables" . | splitList " " | toJson }} : []).map(name,
  JSONPatch{op: 'add', path: variables.at + '/env/-', value: {'name': name, 'value': ''}})
+ variables.mounts.map(m, JSONPatch{op: 'add', path: variables.at + '/volumeMounts/-', value: {
  'name': dyn(m.name), 'mountPath': dyn(m.mountPath), 'readOnly': dyn(true),
  'subPath': dyn(m.?subPath.orValue('')), 'subPathExpr': dyn(m.?subPathExpr.orValue(''))}})
+ (has(object.spec.resources) ? [JSONPatch{op: 'remove', path: variables.at + '/resources'}] : [])
{{- end -}}

{{/*
CEL: the workload's own cpu and memory cost an init container no quota, and keep the pod's QoS class. So the gate borrows them wherever they are enough.
*/}}
{{- define "kubereach.borrowPatches" -}}
!has(object.spec.resources) && variables.workload.?resources.?limits.?memory.hasValue()
&& !quantity(variables.workload.resources.limits.memory).isLessThan(quantity('48Mi'))
? ['requests', 'limits'].map(kind, JSONPatch{op: 'add', path: variables.at + '/resources/' + kind,
  value: variables.workload.resources[kind].transformMap(name, amount, name in ['cpu', 'memory'], amount)})
: []
{{- end -}}
