import { defineCheck } from '../check.ts';
import type { Tries } from './run.ts';

/** Sends requests like the workload's, because a webhook, a quota or a full queue can stop what RBAC grants. */
export const tryRequests = defineCheck({
  name: 'try',
  applies: (settings) => settings.try === true,
  needs: ['session', 'identity'],
  run: async (seen, run, last?: Tries) => (await import('./run.ts')).tryRequests(seen, run, last),
});

/** Finds a load balancer that forgets idle connections. It keeps its own time, outside the run's. */
export const idle = defineCheck({
  name: 'idle',
  applies: ({ holdMs }) => holdMs !== undefined,
  needs: ['session', 'connection'],
  run: async (seen, run) => (await import('./run.ts')).checkIdle(seen, run),
});
