import type { X509Certificate } from 'node:crypto';
import { type Fault, fault } from '../../diagnosis/fault.ts';
import { anchorsOf, isCurrent, nameCertificate, validity } from '../../kube/net/certificates.ts';
import { listed } from '../../lib/words.ts';
import { defineCheck } from '../check.ts';
import { expiryWarning } from '../credentials/certificate-faults.ts';

/** Warns if the CA bundle that the pod started with is out of date. kubereach reads it on every run, but most clients read it once. */
export const caChanges = defineCheck({
  name: 'ca-changes',
  under: 'ca',
  applies: ({ role }) => role === 'sidecar',
  needs: ['trust', 'handshake'],
  run({ trust: { bundle }, handshake: { chain } }, _, remembered?: X509Certificate[]) {
    const first = remembered ?? bundle;
    if (!first || !bundle || first === bundle) return { detail: '', memory: first };
    return { detail: '', memory: first, warnings: [compareBundles(first, bundle, chain)] };
  },
});

/** Warns if a client that still uses the first CA bundle cannot verify the server now, or soon will not. */
function compareBundles(
  first: X509Certificate[],
  bundle: X509Certificate[],
  chain: X509Certificate[],
): Fault | undefined {
  const named = (certificates: X509Certificate[]): string => listed(certificates.map(nameCertificate), 5);
  const anchors = anchorsOf(chain, first);
  if (!anchors.some(isCurrent)) {
    return fault('ca-replaced', [
      `At the start, the bundle held ${named(first)}, which does not vouch for the server now.`,
      `The server's certificate is now signed by ${named(anchorsOf(chain, bundle).slice(0, 1))}.`,
    ]);
  }
  const added = addedAuthorities(first, bundle);
  const expiry = replacedCaExpiry(anchors[0], bundle);
  if (added.length === 0 && !expiry) return undefined;
  return fault('ca-added', [
    added.length > 0 && `Since this pod started, the bundle has gained ${named(added)}.`,
    expiry && `The CA was renewed after this pod started. In the first bundle, ${expiry.evidence[0]}.`,
    'The server still presents a certificate that the first bundle verifies.',
  ]);
}

/** Warns if a CA that has left the bundle expires soon. Renewing a CA with its key does no harm until the old copy does. */
function replacedCaExpiry(ca: X509Certificate | undefined, bundle: X509Certificate[]): Fault | undefined {
  if (!ca || bundle.some(({ raw }) => raw.equals(ca.raw))) return undefined;
  return expiryWarning([{ role: 'ca', certificate: ca }]);
}

/** Lists the bundle's new, unexpired CAs that a client with the first bundle would not trust. */
function addedAuthorities(first: X509Certificate[], bundle: X509Certificate[]): X509Certificate[] {
  const known = new Set(first.map(({ fingerprint256 }) => fingerprint256));
  // This holds for a CA that was renewed with its key, and for one that an earlier CA has signed.
  const isTrustedByFirst = (ca: X509Certificate): boolean => anchorsOf([ca], first).length > 0;
  return bundle.filter(
    (ca) => !known.has(ca.fingerprint256) && validity(ca).to > Date.now() && !isTrustedByFirst(ca),
  );
}
