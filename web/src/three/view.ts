// One scene as a program draws it again and again, and the culling of each such pass.
import type * as THREE from "three";
import type { Camera } from "../culler.js";
import { Backoff } from "./backoff.js";
import type { CameraReader } from "./camera.js";
import type { Compactor } from "./instances.js";
import { drawSomeOfBatch } from "./instances.js";
import type { DrawList, Item, Saving } from "./items.js";
import type { Callback } from "./materials.js";
import { areAlike, traitsOf } from "./materials.js";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";
import { Effect } from "./obstacles.js";
import type { Batch, Part } from "./part.js";
import { areEqual } from "./part.js";
import { areShadersPatched } from "./shader-patches.js";
import type { ShapeCache } from "./shapes.js";

import { Tracker } from "./tracker.js";

// What the backoff takes a draw call and a triangle to cost, in the page, the browser and the GPU.
const MIN_DRAW_MS = 0.004;
const MAX_DRAW_MS = 0.04;
const TRIANGLE_MS = 1e-6;
// After a callback has changed the scene in mid-pass, nothing is culled for this many passes.
const WARY_PASSES = 600;
const NO_SAVING: Saving = { draws: 0, triangles: 0 };

/** What all the views of one renderer share. */
export interface Context {
  renderer: THREE.WebGLRenderer;
  cameras: CameraReader;
  compactor: Compactor;
  shapes: ShapeCache;
  trusted: WeakSet<THREE.Material>;
  /** The colour, depth and stencil states that the program has locked. */
  locked: Set<object>;
  mayPause: boolean;
}

export class View {
  readonly backoff: Backoff;
  tracker: Tracker;
  /** Of the last pass that was culled. */
  camera: Camera | undefined;
  /** What limited the last pass as a whole. */
  obstacle: Obstacle | undefined;

  readonly #context: Context;
  readonly #seenCallbacks = new WeakSet<Callback>();
  #waryUntil = 0;
  #layers = 0;
  #isWatching = false;
  #previousStart = 0;
  #plannedAt = 0;
  #cost = 0;
  #saving = NO_SAVING;

  constructor(context: Context) {
    this.#context = context;
    this.backoff = new Backoff(context.mayPause);
    this.tracker = new Tracker(context.shapes, context.trusted);
  }

  /** Decides what a pass leaves out. Returns false if `draw` need not be called. */
  plan(list: DrawList, camera: THREE.Camera, override: THREE.Material | null): boolean {
    [this.#cost, this.#saving, this.#isWatching] = [0, NO_SAVING, false];
    if (this.backoff.isPaused) return false;
    const start = performance.now();
    const { shapes } = this.#context;
    shapes.startPass(start);
    try {
      this.#cull(list, camera, override);
    } catch (error) {
      // Most likely memory has run out. The program goes on as it would without culling.
      this.obstacle = { effect: Effect.NO_CULLING, cause: `an error (${error})`, remedy: "" };
      this.camera = undefined;
      this.tracker.dispose();
      this.tracker = new Tracker(shapes, this.#context.trusted);
    }
    this.#plannedAt = performance.now();
    // Reading geometry has a budget of its own. Until that is done, a pass says nothing of later ones.
    const { spent, isBehind } = shapes.budget;
    this.#cost = isBehind ? 0 : Math.max(0, this.#plannedAt - start - spent);
    // With callbacks about, the plan may yet have to be given up, so the list stays whole.
    return this.#isWatching || (this.#saving !== NO_SAVING && this.#thin(list));
  }

  /** Calls `draw` once or not at all. */
  draw(item: Item, camera: THREE.Camera, draw: () => void): void {
    const { object, group, material } = item;
    const part = this.tracker.find(object, group);
    if (part && this.#isWatching && !this.#isAsPlanned(part, item, camera)) this.disturb();
    if (!part?.culled || part.material !== material) draw();
    else if (part.isCulled) return;
    else if ((object as Batch).isBatchedMesh)
      drawSomeOfBatch(object as Batch, part, this.tracker.kept, draw);
    else this.#context.compactor.draw(object as THREE.InstancedMesh, part, this.tracker.kept, draw);
  }

  /** The program has changed something in mid-pass, so the rest of the pass is drawn in full. */
  disturb(): void {
    this.#waryUntil = this.backoff.passes + WARY_PASSES;
    this.#isWatching = false;
    this.#drawAll(obstacles.CALLBACK_CHANGES);
  }

  finish(start: number): void {
    const end = performance.now();
    const { draws, triangles } = this.#saving;
    // The browser's GPU process repeats about as much work as the page does.
    const perDraw = (2 * (end - this.#plannedAt)) / Math.max(1, this.tracker.parts.length - draws);
    const wasPaused = this.backoff.isPaused;
    this.backoff.record({
      interval: start - (this.#previousStart || start),
      duration: end - start,
      cost: this.#cost,
      saving:
        draws * Math.min(Math.max(perDraw, MIN_DRAW_MS), MAX_DRAW_MS) + triangles * TRIANGLE_MS,
    });
    this.#previousStart = start;
    if (this.backoff.isPaused && !wasPaused) this.tracker.trim();
  }

  #cull(list: DrawList, camera: THREE.Camera, override: THREE.Material | null): void {
    const { cameras, compactor } = this.#context;
    const hasTransmission = list.transmissive.length > 0;
    const isArray = (camera as THREE.ArrayCamera).isArrayCamera;
    this.camera = undefined;
    this.obstacle = isArray
      ? obstacles.MANY_CAMERAS
      : areShadersPatched()
        ? obstacles.PATCHED_SHADERS
        : undefined;
    if (this.obstacle) return;

    // three.js puts a mesh for the background first, which has no parent and writes no depth.
    const [first] = list.opaque;
    const opaque =
      first && !first.object.parent && !first.material.depthTest
        ? list.opaque.slice(1)
        : list.opaque;
    const items = opaque.concat(list.transmissive, list.transparent);
    this.tracker.update(items, opaque.length, override);
    if (!this.tracker.parts.some((part) => part.placed)) return;

    const read = cameras.read(camera, hasTransmission);
    const obstacle = this.#findOcclusionObstacle(hasTransmission);
    try {
      if (read) this.#saving = this.tracker.cull(items, read, !obstacle, compactor);
      this.camera = read;
      this.#layers = camera.layers.mask;
    } catch {
      // The culler has refused the camera.
    }
    this.obstacle = this.camera ? obstacle : obstacles.ODD_CAMERA;
    if (this.camera && this.tracker.callbacks.length) this.#watchCallbacks();
  }

  /** Takes the culled items out of the list. Returns whether any that is left is culled in part. */
  #thin(list: DrawList): boolean {
    const { parts } = this.tracker;
    const lists = [list.opaque, list.transmissive, list.transparent];
    // This starts at -1 if the list has a background, which has no part.
    let at = parts.length - lists.reduce((sum, items) => sum + items.length, 0);
    let isAnyPartial = false;
    for (const items of lists) {
      let length = 0;
      for (const item of items) {
        const part = parts[at++];
        if (part?.isCulled) continue;
        isAnyPartial ||= part?.culled > 0;
        items[length++] = item;
      }
      items.length = length;
    }
    return isAnyPartial;
  }

  #findOcclusionObstacle(hasTransmission: boolean): Obstacle | undefined {
    const { renderer, cameras, locked } = this.#context;
    if (!cameras.hasDepthBuffer) return obstacles.NO_DEPTH_BUFFER;
    if (locked.size) return obstacles.LOCKED_STATE;
    if (renderer.clippingPlanes.length) return obstacles.GLOBAL_CLIPPING;
    const isScaled = hasTransmission && (renderer.transmissionResolutionScale ?? 1) !== 1;
    return isScaled ? obstacles.SCALED_TRANSMISSION : undefined;
  }

  /** A callback may do anything, so each is watched for a pass before anything is left out. */
  #watchCallbacks(): void {
    const unseen = this.tracker.callbacks.filter((each) => !this.#seenCallbacks.has(each));
    for (const each of unseen) this.#seenCallbacks.add(each);
    this.#isWatching = true;
    if (this.backoff.passes < this.#waryUntil) this.#drawAll(obstacles.CALLBACK_CHANGES);
    else if (unseen.length) this.#drawAll(obstacles.NEW_CALLBACK);
  }

  #drawAll(obstacle: Obstacle): void {
    this.obstacle = obstacle;
    this.#saving = NO_SAVING;
    for (const part of this.tracker.parts) part.culled = 0;
  }

  #isAsPlanned(part: Part, item: Item, camera: THREE.Camera): boolean {
    const { object, material } = item;
    const { view, projection } = this.camera as Camera;
    return (
      part.isInPlace(object) &&
      this.tracker.hasSameRange(part, item) &&
      camera.layers.mask === this.#layers &&
      areEqual(view, camera.matrixWorldInverse.elements) &&
      areEqual(projection, camera.projectionMatrix.elements) &&
      !!part.traits &&
      areAlike(part.traits, traitsOf(material, this.#context.trusted.has(material)))
    );
  }
}
