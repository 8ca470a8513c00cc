// How inspect's CPU grows with the number of workloads, for each way in which they can be bound, and what --with costs.
import { writeFileSync } from 'node:fs';
import { startApiserver } from '../../support/apiserver.ts';
import { scratch } from '../../support/cleanup.ts';
import { ENDPOINTS } from '../../support/inspectable.ts';
import { reading } from '../../support/install.ts';
import { deployment, object, podSpec, rbac, stream } from '../../support/manifests.ts';
import { BIN, run } from '../../support/run.ts';
import { budget, median, NODE, show } from '../measure.ts';

const folder = scratch();
const reader = (...verbs) => rbac('ClusterRole', 'reader', { rules: [reading('pods', ...verbs)] });

/** The subject of each namespace's binding, and the namespace and ServiceAccount of its workload. */
const SHAPES = {
  'a ServiceAccount of its own': (namespace) => [
    { kind: 'ServiceAccount', name: 'app', namespace },
    namespace,
  ],
  'one ServiceAccount, bound in every namespace': () => [
    { kind: 'ServiceAccount', name: 'app', namespace: 'team-0' },
    'team-0',
  ],
  'a group, bound in every namespace': (namespace) => [
    { kind: 'Group', name: 'system:serviceaccounts' },
    namespace,
  ],
};

function objectsOf(shape, workloads) {
  return Array.from({ length: workloads }, (_, index) => {
    const namespace = `team-${index}`;
    const [subject, home] = shape(namespace);
    const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'reader' };
    return [
      object('v1', 'Namespace', namespace),
      object('v1', 'ServiceAccount', 'app', {}, { namespace }),
      rbac('RoleBinding', 'app', { roleRef, subjects: [subject] }, { namespace }),
      deployment(`app-${index}`, podSpec({}, { serviceAccountName: 'app' }), { namespace: home }),
    ];
  }).flat();
}

function saved(name, objects) {
  writeFileSync(`${folder}/${name}.yaml`, stream(...objects));
  return `${folder}/${name}.yaml`;
}

/** The CPU seconds and peak memory of a command, as the median of three runs. */
async function cost(command, env = {}) {
  const usage = `import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(code, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)`;
  const runs = [];
  for (let round = 0; round < 3; round++) {
    const { stdout, stderr } = await run(['python3', '-c', usage, ...command], { env });
    const [code, seconds, mebibytes] = stdout.split(' ').map(Number);
    if (code !== 0) throw new Error(`${command.join(' ')} exited ${code}: ${stderr}`);
    runs.push({ seconds, mebibytes });
  }
  return {
    seconds: median(runs.map((one) => one.seconds)),
    mebibytes: median(runs.map((one) => one.mebibytes)),
  };
}

const narrowed = saved('narrowed', [reader('list')]);
for (const [title, shape] of Object.entries(SHAPES)) {
  for (const change of [[], ['--with', narrowed]]) {
    const costOf = (workloads) =>
      cost([
        NODE,
        BIN,
        'inspect',
        '-f',
        saved('input', [reader('list', 'watch'), ...objectsOf(shape, workloads)]),
        ...change,
      ]);
    const [few, many] = [await costOf(200), await costOf(2000)];
    show(
      `${title}${change.length > 0 ? ', --with' : ''}`,
      `${few.seconds.toFixed(2)} s for 200, ${many.seconds.toFixed(2)} s for 2,000`,
    );
    budget('ten times the workloads', many.seconds / few.seconds, 'times', 10);
  }
}

const server = await startApiserver();
await server.apply(ENDPOINTS, reader('list', 'watch'));
const objects = objectsOf(SHAPES['a ServiceAccount of its own'], 3000);
for (let from = 0; from < objects.length; from += 32)
  await Promise.all(
    [0, 4, 8, 12, 16, 20, 24, 28].map((at) => server.apply(...objects.slice(from + at, from + at + 4))),
  );
const env = { KUBECONFIG: server.kubeconfig };
const KINDS =
  'pods,deploy,sts,ds,rs,jobs,cronjobs,sa,roles,rolebindings,clusterroles,clusterrolebindings,netpol';
const own = await cost([NODE, BIN, 'inspect', '--with', narrowed], env);
const kubectl = await cost(['env', '-u', 'GOGC', 'kubectl', 'get', KINDS, '-A', '-o', 'json'], env);
show(
  '3,000 workloads: CPU of --with, and of kubectl for the same objects',
  `${own.seconds.toFixed(2)} s, ${kubectl.seconds.toFixed(2)} s`,
);
budget('--with against kubectl', own.seconds / kubectl.seconds, 'times', 1);
budget("--with's peak memory", own.mebibytes, 'MiB', 300);
