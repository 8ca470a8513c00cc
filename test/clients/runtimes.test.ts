import { SERVICE_IP } from '../support/sealed.ts';

import assert from 'node:assert/strict';
import { copyFileSync } from 'node:fs';
import { test } from 'node:test';
import { startApiserver } from '../support/apiserver.ts';
import { chainWith } from '../support/chains.ts';
import { eventually, ROOT, start } from '../support/run.ts';
import { assertCause, assertHealthy } from '../support/scenario.ts';
import { connectProxy, splice, tcpServer } from '../support/servers.ts';

// `check --process` tells a process's runtime, and applies its client's rules. Each workload makes a request with the
// real client, prints the outcome, and stays alive to be read.

const server = await startApiserver();
const service = await tcpServer((socket) => splice(socket, server), 443, SERVICE_IP);
const PROXY = `http://127.0.0.1:${(await connectProxy(() => 403)).port}`;

const NODE = `import { KubeConfig, VersionApi } from '${ROOT}node_modules/@kubernetes/client-node/dist/index.js';
process.title = 'shop';
const config = new KubeConfig();
config.loadFromDefault();
console.log(await config.makeApiClient(VersionApi).getCode().then(() => 'ok', () => 'failed'));
setTimeout(() => {}, 600_000);`;

const PYTHON = `import time
from kubernetes import client, config
try:
    config.load_config()
    client.VersionApi().get_code()
    print("ok", flush=True)
except Exception:
    print("failed", flush=True)
time.sleep(600)`;

// kubectl proxy is a Go program that stays alive. Under another name, only its binary tells what it is.
const GO = `kubectl get --raw /version >&2 && said=ok || said=failed
cp "$(command -v kubectl)" operator
./operator proxy --port 0 | { read -r _; echo $said; }`;

const WORKLOADS = {
  node: [process.execPath, '--input-type=module', '-e', NODE],
  python: [`${process.env.TEST_TOOLS}/clients/bin/python`, '-c', PYTHON],
  go: ['sh', '-c', GO],
};

/** Runs a workload in a pod, and gives what its client found beside the report of a container that has nothing. */
async function observe(command, pod, args = []) {
  const workload = start(pod.enter(command), { env: pod.env, cwd: pod.home, detached: true });
  try {
    const [said] = await eventually(() => /^(ok|failed)$/m.exec(workload.result.stdout));
    const env = { KUBERNETES_SERVICE_HOST: undefined, KUBEREACH_SERVICE_ACCOUNT_DIR: undefined };
    const debug = (await server.pod({ env })).unmount();
    return {
      works: said === 'ok',
      ...(await debug.check(['--process', String(workload.child.pid), ...args])),
    };
  } finally {
    process.kill(-workload.child.pid, 'SIGKILL');
  }
}

const CLIENTS = { node: 'javascript', python: 'python', go: 'in-cluster' };

function assertAgrees(report, runtime, cause) {
  assert.equal(report.works, !cause, 'what the real client did');
  assert.equal(report.client, CLIENTS[runtime]);
  if (cause) assertCause(report, cause, /./);
  else assert.equal(report.cause, null);
}

for (const [title, env, causes] of [
  [
    'HTTPS_PROXY',
    { HTTPS_PROXY: PROXY },
    { go: 'proxy-not-bypassed', python: 'proxy-not-bypassed/configured' },
  ],
  [
    'a NO_PROXY that this version of the Python client ignores',
    { HTTPS_PROXY: PROXY, NO_PROXY: SERVICE_IP },
    { python: 'proxy-not-bypassed/configured' },
  ],
]) {
  for (const [runtime, command] of Object.entries(WORKLOADS)) {
    test(`${runtime}, with ${title}`, async () =>
      assertAgrees(
        await observe(command, await server.pod({ server: service, env })),
        runtime,
        causes[runtime],
      ));
  }
}

for (const [oddity, causes] of [
  ['only the intermediate in the bundle', { node: 'ca-mismatch/no-root' }],
  ['leaf: no key identifiers', { python: 'ca-not-strict' }],
  ['a CA reissued with another encoding of its name', { go: 'ca-mismatch/unfit' }],
]) {
  test(`each runtime, with ${oddity}`, async () => {
    const chain = chainWith(oddity);
    await server.presenting(chain, async () => {
      for (const [runtime, command] of Object.entries(WORKLOADS))
        assertAgrees(await observe(command, await server.pod({ ca: chain.ca })), runtime, causes[runtime]);
    });
  });
}

test('a Node process that has turned verification off works with the wrong CA', async () => {
  const pod = await server.pod({ ca: chainWith().ca, env: { NODE_TLS_REJECT_UNAUTHORIZED: '0' } });
  const report = await observe(WORKLOADS.node, pod);
  assertAgrees(report, 'node', undefined);
  assertHealthy(report, ['verification-off']);
});

test('--client overrides the runtime', async () => {
  const pod = await server.pod({ server: service, env: { HTTPS_PROXY: PROXY } });
  assertCause(await observe(WORKLOADS.node, pod, ['--client=client-go']), 'proxy-not-bypassed', /403/);
});

// No JVM is among the tools, so a copy of sh stands in for its launcher.
test('a Java process may have either of two clients', async () => {
  const pod = await server.pod({ server: service, env: { HTTPS_PROXY: PROXY } });
  copyFileSync('/bin/sh', `${pod.home}/java`);
  const report = await observe(['./java', '-c', 'echo ok; sleep 600; :'], pod);
  assertHealthy(report, ['client-diverges']);
  assert.deepEqual([report.client, report.warnings[0].facts.name], ['java', 'fabric8']);
});
