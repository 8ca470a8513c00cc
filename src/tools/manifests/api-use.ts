import { posix } from 'node:path';
import { DEFAULT_MOUNT } from '../../agent/clients/service-account.ts';
import { valueAt } from '../../kube/manifests.ts';
import type { BoundSubject, Rule } from '../../kube/rbac.ts';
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
  MODES,
  type Mount,
  type PodSpec,
  refuse,
  serviceAccountNameOf,
  type Volume,
  volumeOf,
  type Workload,
} from './workload.ts';

/** The values of the label kubereach/inject that ask for a container. */
export const INJECT_VALUES = ['true', ...MODES];

/** The annotations that say how a pod uses the API, and so say that it does. */
export const OPT_IN_ANNOTATIONS = ['kubereach/require', 'kubereach/client'];

export const TOKEN = `${DEFAULT_MOUNT}/token`;

/** What is known of a workload from outside its own manifest. */
export interface ApiFacts {
  /** Its ServiceAccount, where that can be seen. */
  serviceAccount?: { automountServiceAccountToken?: boolean | null };
  /** One of its ServiceAccount's bindings passes `showsApiUse`. */
  bound?: boolean;
  /** The user pointed at this workload, by its name or with an option such as --require. */
  optedIn?: boolean;
  /** The container that the user named, which opts the workload in too. */
  container?: string;
  isOnlyWorkload?: boolean;
  /** Network policies keep it from the apiserver. */
  cutOff?: boolean;
  /** It is a pod that exists, so admission has already mounted any token. */
  live?: boolean;
}

/** Why a workload is taken not to need the API, as a clause for a message. */
export const NOT_NEEDED = {
  'off-by-pod': 'its pod spec turns the token off',
  'off-by-service-account': 'its ServiceAccount turns the token off, and no binding gives it permissions',
  'token-hidden': "a volume covers the token's directory",
  'cut-off': 'a network policy cuts it off from the apiserver, and no binding gives it permissions',
  unbound: 'no binding gives its ServiceAccount permissions on the API',
};

type Evidence = 'opted-in' | 'bound' | 'unseen-service-account' | 'own-credentials' | 'only-workload';

type Answer = { needed: true; reason: Evidence } | { needed: false; reason: keyof typeof NOT_NEEDED };

interface Caller {
  /** The container that would call the API. */
  container: Container;
  /** That container has a token at the usual path. */
  hasToken: boolean;
  /** The pod has a token for the apiserver at any path, or a kubeconfig. */
  hasCredentials: boolean;
}

export type ApiNeed = Answer & Caller;

/** Says whether a workload needs the API, and why. A token that is mounted automatically is no evidence. */
export function apiNeed(workload: Workload, facts: ApiFacts = {}): ApiNeed {
  const { spec } = workload;
  const caller = findCaller(workload, facts);
  if (facts.optedIn || facts.container || optsIn(workload))
    return { ...caller, needed: true, reason: 'opted-in' };
  if (caller.hasCredentials) return { ...caller, ...withCredentials(spec, facts) };
  return { ...caller, ...withoutCredentials(caller.container, spec, facts) };
}

/** Finds the container that would call the API: the first with a token or a kubeconfig, or else the main one. */
export function findCaller(workload: Workload, facts: ApiFacts): Caller {
  const { spec } = workload;
  const main = mainContainer(workload, facts.container);
  const candidates = facts.container ? [main] : [main, ...workloadContainers(spec)];
  for (const container of candidates) {
    const hasToken = hasUsualToken(container, spec, facts);
    if (hasToken || kubeconfigOf(container)) return { container, hasToken, hasCredentials: true };
  }
  return { container: main, hasToken: false, hasCredentials: projectedTokens(spec).length > 0 };
}

/** Whether a container has a token at the usual path. Its own mounts decide first, and then automounting. */
function hasUsualToken(container: Container, spec: PodSpec, facts: ApiFacts): boolean {
  const byOwnMounts = ownToken(container, spec);
  if (byOwnMounts !== undefined) return byOwnMounts;
  // In a pod that exists, an automounted token would already be among the mounts.
  if (facts.live) return false;
  return spec.automountServiceAccountToken ?? facts.serviceAccount?.automountServiceAccountToken ?? true;
}

/** Decides for a pod that has credentials. The strongest evidence comes first. */
function withCredentials(spec: PodSpec, facts: ApiFacts): Answer {
  if (facts.bound) return { needed: true, reason: 'bound' };
  // A ServiceAccount that is made elsewhere may be bound elsewhere too.
  if (!facts.serviceAccount && serviceAccountNameOf(spec) !== 'default')
    return { needed: true, reason: 'unseen-service-account' };
  if (facts.cutOff) return { needed: false, reason: 'cut-off' };
  if (mountsOwnCredentials(spec)) return { needed: true, reason: 'own-credentials' };
  if (facts.isOnlyWorkload) return { needed: true, reason: 'only-workload' };
  return { needed: false, reason: 'unbound' };
}

/**
 * Decides for a pod with no credentials, which usually means that it needs none. The exception is a ServiceAccount
 * that turns the token off although it has permissions, since then the pod probably forgot to turn it on.
 */
function withoutCredentials(container: Container, spec: PodSpec, facts: ApiFacts): Answer {
  if (spec.automountServiceAccountToken === false) return { needed: false, reason: 'off-by-pod' };
  const hidesToken = ownToken(container, spec) === false;
  if (hidesToken) return { needed: false, reason: 'token-hidden' };
  if (facts.bound) return { needed: true, reason: 'bound' };
  return { needed: false, reason: 'off-by-service-account' };
}

/** Whether the workload's labels or annotations ask for kubereach. */
export function optsIn(workload: Workload): boolean {
  if (injectLabels(workload).some((value) => INJECT_VALUES.includes(value))) return true;
  return OPT_IN_ANNOTATIONS.some((name) => workload.metadata.annotations?.[name]);
}

/** The pod's containers, ordinary ones first, without kubereach's and a mesh's. */
function workloadContainers(spec: PodSpec): Container[] {
  return [...spec.containers, ...(spec.initContainers ?? [])].filter(
    (container) => !isKubereachContainer(container) && !isMeshContainer(container),
  );
}

/** The volume that admission adds to a pod, under its present name or the one before Kubernetes 1.21. */
const AUTOMOUNTED = /^kube-api-access-\w{5}$|-token-[b-df-hj-np-tv-z24-9]{5}$/;

/** Whether the workload's author gave it a token or a kubeconfig, which nobody does without a use for it. */
function mountsOwnCredentials(spec: PodSpec): boolean {
  const containers = workloadContainers(spec);
  const tokenVolumes = [
    ...projectedTokens(spec).map(({ name }) => name),
    ...containers.filter((one) => ownToken(one, spec)).flatMap((one) => tokenMount(one)?.name ?? []),
  ];
  return containers.some(kubeconfigOf) || tokenVolumes.some((name) => !AUTOMOUNTED.test(name));
}

/** The volumes that project a token for the apiserver. A token with an audience is for another service. */
function projectedTokens({ volumes }: PodSpec): Volume[] {
  return (volumes ?? []).filter(({ projected }) =>
    projected?.sources?.some(({ serviceAccountToken: token }) => token && !valueAt(token, ['audience'])),
  );
}

/** Permissions that admission checks on a pod's behalf. The pod itself sends no request to use them. */
const POD_POLICIES = ['securitycontextconstraints', 'podsecuritypolicies'];
/** OpenShift's own roles to run under an SCC or to pull images, and the usual names of a PodSecurityPolicy's. */
const POD_POLICY_ROLES = /^system:(openshift:scc:|image-puller$)|(^|[:.-])psp([:.-]|$)|podsecuritypolicy/;
const EVERY_SERVICE_ACCOUNT = ['system:authenticated', 'system:serviceaccounts'];

/**
 * Whether a binding is evidence that its subject calls the API. `rules` is absent where the role cannot be seen,
 * and then its name decides.
 */
export function showsApiUse(binding: { subject: BoundSubject; roleName: string; rules?: Rule[] }): boolean {
  const { subject, roleName, rules } = binding;
  if (subject.kind === 'Group' && EVERY_SERVICE_ACCOUNT.includes(subject.name)) return false;
  // OpenShift binds this role to the group of every namespace.
  if (roleName === 'system:image-puller') return false;
  if (!rules) return !POD_POLICY_ROLES.test(roleName);
  return rules.some((rule) => !isForAdmission(rule));
}

/** Whether a rule only lets a pod run under a security policy. */
export function isForAdmission({ verbs, resources }: Rule): boolean {
  if (verbs.every((verb) => verb === 'use')) return true;
  return Boolean(resources?.length && resources.every((name) => POD_POLICIES.includes(name)));
}

/**
 * Finds the container that is `wanted`, and throws if there is none of that name.
 * If none is wanted, it gives kubectl's default container, or else the first that is not a mesh's.
 */
function mainContainer(workload: Workload, wanted: string | undefined): Container {
  const { spec, metadata } = workload;
  const name = wanted ?? metadata.annotations?.['kubectl.kubernetes.io/default-container'];
  const named = allContainers(spec).find((container) => container.name === name);
  if (named) return named;
  if (wanted) {
    const names = listed(spec.containers.map((container) => container.name));
    throw refuse(workload, `it has no container "${wanted}", only ${names}`);
  }
  // The schema guarantees at least one container.
  return (
    spec.containers.find((container) => !isMeshContainer(container)) ?? (spec.containers[0] as Container)
  );
}

/** Gives a mount's path with /run written as /var/run, since most images link the two. */
export const resolvedPath = ({ mountPath }: Mount): string => mountPath.replace(/^\/run\b/, '/var/run');

/** The innermost of a container's mounts that holds the token's usual place. */
export function tokenMount({ volumeMounts }: Container): Mount | undefined {
  return innermostMount(volumeMounts ?? [], TOKEN, resolvedPath);
}

/**
 * Says what a container's mounts do to the token's usual path: true if they put a token there, false if they hide it,
 * and undefined if they do neither, so that automounting decides.
 */
export function ownToken(container: Container, pod: PodSpec): boolean | undefined {
  const mount = tokenMount(container);
  if (!mount) return undefined;
  const volume = volumeOf(mount, pod);
  const sources: Record<string, unknown>[] = volume.projected?.sources ?? [volume];
  const mountPath = resolvedPath(mount);
  const replacesTokenDirectory = isWithin(mountPath, DEFAULT_MOUNT);
  // What a Secret or a CSI driver holds cannot be seen from here, so it is taken for a token.
  if (replacesTokenDirectory)
    return sources.some((source) => source.serviceAccountToken ?? source.secret ?? source.csi);
  // A volume that is mounted higher up hides nothing, but may project a token with the rest of the way in its path.
  const tokenPaths = sources.map((source) => String(valueAt(source, ['serviceAccountToken', 'path'])));
  const projectsToken = tokenPaths.some((path) => posix.join(mountPath, path) === TOKEN);
  return projectsToken ? true : undefined;
}
