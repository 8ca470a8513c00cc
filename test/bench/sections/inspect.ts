// `inspect -A` beside `kubectl get pods -A -o json`, on 500 pods and on 5,000.
import { once } from 'node:events';
import { Agent, request } from 'node:https';
import { startApiserver } from '../../support/apiserver.ts';
import { ENDPOINTS } from '../../support/inspectable.ts';
import { binding, deployment, object, podSpec, policy } from '../../support/manifests.ts';
import { BIN, run } from '../../support/run.ts';
import { budget, median, NODE, show, timed } from '../measure.ts';

const PODS_EACH = 5;
const WORKLOADS_EACH = 20;
const PEAK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

const server = await startApiserver();
await server.apply(ENDPOINTS);
const env = { KUBECONFIG: server.kubeconfig };
const agent = new Agent({ keepAlive: true, maxSockets: 16, ca: server.ca.cert, servername: 'localhost' });

async function create(path, body) {
  const headers = { authorization: `Bearer ${server.adminToken}`, 'content-type': 'application/json' };
  const sent = request(server.url + path, { method: 'POST', agent, headers }).end(JSON.stringify(body));
  const [response] = await once(sent, 'response');
  await once(response.resume(), 'end');
  if (response.statusCode !== 201) throw new Error(`${path} answered ${response.statusCode}`);
}

const ownedBy = (kind, name) => [{ apiVersion: 'apps/v1', kind, name, uid: name, controller: true }];
const container = {
  args: ['--listen=:8080', '--log-level=info'],
  env: ['A', 'B', 'C', 'D'].map((name) => ({ name, value: name.repeat(20) })),
  ports: [{ containerPort: 8080 }],
  readinessProbe: { httpGet: { path: '/ready', port: 8080 } },
  resources: { requests: { cpu: '100m', memory: '64Mi' }, limits: { memory: '128Mi' } },
};

/** A namespace of Deployments, each with its account, ReplicaSet and pods. A policy cuts off the first, which has a binding. */
async function fill(namespace) {
  const [core, apps] = [`/api/v1/namespaces/${namespace}`, `/apis/apps/v1/namespaces/${namespace}`];
  await create('/api/v1/namespaces', object('v1', 'Namespace', namespace));
  await create(
    `/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies`,
    policy('deny', { podSelector: { matchLabels: { app: 'app-0' } }, policyTypes: ['Egress'] }),
  );
  await create(`/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings`, binding('app-0'));
  const add = async (_, index) => {
    const name = `app-${index}`;
    const spec = podSpec(container, { serviceAccountName: name });
    await create(`${core}/serviceaccounts`, object('v1', 'ServiceAccount', name));
    await create(`${apps}/deployments`, deployment(name, spec));
    const set = deployment(`${name}-1`, spec, { ownerReferences: ownedBy('Deployment', name) });
    await create(`${apps}/replicasets`, { ...set, kind: 'ReplicaSet' });
    const metadata = { labels: { app: name }, ownerReferences: ownedBy('ReplicaSet', `${name}-1`) };
    for (let replica = 0; replica < PODS_EACH; replica++)
      await create(`${core}/pods`, object('v1', 'Pod', `${name}-1-${replica}`, { spec }, metadata));
  };
  await Promise.all(Array.from({ length: WORKLOADS_EACH }, add));
}

let namespaces = 0;
async function measure(pods) {
  while (namespaces * WORKLOADS_EACH * PODS_EACH < pods) await fill(`team-${namespaces++}`);
  const [own, kubectl] = [[], []];
  // In turns, so that a noisy moment costs each the same.
  for (let round = 0; round < 5; round++) {
    own.push(await timed(() => run([NODE, BIN, 'inspect', '-A'], { env })));
    kubectl.push(await timed(() => run(['sh', '-c', 'kubectl get pods -A -o json >/dev/null'], { env })));
  }
  const { stdout, stderr } = await run([NODE, '--import', PEAK, BIN, 'inspect', '-A'], { env });
  if (!stdout.includes(`${pods / PODS_EACH} workloads: ${namespaces} failing`))
    throw new Error(stdout + stderr);
  show(
    `${pods} pods: inspect -A, kubectl get pods -A -o json`,
    `${median(own).toFixed(0)} ms, ${median(kubectl).toFixed(0)} ms`,
  );
  budget('inspect against kubectl', median(own) / median(kubectl), 'times', 2);
  budget("inspect's peak memory", Number(stderr) / 1024, 'MiB', 300);
  return median(own);
}

const few = await measure(500);
budget('5,000 pods against 500', (await measure(5000)) / few, 'times', 10);
agent.destroy();
