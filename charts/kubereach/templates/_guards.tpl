{{/*
A LimitRange or ResourceQuota could refuse a pod for what the label added. A guard runs once for each object of one
such kind, which it takes as its argument. It fits kubereach's containers in, or removes them.
Quantities are whole thousandths.
*/}}
{{- define "kubereach.guard.variables" -}}
# The positions of the containers that the label added, the sidecar's first.
- name: added
  expression: >-
    ['kubereach', 'kubereach-wait'].map(name, variables.inits.map(c, string(c.name)).indexOf(name))
    .filter(at, at >= 0 && object.metadata.?annotations[?'kubereach/injection'].hasValue())
{{- include (printf "kubereach.guard.%s" .) . | nindent 0 }}
# For each ceiling, what each init container and the rest of the pod would take of it.
- name: uses
  expression: >-
    variables.ceilings.map(b, {
      'room': dyn(b.room - {{ include "kubereach.thousandths" "object.spec.?overhead[?b.name].orValue('0')" }}),
      'main': dyn(object.spec.containers.map(c, {{ include "kubereach.thousandths" "c.?resources[?b.kind][?b.name].orValue('0')" }}).sum()),
      'inits': dyn(variables.inits.transformList(at, c, at in variables.fitted && b.name in variables.fitted[at]
        ? int(variables.fitted[at][b.name][b.kind]) : {{ include "kubereach.thousandths" "c.?resources[?b.kind][?b.name].orValue('0')" }}))})
- name: removals
  expression: "[0, 1, 2].map(count, variables.added.transformList(nth, at, nth < count, at))"
# A sidecar runs beside all that follow it. A pod that has no room even without kubereach is not changed.
- name: enough
  expression: >-
    variables.removals.map(gone, variables.unfit.all(at, at in gone) && variables.uses.all(use,
      (variables.inits.transformList(at, c, at) + [size(variables.inits)]).all(step, step in gone || use.room >=
        (step < size(variables.inits) ? use.inits[step] : use.main)
        + ([0] + variables.inits.transformList(at, c, at < step && {{ include "kubereach.isSidecar" "c" }} && !(at in gone), int(use.inits[at]))).sum())
    )).indexOf(true)
- name: gone
  expression: "variables.enough > 0 ? variables.removals[variables.enough] : []"
{{- end -}}

{{- define "kubereach.guard.mutation" -}}
- patchType: JSONPatch
  jsonPatch:
    expression: >-
      {{- range $kind := list "requests" "limits" }}
      {{- range $name := list "cpu" "memory" }}
      {{- $amount := printf "variables.fitted[at].%s.%s" $name $kind }}
      variables.added.map(at, at in variables.fitted && '{{ $name }}' in variables.fitted[at], JSONPatch{op: 'add',
        path: '/spec/initContainers/' + string(at) + '/resources/{{ $kind }}/{{ $name }}',
        value: {{ $amount }} % 1048576000 == 0 ? string({{ $amount }} / 1048576000) + 'Mi' : string({{ $amount }}) + 'm'}) +
      {{- end }}
      {{- end }}
      variables.gone.map(at, JSONPatch{op: 'remove', path: '/spec/initContainers/' + string(at)})
      + (size(variables.gone) == 0 ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations/kubereach~1injection',
        value: 'no room for ' + variables.gone.map(at, string(variables.inits[at].name)).join(' or ') + ' under the {{ . }} ' + params.metadata.name}])
{{- end -}}

{{/* Each kind gives `ceilings` on the whole pod, the requests and limits `fitted` to it, and the containers that are `unfit`. */}}
{{- define "kubereach.guard.ResourceQuota" -}}
- name: ceilings
  expression: >-
    params.?status.?hard.orValue({}).transformList(key, hard, key.matches('^(requests[.]|limits[.]|(cpu|memory|ephemeral-storage)$)'), {
      'kind': dyn(key.startsWith('limits') ? 'limits' : 'requests'), 'name': dyn(key.substring(key.indexOf('.') + 1)),
      'room': dyn({{ include "kubereach.thousandths" "hard" }} - {{ include "kubereach.thousandths" "params.status.?used[?key].orValue('0')" }})})
- name: fitted
  expression: dyn({})
- name: exemptsBestEffort
  expression: "'NotBestEffort' in params.spec.?scopes.orValue([]) + params.spec.?scopeSelector.?matchExpressions.orValue([]).map(e, e.scopeName)"
# A quota demands requests or limits of every container. kubereach's may lack one that the workload has, if the chart
# was given resources. Or they would bring a BestEffort pod under a quota that exempted it.
- name: unfit
  expression: >-
    variables.added.filter(at, !variables.shared && (variables.ceilings.exists(b, b.name in ['cpu', 'memory']
    && (object.spec.containers.all(c, c.?resources[?b.kind][?b.name].hasValue())
    ? !variables.inits[at].?resources[?b.kind][?b.name].hasValue()
    : variables.inits[at].?resources.?requests.hasValue() && variables.exemptsBestEffort))
    || variables.exemptsBestEffort && variables.inits[at].?resources.?requests.hasValue() && ['pods', 'count/pods'].exists(key,
    {{ include "kubereach.thousandths" "params.?status.?used[?key].orValue('0')" }} >= {{ include "kubereach.thousandths" "params.?status.?hard[?key].orValue('1')" }})))
{{- end -}}

{{- define "kubereach.guard.LimitRange" -}}
- name: most
  expression: (params.spec.limits.map(l, l.type == 'Pod', dyn(l.?max.orValue({}))) + [dyn({})])[0]
- name: ceilings
  expression: >-
    {{- range $index, $kind := list "requests" "limits" }}
    {{ if $index }}+ {{ end }}variables.most.transformList(name, most, {'kind': dyn('{{ $kind }}'), 'name': dyn(name), 'room': dyn({{ include "kubereach.thousandths" "most" }})})
    {{- end }}
- name: bounds
  expression: >-
    {'cpu': 1, 'memory': 1000}.transformMap(name, unit, {
      'unit': unit,
      'least': ([0] + params.spec.limits.map(l, l.type == 'Container', {{ include "kubereach.thousandths" "l.?min[?name].orValue('0')" }})).max(),
      'most': params.spec.limits.map(l, {{ include "kubereach.thousandths" "l.type == 'Container' ? l.?max[?name].orValue('1P') : '1P'" }}).min(),
      'ratio': params.spec.limits.map(l, {{ include "kubereach.thousandths" "l.?maxLimitRequestRatio[?name].orValue('1M')" }}).min()})
# The limit moves within the bounds, and the request rises to the least that they allow.
- name: fitted
  expression: >-
    dyn(variables.added.transformMapEntry(nth, at, {at: variables.bounds.transformMap(name, b, variables.inits[at].?resources.?limits[?name].hasValue(),
      [[[{{ include "kubereach.thousandths" "variables.inits[at].resources.limits[name]" }}, b.least].max(), b.most].min()].map(limit, {'limits': limit, 'requests': [limit, [
        {{ include "kubereach.thousandths" "variables.inits[at].resources.?requests[?name].orValue('0')" }}, b.least, (limit / b.unit * 1000 + b.ratio - 1) / b.ratio * b.unit
      ].max()].min()})[0])}))
# In a pod with resources of its own, the range's defaults would apply to kubereach's containers, and could exceed them.
# A ratio with no default demands limits of a kind that they may lack.
- name: unfit
  expression: >-
    variables.added.filter(at, variables.bounds.exists(name, variables.bounds[name].most < {{ include "kubereach.thousandths" (printf "%s[name]" (include "kubereach.rules" . | fromYaml | dig "leastLimits" dict | toJson)) }})
    || variables.shared && params.spec.limits.exists(l, has(l.defaultRequest))
    || params.spec.limits.exists(l, l.type == 'Container' && l.?maxLimitRequestRatio.orValue({}).exists(name,
    !(name in variables.bounds) && !l.?default[?name].hasValue() && !variables.inits[at].?resources.?limits[?name].hasValue())))
{{- end -}}

{{/* CEL: a quantity, in thousandths. */}}
{{- define "kubereach.thousandths" -}}
int(quantity({{ . }}).asApproximateFloat() * 1000.0 + 0.5)
{{- end -}}
