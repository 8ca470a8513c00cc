import { describePermissions } from '../../../agent/permissions/grant.ts';
import { parseRequirement, type Requirement } from '../../../agent/permissions/requirement.ts';
import { type Fault, fault, isFault, withEvidence } from '../../../diagnosis/fault.ts';
import { listed } from '../../../lib/words.ts';
import { allContainers, isKubereachContainer, type Workload } from '../../manifests/workload.ts';
import { findGrants, type Grant, givenBeyond, isGranted } from '../sources/bindings.ts';
import type { Subject } from '../workloads/subject.ts';
import { resolveFor } from './rights.ts';
import { checkTokenMount } from './token-mount.ts';

// What a change takes from a workload, which only a comparison shows.

const MOST_LISTED = 30;

/** With no binding and no error in its log, nothing shows that it uses the token that it would lose. */
export async function lostToken(old: Subject, next: Subject): Promise<Fault | undefined> {
  if (old.leftAlone || next.use.wanted) return undefined;
  const token = await checkTokenMount(next);
  const doubt = 'It has a token now. No binding names its account, so it may have no use for one.';
  const facts = { account: next.account, namespace: next.namespace };
  return isFault(token)
    ? withEvidence({ ...token, facts: { ...facts, ...token.facts } }, [doubt])
    : undefined;
}

/** Another account, or a narrower role, takes rights away. The variant says whether the workload can do without. */
export async function lostPermissions(old: Subject, next: Subject): Promise<Fault | undefined> {
  if (old.leftAlone || next.leftAlone || (old.account === next.account && !next.proposal?.changesRights))
    return undefined;
  const [had, has] = [await findGrants(old), await findGrants(next)];
  const lost = had.grants.flatMap((grant) => givenBeyond(grant, has.grants));
  const kept = new Set(has.grants.map(({ scope, roleTitle }) => `${scope}/${roleTitle}`));
  const unseen = had.grants.filter(
    ({ role, scope, roleTitle }) => 'unknown' in role && !kept.has(`${scope}/${roleTitle}`),
  );
  const rights = [
    ...describePermissions(lost),
    ...unseen.map(({ roleTitle }) => `do what the ${roleTitle} allows`),
  ];
  if (rights.length === 0) return undefined;

  const resolution = await resolveFor(next, [...next.requirements, ...ownRequirements(next.workload)]);
  const required = (isFault(resolution) ? [] : resolution.needs).filter(
    (need) => isGranted(had.grants, need) && !isGranted(has.grants, need),
  );
  const perhaps = has.grants
    .filter(({ role }) => 'unknown' in role)
    .map(({ roleTitle }) => `the ${roleTitle}`);
  const isSure = perhaps.length === 0 && has.unread.length === 0;
  // A typo in a rule leaves it rights, but none that it had.
  const overlap = (some: Grant[], others: Grant[]): boolean =>
    some.some((grant) => givenBeyond(grant, others).length < givenBeyond(grant, []).length);
  const keepsNone = unseen.length === 0 && !overlap(had.own, has.grants) && !overlap(has.own, had.grants);
  const vital = [
    had.hasRights && !has.hasRights && 'its account would be left with no rights',
    had.hasRights && keepsNone && 'its account would keep none of its rights',
    required.length > 0 && `it requires rights that it would lose: ${listed(describePermissions(required))}`,
  ].find(Boolean);
  if (vital && has.unread[0]) next.source.noted?.gaps.push({ unknown: has.unread[0], essential: true });
  const evidence = [
    vital && (isSure ? vital : perhaps.length === 0 && `by the bindings that you may see, ${vital}`),
    ...rights.slice(0, MOST_LISTED).map((right) => `it could no longer ${right}`),
    rights.length > MOST_LISTED && `And ${rights.length - MOST_LISTED} more.`,
    perhaps.length > 0 && `Some may still come from ${listed(perhaps, 3)}, whose rules were not seen.`,
  ];
  return fault('rights-lost', evidence, {
    variant: isSure && vital ? 'would-break' : 'may-break',
    basis: 'held',
    likely: true,
  });
}

/** What the workload's own gate and sidecar are told to require. */
export function ownRequirements({ metadata, spec }: Workload): Requirement[] {
  const flags = allContainers(spec)
    .filter(isKubereachContainer)
    .flatMap(({ args }) => args ?? []);
  const rules = [
    ...(metadata.annotations?.['kubereach/require']?.split(/[;\n]/) ?? []),
    ...flags.flatMap((flag, index) =>
      flags[index - 1] === '--require' ? flag : (/^--require=(.*)/.exec(flag)?.[1] ?? []),
    ),
  ];
  return rules.flatMap((rule) => parseRequirement(rule) ?? []);
}
