// Turns three.js's geometries into meshes, and notices when they change.
import * as THREE from "three";
import { Mesh } from "../mesh.js";
import { lengthOf } from "./items.js";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";

/** A side that is drawn and occludes, or BOUNDS for what hides nothing and needs only its box. */
export type Role = THREE.Side | typeof BOUNDS;
export const BOUNDS = 3;

// Geometry that has changed is always drawn until it has been unchanged for this many passes. The
// wait doubles with each change that comes after it, so that little is built in vain.
const MIN_WAIT = 10;
const MAX_WAIT = 640;

type Attribute = THREE.BufferAttribute | THREE.InterleavedBufferAttribute;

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
  #wait = MIN_WAIT / 2;
  #passesLeft = 0;
  #pass = -1;
  /** Rises whenever the meshes are dropped. */
  generation = 0;
  /** The number of the geometry's indices. */
  length = 0;

  constructor(
    geometry: THREE.BufferGeometry,
    readonly cache: ShapeCache,
  ) {
    this.#position = geometry.attributes.position;
    this.#index = geometry.index;
    this.#version = versionOf(this.#position) + versionOf(this.#index);
  }

  update(geometry: THREE.BufferGeometry): void {
    if (this.#pass === this.cache.pass) return;
    this.#pass = this.cache.pass;
    const { index, attributes } = geometry;
    this.length = lengthOf(geometry);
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
    this.clear();
  }

  clear(): void {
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
    if (this.cache.millisecondsLeft <= 0) return obstacles.WAITING;

    const begun = performance.now();
    const built = buildMesh(this.#position, this.#index, start, count, role);
    this.cache.millisecondsLeft -= performance.now() - begun;
    byCount ??= new Map();
    this.#meshes.set(start, byCount.set(key, built));
    return built;
  }
}

function buildMesh(
  position: Attribute | undefined,
  index: THREE.BufferAttribute | null,
  start: number,
  count: number,
  role: Role,
): Mesh | Obstacle {
  // A program may free an array once it is uploaded.
  const isReadable = position?.array && position.itemSize >= 3 && (!index || index.array);
  if (!isReadable || "isInstancedBufferAttribute" in position || !Number.isInteger(start))
    return obstacles.UNREADABLE;
  const indices = new Uint32Array(Math.floor(count / 3) * 3).map((_, at) =>
    index ? index.getX(start + at) : start + at,
  );
  // WebGL takes the greatest index of a type as a break, and regroups the indices after it.
  const restart = index ? 256 ** index.array.BYTES_PER_ELEMENT - 1 : Infinity;
  if (indices.some((each) => each >= position.count || each === restart))
    return obstacles.UNREADABLE;

  const positions = usedPositions(position, indices);
  try {
    if (role === BOUNDS) return new Mesh(boundsOf(positions), [0, 1, 1], { opaque: false });
    return new Mesh(positions, role === THREE.BackSide ? indices.reverse() : indices, {
      twoSided: role === THREE.DoubleSide,
    });
  } catch {
    // A coordinate is not finite, or memory has run out.
    return obstacles.UNREADABLE;
  }
}

/** Numbers the vertices afresh, since a group or a batch's geometry uses few of them. */
function usedPositions(position: Attribute, indices: Uint32Array): Float64Array {
  const positions = new Float64Array(3 * Math.min(indices.length, position.count));
  const numbers: number[] | Uint32Array =
    position.count > 4 * indices.length ? [] : new Uint32Array(position.count);
  let count = 0;
  for (let at = 0; at < indices.length; at++) {
    const vertex = indices[at];
    if (!numbers[vertex]) {
      positions[3 * count] = position.getX(vertex);
      positions[3 * count + 1] = position.getY(vertex);
      positions[3 * count + 2] = position.getZ(vertex);
      numbers[vertex] = ++count;
    }
    indices[at] = numbers[vertex] - 1;
  }
  return positions.subarray(0, 3 * count);
}

/** The least corner, and then the greatest. */
function boundsOf(positions: Float64Array): number[] {
  const [x = 0, y = 0, z = 0] = positions;
  const corners = [x, y, z, x, y, z];
  positions.forEach((value, at) => {
    corners[at % 3] = Math.min(corners[at % 3], value);
    corners[3 + (at % 3)] = Math.max(corners[3 + (at % 3)], value);
  });
  return corners;
}

const caches = new Set<ShapeCache>();

// One function for all, so that a geometry keeps no cache alive. three.js uploads a geometry again
// after dispose(), with whatever its arrays hold by then.
function onDispose({ target }: { target: THREE.BufferGeometry }): void {
  for (const cache of caches) {
    cache.byGeometry.get(target)?.clear();
    cache.freeRetired();
  }
}

export class ShapeCache {
  readonly byGeometry = new WeakMap<THREE.BufferGeometry, Shapes>();
  /** Meshes that are out of date, but that the pass under way may still add to its scene. */
  readonly retired: (Mesh | Obstacle)[] = [];
  pass = 0;
  /** Of this pass's time for building meshes. */
  millisecondsLeft = 0;

  constructor() {
    caches.add(this);
  }

  startPass(milliseconds: number): void {
    this.pass++;
    this.millisecondsLeft = milliseconds;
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
    caches.delete(this);
  }
}
