import { CATALOGUE } from '../../../diagnosis/catalogue/catalogue.ts';
import type { Fault } from '../../../diagnosis/fault.ts';
import { listed } from '../../../lib/words.ts';
import { MESH_PROXY } from '../../manifests/mesh.ts';
import { allContainers } from '../../manifests/workload.ts';
import type { InsideDetails } from '../inside/details.ts';
import { isUnread } from '../objects.ts';
import type { Subject } from '../observation.ts';
import { type Analysis, type Candidate, checked, notChecked } from './analyzer.ts';
import { clientFaults } from './inside-client.ts';
import { sidecarReport, successFromInside } from './pod-reports.ts';

/** Reports what the checks found from inside the pod, and what that means for the errors in its log. */
export function analyzeInside(subject: Subject): Analysis | undefined {
  const { inside } = subject;
  if (!inside) return analyzeWithSidecar(subject);
  if (isUnread(inside)) return notChecked(inside);

  const failures = inside.cause
    ? [candidateFromInside(inside, inside.cause, 'failure')]
    : clientFaults(subject, inside);
  const warnings = inside.warnings.map((found) => candidateFromInside(inside, found, 'warning'));
  const reached = `reached the apiserver${inside.identity ? ` as ${inside.identity}` : ''}`;
  return { ...checked(reached, ...failures, ...warnings), method: describeRun(subject, inside) };
}

/** Uses the sidecar's result in place of a run of --inside. It reports only if that explains an error, or --inside was given. */
function analyzeWithSidecar(subject: Subject): Analysis | undefined {
  const success = successFromInside(subject);
  const candidates = success ? clientFaults(subject, success) : [];
  const replacesInside = subject.settings.inside && sidecarReport(subject);
  if (candidates.length === 0 && !replacesInside) return undefined;
  return checked('the sidecar has run the checks', ...candidates);
}

/** Makes a finding of --inside into a candidate for the cause. */
function candidateFromInside(run: InsideDetails, found: Fault, severity: Candidate['severity']): Candidate {
  // A pod of kubereach's own has another address, so its network is only likely to be the workload's.
  const likely = found.likely || (run.jobPod && CATALOGUE[found.code].liesIn === 'path');
  const facts = { ...found.facts, container: run.checkedContainer };
  return { fault: { ...found, basis: 'tried', likely, facts }, severity, symptomOf: [found.code] };
}

/** Says in which way the checks were run, and what they could not see. */
function describeRun({ workload: { spec } }: Subject, run: InsideDetails): string {
  const { jobPod, attached, hasReadProcess, missingPaths, checkedContainer } = run;
  const unseen = [
    !hasReadProcess && `the process and image of ${checkedContainer}`,
    ...missingPaths,
    jobPod && "the pod's own address, annotations and token",
    jobPod && !spec.nodeName && 'its node',
    jobPod && allContainers(spec).some(({ name }) => MESH_PROXY.test(name)) && 'its service mesh',
    ...(jobPod?.missingLabels.map((key) => `the label ${key}`) ?? []),
  ].flatMap((one) => one || []);
  const sentences = [
    jobPod
      ? `The checks ran in a short-lived pod of the Job ${jobPod.job}, because ${jobPod.because}.`
      : 'The checks ran in an ephemeral container.',
    attached.length > 0 && `The pod will keep listing ${listed(attached)}.`,
    unseen.length > 0 && `Not seen: ${unseen.join('; ')}.`,
  ];
  return sentences.filter(Boolean).join(' ');
}
