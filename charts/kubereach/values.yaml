# Only for an umbrella chart's `condition`. The chart itself does not read it.
enabled: true

# The image that you built and pushed. The DaemonSet and injection need one.
image: ""
# For the DaemonSet and the test. A labelled pod pulls with its own secrets.
imagePullSecrets: []

daemonSet:
  # One pod on every node, which checks the pod network's path to the apiserver.
  enabled: true
  # Options for `kubereach serve`, such as --interval=1m.
  args: []
  port: 9740
  # Empty means the sidecar's defaults.
  resources: {}
  nodeSelector:
    kubernetes.io/os: linux
  # Fargate and virtual-kubelet nodes cannot run a DaemonSet's pod, and it would stay Pending there.
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}
              - {key: type, operator: NotIn, values: [virtual-kubelet]}
  # By default, every taint: an unhealthy node is the one to watch.
  tolerations:
    - operator: Exists
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

# The DaemonSet needs no permissions. Each of these adds one.
rbac:
  # Read the `kubernetes` EndpointSlice, to tell broken routing from a broken apiserver.
  endpoints: false
  # Post an Event on the DaemonSet's pod when its state changes.
  events: false

# These two need the Prometheus Operator. kube-prometheus-stack silently ignores monitors and rules that lack its
# `release` label, so give both `labels: {release: NAME}`, with the name of that stack's Helm release.
podMonitor:
  enabled: false
  # Also scrape kubereach sidecars, in every namespace.
  sidecars: true
  interval: 30s
  # What your Prometheus selects PodMonitors by, such as {release: kube-prometheus-stack}.
  labels: {}
# KubereachGateBlocked also needs kube-state-metrics.
alerts:
  enabled: false
  # The full URL of a copy of docs/causes.md. If it is set, each alert links to its cause there.
  runbookUrl: ""
  # What your Prometheus selects rules by, such as {release: kube-prometheus-stack}.
  labels: {}

dashboard:
  # A ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"

injection:
  # Add kubereach to pods that carry the label kubereach/inject, or whose namespace does. The label's
  # value is init, sidecar or both (true means init); on a pod, any other value opts out. A namespace's
  # label skips pods that have no token and no kubeconfig, and gives no init container to pods that run as the
  # ServiceAccount default. Needs MutatingAdmissionPolicy.
  enabled: false
  # Options for both containers, then for each. A pod's own annotation kubereach/require, kubereach/try,
  # kubereach/client or kubereach/fail-open replaces that option. Give --fail-open in args, so that both get it.
  args: []
  waitArgs: []
  serveArgs: []
  # The sidecar's port. A pod that already uses it, or uses hostNetwork, gets no sidecar.
  port: 9740
  # Make the pod unready while the sidecar fails.
  gateReadiness: false
  # Requests and limits of cpu, memory and ephemeral-storage. Empty means defaults that keep each pod's QoS class.
  resources: {}
