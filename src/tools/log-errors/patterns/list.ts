import { certificates } from './certificates.ts';
import { configuration } from './configuration.ts';
import { connection } from './connection.ts';
import type { ErrorPattern } from './pattern.ts';
import { quoting } from './quoting.ts';
import { refusals, rejections, statuses } from './replies.ts';
import { symptoms } from './symptoms.ts';

/**
 * The first pattern that an error matches explains it, so the more specific come first. Patterns see text
 * whose escapes are undone and whose white space is single spaces. Every repeat has a bound, which keeps
 * matching linear.
 */
export const ERROR_PATTERNS: ErrorPattern[] = [
  ...quoting,
  ...refusals,
  ...configuration,
  ...rejections,
  ...certificates,
  ...connection,
  ...statuses,
  ...symptoms,
];
