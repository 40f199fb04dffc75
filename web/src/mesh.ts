import { Scratch } from "./call.js";
import type { Numbers } from "./checks.js";
import * as checks from "./checks.js";
import { core, Flag } from "./core.js";
import { Handle } from "./handle.js";

export interface MeshOptions {
  /**
   * True if both faces are drawn, and false if back faces are not. Left out, it is safe for either
   * renderer: only front faces occlude, and either face can be visible.
   */
  twoSided?: boolean | null;
  /** False for what can be seen through, even in part. It then does not occlude. */
  opaque?: boolean;
}

/** Triangles, prepared once and shared by any number of objects. It never changes. */
export class Mesh extends Handle {
  /** @internal */
  static readonly kind = "Mesh";

  /**
   * @param positions x, y and z for each vertex.
   * @param indices Three for each triangle. Front faces are counter-clockwise.
   */
  constructor(positions: Numbers, indices: Numbers, options: MeshOptions = {}) {
    const vertices = checks.countOf("positions", positions, 3);
    const triangles = checks.countOfWhole("indices", indices, 3);
    const { twoSided, opaque = true } = checks.options("options", options, "twoSided", "opaque");
    let flags = Flag.DOUBLE_VERTICES | (checks.boolean("opaque", opaque) ? 0 : Flag.TRANSPARENT);
    if (twoSided !== undefined && twoSided !== null) {
      flags |= checks.boolean("twoSided", twoSided) ? Flag.TWO_SIDED : Flag.ONE_SIDED;
    }
    const [address] = Scratch.with((s) => {
      const geometry = s.struct(
        s.doubles(positions),
        vertices,
        s.integers(indices),
        triangles,
        0,
        flags,
      );
      return s.result(1, (mesh) => core.viscull_mesh_create(geometry, mesh));
    });
    super(address, core.viscull_mesh_destroy);
  }
}
