{{- if .Values.injection.enabled }}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $version = . }}{{ end }}
{{- end }}
{{- if not $version }}
{{- fail "injection.enabled needs MutatingAdmissionPolicy, and this cluster offers neither v1 (1.36 and later) nor v1beta1 (1.34 and 1.35, with --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true). Use `kubereach inject` instead. With `helm template`, add --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy." }}
{{- end }}
{{- $values := .Values.injection }}
{{- $containers := include "kubereach.containers" (merge (dict "image" .Values.image "mode" "both") $values) | fromYamlArray }}
{{- $name := printf "%s-%s" (include "kubereach.name" .) .Release.Namespace }}
{{- $rules := include "kubereach.rules" . | fromYaml }}
{{- $mesh := toJson $rules.meshContainers }}
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "kubereach.labels" . | nindent 4 }}
spec:
  # A pod without kubereach is better than no pod.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: not-yet-injected
      expression: "!(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.name in ['kubereach', 'kubereach-wait'])"
    - name: linux
      expression: object.spec.?os.?name.orValue(object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('linux')) == 'linux'
    - name: not-a-static-pod
      expression: "!object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()"
  variables:
    - name: mode
      expression: >-
        object.metadata.?labels[?'kubereach/inject'].orValue(namespaceObject.metadata.?labels[?'kubereach/inject'].orValue(''))
    - name: workload
      expression: >-
        (object.spec.containers.filter(c, c.name == object.metadata.?annotations[?'kubectl.kubernetes.io/default-container'].orValue(''))
        + object.spec.containers.filter(c, !c.name.matches({{ $mesh }})) + object.spec.containers)[0]
    - name: inits
      expression: object.spec.?initContainers.orValue([])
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
        variables.workload.?volumeMounts.orValue([]).filter(m, m.mountPath.matches({{ toJson $rules.wellKnownMounts }})
        || variables.paths.exists(p, (p + '/').startsWith(m.mountPath.endsWith('/') ? m.mountPath : m.mountPath + '/'))
        || variables.kubeconfig && object.spec.volumes.exists(v, v.name == m.name && (has(v.secret) || has(v.configMap) || has(v.projected))))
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
    # A relay among the ordinary containers would never start behind a gate.
    - name: gate
      expression: >-
        variables.mode in ['true', 'init', 'both']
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
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # Both go in at one position, so the gate, added last, ends up first.
        expression: >-
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}])
          + (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
          + [JSONPatch{op: 'add', path: '/metadata/annotations/kubereach~1injection', value: 'by label'}]
          + (variables.sidecar ? [JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (last $containers) }}}]
            + {{- include "kubereach.mirrorPatches" (last $containers) | nindent 12 }} : [])
          + (variables.gate ? [JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (first $containers) }}}]
            + {{- include "kubereach.mirrorPatches" (first $containers) | nindent 12 }}
            + ({{- include "kubereach.borrowPatches" . | nindent 12 }}) : [])
{{ include "kubereach.bindings" (dict "root" . "version" $version "policy" $name) }}
{{- range $suffix, $kind := dict "limits" "LimitRange" "quota" "ResourceQuota" }}
{{- $policy := dict "root" $ "version" $version "policy" (printf "%s-%s" $name $suffix) "kind" $kind }}
{{ include "kubereach.guard" $policy }}
{{ include "kubereach.bindings" $policy }}
{{- end }}
{{- end }}
