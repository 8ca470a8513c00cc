import { posix } from 'node:path';
import type { V1VolumeProjection } from '@kubernetes/client-node';
import { DEFAULT_MOUNT } from '../../../../agent/clients/service-account.ts';
import { type Fault, fault } from '../../../../diagnosis/fault.ts';
import { ownToken, resolvedPath, TOKEN, tokenMount } from '../../../manifests/api-use.ts';
import { kubeconfigOf } from '../../../manifests/kubeconfig.ts';
import {
  allContainers,
  innermostMount,
  isWithin,
  type Mount,
  type PodSpec,
  volumeOf,
} from '../../../manifests/workload.ts';
import type { Subject } from '../../observation.ts';
import { containerStatuses, hasEverRun } from '../../pods.ts';
import { type Analysis, type Candidate, checked, failure, warning } from '../analyzer.ts';
import { containerThatConnects } from '../pod-reports.ts';

const CA = `${DEFAULT_MOUNT}/ca.crt`;
/** The audiences that distributions and installers give their apiservers. */
const APISERVER_AUDIENCE = /kubernetes|^(api|k3s|rke2|unknown)$/;
/** The kubelet always mounts volumes of these types read-only. */
const READ_ONLY_TYPES = ['secret', 'configMap', 'projected', 'downwardAPI'];

/** Returns the sources of a mount's volume. A volume that is not projected is its own only source. */
function sourcesOf(mount: Mount, spec: PodSpec): V1VolumeProjection[] {
  const volume = volumeOf(mount, spec);
  return (volume.projected?.sources ?? [volume]) as V1VolumeProjection[];
}

/** Whether a file of a mount's volume appears at this path in the container. */
function appearsAt(mount: Mount, file: string, path: string): boolean {
  const belowMountPoint = posix.relative(`/${mount.subPath ?? ''}`, `/${file}`);
  return posix.join(resolvedPath(mount), belowMountPoint) === path;
}

/** Checks the volume that puts a token in the usual place. If it was written by hand, it may be incomplete. */
export function checkTokenVolume(subject: Subject): Analysis | undefined {
  const { container, workload } = subject;
  const mount = tokenMount(container);
  if (!mount || !ownToken(container, workload.spec)) return undefined;
  const audience = sourcesOf(mount, workload.spec)
    .map(({ serviceAccountToken }) => serviceAccountToken)
    .find((token) => token && appearsAt(mount, String(token.path), TOKEN))?.audience;
  const detail = `mounted from the volume ${mount.name}${audience ? `, for the audience "${audience}"` : ''}`;
  // A container that is seen to reach the apiserver has all that it needs.
  if (containerThatConnects(subject) === container.name) return checked(detail);
  const candidates = [
    audience ? checkAudience(subject, mount, audience) : undefined,
    checkCaIsMounted(subject, mount),
  ].filter((one) => one !== undefined);
  const mayNotUseToken = !subject.needsApi || kubeconfigOf(container);
  if (mayNotUseToken) return checked(detail, ...candidates.map((one) => warning(one.fault, one.explains)));
  return checked(detail, ...candidates);
}

/** Finds a token for an audience that the apiserver is unlikely to accept. By default it accepts only its issuer's URL. */
function checkAudience({ cluster }: Subject, mount: Mount, audience: string): Candidate | undefined {
  if (APISERVER_AUDIENCE.test(audience)) return undefined;
  const issuer = cluster?.issuer();
  if (audience === issuer) return undefined;
  const evidence = [
    `the volume ${mount.name} puts a token for the audience "${audience}" at ${TOKEN}`,
    `The apiserver accepts it only if --api-audiences lists that. By default, it accepts only ${issuer ?? "its issuer's URL"}.`,
  ];
  const found = fault('token-wrong-audience', evidence, { likely: true });
  const mayBeUnknownIssuer = !issuer && audience.startsWith('https://');
  return mayBeUnknownIssuer ? warning(found, ['token-rejected']) : failure(found, ['token-rejected']);
}

/** Reports a container whose hand-written token volume comes without ca.crt, unless another mount provides that. */
function checkCaIsMounted({ container, workload }: Subject, tokenVolume: Mount): Candidate | undefined {
  const mount = innermostMount(container.volumeMounts ?? [], CA, resolvedPath);
  if (mount && sourcesOf(mount, workload.spec).some((source) => mayHoldCa(source, mount))) return undefined;
  const evidence = `the volume ${tokenVolume.name} gives container ${container.name} a token, but nothing is mounted at ${CA}`;
  return failure(fault('ca-missing', [evidence], { likely: true }), ['ca-mismatch']);
}

/** Whether a source provides ca.crt. One that does not list its files may provide any. */
function mayHoldCa(source: V1VolumeProjection, mount: Mount): boolean {
  const { serviceAccountToken, downwardAPI, clusterTrustBundle, configMap, secret } = source;
  if (serviceAccountToken || downwardAPI) return false;
  const files = clusterTrustBundle ? [clusterTrustBundle] : (configMap ?? secret)?.items;
  return !files?.length || files.some(({ path }) => appearsAt(mount, String(path), CA));
}

/** Whether the container mounts a token for the apiserver at a path of its own. */
export function projectsTokenElsewhere({ container, workload }: Subject): boolean {
  return (container.volumeMounts ?? [])
    .flatMap((mount) => sourcesOf(mount, workload.spec))
    .some(({ serviceAccountToken }) => serviceAccountToken && !serviceAccountToken.audience);
}

/** Finds a read-only volume above the token's directory. The runtime then cannot create the token's mount point. */
export function blockedMount({ workload, pod }: Subject): Fault | undefined {
  for (const container of allContainers(workload.spec)) {
    const above = innermostMount(container.volumeMounts ?? [], posix.dirname(DEFAULT_MOUNT), resolvedPath);
    if (!above) continue;
    const readOnlyType = READ_ONLY_TYPES.find((name) => volumeOf(above, workload.spec)[name]);
    if (!readOnlyType) continue;
    // A container that has run shows that the mount point could be created after all.
    const hasRun = containerStatuses(pod).some((one) => one.name === container.name && hasEverRun(one));
    if (hasRun || holdsTokenDirectory(above, workload.spec)) continue;
    const evidence = [
      `container ${container.name} mounts the ${readOnlyType} volume ${above.name} at ${above.mountPath}, above the token's directory`,
      `That volume is read-only, so the runtime cannot create ${DEFAULT_MOUNT} in it, and the container does not start.`,
    ];
    const facts = { name: above.name, container: container.name };
    return fault('token-not-mounted', evidence, { variant: 'hidden', likely: true, facts });
  }
  return undefined;
}

/** Whether a volume has files in the token's directory. The runtime then does not need to create that directory. */
function holdsTokenDirectory(mount: Mount, spec: PodSpec): boolean {
  const files = sourcesOf(mount, spec).flatMap(
    ({ serviceAccountToken, configMap, secret }): { path: string }[] =>
      serviceAccountToken ? [serviceAccountToken] : ((configMap ?? secret)?.items ?? []),
  );
  return files.some(({ path }) => isWithin(posix.join(resolvedPath(mount), String(path)), DEFAULT_MOUNT));
}
