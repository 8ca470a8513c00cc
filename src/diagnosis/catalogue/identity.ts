import { command } from '../fix.ts';
import { type Advice, type Causes, inspectPod, recreatePod } from './cause.ts';
import { LIST_APISERVERS } from './network.ts';
import { SYNC_CLOCK } from './tls.ts';

export const USE_TOKEN_FILE =
  'Name the mounted file instead of copying its content (in a kubeconfig, tokenFile in place of token): the kubelet replaces the token every hour, and each dies with its pod.';

const staleCopy: Advice = {
  summary: "The client uses an old copy of a pod's token.",
  fix: USE_TOKEN_FILE,
};

export const identity = {
  anonymous: {
    summary: 'Requests reach the apiserver without credentials.',
    about:
      "A server given by flag or variable is used without the pod's token, and a context may name no user. Where the client does send credentials, a proxy strips them.",
    needsChange: true,
    liesIn: 'workload',
    fix: ({ name }) => [
      `The server comes from ${name}, which brings no credentials. In a pod, remove it so that the client uses the mounted token; elsewhere, add a token or a client certificate.`,
    ],
    variants: {
      stripped: {
        summary: 'Credentials were sent, but the apiserver saw none.',
        fix: 'Make the proxy before the apiserver pass TLS through, or at least the Authorization header.',
      },
    },
  },
  'token-malformed': {
    summary: 'What is given as the token is not one.',
    about:
      'It is cut short, wrapped over lines, or carries quotes, a byte-order mark or the word Bearer. An opaque token is blamed only once the server has rejected it.',
    needsChange: true,
    liesIn: 'workload',
    fix: ({ account, namespace }) => [
      'Use the projected token that Kubernetes mounts, or store a new one exactly as this prints it:',
      command`kubectl create token ${account} -n ${namespace}`,
    ],
    variants: {
      base64: {
        summary: 'The token is still in base64.',
        fix: "Decode it once (base64 -d): a Secret's data shows it encoded, and stringData takes it as it is.",
      },
    },
  },
  'token-expired': {
    summary: 'The token has expired.',
    about:
      "Its exp claim is past by the server's clock. It was copied, is mounted with subPath, or the kubelet has stopped renewing it.",
    liesIn: 'path',
    fix: (facts) => [
      "Mount the token as a projected volume without subPath, so that the kubelet renews it. If it is mounted so already, read the kubelet's log on this node. A new pod gets a new token:",
      ...recreatePod(facts),
    ],
    variants: { 'stale-copy': staleCopy },
  },
  'token-not-yet-valid': {
    summary: "The token is not valid yet by the server's clock.",
    about: 'The apiserver that issued it and the one that checks it disagree about the time.',
    liesIn: 'path',
    fix: SYNC_CLOCK,
  },
  'token-wrong-audience': {
    summary: 'The token was issued for another audience than the apiserver.',
    about: "A token projected for Vault or a cloud's identity service stands where the apiserver's should.",
    needsChange: true,
    liesIn: 'workload',
    fix: "Remove audience from this serviceAccountToken projection, and mount the other service's token at another path.",
  },
  'token-rejected': {
    summary: 'The apiserver rejects credentials that look right.',
    about:
      "The ServiceAccount was deleted or recreated, the pod that the token is bound to is gone, the signing key or the issuer changed, or the token is another cluster's. All give the same bare 401; the apiserver's log has the reason. A sidecar that saw the pod healthy can often tell which.",
    liesIn: 'path',
    fix: (facts, inspected) => [
      ...inspectPod('See whether the ServiceAccount is missing or newer than the pod:', facts, inspected),
      `${inspected ? 'The' : 'If not, the'} apiserver's log has the reason for the time of the request ("Unable to authenticate the request"); the audit log has ${facts.auditId}. A new pod gets a new token:`,
      ...recreatePod(facts),
    ],
    variants: {
      'stale-copy': staleCopy,
      user: {
        summary: "The apiserver rejects the kubeconfig's credentials.",
        fix: 'Log in again or get a new kubeconfig, and check that the context pairs this user with the right cluster.',
      },
      'account-recreated': {
        summary: 'The ServiceAccount was deleted or recreated, which voids the tokens issued before.',
        fix: (facts) => [
          'Make sure that the ServiceAccount exists, then recreate the pod:',
          command`kubectl get serviceaccount ${facts.account} -n ${facts.namespace}`,
          ...recreatePod(facts),
        ],
      },
      'some-apiservers': {
        summary: 'One apiserver rejects a token that another accepts.',
        fix: () => [
          'Give every apiserver the same --service-account-key-file and --service-account-issuer values. To list them:',
          LIST_APISERVERS,
        ],
      },
      'issuer-changed': {
        summary: "The cluster's token issuer changed.",
        fix: (facts) => [
          'Give every apiserver both issuers (--service-account-issuer, twice, the new one first), or recreate the pod:',
          ...recreatePod(facts),
        ],
      },
      'key-rotated': {
        summary: "The cluster's token signing key was rotated.",
        fix: (facts) => [
          'Give every apiserver both public keys (--service-account-key-file, twice), or recreate the pod:',
          ...recreatePod(facts),
        ],
      },
    },
  },
  'token-cached': {
    summary: 'The workload still sends a token that it read once, and that the apiserver no longer accepts.',
    about:
      'The kubelet replaces the token every hour. The workload logs fresh 401s while the sidecar, which reads the same file again on every run, is accepted. `kubereach inspect` finds it by comparing the two.',
    retryable: false,
    liesIn: 'workload',
    fix: (facts) => [
      'Upgrade the client library, or make the workload read the token file again at least once a minute. Until then, a restart helps for a while:',
      ...recreatePod(facts),
    ],
  },
} satisfies Causes;
