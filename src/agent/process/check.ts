import { defineCheck } from '../check.ts';

/** With --process, makes the later checks use that process's environment and files. */
export const workloadProcess = defineCheck({
  name: 'process',
  applies: ({ process }) => process !== undefined,
  needs: [],
  gives: ['view', 'possibleClients'],
  async run(seen, run) {
    const { checkProcess } = await import('./find-process.ts');
    return checkProcess(seen, run);
  },
});
