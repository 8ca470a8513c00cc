# Helm 4 takes a post-renderer only as a plugin.
#   helm plugin install deploy/helm-post-renderer
#   helm install NAME CHART --post-renderer kubereach --post-renderer-args --image=IMAGE
apiVersion: v1
type: postrenderer/v1
name: kubereach
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: kubereach
      args: [inject]
