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
  run({ trust: { bundle }, handshake: { chain } }, _, first: X509Certificate[] | undefined = bundle) {
    const changed = bundle && first && first !== bundle;
    return { detail: '', memory: first, warnings: [changed && compareBundles(first, bundle, chain)] };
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
  // A CA that was renewed with its key does no harm until the copy that a client holds runs out.
  const [firstCa] = anchors;
  const expiry =
    firstCa &&
    !bundle.some(({ raw }) => raw.equals(firstCa.raw)) &&
    expiryWarning([{ role: 'ca', certificate: firstCa }]);
  if (added.length === 0 && !expiry) return undefined;
  return fault('ca-added', [
    added.length > 0 && `Since this pod started, the bundle has gained ${named(added)}.`,
    expiry && `The CA was renewed after this pod started. In the first bundle, ${expiry.evidence[0]}.`,
    'The server still presents a certificate that the first bundle verifies.',
  ]);
}

/** What a client that holds the first bundle would not trust. It does trust a CA renewed with its key, or one that its own has signed. */
function addedAuthorities(first: X509Certificate[], bundle: X509Certificate[]): X509Certificate[] {
  const known = new Set(first.map(({ fingerprint256 }) => fingerprint256));
  return bundle.filter(
    (ca) =>
      !known.has(ca.fingerprint256) && validity(ca).to > Date.now() && anchorsOf([ca], first).length === 0,
  );
}
