import { type Fault, isFault } from '../../diagnosis/fault.ts';
import { currentTarget } from './kubeconfig/current.ts';
import { homeConfig, loadKubeconfigs, splitPaths } from './kubeconfig/load.ts';
import { firstSet, parseProxy } from './proxy.ts';
import { isMounted, serviceAccountTarget } from './service-account.ts';
import { type Client, type ClientInput, invalidConfig, parseServer, type Target } from './target.ts';

/** kube-rs's `Config::infer`: a kubeconfig, and on any error in it, the pod. */
export const kubeRs: Client = (input) => {
  const configured = fromKubeconfig(input);
  if (!isFault(configured)) return withDebugOverrides(input, configured);
  input.step(`the kubeconfig does not load (${configured.evidence[0]}): in-cluster`);
  const pod = serviceAccountTarget(input);
  // Outside a cluster, the kubeconfig's error is the one that helps.
  if (isFault(pod)) return pod.variant === 'outside-cluster' ? configured : pod;
  if (isMounted(input, 'token') && !isMounted(input, 'namespace')) {
    return invalidConfig(`${input.mount} has no namespace file, which this library insists on`);
  }
  return withDebugOverrides(input, { ...pod, rawToken: true });
};

/** Loads the kubeconfig's target. HTTPS_PROXY applies only on this path, and only if there is no proxy-url. */
function fromKubeconfig(input: ClientInput): Target | Fault {
  const { view, step } = input;
  const listed = splitPaths(view.env.KUBECONFIG);
  const paths = listed.length > 0 ? listed : [homeConfig(view)];
  const origin = listed.length > 0 ? 'KUBECONFIG' : 'the default path';
  const config = loadKubeconfigs(input, paths, origin, { missing: 'fail', currentContext: 'first' });
  const target = currentTarget(input, config, { readsProxyUrl: true });
  if (isFault(target) || target.proxy) return target;
  const variable = firstSet(view.env, 'HTTPS_PROXY', 'https_proxy');
  const proxy = variable && parseProxy(variable.value);
  if (!proxy) return target;
  step(
    `${variable.name} applies whatever NO_PROXY says. A build without the proxy feature stops with an error instead`,
  );
  return { ...target, proxy: { ...proxy, origin: variable.name } };
}

/** Applies the KUBE_RS_DEBUG_ variables, which can impersonate a user and replace the server. */
function withDebugOverrides({ view: { env }, step }: ClientInput, loaded: Target): Target {
  const { KUBE_RS_DEBUG_IMPERSONATE_USER: user, KUBE_RS_DEBUG_IMPERSONATE_GROUP: groups } = env;
  const target = user ? { ...loaded, impersonate: { user, groups: groups?.split(',') } } : loaded;
  const server = parseServer(env.KUBE_RS_DEBUG_OVERRIDE_URL ?? '', 'https');
  if (!server) return target;
  step('KUBE_RS_DEBUG_OVERRIDE_URL replaces the server');
  return { ...target, server, origin: 'KUBE_RS_DEBUG_OVERRIDE_URL', source: 'environment' };
}
