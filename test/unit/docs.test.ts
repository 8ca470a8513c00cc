import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { GENERATED } from '../../scripts/generate.ts';
import { CLIENT_NAMES } from '../../src/agent/clients/options.ts';
import { Metrics } from '../../src/agent/serve/metrics.ts';
import { CATALOGUE } from '../../src/diagnosis/catalogue/catalogue.ts';
import { VERSION } from '../../src/lib/version.ts';
import { commands, kubereach, ROOT } from '../support/run.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const files = (ending, ...folders) =>
  folders
    .flatMap((folder) => readdirSync(join(ROOT, folder)).map((name) => join(folder, name)))
    .filter((path) => path.endsWith(ending));
const PAGES = ['README.md', 'CHANGELOG.md', 'SECURITY.md', ...files('.md', 'docs')];

test('every code has a scenario that makes its fault', () => {
  const tests = files(
    '.test.ts',
    'test/apiserver',
    'test/sealed',
    'test/clients',
    'test/cluster',
    'test/unit',
  )
    .map(read)
    .join('\n');
  const covered = [...tests.matchAll(/\b(?:scenario|warningScenario)\(\s*'([a-z-]+)/g)].map(
    ([, code]) => code,
  );
  assert.deepEqual(
    Object.keys(CATALOGUE).filter((code) => !covered.includes(code)),
    [],
  );
});

test('generated files are current: run `npm run generate`', () => {
  for (const [path, content] of GENERATED) assert.equal(read(path), content, path);
});

test('the changelog begins with this version', () => {
  assert.equal(/^## (.*)/m.exec(read('CHANGELOG.md'))[1], VERSION);
});

test('every command, option, client and metric is documented', async () => {
  const docs = PAGES.map(read).join('\n');
  const names = await commands();
  assert.deepEqual(
    names.filter((name) => !new RegExp(`(\`|kubereach )${name}\\b`).test(docs)),
    [],
  );
  const helps = await Promise.all(names.map((name) => kubereach([name, '--help'])));
  const options = helps.flatMap(({ stdout }) => stdout.match(/(?<=^ {2}(-\w, )?)--[\w-]+/gm) ?? []);
  const metrics = new Metrics().registry.getMetricsAsArray().map(({ name }) => name);
  assert.deepEqual(
    [...options, ...CLIENT_NAMES, ...metrics].filter((name) => !docs.includes(`\`${name}`)),
    [],
  );
});

test("the chart's schema covers exactly its values", () => {
  const compare = (values, schema) => {
    assert.deepEqual(
      Object.keys(values),
      Object.keys(schema.properties).filter((key) => key !== 'global' && key !== 'kubereach-container'),
    );
    for (const [key, value] of Object.entries(values))
      if (schema.properties[key].properties) compare(value, schema.properties[key]);
  };
  compare(
    parse(read('charts/kubereach/values.yaml')),
    JSON.parse(read('charts/kubereach/values.schema.json')),
  );
});

test('links lead somewhere', () => {
  for (const page of PAGES) {
    for (const [, path, anchor] of read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(join(ROOT, target)), `${page} links to ${target}`);
      const headings =
        anchor &&
        read(target)
          .match(/^#+ .*/gm)
          .map((line) =>
            line
              .replace(/^#+ |[^\w -]/g, '')
              .toLowerCase()
              .replaceAll(' ', '-'),
          );
      assert.ok(!anchor || headings.includes(anchor), `${page} links to ${target}#${anchor}`);
    }
  }
});
