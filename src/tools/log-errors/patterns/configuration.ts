import type { ErrorPattern } from './pattern.ts';

const ABSENT = /no such file|ENOENT|not ?found|(not|n't) (exist|find)|NoSuchFile/.source;
const DENIED = /permission denied|EACCES|AccessDenied|UnauthorizedAccess|is a directory|EISDIR|cannot be read/
  .source;

/** Some clients name the file before the trouble, and some after. */
function file(path: string, trouble: string): RegExp {
  return new RegExp(`${path}(?=.{0,40}?(${trouble}))|(${trouble})(?=.{0,120}(${path}))`, 'i');
}

const TOKEN = /kubernetes\.io\/serviceaccount\/(token|namespace)/.source;
const CA = /serviceaccount\/ca\.crt/.source;

/** Errors that a client gives before it connects. */
export const configuration: ErrorPattern[] = [
  { causes: ['token-unreadable'], own: [file(TOKEN, DENIED)] },
  {
    // kube-rs gives its reasons for both the kubeconfig and the pod's own settings.
    causes: ['service-env-missing', 'client-config-invalid'],
    own: [/failed to read an incluster environment variable|ReadEnvironmentVariable\(/],
  },
  {
    causes: ['token-not-mounted'],
    own: [
      file(TOKEN, ABSENT),
      /Service token file does not exist|failed to read the default namespace|ReadDefaultNamespace\(/i,
      /(Error reading|Did not find|Could not find the) service account token/i,
      /kubernetes\.io\/serviceaccount\W{0,3} ?no such file|cannot open \S{1,60}\/serviceaccount\/token/i,
    ],
    pasted: [file('serviceaccount(?!/ca)\\b', ABSENT)],
  },
  {
    causes: ['token-not-mounted', 'service-env-missing', 'ca-missing'],
    // The .NET client blames the variables for a missing token too.
    own: [/KubeConfigException: unable to load in-cluster|KUBERNETES_SERVICE_PORT or service account token/i],
  },
  { causes: ['token-empty'], own: [/read empty token|Token file exists but empty/i] },
  {
    // These clients read the CA first, so it is what they miss when the whole folder is absent.
    causes: ['token-not-mounted', 'ca-missing'],
    own: [new RegExp(`(ENOENT|FileNotFoundException|NoSuchFileException)(?=.{0,80}(${CA}))`)],
  },
  {
    causes: ['ca-missing', 'token-not-mounted', 'client-fault'],
    own: [
      file(CA, `${ABSENT}|${DENIED}`),
      /Service certification file does not exist|ReadCertificateBundle\(/i,
    ],
    common: [
      /SSL_CTX_load_verify_(file|locations): system lib|SSLError(\((FileNotFoundError|IOError)\(|: \[Errno )2\b|Failed to open cert|error setting certificate (file|verify locations)/,
      /Could not find a suitable TLS CA certificate bundle|failed to load system roots/,
    ],
  },
  {
    causes: ['ca-invalid', 'client-fault'],
    own: [/Cert file exists but empty|unable to load root certificates|Expected to load root CA/i],
    common: [
      /unable to parse bytes as PEM|does not contain any valid RSA or ECDSA|no.certificate.or.crl.found/i,
      /trustAnchors parameter must be non-empty|Could not parse certificate|X509\W{1,3}PEM lib|PEM routines:\w{0,30}:no start line/i,
      /failed to (parse PEM-encoded certificates|add a root certificate)|expected non-empty set of trusted certificates/,
    ],
  },
  {
    causes: ['token-malformed', 'client-fault'],
    common: [
      /invalid ?header ?(field )?value|Invalid character in header|not a legal HTTP header value/i,
      /cannot include CR\/LF|in Authorization value|invalid bearer token: |New-line characters are not allowed in header/,
    ],
  },
  {
    causes: ['service-env-missing', 'client-fault/env-dropped'],
    own: [
      /unable to load in-cluster configuration|Service host\/port is (not set|set but empty)/i,
      /KUBERNETES_SERVICE_(HOST|PORT)\S{0,2} (must be|is not|not) (defined|set)/,
      /KeyError: 'KUBERNETES_SERVICE_(HOST|PORT)'/,
    ],
    common: [/\/\/(undefined:undefined|:\/api)|ENOTFOUND undefined|ClientBuilder\.setBasePath/],
  },
  {
    causes: ['service-env-invalid', 'client-fault/server-override'],
    own: [
      /host must be a URL or a host:port pair|failed to parse cluster (port|url)|ParseCluster(Port|Url)\(/,
    ],
    common: [
      /too many colons|invalid (URL )?port|(lookup|ENOTFOUND|EAI_AGAIN|UnknownHostException:) https?\b(?![.-])|lookup [\w.-]{1,253}:\w{1,5}[: ]/i,
      // An IPv6 address that lacks its brackets.
      /https:\/\/[\da-f]{1,4}(:[\da-f]{1,4}){0,6}::/,
      /https:\/\/([^ /]{1,253}:tcp:|\[?https?:)|is not a valid host or port/,
    ],
  },
  {
    causes: ['credential-plugin-failed', 'client-fault/kubeconfig-loader'],
    own: [
      /getting credentials: (exec|decoding)|exec plugin(:| didn't| is configured)|auth plugin has been removed/i,
      /interactiveMode must be|no Auth Provider found|external exec failed|(run|parse) auth exec|auth exec command|AuthExec/i,
      /exec: (process returned|failed to decode process output|malformed re|plugin api version)/,
    ],
    common: [
      /executable [\w./-]{1,80} not found|access token command|getting credentials: |exec command failed|failed to refresh token|oauth2: cannot fetch token/i,
      file('(aws-iam-authenticator|gke-gcloud-auth-plugin|kubelogin)', ABSENT),
      /spawnSync (aws|gcloud|az) ENOENT/,
    ],
  },
  { causes: ['file-not-mounted'], common: [/Couldn't open cloud provider configuration/i] },
  {
    // kubectl asks for a login when it has a server and no credentials.
    causes: ['client-config-invalid', 'client-fault/server-override'],
    own: [/Please enter Username/],
  },
  {
    causes: ['client-fault/kubeconfig-loader', 'client-config-invalid/missing-file'],
    own: [
      /Invalid kube-config file\. No configuration found|kubeconfig file not found/,
      file('\\.kube/config', 'no such file|ENOENT|FileNotFound'),
    ],
  },
  {
    causes: ['client-config-invalid', 'client-fault/kubeconfig-loader'],
    own: [
      /may be set, but not both|more than one authentication method|context was not found|current-context is not set/i,
      /no server found for cluster|Must provide (idp-issuer-url|client-id)|authProvider cannot be provided in combination/,
      /Invalid kube-config file\. Expected|cluster has no server defined|found in contexts in kubeconfig/,
      /failed to (determine|load) current context|failed to parse kubeconfig|unable to read (client-cert|client-key|certificate-authority) /,
      /specifying a root certificates file with the insecure flag/,
    ],
    common: [
      /error loading config file|context \S{1,253} (does not exist|not found)|illegal base64|Duplicate (cluster|user|context)/i,
      /(stat|open) \S{0,200}(kube|admin)\S{0,40}conf\S{0,20}: (no such file|permission denied)/i,
      /(ENOENT|FileNotFound)(?=.{0,120}(kubeconfig))|failed to read kubeconfig/i,
      /tls: (failed to find any PEM data|private key does not match)/,
    ],
  },
  { causes: ['flag-malformed'], common: [/unknown flag: --[\w-]{1,80} (?=\S)/] },
  {
    causes: ['file-not-mounted'],
    common: [/open \/etc\/\S{1,200}: no such file/i],
  },
];
