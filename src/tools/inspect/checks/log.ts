import { CATALOGUE, type Code, SECTIONS } from '../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, withEvidence } from '../../../diagnosis/fault.ts';
import { type Outcome, passed, skipped } from '../../../diagnosis/outcome.ts';
import { grouped } from '../../../lib/maps.ts';
import { MINUTE, SECOND } from '../../../lib/time.ts';
import { listed } from '../../../lib/words.ts';
import type { Candidate } from '../../log-errors/read.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import { findServiceAddress } from '../sources/route.ts';
import { isCurrent, type Mention } from '../workloads/logs/logged-errors.ts';
import { fromInside, worksInside } from '../workloads/logs/verdict.ts';
import { hasStarted } from '../workloads/pod-status.ts';
import type { Subject } from '../workloads/subject.ts';
import { lookInside, nameTheRight } from './advice.ts';
import { type Found, notChecked } from './check.ts';
import { whatClearsThePod } from './client-fault.ts';
import { confirm, containerOf } from './confirm.ts';
import { ownDenials } from './rights.ts';

const MOST_CAUSES = 3;

/** Healthy workloads log these now and then, as when an apiserver restarts. */
const PASSING: Code[] = [
  'dns-failed',
  'connection-refused',
  'connection-timeout',
  'connection-reset',
  'network-unreachable',
  'idle-connection-dropped',
  'tls-timeout',
  'tls-reset',
  'response-timeout',
  'throttled',
  'apiserver-error',
  'apiserver-not-ready',
  'resource-unknown',
];
/** They log these once, as when a token is being replaced or a webhook's pod restarts. */
const FLEETING: Code[] = ['token-rejected', 'webhook-failed', 'kubelet-failed'];
/** In a ready container, such an error has stopped once the log has been silent for as long as it lasted, within these bounds. */
const SILENCE_MS = { least: 45 * SECOND, most: 2 * MINUTE };
/** Errors that are further apart than this are of separate outages. */
const APART_MS = 3 * MINUTE;
const REPEATS = 3;
/** Each informer logs one brief outage at the same moment. A timeout has lasted this long before it is logged. */
const BRIEF_MS = 10 * SECOND;

/** The apiserver itself gives these reasons, so a look from inside would add nothing. */
const STATED: Code[] = [
  'webhook-failed',
  'admission-refused',
  'kubelet-failed',
  'watch-expired',
  'quota-exhausted',
  'storage-full',
  'permission-denied',
  'resource-unknown',
  'aggregated-api-unavailable',
];

/** Controllers log these of an optional CRD, a tenant's quota or a watch that was cut, and work on. Unconfirmed, they fail only one that crashed. */
const SURVIVABLE: Code[] = ['resource-unknown', 'quota-exhausted', 'connection-reset', 'watch-expired'];
/** The same holds for these refusers, which judge what a controller applies for others. The rest refuse the pods that it makes itself. */
const OF_TENANTS = ['webhook', 'policy', undefined];

/** Ties the API errors in the workload's log to causes. The denials that name a right are left to the check of rights. */
export async function checkLog(subject: Subject, earlier: readonly Fault[]): Promise<Found> {
  const { logged, live } = subject;
  if (!live || !subject.cluster) return undefined;
  if (!logged)
    return subject.named && subject.settings.logs !== 'all' ? skipped('left out by --logs') : undefined;
  const { read, unread, errors } = logged;
  const containers = subject.status?.containers ?? [];
  if (containers.length > 0 && !containers.some(hasStarted))
    return {
      ...passed('there is none yet'),
      caveat: 'no container has started, so only the manifest was judged.',
    };
  if (read.length === 0) return unread.length > 0 ? notChecked(...unread) : undefined;

  const outcomes: Outcome[] = [];
  const warnings: Fault[] = [];
  const extent =
    unread.length > 0
      ? `${listed(read)} (${unread.map(({ unknown }) => unknown).join('; ')})`
      : `the last ${listed(read)}`;
  for (const mentions of groupByCause(subject, errors)) {
    const verdict =
      outcomes.length + warnings.length < MOST_CAUSES && (await judge(subject, mentions, earlier));
    if (verdict)
      (verdict.fails ? outcomes : warnings).push(withEvidence(verdict.fault, [`Read: ${extent}.`]));
  }
  const standing = warnings.length > 0 ? 'an API error' : 'no other API error that still stands';
  const verdict = errors.length > 0 ? standing : 'no API error';
  const crashed =
    errors.length === 0 && containers.find(({ state }) => state?.waiting?.reason === 'CrashLoopBackOff');
  const doubt = crashed ? `; yet ${crashed.name} keeps crashing, so read its log` : '';
  const caveat = crashed && { caveat: 'crashing, but with no API error that we know in the log.' };
  return [
    ...outcomes,
    { ...passed(`${verdict} in ${extent}${doubt}`, ...warnings), gaps: unread, ...caveat },
  ];
}

/** The errors that are this check's to judge, by their likeliest cause. The latest cause, and its latest line, come first. */
function groupByCause(subject: Subject, errors: Mention[]): [Mention, ...Mention[]][] {
  const isDenial = ({ causes }: Mention): boolean => causes[0].code === 'permission-denied';
  const namesOwnRight = errors.some((error) => ownDenials(subject, error).length > 0);
  const hasClearError = errors.some(({ vague, fresh }) => !vague && fresh);
  const isJudged = (error: Mention): boolean => {
    if (error.vague) return !hasClearError && error.run === 'crashed';
    if (!isDenial(error)) return true;
    if (error.denials.length === 0 && error.causes[0].variant) return true;
    if (namesOwnRight) return false;
    // Gateways and dashboards log the denials of other users. With a kubeconfig, that user may be the workload itself.
    return (
      error.denials.length === 0 ||
      (error.run === 'crashed' && Boolean(kubeconfigOf(containerOf(subject, error))))
    );
  };
  // Go clients complain of their CA once, at start, and from then on of an unknown authority.
  const badCa = errors.find(
    ({ causes }) => causes[0].code === 'ca-missing' || causes[0].code === 'ca-invalid',
  );
  const traced = (error: Mention): Mention => {
    const [{ code }] = error.causes;
    if (badCa && code === 'ca-mismatch') return { ...error, causes: badCa.causes, quote: badCa.quote };
    // Dropped packets end an old connection too. Only a new one that works shows that idleness did it.
    const isDropped = code === 'idle-connection-dropped' && !worksInside(subject);
    return isDropped ? { ...error, causes: [{ code: 'connection-timeout' }, ...error.causes] } : error;
  };
  const keyOf = ({ causes, facts }: Mention): string => `${causes[0].code} ${facts.name}`;
  return [...grouped(errors.filter(isJudged).map(traced).toReversed(), keyOf).values()];
}

interface Verdict {
  fault: Fault;
  /** Otherwise it is a warning. */
  fails: boolean;
}

async function judge(
  subject: Subject,
  mentions: [Mention, ...Mention[]],
  earlier: readonly Fault[],
): Promise<Verdict | undefined> {
  const [latest] = mentions;
  const { causes, quote, fresh, at } = latest;
  const inside = fromInside(subject);
  const isNamed = ({ code }: Fault): boolean => causes.some((cause) => cause.code === code);
  // What was seen inside the pod says more than the log, whose error is then its symptom.
  const found = earlier.find(isNamed) ?? (STATED.includes(causes[0].code) ? undefined : inside?.cause);
  if (found) return fresh ? { fault: { ...found, evidence: [quote] }, fails: true } : undefined;
  const warned = inside?.warnings.find(isNamed);
  if (warned) return isCurrent(latest) ? { fault: withEvidence(warned, [quote]), fails: true } : undefined;

  // One slow create is no more than one timeout.
  if (causes[0].variant === 'slow' && !persists('response-timeout', mentions)) return undefined;

  const open: Candidate[] = [];
  for (const cause of causes) {
    const answer = await confirm(cause.code, subject, latest);
    if (typeof answer === 'object')
      return {
        fault: { basis: 'held', ...answer, evidence: [quote, ...answer.evidence] },
        fails: isCurrent(latest),
      };
    if (answer !== 'refuted') open.push(cause);
  }
  const mistake = open.find(({ code }) => code === 'client-fault');
  const cleared = mistake && fresh && (await whatClearsThePod(subject, latest));
  const best = cleared ? mistake : open.find((cause) => cause !== mistake);
  if (!best || !fresh || !persists(causes[0].code, mentions)) return undefined;
  const works = CATALOGUE[best.code].liesIn === 'path' && !STATED.includes(best.code) && worksInside(subject);
  // The sidecar has seen the way to the apiserver work since.
  if (works && works !== subject.inside && at < works.since) return undefined;

  const lead = cleared ? 'To confirm it from inside the pod' : undefined;
  const look = STATED.includes(best.code) ? [] : lookInside(subject, containerOf(subject, latest), lead);
  if (best.code === 'permission-denied' && !best.variant && latest.denials.length === 0)
    look.push(...nameTheRight(subject));
  const fault = {
    ...best,
    evidence: [quote],
    facts: {
      ...(await findServiceAddress(subject.source)),
      container: latest.container.name,
      ...latest.facts,
    },
    // A change to the program's own code is easy to undo.
    ...(cleared || look.length === 0 ? { fix: look } : { nextStep: look }),
  } as Fault;
  const isSurvivable =
    SURVIVABLE.includes(causes[0].code) ||
    (best.code === 'admission-refused' && OF_TENANTS.includes(best.variant));
  const isHarmless =
    latest.vague || (isSurvivable ? latest.run !== 'crashed' : Object.hasOwn(SECTIONS.Warnings, best.code));
  const alternatives = [...new Set(open.map(({ code }) => code))].filter((code) => code !== best.code);
  return {
    fault: withEvidence(fault, [
      cleared,
      works && `Yet ${works.container} gets through on a new connection.`,
      works && { tentative: "So the fault has passed, or lies with the workload's own connection." },
      mentions.length > 1 && `The log has ${mentions.length} errors of this kind.`,
      !cleared &&
        alternatives.length > 0 && { tentative: `The same error can also mean ${listed(alternatives)}.` },
    ]),
    fails: isCurrent(latest) && !isHarmless,
  };
}

/** Whether an error that healthy workloads log too shows that this one is not. */
function persists(code: Code, mentions: [Mention, ...Mention[]]): boolean {
  if (!PASSING.includes(code) && !FLEETING.includes(code)) return true;
  const [{ at, ageMs, run, container }] = mentions;
  if (run === 'crashed') return ageMs < SILENCE_MS.most || FLEETING.includes(code);
  if (!container.ready) return true;
  const first = mentions.findIndex((one, index) => one.at - (mentions[index + 1]?.at ?? 0) > APART_MS);
  const lastedMs = at - (mentions[first]?.at ?? at);
  if (ageMs > Math.min(Math.max(lastedMs, SILENCE_MS.least), SILENCE_MS.most)) return false;
  const repeats = first + 1 >= REPEATS && (lastedMs >= BRIEF_MS || code.endsWith('-timeout'));
  return repeats || lastedMs >= SILENCE_MS.most || FLEETING.includes(code);
}
