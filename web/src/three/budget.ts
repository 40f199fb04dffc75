// Limits the time that goes to reading geometry. Times are in milliseconds.

// Geometry is read as soon as it is drawn, for as long as this allowance lasts. It grows back slowly,
// so that a program which makes new geometry for every frame loses little.
const ALLOWANCE = 250;
const ALLOWANCE_PER_PASS = 0.05;
// After that, geometry is read once it has lasted this long, and for this long in each pass.
const LASTING = 250;
const PER_PASS = 30;

export class ReadingBudget {
  /** In the pass under way. */
  spent = 0;
  /** Whether that pass has left lasting geometry unread. */
  isBehind = false;
  passStart = 0;
  #allowance = ALLOWANCE;

  startPass(now: number): void {
    this.passStart = now;
    this.spent = 0;
    this.isBehind = false;
    this.#allowance = Math.min(this.#allowance + ALLOWANCE_PER_PASS, ALLOWANCE);
  }

  /** Returns `read()`, or undefined if there is no time for geometry that was first drawn then. */
  spend<T>(firstDrawn: number, read: () => T): T | undefined {
    const isEarly = this.#allowance > 0;
    if (!isEarly) {
      if (this.passStart - firstDrawn < LASTING) return undefined;
      this.isBehind = this.spent >= PER_PASS;
      if (this.isBehind) return undefined;
    }
    const start = performance.now();
    const result = read();
    const elapsed = performance.now() - start;
    this.spent += elapsed;
    if (isEarly) this.#allowance -= elapsed;
    return result;
  }
}
