import { patternOf } from '../../../diagnosis/experiments.ts';
import { type Fault, fault, withEvidence } from '../../../diagnosis/fault.ts';
import { isIp } from '../../../kube/net/address.ts';
import { grouped } from '../../../lib/maps.ts';
import { MINUTE, SECOND, span } from '../../../lib/time.ts';
import { tokenMount } from '../../manifests/api-use.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import type { InsideDetails } from '../inside/details.ts';
import type { AgentReport, LoggedError, Subject } from '../observation.ts';
import { startedAt } from '../pods.ts';
import { type Candidate, failure } from './analyzer.ts';
import { codesOf, containerOf, hostIn, isTimeout, likeliestCode } from './pod-reports.ts';

/** The shortest life of a token. A container that fails sooner cannot have kept one for too long. */
const TOKEN_LIFE_MS = 10 * MINUTE;
/** A connection and a request that take less than this together were answered at once. */
const AT_ONCE_MS = 2 * SECOND;

/** Checks that got through: those of --inside, or the sidecar's, which makes no experiments. */
type Success = AgentReport & Partial<InsideDetails>;

/** Blames the program for errors that it logs although the checks get through from its pod. Each mistake gives one candidate. */
export function clientFaults(subject: Subject, success: Success): Candidate[] {
  // Checks that lacked some of the container's files prove nothing about the program.
  if (success.missingPaths?.length) return [];
  const errors = (subject.logs?.errors ?? []).filter((error) => isUnexplained(error, success));
  const candidates = errors
    .filter((error) => !errors.some((other) => followsFrom(error, other)))
    .flatMap((error) => candidateFor(subject, error, success) ?? []);
  // Errors in different words may come from one mistake.
  const byMistake = grouped(candidates, ({ fault }) => `${fault.code}/${fault.variant}`);
  return [...byMistake.values()].map((same) => ({
    ...same[0],
    explains: same.flatMap(({ explains = [] }) => explains),
  }));
}

/** Makes the failure that blames the program for an error, if a known mistake would give that error. */
function candidateFor(subject: Subject, error: LoggedError, success: Success): Candidate | undefined {
  const found = findMistake(subject, error, success);
  if (!found) return undefined;
  // Only an ephemeral container has tried this very pod. A pod of kubereach's own has a new token and address, and
  // the sidecar's result comes from a log. So those get the basis `said`, which the cluster's objects outrank.
  const ranInEphemeralContainer = success.report !== undefined && !success.jobPod;
  const basis = ranInEphemeralContainer ? 'tried' : 'said';
  const facts = { library: success.report?.client, ...error.facts, container: error.container.name };
  const accepted = `With the pod's credentials, ${success.container} reaches the apiserver and is accepted.`;
  return failure({ ...withEvidence(found, [accepted]), basis, likely: true, facts }, codesOf(error));
}

/** Whether an error is only a consequence of another, as "no configuration" is of missing service variables. */
function followsFrom(consequence: LoggedError, origin: LoggedError): boolean {
  const isSameContainer = consequence.container.name === origin.container.name;
  // If each could come from the other, neither is the origin.
  return isSameContainer && mayComeFrom(consequence, origin) && !mayComeFrom(origin, consequence);
}

/** Whether the origin's likeliest cause is among an error's causes. Nearly any error can be a client-fault, so that is ignored. */
function mayComeFrom(error: LoggedError, origin: LoggedError): boolean {
  return codesOf(error).some((code) => code === likeliestCode(origin) && code !== 'client-fault');
}

/** Whether a recent error still needs an explanation, given that kubereach's checks succeeded from the same pod. */
function isUnexplained(error: LoggedError, success: Success): boolean {
  if (!error.isRecent || error.run === 'over') return false;
  if (success.warnings.some(({ code }) => codesOf(error).includes(code))) return false;
  // The sidecar's success covers only the errors logged since it began. That of --inside covers only one container.
  const isFromSidecar = !success.report;
  return isFromSidecar ? error.at >= success.since : error.container.name === success.checkedContainer;
}

/** Returns the mistake in the program that would give this error while kubereach's own requests succeed. */
function findMistake(subject: Subject, error: LoggedError, success: Success): Fault | undefined {
  const code = likeliestCode(error);
  if (code === 'token-rejected' || code === 'token-expired')
    return staleTokenFault(subject, error, success) ?? wrongTokenFault(error, success);
  if (code === 'anonymous' && isAnonymousForbidden(success))
    return fault('client-fault', describeTokens(success), { variant: 'no-token' });
  // The program may be waiting for a slow webhook. kubereach's own requests call no webhook, so they cannot rule that out.
  if (codesOf(error).includes('webhook-failed')) return undefined;
  if (isTimeout(error) || isRateLimited(error)) return explainTimeout(error, success);
  const mistake = error.causes.find((cause) => cause.code === 'client-fault');
  return mistake && fault('client-fault', [], { variant: mistake.variant });
}

/** Whether the experiment with no token got a 403. A 401 then shows that some token was sent. */
function isAnonymousForbidden({ report }: Success): boolean {
  return report?.experiments?.tokens?.noToken === 403;
}

/** Blames an old token for a 401 that began only after the container had run for as long as a token can last. */
function staleTokenFault(subject: Subject, error: LoggedError, success: Success): Fault | undefined {
  const [firstLoggedAt = error.at] = error.times;
  const mayHaveExpired = firstLoggedAt - startedAt(error.container) >= TOKEN_LIFE_MS;
  if (!mayHaveExpired) return undefined;
  const container = containerOf(subject, error);
  // The Job's pod has a new token, so its success does not show that this pod's file is fresh.
  if (success.jobPod && tokenMount(container)?.subPath) {
    const neverRenewed = 'Its token is mounted with subPath, so the kubelet never renews it.';
    return fault('token-expired', [neverRenewed, ...describeTokens(success)]);
  }
  // A kubeconfig brings its own credentials.
  return kubeconfigOf(container) ? undefined : fault('token-cached', describeTokens(success));
}

/** Blames the program for sending another token than the pod's, or none. */
function wrongTokenFault(error: LoggedError, success: Success): Fault {
  const sendsToken = isAnonymousForbidden(success) || likeliestCode(error) === 'token-expired';
  return fault('client-fault', describeTokens(success), {
    variant: sendsToken ? 'other-token' : 'no-or-other-token',
  });
}

/** Says how the apiserver answered the experiments with no token and with a bad one. */
function describeTokens({ report }: Success): string[] {
  const tokens = report?.experiments?.tokens;
  if (!tokens?.noToken || !tokens.invalidToken) return [];
  return [
    `GET ${tokens.path} gets ${tokens.noToken} with no token, and ${tokens.invalidToken} with a bad one.`,
  ];
}

/** Blames the client for timeouts that go on while every one of kubereach's connections is answered at once. */
function explainTimeout(error: LoggedError, success: Success): Fault | undefined {
  const connections = success.report?.experiments?.connections;
  if (!connections || patternOf(connections) !== 'all-work') return undefined;
  const { address, tries } = connections.service;
  const slowestMs = Math.max(...tries.map(({ durationMs }) => durationMs));
  const provesClient =
    slowestMs <= AT_ONCE_MS && isStillOccurring(error) && tookSameWay(error, address, success);
  if (!provesClient) return undefined;
  const evidence = `All ${tries.length} new connections to ${address} were answered within ${span(slowestMs)}.`;
  return fault('client-fault', [evidence], { variant: isRateLimited(error) ? 'rate-limiter' : 'deadline' });
}

/** Whether kubereach's test connections to `address` went through the same network path as the program's failed ones. */
function tookSameWay(error: LoggedError, address: string, { jobPod }: Success): boolean {
  const dialsOtherAddress = isIp(hostIn(error)) && !address.startsWith(`${error.facts.host}:`);
  if (dialsOtherAddress) return false;
  // If the test ran in a separate pod, its network may differ. It then counts only for errors that are not about connecting.
  return !jobPod || likeliestCode(error) === 'response-timeout' || isRateLimited(error);
}

function isRateLimited({ causes }: LoggedError): boolean {
  return causes.some(({ variant }) => variant === 'rate-limiter');
}

/** Whether an error still comes at its usual pace. One that has stopped may belong to an outage that is over. */
function isStillOccurring({ times, at, ageMs, run, container }: LoggedError): boolean {
  // A run that has crashed logs no more, so the error counts as going on if the container keeps restarting.
  if (run === 'crashed') return container.restartCount >= 2;
  if (times.length < 3) return false;
  const usualGapMs = (at - Number(times[0])) / (times.length - 1);
  const overdueAfterMs = 2 * usualGapMs + 5 * SECOND;
  return ageMs <= overdueAfterMs;
}
