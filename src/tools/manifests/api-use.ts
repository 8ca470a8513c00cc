import { posix } from 'node:path';
import { DEFAULT_MOUNT } from '../../agent/clients/service-account.ts';
import { valueAt } from '../../kube/manifests.ts';
import { listed } from '../../lib/words.ts';
import { kubeconfigOf } from './kubeconfig.ts';
import { isMeshContainer } from './mesh.ts';
import {
  allContainers,
  type Container,
  injectLabels,
  innermostMount,
  isKubereachContainer,
  isWithin,
  type Mount,
  type PodSpec,
  refuse,
  volumeOf,
  type Workload,
} from './workload.ts';

/** What is known of a workload beyond its own manifest. Any of it may be unknown. */
export interface Known {
  /** The account's `automountServiceAccountToken`. */
  automount?: boolean | null;
  /** A binding names the account itself, and not just a group that it is in. */
  bound?: boolean;
  /** Policies keep it from the apiserver. It is left unset where the bindings cannot be seen. */
  cutOff?: boolean;
  /** The user pointed at this workload, by its name or with an option such as --require. */
  singledOut?: boolean;
  /** The container that the user named, which singles the workload out too. */
  container?: string;
  /** It is a pod that exists, so a token would be among its mounts. */
  live?: boolean;
}

/** `bound-without-token` is Tiller's fault: the account was given rights, yet it turns the token off. */
type WhyWanted = 'singled-out' | 'token' | 'kubeconfig' | 'bound-without-token';
export type WhyNot = 'off-by-pod' | 'off-by-account' | 'token-hidden' | 'cut-off';

export type ApiUse = { container: Container; hasToken: boolean } & (
  | { wanted: true; reason: WhyWanted }
  | { wanted: false; reason: WhyNot }
);

/** The values of the label kubereach/inject that ask for a container. */
const INJECT_VALUES = ['true', 'init', 'sidecar', 'both'];

/** The annotations that say how a pod uses the API, and so say that it does. */
export const OPT_IN_ANNOTATIONS = ['kubereach/require', 'kubereach/client'];

const TOKEN = `${DEFAULT_MOUNT}/token`;

/** Does this workload want the API, and which container would use it? The label's policy says the same in CEL, but sees no policies. */
export function apiUse(workload: Workload, known: Known = {}): ApiUse {
  const { spec } = workload;
  const main = chooseContainer(workload, known.container);
  const automounts = spec.automountServiceAccountToken ?? known.automount ?? true;
  const hasToken = (container: Container): boolean =>
    ownToken(container, spec) ?? (automounts && !known.live);
  const others = [...spec.containers, ...allContainers(spec)].filter(
    (container) => !known.container && !isKubereachContainer(container) && !isMeshContainer(container),
  );
  const user = [main, ...others].find((container) => hasToken(container) || kubeconfigOf(container));
  const chosen = { container: user ?? main, hasToken: hasToken(user ?? main) };

  const isSingledOut =
    known.singledOut ||
    known.container ||
    injectLabels(workload).some((value) => INJECT_VALUES.includes(value)) ||
    OPT_IN_ANNOTATIONS.some((name) => workload.metadata.annotations?.[name]);
  if (isSingledOut) return { ...chosen, wanted: true, reason: 'singled-out' };
  if (user && known.cutOff && !known.bound) return { ...chosen, wanted: false, reason: 'cut-off' };
  if (user) return { ...chosen, wanted: true, reason: chosen.hasToken ? 'token' : 'kubeconfig' };
  if (spec.automountServiceAccountToken === false) return { ...chosen, wanted: false, reason: 'off-by-pod' };
  if (ownToken(main, spec) === false) return { ...chosen, wanted: false, reason: 'token-hidden' };
  return known.bound
    ? { ...chosen, wanted: true, reason: 'bound-without-token' }
    : { ...chosen, wanted: false, reason: 'off-by-account' };
}

/** The container that the pod exists for: the one named, else kubectl's default, else the first but a mesh's. */
function chooseContainer(workload: Workload, wanted: string | undefined): Container {
  const { spec, metadata } = workload;
  const name = wanted ?? metadata.annotations?.['kubectl.kubernetes.io/default-container'];
  const named = allContainers(spec).find((container) => container.name === name);
  const usual = spec.containers.find((container) => !isMeshContainer(container)) ?? spec.containers[0];
  const chosen = wanted ? named : (named ?? usual);
  if (chosen) return chosen;
  const names = listed(spec.containers.map((container) => container.name));
  throw refuse(workload, `it has no container "${wanted}", only ${names}`);
}

/** Such a pod may be what makes the apiserver's Service address work, so a gate would wait for the pod itself. */
export function buildsNodeNetwork({ hostNetwork, priorityClassName }: PodSpec): boolean {
  return hostNetwork === true && priorityClassName === 'system-node-critical';
}

/** In most images, /var/run is a link to /run. */
const place = ({ mountPath }: Mount): string => mountPath.replace(/^\/run\b/, '/var/run');

/** The innermost of a container's mounts that holds the token's usual place. */
export function tokenMount({ volumeMounts }: Container): Mount | undefined {
  return innermostMount(volumeMounts ?? [], TOKEN, place);
}

/** Whether a container's own mounts put a token in the usual place, or hide that place. Nothing where they do neither. */
export function ownToken(container: Container, pod: PodSpec): boolean | undefined {
  const mount = tokenMount(container);
  if (!mount) return undefined;
  const volume = volumeOf(mount, pod);
  const sources: Record<string, unknown>[] = volume.projected?.sources ?? [volume];
  // What a Secret or a CSI driver holds cannot be seen from here, so it is taken for a token.
  if (isWithin(place(mount), DEFAULT_MOUNT))
    return sources.some((source) => source.serviceAccountToken ?? source.secret ?? source.csi);
  // A projection may be mounted higher up, with the rest of the way in its path.
  const paths = sources.map((source) => String(valueAt(source, ['serviceAccountToken', 'path'])));
  return paths.some((path) => posix.join(place(mount), path) === TOKEN) || undefined;
}

/** Whether a pod names Windows among the nodes that it may run on. The key may have the old prefix `beta.`. */
export function asksForWindows({ os, nodeSelector, affinity }: PodSpec): boolean {
  const terms =
    affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const wanted = [
    ...Object.entries(nodeSelector ?? {}).map(([key, value]) => ({ key, values: [value] })),
    ...terms.flatMap((term) => term?.matchExpressions ?? []).filter(({ operator }) => operator === 'In'),
  ];
  return (
    os?.name === 'windows' ||
    wanted.some(({ key, values }) => key?.endsWith('kubernetes.io/os') && values?.includes('windows'))
  );
}
