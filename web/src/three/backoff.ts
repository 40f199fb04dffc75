// Pauses culling while it costs more than it saves. Times are in milliseconds.

// A loss is tolerated up to this long, or this share of the frame.
const MIN_LOSS = 0.1;
const MIN_LOSS_SHARE = 0.05;
// Decisions go by this many passes, so that one slow pass decides nothing.
const WINDOW = 3;
// Trying again may take this share of the program's time.
const RETRY_SHARE = 0.02;
const MIN_PAUSE = 30;
// Pauses double from MIN_PAUSE to LONG_PAUSE passes, and RETRY_SHARE may ask for up to MAX_PAUSE.
const LONG_PAUSE = 240;
const MAX_PAUSE = 1200;
// A longer interval may be a page that idles, and so excuses no greater loss.
const MAX_FRAME = 50;
// The first pause waits for this many passes, during which the browser also optimizes the code, or
// for losses of this long.
const FIRST_PASSES = 18;
const FIRST_LOSS = 100;
// Gains pay for later losses, of up to this many passes' cost. A glance at the sky starts no pause.
const CREDIT_PASSES = 30;
// How many passes culling goes on for, once a pause has proved slower.
const TRUSTED_PASSES = 600;

export interface Timing {
  /** Since the pass before. It shows the GPU's time too, but also any time that the page idles. */
  interval: number;
  /** Of the call to render(). */
  duration: number;
  /** The adapter's part of that. */
  cost: number;
  /** An estimate. */
  saving: number;
}

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1];

/** A pause starts on the estimate of what is saved, and ends early if frames turn out slower. */
export class Backoff {
  passes = 0;
  pausedPasses = 0;
  /** The adapter's time in a recent pass that was culled. */
  cost = 0;
  #recent: Timing[] = [];
  #pauseLeft = 0;
  #pausedAt = 0;
  #trustedUntil = 0;
  #nextPause = MIN_PAUSE;
  #lost = 0;
  #credit = 0;
  #saving = 0;
  #culledInterval = 0;

  constructor(readonly mayPause: boolean) {}

  get isPaused(): boolean {
    return this.#pauseLeft > 0;
  }

  record(timing: Timing): void {
    const wasPaused = this.isPaused;
    this.passes++;
    if (wasPaused) {
      this.pausedPasses++;
      this.#pauseLeft--;
    } else if (this.passes < WINDOW) {
      this.cost = timing.cost;
    }
    if (this.#recent.push(timing) === WINDOW) {
      const window = this.#recent.splice(0);
      wasPaused ? this.#reviewPause(window) : this.#review(window);
    }
    if (wasPaused && !this.isPaused) this.#recent = [];
  }

  #reviewPause(window: Timing[]): void {
    const fastest = Math.min(...window.map((each) => each.interval));
    if (fastest <= 1.25 * this.#culledInterval + MIN_LOSS) return;
    this.#pauseLeft = 0;
    // The GPU runs a few frames behind. Later than that, the estimate cannot be to blame.
    if (this.#saving && this.passes - this.#pausedAt <= 3 * WINDOW) {
      this.#trustedUntil = this.passes + TRUSTED_PASSES;
    }
  }

  #review(window: Timing[]): void {
    const typical = (name: keyof Timing) => median(window.map((each) => each[name]));
    const interval = typical("interval");
    this.cost = typical("cost");
    this.#saving = typical("saving");
    const loss = Math.min(...window.map(({ cost, saving }) => cost - saving));
    this.#credit = Math.max(Math.min(this.#credit - WINDOW * loss, CREDIT_PASSES * this.cost), 0);
    // On a slow GPU, a saving may be far above its estimate.
    const frame = this.#saving ? Math.min(interval, MAX_FRAME) : typical("duration");
    if (this.#credit || loss <= Math.max(MIN_LOSS, MIN_LOSS_SHARE * frame)) {
      this.#nextPause = MIN_PAUSE;
      return;
    }
    this.#lost += WINDOW * loss;
    const isDue = this.passes >= FIRST_PASSES || this.#lost >= FIRST_LOSS;
    if (!this.mayPause || !isDue || this.passes < this.#trustedUntil) return;
    const repaidIn = (WINDOW * loss) / (RETRY_SHARE * Math.max(interval - this.cost, MIN_LOSS));
    this.#pauseLeft = Math.max(this.#nextPause, Math.min(Math.floor(repaidIn), MAX_PAUSE));
    this.#nextPause = Math.min(2 * this.#nextPause, LONG_PAUSE);
    this.#culledInterval = interval;
    this.#pausedAt = this.passes;
  }
}
