import { valueAt } from '../../../kube/manifests.ts';
import { usernameOf } from '../../../kube/rbac.ts';
import { apiUse } from '../../manifests/api-use.ts';
import {
  type Container,
  isKubereachContainer,
  isOptedOut,
  serviceAccountNameOf,
  type Workload,
} from '../../manifests/workload.ts';
import { findAccount, isAccountSeen } from '../checks/account.ts';
import { findLimits } from '../checks/policies/limits.ts';
import { bindingsIn, findOwnBinding, type Holder } from '../sources/bindings.ts';
import { itemsOf } from '../sources/source.ts';
import { findComponent, goesInCluster, isMirrorPod } from './control-plane.ts';
import type { Entry } from './list.ts';
import type { Mention } from './logs/logged-errors.ts';
import { readLogs } from './logs/read.ts';
import { statusOf } from './pod-status.ts';
import type { Inspection, Logs, Subject } from './subject.ts';

const WHY_NOT = {
  'off-by-pod': 'its pod spec turns the token off',
  'off-by-account': 'its account turns the token off, and no binding names that account',
  'token-hidden': 'a volume covers its token',
  'cut-off': 'its policies cut it off from the apiserver, and no binding names its account',
};

/** What the caller knows already. Logs that are given are not read. */
export interface Given {
  logs?: Logs;
  wanted?: boolean;
}

/** Log collectors and gateways repeat the denials of others. */
function showsUse({ denials }: Mention, holder: Holder): boolean {
  return denials.every(({ user }) => [undefined, usernameOf(holder), 'system:anonymous'].includes(user));
}

/** A program can be told to read its token from anywhere. One with an audience is for another service. */
function projectsToken({ spec }: Workload): boolean {
  return (spec.volumes ?? [])
    .flatMap(({ projected }) => projected?.sources ?? [])
    .some(({ serviceAccountToken: token }) => token && !valueAt(token, ['audience']));
}

/** Where the bindings cannot be seen, nothing shows that a policy is meant to stop it. */
async function isCutOff(holder: Holder, workload: Workload, container: Container): Promise<boolean> {
  const limits = await findLimits({ ...holder, workload, container });
  if ('detail' in limits || limits.isOpen !== false) return false;
  return (await bindingsIn(holder.source)).unread.length === 0 && isAccountSeen(holder);
}

/** Decides whether a workload wants the API, and reads what several checks need. */
export async function gather(entry: Entry, inspection: Inspection, given: Given = {}): Promise<Subject> {
  const { workload, namespace, live } = entry;
  const { source, settings, named } = inspection;
  const holder = { source, namespace, account: serviceAccountNameOf(workload.spec) };
  const status = live ? statusOf(workload.manifest) : undefined;
  const component = findComponent(workload.spec);
  const ownCredentials = component && !(await goesInCluster(component, workload, holder));
  const hasCredentials =
    live && (apiUse(workload, { live }).wanted || projectsToken(workload)) && !isOptedOut(workload);
  const logs =
    given.logs ??
    (status && !ownCredentials ? await readLogs(entry, status, hasCredentials, inspection) : {});

  // Whatever its manifest says, a pod that logs errors of the API wants it. So does one that our containers can hold up.
  const errors = logs.logged?.errors.filter((error) => showsUse(error, holder)) ?? [];
  const logsErrors = errors.some(({ fresh }) => fresh);
  const evident =
    named || Boolean(given.wanted || logsErrors || status?.containers.some(isKubereachContainer));
  const known = {
    live,
    container: settings.container,
    singledOut: evident || settings.require.length > 0 || (component && !ownCredentials),
    automount: itemsOf(await findAccount(holder))[0]?.automountServiceAccountToken,
  };
  const alone = apiUse(workload, known);
  const isPresumed =
    alone.wanted && alone.reason !== 'singled-out' && !ownCredentials && !isOptedOut(workload);
  const bound = (isPresumed || !alone.wanted) && Boolean(await findOwnBinding(holder));
  const cutOff =
    isPresumed && !bound && errors.length === 0 && (await isCutOff(holder, workload, alone.container));
  const use = apiUse(workload, { ...known, bound, cutOff });
  // The log that we could not read may say that it wants the API after all.
  if (cutOff) source.noted?.gaps.push(...(logs.logged?.unread ?? []));

  const unseen = use.reason === 'off-by-account' && (await bindingsIn(source)).unread.at(-1);
  const leftAlone = [
    ownCredentials && `${component.program} does not use a service account`,
    !evident && isMirrorPod(workload) && 'a static pod has no service account',
    !evident && isOptedOut(workload) && 'it is labelled kubereach/inject: "false"',
    unseen && `its account turns the token off, and a binding for it may be hidden (${unseen})`,
    !use.wanted && WHY_NOT[use.reason],
  ].find((reason) => typeof reason === 'string');
  const subject = {
    ...inspection,
    ...holder,
    ...logs,
    entry,
    workload,
    live,
    status,
    component,
    use,
    leftAlone,
    container: use.container,
  };
  return settings.inside
    ? { ...subject, inside: await (await import('./inside.ts')).runInside(subject) }
    : subject;
}
