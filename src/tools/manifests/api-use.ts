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
  type Mount,
  type PodSpec,
  refuse,
  serviceAccountNameOf,
  type Volume,
  volumeOf,
  type Workload,
} from './workload.ts';

/** The values of the label kubereach/inject that ask for a container. */
const INJECT_VALUES = ['true', 'init', 'sidecar', 'both'];

/** The annotations that say how a pod uses the API, and so say that it does. */
export const OPT_IN_ANNOTATIONS = ['kubereach/require', 'kubereach/client'];

const TOKEN = `${DEFAULT_MOUNT}/token`;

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
  loggedApiError?: boolean;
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

type Evidence =
  'opted-in' | 'logged-error' | 'bound' | 'unseen-service-account' | 'own-credentials' | 'only-workload';

type Answer = { needed: true; reason: Evidence } | { needed: false; reason: keyof typeof NOT_NEEDED };

export type ApiNeed = Answer & {
  /** The container that would call the API. */
  container: Container;
  /** That container has a token at the usual path. */
  hasToken: boolean;
  /** The pod has a token for the apiserver at any path, or a kubeconfig. */
  hasCredentials: boolean;
};

/** Says whether a workload needs the API, and why. A token that is mounted automatically is no evidence. */
export function apiNeed(workload: Workload, facts: ApiFacts = {}): ApiNeed {
  const { spec } = workload;
  const automounts =
    spec.automountServiceAccountToken ?? facts.serviceAccount?.automountServiceAccountToken ?? true;
  const hasToken = (container: Container): boolean =>
    ownToken(container, spec) ?? (automounts && !facts.live);
  const main = mainContainer(workload, facts.container);
  const candidates = facts.container ? [main] : [main, ...workloadContainers(spec)];
  const caller = candidates.find((container) => hasToken(container) || kubeconfigOf(container));
  const container = caller ?? main;
  const hasCredentials = caller !== undefined || projectedTokens(spec).length > 0;
  const found = { container, hasToken: hasToken(container), hasCredentials };
  if (facts.optedIn || facts.container || optsIn(workload))
    return { ...found, needed: true, reason: 'opted-in' };
  if (facts.loggedApiError) return { ...found, needed: true, reason: 'logged-error' };
  const answer = hasCredentials ? withCredentials(spec, facts) : withoutCredentials(container, spec, facts);
  return { ...found, ...answer };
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

/** Decides for a pod with no credentials. That is taken as intended, unless only a bound ServiceAccount turns them off. */
function withoutCredentials(container: Container, spec: PodSpec, facts: ApiFacts): Answer {
  if (spec.automountServiceAccountToken === false) return { needed: false, reason: 'off-by-pod' };
  if (ownToken(container, spec) === false) return { needed: false, reason: 'token-hidden' };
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
  if (!rules || roleName === 'system:image-puller') return !POD_POLICY_ROLES.test(roleName);
  return rules.some((rule) => !isForAdmission(rule));
}

/** Whether a rule only lets a pod run under a security policy. */
export function isForAdmission({ verbs, resources }: Rule): boolean {
  if (verbs.every((verb) => verb === 'use')) return true;
  return Boolean(resources?.length && resources.every((name) => POD_POLICIES.includes(name)));
}

/** Finds the container that is `wanted`, and throws if there is none. By default it is kubectl's, or the first but a mesh's. */
function mainContainer(workload: Workload, wanted: string | undefined): Container {
  const { spec, metadata } = workload;
  const name = wanted ?? metadata.annotations?.['kubectl.kubernetes.io/default-container'];
  const named = allContainers(spec).find((container) => container.name === name);
  const usual = spec.containers.find((container) => !isMeshContainer(container)) ?? spec.containers[0];
  const chosen = wanted ? named : (named ?? usual);
  if (chosen) return chosen;
  const names = listed(spec.containers.map((container) => container.name));
  throw refuse(workload, `it has no container "${wanted}", only ${names}`);
}

/** In most images, /var/run is a link to /run. */
const resolvedPath = ({ mountPath }: Mount): string => mountPath.replace(/^\/run\b/, '/var/run');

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
  // What a Secret or a CSI driver holds cannot be seen from here, so it is taken for a token.
  if (isWithin(resolvedPath(mount), DEFAULT_MOUNT))
    return sources.some((source) => source.serviceAccountToken ?? source.secret ?? source.csi);
  // A projection may be mounted higher up, with the rest of the way in its path.
  const paths = sources.map((source) => String(valueAt(source, ['serviceAccountToken', 'path'])));
  return paths.some((path) => posix.join(resolvedPath(mount), path) === TOKEN) || undefined;
}
