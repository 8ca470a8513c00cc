import { hostOf } from './peer.ts';

/**
 * Every entry that counts in a log has one of these in it, or the apiserver's address: there is one in each
 * wording's `own` patterns, and in each mark of a client. A space is written as ~. Eight characters
 * or more keep the search fast.
 */
const CLUES = `
kubernetes.default //kubernetes kubernetes: kubernetes.client kubernetes/client kubernetes_ kubernetesclient
kubernetes~cluster kubernetes~api k8s.kubernetes k8s.abstract kubeconfig kube-config .kube/config kubeclient
kubeexception kube_client kube_runtime kubert:: kube::error kube::client kube::runtime incluster in-cluster
/serviceaccount service~account k8s.autorest k8s.exceptions k8s.lines filter:kube filter_kube audit-id failure"
failure' failure\\ /api/v1/namespaces /api/v1/pods /api/v1/configmaps :~/apis/ 43/apis/ 80/apis/ st/apis/ ?timeout=
reflector.go leaderelection memcache.go to~list~* to~watch~* resource~lock to~the~server on~the~server
server~is~currently server~could~not from~server server~api object~list watching~object watch~stream listfailed(
startfailed( watchfailed( errorresponse~{ (status~{ is~forbidden ~in~api~group user~"system user~\\"system cannot~set
cannot~open forbidden:~ :~unauthorized :~unknown exceeded~quota failed~quota podsecurity ~usage~per ratio~per
context~constraint denied~the~request denied~request ~to~grant~ no~matches crds~are is~a~crd calling~webhook
admission~webhook call~webhook conversion~webhook (internalerror) resource~type many~requests etcdserver
space~exceeded [-]etcd~ [-]etcd- apiserver~is apiserver~not (re)initializing pods/log dialing~backend error~forwarding
forwarding~stream port~forward connection~to~pod error~stream ready~tiller 10250/co 10250/ex 10250/at 10250/po
resource=nodes upgrade~connection groupversion missing~response discoverycheck resource~list metrics.k8s metrics~api
reach~service handle~the~request requested~resource time~allotted complete~within version/kind text/html
resource~version environmentvariable token~file default~namespace defaultnamespace empty~token certification~file
certificatebundle cert~file root~certificates load~root host/port host:port cluster~port cluster~url parsecluster
getting~credentials provide~credentials exec~plugin auth~plugin interactivemode auth~provider authprovider
external~exec auth~exec authexec exec:~process exec:~failed exec:~malformed but~not~both authentication~method
context~was current-context current~context for~cluster must~provide no~server active~cluster read~client-
read~certificate- skiptlsverify infer~config configuration~has leader~election renew~lease rate~limiter for~cache
caches~to sync~cache informer~to failed~to~sync enter~username
`
  .trim()
  .split(/\s/)
  .map((clue) => clue.replaceAll('~', ' '));

const GRAM = 4;

/** Ignores case. Two grams may share a number. */
function gramAt(text: string, at: number): number {
  const sum =
    text.charCodeAt(at) |
    (text.charCodeAt(at + 1) << 8) |
    (text.charCodeAt(at + 2) << 16) |
    (text.charCodeAt(at + 3) << 24);
  return Math.imul(sum | 0x20202020, 0x9e3779b1) >>> 16;
}

function standsAt(text: string, at: number, clue: string): boolean {
  for (let index = 0; index < clue.length; index++)
    if ((text.charCodeAt(at + index) | 0x20) !== (clue.charCodeAt(index) | 0x20)) return false;
  return true;
}

/**
 * Gives a search for the next clue in a text, or -1. A regular expression would try each clue at each character.
 * This looks four characters up in a table, and only as often as it takes to land inside the shortest clue.
 */
export function clueSearch(addresses: readonly string[]): (text: string, from: number) => number {
  const clues = [...CLUES, ...addresses.map(hostOf)].filter(({ length }) => length >= GRAM);
  const stride = Math.min(...clues.map(({ length }) => length)) - GRAM + 1;
  const table: ({ clue: string; offset: number }[] | undefined)[] = new Array(1 << 16);
  const isListed = new Uint8Array(table.length);
  for (const clue of clues) {
    for (let offset = 0; offset < stride; offset++) {
      const gram = gramAt(clue, offset);
      table[gram] = [...(table[gram] ?? []), { clue, offset }];
      isListed[gram] = 1;
    }
  }
  return (text, from) => {
    for (let at = from; at + GRAM <= text.length; at += stride) {
      const gram = gramAt(text, at);
      if (isListed[gram] === 0) continue;
      for (const { clue, offset } of table[gram] ?? []) if (standsAt(text, at - offset, clue)) return at;
    }
    return -1;
  };
}
