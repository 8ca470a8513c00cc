import { type Fault, withEvidence } from '../../../../diagnosis/fault.ts';
import { command, type FixStep } from '../../../../diagnosis/fix.ts';
import { isOptedOut } from '../../../manifests/workload.ts';
import type { Subject } from '../../observation.ts';
import { type Grant, permissionsOf } from '../../rbac/grants.ts';
import { type Analysis, checked, skipped, warning } from '../analyzer.ts';
import { optOutAdvice } from './advice.ts';
import { findComponent, isMirrorPod } from './components.ts';
import { whyNoToken } from './token.ts';

/** Makes the row that says why a workload is excluded, with a warning if it has permissions but no token. */
export function analyzeExcluded(subject: Subject): Analysis | undefined {
  const { excluded, workload, requirements } = subject;
  if (!excluded) return undefined;
  // A control-plane pod already has a row, about its files. It gets this one only to say that --require was not checked.
  const isControlPlane = findComponent(workload.spec) !== undefined;
  if (isControlPlane && requirements.length === 0) return undefined;

  const detail =
    requirements.length > 0 ? `${excluded}, so the required permissions were not checked` : excluded;
  const found = isControlPlane ? undefined : permissionsWithoutToken(subject);
  // A skipped row cannot show a warning, so a row with one is marked as checked.
  return found ? checked(`not checked: ${detail}`, warning(found)) : skipped(`skipped: ${detail}`);
}

/** Returns the fault of a workload whose ServiceAccount has permissions, but which has no token to use them with. */
function permissionsWithoutToken(subject: Subject): Fault | undefined {
  const { objects, account, workload } = subject;
  const needsNoToken = isMirrorPod(workload) || isOptedOut(workload);
  if (needsNoToken) return undefined;
  const [grant] = permissionsOf(objects, subject).own.forApi;
  if (!grant) return undefined;
  const missing = whyNoToken(subject);
  if (!missing) return undefined;
  return withEvidence({ ...missing, fix: removeGrant(grant, account) }, [
    `The ${grant.title} gives its ServiceAccount ${account} permissions, which it cannot use without a token.`,
    optOutAdvice(subject),
  ]);
}

/** Returns the steps that take a ServiceAccount out of a binding, or delete one that names nobody else. */
function removeGrant({ object, name, scope, subjects, title }: Grant, account: string): FixStep[] {
  const lead = 'Or, if the token is off on purpose and no other workload needs these permissions,';
  if (subjects.length > 1) return [`${lead} take ${account} out of the subjects of the ${title}.`];
  const inNamespace = scope ? ['-n', scope] : [];
  return [
    `${lead} delete the binding, here and wherever it comes from:`,
    command`kubectl delete ${object.kind.toLowerCase()} ${name} ${inNamespace}`,
  ];
}
