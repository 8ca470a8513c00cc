import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { localhost, nothingConfigured } from './fallback.ts';
import { currentTarget, lenientUser, storedToken } from './kubeconfig/current.ts';
import { homeConfig, loadKubeconfigs, repeatedEntry, splitPaths } from './kubeconfig/load.ts';
import type { Selection } from './kubeconfig/to-target.ts';
import { isMounted, PLAIN_HTTP_PORTS, serviceAccountTarget } from './service-account.ts';
import type { Client, ClientInput, Target } from './target.ts';

/** kubernetes-client/javascript's `loadFromDefault()`. It reads no proxy variables. */
export const javascript: Client = (input) => {
  const target = load(input);
  if (isFault(target)) return target;
  if (target.server.scheme === 'http')
    input.step('From version 1.1.2, the library throws "HTTP protocol is not allowed" instead of connecting');
  // In kubereach's own environment, this variable is meant for the Node that runs kubereach.
  const { process, env } = input.view;
  return process && env.NODE_TLS_REJECT_UNAUTHORIZED === '0' ? { ...target, insecure: true } : target;
};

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
  return { server: { ...target.server, scheme: 'http' }, source: target.source, origin: target.origin };
}

function fromFiles(input: ClientInput, paths: string[], origin: string): Target | Fault {
  const config = loadKubeconfigs(input, paths, origin, { missing: 'fail', currentContext: 'last' });
  if (isFault(config)) return config;
  const serverless = config.clusters.find((cluster) => !cluster.value.server);
  if (serverless)
    return fault('client-config-invalid', [
      `the cluster "${serverless.name}" in ${serverless.file} has no server`,
    ]);
  const repeated = paths.length > 1 ? repeatedEntry(config, 'merge') : undefined;
  const adjust = (selection: Selection): Selection => {
    const user = lenientUser(selection.user);
    // The library asks a plugin before the oidc provider, but after the clouds' providers.
    const pluginFirst = user.exec && selection.user['auth-provider']?.name === 'oidc';
    const token = user.token || (pluginFirst ? undefined : storedToken(selection.user));
    if (user.tokenFile && !user.token)
      input.step('the user has tokenFile, but this library reads only token-file: no token');
    const userOnly = { 'as-uid': undefined, 'as-groups': undefined, 'as-user-extra': undefined };
    return {
      ...selection,
      user: { ...user, ...userOnly, token, tokenFile: token ? undefined : user['token-file'] },
    };
  };
  return currentTarget(input, repeated ?? config, { adjust });
}
