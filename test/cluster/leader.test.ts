import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { BUSYBOX, inject, kubectl, LAB, namespace, PRIVILEGED } from '../support/cluster.ts';
import { object } from '../support/manifests.ts';
import { grant, LEASES, narrowLevel, takeSeat, webhookConfiguration } from '../support/obstacles.ts';
import { eventually, output } from '../support/run.ts';
import { isOk, reportWhere } from '../support/scenario.ts';

// kube-scheduler elects a leader as most controllers do. It runs here beside the sidecar, and schedules nothing.

const space = await namespace('election', PRIVILEGED);
const apply = (...items) =>
  kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
const rights = grant('leader', [{ ...LEASES, verbs: ['get', 'create', 'update'] }], {
  namespace: space.name,
});
await space.apply(object('v1', 'ServiceAccount', 'leader'));
await apply(...rights);

const config = {
  apiVersion: 'kubescheduler.config.k8s.io/v1',
  kind: 'KubeSchedulerConfiguration',
  delayCacheUntilActive: true,
  profiles: [{ schedulerName: 'idle' }],
  leaderElection: {
    resourceNamespace: space.name,
    resourceName: 'leader',
    leaseDuration: '9s',
    renewDeadline: '8s',
    retryPeriod: '1s',
  },
};
const program = (await output(['sh', '-c', 'command -v kube-scheduler'])).trim();
const fromHost = [program, '/lib', '/lib64'];
// The loop stands in for the kubelet's restarts, without their back-off.
const script = `echo '${JSON.stringify(config)}' >/scratch/config; while true; do ${program} --config /scratch/config --secure-port 0 2>&1 | awk '/[Ll]ea(se|der)/ { print; fflush() }'; sleep 1; done`;
const spec = {
  serviceAccountName: 'leader',
  terminationGracePeriodSeconds: 1,
  containers: [
    {
      name: 'app',
      image: BUSYBOX,
      command: ['sh', '-c', script],
      volumeMounts: [
        ...fromHost.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true })),
        { name: 'scratch', mountPath: '/scratch' },
      ],
    },
  ],
  volumes: [
    ...fromHost.map((path, index) => ({ name: `host-${index}`, hostPath: { path } })),
    { name: 'scratch', emptyDir: {} },
  ],
};
const options = ['--mode', 'sidecar', '--try', '--interval', '1s', '--diagnose-from', 'anywhere'];
await space.apply(await inject(object('v1', 'Pod', 'leader', { spec }), ...options));
const { podIP } = (await space.running('leader')).status;
after(() => space.kubectl(['delete', 'pod', 'leader']));

const PATIENT = { seconds: 90, everyMs: 300 };
const get = async (path) => (await fetch(`http://${podIP}:9740${path}`)).text();
const diagnose = async () => JSON.parse(await get('/diagnose?format=json'));
const warnings = async () =>
  (await get('/metrics')).match(/(?<=^kubereach_warning_info{warning=")[\w-]+/gm) ?? [];
const renewedAt = () => space.kubectl(['get', 'lease', 'leader', '-o', 'jsonpath={.spec.renewTime}']);
const leasesLost = async () =>
  (await space.kubectl(['logs', 'leader', '-c', 'app'])).match(/Leaderelection lost/g)?.length ?? 0;

async function leadsQuietly() {
  const before = await eventually(renewedAt, PATIENT);
  await eventually(async () => (await renewedAt()) !== before, PATIENT);
  await eventually(async () => (await warnings()).length === 0, PATIENT);
  await reportWhere(diagnose, isOk, PATIENT);
}

/** `strike` makes the fault, and gives the function that ends it. */
function costsTheLease(code, title, strike) {
  test(`${title} costs the leader its lease, shows as ${code}, and clears`, async () => {
    await leadsQuietly();
    const lost = await leasesLost();
    const mend = await strike();
    try {
      await eventually(async () => (await warnings()).includes(code), PATIENT);
      await reportWhere(diagnose, (report) => report.warnings.some((warning) => warning.code === code));
      await eventually(async () => (await leasesLost()) > lost, PATIENT);
    } finally {
      await mend();
    }
    await leadsQuietly();
  });
}

async function dropping(rule) {
  await output(['nft', `table ip lossy {\n chain early {\n type filter hook ${rule}\n }\n}\n`]);
  return () => output(['nft', 'delete', 'table', 'ip', 'lossy']);
}

costsTheLease('rights-lost', 'a deleted binding', async () => {
  await space.kubectl(['delete', 'rolebinding', 'leader']);
  return () => apply(...rights);
});

costsTheLease('webhook-failed', 'a dead webhook on leases', async () => {
  await apply(webhookConfiguration('leases', { service: { namespace: space.name, name: 'gone' } }));
  return () => kubectl(['delete', 'validatingwebhookconfiguration', 'broken']);
});

costsTheLease('throttled', 'a full queue for leases alone', async () => {
  await apply(...narrowLevel('leader', space.name, ['leases']));
  const token = (await space.kubectl(['create', 'token', 'leader'])).trim();
  const url = `https://10.96.0.1/apis/coordination.k8s.io/v1/namespaces/${space.name}/leases`;
  const hogs = [];
  const hogging = setInterval(
    () => hogs.length < 200 && hogs.push(takeSeat(url, token, readFileSync(`${LAB}/pki/ca.crt`))),
    1000,
  );
  return () => {
    clearInterval(hogging);
    for (const hog of hogs) hog.destroy();
    return kubectl(['delete', 'flowschema,prioritylevelconfiguration', 'narrow-leader']);
  };
});

costsTheLease('connection-stalled', 'a black-holed connection', async () => {
  // The sidecar's connections are brief, so the one that is there twice is the leader's.
  const ports = async () =>
    (await space.kubectl(['exec', 'leader', '-c', 'app', '--', 'cat', '/proc/net/tcp'])).match(
      /(?<=:)\w{4}(?= 0100600A:01BB 01)/g,
    ) ?? [];
  const [first, second] = [await ports(), await ports()];
  const kept = first.filter((port) => second.includes(port)).map((port) => Number.parseInt(port, 16));
  assert.ok(kept.length > 0);
  return dropping(`prerouting priority raw\n ip saddr ${podIP} tcp sport { ${kept} } drop`);
});

test('a path that loses full packets has the MTU put first', async () => {
  const mend = await dropping(
    `postrouting priority 0\n ip daddr ${podIP} tcp sport 6443 meta length > 700 drop`,
  );
  try {
    await reportWhere(
      diagnose,
      ({ cause }) => cause?.code === 'tls-timeout' && cause.variant === 'large-reply',
      PATIENT,
    );
  } finally {
    await mend();
  }
});
