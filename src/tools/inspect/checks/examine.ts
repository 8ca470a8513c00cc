import { type Fault, isFault, type KnownFacts, withEvidence } from '../../../diagnosis/fault.ts';
import { type Outcome, warningsOf } from '../../../diagnosis/outcome.ts';
import type { CheckResult } from '../../../diagnosis/schema.ts';
import { elapsedSince, monotonicMs } from '../../../lib/time.ts';
import type { Unknown } from '../sources/source.ts';
import { keyOf, type Owner } from '../workloads/list.ts';
import type { Subject } from '../workloads/subject.ts';
import { checkAccount } from './account.ts';
import { checkBindings } from './bindings.ts';
import { checkCaAdded } from './ca.ts';
import type { Check } from './check.ts';
import { checkFiles } from './component-files.ts';
import { checkCreation } from './creation.ts';
import { checkLeftAlone } from './left-alone.ts';
import { checkLog } from './log.ts';
import { checkNetworkPolicies } from './network-policy.ts';
import { sharpen } from './node.ts';
import { checkGate, checkInside, checkSidecar } from './our-containers.ts';
import { checkPermissions } from './rights.ts';
import { checkService } from './service.ts';
import { checkTokenMount } from './token-mount.ts';
import { checkVariables } from './variables.ts';

/** What the manifests of --with would do to a workload. */
export type Change = 'breaks' | 'cures' | 'none';

/** What the checks found in one workload. It holds no manifest, so that those can go before the report is made. */
export interface Examination extends Owner {
  /** Stands before its findings where they lie among those of others. */
  readonly label: string;
  readonly account: string;
  /** Set where its pod's log was read. */
  readonly node?: string;
  readonly leftAlone: string | undefined;
  readonly checks: readonly CheckResult[];
  /** In the order of the checks. The first is the cause. */
  readonly faults: readonly Fault[];
  readonly warnings: readonly Fault[];
  /** The conditions on which checks passed. */
  readonly caveats: readonly string[];
  /** What was out of reach. With any, it is only partly checked. */
  readonly gaps: readonly Unknown[];
  readonly change?: Change;
  /** With --with, those of its findings that the change brings. */
  readonly added?: readonly Fault[];
  /** With --with, its cause as things are now. */
  readonly causeBefore?: Fault;
}

/** The only loop over inspect's checks. */
export async function examine(subject: Subject): Promise<Examination> {
  const { entry, namespace, account, leftAlone } = subject;
  const facts = factsOf(subject);
  // A log that was not read might have shown that it wants the API after all.
  const gaps: Unknown[] = leftAlone ? [...(subject.logged?.unread ?? [])] : [];
  const checks: CheckResult[] = [];
  const warnings: Fault[] = [];
  const caveats: string[] = [];
  let faults: Fault[] = [];
  for (const { name, run, always, witness, asked, basis = 'held' } of CHECKS) {
    if (leftAlone && !always) continue;
    const filled = (found: Fault): Fault => ({ basis, ...found, facts: { ...facts, ...found.facts } });
    const start = monotonicMs();
    const outcomes = [(await run(subject, faults)) ?? []].flat();
    const result = resultOf(outcomes);
    if (result) checks.push({ name, ...result, durationMs: elapsedSince(start) });
    const missed = outcomes.flatMap((outcome) => ('gaps' in outcome ? outcome.gaps : []));
    if (result?.status === 'skip' && asked?.(subject))
      gaps.push({ unknown: result.detail.replace(/^skipped: /, ''), ...missed[0], essential: true });
    else gaps.push(...missed);
    for (const outcome of outcomes) {
      if (isFault(outcome))
        faults = witness ? corroborated(faults, filled(outcome)) : [...faults, filled(outcome)];
      else warnings.push(...warningsOf(outcome).map(filled));
      if ('caveat' in outcome) caveats.push(String(outcome.caveat));
    }
  }
  const { kind, name } = entry;
  return {
    kind,
    namespace,
    name,
    label: keyOf(entry),
    account,
    leftAlone,
    checks,
    node: subject.logged && (subject.workload.spec.nodeName ?? undefined),
    faults: await Promise.all(faults.map((found) => sharpen(found, subject))),
    // The log can show a warning to be the cause.
    warnings: warnings.filter(
      (one) =>
        !faults.some(
          ({ code, evidence }) => code === one.code && evidence[0] && one.evidence[0]?.endsWith(evidence[0]),
        ),
    ),
    caveats,
    gaps,
  };
}

/** A check's row shows its first fault. */
function resultOf(outcomes: Outcome[]): Pick<CheckResult, 'status' | 'detail'> | undefined {
  const shown = outcomes.find(isFault) ?? outcomes[0];
  if (!shown) return undefined;
  if (isFault(shown)) return { status: 'fail', detail: shown.evidence[0] ?? shown.code };
  if (shown.skipped) return { status: 'skip', detail: shown.detail };
  return { status: outcomes.flatMap(warningsOf).length > 0 ? 'warn' : 'pass', detail: shown.detail };
}

/** Where the pod tells of a fault that was found already, its words join that fault's evidence. */
function corroborated(faults: Fault[], told: Fault): Fault[] {
  const same = faults.find(({ code }) => code === told.code);
  if (!same) return [...faults, told];
  return faults.map((found) => (found === same ? withEvidence(found, told.evidence.slice(0, 1)) : found));
}

function factsOf({ workload, namespace, account, container }: Subject): KnownFacts {
  const pod = workload.manifest.kind === 'Pod' ? workload.metadata.name : undefined;
  return {
    namespace,
    account,
    container: container.name,
    pod: pod ?? undefined,
    node: workload.spec.nodeName ?? undefined,
  };
}

/** From outside, no check needs another to have passed, so all run. The first fault is the cause. */
export const CHECKS: readonly Check[] = [
  { name: 'files', always: true, run: checkFiles },
  { name: 'workload', always: true, run: checkLeftAlone },
  { name: 'account', run: checkAccount },
  { name: 'token', run: checkTokenMount },
  { name: 'environment', run: checkVariables },
  { name: 'pods', witness: true, run: checkCreation },
  { name: 'service', run: checkService },
  {
    name: 'network-policy',
    asked: ({ proposal }) => proposal?.touched.some(({ kind }) => /Policy$/.test(kind)) ?? false,
    run: checkNetworkPolicies,
  },
  { name: 'rights', asked: ({ requirements }) => requirements.length > 0, run: checkPermissions },
  { name: 'bindings', run: checkBindings },
  { name: 'gate', basis: 'said', witness: true, run: checkGate },
  { name: 'sidecar', basis: 'said', witness: true, run: checkSidecar },
  {
    name: 'inside',
    basis: 'tried',
    always: true,
    witness: true,
    asked: ({ settings }) => settings.inside,
    run: checkInside,
  },
  { name: 'ca', run: checkCaAdded },
  { name: 'log', basis: 'said', witness: true, run: checkLog },
  {
    name: 'port-forward',
    basis: 'tried',
    asked: () => true,
    always: true,
    // It needs all of client-node, which the other checks do not.
    run: async (subject) =>
      subject.settings.port === undefined
        ? undefined
        : (await import('./port-forward.ts')).checkPortForward(subject, subject.settings.port),
  },
];
