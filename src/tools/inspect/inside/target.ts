import type { Configuration, V1Container, V1SecurityContext } from '@kubernetes/client-node';
import type { ClientName } from '../../../agent/clients/options.ts';
import { hostPort } from '../../../kube/net/address.ts';
import { mirrorOf } from '../../inject/mirror.ts';
import { expand } from '../../inject/variables.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import { allContainers, type Container, innermostMount, type Mount } from '../../manifests/workload.ts';
import { apiserverAddresses } from '../analyze/objects/service.ts';
import { itemsOf } from '../objects.ts';
import type { ContainerStatus, Pod, Subject } from '../observation.ts';
import { containerStatuses } from '../pods.ts';

/** The most addresses that `check --apiservers` takes. */
const MAX_APISERVERS = 9;

export type UnnamedContainer = Omit<V1Container, 'name'>;

/** A subject whose `container` is to be checked, with what is needed to do so. */
export interface Target extends Subject {
  pod: Pod;
  status: ContainerStatus | undefined;
  configuration: Configuration;
  /** The client library that the log shows, or else the one that the container's kubeconfig implies. */
  client: ClientName | undefined;
  /** The parts of kubereach's container that are the same however it is run. */
  baseContainer: UnnamedContainer & Required<Pick<V1Container, 'args' | 'env' | 'securityContext'>>;
  /** The ephemeral containers that have been added to the pod so far. */
  attached: string[];
}

/** Prepares the checks of one container: the one that -c names, or that logged the latest error, or else the main one. */
export function targetOf(subject: Subject, pod: Pod, configuration: Configuration): Target {
  const { settings, logs, objects, workload } = subject;
  const wanted = settings.container ?? logs?.errors.at(-1)?.container.name;
  const container = allContainers(workload.spec).find(({ name }) => name === wanted) ?? subject.container;
  const status = containerStatuses(pod).find(({ name }) => name === container.name);
  const apiservers = itemsOf(apiserverAddresses(objects)).slice(0, MAX_APISERVERS).map(hostPort);
  const baseContainer = {
    image: settings.image,
    args: ['check', '--output=json', `--request-timeout=${settings.requestTimeout}ms`],
    // Experiments tell apart the causes of logged errors, so they run only if there are some.
    // These are variables because an older image ignores one that it does not know, but refuses a flag.
    env: [
      { name: 'KUBEREACH_EXPERIMENTS', value: String(Boolean(logs?.errors.length)) },
      { name: 'KUBEREACH_APISERVERS', value: apiservers.join(',') },
    ],
    securityContext: securityContextLike(pod, container.name, status),
  };
  const client = logs?.errors.findLast((error) => error.client)?.client ?? kubeconfigOf(container)?.client;
  return { ...subject, pod, container, status, configuration, client, baseContainer, attached: [] };
}

/**
 * Gives kubereach's container the security context of the workload's, except for `privileged`. Pod Security has
 * already accepted these settings, and reading a process takes the same ids and capabilities as the process has.
 */
function securityContextLike(
  { spec }: Pod,
  container: string,
  status: ContainerStatus | undefined,
): V1SecurityContext {
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  const declared = containers.find(({ name }) => name === container)?.securityContext;
  // The ids in the status come first, since they include those that only the image sets.
  const { uid = declared?.runAsUser, gid = declared?.runAsGroup } = status?.user?.linux ?? {};
  return { ...declared, privileged: undefined, runAsUser: uid, runAsGroup: gid };
}

/**
 * Builds kubereach's container with the workload's variables and mounts that bear on API access, as `inject` would.
 * `missingPaths` is what it cannot see: the mounts that `canMount` refuses, and any kubeconfig in the workload's image.
 */
export function copyContainer(
  { workload, container, client, baseContainer }: Target,
  canMount: (mount: Mount) => boolean,
): { copy: UnnamedContainer; missingPaths: string[] } {
  const clientArgs = kubeconfigArgs(container);
  const mirror = mirrorOf(container, workload.spec, { paths: [], args: clientArgs, anyClient: true });
  const { volumeMounts = [] } = mirror;
  const { image, args, env, securityContext } = baseContainer;
  const copy = {
    image,
    args: [...args, ...(client ? [`--client=${client}`] : []), ...clientArgs],
    env: [...mirror.env, ...env],
    envFrom: mirror.envFrom,
    volumeMounts: volumeMounts.filter(canMount),
    securityContext: { ...securityContext, runAsUser: securityContext.runAsUser ?? mirror.user.runAsUser },
  } as UnnamedContainer;
  const notMounted = volumeMounts.filter((mount) => !canMount(mount)).map(({ mountPath }) => mountPath);
  return { copy, missingPaths: [...kubeconfigsInImage(container, volumeMounts), ...notMounted] };
}

/** Passes a container's --kubeconfig on. kubereach takes what follows `--` as the client's own flags. */
function kubeconfigArgs(container: Container): string[] {
  const kubeconfig = kubeconfigOf(container);
  return kubeconfig?.namedBy === 'flag' ? ['--', `--kubeconfig=${kubeconfig.path}`] : [];
}

/** Returns the paths of a container's kubeconfigs that are under no mount, and so must come from its image. */
function kubeconfigsInImage(container: Container, mounts: Mount[]): string[] {
  const written = kubeconfigOf(container)?.path;
  const paths = written ? expand(written, container).split(':') : [];
  return paths.filter((path) => !innermostMount(mounts, path));
}
