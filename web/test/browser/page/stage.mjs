// Draws one scene with two renderers, of which one is attached. three.js alone is the ground truth.
import * as THREE from "three";
import { attach } from "viscull/three";

export const [WIDTH, HEIGHT] = [192, 128];

export function check(condition, message) {
  if (!condition) throw new Error(message);
}

export const equal = (found, expected) => check(found === expected, `${found} is not ${expected}`);
export const includes = (text, part) => check(text.includes(part), `"${part}" is not in: ${text}`);

export function mesh(geometry, options, x, y, z, Material = THREE.MeshBasicMaterial) {
  const made = new THREE.Mesh(geometry, new Material(options));
  made.position.set(x, y, z);
  return made;
}

export const cube = (x, y, z, options = {}) =>
  mesh(new THREE.BoxGeometry(), { color: "red", ...options }, x, y, z);

/** From the origin along -z: a wall at 5, which hides a crate at 10. The wall is drawn first. */
export class Stage {
  scene = new THREE.Scene();
  camera = new THREE.PerspectiveCamera(60, WIDTH / HEIGHT, 0.5, 100);
  wall = mesh(new THREE.PlaneGeometry(4, 4), { color: "gray" }, 0, 0, -5);
  crate = cube(0, 0, -10);
  render = (renderer) => renderer.render(this.scene, this.camera);

  async start({ backoff = false, ...options } = {}) {
    this.scene.add(this.wall, this.crate);
    this.renderers = [0, 1].map(() => {
      const canvas = Object.assign(document.createElement("canvas"), {
        width: WIDTH,
        height: HEIGHT,
      });
      return new THREE.WebGLRenderer({ canvas, ...options });
    });
    for (const each of this.renderers) {
      each.info.autoReset = false;
    }
    this.handle = await attach(this.renderers[1], { backoff });
    return this;
  }

  /** Requires the same picture in each frame. Returns what the last one saved. */
  draw(frames = 1) {
    let drawn;
    for (let frame = 0; frame < frames; frame++) {
      drawn = this.renderers.map((renderer) => {
        const gl = renderer.getContext();
        const pixels = new Uint8Array(4 * gl.drawingBufferWidth * gl.drawingBufferHeight);
        renderer.info.reset();
        this.render(renderer);
        gl.readPixels(
          0,
          0,
          gl.drawingBufferWidth,
          gl.drawingBufferHeight,
          gl.RGBA,
          gl.UNSIGNED_BYTE,
          pixels,
        );
        return { ...renderer.info.render, pixels: new Uint32Array(pixels.buffer) };
      });
      const differing = drawn[0].pixels.filter((pixel, at) => pixel !== drawn[1].pixels[at]).length;
      check(!differing, `${differing} pixels differ in frame ${frame}\n${this.handle.report()}`);
      check(!this.handle.report().includes("an error"), this.handle.report());
    }
    const [plain, culled] = drawn;
    const isRed = (pixel) => (pixel & 255) > ((pixel >> 8) & 255) + 8;
    return {
      calls: plain.calls - culled.calls,
      triangles: plain.triangles - culled.triangles,
      showsRed: plain.pixels.some(isRed),
    };
  }

  /** Requires the crate, and nothing else, to be left out. */
  expectCulled(frames = 1) {
    equal(this.draw(frames).calls, 1);
    equal(this.handle.why(this.crate).split(".")[0], "Culled: it is hidden behind other objects");
  }

  /** Requires something red to show, so that leaving it out would change the picture. */
  expectShown(frames = 2) {
    check(this.draw(frames).showsRed, "the case shows nothing red");
  }

  end() {
    this.handle.detach();
    for (const each of this.renderers) each.forceContextLoss();
  }
}
