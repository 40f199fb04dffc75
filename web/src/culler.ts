import { check, view as memoryView, Scratch } from "./call.js";
import type { Numbers } from "./checks.js";
import * as checks from "./checks.js";
import { core, Flag } from "./core.js";
import { Handle } from "./handle.js";
import { Scene } from "./scene.js";

/** A renderer's camera. Its matrices are column-major, as three.js's `elements` are. */
export interface Camera {
  /** From the world to the camera, which looks along its -z. */
  view: Numbers;
  /** It may be parallel, off-centre, oblique or without a far plane. */
  projection: Numbers;
  /** The size at which you draw, in device pixels. */
  width: number;
  height: number;
  /** Clip space's near and far depths: by default WebGL's [-1, 1]; [0, 1] for WebGPU; [1, 0] if reversed. */
  depthRange?: Numbers;
  /**
   * For multisampling: 1, 2, 4, 8 or 16 for the standard patterns of Vulkan and Direct3D, or else x
   * and y for each of up to 64 samples, from 0 to 1 within a pixel, from its top left.
   */
  samples?: number | Numbers;
  /** Only objects that share one of these bits are kept, or occlude. By default, all. */
  layers?: number;
}

export interface CullerOptions {
  /** False draws no occluders into a depth buffer. */
  occlusion?: boolean;
  /** False gives terrain no horizon table. */
  horizon?: boolean;
  /** After this long, a frame keeps what it has not yet tested. */
  budgetMs?: number;
}

/** Says which of a scene's objects a camera may see. It follows the scene's changes. */
export class Culler extends Handle {
  /** @internal */
  static readonly kind = "Culler";

  constructor(scene: Scene, options: CullerOptions = {}) {
    const address = Handle.addressOf("scene", scene, Scene);
    checks.options("options", options, "occlusion", "horizon", "budgetMs");
    const { occlusion = true, horizon = true, budgetMs = Infinity } = options;
    const flags =
      (checks.boolean("occlusion", occlusion) ? 0 : Flag.NO_OCCLUSION) |
      (checks.boolean("horizon", horizon) ? 0 : Flag.NO_HORIZON);
    // In C, a budget of 0 means none.
    const budget = checks.number("budgetMs", budgetMs) === 0 ? Number.MIN_VALUE : budgetMs;
    const [culler] = Scratch.with((s) =>
      s.result(1, (result) =>
        core.viscull_culler_create(address, s.struct(flags, 1, [budget]), result),
      ),
    );
    super(culler, core.viscull_culler_destroy);
  }

  /** The ids of every visible object, and of few others, in no set order. The array is yours. */
  cull(camera: Camera): Uint32Array {
    const culler = Handle.addressOf("the culler", this, Culler);
    checks.options(
      "camera",
      camera,
      "view",
      "projection",
      "width",
      "height",
      "depthRange",
      "samples",
      "layers",
    );
    const layers = checks.mask(camera.layers);
    return Scratch.with((s) => {
      const native = createCamera(s, camera);
      try {
        setSamples(s, native, camera);
        const [ids, count] = s.result(2, (result) =>
          core.viscull_cull(culler, native, layers, result, result + 4),
        );
        return memoryView(Uint32Array, ids, count).slice();
      } finally {
        core.viscull_camera_destroy(native);
      }
    });
  }
}

function createCamera(s: Scratch, camera: Camera): number {
  const { view, projection, depthRange = [-1, 1] } = camera;
  checks.countOf("view", view, 16, 1);
  checks.countOf("projection", projection, 16, 1);
  checks.countOf("depthRange", depthRange, 2, 1);
  const width = checks.whole("width", camera.width, 1, 65536);
  const height = checks.whole("height", camera.height, 1, 65536);
  return s.result(1, (result) =>
    core.viscull_camera_from_matrices(
      s.doubles(view),
      s.doubles(projection),
      width,
      height,
      depthRange[0],
      depthRange[1],
      result,
    ),
  )[0];
}

function setSamples(s: Scratch, native: number, { samples = 1 }: Camera): void {
  const isCount = typeof samples === "number";
  const count = isCount ? checks.whole("samples", samples) : checks.countOf("samples", samples, 2);
  check(core.viscull_camera_set_samples(native, isCount ? 0 : s.doubles(samples), count));
}
