// Copies package.json's version into the hand-written files that name it.
import { readdirSync, readFileSync } from 'node:fs';
import { VERSION } from '../src/lib/version.ts';

const FILES = [
  'charts/kubereach/Chart.yaml',
  'charts/kubereach/charts/kubereach-container/Chart.yaml',
  'deploy/helm-post-renderer/plugin.yaml',
  'deploy/init-container.yaml',
  'deploy/native-sidecar.yaml',
  'deploy/tiller/broken.yaml',
  'deploy/tiller/fixed.yaml',
  'README.md',
  ...readdirSync(new URL('../docs', import.meta.url))
    .filter((name) => name.endsWith('.md') && name !== 'causes.md')
    .map((name) => `docs/${name}`),
];

/** The tag of kubereach's image, or the version of a chart or a plugin. */
const MENTION = /(?<=\bkubereach:|^ *(?:version|appVersion): )\d+\.\d+\.\d+(?:-[\w.]*\w)?/gm;

export const versionedFiles = (): [path: string, content: string][] =>
  FILES.map((path) => [
    path,
    readFileSync(new URL(`../${path}`, import.meta.url), 'utf8').replace(MENTION, VERSION),
  ]);
