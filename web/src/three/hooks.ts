// Wraps the few methods of a WebGLRenderer through which the adapter sees a pass and thins it.
//
// render() gets a list of draw calls, fills and sorts it, draws the shadow maps, and then draws each
// item with renderBufferDirect(). The adapter plans after the shadow maps, and takes what is culled out of the list.
// It steps into renderBufferDirect() only to draw some of an object's instances, or to watch callbacks.
import type * as THREE from "three";
import { CameraReader } from "./camera.js";
import { Compactor } from "./instances.js";
import type { DrawList } from "./items.js";
import { ShapeCache } from "./shapes.js";
import type { Context } from "./view.js";
import { View } from "./view.js";

// Views that have not been drawn for this many calls of render() are dropped.
const KEPT_RENDERS = 2000;
const MAX_VIEWS = 64;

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

/** A mirror renders its scene within a pass of that scene, so each depth has a view of its own. */
export interface ViewEntry {
  view: View;
  scene: WeakRef<THREE.Object3D>;
  override: WeakRef<THREE.Material> | undefined;
  depth: number;
  lastRender: number;
}

export class Hooks {
  readonly context: Context;
  entries: ViewEntry[] = [];
  isEnabled = true;
  readonly #passes: Pass[] = [];
  readonly #undo: (() => void)[] = [];
  #renders = 0;
  #lists: unknown;

  constructor(
    renderer: THREE.WebGLRenderer,
    mayPause: boolean,
    readonly afterPass: (view: View) => void,
  ) {
    const shared = { renderer, mayPause, shapes: new ShapeCache(), trusted: new WeakSet() };
    this.context = { ...shared, ...this.#hookContext(renderer) };
    this.#wrap(
      renderer,
      "render",
      (render) => (scene, camera) => this.#render(scene, () => render(scene, camera)),
    );
    this.#wrap(
      renderer,
      "renderBufferDirect",
      (draw) => (camera, scene, geometry, material, object, group) => {
        const pass = this.#passes.at(-1);
        // Shadow maps are drawn with no scene.
        if (!pass?.isThinned || camera !== pass.camera || scene !== pass.scene) {
          return draw(camera, scene, geometry, material, object, group);
        }
        pass.hasDrawn ||= renderer.getRenderTarget() === pass.target;
        pass.view?.draw({ object, geometry, material, group }, camera, () =>
          draw(camera, scene, geometry, material, object, group),
        );
      },
    );
    this.#wrap(renderer.getContext(), "clear", (clear) => (mask) => {
      for (const { view, hasDrawn, target } of this.#passes) {
        if (hasDrawn && target === renderer.getRenderTarget()) view?.disturb();
      }
      clear(mask);
    });
  }

  detach(): void {
    this.isEnabled = false;
    for (const undo of this.#undo.splice(0).reverse()) undo();
    for (const pass of this.#passes) pass.isThinned = false;
    for (const { view } of this.entries.splice(0)) view.tracker.dispose();
    this.context.compactor.dispose();
    this.context.shapes.close();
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
    this.#renders++;
    try {
      render();
    } finally {
      endTraversal(pass);
      this.#passes.pop();
    }
    pass.view?.finish(start);
    if (pass.view) this.afterPass(pass.view);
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
      pass.view = this.#viewOf(pass.scene, override ?? undefined);
      pass.isThinned = pass.view.plan(pass.list, camera, override);
    }
  }

  #viewOf(scene: THREE.Object3D, override: THREE.Material | undefined): View {
    const depth = this.#passes.length;
    let entry = this.entries.find(
      (each) =>
        each.depth === depth &&
        each.scene.deref() === scene &&
        (each.override?.deref() ?? each.override) === override,
    );
    if (!entry) {
      const view = new View(this.context);
      entry = {
        view,
        depth,
        scene: new WeakRef(scene),
        override: override && new WeakRef(override),
        lastRender: 0,
      };
      this.entries.push(entry);
    }
    entry.lastRender = this.#renders;
    if (depth === 1 && (this.entries.length > MAX_VIEWS || this.#renders % 64 === 0))
      this.#dropOldViews();
    return entry.view;
  }

  #dropOldViews(): void {
    const newest = this.entries.map((each) => each.lastRender).sort((a, b) => b - a);
    const limit = Math.max(this.#renders - KEPT_RENDERS, newest[MAX_VIEWS] ?? 0);
    this.entries = this.entries.filter(({ view, scene, lastRender }) => {
      const isKept = lastRender > limit && scene.deref();
      if (!isKept) view.tracker.dispose();
      return isKept;
    });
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
