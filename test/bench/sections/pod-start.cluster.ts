// What the init container costs at every pod start, under a real kubelet.
import { setTimeout as sleep } from 'node:timers/promises';
import { BUSYBOX, inject, kubectl, pod } from '../../support/cluster.ts';
import { eventually } from '../../support/run.ts';
import { budget, show } from '../measure.ts';

const ROUNDS = 10;

const workload = (resources, initContainers) =>
  pod('timed', { command: ['echo', 'started'], resources }, { restartPolicy: 'Never', initContainers });
const sized = (cpu) => ({ requests: { cpu: '100m' }, limits: { cpu, memory: '256Mi' } });

const EMPTY = 'behind an empty init container';
const CHECKED = 'behind kubereach';
const PODS = {
  [EMPTY]: JSON.stringify(workload({}, [{ name: 'empty', image: BUSYBOX, command: ['true'] }])),
  [CHECKED]: await inject(workload({})),
  'behind kubereach, in a workload limited to 500m CPU': await inject(workload(sized('500m'))),
};

/** From the pod's creation to the workload's first line. The log's stamps are finer than the status's. */
async function secondsToStart(manifest) {
  await kubectl(['create', '-f', '-'], manifest);
  const created = Date.now();
  await kubectl(['wait', 'pod/timed', '--for=jsonpath={.status.phase}=Succeeded', '--timeout=120s']);
  const [stamp] = (await kubectl(['logs', 'timed', '-c', 'app', '--timestamps'])).split(' ');
  await kubectl(['delete', 'pod', 'timed']);
  return (Date.parse(stamp) - created) / 1000;
}

await eventually(() => kubectl(['get', 'serviceaccount/default', 'configmap/kube-root-ca.crt']));
// The first start reads the image from disk.
await secondsToStart(PODS[CHECKED]);

// The kubelet looks at its containers once a second, so starts fall on whole ticks. A median would hide how often one is missed.
const means = Object.fromEntries(Object.keys(PODS).map((title) => [title, 0]));
for (let round = 0; round < ROUNDS; round++) {
  for (const [title, manifest] of Object.entries(PODS)) {
    // Each round begins at another point of the tick.
    await sleep((1000 * round) / ROUNDS);
    means[title] += (await secondsToStart(manifest)) / ROUNDS;
  }
}
for (const [title, mean] of Object.entries(means))
  show(`the workload starts ${title}`, `${mean.toFixed(2)} s`);
budget('kubereach, against the empty init container', means[CHECKED] / means[EMPTY], 'times', 1.2, 1.05);
