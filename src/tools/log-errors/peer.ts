const HOST = /(\[[\da-fA-F:.]{2,45}\]|\w[\w.-]{0,252}|[\da-f]{0,4}:[\da-f:]{1,40})/.source;
const ADDRESS = `${HOST}(?::(\\d{1,5}))?`;
/** It may follow a word such as "failed" just as an address does, as in Python's `failed (_ssl.c:833)`. */
const SOURCE_LINE = / ?\(?[\w./-]{1,253}\.(?:c|go|py|js|java|rb):/.source;

/** The ways in which clients name what they dialled. Each gives a host, and perhaps a port. */
export const DIALLED = [
  // Nobody dialled a token's issuer, a page of advice, or the login before a host.
  `(?:https?|wss?|tcp)://(?<!\\b(?:iss|issuer|[Ss]ee|here|visit)\\W{1,4}https://)(?![^ /]{1,600}@|[^ /:]{1,253}:[^\\d ]\\S{0,600}@)${ADDRESS}`,
  `(?:dial tcp[46]?|\\bE(?:CONNREFUSED|TIMEDOUT|NETUNREACH|HOSTUNREACH)|[Cc]onnect(?:ion|ing)? to(?: the server| host)?|(?:->|(?:refused|timed out|address|failed|seconds to):?)(?!${SOURCE_LINE})|peeraddr=) ?\\(?(?:[\\w.-]{0,253}/)?${HOST}:(\\d{1,5})\\b(?!:[\\da-f:])`,
  `host='${HOST}'(?:, port=(\\d{1,5}))?`,
  `connect to ${HOST} port (\\d{1,5})`,
  `(?:remote host \\(|host (?:name|address) '|ssl_client: )${HOST}`,
  `lookup ${HOST}(?: on |: )`,
  '(kubernetes\\.default[\\w.]{0,60})\\W{1,3}(443)\\b',
  `(?:ENOTFOUND|EAI_AGAIN|UnknownHostException:|resolve host:|UnverifiedException: Hostname) (?!https?\\b)${HOST}`,
].map((source) => new RegExp(source, 'g'));

/** The ways in which a program names a cluster. What it posts to may be a webhook that the apiserver's error quotes. */
const CLUSTER = [
  `(?:[Ss]erver|[Cc]luster)\\W{1,4}https://${ADDRESS}`,
  `https://(?<!Post "?https://)${ADDRESS}/(?:apis?|version)\\b`,
].map((source) => new RegExp(source, 'g'));

/** A program that manages other clusters passes their errors on, in Kubernetes' own words. */
const OF_ANOTHER = /\b(remote|workload|member|downstream) cluster\b|ComparisonError|REST config invalid/;

const PROXY_DIAL = /proxyconnect tcp|connect to proxy/;
/** A misspelt name, such as kubernetes.default.cluster.local, is meant for the apiserver too. */
export const MEANT_FOR_SERVICE = /^kubernetes(\.default(\.|$)|$)/;
/** What only looks like a host: a variable that is not set. */
const NO_HOST = /^(undefined|null|none)$/;
const ANY_ADDRESS = /\b([\d.]{7,15}):(\d{1,5})/g;
const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])$/;

/** Many services have an /api/v1, and a server's access log is no client's error. */
export const API_PATH =
  /(?<!(path|uri)\W{1,3})(\/api\/v1\/(namespaces|pods|configmaps)\b|\/apis\/(apps|batch|[\w-]{1,63}\.[\w.-]{1,253})\/v\d|\/(apis?|version)\?timeout=\d)(?!\S{0,600} HTTP\/)/i;

/**
 * Kubernetes or its apiserver, named in a sentence, as a logger or by its verbs. In a label, a path, a key or a value
 * of its own it says nothing. client-go's error for a 401 is the bare word, so that counts at the end of a line of klog's.
 */
export const KUBERNETES =
  /(?<![\w/-])(kubernetes|k8s|(kube[ -]?)?api-?server|kube[ -](api\b|watch))(?![_/-]|\.io\b|[\w.]{0,80}(=|(?<=["'][\w.-]{1,160})["'] ?[:=,}\]]))|\bplugin\/kubernetes: |kubernetes_(sd|logs|metadata|events)\b|\b(list|watch)(ing)? (pods|configmaps|statefulsets)\b|\b(pod|namespace) watch(er)?\b|\bthe watch stream|: Unauthorized(?<=^[EF]\d{4} .{1,600})$/i;

/** Marks of each client's own errors. Frames that also run the workload's code, as an informer's do, are none. */
export const CLIENT_MARKS = [
  /kind\W{1,4}Status\W{1,4}apiVersion(?=.{0,80}(Failure))|Audit-Id|kubernetes\.io\/serviceaccount\/ca\.crt/i,
  /(reflector|leaderelection|memcache)\.go:\d{1,4}(\]|: )|[Ff]ailed to (list|watch) \*|[Ee]rror retrieving (resource|lease) lock/,
  /(?<![\w/"=-])(kubernetes|k8s|kube)[ -]api([ -]?server)?(?![\w/-]|\.\w)|kubernetes::reflector/i,
  /Unable to connect to the server: |[Kk]ubernetes cluster unreachable|Error from server( \(|: (etcd|rpc))|get (current )?server API group list/,
  /kubernetes(_asyncio)?(\.client\.\w{1,20}\.ApiException|\/client\/(api_client|rest)\.py)|@kubernetes\/client-node\/dist\/(gen|watch)/,
  /KubernetesClientException|(WatchConnection|AbstractWatch)Manager|io\.kubernetes\.client\.((openapi\.)?Api(Exception|Client)|util\.generic\.)/,
  /\bk8s\.(Autorest|Exceptions|(Abstract)?Kubernetes\.|LineSeparated)|Kubeclient::|KubeException|lib\/kubeclient|Kubernetes API v1 endpoint/,
  /failed to (perform initial object list|start watching object): |watch stream failed: /,
  /\bkube(_client|_runtime|rt)?::|(InitialList|WatchStart|Watch)Failed(\(| \{)|ApiError: .{1,600}\((ErrorResponse|Status) \{|Api\((ErrorResponse|Status) \{/,
];

/** How the `kubernetes` Service's address ends, since it is the first of its range. */
export const SERVICE_ENDINGS = ['.1:443', '::1]:443'];
/** An apiserver's usual addresses: the first of a Service range, and the port that installers choose. */
const USUAL_ADDRESS = /(\.0\.1|::1\]):443$|:1?6443$/;
/** What else could be one. A high port is how kind and tunnels reach it. */
const POSSIBLE_PORT = /^(\d{0,2}443|8001|[3-6]\d{4})$/;
const POSSIBLE_HOST =
  /^[\d.]+$|^\[|^localhost$|^(?!.*\.svc\b).*(k8s|kube|\b[eag]ks|gke|cluster|master|control|rancher|^api\b)/;
const POSSIBLE_PATH =
  /^\/(api\/?$|api\/v1\/?($|namespaces|pods|configmaps|secrets|service|endpoints|nodes|events|persistent|watch)|apis\b|version|(health|ready|live)z|open(api|id)|k8s\/)/;
const PATH =
  /(?:\b(?:Get|Post|Put|Patch|Head|Delete|GET|POST|PUT|url|to)\W{1,3}https?:\/\/[^ /"]{1,600}|with url: )(\/[^ "')?]{1,600})/;

/** Other services and their clients, as errors that show no address name them. An object may have such a name too. */
const OTHER_SERVICE =
  /(?<![a-z/-]|\w "|(set|secret|pod|deployment|map|account|namespace|job) )(redis|jedis|ioredis|lettuce|memcached|postgres|psycopg|psql|pq:|pgx|mysql|mariadb|jdbc|sqlalchemy|sqlstate|mongo|cassandra|clickhouse|(elastic|open)search|kafka|amqp|rabbit|pika\.|nats:|smtp|ldap|ssh:|grpc|rpc error|boto|s3\b|dynamodb|operation error|awssdk|Amazon\w{1,20}Exception|googleapi|google\.(api|auth|cloud)|azure\.|vault|consul\b|registry|docker|pull(ing)? (image|access|rate)|git(hub|lab)|stripe|slack|openai|nginx|upstream connect|to upstream|request ?id:|probe failed)|\b(?!http|ws|tcp)[a-z]{3,12}:\/\//i;

interface Peer {
  /** An IPv6 address is in brackets. */
  host: string;
  port: string | undefined;
}

/** Lists the hosts and ports that these patterns find. */
function peersIn(text: string, patterns: RegExp[]): Peer[] {
  // matchAll copies its pattern, which is slow, so it gets only those that match.
  const matching = patterns.filter((pattern) => text.search(pattern) >= 0);
  const matches = matching.flatMap((pattern) => [...text.matchAll(pattern)]);
  const peers = matches.map(([, host = '', port]) => ({ host: usualForm(host), port }));
  return peers.filter(({ host }) => !NO_HOST.test(host));
}

/** Writes a host as a URL would, so that one address compares equal whichever client printed it. */
function usualForm(written: string): string {
  // Calico puts an IPv4 address in brackets, as in [10.96.0.1].
  const host = written.replace(/^\[([\d.]{7,15})\]$/, '$1');
  const isIpv4 = /^[\d.]+$/.test(host);
  if (isIpv4) return host;
  // Node prints an IPv6 address without brackets, as in fd00::1. Java prints all its zeros, which URL removes.
  const isBareIpv6 = /^[^[]{0,4}:/.test(host);
  const url = isBareIpv6 ? `https://[${host}]` : `https://${host.replace(/\.$/, '')}`;
  return URL.canParse(url) ? new URL(url).hostname : host;
}

/**
 * Whether a peer is the `kubernetes` Service or one of the apiserver's `addresses`. Where either has no port, the
 * host decides. An address that starts with a dot or a colon matches any that ends with it.
 */
function isApiserver({ host, port }: Peer, addresses: readonly string[]): boolean {
  if (MEANT_FOR_SERVICE.test(host)) return true;
  return addresses.some((address) => {
    if (isEnding(address)) return `${host}:${port ?? 443}`.endsWith(address);
    return port ? address === `${host}:${port}` || address === host : address.startsWith(`${host}:`);
  });
}

/** Whether a text names Kubernetes, or has an address of the apiserver anywhere. */
export function namesKubernetes(text: string, addresses: readonly string[]): boolean {
  return KUBERNETES.test(text) || peersIn(text, [ANY_ADDRESS]).some((peer) => isApiserver(peer, addresses));
}

function isEnding(address: string): boolean {
  return /^[.:]/.test(address);
}

/** Whether these peers are surely not the apiserver. A loopback address proves nothing, since it may be a proxy to it. */
function areOtherServers(peers: Peer[], addresses: readonly string[]): boolean {
  if (addresses.length === 0) return false;
  if (peers.some((peer) => isApiserver(peer, addresses))) return false;
  return peers.some(({ host }) => !LOOPBACK.test(host));
}

/** Lists the servers that an error names. What follows a failed dial of a proxy is about the proxy. */
function serversIn(text: string): Peer[] {
  const [aboutServer = ''] = text.split(PROXY_DIAL);
  return peersIn(aboutServer, DIALLED);
}

export function serverIn(text: string): Peer | undefined {
  return serversIn(text)[0];
}

/** Finds the proxy that a client failed to dial: `proxy:3128` in `proxyconnect tcp: dial tcp proxy:3128`. */
export function proxyIn(text: string): string | undefined {
  const [, aboutProxy = ''] = text.split(PROXY_DIAL);
  const [proxy] = peersIn(aboutProxy, DIALLED);
  return proxy && addressOf(proxy);
}

function addressOf({ host, port }: Peer): string {
  return port ? `${host}:${port}` : host;
}

/** Gives the part of an address that every client writes alike: `10.0.0.1` of `10.0.0.1:443`, `fd00:` of `[fd00::1]:443`. */
export function hostOf(address: string): string {
  if (isEnding(address)) return address;
  const firstIpv6Group = /^\[(\w{1,4}:)/.exec(address)?.[1];
  return firstIpv6Group ?? address.replace(/:\d+$/, '');
}

/** The apiserver, another service by the name that the error gives it, or nobody that the error shows. */
export type Answerer = 'apiserver' | { other: string } | 'unknown';

/** Works out who gave an error, from the strongest evidence to the weakest. `addresses` are the apiserver's, if known. */
export function whoAnswered(
  text: string,
  hasKubernetesWords: boolean,
  addresses: readonly string[],
): Answerer {
  const servers = serversIn(text);
  const dialledApiserver = servers.some((server) => isApiserver(server, addresses));
  const namesOtherCluster = areOtherServers(peersIn(text, CLUSTER), addresses);
  if (namesOtherCluster) return { other: 'another cluster' };
  if (dialledApiserver) return 'apiserver';
  if (isRelayed(text, addresses)) return { other: 'another cluster' };
  if (hasKubernetesWords) return 'apiserver';
  if (areOtherServers(servers, addresses)) return { other: 'another address' };
  if (isFromKubernetesClient(text)) return 'apiserver';
  if (addresses.length === 0 && servers.some(hasUsualAddress)) return 'apiserver';
  return otherServiceIn(text, servers[0]);
}

/** Whether a workload is passing on an error from a cluster that it manages. */
function isRelayed(text: string, addresses: readonly string[]): boolean {
  // Without an apiserver's address, as for a pasted error, no cluster is the workload's own.
  if (addresses.length === 0) return false;
  // A user such as system:serviceaccount:shop:web may be the workload itself.
  const namesSystemUser = text.includes('system:');
  return OF_ANOTHER.test(text) && !namesSystemUser;
}

function isFromKubernetesClient(text: string): boolean {
  return API_PATH.test(text) || CLIENT_MARKS.some((mark) => mark.test(text));
}

function hasUsualAddress(server: Peer): boolean {
  return USUAL_ADDRESS.test(addressOf(server));
}

/** Names the service that gave an error, if the error shows that it cannot be an apiserver. */
function otherServiceIn(text: string, server: Peer | undefined): Answerer {
  if (server && !couldBeApiserver(server, text)) return { other: addressOf(server) };
  const service = OTHER_SERVICE.exec(text)?.[0];
  const mentionsKubernetes = /kube|k8s/i.test(text);
  if (!service || mentionsKubernetes) return 'unknown';
  // The match may end in punctuation, as `nats:` does.
  return { other: service.replace(/\W+$/, '') };
}

/** Whether a server could be an apiserver, by its port and by the path in the error. With no path, its host decides. */
function couldBeApiserver({ host, port = '443' }: Peer, text: string): boolean {
  // A client that finds no configuration falls back to localhost:80 or localhost:8080.
  const isFallback = LOOPBACK.test(host) && (port === '80' || port === '8080');
  if (!isFallback && !POSSIBLE_PORT.test(port)) return false;
  const path = PATH.exec(text)?.[1];
  return path ? POSSIBLE_PATH.test(path) : POSSIBLE_HOST.test(host);
}
