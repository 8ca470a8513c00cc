# Prometheus rules. They expect the target labels namespace, pod and node, as the chart's PodMonitor sets them.
#
# A failure alerts at one level only: the cluster, else its node, else its namespace. Each level times its
# own outage, and is suppressed only by a wider one that has lasted. So a brief failure does not page, and
# does not delay or end another page.
#
# The chart adds a runbook_url to the alerts if its value alerts.runbookUrl is set.
#
# To make an alert sooner or later, change its `for`, or the durations under its comment "Starts".
# A rule reads the results of those above it, so keep them in this order and in one group.
groups:
  - name: kubereach
    rules:
      # ---- What each pod reports ----

      # A missed scrape is not a recovery, so the pod's last reading is used for a short while.
      - record: instance:kubereach_up
        expr: kubereach_up or (last_over_time(kubereach_up[90s]) and on (job, instance) up == 0)
      - record: instance:kubereach_failure
        expr: |
          kubereach_failure_info
          or (last_over_time(kubereach_failure_info[90s]) and on (job, instance) up == 0)

      # A failed run stops before it finds most warnings, so they are kept through a brief failure.
      # The warnings of a pod that keeps failing are dropped, because its cause alerts instead.
      - record: instance:kubereach_warning
        expr: |
          (
            max_over_time(kubereach_warning_info[1m])
            or (max_over_time(kubereach_warning_info[3m]) and on (job, instance) instance:kubereach_failure)
          )
          unless on (job, instance) max_over_time(kubereach_up[3m]) == 0

      # ---- The kinds of code. `npm run generate` writes these four lists from the catalogue of causes. ----

      # Causes in a pod's own configuration or ServiceAccount, which say nothing about its node or the cluster.
      - record: instance:kubereach_workload_failure
        expr: |
          instance:kubereach_failure{cause=~"account-missing|admission-refused|anonymous"}
          or instance:kubereach_failure{cause=~"api-errors-logged|binding-broken|ca-added"}
          or instance:kubereach_failure{cause=~"ca-invalid|ca-missing|ca-replaced"}
          or instance:kubereach_failure{cause=~"client-config-invalid|client-diverges|client-fault"}
          or instance:kubereach_failure{cause=~"client-localhost-fallback|connection-stalled|credential-plugin-failed"}
          or instance:kubereach_failure{cause=~"credential-plugin-not-run|gate-not-running|idle-unverified"}
          or instance:kubereach_failure{cause=~"namespace-unusable|not-checked|out-of-descriptors"}
          or instance:kubereach_failure{cause=~"permission-denied|pod-not-running|port-not-listening"}
          or instance:kubereach_failure{cause=~"process-in-other-network|process-not-found|process-unreadable"}
          or instance:kubereach_failure{cause=~"proxy-ignored|proxy-in-use|proxy-not-bypassed"}
          or instance:kubereach_failure{cause=~"quota-exhausted|resource-unknown|rights-lost"}
          or instance:kubereach_failure{cause=~"rights-unverified|service-env-invalid|service-env-missing"}
          or instance:kubereach_failure{cause=~"settings-invalid|some-clients-fail|token-cached"}
          or instance:kubereach_failure{cause=~"token-copied|token-empty|token-malformed"}
          or instance:kubereach_failure{cause=~"token-not-mounted|token-unreadable|token-wrong-audience"}
          or instance:kubereach_failure{cause=~"verification-off|watch-expired|webhook-failed"}
          or instance:kubereach_failure{cause=~"websocket-denied"}
      # Warnings which mean that the workload may be failing now.
      - record: instance:kubereach_harm_now
        expr: |
          instance:kubereach_warning{warning=~"apiserver-error|apiserver-slow|ca-replaced"}
          or instance:kubereach_warning{warning=~"connection-stalled|large-reply-stalled|quota-exhausted"}
          or instance:kubereach_warning{warning=~"response-timeout|rights-lost|some-clients-fail"}
          or instance:kubereach_warning{warning=~"throttled|webhook-failed"}
      # Those among them that one fault can give to unrelated workloads.
      - record: instance:kubereach_shared_harm
        expr: |
          instance:kubereach_warning{warning=~"apiserver-error|apiserver-slow|large-reply-stalled"}
          or instance:kubereach_warning{warning=~"response-timeout|throttled|webhook-failed"}
      # Warnings of a failure to come.
      - record: instance:kubereach_harm_ahead
        expr: |
          kubereach_warning_info{warning=~"certificate-expiring|clock-skew|intermittent-failures"}
          or kubereach_warning_info{warning=~"settings-invalid|token-rotation-stalled"}

      # ---- Failures ----

      # The path is all that lies between a pod and a working apiserver.
      - record: instance:kubereach_path_up
        expr: instance:kubereach_up unless on (job, instance) instance:kubereach_workload_failure
      - record: instance:kubereach_path_failure
        expr: instance:kubereach_failure unless instance:kubereach_workload_failure

      # Each of these three is 1 while its level is down, and 0 otherwise.
      - record: cluster:kubereach_down
        expr: avg(1 - max by (node) (instance:kubereach_path_up)) > bool 0.5 or vector(0)
      - record: node:kubereach_down
        expr: 1 - max by (node) (instance:kubereach_path_up) or 0 * group by (node) (instance:kubereach_up)
      - record: namespace:kubereach_down
        expr: group by (namespace) (instance:kubereach_failure) or 0 * group by (namespace) (instance:kubereach_up)

      # The failures that are not explained by an outage of the cluster or of a node.
      - record: instance:kubereach_own_failure
        expr: |
          instance:kubereach_failure
          unless (instance:kubereach_path_failure and on (node) node:kubereach_down == 1)
          unless (instance:kubereach_path_failure and on () cluster:kubereach_down == 1)
      # The same, kept while a brief wider failure hides the cause, or the pod has one good run.
      - record: instance:kubereach_recent_own_failure
        expr: |
          max_over_time(instance:kubereach_own_failure[3m])
          and on (job, instance) max_over_time(instance:kubereach_failure[1m])

      # ---- Warnings ----

      # A dead webhook is a cause rather than a warning for a pod that has both --try and --require.
      - record: instance:kubereach_dead_webhook
        expr: |
          label_replace(instance:kubereach_recent_own_failure{cause="webhook-failed"}, "warning", "$1", "cause", "(.*)")
      - record: warning:kubereach_namespaces
        expr: |
          count by (warning) (group by (warning, namespace) (instance:kubereach_harm_now or instance:kubereach_dead_webhook))
      - record: warning:kubereach_in_most_namespaces
        expr: warning:kubereach_namespaces > scalar(count(namespace:kubereach_down)) / 2

      # ---- Pods that cannot report ----

      # Whether each target answers its scrape. It counts if its job's name contains kubereach, or if it has served
      # kubereach's metrics. A pod is left out if kube-state-metrics knows that it has not started or has ended.
      - record: instance:kubereach_answers
        expr: |
          (
            up{job=~".*kubereach.*"}
            or (up and on (job, instance) (kubereach_up or instance:kubereach_answers))
          )
          unless (up == 0 and on (namespace, pod) kube_pod_status_phase{phase=~"Pending|Succeeded|Failed"} == 1)
          unless (up == 0 and on (namespace, pod) kube_pod_deletion_timestamp)
      - record: node:kubereach_silent
        expr: 1 - max by (node) (instance:kubereach_answers)

      # From kube-state-metrics: the init container is running, has failed, or cannot start, in a pod that is still alive.
      - record: pod:kubereach_at_gate
        expr: |
          group by (namespace, pod, uid) (
            kube_pod_init_container_status_running{container="kubereach-wait"} == 1
            or kube_pod_init_container_status_terminated_reason{container="kubereach-wait", reason!="Completed"} == 1
            or kube_pod_init_container_status_waiting_reason{container="kubereach-wait", reason!="PodInitializing"} == 1
          )
          unless on (namespace, pod) kube_pod_status_phase{phase=~"Succeeded|Failed"} == 1
          unless on (namespace, pod) kube_pod_deletion_timestamp
      # Each pod is timed by itself, because a busy namespace may always have some pod that is waiting.
      - record: pod:kubereach_held
        expr: |
          # Starts after 5 minutes.
          pod:kubereach_at_gate and max_over_time(pod:kubereach_at_gate[1m] offset 5m)
          # Suppressed during its node's page, and for the kubelet's longest back-off after it.
          unless on (namespace, pod) (kube_pod_info and on (node) max_over_time(ALERTS{alertname="KubereachNodeDown"}[6m]))

      # ---- Alerts ----
      # `for` would start again whenever the cause changed, so the first three time the outage itself.

      - alert: KubereachClusterDown
        expr: |
          # Continues, with the cause that it began with, for as long as the outage does.
          (
            group by (cause) (ALERTS{alertname="KubereachClusterDown"})
            and on () max_over_time(cluster:kubereach_down[45s]) == 1
          )
          # Starts after 2 minutes, with the commonest cause.
          or on () (
            topk(1, sum by (cause) (sum_over_time(instance:kubereach_path_failure[2m])))
            and on () min_over_time(cluster:kubereach_down[2m]) == 1
            and on () cluster:kubereach_down offset 2m == 1
          )
        labels:
          severity: critical
        annotations:
          summary: "Pods on most nodes cannot use the apiserver: {{ $labels.cause }}"
          description: >-
            {{ with query "instance:kubereach_path_failure" }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`
            for the evidence and the fix. If kubectl fails too, run
            `crictl exec $(crictl ps -q --name '^kubereach$' --label io.kubernetes.pod.name={{ .Labels.pod }} --label io.kubernetes.pod.namespace={{ .Labels.namespace }}) kubereach diagnose`
            as root on {{ .Labels.node }}. {{ end }}{{ end }}`kubereach explain {{ $labels.cause }}` needs no cluster.

      - alert: KubereachNodeDown
        expr: |
          (
            # Continues, with the cause that it began with, for as long as the outage does.
            (
              group by (node, cause) (ALERTS{alertname="KubereachNodeDown"})
              and on (node) max_over_time(node:kubereach_down[45s]) == 1
            )
            # Starts after 3 minutes, with the commonest cause.
            or on (node) (
              topk by (node) (1, sum by (node, cause) (sum_over_time(instance:kubereach_path_failure[3m])))
              and on (node) min_over_time(node:kubereach_down[3m]) == 1
              and on (node) node:kubereach_down offset 3m == 1
              and on (node) node:kubereach_down == 1
            )
          )
          # Suppressed during the cluster's page, and while the node recovers after it.
          unless on () max_over_time(ALERTS{alertname="KubereachClusterDown"}[3m])
        labels:
          severity: critical
        annotations:
          summary: "Pods on {{ $labels.node }} cannot use the apiserver: {{ $labels.cause }}"
          description: >-
            {{ with printf "instance:kubereach_path_failure{node=%q}" $labels.node | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`
            for the evidence and the fix. If that cannot reach the node, run
            `crictl exec $(crictl ps -q --name '^kubereach$' --label io.kubernetes.pod.name={{ .Labels.pod }} --label io.kubernetes.pod.namespace={{ .Labels.namespace }}) kubereach diagnose`
            as root on it. {{ end }}{{ end }}`kubereach explain {{ $labels.cause }}` needs no cluster.

      - alert: KubereachClusterDegraded
        expr: |
          (
            # Any warning is the cluster's when most namespaces have it, and at least three.
            warning:kubereach_in_most_namespaces >= 3
            # A shared one needs only three namespaces, or two where those are most.
            or (
              (warning:kubereach_namespaces >= 3 or warning:kubereach_in_most_namespaces >= 2)
              and on (warning) (instance:kubereach_shared_harm or instance:kubereach_dead_webhook)
            )
          )
          unless on () ALERTS{alertname="KubereachClusterDown"}
        # Keep this shorter than the waits of the next two alerts, which this one suppresses.
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: "Workloads in {{ $value }} namespaces may be failing: {{ $labels.warning }}"
          description: >-
            {{ with printf "instance:kubereach_harm_now{warning=%q} or instance:kubereach_dead_webhook{warning=%[1]q}" $labels.warning | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`
            for the evidence and the fix.{{ end }}{{ end }}

      - alert: KubereachWorkloadDown
        expr: |
          count by (namespace, cause) (instance:kubereach_recent_own_failure)
          and on (namespace, cause) (
            # Continues for as long as the cause does.
            ALERTS{alertname="KubereachWorkloadDown"}
            # Starts after 5 minutes of failure, with each cause that was seen for over 2 minutes (4 samples) in all.
            or (
              count_over_time(group by (namespace, cause) (instance:kubereach_own_failure)[10m:30s]) > 4
              and on (namespace, cause) instance:kubereach_own_failure
              and on (namespace) avg_over_time(namespace:kubereach_down[5m]) >= 0.8
              and on (namespace) namespace:kubereach_down offset 5m == 1
            )
          )
          unless on (cause) (
            instance:kubereach_dead_webhook
            and on (warning) ALERTS{alertname="KubereachClusterDegraded", alertstate="firing"}
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} {{ if eq $value 1.0 }}pod{{ else }}pods{{ end }} in {{ $labels.namespace }} cannot use the apiserver: {{ $labels.cause }}"
          description: >-
            {{ with printf "instance:kubereach_recent_own_failure{namespace=%q, cause=%q}" $labels.namespace $labels.cause | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`
            for the evidence and the fix.{{ end }}{{ end }}

      - alert: KubereachWorkloadDegraded
        expr: |
          count by (namespace, warning) (instance:kubereach_harm_now)
          unless on (warning) ALERTS{alertname="KubereachClusterDegraded", alertstate="firing"}
          unless on () ALERTS{alertname="KubereachClusterDown"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} {{ if eq $value 1.0 }}pod{{ else }}pods{{ end }} in {{ $labels.namespace }} may be failing: {{ $labels.warning }}"
          description: >-
            {{ with printf "instance:kubereach_harm_now{namespace=%q, warning=%q}" $labels.namespace $labels.warning | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`
            for the evidence and the fix.{{ end }}{{ end }}

      - alert: KubereachTroubleAhead
        expr: count by (warning) (max_over_time(instance:kubereach_harm_ahead[5m]))
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} {{ if eq $value 1.0 }}pod warns{{ else }}pods warn{{ end }} of {{ $labels.warning }}"
          description: >-
            {{ with printf "last_over_time(instance:kubereach_harm_ahead{warning=%q}[5m])" $labels.warning | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`
            for the evidence and the fix.{{ end }}{{ end }}

      - alert: KubereachAgentMissing
        expr: |
          # A node where no kubereach container answers.
          node:kubereach_silent == 1
          # Elsewhere, a namespace with a sidecar that does not answer although its pod is known to be running.
          or count by (namespace) (
            instance:kubereach_answers == 0
            and on (namespace, pod) last_over_time(kube_pod_status_phase{phase="Running"}[2m]) == 1
            unless on (node) min_over_time(node:kubereach_silent[3m]) == 1
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Prometheus cannot scrape {{ if $labels.node }}kubereach on {{ $labels.node }}{{ else }}some kubereach sidecars in {{ $labels.namespace }}{{ end }}
          description: >-
            {{ $where := printf "namespace=%q" $labels.namespace }}{{ if $labels.node }}{{ $where = printf "node=%q" $labels.node }}{{ end -}}
            The pod network may be down, a NetworkPolicy may block Prometheus, or kubereach may be crashing.
            {{ with printf "instance:kubereach_answers{%s} == 0" $where | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach -- kubereach diagnose`,
            which does not need the pod network.{{ end }}{{ end }}

      - alert: KubereachGateBlocked
        expr: |
          count by (namespace) (max_over_time(pod:kubereach_held[1m]))
          # Suppressed during the cluster's page, and for the kubelet's longest back-off after it.
          unless on () max_over_time(ALERTS{alertname="KubereachClusterDown"}[6m])
        labels:
          severity: warning
        annotations:
          summary: "kubereach's init container holds {{ $value }} {{ if eq $value 1.0 }}pod{{ else }}pods{{ end }} in {{ $labels.namespace }}"
          description: >-
            {{ with printf "max_over_time(pod:kubereach_held{namespace=%q}[1m])" $labels.namespace | query }}{{ with sortByLabel "pod" . | first }}Run
            `kubereach inspect pod/{{ .Labels.pod }} -n {{ .Labels.namespace }}` for the cause and the fix. Without kubereach,
            `kubectl describe pod {{ .Labels.pod }} -n {{ .Labels.namespace }}` shows the init container's last message.
            To start the pod anyway, run `kubectl exec {{ .Labels.pod }} -n {{ .Labels.namespace }} -c kubereach-wait -- kubereach release`.{{ end }}{{ end }}
