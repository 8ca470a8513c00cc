import assert from 'node:assert/strict';
import { VERSION } from '../../src/lib/version.ts';
import { pod } from './cluster.ts';

export const IMAGE = `kubereach:${VERSION}`;

const LOCKED_DOWN = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
};

/** A pod behind the shortest init container that the restricted level allows. Its workload prints one line. */
export function heldPod(name, initContainer = {}, spec = {}) {
  const command = ['sh', '-c', 'echo started; trap exit TERM; sleep inf & wait'];
  const wait = { name: 'kubereach-wait', image: IMAGE, args: ['wait'], securityContext: LOCKED_DOWN };
  return pod(name, { command }, { initContainers: [{ ...wait, ...initContainer }], ...spec });
}

/** A Job that is lost if its init container fails even once. */
export function fragileJob(name, restartPolicy) {
  const { spec } = heldPod(name, { args: ['wait', '--restart-policy', 'Never'] }, { restartPolicy });
  spec.containers[0].command = ['echo', 'started'];
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name },
    spec: { backoffLimit: 0, template: { spec } },
  };
}

/** How many seconds after `since` a pod's workload printed its line, and how often its init container was restarted. */
export async function startOf(space, prefix, since) {
  const { metadata, status } = await space.until(prefix, (found) => {
    const { running, terminated } = found.status.containerStatuses?.[0].state ?? {};
    return (running ?? terminated) && found;
  });
  const log = await space.kubectl(['logs', metadata.name, '-c', 'app', '--timestamps']);
  const [time] = /^\S+(?= started)/.exec(log) ?? assert.fail(log);
  return {
    seconds: (Date.parse(time) - since) / 1000,
    restarts: status.initContainerStatuses[0].restartCount,
  };
}
