// The camera of one render(), as the GPU will see it.
import type * as THREE from "three";
import { Vector4 } from "three";
import type { Camera } from "../culler.js";

// The patterns of Vulkan and Direct3D for 1 to 16 samples, as x and y in sixteenths of a pixel.
const PATTERNS: Record<number, string> = {
  1: "88",
  2: "cc 44",
  4: "62 e6 2a ae",
  8: "95 7b d9 53 3d 17 bf f1",
  16: "99 75 5a c7 36 ad db b3 6e 81 42 2c 08 f4 ef 10",
};

/** WebGL does not say which way up a pattern is, so this has each one both ways. */
function positionsOf(counts: number[]): number[] {
  const positions = new Map<string, number[]>();
  for (const count of counts) {
    for (const sample of (PATTERNS[count] ?? PATTERNS[16]).split(" ")) {
      const [x, y] = Array.from(sample, (digit) => Number.parseInt(digit, 16) / 16);
      for (const position of [
        [x, y],
        [x, 1 - y],
      ])
        positions.set(String(position), position);
    }
  }
  return [...positions.values()].flat();
}

export class CameraReader {
  readonly #renderer: THREE.WebGLRenderer;
  readonly #viewport = new Vector4();
  readonly #positions = new Map<string, number[]>();
  // Asked for once, since each question waits for the GPU.
  readonly #canvasSamples: number;
  readonly #sampleCounts: number[];
  readonly #canvasHasDepth: boolean;

  constructor(renderer: THREE.WebGLRenderer) {
    const gl = renderer.getContext() as WebGL2RenderingContext;
    this.#renderer = renderer;
    const bound = gl.getParameter(gl.DRAW_FRAMEBUFFER_BINDING);
    gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, null);
    this.#canvasSamples = gl.getParameter(gl.SAMPLES);
    gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, bound);
    this.#sampleCounts = Array.from(
      gl.getInternalformatParameter(gl.RENDERBUFFER, gl.RGBA8, gl.SAMPLES) ?? [],
    );
    this.#canvasHasDepth = !!gl.getContextAttributes()?.depth;
  }

  get hasDepthBuffer(): boolean {
    return this.#renderer.getRenderTarget()?.depthBuffer ?? this.#canvasHasDepth;
  }

  /** Undefined if the camera is mirrored, which turns every face around on the GPU. */
  read(camera: THREE.Camera, hasTransmission: boolean): Camera | undefined {
    const isReversed = camera.reversedDepth === true;
    const determinant =
      camera.projectionMatrix.determinant() * camera.matrixWorldInverse.determinant();
    if (!(isReversed ? determinant > 0 : determinant < 0)) return undefined;
    const viewport = this.#renderer.getCurrentViewport(this.#viewport);
    // It has no width until the program sets a size, which a canvas of the right size does not need.
    if (!viewport.z && !this.#renderer.getRenderTarget()) this.#renderer.getViewport(viewport);
    const { z: width, w: height } = viewport;
    return {
      view: camera.matrixWorldInverse.elements.slice(),
      projection: camera.projectionMatrix.elements.slice(),
      width: Math.floor(width),
      height: Math.floor(height),
      depthRange: isReversed ? [1, 0] : [-1, 1],
      samples: this.#samples(hasTransmission),
    };
  }

  #samples(hasTransmission: boolean): number[] {
    const target = this.#renderer.getRenderTarget();
    const counts = [target ? this.#granted(target.samples) : this.#canvasSamples || 1];
    // What shows through a transmissive object is drawn a second time, with samples of its own.
    if (hasTransmission) counts.push(this.#granted(Math.max(4, this.#canvasSamples)));
    const key = String(counts);
    const positions = this.#positions.get(key) ?? positionsOf(counts);
    this.#positions.set(key, positions);
    return positions;
  }

  /** A GPU rounds a number of samples up to one that it has. They are listed most first. */
  #granted(samples: number): number {
    if (samples <= 0) return 1;
    return (
      this.#sampleCounts.filter((count) => count >= samples).at(-1) ?? this.#sampleCounts[0] ?? 1
    );
  }
}
