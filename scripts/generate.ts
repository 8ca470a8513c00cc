// Writes the files that are derived from the source. A test fails when one is out of date.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { renderCausesDoc } from '../src/causes/page.ts';
import { containersFor, DEFAULT_IMAGE } from '../src/inject/containers.ts';
import { asBlock } from '../src/manifests/block.ts';

const NOTICE = '# Generated from src/inject by `npm run generate`.\n';

const TARGETS = [
  ['pod', { group: '', kind: 'Pod' }, (spec) => spec],
  [
    'template',
    { group: 'apps|batch', kind: 'Deployment|StatefulSet|DaemonSet|ReplicaSet|Job' },
    (spec) => ({ template: { spec } }),
  ],
  [
    'cronjob',
    { group: 'batch', kind: 'CronJob' },
    (spec) => ({ jobTemplate: { spec: { template: { spec } } } }),
  ],
];

function component(mode) {
  const plan = { mode, image: DEFAULT_IMAGE, waitArgs: [], serveArgs: [], port: 9740 };
  const spec = { initContainers: containersFor(plan, { root: false }) };
  const patches = TARGETS.map(([name, { group, kind }]) => ({
    path: `${name}.yaml`,
    target: { ...(group && { group }), kind, labelSelector: 'kubereach/inject!=false' },
  }));
  const files = [
    ['kustomization', { apiVersion: 'kustomize.config.k8s.io/v1alpha1', kind: 'Component', patches }],
    ...TARGETS.map(([name, , wrap]) => [
      name,
      { apiVersion: 'v1', kind: 'any', metadata: { name: 'any' }, spec: wrap(spec) },
    ]),
  ];
  return files.map(([name, content]) => [
    `deploy/kustomize/${mode}/${name}.yaml`,
    NOTICE + asBlock(content, 0),
  ]);
}

export const GENERATED = [
  ['docs/causes.md', renderCausesDoc()],
  ...component('init'),
  ...component('sidecar'),
];

if (import.meta.main) {
  for (const [path, content] of GENERATED) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}
