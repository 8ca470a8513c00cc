import { IN_CLUSTER_NAMES } from '../../agent/clients/options.ts';
import { type ApiNeed, ownToken, TOKEN } from '../manifests/api-use.ts';
import { type Kubeconfig, kubeconfigOf } from '../manifests/kubeconfig.ts';
import type { Container, PodSpec } from '../manifests/workload.ts';
import type { AnnotatedOptions } from './annotations.ts';
import { canRead } from './mirror.ts';
import type { Request } from './options.ts';
import { expand } from './variables.ts';

export interface ClientChoice {
  /** The client that inject chose, to be passed as --client. */
  name?: string;
  /** Whether inject or the user has named a client, or a directory for the token. */
  isNamed: boolean;
  /** What follows `--`. */
  args: string[];
  /** Why kubereach's containers would find no credentials that they can read. */
  problem?: string;
  warning?: string;
}

/**
 * Chooses the credentials that kubereach checks. A --kubeconfig flag leaves no doubt that the program uses that file.
 * A variable or a mounted ~/.kube may be meant for another cluster, so those count only where there is no token.
 */
export function chooseClient(
  need: ApiNeed,
  pod: PodSpec,
  request: Request,
  annotated: AnnotatedOptions,
): ClientChoice {
  const { container, hasToken } = need;
  if (request.locatesCredentials) return clientOfUser(need, pod, request);
  const useToken = { isNamed: annotated.has('--client'), args: [], problem: tokenProblem(need, pod) };
  const kubeconfig = kubeconfigOf(container);
  if (!kubeconfig) return useToken;
  if (hasToken && kubeconfig.namedBy !== 'flag') return useToken;

  // A variable is copied to kubereach's containers, so it needs no flag.
  const args = kubeconfig.namedBy === 'variable' ? [] : [`--kubeconfig=${kubeconfig.path}`];
  const useKubeconfig = { name: kubeconfig.client, isNamed: true, args };
  if (isReadable(kubeconfig, container, pod)) return useKubeconfig;
  const problem = `the kubeconfig of container ${container.name} is in no volume that kubereach can read before the workload starts`;
  if (hasToken) return { ...useToken, warning: `${problem}, so its token is checked instead` };
  return { ...useKubeconfig, problem };
}

/** Keeps the client that the user named. It has a problem only if no file or variable could give it credentials. */
function clientOfUser(need: ApiNeed, pod: PodSpec, request: Request): ClientChoice {
  const { env, envFrom } = need.container;
  const mayFindCredentials =
    need.hasCredentials || request.paths.length > 0 || env?.length || envFrom?.length;
  const problem = mayFindCredentials ? undefined : tokenProblem(need, pod);
  return { isNamed: true, args: request.clientArgs, problem };
}

/** Says why kubereach's containers could not use the workload's token, or nothing if they could. */
function tokenProblem({ container, hasToken, hasCredentials }: ApiNeed, pod: PodSpec): string | undefined {
  if (!hasCredentials) return 'it has no token; set automountServiceAccountToken: true on the pod';
  if (!hasToken) return 'its token is not in the usual directory; name that with --service-account-dir';
  const isAutomounted = !ownToken(container, pod);
  if (isAutomounted || canRead(TOKEN, container, pod)) return undefined;
  return `only the image's user can read the token of container ${container.name}; set runAsUser or fsGroup`;
}

/** Whether kubereach could read a kubeconfig. One whose path the manifest does not show may be in any mount. */
function isReadable({ path }: Kubeconfig, container: Container, pod: PodSpec): boolean {
  const mountPaths = (container.volumeMounts ?? []).map(({ mountPath }) => mountPath);
  const files = path ? expand(path, container).split(':') : mountPaths;
  return files.some((file) => canRead(file, container, pod));
}

/** Gives kubereach's flags, and then the client's. A flag that the pod annotates is dropped, since it would override the annotation. */
export function withClient(flags: string[], client: ClientChoice, annotated: AnnotatedOptions): string[] {
  const allFlags = client.name ? [...flags, `--client=${client.name}`] : flags;
  const withoutValue = (flag: string): string => flag.replace(/=.*/s, '');
  const ownFlags = allFlags.filter((flag) => !annotated.has(withoutValue(flag)));
  // The in-cluster client takes no arguments.
  const annotatesInCluster = IN_CLUSTER_NAMES.includes(String(annotated.get('--client')));
  if (client.args.length === 0 || annotatesInCluster) return ownFlags;
  return [...ownFlags, '--', ...client.args];
}
