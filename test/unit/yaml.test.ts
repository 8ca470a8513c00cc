import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { stringify } from 'yaml';
import { eachManifest, locate, parseManifestFile } from '../../src/kube/manifests.ts';
import { toStandardYaml } from '../../src/lib/yaml/leniency.ts';
import { parseYaml } from '../../src/lib/yaml/read.ts';
import { separateJsonStream } from '../../src/lib/yaml/skim.ts';
import { asWorkload } from '../../src/tools/manifests/workload.ts';
import { deployment } from '../support/manifests.ts';

fc.configureGlobal({ seed: 9740, numRuns: 300 });
const holds = (title, ...parts) => test(title, () => fc.assert(fc.property(...parts)));
const values = (text) => parseYaml(text).map(({ value }) => value);
const manifestsIn = (file) => [...eachManifest(file)];
const objects = (text) => manifestsIn(parseManifestFile('app.yaml', text)).map(({ value }) => value);
const workloads = (text) => manifestsIn(parseManifestFile('app.yaml', text)).map(asWorkload);

test('YAML has the meanings that Kubernetes gives it', () => {
  const [{ value }] = parseYaml("[0400, 0o400, on, 'on', No, 1:30, 2026-01-02, 1e3, ~]");
  assert.deepEqual(value, [256, 256, true, 'on', false, '1:30', '2026-01-02', 1000, null]);
});

test('words that only look like numbers are strings', () => {
  const words = ['.', 'e2', 'E10', '-e1', '._', '1e', '0x', '1.2.3', '1e999', '+', '_1', '='];
  assert.deepEqual(values(`[${words}]`), [words]);
});

holds(
  'JSON objects in a row are read back one by one, whatever is between and within them',
  fc.array(
    fc.dictionary(fc.string(), fc.string({ unit: fc.constantFrom(...'{}"\\ a') }), { noNullPrototype: true }),
    { minLength: 1 },
  ),
  fc.constantFrom('', ' ', '\n', '\r\n  '),
  fc.constantFrom(0, 2),
  (objects, gap, indent) => {
    const stream = objects.map((object) => JSON.stringify(object, null, indent)).join(gap);
    assert.deepEqual(
      parseYaml(separateJsonStream(stream)).map(({ value }) => value),
      objects,
    );
  },
);

holds(
  'making YAML standard never changes what valid YAML means',
  fc.jsonValue(),
  fc.constantFrom('any', 'flow'),
  fc.integer({ min: 20, max: 80 }),
  (value, collectionStyle, lineWidth) => {
    const text = stringify({ key: value }, { collectionStyle, lineWidth, version: '1.1' });
    assert.deepEqual(parseYaml(toStandardYaml(text))[0].value, parseYaml(text)[0].value);
  },
);

test('a stream is cut at its markers, and what holds only comments is no document', () => {
  const text = '# top\n%YAML 1.1\n---\na: 1\n--- # note\n---\r\nb: |\n  --- text\n...\n\ufeff---\n---x: 3';
  assert.deepEqual(values(text), [{ a: 1 }, { b: '--- text\n' }, { '---x': 3 }]);
});

const items = [deployment('a'), deployment('b')];
const list = { apiVersion: 'v1', items, kind: 'List' };
const unshared = { aliasDuplicateObjects: false };

for (const [title, text, parts, secondLine] of [
  ['as kubectl prints YAML', stringify(list, { ...unshared, indentSeq: false }), 2, 19],
  ['with indented items', stringify(list, unshared).replaceAll('\n', '\r\n'), 2, 19],
  ['as kubectl prints JSON', JSON.stringify(list, null, 4), 2, 33],
  [
    'whose items share an anchor',
    stringify(list, unshared).replace('apps/v1', '&v apps/v1').replace(': apps/v1', ': *v'),
    1,
    19,
  ],
]) {
  test(`a List ${title} has the same items and lines, whether or not it is read in parts`, () => {
    const file = parseManifestFile('app.yaml', text);
    assert.deepEqual([manifestsIn(file).map(({ value }) => value), file.parts.length], [items, parts]);
    const [, second] = manifestsIn(file);
    assert.equal(locate(second), `app.yaml, line ${secondLine}`);
    assert.equal(
      locate(second, ['kind']),
      `app.yaml, line ${text.split('\n').findLastIndex((line) => line.includes('Deployment')) + 1}`,
    );
  });
}

test('what only looks like the items of a List is not taken for them', () => {
  assert.deepEqual(objects('kind: List\na: "x\nitems:\n- b: 1\nc"\nitems: []'), []);
  assert.deepEqual(objects('{"kind": "List", "a": {"items": [{}]}, "items": []}'), []);
  assert.deepEqual(objects('kind: List\nitems:\n- a: "b\n- c"'), [{ a: 'b - c' }]);
  assert.deepEqual(objects('kind: Menu\nitems:\n- a: b'), [{ kind: 'Menu', items: [{ a: 'b' }] }]);
});

test('whatever its kind, an object that holds others under items is a List', () =>
  assert.deepEqual(objects(JSON.stringify({ kind: 'LIST', items })), items));

for (const [text, complaint] of [
  ['// note\n{\n  "a": 1\n}', /line 1: a comment must start with #/],
  ['a:\n  b: "c\n  d: e\n', /line 3: a quote or bracket above this line is never closed/],
  ['a: 1\nb: note: two\n', /line 2: a value that holds a colon and a space must be in quotes/],
  ['a: 1\n---\npassword: *hunter2\n', /line 3: a value that starts with \* is an alias/],
  ['image: {{ .Values.image }}\n', /line 1: .* render it first/],
  ['{{- if .Values.rbac }}\nkind: Role\n{{- end }}\n', /line 1: .* render it first/],
  ['a:\n  name: {{ include "name" . }}-web\n', /line 2: .* render it first/],
  ['a: {<<: [1]}', /line 1: only mappings can be merged/],
]) {
  test(`a mistake is named: ${complaint.source}`, () => assert.throws(() => parseYaml(text), complaint));
}

test('a CRD is passed over, though not a mistake in it, or an object that lost its marker', () => {
  const definition = 'kind: CustomResourceDefinition\nspec:\n  names: {kind: Widget}\n';
  assert.deepEqual(objects(`${definition}---\nkind: Widget\n`), [{ kind: 'Widget' }]);
  assert.throws(() => objects(`${definition}\tscope: Cluster\n`), /line 4: Tabs/);
  assert.equal(objects(`${definition}kind: Widget\n`)[0].kind, 'Widget');
});

test('a file has a limit of objects', () => {
  for (const text of ['---\na: 1\n'.repeat(200_001), `kind: List\nitems:\n${'- a: 1\n'.repeat(200_001)}`])
    assert.throws(() => objects(text), /more than the limit of 200000 objects/);
});

test('nesting has a limit, which aliases cannot get around', () => {
  const nested = (depth, inner = 'x') => '['.repeat(depth) + inner + ']'.repeat(depth);
  assert.equal(JSON.stringify(values(nested(500))[0]), nested(500, '"x"'));
  for (const text of [
    nested(501),
    '- '.repeat(50_000),
    '{a: '.repeat(50_000),
    `[&a ${nested(300)}, ${nested(300, '*a')}]`,
  ])
    assert.throws(() => parseYaml(text), /line 1: it is nested deeper than the limit of 500 levels/);
});

test('one value has a limit of lines and escapes, but not of length', () => {
  const times = (piece) => piece.repeat(500_001);
  for (const value of [`"${times('\\n')}"`, `'${times("''")}'`, `x${times('\n  x')}`, `|${times('\n  x')}\n`])
    assert.throws(() => parseYaml(`a: ${value}`), /line [12]: .* limit of 500000 lines and escapes/);
  assert.deepEqual(parseYaml(`a: "${times('xy')}\\n"`), [{ value: { a: `${times('xy')}\n` } }]);
});

test('one document has a limit of entries, which does not hide a mistake in a large List', () => {
  const many = `[${'1,'.repeat(500_001)}]`;
  assert.throws(
    () => parseYaml(`a: 1\n---\nb: ${many}`),
    /line 2: .* more than the limit of 500000 keys and items/,
  );
  assert.throws(
    () => objects(`kind: List\nitems:\n- a: b: c\n- ${many}`),
    /line 3: a value that holds a colon/,
  );
});

for (const [where, text, line] of [
  ['after a colon', 'apiVersion: v1\nkind:~Pod\nspec: {}\n', 2],
  ['as all the indentation', 'kind: Pod\nspec:\n~~containers:\n~~- name: app\n', 3],
  ['as a part of the indentation', 'kind: Pod\nspec:\n  containers:\n  - name: app\n  ~~image: app\n', 5],
  ['after a dash', 'kind: Pod\nspec:\n  containers:\n    -~name: app\n', 4],
  ['at the end of a line', 'apiVersion: v1\nkind: Pod~\n', 2],
  ['on an empty line', 'kind: Pod\n~\nspec: {}\n', 2],
  ['in JSON', '{\n~~"kind": "Pod"\n}\n', 2],
]) {
  test(`a non-breaking space ${where} is named`, () =>
    assert.throws(
      () => workloads(text.replaceAll('~', '\u00a0')),
      new RegExp(`line ${line}: it has a non-breaking space`),
    ));
}

test('a non-breaking space in a value is kept', () =>
  assert.deepEqual(
    manifestsIn(parseManifestFile('a.yaml', 'kind: A\ntext: |\n  \u00a0a:\u00a0b\n'))[0].value.text,
    '\u00a0a:\u00a0b\n',
  ));

holds(
  'no error repeats a word of the file',
  fc.array(
    fc.constantFrom(...'*&!|>%@`"\'\\[{}],:?<#\t\n ', '!!', '!<', '%TAG ', '<<: ', 'hunter2', 'hunter2'),
    { minLength: 1 },
  ),
  (marks) => {
    for (const text of [`password: ${marks.join('')}hunter2`, `${marks.join('')}hunter2`]) {
      try {
        parseYaml(text);
      } catch (error) {
        assert.match(error.message, /^line \d+: (?!.*hunter)/s);
      }
    }
  },
);
