import { basename } from 'node:path';
import { listProcesses, type ProcessEntry, processLink } from '../kube/view/process-table.ts';

/** Finds the processes in this container that run a command of kubereach. Under hostPID, other pods' are visible too. */
export function findRunning(command: 'wait' | 'serve'): ProcessEntry[] {
  const ownMounts = processLink('self', 'ns/mnt');
  return listProcesses().filter(({ pid, argv }) => {
    // As in `node /usr/bin/kubereach wait`. A wrapper such as tini has the same arguments, but is not node.
    const isNode = basename(argv[0] ?? '').startsWith('node');
    const scriptIndex = argv.findIndex((word) => /^kubereach(\.cjs)?$/.test(basename(word)));
    const runsCommand = isNode && scriptIndex > 0 && argv[scriptIndex + 1] === command;
    return runsCommand && processLink(pid, 'ns/mnt') === ownMounts;
  });
}
