import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { stringify } from 'yaml';
import { eachManifest, parseManifestFile } from '../../src/kube/manifests.ts';
import { editFile } from '../../src/tools/inject/edit.ts';
import { deployment, podSpec } from '../support/manifests.ts';

const GATE = { name: 'kubereach-wait', args: ['wait'] };
const SIDECAR = { name: 'kubereach', args: ['serve'] };

const edit = (text, containers, index = 0) =>
  [...editFile(parseManifestFile('app.yaml', text), () => ({ containers, index }))].join('');
const manifestsIn = (file) => [...eachManifest(file)];
const objects = (text) => manifestsIn(parseManifestFile('app.yaml', text)).map(({ value }) => value);

const withList = (written) => `kind: Pod\nspec:\n  initContainers:${written}\n  containers:\n  - name: app\n`;

for (const [title, text, index] of [
  ['an empty key', withList('')],
  ['an empty key with comments', withList(' # none\n    # - name: old')],
  ['an empty key, with CRLF', withList('').replaceAll('\n', '\r\n')],
  ['an empty key that ends the file', 'kind: Pod\nspec:\n  containers: [{name: app}]\n  initContainers:'],
  ['a null', withList(' null # none')],
  ['a tilde', withList(' ~')],
  ['an empty list with a space in it', withList(' [ ]')],
  [
    'an empty list in JSON',
    '{"kind": "Pod", "spec": {"initContainers": [], "containers": [{"name": "app"}]}}',
  ],
  [
    'no line break at the end',
    'kind: Pod\nspec:\n  containers: [{name: app}]\n  initContainers:\n  - name: a',
    1,
  ],
  ['an item below its dash', withList('\n  - # first\n    name: a\n  -\n    name: b'), 1],
  ['a merged spec', 'kind: Pod\nbase: &base {containers: [{name: app}]}\nspec:\n  <<: *base\n'],
  [
    'lines that are indented too little',
    `note: "it\\'s\nlong"\n${withList('\n  - name: a\n    args: [\n-f,\t-]# end')}`,
    1,
  ],
  ['a flow spec that is indented too little', 'kind: Pod\nspec: {x: "\\\'",\ncontainers: [\n{name: app}]}\n'],
]) {
  test(`${title} comes back byte for byte`, () => {
    const both = edit(text, [GATE, SIDECAR], index);
    assert.deepEqual(objects(both)[0].spec.initContainers.slice(index ?? 0, (index ?? 0) + 2), [
      GATE,
      SIDECAR,
    ]);
    assert.equal(edit(both, [GATE], index), edit(text, [GATE], index));
    assert.equal(edit(both, []), text);
  });
}

test('so does any List, in any style', () => {
  const inits = fc.option(fc.subarray([{ name: 'a' }, { name: 'b', args: ['one\n\n', '# two\n'] }]), {
    nil: undefined,
  });
  const style = fc.record({
    indent: fc.constantFrom(2, 4),
    indentSeq: fc.boolean(),
    collectionStyle: fc.constantFrom('any', 'flow'),
    json: fc.boolean(),
    newline: fc.constantFrom('\n', '\r\n'),
  });
  const property = fc.property(
    fc.array(inits, { minLength: 1, maxLength: 3 }),
    style,
    fc.nat(2),
    (lists, { json, newline, ...options }, index) => {
      const items = lists.map((initContainers) => deployment('web', podSpec({}, { initContainers })));
      const list = { items, kind: 'List' };
      const printed = json
        ? JSON.stringify(list, null, options.indent - 2)
        : stringify(list, { ...options, aliasDuplicateObjects: false });
      const text = printed.replaceAll('\n', newline);
      const edited = edit(text, [GATE], index);
      assert.deepEqual(
        objects(edited).map(({ spec }) => spec.template.spec.initContainers),
        lists.map((own = []) => own.toSpliced(index, 0, GATE)),
      );
      assert.equal(edit(edited, []), text);
    },
  );
  fc.assert(property, { seed: 9740, numRuns: 200 });
});

const SPEC =
  '{nodeSelector: {family: e2}, containers: [{name: app, workingDir: ., args: ["a\\Nb", "0400", "on"]}]}';

for (const [title, text] of Object.entries({
  'an alias': `kind: List\nitems:\n- {kind: Other, spec: &spec ${SPEC}}\n- kind: Pod\n  spec: *spec # kept\n`,
  'an anchor in use': `kind: List\nitems:\n- kind: Pod\n  spec: &spec ${SPEC}\n- {kind: Other, spec: *spec}\n- kind: Other\n  spec:\n    <<: *spec # kept\n`,
  'a whole item': `kind: List\nitems:\n- &pod {kind: Pod, spec: ${SPEC}}\n- *pod # kept\n`,
  'a merge': `kind: List\nitems:\n- &pod {kind: Pod, spec: ${SPEC}}\n- <<: *pod # kept\n  metadata: {name: b}\n- {<<: *pod}\n`,
  'a merged list': `kind: Pod\nbase: &base {initContainers: [{name: a}]}\nspec:\n  containers: [{name: app}]\n  <<: *base # kept`,
})) {
  test(`what is shared through ${title} is written out with the same values, and only pods change`, () => {
    const wanted = objects(text).map((object) =>
      object.kind === 'Pod'
        ? {
            ...object,
            spec: { ...object.spec, initContainers: [GATE, ...(object.spec.initContainers ?? [])] },
          }
        : object,
    );
    const edited = edit(text, [GATE]);
    assert.deepEqual(objects(edited), wanted);
    assert.match(edited, /# kept/);
    assert.deepEqual(objects(edit(edited, [])), objects(text));
  });
}

test('an output of many megabytes comes out whole and in order', () => {
  const pods = ['é', '☸', 'c'].map((letter) => `---\n# ${letter.repeat(3 << 20)}\n${withList(' []')}`);
  assert.ok(edit(pods.join(''), [GATE]) === pods.map((pod) => edit(pod, [GATE])).join(''));
});
