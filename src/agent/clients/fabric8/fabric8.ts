import { join, resolve } from 'node:path';
import { type Fault, fault, isFault } from '../../../diagnosis/fault.ts';
import { readText } from '../../../kube/view/view.ts';
import { decodeBase64 } from '../../../lib/decode.ts';
import { selectCurrent, storedToken } from '../kubeconfig/current.ts';
import { homeConfig, loadKubeconfigs, noteMissing, splitPaths } from '../kubeconfig/load.ts';
import { DATA_FIELDS, type Selection, toTarget } from '../kubeconfig/to-target.ts';
import { hasServiceVariables, isMounted, serviceAccountTarget } from '../service-account.ts';
import { type Client, type ClientInput, serverUrl, type Target } from '../target.ts';
import { withProxy } from './proxy.ts';
import { isOn, type Setting, settingsOf } from './setting.ts';

const DEFAULT_SERVER = { scheme: 'https', host: 'kubernetes.default.svc', port: 443, path: '' } as const;
const BARE = { source: 'default', origin: "the client's default" } as const;
const NOTHING: Selection = { ...BARE, cluster: { server: serverUrl(DEFAULT_SERVER) }, user: {} };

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

const UNJUDGED = [
  'kubernetes.truststore.file',
  'kubernetes.keystore.file',
  'kubernetes.disable.hostname.verification',
];

/** fabric8's `Config.autoConfigure`: a kubeconfig or the pod, then properties and variables on top. */
export const fabric8: Client = (input) => {
  const setting = settingsOf(input);
  input.step(
    'This follows version 7, and the system properties given as arguments; version 6 reads only the first kubeconfig',
  );
  if (isOn(setting('kubernetes.disable.autoConfig'), false)) {
    input.step('automatic configuration is off: the answer depends on what the code sets');
    return { ...BARE, server: DEFAULT_SERVER };
  }
  for (const { name } of UNJUDGED.flatMap((property) => setting(property) ?? []))
    input.step(`${name} is not checked`);

  const configured = fromKubeconfig(input, setting);
  const base = configured ?? fromPod(input);
  if (isFault(base)) return base;
  const selection = overridden(input, setting, base);
  const proxyUrl = selection.cluster['proxy-url'] ?? undefined;
  const target = toTarget(
    { ...selection, cluster: { ...selection.cluster, 'proxy-url': undefined } },
    'https',
  );
  if (isFault(target)) return target;
  if (!configured) return withProxy(input, setting, withMount(input, setting, target), proxyUrl);

  input.step(`server ${serverUrl(target.server)}, from ${target.origin}`);
  if (base.user.tokenFile && !(target.token ?? target.basic ?? target.certificate ?? target.plugin)) {
    const problem = 'the user has tokenFile, which fabric8 never reads';
    input.step(`${problem}: no token`);
    const facts = { name: 'tokenFile', value: 'token' };
    input.warn(fault('client-config-invalid', [problem], { variant: 'ignored', facts }));
  }
  return withProxy(input, setting, target, proxyUrl);
};

function fromKubeconfig(input: ClientInput, setting: Setting): Selection | Fault | undefined {
  const { view } = input;
  if (!isOn(setting('kubernetes.auth.tryKubeConfig'), true)) return undefined;
  const named = setting('kubeconfig');
  const listed = named ? splitPaths(named.value) : [homeConfig(view)];
  const paths = listed.filter(
    (path) => view.kind(resolve(view.cwd, path)) === 'file' && readText(view, path) !== '',
  );
  if (paths.length === 0) {
    if (named) noteMissing(input, named.name, named.value, 'skipped');
    return undefined;
  }
  const config = loadKubeconfigs(input, paths, named?.name ?? 'the default path', {
    missing: 'skip',
    currentContext: 'first',
  });
  const selection = isFault(config) ? config : selectCurrent(config, input);
  // With no context to use, the settings are all that it has. It does not turn to the pod.
  const rescued = isFault(selection) && selection.variant === 'missing-entry' && setting('kubernetes.master');
  return rescued ? NOTHING : selection;
}

function fromPod(input: ClientInput): Selection | Fault {
  const inPod = hasServiceVariables(input.view.env);
  input.step(`no kubeconfig: ${inPod ? 'the service variables' : DEFAULT_SERVER.host}`);
  if (!inPod) return NOTHING;
  const pod = serviceAccountTarget(input);
  if (isFault(pod)) return pod;
  return { source: pod.source, origin: pod.origin, cluster: { server: serverUrl(pod.server) }, user: {} };
}

/** Keeps what fabric8 reads of a kubeconfig's user, and lays the settings over that and the cluster. */
function overridden({ step }: ClientInput, setting: Setting, base: Selection): Selection {
  const { as, tokenFile: _, 'auth-provider': provider, ...read } = base.user;
  if (as)
    step("fabric8 ignores a kubeconfig's as: it acts as another only by KUBERNETES_IMPERSONATE_USERNAME");
  const entry: Selection['cluster'] & Selection['user'] = {
    ...base.cluster,
    ...read,
    // A plugin's token replaces one in place, but a provider keeps the plugin from running.
    token: read.token ? (read.exec ? undefined : read.token) : storedToken(base.user),
    exec: provider && !read.token ? undefined : read.exec,
    'as-uid': undefined,
    'as-user-extra': undefined,
    'as-groups': setting('kubernetes.impersonate.group')?.value.split(','),
  };
  const origins: Selection['origins'] = {};
  for (const field of Object.keys(PROPERTIES) as (keyof typeof PROPERTIES)[]) {
    const given = setting(PROPERTIES[field]);
    if (given) [entry[field], origins[field]] = [given.value, given.name];
  }
  // What is not base64 is taken as it stands.
  for (const field of DATA_FIELDS) {
    const data = entry[field];
    if (data && (/\s/.test(data) || !decodeBase64(data))) entry[field] = Buffer.from(data).toString('base64');
  }
  if (entry.username && entry.password) entry.token = undefined;
  else [entry.username, entry.password] = [undefined, undefined];
  entry['insecure-skip-tls-verify'] = isOn(
    setting('kubernetes.trust.certificates'),
    entry['insecure-skip-tls-verify'] ?? false,
  );
  if (origins.server) step(`${origins.server} always wins`);
  return {
    ...base,
    ...(origins.server && { source: 'environment', origin: origins.server }),
    cluster: entry,
    user: entry,
    origins,
    namespace: setting('kubernetes.namespace')?.value ?? base.namespace,
  };
}

/** The pod's files fill in for what no setting gave. With a certificate to show, the token may be absent. */
function withMount(input: ClientInput, setting: Setting, target: Target): Target {
  if (!isOn(setting('kubernetes.auth.tryServiceAccount'), true)) return target;
  const named = setting('kubernetes.auth.serviceAccount.token')?.value;
  const token = named ? { file: named } : { file: join(input.mount, 'token'), mounted: true };
  const needsNone =
    target.token ?? target.basic ?? (target.certificate && !named && !isMounted(input, 'token'));
  return {
    ...target,
    ...(!needsNone && { token }),
    ...(!target.ca && { ca: { file: join(input.mount, 'ca.crt'), mounted: true }, caOptional: true }),
  };
}
