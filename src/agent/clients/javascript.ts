import { type Fault, isFault } from '../../diagnosis/fault.ts';
import { localhost, nothingConfigured } from './fallback.ts';
import { currentTarget, lenientUser, storedToken } from './kubeconfig/current.ts';
import { homeConfig, loadKubeconfigs, repeatedEntry, splitPaths } from './kubeconfig/load.ts';
import type { User } from './kubeconfig/schema.ts';
import { isMounted, PLAIN_HTTP_PORTS, serviceAccountTarget } from './service-account.ts';
import { type Client, type ClientInput, invalidConfig, type Target } from './target.ts';

/** kubernetes-client/javascript's `loadFromDefault()`. It reads no proxy variables. */
export const javascript: Client = (input) => {
  const target = load(input);
  if (isFault(target)) return target;
  if (target.server.scheme === 'http')
    input.step('From version 1.1.2, the library throws "HTTP protocol is not allowed" instead of connecting');
  // The variable counts only with --process. In kubereach's own environment, it is meant for kubereach's Node.
  const { process: workload, env } = input.view;
  const isInsecure = workload && env.NODE_TLS_REJECT_UNAUTHORIZED === '0';
  return isInsecure ? { ...target, insecure: true } : target;
};

/** Finds the server in the library's order: KUBECONFIG, ~/.kube/config, the pod, and last localhost:8080. */
function load(input: ClientInput): Target | Fault {
  const { view, step } = input;
  if (view.env.KUBECONFIG) return fromFiles(input, splitPaths(view.env.KUBECONFIG), 'KUBECONFIG');
  if (view.env.HOME && view.kind(homeConfig(view)))
    return fromFiles(input, [homeConfig(view)], 'the default path');
  if (!isMounted(input, 'token')) {
    step('no kubeconfig and no token: not in-cluster');
    return localhost(input, 8080, nothingConfigured(input));
  }
  step('no kubeconfig, and a token: in-cluster');
  const target = serviceAccountTarget(input);
  if (isFault(target) || !PLAIN_HTTP_PORTS.includes(target.server.port)) return target;
  step(`port ${target.server.port} selects http`);
  // The token and the CA are left out, as they are from every target that uses plain HTTP.
  return { server: { ...target.server, scheme: 'http' }, source: target.source, origin: target.origin };
}

/** Loads kubeconfigs as the library does: it refuses any cluster with no server, and a name that a merge repeats. */
function fromFiles(input: ClientInput, paths: string[], origin: string): Target | Fault {
  const config = loadKubeconfigs(input, paths, origin, { missing: 'fail', currentContext: 'last' });
  if (isFault(config)) return config;
  const broken = config.clusters.find((cluster) => !cluster.value.server);
  if (broken) return invalidConfig(`the cluster "${broken.name}" in ${broken.file} has no server`);
  const repeated = paths.length > 1 ? repeatedEntry(config, 'merge') : undefined;
  return repeated ?? currentTarget(input, config, { readUser, readsProxyUrl: true });
}

/** Keeps what the library reads of a kubeconfig's user. It impersonates by name only. */
function readUser(written: User, { step }: ClientInput): User {
  const { 'as-uid': _uid, 'as-groups': _groups, 'as-user-extra': _extra, ...user } = lenientUser(written);
  // The library asks a plugin before the oidc provider, but after the clouds' providers.
  const pluginFirst = user.exec && written['auth-provider']?.name === 'oidc';
  const token = user.token || (pluginFirst ? undefined : storedToken(written));
  if (user.tokenFile && !user.token)
    step('the user has tokenFile, but this library reads only token-file: no token');
  return { ...user, token, tokenFile: token ? undefined : user['token-file'] };
}
