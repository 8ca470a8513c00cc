import { BASES, type Fault, firmEvidence, withEvidence } from '../../diagnosis/fault.ts';
import { grouped } from '../../lib/maps.ts';
import { listed } from '../../lib/words.ts';
import { bySeverity, type Candidate } from './analyze/analyzer.ts';
import type { Unread } from './objects.ts';

export const VERDICTS = ['failing', 'undetermined', 'verified', 'no-fault-found', 'excluded'] as const;
export type Verdict = (typeof VERDICTS)[number];

/** What the analyzers found for one pod of a workload, or for its template. */
export interface PodFindings {
  /** The pod's name. A template has none. */
  name?: string;
  candidates: Candidate[];
  unread: Unread[];
  /** kubereach has seen the API work from inside the pod. */
  worksInside?: boolean;
  excluded?: string;
}

interface Occurrence {
  pod: PodFindings;
  candidate: Candidate;
}

export interface Decision {
  verdict: Verdict;
  /** Why the workload is undetermined or excluded. */
  reason?: string;
  /** The first is the cause. */
  failures: Fault[];
  /** Any doubts come first. */
  warnings: Fault[];
}

/**
 * Gives a workload its one verdict, from the findings of each pod that was read, and what else went unread.
 * A failure comes first, then a doubt or a gap in what was read, then exclusion. With none of those, it is healthy.
 */
export function decide(pods: PodFindings[], unread: Unread[] = []): Decision {
  const folded = pods.map((pod) => ({ ...pod, candidates: foldSymptoms(pod.candidates) }));
  const ranked = rank(mergePods(folded));
  const withSeverity = (wanted: Candidate['severity']): Fault[] =>
    ranked.filter(({ severity }) => severity === wanted).map(({ fault }) => fault);
  const failures = withSeverity('failure');
  const warnings = withSeverity('warning');
  if (failures.length > 0) return { verdict: 'failing', failures, warnings };

  // An excluded workload does not use the API, so doubts about its access do not matter.
  const whyExcluded = pods.every((pod) => pod.excluded) ? pods[0]?.excluded : undefined;
  const doubts = whyExcluded ? [] : withSeverity('doubt');
  const allUnread = [...unread, ...pods.flatMap((pod) => pod.unread)];
  const gap = allUnread.find(({ isEssential, isLog }) => isEssential || isLog);
  if (doubts.length > 0 || gap) {
    const reason = doubts[0]?.evidence[0] ?? gap?.unread;
    return { verdict: 'undetermined', reason, failures, warnings: [...doubts, ...warnings] };
  }
  if (whyExcluded) return { verdict: 'excluded', reason: whyExcluded, failures, warnings };
  const isVerified = pods.some(({ worksInside }) => worksInside);
  return { verdict: isVerified ? 'verified' : 'no-fault-found', failures, warnings };
}

/**
 * Sorts by severity. Then what kubereach tried outranks what the cluster holds, which outranks what a pod said.
 * Among equals, a finding comes first if the pod shows its symptom.
 */
function rank(candidates: Candidate[]): Candidate[] {
  const basisRank = ({ fault }: Candidate): number => BASES.indexOf(fault.basis ?? 'held');
  const symptomRank = ({ hasSymptom }: Candidate): number => (hasSymptom ? 0 : 1);
  return candidates.toSorted(
    (a, b) => bySeverity(a, b) || basisRank(a) - basisRank(b) || symptomRank(a) - symptomRank(b),
  );
}

/** Makes each symptom evidence for the finding that explains it. A symptom that nothing explains stays a finding. */
export function foldSymptoms(candidates: Candidate[]): Candidate[] {
  const findings = rank(candidates.filter(({ symptomOf }) => !symptomOf));
  for (const symptom of candidates.filter(({ symptomOf }) => symptomOf)) {
    const index = findings.findIndex((finding) => accountsFor(finding, symptom));
    const cause = findings[index];
    if (cause) findings[index] = withSymptom(cause, symptom);
    else findings.push(symptom);
  }
  return findings;
}

/** Whether a finding explains a symptom: it has a code that the symptom could mean, or it leads to the likeliest one. */
function accountsFor(finding: Candidate, { symptomOf: possibleCodes = [] }: Candidate): boolean {
  const [likeliest] = possibleCodes;
  const producesLikeliest = likeliest !== undefined && (finding.explains ?? []).includes(likeliest);
  return possibleCodes.includes(finding.fault.code) || producesLikeliest;
}

/** Adds a symptom to its cause as evidence. A worse symptom raises the cause's severity, since it shows the harm. */
function withSymptom(cause: Candidate, symptom: Candidate): Candidate {
  // The first line says what the pod reported. The cause may quote that already.
  const [reported = ''] = firmEvidence(symptom.fault);
  const newEvidence = cause.fault.evidence.includes(reported) ? [] : [reported];
  const [mostSevere = cause] = [cause, symptom].sort(bySeverity);
  return {
    ...cause,
    fault: withEvidence(cause.fault, newEvidence),
    severity: mostSevere.severity,
    // What the symptom would have explained, its cause now does.
    explains: [...(cause.explains ?? []), ...(symptom.explains ?? [])],
    hasSymptom: true,
  };
}

/** Merges the pods' findings, so that each code and variant is reported for only one pod. */
function mergePods(pods: PodFindings[]): Candidate[] {
  const occurrences = pods.flatMap((pod) => pod.candidates.map((candidate) => ({ pod, candidate })));
  const byKind = grouped(occurrences, ({ candidate: { fault } }) => `${fault.code}/${fault.variant}`);
  return [...byKind.values()].flatMap((same) => fromWorstPod(same, pods));
}

/** Of the occurrences of one kind of finding, keeps those in the worst pod, and adds which pods have it as evidence. */
function fromWorstPod(occurrences: Occurrence[], pods: PodFindings[]): Candidate[] {
  const [worst] = occurrences.toSorted((a, b) => bySeverity(a.candidate, b.candidate));
  const affected = occurrences.map(({ pod }) => pod);
  const spread = describeSpread(affected, pods);
  const kept = occurrences.filter(({ pod }) => pod === worst?.pod).map(({ candidate }) => candidate);
  return spread ? kept.map((one) => ({ ...one, fault: withEvidence(one.fault, [spread]) })) : kept;
}

/** Says which pods have a finding, unless all of them do. */
function describeSpread(affected: PodFindings[], pods: PodFindings[]): string | undefined {
  const namesOf = (some: PodFindings[]): string =>
    listed([...new Set(some.flatMap(({ name }) => name ?? []))], 5);
  const having = namesOf(affected);
  const others = namesOf(pods.filter((pod) => !affected.includes(pod)));
  return having && others ? `This was found in ${having}, but not in ${others}.` : undefined;
}
