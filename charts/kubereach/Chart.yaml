apiVersion: v2
name: kubereach
description: Watches every node's path to the apiserver, and adds kubereach to labelled pods.
type: application
version: 0.3.0
appVersion: 0.3.0
dependencies:
  - name: kubereach-container
    version: 0.3.0
