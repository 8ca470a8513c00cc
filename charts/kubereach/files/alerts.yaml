# Prometheus rules. They expect the target labels namespace, pod and node, as the chart's PodMonitor sets them.
# Each failure alerts at one level only: the cluster, else its node, else its namespace.
groups:
  - name: kubereach
    rules:
      # Causes that lie in a pod's own configuration say nothing about its node or the cluster.
      - record: instance:kubereach_path_up
        expr: |
          kubereach_up unless on (job, instance)
            kubereach_failure_info{cause=~"service-env-.*|process-.*|token-(not-mounted|unreadable|empty|malformed|wrong-audience)|ca-(missing|invalid)|client-.*|credential-.*|proxy-not-bypassed|anonymous|permission-denied|resource-unknown"}
      - record: node:kubereach_down
        expr: 1 - max by (node) (instance:kubereach_path_up)
      - record: cluster:kubereach_down
        expr: avg(node:kubereach_down) > bool 0.5
      # The failures that neither the cluster nor a node accounts for.
      - record: instance:kubereach_own_failure
        expr: |
          kubereach_failure_info unless on (job, instance) (
            instance:kubereach_path_up and on (node) node:kubereach_down == 1
            or instance:kubereach_path_up and on () cluster:kubereach_down == 1
          )
      - record: namespace:kubereach_down
        expr: group by (namespace) (instance:kubereach_own_failure) or 0 * group by (namespace) (kubereach_up)

      # `for` would start again whenever the cause changed, so these rules time the outage itself. A page takes
      # the commonest cause so far, and keeps it for as long as it fires.
      - alert: KubereachClusterDown
        expr: |
          (
            group by (cause) (ALERTS{alertname="KubereachClusterDown"})
            or on () topk(1, sum by (cause) (sum_over_time(kubereach_failure_info[5m]) and on (job, instance) instance:kubereach_path_up == 0))
          )
          and on () (min_over_time(cluster:kubereach_down[2m]) == 1 and cluster:kubereach_down offset 2m == 1)
        labels:
          severity: critical
        annotations:
          summary: "Pods on most nodes cannot use the apiserver: {{ $labels.cause }}"
          description: "Run `kubereach explain {{ $labels.cause }}`, or read /diagnose on a failing pod."
          runbook_url: "docs/causes.md#{{ $labels.cause }}"

      - alert: KubereachNodeDown
        expr: |
          (
            group by (node, cause) (ALERTS{alertname="KubereachNodeDown"})
            or on (node) topk by (node) (1, sum by (node, cause) (sum_over_time(kubereach_failure_info[5m]) and on (job, instance) instance:kubereach_path_up == 0))
          )
          and on (node) (min_over_time(node:kubereach_down[3m]) == 1 and node:kubereach_down offset 3m == 1 and node:kubereach_down == 1)
          unless on () max_over_time(cluster:kubereach_down[3m]) == 1
        labels:
          severity: critical
        annotations:
          summary: "Pods on {{ $labels.node }} cannot use the apiserver: {{ $labels.cause }}"
          description: "Run `kubereach explain {{ $labels.cause }}`, or read /diagnose on a pod of that node."
          runbook_url: "docs/causes.md#{{ $labels.cause }}"

      - alert: KubereachWorkloadDown
        expr: |
          count by (namespace, cause) (max_over_time(instance:kubereach_own_failure[4m]) and on (job, instance) instance:kubereach_own_failure)
          and on (namespace) (min_over_time(namespace:kubereach_down[4m]) == 1 and namespace:kubereach_down offset 4m == 1)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} pods in {{ $labels.namespace }} cannot use the apiserver: {{ $labels.cause }}"
          description: "Run `kubectl exec POD -n {{ $labels.namespace }} -c kubereach -- kubereach check` for the evidence and the fix."
          runbook_url: "docs/causes.md#{{ $labels.cause }}"

      - alert: KubereachTroubleAhead
        expr: |
          count by (warning) (max_over_time(kubereach_warning_info{warning=~"certificate-expiring|token-rotation-stalled|clock-skew|intermittent-failures"}[5m]))
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} pods warn of {{ $labels.warning }}"
          description: "Run `kubereach explain {{ $labels.warning }}`."
          runbook_url: "docs/causes.md#{{ $labels.warning }}"
