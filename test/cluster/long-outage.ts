// Takes 13 minutes, so it runs only when named: npm run test:cluster -- test/cluster/long-outage.ts
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { whileFrozen } from '../support/apiserver.ts';
import { component, namespace, PRIVILEGED, whileServiceBlocked } from '../support/cluster.ts';
import { fragileJob, heldPod, startOf } from '../support/outage.ts';

const OUTAGE_SECONDS = 720;
// The init containers of the pods made at 44 to 50 s and at 656 to 660 s exit just as the outage ends.
const EARLY = [0, 15, 30, 44, 47, 50, 80];
const LATE = [560, 620, 656, 660, 700];

const space = await namespace('long-outage', PRIVILEGED);

test('every workload starts within 15 s of the end of a 12-minute outage', async (context) => {
  const began = Date.now();
  const at = (second) => sleep(Math.max(0, began + second * 1000 - Date.now()));
  const names = ['job-never', 'job-on-failure', 'host-ipc', 'small'];
  const createAt = async (seconds) => {
    for (const second of seconds) {
      await at(second);
      names.push(`at-${second}s`);
      await space.apply(heldPod(names.at(-1)));
    }
  };
  await whileServiceBlocked(async () => {
    await space.apply(fragileJob('job-never', 'Never'));
    await space.apply(fragileJob('job-on-failure', 'OnFailure'));
    await space.apply(heldPod('host-ipc', {}, { hostIPC: true }));
    await space.apply(heldPod('small', { resources: { limits: { cpu: '100m', memory: '64Mi' } } }));
    await createAt(EARLY);
    // For seven minutes, the kubelet cannot reach the apiserver either.
    await whileFrozen(component('kube-apiserver'), () => at(500));
    await createAt(LATE);
    await at(OUTAGE_SECONDS);
  });
  const recovered = Date.now();
  await sleep(20_000);
  const delays = [];
  for (const name of names) {
    const { seconds, restarts } = await startOf(space, name, recovered);
    context.diagnostic(`${name}: started after ${seconds.toFixed(1)} s, with ${restarts} restarts`);
    delays.push(seconds);
  }
  assert.deepEqual(
    delays.filter((seconds) => seconds < -1 || seconds > 15),
    [],
  );
  await space.kubectl(['wait', '--for=condition=Complete', 'job', '--all']);
});
