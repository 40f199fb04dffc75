import assert from "node:assert/strict";
import { test } from "node:test";
import { Backoff } from "../../dist/three/backoff.js";

/** The share of 3,000 passes that are paused, for a program with these times in milliseconds. */
function pausedShare({ plain, culled, cost, saving, duration = 2 }, backoff = new Backoff(true)) {
  const before = backoff.pausedPasses;
  let interval = 0;
  for (let pass = 0; pass < 3000; pass++) {
    const { isPaused } = backoff;
    backoff.record({
      interval,
      duration,
      cost: isPaused ? 0 : cost,
      saving: isPaused ? 0 : saving,
    });
    interval = isPaused ? plain : culled;
  }
  return (backoff.pausedPasses - before) / 3000;
}

const LOSING = { plain: 16, culled: 16, cost: 1, saving: 0 };
const GAINING = { plain: 30, culled: 16, cost: 1, saving: 9 };

test("it pauses when nothing is hidden, even if the display hides the loss", () => {
  assert.ok(pausedShare(LOSING) > 0.95);
  assert.equal(pausedShare(LOSING, new Backoff(false)), 0);
});

test("it never pauses while culling pays, and resumes once it does", () => {
  assert.equal(pausedShare(GAINING), 0);
  const backoff = new Backoff(true);
  pausedShare(LOSING, backoff);
  assert.ok(pausedShare(GAINING, backoff) < 0.01);
});

test("it goes on when the GPU gains more than the estimate says", () => {
  assert.ok(pausedShare({ plain: 40, culled: 16, cost: 3, saving: 0.5 }) < 0.02);
  assert.ok(pausedShare({ plain: 13, culled: 16, cost: 3, saving: 0.5 }) > 0.9);
});

test("idle time excuses no loss, and a huge loss starts no endless pause", () => {
  assert.ok(pausedShare({ plain: 900, culled: 900, cost: 20, saving: 1, duration: 30 }) > 0.9);
  const backoff = new Backoff(true);
  pausedShare({ plain: 1, culled: 200, cost: 200, saving: 0 }, backoff);
  assert.ok(pausedShare({ ...GAINING, plain: 16 }, backoff) < 0.4);
});
