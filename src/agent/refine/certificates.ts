import { withEvidence } from '../../diagnosis/fault.ts';
import { askAnonymously } from '../../kube/api/session.ts';
import { anchorsOf, nameCertificate } from '../../kube/net/certificates.ts';
import { serverTime } from '../../kube/net/http.ts';
import { timestamp } from '../../lib/time.ts';
import type { Refiner } from '../check.ts';
import { dateFault, outOfDate } from '../credentials/certificate-faults.ts';

/** Says whether the CA bundle or the server's certificate has changed, if the two matched in an earlier run. */
export const byCaHistory: Refiner = (cause, { seen: { handshake, trust } }, { history: { lastGood } }) => {
  const [served, bundle] = [lastGood?.seen.handshake?.chain[0], lastGood?.seen.trust?.bundle];
  if (cause.code !== 'ca-mismatch' || !lastGood || !served || !bundle || !handshake || !trust?.bundle)
    return undefined;
  const until = `Until ${timestamp(lastGood.at)}`;
  const [oldAnchor] = anchorsOf(handshake.chain, bundle);
  if (oldAnchor) {
    return withEvidence({ ...cause, variant: 'bundle-changed' }, [
      `${until}, the bundle held ${nameCertificate(oldAnchor)}, which signed it.`,
    ]);
  }
  // A new CA under another name could as well be something that intercepts.
  const likely = handshake.chain[0].issuer !== served.issuer;
  const before = `${until}, the server presented ${nameCertificate(served)}, which verified.`;
  return withEvidence({ ...cause, variant: 'ca-rotated', likely }, [before]);
};

/** Finds a certificate that is out of date only by this node's clock. Every reply has the server's own time. */
export const byClock: Refiner = async ({ code }, { seen: { route, handshake }, failed }, { attempt }) => {
  const aboutDates = code === 'certificate-expired' || code === 'certificate-not-yet-valid';
  if (failed !== 'tls' || !aboutDates || !route || !handshake) return undefined;
  const opened = { socket: handshake.socket, handshake };
  const reply = await askAnonymously(route, '/version', attempt.briefly(), opened);
  const certificate = outOfDate(handshake);
  return certificate && 'status' in reply ? dateFault(certificate, serverTime(reply)) : undefined;
};
