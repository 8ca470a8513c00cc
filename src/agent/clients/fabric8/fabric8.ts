import { join, resolve } from 'node:path';
import { type Fault, isFault } from '../../../diagnosis/fault.ts';
import { readText } from '../../../kube/view/view.ts';
import { decodeBase64 } from '../../../lib/decode.ts';
import { selectCurrent, storedToken } from '../kubeconfig/current.ts';
import { homeConfig, loadKubeconfigs, noteMissing, splitPaths } from '../kubeconfig/load.ts';
import { DATA_FIELDS, type Selection, toTarget } from '../kubeconfig/to-target.ts';
import { hasServiceVariables, isMounted, serviceAccountTarget } from '../service-account.ts';
import {
  type Client,
  type ClientInput,
  hasCredentials,
  invalidConfig,
  serverUrl,
  type Target,
} from '../target.ts';
import { withProxy } from './proxy.ts';
import { isOn, setting } from './setting.ts';

const DEFAULT_SERVER = { scheme: 'https', host: 'kubernetes.default.svc', port: 443, path: '' } as const;
const BUILT_IN = { source: 'default', origin: "the client's default" } as const;
const UNCONFIGURED: Selection = { ...BUILT_IN, cluster: { server: serverUrl(DEFAULT_SERVER) }, user: {} };

/** The kubeconfig fields that a property or variable replaces. */
const PROPERTIES = {
  server: 'kubernetes.master',
  'certificate-authority': 'kubernetes.certs.ca.file',
  'certificate-authority-data': 'kubernetes.certs.ca.data',
  'client-certificate': 'kubernetes.certs.client.file',
  'client-certificate-data': 'kubernetes.certs.client.data',
  'client-key': 'kubernetes.certs.client.key.file',
  'client-key-data': 'kubernetes.certs.client.key.data',
  token: 'kubernetes.auth.token',
  username: 'kubernetes.auth.basic.username',
  password: 'kubernetes.auth.basic.password',
  as: 'kubernetes.impersonate.username',
} as const;

const UNCHECKED = [
  'kubernetes.truststore.file',
  'kubernetes.keystore.file',
  'kubernetes.disable.hostname.verification',
];

/** fabric8's `Config.autoConfigure`: a kubeconfig or the pod, then properties and variables on top. */
export const fabric8: Client = (input) => {
  input.step(
    'This follows version 7, and the system properties given as arguments; version 6 reads only the first kubeconfig',
  );
  if (isOn(input, 'kubernetes.disable.autoConfig', false)) {
    input.step('automatic configuration is off: the answer depends on what the code sets');
    return { ...BUILT_IN, server: DEFAULT_SERVER };
  }
  for (const property of UNCHECKED) {
    const given = setting(input, property);
    if (given) input.step(`${given.name} is not checked`);
  }
  return autoConfigured(input);
};

function autoConfigured(input: ClientInput): Target | Fault {
  const kubeconfig = fromKubeconfig(input);
  const base = kubeconfig ?? fromPod(input);
  if (isFault(base)) return base;
  const selection = withSettings(input, base);
  // fabric8 has rules of its own for a proxy-url, which withProxy applies.
  const { 'proxy-url': proxyUrl, ...cluster } = selection.cluster;
  const target = toTarget({ ...selection, cluster }, 'https');
  if (isFault(target)) return target;
  if (!kubeconfig) return withProxy(input, withMount(input, target), proxyUrl ?? undefined);

  input.step(`server ${serverUrl(target.server)}, from ${target.origin}`);
  if (base.user.tokenFile && !hasCredentials(target)) {
    const problem = 'the user has tokenFile, which fabric8 never reads';
    input.step(`${problem}: no token`);
    input.warn(invalidConfig(problem, { variant: 'ignored', facts: { name: 'tokenFile', value: 'token' } }));
  }
  return withProxy(input, target, proxyUrl ?? undefined);
}

/** Selects the current context from the kubeconfigs that exist and are not empty. Gives nothing if there are none. */
function fromKubeconfig(input: ClientInput): Selection | Fault | undefined {
  const { view } = input;
  if (!isOn(input, 'kubernetes.auth.tryKubeConfig', true)) return undefined;
  const named = setting(input, 'kubeconfig');
  const hasContent = (path: string) =>
    view.kind(resolve(view.cwd, path)) === 'file' && readText(view, path) !== '';
  const paths = (named ? splitPaths(named.value) : [homeConfig(view)]).filter(hasContent);
  if (paths.length === 0) {
    if (named) noteMissing(input, named.name, named.value, 'skipped');
    return undefined;
  }
  const origin = named?.name ?? 'the default path';
  const config = loadKubeconfigs(input, paths, origin, { missing: 'skip', currentContext: 'first' });
  const selection = isFault(config) ? config : selectCurrent(config, input);
  // If the context is missing but kubernetes.master names a server, fabric8 uses the settings alone, not the pod.
  const lacksContext = isFault(selection) && selection.variant === 'missing-entry';
  return lacksContext && setting(input, 'kubernetes.master') ? UNCONFIGURED : selection;
}

/** Takes the server from the service variables, or else the default. withMount adds the pod's files later. */
function fromPod(input: ClientInput): Selection | Fault {
  const inPod = hasServiceVariables(input.view.env);
  input.step(`no kubeconfig: ${inPod ? 'the service variables' : DEFAULT_SERVER.host}`);
  if (!inPod) return UNCONFIGURED;
  const pod = serviceAccountTarget(input);
  if (isFault(pod)) return pod;
  return { source: pod.source, origin: pod.origin, cluster: { server: serverUrl(pod.server) }, user: {} };
}

/** The fields of a cluster and of a user, in one object. */
type Entry = Selection['cluster'] & Selection['user'];

/** Lays the properties and variables over a cluster and a user, since they win over a kubeconfig. */
function withSettings(input: ClientInput, base: Selection): Selection {
  const entry: Entry = { ...base.cluster, ...readUser(base.user, input) };
  const origins: Selection['origins'] = {};
  for (const field of Object.keys(PROPERTIES) as (keyof typeof PROPERTIES)[]) {
    const given = setting(input, PROPERTIES[field]);
    if (!given) continue;
    entry[field] = given.value;
    origins[field] = given.name;
  }
  entry['as-groups'] = setting(input, 'kubernetes.impersonate.group')?.value.split(',');
  const isInsecureInFile = Boolean(entry['insecure-skip-tls-verify']);
  entry['insecure-skip-tls-verify'] = isOn(input, 'kubernetes.trust.certificates', isInsecureInFile);
  encodePlainPem(entry);
  chooseLoginOrToken(entry);
  const namespace = setting(input, 'kubernetes.namespace')?.value ?? base.namespace;
  const selection = { ...base, cluster: entry, user: entry, origins, namespace };
  if (!origins.server) return selection;
  input.step(`${origins.server} always wins`);
  return { ...selection, source: 'environment', origin: origins.server };
}

/** Encodes the `-data` fields that are not yet base64. fabric8 also takes plain PEM there, but toTarget does not. */
function encodePlainPem(entry: Entry): void {
  for (const field of DATA_FIELDS) {
    const data = entry[field];
    if (!data) continue;
    const isBase64 = !/\s/.test(data) && decodeBase64(data);
    if (!isBase64) entry[field] = Buffer.from(data).toString('base64');
  }
}

/** Drops the token if there is both a username and a password. Otherwise drops those two, as fabric8 needs both. */
function chooseLoginOrToken(entry: Entry): void {
  if (entry.username && entry.password) entry.token = undefined;
  else Object.assign(entry, { username: undefined, password: undefined });
}

/** Keeps what fabric8 reads of a kubeconfig's user: neither impersonation nor tokenFile. */
function readUser(user: Selection['user'], { step }: ClientInput): Selection['user'] {
  const {
    as,
    'as-uid': _uid,
    'as-user-extra': _extra,
    tokenFile: _file,
    'auth-provider': provider,
    ...kept
  } = user;
  if (as)
    step("fabric8 ignores a kubeconfig's as: it acts as another only by KUBERNETES_IMPERSONATE_USERNAME");
  // A plugin's token replaces an inline one.
  if (kept.token && kept.exec) return { ...kept, token: undefined };
  // With no inline token, a provider's stored token is used and the plugin does not run.
  if (!kept.token && provider) return { ...kept, token: storedToken(user), exec: undefined };
  return kept;
}

/** Fills in the pod's CA and token where no setting gave any. With a client certificate, the token may be absent. */
function withMount(input: ClientInput, target: Target): Target {
  if (!isOn(input, 'kubernetes.auth.tryServiceAccount', true)) return target;
  const mounted = (name: string) => ({ file: join(input.mount, name), mounted: true });
  const withCa = target.ca ? target : { ...target, ca: mounted('ca.crt'), caOptional: true };
  if (target.token || target.basic) return withCa;
  const file = setting(input, 'kubernetes.auth.serviceAccount.token')?.value;
  if (file) return { ...withCa, token: { file } };
  if (target.certificate && !isMounted(input, 'token')) return withCa;
  return { ...withCa, token: mounted('token') };
}
