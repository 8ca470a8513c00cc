import { DEFAULT_MOUNT } from '../../../../agent/clients/service-account.ts';
import { type Fault, fault, withEvidence } from '../../../../diagnosis/fault.ts';
import { ownToken, tokenMount } from '../../../manifests/api-use.ts';
import { kubeconfigOf } from '../../../manifests/kubeconfig.ts';
import { type Container, type PodSpec, volumeOf } from '../../../manifests/workload.ts';
import { isUnread, itemsOf } from '../../objects.ts';
import type { Subject } from '../../observation.ts';
import { permissionsOf } from '../../rbac/grants.ts';
import { type Analysis, checked, failed, skipped, warning } from '../analyzer.ts';
import { ownDenials } from '../pod-reports.ts';
import { optOutAdvice } from './advice.ts';
import { isMirrorPod } from './components.ts';
import { findServiceAccount, type ServiceAccount } from './service-account.ts';
import { blockedMount, checkTokenVolume, projectsTokenElsewhere } from './token-volume.ts';

const AUTOMOUNT = 'automountServiceAccountToken';

/** It is `unknown` if it depends on a ServiceAccount that could not be read. */
type TokenState =
  { state: 'mounted' } | { state: 'missing'; fault: Fault } | { state: 'unknown'; why: string };

/** Checks that the container has a token where clients look for it, and warns if a volume hides another container's. */
export function analyzeToken(subject: Subject): Analysis {
  if (isMirrorPod(subject.workload))
    return skipped('a static pod gets none, and must bring credentials of its own');
  const token = tokenState(subject);
  if (token.state === 'missing') return missingTokenResult(subject, token.fault);
  const blocked = blockedMount(subject);
  if (blocked) return failed(blocked);

  const warnings = hiddenInOtherContainers(subject).map((found) => warning(found));
  if (token.state === 'unknown')
    return skipped(`the pod leaves it to its ServiceAccount, and ${token.why}`, ...warnings);
  const result = checkTokenVolume(subject) ?? checked('will be mounted');
  return checked(result.detail, ...result.candidates, ...warnings);
}

function hiddenInOtherContainers({ container, workload: { spec } }: Subject): Fault[] {
  return spec.containers
    .filter((other) => other !== container)
    .flatMap((other) => hiddenToken(other, spec) ?? []);
}

/** Decides how much a missing token matters. A container may have other credentials. */
function missingTokenResult(subject: Subject, missing: Fault): Analysis {
  const { container, pod } = subject;
  if (pod && hasAuthenticated(subject))
    return checked('not in the usual place, but its log shows that it has one');
  const detail = `none in the usual place, which is no fault if ${container.name} uses its own credentials`;
  const caveat = 'This matters only if the container does not use its own kubeconfig or token instead.';
  if (kubeconfigOf(container)) return skipped(detail, warning(withEvidence(missing, [caveat])));
  if (projectsTokenElsewhere(subject)) return skipped(detail);
  return failed(withEvidence(missing, whyTokenIsNeeded(subject)), ['client-localhost-fallback']);
}

/** Names the binding that shows a need for the API, and says how to opt out. A workload that opted in gets neither line. */
function whyTokenIsNeeded(subject: Subject): string[] {
  const advice = optOutAdvice(subject);
  if (!advice) return [];
  const grant = permissionsOf(subject.objects, subject).apiGrant;
  if (!grant) return [];
  const intent = `The ${grant.title} gives that ServiceAccount permissions, so the workload is meant to use the API.`;
  return [intent, advice];
}

/** Whether the container has logged a denial that names its own ServiceAccount, which shows that it sent a token. */
function hasAuthenticated(subject: Subject): boolean {
  // `ownDenials` also counts a denial that names no user, which would prove nothing here.
  return (subject.logs?.errors ?? [])
    .filter(({ container }) => container.name === subject.container.name)
    .some((error) => error.denials.some(({ user }) => user) && ownDenials(subject, error).length > 0);
}

/** Says whether a container has a token in the usual place or, for a template, whether its pods will get one. */
export function tokenState(subject: Subject): TokenState {
  const { workload, container } = subject;
  if (ownToken(container, workload.spec)) return { state: 'mounted' };
  const missing = hiddenToken(container, workload.spec) ?? whyNotAutomounted(subject);
  if (missing) return { state: 'missing', fault: missing };
  if (workload.spec[AUTOMOUNT]) return { state: 'mounted' };
  const serviceAccount = findServiceAccount(subject);
  return isUnread(serviceAccount) ? { state: 'unknown', why: serviceAccount.unread } : { state: 'mounted' };
}

/** Returns why no token is mounted automatically, for a container that mounts none by hand. */
function whyNotAutomounted(subject: Subject): Fault | undefined {
  const { workload, container, pod } = subject;
  const podSetting = workload.spec[AUTOMOUNT];
  if (podSetting === false)
    return fault('token-not-mounted', [`${workload.title} sets ${AUTOMOUNT}: false`], { variant: 'by-pod' });
  // If the pod turns the token on, its ServiceAccount has no say and is not looked up.
  const found = podSetting ? { items: [] } : findServiceAccount(subject);
  const [serviceAccount] = itemsOf(found);
  if (serviceAccount?.[AUTOMOUNT] === false) return automountOffFault(serviceAccount);
  // A template's pods will get the mount. A pod that exists has been admitted, and so would have it by now.
  if (!pod) return undefined;
  return neverMountedFault(container, isUnread(found) ? found.unread : undefined);
}

/** Returns why the container has no token. It returns nothing if it has one, or if that is unknown. */
export function whyNoToken(subject: Subject): Fault | undefined {
  const token = tokenState(subject);
  return token.state === 'missing' ? token.fault : undefined;
}

/** Makes the fault for a ServiceAccount that turns the token off, and says who wrote that field. */
function automountOffFault({ metadata }: ServiceAccount): Fault {
  const writer = metadata.managedFields?.find(({ fieldsV1 }) => fieldsV1 && `f:${AUTOMOUNT}` in fieldsV1);
  const evidence = [
    `the ServiceAccount ${metadata.name} sets ${AUTOMOUNT}: false, and the pod does not override it`,
    writer && `That field was written by ${writer.manager}.`,
  ];
  return fault('token-not-mounted', evidence, { variant: 'by-account' });
}

/** Makes the fault for a pod that admission gave no token. `whyUnread` is set if its ServiceAccount could not be read. */
function neverMountedFault({ name }: Container, whyUnread?: string): Fault {
  const absent = `container ${name} has no mount at ${DEFAULT_MOUNT}`;
  if (whyUnread) {
    const inferred = `The pod does not turn it off, so its ServiceAccount did; ${whyUnread}.`;
    return fault('token-not-mounted', [absent, inferred], { variant: 'by-account', likely: true });
  }
  const evidence = [absent, 'Neither the pod nor its ServiceAccount turns it off now.'];
  return fault('token-not-mounted', evidence, { variant: 'created-without' });
}

/** Finds another volume that is mounted where the token belongs. */
function hiddenToken(container: Container, spec: PodSpec): Fault | undefined {
  const mount = tokenMount(container);
  const isKnownToLackToken = ownToken(container, spec) === false;
  if (!mount || !isKnownToLackToken) return undefined;
  const type = Object.keys(volumeOf(mount, spec)).find((key) => key !== 'name') ?? 'emptyDir';
  const evidence = `container ${container.name} mounts the ${type} volume ${mount.name} at ${mount.mountPath}, in the token's place`;
  const facts = { name: mount.name, container: container.name };
  return fault('token-not-mounted', [evidence], { variant: 'hidden', facts });
}
