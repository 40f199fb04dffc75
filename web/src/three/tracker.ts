// Keeps a viscull scene equal to what three.js is about to draw, and culls it.
//
// It reads three.js's sorted list of draw calls, not its scene graph. So visibility flags, layers,
// LOD and three.js's own frustum test have been applied, and only what is really drawn occludes.
import type * as THREE from "three";
import type { Camera } from "../culler.js";
import { Culler } from "../culler.js";
import { Scene } from "../scene.js";
import { Changes } from "./changes.js";
import type { Compactor, Kept } from "./instances.js";
import { canCompact, obstacleOfInstances, savingInBatch } from "./instances.js";
import type { Item, Saving } from "./items.js";
import { countOf, lengthOf, preparationRule, startOf } from "./items.js";
import type { Callback, Traits } from "./materials.js";
import { findCallbacks, obstacleOf, traitsOf } from "./materials.js";
import { BOUNDS } from "./meshes.js";
import * as obstacles from "./obstacles.js";
import { Effect } from "./obstacles.js";
import type { Batch, Placing } from "./part.js";
import { NO_ID, Part } from "./part.js";
import type { ShapeCache } from "./shapes.js";

// The objects of a part that has not been drawn for this many passes are removed.
const KEPT_PASSES = 512;
const SWEEP_PERIOD = 16;

export class Tracker {
  /** The parts of the last pass, in the order of drawing. */
  parts: Part[] = [];
  callbacks: Callback[] = [];
  kept: Kept = new Uint8Array(0);
  /** How many objects were added or moved for the last pass. */
  changed = 0;

  readonly #scene = new Scene();
  readonly #culler = new Culler(this.#scene);
  readonly #frustumCuller = new Culler(this.#scene, { occlusion: false });
  readonly #changes = new Changes();
  readonly #whole = new WeakMap<THREE.Object3D, Part>();
  readonly #grouped = new WeakMap<THREE.Object3D, WeakMap<THREE.GeometryGroup, Part>>();
  /** Parts that are no longer drawn. Their objects are only disabled, as they may soon be back. */
  readonly #resting = new Set<Part>();
  readonly #traits = new Map<THREE.Material, Traits>();
  #pass = 0;
  /** Whether any of the pass's materials makes the order of drawing matter. */
  #hasOrder = false;

  constructor(
    readonly shapes: ShapeCache,
    readonly trusted: WeakSet<THREE.Material>,
  ) {}

  /** The part, if it is in the last pass. */
  find(object: THREE.Object3D, group: THREE.GeometryGroup | null): Part | undefined {
    const part = group ? this.#grouped.get(object)?.get(group) : this.#whole.get(object);
    return part?.pass === this.#pass ? part : undefined;
  }

  /** `items` are in the order of drawing. The first `opaqueCount` are from the opaque list. */
  update(items: Item[], opaqueCount: number, override: THREE.Material | null): void {
    const before = this.parts;
    this.#pass++;
    this.callbacks = [];
    this.#traits.clear();
    this.#hasOrder = false;
    const placing = { changes: this.#changes, isWorthPreparing: preparationRule(items) };
    this.parts = items.map((item, at) => {
      const part = this.#partOf(item);
      this.#classify(
        item,
        part,
        override && item.material.allowOverride !== false ? override : item.material,
      );
      if (part.mayBeCulled) this.#place(item, part, at < opaqueCount, placing);
      else if (part.ids.length) part.clear(this.#changes);
      return part;
    });
    if (this.#hasOrder) this.#protectOrder(opaqueCount);

    for (const part of before) {
      if (part.pass === this.#pass) continue;
      for (const id of part.ids) if (id !== NO_ID) this.#changes.disabled.push(id);
      part.material = undefined;
      this.#resting.add(part);
    }
    if (this.#pass % SWEEP_PERIOD === 0) this.#sweep(KEPT_PASSES);
    this.changed = this.#changes.apply(this.#scene);
    this.shapes.freeRetired();
  }

  /** For a pause, during which nothing else would free the objects that are no longer drawn. */
  trim(): void {
    this.#sweep(0);
    this.#changes.apply(this.#scene);
  }

  /** Sets `kept`, and each part's `culled`. */
  cull(items: Item[], camera: Camera, occlusion: boolean, compactor: Compactor): Saving {
    const ids = (occlusion ? this.#culler : this.#frustumCuller).cull(camera);
    if (this.kept.length < this.#changes.idLimit)
      this.kept = new Uint8Array(2 * this.#changes.idLimit);
    const kept = this.kept.fill(0);
    for (let at = 0; at < ids.length; at++) kept[ids[at]] = 1;

    const saving = { draws: 0, triangles: 0 };
    this.parts.forEach((part, at) => {
      if (!part.mayBeCulled) return;
      let culled = 0;
      for (const id of part.ids) if (id !== NO_ID && !kept[id]) culled++;
      if (!culled) return;
      const mesh = items[at].object as THREE.InstancedMesh;
      const isWhole = culled === part.ids.length;
      if (mesh.isInstancedMesh && !isWhole) {
        if (part.traits?.hasOwnShader || !canCompact(mesh)) {
          part.obstacle ??= obstacles.OWN_ATTRIBUTES;
          return;
        }
        // Copying an instance costs about as much as drawing a few triangles.
        if (culled * part.count < 3 * (part.ids.length - culled) || !compactor.prepare(mesh))
          return;
      }
      part.culled = culled;
      const batch = items[at].object as Batch;
      if (batch.isBatchedMesh) {
        const { draws, triangles } = savingInBatch(batch, part);
        saving.draws += draws;
        saving.triangles += triangles;
      } else {
        saving.draws += Number(isWhole);
        saving.triangles += (culled * part.count) / 3;
      }
    });
    return saving;
  }

  /** Whether an item still has the range that it was placed with. */
  hasSameRange(part: Part, item: Item): boolean {
    return (
      !part.placed ||
      (part.start === startOf(item) && part.count === countOf(item, lengthOf(item.geometry)))
    );
  }

  /** The ids that the last pass had in its frustum. */
  inView(camera: Camera): Set<number> {
    return new Set(this.#frustumCuller.cull(camera));
  }

  dispose(): void {
    for (const each of [this.#culler, this.#frustumCuller, this.#scene]) each.dispose();
  }

  #sweep(keptPasses: number): void {
    for (const part of this.#resting) {
      if (this.#pass - part.pass < keptPasses && !part.isStale) continue;
      part.clear(this.#changes);
      this.#resting.delete(part);
    }
  }

  #partOf({ object, group }: Item): Part {
    let parts: WeakMap<object, Part> = this.#whole;
    if (group) {
      parts = this.#grouped.get(object) ?? new WeakMap();
      this.#grouped.set(object, parts);
    }
    let part = parts.get(group ?? object);
    if (!part) {
      part = new Part();
      parts.set(group ?? object, part);
    } else if (part.pass === this.#pass) {
      // The object is listed twice, as if it had two parents. The first entry decides for both.
      return new Part();
    } else if (part.pass < this.#pass - 1 && this.#resting.delete(part)) {
      for (const id of part.ids) if (id !== NO_ID) this.#changes.enabled.push(id);
    }
    return part;
  }

  #classify({ object, geometry, group }: Item, part: Part, material: THREE.Material): void {
    let traits = this.#traits.get(material);
    if (!traits) {
      traits = traitsOf(material, this.trusted.has(material));
      this.#traits.set(material, traits);
      this.#hasOrder ||= traits.isMask || traits.resetsDepth;
    }
    const callbacksBefore = this.callbacks.length;
    findCallbacks(object, material, this.callbacks);
    part.pass = this.#pass;
    part.culled = 0;
    part.material = material;
    part.traits = traits;
    part.obstacle =
      obstacleOf(object, geometry) ??
      (this.callbacks.length > callbacksBefore ? obstacles.CALLBACK : undefined) ??
      obstacleOfInstances(object, group) ??
      traits.obstacle;
    part.mayBeCulled = part.obstacle?.effect !== Effect.NEVER_CULLED;
  }

  /** A hidden object is left out only where the order of drawing is sure to cover it. */
  #protectOrder(opaqueCount: number): void {
    let lastMask = -1;
    let firstReset = Infinity;
    this.parts.forEach(({ traits, material }, at) => {
      // The occluders are all in the opaque list, so after it only the stencil matters.
      if (traits?.isMask && (at < opaqueCount || material?.stencilWrite)) lastMask = at;
      if (traits?.resetsDepth) firstReset = Math.min(firstReset, at);
    });
    this.parts.forEach((part, at) => {
      if (!part.mayBeCulled || (lastMask <= at && at <= firstReset)) return;
      part.mayBeCulled = false;
      part.obstacle = at < lastMask ? obstacles.BEFORE_MASK : obstacles.AFTER_RESET;
    });
  }

  #place(item: Item, part: Part, isOpaque: boolean, placing: Placing): void {
    const object = item.object as Batch;
    if (object.customSort) part.obstacle ??= obstacles.CUSTOM_SORT;
    if (!isOpaque) part.obstacle ??= obstacles.SEE_THROUGH;
    const role = part.obstacle ? BOUNDS : (part.traits as Traits).side;
    const shapes = this.shapes.of(item.geometry);
    if (shapes.hasStaleRanges && !object.isBatchedMesh) shapes.changed();
    part.setRange(startOf(item), countOf(item, shapes.length), shapes);
    part.obstacle = part.place(object, shapes, role, placing) ?? part.obstacle;
    // With instances, programs set this only to spare themselves the upkeep of a bounding sphere.
    if (!object.frustumCulled && !object.isBatchedMesh && !("instanceMatrix" in object)) {
      part.obstacle = obstacles.OPTED_OUT;
      part.mayBeCulled = false;
    }
  }
}
