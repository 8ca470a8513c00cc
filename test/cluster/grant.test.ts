import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { realpathSync } from 'node:fs';
import { after, test } from 'node:test';
import { ADMIN, BUSYBOX, inspect, kubectl, namespace, PRIVILEGED, shell } from '../support/cluster.ts';
import { install, reading } from '../support/install.ts';
import { object } from '../support/manifests.ts';
import { eventually, kubereach, output } from '../support/run.ts';

// A real CoreDNS, which answers from its informers. It runs from the host's files, since the lab has no registry.

const space = await namespace('informer', PRIVILEGED);
const ROLES = [`dns-${space.name}`, `kubereach:${space.name}:dns`];
after(() => kubectl(['delete', 'clusterrole,clusterrolebinding', ...ROLES, '--ignore-not-found']));

const program = realpathSync((await output(['sh', '-c', 'command -v coredns'])).trim());
const fromHost = [program, '/lib', '/lib64'];
const script = `printf '.:1053 {\\n kubernetes cluster.local\\n}\\n' >/scratch/Corefile; exec ${program} -conf /scratch/Corefile`;
const RULES = {
  services: reading('services', 'list', 'watch'),
  namespaces: reading('namespaces', 'list', 'watch'),
  endpointslices: { ...reading('endpointslices', 'list', 'watch'), apiGroups: ['discovery.k8s.io'] },
};

/** An open watch outlives its right, so each role gets a new pod. Gives a way to ask that pod for a Service. */
async function runWith(...kinds) {
  const items = install(space.name, { name: 'dns', rules: kinds.map((kind) => RULES[kind]) });
  const { template } = items[3].spec;
  template.metadata.annotations = { kinds: kinds.join() };
  Object.assign(template.spec, {
    terminationGracePeriodSeconds: 0,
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
  });
  await space.apply({ apiVersion: 'v1', kind: 'List', items });
  const podIP = await space.until(
    'dns',
    ({ metadata, status }) => metadata.annotations.kinds === kinds.join() && status.podIP,
  );
  const resolver = new Resolver({ timeout: 500, tries: 1 });
  resolver.setServers([`${podIP}:1053`]);
  return (name) => resolver.resolve4(`${name}.${space.name}.svc.cluster.local`);
}

const addService = (name) => space.apply(object('v1', 'Service', name, { spec: { ports: [{ port: 80 }] } }));
const PATIENT = { seconds: 90, everyMs: 1000 };

/** Pastes the block that inspect prints for a kind. The pod has been refused only its list so far. */
async function pasteFixFor(kind) {
  const text = await eventually(async () => {
    const { stdout } = await kubereach(['inspect', 'deployment/dns', '-n', space.name], { env: ADMIN });
    assert.match(stdout, new RegExp(`may not list ${kind}`));
    return stdout;
  }, PATIENT);
  assert.match(text, /permission-denied \(likely; waiting alone will not help\)/);
  assert.match(text, /Its ServiceAccount has the ClusterRole dns-informer\./);
  assert.equal((await shell(/^kubectl auth reconcile[\s\S]*?^EOF$/m.exec(text)[0])).code, 0);
  return text;
}

test('CoreDNS that lost list and watch on a kind works again after one paste, and a second keeps the first', async (context) => {
  await addService('first');
  const healthy = await runWith('services', 'namespaces', 'endpointslices');
  await eventually(() => healthy('first'), PATIENT);

  let resolve = await runWith('namespaces', 'endpointslices');
  await eventually(
    async () => assert.rejects(resolve('first'), { code: 'ESERVFAIL' }).then(() => true),
    PATIENT,
  );
  context.diagnostic(await pasteFixFor('services'));
  await eventually(() => resolve('first'), PATIENT);
  await addService('second');
  await eventually(() => resolve('second'), PATIENT);
  assert.doesNotMatch(await space.kubectl(['logs', 'deployment/dns']), /cannot watch/);
  assert.equal((await inspect('deployment/dns', '-n', space.name)).cause, null);

  resolve = await runWith('endpointslices');
  await pasteFixFor('namespaces');
  await eventually(() => resolve('second'), PATIENT);
  const { rules } = JSON.parse(await kubectl(['get', 'clusterrole', ROLES[1], '-o', 'json']));
  assert.deepEqual(
    rules.flatMap(({ resources, verbs }) => verbs.map((verb) => `${verb} ${resources}`)).sort(),
    ['list namespaces', 'list services', 'watch namespaces', 'watch services'],
  );
});
