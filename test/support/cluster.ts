import assert from 'node:assert/strict';
import { readFileSync, realpathSync } from 'node:fs';
import { after } from 'node:test';
import { runInject } from './inject.ts';
import { inspect as inspectWith } from './manifests.ts';
import { eventually, output, ROOT, run } from './run.ts';

// For tests that run inside test/cluster/lab. The kubeconfig is the lab's own, never an ambient one.
export const LAB = process.env.LAB ?? assert.fail('run these tests with `npm run test:cluster`');
export const ADMIN = { KUBECONFIG: `${LAB}/super-admin.conf` };
export const BUSYBOX = 'lab.test/busybox:1';

export const kubectl = (args, input = '') => output(['kubectl', ...args], { env: ADMIN, input });
export const helm = (...args) => output(['helm', ...args], { env: ADMIN, cwd: ROOT });
export const shell = (script) => run(['bash', '-ec', script], { env: ADMIN });

/** What a `kubectl debug` command's container printed. kubectl may attach too late to show it, so this reads its log. */
export async function debugOutput(script, podName, namespaceName) {
  const { stdout, stderr } = await shell(script);
  const [name] = /debugger-\w+/.exec(stdout + stderr) ?? assert.fail(stdout + stderr);
  const ended = `jsonpath={.status.ephemeralContainerStatuses[?(@.name=="${name}")].state.terminated.exitCode}`;
  await eventually(() => kubectl(['get', 'pod', podName, '-n', namespaceName, '-o', ended]));
  return kubectl(['logs', podName, '-n', namespaceName, '-c', name]);
}

/** A manifest of deploy/, with its images replaced by those that the node has. */
export const example = (path) =>
  readFileSync(`${ROOT}deploy/${path}`, 'utf8')
    .replace(/busybox:[\d.]+/, BUSYBOX)
    .replace('registry.example/', '');

export async function inject(manifest, ...args) {
  const { code, stdout, stderr } = await runInject(args, { input: JSON.stringify(manifest) });
  assert.equal(code, 0, stderr);
  return stdout;
}

export const inspect = (...args) => inspectWith(args, { env: ADMIN });

/** A pod that passes the restricted level. */
export function pod(name, container = {}, spec = {}, metadata = {}) {
  const securityContext = {
    runAsUser: 1000,
    runAsGroup: 1000,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
  };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, ...metadata },
    spec: {
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [{ name: 'app', image: BUSYBOX, securityContext, ...container }],
      ...spec,
    },
  };
}

export const PRIVILEGED = 'pod-security.kubernetes.io/enforce=privileged';

/** A namespace that enforces the restricted Pod Security level unless a label says otherwise, with an account `tokenless`. */
export async function namespace(name, ...labels) {
  await kubectl(['create', 'namespace', name]);
  await kubectl(['label', 'namespace', name, 'pod-security.kubernetes.io/enforce=restricted']);
  if (labels.length > 0) await kubectl(['label', '--overwrite', 'namespace', name, ...labels]);
  after(() => kubectl(['delete', 'namespace', name, '--wait=false']));
  const within = (args, input) => kubectl(['-n', name, ...args], input);
  const apply = (manifest) =>
    within(['apply', '-f', '-'], typeof manifest === 'string' ? manifest : JSON.stringify(manifest));
  await apply({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name: 'tokenless' },
    automountServiceAccountToken: false,
  });
  await eventually(() => within(['get', 'serviceaccount/default', 'configmap/kube-root-ca.crt']));

  /** Waits for a pod whose name starts so, and of which `holds` gives something. */
  const until = (prefix, holds) =>
    eventually(
      async () => {
        const pods = JSON.parse(await within(['get', 'pods', '-o', 'json'])).items.filter(({ metadata }) =>
          metadata.name.startsWith(prefix),
        );
        return (
          pods.map(holds).find(Boolean) ??
          assert.fail(
            JSON.stringify(
              pods.map(({ status }) => status),
              null,
              1,
            ),
          )
        );
      },
      { seconds: 120, everyMs: 500 },
    );
  const running = (prefix) =>
    until(prefix, (found) => found.status.containerStatuses?.[0].state.running && found);

  /** Waits for the init container to fail, checks that the workload never ran, and gives the termination message. */
  const blocked = (prefix) =>
    until(prefix, ({ status }) => {
      const { state, lastState } =
        status.initContainerStatuses?.find((container) => container.name === 'kubereach-wait') ?? {};
      const ended = state?.terminated ?? lastState?.terminated;
      return (
        ended?.exitCode === 1 &&
        status.containerStatuses[0].state.waiting?.reason === 'PodInitializing' &&
        ended.message
      );
    });
  return { name, kubectl: within, apply, until, running, blocked };
}

/** A program of this machine, and what a pod must mount to run it. The lab has no registry. */
export async function fromHost(program) {
  const path = realpathSync((await output(['sh', '-c', `command -v ${program}`])).trim());
  const folders = [path.replace(/\/bin\/[^/]+$/, ''), '/lib', '/lib64'];
  return {
    path,
    volumeMounts: folders.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true })),
    volumes: folders.map((path, index) => ({ name: `host-${index}`, hostPath: { path } })),
  };
}

export const whileServiceBlocked = (body) => whileFiltered('ip daddr 10.96.0.1 drop', body);

/** Applies a rule of nftables to what pods send, before kube-proxy translates it. */
export async function whileFiltered(rule, body) {
  await output([
    'nft',
    `table ip block {\n chain early {\n type filter hook prerouting priority raw\n ${rule}\n }\n}\n`,
  ]);
  try {
    return await body();
  } finally {
    await output(['nft', 'delete', 'table', 'ip', 'block']);
  }
}

/** One of the lab's own programs, for `whileFrozen`. */
export const component = (name) => ({
  kill: (signal) => process.kill(Number(readFileSync(`${LAB}/${name}.pid`, 'utf8')), signal),
});
