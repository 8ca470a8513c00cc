import type { ErrorPattern } from './pattern.ts';

/** A client does not accept the server's certificate. */
export const certificates: ErrorPattern[] = [
  {
    causes: ['ca-not-strict'],
    common: [
      /Missing (Authority|Subject) Key Identifier|CA cert does not include key usage|Basic Constraints of CA cert not marked critical/i,
    ],
  },
  {
    // These libraries match only names, so no certificate would do for an address.
    causes: ['client-fault/old-library', 'certificate-name-mismatch'],
    common: [
      /hostname u?'([\d.]{7,15})' doesn't match either of (?=.{0,600}'\1')|invalid ?dns ?name|UnsupportedNameType|server name type wasn't supported/i,
    ],
  },
  {
    causes: ['certificate-name-mismatch', 'client-fault/old-library'],
    common: [
      /doesn't contain any IP SANs|certificate is (not )?valid for|legacy Common Name|no alternative certificate subject name/i,
      /Hostname\/IP does|not match (expected )?hostname|ALTNAME_INVALID|(hostname|IP address|CertificateName) ?mismatch|hostname \S{1,255} (doesn't|does not) match/i,
      /No subject alternative|No name matching|Hostname \S{1,253} not verified|NotValidForName|certificate not valid for name|Certificate for \S{1,255} doesn't match/i,
    ],
  },
  { causes: ['certificate-not-yet-valid'], common: [/not yet valid(?=: current time \S{1,40} is before)/] },
  {
    causes: ['certificate-expired'],
    common: [/has expired(?= or is not yet valid: current time \S{1,40} is after)/],
  },
  {
    causes: ['certificate-expired', 'certificate-not-yet-valid'],
    common: [/certificate has expired or is not yet valid|NotTimeValid/i],
  },
  {
    causes: ['certificate-not-yet-valid'],
    common: [/certificate (is )?not (yet valid|valid yet)|CERT_NOT_YET_VALID|NotYetValid|NotValidYet/i],
  },
  {
    causes: ['certificate-expired', 'certificate-not-yet-valid'],
    common: [
      /certificate (has )?expired|CERT_HAS_EXPIRED|Certificate\W?Expired|Certificate(: |\()Expired|expired certificate|validity check failed|CertExpired/i,
    ],
  },
  {
    causes: ['ca-mismatch/unfit'],
    common: [/incompatible key usage|insecure algorithm|(unsupported|unsuitable) certificate purpose/i],
  },
  {
    causes: ['ca-mismatch', 'ca-missing', 'ca-replaced', 'ca-invalid', 'client-fault/server-override'],
    common: [
      /unknown authority|certificate (of \S{1,255} )?(is|was) not trusted|failed to verify certificate|SSLCertVerificationError/i,
      /unable to (get (local )?issuer|verify the first) certificate|self.signed.cert|certificate.verif(y|ication).failed|UNABLE_TO_VERIFY_LEAF|certificate signature failure/i,
      /PKIX path|unable to find valid certification path|does not chain with any of the trust anchors/i,
      /UnknownIssuer|invalid peer certificate|InvalidCertificate\(|remote certificate (is invalid|was rejected)|UntrustedRoot|PartialChain|SSL certificate problem/i,
    ],
  },
];
