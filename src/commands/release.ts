import { findRunning } from '../agent/find-running.ts';
import { RELEASE_SIGNAL } from '../agent/settings.ts';
import { UsageError } from '../lib/errors.ts';
import type { Command } from '../lib/options/command.ts';

const EXAMPLE = 'kubectl exec POD -c kubereach-wait -- kubereach release';

export const command: Command = {
  usage: '',
  about:
    'Lets a held pod start now, whatever the checks say. Run it in the init container that holds the pod.',
  options: {},
  examples: [EXAMPLE],
  async run({ operands }) {
    const waiting = findRunning('wait');
    if (waiting.length === 0 || operands.length > 0)
      throw new UsageError(
        `release takes no argument, and works only in a container where wait is running: ${EXAMPLE}`,
      );
    for (const { pid } of waiting) process.kill(pid, RELEASE_SIGNAL);
    process.stdout.write('Released. The workload starts now.\n');
    return 0;
  },
};
