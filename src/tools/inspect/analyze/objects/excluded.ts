import { withEvidence } from '../../../../diagnosis/fault.ts';
import { command, type FixStep } from '../../../../diagnosis/fix.ts';
import { isOptedOut } from '../../../manifests/workload.ts';
import type { Subject } from '../../observation.ts';
import { type Grant, permissionsOf } from '../../rbac/grants.ts';
import { type Analysis, checked, skipped, warning } from '../analyzer.ts';
import { optOutAdvice } from './advice.ts';
import { findComponent, isMirrorPod } from './components.ts';
import { tokenFault } from './token.ts';

/** Says why a workload is excluded. It warns of one that has permissions, but no token to use them with. */
export function analyzeExcluded(subject: Subject): Analysis | undefined {
  const { excluded, workload, requirements, objects, account } = subject;
  const isComponent = findComponent(workload.spec) !== undefined;
  if (!excluded || (isComponent && requirements.length === 0)) return undefined;
  const detail =
    requirements.length > 0 ? `${excluded}, so the required permissions were not checked` : excluded;
  if (isComponent || isMirrorPod(workload) || isOptedOut(workload)) return skipped(`skipped: ${detail}`);

  const [grant] = permissionsOf(objects, subject).own.forApi;
  const token = grant && tokenFault(subject);
  if (!grant || typeof token !== 'object') return skipped(`skipped: ${detail}`);
  const found = withEvidence({ ...token, fix: removeGrant(grant, account) }, [
    `The ${grant.title} gives its ServiceAccount ${account} permissions, which it cannot use without a token.`,
    optOutAdvice(subject),
  ]);
  return checked(`not checked: ${detail}`, warning(found));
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
