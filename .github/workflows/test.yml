# All of .ci/run but the cluster tests, which need Debian and have run only on cgroup v1.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # The oldest Node that package.json names. The tests fetch Node 24 themselves.
      - uses: actions/setup-node@v5
        with:
          node-version: "20.19"
          cache: npm
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Allow the user namespaces that the tests' pods run in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: npm run lint
      - run: npm run lint:workflows
      - run: npm run types
      - run: npm test
      - run: npm run test:clients
