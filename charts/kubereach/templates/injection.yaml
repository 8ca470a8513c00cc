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
{{- $modes := list "true" "init" "sidecar" "both" }}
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
        + object.spec.containers.filter(c, !c.name.matches('^(istio|linkerd|kuma|consul|envoy)-')) + object.spec.containers)[0]
    - name: inits
      expression: object.spec.?initContainers.orValue([])
    - name: env
      expression: >-
        variables.workload.?env.orValue([]).filter(e, !e.name.matches({{ include "kubereach.unmirroredVariables" . | squote }}))
    - name: paths
      expression: >-
        variables.env.filter(e, e.name.matches({{ include "kubereach.pathVariables" . | squote }}))
        .map(e, string(e.?value.orValue(''))).join(':').split(':')
    - name: mounts
      expression: >-
        variables.workload.?volumeMounts.orValue([]).filter(m, m.mountPath.matches({{ include "kubereach.wellKnownMounts" . | squote }})
        || variables.paths.exists(p, (p + '/').startsWith(m.mountPath.endsWith('/') ? m.mountPath : m.mountPath + '/')))
    # After a mesh's containers, and after any that write what is mirrored.
    - name: position
      expression: >-
        variables.inits.map(c, c.name.matches('^(istio|linkerd|kuma|consul|envoy)-') || c.?volumeMounts.orValue([]).exists(m,
        !m.?readOnly.orValue(false) && variables.mounts.exists(ours, ours.name == m.name))).lastIndexOf(true) + 1
    - name: at
      expression: "'/spec/initContainers/' + string(variables.position)"
    - name: gate
      expression: variables.mode in ['true', 'init', 'both']
    - name: sidecar
      expression: >-
        variables.mode in ['sidecar', 'both'] && !object.spec.?hostNetwork.orValue(false)
        && !(variables.inits + object.spec.containers).exists(c, c.?ports.orValue([]).exists(p, p.containerPort == {{ $values.port }}))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # Both go in at one position, so the gate, added last, ends up first.
        expression: >-
          (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}])
          + (variables.sidecar ? [JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (last $containers) }}}]
            + {{- include "kubereach.mirrorPatches" . | nindent 12 }} : [])
          + (variables.gate ? [JSONPatch{op: 'add', path: variables.at, value: {{ include "kubereach.cel" (first $containers) }}}]
            + {{- include "kubereach.mirrorPatches" . | nindent 12 }}
            + ({{- include "kubereach.borrowPatches" . | nindent 12 }}) : [])
---
# The policy above cannot see a namespace's LimitRange, which could refuse its containers' resources.
# This one runs only where there is one, and gives them that LimitRange's own defaults.
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}-limits
  labels: {{- include "kubereach.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
    - name: ranges
      expression: >-
        params.spec.limits.filter(l, l.type == 'Container' && has(l.defaultRequest)
        && (has(l.min) || has(l.max) || has(l.maxLimitRequestRatio)))
    - name: ours
      expression: >-
        ['kubereach', 'kubereach-wait'].map(name, object.spec.?initContainers.orValue([]).map(c, string(c.name)).indexOf(name))
        .filter(index, index >= 0 && size(variables.ranges) > 0)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.ours.map(index, JSONPatch{op: 'add', path: '/spec/initContainers/' + string(index) + '/resources',
          value: {'requests': dyn(variables.ranges[0].defaultRequest), 'limits': dyn(variables.ranges[0].?default.orValue({}))}})
{{- /* Selectors cannot say "or", so each policy has two bindings. Unlabelled pods reach neither. */}}
{{- $labelled := dict "matchExpressions" (list (dict "key" "kubereach/inject" "operator" "In" "values" $modes)) }}
{{- $unlabelled := dict "matchExpressions" (list (dict "key" "kubereach/inject" "operator" "DoesNotExist")) }}
{{- range $policy := list $name (printf "%s-limits" $name) }}
{{- range $by, $match := dict "pod" (dict "objectSelector" $labelled) "namespace" (dict "namespaceSelector" $labelled "objectSelector" $unlabelled) }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}-by-{{ $by }}
  labels: {{- include "kubereach.labels" $ | nindent 4 }}
spec:
  policyName: {{ $policy }}
  matchResources: {{ toJson $match }}
  {{- if ne $policy $name }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
