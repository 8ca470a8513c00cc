import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { stringify } from 'yaml';
import { parseYaml } from '../../src/lib/yaml/read.ts';
import { scratch } from '../support/cleanup.ts';
import { injectText as apply, OLDER_IMAGES, OTHER_IMAGES, runInject } from '../support/inject.ts';
import { deployment, object, podSpec, stream } from '../support/manifests.ts';
import { kubereach } from '../support/run.ts';

const remove = (text) => apply(text, '--remove').text;
const values = (text) => parseYaml(text).map(({ value }) => value);
const pod = (container, spec, metadata) =>
  JSON.stringify(object('v1', 'Pod', 'app', { spec: podSpec(container, spec) }, metadata));
const added = (text, ...args) => JSON.parse(apply(text, ...args).text).spec.initContainers;

const BLOCK = `# A comment at the top
apiVersion: v1
kind: ConfigMap
data: {switch: 'on', mode: "0400"}   # spaces stay
---

apiVersion: batch/v1
kind: CronJob
spec:
    jobTemplate:
      spec:
        template:
          spec:
            volumes:
            - {name: key, secret: {defaultMode: 0400}}
            # About the containers
            containers:
            -   name: app
                args:
                - |+
                  # not a comment

`;

const LAYOUTS = {
  'block style with comments': BLOCK,
  CRLF: BLOCK.replaceAll('\n', '\r\n'),
  'existing init containers':
    'kind: Pod\nspec:\n  initContainers: # note\n    # first\n    - name: a\n\n    - name: b\n  containers:\n    - name: app\n',
  'a mesh last in the file':
    'kind: Pod\nspec:\n  containers:\n  - name: app\n  initContainers:\n  - name: istio-proxy\n    args:\n    - |+\n      x\n\n# the end\n',
  'an empty list': 'kind: Pod\nspec:\n  initContainers: []\n  containers: [{name: app}]\n',
  'a null on a line of its own, as toYaml and nindent give it':
    'kind: Pod\nspec:\n  initContainers:\n    null\n  containers: [{name: app}]\n',
  'a null in JSON': pod({}, { initContainers: null }),
  'flow style':
    'kind: Pod\nspec: {containers: [{name: app}], initContainers: [{name: istio-proxy}, {name: b}]}\n',
  'JSON on one line': pod(),
  'indented JSON': `${JSON.stringify(JSON.parse(pod({}, { initContainers: [{ name: 'istio-proxy' }] })), null, '\t')}\n`,
  'a List': stringify(
    {
      kind: 'List',
      items: [
        deployment('a', podSpec({}, { serviceAccountName: 'a' })),
        object('v1', 'Service', 'b'),
        deployment('c'),
      ],
    },
    { aliasDuplicateObjects: false },
  ),
  'anchors beside the edit':
    'kind: Pod\nspec:\n  containers:\n  - &app {name: app, env: &env [{name: A, value: b}]}\n  - {<<: *app, name: other}\n',
};

for (const [title, text] of Object.entries(LAYOUTS)) {
  test(`${title}: twice changes nothing, another mode replaces, and --remove restores every byte`, () => {
    const both = apply(text, '--mode=both').text;
    assert.match(both, /kubereach-wait[\s\S]*serve/);
    assert.equal(apply(both, '--mode=both').text, both);
    assert.equal(apply(both).text, apply(text).text);
    assert.equal(remove(both), text);
    if (title === 'CRLF') assert.doesNotMatch(both, /[^\r]\n/);
  });
}

for (const [title, text] of Object.entries({
  'an empty key': 'kind: Pod\nspec:\n  initContainers:\n  containers:\n  - name: app\n',
  'a null': 'kind: Pod\nspec:\n  initContainers: null # none\n  containers:\n  - name: app\n',
  'no line break at the end':
    'kind: Pod\nspec:\n  containers:\n  - name: app\n  initContainers:\n  - name: istio-proxy',
  'an aliased list':
    '# kept\nkind: Pod\nshared: &list [{name: a}]\nspec:\n  initContainers: *list # also kept\n  containers: [{name: app}]\n',
  'a merged spec':
    '---\nkind: Pod\nbase: &base {containers: [{name: app}], mode: 0400}\nspec:\n  <<: *base\n---\nkind: Other\n',
})) {
  test(`${title} is edited too`, () => {
    const { text: result } = apply(text);
    const [{ spec, ...rest }, ...others] = values(result);
    const [{ spec: before, ...restBefore }, ...othersBefore] = values(text);
    assert.deepEqual([rest, others, spec.containers], [restBefore, othersBefore, before.containers]);
    assert.deepEqual(
      spec.initContainers.filter(({ name }) => name !== 'kubereach-wait'),
      before.initContainers ?? [],
    );
    assert.equal(spec.initContainers.length, (before.initContainers?.length ?? 0) + 1);
    for (const comment of text.match(/# .*/g) ?? []) assert.ok(result.includes(comment), comment);
  });
}

test("a PodList's items are pods, and a label opts out", () => {
  assert.match(
    apply(JSON.stringify({ kind: 'PodList', items: [{ spec: podSpec({ args: [null] }) }] })).text,
    /kubereach-wait/,
  );
  const labels = { 'kubereach/inject': 'false' };
  assert.equal(added(pod({}, {}, { labels })), undefined);
  assert.doesNotMatch(apply(stream(deployment('web', podSpec(), { labels }))).text, /kubereach-wait/);
});

test('every kind is injected, and a namesake in another group is not', () => {
  const kinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job'].map((kind) => ({
    ...deployment('web', podSpec({}, { serviceAccountName: 'web' })),
    kind,
  }));
  const { text } = apply(stream(...kinds, { ...deployment('web'), apiVersion: 'apps.kruise.io/v1' }));
  assert.deepEqual(
    values(text).map(({ spec }) => spec.template.spec.initContainers?.length),
    [1, 1, 1, 1, 1, undefined],
  );
});

test('--remove keeps the comments under an initContainers that was empty', () => {
  const text = 'kind: Pod\nspec:\n  initContainers:\n    # - name: old\n  containers:\n  - name: app\n';
  assert.equal(remove(apply(text).text), text);
});

const BOMB = Array.from(
  { length: 30 },
  (_, level) => `k${level}: &k${level} [${level ? Array(9).fill(`*k${level - 1}`) : 'x'}]`,
).join('\n');

for (const [text, args, complaint] of [
  ['kind: Pod\nspec:\n\tcontainers: []\n', [], /bad.yaml, line 3: Tabs/],
  [
    'kind: Service\n---\nkind: Pod\nspec:\n  containers:\n  - name: app\n    env: oops\n',
    [],
    /bad.yaml, line 7: .*spec.containers\[0\].env/,
  ],
  ['kind: Deployment\nspec: {}\n', [], /line 2: in this Deployment, spec.template.spec is missing/],
  [
    'apiVersion: apps/v1\nkind: deployment\n',
    [],
    /line 2: the kind is "deployment", which Kubernetes spells Deployment/,
  ],
  ['kind:\u00a0Pod\nspec: {}\n', [], /line 1: it has a non-breaking space/],
  ['```yaml\nkind: Pod\n```\n', [], /line 1: it is a Markdown code fence/],
  ['just some words', [], /line 1: this is not a Kubernetes object/],
  [BOMB, [], /aliases expand too far/],
  [`a: &a ${'x'.repeat(100_000)}\nb: [${Array(5000).fill('*a')}]`, [], /aliases expand too far/],
  ['kind: List\nitems: &self [{kind: List, items: *self}]', [], /aliases expand too far/],
  ['['.repeat(50_000), [], /bad.yaml, line 1: /],
  [pod(), ['-c', 'other'], /no container "other", only app/],
  [
    pod({ ports: [{ containerPort: 9740 }] }),
    ['--mode=sidecar'],
    /app already uses port 9740; choose another with --listen :9741/,
  ],
  [
    pod({}, {}, { annotations: { 'kubereach/client': 'curl' } }),
    [],
    /pod\/app: the annotation kubereach\/client is "curl", but must be one of/,
  ],
  [pod(), ['--interval=1m'], /--interval has no effect with --mode init/],
  [pod(), ['--require-file=role.yaml'], /--require-file is read in the pod/],
]) {
  test(`nothing is written on bad input: ${complaint.source}`, async () => {
    const folder = scratch();
    writeFileSync(`${folder}/bad.yaml`, text);
    const { code, stdout, stderr } = await runInject([...args, '-', 'bad.yaml'], {
      cwd: folder,
      input: 'kind: Service\n',
    });
    assert.deepEqual([code, stdout], [2, '']);
    assert.match(stderr, complaint);
  });
}

test('with no image, inject writes nothing, but can still remove its containers', async () => {
  const { code, stdout, stderr } = await kubereach(['inject'], { input: pod() });
  assert.deepEqual([code, stdout], [2, '']);
  assert.match(stderr, /--image/);
  assert.equal((await kubereach(['inject', '--remove'], { input: apply(pod()).text })).stdout, pod());
});

test('quantities are read in every unit that Kubernetes has', () => {
  const isGuaranteed = (name, request, limit) => {
    const limits = { cpu: '1', memory: '1Gi', [name]: limit };
    const [{ resources }] = added(
      pod({ resources: { requests: { [name]: request }, limits } }),
      '--mode=sidecar',
    );
    return resources.requests.cpu === resources.limits.cpu;
  };
  for (const pair of [
    '1T 1000G',
    '1Ti 1024Gi',
    '1P 1e15',
    '1Pi 1024Ti',
    '1E 1000P',
    '1Ei 1024Pi',
    '1.5k +1500',
    '1. 1E0',
  ])
    assert.equal(isGuaranteed('memory', ...pair.split(' ')), true, pair);
  for (const pair of ['250000000n 250m', '250000u .25', '25e-2 0.25', '1100m 1.1'])
    assert.equal(isGuaranteed('cpu', ...pair.split(' ')), true, pair);
  assert.equal(isGuaranteed('memory', '1T', '1Ti'), false);
  for (const cpu of ['100u', '5000000n'])
    assert.equal(added(pod({ resources: { limits: { cpu } } }))[0].resources.limits.cpu, '50m');
  assert.throws(() => added(pod(), '--requests=memory=1Ti', '--limits=memory=1T'), /above/);
});

test('an image whose tag is an older version gets one warning', () => {
  const input = stream(
    ...['a', 'b'].map((name) => deployment(name, podSpec({}, { serviceAccountName: name }))),
  );
  const warnings = (image) => apply(input, '--image', image).warnings;
  for (const image of OLDER_IMAGES) {
    assert.equal(warnings(image).length, 1, image);
    assert.match(warnings(image)[0], /^the image \S+ is older than this inject/);
  }
  for (const image of OTHER_IMAGES) assert.deepEqual(warnings(image), [], image);
});
