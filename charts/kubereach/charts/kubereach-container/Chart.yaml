apiVersion: v2
name: kubereach-container
description: The named template that adds kubereach to another chart's pods.
type: library
version: 0.3.0
