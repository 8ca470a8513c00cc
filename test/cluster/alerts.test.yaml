rule_files: [../../charts/kubereach/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy cluster is silent
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="sys"}', values: 1x20 }
      - { series: 'kubereach_up{job="k", instance="b", node="n2", namespace="sys"}', values: 1x20 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples: []
  - name: a cluster-wide outage is one page, with the commonest cause
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="sys"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="sys", cause="connection-refused"}',
          values: _x5 1x15,
        }
      - { series: 'kubereach_up{job="k", instance="b", node="n2", namespace="sys"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="b", node="n2", namespace="sys", cause="connection-refused"}',
          values: _x5 1x15,
        }
      - { series: 'kubereach_up{job="k", instance="c", node="n3", namespace="sys"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="c", node="n3", namespace="sys", cause="connection-timeout"}',
          values: _x5 1x15,
        }
      - { series: 'kubereach_up{job="k", instance="d", node="n1", namespace="shop"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="d", node="n1", namespace="shop", cause="connection-refused"}',
          values: _x5 1x15,
        }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {
              labels: 'ALERTS{alertstate="firing", alertname="KubereachClusterDown", severity="critical", cause="connection-refused"}',
              value: 1,
            }
  - name: one bad node shows as that node
    interval: 1m
    input_series:
      - {
          series: 'kubereach_up{job="k", instance="a", pod="a", node="n1", namespace="sys"}',
          values: 1x4 0x15,
        }
      - {
          series: 'kubereach_failure_info{job="k", instance="a", pod="a", node="n1", namespace="sys", cause="connection-timeout"}',
          values: _x5 1x15,
        }
      - {
          series: 'kubereach_up{job="k", instance="b", pod="b", node="n1", namespace="shop"}',
          values: 1x4 0x15,
        }
      - {
          series: 'kubereach_failure_info{job="k", instance="b", pod="b", node="n1", namespace="shop", cause="connection-timeout"}',
          values: _x5 1x15,
        }
      - { series: 'kubereach_up{job="k", instance="c", pod="c", node="n2", namespace="sys"}', values: 1x20 }
      - { series: 'kubereach_up{job="k", instance="d", pod="d", node="n3", namespace="sys"}', values: 1x20 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {
              labels: 'ALERTS{alertstate="firing", alertname="KubereachNodeDown", severity="critical", node="n1", cause="connection-timeout"}',
              value: 1,
            }
    alert_rule_test:
      - alertname: KubereachNodeDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, node: n1, cause: connection-timeout }
            exp_annotations:
              summary: "Pods on n1 cannot use the apiserver: connection-timeout"
              description: >-
                Run `kubectl exec a -n sys -c kubereach -- kubereach diagnose` for the evidence and the fix.
                If that cannot reach the node, run `crictl exec $(crictl ps -q --name '^kubereach$'
                --label io.kubernetes.pod.name=a --label io.kubernetes.pod.namespace=sys) kubereach diagnose`
                as root on it. `kubereach explain connection-timeout` needs no cluster.
  - name: a policy that blocks one namespace is that namespace's
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="sys"}', values: 1x20 }
      - { series: 'kubereach_up{job="k", instance="b", node="n1", namespace="shop"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="b", node="n1", namespace="shop", cause="connection-timeout"}',
          values: _x5 1x15,
        }
      - { series: 'kubereach_up{job="k", instance="c", node="n1", namespace="shop"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="c", node="n1", namespace="shop", cause="connection-timeout"}',
          values: _x5 1x15,
        }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {
              labels: 'ALERTS{alertstate="firing", alertname="KubereachWorkloadDown", severity="warning", namespace="shop", cause="connection-timeout"}',
              value: 1,
            }
  - name: a pod's own fault is not its node's, even when it is alone there
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="shop"}', values: 1x4 0x15 }
      - {
          series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="shop", cause="permission-denied"}',
          values: _x5 1x15,
        }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 15m
        exp_samples:
          - {
              labels: 'ALERTS{alertstate="firing", alertname="KubereachWorkloadDown", severity="warning", namespace="shop", cause="permission-denied"}',
              value: 1,
            }
  - name: a certificate that every pod sees expiring is one warning
    interval: 1m
    input_series:
      - { series: 'kubereach_warning_info{instance="a", warning="certificate-expiring"}', values: 1x30 }
      - { series: 'kubereach_warning_info{instance="b", warning="certificate-expiring"}', values: 1x30 }
      - { series: 'kubereach_warning_info{instance="b", warning="proxy-in-use"}', values: 1x30 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 25m
        exp_samples:
          - {
              labels: 'ALERTS{alertstate="firing", alertname="KubereachTroubleAhead", severity="warning", warning="certificate-expiring"}',
              value: 1,
            }
  - name: a cluster whose cause keeps changing is one unbroken page
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="sys"}', values: 1x4 0x25 }
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="sys", cause="connection-refused"}'
        values: _x5 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="sys", cause="connection-timeout"}'
        values: _x7 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[870s])
        eval_time: 27m
        exp_samples:
          - labels: '{alertstate="firing", alertname="KubereachClusterDown", severity="critical", cause="connection-refused"}'
            value: 15
  - name: so is a node
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="sys"}', values: 1x4 0x25 }
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="sys", cause="connection-refused"}'
        values: _x5 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="sys", cause="connection-timeout"}'
        values: _x7 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _
      - { series: 'kubereach_up{job="k", instance="b", node="n2", namespace="sys"}', values: 1x30 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[870s])
        eval_time: 27m
        exp_samples:
          - labels: '{alertstate="firing", alertname="KubereachNodeDown", severity="critical", node="n1", cause="connection-refused"}'
            value: 15
  - name: and a workload warns of both causes throughout
    interval: 1m
    input_series:
      - { series: 'kubereach_up{job="k", instance="a", node="n1", namespace="shop"}', values: 1x4 0x25 }
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="shop", cause="connection-refused"}'
        values: _x5 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale 1 1 stale
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="shop", cause="connection-timeout"}'
        values: _x7 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _
      - { series: 'kubereach_up{job="k", instance="b", node="n1", namespace="sys"}', values: 1x30 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[870s])
        eval_time: 27m
        exp_samples:
          - labels: '{alertstate="firing", alertname="KubereachWorkloadDown", severity="warning", namespace="shop", cause="connection-refused"}'
            value: 15
          - labels: '{alertstate="firing", alertname="KubereachWorkloadDown", severity="warning", namespace="shop", cause="connection-timeout"}'
            value: 15
  - name: a blip is silent, and an outage's page ends with it
    interval: 1m
    input_series:
      - {
          series: 'kubereach_up{job="k", instance="a", node="n1", namespace="sys"}',
          values: 1x4 0 1x4 0x5 1x9,
        }
      - series: 'kubereach_failure_info{job="k", instance="a", node="n1", namespace="sys", cause="tls-reset"}'
        values: _x5 1 stale _x4 1x5 stale
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 25m
        exp_samples:
          - labels: '{alertstate="firing", alertname="KubereachClusterDown", severity="critical", cause="tls-reset"}'
            value: 4
