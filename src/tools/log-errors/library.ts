import { CLIENT_NAMES, type KnownClient } from '../../agent/clients/options.ts';

/** The words that identify each library. A tool comes before the library that it is built on. */
const SIGNS = {
  terraform:
    /\.tf line \d|\bwith \S{0,200}\b(kubernetes|helm|kubectl)_\w|Provider (was|conf|not)|no client config|unreachable: invalid configuration: no|Error: .{0,120}http:\/\/localhost\//,
  helm: /[Kk]ubernetes cluster unreachable|(INSTALLATION|UPGRADE) FAILED/,
  kubectl:
    /(Unable to connect|The connection|logged in) to the server|Error from server|memcache\.go|enter Username/,
  'controller-runtime': /controller-runtime|Reconciler error|controllerKind|(start|running) manager/,
  fabric8: /fabric8|KubernetesClientException|Failure executing: /,
  java: /io\.kubernetes\.client/,
  dotnet: /\bk8s\.[A-Z]|KubeConfigException/,
  javascript: /client-node|FetchError|HTTP-Code: |No active cluster|skipTLSVerify/,
  python:
    /kubernetes(_asyncio)?[./](client|config)|urllib3|ConnectionPool\(|ConfigException|kube-config file/,
  'kube-rs': /\bkube(_client|_runtime|rt)?::|InferConfig|[Ff]ailed to infer config|HyperError/,
  ruby: /[Kk]ubeclient|KubeException/,
  curl: /curl: \(/,
  go: /\.go:\d|dial tcp|x509: |(Get|Post|Put|Patch) "https?:|[Ff]ailed to (list|watch) \*/,
};

export type Library = keyof typeof SIGNS;

/** Names the library that printed an error, where the text shows it. */
export function libraryOf(text: string): Library | undefined {
  return (Object.keys(SIGNS) as Library[]).find((library) => SIGNS[library].test(text));
}

/** Gives the value of --client that models this library, where there is one. */
export function clientFor(library: Library | undefined): KnownClient | undefined {
  return library === 'go' ? 'in-cluster' : CLIENT_NAMES.find((name) => name === library);
}
