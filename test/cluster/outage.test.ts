import assert from 'node:assert/strict';
import { test } from 'node:test';
import { namespace, whileServiceBlocked } from '../support/cluster.ts';
import { fragileJob, heldPod, startOf } from '../support/outage.ts';
import { eventually } from '../support/run.ts';

const space = await namespace('outage');

test('pods and a Job sit out an outage that outlasts the first start, and one line releases a pod', async (context) => {
  await whileServiceBlocked(async () => {
    await space.apply(fragileJob('job', 'Never'));
    await space.apply(heldPod('first'));
    await space.apply(heldPod('released', { name: 'any-name', resources: { limits: { memory: '64Mi' } } }));

    const message = await space.until(
      'released',
      ({ status }) =>
        status.initContainerStatuses?.[0].state.running &&
        status.initContainerStatuses[0].lastState.terminated?.message,
    );
    assert.match(message, /connection-timeout/);
    await space.apply(heldPod('late'));
    // Only a run of over 10 minutes is restarted without back-off.
    await eventually(async () => {
      const [line] = (await space.kubectl(['logs', 'first', '-c', 'kubereach-wait'])).split('\n');
      return JSON.parse(line).timeoutMs > 600_000;
    });

    const [, release] = /kubectl (exec .* release)$/m.exec(message) ?? assert.fail(message);
    assert.match(await space.kubectl(release.split(' ')), /^Released/);
    await space.running('released');
    assert.equal(await space.kubectl(['exec', 'released', '-c', 'app', '--', 'ls', '-A', '/dev/shm']), '');
  });
  const recovered = Date.now();

  for (const [name, expectedRestarts] of Object.entries({ job: 0, first: 1, late: 0 })) {
    const { seconds, restarts } = await startOf(space, name, recovered);
    context.diagnostic(`${name}: started ${seconds.toFixed(1)} s after the outage`);
    assert.ok(seconds > -1, `${name} was not held`);
    assert.equal(restarts, expectedRestarts, name);
  }
  await space.kubectl(['wait', '--for=condition=Complete', 'job/job']);
});
