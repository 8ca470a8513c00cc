import { describePermissions, grantFix } from '../../../../agent/permissions/grant.ts';
import type { Known } from '../../../../agent/permissions/resolve.ts';
import { type Fault, fault } from '../../../../diagnosis/fault.ts';
import { type OnResource, type ResourceAttributes, type Rule, usernameOf } from '../../../../kube/rbac.ts';
import type { Subject } from '../../observation.ts';
import { type Grant, hasBuiltInRole, type Permissions, permissionsInGrant } from '../../rbac/grants.ts';
import { isUseless, knownResources, unknownResources } from '../../rbac/served.ts';

const MOST_RULES = 10;

/** A rule of one of the ServiceAccount's roles. */
interface BoundRule {
  grant: Grant;
  rule: Rule;
}

/** Finds the rules in a ServiceAccount's own roles that do not give what they were written to give. */
export function ineffectiveRules(subject: Subject, permissions: Permissions): Fault[] {
  // A role that cannot be read may make up for the rule, but not the two that every aggregated API is bound to.
  const mayMakeUp = ({ roleRef }: Grant): boolean =>
    !/auth-delegator$|authentication-reader$/.test(roleRef.name);
  const isUnsure =
    permissions.unread.length > 0 || permissions.bySubject.some((one) => one.withUnreadRole.some(mayMakeUp));
  const rules = permissions.own.grants
    .filter((grant) => !hasBuiltInRole(grant))
    .flatMap((grant) => grant.rules.map((rule) => ({ grant, rule })));
  if (isUnsure || rules.length === 0) return [];

  const known = knownResources(subject.cluster);
  const useless = [
    ...rules.flatMap((one) => misnamedResources(one, permissions, known)),
    ...rules.flatMap((one) => createByName(one, permissions, known)),
  ];
  const unlistable = rules.flatMap((one) => watchWithoutList(one, permissions, known));
  const unlistableFault = fault(
    'binding-broken',
    describePermissions(unlistable).map((permission) => `it may watch, but may not ${permission}`),
    {
      variant: 'watch-without-list',
      likely: true,
      fix: unlistable[0] && grantFix(unlistable, usernameOf(subject)),
    },
  );
  const uselessFault = fault('binding-broken', [...new Set(useless)].slice(0, MOST_RULES), {
    variant: 'rule-ineffective',
    likely: true,
  });
  return [uselessFault, unlistableFault].filter(({ evidence }) => evidence.length > 0);
}

/** Describes the resources that do not exist, unless another rule grants what was meant. */
function misnamedResources({ grant, rule }: BoundRule, { allows }: Permissions, known: Known): string[] {
  return unknownResources(rule, known).flatMap(({ written, meant }) => {
    const groups = rule.apiGroups?.map((group) => `"${group ?? ''}"`).join(', ');
    const problem = `the ${grant.roleTitle} names "${written}" in the API group ${groups}, which has no such resource`;
    if (!meant) return problem;
    const [name] = rule.resourceNames ?? [];
    const isGranted = rule.verbs.some((verb) => allows({ ...meant, verb, name, namespace: grant.scope }));
    return isGranted ? [] : `${problem}; write ${meant.resource}, in the group "${meant.group}"`;
  });
}

/** Describes a rule that limits `create` by resourceNames. Such a request carries no name, so the rule never matches. */
function createByName({ grant, rule }: BoundRule, { allows }: Permissions, known: Known): string[] {
  if (!rule.resourceNames?.length || !rule.verbs.includes('create')) return [];
  // The installer creates cluster-scoped objects, such as CRDs, and a role for those often lists every verb.
  const isNamespaced = ({ group, resource }: OnResource): boolean =>
    grant.roleRef.kind === 'Role' ||
    known.resources.some((one) => one.group === group && one.name === resource && one.namespaced);
  return withVerb(grant, { ...rule, resourceNames: [] }, 'create')
    .filter((permission) => isNamespaced(permission) && !isUseless(permission, known) && !allows(permission))
    .map(
      ({ resource }) =>
        `the ${grant.roleTitle} limits create on ${resource} by resourceNames, which no request to create can match`,
    );
}

/** Returns the `list` permissions that a rule with `watch` lacks. An informer lists first, so it would never start. */
function watchWithoutList(
  { grant, rule }: BoundRule,
  { allows }: Permissions,
  known: Known,
): ResourceAttributes[] {
  const { verbs, resourceNames } = rule;
  if (!verbs.includes('watch') || verbs.includes('list') || resourceNames?.length) return [];
  // A watch is spare on leases, which a leader election only gets, and on another project's resource that is written.
  const isWriter = verbs.some((verb) => verb !== 'get' && verb !== 'watch');
  const isCustom = ({ group }: OnResource): boolean => group.includes('.') && !group.endsWith('.k8s.io');
  return withVerb(grant, rule, 'list')
    .filter((permission) => permission.resource !== 'leases' && !(isWriter && isCustom(permission)))
    .filter((permission) => !isUseless(permission, known) && !allows(permission));
}

/** Returns one verb on each of a rule's resources. Subresources are left out. */
function withVerb({ scope }: Grant, rule: Rule, verb: string): OnResource[] {
  return permissionsInGrant({ scope, rules: [{ ...rule, verbs: [verb] }] }).filter(
    (permission): permission is OnResource => 'resource' in permission && !permission.subresource,
  );
}
