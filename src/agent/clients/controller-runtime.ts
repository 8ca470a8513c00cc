import { pickFlags } from './arguments.ts';
import { defaultFiles, emptyConfiguration, plainLoader } from './go/deferred.ts';
import { hasServiceVariables, inCluster, isMounted } from './service-account.ts';
import type { Client } from './target.ts';

/** `GetConfig`. The pod beats ~/.kube/config here, the reverse of kubectl, and there is no localhost. */
export const controllerRuntime: Client = (input) => {
  const { env } = input.view;
  // Go's own flag package takes one dash as well as two.
  const args = input.args.map((argument) => argument.replace(/^-kubeconfig\b/, '--kubeconfig'));
  const explicit = pickFlags(args, { valued: ['kubeconfig'] }).last('kubeconfig');
  if (!explicit && !env.KUBECONFIG && hasServiceVariables(env) && isMounted(input, 'token')) {
    input.step('no --kubeconfig and no KUBECONFIG; service variables and a token: in-cluster');
    return inCluster(input);
  }
  return plainLoader(input, defaultFiles(input, explicit), {}) ?? emptyConfiguration(input);
};
