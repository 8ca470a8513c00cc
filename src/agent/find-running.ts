import { basename } from 'node:path';
import { listProcesses, type ProcessEntry, processLink } from '../kube/view/process-table.ts';

/** Finds the processes in this container that run a command of kubereach. Under hostPID, other pods' are visible too. */
export function findRunning(command: 'wait' | 'serve'): ProcessEntry[] {
  const ownMounts = processLink('self', 'ns/mnt');
  return listProcesses().filter(({ pid, argv }) => {
    const script = argv.findIndex((word) => /^kubereach(\.cjs)?$/.test(basename(word)));
    // A wrapper such as tini has the same arguments.
    const isNode = basename(argv[0] ?? '').startsWith('node');
    return isNode && script > 0 && argv[script + 1] === command && processLink(pid, 'ns/mnt') === ownMounts;
  });
}
