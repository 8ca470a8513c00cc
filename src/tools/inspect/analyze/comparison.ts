import type { Unread } from '../objects.ts';
import type { Subject } from '../observation.ts';
import type { Candidate } from './analyzer.ts';

/** A new pod of a workload on one side of a change, and what the analyzers found for it. */
export interface Side {
  subject: Subject;
  candidates: Candidate[];
  unread: Unread[];
}

/** What a change does to a workload. */
export interface Comparison {
  /** `cures` is the released name for a change that fixes every failure. */
  effect: 'breaks' | 'cures' | 'none';
  /** The findings that the change brings. Those that break the workload are failures. */
  added: Candidate[];
  /** The findings that it has with or without the change. */
  kept: Candidate[];
  /** What was not read on either side. What the change bears on is essential. */
  unread: Unread[];
}
