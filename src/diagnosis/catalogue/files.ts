import { command, type Snippet, snippet } from '../fix.ts';
import { type Causes, type Facts, inspectPod } from './cause.ts';

export const AUTOMOUNT_FIX =
  'Set automountServiceAccountToken: true on the pod (it overrides the ServiceAccount), and recreate it.';

const mountedCa = ({ namespace }: Facts): Snippet =>
  command`kubectl get configmap kube-root-ca.crt -n ${namespace} -o jsonpath='{.data.ca\\.crt}'`;

export const files = {
  'token-not-mounted': {
    summary: 'This pod has no ServiceAccount token.',
    about:
      'The pod or its ServiceAccount has automountServiceAccountToken: false (the default in old Terraform providers), or another volume hides the mount. A kubectl debug container never has one: use --process there.',
    retryable: false,
    liesIn: 'workload',
    fix: (facts, inspected) => [
      AUTOMOUNT_FIX,
      ...inspectPod('To see whether the pod or its ServiceAccount turned it off:', facts, inspected),
    ],
    variants: {
      'by-pod': {
        summary: 'The pod turns its ServiceAccount token off.',
        fix: AUTOMOUNT_FIX,
      },
      'by-account': {
        summary: "The pod's ServiceAccount turns its token off.",
        fix: ({ account, namespace }) => [
          AUTOMOUNT_FIX,
          'Or turn it on for every new pod of the ServiceAccount, here and in whatever creates the ServiceAccount:',
          command`kubectl patch serviceaccount ${account} -n ${namespace} -p '{"automountServiceAccountToken":true}'`,
        ],
      },
      'created-without': {
        summary: 'The pod was created while its token was turned off.',
        fix: 'Recreate the pod: the mount is added only at creation.',
      },
      hidden: {
        summary: 'A volume hides the ServiceAccount token.',
        fix: ({ name, container }) => [`Mount the volume ${name} of container ${container} somewhere else.`],
      },
    },
  },
  'token-unreadable': {
    summary: 'The token file cannot be read.',
    about:
      "Its owner and mode shut out this container's uid, or it is not a small regular file: a mount with the wrong subPath leaves a directory.",
    liesIn: 'workload',
    fix: ({ file }) => [
      `Make ${file} a regular file that holds only the token. Check the mount's subPath and the volume's items.`,
    ],
    variants: {
      denied: {
        summary: "The token file's owner and mode shut this container out.",
        fix: ({ gid }) => [
          `Set securityContext.fsGroup: ${gid} on the pod, or give the token's volume a defaultMode of 0644.`,
        ],
      },
    },
  },
  'token-empty': {
    summary: 'The token file is empty.',
    about:
      'Go clients refuse an empty token. Others send it, and the server takes them for system:anonymous.',
    liesIn: 'workload',
    fix: ({ file }) => [
      `Mount a projected token at ${file} (automountServiceAccountToken: true), or fill the Secret that is mounted there.`,
    ],
  },
  'ca-missing': {
    summary: "The cluster's CA certificate is not mounted.",
    about:
      'Go clients log one line and go on with the system roots, so their error is an unknown authority. A hand-written token volume that leaves out kube-root-ca.crt is the usual reason.',
    needsChange: true,
    liesIn: 'workload',
    fix: () => [
      "Add this source to the token's projected volume:",
      snippet('- configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}'),
    ],
  },
  'ca-invalid': {
    summary: 'The CA is not a PEM certificate bundle.',
    about: 'It is empty, cut short, still in base64, in DER form, or a directory.',
    needsChange: true,
    liesIn: 'workload',
    fix: (facts) => ["Replace it with the cluster's CA, as this prints it:", mountedCa(facts)],
    variants: {
      corrupt: {
        summary: 'The CA bundle holds a certificate that the client cannot read.',
        fix: (facts) => [
          "Take that certificate out of the bundle, or reissue it if it is the cluster's CA. A pod's bundle comes from the controller manager's --root-ca-file. To see it:",
          mountedCa(facts),
        ],
      },
      base64: {
        summary: 'The CA is encoded in base64 once too often.',
        fix: "Decode it once. A file, a Secret's stringData and Terraform's cluster_ca_certificate take PEM as it is (use base64decode there); certificate-authority-data takes PEM encoded once.",
      },
    },
  },
} satisfies Causes;
