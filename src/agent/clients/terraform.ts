import { type Fault, fault, isFault, withEvidence } from '../../diagnosis/fault.ts';
import type { Environment } from '../../kube/view/view.ts';
import { isTrue } from './arguments.ts';
import { localhost, nothingConfigured } from './fallback.ts';
import { emptyConfiguration, type Files, type GoInput, plainLoader } from './go/deferred.ts';
import { filled, type Overrides } from './go/select.ts';
import { expandHome, splitPaths } from './kubeconfig/load.ts';
import { firstSet } from './proxy.ts';
import type { Client, ClientInput, Target } from './target.ts';

const ORIGINS = {
  server: 'KUBE_HOST',
  token: 'KUBE_TOKEN',
  username: 'KUBE_USER',
  password: 'KUBE_PASSWORD',
  'insecure-skip-tls-verify': 'KUBE_INSECURE',
  'certificate-authority-data': 'KUBE_CLUSTER_CA_CERT_DATA',
  'client-certificate-data': 'KUBE_CLIENT_CERT_DATA',
  'client-key-data': 'KUBE_CLIENT_KEY_DATA',
  'tls-server-name': 'KUBE_TLS_SERVER_NAME',
  'proxy-url': 'KUBE_PROXY_URL',
} as const;

const UNSEEN =
  'Settings in .tf files cannot be seen from here, and beat the variables: this holds for an empty provider block';

const IGNORES_KUBECONFIG = 'KUBECONFIG is set, but this provider ignores it: it reads KUBE_CONFIG_PATH.';

/** terraform-provider-kubernetes 2 and later. */
export const terraform: Client = (input) => {
  input.step(UNSEEN);
  const files = namedFiles(input, 'KUBE_CONFIG_PATH', 'KUBE_CONFIG_PATHS');
  const overrides = overridesFrom(input, files, { insecureMeansHttp: true });
  return orLocalhost(input, plainLoader(input, files, overrides), 2);
};

/** terraform-provider-kubernetes 1.11.1 to 1.13. */
export const terraformV1: Client = (input) => {
  input.step(UNSEEN);
  input.step(
    'This follows provider 1.11.1 to 1.13; 1.10 goes in-cluster when the file is missing, and 1.11.0 reports the error',
  );
  return orLocalhost(input, loadV1({ ...input, oldClientGo: 16 }), 1);
};

/** terraform-provider-helm 3. */
export const terraformHelm: Client = (input) =>
  helmProvider({ ...input, lacksOidc: true }, 'KUBE_CONFIG_PATHS', 'KUBE_CONFIG_PATH');

/** terraform-provider-helm 2.17. */
export const terraformHelmV2: Client = (input) =>
  helmProvider({ ...input, lastEntryWins: true }, 'KUBE_CONFIG_PATH', 'KUBE_CONFIG_PATHS');

/** Loads a target as the Helm provider does from version 2. It reports its errors, and never dials localhost. */
function helmProvider(input: GoInput, ...variables: string[]): Target | Fault {
  input.step(UNSEEN);
  const files = namedFiles(input, ...variables);
  const overrides = overridesFrom(input, files);
  // Here, a kubeconfig's proxy-url wins over KUBE_PROXY_URL.
  const { 'proxy-url': proxy, ...cluster } = overrides.cluster ?? {};
  const target = plainLoader(input, files, {
    ...overrides,
    cluster,
    clusterDefaults: { 'proxy-url': proxy },
  });
  return target ?? withEvidence(emptyConfiguration(input), [input.view.env.KUBECONFIG && IGNORES_KUBECONFIG]);
}

/** terraform-provider-helm 1.2 and 1.3. */
export const terraformHelmV1: Client = (input) => {
  input.step(UNSEEN);
  if (input.view.env.KUBE_LOAD_CONFIG_FILE)
    input.step('KUBE_LOAD_CONFIG_FILE crashes this provider unless its block holds a kubernetes block');
  return loadV1({ ...input, oldClientGo: 18 }) ?? emptyConfiguration(input);
};

/** Lists the kubeconfig paths in the first of `variables` that is set. Providers from version 2 on have no default file. */
function namedFiles({ view, step }: ClientInput, ...variables: string[]): Files {
  if (view.env.KUBECONFIG) step('KUBECONFIG is set: ignored');
  const named = firstSet(view.env, ...variables);
  const listed = named?.name === 'KUBE_CONFIG_PATH' ? [named.value] : splitPaths(named?.value);
  const paths = listed.map((path) => expandHome(path, view));
  // `explicit` makes a missing file an error. A single file must exist, but a missing one among several is skipped.
  return { paths, origin: named?.name ?? 'KUBE_CONFIG_PATH', explicit: paths.length === 1 };
}

/** Loads a target as version 1 of both providers does: from one file, which must exist unless loading is off. */
function loadV1(input: GoInput): Target | Fault | undefined {
  const { view, step } = input;
  const loads = isTrue(view.env.KUBE_LOAD_CONFIG_FILE || 'true');
  if (!loads) step('KUBE_LOAD_CONFIG_FILE is off: no kubeconfig');
  const named = firstSet(view.env, 'KUBE_CONFIG', 'KUBECONFIG');
  const paths = loads ? [expandHome(named?.value ?? '~/.kube/config', view)] : [];
  const files = { paths, origin: named?.name ?? 'the default path', explicit: true };
  return plainLoader(input, files, overridesFrom(input, files));
}

/** Falls back to localhost:80, as the Kubernetes provider does if its configuration is empty or does not load. */
function orLocalhost(input: ClientInput, target: Target | Fault | undefined, version: 1 | 2): Target | Fault {
  const { env } = input.view;
  if (!target) {
    const why = nothingConfigured(input, version === 1 ? 'KUBE_CONFIG' : 'KUBE_CONFIG_PATH');
    const ignoresKubeconfig = version === 2 && Boolean(env.KUBECONFIG);
    return localhost(input, 80, withEvidence(why, [ignoresKubeconfig && IGNORES_KUBECONFIG]));
  }
  return isFault(target) ? afterLoadError(input, target, version) : target;
}

/** Gives the error if the provider reports it, or else the fallback to localhost:80 that hides it. */
function afterLoadError(input: ClientInput, error: Fault, version: 1 | 2): Target | Fault {
  if (error.code === 'credential-plugin-failed') return error;
  // The code behind kubernetes_manifest loads the settings too, and reports every error but a missing file.
  const isMissingFile = error.variant === 'missing-file' || error.variant === 'content-as-path';
  if (version === 2 && !isMissingFile) {
    input.step('provider 3.1 stops with this error; the first versions of 2 hide it and dial localhost:80');
    return error;
  }
  input.step('the provider hides the error, and drops every setting');
  const evidence = [
    `The hidden error: ${error.evidence.join('. ')}`,
    input.view.env.KUBE_HOST && 'KUBE_HOST is dropped with the rest.',
  ];
  return localhost(input, 80, fault('client-localhost-fallback', evidence, { variant: 'load-error' }));
}

/** Gives KUBE_HOST as a URL. If it has no scheme, the TLS variables decide on one. */
function serverFrom(env: Environment, insecureMeansHttp: boolean): string | undefined {
  const host = env.KUBE_HOST;
  if (!host) return undefined;
  if (host.includes('://')) return host;
  if (isTrue(env.KUBE_INSECURE)) return insecureMeansHttp ? `http://${host}` : `https://${host}`;
  const hasPem = env.KUBE_CLUSTER_CA_CERT_DATA || env.KUBE_CLIENT_CERT_DATA;
  return hasPem ? `https://${host}` : `http://${host}`;
}

/** Turns the KUBE_ variables into the overrides that client-go lays over the kubeconfig. */
function overridesFrom(input: GoInput, files: Files, { insecureMeansHttp = false } = {}): Overrides {
  const { env } = input.view;
  const value = (field: keyof typeof ORIGINS): string | undefined => env[ORIGINS[field]] || undefined;
  // These variables hold PEM, where the kubeconfig's fields hold base64.
  const encoded = (field: keyof typeof ORIGINS): string => Buffer.from(value(field) ?? '').toString('base64');
  const selectors = {
    context: env.KUBE_CTX,
    clusterName: env.KUBE_CTX_CLUSTER,
    userName: env.KUBE_CTX_AUTH_INFO,
  };
  return {
    // The variables that select an entry count only if there is a kubeconfig.
    ...(files.paths.length > 0 ? filled(selectors) : {}),
    cluster: {
      server: serverFrom(env, insecureMeansHttp),
      'insecure-skip-tls-verify': isTrue(value('insecure-skip-tls-verify')),
      'certificate-authority-data': encoded('certificate-authority-data'),
      'tls-server-name': input.oldClientGo ? undefined : value('tls-server-name'),
      'proxy-url': input.oldClientGo ? undefined : value('proxy-url'),
    },
    user: {
      token: value('token'),
      username: value('username'),
      password: value('password'),
      'client-certificate-data': encoded('client-certificate-data'),
      'client-key-data': encoded('client-key-data'),
    },
    origins: ORIGINS,
  };
}
