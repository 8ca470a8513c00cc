// How fast `inject` is beside kubectl, whether its time grows in step with its input, and memory at the limits.
import { readFileSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { scratch } from '../../support/cleanup.ts';
import { deployment, object, podSpec } from '../../support/manifests.ts';
import { BIN, output } from '../../support/run.ts';
import { budget, median, NODE, show, timed } from '../measure.ts';

const IMAGE = '--image=kubereach';
const MIB = 1 << 20;
const folder = scratch();

function saved(name, text) {
  writeFileSync(`${folder}/${name}`, text);
  return `${folder}/${name}`;
}

/** Runs a command with its output thrown away, since holding that would count in the measurement. */
const quietly = (command) =>
  output(['sh', '-c', '"$@" >/dev/null', 'sh', ...command], { env: { KUBECONFIG: '/dev/null' } });
const inject = (file) => [NODE, BIN, 'inject', IMAGE, file];

/** The median time of each command. They take turns, so that they meet the same noise. */
async function race(rounds, ...commands) {
  const times = commands.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, command] of commands.entries()) times[index].push(await timed(() => quietly(command)));
  }
  return times.map(median);
}

const inMs = (times) => times.map((time) => `${time.toFixed(0)} ms`).join(', ');

const workload = stringify(
  deployment('app', podSpec({ env: [{ name: 'NO_PROXY', value: '.svc' }] }, { serviceAccountName: 'app' })),
  {
    aliasDuplicateObjects: false,
  },
);
const workloads = (count) => `---\n${workload}`.repeat(count);

function schema(depth) {
  const description = 'Says what this field is for, what it defaults to, and how it bears on the others.';
  if (depth === 0) return { description, type: 'string' };
  const fields = Array.from({ length: 4 }, (_, index) => [
    `field${index}`,
    index < 2 ? schema(depth - 1) : { type: 'string' },
  ]);
  return { description, properties: Object.fromEntries(fields), required: ['field0'], type: 'object' };
}

// An operator's install is mostly the schemas of a few CRDs.
const definition = stringify(
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.test', {
    spec: { versions: [{ name: 'v1', schema: { openAPIV3Schema: schema(9) } }] },
  }),
);
const text = `---\n${definition}`.repeat(Math.round((2 * MIB) / definition.length)) + workloads(50);
const install = saved('install.yaml', text);
const [ours, kubectl] = await race(5, inject(install), [
  'kubectl',
  'label',
  '--local',
  '-f',
  install,
  'a=b',
  '-o',
  'yaml',
]);
show(`inject, kubectl label: ${(text.length / MIB).toFixed(1)} MiB, mostly CRDs`, inMs([ours, kubectl]));
budget('inject against kubectl', ours / kubectl, 'times', 1);

function aliased(count) {
  const first = deployment('app');
  const others = '- {apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: *spec}\n'.repeat(
    count - 1,
  );
  return `kind: List\nitems:\n${stringify([first]).replace('  spec:', '  spec: &spec')}${others}`;
}

for (const [title, make] of [
  ['documents', workloads],
  ['items that share a spec', aliased],
]) {
  const [few, many] = await race(
    3,
    inject(saved('few.yaml', make(500))),
    inject(saved('many.yaml', make(5000))),
  );
  show(`inject: 500 and 5,000 ${title}`, inMs([few, many]));
  budget('5,000 against 500', many / few, 'times', 12);
}

// One letter outside Latin-1 makes Node keep the whole text at two bytes a character.
const largest = saved(
  'largest.yaml',
  `# ☸\n${workloads(Math.floor((32 * MIB - 8) / (workload.length + 4)))}`,
);
const report = saved(
  'report.cjs',
  `process.on('exit', () => require('fs').writeFileSync('${folder}/peak', String(process.resourceUsage().maxRSS)));`,
);

/** Shows how long one run takes, and gives its peak memory. */
async function peakMiB(title, ...args) {
  show(title, inMs(await race(1, [NODE, '--require', report, BIN, ...args])));
  return Number(readFileSync(`${folder}/peak`, 'utf8')) / 1024;
}

for (const command of [
  ['inject', IMAGE],
  ['inspect', '-f'],
]) {
  const title = `${command.join(' ')}: 32 MiB of Deployments`;
  budget('its peak memory', await peakMiB(title, ...command, largest), 'MiB', 512);
}

// No apiserver would take this object, so it has no budget.
const keys = Array.from({ length: 499_000 }, (_, index) => `  key${index}: ${'v'.repeat(45)}\n`);
const widest = saved('widest.yaml', `${workload}status:\n${keys.join('')}`);
show(
  'its peak memory',
  `${(await peakMiB('inject: one object of 499,000 keys', 'inject', IMAGE, widest)).toFixed(0)} MiB`,
);
