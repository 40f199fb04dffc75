import { check, Scratch } from "./call.js";
import type { Numbers } from "./checks.js";
import * as checks from "./checks.js";
import { core, Flag } from "./core.js";
import { Handle } from "./handle.js";
import { Mesh } from "./mesh.js";

/** One id, or an array of them. */
export type Ids = number | Numbers;

export interface AddOptions {
  /** False if the objects hide nothing, or a simpler mesh inside theirs that occludes in its place. */
  occluder?: boolean | Mesh;
  /** True keeps an object if any of its bounding box may be visible, whatever its triangles are. */
  testBounds?: boolean;
}

export interface TerrainOptions {
  /** The number of heights in a row. */
  columns: number;
  /** One length, or that from one column to the next and that from one row to the next. */
  cellSize: number | Numbers;
  /** Where a height of 0 in the first row and column lies. */
  origin?: Numbers;
  /** The axis of the heights, by default "y". Columns run along x, and rows along the third axis. */
  up?: "y" | "z";
  /** Cells along each side of a chunk, by default 32. */
  chunkSize?: number;
  /** How far the ground that you draw may lie below the heights. */
  maxError?: number;
}

const IDENTITY = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];

/**
 * Objects, each with an id. A new object gets the lowest id that is free. A call that throws changes
 * nothing. Matrices are column-major, 16 numbers each, and points are 3 numbers each.
 */
export class Scene extends Handle {
  /** @internal */
  static readonly kind = "Scene";

  constructor() {
    super(
      Scratch.with((s) => s.result(1, core.viscull_scene_create))[0],
      core.viscull_scene_destroy,
    );
  }

  /** Adds an object for each matrix, and returns their ids. */
  add(mesh: Mesh, matrices: Numbers = IDENTITY, options: AddOptions = {}): Uint32Array {
    const address = Handle.addressOf("mesh", mesh, Mesh);
    const count = checks.countOf("matrices", matrices, 16);
    const { occluder = true, testBounds = false } = checks.options(
      "options",
      options,
      "occluder",
      "testBounds",
    );
    const proxy = typeof occluder === "boolean" ? 0 : Handle.addressOf("occluder", occluder, Mesh);
    const flags =
      (occluder ? 0 : Flag.NOT_OCCLUDER) |
      (checks.boolean("testBounds", testBounds) ? Flag.TEST_BOUNDS : 0);
    return this.#add(count, (s, scene, ids) =>
      core.viscull_scene_add(scene, address, proxy, flags, s.doubles(matrices), count, ids),
    );
  }

  /** Adds objects that are known only by their least and greatest corners. They hide nothing. */
  addBoxes(lo: Numbers, hi: Numbers): Uint32Array {
    const count = checks.countOf("hi", hi, 3, checks.countOf("lo", lo, 3));
    return this.#add(count, (s, scene, ids) =>
      core.viscull_scene_add_boxes(scene, s.doubles(lo), s.doubles(hi), count, ids),
    );
  }

  /**
   * Adds a grid of heights, given row by row, as one object for each chunk. The ids are row by row
   * too. A cell's two triangles share the diagonal from its first row and column to its last. A NaN
   * makes a hole.
   */
  addTerrain(heights: Numbers, options: TerrainOptions): Uint32Array {
    checks.options(
      "options",
      options,
      "columns",
      "cellSize",
      "origin",
      "up",
      "chunkSize",
      "maxError",
    );
    const {
      columns,
      cellSize,
      origin = [0, 0, 0],
      up = "y",
      chunkSize = 32,
      maxError = 0,
    } = options;
    const rows = checks.countOf("heights", heights, checks.whole("columns", columns, 2));
    if (rows < 2) throw new RangeError(`heights must hold at least 2 rows, not ${rows}`);
    const cell = typeof cellSize === "number" ? [cellSize, cellSize] : cellSize;
    checks.countOf("cellSize", cell, 2, 1);
    checks.countOf("origin", origin, 3, 1);
    checks.whole("chunkSize", chunkSize, 1);
    checks.number("maxError", maxError);
    if (up !== "y" && up !== "z")
      throw new RangeError(`up must be "y" or "z", not ${checks.describe(up)}`);
    const flags = Flag.HOLES | (up === "z" ? Flag.Z_UP : 0);
    const count = Math.ceil((columns - 1) / chunkSize) * Math.ceil((rows - 1) / chunkSize);
    return this.#add(count, (s, scene, ids) => {
      const terrain = s.struct(
        s.doubles(heights),
        columns,
        rows,
        cell,
        chunkSize,
        origin,
        [maxError],
        flags,
      );
      return core.viscull_scene_add_terrain(scene, terrain, count, ids);
    });
  }

  /** Gives each object with a mesh its own new matrix. */
  move(ids: Ids, matrices: Numbers): void {
    this.#change(core.viscull_scene_move, ids, (s, count) => {
      checks.countOf("matrices", matrices, 16, count);
      return [s.doubles(matrices)];
    });
  }

  /** Gives each box its own new corners. */
  moveBoxes(ids: Ids, lo: Numbers, hi: Numbers): void {
    this.#change(core.viscull_scene_move_boxes, ids, (s, count) => {
      checks.countOf("hi", hi, 3, checks.countOf("lo", lo, 3, count));
      return [s.doubles(lo), s.doubles(hi)];
    });
  }

  /** An object that is not enabled is never kept, and hides nothing. */
  setEnabled(ids: Ids, enabled: boolean): void {
    this.#change(core.viscull_scene_set_enabled, ids, () => [+checks.boolean("enabled", enabled)]);
  }

  /** An object takes part in a query only if their `layers` share a bit. A new object's are 1. */
  setLayers(ids: Ids, layers: number): void {
    this.#change(core.viscull_scene_set_layers, ids, () => [
      checks.mask(checks.number("layers", layers)),
    ]);
  }

  remove(ids: Ids): void {
    this.#change(core.viscull_scene_remove, ids, () => []);
  }

  #add(count: number, add: (s: Scratch, scene: number, ids: number) => number): Uint32Array {
    const scene = Handle.addressOf("the scene", this, Scene);
    return Scratch.with((s) => s.result(count, (ids) => add(s, scene, ids)));
  }

  #change(
    change: (...args: number[]) => number,
    ids: Ids,
    rest: (s: Scratch, count: number) => number[],
  ): void {
    const scene = Handle.addressOf("the scene", this, Scene);
    const list = typeof ids === "number" ? [ids] : ids;
    const count = checks.countOfWhole("ids", list, 1);
    Scratch.with((s) => check(change(scene, s.integers(list), count, ...rest(s, count))));
  }
}
