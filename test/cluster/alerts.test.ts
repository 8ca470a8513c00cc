import { test } from 'node:test';
import { agent, blip, during, END, podState, story } from '../support/alert-story.ts';
import { output, ROOT } from '../support/run.ts';

// These need no cluster. They are here because promtool comes from Debian.

test('the alert rules pass their promtool tests', () =>
  output(['promtool', 'test', 'rules', `${ROOT}test/cluster/alerts.test.yaml`]));

const from = (minute, state) => during(minute, END + 1, state);
const DENIED = { cause: 'permission-denied' };
const UNREADY = { cause: 'apiserver-not-ready' };
const TIMEOUT = { cause: 'connection-timeout' };
const LOST = { warning: 'rights-lost' };
const WEBHOOK = { warning: 'webhook-failed' };

/** The chart's agent on each of three nodes. */
const daemons = (...spans) => ['n1', 'n2', 'n3'].map((node) => agent(`sys/agent-${node}@${node}`, ...spans));
/** A pod in each of these namespaces. */
const inEach = (namespaces, ...spans) => namespaces.map((name) => agent(`${name}/web@n1`, ...spans));
const OTHERS = inEach(['o1', 'o2', 'o3', 'o4']);

const ASK = 'Run `kubectl exec web -n shop -c kubereach -- kubereach diagnose` for the evidence and the fix.';
const inShop = (alert, state, times) => ({ alert, labels: { namespace: 'shop', ...state }, ...times });

// Blips

story(
  'a failing pod pages with its cause, and with a command that names it',
  [...daemons(), agent('shop/api@n1'), agent('shop/web@n1', during(2, 20, DENIED))],
  [
    inShop('WorkloadDown', DENIED, {
      from: 7,
      until: 19,
      says: {
        summary: '1 pod in shop cannot use the apiserver: permission-denied',
        description: ASK,
      },
    }),
  ],
);

for (const minute of [2, 4, 6, 12]) {
  const unready = blip(minute, UNREADY);
  const denied = agent('shop/web@n1', from(2, DENIED), unready);
  const page = [inShop('WorkloadDown', DENIED, { from: 7 })];
  story(
    `one other cause at minute ${minute}, in a denied pod, changes nothing`,
    [...daemons(), denied],
    page,
  );
  story(
    `nor does it when the whole cluster sees it at minute ${minute}`,
    [...daemons(unready), denied],
    page,
  );
  story(`nor when that pod is the only one, at minute ${minute}`, [denied], page);
}

story(
  'two blips a wait apart do not page for the node of a denied pod',
  [agent('shop/web@n1', from(0, DENIED), blip(8, UNREADY), blip(10, UNREADY), blip(11, UNREADY))],
  [inShop('WorkloadDown', DENIED, { from: 5 })],
);

const clusterBlips = [blip(4, UNREADY), during(12, 13.5, UNREADY)];
story(
  "blips of the cluster neither delay nor end a blocked workload's page",
  [...daemons(...clusterBlips), agent('shop/web@n1', from(2, TIMEOUT), ...clusterBlips)],
  [inShop('WorkloadDown', TIMEOUT, { from: 7 })],
);

story(
  "blips of the cluster neither delay nor end a node's page",
  [agent('sys/agent-n4@n4', from(2, TIMEOUT)), ...daemons(...clusterBlips)],
  [{ alert: 'NodeDown', labels: { node: 'n4', ...TIMEOUT }, from: 5 }],
);

const missed = [blip(3, 'unscraped'), blip(12, 'unscraped')];
story(
  'a missed scrape neither delays nor ends any page',
  [
    ...daemons(),
    agent('sys/agent-n4@n4', from(2, TIMEOUT), ...missed),
    agent('shop/web@n1', from(2, DENIED), ...missed),
    agent('shop/api@n1', from(2, LOST), ...missed),
  ],
  [
    { alert: 'NodeDown', labels: { node: 'n4', ...TIMEOUT }, from: 5 },
    inShop('WorkloadDown', DENIED, { from: 7 }),
    inShop('WorkloadDegraded', LOST, { from: 7 }),
  ],
);

story(
  "one good pass neither delays nor ends a workload's page, nor does replacing its pod",
  [
    ...daemons(),
    agent('shop/web@n1', from(2, DENIED), blip(4, {}), blip(12, {}), from(20, 'gone')),
    agent('shop/new@n2', from(0, 'gone'), from(20.5, DENIED)),
  ],
  [inShop('WorkloadDown', DENIED, { from: 7 })],
);

story('a failure that ends just short of its wait never pages', [
  ...daemons(during(20, 22, UNREADY)),
  agent('sys/agent-n4@n4', during(2, 5, TIMEOUT)),
  agent('shop/web@n1', during(2, 7, DENIED)),
]);

story(
  'a real outage is one page with its own cause, however unevenly the pods notice it',
  [
    ...daemons(during(4, 15, UNREADY)),
    agent('sys/agent-n4@n4', during(3.5, 16.5, UNREADY)),
    agent('shop/web@n1', during(3.5, 16, UNREADY)),
    agent('shop/api@n2', during(3, 15, UNREADY), during(15, 15.5, { cause: 'throttled' })),
  ],
  [{ alert: 'ClusterDown', labels: UNREADY, from: 6, until: 14 }],
);

story(
  "a workload's cause is never given to the cluster's page",
  [agent('shop/web@n1', during(1, 5, DENIED), from(5, UNREADY))],
  [{ alert: 'ClusterDown', labels: UNREADY, from: 7 }],
);

// Warnings

story(
  'a warning of present harm alerts for its namespace, and a harmless one does not',
  [
    ...daemons(),
    agent('shop/web@n1', during(2, 20, LOST)),
    agent('shop/api@n1', from(0, { warning: 'proxy-in-use' })),
  ],
  [
    inShop('WorkloadDegraded', LOST, {
      from: 7,
      until: 19,
      says: {
        summary: '1 pod in shop may be failing: rights-lost',
        description: ASK,
      },
    }),
  ],
);

story('a brief warning is silent, in one namespace or in all', [
  ...inEach(['a', 'b', 'c'], blip(2, WEBHOOK), during(10, 11.5, { warning: 'apiserver-slow' })),
  agent('shop/web@n1', during(2, 5, { warning: 'connection-stalled' })),
]);

story(
  "blips of the cluster neither delay nor end a namespace's warning",
  [
    ...inEach(['a', 'b', 'c'], ...clusterBlips, blip(20, WEBHOOK)),
    agent('shop/web@n1', from(2, WEBHOOK), ...clusterBlips),
  ],
  [inShop('WorkloadDegraded', WEBHOOK, { from: 7 })],
);

story(
  'rights lost in a few namespaces alert each of them',
  [...OTHERS, ...inEach(['a', 'b', 'c'], from(2, LOST))],
  ['a', 'b', 'c'].map((namespace) => ({
    alert: 'WorkloadDegraded',
    labels: { namespace, ...LOST },
    from: 7,
  })),
);

story(
  'a webhook that is dead for several namespaces alerts once, as a warning or as a cause',
  [
    ...OTHERS,
    agent('shop/web@n1', during(2, 20, WEBHOOK)),
    agent('tax/web@n1', during(3, 21, WEBHOOK)),
    agent('toys/web@n1', during(2, 20, { cause: 'webhook-failed' })),
  ],
  [
    {
      alert: 'ClusterDegraded',
      labels: WEBHOOK,
      from: 6,
      until: 19,
      says: {
        summary: 'Workloads in 3 namespaces may be failing: webhook-failed',
        description: ASK,
      },
    },
  ],
);

story('so does one for both namespaces of a small cluster', inEach(['a', 'b'], from(2, WEBHOOK)), [
  { alert: 'ClusterDegraded', labels: WEBHOOK, from: 5 },
]);

story(
  'a CA that was replaced under most namespaces alerts once',
  [...daemons(), ...inEach(['a', 'b', 'c'], from(2, { warning: 'ca-replaced' }))],
  [{ alert: 'ClusterDegraded', labels: { warning: 'ca-replaced' }, from: 5 }],
);

story(
  'a pod that both fails and warns pages once',
  [...daemons(), agent('shop/web@n1', during(2, 3, LOST), from(3, { ...DENIED, ...LOST }))],
  [inShop('WorkloadDown', DENIED, { from: 8 })],
);

story(
  'an apiserver that slows and then fails pages once',
  inEach(['a', 'b', 'c'], during(2, 3, { warning: 'apiserver-slow' }), from(3, UNREADY)),
  [{ alert: 'ClusterDown', labels: UNREADY, from: 5 }],
);

// Agents that do not answer

story(
  'a node whose pod network dies is one alert, for as long as it lasts',
  [
    ...daemons(blip(12, 'unscraped')),
    agent('sys/agent-n4@n4', during(2, 25, 'unscraped')),
    agent('shop/web@n4', during(2, 25, 'unscraped')),
    podState('shop/web@n4'),
  ],
  [
    {
      alert: 'AgentMissing',
      labels: { node: 'n4' },
      from: 7,
      until: 24,
      says: {
        summary: 'Prometheus cannot scrape kubereach on n4',
        description:
          'The pod network may be down, a NetworkPolicy may block Prometheus, or kubereach may be crashing. Run `kubectl exec agent-n4 -n sys -c kubereach -- kubereach diagnose`, which does not need the pod network.',
      },
    },
  ],
);

story(
  "a new node whose agent never answers is known by its job, and another job's target is not ours",
  [agent('sys/agent@n1 sys/kubereach', from(0, 'unscraped')), agent('shop/web@n2', from(0, 'unscraped'))],
  [{ alert: 'AgentMissing', labels: { node: 'n1' }, from: 5 }],
);

story(
  'a running pod whose sidecar stops answering alerts for its namespace',
  [
    ...daemons(blip(12, 'unscraped')),
    agent('shop/web@n1', from(2, 'unscraped')),
    podState('shop/web@n1', blip(15, 'gone')),
  ],
  [inShop('AgentMissing', {}, { from: 7 })],
);

story('pods that end normally, or have not started, are not missing', [
  ...daemons(),
  agent('shop/deleted@n4', blip(5, 'unscraped'), from(5.5, 'gone')),
  agent('shop/finished@n1', from(5, 'unscraped')),
  agent('shop/finished-alone@n5', from(5, 'unscraped')),
  podState('shop/finished-alone@n5', from(5, { phase: 'Succeeded' })),
  agent('shop/draining@n6', from(5, 'unscraped')),
  podState('shop/draining@n6', from(5, { phase: 'Running', deleting: true })),
  agent('shop/starting@n7 sys/kubereach', from(0, 'unscraped')),
  podState('shop/starting@n7', from(0, { waiting: 'PodInitializing' })),
]);

// The gate

/** A gate that waits for a minute, gives up, and is started again after a growing pause. */
const crashLoop = (start, until) => [
  during(0, start, 'gone'),
  during(start, until, { waiting: 'CrashLoopBackOff' }),
  ...[0, 2, 5, 10].map((after) => during(start + after, start + after + 1, { running: true })),
  blip(start + 1, { terminated: 'Error' }),
];

story(
  'a pod held by the gate alerts until it starts, with the command that gives the cause',
  [podState('shop/web@n1', ...crashLoop(2, 20), blip(10, 'gone'))],
  [
    inShop(
      'GateBlocked',
      {},
      {
        from: 7,
        until: 19,
        says: {
          summary: "kubereach's init container holds 1 pod in shop",
          description:
            "Run `kubereach inspect pod/web -n shop` for the cause and the fix. Without kubereach, `kubectl describe pod web -n shop` shows the init container's last message. To start the pod anyway, run `kubectl exec web -n shop -c kubereach-wait -- kubereach release`.",
        },
      },
    ),
  ],
);

for (const state of [{ running: true }, { waiting: 'ImagePullBackOff' }]) {
  story(
    `so does a gate that stays ${JSON.stringify(state)}`,
    [podState('shop/web@n1', from(2, state))],
    [inShop('GateBlocked', {}, { from: 7 })],
  );
}

story('gates that open, pods held by something else and pods that have ended are silent', [
  ...Array.from({ length: 10 }, (_, minute) =>
    podState(`ci/job-${minute}@n1`, during(0, minute, 'gone'), during(minute, minute + 1, { running: true })),
  ),
  podState('shop/slow@n1', during(2, 6, { running: true })),
  podState('shop/behind-another@n1', from(0, { waiting: 'PodInitializing' })),
  podState('shop/past-the-gate@n1', from(0, { terminated: 'Completed' })),
  podState('shop/failed@n1', from(0, { phase: 'Failed', terminated: 'Error' })),
]);

story(
  "gates that a cluster's outage holds add no page",
  [...daemons(during(2, 15, UNREADY)), podState('shop/web@n1', ...crashLoop(2, 20))],
  [{ alert: 'ClusterDown', labels: UNREADY, from: 4, until: 14 }],
);

story(
  "nor do those that a node's outage holds",
  [
    ...daemons(),
    agent('sys/agent-n4@n4', during(2, 15, TIMEOUT)),
    podState('shop/web@n4', ...crashLoop(2, 20)),
  ],
  [{ alert: 'NodeDown', labels: { node: 'n4', ...TIMEOUT }, from: 5, until: 14 }],
);
