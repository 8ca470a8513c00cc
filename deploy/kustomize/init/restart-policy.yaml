# Generated from src/tools/inject by `npm run generate`.
- op: add
  path: /spec/initContainers/0/env/0
  value:
    name: KUBEREACH_RESTART_POLICY
- op: copy
  from: /spec/restartPolicy
  path: /spec/initContainers/0/env/0/value
