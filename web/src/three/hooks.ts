// Wraps the few methods of a WebGLRenderer through which the adapter sees a pass and thins it.
//
// render() gets a list of draw calls, fills and sorts it, draws the shadow maps, and then draws each
// item with renderBufferDirect(). The adapter plans after the shadow maps, and takes what is culled
// out of the list. It steps into the draw calls only to draw some of an object's instances, or to
// watch callbacks.
import type * as THREE from "three";
import { CameraReader } from "./camera.js";
import { Compactor } from "./instances.js";
import type { DrawList } from "./items.js";
import { ShapeCache } from "./shapes.js";
import type { Context, View } from "./view.js";
import { Views } from "./views.js";

export interface Listener {
  afterPass(view: View): void;
  onDispose(): void;
}

/** One call of render(). */
interface Pass {
  scene: THREE.Object3D;
  list?: DrawList;
  camera?: THREE.Camera;
  target?: THREE.RenderTarget | null;
  view?: View;
  isThinned?: boolean;
  hasDrawn?: boolean;
  afterTraversal?: () => void;
}

export class Hooks {
  readonly context: Context;
  readonly views: Views;
  isEnabled = true;
  readonly #passes: Pass[] = [];
  readonly #undo: (() => void)[] = [];
  #isInDrawCall = false;
  #lists: unknown;

  constructor(
    renderer: THREE.WebGLRenderer,
    mayPause: boolean,
    readonly listener: Listener,
  ) {
    const shared = { renderer, mayPause, shapes: new ShapeCache(), trusted: new WeakSet() };
    this.context = { ...shared, ...this.#hookContext(renderer) };
    this.#wrap(
      renderer,
      "render",
      (render) => (scene, camera) => this.#render(scene, () => render(scene, camera)),
    );
    this.views = new Views(this.context);
    this.#wrap(renderer, "dispose", (dispose) => () => {
      listener.onDispose();
      dispose();
    });
    this.#wrap(renderer, "renderBufferDirect", (original) => (...call) => {
      const pass = this.#passes.at(-1);
      if (!pass?.isThinned) return original(...call);
      const [camera, scene, geometry, material, object, group] = call;
      const draw = () => this.#asDrawCall(() => original(...call));
      // A callback may make draw calls of its own.
      if (camera !== pass.camera || scene !== pass.scene) return draw();
      pass.hasDrawn ||= renderer.getRenderTarget() === pass.target;
      pass.view?.draw({ object, geometry, material, group }, camera, draw);
    });
    this.#watchState(renderer);
  }

  detach(): void {
    this.isEnabled = false;
    for (const undo of this.#undo.splice(0).reverse()) undo();
    for (const pass of this.#passes) pass.isThinned = false;
    this.views.dispose();
    this.context.compactor.dispose();
    this.context.shapes.close();
  }

  /** Notices a callback that clears the target, or that turns off writes for the objects after it. */
  #watchState(renderer: THREE.WebGLRenderer): void {
    const gl = renderer.getContext();
    this.#wrap(gl, "clear", (clear) => (mask) => {
      for (const { view, hasDrawn, target } of this.#passes) {
        if (hasDrawn && target === renderer.getRenderTarget()) view?.disturb();
      }
      clear(mask);
    });
    for (const name of ["colorMask", "depthMask"] as const) {
      this.#wrap(gl, name, (setMask) => (...flags: boolean[]) => {
        const pass = this.#passes.at(-1);
        if (pass?.isThinned && !this.#isInDrawCall && !flags.every(Boolean)) pass.view?.disturb();
        (setMask as (...flags: boolean[]) => void)(...flags);
      });
    }
  }

  #asDrawCall(draw: () => void): void {
    this.#isInDrawCall = true;
    try {
      draw();
    } finally {
      this.#isInDrawCall = false;
    }
  }

  /** three.js makes these parts anew when a lost WebGL context is restored. */
  #hookContext(renderer: THREE.WebGLRenderer) {
    this.#lists = renderer.renderLists;
    this.#wrap(renderer.renderLists, "get", (get) => (scene, depth) => {
      const list = get(scene, depth);
      const pass = this.#passes.at(-1);
      if (pass?.scene === scene && !pass.list) {
        pass.list = list as unknown as DrawList;
        pass.afterTraversal = this.context.compactor.introduce(scene);
      }
      return list;
    });
    this.#wrap(renderer.shadowMap, "render", (render) => (lights, scene, camera) => {
      const pass = this.#passes.at(-1);
      if (pass) endTraversal(pass);
      render(lights, scene, camera);
      if (pass?.scene === scene) this.#plan(pass, camera);
    });
    const locked = new Set<object>();
    for (const buffer of Object.values(renderer.state.buffers)) {
      this.#wrap(buffer, "setLocked", (setLocked) => (isLocked) => {
        isLocked ? locked.add(buffer) : locked.delete(buffer);
        setLocked(isLocked);
      });
    }
    const gl = renderer.getContext() as WebGL2RenderingContext;
    return { locked, cameras: new CameraReader(renderer), compactor: new Compactor(gl) };
  }

  #render(scene: THREE.Object3D, render: () => void): void {
    // A pass within a culled pass must be known as such, even if culling was just switched off.
    if (!this.isEnabled && !this.#passes.length) {
      render();
      return;
    }
    const { renderer } = this.context;
    if (renderer.renderLists !== this.#lists)
      Object.assign(this.context, this.#hookContext(renderer));
    const start = performance.now();
    const pass: Pass = { scene };
    this.#passes.push(pass);

    try {
      render();
    } finally {
      endTraversal(pass);
      this.#passes.pop();
    }
    pass.view?.finish(start);
    if (pass.view) this.listener.afterPass(pass.view);
  }

  #plan(pass: Pass, camera: THREE.Camera): void {
    if (pass.view) {
      // A callback has drawn the scene again through a render() that was not wrapped.
      pass.view.disturb();
    } else if (pass.list && this.isEnabled) {
      const override = (pass.scene as THREE.Scene).isScene
        ? (pass.scene as THREE.Scene).overrideMaterial
        : null;
      pass.camera = camera;
      pass.target = this.context.renderer.getRenderTarget();
      pass.view = this.views.of(pass.scene, override, this.#passes.length);
      pass.isThinned = pass.view?.plan(pass.list, camera, override);
    }
  }

  #wrap<Owner extends object, Name extends keyof Owner>(
    owner: Owner,
    name: Name,
    make: (original: Owner[Name]) => Owner[Name],
  ): void {
    const own = Object.getOwnPropertyDescriptor(owner, name);
    const wrapper = make((owner[name] as () => void).bind(owner) as Owner[Name]);
    owner[name] = wrapper;
    this.#undo.push(() => {
      // If something else has wrapped it since, this wrapper stays, and only passes calls on.
      if (owner[name] !== wrapper) return;
      own ? Object.defineProperty(owner, name, own) : delete owner[name];
    });
  }
}

function endTraversal(pass: Pass): void {
  pass.afterTraversal?.();
  pass.afterTraversal = undefined;
}
