import { SECTIONS } from '../../../diagnosis/catalogue/catalogue.ts';
import { type Fault, fault } from '../../../diagnosis/fault.ts';
import { anchorsOf, parseBundle } from '../../../kube/net/certificates.ts';
import { MEANT_FOR_SERVICE } from '../../log-errors/peer.ts';
import { kubeconfigOf } from '../../manifests/kubeconfig.ts';
import type { LoggedError, Subject } from '../observation.ts';
import { publishedCa } from './objects/ca.ts';
import { serviceAddress, setsAddress } from './objects/service.ts';
import { tokenState } from './objects/token.ts';
import { codesOf, containerOf, hostIn } from './pod-reports.ts';

/** The causes that lie in how a pod is set up. One with its token and the kubelet's own variables cannot have them. */
const SETUP_CODES = [
  ...[SECTIONS.Environment, SECTIONS.Files, SECTIONS.Client].flatMap(Object.keys),
  'anonymous',
];

/** Returns evidence that the pod and the cluster are set up correctly, so that a logged error is the program's own. */
export function evidenceOfCorrectSetup(subject: Subject, error: LoggedError): string | undefined {
  // Plain HTTP needs no such evidence: that cause already says what the program does wrong.
  if (error.causes[0]?.variant === 'plain-http') return undefined;
  if (!hasDefaultSetup({ ...subject, container: containerOf(subject, error) })) return undefined;
  // The evidence must rule out the cause that the error would have if the program were not to blame.
  const otherCause = codesOf(error).find((code) => code !== 'client-fault');
  if (!otherCause || SETUP_CODES.includes(otherCause))
    return 'Its token is mounted, and nothing in its manifest sends it elsewhere.';
  if (otherCause === 'ca-mismatch' && isPublishedCaInUse(subject))
    return "The CA that the cluster gives this pod did sign the apiserver's certificate.";
  return otherCause === 'certificate-name-mismatch' ? describeCoveredNames(subject) : undefined;
}

/** Whether a container has its token, and neither a kubeconfig nor an address of its own. */
function hasDefaultSetup(subject: Subject): boolean {
  const { container } = subject;
  return (
    !kubeconfigOf(container) && !setsAddress(container, subject) && tokenState(subject).state === 'mounted'
  );
}

/** Says that the certificate which the user was served covers the names that pods dial, if it does. */
function describeCoveredNames({ cluster, objects }: Subject): string | undefined {
  const [certificate] = cluster?.certificates ?? [];
  const service = serviceAddress(objects);
  if (!service || !certificate?.checkIP(service.host) || !certificate.checkHost('kubernetes.default.svc'))
    return undefined;
  return `The apiserver's certificate covers ${service.host} and kubernetes.default.svc.`;
}

/** Whether the CA bundle that a new pod gets has signed the certificate that the user was served. */
export function isPublishedCaInUse({ objects, namespace, cluster }: Subject): boolean {
  const { certificates } = parseBundle(publishedCa(objects, namespace).pem);
  return cluster !== undefined && anchorsOf(cluster.certificates, certificates).length > 0;
}

/** Returns the fault of a program that dials the kubernetes Service on a port which it does not have, such as 6443. */
export function findWrongPort({ objects }: Subject, error: LoggedError): Fault | undefined {
  const { facts, evidence } = error;
  const service = serviceAddress(objects);
  if (!service) return undefined;
  const dialsService = hostIn(error) === service.host || MEANT_FOR_SERVICE.test(hostIn(error));
  if (!dialsService) return undefined;
  const port = Number(facts.port);
  // An error that names no port is given 443, so that one proves nothing.
  if (port === 443 || port === service.port) return undefined;
  const listens = `The kubernetes Service has the port ${service.port}, and not ${port}.`;
  return fault('client-fault', [evidence, listens], { variant: 'wrong-port', facts });
}
