import assert from 'node:assert/strict';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parseAllDocuments } from 'yaml';
import { API_VERSIONS, KIND_NAMES } from '../../src/kube/kinds.ts';
import { VERSION } from '../../src/lib/version.ts';
import { startApiserver } from '../support/apiserver.ts';
import { scratch } from '../support/cleanup.ts';
import { inspectable } from '../support/inspectable.ts';
import { binding, deployment, object, podSpec, policy, stream } from '../support/manifests.ts';
import { BIN, kubereach, output, ROOT, run } from '../support/run.ts';

// The package, installed outside the checkout. npm gets the real environment, for its registry settings.

const server = await startApiserver();
const pod = await server.pod();
const BROKEN = [
  object('v1', 'ServiceAccount', 'tiller', { automountServiceAccountToken: false }),
  binding('tiller'),
  deployment(
    'tiller',
    podSpec({ envFrom: [{ configMapRef: { name: 'settings' } }] }, { serviceAccountName: 'tiller' }),
  ),
];
const { allowedTo } = await inspectable(server);
await server.apply(object('v1', 'ConfigMap', 'settings'), ...BROKEN);

const SYSTEM_NODE = process.env.TEST_SYSTEM_NODE;
const NODES = { 'Node 20': `${process.env.TEST_TOOLS}/old-node/bin/node`, 'Node 24': process.execPath };
const pathFor = (node) => `${dirname(node)}:${process.env.PATH}`;
const OWN_ENV = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) =>
      !/^(npm_(package|lifecycle|command|execpath|config_(local_|global_)?prefix)|NODE_TEST|KUBECONFIG)/.test(
        name,
      ),
  ),
);
const npm = async (args, cwd, node) => {
  const env = { ...OWN_ENV, PATH: pathFor(node) };
  const result = await run(['npm', '--prefer-offline', ...args], { cwd, env, timeout: 600_000 });
  assert.equal(result.code, 0, result.stderr);
  return result;
};

const repository = scratch();
for (const file of (
  await output(['git', '-c', 'safe.directory=*', 'ls-files', '--cached', '--others', '--exclude-standard'], {
    cwd: ROOT,
  })
).split('\n')) {
  if (file && existsSync(ROOT + file)) cpSync(ROOT + file, join(repository, file));
}
await output(
  [
    'sh',
    '-ec',
    'git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm test',
  ],
  { cwd: repository },
);

// From a fresh clone, and by the Node that the machine came with.
const release = scratch();
const RUNBOOK = 'https://code.example/docs/causes.md';
const packRelease = (tag) =>
  run(['scripts/pack-release', tag, 'registry.example/team/kubereach', release, RUNBOOK], {
    cwd: repository,
    env: { ...OWN_ENV, PATH: pathFor(SYSTEM_NODE), npm_config_prefer_offline: 'true' },
    timeout: 600_000,
  });
const packed = await packRelease(`v${VERSION}`);
assert.equal(packed.code, 0, packed.stderr);
const TARBALL = join(release, `kubereach-${VERSION}.tgz`);

test("a release has the changelog's notes, and a chart that names its image and runbook; its tag must be the version", async () => {
  assert.match(readFileSync(join(release, 'notes.md'), 'utf8'), /^\n### /);
  const rendered = await output([
    'helm',
    'template',
    join(release, `charts/kubereach-${VERSION}.tgz`),
    '--set=alerts.enabled=true',
  ]);
  assert.ok(rendered.includes(`runbook_url: ${RUNBOOK}#`));
  assert.ok(rendered.includes(`image: registry.example/team/kubereach:${VERSION}\n`));
  assert.ok(existsSync(join(release, `charts/kubereach-container-${VERSION}.tgz`)));
  const { code, stderr } = await packRelease('v0.1.0');
  assert.deepEqual([code, stderr], [1, `The tag is v0.1.0, but package.json says ${VERSION}\n`]);
});

test("a release's inject has that release's image as its default", async () => {
  const folder = scratch();
  await output(['tar', '-xzf', TARBALL, '-C', folder, 'package/dist']);
  const injected = await output([process.execPath, join(folder, 'package/dist/kubereach.cjs'), 'inject'], {
    input: stream(deployment('web')),
  });
  assert.ok(injected.includes(`"registry.example/team/kubereach:${VERSION}"`));
});

const GIT = `git+file://${repository}`;
const globally = (spec) => (folder) => ['install', spec, '--global', '--prefix', folder];
const PNPM = ['exec', '--yes', 'pnpm@10.34.10', '--'];

// npm's own versions differ in how they prepare a global install from git.
for (const [how, installer, argsFor] of [
  ['from the tarball', 'Node 20', globally(TARBALL)],
  ['from git', 'Node 20', globally(GIT)],
  ['from git', 'Node 24', globally(GIT)],
  ['by pnpm', 'Node 20', (folder) => [...PNPM, 'add', TARBALL, '--store-dir', join(folder, 'store')]],
]) {
  test(`installed ${how} on ${installer}, it warns of nothing, and runs on Node 20 and on Node 24`, async () => {
    const folder = scratch();
    writeFileSync(join(folder, 'package.json'), '{}');
    const { stdout, stderr } = await npm(argsFor(folder), folder, NODES[installer]);
    assert.doesNotMatch(stdout + stderr, /EBADENGINE|Unsupported engine/);

    for (const [name, node] of Object.entries(NODES)) {
      const PATH = `${folder}/bin:${folder}/node_modules/.bin:${pathFor(node)}`;
      const env = { ...pod.env, KUBEREACH_SERVICE_ACCOUNT_DIR: pod.mount, PATH };
      assert.match(await output(['node', '--version'], { env }), new RegExp(`^v${name.slice(-2)}`));
      assert.match(await output(['kubereach', 'check'], { env }), /✓ readiness/);
      assert.match(await output(['kubereach', 'wait'], { env }), /"identity":"system:serviceaccount:/);

      const reach = (args, input) =>
        run(['kubectl', 'reach', ...args], { env: { PATH, KUBECONFIG: server.kubeconfig }, input });
      for (const result of [await reach(['-A']), await reach(['-f', '-'], stream(...BROKEN))]) {
        assert.deepEqual([result.code, result.stderr], [1, '']);
        assert.match(result.stdout, /token-not-mounted/);
      }
    }
  });
}

test('the other commands run on Node 20 too', async () => {
  const env = { KUBECONFIG: server.kubeconfig };
  const asReader = await allowedTo('reader', ['*']);
  for (const [args, input, expected] of [
    [['inject', '--image=kubereach'], stream(deployment('web')), /kubereach-wait/],
    [['explain', 'x509: certificate signed by unknown authority'], '', /ca-mismatch|unknown-authority/],
    [['inspect', `pod/${pod.name}`, '--port', '80'], '', /port-forward +skipped: the pod is Pending/],
    [['inspect', `pod/${pod.name}`, '--inside', '--image=kubereach', ...asReader], '', /may not create jobs/],
    [['inspect', '--with', '-'], stream(policy('deny', { policyTypes: ['Egress'] })), /tiller +would break/],
  ]) {
    const { stdout, stderr } = await run([NODES['Node 20'], BIN, ...args], { env, input });
    assert.equal(stderr, '');
    assert.match(stdout, expected);
  }
});

test('with only the permissions of deploy/inspect-role.yaml, a sweep sees all that the administrator sees', async () => {
  const role = parseAllDocuments(readFileSync(`${ROOT}deploy/inspect-role.yaml`, 'utf8'))[0].toJS();
  await server.apply(role);
  await server.kubectl([
    'create',
    'clusterrolebinding',
    'robot',
    '--clusterrole',
    role.metadata.name,
    '--user=robot',
  ]);
  const KUBECONFIG = join(scratch(), 'config');
  writeFileSync(
    KUBECONFIG,
    readFileSync(server.kubeconfig, 'utf8').replace(server.adminToken, server.opaqueToken),
  );
  const deny = stream(policy('deny', { policyTypes: ['Egress'] }));
  for (const args of [['-A'], ['-A', '--require', 'list pods'], ['--with', '-'], ['deployment/tiller']]) {
    const seen = async (env) => {
      const { stdout } = await kubereach(['inspect', '-o', 'json', ...args], { env, input: deny });
      return JSON.parse(stdout, (key, value) =>
        /^(checkedAt|durationMs|steps)$/.test(key) ? undefined : value,
      );
    };
    const least = await seen({ KUBECONFIG });
    assert.deepEqual(least, await seen({ KUBECONFIG: server.kubeconfig }));
    assert.doesNotMatch(JSON.stringify(least), /not-checked|you may not/);
  }

  // Some kinds are read only after a certain error in a log, which takes a kubelet.
  const granted = role.rules.flatMap(({ apiGroups, resources }) =>
    apiGroups.flatMap((group) => resources.map((name) => `${group}/${name}`)),
  );
  for (const [kind, version] of Object.entries(API_VERSIONS)) {
    const plural = `${(KIND_NAMES[kind] ?? kind).toLowerCase().replace(/y$/, 'ie')}s`;
    assert.ok(granted.includes(`${version.replace(/\/?v\w+$/, '')}/${plural}`), kind);
  }
});

test('serve runs on Node 20, and a CA that is only an intermediate or a leaf verifies there too', async () => {
  await using sidecar = await (await server.pod({ ca: server.ownCertificate.cert })).serve(
    ['--client=client-go'],
    {
      node: NODES['Node 20'],
    },
  );
  assert.equal((await sidecar.diagnose()).status, 'ok');
  assert.equal((await sidecar.stop()).stderr, '');
});
