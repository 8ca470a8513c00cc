import type { Fault } from '../diagnosis/fault.ts';
import type { Passed } from '../diagnosis/outcome.ts';
import type { CheckResult } from '../diagnosis/schema.ts';
import type { Attempt } from '../kube/net/attempt.ts';
import type { Seen } from './seen.ts';
import type { RunSettings } from './settings.ts';

export type Observed = Readonly<Partial<Seen>>;
export type With<Needs extends keyof Seen> = Observed & Pick<Seen, Needs>;

/** What stays the same throughout one run of the checks. */
export interface Run {
  readonly settings: RunSettings;
  readonly attempt: Attempt;
  readonly history: History;
  /** A person is waiting for this pass, so what they may just have mended is not taken from memory. */
  readonly watched?: boolean;
  /** Told the name of each check as it begins. */
  readonly onCheck?: (name: string) => void;
}

/** What a check leaves behind: `value` for the later checks, and `memory` for itself in the next pass. */
interface Left<Gives extends keyof Seen, Memory> {
  value?: Partial<Pick<Seen, Gives>> | true;
  memory?: Memory;
}

/** A fault, with what was seen in finding it. */
type Failure<Gives extends keyof Seen, Memory> = { fault: Fault } & Left<Gives, Memory>;

/** A check gives nothing where it has nothing to say. */
export type Answer<Gives extends keyof Seen = never, Memory = never> =
  (Omit<Passed, 'value'> & Left<Gives, Memory>) | Failure<Gives, Memory> | Fault | undefined;

export type AnyAnswer = Answer<keyof Seen, unknown>;

export interface Check<
  Name extends string = string,
  Under extends string = string,
  Needs extends keyof Seen = keyof Seen,
  Gives extends keyof Seen = keyof Seen,
  Memory = unknown,
> {
  name: Name;
  /** A check that can only warn has no row of its own. Its warnings mark the row of this name. */
  under?: Under;
  /** Whether its duration goes into the metrics' histogram. */
  timed?: boolean;
  applies?(settings: RunSettings): boolean;
  /** It is skipped unless the earlier checks saw all of these. */
  needs: Needs[];
  gives?: Gives[];
  /** A slow check runs about once in this many passes, and its last answer stands in between. */
  every?: number;
  /** Whether a slow check's last answer must not stand, though its turn has not come. */
  outdated?(seen: Observed, pass: Run): boolean;
  run(seen: With<Needs>, pass: Run, memory?: Memory): Awaitable<Answer<NoInfer<Gives>, NoInfer<Memory>>>;
}

type Awaitable<Value> = Value | Promise<Value>;

/** Lets the compiler see what a check needs, gives and remembers. */
export function defineCheck<
  Name extends string,
  Under extends string = never,
  Needs extends keyof Seen = never,
  Gives extends keyof Seen = never,
  Memory = never,
>(check: Check<Name, Under, Needs, Gives, Memory>): NoInfer<Check<Name, Under, Needs, Gives, Memory>> {
  return check;
}

/** For each check, the compiler's complaint if the ones before it lack what it needs, or the row that it is under. */
type Ordered<List, Given = never, Rows = never> = List extends [
  Check<infer Name, infer Under, infer Needs, infer Gives>,
  ...infer Rest,
]
  ? [
      Unmet<`a check that gives ${Exclude<Needs, Given>}` | `a row named ${Exclude<Under, Rows>}`>,
      ...Ordered<Rest, Given | Gives, [Under] extends [never] ? Rows | Name : Rows>,
    ]
  : [];
type Unmet<What extends string> = [What] extends [never] ? unknown : { mustComeAfter: What };

/** A check that is listed too early would silently never run, so such a list does not compile. */
export function inOrder<List extends Check[]>(checks: [...List] & NoInfer<Ordered<List>>): Check[] {
  return checks;
}

export interface Result {
  readonly rows: readonly CheckResult[];
  readonly seen: Observed;
  /** The first fault, and the name of the check that found it. */
  readonly cause: Fault | undefined;
  readonly failed: string | undefined;
  readonly warnings: readonly Fault[];
  /** The answers of the slow checks that ran. */
  readonly renewed: Readonly<Record<string, AnyAnswer>>;
  readonly memories: Memories;
}

/** Sharpens the cause of a failed pass, often with a second look. It gives nothing where it can add nothing. */
export type Refiner<Memory = never> = (
  cause: Fault,
  result: Pick<Result, 'seen' | 'failed'>,
  pass: Run,
  memory?: Memory,
) => Awaitable<Fault | Failure<keyof Seen, Memory> | undefined>;

/** Any refiner, whatever it remembers. */
export type AnyRefiner = (...given: Parameters<Refiner>) => ReturnType<Refiner<unknown>>;

/** What each check and refiner last kept for itself. */
type Memories = ReadonlyMap<Check | AnyRefiner, unknown>;

/** What the earlier passes left for this one. */
export interface History {
  /** How many there were, which is also the number of this one. */
  readonly passes: number;
  /** Each slow check's last answer. */
  readonly answers: Readonly<Record<string, { pass: number; answer: AnyAnswer }>>;
  readonly memories: Memories;
  /** The last of each thing that any pass saw. */
  readonly seen: Observed;
  /** The cause of the last pass. */
  readonly cause?: Fault;
  readonly lastGood?: { pass: number; at: number; seen: Observed };
  /** The cause of each recent pass, oldest first, or nothing for a good one. */
  readonly recent: readonly (Fault['code'] | undefined)[];
}
