import { command, type FixStep } from '../fix.ts';
import type { Causes, Facts } from './cause.ts';

const askKubelet = ({ node }: Facts): FixStep =>
  command`kubectl get --raw /api/v1/nodes/${node}/proxy/healthz --request-timeout 5s`;

const nodeSuspects = (facts: Facts): FixStep[] => [
  `Check on ${facts.node}, in this order: that the kubelet runs and is not frozen; that the apiserver can reach its port 10250 (firewall, konnectivity, SSH tunnel); that the container runtime's streaming server works; that localhost resolves there (/etc/hosts); and, with old runtimes, that socat is installed.`,
  askKubelet(facts),
];

const describePod = ({ pod, namespace }: Facts): FixStep =>
  command`kubectl describe pod ${pod} -n ${namespace}`;

const readLog = ({ pod, namespace, container }: Facts): FixStep =>
  command`kubectl logs ${pod} -n ${namespace} -c ${container} --tail 50`;

const ASK_AGAIN = 'Correct that if you can, and ask again. Otherwise look by hand.';

export const outside = {
  'pod-not-running': {
    summary: 'A pod is not running as it should, and no fault of the API was found that explains it.',
    about:
      'A warning of `kubereach inspect`, which makes the workload `undetermined`. The pod may fail for a reason that has nothing to do with the API, or in words that kubereach does not know.',
    liesIn: 'workload',
    fix: (facts) => ["The pod's status and Events say more:", describePod(facts)],
    variants: {
      crashing: {
        summary: 'A pod crashes, and no fault of the API was found that explains it.',
        fix: (facts) => ['Read the end of its log, and its status:', readLog(facts), describePod(facts)],
      },
      'not-started': {
        summary: 'A pod has not started, and no fault of the API was found that explains it.',
        fix: (facts) => [
          "Fix what keeps it from starting, and then ask again. Its Events, or a running init container's log, say more:",
          describePod(facts),
        ],
      },
      'granted-since': {
        summary: 'A pod was denied a permission that it has now, and has not yet tried again.',
        fix: 'Wait for its next restart or run, which can be five minutes away. A Job that has failed must be created again.',
      },
      'run-failed': {
        summary: 'The last run failed and its pod is gone, so only its manifest could be checked.',
        fix: "To keep the next run's pod and its log, set restartPolicy: Never, and in a CronJob a failedJobsHistoryLimit above 0. Then ask again.",
      },
      unready: {
        summary: 'A pod is not ready, and no fault of the API was found that explains it.',
        fix: (facts) => [
          'Look at what its readiness probe says, and at its log:',
          describePod(facts),
          readLog(facts),
        ],
      },
    },
  },
  'api-errors-logged': {
    summary: 'The workload logs an error about Kubernetes that does not show its cause.',
    about:
      "A warning of `kubereach inspect`, which makes the workload `undetermined`. The error keeps recurring, or came at the end of a container's last run. Either its words are unknown, or they fit many causes.",
    liesIn: 'workload',
    fix: (facts) => ['Read the lines around it:', readLog(facts)],
  },
  'gate-not-running': {
    summary: "kubereach's own init container or sidecar cannot run.",
    about:
      'Its image cannot be pulled, it was killed for memory, or it was given a wrong option. That holds the pod, or keeps it unready if the workload has started. This says nothing of the apiserver.',
    liesIn: 'workload',
    fix: (facts) => [
      'Correct the options or resources of that container. To see more:',
      describePod(facts),
      readLog({ ...facts, container: facts.name }),
    ],
    variants: {
      image: {
        summary: "The image of kubereach's init container or sidecar cannot be pulled.",
        fix: "No image is published. Build it, push it where this pod may pull from, and name it with inject's --image or the chart's image.",
      },
    },
  },
  'port-forward-failed': {
    summary: "The API works, but streams through the pod's node do not.",
    about:
      'Port-forward, exec, logs and Helm 2 go from the apiserver through the kubelet and the container runtime; plain API calls do not. So they can hang with nothing in any log. `kubereach inspect pod/NAME --port N` tries one with a deadline.',
    liesIn: 'path',
    fix: nodeSuspects,
    variants: {
      silent: {
        summary: 'The stream opens, but nothing comes back through it.',
        fix: (facts) => [
          'That is normal for a server that ignores what it does not understand.',
          ...nodeSuspects(facts),
        ],
      },
    },
  },
  'kubelet-failed': {
    summary: "The apiserver cannot use the pod's kubelet, so logs and exec fail.",
    about:
      "The error only looks like the caller's: the apiserver passes on the error of its own request to the kubelet.",
    liesIn: 'path',
    fix: (facts) => [
      `Check that the kubelet on ${facts.node} runs, and that the apiserver can reach its port 10250 (firewall, konnectivity):`,
      askKubelet(facts),
    ],
    variants: {
      refused: {
        summary: "The kubelet refuses the apiserver's credentials. The caller's token is fine.",
        fix: (facts) => [
          'To confirm it, ask the kubelet through the apiserver. That fails for an administrator too:',
          askKubelet(facts),
          "After a 401, check that the kubelet's clientCAFile signed the apiserver's --kubelet-client-certificate, and that this has not expired. After a 403, bind that certificate's user to system:kubelet-api-admin.",
        ],
      },
      certificate: {
        summary: 'The kubelet has no serving certificate that the apiserver accepts.',
        fix: () => [
          "Look for the node's pending request, and approve it if it is genuine. Otherwise compare the kubelet's certificate with the node's addresses and the apiserver's --kubelet-certificate-authority:",
          command`kubectl get csr --field-selector spec.signerName=kubernetes.io/kubelet-serving`,
        ],
      },
    },
  },
  'port-not-listening': {
    summary: 'Streams through the node work, but nothing listens on that port in the pod.',
    about:
      'The port is wrong, the workload has not started, or it listens only on the pod IP: a port-forward dials localhost in the pod.',
    liesIn: 'workload',
    fix: ({ pod, namespace }) => [
      'Check the port, and that the workload listens on localhost or on every address:',
      command`kubectl logs ${pod} -n ${namespace}`,
    ],
  },
  'not-checked': {
    summary: 'Something could not be read, so some workloads are only partly checked.',
    about:
      'A warning of `kubereach inspect`. You lack a permission, or the apiserver or a kubelet did not answer. It says nothing about whether the workloads work. A workload whose log could not be read is `undetermined`.',
    liesIn: 'workload',
    fix: ASK_AGAIN,
    variants: {
      unanswered: {
        summary:
          'The question could not be answered, because something that it depends on could not be read.',
        fix: ASK_AGAIN,
      },
    },
  },
} satisfies Causes;
