import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { parse, parseAllDocuments } from 'yaml';
import { VERSION } from '../../src/lib/version.ts';
import { scratch } from '../support/cleanup.ts';
import { OLDER_IMAGES, OTHER_IMAGES, runInject, TEST_IMAGE } from '../support/inject.ts';
import { deployment, object, podSpec } from '../support/manifests.ts';
import { BIN, output, ROOT, run } from '../support/run.ts';
import { throughKustomize, throughTemplate } from '../support/ways-in.ts';

const CHART = `${ROOT}charts/kubereach`;
const pod = () => object('v1', 'Pod', 'app', { spec: podSpec() });

test('inject and the template agree on the options too', async () => {
  const args = ['--mode=sidecar', '--listen=:9000', '--gate-startup', '--gate-readiness'];
  const settings = {
    image: TEST_IMAGE,
    mode: 'sidecar',
    port: 9000,
    gateStartup: true,
    gateReadiness: true,
  };
  assert.deepEqual(
    parse(await throughTemplate(pod(), settings)),
    JSON.parse((await runInject(args, { input: JSON.stringify(pod()) })).stdout),
  );
});

test('kustomize reaches every kind, takes one image setting, and lets a workload opt out', async () => {
  const cronJob = object('batch/v1', 'CronJob', 'nightly', {
    spec: { jobTemplate: { spec: { template: { spec: podSpec() } } } },
  });
  const optedOut = deployment('out', podSpec(), { labels: { 'kubereach/inject': 'false' } });
  const built = await throughKustomize([deployment('web'), cronJob, optedOut], ['init'], {
    images: [{ name: 'kubereach', newName: 'registry.example/kubereach' }],
  });
  const images = parseAllDocuments(built).map((document) => [
    document.getIn(['metadata', 'name']),
    /image: (\S*kubereach\S+)/.exec(String(document))?.[1],
  ]);
  assert.deepEqual(Object.fromEntries(images), {
    web: `registry.example/kubereach:${VERSION}`,
    nightly: `registry.example/kubereach:${VERSION}`,
    out: undefined,
  });
});

const template = (...args) => run(['helm', 'template', CHART, `--set=image=${TEST_IMAGE}`, ...args]);

test('the chart makes up no image, and needs none for its alerts alone', async () => {
  const render = (values) =>
    template(
      '--set',
      `image=,${values}`,
      '--api-versions=admissionregistration.k8s.io/v1/MutatingAdmissionPolicy',
    );
  assert.match((await run(['helm', 'template', CHART])).stderr, /--set image=IMAGE/);
  assert.match((await render('daemonSet.enabled=false,injection.enabled=true')).stderr, /--set image=IMAGE/);
  const { stdout } = await render('daemonSet.enabled=false,alerts.enabled=true');
  assert.deepEqual(stdout.match(/^kind: .*/gm), ['kind: PrometheusRule']);
});

test('the alerts link to a runbook only where its full URL is given', async () => {
  const { groups } = parse(readFileSync(`${CHART}/files/alerts.yaml`, 'utf8'));
  const rendered = async (url) =>
    parse(
      (
        await template(
          '--show-only=templates/monitoring.yaml',
          `--set=alerts.enabled=true,alerts.runbookUrl=${url}`,
        )
      ).stdout,
    ).spec.groups;
  assert.doesNotMatch(JSON.stringify(groups), /runbook_url/);
  assert.deepEqual([await rendered(''), await rendered('docs/causes.md')], [groups, groups]);
  const [{ rules }] = await rendered('https://wiki.example/causes');
  const link = (label) => `https://wiki.example/causes#{{ $labels.${label} }}`;
  assert.deepEqual(
    Object.fromEntries(
      rules.filter(({ alert }) => alert).map(({ alert, annotations }) => [alert, annotations.runbook_url]),
    ),
    {
      KubereachClusterDown: link('cause'),
      KubereachNodeDown: link('cause'),
      KubereachClusterDegraded: link('warning'),
      KubereachWorkloadDown: link('cause'),
      KubereachWorkloadDegraded: link('warning'),
      KubereachTroubleAhead: link('warning'),
      KubereachAgentMissing: undefined,
      KubereachGateBlocked: undefined,
    },
  );
});

test("the dashboard's stat panels are instant queries, so that they show no value from targets that are gone", () => {
  const { panels } = JSON.parse(readFileSync(`${CHART}/files/dashboard.json`, 'utf8'));
  const targets = panels.filter(({ type }) => type === 'stat').flatMap((panel) => panel.targets);
  assert.deepEqual([...new Set(targets.map(({ instant }) => instant))], [true]);
});

test('the policy uses the version that the cluster offers, and says so when there is none', async () => {
  const offered = ['v1beta1', 'v1'].flatMap((version) => [
    '--api-versions',
    `admissionregistration.k8s.io/${version}/MutatingAdmissionPolicy`,
  ]);
  assert.match(
    (await template('--set', 'injection.enabled=true', ...offered)).stdout,
    /k8s.io\/v1\nkind: MutatingAdmissionPolicy\n/,
  );
  assert.match(
    (await template('--set', 'injection.enabled=true')).stderr,
    /offers neither v1 .* nor v1beta1/,
  );
});

test('the charts pass lint, the schema refuses a misspelt value, and each switch adds its object', async () => {
  await output(['helm', 'lint', '--strict', '--with-subcharts', CHART, `--set=image=${TEST_IMAGE}`]);
  assert.match((await template('--set', 'alert.enabled=true')).stderr, /additional propert.*alert/i);
  const { stdout } = await template(
    '--set',
    'podMonitor.enabled=true,alerts.enabled=true,alerts.runbookUrl=https://wiki.example/causes,dashboard.enabled=true',
  );
  const byKind = Object.fromEntries(
    parseAllDocuments(stdout).map((document) => [document.get('kind'), document.toJS()]),
  );
  assert.equal(
    byKind.PodMonitor.spec.podMetricsEndpoints[0].port,
    byKind.DaemonSet.spec.template.spec.containers[0].ports[0].name,
  );
  assert.equal(
    byKind.PrometheusRule.spec.groups[0].rules.find(({ alert }) => alert).annotations.runbook_url,
    'https://wiki.example/causes#{{ $labels.cause }}',
  );
  assert.deepEqual(
    JSON.parse(byKind.ConfigMap.data['kubereach.json']),
    JSON.parse(readFileSync(`${CHART}/files/dashboard.json`, 'utf8')),
  );
  assert.equal(byKind.Role, undefined);
});

test('the DaemonSet stays off Fargate and virtual-kubelet nodes, whose taints it would tolerate', async () => {
  const [daemonSet] = parseAllDocuments((await template('--show-only', 'templates/daemonset.yaml')).stdout)
    .map((document) => document.toJS())
    .filter(({ kind }) => kind === 'DaemonSet');
  const { nodeAffinity } = daemonSet.spec.template.spec.affinity;
  assert.deepEqual(nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms, [
    {
      matchExpressions: [
        { key: 'eks.amazonaws.com/compute-type', operator: 'NotIn', values: ['fargate'] },
        { key: 'type', operator: 'NotIn', values: ['virtual-kubelet'] },
      ],
    },
  ]);
});

test('the template needs neither a workload nor a pod, and still takes podSecurityContext', async () => {
  const settings = { image: TEST_IMAGE, podSecurityContext: { runAsUser: 0 } };
  const bare = { metadata: {}, spec: { containers: [{}] } };
  const [init] = parse(await throughTemplate(bare, settings)).spec.initContainers;
  assert.deepEqual(
    [init.securityContext.runAsNonRoot, init.securityContext.seccompProfile],
    [false, { type: 'RuntimeDefault' }],
  );
});

test('the template reads values as charts hold them, with nulls and a command that is one string', async () => {
  const app = {
    name: 'app',
    command: 'run',
    args: null,
    env: null,
    resources: { limits: null },
    securityContext: null,
  };
  const loose = {
    metadata: { annotations: null },
    spec: { containers: [app], securityContext: null, volumes: null },
  };
  const { initContainers } = parse(await throughTemplate(loose, { image: TEST_IMAGE, mode: 'both' })).spec;
  assert.deepEqual(
    initContainers.map(({ args }) => args),
    [['wait'], ['serve']],
  );
});

test('options that would stop every pod are refused, and a value may be nulled', async () => {
  const injection = [
    '--set',
    'injection.enabled=true',
    '--api-versions',
    'admissionregistration.k8s.io/v1/MutatingAdmissionPolicy',
  ];
  assert.match(
    (await template(...injection, '--set', 'injection.args={--interval=1m}')).stderr,
    /wait has no option --interval/,
  );
  for (const [args, said] of [
    ['waitArgs={--timeout,1 minute}', /--timeout is "1 minute", but must be a duration/],
    ['waitArgs={--timeout=48h}', /--timeout is "48h"/],
    ['waitArgs={--timeout=1m30}', /--timeout is "1m30"/],
    ['serveArgs={--interval=0s}', /--interval is "0s"/],
    ['args={--fail-open=ture}', /--fail-open is "ture", but must be true or false/],
    ['waitArgs={--timeout=0,--try=false}', /^$/],
    ['args={--client=curl}', /--client is "curl", but must be one of any/],
    ['args={--client=client-go,--fail-open}', /^$/],
    ['args={--require,get,pods}', /"pods" is no option of wait/],
    ['serveArgs={--failure-threshold}', /--failure-threshold is "", but must be a whole number/],
    ['args={--client=python,--request-timeout,1m30s,--try}', /^$/],
  ])
    assert.match((await template(...injection, '--set', `injection.${args}`)).stderr, said);
  assert.match(
    (await template('--set', 'daemonSet.args={--listen=:9999}')).stderr,
    /set port in place of --listen/,
  );
  const nulled = ['args', 'podLabels', 'tolerations', 'priorityClassName'].map(
    (key) => `daemonSet.${key}=null`,
  );
  const { stdout, stderr } = await template(
    ...injection,
    '--set',
    `${nulled},daemonSet.port=9999,injection.args={--client=helm,--,--kube-context=a}`,
  );
  assert.match(stdout, /--listen=:9999[\s\S]*port: 9999/, stderr);
});

test('the notes warn of an image that is older than the chart, as inject does', async () => {
  for (const image of [...OLDER_IMAGES, ...OTHER_IMAGES]) {
    const notes = await output([
      'helm',
      'install',
      'kubereach',
      CHART,
      '--dry-run=client',
      '--set',
      `image=${image}`,
    ]);
    assert.equal(notes.includes('is older than this chart'), OLDER_IMAGES.includes(image), image);
  }
});

const HELM_3 = `${process.env.TEST_TOOLS}/old-helm/bin/helm`;

test('Helm 3 renders the same objects', async () => {
  const switches = ['injection', 'podMonitor', 'alerts', 'dashboard'].map((name) => `${name}.enabled=true`);
  const args = [
    'template',
    CHART,
    '--set',
    `image=${TEST_IMAGE},${switches}`,
    '--api-versions',
    'admissionregistration.k8s.io/v1/MutatingAdmissionPolicy',
  ];
  const objects = async (helm) =>
    parseAllDocuments(await output([helm, ...args])).map((document) => document.toJS());
  assert.deepEqual(await objects(HELM_3), await objects('helm'));
});

test('inject works as a Helm post-renderer', async () => {
  const [home, chart] = [scratch(), scratch()];
  symlinkSync(BIN, `${home}/kubereach`);
  mkdirSync(`${chart}/templates`);
  writeFileSync(`${chart}/Chart.yaml`, 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
  writeFileSync(`${chart}/templates/web.yaml`, JSON.stringify(deployment('web')));
  const env = { HOME: home, PATH: `${home}:${process.env.PATH}` };
  await output(['helm', 'plugin', 'install', `${ROOT}deploy/helm-post-renderer`], { env });
  const rendered = await output(
    ['helm', 'template', chart, '--post-renderer', 'kubereach', '--post-renderer-args', '--image=own:2'],
    { env },
  );
  const args = ['inject', '--image=own:2'].flatMap((word) => ['--post-renderer-args', word]);
  const byHelm3 = await output([HELM_3, 'template', chart, '--post-renderer', 'kubereach', ...args], {
    env: { ...env, HOME: scratch() },
  });
  for (const text of [rendered, byHelm3])
    assert.equal(parse(text).spec.template.spec.initContainers[0].image, 'own:2');
});
