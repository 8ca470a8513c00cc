import { basename } from 'node:path';
import { listProcesses, type ProcessEntry, processLink } from '../kube/view/process-table.ts';

const PROGRAM = /^kubereach(\.cjs)?$/;

/** Finds the Node processes that run a command of kubereach. A wrapper such as tini has the same arguments. */
export function findRunning(command: 'wait' | 'serve'): ProcessEntry[] {
  const runsCommand = (argv: string[]): boolean =>
    argv.some((word, index) => PROGRAM.test(basename(word)) && argv[index + 1] === command);
  return listProcesses().filter(
    ({ argv }) => basename(argv[0] ?? '').startsWith('node') && runsCommand(argv),
  );
}

/** Whether a process shares a Linux namespace with this one. Undefined for another user's process. */
export function sharesNamespace({ pid }: ProcessEntry, kind: 'net' | 'mnt'): boolean | undefined {
  const namespace = processLink(pid, `ns/${kind}`);
  return namespace === undefined ? undefined : namespace === processLink('self', `ns/${kind}`);
}
