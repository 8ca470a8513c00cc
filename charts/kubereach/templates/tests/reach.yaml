{{- if .Values.image }}
{{- $args := ternary (list "--require=get endpointslices kubernetes -n default") list (and .Values.daemonSet.enabled .Values.rbac.endpoints) }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "kubereach.name" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
    # Helm does not uninstall hooks, so the pod goes as soon as it ends. If it failed, its log is printed first.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-failed
spec:
  restartPolicy: Never
  {{- if .Values.daemonSet.enabled }}
  serviceAccountName: {{ include "kubereach.name" . }}
  {{- end }}
  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  nodeSelector: {kubernetes.io/os: linux}
  containers: {{- include "kubereach.containers" (dict "image" .Values.image "args" $args "waitArgs" (list "--timeout=60s")) | trim | nindent 4 }}
{{- end }}
