import { type ApiFacts, apiNeed, NOT_NEEDED } from '../../../manifests/api-use.ts';
import { allContainers, isKubereachContainer, isOptedOut } from '../../../manifests/workload.ts';
import { isUnread, itemsOf } from '../../objects.ts';
import type { Observation, Usage } from '../../observation.ts';
import { permissionsOf } from '../../rbac/grants.ts';
import { logsApiErrors } from '../pod-reports.ts';
import { findComponent, isMirrorPod, usesServiceAccount } from './components.ts';
import { findEgress } from './policies/egress.ts';
import { findServiceAccount } from './service-account.ts';

/** Whether a pod has credentials that its ServiceAccount's checks apply to, so that its logs are worth reading. */
export function hasCredentials(observation: Observation): boolean {
  const { workload, pod } = observation;
  if (isOptedOut(workload) || programWithOwnCredentials(observation)) return false;
  return apiNeed(workload, { live: pod !== undefined }).hasCredentials;
}

/** Says whether a workload needs the API. `wasEvident` carries the evidence from before a change over to after it. */
export function usageOf(observation: Observation, wasEvident = false): Usage {
  const { workload } = observation;
  const facts = apiFactsOf(observation, wasEvident);
  const first = apiNeed(workload, facts);
  const { container } = first;
  const program = programWithOwnCredentials(observation);
  if (program) return { container, isEvident: false, excluded: `${program} does not use a ServiceAccount` };
  const exemption = isPointedAt(observation) ? undefined : whyExempt(observation);
  if (exemption) return { container, isEvident: false, excluded: exemption };

  const isPresumed = !first.needed || first.reason === 'own-credentials';
  const cutOff =
    isPresumed && first.hasCredentials && isCutOffOnPurpose({ ...observation, container, isEvident: false });
  const need = cutOff ? apiNeed(workload, { ...facts, cutOff }) : first;
  if (need.needed || need.reason === 'unbound') return { container, isEvident: need.needed };
  const [hidden] =
    need.reason === 'off-by-service-account' ? permissionsOf(observation.objects, observation).unread : [];
  const excluded = hidden
    ? `its ServiceAccount turns the token off, and a binding for it may be hidden (${hidden.unread})`
    : NOT_NEEDED[need.reason];
  return { container, isEvident: false, excluded };
}

function apiFactsOf(observation: Observation, wasEvident: boolean): ApiFacts {
  const { workload, pod, settings, objects } = observation;
  const found = findServiceAccount(observation);
  const isComponent = findComponent(workload.spec) !== undefined;
  return {
    serviceAccount: isUnread(found) ? undefined : (itemsOf(found)[0] ?? {}),
    bound: permissionsOf(objects, observation).apiGrant !== undefined,
    optedIn: wasEvident || isComponent || isPointedAt(observation) || settings.require.length > 0,
    container: settings.container,
    live: pod !== undefined,
  };
}

/** Whether the user, the pod's log or a kubereach container in it calls for a check, whatever its labels say. */
export function isPointedAt(observation: Observation): boolean {
  const { isNamed, pod, workload } = observation;
  const runsKubereach = pod !== undefined && allContainers(workload.spec).some(isKubereachContainer);
  return isNamed || runsKubereach || logsApiErrors(observation);
}

function whyExempt({ workload }: Observation): string | undefined {
  if (isMirrorPod(workload)) return 'a static pod has no ServiceAccount';
  return isOptedOut(workload) ? 'it is labelled kubereach/inject: "false"' : undefined;
}

function programWithOwnCredentials(observation: Observation): string | undefined {
  const component = findComponent(observation.workload.spec);
  return component && !usesServiceAccount(component, observation) ? component.program : undefined;
}

/** Whether policies block a workload that has never asked for the API. With hidden bindings, that cannot be told. */
function isCutOffOnPurpose(observation: Observation & Usage): boolean {
  const { logs, objects } = observation;
  if (logs?.errors.length || permissionsOf(objects, observation).unread.length > 0) return false;
  const egress = findEgress(observation);
  return 'isOpen' in egress && egress.isOpen === false;
}
