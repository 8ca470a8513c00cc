// What a run of the checks costs the apiserver, with and without --try.
import { setTimeout as sleep } from 'node:timers/promises';
import { object } from '../../support/manifests.ts';
import { grant, LEASES } from '../../support/obstacles.ts';
import { cpuMs, show, timed } from '../measure.ts';
import { server } from '../setup.ts';

// A leader that may renew its lease and read its configuration.
const pod = await server.pod({ account: 'leader' });
await server.apply(
  ...grant('leader', [
    { ...LEASES, verbs: ['get', 'list', 'create', 'update'] },
    { apiGroups: [''], resources: ['configmaps'], verbs: ['list'] },
  ]),
  object('coordination.k8s.io/v1', 'Lease', 'leader'),
);

const requests = async () => {
  const counts = (await server.api('GET', '/metrics')).body.matchAll(/^authentication_attempts\S* (\S+)/gm);
  return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
};
const spent = async (work) => {
  const before = { requests: await requests(), cpu: cpuMs(server.process.pid) };
  const elapsed = await timed(work);
  return {
    cpu: cpuMs(server.process.pid) - before.cpu,
    requests: (await requests()) - before.requests,
    elapsed,
  };
};

const idle = await spent(() => sleep(10_000));
for (const [name, args] of [
  ['a run', []],
  ['a run with --try', ['--try']],
]) {
  await using sidecar = await pod.serve(['--interval', '5ms', ...args]);
  await sidecar.afterPasses(20, 'ok');
  let passes = 0;
  const loaded = await spent(async () => {
    const before = await sidecar.passes();
    await sleep(20_000);
    passes = (await sidecar.passes()) - before;
  });
  const perPass = (measure) => (loaded[measure] - (idle[measure] * loaded.elapsed) / idle.elapsed) / passes;
  show(`requests in ${name}`, perPass('requests').toFixed(2));
  show(`the apiserver's CPU for ${name}`, `${perPass('cpu').toFixed(2)} ms`);
  show(
    'projected to 5,000 pods at the default interval',
    `${((perPass('cpu') * 5000) / 30_000).toFixed(2)} cores`,
  );
}
