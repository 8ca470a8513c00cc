import { isRecord } from '../../kube/manifests.ts';
import type { Container, Variable } from '../manifests/workload.ts';

/** The variables by which some client chooses its server, its credentials or its proxy. */
export const API_VARIABLES =
  /^(KUBECONFIG|KUBERC|KUBE(RNETES)?_.+|HELM_(KUBE.+|NAMESPACE)|(TILLER|POD)_NAMESPACE|PROXY_(USERNAME|PASSWORD)|SSL_CERT_FILE|GODEBUG|HOME|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy)$/;

/** Those among them that the in-cluster client reads. */
export const IN_CLUSTER_VARIABLES = [
  'KUBERNETES_SERVICE_HOST',
  'KUBERNETES_SERVICE_PORT',
  'HTTPS_PROXY',
  'https_proxy',
  'NO_PROXY',
  'no_proxy',
];

/** Variables that act on Node or its loader before any of kubereach's code runs. */
export const RUNTIME_VARIABLES = [
  'NODE_OPTIONS',
  'NODE_DEBUG',
  'NODE_EXTRA_CA_CERTS',
  'NODE_ICU_DATA',
  'NODE_TLS_REJECT_UNAUTHORIZED',
  'NODE_USE_ENV_PROXY',
  'NODE_V8_COVERAGE',
  'OPENSSL_CONF',
  'LD_AUDIT',
  'LD_LIBRARY_PATH',
  'LD_PRELOAD',
];

/** Left out even where a mirrored value refers to them. */
export const NEVER_MIRRORED = new RegExp(`^(${RUNTIME_VARIABLES.join('|')}|PATH|KUBEREACH_.*)$`);

/** Kubernetes expands $(NAME), and reads $$ as a dollar sign. */
const REFERENCE = /\$\$|\$\(([^)]+)\)/g;

const referencesIn = (text: unknown): string[] =>
  [...String(text).matchAll(REFERENCE)].flatMap(([, name]) => name ?? []);

/** A text as the kubelet will expand it, as far as the manifest spells the values out. */
export function expand(text: string, { env }: Container): string {
  const values = new Map<string, string>();
  // Values that double at each step must not grow without end. No path is longer than this.
  const fill = (value: string): string =>
    value.replace(REFERENCE, (whole, name) => values.get(name) ?? whole).slice(0, 4096);
  for (const { name, value, valueFrom } of text.includes('$(') ? (env ?? []) : [])
    if (!valueFrom) values.set(name, fill(String(value ?? '')));
  return fill(text);
}

/**
 * The container's variables that bear on API access, and those that they or `texts` refer to.
 * `anyClient` says that a client other than the in-cluster one is checked.
 */
export function mirrorVariables(
  container: Container,
  texts: string[],
  anyClient: boolean,
): { env: Variable[]; envFrom: object[] } {
  const referred = new Set(texts.flatMap(referencesIn));
  const env: Variable[] = [];
  // Backwards, since a value can refer only to what stands before it.
  for (const variable of container.env?.toReversed() ?? []) {
    const { name, value, valueFrom } = variable;
    if (!(API_VARIABLES.test(name) || referred.has(name)) || NEVER_MIRRORED.test(name)) continue;
    env.push(isRecord(valueFrom) ? { ...variable, valueFrom: asOptional(valueFrom) } : variable);
    for (const reference of referencesIn(value)) referred.add(reference);
  }
  env.reverse();

  // A Secret's keys cannot be seen, but those that matter can be asked for by name. That needs a known list of
  // names, and a single Secret, since a name may stand only once.
  const sources = container.envFrom ?? [];
  const [secret, second] = sources.filter(({ secretRef }) => secretRef);
  const askedByName = !anyClient && referred.size === 0 && !second && !secret?.prefix ? secret : undefined;
  const asked = IN_CLUSTER_VARIABLES.filter(
    (key) => askedByName && !env.some(({ name }) => name === key),
  ).map((key) => ({
    name: key,
    valueFrom: { secretKeyRef: { name: askedByName?.secretRef?.name, key, optional: true } },
  }));
  const envFrom = sources.filter((source) => source !== askedByName).map(asOptional);
  // What envFrom brings cannot be left out, only overridden.
  const overrides = envFrom.length > 0 ? RUNTIME_VARIABLES.map((name) => ({ name, value: '' })) : [];
  return { env: [...env, ...asked, ...overrides], envFrom };
}

/** The references that can be missing when kubereach's container starts, as when a later init container makes the Secret. */
export const OPTIONAL_REFERENCES = [
  'secretKeyRef',
  'configMapKeyRef',
  'fileKeyRef',
  'secretRef',
  'configMapRef',
];

function asOptional(source: object): object {
  return Object.fromEntries(
    Object.entries(source).map(([kind, reference]) => [
      kind,
      reference && OPTIONAL_REFERENCES.includes(kind) ? { ...reference, optional: true } : reference,
    ]),
  );
}
