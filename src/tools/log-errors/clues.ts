import { hostOf } from './peer.ts';
import { endOfLine } from './text.ts';

/**
 * Every entry that counts in a log holds one of these, or the apiserver's address. There is one in each `own`
 * pattern, in each mark of a client, and in each way to name Kubernetes. A space is written as ~.
 */
const CLUES = `
kubernetes k8s K8s K8S apiserver api~server api-server kube-api kube~api kube~watch lease~lock
list~pods watch~pods ing~pods configmaps statefulsets pod~watch namespace~watch kubeconfig
kube-config .kube/config kubeclient kubeexception kube_client kube_runtime kubert:: kube::error kube::client
kube::runtime incluster in-cluster /serviceaccount service~account filter:kube filter_kube audit-id failure"
failure' failure\\ /api/v1/namespaces /api/v1/pods :~/apis/ 43/apis/ 80/apis/ st/apis/
?timeout= reflector.go leaderelection memcache.go to~list~* to~watch~* resource~lock to~the~server on~the~server
server~is~currently server~could~not from~server server~api object~list watching~object watch~stream listfailed
startfailed watchfailed errorresponse~{ (status~{ is~forbidden ~in~api~group user~"system user~\\"system
cannot~set cannot~open forbidden:~ :~unauthorized :~unknown exceeded~quota failed~quota podsecurity ~usage~per
ratio~per context~constraint denied~the~request denied~request ~to~grant~ no~matches crds~are is~a~crd
calling~webhook admission~webhook call~webhook conversion~webhook (internalerror) resource~type many~requests
etcdserver space~exceeded [-]etcd~ [-]etcd- (re)initializing pods/log dialing~backend error~forwarding
forwarding~stream port~forward connection~to~pod error~stream ready~tiller 10250/co 10250/ex 10250/at 10250/po
resource=nodes upgrade~connection groupversion missing~response discoverycheck resource~list metrics~api
reach~service handle~the~request requested~resource time~allotted complete~within version/kind text/html
resource~version environmentvariable token~file default~namespace defaultnamespace empty~token
certification~file certificatebundle cert~file root~certificates load~root host/port host:port cluster~port
cluster~url parsecluster getting~credentials provide~credentials exec~plugin auth~plugin interactivemode
auth~provider authprovider external~exec auth~exec authexec exec:~process exec:~failed exec:~malformed
but~not~both authentication~method context~was current-context current~context for~cluster must~provide
no~server active~cluster read~client- read~certificate- skiptlsverify infer~config configuration~has
leader~election renew~lease rate~limiter for~cache caches~to sync~cache informer~to failed~to~sync
enter~username server~rejected watchconnection abstractwatch status:~unknown
`
  .trim()
  .split(/\s/)
  .map((clue) => clue.replaceAll('~', ' '));

/** The search reads a sample of four characters in every five, so a whole sample lies inside any clue of this length. */
const LONG_CLUE = 8;
const SAMPLE = 4;
const STRIDE = LONG_CLUE - SAMPLE + 1;
const HASH_BITS = 16;
/** Sets the bit that makes an ASCII letter lower case, in each of four bytes. */
const LOWER_CASE = 0x20202020;

/** The long clues, by the hash of each sample that the search may take from them. */
interface SampleTable {
  /** The clues that have a sample with this hash, and how far into each clue that sample starts. */
  cluesByHash: { clue: string; offset: number }[][];
  /** It is 1 where a hash has any clue. Most have none, and this array is the faster one to ask. */
  hasClues: Uint8Array;
}

/**
 * Makes a search that lists where the clues stand in a text, in order. It looks samples of the text up in a table,
 * because a regular expression would try each clue at each character, and take longer than the log's download.
 * The few clues that are too short for that are searched for one by one, and only those are case-sensitive.
 */
export function clueSearch(addresses: readonly string[]): (text: string) => number[] {
  const clues = [...CLUES, ...new Set(addresses.map(hostOf))].filter(Boolean);
  const shortClues = clues.filter((clue) => clue.length < LONG_CLUE);
  const longClues = clues.filter((clue) => clue.length >= LONG_CLUE);
  const table = sampleTableOf(longClues);
  return (text) => {
    const shortPlaces = shortClues.flatMap((clue) => placesOf(text, clue));
    return shortPlaces.concat(placesOfLongClues(text, table)).sort((a, b) => a - b);
  };
}

/** Files each clue under its first five samples, since the search may land on any of them: `kube`, `uber`, `bern`… */
function sampleTableOf(clues: string[]): SampleTable {
  const cluesByHash: SampleTable['cluesByHash'] = new Array(2 ** HASH_BITS);
  const hasClues = new Uint8Array(2 ** HASH_BITS);
  for (const clue of clues) {
    const bytes = bytesOf(clue);
    for (let offset = 0; offset < STRIDE; offset++) {
      const hash = hashAt(bytes, offset);
      cluesByHash[hash] ??= [];
      cluesByHash[hash].push({ clue, offset });
      hasClues[hash] = 1;
    }
  }
  return { cluesByHash, hasClues };
}

/** Lists a place inside the first long clue of each line. A sample's hash only suggests a clue, so that is then compared in full. */
function placesOfLongClues(text: string, { cluesByHash, hasClues }: SampleTable): number[] {
  const places: number[] = [];
  const bytes = bytesOf(text);
  let at = nextSample(bytes, 0, hasClues);
  while (at >= 0) {
    const isInClue = anyStandsAround(text, at, cluesByHash[hashAt(bytes, at)] ?? []);
    if (isInClue) places.push(at);
    at = nextSample(bytes, isInClue ? endOfLine(text, at) : at + STRIDE, hasClues);
  }
  return places;
}

/** Returns the place of the next sample whose hash has any clue, or -1. V8 compiles this loop best if it stands alone. */
function nextSample(bytes: DataView, from: number, hasClues: Uint8Array): number {
  const last = bytes.byteLength - SAMPLE;
  for (let at = from; at <= last; at += STRIDE) if (hasClues[hashAt(bytes, at)] === 1) return at;
  return -1;
}

/** Every text is copied here in turn, since a new buffer for each log would keep the garbage collector busy. */
let scratch = Buffer.alloc(0);

/** Keeps one byte of each character, so that a sample takes one read. The bytes last until the next call. */
function bytesOf(text: string): DataView {
  if (scratch.length < text.length) scratch = Buffer.alloc(2 * text.length);
  return new DataView(scratch.buffer, scratch.byteOffset, scratch.write(text, 'latin1'));
}

/** Hashes the four characters at a place to 16 bits, ignoring case. */
function hashAt(bytes: DataView, at: number): number {
  const sample = bytes.getInt32(at, true);
  // This is Fibonacci hashing: multiply by 2³² divided by the golden ratio, and keep the top bits.
  return Math.imul(sample | LOWER_CASE, 0x9e3779b1) >>> (32 - HASH_BITS);
}

/** Whether one of the clues stands around the sample at a place. A callback here would allocate for every sample. */
function anyStandsAround(text: string, at: number, clues: SampleTable['cluesByHash'][number]): boolean {
  for (const { clue, offset } of clues) if (standsAt(text, at - offset, clue)) return true;
  return false;
}

/** Whether a clue starts at a place in a text, ignoring case. It compares in place, to avoid copying the text. */
function standsAt(text: string, at: number, clue: string): boolean {
  for (let index = 0; index < clue.length; index++)
    if ((text.charCodeAt(at + index) | LOWER_CASE) !== (clue.charCodeAt(index) | LOWER_CASE)) return false;
  return true;
}

function placesOf(text: string, clue: string): number[] {
  const places: number[] = [];
  for (let at = text.indexOf(clue); at >= 0; at = text.indexOf(clue, at + 1)) places.push(at);
  return places;
}
