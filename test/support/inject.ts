import { parseManifestFile } from '../../src/kube/manifests.ts';
import { parseInvocation } from '../../src/lib/options/parse.ts';
import { VERSION } from '../../src/lib/version.ts';
import { injectOptions, requestFrom } from '../../src/tools/inject/options.ts';
import { rewrite } from '../../src/tools/inject/rewrite.ts';
import { kubereach } from './run.ts';

/** The name under which the cluster tests' node has this build's image. */
export const TEST_IMAGE = `kubereach:${VERSION}`;

export function injectText(text, ...args) {
  const env = { KUBEREACH_IMAGE: TEST_IMAGE };
  const request = args[0] === '--remove' ? undefined : requestFrom(parseInvocation(injectOptions, args, env));
  const { outputs, notes } = rewrite([parseManifestFile('app.yaml', text)], request);
  return { text: [...outputs[0]].join(''), warnings: notes };
}

/** Runs the built inject, with the tests' image unless another is given. */
export const runInject = (args, options = {}) =>
  kubereach(['inject', `--image=${TEST_IMAGE}`, ...args], options);

/** Runs inject on one object, or on a list of them whose last is the one that is returned. */
export function injectInto(objects, ...args) {
  const { text, warnings } = injectText(JSON.stringify({ kind: 'List', items: [objects].flat() }), ...args);
  return {
    manifest: JSON.parse(text).items.at(-1),
    said: warnings.filter((line) => line.startsWith('app.yaml')).join('\n'),
  };
}

export const TOKEN_PLACE = '/var/run/secrets/kubernetes.io/serviceaccount';
export const PROJECTED_TOKEN = {
  name: 'api',
  projected: { sources: [{ serviceAccountToken: { path: 'token' } }] },
};
export const mounted = (name, mountPath) => ({ volumeMounts: [{ name, mountPath }] });

/** The pod's options as one of kubereach's containers will read them, once the kubelet has filled in the annotations. */
export function settingsOf({ metadata, spec }, index = 0) {
  const { args, env } = spec.initContainers[index];
  const variables = {};
  for (const { name, value, valueFrom } of env) {
    const annotated = () => metadata.annotations?.[/'(.*)'/.exec(valueFrom?.fieldRef.fieldPath)?.[1]] ?? '';
    variables[name] =
      value?.replace(/\$\((\w+)\)/g, (whole, other) => variables[other] ?? whole) ?? annotated();
  }
  const { settings, given } = parseInvocation(injectOptions, args.slice(1), variables);
  return {
    require: given.get('require'),
    try: settings.try,
    client: settings.client,
    failOpen: settings.failOpen,
  };
}

const DIGEST = `@sha256:${'0'.repeat(64)}`;
export const OLDER_IMAGES = ['0.1.0', 'v0.1.0', '0.1', '0.1.12-amd64', `0.1.0${DIGEST}`].map(
  (tag) => `registry.example:5000/kubereach:${tag}`,
);
export const OTHER_IMAGES = [
  ...[
    VERSION,
    VERSION.replace(/\.\d+$/, ''),
    `${VERSION}-amd64`,
    '0.100.0',
    '10.0',
    '2026.01.05',
    'latest',
    '0a1b2c',
  ].map((tag) => `kubereach:${tag}`),
  `kubereach${DIGEST}`,
  'registry.example:5000/kubereach',
];
