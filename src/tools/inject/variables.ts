import { isRecord } from '../../kube/manifests.ts';
import type { Container, Variable } from '../manifests/workload.ts';

export type Environment = { env: Variable[]; envFrom?: object[] };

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

/** Replaces each $(NAME) in a text as the kubelet will, as far as the manifest spells the values out. */
export function expand(text: string, { env }: Container): string {
  const values = new Map<string, string>();
  // Values that double at each step must not grow without end. No path is longer than this.
  const fill = (value: string): string =>
    value.replace(REFERENCE, (whole, name) => values.get(name) ?? whole).slice(0, 4096);
  for (const { name, value, valueFrom } of text.includes('$(') ? (env ?? []) : [])
    if (!valueFrom) values.set(name, fill(String(value ?? '')));
  return fill(text);
}

/** Copies the variables that bear on API access, and those that they or `texts` refer to with $(NAME). */
export function mirrorVariables(container: Container, texts: string[], anyClient: boolean): Environment {
  const referred = new Set(texts.flatMap(referencesIn));
  const env: Variable[] = [];
  // Backwards, since a value can refer only to what stands before it.
  for (const variable of container.env?.toReversed() ?? []) {
    const { name, value, valueFrom } = variable;
    if (!(API_VARIABLES.test(name) || referred.has(name)) || NEVER_MIRRORED.test(name)) continue;
    env.push(isRecord(valueFrom) ? { ...variable, valueFrom: asOptional(valueFrom) } : variable);
    for (const reference of referencesIn(value)) referred.add(reference);
  }
  // Only for the in-cluster client, and with no $(NAME), is it known which variables matter.
  return withEnvFrom(env.reverse(), container, !anyClient && referred.size === 0);
}

/** Adds a container's envFrom. Where the names that matter are known, a lone Secret is asked for only those keys. */
function withEnvFrom(env: Variable[], { envFrom }: Container, areNamesKnown: boolean): Environment {
  const [secret, secondSecret] = envFrom?.filter(({ secretRef }) => secretRef) ?? [];
  const isReadByKey = secret && areNamesKnown && !secondSecret && !secret.prefix;
  const keys = isReadByKey ? IN_CLUSTER_VARIABLES.filter((key) => !env.some(({ name }) => name === key)) : [];
  const fromSecret = keys.map((key) => ({
    name: key,
    valueFrom: { secretKeyRef: { name: secret?.secretRef?.name, key, optional: true } },
  }));
  const sources = isReadByKey ? envFrom?.filter((source) => source !== secret) : envFrom;
  if (!sources?.length) return { env: [...env, ...fromSecret] };
  // What envFrom brings cannot be left out, only overridden.
  const overrides = RUNTIME_VARIABLES.map((name) => ({ name, value: '' }));
  return { env: [...env, ...fromSecret, ...overrides], envFrom: sources.map(asOptional) };
}

/** The references that can be missing when kubereach's container starts, as when a later init container makes the Secret. */
export const OPTIONAL_REFERENCES = [
  'secretKeyRef',
  'configMapKeyRef',
  'fileKeyRef',
  'secretRef',
  'configMapRef',
];

/** Marks the reference in a valueFrom or envFrom as optional, so that a missing object cannot stop kubereach's container. */
function asOptional(source: object): object {
  const copy: Record<string, object> = { ...source };
  for (const kind of OPTIONAL_REFERENCES) if (copy[kind]) copy[kind] = { ...copy[kind], optional: true };
  return copy;
}
