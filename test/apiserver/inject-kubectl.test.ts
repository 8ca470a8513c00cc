// What inject prints means the same to kubectl. No server is needed.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { stringify } from 'yaml';
import { scratch } from '../support/cleanup.ts';
import { injectText as apply, runInject } from '../support/inject.ts';
import { deployment, object, podSpec } from '../support/manifests.ts';
import { output } from '../support/run.ts';

const pod = () => JSON.stringify(object('v1', 'Pod', 'app', { spec: podSpec() }));

test("what only Kubernetes' lenient parser accepts keeps its meaning", async () => {
  const text = `apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations:
    folded: "one
    two, it\\'s"
    json: '{
"a": "it''s"
}'
    literal: |
      key: "never closed
      [
    plain: goes
      "on
spec:
  containers:
  - name: app
    command: ["a"]# close
    args: [
    "b", # ] in a comment
    don't
    ]
`;
  const read = async (input) =>
    JSON.parse(await output(['kubectl', 'label', '--local', '-f', '-', '-o', 'json', 'a=b'], { input }));
  const injected = apply(text).text;
  const { initContainers, ...spec } = (await read(injected)).spec;
  assert.deepEqual({ ...(await read(injected)), spec }, await read(text));
  assert.equal(initContainers.length, 1);
  assert.equal(apply(injected).text, injected);
});

test('any mirrored value means the same to kubectl afterwards', async () => {
  const tricky = [
    'on',
    'N',
    '0400',
    '0o17',
    '1e3',
    '1_000',
    '0x1F',
    '1:30',
    '2026-01-02',
    '~',
    '',
    '<<',
    '=',
    'a: b',
    'a #b',
    '- a',
    '.inf',
    'e3',
    '5m',
    'line\nbreak',
    '--x',
  ];
  const env = [
    ...tricky,
    ...(await fc.sample(fc.string({ unit: 'grapheme' }), { seed: 9740, numRuns: 200 })),
  ].map((value, index) => ({ name: `KUBE_V${index}`, value }));
  const { text } = apply(
    `apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec:\n  containers: ${JSON.stringify([{ name: 'app', env }])}\n`,
  );
  const { spec } = JSON.parse(
    await output(['kubectl', 'label', '--local', '-f', '-', '-o', 'json', 'a=b'], { input: text }),
  );
  assert.deepEqual(spec.initContainers[0].env.slice(0, env.length), env);
});

test('so do escaped control characters and !!binary, in block and in flow style', async () => {
  const container =
    '{name: app, env: [{name: KUBE_A, value: "\\x7f a\\u0085b \\u2028"}, {name: KUBE_B, value: !!binary aGk=}]}';
  for (const spec of [`\n  containers: [${container}]`, `{containers: [${container}]}`]) {
    const input = apply(`apiVersion: v1\nkind: Pod\nmetadata: {name: app}\nspec: ${spec}\n`).text;
    const read = JSON.parse(
      await output(['kubectl', 'label', '--local', '-f', '-', '-o', 'json', 'a=b'], { input }),
    ).spec;
    assert.deepEqual(read.initContainers[0].env.slice(0, 2), read.containers[0].env);
  }
});

test('several files, a BOM, UTF-16, lone CRs and a stream of JSON objects make one stream that kubectl reads', async () => {
  const folder = scratch();
  writeFileSync(`${folder}/a.json`, `\ufeff${pod()}\n${pod()}${pod()}`);
  writeFileSync(
    `${folder}/b.yaml`,
    Buffer.from(`\ufeff${stringify(deployment('web')).replaceAll('\n', '\r')}`, 'utf16le'),
  );
  const { stdout } = await runInject(['--require=get pods', 'a.json', 'b.yaml'], { cwd: folder });
  const read = await output(['kubectl', 'label', '--local', '-f', '-', '-o', 'yaml', 'a=b'], {
    input: stdout,
  });
  assert.equal(read.match(/name: kubereach-wait/g).length, 4);
});
