import assert from 'node:assert/strict';
import { startApiserver } from './apiserver.ts';
import { TEST_IMAGE } from './inject.ts';
import { object, podSpec } from './manifests.ts';
import { eventually, output, ROOT } from './run.ts';

// An apiserver with the chart's injection installed, for the file that imports this.
export const CHART = `${ROOT}charts/kubereach`;
export const server = await startApiserver({
  flags: [
    '--feature-gates=MutatingAdmissionPolicy=true,EnvFiles=true,ContainerRestartRules=true',
    '--runtime-config=admissionregistration.k8s.io/v1beta1=true',
  ],
});
await server.pod();
await output(['helm', 'install', 'kubereach', CHART, '--set', `image=${TEST_IMAGE},injection.enabled=true`], {
  env: { KUBECONFIG: server.kubeconfig },
});

/** Under a namespace's label, a pod gets an init container only if it names a ServiceAccount. */
export const pod = (container, spec) =>
  object('v1', 'Pod', 'app', { spec: podSpec(container, { serviceAccountName: 'app', ...spec }) });

export async function addServiceAccounts(namespace) {
  for (const name of ['default', 'app'])
    await server.api(
      'POST',
      `/api/v1/namespaces/${namespace}/serviceaccounts`,
      object('v1', 'ServiceAccount', name),
    );
}

export const labelled = (manifest, mode) => ({
  ...manifest,
  metadata: { ...manifest.metadata, labels: { 'kubereach/inject': mode } },
});

/** A pod as the apiserver would store it, so that defaults make no difference. */
export async function stored(manifest, namespace = 'default') {
  const { status, body } = await server.api(
    'POST',
    `/api/v1/namespaces/${namespace}/pods?dryRun=All`,
    manifest,
  );
  assert.equal(status, 201, body.message);
  return JSON.parse(JSON.stringify(body).replace(/kube-api-access-\w+/g, 'token'));
}
export const admitted = async (...args) => (await stored(...args)).spec.initContainers ?? [];
export const namesOf = async (...args) => (await admitted(...args)).map(({ name }) => name);

let namespaces = 0;

/** A new namespace with these labels and annotations, and its ServiceAccounts. */
export async function namespaceOf(metadata) {
  const namespace = `labelled-${++namespaces}`;
  await server.api('POST', '/api/v1/namespaces', object('v1', 'Namespace', namespace, {}, metadata));
  await addServiceAccounts(namespace);
  await eventually(() => stored(pod(), namespace));
  return namespace;
}

await addServiceAccounts('default');
await eventually(async () => (await admitted(labelled(pod(), 'init'))).length > 0);
