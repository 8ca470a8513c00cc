import { certificates } from './certificates.ts';
import { configuration } from './configuration.ts';
import { connection } from './connection.ts';
import type { ErrorPattern } from './pattern.ts';
import { quoting } from './quoting.ts';
import { refusals, statuses, verdicts } from './replies.ts';
import { symptoms } from './symptoms.ts';

/**
 * The first wording that an error matches explains it, so the more telling come first. Patterns see text
 * whose escapes are undone and whose white space is single spaces. Every repeat has a bound, which keeps
 * matching linear.
 */
export const ERROR_PATTERNS: ErrorPattern[] = [
  ...quoting,
  ...refusals,
  ...configuration,
  ...verdicts,
  ...certificates,
  ...connection,
  ...statuses,
  ...symptoms,
];
