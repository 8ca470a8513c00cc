import type { Code } from '../../diagnosis/catalogue/catalogue.ts';
import type { Fault } from '../../diagnosis/fault.ts';
import { dial, type Route } from '../../kube/net/dial.ts';
import type { Run } from '../check.ts';

/** The failures to connect, which can hit one connection and spare the next. */
export const MAY_BE_CHANCE: Code[] = [
  'connection-refused',
  'connection-timeout',
  'network-unreachable',
  'tls-reset',
  'tls-timeout',
];

/** If half of all connections fail at random, these nine match about once in 500 times. A strict rotation never matches. */
const TRIALS = ['same', 'same', 'changed', 'changed', 'same', 'changed', 'changed', 'same', 'same'] as const;

/**
 * Repeats a connection that failed and a changed one that worked, since the change may have worked by luck.
 * Returns nothing if the change makes the difference every time, and otherwise a line of evidence.
 */
export async function runControl(
  suspected: Pick<Fault, 'code' | 'variant'>,
  routes: { same: Route; changed: Route },
  { attempt, history }: Run,
): Promise<string | undefined> {
  // If the last run confirmed the same cause, one connection is enough.
  const isConfirmed = history.cause?.code === suspected.code && history.cause.variant === suspected.variant;
  const trials = isConfirmed ? TRIALS.slice(0, 1) : TRIALS;
  const brief = attempt.briefly();
  const results = await Promise.all(trials.map((trial) => dial(routes[trial], brief)));
  const worked = results.map((result) => !('error' in result));
  const onlyChangedWorked = trials.every((trial, index) =>
    trial === 'changed' ? worked[index] : !worked[index],
  );
  if (onlyChangedWorked) return undefined;
  return `Of ${trials.length} more connections, ${worked.filter(Boolean).length} worked, with no pattern: the fault comes and goes.`;
}
