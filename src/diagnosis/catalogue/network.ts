import { command, type FixStep, type Snippet } from '../fix.ts';
import { AROUND_THE_POD } from './around-the-pod.ts';
import { type Advice, type Causes, type Facts, inspectPod, setVariable } from './cause.ts';

export const LIST_APISERVERS = command`kubectl get endpointslice kubernetes -n default`;

const INSPECT_STATIC_POD = command`kubereach inspect -f /etc/kubernetes/manifests/kube-apiserver.yaml --host-root /`;

const systemPodsOnNode = ({ node }: Pick<Facts, 'node'>): Snippet =>
  command`kubectl get pods -n kube-system -o wide --field-selector spec.nodeName=${node}`;

/** Advice for connections that fail only some of the time. */
export const findLossyPath = (): FixStep[] => [
  'Either one apiserver is down, or packets are lost on the way, as when a conntrack table or a NAT is full. List the apiservers, and then try each of them from this pod:',
  LIST_APISERVERS,
  command`kubereach check --experiments --apiservers IP:PORT,IP:PORT`,
];

/** What further connections to the Service, and to each apiserver by its own address, can show. */
export const BY_APISERVER = {
  intermittent: {
    summary: 'Some connections to the apiserver fail, while others work.',
    fix: findLossyPath,
  },
  'service-routing': {
    summary: "Every apiserver answers on its own address, so the Service's routing is broken.",
    fix: (facts) => ['Check kube-proxy, or what replaces it, on this node:', systemPodsOnNode(facts)],
  },
  'some-apiservers': {
    summary: 'The Service sends some connections to an apiserver that fails, while others work.',
    fix: ({ name }) => [
      `Fix the apiserver at ${name}, or any firewall or NetworkPolicy that blocks only that address. Stopping that apiserver takes it out of the Service. To list the Service's endpoints:`,
      LIST_APISERVERS,
    ],
  },
} satisfies Record<string, Advice>;

const CONNECTION_VARIANTS = {
  ...BY_APISERVER,
  ...AROUND_THE_POD,
  'second-network': {
    summary:
      "The pod's routes send apiserver traffic through a second network, where Service addresses do not exist.",
    fix: ({ host, name, pod, namespace }) => [
      `Route ${host} through eth0 instead of ${name}. With Multus, remove default-route from the pod's networks annotation, or the route that covers it from the NetworkAttachmentDefinition. With a VPN, exclude the Service range from the tunnel. To see the pod's networks:`,
      command`kubectl get pod ${pod} -n ${namespace} -o jsonpath='{.metadata.annotations}'`,
    ],
  },
} satisfies Record<string, Advice>;

/** Advice for packets that leave the pod and are lost. It points to the node only if other nodes get through. */
const findWherePacketsStop = (facts: Facts): FixStep[] => [
  "See whether pods on other nodes get through. If they do not, check the firewall or security group in front of the apiserver's own address, which is often on port 6443:",
  LIST_APISERVERS,
  "If they do, check kube-proxy, the network plugin and the firewall on this pod's node:",
  systemPodsOnNode(facts),
];

const findWhoRefuses = (facts: Facts, inspected?: boolean): FixStep[] =>
  inspected
    ? findWherePacketsStop(facts)
    : [
        ...inspectPod('From outside the pod, check the Service and the NetworkPolicies:', facts),
        'If that is refused too, the apiserver is down. On a control-plane node:',
        INSPECT_STATIC_POD,
        "Under a service mesh, start this container after the mesh's proxy.",
      ];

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
    liesIn: 'path',
    fix: ({ host }) => [
      `Check the spelling of ${host}. A cluster name needs dnsPolicy: ClusterFirst (ClusterFirstWithHostNet under hostNetwork).`,
    ],
    variants: NAMESERVER_FAULTS,
  },
  'proxy-not-bypassed': {
    summary: 'Requests go to a proxy that does not get them to the apiserver.',
    about:
      'Go clients send everything to HTTPS_PROXY unless NO_PROXY covers the address that the client connects to. Names such as .svc and .cluster.local never cover an IP address, and 10.* covers nothing.',
    liesIn: 'workload',
    fix: (facts) => setVariable(`Add ${facts.host} to ${facts.variable} in the container's env`, facts),
    variants: {
      declared: {
        summary: "The container's proxy variables would send its requests for the apiserver to the proxy.",
        fix: (facts) =>
          setVariable(
            `Unless the proxy is meant to handle them, add ${facts.host} to ${facts.variable} in the container's env`,
            facts,
          ),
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
    liesIn: 'path',
    fix: ({ name, host, port }) => [
      `Correct the address and credentials in ${name}, or let the proxy connect to ${host} on port ${port}.`,
    ],
  },
  'connection-refused': {
    summary: "The apiserver's address refuses connections.",
    about:
      "The apiserver is down, so that its Service has no endpoints; a policy rejects the connection; or a mesh's proxy is not up yet. If every pod and kubectl are refused too, it is the apiserver.",
    liesIn: 'path',
    fix: findWhoRefuses,
    variants: {
      ...CONNECTION_VARIANTS,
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
        fix: findWhoRefuses,
      },
      loopback: {
        summary: 'The client connects to localhost, and nothing listens on that port.',
        fix: ({ name }) => [
          `The address comes from ${name}. Correct or remove it, unless a local apiserver or proxy should be listening there: then start that.`,
        ],
      },
    },
  },
  'connection-timeout': {
    summary: 'Connections to the apiserver get no answer: packets are dropped on the way.',
    about:
      "A NetworkPolicy, a firewall, a missing kube-proxy or a wrong endpoint. Policies see the apiserver's real address after translation, often port 6443, not the Service's 443. kubereach opens a dozen more connections to see whether all are dropped, and looks at the pod's own routes.",
    liesIn: 'path',
    fix: (facts, inspected) => [
      ...inspectPod(
        'See whether a NetworkPolicy drops them, and get the egress rule that allows them:',
        facts,
        inspected,
      ),
      ...findWherePacketsStop(facts),
    ],
    variants: {
      ...CONNECTION_VARIANTS,
      'network-policy': {
        summary: "NetworkPolicies block this pod's traffic to the apiserver's own address.",
        needsChange: true,
        fix: "Add a NetworkPolicy that selects only this workload's pods, and allows egress only to the apiserver.",
      },
    },
  },
  'network-unreachable': {
    summary: 'There is no route to the apiserver.',
    about:
      "The pod's network is not set up yet, lacks the address's IP family, or a router or firewall rejects the packets.",
    liesIn: 'path',
    fix: (facts) => [
      'If the pod has no route or no address of that IP family, check the network plugin on its node. Otherwise look for a firewall that rejects the packets. To find the plugin:',
      systemPodsOnNode(facts),
    ],
    variants: CONNECTION_VARIANTS,
  },
  'idle-connection-dropped': {
    summary: 'An idle connection stops answering, while a new one works.',
    about:
      'A load balancer, NAT or firewall forgets idle connections without closing them, so watches go quiet. Four minutes is a common limit. `kubereach check --hold 5m` tests it with a quiet watch.',
    liesIn: 'path',
    confirm: () => [
      'Lost packets give the same error. In the pod, this holds a quiet watch open to tell them apart:',
      command`kubereach check --hold 5m`,
    ],
    fix: 'Raise the idle timeout of the load balancer or NAT in front of the apiserver. In the client, turn on TCP keep-alive and give watches a timeoutSeconds below that timeout.',
  },
  'large-reply-stalled': {
    summary: 'Small replies arrive, but a large one stalls: the path loses full-size packets.',
    about:
      "The pod's MTU is larger than some link on the way allows, and nothing tells the sender. Health checks pass, while lists, watches and discovery hang.",
    liesIn: 'path',
    harm: 'now',
    fix: ({ node }) => [
      `Lower the network plugin's MTU to fit the path from ${node} to the apiserver, tunnels included, or let ICMP "fragmentation needed" through. Pods take a new MTU only when they are recreated. To find the plugin:`,
      systemPodsOnNode({ node }),
    ],
  },
} satisfies Causes;
