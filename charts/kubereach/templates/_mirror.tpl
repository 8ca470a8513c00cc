{{/* A policy's variables: the pod's own options. A pod with no fail-open annotation takes its namespace's. */}}
{{- define "kubereach.inject.options" -}}
- name: inherited
  expression: >-
    [namespaceObject.metadata.?annotations[?'kubereach/fail-open'].orValue(namespaceObject.metadata.?labels[?'kubereach/fail-open'].orValue(''))]
    .filter(value, value.lowerAscii() in ['true', 'false'] && variables.annotations[?'kubereach/fail-open'].orValue('') == '')
- name: failOpen
  expression: (variables.inherited + [variables.annotations[?'kubereach/fail-open'].orValue('')])[0].lowerAscii()
- name: livenessProbe
  expression: {{ include "kubereach.cel" (toJson .rules.sidecar.livenessProbe | replace ":9740" (printf ":%d" (int .values.port)) | fromJson) | quote }}
- name: annotated
  expression: >-
    {{ toJson .rules.podOptions }}.filter(flag, variables.annotations[?flag.replace('--', 'kubereach/')].orValue('') != '')
    + variables.inherited.map(value, '--fail-open')
{{- end -}}

{{/* What kubereach's containers could copy from `variables.workload`, and which of its files they could read. */}}
{{- define "kubereach.inject.files" -}}
- name: uid
  expression: variables.workload.?securityContext.?runAsUser.orValue(object.spec.?securityContext.?runAsUser.orValue(-1))
- name: allEnv
  expression: variables.workload.?env.orValue([]).filter(e, !e.name.matches({{ toJson .rules.neverMirrored }}))
- name: allMounts
  expression: >-
    variables.workload.?volumeMounts.orValue([])
    .filter(m, !{{ toJson .rules.kubereachFiles }}.exists(own, {{ include "kubereach.within" "own" }}))
    .filter(m, !m.mountPath.matches({{ toJson .rules.tokenMounts }})
    || !variables.workload.volumeMounts.exists(other, other.mountPath == '/var' + m.mountPath))
# The modes of the volumes that the kubelet fills from the API, and that no container can write.
- name: apiVolumes
  expression: >-
    variables.volumes.transformMapEntry(nth, v, has(v.secret) || has(v.configMap) || has(v.projected),
    {string(v.name): int(v.?secret.?defaultMode.or(v.?configMap.?defaultMode).or(v.?projected.?defaultMode).orValue(4))})
# Volumes that the workload itself fills, and so only after the init containers.
- name: unfilled
  expression: >-
    variables.volumes.filter(v, has(v.emptyDir)
    && !variables.inits.exists(c, c.?volumeMounts.orValue([]).exists(m, m.name == v.name))).map(v, v.name)
# Volumes that may be for the user of the workload's image alone, which cannot be seen.
- name: private
  expression: >-
    variables.volumes.filter(v, variables.uid < 0 && (has(v.hostPath)
    || variables.apiVolumes[?v.name].orValue(4) % 8 < 4 && !object.spec.?securityContext.?fsGroup.hasValue())).map(v, v.name)
- name: open
  expression: variables.allMounts.filter(m, !(m.name in variables.unfilled + variables.private))
{{- end -}}

{{/* A flag leaves no doubt that the program uses its kubeconfig. A variable or ~/.kube counts only where there is no token. */}}
{{- define "kubereach.inject.client" -}}
- name: flagged
  expression: >-
    {{ include "kubereach.commandLine" "variables.workload" }}.findAll({{ toJson .rules.kubeconfigFlag }})
    .map(flag, flag.split('-kubeconfig', 2)[1].find({{ toJson .rules.flagPath }}))
- name: readable
  expression: >-
    variables.flagged.filter(path, variables.open.exists(m, {{ include "kubereach.within" "path" }}))
- name: byVariable
  expression: variables.allEnv.filter(e, e.name in {{ toJson .rules.clientByVariable }} && (has(e.value) || has(e.valueFrom)))
- name: homes
  expression: >-
    variables.allMounts.filter(m, m.mountPath.matches({{ toJson .rules.homeKubeconfig }}))
    .map(m, m.mountPath.split('/.kube')[0] + '/.kube/config')
- name: client
  expression: >-
    variables.annotations[?'kubereach/client'].orValue('') in {{ toJson .rules.inClusterNames }} ? []
    : size(variables.readable) > 0 ? ['--client=kubectl', '--', '--kubeconfig=' + variables.readable[size(variables.readable) - 1]]
    : !variables.tokenless ? []
    : size(variables.byVariable) > 0 ? ['--client=' + {{ toJson .rules.clientByVariable }}[variables.byVariable[0].name]]
    : size(variables.homes) > 0 ? ['--client=kubectl', '--', '--kubeconfig=' + variables.homes[0]]
    : []
- name: anyClient
  expression: size(variables.client) > 0 || '--client' in variables.annotated || {{ regexMatch "--(client|service-account-dir)" .given }}
# Where that client's credentials are. A path that is not spelt out may be in any mount.
- name: credentials
  expression: >-
    size(variables.readable) > 0 ? variables.readable
    : !variables.tokenless ? [{{ toJson .rules.tokenPlace }}, {{ trimPrefix "/var" .rules.tokenPlace | toJson }}].map(place, place + '/token')
    : size(variables.byVariable) == 0 ? variables.homes
    : variables.byVariable[0].?value.orValue('$(').contains('$(') ? variables.open.map(m, string(m.mountPath))
    : variables.byVariable[0].value.split(':')
{{- end -}}

{{/* The mounts that affect API access. A kubeconfig can name files in any volume of credentials or settings. */}}
{{- define "kubereach.inject.mounts" -}}
- name: paths
  expression: >-
    variables.flagged + variables.allEnv.filter(e, e.name.matches({{ toJson .rules.pathVariables }}))
    .map(e, string(e.?value.orValue(''))).join(':').split(':')
- name: readsKubeconfig
  expression: variables.anyClient && size(variables.flagged) + size(variables.byVariable) + size(variables.homes) > 0
- name: mounts
  expression: >-
    variables.allMounts.filter(m, m.mountPath.matches({{ toJson .rules.wellKnownMounts }})
    || variables.paths.exists(path, {{ include "kubereach.within" "path" }})
    || variables.readsKubeconfig && (m.name in variables.apiVolumes || m.mountPath.matches({{ toJson .rules.nodeCertificates }})))
# The runtime cannot make a mount point in a read-only volume, and then the container never starts.
- name: writable
  expression: >-
    variables.mounts.filter(m, !m.?readOnly.orValue(false) && !(m.name in variables.apiVolumes) && variables.mounts.exists(inner,
    inner.mountPath != m.mountPath && {{ include "kubereach.within" "inner.mountPath" }})).map(m, m.mountPath)
{{- end -}}

{{/* The variables that affect API access, and those that they refer to. CEL cannot loop, so references go three deep. */}}
{{- define "kubereach.inject.env" -}}
{{- $rules := .rules -}}
{{- range $depth := until 4 }}
- name: text{{ $depth }}
  expression: >-
    {{- if eq $depth 0 }}
    ([{{ toJson $.given }}] + variables.client + variables.mounts.map(m, string(m.?subPathExpr.orValue('')))).join(' ')
    {{- else }}
    variables.text0 + variables.env{{ sub $depth 1 }}.map(e, string(e.?value.orValue(''))).join(' ')
    {{- end }}
- name: env{{ if lt $depth 3 }}{{ $depth }}{{ end }}
  expression: variables.allEnv.filter(e, e.name.matches({{ toJson $rules.apiVariables }}) || variables.text{{ $depth }}.contains('$(' + e.name + ')'))
{{- end }}
# From a single Secret in envFrom, only the keys that matter are taken, so that kubereach does not get the others.
- name: secrets
  expression: variables.workload.?envFrom.orValue([]).filter(source, has(source.secretRef))
- name: askedByName
  expression: >-
    variables.secrets.filter(source, size(variables.secrets) == 1 && !has(source.prefix) && !variables.text3.contains('$(')
    && !variables.anyClient)
- name: envFrom
  expression: variables.workload.?envFrom.orValue([]).filter(source, !has(source.secretRef) || size(variables.askedByName) == 0)
# Names that kubereach's own variables must not take. envFrom may hold one of its settings, which an empty variable would override.
- name: taken
  expression: >-
    variables.env.map(e, string(e.name)) + {{ toJson $rules.podOptions }}
    .filter(flag, size(variables.envFrom) > 0 && !(flag in variables.annotated))
    .map(flag, flag.replace('--', 'kubereach_').replace('-', '_').upperAscii())
{{- end -}}

{{/* CEL: whether the path of that name lies in the mount `m`. */}}
{{- define "kubereach.within" -}}
({{ . }} + '/').startsWith(m.mountPath.endsWith('/') ? m.mountPath : m.mountPath + '/')
{{- end -}}
