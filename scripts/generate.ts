// Writes the files that are derived from the source. A test fails when one is out of date.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { IN_CLUSTER_NAMES } from '../src/agent/clients/options.ts';
import { DEFAULT_MOUNT } from '../src/agent/clients/service-account.ts';
import { command as serve } from '../src/commands/serve.ts';
import { command as wait } from '../src/commands/wait.ts';
import { flagName } from '../src/lib/options/option.ts';
import { POD_OPTIONS } from '../src/tools/inject/annotations.ts';
import { DEFAULT_IMAGE, initContainer, sidecarContainer } from '../src/tools/inject/containers.ts';
import {
  KUBEREACH_FILES,
  NODE_CERTIFICATES,
  PATH_VARIABLES,
  TOKEN_MOUNTS,
  WELL_KNOWN,
} from '../src/tools/inject/mirror.ts';
import { HOP_VARIABLES, LOOPBACK_HOP } from '../src/tools/inject/placement.ts';
import { DEFAULT_RESOURCES, GUARANTEED_RESOURCES, LEAST_LIMITS } from '../src/tools/inject/resources.ts';
import {
  API_VARIABLES,
  IN_CLUSTER_VARIABLES,
  NEVER_MIRRORED,
  OPTIONAL_REFERENCES,
  RUNTIME_VARIABLES,
} from '../src/tools/inject/variables.ts';
import { OPT_IN_ANNOTATIONS } from '../src/tools/manifests/api-use.ts';
import { asBlock } from '../src/tools/manifests/block.ts';
import {
  CLIENT_BY_VARIABLE,
  FLAG_PATH,
  HOME_KUBECONFIG,
  KUBECONFIG_FLAG,
} from '../src/tools/manifests/kubeconfig.ts';
import { MESH_CONTAINER, MESH_PROXY } from '../src/tools/manifests/mesh.ts';
import { alertRules } from './alert-codes.ts';
import { renderCausesDoc } from './causes-doc.ts';
import { versionedFiles } from './versioned.ts';

const NOTICE = '# Generated from src/tools/inject by `npm run generate`.\n';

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

/** Our containers for a workload that cannot be seen. */
const UNSEEN = {
  image: DEFAULT_IMAGE,
  args: [],
  options: POD_OPTIONS,
  mirror: { env: [], user: { runAsNonRoot: true }, seccomp: true },
};

/** kustomize merges a user's patch by the variable's name, and a `value` beside our `valueFrom` would be refused. */
function inTwoSteps({ name, valueFrom }) {
  const carrier = name.replace(/^KUBEREACH_/, 'ANNOTATION_');
  return [{ name: carrier, valueFrom }, ...(carrier === name ? [] : [{ name, value: `$(${carrier})` }])];
}

function component(mode, container) {
  const spec = { initContainers: [{ ...container, env: container.env.flatMap(inTwoSteps) }] };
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

/** Roughly what an option's value looks like, so that Helm refuses a mistake that would stop every pod. A switch has none. */
function formOf({ placeholder, accepts, schema }) {
  const words = (schema.def.innerType ?? schema.def.in ?? schema).def.entries;
  const choices = words && `^(${Object.keys(words).join('|')})$`;
  const pattern =
    choices ?? { DURATION: '^([0-9.]+|([0-9.]+(ns|us|µs|ms|s|m|h))+)$', N: '^[0-9]+$' }[placeholder];
  // Zero where that is refused, and more than 24 hours.
  const never = [
    /above 0|from 1/.test(accepts) ? '^[^1-9]*$' : '^$',
    placeholder === 'DURATION' && '^(2[5-9]|[3-9][0-9]|[1-9][0-9]{2,})h',
  ]
    .filter(Boolean)
    .join('|');
  return placeholder
    ? { pattern: pattern ?? '.', never, accepts: pattern ? accepts : `a ${placeholder}` }
    : null;
}

/** What the charts must know as inject does. */
function chartRules() {
  const flags = ({ options }) =>
    Object.fromEntries(
      Object.entries(options).map(([name, option]) => [`--${flagName(name)}`, formOf(option)]),
    );
  const rules = {
    gate: initContainer(UNSEEN),
    sidecar: sidecarContainer(UNSEEN, { port: 9740, gateStartup: true, gateReadiness: true }),
    podOptions: POD_OPTIONS.map((name) => `--${flagName(name)}`),
    inClusterNames: IN_CLUSTER_NAMES,
    singlingAnnotations: OPT_IN_ANNOTATIONS,
    apiVariables: API_VARIABLES.source,
    inClusterVariables: IN_CLUSTER_VARIABLES,
    runtimeVariables: RUNTIME_VARIABLES,
    neverMirrored: NEVER_MIRRORED.source,
    optionalReferences: OPTIONAL_REFERENCES,
    pathVariables: PATH_VARIABLES.source,
    nodeCertificates: NODE_CERTIFICATES.source,
    kubeconfigFlag: KUBECONFIG_FLAG.source,
    flagPath: FLAG_PATH.source,
    homeKubeconfig: HOME_KUBECONFIG.source,
    clientByVariable: CLIENT_BY_VARIABLE,
    wellKnownMounts: WELL_KNOWN.source,
    tokenPlace: DEFAULT_MOUNT,
    tokenMounts: TOKEN_MOUNTS.source,
    ourFiles: KUBEREACH_FILES,
    meshContainers: MESH_CONTAINER.source,
    meshProxies: MESH_PROXY.source,
    hopVariables: HOP_VARIABLES,
    loopbackHop: LOOPBACK_HOP.source,
    resources: DEFAULT_RESOURCES,
    guaranteedResources: GUARANTEED_RESOURCES,
    leastLimits: LEAST_LIMITS,
    options: { wait: flags(wait), serve: flags(serve) },
  };
  const lines = Object.entries(rules).map(([name, value]) => `${name}: ${JSON.stringify(value)}\n`);
  return `{{- define "kubereach.rules" -}}\n${NOTICE}${lines.join('')}{{- end -}}\n`;
}

export const GENERATED = [
  ['charts/kubereach/charts/kubereach-container/templates/_rules.tpl', chartRules()],
  ['docs/causes.md', renderCausesDoc()],
  alertRules(),
  ...versionedFiles(),
  // A quota may demand amounts of every container, and kustomize cannot copy the workload's.
  ...component('init', initContainer({ ...UNSEEN, resources: DEFAULT_RESOURCES })),
  ...component('sidecar', sidecarContainer({ ...UNSEEN, resources: DEFAULT_RESOURCES }, { port: 9740 })),
];

if (process.argv[1] === import.meta.filename) {
  for (const [path, content] of GENERATED) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}
