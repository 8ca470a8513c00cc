// The steps of the changelog, from what each of the two builds that were called 0.1.0 left in a cluster.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { helm, inject, kubectl, namespace, pod } from '../support/cluster.ts';
import { runInject, TEST_IMAGE } from '../support/inject.ts';
import { deployment, object } from '../support/manifests.ts';
import { eventually, output, ROOT } from '../support/run.ts';

const OLD_IMAGE = 'kubereach:0.1.0';
const AS_WEB = { serviceAccountName: 'web' };
const onNode = (image) => `docker.io/library/${image}`;
const rolledOut = (space, workload) => space.kubectl(['rollout', 'status', workload, '--timeout=120s']);

/** Once a workload has rolled out: the image that each of kubereach's containers runs, in its one pod. */
async function imagesOf(space, workload) {
  await rolledOut(space, workload);
  const { spec, status } = await space.until(
    workload.split('/')[1],
    (found) => !found.metadata.deletionTimestamp && found,
  );
  const isKubereachContainer = ({ name }) => name.startsWith('kubereach');
  const states = [...(status.initContainerStatuses ?? []), ...status.containerStatuses];
  assert.deepEqual(
    states.filter(({ restartCount }) => restartCount > 0),
    [],
  );
  return [...(spec.initContainers ?? []), ...spec.containers]
    .filter(isKubereachContainer)
    .map(({ image }) => image);
}

for (const build of ['earlier', 'later']) {
  const fixture = (name) => `${ROOT}test/fixtures/0.1.0-${build}/${name}`;

  test(`manifests that the ${build} 0.1.0 injected are upgraded, and then lose kubereach's containers`, async () => {
    // The node keeps the old tag. This build stands in for the old one, and so must run what that one wrote.
    await output(['ctr', '-n', 'k8s.io', 'images', 'tag', '--force', onNode(TEST_IMAGE), onNode(OLD_IMAGE)]);
    const space = await namespace(`${build}-manifests`);
    const images = () => imagesOf(space, 'deployment/injected');
    const old = readFileSync(fixture('injected.yaml'), 'utf8');
    await space.apply(old);
    assert.deepEqual(await images(), [OLD_IMAGE, OLD_IMAGE]);

    const again = (input, ...args) => runInject(args, { input });
    assert.match((await again(old, '--try', `--image=${OLD_IMAGE}`)).stderr, /is older than this inject/);
    const upgraded = await again(old, '--mode=both', '--try');
    assert.equal(upgraded.stderr, '');
    await space.apply(upgraded.stdout);
    assert.deepEqual(await images(), [TEST_IMAGE, TEST_IMAGE]);
    const diagnose = ['exec', 'deployment/injected', '-c', 'kubereach', '--', 'kubereach', 'diagnose'];
    assert.match(await eventually(() => space.kubectl(diagnose)), /✓ readiness/);

    const live = await space.kubectl(['get', 'deployment/injected', '-o', 'yaml']);
    await space.apply((await again(live, '--remove')).stdout);
    assert.deepEqual(await images(), []);
  });

  test(`a release of the ${build} 0.1.0's chart is upgraded, and then uninstalled`, async () => {
    const system = await namespace(`${build}-system`);
    const shop = await namespace(`${build}-shop`, 'kubereach/inject=both');
    await shop.kubectl(['create', 'serviceaccount', 'web']);
    const release = (command, ...args) => helm(command, 'kubereach', ...args, '-n', system.name);
    /** Waits until the label's policy gives these images, and then replaces the labelled pod. */
    const labelGives = async (images) => {
      await eventually(async () => {
        const dryRun = [
          'create',
          '--dry-run=server',
          '-o',
          'jsonpath={.spec.initContainers[*].image}',
          '-f',
          '-',
        ];
        return (await shop.kubectl(dryRun, JSON.stringify(pod('probe', {}, AS_WEB)))) === images.join(' ');
      });
      await shop.apply(
        deployment('web', pod('', { env: [{ name: 'ROUND', value: images.join() }] }, AS_WEB).spec),
      );
      assert.deepEqual(await imagesOf(shop, 'deployment/web'), images);
    };
    await release(
      'install',
      fixture('kubereach-0.1.0.tgz'),
      '--set',
      'injection.enabled=true,rbac.events=true',
    );
    assert.deepEqual(await imagesOf(system, 'daemonset/kubereach'), [OLD_IMAGE]);
    await labelGives([OLD_IMAGE, OLD_IMAGE]);

    const kept = await release('upgrade', 'charts/kubereach', '--reuse-values', '--dry-run=server');
    assert.match(kept, /the image kubereach:0.1.0 is older than this chart/);
    await release(
      'upgrade',
      'charts/kubereach',
      '--reset-then-reuse-values',
      '--set',
      `image=${TEST_IMAGE},injection.args={--try}`,
    );
    assert.deepEqual(await imagesOf(system, 'daemonset/kubereach'), [TEST_IMAGE]);
    await release('test');
    await labelGives([TEST_IMAGE, TEST_IMAGE]);

    await release('uninstall', '--wait');
    await labelGives([]);
  });
}

test("DaemonSets on the host's network that are injected one at a time share a node, beside one from 0.1.0", async () => {
  const space = await namespace('host');
  await kubectl(['label', 'namespace', space.name, 'pod-security.kubernetes.io/enforce-']);
  const daemonSet = (name) =>
    object('apps/v1', 'DaemonSet', name, {
      spec: deployment(name, pod('', {}, { hostNetwork: true }).spec).spec,
    });
  const old = JSON.parse(
    await inject(daemonSet('old'), '--mode=sidecar', '--listen=:9740', `--image=${OLD_IMAGE}`),
  );
  await space.apply(old);
  for (const manifest of [old, daemonSet('first'), daemonSet('second')])
    await space.apply(await inject(manifest, '--mode=sidecar'));

  const ports = [];
  for (const name of ['old', 'first', 'second']) {
    assert.deepEqual(await imagesOf(space, `daemonset/${name}`), [TEST_IMAGE]);
    const { spec } = await space.running(name);
    ports.push(spec.initContainers[0].ports[0].hostPort);
    const diagnose = [
      'exec',
      `daemonset/${name}`,
      '-c',
      'kubereach',
      '--',
      'kubereach',
      'diagnose',
      '-o',
      'json',
    ];
    assert.match(await eventually(() => space.kubectl(diagnose)), new RegExp(`\\b${name}-\\w{5}\\b`));
  }
  assert.deepEqual([ports[0], new Set(ports).size], [9740, 3]);
});
