// Keeps the meshes of three.js's geometries, and notices when those change.
import type * as THREE from "three";
import { Mesh } from "../mesh.js";
import { ReadingBudget } from "./budget.js";
import { lengthOf } from "./items.js";
import type { Attribute, Role } from "./meshes.js";
import { BOUNDS, buildMesh } from "./meshes.js";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";

// Geometry that has changed is always drawn until it has been unchanged for this many passes. The
// wait doubles with each change that comes after it, so that little is built in vain.
const MIN_WAIT = 10;
const MAX_WAIT = 640;

function versionOf(attribute: Attribute | null | undefined): number {
  return (
    (attribute as THREE.BufferAttribute)?.version ??
    (attribute as THREE.InterleavedBufferAttribute)?.data.version ??
    0
  );
}

/** The meshes of one geometry, by range and role. */
export class Shapes {
  #position: Attribute | undefined;
  #index: THREE.BufferAttribute | null;
  #version: number;
  #meshes = new Map<number, Map<number, Mesh | Obstacle>>();
  #meshCount = 0;
  #wait = MIN_WAIT / 2;
  #passesLeft = 0;
  #pass = -1;
  #groupCount = 0;
  readonly #firstDrawn: number;
  /** Rises whenever the meshes are dropped. */
  generation = 0;
  /** The number of the geometry's indices. */
  length = 0;

  constructor(
    geometry: THREE.BufferGeometry,
    readonly cache: ShapeCache,
  ) {
    this.#firstDrawn = cache.budget.passStart;
    this.#position = geometry.attributes.position;
    this.#index = geometry.index;
    this.#version = versionOf(this.#position) + versionOf(this.#index);
  }

  update(geometry: THREE.BufferGeometry): void {
    if (this.#pass === this.cache.pass) return;
    this.#pass = this.cache.pass;
    const { index, attributes } = geometry;
    this.length = lengthOf(geometry);
    this.#groupCount = geometry.groups.length;
    const version = versionOf(attributes.position) + versionOf(index);
    if (
      attributes.position !== this.#position ||
      index !== this.#index ||
      version !== this.#version
    ) {
      [this.#position, this.#index, this.#version] = [attributes.position, index, version];
      this.changed();
    } else if (this.#passesLeft > 0) {
      this.#passesLeft--;
    }
  }

  changed(): void {
    if (this.#passesLeft === 0) this.#wait = Math.min(2 * this.#wait, MAX_WAIT);
    this.#passesLeft = this.#wait;
    this.#clear();
  }

  /** If the geometry is drawn again, it counts as changed. */
  forget(): void {
    this.#position = undefined;
    this.#index = null;
    this.#clear();
  }

  /** For a geometry that is not a batch's: whether it has had far more ranges than it has now. */
  get hasStaleRanges(): boolean {
    return this.#meshCount > 8 * (this.#groupCount + 1);
  }

  #clear(): void {
    this.#meshCount = 0;
    this.generation++;
    for (const byCount of this.#meshes.values()) this.cache.retired.push(...byCount.values());
    this.#meshes.clear();
  }

  /** `start` and `count` are in indices. */
  get(
    start: number,
    count: number,
    role: Role,
    isWorthPreparing: (triangles: number) => boolean,
  ): Mesh | Obstacle {
    if (this.#passesLeft > 0) return obstacles.DEFORMING;
    let byCount = this.#meshes.get(start);
    const key = 4 * count + role;
    const known = byCount?.get(key);
    if (known) return known;
    if (role !== BOUNDS && !isWorthPreparing(count / 3)) return obstacles.TOO_LARGE;
    const built = this.cache.budget.spend(this.#firstDrawn, () =>
      buildMesh(this.#position, this.#index, start, count, role),
    );
    if (!built) return obstacles.WAITING;
    this.#meshCount++;
    byCount ??= new Map();
    this.#meshes.set(start, byCount.set(key, built));
    return built;
  }
}

const caches = new Set<WeakRef<ShapeCache>>();

// One function for all, so that a geometry keeps no cache alive. three.js uploads a geometry again
// after dispose(), with whatever its arrays hold by then.
function onDispose({ target }: { target: THREE.BufferGeometry }): void {
  for (const reference of caches) {
    const cache = reference.deref();
    cache?.byGeometry.get(target)?.forget();
    cache?.freeRetired();
    if (!cache) caches.delete(reference);
  }
}

export class ShapeCache {
  byGeometry = new WeakMap<THREE.BufferGeometry, Shapes>();
  /** Meshes that are out of date, but that the pass under way may still add to its scene. */
  readonly retired: (Mesh | Obstacle)[] = [];
  pass = 0;
  readonly budget = new ReadingBudget();

  constructor() {
    caches.add(new WeakRef(this));
  }

  startPass(now: number): void {
    this.pass++;
    this.budget.startPass(now);
  }

  of(geometry: THREE.BufferGeometry): Shapes {
    let shapes = this.byGeometry.get(geometry);
    if (!shapes) {
      shapes = new Shapes(geometry, this);
      this.byGeometry.set(geometry, shapes);
      geometry.addEventListener("dispose", onDispose);
    }
    shapes.update(geometry);
    return shapes;
  }

  freeRetired(): void {
    for (const each of this.retired.splice(0)) {
      if (each instanceof Mesh) each.dispose();
    }
  }

  /** The meshes are then freed by the garbage collector. */
  close(): void {
    this.byGeometry = new WeakMap();
  }
}
