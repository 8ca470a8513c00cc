import { command, type Snippet } from '../fix.ts';
import { AROUND_THE_POD, checkNode } from './around-the-pod.ts';
import { type Advice, type Causes, type Facts, inspectPod } from './cause.ts';

export const LIST_APISERVERS = command`kubectl get endpointslice kubernetes -n default`;

const INSPECT_STATIC_POD = command`kubereach inspect -f /etc/kubernetes/manifests/kube-apiserver.yaml --host-root /`;

const serviceProxy = ({ node }: Pick<Facts, 'node'>): Snippet =>
  command`kubectl get pods -n kube-system -o wide --field-selector spec.nodeName=${node}`;

/** What a sidecar concludes from probing each apiserver by its own address. */
export const BY_APISERVER = {
  'service-routing': {
    summary: "Every apiserver answers on its own address, so the Service's routing is broken.",
    fix: (facts) => ['Check kube-proxy, or what replaces it, on this node:', serviceProxy(facts)],
  },
  'some-apiservers': {
    summary: 'The Service sends some connections to an apiserver that is broken, while others work.',
    fix: ({ name }) => [
      `Repair the apiserver at ${name}, or stop it so that it leaves the Service:`,
      LIST_APISERVERS,
    ],
  },
} satisfies Record<string, Advice>;

export const NAMESERVER_FAULTS = {
  'server-failure': {
    summary: 'The nameserver answers, but with an error of its own.',
    fix: () => [
      "Read the cluster DNS's log. It usually cannot reach the apiserver or its upstream:",
      command`kubectl logs -n kube-system -l k8s-app=kube-dns`,
    ],
  },
  'no-answer': {
    summary: "The nameserver gives no answer for the apiserver's name.",
    fix: () => [
      'Allow egress to the cluster DNS on port 53, UDP and TCP, and check that it runs:',
      command`kubectl get pods -n kube-system -l k8s-app=kube-dns`,
    ],
  },
} satisfies Record<string, Advice>;

export const network = {
  'dns-failed': {
    summary: "The apiserver's name does not resolve.",
    about:
      '"No such host" means that DNS answered and the name is wrong. No answer means that the nameserver is down, or that a NetworkPolicy blocks port 53. The default in-cluster address is an IP and needs no DNS.',
    retryable: true,
    liesIn: 'path',
    fix: ({ host }) => [
      `Check the spelling of ${host}. A cluster name needs dnsPolicy: ClusterFirst (ClusterFirstWithHostNet under hostNetwork).`,
    ],
    variants: NAMESERVER_FAULTS,
  },
  'proxy-not-bypassed': {
    summary: 'Requests go to a proxy that does not get them to the apiserver, while the direct route works.',
    about:
      'Go clients send everything to HTTPS_PROXY unless NO_PROXY covers the address as it is dialled. Names such as .svc and .cluster.local never cover an IP address, and 10.* covers nothing.',
    retryable: true,
    liesIn: 'workload',
    fix: ({ host, variable, value }) => [
      `Add ${host} to ${variable} in the container's env:`,
      command`${variable}=${value}`,
    ],
    variants: {
      declared: {
        summary: "The container's proxy variables would send its requests for the apiserver to the proxy.",
        fix: ({ variable, value }) => [
          "Unless the proxy is meant to carry them, set this in the container's env:",
          command`${variable}=${value}`,
        ],
      },
      configured: {
        summary:
          "The client's own proxy setting does not get it to the apiserver, while the direct route works.",
        fix: ({ name }) => [`Remove ${name}: with this client, NO_PROXY does not apply to it.`],
      },
    },
  },
  'proxy-failed': {
    summary: 'The proxy does not get requests to the apiserver, and there is no direct route either.',
    about: 'The proxy is down, rejects its credentials or forbids the address.',
    retryable: true,
    liesIn: 'path',
    fix: ({ name, host, port }) => [
      `Correct the address and credentials in ${name}, or let the proxy connect to ${host} on port ${port}.`,
    ],
  },
  'connection-refused': {
    summary: "The apiserver's address refuses connections.",
    about:
      "The apiserver is down, so that its Service has no endpoints; a policy rejects the connection; or a mesh's proxy is not up yet. If every pod and kubectl are refused too, it is the apiserver.",
    retryable: true,
    liesIn: 'path',
    fix: (facts, inspected) =>
      inspected
        ? checkNode(facts)
        : [
            ...inspectPod('From outside the pod, check the Service and the policies:', facts),
            'If that is refused too, the apiserver is down. On a control-plane node:',
            INSPECT_STATIC_POD,
            "Under a service mesh, start this container after the mesh's proxy.",
          ],
    variants: {
      ...BY_APISERVER,
      ...AROUND_THE_POD,
      'no-endpoints': {
        summary: 'The kubernetes Service has no endpoints, so every pod is refused.',
        fix: () => [
          'The apiservers publish these themselves. Check that --advertise-address is an address that pods can reach, and that --endpoint-reconciler-type is not none:',
          LIST_APISERVERS,
        ],
      },
      'all-apiservers': {
        summary:
          'Every apiserver refuses connections on its own address too: they are all down, or a policy rejects this pod.',
        fix: (facts, inspected) =>
          inspected
            ? checkNode(facts)
            : [
                ...inspectPod('If this works, it is a policy or a firewall:', facts),
                'If not, on a control-plane node:',
                INSPECT_STATIC_POD,
              ],
      },
      loopback: {
        summary: 'The client is pointed at this machine itself, and nothing listens on that port.',
        fix: ({ name }) => [
          `The address comes from ${name}. Correct or remove it, unless a local apiserver or proxy should be listening there: then start that.`,
        ],
      },
    },
  },
  'connection-timeout': {
    summary: 'Connections to the apiserver get no answer: packets are dropped on the way.',
    about:
      "A NetworkPolicy, a firewall, a missing kube-proxy or a wrong endpoint. Policies see the apiserver's real address after translation, often port 6443, not the Service's 443. If the cluster DNS answers, a policy is the likelier, unless the answer came from NodeLocal DNSCache, which needs no Service routing.",
    retryable: true,
    liesIn: 'path',
    fix: (facts, inspected) =>
      inspected
        ? checkNode(facts)
        : [
            ...inspectPod(
              'See whether a NetworkPolicy drops them, and get the egress rule that cures it:',
              facts,
            ),
            "If none does, check kube-proxy and the network plugin on this node, then any firewall before the apiserver's real address:",
            serviceProxy(facts),
            LIST_APISERVERS,
          ],
    variants: {
      ...BY_APISERVER,
      ...AROUND_THE_POD,
      'network-policy': {
        summary: "NetworkPolicies keep this pod from the apiserver's real address.",
        fix: () => [
          "Beside those policies, add one that selects only this workload's pods and opens only the way to the apiserver.",
        ],
      },
    },
  },
  'network-unreachable': {
    summary: 'There is no route to the apiserver.',
    about:
      "The pod's network is not set up yet, lacks the address's IP family, or a router or firewall turns the packets back.",
    retryable: true,
    liesIn: 'path',
    fix: (facts) => ['Check the network plugin and kube-proxy on this node:', serviceProxy(facts)],
    variants: { ...BY_APISERVER, ...AROUND_THE_POD },
  },
  'idle-connection-dropped': {
    summary: 'An idle connection stops answering, while a new one works.',
    about:
      'A load balancer, NAT or firewall forgets idle connections without closing them, so watches go quiet. Four minutes is a common limit. `kubereach check --hold 5m` tests it with a quiet watch.',
    retryable: true,
    liesIn: 'path',
    confirm: () => [
      'Lost packets give the same error. In the pod, this holds a quiet watch open to tell them apart:',
      command`kubereach check --hold 5m`,
    ],
    fix: () => [
      'Raise the idle timeout of the load balancer or NAT before the apiserver. In the client, turn on TCP keep-alive and give watches a timeoutSeconds below that timeout.',
    ],
  },
  'large-reply-stalled': {
    summary: 'Small replies arrive, but a large one stalls: the path loses full-size packets.',
    about:
      "The pod's MTU is larger than some link on the way allows, and nothing tells the sender. Health checks pass, while lists, watches and discovery hang.",
    retryable: true,
    liesIn: 'path',
    harm: 'now',
    fix: ({ node }) => [
      `Lower the network plugin's MTU to fit the path from ${node} to the apiserver, tunnels included, or let ICMP "fragmentation needed" through. Pods take a new MTU only when they are recreated. To find the plugin:`,
      serviceProxy({ node }),
    ],
  },
} satisfies Causes;
