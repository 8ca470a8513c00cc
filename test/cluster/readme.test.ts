import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { parse } from 'yaml';
import { VERSION } from '../../src/lib/version.ts';
import { BUSYBOX, fromHost, kubectl, shell } from '../support/cluster.ts';
import { assertShows, codeBlocks, commandsIn } from '../support/markdown.ts';
import { eventually, output } from '../support/run.ts';

// The node gets its images under the names that the pages print, so that nothing in them is replaced.
for (const [image, name] of [
  [`docker.io/library/kubereach:${VERSION}`, `registry.example/kubereach:${VERSION}`],
  ['lab.test/curl:1', 'docker.io/curlimages/curl:8.11.1'],
])
  await output(['ctr', '-n', 'k8s.io', 'images', 'tag', '--force', image, name]);

const apply = (manifest) => kubectl(['apply', '-f', '-'], JSON.stringify(manifest));
const pod = (name, spec) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });

/** How a reader follows each kind of block. */
const FOLLOW = {
  async sh(text) {
    const { code, stdout, stderr } = await shell(text);
    assert.equal(code, 0, text + stdout + stderr);
  },
  async console(text) {
    for (const { command, shown } of commandsIn(text)) {
      const printsIt = async () => {
        const { stdout, stderr } = await shell(command);
        assertShows(stdout + stderr, shown);
        return true;
      };
      await eventually(printsIt, { seconds: 45, everyMs: 1000 });
    }
  },
  /** A part of a pod's spec, with which a healthy pod must start. */
  async yaml(text) {
    await apply(pod('pasted', { ...parse(text), containers: [{ name: 'app', image: BUSYBOX }] }));
    await kubectl(['wait', 'pod/pasted', '--for=condition=Ready', '--timeout=60s']);
    await kubectl(['delete', 'pod', 'pasted', '--now']);
  },
};

async function follow(blocks) {
  assert.ok(blocks.length > 0);
  for (const { language, text } of blocks) await FOLLOW[language](text);
}

const thirdUse = codeBlocks('README.md', /^3\. /);

test('the init container, as the README prints it', () => follow(codeBlocks('README.md', /^1\. /)));
test("the sidecar's metrics, as the README prints them", () => follow(codeBlocks('README.md', /^2\. /)));
test('/diagnose, as the README prints it', () => follow(thirdUse.slice(0, -1)));
test('/diagnose, as its own page prints it', () => follow(codeBlocks('docs/diagnose.md', /^#|script/)));

test("a Prometheus in the cluster finds the README's sidecar with the scrape config as printed", async () => {
  const { text } = codeBlocks('docs/metrics.md').find((block) => block.text.startsWith('scrape_configs:'));
  await kubectl(['create', 'serviceaccount', 'prometheus']);
  await kubectl(['create', 'clusterrole', 'prometheus', '--verb=list,watch', '--resource=pods']);
  await kubectl(
    'create clusterrolebinding prometheus --clusterrole=prometheus --serviceaccount=default:prometheus'.split(
      ' ',
    ),
  );
  after(() =>
    kubectl(['delete', 'pod,serviceaccount,clusterrole,clusterrolebinding', 'prometheus', '--now']),
  );
  const { path, volumes, volumeMounts } = await fromHost('prometheus');
  const container = {
    name: 'prometheus',
    image: BUSYBOX,
    command: ['sh', '-c', `cd /dev/shm; echo "$CONFIG" >prometheus.yml; exec ${path}`],
    env: [{ name: 'CONFIG', value: `global: {scrape_interval: 1s}\n${text}` }],
    volumeMounts,
  };
  await apply(pod('prometheus', { serviceAccountName: 'prometheus', containers: [container], volumes }));

  const query =
    '/api/v1/namespaces/default/pods/prometheus:9090/proxy/api/v1/query?query=kubereach_up{pod="web"}';
  const scraped = async () => JSON.parse(await kubectl(['get', '--raw', encodeURI(query)])).data.result[0];
  const { metric, value } = await eventually(scraped, { seconds: 60, everyMs: 1000 });
  assert.deepEqual(
    [metric.job, metric.namespace, metric.node, value[1]],
    ['kubereach', 'default', 'lab', '1'],
  );
});

test("the README's last command removes what it created", async () => {
  await follow(thirdUse.slice(-1));
  assert.doesNotMatch(await kubectl(['get', 'pods']), /^(held|web) /m);
});

test("the init container's own page, as it is printed", () =>
  follow(codeBlocks('docs/init-container.md', /^#|permissions|CRD|Release/)));
