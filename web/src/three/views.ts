// The views of one renderer: which one a pass belongs to, and when one is dropped.
import type * as THREE from "three";
import type { Context } from "./view.js";
import { View } from "./view.js";

// A view is dropped once this many passes have gone by without it. Scenes beyond the limit are drawn
// without culling, so that a program with very many does not make a view for each in every frame.
const KEPT_PASSES = 1000;
const MAX_VIEWS = 32;

interface Entry {
  view: View;
  scene: WeakRef<THREE.Object3D>;
  /** The id of the scene's overrideMaterial. */
  override: string | undefined;
  /** A mirror renders its scene within a pass of that scene, so each depth has a view of its own. */
  depth: number;
  lastPass: number;
}

export class Views {
  #entries: Entry[] = [];
  #passes = 0;

  constructor(readonly context: Context) {}

  /** Undefined if the pass is not to be culled. */
  of(scene: THREE.Object3D, material: THREE.Material | null, depth: number): View | undefined {
    this.#passes++;
    // Not within another pass, whose view may be the oldest.
    if (depth === 1)
      this.#drop((each) => this.#passes - each.lastPass > KEPT_PASSES || !each.scene.deref());
    const override = material?.uuid;
    let entry = this.#entries.find(
      (each) => each.depth === depth && each.override === override && each.scene.deref() === scene,
    );
    // Post-processing draws a lone mesh.
    const isLone =
      !scene.children.length && !("instanceMatrix" in scene || "instanceCount" in scene);
    if (!entry && !isLone && this.#entries.length < MAX_VIEWS) {
      entry = {
        view: new View(this.context),
        scene: new WeakRef(scene),
        override,
        depth,
        lastPass: 0,
      };
      this.#entries.push(entry);
    }
    if (entry) entry.lastPass = this.#passes;
    return entry?.view;
  }

  /** The main view comes first: not within another, with no overrideMaterial, and the busiest. */
  list(scenes?: THREE.Object3D[]): View[] {
    const size = (entry: Entry) => entry.view.tracker.parts.length;
    return this.#entries
      .filter(({ scene }) => scenes?.includes(scene.deref() as THREE.Object3D) ?? true)
      .sort(
        (a, b) =>
          a.depth - b.depth || Number(!!a.override) - Number(!!b.override) || size(b) - size(a),
      )
      .map(({ view }) => view);
  }

  dispose(): void {
    this.#drop(() => true);
  }

  #drop(isDropped: (entry: Entry) => boolean): void {
    const dropped = this.#entries.filter(isDropped);
    for (const { view } of dropped) view.tracker.dispose();
    if (dropped.length) this.#entries = this.#entries.filter((each) => !dropped.includes(each));
  }
}
