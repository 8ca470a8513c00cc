import { resolve } from 'node:path';
import { type Fault, fault, isFault } from '../../diagnosis/fault.ts';
import { localhost, nothingConfigured } from './fallback.ts';
import { currentTarget, storedToken } from './kubeconfig/current.ts';
import { homeConfig, loadKubeconfigs, noteMissing } from './kubeconfig/load.ts';
import type { User } from './kubeconfig/schema.ts';
import { isMounted, serviceAccountTarget } from './service-account.ts';
import type { Client, ClientInput, Target } from './target.ts';

/** kubernetes-client/java's `ClientBuilder.standard()`. It knows a pod by its CA, not by its token. */
export const java: Client = (input) => {
  input.step("The JVM's own proxy properties are not checked");
  return fromKubeconfig(input) ?? fromPod(input);
};

/** Loads the first file in KUBECONFIG, or else ~/.kube/config. Gives nothing if neither exists. */
function fromKubeconfig(input: ClientInput): Target | Fault | undefined {
  const { view } = input;
  const candidates = [
    { origin: 'KUBECONFIG', path: view.env.KUBECONFIG?.split(':')[0] },
    { origin: 'the default path', path: view.env.HOME && homeConfig(view) },
  ];
  for (const { origin, path } of candidates) {
    if (!path) continue;
    if (!view.kind(resolve(view.cwd, path))) {
      noteMissing(input, origin, path, 'skipped');
      continue;
    }
    const rules = { missing: 'fail', currentContext: 'first', tokenFileInCwd: true } as const;
    const config = loadKubeconfigs(input, [path], origin, rules);
    const target = currentTarget(input, config, { readUser: firstCredential, defaultScheme });
    return isFault(target) ? target : { ...target, rawToken: !target.plugin };
  }
  return undefined;
}

/** Goes in-cluster if the pod's CA is mounted, and otherwise to localhost:8080. */
function fromPod(input: ClientInput): Target | Fault {
  const { step } = input;
  if (isMounted(input, 'ca.crt')) {
    step('ca.crt is mounted: in-cluster');
    return serviceAccountTarget(input);
  }
  step('no ca.crt: not in-cluster');
  const evidence = [`${input.mount} has a token but no ca.crt, which is how this library knows a pod.`];
  const noCa = fault('client-localhost-fallback', evidence, { variant: 'no-ca' });
  return localhost(input, 8080, isMounted(input, 'token') ? noCa : nothingConfigured(input));
}

function defaultScheme(server: string): 'http' | 'https' {
  return server.includes(':443') ? 'https' : 'http';
}

/** Keeps only the first kind of credential that a user has, in the library's order, since it ignores the rest. */
function firstCredential(user: User, { step }: ClientInput): User {
  const { as, username, password, exec, token, tokenFile } = user;
  if (as) step('the user has as, but this library does not impersonate: ignored');
  const hasCertificate = user['client-certificate'] || user['client-certificate-data'];
  const hasKey = user['client-key'] || user['client-key-data'];
  if (hasCertificate && hasKey)
    return Object.fromEntries(Object.entries(user).filter(([field]) => field.startsWith('client-')));
  if (username && password) return { username, password };
  const isKnownProvider = ['gcp', 'oidc'].includes(user['auth-provider']?.name ?? '');
  const stored = storedToken(user);
  if (isKnownProvider && stored) return { token: stored };
  if (exec) return { exec };
  return token ? { token } : { tokenFile };
}
