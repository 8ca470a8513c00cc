import { type Fault, fault, isFault, withEvidence } from '../../../diagnosis/fault.ts';
import { snippet } from '../../../diagnosis/fix.ts';
import { readText } from '../../../kube/view/view.ts';
import { shownPath } from '../../../lib/shown.ts';
import { localhost, nothingConfigured, podKubeconfig } from '../fallback.ts';
import { homeConfig, type Kubeconfig, loadKubeconfigs, splitPaths } from '../kubeconfig/load.ts';
import { type Selection, toTarget } from '../kubeconfig/to-target.ts';
import { locate } from '../misplaced.ts';
import { hasServiceVariables, inCluster, isMounted } from '../service-account.ts';
import { type ClientInput, invalidConfig, serverUrl, type Target } from '../target.ts';
import { withGoProxy } from './proxy.ts';
import { filled, type Overrides, select } from './select.ts';
import { type GoBuild, refusedAuthenticator, validate } from './validate.ts';

/** Which files a Go client loads. An explicit one must exist. */
export interface Files {
  paths: string[];
  origin: string;
  explicit?: boolean;
}

export type GoInput = ClientInput & GoBuild;

const LOCALHOST = 'http://localhost:8080';
const USED_OVER_HTTP = ['as', 'proxy-url', 'disable-compression'];
const URL_LOGIN = /^https:\/\/([^/:]*)(?::([^/]*))?@/; // https://username:password@

export function defaultFiles({ view }: ClientInput, explicit?: string): Files {
  if (explicit) return { paths: [explicit], origin: '--kubeconfig', explicit: true };
  if (view.env.KUBECONFIG)
    return { paths: [...new Set(splitPaths(view.env.KUBECONFIG))], origin: 'KUBECONFIG' };
  return { paths: [homeConfig(view)], origin: 'the default path' };
}

/** Loads a target as controller-runtime and Terraform do: the kubeconfig, else the pod, else nothing. */
export function plainLoader(input: GoInput, files: Files, overrides: Overrides): Target | Fault | undefined {
  const selection = load(input, files, overrides);
  if (isFault(selection)) return selection;
  // A cluster that has only extensions counts as empty.
  const hasCluster = Object.keys(selection.cluster).some((field) => field !== 'extensions');
  if (hasCluster) return configured(input, selection);
  return inClusterPossible(input) ? overriddenInCluster(input, overrides) : undefined;
}

/**
 * Loads a target as kubectl, Helm and Tiller do. Their loader has a default server, and goes in-cluster only while the
 * whole configuration still equals that default: so even a timeout flag sends it to localhost.
 */
export function loaderWithDefaults(input: GoInput, files: Files, overrides: Overrides): Target | Fault {
  const selection = load(input, files, overrides);
  if (isFault(selection)) return selection;
  const defaultServer = input.view.env.KUBERNETES_MASTER || LOCALHOST;
  const { server } = selection.cluster;
  const namesOwnServer = overrides.cluster?.server || (server && server !== defaultServer);
  if (namesOwnServer) return configured(input, selection);

  const defaulted = { ...selection, cluster: { ...selection.cluster, server: defaultServer } };
  const changes = changesFromDefault(defaulted, overrides);
  if (changes.length > 0)
    input.step(`${changes.join(', ')} changes the default configuration: not in-cluster`);
  else if (inClusterPossible(input)) return overriddenInCluster(input, overrides);

  // A kubeconfig that spells out the default server has chosen it, so that is no fallback.
  if (server === defaultServer) return configured(input, selection);
  const why = whyNotInCluster(input, changes);
  return input.view.env.KUBERNETES_MASTER ? masterTarget(input, defaulted, why) : localhost(input, 8080, why);
}

/** Gives the target that KUBERNETES_MASTER names. If the pod has no token, a failure is blamed on that. */
function masterTarget(input: GoInput, selection: Selection, why: Fault): Target | Fault {
  input.step('KUBERNETES_MASTER replaces the default server');
  const target = configured(input, { ...selection, source: 'environment', origin: 'KUBERNETES_MASTER' });
  if (isFault(target)) return target;
  const podLacksToken = why.variant === 'no-token';
  if (!podLacksToken || target.token || target.certificate) return target;
  const note = 'KUBERNETES_MASTER only hides this: it gives the client a server, but no token and no CA.';
  const noToken = fault('token-not-mounted', [...why.evidence, note]);
  return { ...target, suspect: { fault: noToken, explains: 'connection' } };
}

/** Merges the kubeconfigs, applies the overrides, and validates the chosen cluster and user, as client-go does. */
function load(input: GoInput, files: Files, overrides: Overrides): Selection | Fault {
  const config = mergeFiles(input, files);
  if (isFault(config)) return config;
  const selected = select(config, overrides, input);
  if (isFault(selected)) return selected;
  const selection = input.oldClientGo ? withoutNewerFields(selected, input.oldClientGo) : selected;
  return validate(selection, input.view) ?? selection;
}

function mergeFiles(input: GoInput, { paths, origin, explicit }: Files): Kubeconfig | Fault {
  const missing = explicit ? 'fail' : 'skip';
  if (!input.lastEntryWins)
    return loadKubeconfigs(input, paths, origin, { missing, currentContext: 'first' });
  // Read backwards, the last file's entries come first, and the first file still gives the current context.
  return loadKubeconfigs(input, paths.toReversed(), origin, { missing, currentContext: 'last' });
}

/** Drops the fields that an old client-go does not know: tls-server-name came with 18, and proxy-url with 19. */
function withoutNewerFields({ cluster, user, ...rest }: Selection, minor: number): Selection {
  const serverName = minor >= 18 ? cluster['tls-server-name'] : undefined;
  const known = filled({ ...cluster, 'proxy-url': undefined, 'tls-server-name': serverName });
  // Before interactiveMode, every plugin got a terminal if there was one.
  const exec = user.exec && { ...user.exec, interactiveMode: 'IfAvailable' };
  return { ...rest, cluster: known, user: { ...user, exec } };
}

/** Turns the chosen cluster and user into a target, with client-go's rules for credentials and proxies. */
function configured(input: GoInput, selection: Selection): Target | Fault {
  const { cluster, origins } = selection;
  const user = { ...selection.user };
  // A token file wins over the token beside it only while it can be read.
  if (user.token && user.tokenFile && !readText(input.view, user.tokenFile)) user.tokenFile = undefined;
  // client-go reads a server without a scheme as http when it decides whether to attach credentials.
  const target = toTarget({ ...selection, user }, 'http');
  if (isFault(target)) return target;
  const insecureSetting = origins?.['insecure-skip-tls-verify'] ?? 'insecure-skip-tls-verify';
  if (target.insecure && target.ca) return invalidConfig(`${insecureSetting} and a CA are both set`);
  input.step(`server ${serverUrl(target.server)}, from ${target.origin}`);
  applyUrlLogin(input, target, cluster.server ?? '');
  if (target.server.scheme === 'https') target.refusal = refusedAuthenticator(user, input);
  // client-go trims a token that it reads from a file, but sends an inline one as it is.
  const isInlineToken = target.token && 'data' in target.token;
  return withGoProxy({ ...target, rawToken: isInlineToken }, input.view.env);
}

/** Replaces a target's token or plugin with the login in its URL, as in `https://admin:secret@host`, if it has one. */
function applyUrlLogin({ step }: ClientInput, target: Target, url: string): void {
  const login = URL_LOGIN.exec(url);
  if (!login) return;
  step('the username in its URL is sent in place of any token');
  const [, username = '', password = ''] = login;
  Object.assign(target, { token: undefined, plugin: undefined, basic: { username, password } });
}

/** Names the settings that differ from the default. Over http, credentials and TLS settings do not count. */
function changesFromDefault({ cluster, user, origins = {} }: Selection, overrides: Overrides): string[] {
  const { server, extensions: _, ...settings } = filled({ ...cluster, ...user });
  const isHttps = server?.startsWith('https://');
  const fields = Object.keys(settings).filter((field) => isHttps || USED_OVER_HTTP.includes(field));
  const names = fields.map((field) => origins[field as keyof typeof origins] ?? `the kubeconfig's ${field}`);
  return [...(overrides.others ?? []), ...names];
}

/** Whether client-go would find itself in a pod. Notes the answer as a step. */
function inClusterPossible(input: ClientInput): boolean {
  const hasVariables = hasServiceVariables(input.view.env);
  const isPossible = hasVariables && isMounted(input, 'token');
  if (isPossible) input.step('service variables and a token: in-cluster');
  else input.step(`${hasVariables ? 'no token' : 'no service variables'}: not in-cluster`);
  return isPossible;
}

/** Gives the in-cluster target with the only overrides that it takes: a namespace, a CA file and a token. */
function overriddenInCluster(input: ClientInput, overrides: Overrides): Target | Fault {
  const { view } = input;
  const target = inCluster(input);
  if (isFault(target)) return target;
  target.namespace = overrides.namespace || view.env.POD_NAMESPACE || undefined;
  const caFile = overrides.cluster?.['certificate-authority'];
  if (caFile) Object.assign(target, { ca: { file: locate(view, view.cwd, caFile) }, caOptional: false });
  if (!overrides.user?.token) return target;
  const token = { data: overrides.user.token, origin: overrides.origins?.token ?? 'the token setting' };
  return { ...target, token, rawToken: true };
}

/** Explains a fallback to the default server: either there is no usable pod, or `changes` made the client skip it. */
function whyNotInCluster(input: ClientInput, changes: string[]): Fault {
  if (changes.length === 0 || !isMounted(input, 'token')) return nothingConfigured(input);
  const pod = inCluster(input);
  if (isFault(pod)) return nothingConfigured(input);
  const evidence = [
    `With ${changes.join(' and ')} and no kubeconfig, the client ignores the pod's token and service variables.`,
  ];
  return fault('client-localhost-fallback', evidence, {
    variant: 'override',
    retryable: false,
    fix: [snippet(podKubeconfig(pod.server, input.mount))],
  });
}

/** Explains why plainLoader found nothing, for the programs that then stop with an error. */
export function emptyConfiguration(input: ClientInput): Fault {
  const error =
    'The client stops with "no configuration has been provided". Its hint, KUBERNETES_MASTER, has no effect on it.';
  const pod = inCluster(input);
  const hasServer = !isFault(pod);
  if (hasServer)
    return fault('token-not-mounted', [`no token is mounted at ${shownPath(input.mount)}`, error]);
  const notAPod = invalidConfig('there is no kubeconfig with a current context, and this is not a pod');
  return withEvidence(pod.variant === 'outside-cluster' ? notAPod : pod, [error]);
}
