import { type ResourceAttributes, scopeOf } from '../../../kube/rbac.ts';
import { listed } from '../../../lib/words.ts';
import { itemsOf } from '../objects.ts';
import type { Observation } from '../observation.ts';
import { bindingsAround } from './bindings.ts';
import { brokenBindingsOf, danglingClusterWide } from './broken-bindings.ts';
import { describeDangling } from './dangling.ts';
import { type Grant, hasBuiltInRole, isAdminGrant, permissionsOf, rulesAllow, withRole } from './grants.ts';
import { isServiceAccountUsed } from './neighbors.ts';
import { knownResources, type UnknownResource, unknownResources } from './served.ts';

const MOST_NEAR_MISSES = 10;

/** Returns evidence for a denial: the bindings that seem meant to grant the missing permissions, and why they do not. */
export function nearMisses(observation: Observation, missing: ResourceAttributes[]): string[] {
  const { own, unread } = permissionsOf(observation.objects, observation);
  const lines = [
    ...own.grants.flatMap((grant) => whyNotGranted(grant, missing) ?? []),
    ...own.grants.flatMap((grant) => describeMisnamedRules(grant, missing, observation)),
    ...describeBrokenBindings(observation, missing),
  ];
  const gaps = unread.map((one) => one.unread).join('; ');
  return [
    ...lines.slice(0, MOST_NEAR_MISSES),
    gaps && `Not every binding was searched for a mistake: ${gaps}.`,
    whereToAddRules(own.grants, missing),
  ].filter(Boolean);
}

/** Says why one of the ServiceAccount's own bindings falls short: its role is missing or unread, or it is for another namespace. */
function whyNotGranted(grant: Grant, missing: ResourceAttributes[]): string | undefined {
  const { title, roleTitle, roleRef, rules, scope, missingRole, unreadRole } = grant;
  if (missingRole) return `The ${title} names the ${roleTitle}, ${missingRole}.`;
  if (unreadRole && roleRef.kind === 'Role')
    return `The ${title} names the ${roleTitle}, but ${unreadRole.unread}.`;
  if (!scope) return undefined;
  const elsewhere = missing.find((one) => scopeOf(one) !== scope && rulesAllow(rules, one));
  if (!elsewhere) return undefined;
  const where = scopeOf(elsewhere) ? `in ${scopeOf(elsewhere)}` : 'cluster-wide';
  return `The ${title} grants it only in that namespace; it is needed ${where}.`;
}

/** Describes the rules of a role that mean a missing permission's resource, but name it wrongly. */
function describeMisnamedRules(
  { rules, roleTitle }: Grant,
  missing: ResourceAttributes[],
  observation: Observation,
): string[] {
  const isMissing = ({ meant }: UnknownResource): boolean =>
    missing.some((one) => 'resource' in one && one.group === meant?.group && one.resource === meant.resource);
  return rules
    .flatMap((rule) => unknownResources(rule, knownResources(observation)))
    .filter(isMissing)
    .map(
      ({ written }) => `The ${roleTitle} has a rule for "${written}", but with the wrong name or API group.`,
    );
}

/** Describes the bindings that would grant a missing permission, but grant nothing to anybody. */
function describeBrokenBindings(observation: Observation, missing: ResourceAttributes[]): string[] {
  const { objects, account } = observation;
  // Every namespace has a `default`, so that name alone ties no binding to this workload.
  const namesakes = account === 'default' ? [] : objects.shared(danglingClusterWide, account);
  const lines = [...brokenBindingsOf(observation), ...namesakes]
    .filter(({ binding }) => missing.some((one) => wouldAllow(withRole(objects, binding), one)))
    .filter(({ binding, subject }) => subject.name === account || !isAdminGrant(withRole(objects, binding)))
    .map((dangling) => `A binding would grant it, but ${describeDangling(dangling)}.`);
  return [...new Set(lines)];
}

function wouldAllow({ scope, rules }: Grant, permission: ResourceAttributes): boolean {
  return (!scope || scope === scopeOf(permission)) && rulesAllow(rules, permission);
}

/** Suggests the ServiceAccount's own roles that could take the missing rules, for people who keep those in git or a chart. */
function whereToAddRules(grants: Grant[], missing: ResourceAttributes[]): string {
  const isFromEarlierFix = ({ name }: Grant): boolean => name.startsWith('kubereach:');
  const roles = grants
    .filter(({ scope }) => !scope || missing.some((one) => scopeOf(one) === scope))
    .filter((grant) => grant.rules.length > 0 && !hasBuiltInRole(grant) && !isFromEarlierFix(grant));
  const names = listed([...new Set(roles.map(({ roleTitle }) => `the ${roleTitle}`))], 3);
  if (!names) return '';
  return `Its ServiceAccount has ${names}. If you keep that in git or a chart, add the rules there instead.`;
}

/**
 * For a workload that runs as `default`, finds a ServiceAccount beside it that has all the missing permissions
 * by its own bindings, is no admin, and is used by no workload. The workload has probably lost its serviceAccountName.
 */
export function unusedServiceAccount(
  observation: Observation,
  missing: ResourceAttributes[],
): string | undefined {
  const { objects, namespace, account } = observation;
  if (account !== 'default' || missing.length === 0) return undefined;
  const { index } = bindingsAround(objects, namespace);
  return itemsOf(objects.find({ kind: 'ServiceAccount', namespace }))
    .map(({ metadata }) => metadata.name)
    .filter((name) => !isServiceAccountUsed(objects, namespace, name))
    .filter((name) => index.of({ kind: 'ServiceAccount', name, namespace }).length > 0)
    .find((name) => {
      const { own } = permissionsOf(objects, { namespace, account: name });
      return !own.grants.some(isAdminGrant) && missing.every((permission) => own.allows(permission));
    });
}
