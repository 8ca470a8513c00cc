{{/* What the label adds to a pod, and where: the variables and the mutation of a policy. */}}
{{- define "kubereach.inject.variables" -}}
{{- $values := .Values.injection -}}
{{- $given := concat ($values.args | default list) ($values.waitArgs | default list) ($values.serveArgs | default list) | join " " -}}
{{- $context := dict "values" $values "given" $given "rules" (include "kubereach.rules" . | fromYaml) -}}
{{- range list "who" "options" "files" "client" "mounts" "env" "where" "resources" }}
{{ include (printf "kubereach.inject.%s" .) $context }}
{{- end }}
{{- end -}}

{{/* Does this pod need the API, and which container would use it? By now, admission has mounted its token. */}}
{{- define "kubereach.inject.who" -}}
{{- $mesh := toJson .rules.meshContainers -}}
- name: annotations
  expression: object.metadata.?annotations.orValue({})
- name: windows
  expression: >-
    object.spec.?os.?name.orValue('') == 'windows'
    || object.spec.?nodeSelector.orValue({}).exists(key, value, key.endsWith('kubernetes.io/os') && value == 'windows')
    || object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])
    .exists(term, term.?matchExpressions.orValue([]).exists(e, e.operator == 'In' && e.key.endsWith('kubernetes.io/os') && 'windows' in e.values))
- name: applies
  expression: >-
    !(variables.inits + object.spec.containers).exists(c, c.name in ['kubereach', 'kubereach-wait'])
    && !variables.annotations[?'kubereach/injection'].orValue('').startsWith('no room')
    && !('kubernetes.io/config.mirror' in variables.annotations)
    && !variables.windows
- name: mode
  expression: >-
    object.metadata.?labels[?'kubereach/inject'].orValue(namespaceObject.metadata.?labels[?'kubereach/inject'].orValue(''))
- name: optedIn
  expression: >-
    object.metadata.?labels[?'kubereach/inject'].hasValue()
    || {{ toJson .rules.optInAnnotations }}.exists(name, variables.annotations[?name].orValue('') != '')
- name: main
  expression: >-
    (object.spec.containers.filter(c, c.name == variables.annotations[?'kubectl.kubernetes.io/default-container'].orValue(''))
    + object.spec.containers.filter(c, !c.name.matches({{ $mesh }})) + object.spec.containers)[0]
- name: volumes
  expression: object.spec.?volumes.orValue([])
- name: tokenVolumes
  expression: >-
    variables.volumes.filter(v, has(v.secret) || has(v.csi)
    || v.?projected.?sources.orValue([]).exists(s, has(s.serviceAccountToken) || has(s.secret))).map(v, v.name)
- name: withToken
  expression: >-
    (object.spec.containers + variables.inits).filter(c, c.?volumeMounts.orValue([])
    .exists(m, m.mountPath.matches({{ toJson .rules.tokenMounts }}) && m.name in variables.tokenVolumes)).map(c, c.name)
- name: users
  expression: >-
    ([variables.main] + (object.spec.containers + variables.inits).filter(c, !c.name.matches({{ $mesh }}))).filter(c,
    c.name in variables.withToken
    || {{ include "kubereach.commandLine" "c" }}.matches({{ toJson .rules.kubeconfigFlag }})
    || c.?env.orValue([]).exists(e, e.name in {{ keys .rules.clientByVariable | sortAlpha | toJson }} && (has(e.value) || has(e.valueFrom)))
    || c.?volumeMounts.orValue([]).exists(m, m.mountPath.matches({{ toJson .rules.homeKubeconfig }})))
- name: workload
  expression: (variables.users + [variables.main])[0]
- name: tokenless
  expression: "!(variables.workload.name in variables.withToken)"
{{- end -}}

{{/* Which containers the pod gets, why it gets no more, and where they go. */}}
{{- define "kubereach.inject.where" -}}
{{- $optIn := "To opt in, add kubereach/inject to the pod template\\'s labels." -}}
- name: excluded
  expression: >-
    variables.optedIn ? ''
    : size(variables.users) == 0 ? 'excluded: it has no token and no kubeconfig, so it seems not to use the API. {{ $optIn }}'
    : !variables.credentials.exists(path, variables.open.exists(m, {{ include "kubereach.within" "path" }}))
    ? 'excluded: its credentials are in no volume that kubereach could read. {{ $optIn }}'
    : ''
- name: relayed
  expression: >-
    !variables.hostNetwork
    && variables.env.exists(e, e.name in {{ toJson .rules.hopVariables }} && e.?value.orValue('').matches({{ toJson .rules.loopbackHop }}))
- name: nativeProxy
  expression: variables.inits.exists(c, c.name.matches({{ toJson .rules.meshProxies }}))
# The kubelet starts no container whose env file is missing, even where the reference is optional.
- name: volumesRead
  expression: >-
    variables.mounts.map(m, !(m.name in variables.apiVolumes), string(m.name))
    + variables.env.map(e, string(e.?valueFrom.?fileKeyRef.?volumeName.orValue('')))
# After any init container that gives it a network, or writes a file that it reads.
- name: position
  expression: >-
    variables.inits.map(c, variables.nativeProxy && c.name.matches({{ toJson .rules.meshContainers }})
    || variables.relayed && {{ include "kubereach.isSidecar" "c" }}
    || c.?volumeMounts.orValue([]).exists(m,
    !m.?readOnly.orValue(false) && m.name in variables.volumesRead)).lastIndexOf(true) + 1
- name: at
  expression: "'/spec/initContainers/' + string(variables.position)"
# Every pod is given the NoExecute form of the toleration.
- name: buildsNetwork
  expression: >-
    variables.hostNetwork && (object.spec.?priorityClassName.orValue('') == 'system-node-critical'
    || object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') == 'node.kubernetes.io/not-ready' && t.?effect.orValue('') != 'NoExecute')
    || variables.volumes.exists(v, v.?hostPath.?path.orValue('').startsWith('/etc/kubernetes')))
# In a Job, each restart counts against backoffLimit.
- name: cannotRestart
  expression: >-
    object.spec.?restartPolicy.orValue('') == 'Never' || object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Job')
- name: noInit
  expression: >-
    variables.mode == 'sidecar' ? ''
    : !variables.optedIn && object.spec.?serviceAccountName.orValue('default') == 'default'
    ? 'no init container: it runs as the ServiceAccount default, so it seems not to need the API. {{ $optIn }}'
    : !variables.optedIn && variables.buildsNetwork
    ? 'no init container: it may set up the cluster\'s network, which kubereach would wait for. {{ $optIn }}'
    : variables.relayed && size(object.spec.containers) > 1 && !variables.inits.exists(c, {{ include "kubereach.isSidecar" "c" }})
    ? 'no init container: its proxy is one of its containers, which starts only after the init containers. Make that one a native sidecar.'
    : !variables.nativeProxy && variables.inits.exists(at, c, c.name.matches({{ toJson .rules.meshContainers }}) && (at < variables.position || !c.name.endsWith('-init')))
    ? 'no init container: the mesh would leave it without a network. Make the proxy a native sidecar.'
    : ''
- name: noSidecar
  expression: >-
    !(variables.mode in ['sidecar', 'both']) ? ''
    : variables.hostNetwork ? 'no sidecar: on the host\'s network, its port could clash with another pod\'s.'
    : (variables.inits + object.spec.containers).exists(c, c.?ports.orValue([]).exists(p, p.containerPort == {{ .values.port }}))
    ? 'no sidecar: the pod already uses port {{ .values.port }}.'
    : ''
- name: init
  expression: variables.excluded + variables.noInit == '' && variables.mode != 'sidecar'
- name: sidecar
  expression: variables.excluded + variables.noSidecar == '' && variables.mode in ['sidecar', 'both']
- name: note
  expression: >-
    variables.excluded != '' ? variables.excluded
    : [variables.init || variables.sidecar ? 'by label' : 'excluded', variables.noInit, variables.noSidecar].filter(part, part != '').join('; ')
{{- end -}}

{{/* The requests and limits of kubereach's two containers. By now, admission has given each container the requests that its limits imply. */}}
{{- define "kubereach.inject.resources" -}}
{{- $given := include "kubereach.injection.resources" .values | fromJson -}}
{{- if $given }}
- name: sidecarResources
  expression: {{ include "kubereach.cel" $given | quote }}
- name: initResources
  expression: variables.sidecarResources
{{- else }}
- name: guaranteed
  expression: >-
    (variables.inits + object.spec.containers).all(c, ['cpu', 'memory'].all(name,
    c.?resources.?limits[?name].hasValue() && quantity(c.resources.limits[name]) == quantity(c.resources.requests[name])))
- name: sidecarResources
  expression: >-
    variables.guaranteed ? {{ include "kubereach.cel" .rules.guaranteedResources }} : {{ include "kubereach.cel" .rules.resources }}
# The init container copies the container that may use the most CPU. That costs no quota, and keeps the QoS class.
- name: resources
  expression: ([variables.workload] + object.spec.containers).map(c, dyn(c.?resources.orValue({})))
- name: cpuLimits
  expression: variables.resources.map(own, {{ include "kubereach.thousandths" "own.?limits.?cpu.orValue('0')" }})
# A limit of zero is no limit.
- name: largest
  expression: "variables.resources[variables.cpuLimits.indexOf(0 in variables.cpuLimits ? 0 : variables.cpuLimits.max())]"
- name: raised
  expression: >-
    {{ toJson .rules.leastLimits }}.transformMap(name, least, variables.largest.?limits[?name].orValue('0') != '0'
    && quantity(variables.largest.limits[name]).isLessThan(quantity(least)), least)
# A request that equals a raised limit rises with it, so that a Guaranteed pod stays so.
- name: initResources
  expression: >-
    variables.largest.transformMap(kind, quantities, kind != 'claims', quantities.transformMap(name, amount, name in ['cpu', 'memory'],
    name in variables.raised && quantity(amount) == quantity(variables.largest.limits[name]) ? variables.raised[name] : amount))
{{- end }}
{{- end -}}

{{- define "kubereach.inject.mutation" -}}
{{- /* The named template gives the containers for a workload with nothing to mirror, and patches add the rest. */ -}}
{{- $settings := merge (dict "image" (include "kubereach.image" .) "mode" "both" "workload" (dict "name" "any")) .Values.injection -}}
{{- $containers := include "kubereach.containers" $settings | fromYamlArray -}}
- patchType: JSONPatch
  jsonPatch:
    # Both go in at one position, so the init container, added last, ends up first.
    expression: >-
      !variables.applies ? [] :
      (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
      + [JSONPatch{op: 'add', path: '/metadata/annotations/kubereach~1injection', value: variables.note}]
      + (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}])
      + (variables.sidecar ? {{- include "kubereach.containerPatches" (last $containers) | nindent 8 }} : [])
      + (variables.init ? {{- include "kubereach.containerPatches" (first $containers) | nindent 8 }} : [])
      + variables.inherited.map(value, variables.init || variables.sidecar,
        JSONPatch{op: 'add', path: '/metadata/annotations/kubereach~1fail-open', value: value})
{{- end -}}

{{/* CEL: the command line of the container of that name, as one text. */}}
{{- define "kubereach.commandLine" -}}
({{ . }}.?command.orValue([]) + {{ . }}.?args.orValue([])).map(word, string(word)).join(' ')
{{- end -}}
