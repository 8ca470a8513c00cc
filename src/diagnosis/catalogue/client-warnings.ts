import { command } from '../fix.ts';
import { recreatePod, setVariable, type Warnings } from './cause.ts';
import { USE_TOKEN_FILE } from './identity.ts';
import { NO_ROOT, showExtensions } from './tls.ts';

const READ_AT_START =
  'Most clients read the bundle only at start. From 1.36 (v0.36), client-go reads a CA file again every five minutes.';
const RELOADS = 'its client reloads the file, as client-go does from 1.36';

export const clientWarnings = {
  'token-rotation-stalled': {
    summary: 'The token still works, but should have been replaced by now.',
    about:
      'It is past its warnafter claim, or past nine tenths of its life. The kubelet renews at eight tenths, unless the mount uses subPath or the kubelet cannot reach the apiserver.',
    liesIn: 'path',
    harm: 'ahead',
    fix: (facts) => [
      "Mount the token without subPath, or read the kubelet's log on this node. A new pod gets a new token:",
      ...recreatePod(facts),
    ],
  },
  'token-copied': {
    summary: "The client uses a copy of a pod's token, which will stop working.",
    about: 'The token is written into a kubeconfig, flag or variable, so it is never renewed.',
    liesIn: 'workload',
    harm: 'none',
    fix: USE_TOKEN_FILE,
  },
  'certificate-expiring': {
    summary: 'A certificate that the connection depends on expires soon.',
    about:
      "The server's certificate, the CA that signed it or the client certificate is in the last sixth of its life, and has under 30 days left.",
    liesIn: 'path',
    harm: 'ahead',
    fix: () => [
      'Renew it before then. With kubeadm, on a control-plane node:',
      command`kubeadm certs check-expiration`,
    ],
  },
  'ca-not-strict': {
    summary: 'Strict clients refuse the CA, although others accept it.',
    about:
      'Python 3.13 and later need key identifiers in the certificates, and a keyUsage extension and critical basic constraints in the CA. Older ones need the root. Go clients miss a certificate that follows a byte-order mark.',
    liesIn: 'path',
    harm: 'none',
    confirm: showExtensions,
    fix: 'Reissue the CA and the serving certificate with subject and authority key identifiers, and the CA with the key usage keyCertSign and critical basic constraints.',
    variants: {
      'no-root': NO_ROOT,
      openssl: {
        summary: "Go clients accept the server's certificate, but clients that use OpenSSL do not.",
        fix: 'If the workload is in Node or Python, remove any damaged block from the CA bundle, or reissue the certificate without the flaw that the evidence names.',
      },
      'byte-order-mark': {
        summary: 'The CA starts with a byte-order mark, so Go clients miss its first certificate.',
        fix: 'Save the CA as UTF-8 without a byte-order mark.',
      },
    },
  },
  'proxy-in-use': {
    summary: 'Traffic to the apiserver goes through a proxy.',
    about: 'It works, but the workload now depends on the proxy, and proxies often cut long watches.',
    retryable: false,
    liesIn: 'workload',
    harm: 'none',
    fix: (facts) => setVariable(`Unless that is intended, add ${facts.host} to ${facts.variable}`, facts),
  },
  'proxy-ignored': {
    summary: 'The proxy variable is not a URL, so Go clients ignore it and dial directly.',
    about: 'It holds a line break, a leading space, or a % that starts no escape.',
    retryable: false,
    liesIn: 'workload',
    harm: 'none',
    fix: ({ name }) => [`Correct ${name}, and percent-encode any password in it.`],
  },
  'some-clients-fail': {
    summary: 'Some Kubernetes clients can use the apiserver from this container, and others would fail.',
    about:
      'Clients differ in how they read proxy variables, kubeconfigs, tokens and CAs. With no --client, kubereach fails only if every client that it knows would. The warning that follows this one has the fix for the clients that fail.',
    liesIn: 'workload',
    harm: 'now',
    fix: () => [
      "Name the workload's client with --client or the annotation kubereach/client, so that kubereach fails exactly when the workload would. For a Go program, that is:",
      command`kubereach check --client client-go`,
    ],
  },
  'client-diverges': {
    summary: 'Some clients would not take the path that was checked.',
    about:
      'A variable or a kubeconfig in this container sends them to another server, gives them other credentials, or stops them.',
    liesIn: 'workload',
    harm: 'none',
    fix: ({ name }) => [
      'If the workload uses one of them, check what it would do:',
      command`kubereach check --client ${name}`,
    ],
    variants: {
      declared: {
        summary: "A container's own variables send its clients somewhere other than the kubernetes Service.",
        fix: 'If that is not intended, remove them.',
      },
      version: {
        summary: 'Some versions of this client would not take the path that was checked.',
        fix: 'Check which version the workload uses.',
      },
    },
  },
  'verification-off': {
    summary: "The client's configuration turns TLS verification off.",
    about:
      'kubereach follows it, to check what the client does. Anyone on the path can read the credentials.',
    liesIn: 'workload',
    harm: 'none',
    fix: "Remove insecure-skip-tls-verify or its variable, and give the client the cluster's CA.",
  },
  'credential-plugin-not-run': {
    summary: "The workload's credentials come from a plugin, so its identity was not checked.",
    about:
      "kubereach never runs another container's program. The network and TLS were checked without credentials.",
    retryable: false,
    liesIn: 'workload',
    harm: 'none',
    fix: ({ pod, namespace }) => [
      'To check the identity, ask from inside that container:',
      command`kubectl exec ${pod} -n ${namespace} -- kubectl auth whoami`,
    ],
  },
  'process-in-other-network': {
    summary: 'The process is in another network namespace, so its own network was not checked.',
    about: 'Its environment and files were read, but connections start from where kubereach runs.',
    retryable: false,
    liesIn: 'workload',
    harm: 'none',
    fix: "Run kubereach in the workload's pod, with kubectl debug --target.",
  },
  'ca-added': {
    summary: 'The bundle has gained a CA, which a client that started earlier does not trust.',
    about: `This is the first step of a CA rotation. Nothing fails until the apiserver presents a certificate from the new CA. ${READ_AT_START}`,
    retryable: false,
    liesIn: 'workload',
    harm: 'none',
    fix: (facts) => [
      `Before the apiserver switches to the new CA, recreate the pod, unless ${RELOADS}:`,
      ...recreatePod(facts),
    ],
  },
  'ca-replaced': {
    summary:
      'The CA was replaced after this pod started, so a client that read it once no longer trusts the server.',
    about: `The mounted bundle is current, and verifies the server, but a client that holds the old one fails with an unknown authority on its next connection. ${READ_AT_START}`,
    retryable: false,
    liesIn: 'workload',
    harm: 'now',
    fix: (facts) => [
      `Recreate the pod, so that the workload reads the new bundle, unless ${RELOADS}:`,
      ...recreatePod(facts),
    ],
  },
} satisfies Warnings;
