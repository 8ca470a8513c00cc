import { withEvidence } from '../../diagnosis/fault.ts';
import { askAnonymously } from '../../kube/api/session.ts';
import { anchorsOf, nameCertificate } from '../../kube/net/certificates.ts';
import { serverTime } from '../../kube/net/http.ts';
import { timestamp } from '../../lib/time.ts';
import type { Refiner } from '../check.ts';
import { dateFault, outOfDate } from '../credentials/certificate-faults.ts';

/** Says whether the CA bundle or the server's certificate has changed, if the two matched in an earlier run. */
export const byCaHistory: Refiner = (cause, { seen: { handshake, trust } }, { history: { lastGood } }) => {
  if (cause.code !== 'ca-mismatch' || !lastGood || !handshake || !trust?.bundle) return undefined;
  const oldCertificate = lastGood.seen.handshake?.chain[0];
  const oldBundle = lastGood.seen.trust?.bundle;
  if (!oldCertificate || !oldBundle) return undefined;
  const until = `Until ${timestamp(lastGood.at)}`;
  // If the old bundle verifies today's certificate, it is the bundle that has changed.
  const [oldAnchor] = anchorsOf(handshake.chain, oldBundle);
  if (oldAnchor) {
    return withEvidence({ ...cause, variant: 'bundle-changed' }, [
      `${until}, the bundle held ${nameCertificate(oldAnchor)}, which signed it.`,
    ]);
  }
  // An issuer with another name may be a proxy that intercepts TLS, so a rotation is then only likely.
  const likely = handshake.chain[0].issuer !== oldCertificate.issuer;
  const before = `${until}, the server presented ${nameCertificate(oldCertificate)}, which verified.`;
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
