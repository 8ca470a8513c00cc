import type { Environment } from '../../kube/view/view.ts';
import { type Flags, isTrue, pickFlags } from './arguments.ts';
import { defaultFiles, loaderWithDefaults } from './go/deferred.ts';
import type { Overrides } from './go/select.ts';
import type { Client } from './target.ts';

/** Each setting's flag, and the variable that the flag beats. */
const SETTINGS = {
  context: ['kube-context', 'HELM_KUBECONTEXT'],
  namespace: ['namespace', 'HELM_NAMESPACE'],
  server: ['kube-apiserver', 'HELM_KUBEAPISERVER'],
  'certificate-authority': ['kube-ca-file', 'HELM_KUBECAFILE'],
  'tls-server-name': ['kube-tls-server-name', 'HELM_KUBETLS_SERVER_NAME'],
  'insecure-skip-tls-verify': ['kube-insecure-skip-tls-verify', 'HELM_KUBEINSECURE_SKIP_TLS_VERIFY'],
  token: ['kube-token', 'HELM_KUBETOKEN'],
  as: ['kube-as-user', 'HELM_KUBEASUSER'],
  'as-groups': ['kube-as-group', 'HELM_KUBEASGROUPS'],
} as const;

/** Helm 3 and 4: kubectl's loader, with each setting taken from its flag or else from its variable. */
export const helm: Client = (input) => {
  const insecureFlag = 'kube-insecure-skip-tls-verify';
  const flagNames = Object.values(SETTINGS).map(([flag]) => flag);
  const flags = pickFlags(input.args, {
    valued: ['kubeconfig', ...flagNames.filter((flag) => flag !== insecureFlag)],
    switches: [insecureFlag],
    short: { n: 'namespace' },
  });
  const files = defaultFiles(input, flags.last('kubeconfig'));
  return loaderWithDefaults(input, files, overridesFrom(flags, input.view.env));
};

/** Turns Helm's flags and variables into the overrides that client-go lays over the kubeconfig. */
function overridesFrom(flags: Flags, env: Environment): Overrides {
  const setting = (key: keyof typeof SETTINGS): string | undefined => {
    const [flag, variable] = SETTINGS[key];
    return flags.last(flag) ?? (env[variable] || undefined);
  };
  const groupFlags = flags.all('kube-as-group');
  const origins = Object.entries(SETTINGS).map(([key, [flag, variable]]) => [
    key,
    flags.last(flag) ? `--${flag}` : variable,
  ]);
  return {
    context: setting('context'),
    namespace: setting('namespace'),
    cluster: {
      server: setting('server'),
      'certificate-authority': setting('certificate-authority'),
      'tls-server-name': setting('tls-server-name'),
      'insecure-skip-tls-verify': isTrue(setting('insecure-skip-tls-verify')),
    },
    user: {
      token: setting('token'),
      as: setting('as'),
      'as-groups': groupFlags.length > 0 ? groupFlags : setting('as-groups')?.split(',').filter(Boolean),
    },
    origins: Object.fromEntries(origins),
  };
}

/** Tiller 2.17: kubectl's loader, with no flags. */
export const tiller: Client = (input) =>
  loaderWithDefaults({ ...input, oldClientGo: 16 }, defaultFiles(input), {
    namespace: input.view.env.TILLER_NAMESPACE || undefined,
  });
