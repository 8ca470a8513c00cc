# Generated from src/tools/inject by `npm run generate`.
# "kubereach" is a placeholder. Set your own image in your kustomization:
#   images: [{name: kubereach, newName: registry.example/kubereach}]
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: pod.yaml
    target:
      kind: Pod
      labelSelector: "kubereach/inject!=false"
  - path: template.yaml
    target:
      group: apps
      kind: "Deployment|StatefulSet|DaemonSet|ReplicaSet"
      labelSelector: "kubereach/inject!=false"
  - path: job.yaml
    target:
      group: batch
      kind: Job
      labelSelector: "kubereach/inject!=false"
  - path: cronjob.yaml
    target:
      group: batch
      kind: CronJob
      labelSelector: "kubereach/inject!=false"
  - path: restart-policy.yaml
    target:
      kind: Pod
      labelSelector: "kubereach/inject!=false"
