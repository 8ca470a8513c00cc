/** How many passes a slow-changing answer is reused for. */
const PASSES_PER_CHORE = 10;

/** Keeps slow-changing answers between passes, and renews at most one of them in a pass. */
export class Chores {
  readonly #done = new Map<string, { pass: number; result: unknown }>();
  #pass = 0;
  #renewed = false;

  beginPass(): void {
    this.#pass++;
    this.#renewed = false;
  }

  forget(name: string): void {
    this.#done.delete(name);
  }

  /** Gives the last result while it is recent and `stillHolds`; otherwise runs the chore. */
  async occasionally<Result>(
    name: string,
    run: () => Promise<Result>,
    stillHolds: (last: Result) => boolean | Promise<boolean> = () => true,
  ): Promise<Result> {
    const last = this.#done.get(name);
    const due = !last || (!this.#renewed && this.#pass - last.pass >= PASSES_PER_CHORE);
    if (last && !due && (await stillHolds(last.result as Result))) return last.result as Result;
    this.#renewed = true;
    const result = await run();
    this.#done.set(name, { pass: this.#pass, result });
    return result;
  }
}
