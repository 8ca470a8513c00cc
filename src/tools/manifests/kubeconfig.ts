import type { ClientName } from '../../agent/clients/options.ts';
import { type Container, commandLine, literalEnv } from './workload.ts';

/** The client that a variable gives away. */
export const CLIENT_BY_VARIABLE: Record<string, ClientName> = {
  KUBECONFIG: 'kubectl',
  KUBE_CONFIG_PATH: 'terraform',
  KUBE_CONFIG_PATHS: 'terraform',
};

/** A path that only the kubelet expands. What a shell would make of `$name`, `$(command)` or `*` cannot be known. */
export const FLAG_PATH = /(?:[\w./]|\$\([A-Z\d_]+\))(?:[^\s"';|&<>()`\\$*]|\$\([A-Z\d_]+\))*/;

/** Captures the path in `--kubeconfig=/etc/config`. A flag such as --target-kubeconfig is for another connection. */
export const KUBECONFIG_FLAG = new RegExp(
  `(?:^|\\W)-kubeconfig[= ]["']?(${FLAG_PATH.source})(?:$|[\\s"';|&<>)\`\\\\])`,
  'g',
);

/** A mount of ~/.kube, or of the kubeconfig in it. */
export const HOME_KUBECONFIG = /\/\.kube(\/|\/config)?$/;

export interface Kubeconfig {
  namedBy: 'flag' | 'variable' | 'home';
  /** As written. A variable's value may come from elsewhere, and then there is none. */
  path: string | undefined;
  client: ClientName;
}

/** Finds the kubeconfig that a container's manifest gives it: by a flag, else by a variable, else as a mount of ~/.kube. */
export function kubeconfigOf(container: Container): Kubeconfig | undefined {
  const lastFlagPath = [...commandLine(container).matchAll(KUBECONFIG_FLAG)].at(-1)?.[1];
  if (lastFlagPath) return { namedBy: 'flag', path: lastFlagPath, client: 'kubectl' };
  for (const [variable, client] of Object.entries(CLIENT_BY_VARIABLE)) {
    const isDeclared = container.env?.some(({ name }) => name === variable);
    const path = literalEnv(container, variable);
    // Clients take an empty variable for an absent one.
    const isEmpty = path === '';
    if (isDeclared && !isEmpty) return { namedBy: 'variable', path, client };
  }
  const home = container.volumeMounts?.find(({ mountPath }) => HOME_KUBECONFIG.test(mountPath));
  if (!home) return undefined;
  const path = home.mountPath.replace(HOME_KUBECONFIG, '/.kube/config');
  return { namedBy: 'home', path, client: 'kubectl' };
}
