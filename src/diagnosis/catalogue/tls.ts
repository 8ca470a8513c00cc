import { command, type FixStep, snippet } from '../fix.ts';
import { type Advice, type Causes, type Facts, recreatePod } from './cause.ts';
import { BY_APISERVER, LIST_APISERVERS, network } from './network.ts';

export const SYNC_CLOCK =
  'Synchronise the clocks of this node and of the control plane (timedatectl shows whether NTP is on).';

export const NO_ROOT: Advice = {
  summary: "The CA bundle lacks the root certificate, which clients that use OpenSSL need and Go's do not.",
  fix: "Add the root CA to the bundle. A pod's comes from the controller manager's --root-ca-file, through kube-root-ca.crt.",
};

const wrongClock: Advice = {
  summary: "This node's clock is wrong: by the server's clock, the certificate is valid.",
  fix: SYNC_CLOCK,
};

const intermittent: Advice = {
  summary: 'Some handshakes fail and others complete, whatever they hold.',
  fix: () => [
    'Look for one dead apiserver behind the Service or its load balancer, and for a full connection table on the way. To see how often it fails, and the apiservers:',
    command`kubereach check --samples 20`,
    LIST_APISERVERS,
  ],
};

const showCertificate = ({ host, port }: Facts): FixStep[] => [
  'Change nothing until you have seen the certificate that is served. From the pod or its node, this prints its names and dates:',
  command`openssl s_client -connect ${host}:${port} </dev/null | openssl x509 -noout -ext subjectAltName -dates`,
];

export const showExtensions = ({ host, port }: Facts): FixStep[] => [
  'Change nothing until you have seen the certificate that is served. From the pod or its node, this prints its algorithm and extensions:',
  command`openssl s_client -connect ${host}:${port} </dev/null | openssl x509 -noout -text`,
];

export const tls = {
  'tls-timeout': {
    summary: 'The connection opens, but the TLS handshake gets no answer.',
    about:
      'The apiserver is frozen or overloaded, or large packets are lost. A second try with a small hello, and a request that gets a small answer, tell which.',
    liesIn: 'path',
    fix: () => [
      'Check whether the apiserver answers from elsewhere:',
      command`kubectl get --raw /readyz --request-timeout 5s`,
      "If it does, the path loses large packets: lower the network plugin's MTU to fit the node's, tunnels included.",
    ],
    variants: {
      ...BY_APISERVER,
      intermittent,
      'large-reply': {
        summary:
          "Small replies arrive, but the server's certificate does not: the path probably loses full-size packets.",
        fix: network['large-reply-stalled'].fix,
      },
      'large-hello': {
        summary: 'The handshake stalls with a large post-quantum hello, and works with a small one.',
        fix: () => [
          "Lower the network plugin's MTU to fit the path, or update the firewall that cannot read a hello split over packets. Until then, Go clients send a small hello with:",
          snippet('GODEBUG=tlsmlkem=0'),
        ],
      },
    },
  },
  'tls-reset': {
    summary: 'The connection is cut during the TLS handshake.',
    about:
      "A firewall that filters by server name, a trailing dot in that name, a mesh's proxy with no route, or a load balancer with no live apiserver. A second try with another server name tells the first two from the rest.",
    liesIn: 'path',
    fix: ({ host, port }) => [
      `Let the mesh or firewall pass TLS to ${host} on port ${port} untouched, and check that the load balancer has a live apiserver.`,
    ],
    variants: {
      ...BY_APISERVER,
      intermittent,
      'server-name': {
        summary: 'Something on the path cuts the handshake because of the server name in it.',
        fix: ({ host }) => [
          `Allow ${host} in the firewall's rules for server names (SNI), or dial the apiserver in the way that it lets through.`,
        ],
      },
    },
  },
  'tls-refused': {
    summary: 'The server turns the TLS handshake down.',
    about:
      'It wants a client certificate, or shares no protocol version or cipher with current clients. That is rarely the apiserver itself: etcd and gateways do it.',
    needsChange: true,
    liesIn: 'path',
    fix: ({ host, port }) => [
      `Check that port ${port} of ${host} is the apiserver, and that it offers TLS 1.2 or later.`,
    ],
  },
  'not-tls': {
    summary: 'What answers on this port does not speak TLS.',
    about: "The port is wrong, or a plain HTTP proxy or a mesh's listener answers in the apiserver's place.",
    needsChange: true,
    liesIn: 'path',
    fix: ({ port }) => [
      `Use the apiserver's TLS port in place of ${port}, and exclude it from any proxy that intercepts traffic:`,
      command`kubectl get service kubernetes -n default`,
    ],
  },
  'ca-mismatch': {
    summary: "The server's certificate is not signed by the CA that this client trusts.",
    about:
      "The CA was rotated, the CA belongs to another cluster, or something intercepts TLS. The served issuer tells: the same name with another key is a rotation or another cluster; a vendor's name is interception.",
    liesIn: 'path',
    fix: ({ namespace, host }) => [
      'Compare the CA in use with the one that the cluster publishes, and replace any copy of it:',
      command`kubectl get configmap kube-root-ca.crt -n ${namespace} -o jsonpath='{.data.ca\\.crt}' | openssl x509 -noout -subject -fingerprint -sha256`,
      `If the served issuer is a firewall's or a proxy's, exempt ${host} from TLS inspection.`,
    ],
    variants: {
      'no-ca': {
        summary: "The client was given a server but no CA, and the system's roots do not vouch for it.",
        fix: ({ name }) => [
          `The server comes from ${name}. In a pod, remove it so that the client uses the mounted CA and token; elsewhere, give the client the cluster's CA too.`,
        ],
      },
      unfit: {
        confirm: showExtensions,
        summary:
          "The CA did sign the server's certificate, but the client refuses a certificate of the chain.",
        fix: "Reissue that certificate without the flaw that the evidence names. A server's must be for server authentication, signed with SHA-256 or better, and within its CA's constraints.",
      },
      'no-root': NO_ROOT,
      'ca-rotated': {
        summary:
          "The CA was rotated: the server has a certificate from a new CA that this pod's bundle lacks.",
        fix: (facts) => [
          "Add the new CA to the controller manager's --root-ca-file, so that kube-root-ca.crt holds both. Clients that read the CA only once then need a new pod:",
          ...recreatePod(facts),
        ],
      },
      'bundle-changed': {
        summary: "The CA was rotated too early: the pod's bundle has lost the CA that the server still uses.",
        fix: "Keep the old CA in the controller manager's --root-ca-file until every apiserver has a new certificate.",
      },
    },
  },
  'certificate-name-mismatch': {
    summary: "The server's certificate does not cover the address that was dialled.",
    about:
      "The certificate is trusted, but lacks this name or IP. Often the Service range was changed without reissuing it, or a load balancer's address was left out.",
    needsChange: true,
    liesIn: 'path',
    confirm: showCertificate,
    fix: ({ host, value }) => [
      `Reissue the apiserver's certificate with ${host} among its names. With kubeadm, add it to apiServer.certSANs so that it lasts; then run this on the control-plane node, and restart its apiserver:`,
      command`cd /etc/kubernetes/pki && mv apiserver.crt apiserver.crt.old && mv apiserver.key apiserver.key.old && kubeadm init phase certs apiserver --apiserver-cert-extra-sans ${value}`,
    ],
  },
  'certificate-expired': {
    summary: 'A certificate that the connection depends on has expired.',
    about:
      "It really has, or this node's clock is ahead. The server's Date header, read without credentials, tells which.",
    liesIn: 'path',
    confirm: showCertificate,
    fix: () => [
      'Renew it, and restart the apiserver. With kubeadm, on each control-plane node:',
      command`kubeadm certs check-expiration && kubeadm certs renew all`,
    ],
    variants: {
      'wrong-clock': wrongClock,
      authority: {
        summary: "The CA that signed the server's certificate has expired.",
        fix: "Renew or rotate the cluster's CA, publish it through the controller manager's --root-ca-file, and restart the control plane.",
      },
      client: {
        summary: 'The client certificate has expired.',
        fix: () => [
          'Get a new kubeconfig. With kubeadm, on a control-plane node:',
          command`kubeadm certs renew admin.conf`,
        ],
      },
    },
  },
  'certificate-not-yet-valid': {
    summary: 'A certificate that the connection depends on is not valid yet.',
    about:
      "This node's clock is behind, or the certificate was made on a machine whose clock is ahead. The server's Date header tells which.",
    liesIn: 'path',
    confirm: showCertificate,
    fix: 'Correct the clock of the machine that issued the certificate, and issue it again.',
    variants: { 'wrong-clock': wrongClock },
  },
} satisfies Causes;
