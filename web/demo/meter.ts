// The table of draw calls and frame times, and the graph under it.

const COLORS = { on: "#6fe3a1", off: "#ffab70" };
const REFRESH_MS = 300;
const BAR_WIDTH = 2;

export interface Frame {
  isCulled: boolean;
  calls: number;
  /** In milliseconds: since the frame before, and in render(). */
  interval: number;
  duration: number;
}

export class Meter {
  readonly #graph = document.getElementById("graph") as HTMLCanvasElement;
  readonly #history: Frame[] = [];
  #recent: Frame[] = [];

  /** `callsWithout` gives the draw calls that three.js alone would have made in this frame. */
  record(frame: Frame, callsWithout: () => number): void {
    if (this.#history.push(frame) > this.#graph.width / BAR_WIDTH) this.#history.shift();
    if (this.#recent[0]?.isCulled !== frame.isCulled) this.#recent = [];
    this.#recent.push(frame);
    const total = (name: "interval" | "duration") =>
      this.#recent.reduce((sum, each) => sum + each[name], 0);
    if (total("interval") < REFRESH_MS) return;

    const mean = (name: "interval" | "duration") =>
      `${(total(name) / this.#recent.length).toFixed(1)} ms`;
    show(
      frame.isCulled ? "on" : "off",
      true,
      frame.calls.toLocaleString("en-US"),
      mean("interval"),
      mean("duration"),
    );
    frame.isCulled ? show("off", false, callsWithout().toLocaleString("en-US")) : show("on", false);
    this.#recent = [];
    this.#drawGraph();
  }

  /** For a new scene, of which the old figures say nothing. */
  clear(): void {
    for (const row of ["on", "off"]) show(row, false, "–", "–", "–");
    this.#history.length = this.#recent.length = 0;
  }

  #drawGraph(): void {
    const { width, height } = this.#graph;
    const context = this.#graph.getContext("2d") as CanvasRenderingContext2D;
    const intervals = this.#history.map((each) => each.interval).sort((a, b) => a - b);
    // One long frame should not flatten the rest.
    const top = 1.2 * intervals[Math.floor(0.95 * intervals.length)];
    context.clearRect(0, 0, width, height);
    this.#history.forEach(({ isCulled, interval }, at) => {
      context.fillStyle = COLORS[isCulled ? "on" : "off"];
      context.fillRect(at * BAR_WIDTH, height, BAR_WIDTH, (-height * interval) / top);
    });
  }
}

function show(id: string, isCurrent: boolean, ...texts: string[]): void {
  const row = document.getElementById(id) as HTMLTableRowElement;
  row.classList.toggle("current", isCurrent);
  texts.forEach((text, at) => {
    row.cells[at + 1].textContent = text;
  });
}
