import { command, type FixStep, snippet } from '../fix.ts';
import { type Advice, type Causes, type Facts, PLACEHOLDERS } from './cause.ts';
import { BY_EXPERIMENT } from './client-experiments.ts';
import { AUTOMOUNT_FIX, files } from './files.ts';

const CONTENT_AS_PATH: Advice = {
  summary: "A setting that takes a file's path was given the file's content.",
  fix: 'Write the content to a file, and give the path of that file. Only the token and -data fields of a kubeconfig take content.',
};

const MOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** How each library takes the server, the CA and the token from its pod. */
const IN_CLUSTER: Record<string, string> = {
  go: 'config, err := rest.InClusterConfig()',
  'controller-runtime': 'config, err := ctrl.GetConfig()',
  kubectl: 'kubectl get pods  # with no --server, --kubeconfig or KUBECONFIG',
  helm: 'helm list  # with no --kube-apiserver, --kubeconfig or KUBECONFIG',
  terraform: 'provider "kubernetes" {}',
  python: 'config.load_incluster_config(); api = client.CoreV1Api()',
  javascript: 'kc.loadFromCluster(); const api = kc.makeApiClient(CoreV1Api);',
  java: 'CoreV1Api api = new CoreV1Api(ClientBuilder.cluster().build());',
  fabric8: 'KubernetesClient client = new KubernetesClientBuilder().build();',
  dotnet: 'var client = new Kubernetes(KubernetesClientConfiguration.InClusterConfig());',
  'kube-rs': 'let client = Client::try_from(Config::incluster()?)?;',
  ruby: `Kubeclient::Client.new('https://kubernetes.default.svc', 'v1', auth_options: { bearer_token_file: '${MOUNT}/token' }, ssl_options: { ca_file: '${MOUNT}/ca.crt' })`,
  curl: `curl --cacert ${MOUNT}/ca.crt -H "Authorization: Bearer $(cat ${MOUNT}/token)" https://kubernetes.default.svc/api`,
};

/** Follows a step with the call that the workload's library needs. For an unknown library, it says where to find one. */
function withCall(step: string, { library }: Facts): FixStep[] {
  const call = IN_CLUSTER[library];
  return call
    ? [`${step}:`, snippet(call)]
    : [`${step}. \`kubereach explain client-fault\` has each library's call.`];
}

export const client = {
  'client-localhost-fallback': {
    summary: 'The client finds no configuration, and falls back to localhost.',
    about:
      'kubectl, Helm, Tiller and the JavaScript and Java libraries default to localhost:8080, and Terraform to localhost:80. The address hides the real fault: no token, no service variables, a flag that turns the in-cluster path off, or a kubeconfig that did not load. `kubereach check --client NAME -- ARGS` shows the steps.',
    liesIn: 'workload',
    fix: ({ variable }) => [
      `Point ${variable} at a kubeconfig that exists before the client starts, and that has a current context.`,
    ],
    variants: {
      'no-token': {
        summary: 'The pod has no ServiceAccount token, so the client falls back to localhost.',
        fix: () => [
          AUTOMOUNT_FIX,
          'Setting KUBERNETES_MASTER does not fix it: the client would still have no credentials.',
        ],
      },
      'no-ca': {
        summary: 'The pod has no ca.crt, so the Java client falls back to localhost.',
        fix: files['ca-missing'].fix,
      },
      override: {
        summary:
          'A flag or variable turns the in-cluster configuration off, so the client falls back to localhost.',
        fix: `Drop that flag or variable. To keep it, give the client a kubeconfig that names the pod's own token and CA.`,
      },
      'content-as-path': CONTENT_AS_PATH,
      'load-error': {
        summary:
          'The Terraform provider hides a configuration error, drops every setting and dials localhost:80.',
        fix: () => [
          'Correct the error in the evidence. A kubeconfig must exist before Terraform starts: one written in the same run is too late.',
          'Where the provider should use host and token, or run in-cluster, give it no config path (provider 1: KUBE_LOAD_CONFIG_FILE=false).',
        ],
      },
    },
  },
  'client-config-invalid': {
    summary: 'The client cannot use its configuration.',
    about:
      'A kubeconfig is missing or does not parse, names a context or user that it lacks, or sets things that exclude each other. `kubereach check --client NAME` names the file and the entry.',
    liesIn: 'workload',
    fix: 'Correct the setting that the evidence names. In a pod, removing the kubeconfig and its overrides lets the client use the mounted token.',
    variants: {
      'missing-file': {
        summary: 'The kubeconfig that the client was given does not exist.',
        fix: ({ file }) => [`Create or mount ${file} before the client starts, or stop naming it.`],
      },
      kuberc: {
        summary: "kubectl's preferences are not valid, so no credential plugin is run.",
        fix: ({ file }) => [`Correct ${file}, or name another file with KUBERC or --kuberc.`],
      },
      'content-as-path': CONTENT_AS_PATH,
      ignored: {
        summary: 'The client ignores a setting of its kubeconfig that kubectl follows.',
        fix: ({ name, value }) => [`Give this client ${value} in place of ${name}.`],
      },
      'missing-entry': {
        summary: 'The kubeconfig lacks an entry that the client is told to use.',
        fix: () => [
          'Choose an entry that exists, or add the missing one. To list them:',
          command`kubectl config get-contexts`,
        ],
      },
      'mixed-credentials': {
        summary: 'A token and a username with password are both set, and the client takes only one.',
        fix: 'Remove the username and password: Kubernetes has not accepted them since 1.19.',
      },
      'not-base64': {
        summary: "A kubeconfig's -data field is not in base64.",
        fix: () => [
          'Encode the PEM once, on one line, or name a file with the same key without -data:',
          command`base64 -w0 ca.crt`,
        ],
      },
      'plain-http': {
        summary: 'The server is given as http://, so the client leaves its credentials and CA out.',
        fix: ({ value }) =>
          value === PLACEHOLDERS.value
            ? ['Write the server with https://, and its TLS port.']
            : ['Write the server with https://, and its TLS port:', snippet(value)],
      },
    },
  },
  'client-fault': {
    summary: "The fault is in the program's own code, library or flags.",
    about:
      "That is so where the pod's credentials and network work, and the program still logs a TLS, login or configuration error. `kubereach inspect pod/NAME --inside` settles that.",
    retryable: false,
    liesIn: 'workload',
    fix: (facts) => {
      const step = 'Let the library take the server, the CA and the token from the pod';
      const all = Object.entries(IN_CLUSTER).map(([library, call]) => `${library.padEnd(18)} ${call}`);
      return IN_CLUSTER[facts.library] ? withCall(step, facts) : [`${step}:`, snippet(all.join('\n'))];
    },
    variants: {
      ...BY_EXPERIMENT,
      'kubeconfig-loader': {
        summary: 'The program loads a kubeconfig, and a pod has none.',
        fix: (facts) =>
          withCall('In a pod, use the in-cluster loader in place of the one that reads a file', facts),
      },
      'server-override': {
        summary: "The program names a server itself, and so leaves out the pod's CA or token.",
        fix: (facts) =>
          withCall(
            'Drop the flag, variable or code that names the server, so that all three come from the pod',
            facts,
          ),
      },
      'wrong-port': {
        summary: 'The program dials the kubernetes Service on a port that the Service does not have.',
        fix: "Take the port from KUBERNETES_SERVICE_PORT, or leave it out. 6443 is usually the apiserver's own port, and not the Service's.",
      },
      'not-loaded': {
        summary: 'The program makes its API object before it has loaded a configuration, or without it.',
        fix: (facts) => withCall('Load the configuration first, and make the API object after it', facts),
      },
      fallback: {
        summary: "The client ignores the pod's token and service variables, and falls back to localhost.",
        fix: (facts) => [
          "kubectl does that when a flag changes the connection, even --request-timeout or --as. Drop the flag, or give the client a kubeconfig that names the pod's token and CA.",
          ...withCall('If there is no such flag, load the in-cluster configuration', facts),
        ],
      },
      'env-dropped': {
        summary: 'The program is started without the service variables, although its container has them.',
        fix: 'Pass KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT on from whatever starts the program. sudo, su, cron, env -i and nginx all drop them.',
      },
      'old-library': {
        summary: "The program's library is too old to verify an IP address, or for the server's TLS.",
        fix: "Upgrade the client with its TLS library: Python's urllib3 and ipaddress, Rust's kube and rustls, or Java's runtime and OkHttp. Where only the address fails, dial https://kubernetes.default.svc until then.",
      },
      'unknown-until-apply': {
        summary:
          "The Terraform provider's settings are probably unknown until apply, so it runs without them.",
        fix: () => [
          "See whether the provider's host, token or kubeconfig comes from a resource that this plan creates or replaces, or from a data source that depends on one. If so, apply that first, and in the long run keep the cluster in a state of its own:",
          command`terraform apply -target=CLUSTER_RESOURCE`,
          'If not, set config_path to a file that exists before Terraform starts. The provider ignores KUBECONFIG.',
        ],
      },
    },
  },
  'credential-plugin-failed': {
    summary: "The kubeconfig's credential plugin gave no credentials.",
    about:
      "The program is absent from the image, fails, hangs, waits for a terminal, is not allowed by kubectl's kuberc, or speaks an API version that clients have removed.",
    liesIn: 'workload',
    fix: ({ name }) => [
      `Run ${name} by hand, as the same user and with the kubeconfig's arguments, and fix what it reports.`,
    ],
    variants: {
      absent: {
        summary: "The kubeconfig's credential plugin is not installed.",
        fix: ({ name }) => [
          `Install ${name} in this image, on PATH. In a pod, the mounted token needs no plugin.`,
        ],
      },
      'not-allowed': {
        summary: "kubectl's preferences do not allow the kubeconfig's credential plugin.",
        fix: ({ name, file }) => [
          `If you trust ${name} and the kubeconfig that names it, list it under credentialPluginAllowlist in ${file}, with credentialPluginPolicy: Allowlist.`,
        ],
      },
      'api-version': {
        summary: "The kubeconfig's credential plugin uses an interface that clients have removed.",
        fix: () => [
          'Upgrade the plugin and let it write the kubeconfig again, so that the user has an exec entry with:',
          snippet('apiVersion: client.authentication.k8s.io/v1beta1'),
        ],
      },
    },
  },
} satisfies Causes;
