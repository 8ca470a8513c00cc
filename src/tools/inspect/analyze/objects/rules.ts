import { describePermissions, grantFix } from '../../../../agent/permissions/grant.ts';
import type { Known } from '../../../../agent/permissions/resolve.ts';
import { type Fault, fault } from '../../../../diagnosis/fault.ts';
import {
  type OnResource,
  type ResourceAttributes,
  type Rule,
  resourceInRule,
  usernameOf,
} from '../../../../kube/rbac.ts';
import type { Subject } from '../../observation.ts';
import { type Grant, hasBuiltInRole, type Permissions, permissionsInGrant } from '../../rbac/grants.ts';
import { isUseless, knownResources, unknownResources, whyUnmatchable } from '../../rbac/served.ts';

const MOST_RULES = 10;

/** A rule of one of the ServiceAccount's roles. */
interface BoundRule {
  grant: Grant;
  rule: Rule;
}

/** Finds the rules in a ServiceAccount's own roles that grant nothing, or that allow `watch` without `list`. */
export function ineffectiveRules(
  subject: Subject,
  permissions: Permissions,
  hasPermissions: boolean,
): Fault[] {
  const rules = permissions.own.grants
    .filter((grant) => !hasBuiltInRole(grant))
    .flatMap((grant) => grant.rules.map((rule) => ({ grant, rule })));
  if (rules.length === 0 || mayHaveUnseenRules(permissions)) return [];

  const known = knownResources(subject);
  const unlistable = rules.flatMap((one) => missingListPermissions(one, permissions, known));
  const faults = [
    uselessRulesFault(rules, permissions, known, hasPermissions),
    unlistableFault(unlistable, subject),
  ];
  return faults.filter((found) => found !== undefined);
}

/** Makes one fault of the rules that grant nothing, if there are any. */
function uselessRulesFault(
  rules: BoundRule[],
  permissions: Permissions,
  known: Known,
  hasPermissions: boolean,
): Fault | undefined {
  const mistakes = [
    ...rules.flatMap((one) => describeMisnamed(one, permissions, known)),
    ...rules.flatMap((one) => describeCreateByName(one, permissions, known)),
  ];
  // Healthy roles often have a spare rule that no request can match, so that counts only where nothing is granted.
  const unmatchable = hasPermissions ? [] : rules.flatMap((one) => describeUnmatchable(one, known));
  const lines = mistakes.length > 0 ? mistakes : unmatchable;
  if (lines.length === 0) return undefined;
  return fault('binding-broken', [...new Set(lines)].slice(0, MOST_RULES), {
    variant: 'rule-ineffective',
    likely: true,
  });
}

/** Whether a binding or role that could not be read may make up for a bad rule. */
function mayHaveUnseenRules({ unread, bySubject }: Permissions): boolean {
  // Every aggregated API is bound to these two roles, which allow only authentication.
  const isForAuthentication = ({ roleRef }: Grant): boolean =>
    /auth-delegator$|authentication-reader$/.test(roleRef.name);
  if (unread.length > 0) return true;
  return bySubject.some(({ withUnreadRole }) => withUnreadRole.some((grant) => !isForAuthentication(grant)));
}

/** Makes the fault for resources that may be watched but not listed. Its fix grants the `missing` permissions. */
function unlistableFault(missing: ResourceAttributes[], subject: Subject): Fault | undefined {
  if (missing.length === 0) return undefined;
  const evidence = describePermissions(missing).map((action) => `it may watch, but may not ${action}`);
  const fix = grantFix(missing, usernameOf(subject));
  return fault('binding-broken', evidence, { variant: 'watch-without-list', likely: true, fix });
}

/** Describes each resource in a rule that its API group lacks. A typo is left out if another rule grants what was meant. */
function describeMisnamed({ grant, rule }: BoundRule, { allows }: Permissions, known: Known): string[] {
  return unknownResources(rule, known).flatMap(({ written, meant }) => {
    const groups = rule.apiGroups?.map((group) => `"${group ?? ''}"`).join(', ');
    const problem = `the ${grant.roleTitle} names "${written}" in the API group ${groups}, which has no such resource`;
    if (!meant) return problem;
    const [name] = rule.resourceNames ?? [];
    const isGranted = rule.verbs.some((verb) => allows({ ...meant, verb, name, namespace: grant.scope }));
    return isGranted ? [] : `${problem}; write ${resourceInRule(meant)}, in the group "${meant.group}"`;
  });
}

/** Describes the parts of a rule that no request can match. Roles for admission, such as OpenShift's SCCs, are skipped. */
function describeUnmatchable({ grant, rule }: BoundRule, known: Known): string[] {
  if (!grant.isForApi) return [];
  return permissionsInGrant({ scope: grant.scope, rules: [rule] })
    .flatMap((permission) => whyUnmatchable(permission, known) ?? [])
    .map((why) => `a rule of the ${grant.roleTitle} grants nothing, because ${why}`);
}

/** Describes a rule that limits `create` by resourceNames. Only server-side apply can match it, as a POST has no name. */
function describeCreateByName({ grant, rule }: BoundRule, { allows }: Permissions, known: Known): string[] {
  if (!rule.resourceNames?.length || !rule.verbs.includes('create')) return [];
  // Cluster-scoped objects, such as CRDs, are skipped: the installer creates them, so `create` is just a spare verb.
  const isNamespaced = ({ group, resource }: OnResource): boolean =>
    grant.roleRef.kind === 'Role' ||
    known.resources.some((one) => one.group === group && one.name === resource && one.namespaced);
  // A POST needs `create` without resourceNames. Nothing is wrong if another rule allows that.
  return permissionsForVerb(grant, { ...rule, resourceNames: [] }, 'create')
    .filter((permission) => isNamespaced(permission) && !isUseless(permission, known) && !allows(permission))
    .map(
      ({ resource }) =>
        `the ${grant.roleTitle} limits create on ${resource} by resourceNames, which only server-side apply can match`,
    );
}

/** Returns the `list` permissions that a rule with `watch` lacks. An informer lists first, so it would never start. */
function missingListPermissions(
  { grant, rule }: BoundRule,
  { allows }: Permissions,
  known: Known,
): ResourceAttributes[] {
  const { verbs, resourceNames } = rule;
  if (!verbs.includes('watch') || verbs.includes('list') || resourceNames?.length) return [];
  return permissionsForVerb(grant, rule, 'list').filter(
    (permission) => mayHaveInformer(permission, rule) && !isUseless(permission, known) && !allows(permission),
  );
}

/** Whether a rule's `watch` on a resource is likely to be for an informer, and not a spare verb. */
function mayHaveInformer({ group, resource }: OnResource, { verbs }: Rule): boolean {
  // A leader election only gets its Lease.
  if (resource === 'leases') return false;
  const isBuiltInGroup = !group.includes('.') || group.endsWith('.k8s.io');
  if (isBuiltInGroup) return true;
  // A program that writes a custom resource usually watches just that object, so only read-only rules count.
  return verbs.every((verb) => verb === 'get' || verb === 'watch');
}

/** Returns the permission for `verb` on each of a rule's resources, whatever its own verbs are. Subresources are left out. */
function permissionsForVerb({ scope }: Grant, rule: Rule, verb: string): OnResource[] {
  return permissionsInGrant({ scope, rules: [{ ...rule, verbs: [verb] }] }).filter(
    (permission): permission is OnResource => 'resource' in permission && !permission.subresource,
  );
}
