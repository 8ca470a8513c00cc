import type { Code } from '../../diagnosis/catalogue/catalogue.ts';
import type { Fault } from '../../diagnosis/fault.ts';
import { dial, type Route } from '../../kube/net/dial.ts';
import type { Run } from '../check.ts';

/** The faults that can strike one connection and spare the next. */
export const MAY_BE_CHANCE: Code[] = ['connection-refused', 'connection-timeout', 'tls-reset', 'tls-timeout'];

/** With half of all connections failing, chance alone passes these nine about once in 500 times. Their order defeats a strict rotation too. */
const TRIALS = ['same', 'same', 'changed', 'changed', 'same', 'changed', 'changed', 'same', 'same'] as const;

/**
 * A connection that was changed in one way has worked where the first failed. That may be luck, so both are
 * repeated. Gives nothing if the change makes the difference every time, and otherwise says what happened.
 */
export async function runControl(
  suspected: Pick<Fault, 'code' | 'variant'>,
  routes: { same: Route; changed?: Route },
  { attempt, history }: Run,
): Promise<string | undefined> {
  // An outage that has passed this test is not put to all of it again.
  const known = history.cause?.code === suspected.code && history.cause.variant === suspected.variant;
  const trials = TRIALS.slice(0, known ? 1 : undefined).filter((trial) => routes[trial]);
  const brief = attempt.briefly();
  const worked = await Promise.all(
    trials.map(async (trial) => !('error' in (await dial(routes[trial] ?? routes.same, brief)))),
  );
  if (trials.every((trial, index) => worked[index] === (trial === 'changed'))) return undefined;
  return `Of ${trials.length} more connections, ${worked.filter(Boolean).length} worked, with no pattern: the fault comes and goes.`;
}
