import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { scratch } from '../support/cleanup.ts';
import { inspect, inspectObjects, object, podSpec, stream } from '../support/manifests.ts';
import { output } from '../support/run.ts';
import { assertCause, assertHealthy, scenario, warningScenario } from '../support/scenario.ts';

// The control plane, on manifests that the real kubeadm writes, in a namespace where /etc/kubernetes is a scratch folder.

async function kubeadm(apiServer = {}) {
  const host = scratch();
  mkdirSync(join(host, 'etc/kubernetes'), { recursive: true });
  const apiVersion = 'kubeadm.k8s.io/v1beta4';
  const config = stream(
    {
      apiVersion,
      kind: 'InitConfiguration',
      localAPIEndpoint: { advertiseAddress: '192.0.2.10' },
      nodeRegistration: { name: 'node', criSocket: 'unix:///none' },
    },
    { apiVersion, kind: 'ClusterConfiguration', kubernetesVersion: 'v1.34.0', apiServer },
  );
  writeFileSync(join(host, 'config.yaml'), config);
  const phases = ['certs all', 'kubeconfig all', 'control-plane all', 'etcd local'].map(
    (phase) => `kubeadm init phase ${phase} --config ${host}/config.yaml`,
  );
  const script = `mount --bind ${host}/etc /etc; mount -t tmpfs tmpfs /var/lib; ${phases.join('; ')}`;
  await output(['unshare', '--map-root-user', '--mount', '--net', 'sh', '-ec', script]);
  const manifests = join(host, 'etc/kubernetes/manifests');
  const put = (path) => {
    mkdirSync(dirname(join(host, path)), { recursive: true });
    writeFileSync(join(host, path), '');
  };
  return {
    host,
    manifests,
    put,
    inspect: () => inspect(['-f', join(manifests, 'kube-apiserver.yaml'), '--host-root', host]),
  };
}

const cloudConfig = (...paths) => ({ extraArgs: paths.map((value) => ({ name: 'cloud-config', value })) });

test('untouched kubeadm manifests give no finding', async () => {
  const { host, manifests } = await kubeadm();
  const report = await inspect(['-f', manifests, '--host-root', host]);
  assertHealthy(report);
  assert.deepEqual(
    report.checks.map(({ name }) => name),
    ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map(
      (name) => `kube-system/pod/${name} files`,
    ),
  );
});

scenario(
  'file-not-mounted',
  '--cloud-config outside the mounts, cured by the printed extraVolumes',
  /--cloud-config names \/etc\/kubernetes\/cloud.conf, which is outside every mount/,
  async () => (await kubeadm(cloudConfig('/etc/kubernetes/cloud.conf'))).inspect(),
  async ({ fix }) => {
    const fixed = await kubeadm({
      ...cloudConfig('/etc/kubernetes/cloud.conf'),
      ...parse(fix[1]).apiServer,
    });
    assertCause(
      await fixed.inspect(),
      'file-not-mounted/missing-on-host',
      /on the host \/etc\/kubernetes\/cloud.conf does not exist/,
    );
    // An absolute link on the host points into the host, not into our own root.
    fixed.put('/opt/cloud.conf');
    symlinkSync('/opt/cloud.conf', join(fixed.host, 'etc/kubernetes/cloud.conf'));
    assertHealthy(await fixed.inspect());
  },
);

const untouched = parse(readFileSync(join((await kubeadm()).manifests, 'kube-apiserver.yaml'), 'utf8'));
const withFlags =
  (...flags) =>
  () => {
    const manifest = structuredClone(untouched);
    manifest.spec.containers[0].command.push(...flags);
    return inspectObjects([manifest]);
  };
const [GOOD, BAD] = ['/etc/kubernetes/pki/cloud.conf', '/etc/kubernetes/pki-old/cloud.conf'];

scenario(
  'file-not-mounted',
  'given twice, the last flag wins',
  /given 2 times, and the last one counts: \S+pki-old/,
  withFlags(`--cloud-config=${GOOD}`, '--cloud-config', BAD),
);
scenario(
  'file-not-mounted',
  'every value of a flag that takes several',
  /names \/srv\/old.pub/,
  withFlags('--service-account-key-file=/srv/old.pub', `--service-account-key-file=${GOOD}`),
);
warningScenario(
  'flag-repeated',
  'the last one is mounted',
  /the last one counts: \S+pki\/cloud/,
  withFlags(`--cloud-config=${BAD}`, `--cloud-config=${GOOD}`),
);

scenario(
  'flag-malformed',
  'a space in place of =',
  /--audit-policy-file and its value are one argument/,
  withFlags('--audit-policy-file /etc/audit.yaml'),
);
scenario(
  'flag-malformed',
  'quotes that no shell removes',
  /quotes that become part of the path/,
  withFlags(`--oidc-ca-file="${GOOD}"`),
);

test("several files get a volume each, and the check's line shows the cause", async () => {
  const { cause, warnings, checks } = await withFlags(
    '--tls-sni-cert-key=/sni/a.crt,/sni/a.key:example.org',
  )();
  assert.deepEqual(
    [cause, ...warnings].map(({ fix }) => parse(fix[1]).apiServer.extraVolumes[0].name),
    ['tls-sni-cert-key', 'tls-sni-cert-key-2'],
  );
  assert.equal(checks[0].detail, cause.evidence[0]);
});

warningScenario(
  'static-pod-duplicated',
  'a backup beside the manifest',
  /kube-apiserver.yaml.bak defines pod\/kube-apiserver/,
  () => {
    const folder = join(scratch(), 'kubernetes/manifests');
    mkdirSync(folder, { recursive: true });
    for (const name of ['kube-apiserver.yaml', 'kube-apiserver.yaml.bak', '.hidden.bak'])
      writeFileSync(join(folder, name), JSON.stringify(untouched));
    writeFileSync(join(folder, 'README'), 'Not a manifest');
    return inspect(['-f', folder]);
  },
);

test('flags that name no file to read, and lists given twice, are no finding', async () => {
  assertHealthy(
    await withFlags(
      '--etcd-prefix=/registry',
      '--audit-log-path=/var/log/audit',
      '--runtime-config=api/all=true',
      '--cloud-config=',
      '--enable-admission-plugins=AlwaysPullImages',
    )(),
  );
  assertHealthy(
    await inspectObjects([
      object('v1', 'Pod', 'app', { spec: podSpec({ args: ['--config=/in/the/image'] }) }),
    ]),
  );
});
