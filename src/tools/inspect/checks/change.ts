import { isDeepStrictEqual } from 'node:util';
import { type Fault, withEvidence } from '../../../diagnosis/fault.ts';
import { type Container, isOptedOut } from '../../manifests/workload.ts';
import { findGrants } from '../sources/bindings.ts';
import { gather } from '../workloads/gather.ts';
import type { Entry } from '../workloads/list.ts';
import type { Inspection } from '../workloads/subject.ts';
import { type Examination, examine } from './examine.ts';
import { lostPermissions, lostToken, ownRequirements } from './losses.ts';

/** The volume in which admission gives a pod its token. */
const ADMITTED = /^kube-api-access-\w{5}$/;

/** A policy that opens one way, applied without the one that closes the rest, would close them itself. */
const NOT_YET = 'This is not so yet. Make the fix a part of the change, and do not apply it alone.';

/** A workload as it is and as it would be. One that the change adds has no `before`. */
export interface Pair {
  before?: Entry;
  after: Entry;
}

/** An account decides on a token only when a pod is made, so both sides are judged as a new pod would be. */
export async function compare(pair: Pair, now: Inspection, then: Inspection): Promise<Examination> {
  const current = pair.before && (await gather(pair.before, now));
  // Of what its pod logged, only the rights that it asked for say anything of a pod to come.
  const given = { logs: { logged: current?.logged }, wanted: current?.use.reason === 'singled-out' };
  const old = pair.before && (await gather(asNewPod(pair.before), now, given));
  const bound = old && !old.leftAlone ? (await findGrants(old)).own.map(({ title }) => title) : [];
  const wanted = given.wanted || (bound.length > 0 && !isOptedOut(pair.after.workload));
  const required = old ? ownRequirements(old.workload) : [];
  const requirements = ownRequirements(pair.after.workload)
    .filter((one) => !required.some((other) => isDeepStrictEqual(one, other)))
    .concat(then.requirements);
  const subject = await gather(
    asNewPod(pair.after),
    { ...then, requirements, boundBefore: bound },
    { ...given, wanted },
  );
  const [before, after] = [old && (await examine(old)), await examine(subject)];
  const [token, rights] = old ? [await lostToken(old, subject), await lostPermissions(old, subject)] : [];

  const isBrought = (found: Fault): boolean => isNew(found, before?.faults ?? []);
  const faults = after.faults.filter(isBrought).map((found) => withEvidence(found, [NOT_YET]));
  const warnings = [
    ...after.warnings.filter((found) => isNew(found, before ? [...before.faults, ...before.warnings] : [])),
    ...[token, rights].flatMap((loss) => loss ?? []),
  ];
  // A role that files lack may exist all the same, so there a binding breaks only what loses rights by it.
  const isBreak = ({ code, variant }: Fault): boolean =>
    code === 'binding-broken'
      ? variant !== 'watch-without-list' && Boolean(now.cluster ?? rights)
      : variant === 'would-break';
  const breaks = [...faults, ...warnings.filter(isBreak)];
  const cures = before?.faults[0] && after.faults.length === 0;
  return {
    ...after,
    faults: [...breaks, ...after.faults.filter((found) => !isBrought(found))],
    warnings: [...new Set([...warnings, ...after.warnings])].filter((found) => !breaks.includes(found)),
    added: [...faults, ...warnings],
    change: breaks.length > 0 ? 'breaks' : cures ? 'cures' : 'none',
    causeBefore: before?.faults[0],
  };
}

/** One broken binding is no excuse for another. */
function isNew({ code, evidence }: Fault, known: readonly Fault[]): boolean {
  const told = known.filter((found) => found.code === code).flatMap((found) => found.evidence);
  return code === 'binding-broken' ? evidence.some((line) => !told.includes(line)) : told.length === 0;
}

function asNewPod(entry: Entry): Entry {
  if (!entry.live) return entry;
  const { spec } = entry.workload;
  const bare = (container: Container): Container => ({
    ...container,
    volumeMounts: container.volumeMounts?.filter(({ name }) => !ADMITTED.test(name)),
  });
  const asked = {
    ...spec,
    containers: spec.containers.map(bare),
    initContainers: spec.initContainers?.map(bare),
  };
  return { ...entry, live: false, workload: { ...entry.workload, spec: asked } };
}
