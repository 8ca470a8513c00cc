import type { ErrorPattern } from './pattern.ts';

const FALLBACK = /((localhost|127\.0\.0\.1|\[?(:|0:0:0:0:0:0:0):1\]?):(8080|80)\b)/.source;

/** A connection is not made, or does not last. Settings such as `readTimeout=10s` must match none of these. */
export const connection: ErrorPattern[] = [
  {
    causes: ['proxy-not-bypassed', 'proxy-failed'],
    common: [
      /proxyconnect|ProxyError|Proxy Authentication Required|tunnel(ing socket| connection failed)/i,
      /response code for CONNECT|Unable to tunnel|proxy tunnel request|from proxy after CONNECT|CONNECT tunnel failed|Proxy response \(\d/i,
      // Go's own errors are in lower case. Straight after the URL, a capital starts a proxy's answer to CONNECT.
      /((Get|Post|Put|Patch)(?= "?https:)|Unable to connect to the server)(?=(?: \S{1,600})?: (?!EOF|Get |Post |Unauthorized|Connection|Timeout|\w{1,9} to )([A-Z][A-Za-z]{1,12}( [A-Z][a-z]{1,14}){0,3}))/,
    ],
  },
  {
    causes: ['client-fault/unknown-until-apply', 'client-localhost-fallback/load-error'],
    common: [/Error: (?=.{0,120}(http:\/\/localhost\/(api|version|openapi)))/],
  },
  {
    // Python's and Java's loaders never choose these: they are what an API object has without one.
    causes: ['client-fault/not-loaded', 'client-localhost-fallback', 'token-not-mounted'],
    own: [/No (currently )?active cluster/],
    common: [
      /host=\W{1,2}localhost\W{1,2}, port=80\b|No host specified|connect to (localhost)?\/(127\.0\.0\.1|[0:]{14}1):(80|443)\b/,
    ],
  },
  {
    causes: [
      'client-localhost-fallback',
      'token-not-mounted',
      'service-env-missing',
      'client-fault/fallback',
    ],
    own: [
      /connection to the server localhost:8080 was refused|HTTP protocol is not allowed when skipTLSVerify/,
    ],
    common: [
      new RegExp(
        `(dial tcp|ECONNREFUSED|connect(ion)? to( host)?|refused:?|address) \\(?(localhost)?/?${FALLBACK}`,
        'i',
      ),
      new RegExp(`${FALLBACK}(/api|/version|(?=.{0,40}(refused)))`, 'i'),
      /https?:\/\/localhost\/(api|version|openapi)|host=\W{1,2}localhost\W{1,2}, port=8080\b/,
      // Where localhost is also ::1 and the pod has no IPv6, .NET says only this.
      /Cannot assign requested address(?! \(\d)/,
    ],
  },
  {
    causes: ['dns-failed/no-answer', 'cluster-dns-failed'],
    common: [
      /lookup (?=\S{1,253}(?: on \S{1,60} (?:read|dial) udp \S{1,120})? (i\/o timeout|read: connection refused))|dial tcp: i\/o timeout/,
    ],
  },
  {
    causes: ['dns-failed', 'cluster-dns-failed'],
    common: [
      /no such host|server misbehaving|dial tcp: lookup |lookup \S{1,253} on \S{1,50}:53|ENOTFOUND|EAI_AGAIN|getaddrinfo|gaierror/i,
      /Name or service not known|name ?resolution|Unknown ?Host|UnresolvedAddress|(Failed to|Could not) resolve/i,
      /dns error|nodename nor servname|Name does not resolve|No address associated with hostname|name could not be resolved|nxdomain|Resolving timed out|bad address '|no servers could be reached/i,
      /\[Errno -[235]\]|Resource temporarily unavailable \([a-z]/,
    ],
  },
  {
    causes: ['not-tls', 'client-fault/server-override'],
    common: [
      /HTTP response to HTTPS client|does not look like a TLS handshake|wrong.version.number|plaintext connection/i,
      /packet.length.too.long|record.layer.failure|not an SSL\/TLS record|unrecognized SSL message/i,
      /InvalidContentType|received corrupt message|corrupted frame|unexpected packet format|oversized record|unexpected TLS packet/i,
    ],
  },
  {
    causes: ['tls-timeout'],
    common: [/TLS handshake timeout(?!\W{1,3}\d)|handshake ((operation )?timed out|is taking longer)/i],
  },
  {
    causes: ['tls-refused', 'tls-reset', 'client-fault/old-library'],
    common: [
      /remote error: tls|(tlsv1\d?|sslv3|ssl\/tls).alert|alert.(handshake.failure|protocol.version|certificate.required|bad.certificate)|Received fatal alert/i,
      /unexpected or badly formatted|should not be presented in|No appropriate protocol|find acceptable protocols|unsupported protocol version|AlertReceived\(/,
    ],
  },
  {
    causes: ['network-unreachable'],
    common: [
      /(network|host) ?(is )?unreachable|no ?route ?to ?host|E(NET|HOST)UNREACH|connect: (operation not permitted|permission denied|cannot assign)|connect E(PERM|ACCES)|address family not supported/i,
    ],
  },
  {
    causes: ['connection-refused', 'file-not-mounted'],
    common: [
      /connection ?refused|ECONNREFUSED|actively refused|connection to the server \S{1,260} was refused/i,
    ],
  },
  {
    causes: ['idle-connection-dropped', 'connection-stalled', 'connection-timeout'],
    common: [
      /http2: (client connection lost|no cached connection)|read: (connection|operation) timed out|read ETIMEDOUT|didn't receive pong/i,
      /Connection (aborted|broken)(?=.{0,80}(ETIMEDOUT|Connection timed out))/,
    ],
  },
  {
    causes: ['response-timeout', 'large-reply-stalled', 'idle-connection-dropped'],
    common: [
      /read timed out|Timed out reading data|timeout awaiting response headers|while reading body|read tcp(?= \S{1,120} (i\/o timeout))/i,
      /ReadTimeout(Error|Exception)|[.:]ReadTimeout\b(?!\W{1,3}\d)|ESOCKETTIMEDOUT|(Headers|Body) Timeout Error/,
      /timed out after \d{1,9} milliseconds with|Read error \(Connection timed out|seconds \(IO timeout/,
    ],
  },
  {
    causes: ['connection-timeout', 'proxy-not-bypassed', 'tls-timeout'],
    common: [
      /i\/o timeout|connect(ion)? timed out|ETIMEDOUT|while waiting for connection|Timed out connecting|Operation timed out/i,
      /Connect ?Timeout ?(Error|Exception)|[.:](Connect|Open)Timeout\b(?!\W{1,3}\d)|[Cc]onnection (#\d{1,10} )?to \S{1,253} timed out|execution expired/,
      /did not properly respond after a period of time|Connect, (?=.{0,80}(TimedOut))|deadline has elapsed|curl: \(28\)|Errno 110|Connection timeout to host|timeout after \d{1,9} seconds to:/,
    ],
  },
  {
    causes: ['tls-reset', 'connection-reset'],
    common: [
      /before secure TLS connection|UNEXPECTED_EOF|EOF occurred in violation|SSL_connect|SSL_ERROR_SYSCALL|SSL peer shut down|GnuTLS: (Error in the pull|The TLS connection was)/,
      /(terminated|closed connection during) (the )?handshake|handshake eof|EOF or 0 bytes from the transport/,
      /(https:|server)(?=\S{0,600}: (EOF)\b)|(trying to connect|\(Connect\b|do_handshake\(\)|could not be established|curl: \(35\))(?=.{0,240}(Connection ?[Rr]eset))/,
    ],
  },
  {
    causes: ['connection-reset', 'tls-reset', 'idle-connection-dropped'],
    common: [
      /connection ?reset|ECONNRESET|unexpected ?EOF|: EOF\b|(EOF|EndOfStream)Exception|end of file reached|forcibly closed|broken pipe|EPIPE/i,
      /socket hang up|other side closed|(Remote|Server) ?Disconnected|GOAWAY|stream was reset|stream error: stream ID|error reading from socket/i,
      /(?<!transport )Connection broken:|ended prematurely|Premature close|unexpected end of stream|connection closed before message|IncompleteMessage/i,
      /InvalidChunkLength|IncompleteRead|ClientPayloadError|Connection was closed|use of closed network connection|reset before headers|Empty reply from server/,
    ],
  },
];
