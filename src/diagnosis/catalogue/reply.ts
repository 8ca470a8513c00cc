import { command, type Snippet } from '../fix.ts';
import type { Advice, Causes, Facts } from './cause.ts';
import { LIST_APISERVERS } from './network.ts';

const READYZ = command`kubectl get --raw '/readyz?verbose'`;

/** The columns that say where a webhook is called. */
const calleeColumns = (webhook: string): string =>
  `NAMESPACE:${webhook}.clientConfig.service.namespace,SERVICE:${webhook}.clientConfig.service.name,URL:${webhook}.clientConfig.url`;

const WEBHOOK_COLUMNS = `KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name,${calleeColumns('.webhooks[*]')}`;
const CRD_COLUMNS = `NAME:.metadata.name,KIND:.spec.names.kind,${calleeColumns('.spec.conversion.webhook')}`;

const LIST_WEBHOOKS = command`kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o custom-columns=${WEBHOOK_COLUMNS}`;

const findWebhook = ({ name }: Facts): Snippet => command`${LIST_WEBHOOKS} | grep -F -e WEBHOOKS -e ${name}`;

/** Makes the advice for an admission controller that refuses an object. `rules` gives the command that shows its rules. */
const refuser = (who: string, change: string, rules: (facts: Facts) => Snippet): Advice => ({
  summary: `${who} refuses the object, and no Role fixes that.`,
  fix: (facts) => [`${change} To see the rules:`, rules(facts)],
});

export const reply = {
  'response-timeout': {
    summary: 'The server takes the request but does not answer in time.',
    about:
      'The network and TLS work. The apiserver is overloaded or waits for etcd or a webhook, or a proxy holds the request.',
    liesIn: 'path',
    harm: 'now',
    fix: () => [
      "Check the apiserver's health and load. If it is only slow, raise --request-timeout:",
      READYZ,
    ],
  },
  'connection-reset': {
    summary: 'The connection is cut after the handshake, before a whole reply.',
    about: 'The apiserver is restarting, or a proxy that ends TLS has nothing behind it.',
    liesIn: 'path',
    fix: () => [
      'Check whether an apiserver is restarting, and the load balancer or mesh before it:',
      LIST_APISERVERS,
    ],
  },
  'not-an-apiserver': {
    summary: 'What answers at this address is not a Kubernetes apiserver.',
    about:
      'A proxy, an ingress or a login page answers. An apiserver puts an Audit-Id on every reply, and gives errors as a Status object.',
    liesIn: 'path',
    fix: ({ host, port }) => [
      `Check what ${host} has on port ${port}, and compare it with the apiserver's address:`,
      command`kubectl get service kubernetes -n default`,
    ],
    variants: {
      path: {
        summary: "The server's URL has a path that the apiserver does not serve.",
        fix: ({ value, name }) => [
          `Remove ${value} from the server in ${name}, or dial the gateway that it was meant for.`,
        ],
      },
    },
  },
  throttled: {
    summary: 'The apiserver turns requests away with 429 Too Many Requests.',
    about:
      "API Priority and Fairness has no seat left at this ServiceAccount's level, or the apiserver is shutting down. One 429 with a short Retry-After is tried again, and is no failure.",
    liesIn: 'path',
    harm: 'now',
    fix: ({ priorityLevel }) => [
      'Get the name of the priority level that is full:',
      command`kubectl get prioritylevelconfigurations -o custom-columns=NAME:.metadata.name,UID:.metadata.uid | grep -F ${priorityLevel}`,
      'Then slow its busiest client, raise its shares, or give this ServiceAccount a FlowSchema of its own. To see its load:',
      command`kubectl get --raw /debug/api_priority_and_fairness/dump_priority_levels`,
    ],
  },
  'apiserver-error': {
    summary: 'The apiserver answers with a server error.',
    about:
      'It fails this request although /readyz names no broken part. Without an Audit-Id, the error is from a load balancer before it.',
    liesIn: 'path',
    harm: 'now',
    fix: ({ auditId }) => [`Look for ${auditId} in the apiserver's log, and check its health:`, READYZ],
  },
  'apiserver-not-ready': {
    summary: 'The apiserver answers, but says that it is not ready.',
    about:
      '/readyz names the parts that fail. With etcd down, /version and even authentication still work, while every read and write fails.',
    liesIn: 'path',
    fix: ({ name }) => [
      'Nothing in the pod needs changing. A cluster administrator can get the reason:',
      command`kubectl get --raw /readyz/${name}`,
    ],
  },
  'webhook-failed': {
    summary:
      'An admission or conversion webhook fails, so the apiserver refuses the requests that it covers.',
    about:
      "The webhook's Service has no ready pod, its certificate is wrong, or it hangs. Permissions and readiness are fine, and so is any request that it does not match. `kubereach check --try` sends the workload's kinds of request to find it.",
    liesIn: 'workload',
    harm: 'now',
    fix: (facts) => [
      'Repair what should answer the webhook. To see whether its Service has a ready pod:',
      command`kubectl get endpointslices -n ${facts.serviceNamespace} -l kubernetes.io/service-name=${facts.service}`,
      'If it is left over, delete the configuration that holds it. To find that:',
      findWebhook(facts),
    ],
    variants: {
      'no-service': {
        summary: 'An admission webhook fails, so the apiserver refuses the requests that it covers.',
        fix: (facts) => [
          'Repair what should answer the webhook, or delete its configuration if that is left over. To find the configuration, and its Service or URL:',
          findWebhook(facts),
        ],
      },
      slow: {
        summary:
          'A create hangs. If reads work, a webhook probably holds it, as even one that fails open does.',
        fix: () => [
          'See whether a read answers at once. If so, repair the webhook that covers this kind, or lower its timeoutSeconds:',
          command`kubectl get --raw /api --request-timeout 5s`,
          LIST_WEBHOOKS,
        ],
      },
      conversion: {
        summary: "A custom resource's conversion webhook fails, so its objects cannot be read or written.",
        fix: ({ name }) => [
          'Repair what should answer the webhook. To find the definition, and its Service or URL:',
          command`kubectl get crd -o custom-columns=${CRD_COLUMNS} | grep -Fw -e KIND -e ${name}`,
        ],
      },
    },
  },
  'quota-exhausted': {
    summary: 'A ResourceQuota is used up, so the workload cannot create what it needs.',
    about:
      'The apiserver answers 403 as it does for a missing permission, but names the quota, and no Role fixes it. `kubereach check --try` finds it with a dry run.',
    liesIn: 'workload',
    harm: 'now',
    fix: ({ name, namespace }) => [
      'Delete objects that are no longer needed, or raise the quota:',
      command`kubectl describe resourcequota ${name} -n ${namespace}`,
    ],
  },
  'admission-refused': {
    summary: 'Admission refuses the object, and no Role fixes that.',
    about:
      "The request was allowed, but the object breaks one of the cluster's or the namespace's rules. The error says which.",
    retryable: false,
    liesIn: 'workload',
    fix: 'Change the object as the error says, or create what it refers to.',
    variants: {
      'limit-range': refuser(
        'A LimitRange',
        'Bring its requests and limits within the range.',
        ({ namespace }) => command`kubectl describe limitrange -n ${namespace}`,
      ),
      quota: refuser(
        'A ResourceQuota',
        'Give every container the requests and limits that the quota counts.',
        ({ name, namespace }) => command`kubectl describe resourcequota ${name} -n ${namespace}`,
      ),
      'pod-security': refuser(
        'Pod Security',
        "Set the pod's securityContext as the error lists.",
        ({ namespace }) => command`kubectl get namespace ${namespace} --show-labels`,
      ),
      openshift: refuser(
        "OpenShift's security context constraint",
        'Remove the fixed user, group or privilege that the error lists.',
        () => command`kubectl get securitycontextconstraints`,
      ),
      policy: refuser(
        'An admission policy',
        'Change the object as its message says.',
        ({ name }) => command`kubectl get validatingadmissionpolicy ${name} -o yaml`,
      ),
      webhook: refuser('An admission webhook', 'Change the object as its message says.', findWebhook),
    },
  },
  'namespace-unusable': {
    summary: 'A namespace in which the workload must create objects does not exist, or is being deleted.',
    about:
      'A cluster-wide role grants permissions even in a namespace that is absent, so only a write shows it. `kubereach check --try` finds it with a dry run.',
    liesIn: 'workload',
    fix: ({ name }) => [
      "Correct the namespace in the workload's settings, or create it once any deletion has finished:",
      command`kubectl create namespace ${name}`,
    ],
  },
  'storage-full': {
    summary: 'etcd is out of space, so every write fails while reads still work.',
    about:
      "Only real writes show it: dry runs, /readyz and /livez all succeed. `kubereach inspect` finds it in the workload's log.",
    needsChange: true,
    liesIn: 'path',
    confirm: () => [
      "A cluster administrator can confirm it with etcd's client certificates. A full etcd has the alarm NOSPACE:",
      command`etcdctl alarm list`,
    ],
    fix: () => [
      "Nothing in the pod needs changing. A cluster administrator must delete what fills etcd or raise its --quota-backend-bytes, compact it, and then run this with etcd's client certificates:",
      command`etcdctl defrag --cluster && etcdctl alarm disarm`,
    ],
  },
} satisfies Causes;
