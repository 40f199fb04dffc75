// Gathers a pass's changes to the scene, so that each kind takes one call into WebAssembly.
import type { Mesh } from "../mesh.js";
import type { Scene } from "../scene.js";

class Matrices {
  #values = new Float64Array(16);
  #length = 0;

  push(matrix: ArrayLike<number>): void {
    if (this.#length === this.#values.length) {
      const old = this.#values;
      this.#values = new Float64Array(2 * old.length);
      this.#values.set(old);
    }
    for (let at = 0; at < 16; at++) this.#values[this.#length++] = matrix[at];
  }

  take(): Float64Array {
    const taken = this.#values.subarray(0, this.#length);
    this.#length = 0;
    return taken;
  }
}

export class Changes {
  readonly removed: number[] = [];
  readonly enabled: number[] = [];
  readonly disabled: number[] = [];
  readonly #moved: number[] = [];
  readonly #matrices = new Matrices();
  readonly #added = new Map<Mesh, { matrices: Matrices; lists: number[][]; slots: number[] }>();
  /** Above every id that has been given. */
  idLimit = 0;

  move(id: number, matrix: ArrayLike<number>): void {
    this.#moved.push(id);
    this.#matrices.push(matrix);
  }

  /** The new id will be written to `ids[slot]`. */
  add(mesh: Mesh, matrix: ArrayLike<number>, ids: number[], slot: number): void {
    const batch = this.#added.get(mesh) ?? { matrices: new Matrices(), lists: [], slots: [] };
    this.#added.set(mesh, batch);
    batch.matrices.push(matrix);
    batch.lists.push(ids);
    batch.slots.push(slot);
  }

  /** Returns how many objects were added or moved. */
  apply(scene: Scene): number {
    let count = this.#moved.length;
    if (this.enabled.length) scene.setEnabled(this.enabled.splice(0), true);
    if (this.disabled.length) scene.setEnabled(this.disabled.splice(0), false);
    if (this.#moved.length) scene.move(this.#moved.splice(0), this.#matrices.take());
    if (this.removed.length) scene.remove(this.removed.splice(0));
    for (const [mesh, { matrices, lists, slots }] of this.#added) {
      // A GPU snaps vertices, so it may give a triangle a pixel that it only just misses.
      scene.add(mesh, matrices.take(), { testBounds: true }).forEach((id, at) => {
        lists[at][slots[at]] = id;
        this.idLimit = Math.max(this.idLimit, id + 1);
      });
      count += slots.length;
    }
    this.#added.clear();
    return count;
  }
}
