{{/* What the label adds to a pod, and where: the variables and the mutation of a policy. */}}
{{- define "kubereach.inject.variables" -}}
{{- $values := .Values.injection -}}
{{- $rules := include "kubereach.rules" . | fromYaml -}}
{{- $mesh := toJson $rules.meshContainers -}}
- name: wanted
  expression: >-
    !(variables.inits + object.spec.containers).exists(c, c.name in ['kubereach', 'kubereach-wait'])
    && !object.metadata.?annotations[?'kubereach/injection'].orValue('').startsWith('no room')
    && !object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
    && object.spec.?os.?name.orValue(object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('linux')) == 'linux'
- name: mode
  expression: >-
    object.metadata.?labels[?'kubereach/inject'].orValue(namespaceObject.metadata.?labels[?'kubereach/inject'].orValue(''))
- name: workload
  expression: >-
    (object.spec.containers.filter(c, c.name == object.metadata.?annotations[?'kubectl.kubernetes.io/default-container'].orValue(''))
    + object.spec.containers.filter(c, !c.name.matches({{ $mesh }})) + object.spec.containers)[0]
- name: env
  expression: >-
    variables.workload.?env.orValue([]).filter(e, !e.name.matches({{ toJson $rules.unmirroredVariables }}))
- name: paths
  expression: >-
    variables.env.filter(e, e.name.matches({{ toJson $rules.pathVariables }}))
    .map(e, string(e.?value.orValue(''))).join(':').split(':')
- name: kubeconfig
  expression: variables.env.exists(e, e.name.matches({{ toJson $rules.kubeconfigVariables }}))
# A kubeconfig can name files in any volume of credentials or settings.
- name: mounts
  expression: >-
    variables.workload.?volumeMounts.orValue([])
    .filter(m, !{{ toJson $rules.ourFiles }}.exists(ours, (ours + '/').startsWith(m.mountPath.endsWith('/') ? m.mountPath : m.mountPath + '/')))
    .filter(m, m.mountPath.matches({{ toJson $rules.wellKnownMounts }})
    || variables.paths.exists(p, (p + '/').startsWith(m.mountPath.endsWith('/') ? m.mountPath : m.mountPath + '/'))
    || variables.kubeconfig && object.spec.volumes.exists(v, v.name == m.name && (has(v.secret) || has(v.configMap) || has(v.projected))))
- name: tokenless
  expression: >-
    !object.spec.?automountServiceAccountToken.orValue(true)
    && !variables.workload.?volumeMounts.orValue([]).exists(m, m.mountPath.matches({{ toJson $rules.tokenMounts }}))
- name: clients
  expression: >-
    {{ keys $rules.clientByVariable | sortAlpha | toJson }}.filter(name, variables.tokenless && variables.env.exists(e, e.name == name))
    .map(name, {{ toJson $rules.clientByVariable }}[name])
- name: relayed
  expression: >-
    !object.spec.?hostNetwork.orValue(false)
    && variables.env.exists(e, e.name in {{ toJson $rules.hopVariables }} && e.?value.orValue('').matches({{ toJson $rules.loopbackHop }}))
# After what gives it a network, or writes what is mirrored.
- name: position
  expression: >-
    variables.inits.map(c, c.name.matches({{ $mesh }}) || variables.relayed && has(c.restartPolicy)
    || c.?volumeMounts.orValue([]).exists(m,
    !m.?readOnly.orValue(false) && variables.mounts.exists(ours, ours.name == m.name))).lastIndexOf(true) + 1
- name: at
  expression: "'/spec/initContainers/' + string(variables.position)"
# A relay among the ordinary containers would never start behind a gate, and a kubeconfig named by a flag is not mirrored.
- name: gate
  expression: >-
    variables.mode in ['true', 'init', 'both']
    && !(variables.tokenless && (variables.workload.?command.orValue([]) + variables.workload.?args.orValue([])).exists(a, a.matches(r'(^|\W)-kubeconfig')))
    && !(variables.relayed && size(object.spec.containers) > 1 && !variables.inits.exists(c, has(c.restartPolicy)))
- name: sidecar
  expression: >-
    variables.mode in ['sidecar', 'both'] && !object.spec.?hostNetwork.orValue(false)
    && !(variables.inits + object.spec.containers).exists(c, c.?ports.orValue([]).exists(p, p.containerPort == {{ $values.port }}))
{{- if $values.resources }}
- name: own
  expression: {{ include "kubereach.cel" $values.resources | quote }}
- name: borrowed
  expression: "[]"
{{- else }}
- name: own
  expression: >-
    (variables.inits + object.spec.containers).all(c, ['cpu', 'memory'].all(name,
    c.?resources.?limits[?name].hasValue() && quantity(c.resources.limits[name]).compareTo(quantity(c.resources.requests[name])) == 0))
    ? {{ include "kubereach.cel" $rules.guaranteedResources }}
    : {{ include "kubereach.cel" $rules.resources }}
# The workload's own amounts cost an init container no quota, so the gate takes those that are enough.
- name: borrowed
  expression: >-
    ['cpu', 'memory'].filter(name, variables.workload.?resources.?requests[?name].hasValue()
    && !quantity(variables.workload.resources.?limits[?name].orValue('1T')).isLessThan(quantity({{ include "kubereach.floors" . }}[name])))
{{- end }}
{{- end -}}

{{- define "kubereach.inject.mutation" -}}
{{- $containers := include "kubereach.containers" (merge (dict "image" .Values.image "mode" "both") .Values.injection) | fromYamlArray -}}
- patchType: JSONPatch
  jsonPatch:
    # Both go in at one position, so the gate, added last, ends up first.
    expression: >-
      !variables.wanted ? [] :
      (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}])
      + (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
      + [JSONPatch{op: 'add', path: '/metadata/annotations/kubereach~1injection', value: 'by label'}]
      + (variables.sidecar ? [JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (last $containers) }}}]
        + {{- include "kubereach.mirrorPatches" (last $containers) | nindent 8 }} : [])
      + (variables.gate ? [JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (first $containers) }}}]
        + {{- include "kubereach.mirrorPatches" (first $containers) | nindent 8 }}
        + ({{- include "kubereach.borrowPatches" . | nindent 8 }}) : [])
{{- end -}}
