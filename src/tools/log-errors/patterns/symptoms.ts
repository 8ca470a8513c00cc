import type { ErrorPattern } from './pattern.ts';

/** What a client says after the fact, when the error behind it is on another line or nowhere. */
export const symptoms: ErrorPattern[] = [
  {
    // Helm's own command falls back to localhost, so its words here are those of Terraform's provider.
    causes: ['client-fault/unknown-until-apply', 'client-config-invalid', 'token-not-mounted'],
    own: [/cluster unreachable: invalid configuration: no configuration has been provided/],
    common: [/no client config|Provider(?=.{0,200}(no configuration has been provided))/i],
  },
  {
    // These come from a laptop or CI more often than from a pod.
    causes: ['client-config-invalid', 'token-not-mounted', 'service-env-missing', 'client-fault'],
    own: [/Invalid kube-config|Failed to infer config/i],
    common: [/Missing or incomplete configuration info/],
  },
  {
    causes: [
      'token-not-mounted',
      'service-env-missing',
      'client-config-invalid',
      'client-fault/kubeconfig-loader',
    ],
    own: [/no configuration has been provided/],
  },
  {
    // The limiter also gives up when earlier, slow requests have used up the deadline.
    causes: ['apiserver-slow', 'client-fault/rate-limiter', 'response-timeout', 'connection-timeout'],
    own: [/client rate limiter Wait returned an error/i],
    vague: true,
  },
  {
    causes: ['apiserver-slow', 'response-timeout', 'connection-timeout', 'rights-lost', 'webhook-failed'],
    own: [/leader ?election lost|failed to renew lease [\w-]{1,63}\/[\w.-]{1,253}:/i],
    common: [
      /(lost|stopped) (the )?(lead(er|ing)|lease)|(leader(ship)?|lease) lost|renew(?=.{0,40}( lease))/i,
    ],
    vague: true,
  },
  {
    causes: ['permission-denied', 'resource-unknown', 'connection-timeout'],
    own: [
      /timed out waiting for caches? to (be )?sync|failed to wait for (?=.{0,80}(caches to sync))|unable to sync caches|failed waiting for \S{1,100} Informer to sync/i,
      /failed to sync (\*v1\S{1,100}|\S{1,253} Resource=\S{1,64}) (context deadline|timed out)|sync cache: timed out waiting for the condition/,
    ],
    vague: true,
  },
  {
    causes: ['response-timeout', 'connection-timeout', 'apiserver-slow'],
    common: [
      /context deadline exceeded|Client\.Timeout exceeded|HttpClient\.Timeout of|request timed out/i,
      /Timeout(Exception|Error)\b|\bTimedOut\b|IOException: timeout|network timeout at/,
    ],
  },
  {
    causes: ['connection-refused', 'connection-timeout', 'network-unreachable'],
    common: [
      /ConnectException|NewConnectionError|ClientConnectorError|Failed to (connect to|establish a new connection|open TCP)|Connect call failed|TCP connection failed|Cannot connect to host|tcp connect error|client error \(Connect\)/,
    ],
  },
  {
    // Fluent Bit gives the reason on the line before, if at all.
    causes: ['connection-timeout', 'dns-failed', 'connection-refused', 'ca-mismatch'],
    own: [/\[filter.kube\S{1,80} (kube api )?upstream connection error/],
    vague: true,
  },
  {
    causes: ['ca-mismatch', 'tls-reset', 'certificate-name-mismatch', 'client-fault/server-override'],
    common: [/SSL connection could not be established|SSLHandshakeException|Failed to create SSL connection/],
  },
  {
    causes: ['aggregated-api-unavailable'],
    own: [/unable to retrieve the complete list of server APIs|couldn't get resource list for/i],
    vague: true,
  },
  {
    causes: ['port-forward-failed'],
    common: [/error upgrading connection|unable to upgrade connection/i],
    vague: true,
  },
  {
    causes: ['idle-connection-dropped'],
    common: [/watch (?=.{0,80}(ended with))/i],
    vague: true,
  },
  {
    // client-node before 1.0 and the Java client may leave the status out, and 403 is the commonest.
    causes: ['permission-denied', 'token-rejected'],
    pasted: [/HttpError: HTTP request failed|ApiException:? ?($|at )/],
    vague: true,
  },
  {
    causes: ['response-timeout', 'connection-timeout'],
    pasted: [/(Task|Operation)CanceledException/],
    vague: true,
  },
  {
    causes: ['client-config-invalid', 'client-localhost-fallback', 'connection-refused'],
    pasted: [/Kubernetes cluster unreachable|Unable to connect to the server/],
    vague: true,
  },
];
