import { DEFAULT_MOUNT } from '../../agent/clients/service-account.ts';
import { ownToken } from '../manifests/api-use.ts';
import { kubeconfigOf } from '../manifests/kubeconfig.ts';
import {
  type Container,
  innermostMount,
  isWithin,
  literalEnv,
  type Mount,
  type PodSpec,
  type Variable,
  type Volume,
  volumeOf,
} from '../manifests/workload.ts';
import { expand, mirrorVariables } from './variables.ts';

/** What the agent takes from the workload, to stand where it stands. */
export interface Mirror {
  env: Variable[];
  envFrom?: object[];
  volumeMounts?: Mount[];
  user: { runAsUser?: number; runAsGroup?: number; runAsNonRoot: boolean };
  /** Some of OpenShift's SCCs refuse any profile, and the restricted level demands one. The workload knows which holds. */
  seccomp: boolean;
}

/**
 * `args` are those of kubereach's containers, and `paths` are further files that they are told to read. `anyClient` says that a
 * client other than the in-cluster one is checked.
 */
export function mirrorOf(
  container: Container,
  pod: PodSpec,
  { paths, args, anyClient }: { paths: string[]; args: string[]; anyClient: boolean },
): Mirror {
  const mounts = mirrorMounts(container, pod, paths, anyClient);
  const own = container.securityContext ?? {};
  const uid = own.runAsUser ?? pod.securityContext?.runAsUser;
  // A kubeconfig on the node is usually for root alone, and so is the image that reads it.
  const readsNode = anyClient && mounts.some((mount) => volumeOf(mount, pod).hostPath);
  const mayBeRoot = !(own.runAsNonRoot ?? pod.securityContext?.runAsNonRoot);
  const presumedRoot = readsNode && mayBeRoot && typeof uid !== 'number';
  const runAsUser = presumedRoot ? 0 : (own.runAsUser ?? undefined);
  const texts = [...args, ...mounts.map(({ subPathExpr }) => String(subPathExpr))];
  const { env, envFrom } = mirrorVariables(container, texts, anyClient);
  return {
    env,
    envFrom: envFrom.length > 0 ? envFrom : undefined,
    volumeMounts: mounts.length > 0 ? mounts : undefined,
    user: { runAsUser, runAsGroup: own.runAsGroup ?? undefined, runAsNonRoot: !presumedRoot && uid !== 0 },
    seccomp: Boolean(own.seccompProfile),
  };
}

/** Variables whose values are files that a client reads to connect. */
export const PATH_VARIABLES =
  /^(KUBECONFIG|KUBE_CONFIG(_PATHS?)?|SSL_CERT_FILE|HELM_KUBECAFILE|KUBERNETES_(CERTS_CA_FILE|AUTH_SERVICEACCOUNT_TOKEN))$/;
export const WELL_KNOWN =
  /^(\/var)?\/run\/secrets\/kubernetes\.io(\/|$)|\/\.kube(\/|$)|^\/etc\/(hosts|resolv\.conf)$/;
export const TOKEN_MOUNTS = /^(\/var)?\/run\/secrets\/kubernetes[.]io/;
/** Where a node keeps the certificates that its kubeconfigs name. */
export const NODE_CERTIFICATES = /\/(kubernetes|kubelet)\/(pki|ssl|certs)(\/|$)/;
export const KUBEREACH_FILES = ['/nodejs', '/opt/kubereach', '/usr/local/bin', '/usr/lib', '/lib', '/lib64'];

/** The source of a volume that the kubelet fills from the API, and that no container can write. */
export function apiSource({ secret, configMap, projected }: Volume): Volume['secret'] {
  return secret ?? configMap ?? projected;
}

/** Keeps the mounts that would hide none of kubereach's files, each place once. Its image may have no link from /var/run to /run, as most do. */
function usableMounts({ volumeMounts }: Container): Mount[] {
  const isTwin = (path: string): boolean =>
    TOKEN_MOUNTS.test(path) && Boolean(volumeMounts?.some(({ mountPath }) => mountPath === `/var${path}`));
  return (volumeMounts ?? [])
    .filter(
      ({ mountPath }) => !isTwin(mountPath) && !KUBEREACH_FILES.some((file) => isWithin(file, mountPath)),
    )
    .map((one) => ({
      ...one,
      mountPath: one.mountPath.replace(TOKEN_MOUNTS, '/var/run/secrets/kubernetes.io'),
    }));
}

/** Whether kubereach's containers could read one of the container's files, before it has started. */
export function canRead(path: string, container: Container, pod: PodSpec): boolean {
  const mount = innermostMount(usableMounts(container), path);
  if (!mount) return false;
  const volume = volumeOf(mount, pod);
  // An emptyDir that no init container fills is written by the workload itself, after kubereach's init container.
  if ('emptyDir' in volume)
    return (pod.initContainers ?? []).some((init) =>
      init.volumeMounts?.some(({ name }) => name === mount.name),
    );
  // Files that only their owner can read are for the user of the workload's image, which a manifest does not show.
  const isPrivate = ((apiSource(volume)?.defaultMode ?? 0o644) & 0o004) === 0;
  const { runAsUser, fsGroup } = pod.securityContext ?? {};
  return !isPrivate || typeof (container.securityContext?.runAsUser ?? runAsUser ?? fsGroup) === 'number';
}

/** Returns the mounts that bear on API access, as kubereach's containers are to have them. */
export function mirrorMounts(
  container: Container,
  pod: PodSpec,
  extra: string[],
  anyClient: boolean,
): Mount[] {
  const kubeconfig = kubeconfigOf(container);
  const named = (container.env ?? []).flatMap(
    ({ name }) => (PATH_VARIABLES.test(name) && literalEnv(container, name)?.split(':')) || [],
  );
  // A token that is projected by hand may be in a volume above its place.
  const token = ownToken(container, pod) ? DEFAULT_MOUNT : [];
  const paths = [named, kubeconfig?.path ?? [], extra, token].flat().map((path) => expand(path, container));
  // A kubeconfig can name files in any other volume of credentials or settings, and envFrom can name a kubeconfig.
  const mayBeNamed = (mount: Mount): boolean =>
    Boolean(kubeconfig || (container.envFrom?.length && /kube/i.test(mount.name + mount.mountPath))) &&
    (Boolean(apiSource(volumeOf(mount, pod))) || NODE_CERTIFICATES.test(mount.mountPath));
  const mounts = usableMounts(container).filter(
    (mount) =>
      WELL_KNOWN.test(mount.mountPath) ||
      paths.some((path) => isWithin(path, mount.mountPath)) ||
      (anyClient && mayBeNamed(mount)),
  );

  // The runtime cannot make a mount point in a read-only volume, and then the container never starts.
  const places = [DEFAULT_MOUNT, ...mounts.map(({ mountPath }) => mountPath)];
  const mustBeWritable = (mount: Mount): boolean =>
    !mount.readOnly &&
    !apiSource(volumeOf(mount, pod)) &&
    places.some((place) => place !== mount.mountPath && isWithin(place, mount.mountPath));
  return mounts.map((mount) => ({
    name: mount.name,
    mountPath: mount.mountPath,
    subPath: mount.subPath || undefined,
    subPathExpr: mount.subPathExpr,
    readOnly: !mustBeWritable(mount),
  }));
}
