import { type ApiFacts, type ApiNeed, apiNeed, findCaller, NOT_NEEDED } from '../../../manifests/api-use.ts';
import {
  allContainers,
  type Container,
  isKubereachContainer,
  isOptedOut,
} from '../../../manifests/workload.ts';
import { isUnread, itemsOf } from '../../objects.ts';
import type { Observation, Usage } from '../../observation.ts';
import { permissionsOf } from '../../rbac/grants.ts';
import { logsApiErrors } from '../pod-reports.ts';
import { findComponent, isMirrorPod, usesServiceAccount } from './components.ts';
import { findEgress } from './policies/egress.ts';
import { findServiceAccount } from './service-account.ts';

/** Whether a pod has credentials or permissions, so that its logs are worth reading. */
export function mayUseApi(observation: Observation): boolean {
  const { workload, pod, objects } = observation;
  if (isOptedOut(workload) || programWithOwnCredentials(observation)) return false;
  const { hasCredentials } = findCaller(workload, { live: pod !== undefined });
  return hasCredentials || permissionsOf(objects, observation).apiGrant !== undefined;
}

/** Says whether a workload evidently needs the API, merely has credentials, or is excluded. */
export function usageOf(observation: Observation, neededApiBefore = false): Usage {
  const need = apiNeed(observation.workload, apiFactsOf(observation, neededApiBefore));
  const excluded = whyExempt(observation) ?? whyNotNeeded(need, observation);
  return { container: need.container, needsApi: need.needed && !excluded, excluded };
}

/** Says why a workload is taken not to use the API, if it is. */
function whyNotNeeded(need: ApiNeed, observation: Observation): string | undefined {
  // Credentials without a binding prove nothing either way, so the workload is checked unless policies cut it off.
  const hasOnlyCredentials = need.reason === 'unbound' || need.reason === 'own-credentials';
  if (hasOnlyCredentials)
    return isCutOffOnPurpose(observation, need.container) ? NOT_NEEDED['cut-off'] : undefined;
  if (need.needed) return undefined;
  const [hiddenBindings] = permissionsOf(observation.objects, observation).unread;
  if (need.reason === 'off-by-service-account' && hiddenBindings)
    return `its ServiceAccount turns the token off, and a binding for it may be hidden (${hiddenBindings.unread})`;
  return NOT_NEEDED[need.reason];
}

/** Gathers what the cluster and the user say about a workload's use of the API. */
function apiFactsOf(observation: Observation, neededApiBefore: boolean): ApiFacts {
  const { workload, pod, settings, objects } = observation;
  const found = findServiceAccount(observation);
  const isControlPlane = findComponent(workload.spec) !== undefined;
  const { apiGrant, hasRefusedBinding } = permissionsOf(objects, observation);
  return {
    serviceAccount: isUnread(found) ? undefined : (itemsOf(found)[0] ?? {}),
    bound: apiGrant !== undefined || hasRefusedBinding,
    optedIn: neededApiBefore || isControlPlane || isPointedAt(observation) || settings.require.length > 0,
    container: settings.container,
    live: pod !== undefined,
  };
}

/** Whether a workload must be checked whatever its labels say: the user named it, it runs kubereach, or it logs API errors. */
export function isPointedAt(observation: Observation): boolean {
  const { isNamed, pod, workload } = observation;
  const runsKubereach = pod !== undefined && allContainers(workload.spec).some(isKubereachContainer);
  return isNamed || runsKubereach || logsApiErrors(observation);
}

/** Returns the reason, if there is one, not to check a workload at all. */
function whyExempt(observation: Observation): string | undefined {
  const { workload } = observation;
  const program = programWithOwnCredentials(observation);
  if (program) return `${program} does not use a ServiceAccount`;
  // Being named by the user, running kubereach or logging API errors overrides the two reasons below.
  if (isPointedAt(observation)) return undefined;
  if (isMirrorPod(workload)) return 'a static pod has no ServiceAccount';
  return isOptedOut(workload) ? 'it is labelled kubereach/inject: "false"' : undefined;
}

/** Names the control-plane program that a pod runs, if that logs in with a kubeconfig. */
function programWithOwnCredentials(observation: Observation): string | undefined {
  const component = findComponent(observation.workload.spec);
  return component && !usesServiceAccount(component, observation) ? component.program : undefined;
}

/** Whether network policies block a workload that logs no API errors. If bindings could not be listed, its purpose is unknown. */
function isCutOffOnPurpose(observation: Observation, container: Container): boolean {
  if (observation.logs?.errors.length) return false;
  const couldListBindings = permissionsOf(observation.objects, observation).unread.length === 0;
  if (!couldListBindings) return false;
  return findEgress({ ...observation, container, needsApi: false }).egress?.isOpen === false;
}
